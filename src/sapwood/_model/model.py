"""A fitted model as plain arrays.

`Tree` is the compact form, which is grown, stored and walked. `nodes.expand` turns it
into one readable record per node, for everything that inspects or reshapes a tree.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._core.grow.draft import NODE as NODE
from sapwood._util.arrays import realign

if TYPE_CHECKING:
    from sapwood._data.schema import Matrix, Schema
    from sapwood._data.targets import Target

    from .calibration import Calibration

# The layout of a NODE; _core/model/node.pxd explains each field.
THRESHOLD, CATEGORY_BITS, CATEGORY_LIST, MULTIWAY = range(4)
FEATURE_MASK = 0x0FFFFFFF
KIND_SHIFT = 28
MISSING_SHIFT = 30
LISTS = 0x40000000
LIST_START = 2
LEAF_TAG = 0x7FF80000


class Tree(NamedTuple):
    """One tree. Leaves are numbered in node order, and only they keep statistics.

    A value is a row of `Target.width` numbers: the class shares of each output in turn, or one
    prediction per output. A leaf without rows has weight 0 and its parent's value.

    A classifier with a calibration may have regression trees after its trees of class shares. They
    have an output for each class, of any sign and size.
    """

    nodes: NDArray[np.void]
    #: The category codes that tests with a list point into.
    categories: NDArray[np.uint32]
    leaf_weight: NDArray[np.float64]
    #: Distinct training rows; a row that went down several branches counts by its share.
    leaf_rows: NDArray[np.float32]
    #: Empty if it is all zeros or, as for classes, follows from the values.
    leaf_impurity: NDArray[np.float64]
    #: Regression: each leaf's value. Classes: the shares above 0, with the next two as in CSR.
    values: NDArray[np.float64]
    value_start: NDArray[np.uint32]
    value_column: NDArray[np.uint32]
    #: Per node, the impurity and then the value. Empty unless the leaves do not determine them:
    #: medians, and values held within monotonic bounds.
    node_stats: NDArray[np.float64]

    @property
    def holds_shares(self) -> bool:
        return bool(self.value_start.size)

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive_tree, tuple(self)


def _receive_tree(*arrays: NDArray[Any]) -> Tree:
    return Tree(*realign(arrays))


@dataclass(frozen=True)
class Model:
    """All that prediction needs. A single tree is a forest of one."""

    schema: Schema
    target: Target
    trees: tuple[Tree, ...]
    #: "learn", "fractional" or "blend"; _core/model/missing.pxd has their rules.
    missing: str
    #: What turns the trees' mean into the prediction. Without one, the mean is the prediction.
    calibration: Calibration | None = None

    @cached_property
    def tested(self) -> NDArray[np.bool_]:
        """For each feature, whether any node tests it."""
        tested = np.zeros(len(self.schema.columns), bool)
        for tree in self.trees:
            inner = tree.nodes["child"] != np.arange(len(tree.nodes), dtype=np.uint32)
            tested[tree.nodes["test"][inner] & FEATURE_MASK] = True
            if tested.all():
                break
        return tested

    def is_tested(self, feature: int) -> bool:
        """Whether any node tests this feature."""
        return bool(self.tested[feature])

    def encode(self, X: Any, n_threads: int = 1) -> Matrix:
        """X as the trees read it. Unseen categories draw a warning only where they matter."""
        return self.schema.encode(X, self.is_tested, n_threads)
