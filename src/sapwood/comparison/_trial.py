"""One estimator, fitted and scored on every fold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from sapwood._estimator.base import Estimator
from sapwood._model.outline import Outline
from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Floats
from sapwood._util.threads import count_threads
from sapwood.forest import BaseForest
from sapwood.tree import BaseTree

from ._metrics import METRICS, Predictions, can_score, row_losses
from ._problem import Problem
from ._scores import Estimate, estimate

CURVE_POINTS = 14
#: The curve of a forest holds every held-out probability at each of its points: up to 112 MB.
MAX_STAGED_NUMBERS = 1_000_000


@dataclass(frozen=True)
class Trial:
    """Arrays have an item for each of `Folds.held_out`."""

    name: str
    #: Unfitted.
    estimator: Any
    #: "baseline", "tree", "forest" or "other".
    role: str
    #: A class number or a value.
    predicted: NDArray[Any]
    #: The probability of the rarer of two classes, or else of the predicted class.
    probability: Floats | None
    #: The terms of the problem's metric, and the Brier score or squared error; see `_metrics`.
    terms: Floats
    losses: Floats
    scores: dict[str, Estimate]
    #: Means over the folds. A forest has the leaves of all its trees, and the depth of the deepest.
    leaves: float | None
    depth: float | None
    fit_seconds: float
    predict_seconds: float
    #: For a bagged forest of sapwood's, the score of its first so many trees.
    growth: dict[int, Estimate] = field(default_factory=dict)


class Answer(NamedTuple):
    """What a model says of one fold's rows, in the problem's class numbers."""

    predicted: NDArray[Any]
    shares: Floats | None


class Outcome(NamedTuple):
    """What is kept of one fold, so that its model can be freed."""

    role: str
    answer: Answer
    #: Leaves and depth.
    size: tuple[int, int] | None
    seconds: tuple[float, float]
    staged: dict[int, Answer]


def run_trial(name: str, estimator: Any, problem: Problem, tick: Callable[[], object]) -> Trial:
    """Fit a clone on each fold, one after the other, so that each is timed alone."""
    outcomes = []
    for number in range(len(problem.folds.parts)):
        try:
            outcomes.append(_run_fold(clone(estimator), problem, number))
        except Exception as error:
            error.add_note(f"This came from the model {name!r}, in fold {number}.")
            raise
        tick()
    return score_trial(name, estimator, problem, outcomes)


def score_trial(name: str, estimator: Any, problem: Problem, outcomes: list[Outcome]) -> Trial:
    roles, answers, sizes, seconds, staged = zip(*outcomes, strict=True)
    found = join_answers(answers, problem)
    losses = row_losses(found)
    if not np.isfinite(losses).all():
        raise ValueError(f"{name} predicted NaN or infinity, which cannot be scored.")
    terms = {m: METRICS[m].terms(found) for m in problem.metrics if can_score(m, found)}
    probability = None
    if found.shares is not None:
        is_pair = len(problem.classes) == 2
        probability = found.shares[:, found.positive].copy() if is_pair else found.shares.max(1)
    leaves, depth = np.mean(sizes, axis=0).tolist() if all(sizes) else (None, None)
    fit_seconds, predict_seconds = np.mean(seconds, axis=0).tolist()
    return Trial(
        name=name,
        estimator=estimator,
        role=roles[0],
        predicted=found.predicted,
        probability=probability,
        terms=terms[problem.metric],
        losses=losses,
        scores={metric: estimate(values, problem.folds) for metric, values in terms.items()},
        leaves=leaves,
        depth=depth,
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
        growth={n: score_answers([fold[n] for fold in staged], problem) for n in staged[0]},
    )


def join_answers(answers: Sequence[Answer], problem: Problem) -> Predictions:
    predicted, shares = zip(*answers, strict=True)
    return Predictions(
        problem.truth,
        np.concatenate(predicted),
        None if shares[0] is None else np.concatenate(shares),
        problem.folds.number,
        problem.rarest,
    )


def score_answers(answers: Sequence[Answer], problem: Problem) -> Estimate:
    """By the problem's metric alone."""
    return estimate(METRICS[problem.metric].terms(join_answers(answers, problem)), problem.folds)


def read_answer(values: Floats, model: Any, problem: Problem) -> Answer:
    """From the values of a fitted model's trees: its classes' probabilities, or its prediction."""
    if not len(problem.classes):
        return Answer(values[:, 0], None)
    # A rare class may be absent from the training rows, and then has probability 0.
    shares = np.zeros((len(values), len(problem.classes)))
    shares[:, problem.encode(model.classes_)] = values
    return Answer(shares.argmax(axis=1), shares)


def _run_fold(model: Any, problem: Problem, number: int) -> Outcome:
    train, test = problem.folds.parts[number]
    X_train, X_test = problem.rows(train), problem.rows(test)
    start = perf_counter()
    problem.fit(model, X_train, train)
    fitted = perf_counter()
    predicted = model.predict(X_test)
    seconds = fitted - start, perf_counter() - fitted

    shares = None
    if len(problem.classes) and hasattr(model, "predict_proba"):
        shares = read_answer(model.predict_proba(X_test), model, problem).shares
    staged = _staged(model, X_test, problem) if isinstance(model, BaseForest) else {}
    role, size = _measure(model)
    return Outcome(role, Answer(problem.encode(np.ravel(predicted)), shares), size, seconds, staged)


def _measure(model: Any) -> tuple[str, tuple[int, int] | None]:
    """The role and size of any library's tree or ensemble of trees, in a pipeline or search too."""
    while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        model = model[-1] if isinstance(model, Pipeline) else model.best_estimator_
    if isinstance(model, Estimator):
        own = model._model.trees
        depth = max(int(Outline.of(tree).depth.max()) for tree in own)
        role = "tree" if isinstance(model, BaseTree) else "forest"
        return role, (sum(len(tree.leaf_weight) for tree in own), depth)
    trees = getattr(model, "estimators_", [model])
    if not all(hasattr(tree, "get_n_leaves") for tree in trees):
        return "other", None
    size = sum(tree.get_n_leaves() for tree in trees), max(tree.get_depth() for tree in trees)
    if not hasattr(model, "estimators_"):
        return "tree", size
    # Boosted and voting trees have a size too, but are no forest.
    return "forest" if hasattr(model, "bootstrap") else "other", size


def _staged(forest: Any, X: Any, problem: Problem) -> dict[int, Answer]:
    """The answers of ever more of the trees, for the cost of one pass; none if too large."""
    model, n_threads = forest._model, count_threads(forest.n_jobs)
    if len(problem.truth) * len(problem.classes) > MAX_STAGED_NUMBERS:
        return {}
    matrix = model.schema.encode(X)
    counts = np.unique(np.geomspace(1, len(model.trees), CURVE_POINTS).round().astype(int))
    staged, total = {}, np.zeros((matrix.shape[0], model.target.width))
    for start, stop in pairwise([0, *counts.tolist()]):
        part = Predictor(replace(model, trees=model.trees[start:stop]))
        total += part.mean(matrix, n_threads) * (stop - start)
        staged[stop] = read_answer(total / stop, forest, problem)
    return staged
