"""Pruning. Each rule is a function from the `Nodes` of a grown tree to those of a smaller one."""

from .alpha_search import choose_alpha_cv, choose_alpha_oob
from .impurity import cost_complexity, pruning_path, split_gains
from .plan import BY_VALIDATION, RULES, Pruning

__all__ = [
    "BY_VALIDATION",
    "RULES",
    "Pruning",
    "choose_alpha_cv",
    "choose_alpha_oob",
    "cost_complexity",
    "pruning_path",
    "split_gains",
]
