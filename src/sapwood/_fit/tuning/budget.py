"""How many trees of each kind can be afforded, beside a default forest.

The fit may take as long as scikit-learn's forest of 100 trees. The model may take up to twice the
time to predict, and twice the room, of sapwood's own.

Costs are counted and never timed, so that a fit is the same on every run and any number of threads.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sapwood._model.format.trees import pack
from sapwood._model.format.values import Writer
from sapwood._model.model import Tree
from sapwood._model.outline import Outline
from sapwood._util.arrays import Floats, Ints

from .candidates import Candidate
from .study import Study

#: The model's time to predict, and its size, in default trees.
TREES_TO_KEEP = 175
#: The work of growing one part of it, or of one trial, in trees of a forest that sorts. There are
#: up to three parts and two trials, and the pilots; few of them use all that they may.
TREES_TO_GROW = 21
#: Beyond this many rows a fit is long enough to be waited for, so it gets a falling part of that.
MANY_ROWS = 100_000
#: Starting down a tree and adding its value take as long as this many tests.
STEPS_PER_TREE = 5.5
#: The work that a tree takes in Python however small it is: here, and in scikit-learn.
WORK_PER_CALL, WORK_PER_SORTING_CALL = 45_000, 550_000


class Cost(NamedTuple):
    """Of one tree."""

    #: To grow it: in about nanoseconds, though only ratios count.
    work: float
    #: To take a row down it.
    steps: float
    #: In a file, in bytes.
    size: float


def bagged_cost(study: Study, candidate: Candidate, trees: list[Tree]) -> Cost:
    depth = float(np.mean([_mean_depth(tree) for tree in trees[:4]]))
    writer = Writer()
    writer.encode(list(pack(trees)))
    work = _search_work(study, candidate, float(trees[0].leaf_rows.sum()), depth) + WORK_PER_CALL
    return Cost(work, depth + STEPS_PER_TREE, sum(map(len, writer.chunks)) / len(trees))


def _mean_depth(tree: Tree) -> float:
    outline = Outline.of(tree)
    return float(np.average(outline.depth[outline.is_leaf], weights=tree.leaf_weight))


def boosted_cost(study: Study, candidate: Candidate, n_leaves: float) -> Cost:
    """Each round searches half of the rows, and then takes all down the tree and updates them."""
    depth, width = candidate.max_depth, study.target.width
    update = study.n_rows * (40 + 0.75 * study.n_features + 3 * width)
    work = _search_work(study, candidate, study.n_rows / 2, depth) + update + WORK_PER_CALL
    # Prediction takes rows down four levels at a time, and adds up a value for every class.
    steps = 4 * (depth // 4) + STEPS_PER_TREE + width / 2
    return Cost(work, steps, n_leaves * (16 + 4 * width))


def _search_work(study: Study, candidate: Candidate, n_rows: float, depth: float) -> float:
    return n_rows * depth * (4 + (1 + 2.5 * study.categorical_share) * candidate.max_features)


def _sorting_work(study: Study, candidate: Candidate, cost: Cost) -> float:
    """Of a tree that sorts each drawn feature in each node, as scikit-learn's does."""
    comparisons = np.log2(study.builder.table.fields["n_keys"]).mean()
    cells = 0.63 * study.n_rows * (cost.steps - STEPS_PER_TREE) * candidate.max_features
    return float(cells * (6 + 3 * comparisons) + WORK_PER_SORTING_CALL)


class Budget:
    """If the user gave `n_trees`, that is all that limits the model."""

    def __init__(
        self, study: Study, default: Candidate, usual: Cost, effort: float, n_trees: int | None
    ) -> None:
        taper = min(1.0, math.sqrt(MANY_ROWS / study.n_rows))
        work = TREES_TO_GROW * taper * _sorting_work(study, default, usual)
        self.limit = effort * np.array(
            [work, TREES_TO_KEEP * usual.steps, TREES_TO_KEEP * usual.size]
        )
        self.n_trees = n_trees

    def to_grow(self, cost: Cost, times: int = 1) -> float:
        """How many such trees can be grown for one purpose, if each is grown `times` over."""
        return float(self.limit[0] / (cost.work * times))

    def shares(self, cost: Cost) -> Floats:
        """What a tree takes of each thing that limits the model."""
        if self.n_trees:
            return np.array([1 / self.n_trees])
        shares: Floats = np.array(cost)[1:] / self.limit[1:]
        return shares

    def divide(self, costs: list[Cost], claims: Floats, fewest: Ints, most: Ints) -> Ints:
        """The number of trees of each part, between its `fewest` and its `most`.

        With n trees, a part adds about claim / n to the loss. The sum of that is least if n goes
        by the root of the claim over the cost of a tree.
        """
        shares = np.array([self.shares(cost) for cost in costs])
        wanted = np.sqrt(claims / shares.max(axis=1))
        factors = np.geomspace(0.01, 1e5, 2000)[:, None] / wanted.max()
        plans = np.clip((factors * wanted).astype(np.int64), fewest, np.maximum(most, fewest))
        fits = np.einsum("pa,as->ps", plans, shares).max(axis=1) <= 1
        counts: Ints = plans[max(fits.sum() - 1, 0)]
        if self.n_trees:
            counts[0] += self.n_trees - counts.sum()
        return counts
