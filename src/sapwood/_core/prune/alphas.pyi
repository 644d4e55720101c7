import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.loss import Loss
from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker

def find_alphas(
    parent: NDArray[np.int64], gain: NDArray[np.float64], n_children: NDArray[np.int64]
) -> NDArray[np.float64]: ...

class TreeSequence:
    def __init__(
        self, walker: Walker, tree: TreeView, leaf_from: NDArray[np.int64], n_steps: int
    ) -> None: ...
    def add_predictions(self, rows: NDArray[np.int64], totals: NDArray[np.float64]) -> None: ...
    def sum_losses(
        self, rows: NDArray[np.int64], loss: Loss, weight: NDArray[np.float64], unit: float
    ) -> NDArray[np.float64]: ...
