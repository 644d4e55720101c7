from typing import Any

import numpy as np
from numpy.typing import NDArray

def split_nodes(array: NDArray[np.void]) -> tuple[NDArray[Any], ...]: ...
def join_nodes(
    array: NDArray[np.void],
    tests: NDArray[np.uint32],
    thresholds: NDArray[np.float64],
    rules: NDArray[np.uint64],
    links: NDArray[np.uint32],
    categories: NDArray[np.uint32],
    leaf_weight: NDArray[np.float64],
    leaf_class: NDArray[np.uint32],
    n_categories: NDArray[np.int32],
) -> None: ...
def to_counts(
    shares: NDArray[np.float64], start: NDArray[np.uint32], leaf_weight: NDArray[np.float64]
) -> NDArray[np.uint32] | None: ...
def check_shares(
    shares: NDArray[np.float64],
    are_counts: bool,
    sizes: NDArray[np.uint32],
    columns: NDArray[np.uint32],
    leaf_weight: NDArray[np.float64],
    width: int,
    n_outputs: int,
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
