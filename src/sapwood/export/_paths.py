"""Which rows reach each node of a tree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ._conditions import Condition
from ._nodes import NodeTable, anything


class Step(NamedTuple):
    """A node, and the way to it."""

    node: int
    depth: int
    #: The test of the last branch, and what was known of its feature before. None at the root.
    branch: tuple[Condition, Condition] | None
    #: All tests on the way, joined by feature.
    path: dict[int, Condition]


def walk(table: NodeTable, max_depth: int | None) -> Iterator[Step]:
    """The nodes down to `max_depth`, each before its children."""
    nodes, stack = table.nodes, [Step(0, 0, None, {})]
    while stack:
        step = stack.pop()
        yield step
        if nodes.is_leaf[step.node] or step.depth == max_depth:
            continue
        feature = int(nodes.feature[step.node])
        known = step.path.get(feature) or anything(table.model, feature)
        tests = table.branches(step.node)
        for child, test in zip(nodes.children(step.node)[::-1], tests[::-1], strict=True):
            path = step.path | {feature: known & test}
            stack.append(Step(child, step.depth + 1, (test, known), path))
