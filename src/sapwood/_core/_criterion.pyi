from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

class Formula(IntEnum): ...  # type: ignore[misc]

def class_terms(formula: Formula, shares: NDArray[np.float64]) -> NDArray[np.float64]: ...
def divergences(
    formula: Formula, values: NDArray[np.float64], means: NDArray[np.float64]
) -> NDArray[np.float64]: ...
