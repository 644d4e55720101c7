"""Which rows reach each node of a tree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from sapwood._model.model import THRESHOLD, Model
from sapwood._model.nodes import Nodes

#: Stands for the categories that a saved model does not name. They go where missing values do.
WITHHELD = -1


@dataclass(frozen=True)
class Condition:
    """Some values of one feature: `categories` if it has any, or else `low < x <= high`."""

    feature: int
    categories: frozenset[int] | None = None
    low: float = -inf
    high: float = inf
    missing: bool = True

    def __and__(self, other: Condition) -> Condition:
        return Condition(
            self.feature,
            None
            if self.categories is None or other.categories is None
            else self.categories & other.categories,
            max(self.low, other.low),
            min(self.high, other.high),
            self.missing and other.missing,
        )


class Step(NamedTuple):
    """A node, and the way to it."""

    node: int
    depth: int
    #: The test of the last branch, and what was known of its feature before. None at the root.
    branch: tuple[Condition, Condition] | None
    #: All tests on the way, joined by feature.
    path: dict[int, Condition]


def anything(model: Model, feature: int) -> Condition:
    """The condition that every row meets."""
    column = model.schema.columns[feature]
    n_categories = {"category": len(column.categories), "boolean": 2}.get(column.kind)
    if n_categories is None:
        return Condition(feature)
    return Condition(feature, frozenset(range(WITHHELD if column.withheld else 0, n_categories)))


def walk(model: Model, nodes: Nodes, max_depth: int | None) -> Iterator[Step]:
    """The nodes down to `max_depth`, each before its children."""
    stack = [Step(0, 0, None, {})]
    while stack:
        step = stack.pop()
        yield step
        if nodes.is_leaf[step.node] or step.depth == max_depth:
            continue
        feature = int(nodes.feature[step.node])
        known = step.path.get(feature) or anything(model, feature)
        missing_branch = int(nodes.missing_branch[step.node]) if model.missing == "learn" else -1
        tests = _tests(nodes, step.node, known, missing_branch if known.missing else -1)
        for child, test in zip(nodes.children(step.node)[::-1], tests[::-1], strict=True):
            path = step.path | {feature: known & test}
            stack.append(Step(child, step.depth + 1, (test, known), path))


def _tests(nodes: Nodes, node: int, known: Condition, missing_branch: int) -> list[Condition]:
    """A condition per branch, without the categories that cannot reach the node."""
    kind, cut = nodes.kind[node], float(nodes.threshold[node])
    if known.categories is None:
        return [
            Condition(known.feature, high=cut, missing=missing_branch == 0),
            Condition(known.feature, low=cut, missing=missing_branch == 1),
        ]
    below = [category for category in known.categories if kind == THRESHOLD and category <= cut]
    branches = [below, None] if kind == THRESHOLD else nodes.branch_categories(node)
    parts = [frozenset(codes) for codes in branches if codes is not None]
    if branches[-1] is None:
        parts = [known.categories & part for part in parts] + [known.categories.difference(*parts)]
    if WITHHELD in known.categories:
        parts = [part - {WITHHELD} for part in parts]
        parts[missing_branch] |= {WITHHELD}
    return [
        Condition(known.feature, part, missing=missing_branch == i) for i, part in enumerate(parts)
    ]
