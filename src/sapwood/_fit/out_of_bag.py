"""A forest's score, and its pruning, by the rows that its trees did not draw."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sapwood._data.rows import Rows
from sapwood._data.sampling import Bags
from sapwood._data.targets import Target, decide, name_classes, split_outputs
from sapwood._model.model import Model
from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Floats
from sapwood._util.threads import count_threads, map_threads

from .oob_metrics import Metric, measure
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
    model: Model, rows: Rows, bags: Bags, metric: Metric, n_jobs: int | None
) -> dict[str, Any]:
    """The fitted attributes. Rows that no tree left out, or without weight, are not scored."""
    target = model.target
    values = Predictor(model).mean_out_of_bag(rows.matrix, bags.draw, n_jobs)
    scored = ~np.isnan(values[:, 0]) & (rows.weight > 0)
    if target.classes:
        truth = name_classes(target, rows.y[scored].T)
        fitted = {"oob_decision_function_": _stack_outputs(target, values)}
    else:
        truth = decide(target, rows.y[scored])
        fitted = {"oob_prediction_": decide(target, values)}
    score = measure(metric, target, truth, values[scored]) if scored.any() else np.nan
    return fitted | {"oob_score_": score}


def _stack_outputs(target: Target, values: Floats) -> Floats:
    """Of shape (rows, classes), or (rows, classes, outputs) with 0 for classes that one lacks."""
    parts = split_outputs(target, values)
    if len(parts) == 1:
        return values
    most = max(map(len, target.classes))
    return np.dstack([np.pad(part, [(0, 0), (0, most - part.shape[1])]) for part in parts])
