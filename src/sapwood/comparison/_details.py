"""What the report shows beyond the scores. It comes from models fitted on all rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from sapwood._data.schema import Column
from sapwood._estimator.base import Estimator
from sapwood.forest import BaseForest
from sapwood.tree import BaseTree

from ._problem import Problem
from ._scores import Estimate
from ._sizes import Sizes
from ._table import refitting
from ._trial import Trial
from ._verdict import choose_forest, rank

#: How many of the leading columns have their effect drawn, and over how many rows.
N_EFFECTS, EFFECT_ROWS = 4, 1000
EFFECT_NUMBERS, EFFECT_CATEGORIES = 20, 40


class Effect(NamedTuple):
    """The partial dependence on one column, for the forest and for the tree."""

    column: Column
    forest: Bunch
    tree: Bunch | None


@dataclass
class Details:
    #: The tree that the report speaks of, and its trial: the readable one, or else the best.
    tree: Any = None
    trial: Trial | None = None
    #: The greatest first. With metric="accuracy", the fall in accuracy when a column is
    #: shuffled; else the rise in Brier score or squared error, as a share of the baseline's.
    importances: list[tuple[str, Estimate]] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    #: The names of the forests that these two come from.
    importances_of: str = ""
    effects_of: str = ""


@refitting()
def gather(trials: list[Trial], sizes: Sizes | None, problem: Problem) -> Details:
    X, details, ranked = problem.X, Details(), rank(trials, problem.metric)
    if sizes:
        details.tree, details.trial = sizes.tree, sizes.trial
    elif trees := [trial for trial in ranked if isinstance(trial.estimator, BaseTree)]:
        details.tree, details.trial = problem.fit(clone(trees[0].estimator), X), trees[0]

    bagged = [t for t in ranked if isinstance(t.estimator, BaseForest) and t.estimator.bootstrap]
    if bagged:
        forest = problem.fit(clone(bagged[0].estimator), X)
        details.importances = _rank_columns(forest, problem)
        details.importances_of = details.effects_of = bagged[0].name
        chosen = choose_forest(trials, problem)
        if chosen and chosen is not bagged[0] and isinstance(chosen.estimator, Estimator):
            forest, details.effects_of = problem.fit(clone(chosen.estimator), X), chosen.name
        leading = [name for name, found in details.importances[:N_EFFECTS] if found.mean > 0]
        details.effects = [_effect(name, forest, details.tree, X) for name in leading]
    return details


def _rank_columns(forest: BaseForest, problem: Problem) -> list[tuple[str, Estimate]]:
    metric, unit = (
        ("accuracy", 1) if problem.metric == "accuracy" else ("brier", problem.baseline_loss)
    )
    found = forest.oob_permutation_importance(problem.X, problem.y, metric=metric)
    mean, error = found.importances_mean / unit, found.importances_se / unit
    columns = forest._model.schema.columns
    return [
        (columns[j].name, Estimate(mean[j], error[j]))
        for j in np.argsort(-mean, kind="stable")
        if columns[j].kind != "ignored"
    ]


def _effect(name: str, forest: Estimator, tree: BaseTree | None, X: Any) -> Effect:
    schema = forest._model.schema
    j = schema.names.index(name)
    size = EFFECT_CATEGORIES if schema.columns[j].kind == "category" else EFFECT_NUMBERS

    def of(model: Estimator) -> Bunch:
        return model.partial_dependence(X, j, grid_resolution=size, max_rows=EFFECT_ROWS)

    is_alike = tree is not None and tree._model.schema.columns[j] == schema.columns[j]
    return Effect(schema.columns[j], of(forest), of(tree) if tree and is_alike else None)
