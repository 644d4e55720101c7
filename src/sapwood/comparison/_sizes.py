"""How small a tree is enough: the pruned tree's score at each size, and the one to read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone

from sapwood._data.folds import Fold
from sapwood._fit.pruning import split_gains
from sapwood._model.nodes import Nodes, compact, expand
from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Ints
from sapwood.export._spelling import counted
from sapwood.tree import BaseTree, DecisionTreeClassifier, DecisionTreeRegressor

from ._metrics import METRICS
from ._problem import Problem
from ._scores import Estimate
from ._trial import Answer, Outcome, Trial, read_answer, score_answers, score_trial

#: The most leaves that a person takes in at a glance. Every size up to this is scored; beyond it,
#: sizes that grow by about LARGER.
MAX_READABLE, LARGER = 16, 1.5
#: The smallest tree with this share of the forest's gain is enough. If no readable one has, it is
#: the smallest with NEARLY_BEST of what the best of them gains.
ENOUGH, NEARLY_BEST = 0.9, 0.95
#: A tree with less than this share of the forest's gain does not come close, if the forest
#: is clearly better.
CLOSE = 0.8


#: Under this share, a class is too rare for Gini, which spends its splits where the class is
#: commonest, on noise. Entropy also tells 1% from 4%.
TOO_RARE_FOR_GINI = 0.1


@dataclass(frozen=True)
class Sizes:
    """The answer for one kind of tree."""

    #: The name of the model whose sizes these are, and its score by number of leaves.
    name: str
    curve: dict[int, Estimate]
    #: The tree to read, fitted on all rows, and its held-out scores.
    tree: BaseTree
    trial: Trial
    #: What turns that model into this tree.
    parameters: dict[str, Any]


class _FoldTree:
    """One fold's full tree, which can be cut back to any size."""

    def __init__(self, unpruned: BaseTree, problem: Problem, fold: Fold) -> None:
        train, test = fold
        X, start = problem.rows(train), perf_counter()
        self.tree = problem.fit(clone(unpruned), X, train)
        self.fit_seconds = perf_counter() - start
        self.model = self.tree._model
        self.nodes = expand(self.model.trees[0], self.model.target)
        self.leaves_from = _leaves_after_split(self.nodes)
        self.matrix = self.model.schema.encode(problem.rows(test))

    def answer(self, most_leaves: int, problem: Problem) -> Answer:
        cut = compact(self.nodes.cut(self.leaves_from > most_leaves), self.model.target)
        values = Predictor(replace(self.model, trees=(cut,))).mean(self.matrix, self.tree.n_jobs)
        return read_answer(values, self.tree, problem)


def _leaves_after_split(nodes: Nodes) -> Ints:
    """How many leaves the tree has once each node is split, if the best split always comes first.

    That is the order of `max_leaf_nodes`. Cost-complexity pruning would skip sizes: on noisy rows
    it can go from 23 leaves straight to 3.
    """
    gains, first = split_gains(nodes).tolist(), nodes.first_child.tolist()
    n_children = nodes.n_children.tolist()
    after, n_leaves = np.zeros(len(nodes), np.int64), 1
    ready = [(0.0, 0)] if n_children[0] else []
    while ready:
        _, node = heappop(ready)
        n_leaves += n_children[node] - 1
        after[node] = n_leaves
        for child in range(first[node], first[node] + n_children[node]):
            if n_children[child]:
                heappush(ready, (-gains[child], child))
    return after


def prunes_itself(estimator: Any) -> bool:
    """Whether this is a tree of two-way splits that is pruned only by an alpha of its choosing."""
    return (
        isinstance(estimator, DecisionTreeClassifier | DecisionTreeRegressor)
        and isinstance(estimator.ccp_alpha, str)
        and estimator.pruning is None
        and estimator.categorical_split != "multiway"
    )


def score_sizes(
    pruned: Trial,
    baseline: Trial,
    forest: Trial | None,
    problem: Problem,
    tick: Callable[[], object],
) -> Sizes:
    """Score that model's trees at each size on the problem's folds, and fit the one to read."""
    parameters: dict[str, Any] = {
        "ccp_alpha": 0.0,
        "categorical_penalty": pruned.estimator._penalty,
    }
    is_rare = len(problem.classes) == 2 and problem.class_shares.min() < TOO_RARE_FOR_GINI
    if is_rare and pruned.estimator.criterion == "gini":
        parameters["criterion"] = "entropy"
    unpruned, folds = clone(pruned.estimator).set_params(**parameters), []
    for fold in problem.folds.parts:
        folds.append(_FoldTree(unpruned, problem, fold))
        tick()
    curve = {
        size: score_answers([fold.answer(size, problem) for fold in folds], problem)
        for size in _sizes_up_to(max(fold.tree.get_n_leaves() for fold in folds))
    }

    size = _choose(curve, baseline, forest, problem.metric)
    parameters |= (
        {"max_leaf_nodes": size} if size > 1 else {"min_samples_split": len(problem.y) + 1}
    )
    estimator = unpruned.set_params(**parameters)
    tree = problem.fit(clone(estimator), problem.X)
    outcomes, shape = [], (tree.get_n_leaves(), tree.get_depth())
    for grown in folds:
        start = perf_counter()
        answer = grown.answer(size, problem)
        outcomes.append(
            Outcome("tree", answer, shape, (grown.fit_seconds, perf_counter() - start), {})
        )
    trial = score_trial(
        f"Tree of {counted(shape[0], 'leaf', 'leaves')}", estimator, problem, outcomes
    )
    return Sizes(pruned.name, curve, tree, trial, parameters)


def _sizes_up_to(most: int) -> list[int]:
    sizes = list(range(1, min(most, MAX_READABLE) + 1))
    while sizes[-1] < most:
        sizes.append(min(round(sizes[-1] * LARGER), most))
    return sizes


def _choose(curve: dict[int, Estimate], baseline: Trial, forest: Trial | None, metric: str) -> int:
    def lift(score: Estimate) -> float:
        return METRICS[metric].sign * (score.mean - baseline.scores[metric].mean)

    lifts = {size: lift(score) for size, score in curve.items() if 1 < size <= MAX_READABLE}
    best = max(lifts.values(), default=0.0)
    if best <= 0:  # In time, one leaf can be far worse than the baseline, and a few leaves less so.
        return max([1, *lifts], key=lambda size: lift(curve[size]))
    # A forest that is worse than a small tree must not lower the bar.
    bar = max(lift(forest.scores[metric]) if forest else best, best)
    wanted = ENOUGH * bar
    if best < wanted:
        wanted = max(NEARLY_BEST * best, CLOSE * bar if best >= CLOSE * bar else 0)
    return min(size for size, found in lifts.items() if found >= wanted)
