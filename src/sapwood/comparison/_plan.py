"""From the arguments of `compare` to a problem: its columns, its metric and its folds."""

from __future__ import annotations

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from sapwood._data.groups import read_groups
from sapwood._data.schema.schema import suggest
from sapwood._data.times import read_time, refuse_both
from sapwood._estimator.base import Estimator
from sapwood._fit.inputs import refuse_positions

from ._columns import Survey
from ._folds import Structure, draw_folds, read_folds
from ._metrics import METRICS, metrics_for
from ._missing_keys import fill_missing_keys
from ._models import random_forest, usual_models
from ._problem import Problem, pose
from ._stricter import check_suspects
from ._suspects import find_dates, find_keys, is_named_as_key
from ._table import refitting

#: scikit-learn's names for the same metrics.
ALIASES = {"roc_auc": "auc", "brier_score": "brier"}
#: With a class of this share, always naming it is too accurate for accuracy to judge by.
DOMINANT_SHARE = 0.9


@dataclass(frozen=True)
class Request:
    """The arguments of `compare`. `models` is empty for the usual ones."""

    models: dict[str, Any]
    task: str
    metric: str | None
    groups: Any
    time: Any
    cv: Any
    categorical_features: Any
    n_jobs: int | None
    random_state: Any

    @property
    def draws_folds(self) -> bool:
        return self.cv is None or isinstance(self.cv, Real)

    @property
    def may_drop(self) -> bool:
        """Other estimators, and monotonic constraints, may count on every column being there."""
        return all(
            isinstance(model, Estimator) and model.monotonic_cst is None
            for model in self.models.values()
        )

    def shared(self, categorical_features: Any) -> dict[str, Any]:
        return {
            "categorical_features": categorical_features,
            "n_jobs": self.n_jobs,
            "random_state": self.random_state,
        }


def plan(X: Any, y: Any, request: Request) -> tuple[Problem, dict[str, Any]]:
    """The problem, and the models for its columns by name."""
    problem, structure = _read_structure(pose(X, y, request.task), request)
    problem = replace(problem, metric=_choose_metric(problem, request))
    own = [model for model in request.models.values() if isinstance(model, Estimator)]
    wanted = own[0].categorical_features if own else request.categorical_features
    survey = Survey.take(problem.X, wanted, required=bool(own) or not request.models)
    if survey:
        problem = _leave_out(problem, survey, structure, request)
    problem = _with_folds(problem, structure, request.cv, request.random_state)
    if survey and request.draws_folds and not structure.arguments():
        problem = _tighten(problem, survey, request)
    if METRICS[problem.metric].reads == "ranks" and not np.ptp(problem.truth):
        raise ValueError(f"metric={problem.metric!r} needs two classes among the held-out rows.")

    if not request.models:
        assert survey
        shared = request.shared(survey.categorical(problem.dropped))
        return problem, usual_models(request.task, problem.X, metric=problem.metric, **shared)
    # Every fold takes as categories what the whole table showed to be.
    models = dict(request.models)
    for name, model in models.items():
        if survey and isinstance(model, Estimator):
            found = survey.again(model.categorical_features)
            models[name] = clone(model).set_params(
                categorical_features=found.categorical(problem.dropped)
            )
    return problem, models


def _read_structure(problem: Problem, request: Request) -> tuple[Problem, Structure]:
    groups, time = (None if given is False else given for given in (request.groups, request.time))
    refuse_both(groups, time)
    _, codes = read_groups(problem.X, fill_missing_keys(problem.X, "groups", groups))
    ranks = read_time(problem.X, fill_missing_keys(problem.X, "time", time))
    name = next((given for given in (groups, time) if isinstance(given, str)), None)
    structure = Structure(codes, ranks, name)
    for keyword, values in structure.arguments().items():
        if len(values) != len(problem.y):
            raise ValueError(f"{keyword} has {len(values)} rows, but y has {len(problem.y)}.")
    if isinstance(groups, str):
        for holder in [request, *request.models.values()]:
            refuse_positions(getattr(holder, "categorical_features", None), groups)
        problem = problem.without(groups, "the key of the groups")
    return problem, structure


def _choose_metric(problem: Problem, request: Request) -> str:
    known = metrics_for(len(problem.classes))
    blunt = [name for name, model in request.models.items() if not hasattr(model, "predict_proba")]
    if request.metric is None:
        if not (len(problem.classes) and blunt):
            return known[0]
        dominant = problem.class_shares.max() >= DOMINANT_SHARE
        return "balanced_accuracy" if dominant else "accuracy"
    metric = ALIASES.get(request.metric, request.metric)
    if metric not in known:
        kind = f"{len(problem.classes)} classes" if len(problem.classes) else "regression"
        raise ValueError(
            f"For {kind}, metric must be one of {', '.join(map(repr, known))}, not {metric!r}."
            + suggest(str(metric), known)
        )
    if blunt and METRICS[metric].reads in ("probabilities", "ranks"):
        raise ValueError(
            f"metric={metric!r} needs probabilities, and {blunt[0]!r} has no predict_proba. Use "
            "'accuracy' or 'balanced_accuracy'."
        )
    return metric


def _leave_out(problem: Problem, survey: Survey, structure: Structure, request: Request) -> Problem:
    """Note the identifiers, which the trees ignore, and drop the columns that number the rows."""
    problem = replace(problem, dropped=problem.dropped | survey.identifiers())
    for name, is_integer in survey.row_numbers().items():
        if name == structure.column:
            continue
        danger = "If their order follows the target, it gives the answer away"
        if is_integer and request.may_drop and problem.n_columns - len(problem.dropped) > 1:
            problem = problem.without(name, "it numbers the rows")
            text = f"numbers the rows, and was left out. {danger}. To keep it, make it floats."
        else:
            text = f"numbers the rows. {danger}, and the scores are too good."
        warnings.warn(f"Column {name!r} {text}", stacklevel=1)
    return problem


def _with_folds(problem: Problem, structure: Structure, cv: Any, random_state: Any) -> Problem:
    y = problem.y
    if cv is None or isinstance(cv, Real):
        strata = problem.encode(y) if len(problem.classes) else np.zeros(len(y), np.int64)
        folds = draw_folds(strata, cv, structure, check_random_state(random_state))
    else:
        folds = read_folds(cv, problem.X, y, structure)
    if not folds.parts or not all(len(train) and len(test) for train, test in folds.parts):
        raise ValueError(f"cv must leave every fold some of the {len(y)} rows on either side.")
    scored = y[folds.held_out]
    if len(scored) < 2 or (not len(problem.classes) and (scored == scored[0]).all()):
        raise ValueError("The held-out rows all have the same target. Let cv hold out more rows.")
    return replace(problem, folds=folds)


def _tighten(problem: Problem, survey: Survey, request: Request) -> Problem:
    """The problem on stricter folds, if a key or a date makes those clearly worse."""
    schema, matrix = survey.schema, survey.matrix
    suspects = [] if request.groups is False else find_keys(schema, matrix)
    suspects += [] if request.time is False else find_dates(schema, matrix)

    def stricter(suspect: Structure, cv: Any) -> Problem:
        name, tightened = str(suspect.column), problem
        # A number that is not named as a key may be a quantity, and worth keeping.
        is_key = schema.n_categories[schema.names.index(name)] or is_named_as_key(name)
        is_spare = request.may_drop and problem.n_columns - len(problem.dropped) > 1
        if suspect.groups is not None and is_key and is_spare:
            tightened = problem.without(name, "the key of the groups")
        return _with_folds(tightened, suspect, cv, request.random_state)

    def make_forest(posed: Problem) -> Any:
        return random_forest(request.task, **request.shared(survey.categorical(posed.dropped)))

    candidates = []
    for suspect in suspects:
        with suppress(ValueError):  # The later rows may all have one target, and prove nothing.
            candidates.append(stricter(suspect, None))
    if not candidates:
        return problem
    shuffled = _with_folds(problem, Structure(), None, request.random_state)
    with refitting():
        worst = check_suspects(shuffled, candidates, make_forest)[0]
    if worst.is_clear:
        return replace(stricter(worst.structure, request.cv), why_folds=worst.sentence)
    return replace(problem, notes=(*problem.notes, worst.sentence))
