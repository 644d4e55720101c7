"""What a pruning rule may read beside the tree, in the forms that the core takes."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.cells import MatrixView
from sapwood._core.model.loss import Loss
from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker
from sapwood._core.util.stop import Stop
from sapwood._data.criteria import CLASS_LOSSES
from sapwood._data.rows import Rows
from sapwood._data.targets import Target


@dataclass(frozen=True)
class Context:
    target: Target
    missing: str
    #: The validation rows, or for subtree raising the training rows.
    rows: Rows | None = None
    stop: Stop = field(default_factory=Stop)

    def walker(self, rows: Rows) -> Walker:
        return Walker(MatrixView(rows.matrix), self.stop)


def require_known_classes(rows: Rows, target: Target) -> None:
    if target.classes and (rows.y[rows.weight > 0] < 0).all(axis=0).any():
        raise ValueError(
            "The rows to prune by hold no class that the tree knows. Pass y with the labels of "
            "training."
        )


def pruning_loss(rows: Rows, target: Target, metric: str) -> Loss:
    """For classes, the loss of `metric`. Else the squared error, or the absolute error for a tree
    grown by it."""
    require_known_classes(rows, target)
    error = "absolute_error" if target.criterion.is_absolute else "squared_error"
    # Predictions are kept up to date by adding and taking away; that must not settle a tie.
    return Loss(
        CLASS_LOSSES[metric] if target.classes else error, rows.y, target.classes, tie=1e-13
    )


def leaves_of(view: TreeView) -> NDArray[np.bool_]:
    """Which nodes are leaves now that a rule has run."""
    is_leaf: NDArray[np.bool_] = view.tree.nodes["child"] == np.arange(len(view.tree.nodes))
    return is_leaf
