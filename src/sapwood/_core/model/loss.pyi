from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

class Loss:
    def __init__(
        self,
        kind: str,
        y: NDArray[Any],
        classes: Sequence[Sized],
        tie: float = 0.0,
        prior: ArrayLike = (),
    ) -> None: ...
    def of(self, predictions: NDArray[np.float64]) -> NDArray[np.float64]: ...
