"""The metrics that `oob_score` takes, each given labels or probabilities as it needs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_log_loss_score, get_scorer, log_loss, r2_score

from sapwood._data.targets import Target, decide, split_outputs
from sapwood._util.arrays import Floats

Metric = Callable[..., float] | str | bool

#: What scikit-learn's metrics call their second argument if it is not labels.
PROBABILITY_NAMES = ("y_score", "y_proba", "y_prob", "probas_pred")


def measure(metric: Metric, target: Target, truth: NDArray[Any], values: Floats) -> float:
    """The score of `values`, which are a model's for the rows of `truth`."""
    if isinstance(metric, str):
        metric = get_scorer(metric)
    if not callable(metric):
        usual = _share_all_right if target.classes else r2_score
        return float(usual(truth, decide(target, values)))
    parameters = inspect.signature(metric).parameters
    names = [*parameters, "", ""]
    if names[0] == "estimator":  # a scorer
        return float(metric((_Classes if target.classes else _Numbers)(target), values, truth))
    # Some releases call the probabilities of these two `y_pred`.
    is_log_loss = getattr(metric, "func", metric) in (log_loss, d2_log_loss_score)
    if not (target.classes and (names[1] in PROBABILITY_NAMES or is_log_loss)):
        return float(metric(truth, decide(target, values)))

    if any(len(labels) != 2 for labels in target.classes):
        return float(metric(truth, values))
    if target.n_outputs > 1:
        return float(metric(truth, values[:, 1::2]))
    if "pos_label" not in parameters:
        return float(metric(truth, values[:, 1]))
    labels, wanted = target.classes[0].tolist(), parameters["pos_label"].default
    column = labels.index(wanted) if wanted in labels else 1
    return float(metric(truth, values[:, column], pos_label=labels[column]))


def _share_all_right(truth: NDArray[Any], predicted: NDArray[Any]) -> float:
    return float((truth == predicted).reshape(len(truth), -1).all(axis=1).mean())


class _Answers(BaseEstimator):
    """A scorer wants an estimator. This one is given its own values in place of X."""

    def __init__(self, target: Target) -> None:
        self.target = target

    def predict(self, values: Floats) -> NDArray[Any]:
        return decide(self.target, values)


class _Numbers(RegressorMixin, _Answers):
    pass


class _Classes(ClassifierMixin, _Answers):
    @property
    def classes_(self) -> Any:
        classes = self.target.classes
        return classes[0] if len(classes) == 1 else list(classes)

    def predict_proba(self, values: Floats) -> Any:
        return values if self.target.n_outputs == 1 else split_outputs(self.target, values)
