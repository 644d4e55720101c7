import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker
from sapwood._core.util.stop import Stop
from sapwood._util.arrays import Floats, Ints

class Visits:
    def __init__(self, capacity: int) -> None: ...
    def arrays(self) -> tuple[Ints, Ints, Floats]: ...
    def add(self, walker: Walker, tree: TreeView, rows: Ints, stop: Stop) -> None: ...

def find_ranks(
    row_start: Ints,
    leaves: Ints,
    shares: Floats,
    leaf_start: Ints,
    members: NDArray[np.uint32],
    masses: Floats,
    rank: NDArray[np.uint32],
    q: Floats,
    stop: Stop,
) -> Ints: ...
