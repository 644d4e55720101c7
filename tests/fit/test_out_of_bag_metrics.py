"""`oob_score` gives each metric the labels or the probabilities that it wants."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics

import sapwood as sw

X = np.random.default_rng(0).normal(size=(300, 3))
NUMBER = X[:, 0] + np.random.default_rng(1).normal(size=300)
IS_HIGH, THREE = NUMBER > 1, np.digitize(NUMBER, [-1, 1])


def fit(metric, y, cls=sw.RandomForestClassifier):
    return cls(30, oob_score=metric, random_state=0).fit(X, y)


@pytest.mark.parametrize("labels", [[0, 1], ["no", "yes"], [False, True], [5, 7]])
@pytest.mark.parametrize(
    ("given", "metric"),
    [
        (metrics.roc_auc_score, metrics.roc_auc_score),
        ("roc_auc", metrics.roc_auc_score),
        (metrics.get_scorer("roc_auc"), metrics.roc_auc_score),
        (lambda y_true, y_score: metrics.roc_auc_score(y_true, y_score), metrics.roc_auc_score),
        (metrics.log_loss, metrics.log_loss),
        (metrics.brier_score_loss, metrics.brier_score_loss),
        (metrics.average_precision_score, metrics.average_precision_score),
        ("accuracy", lambda y, p: np.mean(y == (p > 0.5))),
        (lambda y, pred: np.mean(y == pred), lambda y, p: np.mean(y == (p > 0.5))),
    ],
)
def test_two_classes(given, metric, labels):
    forest = fit(given, np.array(labels)[IS_HIGH * 1])
    assert forest.oob_score_ == pytest.approx(metric(IS_HIGH, forest.oob_decision_function_[:, 1]))


def test_the_positive_class_may_be_the_first():
    for given, y in [
        (metrics.average_precision_score, 2 - IS_HIGH),
        (partial(metrics.average_precision_score, pos_label="a"), np.where(IS_HIGH, "a", "b")),
    ]:
        forest = fit(given, y)
        wanted = metrics.average_precision_score(IS_HIGH, forest.oob_decision_function_[:, 0])
        assert forest.oob_score_ == wanted


@pytest.mark.parametrize(
    "given", ["roc_auc_ovr", partial(metrics.roc_auc_score, multi_class="ovr")]
)
def test_three_classes(given):
    forest = fit(given, THREE)
    wanted = metrics.roc_auc_score(THREE, forest.oob_decision_function_, multi_class="ovr")
    assert forest.oob_score_ == wanted


@pytest.mark.parametrize("given", ["roc_auc", metrics.roc_auc_score])
def test_several_outputs(given):
    y = np.c_[IS_HIGH, X[:, 1] > 0] * 1
    forest = fit(given, y)
    assert forest.oob_score_ == metrics.roc_auc_score(y, forest.oob_decision_function_[:, 1])


def test_a_scorer_of_numbers_is_saved_by_its_name(tmp_path):
    fit("neg_mean_absolute_error", NUMBER, sw.RandomForestRegressor).save(tmp_path / "model")
    forest = sw.load(tmp_path / "model")
    assert forest.oob_score == "neg_mean_absolute_error"
    assert forest.oob_score_ == pytest.approx(-np.abs(forest.oob_prediction_ - NUMBER).mean())


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match="a scorer's name"):
        fit("auc", IS_HIGH)
