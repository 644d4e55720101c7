from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.cells import MatrixView
from sapwood._core.model.sketch import Sketches
from sapwood._core.model.view import TreeView
from sapwood._core.util.stop import Stop

class InfiniteCell(Exception): ...

class Ensemble:
    views: list[TreeView]
    def __init__(
        self, trees: Sequence[Any], width: int, missing: str, has_categories: bool
    ) -> None: ...
    def add_values(
        self,
        matrix: MatrixView,
        sketches: Sketches | None,
        rows: slice,
        stop: Stop,
        sums: NDArray[np.float64],
        skip: NDArray[np.uint8] | None,
    ) -> None: ...
    def find_leaves(
        self,
        matrix: MatrixView,
        sketches: Sketches | None,
        rows: slice,
        stop: Stop,
        leaves: NDArray[np.intp],
    ) -> None: ...
