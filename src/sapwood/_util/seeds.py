"""From `random_state` to the seeds of trees."""

from __future__ import annotations

import threading
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.random = np.random.RandomState()


_own = _PerThread()


def draw_seeds(random_state: Any, count: int) -> list[int]:
    if isinstance(random_state, Integral):
        # The numbers are those of a new generator, to make which takes a third of a tiny fit.
        random = _own.random
        random.seed(int(random_state))
    else:
        random = check_random_state(random_state)
    return list(random.randint(2**32, size=count, dtype=np.int64).tolist())
