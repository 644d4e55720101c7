"""The one table of a tree's nodes, which every exporter reads."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sapwood._data.targets import Target
from sapwood._fit.summary import Summary
from sapwood._model.model import THRESHOLD, Model, Tree
from sapwood._model.nodes import expand
from sapwood._util.arrays import Floats, Ints

from ._conditions import Categories, Condition, Cut

TINY = np.finfo(np.float64).tiny


class NodeTable:
    """Each node's test, the way of a missing value through it, its rows and its value."""

    def __init__(
        self, model: Model, tree: Tree, summary: Summary | None = None, by_class: bool = False
    ) -> None:
        """`by_class` says that classes were weighted, which a tree without a summary can hide."""
        self.model, self.summary = model, summary
        self.nodes = nodes = expand(tree, model.target)
        #: Whether values and impurities count some rows more than others.
        self.weighted = (
            summary.weighted
            if summary
            else by_class or not np.allclose(nodes.weight, nodes.rows, rtol=1e-5, atol=0)
        )

    @classmethod
    def of(cls, tree: Any) -> NodeTable:
        """The table of a fitted tree estimator."""
        model = model_of(tree)
        if len(model.trees) > 1:
            raise TypeError(
                f"This {type(tree).__name__} holds {len(model.trees)} trees. "
                "Pass one of them, such as forest.estimators_[0]."
            )
        by_class = getattr(tree, "class_weight", None) is not None
        return cls(model, model.trees[0], vars(tree).get("_summary"), by_class)

    @cached_property
    def missing_branch(self) -> Ints:
        """The branch of a missing value or an unseen category; -1 if it takes them all."""
        nodes = self.nodes
        return nodes.missing_branch if self.model.missing == "learn" else np.full(len(nodes), -1)

    @cached_property
    def first_alike(self) -> Ints:
        """For each node, the first that has the same `branches`. Tests of categories recur."""
        first: dict[tuple[int, int], int] = {}
        tests = enumerate(zip(self.nodes.test.tolist(), self.nodes.rule.tolist(), strict=True))
        return np.array([first.setdefault(test, node) for node, test in tests])

    @cached_property
    def share(self) -> Floats:
        """Each node's share of its parent's weight, and so of a missing value that is shared."""
        weight = self.nodes.weight
        return np.append(1.0, weight[1:] / np.maximum(weight[self.nodes.parent[1:]], TINY))

    @cached_property
    def class_rows(self) -> Floats | None:
        """The rows of each class at each node; None if the tree knows only their weights."""
        if self.summary:
            return self.summary.class_rows(self.nodes)
        is_plain = self.nodes.additive and not self.weighted
        return self.nodes.value * self.nodes.rows[:, None] if is_plain else None

    def had_missing(self, feature: int) -> bool:
        """Whether training had missing values in this feature, or may have had."""
        return self.summary is None or feature in self._with_missing

    def branches(self, node: int) -> list[Condition]:
        """The test of each branch of an inner node."""
        feature, missing = int(self.nodes.feature[node]), int(self.missing_branch[node])
        whole = anything(self.model, feature).categories
        if whole is None:
            room = None if self._room is None else float(self._room[node])
            cut = Cut(float(self.nodes.threshold[node]), room)
            return [
                Condition(feature, high=cut, missing=missing == 0),
                Condition(feature, low=cut, missing=missing == 1),
            ]
        if self.nodes.kind[node] == THRESHOLD:
            n_below = int(np.clip(np.floor(self.nodes.threshold[node]) + 1, 0, whole.total))
            lists: list[list[int] | None] = [list(range(n_below)), None]
        else:
            lists = self.nodes.branch_categories(node)
        parts = [Categories(frozenset(codes), whole.total) for codes in lists if codes is not None]
        if lists[-1] is None:
            named = frozenset().union(*(part.codes for part in parts))
            parts.append(Categories(named, whole.total, inverted=True))
        return [Condition(feature, part, missing=missing == i) for i, part in enumerate(parts)]

    @cached_property
    def _room(self) -> Floats | None:
        return self.summary.room(self.nodes) if self.summary else None

    @cached_property
    def _with_missing(self) -> set[int]:
        return set(self.summary.with_missing.tolist()) if self.summary else set()


def anything(model: Model, feature: int) -> Condition:
    """The condition that every row meets."""
    column = model.schema.columns[feature]
    total = {"category": len(column.categories), "boolean": 2}.get(column.kind)
    return Condition(feature, None if total is None else Categories(frozenset(), total, True))


def output_columns(target: Target) -> list[str]:
    if target.n_outputs == 1:
        return ["prediction"]
    return [f"prediction_{i}" for i in range(target.n_outputs)]


def class_columns(target: Target, prefix: str) -> list[str]:
    """A name for each class of each output."""
    return [
        f"{prefix}_{label}" if target.n_outputs == 1 else f"{prefix}_{i}_{label}"
        for i, labels in enumerate(target.classes)
        for label in labels
    ]


def model_of(estimator: Any) -> Model:
    check_is_fitted(estimator)
    model = getattr(estimator, "_model", None)
    if not isinstance(model, Model):
        raise TypeError(
            f"Expected a fitted sapwood tree or forest, not {type(estimator).__module__}'s "
            f"{estimator!r}."
        )
    return model
