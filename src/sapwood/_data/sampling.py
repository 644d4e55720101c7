"""Which rows each tree of a forest is grown on."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core.data.sampling import draw_rows

from .rows import Rows
from .targets import Target


@dataclass(frozen=True)
class Sampling:
    """A tree draws `n_draws` rows uniformly from each stratum. Its seed repeats the draw."""

    n_rows: int
    n_draws: int
    replace: bool
    #: By row: its stratum, or -1 if it has no weight. Empty if all rows are in one stratum.
    stratum: NDArray[np.int32]

    @classmethod
    def plan(cls, rows: Rows, target: Target, bootstrap: Any, max_samples: Any) -> Sampling:
        present = rows.weight > 0
        stratum = present.astype(np.int32) - 1
        if bootstrap == "balanced":
            if len(target.classes) != 1:
                raise ValueError("bootstrap='balanced' needs a classifier with one output.")
            stratum[present] = np.unique(rows.y[present, 0], return_inverse=True)[1]
        sizes = np.bincount(stratum[present])
        n_draws = smallest = int(sizes.min())
        if isinstance(max_samples, Integral):
            n_draws = max(int(max_samples) // len(sizes), 1)
        elif max_samples is not None:
            n_draws = max(int(max_samples * smallest), 1)
        if bootstrap == "balanced":
            n_draws = min(n_draws, smallest)  # More would leave the smallest class no rows out.
        if n_draws > (2**32 - 1 if bootstrap else smallest):
            raise ValueError(
                f"max_samples={max_samples!r} asks for {n_draws} of {smallest} rows, which is "
                f"more than bootstrap={bootstrap!r} can draw."
            )
        return cls(
            len(stratum), n_draws, bool(bootstrap), stratum if stratum.any() else stratum[:0]
        )

    @cached_property
    def _strata(self) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """The rows of one stratum after another, and where each ends."""
        stratum = self.stratum if self.stratum.size else np.zeros(self.n_rows, np.int32)
        ends = np.cumsum(np.bincount(stratum + 1))
        return np.argsort(stratum, kind="stable")[ends[0] :].astype(np.uint32), ends[1:] - ends[0]

    @property
    def takes_all(self) -> bool:
        return not self.replace and self.n_draws == len(self._strata[0])

    def draw(self, seed: int) -> NDArray[np.uint32]:
        """How often each row is drawn."""
        return draw_rows(seed, *self._strata, self.n_draws, self.replace, self.n_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampling, (self.n_rows, self.n_draws, self.replace, self.stratum)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sampling) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name))
            for field in fields(self)
        )


@dataclass(frozen=True)
class Bags:
    """The rows that each tree of a forest drew."""

    sampling: Sampling
    seeds: tuple[int, ...]

    @staticmethod
    def join(earlier: Bags | None, sampling: Sampling, seeds: list[int]) -> Bags | None:
        """With more trees; None if they were not all drawn in one way."""
        if earlier is None or earlier.sampling != sampling:
            return None
        return Bags(sampling, (*earlier.seeds, *seeds))

    def draw(self, tree: int) -> NDArray[np.uint32]:
        return self.sampling.draw(self.seeds[tree])
