"""Which rows each tree of a forest is grown on.

What is drawn is a *unit*: a row or, if the rows have groups, a whole group. A seed repeats a draw,
and model files rely on that, so nothing here may change what a seed gives.

Units of unequal weight are drawn by their odds, since a weight in the criterion does nothing to a
pure leaf. A heavy unit would then be in every bag, and have no out-of-bag estimate. So the units
are dealt into TURNS parts of nearly equal weight, and each tree leaves one part out.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core.data.sampling import draw_by_odds, draw_fractions, draw_rows, list_rows
from sapwood._util.arrays import Floats

Counts = NDArray[np.uint32]

#: More turns would bring the forest closer to a plain weighted bootstrap, but leave a heavy row
#: fewer trees to be estimated by.
TURNS = 10
#: Odds are from this to 1, which leaves room for all weights that `bound_weights` gives.
LEAST_ODDS = 1e-150
#: Sets apart the random numbers of one stratum from those of the next.
_STREAM = 1 << 40


@dataclass(frozen=True)
class Sampling:
    """A tree draws `n_draws` units from each stratum."""

    n_rows: int
    n_draws: int
    replace: bool
    #: By unit: its stratum, or -1 if it has no weight. Empty if all units are in one stratum.
    stratum: NDArray[np.int32]
    #: By row: its group, or -1 if it has no weight. Empty if rows are drawn singly.
    group: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    #: By unit: its odds of being drawn, within its stratum. Empty if they are all equal.
    odds: Floats = field(default_factory=lambda: np.empty(0))

    @cached_property
    def n_units(self) -> int:
        return int(self.group.max()) + 1 if self.group.size else self.n_rows

    @property
    def n_listed(self) -> int:
        """The rows for which something is stored: all, or none."""
        return self.group.size or self.stratum.size or self.odds.size

    @property
    def has_weight(self) -> NDArray[np.bool_]:
        """By row."""
        marks = self.group if self.group.size else self.stratum
        return marks >= 0 if marks.size else np.ones(self.n_rows, bool)

    @cached_property
    def _strata(self) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """The units of one stratum after another, and where each ends."""
        if not self.stratum.size:
            return np.arange(self.n_units, dtype=np.uint32), np.array([self.n_units], np.int64)
        ends, order = np.cumsum(np.bincount(self.stratum + 1)), self.stratum.argsort(kind="stable")
        return order[ends[0] :].astype(np.uint32), ends[1:] - ends[0]

    @cached_property
    def _turns(self) -> list[tuple[NDArray[np.uint32], Floats, NDArray[np.int8]]]:
        """For each stratum: its units, their odds, and the turn that each sits out, or -1."""
        members, ends = self._strata
        dealt = []
        for units in np.split(members, ends[:-1]):
            odds, turn = self.odds[units], np.full(len(units), -1, np.int8)
            # No turns are needed if no unit is drawn more often than in a plain bootstrap.
            if odds.min() < odds.max() and odds.max() * self.n_draws > np.cumsum(odds)[-1]:
                # Each run of TURNS units, by weight, starts at a random turn. Otherwise a pattern
                # in the order of the rows could put all those of a kind in one turn.
                run, place = np.divmod(np.arange(len(units)), TURNS)
                start = (draw_fractions(0, run[-1] + 1) * TURNS).astype(np.int64)
                turn[np.argsort(-odds, kind="stable")] = (start[run] + place) % TURNS
            dealt.append((units, odds, turn))
        return dealt

    @property
    def takes_all(self) -> bool:
        return not self.replace and self.n_draws == len(self._strata[0])

    def in_turns(self, seeds: Iterable[int]) -> list[int]:
        """The seeds of a forest's trees, from its first, changed so that the trees take turns."""
        if not self.odds.size:
            return list(seeds)
        return [seed - seed % TURNS + i % TURNS for i, seed in enumerate(seeds)]

    def draw(self, seed: int) -> Counts:
        """How often each row is drawn."""
        if self.odds.size:
            counts = self._draw_by_odds(seed)
        else:
            counts = draw_rows(seed, *self._strata, self.n_draws, self.replace, self.n_units)
        return np.append(counts, np.uint32(0))[self.group] if self.group.size else counts

    def list_drawn(self, seed: int) -> NDArray[np.intp]:
        """The rows that `draw` counts, in ascending order. Memory follows the answer."""
        if self.n_listed or self.n_rows < 16 * self.n_draws:
            return np.repeat(np.arange(self.n_rows), self.draw(seed))
        return np.sort(list_rows(seed, self.n_rows, self.n_draws, self.replace))

    def _draw_by_odds(self, seed: int) -> Counts:
        counts = np.zeros(self.n_units, np.uint32)
        for number, (units, odds, turn) in enumerate(self._turns):
            stream, playing = (seed + number * _STREAM) % 2**64, turn != seed % TURNS
            if self.replace:
                # The part that sits out leaves its draws to repeats. Fresh draws would favour the
                # light units, as the heavy ones are in the bag already.
                n_fresh = max(self.n_draws * int(playing.sum()) // len(units), 1)
                counts[units[playing]] = draw_by_odds(stream, odds[playing], n_fresh, self.n_draws)
            else:
                # Priority sampling (Duffield, Lund and Thorup, 2007), with that part last in line.
                luck = draw_fractions(stream, len(units))
                place = np.where(playing, luck / odds, (1 + luck) / LEAST_ODDS)
                counts[units[np.argpartition(place, self.n_draws - 1)[: self.n_draws]]] = 1
        return counts

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampling, tuple(getattr(self, field.name) for field in fields(self))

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
    #: By which to know the training rows again. Format version 1 has none.
    digest: int | None = None

    def draw(self, tree: int) -> Counts:
        return self.sampling.draw(self.seeds[tree])
