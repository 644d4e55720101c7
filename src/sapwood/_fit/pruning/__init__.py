"""Pruning. Each rule is a function from the `Nodes` of a grown tree to those of a smaller one."""

from .alpha_search import choose_alpha_cv, choose_alpha_oob
from .c45 import collapse, pessimistic
from .impurity import collapse_alphas, cost_complexity, merge_leaves, pruning_path, split_gains
from .plan import BY_VALIDATION, Pruning
from .validation import pre_prune, reduced_error

__all__ = [
    "BY_VALIDATION",
    "Pruning",
    "choose_alpha_cv",
    "choose_alpha_oob",
    "collapse",
    "collapse_alphas",
    "cost_complexity",
    "merge_leaves",
    "pessimistic",
    "pre_prune",
    "pruning_path",
    "reduced_error",
    "split_gains",
]
