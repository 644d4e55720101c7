import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker

class ErrorBasedPruner:
    strays: dict[int, NDArray[np.uint64]]
    def __init__(
        self,
        walker: Walker,
        tree: TreeView,
        labels: NDArray[np.int64],
        weight: NDArray[np.float64],
        start: NDArray[np.int64],
        counts: NDArray[np.float64],
        rows: NDArray[np.float64],
        unit: float,
        confidence: float,
        z: float,
    ) -> None: ...
    def prune(self) -> None: ...

def find_reachable(tree: TreeView) -> NDArray[np.bool_]: ...
