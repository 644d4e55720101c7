import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.loss import Loss
from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker

def add_losses(
    walker: Walker,
    tree: TreeView,
    loss: Loss,
    rows: NDArray[np.int64],
    donors: NDArray[np.int64],
    weight: NDArray[np.float64],
    rises: NDArray[np.float64],
) -> None: ...
