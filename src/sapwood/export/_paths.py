"""Which rows reach each node of a tree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from sapwood._model.model import MULTIWAY, THRESHOLD, Model
from sapwood._model.nodes import Nodes


@dataclass(frozen=True)
class Condition:
    """Some values of one feature: `levels` if it has any, or else `low < x <= high`."""

    feature: int
    levels: frozenset[int] | None = None
    low: float = -inf
    high: float = inf
    gaps: bool = True

    def __and__(self, other: Condition) -> Condition:
        return Condition(
            self.feature,
            None if self.levels is None or other.levels is None else self.levels & other.levels,
            max(self.low, other.low),
            min(self.high, other.high),
            self.gaps and other.gaps,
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
    n_levels = {"category": len(column.levels), "boolean": 2}.get(column.kind)
    return Condition(feature, None if n_levels is None else frozenset(range(n_levels)))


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
        gap_branch = int(nodes.gap_branch[step.node]) if model.missing == "learn" else -1
        tests = _tests(nodes, step.node, known, gap_branch if known.gaps else -1)
        for child, test in zip(nodes.children(step.node)[::-1], tests[::-1], strict=True):
            path = step.path | {feature: known & test}
            stack.append(Step(child, step.depth + 1, (test, known), path))


def _tests(nodes: Nodes, node: int, known: Condition, gap_branch: int) -> list[Condition]:
    """A condition per branch, without the levels that cannot reach the node."""
    kind, cut = nodes.kind[node], float(nodes.threshold[node])
    if known.levels is None:
        return [
            Condition(known.feature, high=cut, gaps=gap_branch == 0),
            Condition(known.feature, low=cut, gaps=gap_branch == 1),
        ]
    if kind == MULTIWAY:
        parts = [frozenset([level]) for level in range(nodes.n_children[node])]
    else:
        below = (level for level in known.levels if level <= cut)
        first = set(below if kind == THRESHOLD else nodes.listed_levels(node))
        parts = [known.levels & first, known.levels - first]
    return [Condition(known.feature, part, gaps=gap_branch == i) for i, part in enumerate(parts)]
