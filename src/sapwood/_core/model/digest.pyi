import numpy as np
from numpy.typing import NDArray

from .cells import MatrixView

def digest_cells(
    matrix: MatrixView, rows: NDArray[np.uint8], columns: NDArray[np.uint8], part: slice
) -> int: ...
