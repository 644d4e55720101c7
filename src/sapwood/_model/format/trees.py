"""Trees as columns that leave out whatever can be worked out again.

Trees are stored in groups, each column of a group as one array: small trees then cost few calls,
and a group's arrays are still in cache when they are narrowed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.pack import check_shares, join_nodes, split_nodes, to_counts
from sapwood._data.targets import Target
from sapwood._model.model import NODE, Tree

from .container import require

Columns = dict[str, NDArray[Any]]

GROUP_NODES = 2**16
#: Above any weight or target that `fit` lets through.
LARGEST = 1e101
COLUMNS = {
    "tests": np.uint32,
    "thresholds": np.float64,
    "rules": np.uint64,
    "links": np.uint32,
    "levels": np.uint32,
    "leaf_weight": np.float64,
    "leaf_rows": np.float32,
    "leaf_impurity": np.float64,
    "leaf_classes": np.uint32,
    "classes": np.uint32,
    "counts": np.uint32,
    "values": np.float64,
    "node_stats": np.float64,
}
_EMPTY: Columns = {name: np.empty(0, dtype) for name, dtype in COLUMNS.items()}


def pack(trees: Sequence[Tree]) -> Iterator[Columns]:
    """Each group's columns that are not empty, and `lengths`: their length in each tree."""
    group: list[Columns] = []
    n_nodes = 0
    for number, tree in enumerate(trees, 1):
        group.append(_split(tree))
        n_nodes += len(tree.nodes)
        if n_nodes >= GROUP_NODES or number == len(trees):
            joined = {name: np.concatenate([one[name] for one in group]) for name in COLUMNS}
            used = {name: column for name, column in joined.items() if column.size}
            yield {"lengths": np.array([[len(one[name]) for one in group] for name in used])} | used
            group, n_nodes = [], 0


def _split(tree: Tree) -> Columns:
    start = tree.value_start
    counts = to_counts(tree.values, start, tree.leaf_weight) if start.size else None
    tests, thresholds, rules, links = split_nodes(tree.nodes)
    return {
        "tests": tests,
        "thresholds": thresholds,
        "rules": rules,
        "links": links,
        "levels": tree.categories,
        "leaf_weight": tree.leaf_weight,
        "leaf_rows": tree.leaf_rows,
        "leaf_impurity": tree.leaf_impurity,
        "leaf_classes": start[1:] - start[:-1],
        "classes": tree.value_column,
        "counts": _EMPTY["counts"] if counts is None else counts,
        "values": tree.values if counts is None else _EMPTY["values"],
        "node_stats": tree.node_stats,
    }


def unpack(group: Columns, target: Target, n_categories: NDArray[np.int32]) -> Iterator[Tree]:
    """The trees of a group, checked so that nothing that reads them can go out of bounds."""
    lengths = group.pop("lengths")
    require(lengths.dtype == np.int64 and lengths.ndim == 2, "the trees have no lengths")
    require("tests" in group and len(lengths) == len(group), "the trees lack a column")
    for (name, column), parts in zip(group.items(), lengths, strict=True):
        require(column.dtype == COLUMNS[name] and column.ndim == 1, f"{name} has a wrong type")
        fits = parts.min() >= 0 and parts.max() <= len(column) == parts.sum()
        require(fits, f"the trees do not add up to the length of {name}")
    _check_ranges(_EMPTY | group, target)

    ends = lengths.cumsum(axis=1)
    for first, last in zip((ends - lengths).T.tolist(), ends.T.tolist(), strict=True):
        own = {name: group[name][a:b] for name, a, b in zip(group, first, last, strict=True)}
        yield _join(_EMPTY | own, target, n_categories)


def _check_ranges(group: Columns, target: Target) -> None:
    """Refuse statistics that no fit gives, and whose sums or squares could overflow."""
    low = 0.0 if target.classes or target.criterion.positive else -LARGEST
    high = 1 + 1e-6 if target.classes else LARGEST
    stats = group["node_stats"]
    require(len(stats) % (1 + target.width) == 0, "a tree's statistics do not match its nodes")
    stats = stats.reshape(-1, 1 + target.width)
    for name, column, lowest, highest in [
        ("leaf_weight", group["leaf_weight"], 0, LARGEST),
        ("leaf_rows", group["leaf_rows"], 0, 2**33),
        ("leaf_impurity", group["leaf_impurity"], -(LARGEST**2), LARGEST**2),
        ("values", group["values"], low, high),
        ("node_stats", stats[:, 0], -(LARGEST**2), LARGEST**2),
        ("node_stats", stats[:, 1:], low, high),
    ]:
        sound = not column.size or (lowest <= column.min() and column.max() <= highest)
        require(sound, f"{name} is out of range")


def _join(tree: Columns, target: Target, n_categories: NDArray[np.int32]) -> Tree:
    weight, values, width = tree["leaf_weight"], tree["values"], target.width
    n_nodes, n_leaves = len(tree["tests"]), len(weight)
    require(
        len(tree["leaf_rows"]) == n_leaves
        and len(tree["leaf_impurity"]) in (0, n_leaves)
        and len(tree["node_stats"]) in (0, n_nodes * (1 + width)),
        "a tree's statistics do not match its nodes",
    )
    require(tree["leaf_rows"].any(), "a tree has no rows")
    if target.classes:
        counted = not values.size
        values = tree["counts"].astype(np.float64) if counted else values
        start, leaf_class = check_shares(
            values, counted, tree["leaf_classes"], tree["classes"], weight, width, target.n_outputs
        )
    else:
        sound = len(values) == n_leaves * width and not tree["classes"].size
        require(sound, "a tree's values do not match its leaves")
        start = leaf_class = _EMPTY["classes"]
    nodes = np.empty(n_nodes, NODE)
    tests, thresholds, rules, links = (tree[k] for k in ("tests", "thresholds", "rules", "links"))
    join_nodes(
        nodes, tests, thresholds, rules, links, tree["levels"], weight, leaf_class, n_categories
    )
    return Tree(
        nodes=nodes,
        categories=tree["levels"],
        leaf_weight=weight,
        leaf_rows=tree["leaf_rows"],
        leaf_impurity=tree["leaf_impurity"],
        values=values,
        value_start=start,
        value_column=tree["classes"],
        node_stats=tree["node_stats"],
    )
