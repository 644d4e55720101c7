"""What a single tree keeps of its training rows, so that it can be printed truly.

Prediction needs none of it. The trees of a forest, and those of format version 1, have none.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.cells import MatrixView
from sapwood._core.model.margins import find_margins
from sapwood._core.util.stop import Stop
from sapwood._data.ranks import RankedTable
from sapwood._data.rows import Rows
from sapwood._explain.quantiles import training_visits
from sapwood._model.model import Model
from sapwood._model.nodes import Nodes
from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Floats, Ints


class Summary(NamedTuple):
    #: Whether the rows differed in weight.
    weighted: bool
    #: The features that had a missing value.
    with_missing: Ints
    #: For each node, k such that none of its rows is under its threshold t by less than |t| / 2**k.
    margins: NDArray[np.uint8]
    #: Where the leaves' values are not shares of rows: each `leaf * width + class` that has rows,
    #: and how many. Else empty.
    held: Ints
    counts: NDArray[np.float32]

    def room(self, nodes: Nodes) -> Floats:
        """How far each threshold can be lowered without moving a training row."""
        return np.ldexp(np.abs(nodes.threshold), -self.margins.astype(np.int32))

    def class_rows(self, nodes: Nodes) -> Floats:
        """The rows of each class at each node."""
        if not self.held.size:
            return nodes.value * nodes.rows[:, None]
        counts = np.zeros_like(nodes.value)
        leaf, column = np.divmod(self.held, counts.shape[1])
        counts[np.flatnonzero(nodes.is_leaf)[leaf], column] = self.counts
        return nodes.subtree_sums(counts)

    def after_cut(self, whole: Nodes, cut: Nodes) -> Summary:
        """The summary of a tree that lost some subtrees."""
        origin = [0]
        for node in np.flatnonzero(~cut.is_leaf)[np.argsort(cut.first_child[~cut.is_leaf])]:
            origin += whole.children(origin[node])
        summary = self._replace(margins=self.margins[origin])
        if not self.held.size:
            return summary
        counts = self.class_rows(whole)[origin][cut.is_leaf].ravel()
        held = np.flatnonzero(counts)
        return summary._replace(held=held, counts=counts[held].astype(np.float32))


def summarise(model: Model, rows: Rows, table: RankedTable, at_midpoints: bool) -> Summary:
    """`table` ranks the rows that have weight. `at_midpoints` says that each threshold lies about
    halfway between two of its own node's values, which random cuts and raised subtrees do not."""
    tree, fields, present = model.trees[0], table.fields, np.flatnonzero(rows.weight)
    weight = rows.weight[present]
    weighted = bool((weight != weight[0]).any())
    held, counts = np.empty(0, np.int64), np.empty(0, np.float32)
    if model.target.classes and (weighted or tree.node_stats.size):
        held, counts = _count_classes(model, rows, present)
    margins = find_margins(
        tree.nodes.view(np.uint8),
        table.values,
        fields["first_value"],
        fields["n_keys"],
        at_midpoints,
    )
    return Summary(weighted, np.flatnonzero(fields["has_missing"]), margins, held, counts)


def _count_classes(model: Model, rows: Rows, present: Ints) -> tuple[Ints, NDArray[np.float32]]:
    tree, width = model.trees[0], model.target.width
    labels, weight = rows.y[present], rows.weight[present]
    by_class = np.ones(width)
    by_class[labels[:, 0]] = weight
    is_by_class = labels.shape[1] == 1 and (by_class[labels[:, 0]] == weight).all()
    if is_by_class and not tree.node_stats.size:
        # Weights by class can be divided out again, which spares the rows a walk down the tree.
        leaf = np.repeat(np.arange(len(tree.leaf_weight)), np.diff(tree.value_start))
        counts = tree.values * tree.leaf_weight[leaf] / by_class[tree.value_column]
        return leaf * width + tree.value_column, counts.astype(np.float32)
    if model.missing == "learn":
        node = Predictor(model).leaves(rows.matrix, 1)[present, 0]
        leaf, share = (tree.nodes["rule"] & 0xFFFFFFFF).astype(np.int64)[node], np.ones(len(node))
    else:
        row, leaf, share = training_visits(model, tree, MatrixView(rows.matrix), present, Stop())
        labels = labels[row]
    starts = np.cumsum([0, *map(len, model.target.classes[:-1])])
    cells, is_known = leaf[:, None].astype(np.int64) * width + starts + labels, labels >= 0
    held, which = np.unique(cells[is_known], return_inverse=True)
    return held, np.bincount(which, (share[:, None] * is_known)[is_known]).astype(np.float32)


def is_sound(plain: dict[str, Any], model: Model) -> bool:
    """Whether a file's fields make a summary of this model."""
    summary, tree = Summary(**plain), model.trees[0]
    n_cells = len(tree.leaf_weight) * model.target.width * bool(model.target.classes)

    def are_under(positions: Ints, end: int) -> bool:
        is_list = positions.dtype == np.int64 and positions.ndim == 1
        return is_list and bool(((positions >= 0) & (positions < end)).all())

    return (
        len(model.trees) == 1
        and type(summary.weighted) is bool
        and are_under(summary.with_missing, len(model.schema.columns))
        and summary.margins.dtype == np.uint8
        and summary.margins.shape == tree.nodes.shape
        and are_under(summary.held, n_cells)
        and summary.counts.dtype == np.float32
        and summary.counts.shape == summary.held.shape
        and bool(((summary.counts >= 0) & (summary.counts < 2**33)).all())
    )
