"""Held-out scores, their standard errors, and the test of a difference.

Each score is written as the mean of one term per held-out prediction. For a score that is not a
plain mean, the terms are the score plus each row's influence on it (the delta method). One formula
then gives the standard error of any score and, from the differences of the terms, of any gain.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from sapwood._util.arrays import Floats, Ints

from ._problem import Fold

LEVEL = 0.95


class Estimate(NamedTuple):
    mean: float
    std_error: float


class Gain(NamedTuple):
    """A difference in score, with its confidence interval and two-sided p-value."""

    mean: float
    low: float
    high: float
    p_value: float

    @property
    def is_clear(self) -> bool:
        return self.p_value < 1 - LEVEL


def class_terms(truth: Ints, predicted: NDArray[Any]) -> dict[str, Floats]:
    right = (predicted == truth).astype(np.float64)
    _, group, size = np.unique(truth, return_inverse=True, return_counts=True)
    recall = np.bincount(group, right) / size
    influence = (right - recall[group]) * len(truth) / (len(size) * size[group])
    return {"accuracy": right, "balanced_accuracy": recall.mean() + influence}


def balanced_hits(truth: Ints, predicted: NDArray[Any]) -> Floats:
    """Terms of balanced accuracy for the test of a difference.

    Those of `class_terms` vary only within a class, so a class of one row would add to a gain and
    nothing to its noise. These vary around 0, which is what two equal models differ by.
    """
    size = np.bincount(truth)
    return np.asarray((predicted == truth) * len(truth) / (np.count_nonzero(size) * size[truth]))


def log_loss_terms(probability_of_truth: Floats) -> Floats:
    return -np.log(np.clip(probability_of_truth, np.finfo(np.float64).eps, 1))


def regression_terms(truth: Floats, predicted: Floats) -> dict[str, Floats]:
    error = np.abs(predicted - truth)
    squared, spread = error**2, (truth - truth.mean()) ** 2
    unexplained, rmse = squared.mean() / spread.mean(), np.sqrt(squared.mean())
    return {
        "r2": 1 - unexplained - (squared - unexplained * spread) / spread.mean(),
        "rmse": rmse + (squared - rmse**2) / (2 * rmse) if rmse else squared,
        "mae": error,
    }


def estimate(terms: Floats, folds: list[Fold]) -> Estimate:
    """The mean of the terms and its standard error.

    One hold-out's rows are independent. Folds are not, as they share training rows, so the variance
    of their means gets Nadeau and Bengio's correction: 1/J + n_test/n_train in place of 1/J.
    """
    if len(folds) == 1:
        variance = terms.var(ddof=1) / len(terms)
    else:
        n_train, n_test = np.array([(len(train), len(test)) for train, test in folds]).T
        means = np.add.reduceat(terms, np.cumsum(n_test) - n_test) / n_test
        variance = means.var(ddof=1) * (1 / len(folds) + n_test.sum() / n_train.sum())
    return Estimate(float(terms.mean()), float(np.sqrt(variance)))


def gain(terms: Floats, other: Floats, folds: list[Fold]) -> Gain:
    """A paired t-test of one model's terms against another's."""
    mean, std_error = estimate(terms - other, folds)
    freedom = (len(terms) if len(folds) == 1 else len(folds)) - 1
    margin = float(stdtrit(freedom, (1 + LEVEL) / 2)) * std_error
    p_value = 2 * stdtr(freedom, -abs(mean) / std_error) if std_error else mean == 0
    return Gain(mean, mean - margin, mean + margin, float(p_value))
