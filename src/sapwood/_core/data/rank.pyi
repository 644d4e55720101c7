from typing import Any

import numpy as np
from numpy.typing import NDArray

def copy_columns(columns: NDArray[Any], block: NDArray[Any]) -> bool: ...
def rank_by_hashing(
    block: NDArray[Any], keys: NDArray[np.uint32], n_keys: NDArray[np.uint32]
) -> None: ...
def rank_in_order(
    block: NDArray[Any],
    keys: NDArray[np.uint32],
    n_keys: NDArray[np.uint32],
    chosen: NDArray[np.intp],
    copies: NDArray[Any],
    orders: NDArray[np.intp],
) -> None: ...
def gather_values(block: NDArray[Any], n_keys: NDArray[np.uint32]) -> int: ...
def pack_keys(
    keys: NDArray[Any],
    fields: NDArray[Any],
    packed: NDArray[np.uint8],
    row_bytes: int,
    first_row: int,
    end_row: int,
) -> None: ...
