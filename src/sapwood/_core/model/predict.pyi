from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sapwood._core.util.stop import Stop
from sapwood._data.schema import Matrix
from sapwood._model.model import Tree

class InfiniteCell(Exception): ...

class Ensemble:
    def __init__(
        self, trees: Sequence[Tree], width: int, missing: str, has_categories: bool
    ) -> None: ...
    def add_values(
        self,
        matrix: Matrix,
        rows: slice,
        sums: NDArray[np.float64],
        skip: NDArray[np.uint8] | None,
        stop: Stop,
    ) -> None: ...
    def find_leaves(
        self, matrix: Matrix, rows: slice, leaves: NDArray[np.intp], stop: Stop
    ) -> None: ...
