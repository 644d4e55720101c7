from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._util.arrays import Floats

def split_nodes(array: NDArray[np.void]) -> tuple[NDArray[Any], ...]: ...
def join_nodes(
    array: NDArray[np.void],
    tests: NDArray[np.uint32],
    thresholds: Floats,
    rules: NDArray[np.uint64],
    links: NDArray[np.uint32],
    categories: NDArray[np.uint32],
    leaf_weight: Floats,
    leaf_class: NDArray[np.uint32],
    n_categories: NDArray[np.int32],
) -> None: ...
def to_counts(
    shares: Floats, start: NDArray[np.uint32], leaf_weight: Floats
) -> NDArray[np.uint32] | None: ...
def check_shares(
    shares: Floats,
    are_counts: bool,
    sizes: NDArray[np.uint32],
    columns: NDArray[np.uint32],
    leaf_weight: Floats,
    width: int,
    n_outputs: int,
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
