"""A fitted tree under the names that scikit-learn gives its arrays."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, hstack

from sapwood._core.model.topology import list_paths
from sapwood._model.model import Model
from sapwood._model.nodes import expand
from sapwood._model.outline import Outline
from sapwood._util.threads import map_threads

NO_CHILD, UNDEFINED = -1, -2


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


class TreeArrays:
    """Read-only arrays with an item for each node. Node 0 is the root, and siblings are adjacent.

    `children_left` and `children_right` exist if the tree is binary; `first_child` and `n_children`
    always do. A categorical test has the threshold NaN. Each array is made when it is first read.
    """

    def __init__(self, model: Model) -> None:
        self._tree, self._target = model.trees[0], model.target
        self.node_count, self.n_leaves = len(self._tree.nodes), len(self._tree.leaf_weight)
        self.n_features, self.n_outputs = len(model.schema.columns), model.target.n_outputs
        sizes = [len(labels) for labels in model.target.classes] or [1] * self.n_outputs
        self.n_classes, self.max_n_classes = _frozen(np.array(sizes, np.intp)), max(sizes)

    @cached_property
    def _outline(self) -> Outline:
        return Outline.of(self._tree)

    @cached_property
    def _statistics(self) -> tuple[NDArray[Any], ...]:
        nodes = expand(self._tree, self._target)
        rows = np.rint(nodes.rows).astype(np.intp)
        return _frozen(nodes.impurity), _frozen(nodes.weight), _frozen(rows)

    @cached_property
    def max_depth(self) -> int:
        return int(Outline.of(self._tree).depth.max())  # which keeps no array

    @property
    def first_child(self) -> NDArray[np.int64]:
        return _frozen(self._outline.first_child)

    @property
    def n_children(self) -> NDArray[np.int64]:
        return _frozen(self._outline.n_children)

    @cached_property
    def feature(self) -> NDArray[np.int64]:
        return _frozen(np.where(self._outline.is_leaf, UNDEFINED, self._outline.feature))

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        return _frozen(np.where(self._outline.is_leaf, UNDEFINED, self._outline.threshold))

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        goes_left = ~self._outline.is_leaf & (self._outline.missing_branch == 0)
        return _frozen(goes_left.view(np.uint8))

    @property
    def impurity(self) -> NDArray[np.float64]:
        return self._statistics[0]

    @property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        return self._statistics[1]

    @property
    def n_node_samples(self) -> NDArray[np.intp]:
        return self._statistics[2]

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """Of shape (nodes, outputs, classes): class shares, or one prediction."""
        values = expand(self._tree, self._target).values
        if values.start.size:  # each output gets as many columns as the one with most classes
            place = np.flatnonzero(np.arange(self.max_n_classes) < self.n_classes[:, None])
            width = self.n_outputs * self.max_n_classes
            values = values._replace(width=width, column=place[values.column].astype(np.uint32))
        return _frozen(values.table().reshape(self.node_count, self.n_outputs, -1))

    @cached_property
    def children_left(self) -> NDArray[np.int64]:
        if self.n_children.max() > 2:
            raise AttributeError("This tree is not binary. Use first_child and n_children.")
        return self.first_child

    @cached_property
    def children_right(self) -> NDArray[np.int64]:
        return _frozen(np.where(self._outline.is_leaf, NO_CHILD, self.children_left + 1))

    def compute_node_depths(self) -> NDArray[np.int64]:
        """The number of nodes on the path to each node, so 1 at the root."""
        return self._outline.depth + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Each feature's fall in impurity, or with `normalize` its share of the total."""
        nodes, weight = self._outline, self.weighted_n_node_samples
        cost, inner = weight * self.impurity / weight[0], ~nodes.is_leaf
        gain = cost - np.bincount(nodes.parent[1:], cost[1:], len(nodes))
        total = np.bincount(nodes.feature[inner], gain[inner], self.n_features)
        return total / ((total.sum() if normalize else 0.0) or 1.0)

    def paths_to(self, leaves: NDArray[np.intp]) -> csr_matrix:
        """A row for each of `leaves`, with 1 at each node from the root down to it."""
        start = np.append(0, np.cumsum(self._outline.depth[leaves] + 1))
        visited = list_paths(self._outline.parent, np.ascontiguousarray(leaves, np.int64), start)
        ones = np.ones(len(visited), np.intp)
        return csr_matrix((ones, visited, start), (len(leaves), self.node_count))


def forest_paths(
    model: Model, leaves: NDArray[np.intp], n_threads: int
) -> tuple[csr_matrix, NDArray[np.intp]]:
    """The paths to each tree's `leaves` side by side, and the column at which each starts."""
    paths = map_threads(
        lambda i, _: TreeArrays(replace(model, trees=(model.trees[i],))).paths_to(leaves[:, i]),
        range(len(model.trees)),
        n_threads,
    )
    return hstack(paths, "csr"), np.cumsum([0] + [path.shape[1] for path in paths])
