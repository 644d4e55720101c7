from typing import Any

import numpy as np
from numpy.typing import NDArray

def factorise(values: list[Any]) -> tuple[NDArray[np.intp], list[Any]]: ...
def order_by_code(codes: NDArray[np.int32], n_codes: int) -> NDArray[np.uint32]: ...
