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
def list_rows(seed: int, n_rows: int, n_draws: int, replace: bool) -> NDArray[np.intp]: ...
def draw_by_odds(
    seed: int, odds: NDArray[np.float64], n_fresh: int, n_draws: int
) -> NDArray[np.uint32]: ...
def draw_fractions(seed: int, n: int) -> NDArray[np.float64]: ...
