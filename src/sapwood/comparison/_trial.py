"""One estimator, fitted and scored on every fold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Floats
from sapwood.forest import BaseForest

from ._problem import Fold, Problem
from ._scores import Estimate, class_terms, estimate, log_loss_terms, regression_terms

CURVE_POINTS = 14


@dataclass(frozen=True)
class Trial:
    name: str
    #: Unfitted.
    estimator: Any
    #: "baseline", "tree", "forest" or "other".
    role: str
    #: A class number or a value for each of `Problem.held_out`.
    predicted: NDArray[Any]
    #: Per metric; see `_scores`.
    terms: dict[str, Floats]
    scores: dict[str, Estimate]
    #: Means over the folds. A forest has the leaves of all its trees, and the depth of the deepest.
    leaves: float | None
    depth: float | None
    fit_seconds: float
    predict_seconds: float
    #: For a sapwood forest, the scores of its first so many trees.
    growth: dict[int, dict[str, Estimate]]


class _Outcome(NamedTuple):
    """What is kept of one fold, so that its model can be freed."""

    role: str
    predicted: NDArray[Any]
    probability_of_truth: Floats | None
    #: Leaves and depth.
    size: tuple[int, int] | None
    seconds: tuple[float, float]
    staged: dict[int, NDArray[Any]]


def run_trial(name: str, estimator: Any, problem: Problem, tick: Callable[[], object]) -> Trial:
    """Fit a clone on each fold, one after the other, so that each is timed alone."""
    outcomes = []
    for fold in problem.folds:
        try:
            outcomes.append(_run_fold(clone(estimator), problem, fold))
        except Exception as error:
            error.add_note(f"This came from the model {name!r}, in fold {len(outcomes)}.")
            raise
        tick()
    roles, predictions, probabilities, sizes, seconds, staged = zip(*outcomes, strict=True)
    truth = problem.encode(problem.y[problem.held_out])

    def terms_of(parts: Any) -> dict[str, Floats]:
        score = class_terms if len(problem.classes) else regression_terms
        return score(truth, np.concatenate(parts))

    def scores_of(terms: dict[str, Floats]) -> dict[str, Estimate]:
        return {metric: estimate(values, problem.folds) for metric, values in terms.items()}

    terms, predicted = terms_of(predictions), np.concatenate(predictions)
    if not np.isfinite(predicted).all():
        raise ValueError(f"{name} predicted NaN or infinity, which cannot be scored.")
    if probabilities[0] is not None:
        terms["log_loss"] = log_loss_terms(np.concatenate(probabilities))
    leaves, depth = np.mean(sizes, axis=0).tolist() if all(sizes) else (None, None)
    fit_seconds, predict_seconds = np.mean(seconds, axis=0).tolist()
    return Trial(
        name=name,
        estimator=estimator,
        role=roles[0],
        predicted=predicted,
        terms=terms,
        scores=scores_of(terms),
        leaves=leaves,
        depth=depth,
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
        growth={n: scores_of(terms_of([fold[n] for fold in staged])) for n in staged[0]},
    )


def _run_fold(model: Any, problem: Problem, fold: Fold) -> _Outcome:
    train, test = fold
    X_train, X_test = problem.rows(train), problem.rows(test)
    start = perf_counter()
    model.fit(X_train, problem.y[train])
    fitted = perf_counter()
    predicted = model.predict(X_test)
    seconds = fitted - start, perf_counter() - fitted

    probability = None
    if len(problem.classes) and hasattr(model, "predict_proba"):
        # A rare class may be absent from the training rows, and then has probability 0.
        is_truth = problem.y[test, None] == model.classes_
        probability = np.sum(model.predict_proba(X_test), axis=1, where=is_truth, dtype=float)
    staged = _staged(model, X_test, problem) if isinstance(model, BaseForest) else {}
    role, size = _measure(model)
    return _Outcome(role, problem.encode(np.ravel(predicted)), probability, size, seconds, staged)


def _measure(model: Any) -> tuple[str, tuple[int, int] | None]:
    """The role and size of any library's tree or ensemble of trees, in a pipeline or search too."""
    while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        model = model[-1] if isinstance(model, Pipeline) else model.best_estimator_
    trees = getattr(model, "estimators_", [model])
    if not all(hasattr(tree, "get_n_leaves") for tree in trees):
        return "other", None
    size = sum(tree.get_n_leaves() for tree in trees), max(tree.get_depth() for tree in trees)
    if not hasattr(model, "estimators_"):
        return "tree", size
    # Boosted and voting trees have a size too, but are no forest.
    return "forest" if hasattr(model, "bootstrap") else "other", size


def _staged(forest: Any, X: Any, problem: Problem) -> dict[int, NDArray[Any]]:
    """The predictions of ever more of the trees, for the cost of one pass."""
    model, n_threads = forest._model, effective_n_jobs(forest.n_jobs)
    matrix = model.schema.encode(X)
    counts = np.unique(np.geomspace(1, len(model.trees), CURVE_POINTS).round().astype(int))
    classes = problem.encode(forest.classes_) if len(problem.classes) else None
    staged, total = {}, np.zeros((matrix.shape[0], model.target.width))
    for start, stop in pairwise([0, *counts.tolist()]):
        part = Predictor(replace(model, trees=model.trees[start:stop]))
        total += part.mean(matrix, n_threads) * (stop - start)
        staged[stop] = total[:, 0] / stop if classes is None else classes[total.argmax(axis=1)]
    return staged
