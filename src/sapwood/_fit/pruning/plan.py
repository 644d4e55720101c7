"""The pruning steps that an estimator's parameters ask for, in their order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sapwood._core.util.stop import Stop
from sapwood._data.rows import Rows
from sapwood._data.targets import Target
from sapwood._model.model import Tree
from sapwood._model.nodes import compact, expand

from .c45 import collapse, pessimistic
from .impurity import cost_complexity, merge_leaves
from .validation import pre_prune, reduced_error

BY_VALIDATION = {"pre": pre_prune, "reduced_error": reduced_error}


@dataclass(frozen=True)
class Pruning:
    target: Target
    missing: str
    alpha: float = 0.0
    method: str | None = None
    collapses: bool = False
    confidence: float = 0.25
    raising: bool = False
    merge_threshold: float = 0.0
    validation: Rows | None = None

    @classmethod
    def of(cls, estimator: Any, target: Target, validation: Rows | None) -> Pruning:
        """An alpha that is still to be chosen counts as 0."""
        method = estimator.pruning
        if method == "pessimistic" and not target.classes:
            raise ValueError("pruning='pessimistic' needs classes. For regression, try ccp_alpha.")
        return cls(
            target,
            estimator.missing,
            0.0 if isinstance(estimator.ccp_alpha, str) else float(estimator.ccp_alpha),
            method,
            getattr(estimator, "collapse", False),
            getattr(estimator, "confidence", cls.confidence),
            method == "pessimistic" and estimator.subtree_raising,
            estimator.merge_threshold,
            validation,
        )

    def apply(self, tree: Tree, training: Rows | None = None, stop: Stop | None = None) -> Tree:
        """Only subtree raising needs the `training` rows."""
        if not (self.collapses or self.method or self.alpha):
            return tree
        nodes, task = expand(tree, self.target), (self.target, self.missing)
        if self.collapses:
            nodes = collapse(nodes, self.target)
        if self.method == "pessimistic":
            nodes = pessimistic(nodes, *task, training, self.confidence, self.raising, stop)
        elif self.method == "merge":
            nodes = merge_leaves(nodes, self.merge_threshold)
        elif self.method:
            assert self.validation is not None
            nodes = BY_VALIDATION[self.method](nodes, *task, self.validation, stop)
        return compact(cost_complexity(nodes, self.alpha) if self.alpha else nodes, self.target)
