import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.view import TreeView
from sapwood._core.util.stop import Stop

def measure(tree: TreeView, n_features: int) -> tuple[int, int]: ...

class Explainer:
    def __init__(
        self, tree: TreeView, depth: int, points: NDArray[np.float64], weights: NDArray[np.float64]
    ) -> None: ...
    def add(self, x: NDArray[np.float64], out: NDArray[np.float64], stop: Stop) -> None: ...
