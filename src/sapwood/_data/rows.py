"""A table's rows with their targets and weights."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .schema import Matrix


@dataclass(frozen=True)
class Rows:
    """Encoded training or validation rows."""

    matrix: Matrix
    #: Of shape (rows, outputs): float64 targets, or int32 class numbers within each output, with
    #: -1 for a class that training did not see.
    y: NDArray[Any]
    weight: NDArray[np.float64]
    #: The number of each row's group, if `fit` was given any.
    groups: NDArray[np.int32] | None = None
    #: The rank of each row's time, if `fit` was given any. The groups are then blocks of time.
    time: NDArray[np.int64] | None = None

    def take(self, index: NDArray[Any]) -> Rows:
        groups, time = (None if x is None else x[index] for x in (self.groups, self.time))
        return Rows(self.matrix[index], self.y[index], self.weight[index], groups, time)
