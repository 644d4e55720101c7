"""The weight of each part of the model, from what it predicted for rows that it had not seen."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from sapwood._util.arrays import Floats

from .study import Study

#: The bagged trees always count a little, as a calibration's scale must be above 0.
LEAST_BAGGED_WEIGHT = 0.02
#: A chain was judged after long steps on three quarters of the rows, so the one that is kept is
#: better than it looked. For numbers, its weight beside the bagged trees' is raised by this.
HANDICAP = 2


class Belief(NamedTuple):
    """What the square of each departure costs, in units of log likelihood."""

    #: The weights are equal.
    equal: float
    #: They add up to 1.
    whole: float
    #: The offsets are 0.
    unbiased: float


#: Trees miss a number's mean and spread by little, but a probability's by much.
ABOUT_NUMBERS, ABOUT_CLASSES = Belief(5, 10, 100), Belief(5, 1, 0.1)


class Stack(NamedTuple):
    """The score is `offsets + sum(weights * effects)`."""

    weights: Floats
    offsets: Floats


def stack(study: Study, effects: Floats) -> Stack:
    """The most probable weights, none negative, given the judges and a `Belief`.

    `effects` has the shape (parts, judges, width), with the bagged trees first. The belief decides
    on a few dozen rows, and hardly matters on thousands.
    """
    n_parts, width, classifies = len(effects), study.target.width, bool(study.target.classes)
    size = study.count_independent(study.judges)
    weight = study.judged.weight * (size / study.judged.weight.sum())
    # Sums along a short last axis are slow, so the judges come last.
    effects, truth = np.ascontiguousarray(effects.transpose(0, 2, 1)), study.truth.T.copy()
    if classifies:
        # A tenth of a row of every class alike: classes that are never confused stay uncertain.
        truth = (size * truth + 0.1 / width) / (size + 0.1)
        start, belief = np.log(study.baseline), ABOUT_CLASSES
    else:
        start, belief = study.baseline, ABOUT_NUMBERS
        variance = max(min(study.squared_error(effect.T) for effect in effects), 1e-12)

    def objective(point: Floats) -> tuple[float, Floats]:
        weights, offsets = point[:n_parts], point[n_parts:]
        score = np.einsum("a,akr->kr", weights, effects) + (start + offsets)[:, None]
        losses, slopes = _log_loss(score, truth) if classifies else _normal(score, truth, variance)
        slopes *= weight
        apart, excess = weights - weights.mean(), weights.sum() - 1
        doubt = belief.equal * (apart**2).sum() + belief.whole * excess**2
        doubt += belief.unbiased * (offsets**2).sum()
        by_weight = np.einsum("akr,kr->a", effects, slopes)
        by_weight += 2 * (belief.equal * apart + belief.whole * excess)
        by_offset = slopes.sum(axis=1) + 2 * belief.unbiased * offsets
        return (losses * weight).sum() + doubt, np.concatenate([by_weight, by_offset])

    first = np.concatenate([np.full(n_parts, 1 / n_parts), np.zeros(width)])
    bounds = [(LEAST_BAGGED_WEIGHT, None)] + [(0, None)] * (n_parts - 1) + [(None, None)] * width
    found = minimize(objective, first, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    weights = found[:n_parts] if classifies else _favour_chains(found[:n_parts], effects, weight)
    return Stack(weights, start + found[n_parts:])


def _favour_chains(weights: Floats, effects: Floats, weight: Floats) -> Floats:
    """Apply HANDICAP, and keep the spread of the predictions as it was."""
    favoured = np.concatenate([weights[:1], HANDICAP * weights[1:]])
    before, after = (
        (np.einsum("a,akr->r", w, effects) ** 2 * weight).sum() for w in (weights, favoured)
    )
    return favoured * math.sqrt(before / after) if after else weights


def _log_loss(score: Floats, truth: Floats) -> tuple[Floats, Floats]:
    """Each judge's loss, and its slope in each score."""
    score = score - score.max(axis=0)
    odds = np.exp(score)
    total = odds.sum(axis=0)
    return np.log(total) - (truth * score).sum(axis=0), odds / total - truth


def _normal(score: Floats, truth: Floats, variance: float) -> tuple[Floats, Floats]:
    error = score - truth
    return error[0] ** 2 / (2 * variance), error / variance
