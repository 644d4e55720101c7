import numpy as np
from numpy.typing import NDArray

from .rows import Routes

class Pessimist:
    def __init__(
        self,
        tree: Routes,
        counts: NDArray[np.float64],
        rows: NDArray[np.float64],
        confidence: float,
        z: float,
        raising: bool,
    ) -> None: ...
    def prune(self) -> None: ...

def find_reachable(tree: Routes) -> NDArray[np.bool_]: ...
