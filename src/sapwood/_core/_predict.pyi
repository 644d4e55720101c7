from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._model import Tree
from .._schema import Matrix
from ._watch import Stop

class InfiniteCell(Exception): ...

class Predictor:
    def __init__(
        self, trees: Sequence[Tree], width: int, missing: str, has_levels: bool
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
