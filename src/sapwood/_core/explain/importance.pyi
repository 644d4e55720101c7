import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.view import TreeView

def add_gains(tree: TreeView, formula: int, gains: NDArray[np.float64]) -> None: ...
def add_stated_gains(
    tree: TreeView, impurity: NDArray[np.float64], gains: NDArray[np.float64]
) -> None: ...
