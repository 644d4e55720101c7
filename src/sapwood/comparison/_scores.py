"""The standard error of a score, and the test of a difference. Both take `_metrics`' terms."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from sapwood._util.arrays import Floats, Ints

from ._folds import Folds

LEVEL = 0.95


class Estimate(NamedTuple):
    mean: float
    std_error: float


class Gain(NamedTuple):
    """How much better one score is than another, with its interval and two-sided p-value."""

    mean: float
    low: float
    high: float
    p_value: float

    @property
    def is_clear(self) -> bool:
        return self.p_value < 1 - LEVEL

    @property
    def is_win(self) -> bool:
        return self.is_clear and self.mean > 0


def clustered_mean(terms: Floats, clusters: Ints) -> Estimate:
    """The mean of terms that are independent between clusters, which are numbered from 0."""
    sums = np.bincount(clusters, terms - terms.mean())
    if len(sums) < 2:  # One cluster shows no spread, so its rows must stand in.
        sums = terms - terms.mean()
    variance = (sums @ sums) * len(sums) / (len(sums) - 1) / len(terms) ** 2
    return Estimate(float(terms.mean()), float(np.sqrt(variance)))


def estimate(terms: Floats, folds: Folds) -> Estimate:
    """The mean of the terms and its standard error.

    One hold-out's clusters are independent. Folds are not, as they share training rows, so the
    variance of their means gets Nadeau and Bengio's correction: 1/J + n_test/n_train for 1/J.
    """
    if len(folds.parts) == 1:
        return clustered_mean(terms, folds.clusters)
    n_train, n_test = np.array([(len(train), len(test)) for train, test in folds.parts]).T
    means = np.bincount(folds.number, terms) / n_test
    variance = means.var(ddof=1) * (1 / len(means) + n_test.sum() / n_train.sum())
    return Estimate(float(terms.mean()), float(np.sqrt(variance)))


def gain(differences: Floats, folds: Folds, n_rarer: int | None = None) -> Gain:
    """A paired t-test. A score that ranks has no more evidence than its `n_rarer` rows."""
    mean, std_error = estimate(differences, folds)
    n = len(folds.parts) if len(folds.parts) > 1 else int(folds.clusters.max()) + 1
    freedom = min(n, n_rarer or n) - 1
    margin = float(stdtrit(max(freedom, 1), (1 + LEVEL) / 2)) * std_error
    if not freedom or n_rarer == 2:  # Two rows can agree by luck, and then show no spread.
        p_value = 1.0
    else:
        p_value = 2 * stdtr(freedom, -abs(mean) / std_error) if std_error else mean == 0
    return Gain(mean, mean - margin, mean + margin, float(p_value))
