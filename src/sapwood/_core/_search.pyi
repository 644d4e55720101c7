from typing import Any

import numpy as np
from numpy.typing import NDArray

class Problem:
    shares_rows: bool
    def __init__(
        self,
        table: Any,
        settings: dict[str, Any],
        y: NDArray[Any],
        monotone: NDArray[np.int8] | None,
    ) -> None: ...
