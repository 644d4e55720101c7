import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker
from sapwood._core.util.stop import Stop

class Visits:
    def __init__(self, capacity: int) -> None: ...
    def arrays(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]: ...
    def add(self, walker: Walker, tree: TreeView, rows: NDArray[np.int64]) -> None: ...

def find_ranks(
    row_start: NDArray[np.int64],
    leaves: NDArray[np.int64],
    shares: NDArray[np.float64],
    leaf_start: NDArray[np.int64],
    members: NDArray[np.uint32],
    masses: NDArray[np.float64],
    rank: NDArray[np.uint32],
    q: NDArray[np.float64],
    stop: Stop,
) -> NDArray[np.int64]: ...
