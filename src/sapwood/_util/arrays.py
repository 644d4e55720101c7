"""Names for common arrays, and their alignment in memory."""

from __future__ import annotations

import sys
from dataclasses import is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def issparse(value: Any) -> bool:
    """As scipy's, without the tenth of a second that importing it takes."""
    sparse = sys.modules.get("scipy.sparse")
    return hasattr(sparse, "issparse") and bool(sparse.issparse(value))  # type: ignore[union-attr]


def is_dask(value: Any) -> bool:
    """Whether this is one of Dask's collections, without importing Dask."""
    return type(value).__module__.startswith("dask.")


def realign(value: Any) -> Any:
    """`value`, with a copy of each misaligned array in it. A record is changed in place.

    Dask leaves an array at any byte of its message, but the core may only read a number at a
    multiple of its size.
    """
    if isinstance(value, np.ndarray):
        # numpy's own flag holds for a packed structure at any address.
        return value.copy("K") if value.ctypes.data % 8 else value
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(realign, value))
    if type(value) is dict:
        return {name: realign(item) for name, item in value.items()}
    if is_dataclass(value) or issparse(value):
        vars(value).update(realign(vars(value)))
    return value
