from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.cells import MatrixView
from sapwood._core.model.view import TreeView
from sapwood._core.util.stop import Stop

MOST_FEATURES: int
MOST_NODES: int

class Sketches:
    def __init__(
        self, views: list[TreeView], n_categories: NDArray[np.int32], build: ModuleType
    ) -> None: ...
    def choose_categories(self, matrix: MatrixView, n_rows: int) -> None: ...
    def draw(self, trees: slice, stop: Stop) -> None: ...
