"""From a ranked table to a tuned model, in four steps.

1. Grow a few bagged trees of each kind, and choose their mix out of bag.
2. Run each kind of boosting on held-out folds, to learn how far it should go.
3. Weigh those parts against each other, by what each predicted for rows that it had not seen.
4. Grow the parts that count, and scale the boosted leaves so that the whole is a plain mean.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.utils import Bunch

from sapwood._core.util.stop import Stop
from sapwood._data.sampling import TURNS, Bags
from sapwood._explain.importance import impurity_importances, tree_gains
from sapwood._model.calibration import Calibration
from sapwood._model.model import Model, Tree
from sapwood._util.arrays import Floats, Ints
from sapwood._util.progress import progress
from sapwood._util.threads import map_threads

from .boosting import Trial, grow_chain, run_trial
from .budget import Budget, Cost, bagged_cost
from .candidates import Candidate, bagged_candidates, boosted_candidates
from .mixing import Pool, choose_mix
from .report import report
from .stacking import Stack, stack
from .study import Study

#: At an effort of 1: the bagged trees of a pilot, those that are weighed, and those that are kept.
PILOT_TREES, WEIGHED_TREES = 12, 48
FEWEST_BAGGED, FEWEST_FOR_QUANTILES, MOST_BAGGED = 16, 40, 128
#: A bagged share of 1 against 0 counts as this much in log odds, before it is weighed.
LOG_ODDS_PER_SHARE = 5.0
#: No class is less probable than this, which float32 can still tell from 0 and from 1.
FLOOR = 1e-7


class Wishes(NamedTuple):
    """What the user's parameters ask of the search."""

    #: The settings of the core that are not tuned.
    fixed: list[str]
    effort: float
    #: The model's, if it is given.
    n_trees: int | None
    quantiles: bool


class Tuned(NamedTuple):
    #: The bagged trees come first.
    model: Model
    #: Of the bagged trees.
    bags: Bags
    importances: Floats
    #: `tuning_`.
    report: Bunch


def tune(study: Study, wishes: Wishes, n_threads: int, verbose: bool) -> Tuned:
    bagged = bagged_candidates(study, wishes.fixed)
    boosted = [] if wishes.n_trees in (1, 2) else boosted_candidates(study, wishes.fixed)
    threads_each = max(n_threads // max(len(boosted), 1), 1)

    def measure(i: int, stop: Stop) -> Cost:
        return bagged_cost(study, bagged[i], pool.grown(i))

    def try_boosting(kind: Candidate, stop: Stop) -> Trial:
        return run_trial(study, kind, budget, threads_each, stop)

    def boost(i: int, stop: Stop) -> list[Tree]:
        return grow_chain(study, boosted[i], trials[i], counts[1 + i], threads_each, stop)

    with progress(verbose, "Trying forests", 4, "steps") as advance:
        pool = Pool(study, bagged, n_threads)
        pilots = pool.fly_pilots(_to_judge(study, PILOT_TREES * min(wishes.effort, 4)))
        mix = choose_mix(study, pilots)
        costs = map_threads(measure, range(len(bagged)), n_threads)
        budget = Budget(study, bagged[0], costs[0], wishes.effort, wishes.n_trees)
        cost = Cost(*np.mean([costs[kind] for kind in mix], axis=0))

        advance(label="Trying boosting")
        fewest, most = _bagged_range(wishes, budget.to_grow(cost))
        kinds = np.resize(mix, _to_judge(study, min(WEIGHED_TREES * wishes.effort, most)))
        members, trials = pool.take(kinds, [partial(try_boosting, kind) for kind in boosted])

        advance(label="Weighing")
        effect = pool.out_of_bag(members, n_threads)[0] * _bagged_gain(study)
        weighed = _weigh(study, effect, trials)

        advance(label="Growing")
        counts = _count_trees(budget, cost, fewest, most, trials, weighed.weights)
        kinds = np.resize(mix, counts[0])
        members, chains = pool.take(kinds, [partial(boost, i) for i in range(len(boosted))])
        advance()
    forest = [member.tree for member in members]
    by_kind = [*np.bincount(kinds, minlength=len(bagged)), *counts[1:]]
    return Tuned(
        _assemble(study, forest, chains, weighed),
        Bags(study.bagging.sampling, tuple(member.seed for member in members)),
        _importances(study, forest, chains, weighed.weights),
        report(study, bagged + boosted, pilots, trials, by_kind, weighed.weights),
    )


def _to_judge(study: Study, n_trees: float) -> int:
    """Many judges need fewer trees. With fewer than TURNS, a heavy row would be in every bag."""
    thrift = np.clip(np.sqrt(4000 / study.size), 0.5, 1)
    return max(round(float(n_trees * thrift)), TURNS if study.bagging.sampling.odds.size else 6)


def _bagged_range(wishes: Wishes, affordable: float) -> tuple[int, int]:
    usual = FEWEST_FOR_QUANTILES if wishes.quantiles else FEWEST_BAGGED
    fewest = max(round(usual * wishes.effort), TURNS)
    most = max(int(min(MOST_BAGGED * wishes.effort, affordable)), fewest)
    if wishes.n_trees:  # Each of two trials may have taken 45% of them.
        fewest = max(min(fewest, wishes.n_trees // 10), 1)
    return fewest, most


def _bagged_gain(study: Study) -> float:
    return LOG_ODDS_PER_SHARE if study.target.classes else 1.0


def _weigh(study: Study, bagged_effect: Floats, trials: list[Trial]) -> Stack:
    """A trial that cannot be repeated gets no weight."""
    effects = np.stack([bagged_effect, *(_effect(study, trial) for trial in trials)])
    counted = np.array([True, *(trial.is_repeatable for trial in trials)])
    found, weights = stack(study, effects[counted]), np.zeros(len(effects))
    weights[counted] = found.weights
    return found._replace(weights=weights)


def _effect(study: Study, trial: Trial) -> Floats:
    """What boosting added to the baseline's score."""
    if study.target.classes:
        return np.log(trial.predicted / study.baseline)
    return trial.predicted - study.baseline


def _count_trees(
    budget: Budget, cost: Cost, fewest: int, most: int, trials: list[Trial], weights: Floats
) -> Ints:
    """For each part. A chain gets from its trial's rounds to about three times as many, beyond
    which it is no better; or none, if it has no weight. Bagged trees of little weight are few."""
    rounds = np.array([trial.n_rounds for trial in trials], np.int64)
    longest = np.minimum(3 * rounds + 20, [int(budget.to_grow(trial.cost)) for trial in trials])
    most = min(most, fewest + int(2 * most * weights[0] / weights.sum()))
    lower, upper = np.array([[fewest, *rounds], [most, *longest]], np.int64) * (weights > 0)
    return budget.divide([cost, *(trial.cost for trial in trials)], weights * lower, lower, upper)


def _assemble(study: Study, forest: list[Tree], chains: list[list[Tree]], weighed: Stack) -> Model:
    """The bagged trees stay as they are, and the calibration gives them their weight."""
    slope = weighed.weights[0] * _bagged_gain(study)
    trees = list(forest)
    for chain, weight in zip(chains, weighed.weights[1:], strict=True):
        factor = weight * study.unit * len(forest) / slope
        trees += [tree._replace(values=_shorten(tree.values * factor)) for tree in chain]
    offsets = study.centre * (1 - slope) + study.unit * (weighed.offsets - slope * study.baseline)
    calibration = Calibration(
        float(slope * len(trees) / len(forest)),
        tuple(offsets.tolist()),
        FLOOR if study.target.classes else None,
    )
    return replace(study.model(trees), calibration=calibration)


def _shorten(values: Floats) -> Floats:
    """To the digits of float32, which halves them in a file. The range stays that of float64."""
    fraction, exponent = np.frexp(values)
    shortened: Floats = np.ldexp(fraction.astype(np.float32).astype(np.float64), exponent)
    return shortened


def _importances(
    study: Study, forest: list[Tree], chains: list[list[Tree]], weights: Floats
) -> Floats:
    """Each part's shares, by its weight. Within a chain, the late trees gain little and count
    little; a mean of each tree's shares would be ruled by them."""
    total = weights[0] * impurity_importances(study.model(forest))
    target = study.target.as_regression()
    for chain, weight in zip(chains, weights[1:], strict=True):
        gains = sum((tree_gains(tree, target, study.n_features) for tree in chain), 0 * total)
        total += weight * gains / (gains.sum() or 1.0)
    shares: Floats = total / (total.sum() or 1.0)
    return shares
