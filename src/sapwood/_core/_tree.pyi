from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._search import Problem
from .util.stop import Stop

class Subtree:
    def __len__(self) -> int: ...

class Grower:
    def __init__(self, problem: Problem, table_scan: type, stop: Stop) -> None: ...
    def start(
        self,
        order: NDArray[np.uint32],
        weight: NDArray[np.float64],
        draws: NDArray[np.uint32] | None,
        seed: int,
    ) -> Subtree: ...
    def grow(self, subtree: Subtree) -> None: ...
    def grow_one_node(self, subtree: Subtree) -> list[Subtree]: ...
    def finish(self, assistants: Iterable[Grower] = ()) -> tuple[NDArray[Any], ...]: ...
