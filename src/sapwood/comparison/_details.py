"""What the report shows beyond the scores. It comes from models fitted on all rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone

from sapwood.forest import BaseForest
from sapwood.tree import BaseTree

from ._problem import Problem
from ._scores import Estimate
from ._table import refitting
from ._trial import Trial


@dataclass
class Details:
    #: The tree to draw: one that chose its own alpha, or else the best.
    tree: Any = None
    tree_name: str = ""
    #: Whether the table has missing values, so that the drawing should say where they go.
    has_missing: bool = False
    #: The fall in accuracy or R2 of the best forest's trees, out of bag, when a column is shuffled.
    #: The greatest comes first.
    importances: list[tuple[str, Estimate]] = field(default_factory=list)
    #: The columns that the forest took for identifiers.
    left_out: list[str] = field(default_factory=list)


@refitting()
def gather(trials: list[Trial], problem: Problem, metric: str) -> Details:
    X, y, details = problem.X, problem.y, Details()
    ranked = sorted(trials, key=lambda trial: -trial.scores[metric].mean)

    if trees := [trial for trial in ranked if isinstance(trial.estimator, BaseTree)]:
        tuned = (trial for trial in trees if isinstance(trial.estimator.ccp_alpha, str))
        chosen = next(tuned, trees[0])
        details.tree, details.tree_name = clone(chosen.estimator).fit(X, y), chosen.name
        matrix = details.tree._model.schema.encode(X)
        details.has_missing = bool(np.isnan(matrix.data if issparse(matrix) else matrix).any())

    forests = (trial.estimator for trial in ranked if isinstance(trial.estimator, BaseForest))
    if bagged := [forest for forest in forests if forest.bootstrap]:
        forest = clone(bagged[0]).fit(X, y)
        found = forest.oob_permutation_importance(X, y)
        unit = 1 if len(problem.classes) else y.var()
        mean, error = found.importances_mean / unit, found.importances_se / unit
        for j in np.argsort(-mean, kind="stable"):
            column = forest._model.schema.columns[j]
            if column.kind == "ignored":
                details.left_out.append(column.name)
            else:
                details.importances.append((column.name, Estimate(mean[j], error[j])))
    return details
