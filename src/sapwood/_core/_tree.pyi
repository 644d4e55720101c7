from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._data.ranks import RankedTable

from .util.stop import Stop

class Subtree:
    def __len__(self) -> int: ...

class Grower:
    def __init__(
        self,
        table: RankedTable,
        settings: dict[str, Any],
        labels: NDArray[np.int32] | None,
        targets: NDArray[np.float64] | None,
        n_classes: int,
        monotone: NDArray[np.int8] | None,
        stop: Stop,
    ) -> None: ...
    def plant(
        self,
        order: NDArray[np.uint32],
        weight: NDArray[np.float64],
        draws: NDArray[np.uint32] | None,
        seed: int,
    ) -> Subtree: ...
    def assist(self, planter: Grower) -> None: ...
    def grow(self, subtree: Subtree) -> None: ...
    def grow_one_node(self, subtree: Subtree) -> list[Subtree]: ...
    def finish(self, assistants: Iterable[Grower] = ()) -> tuple[NDArray[Any], ...]: ...
