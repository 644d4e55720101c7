"""The table of pruning rules, and the steps that an estimator's parameters ask for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sapwood._core.util.stop import Stop
from sapwood._data.rows import Rows
from sapwood._data.targets import Target
from sapwood._model.model import Tree
from sapwood._model.nodes import Nodes, compact, expand

from .c45 import collapse, pessimistic
from .context import Context
from .impurity import cost_complexity, merge_leaves
from .validation import pre_prune, reduced_error


class Rule(NamedTuple):
    #: From a tree's Nodes, a Context and the parameters by name, to the pruned Nodes.
    cut: Callable[..., Nodes]
    #: The estimator's parameters that it reads.
    parameters: tuple[str, ...] = ()
    needs_validation: bool = False


#: By their names in the parameter `pruning`.
RULES = {
    "pre": Rule(pre_prune, needs_validation=True),
    "reduced_error": Rule(reduced_error, needs_validation=True),
    "pessimistic": Rule(pessimistic, ("confidence", "subtree_raising")),
    "merge": Rule(merge_leaves, ("merge_threshold",)),
}
BY_VALIDATION = [name for name, rule in RULES.items() if rule.needs_validation]


@dataclass(frozen=True)
class Pruning:
    target: Target
    missing: str
    alpha: float = 0.0
    collapses: bool = False
    rule: Rule | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    validation: Rows | None = None

    @classmethod
    def of(cls, estimator: Any, target: Target, validation: Rows | None) -> Pruning:
        """An alpha that is still to be chosen counts as 0."""
        if estimator.pruning == "pessimistic" and not target.classes:
            raise ValueError("pruning='pessimistic' needs classes. For regression, try ccp_alpha.")
        rule = RULES.get(estimator.pruning)
        return cls(
            target,
            estimator.missing,
            0.0 if isinstance(estimator.ccp_alpha, str) else float(estimator.ccp_alpha),
            getattr(estimator, "collapse", False),
            rule,
            {name: getattr(estimator, name) for name in rule.parameters} if rule else {},
            validation,
        )

    @property
    def raising(self) -> bool:
        """Whether subtrees may be raised. Only that needs the training rows."""
        return bool(self.parameters.get("subtree_raising"))

    def apply(self, tree: Tree, training: Rows | None = None, stop: Stop | None = None) -> Tree:
        if not (self.collapses or self.rule or self.alpha):
            return tree
        nodes = expand(tree, self.target)
        if self.collapses:
            nodes = collapse(nodes, self.target)
        if self.rule:
            rows = self.validation if self.rule.needs_validation else training
            context = Context(self.target, self.missing, rows, stop or Stop())
            nodes = self.rule.cut(nodes, context, **self.parameters)
        return compact(cost_complexity(nodes, self.alpha) if self.alpha else nodes, self.target)
