"""The cost-complexity path: scikit-learn's, without its negative and repeated alphas."""

import numpy as np
import pytest
from sklearn import tree as peer

import sapwood as sw


def path_of(tree, x, y):
    return tree.cost_complexity_pruning_path(np.reshape(x, (-1, 1)), y)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_the_path_and_its_trees_equal_scikit_learns(criterion, n_outputs):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(600, 4)).astype(np.float32), rng.uniform(0.5, 2, 600)
    y = np.exp(X[:, :n_outputs] / 2 + rng.normal(size=(600, n_outputs)) / 2).squeeze()
    name = "DecisionTreeRegressor"
    if criterion in ("gini", "entropy"):
        name, y = "DecisionTreeClassifier", np.digitize(y, [0.7, 1.3])
    # Uneven weights and large leaves leave no ties.
    ours, theirs = (getattr(m, name)(criterion=criterion, min_samples_leaf=8) for m in (sw, peer))
    path, expected = (tree.cost_complexity_pruning_path(X, y, weight) for tree in (ours, theirs))
    assert len(path.ccp_alphas) > 15
    # Rounding makes scikit-learn split a pure node, which adds a step of about 1e-17.
    real = np.diff(expected.ccp_alphas, prepend=-1) > 1e-15
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas[real], rtol=1e-7)
    np.testing.assert_allclose(path.impurities, expected.impurities[real], rtol=1e-7)
    for alpha in path.ccp_alphas[1::5] * 1.000001:
        for tree in (ours, theirs):
            tree.set_params(ccp_alpha=alpha).fit(X, y, weight)
        assert ours.get_n_leaves() == theirs.get_n_leaves()
        np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (0.1, 0), (1e9, 0), (1, 1e8)])
def test_tied_splits_go_in_one_step(scale, offset):
    x, y = np.arange(4), np.array([0, 1, 10, 11]) * scale + offset
    alphas = path_of(sw.DecisionTreeRegressor(), x, y).ccp_alphas
    np.testing.assert_allclose(alphas, np.array([0, 0.125, 25]) * scale**2)
    refits = [sw.DecisionTreeRegressor(ccp_alpha=alpha).fit(x[:, None], y) for alpha in alphas]
    assert [tree.get_n_leaves() for tree in refits] == [4, 2, 1]


def test_splits_without_gain_add_no_step():
    x, y = np.array([0, 0, 1, 1, 2, 2]), [0, 0.1] * 3
    path = path_of(sw.DecisionTreeRegressor(), x, y)
    assert list(path.ccp_alphas) == [0]
    assert path.impurities == pytest.approx([0.0025])
    assert sw.DecisionTreeRegressor(ccp_alpha=1e-300).fit(x[:, None], y).get_n_leaves() == 1


def test_a_split_without_gain_lasts_as_long_as_those_below_it():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    path = sw.DecisionTreeClassifier().cost_complexity_pruning_path(X, y)
    assert path.ccp_alphas == pytest.approx([0, 0.5 / 3])
    assert sw.DecisionTreeClassifier(ccp_alpha=0.16).fit(X, y).get_n_leaves() == 4
