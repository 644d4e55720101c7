"""`compare`: the models that take part, and the run."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from sapwood._data.schema import Schema
from sapwood._util.progress import progress
from sapwood.forest import BaseForest
from sapwood.tree import (
    BaseTree,
    DecisionTreeRegressor,
)

from ._models import BASELINE, name_models, usual_models
from ._problem import infer_task, is_row_number, pose
from ._result import Comparison
from ._table import refitting, snapshot
from ._trial import run_trial


def compare(
    X: Any,
    y: Any,
    *,
    estimators: Mapping[str, Any] | Iterable[Any] | None = None,
    task: str | None = None,
    cv: Any = None,
    categorical_features: Any = "from_dtype",
    n_jobs: int | None = -1,
    random_state: Any = 0,
    verbose: bool = False,
    details: bool = False,
) -> Comparison:
    """Score single trees and a forest on the same folds, and say whether the forest is worth it.

    Parameters
    ----------
    X, y
        Any table that the estimators take, and one target column.
    estimators : dict of name to estimator, or list of estimators, optional
        Models to score in place of the usual ones. They are cloned and keep their own parameters.
        A baseline is always added.
    task : "classification" or "regression", optional
        By default that of `estimators`, or else `infer_task(y)`.
    cv : int, float, splitter or iterable of (train, test), optional
        A number of folds, a share of rows to hold out, or your own folds. By default 5 folds,
        repeated 3 times up to 2,000 rows, and above 20,000 rows one hold-out of a quarter.
    categorical_features, n_jobs
        Passed to the usual models.
    random_state : int, RandomState or None
        Seeds the folds and the usual models.
    verbose : bool
        Show a progress bar on standard error.
    details : bool
        Fit the models that the report draws now, not when it is first saved. The result then keeps
        no copy of `X`.
    """
    models = {} if estimators is None else name_models(estimators)
    if task is None:
        first = next(iter(models.values()), None)
        known = "classification" if models and is_classifier(first) else "regression"
        task = known if models else infer_task(y)
    problem = pose(X, y, task, cv, random_state)
    classify = task == "classification"
    for name, model in models.items():
        if not (is_classifier if classify else is_regressor)(model):
            raise ValueError(f"The task is {task}, which the estimator {name!r} is not made for.")
    models = models or usual_models(
        task,
        X,
        categorical_features=categorical_features,
        n_jobs=n_jobs,
        random_state=random_state,
    )

    models = _pin_categories(models, X, len(problem.y))

    n_fits = (1 + len(models)) * len(problem.folds) + details
    with progress(verbose, BASELINE, n_fits, "fits") as advance, refitting():
        dummy = DummyClassifier() if classify else DummyRegressor()
        blind = replace(problem, X=np.zeros((len(problem.y), 1)))
        trials = [replace(run_trial(BASELINE, dummy, blind, advance), role="baseline")]
        for name, model in models.items():
            advance(0, name)
            trials.append(run_trial(name, model, problem, advance))
        if not details:
            problem = replace(problem, X=snapshot(X, len(problem.y)))
        result = Comparison(problem, trials)
        if details:
            advance(0, "Report")
            result._gather_details()
    return result


def _pin_categories(models: dict[str, Any], X: Any, n_rows: int) -> dict[str, Any]:
    """Read the whole table, so that every fold has its categories and a fault gets its true row."""
    pinned, found = dict(models), {}
    for name, model in models.items():
        if isinstance(model, BaseTree | BaseForest):
            wanted = model.categorical_features
            if id(wanted) not in found:
                stump = DecisionTreeRegressor(max_depth=1, categorical_features=wanted)
                found[id(wanted)] = stump.fit(X, np.zeros(n_rows)).is_categorical_
                _warn_of_row_numbers(stump._model.schema, X)
            if found[id(wanted)] is not None:
                pinned[name] = clone(model).set_params(categorical_features=found[id(wanted)])
    return pinned


def _warn_of_row_numbers(schema: Schema, X: Any) -> None:
    if not schema.named or sum(column.kind != "ignored" for column in schema.columns) < 2:
        return
    for column, values in zip(schema.columns, schema.encode(X).T, strict=True):
        if column.kind == "number" and is_row_number(column.name, values):
            warnings.warn(
                f"Column {column.name!r} numbers the rows. If their order follows the target, the "
                "scores are too good. Drop it from X.",
                stacklevel=4,
            )
