"""`compare`: the run from a table to a verdict."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyClassifier

from sapwood._util.progress import progress

from ._models import BASELINE, MeanRegressor, name_models
from ._plan import Request, plan
from ._problem import Problem, infer_task
from ._result import Comparison
from ._sizes import Sizes, prunes_itself, score_sizes
from ._table import refitting, snapshot
from ._trial import Trial, run_trial
from ._verdict import choose_forest, rank

_TAKES = {"classification": is_classifier, "regression": is_regressor}


def compare(
    X: Any,
    y: Any,
    *,
    estimators: Mapping[str, Any] | Iterable[Any] | None = None,
    task: str | None = None,
    metric: str | None = None,
    groups: Any = None,
    time: Any = None,
    cv: Any = None,
    categorical_features: Any = "from_dtype",
    n_jobs: int | None = -1,
    random_state: Any = 0,
    verbose: bool = False,
    details: bool = False,
) -> Comparison:
    """Score single trees and forests on the same folds, and say how small a tree is enough.

    Parameters
    ----------
    X, y
        Any table that the estimators take, and one target column.
    estimators : dict of name to estimator, or list of estimators, optional
        Models to score in place of the usual ones. They are cloned and keep their own parameters.
        A baseline is always added.
    task : "classification" or "regression", optional
        By default that of `estimators`, or else `infer_task(y)`.
    metric : str, optional
        What to judge by. For classes "brier" (the default), "auc", "average_precision", "log_loss",
        "accuracy" or "balanced_accuracy"; for numbers "r2" (the default), "rmse" or "mae".
    groups : name of a column, array or False, optional
        Score on groups that training did not see, such as new customers. The column is no feature.
    time : name of a column, array or False, optional
        Score on rows later than those of training. With neither `groups` nor `time`, a key or a
        date is looked for, and used if shuffled folds prove too kind. False says not to look.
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
    for name, model in models.items():
        if task in _TAKES and not _TAKES[task](model):
            raise ValueError(f"The task is {task}, which the estimator {name!r} is not made for.")
    request = Request(
        models, task, metric, groups, time, cv, categorical_features, n_jobs, random_state
    )

    with (
        noting_warnings() as notes,
        progress(verbose, "Checking the table", 1, "tables") as advance,
    ):
        problem, models = plan(X, y, request)
        advance(1)
    n_fits = (1 + len(models) + any(map(prunes_itself, models.values()))) * len(problem.folds.parts)
    with progress(verbose, BASELINE, n_fits + details, "fits") as advance:
        with noting_warnings() as later_notes, refitting():
            trials, sizes = _run(problem, models, advance)
        problem = replace(problem, notes=(*notes, *problem.notes, *later_notes))
        if not details:
            problem = replace(problem, X=snapshot(problem.X, len(problem.y)))
        result = Comparison(problem, trials, sizes, _describe(request))
        if details:
            advance(0, "Report")
            result._gather_details()
            advance(1)
    return result


def _run(
    problem: Problem, models: dict[str, Any], advance: Callable[..., object]
) -> tuple[list[Trial], Sizes | None]:
    """The trials: the baseline first, and the readable tree after the model that it is of."""
    dummy = DummyClassifier() if len(problem.classes) else MeanRegressor()
    blind = replace(problem, X=np.zeros((len(problem.y), 1)))
    trials = [replace(run_trial(BASELINE, dummy, blind, advance), role="baseline")]
    for name, model in models.items():
        advance(0, name)
        trials.append(run_trial(name, model, problem, advance))
    pruned = rank([trial for trial in trials if prunes_itself(trial.estimator)], problem.metric)
    if not pruned:
        return trials, None
    advance(0, "Smaller trees")
    sizes = score_sizes(pruned[0], trials[0], choose_forest(trials, problem), problem, advance)
    trials.insert([trial.name for trial in trials].index(sizes.name) + 1, sizes.trial)
    return trials, sizes


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """After the block, give each distinct warning of it once, and list those meant for users."""
    notes: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield notes
    finally:
        for text, category in {str(found.message): found.category for found in caught}.items():
            warnings.warn(text, category, stacklevel=4)
            notes += [text] * issubclass(category, UserWarning)


def _describe(request: Request) -> dict[str, str]:
    """The options that bear on the scores, in words."""

    def show(value: Any, otherwise: str) -> str:
        return repr(value) if isinstance(value, str | Real) else otherwise

    cv, features = request.cv, request.categorical_features
    options = {
        "task": request.task,
        "metric": request.metric and repr(request.metric),
        "groups": request.groups is not None and show(request.groups, "given for each row"),
        "time": request.time is not None and show(request.time, "given for each row"),
        "cv": cv is not None and show(cv, repr(cv) if hasattr(cv, "split") else "given folds"),
        "categorical_features": not isinstance(features, str | None) and repr(list(features)),
        "random_state": show(request.random_state, "not fixed"),
    }
    return {name: text for name, text in options.items() if text}
