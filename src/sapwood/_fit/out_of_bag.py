"""A forest's score, and its pruning, by the rows that its trees did not draw."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import r2_score

from sapwood._data.rows import Rows
from sapwood._data.sampling import Bags
from sapwood._data.targets import Target, decide, name_classes, split_outputs
from sapwood._model.model import Model
from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Floats
from sapwood._util.threads import count_threads, map_threads

from .pruning import Pruning, choose_alpha_oob


def prune_out_of_bag(
    model: Model, rows: Rows, bags: Bags, metric: str, n_jobs: int | None
) -> tuple[Model, float]:
    """The forest pruned at its best `ccp_alpha`, and that alpha."""
    n_threads = count_threads(n_jobs)
    alpha = choose_alpha_oob(model, rows, bags.draw, n_threads, metric)
    prune = Pruning(model.target, model.missing, alpha).apply
    pruned = map_threads(lambda tree, _: prune(tree), model.trees, n_threads)
    return replace(model, trees=tuple(pruned)), alpha


def score_out_of_bag(
    model: Model, rows: Rows, bags: Bags, metric: Callable[..., float] | bool, n_jobs: int | None
) -> dict[str, Any]:
    """The fitted attributes. Rows that no tree left out, or without weight, are not scored."""
    target = model.target
    values = Predictor(model).mean_out_of_bag(rows.matrix, bags.draw, n_jobs)
    scored = ~np.isnan(values[:, 0]) & (rows.weight > 0)
    if target.classes:
        truth, usual = name_classes(target, rows.y[scored].T), _share_all_right
        fitted = {"oob_decision_function_": _stack_outputs(target, values)}
    else:
        truth, usual = decide(target, rows.y[scored]), r2_score
        fitted = {"oob_prediction_": decide(target, values)}
    measure = metric if callable(metric) else usual
    score = float(measure(truth, decide(target, values[scored]))) if scored.any() else np.nan
    return fitted | {"oob_score_": score}


def _share_all_right(truth: NDArray[Any], predicted: NDArray[Any]) -> float:
    return float((truth == predicted).reshape(len(truth), -1).all(axis=1).mean())


def _stack_outputs(target: Target, values: Floats) -> Floats:
    """Of shape (rows, classes), or (rows, classes, outputs) with 0 for classes that one lacks."""
    parts = split_outputs(target, values)
    if len(parts) == 1:
        return values
    most = max(map(len, target.classes))
    return np.dstack([np.pad(part, [(0, 0), (0, most - part.shape[1])]) for part in parts])
