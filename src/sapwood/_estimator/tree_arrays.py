"""A fitted tree under the names that scikit-learn gives its arrays."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from sapwood._core.model.topology import list_paths
from sapwood._model.model import Model
from sapwood._model.nodes import expand

NO_CHILD, UNDEFINED = -1, -2


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


class TreeArrays:
    """Read-only arrays with an item for each node. Node 0 is the root, and siblings are adjacent.

    `children_left` and `children_right` exist if the tree is binary; `first_child` and `n_children`
    always do. A categorical test has the threshold NaN.
    """

    def __init__(self, model: Model) -> None:
        self._nodes = nodes = expand(model.trees[0], model.target)
        self.node_count, self.n_leaves = len(nodes), int(nodes.is_leaf.sum())
        self.max_depth = int(nodes.depth.max())
        self.n_features, self.n_outputs = len(model.schema.columns), model.target.n_outputs
        sizes = [len(labels) for labels in model.target.classes] or [1] * self.n_outputs
        self.n_classes, self.max_n_classes = _frozen(np.array(sizes, np.intp)), max(sizes)
        self.first_child, self.n_children = _frozen(nodes.first_child), _frozen(nodes.n_children)
        self.feature = _frozen(np.where(nodes.is_leaf, UNDEFINED, nodes.feature))
        self.threshold = _frozen(np.where(nodes.is_leaf, UNDEFINED, nodes.threshold))
        self.missing_go_to_left = _frozen(
            (~nodes.is_leaf & (nodes.missing_branch == 0)).view(np.uint8)
        )
        self.impurity, self.weighted_n_node_samples = _frozen(nodes.impurity), _frozen(nodes.weight)
        self.n_node_samples = _frozen(np.rint(nodes.rows).astype(np.intp))

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """Of shape (nodes, outputs, classes): class shares, or one prediction."""
        value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        value[:, np.arange(self.max_n_classes) < self.n_classes[:, None]] = self._nodes.value
        return _frozen(value)

    @cached_property
    def children_left(self) -> NDArray[np.int64]:
        if self.n_children.max() > 2:
            raise AttributeError("This tree is not binary. Use first_child and n_children.")
        return self.first_child

    @cached_property
    def children_right(self) -> NDArray[np.int64]:
        return _frozen(np.where(self._nodes.is_leaf, NO_CHILD, self.children_left + 1))

    def compute_node_depths(self) -> NDArray[np.int64]:
        """The number of nodes on the path to each node, so 1 at the root."""
        return self._nodes.depth + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Each feature's fall in impurity, or with `normalize` its share of the total."""
        nodes = self._nodes
        cost, inner = nodes.weight * nodes.impurity / nodes.weight[0], ~nodes.is_leaf
        gain = cost - np.bincount(nodes.parent[1:], cost[1:], len(nodes))
        total = np.bincount(nodes.feature[inner], gain[inner], self.n_features)
        return total / ((total.sum() if normalize else 0.0) or 1.0)

    def paths_to(self, leaves: NDArray[np.intp]) -> csr_matrix:
        """A row for each of `leaves`, with 1 at each node from the root down to it."""
        start = np.append(0, np.cumsum(self._nodes.depth[leaves] + 1))
        visited = list_paths(self._nodes.parent, np.ascontiguousarray(leaves, np.int64), start)
        ones = np.ones(len(visited), np.intp)
        return csr_matrix((ones, visited, start), (len(leaves), self.node_count))
