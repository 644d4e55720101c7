"""Bagged trees of several kinds, in the mix that is best out of bag."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sapwood._core.util.stop import Stop
from sapwood._model.model import Tree
from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Floats, Ints
from sapwood._util.threads import map_threads

from .candidates import Candidate
from .study import Study

Result = TypeVar("Result")

#: A mix is chosen for this many trees. A larger forest repeats it.
MIX_TREES = 64
#: Trees all of one kind must beat an even mix by about this many judges' losses.
DOUBT = 10


class Member(NamedTuple):
    tree: Tree
    seed: int
    #: By judge: whether the tree drew it.
    drawn: NDArray[Any]


class Pilot(NamedTuple):
    """What a few trees of one kind say of a forest of them."""

    #: By judge: the out-of-bag mean, less the baseline.
    effect: Floats
    #: The variance of one tree's prediction, and what is left of it in `effect`.
    variance: float
    noise: float


class Pool:
    """Each candidate has an endless row of trees, which are grown when they are first wanted."""

    def __init__(self, study: Study, candidates: list[Candidate], n_threads: int) -> None:
        self.study, self.n_threads = study, n_threads
        self.builders = [study.builder.varied(**kind._asdict()) for kind in candidates]
        self.members: list[list[Member]] = [[] for _ in candidates]

    def take(
        self, kinds: Ints, long_jobs: Sequence[Callable[[Stop], Result]] = ()
    ) -> tuple[list[Member], list[Result]]:
        """A tree for each mention of a candidate in `kinds`, in the candidates' order; and the
        results of `long_jobs`, which start first, so that the trees fill the time beside them."""
        counts = np.bincount(kinds, minlength=len(self.members))
        wanted = [
            (kind, seed)
            for kind, count in enumerate(counts)
            for seed in self._seeds(kind, count)[len(self.members[kind]) :]
        ]
        jobs: list[Callable[[Stop], Any]] = [*long_jobs, *(partial(self._grow, w) for w in wanted)]
        done = map_threads(lambda job, stop: job(stop), jobs, self.n_threads)
        for (kind, _), member in zip(wanted, done[len(long_jobs) :], strict=True):
            self.members[kind].append(member)
        taken = [one for own, n in zip(self.members, counts, strict=True) for one in own[:n]]
        return taken, done[: len(long_jobs)]

    def grown(self, kind: int) -> list[Tree]:
        return [member.tree for member in self.members[kind]]

    def _seeds(self, kind: int, count: int) -> list[int]:
        """Trees take turns to leave out heavy rows. Each candidate starts at another turn."""
        seeds = self.study.random(2, kind).integers(2**32, size=3 * kind + count)
        return self.study.bagging.sampling.in_turns(seeds.tolist())[3 * kind :]

    def _grow(self, wanted: tuple[int, int], stop: Stop) -> Member:
        builder, seed, bagging = self.builders[wanted[0]], wanted[1], self.study.bagging
        (tree,) = builder.grow_drawn(bagging, [seed], stop)
        return Member(tree, seed, bagging.sampling.draw(seed)[builder.kept][self.study.judges] > 0)

    def out_of_bag(self, members: list[Member], n_threads: int = 1) -> tuple[Floats, Ints]:
        """By judge: the out-of-bag mean less the baseline, or 0; and the number of its trees."""
        study = self.study
        predictor = Predictor(study.model([member.tree for member in members]))
        mean = predictor.mean_out_of_bag(study.judged.matrix, lambda i: members[i].drawn, n_threads)
        counts = np.sum([member.drawn == 0 for member in members], axis=0)
        effect = (mean - study.centre) / study.unit - study.baseline
        return np.where(counts[:, None] > 0, effect, 0.0), counts

    def fly_pilots(self, n_trees: int) -> list[Pilot]:
        self.take(np.repeat(np.arange(len(self.members)), n_trees))
        judged = map_threads(lambda own, _: self._judge(own), self.members, self.n_threads)
        # A judge that all of a pilot's trees drew must not count against it: the others stand in.
        shared = sum(pilot.effect for pilot, _ in judged)
        shared /= np.maximum(sum(known for _, known in judged), 1)
        return [
            pilot._replace(effect=np.where(known, pilot.effect, shared)) for pilot, known in judged
        ]

    def _judge(self, members: list[Member]) -> tuple[Pilot, NDArray[np.bool_]]:
        """With the judges that some tree left out. Two halves of the trees differ by chance alone,
        which gives the variance."""
        (a, n_a), (b, n_b) = self.out_of_bag(members[::2]), self.out_of_bag(members[1::2])
        weight, total = self.study.judged.weight, np.maximum(n_a + n_b, 1)
        terms = ((a - b) ** 2).sum(axis=1) * n_a * n_b / total
        variance = (weight * terms).sum() / (weight[n_a * n_b > 0].sum() or 1.0)
        effect = (a * n_a[:, None] + b * n_b[:, None]) / total[:, None]
        known = n_a + n_b > 0
        noise = variance * np.average(known / total, weights=weight)
        return Pilot(effect, variance, noise), known[:, None]


def choose_mix(study: Study, pilots: list[Pilot]) -> Ints:
    """The kind of each of MIX_TREES trees. Each is the one that most improves those before it.

    A mix is judged by the squared error that so many trees would have, after the best scaling.
    A pilot has far fewer, so its noise is taken out and that of the whole forest put in.
    """
    share = study.judged.weight / study.judged.weight.sum()
    effects, variances, noises = map(np.array, zip(*pilots, strict=True))
    weighted = effects * share[:, None]
    covariance = np.einsum("ark,brk->ab", weighted, effects) - np.diag(noises)
    with_truth = np.einsum("ark,rk->a", weighted, study.truth - study.baseline)
    blind = study.squared_error(study.baseline)
    # A few judges cannot tell close kinds apart, and then a mix of them is safer than the winner.
    least = min(study.squared_error(effect + study.baseline) for effect in effects)
    doubt = DOUBT * least / study.count_independent(study.judges)
    one_more, counts, kinds = np.eye(len(pilots)), np.zeros(len(pilots)), []
    for n in range(1, MIX_TREES + 1):
        mixes = (counts + one_more) / n
        spread = np.einsum("ma,ab,mb->m", mixes, covariance, mixes)
        noise = (mixes * variances).sum(axis=1) / MIX_TREES
        agreement = (mixes * with_truth).sum(axis=1)
        slope = np.clip(agreement / np.maximum(spread + noise, 1e-300), 0.5, 2)
        error = blind - 2 * slope * agreement + slope**2 * spread
        # A pilot's noise is an estimate. Too high a one must not make a noisy kind look perfect.
        error = np.maximum(error, 0.1 * (mixes**2 * noises).sum(axis=1))
        kinds.append(np.argmin(error + slope**2 * noise + doubt * (mixes**2).sum(axis=1)))
        counts[kinds[-1]] += 1
    return np.array(kinds)
