from typing import Any

import numpy as np
from numpy.typing import NDArray

def find_margins(
    packed: NDArray[np.uint8],
    values: NDArray[Any],
    first: NDArray[np.int64],
    count: NDArray[np.uint32],
    at_midpoints: bool,
) -> NDArray[np.uint8]: ...
