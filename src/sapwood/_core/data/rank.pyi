from typing import Any

import numpy as np
from numpy.typing import NDArray

def copy_columns(columns: NDArray[Any], block: NDArray[Any]) -> bool: ...
def rank_by_hashing(
    block: NDArray[Any], keys: NDArray[np.uint32], n_keys: NDArray[np.uint32]
) -> None: ...
def list_items(
    block: NDArray[Any], chosen: NDArray[np.intp], items: NDArray[np.uint64]
) -> None: ...
def rank_by_items(
    block: NDArray[Any],
    chosen: NDArray[np.intp],
    items: NDArray[np.uint64],
    keys: NDArray[np.uint32],
    n_keys: NDArray[np.uint32],
) -> None: ...
def rank_stored(
    cells: NDArray[Any],
    start: NDArray[np.int64],
    n_rows: int,
    keys: NDArray[np.uint32],
    n_keys: NDArray[np.uint32],
    zero_key: NDArray[np.uint32],
    distinct: NDArray[Any],
) -> int: ...
def gather_values(block: NDArray[Any], n_keys: NDArray[np.uint32]) -> int: ...
def pack_keys(
    keys: NDArray[Any],
    fields: NDArray[Any],
    packed: NDArray[np.uint8],
    row_bytes: int,
    first_row: int,
    end_row: int,
) -> None: ...
