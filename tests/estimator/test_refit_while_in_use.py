"""A call answers from one fit, though another replaces it halfway; and pools get their threads."""

import multiprocessing
import pickle
import threading
import warnings

import numpy as np
import pytest
from sklearn.base import clone, is_classifier

import sapwood as sw
from sapwood._estimator.base import Estimator
from sapwood._fit.growth import TreeBuilder

RNG = np.random.default_rng(0)
X, OTHER = RNG.normal(size=(80, 3)), RNG.normal(size=(50, 5))


def uses(y):
    """By name, the arguments of each method; None for an attribute."""
    methods = "predict predict_proba predict_log_proba shap_values apply decision_path"
    attributes = "expected_value_ feature_importances_ estimators_samples_ classes_ n_features_in_"
    return (
        dict.fromkeys(methods.split(), (X,))
        | dict.fromkeys(attributes.split())
        | dict.fromkeys(["score", "oob_permutation_importance"], (X, y))
        | dict.fromkeys(["get_depth", "get_n_leaves", "__getstate__"], ())
        | {"predict_quantiles": (X, [0.1, 0.9])}
    )


@pytest.mark.parametrize(
    "model",
    [
        sw.DecisionTreeClassifier(),
        sw.DecisionTreeRegressor(),
        sw.RandomForestClassifier(5, random_state=0),
        sw.RandomForestRegressor(5, quantiles=True, random_state=0),
    ],
)
def test_a_refit_right_after_a_call_first_reads_the_model(model, monkeypatch):
    y, other_y = X[:, 0], OTHER[:, :2]
    if is_classifier(model):
        y, other_y = y > 0, np.digitize(other_y, [-1, 0, 1])
    second, fitted, refits = clone(model).fit(OTHER, other_y), Estimator._fitted.fget, []

    def read_then_refit(self):
        found = fitted(self)
        if refits:
            refits.pop().__dict__ = vars(second).copy()  # as the last step of `fit` does
        return found

    def answer(name, arguments):
        found = getattr(model, name)
        return pickle.dumps(found if arguments is None else found(*arguments))

    monkeypatch.setattr(Estimator, "_fitted", property(read_then_refit))
    for name, arguments in uses(y).items():
        if hasattr(model.fit(X, y), name):
            wanted = answer(name, arguments)
            refits[:] = [model.fit(X, y)]
            assert answer(name, arguments) == wanted, name
            refits.clear()


def count_growing_threads(_):
    both, seen, grow = threading.Barrier(2, timeout=20), set(), TreeBuilder.grow_drawn

    def meet(*arguments):
        if threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            both.wait()
        return grow(*arguments)

    TreeBuilder.grow_drawn = meet
    with warnings.catch_warnings(action="error"):
        table = np.tile(X, (20, 1))
        sw.RandomForestRegressor(n_jobs=2, oob_score=True).fit(table, table[:, 0]).predict(table)
    return len(seen)


def test_n_jobs_gives_threads_inside_a_pool():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(count_growing_threads, [0]) == [2]
