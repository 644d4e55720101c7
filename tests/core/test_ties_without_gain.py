"""Where a criterion cannot tell cuts apart, the tree does not become a chain."""

import numpy as np
import pytest

import sapwood as sw

from oracles.naive_splits import Oracle
from oracles.random_tables import tree_bytes

rng = np.random.default_rng(0)
X = rng.normal(size=(8000, 3))
RARE = np.where(rng.random(8000) < 0.95, 0, rng.exponential(size=8000))
COIN = rng.random(8000) < 0.5


@pytest.mark.parametrize("options", [{}, {"monotonic_cst": [1, 0, 0]}, {"min_samples_leaf": 3}])
def test_absolute_error_on_mostly_zeros(options):
    tree = sw.DecisionTreeRegressor(criterion="absolute_error", **options).fit(X, RARE)
    assert tree.get_depth() < 150
    assert options or (tree.predict(X) == RARE).all()


def test_the_splits_are_still_exact():
    tree = sw.DecisionTreeRegressor(criterion="absolute_error").fit(X[:200], RARE[:200])
    assert Oracle(tree, X[:200], RARE[:200]).check_tree() > 10


def test_absolute_error_finds_a_box_that_no_single_cut_shows():
    y = 1.0 * (abs(X) < 0.5).all(axis=1)
    tree = sw.DecisionTreeRegressor(criterion="absolute_error", max_depth=10).fit(X, y)
    assert (tree.predict(X) == y).all()


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("weight", [1e6, 1e13, 1e30])
def test_one_class_outweighs_the_other(criterion, weight):
    options = {"criterion": criterion, "class_weight": {False: 1, True: weight}}
    trees = [sw.DecisionTreeClassifier(random_state=s, **options).fit(X, COIN) for s in (0, 1)]
    assert trees[0].get_depth() < 200
    assert (trees[0].predict(X) == COIN).all()
    assert tree_bytes(trees[0]) == tree_bytes(trees[1])


def test_one_row_outweighs_all_others():
    weight = np.where(np.arange(8000) == 4000, 1e30, 1)
    assert sw.DecisionTreeRegressor().fit(X, X[:, 0] + RARE, weight).get_depth() < 200
