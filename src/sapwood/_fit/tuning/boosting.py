"""Small trees, each grown on what those before it got wrong."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sapwood._core.grow.boosting import Booster
from sapwood._core.util.stop import Stop
from sapwood._data.targets import Target
from sapwood._model.model import Model, Tree
from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Floats

from .budget import Budget, Cost, boosted_cost
from .candidates import Candidate
from .study import Study

#: The share of the rows that each tree is grown on.
SAMPLE = 0.5
#: The longest step in log odds, before the rate. Newton's can be far too long for a rare class.
LONGEST_STEP = 2.0
#: Below this many rows, starting threads for each tree takes longer than they save.
ROWS_WORTH_THREADS = 50_000

_EMPTY = np.empty(0)


def trial_rate(study: Study) -> float:
    """High, to save time. The trees that are kept go as far in more and shorter steps."""
    return 0.3 if study.target.classes else 0.2


class Chain:
    """One run of gradient boosting, on the rows outside one fold, or on all."""

    def __init__(
        self, study: Study, candidate: Candidate, held_fold: int | None, n_threads: int
    ) -> None:
        weight = study.weight * (study.fold != held_fold)
        self.study, self.n_threads = study, n_threads if study.n_rows >= ROWS_WORTH_THREADS else 1
        self.random = study.random(3, 0 if held_fold is None else 1 + held_fold, *candidate)
        self.booster = Booster(study.y, weight, study.predict_blindly(weight), self._draw_seed())
        self.response, self.mass = np.zeros((study.n_rows, 1)), np.zeros(study.n_rows)
        settings = study.builder.settings | candidate._asdict()
        # Limits in rows shrink with the rows. Otherwise a trial might be unable to split where the
        # chain that is kept can, and so say nothing of it.
        held_share = np.mean(study.fold == held_fold)
        for limit in ("min_leaf_size", "min_split_size"):
            settings[limit] -= int(settings[limit] * held_share)
        self.builder = study.builder.varied(**settings).regressing(self.response, self.mass)
        self.target = Target("squared_error", 1)

    def _draw_seed(self) -> int:
        return int(self.random.bit_generator.random_raw())

    def step(self, rate: float, stop: Stop) -> Tree:
        """Grow the next tree. Its values are what it adds to the scores."""
        stop.raise_if_set()
        self.booster.pose(SAMPLE, self.response, self.mass)
        if self.n_threads > 1:
            tree = self.builder.grow_together(self._draw_seed(), self.n_threads)
        else:
            tree = self.builder.grow(self._draw_seed(), stop)
        walk = Predictor(Model(self.study.schema, self.target, (tree,), "learn"))
        node = walk.leaves(self.study.matrix, self.n_threads)[:, 0]
        steps, weights = self.booster.newton_steps(node, len(tree.nodes))
        is_leaf, classifies = weights > 0, bool(self.study.target.classes)
        if self.builder.monotone is not None:
            # Only the tree's own values are in order. For two classes they are log odds.
            steps[is_leaf] = tree.values[:, None] * ([-0.5, 0.5] if classifies else 1)
        steps = rate * (steps.clip(-LONGEST_STEP, LONGEST_STEP) if classifies else steps)
        self.booster.advance(node, steps)
        return tree._replace(
            values=steps[is_leaf].ravel(),
            leaf_weight=weights[is_leaf],
            leaf_impurity=_EMPTY,
            node_stats=_EMPTY,
        )


class Trial(NamedTuple):
    """A chain for each held-out fold, stopped at the round where together they do best."""

    n_rounds: int
    #: By judge: what the chain that had not seen it predicts.
    predicted: Floats
    cost: Cost
    #: Whether it had stopped gaining, and was not cut short by the budget.
    converged: bool

    @property
    def is_repeatable(self) -> bool:
        """How far a chain gets in only a few rounds depends on the features that it draws."""
        return self.converged or self.n_rounds >= 10


def run_trial(
    study: Study, candidate: Candidate, budget: Budget, n_threads: int, stop: Stop
) -> Trial:
    folds, rate = range(study.n_held_folds), trial_rate(study)
    chains = [Chain(study, candidate, fold, n_threads) for fold in folds]
    places = [np.flatnonzero(study.fold[study.judges] == fold) for fold in folds]
    held = [(study.judges[place], study.judged.weight[place]) for place in places]
    predicted = np.empty_like(study.truth)
    n_rounds, n_leaves, best, least = 0, 0, 0, np.inf
    while True:
        n_rounds, loss = n_rounds + 1, 0.0
        for chain, (rows, weight) in zip(chains, held, strict=True):
            n_leaves += len(chain.step(rate, stop).leaf_weight)
            loss += chain.booster.loss(rows, weight)
        if loss < least:
            best, least = n_rounds, loss
            for chain, place, (rows, _) in zip(chains, places, held, strict=True):
                predicted[place] = chain.booster.fitted.take(rows, axis=0)
        cost = boosted_cost(study, candidate, n_leaves / (n_rounds * len(chains)))
        # Two such chains must leave room for the bagged trees.
        most = min(budget.to_grow(cost, len(chains)), 0.45 / budget.shares(cost).max())
        if n_rounds + 1 > most or n_rounds > 1.25 * best + 8:
            return Trial(best, predicted, cost, best < n_rounds - 2)


def grow_chain(
    study: Study, candidate: Candidate, trial: Trial, n_trees: int, n_threads: int, stop: Stop
) -> list[Tree]:
    """On all rows, and as far as the trial went: each step leaves 1 - rate of an effect unfitted.

    More rows and shorter steps bear going a little past where the trial began to overfit. If it
    was cut short, its weight makes up for that already.
    """
    chain = Chain(study, candidate, None, n_threads)
    rounds = trial.n_rounds * (1.25 if trial.converged else 1)
    rate = 1 - (1 - trial_rate(study)) ** (rounds / max(n_trees, 1))
    return [chain.step(rate, stop) for _ in range(n_trees)]
