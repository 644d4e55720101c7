from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core.util.stop import Stop

class Sample:
    def __init__(
        self,
        matrix: Any,
        y: NDArray[Any],
        weight: NDArray[np.float64],
        class_start: NDArray[np.int64],
        absolute: bool,
    ) -> None: ...
    def losses(self, predictions: NDArray[np.float64]) -> NDArray[np.float64]: ...

class Routes:
    packed: NDArray[np.void]
    def __init__(
        self,
        sample: Sample,
        packed: NDArray[np.void],
        categories: NDArray[np.uint32],
        weight: NDArray[np.float64],
        value: NDArray[np.float64],
        spreads: bool,
        stop: Stop,
    ) -> None: ...
