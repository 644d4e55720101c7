"""The scores of held-out predictions.

Each score is written as the mean of one term per prediction. For a score that is not a plain mean,
the terms are the score plus each row's influence on it (the delta method). One formula then gives
the standard error of any score and, from the differences of the terms, of any gain.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from sapwood._util.arrays import Floats, Ints


class Predictions(NamedTuple):
    """Arrays with an item per held-out row, fold after fold."""

    #: Class numbers, or values.
    truth: NDArray[Any]
    predicted: NDArray[Any]
    #: Of shape (rows, classes); None for regression and for a model without probabilities.
    shares: Floats | None
    fold: Ints
    #: The number of the class that precision is about.
    positive: int = 1


def _hits(found: Predictions) -> Floats:
    return np.asarray(found.predicted == found.truth, np.float64)


def _balanced_accuracy(found: Predictions) -> Floats:
    right = _hits(found)
    _, group, size = np.unique(found.truth, return_inverse=True, return_counts=True)
    recall = np.bincount(group, right) / size
    influence = (right - recall[group]) * len(right) / (len(size) * size[group])
    return np.asarray(recall.mean() + influence)


def balanced_hits(truth: Ints, predicted: NDArray[Any]) -> Floats:
    """Terms of balanced accuracy for the test of a difference.

    The usual ones vary only within a class, so a class of one row would add to a gain and nothing
    to its noise. These vary around 0, which is what two equal models differ by.
    """
    size = np.bincount(truth)
    return np.asarray((predicted == truth) * len(truth) / (np.count_nonzero(size) * size[truth]))


def _shares(found: Predictions) -> Floats:
    assert found.shares is not None
    return found.shares


def _share_of_truth(found: Predictions) -> Floats:
    return np.asarray(_shares(found)[np.arange(len(found.truth)), found.truth])


def _brier(found: Predictions) -> Floats:
    """Summed over the classes; two classes count once."""
    shares = _shares(found)
    distance = np.einsum("ij,ij->i", shares, shares) - 2 * _share_of_truth(found) + 1
    return np.asarray(np.maximum(distance, 0) / (2 if shares.shape[1] == 2 else 1))


def _log_loss(found: Predictions) -> Floats:
    return -np.log(np.clip(_share_of_truth(found), np.finfo(np.float64).eps, 1))


Ranking = Callable[[NDArray[np.bool_], Floats], Floats]


def _by_fold(terms_of: Ranking, found: Predictions, label: int) -> Floats:
    """One class against the rest. Two folds' models do not rank on one scale, so rows are ranked
    within their fold. A fold that lacks one side says nothing, and its rows get the mean of the
    others. Only if every fold lacks one are all rows ranked together."""
    is_positive, score = found.truth == label, _shares(found)[:, label]
    edges = np.flatnonzero(np.diff(found.fold)) + 1
    parts = list(zip(np.split(is_positive, edges), np.split(score, edges), strict=True))
    has_both = np.array([part.any() and not part.all() for part, _ in parts], bool)
    if not has_both.any():
        return terms_of(is_positive, score)
    ranked = np.concatenate([terms_of(*part) for part in compress(parts, has_both)])
    is_ranked = np.repeat(has_both, [len(part) for part, _ in parts])
    terms = np.full(len(score), ranked.mean())
    # Fewer rows bear out the mean, so each has more influence on it.
    terms[is_ranked] += (ranked - ranked.mean()) / is_ranked.mean()
    return terms


def _area_terms(is_positive: NDArray[np.bool_], score: Floats) -> Floats:
    """By each row's share of the other side that it is rightly ranked against (DeLong)."""
    rank, terms = rankdata(score), np.empty(len(score))
    for side, sign in (is_positive, 1), (~is_positive, -1):
        below = (rank[side] - rankdata(score[side])) / np.count_nonzero(~side)
        right = below if sign > 0 else 1 - below
        terms[side] = right.mean() + (right - right.mean()) / side.mean()
    return terms


def _auc(found: Predictions) -> Floats:
    """For more than two classes, the mean of each against the rest."""
    labels = np.unique(found.truth)
    labels = labels[1:] if _shares(found).shape[1] == 2 else labels
    return np.asarray(sum(_by_fold(_area_terms, found, label) for label in labels) / len(labels))


def _precision_terms(is_positive: NDArray[np.bool_], score: Floats) -> Floats:
    """A row counts by the precision at its own score, if it is positive, and by what it does to
    the precision at the score of each positive row that it reaches."""
    _, level, size = np.unique(-score, return_inverse=True, return_counts=True)
    positives, reached = np.bincount(level, is_positive), np.cumsum(size)
    precision = np.cumsum(positives) / reached
    mean = positives @ precision / positives.sum()
    adds, dilutes = (np.cumsum((x * positives / reached)[::-1])[::-1] for x in (1, precision))
    influence = is_positive * (precision - mean + adds)[level] - dilutes[level]
    return np.asarray(mean + influence / is_positive.mean())


def _average_precision(found: Predictions) -> Floats:
    return _by_fold(_precision_terms, found, found.positive)


def _absolute_errors(found: Predictions) -> Floats:
    return np.asarray(np.abs(found.predicted - found.truth))


def _r2(found: Predictions) -> Floats:
    squared, spread = _absolute_errors(found) ** 2, (found.truth - found.truth.mean()) ** 2
    unexplained = squared.mean() / spread.mean()
    return np.asarray(1 - unexplained - (squared - unexplained * spread) / spread.mean())


def _rmse(found: Predictions) -> Floats:
    squared = _absolute_errors(found) ** 2
    rmse = np.sqrt(squared.mean())
    return np.asarray(rmse + (squared - rmse**2) / (2 * rmse) if rmse else squared)


def row_losses(found: Predictions) -> Floats:
    """The Brier score or squared error of each row."""
    return _absolute_errors(found) ** 2 if found.shares is None else _brier(found)


class Metric(NamedTuple):
    label: str
    terms: Callable[[Predictions], Floats]
    #: 1 if higher is better, -1 if lower is.
    sign: int
    #: What it reads: "values", "labels", "probabilities", or "ranks", which need two classes among
    #: the held-out rows.
    reads: str


METRICS = {
    "brier": Metric("Brier score", _brier, -1, "probabilities"),
    "auc": Metric("AUC", _auc, 1, "ranks"),
    "average_precision": Metric("average precision", _average_precision, 1, "ranks"),
    "log_loss": Metric("log loss", _log_loss, -1, "probabilities"),
    "accuracy": Metric("accuracy", _hits, 1, "labels"),
    "balanced_accuracy": Metric("balanced accuracy", _balanced_accuracy, 1, "labels"),
    "r2": Metric("R2", _r2, 1, "values"),
    "rmse": Metric("RMSE", _rmse, -1, "values"),
    "mae": Metric("MAE", _absolute_errors, -1, "values"),
}


def metrics_for(n_classes: int) -> list[str]:
    """Those that apply, with 0 classes for regression."""
    names = [name for name, m in METRICS.items() if (m.reads == "values") == (n_classes == 0)]
    return [name for name in names if name != "average_precision" or n_classes == 2]


def can_score(metric: str, found: Predictions) -> bool:
    reads = METRICS[metric].reads
    if reads in ("values", "labels"):
        return True
    return found.shares is not None and (reads != "ranks" or bool(np.ptp(found.truth)))
