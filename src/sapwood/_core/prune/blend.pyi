import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.loss import Loss
from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker

def stop_early(walker: Walker, tree: TreeView, loss: Loss, weight: NDArray[np.float64]) -> None: ...
def reduce_error(
    walker: Walker, tree: TreeView, loss: Loss, weight: NDArray[np.float64]
) -> None: ...
