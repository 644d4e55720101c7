from typing import Any

import numpy as np
from numpy.typing import NDArray

def factorise(values: list[Any]) -> tuple[NDArray[np.intp], list[Any]]: ...
