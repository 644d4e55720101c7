"""Random samples of a table that is too long for one worker, and the rows of each tree in them.

In a *deal*, every row goes to one of k samples. The table is cut into runs of k rows, and each run
gives one row to each sample, starting at a random one. A row's sample thus follows from the seed,
its position and k alone, and every sample holds an equal share of each stretch of a sorted table.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sapwood._core.data.sampling import draw_fractions
from sapwood._data.rows import Rows
from sapwood._data.sampling import Counts, Sampling
from sapwood._data.targets import bound_weights, read_weights
from sapwood._fit.bagging import Bagging
from sapwood._util.arrays import Floats, Ints

from .pieces import Piece
from .tasks import Parcel, call, forwarding_warnings, shared

#: Trees that share a sample err alike, so a forest takes several deals if it has the trees.
MOST_DEALS = 4
#: Sets the random numbers that choose a tree's rows apart from those that grow it.
_DRAWING_STREAM = 1 << 61

#: From a sample's number and its pieces.
Work = Callable[[int, Iterable[Piece]], Parcel[Any]]


@dataclass(frozen=True)
class Deals:
    seed: int
    n_deals: int
    #: In each deal. Sample `s` of deal `d` has the number `d * n_samples + s`.
    n_samples: int

    def __len__(self) -> int:
        return self.n_deals * self.n_samples

    def assign(self, deal: int, start: int, n_rows: int) -> Ints:
        """The sample, within its deal, of each of the rows from the position `start`."""
        run, place = np.divmod(np.arange(start, start + n_rows), self.n_samples)
        # Philox can begin at any counter, and gives four numbers for each.
        counter = int(run[0]) // 4
        random = np.random.Philox(key=[self.seed, deal], counter=counter)
        offsets = random.random_raw(int(run[-1]) - 4 * counter + 1) % np.uint64(self.n_samples)
        samples: Ints = (place + offsets.astype(np.int64)[run - 4 * counter]) % self.n_samples
        return samples

    def seed_of(self, sample: int) -> int:
        return int(np.random.SeedSequence([self.seed, sample]).generate_state(1)[0])

    def map(self, pieces: list[Any], work: Work) -> list[Any]:
        """From a delayed piece for each partition, the delayed `work` on each sample.

        A row of the shuffled frame is a whole piece, so Dask never sees the table's own columns.
        """
        split = shared(self._split)
        dealt = [call(split, p, deal, name="deal") for p in pieces for deal in range(self.n_deals)]
        frame = dd.from_delayed(dealt, meta=_pack([], []), verify_meta=False)
        divisions = [*range(len(self)), len(self) - 1]
        frame = frame.set_index("sample", divisions=divisions, shuffle_method="p2p")
        # Dask fuses this with the last steps of the shuffle. Each step that is a task of its own
        # would leave one more sample waiting in memory.
        done = frame.map_partitions(
            _work_on, shared(work), meta=frame._meta, enforce_metadata=False
        )
        return list(done.to_delayed())

    def _split(self, parcel: Parcel[Piece], deal: int) -> pd.DataFrame:
        piece = parcel.value
        sample = self.assign(deal, piece.start, len(piece.y))
        order = np.argsort(sample.astype(np.min_scalar_type(self.n_samples)), kind="stable")
        present, first = np.unique(sample[order], return_index=True)
        packed = [pickle.dumps(piece.take(rows), 5) for rows in np.split(order, first[1:])]
        return _pack(deal * self.n_samples + present, packed)


def _pack(samples: Any, pieces: list[bytes]) -> pd.DataFrame:
    packed = pd.arrays.ArrowExtensionArray(pa.array(pieces, pa.large_binary()))
    return pd.DataFrame({"sample": np.array(samples, np.int64), "piece": packed})


def _work_on(frame: pd.DataFrame, work: Work) -> Parcel[Any]:
    pa.default_memory_pool().release_unused()  # the copies that the shuffle made
    pieces = (pickle.loads(packed.as_buffer()) for packed in pa.array(frame["piece"]))
    with forwarding_warnings():
        return work(int(frame.index[0]), pieces)


@dataclass(frozen=True)
class SampleBagging(Bagging):
    """Each tree takes a row by its `chance`. One of all the trees that meet the row, in any deal,
    is its owner, and takes it first: a row whose chance is at least `share` always serves."""

    #: By row: the place of its owner among the sample's trees, or another number if it has none.
    owner: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    n_trees: int = 1
    #: The chance that a tree is a given row's owner.
    share: float = 1.0

    def place(self, seeds: list[int]) -> list[int]:
        """The seeds of the sample's trees, changed so that each tells its tree's place."""
        return [seed - seed % self.n_trees + i for i, seed in enumerate(seeds)]

    def draw(self, seed: int) -> Counts:
        assert self.chance is not None
        is_own = self.owner == seed % self.n_trees
        luck = draw_fractions(seed + _DRAWING_STREAM, len(is_own))
        luck = np.where(is_own, luck * self.share, self.share + luck * (1 - self.share))
        is_taken = (luck <= self.chance) & (self.chance > 0)
        if not is_taken.any():
            is_taken[np.argmax(self.chance * luck)] = True
        return is_taken.astype(np.uint32)


def plan_sample_bagging(
    forest: Any, rows: Rows, sample_weight: Floats | None, deals: Deals, sample: int, n_trees: int
) -> SampleBagging:
    """Give each row the chance to be in a tree that it has in a bootstrap of the whole table, of
    as many draws as the sample has rows.

    A bootstrap of the sample itself would leave a tree only 63% of it, where that one has 79% of a
    half, and 95% of a tenth. What the chance cannot take of a row's weight goes to the criterion.
    """
    n_rows, k = len(rows.y), deals.n_samples
    balanced = getattr(forest, "class_weight", None) == "balanced_subsample"
    weight = rows.weight
    if balanced:
        weight = read_weights(sample_weight, n_rows) * (weight > 0)
    n_present, share = int(np.count_nonzero(weight)), 1 / (deals.n_deals * n_trees)
    draws = count_draws(forest.max_samples, k * n_present) or n_present
    rate = weight * (draws / weight.sum())
    if forest.bootstrap:
        chance = -k * np.expm1(-rate / k)
    else:
        chance = np.ones(n_rows) if forest.max_samples is None else rate
    chance = np.clip(chance, share if forest.max_samples is None else 0, 1) * (weight > 0)
    weight = np.divide(weight, chance, out=np.zeros(n_rows), where=chance > 0)

    # Row i of any sample is from run i of the table, so all deals agree on who owns it.
    deal, place = np.divmod(draw_fractions(deals.seed, n_rows) * deals.n_deals, 1)
    owner = np.where(deal == sample // k, place * n_trees, -1).astype(np.int32)
    everything = Sampling(n_rows, n_rows, False, np.empty(0, np.int32))
    weight = bound_weights(weight / weight.max())
    return SampleBagging(everything, weight, balanced, chance, owner, n_trees, share)


def count_draws(max_samples: Any, n_rows: int) -> int | None:
    if max_samples is None:
        return None
    return (
        int(max_samples) if isinstance(max_samples, Integral) else max(int(max_samples * n_rows), 1)
    )
