import numpy as np
from numpy.typing import NDArray

def draw_rows(
    seed: int,
    rows: NDArray[np.uint32],
    stratum_end: NDArray[np.int64],
    n_draws: int,
    replace: bool,
    n_rows: int,
) -> NDArray[np.uint32]: ...
