from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker
from sapwood._core.util.stop import Stop

class Visits:
    def __init__(self, capacity: int) -> None: ...
    def arrays(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]: ...
    def add(self, walker: Walker, tree: TreeView, rows: NDArray[np.int64]) -> None: ...

def find_spans(tree: TreeView, leaf_size: NDArray[np.int64], least: int) -> NDArray[np.int64]: ...

class Neighbours:
    def __init__(
        self,
        reach: Any,
        start: NDArray[np.int64],
        end: NDArray[np.int64],
        members: NDArray[np.uint32],
        masses: NDArray[np.float64],
        most: int,
    ) -> None: ...
    def find_levels(
        self, rank: NDArray[np.uint32], bounds: NDArray[np.int64], stop: Stop
    ) -> NDArray[np.float64]: ...
    def find_ranks(
        self, rank: NDArray[np.uint32], q: NDArray[np.float64], stop: Stop
    ) -> NDArray[np.int64]: ...
