"""Quantiles equal those of Meinshausen's weights, worked out one row at a time."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import sapwood as sw
from sapwood._data.rows import Rows
from sapwood._explain.quantiles import index_targets, predict_quantiles

from oracles.random_trees import TARGETS, random_matrix, random_model, reach, roots

Q = [0, 0.05, 0.25, 0.5, 0.83, 1]


def naive_quantiles(weights, y):
    q = [level * (1 - 1e-12 * (level < 1)) for level in Q]  # A sum that is a level but for rounding
    return [np.quantile(y[w > 0], q, weights=w[w > 0], method="inverted_cdf") for w in weights]


def shares(root, X, missing):
    """Rows by leaves. The leaves under its parent stand in for a leaf without rows."""
    leaves = root.leaves()
    parent = {child: node for node in root.walk() for child in node.children}
    table = np.zeros((len(X), len(leaves)))
    for row, x in zip(table, X, strict=True):
        for found, share in reach(root, x, missing)[0].items():
            node = found if found.weight else parent[found]
            for leaf in node.leaves():
                row[leaves.index(leaf)] += share * leaf.weight / node.weight
    return table


@pytest.mark.parametrize("missing", ["learn", "fractional", "blend"])
@pytest.mark.parametrize("target", ["regression", "two outputs"])
def test_quantiles_of_random_trees_equal_the_naive_ones(target, missing):
    rng = np.random.default_rng(len(target + missing))
    model = random_model(rng, TARGETS[target], missing, n_trees=3)
    train, X = random_matrix(rng, 300), random_matrix(rng, 70)
    y = rng.normal(size=(300, model.target.width)).round(1)
    weight, draws = rng.choice([0, 0.3, 1, np.pi], 300), rng.poisson(1, (3, 300))
    weights = 0
    for root, drawn in zip(roots(model), draws, strict=True):
        held = shares(root, train, missing.replace("blend", "fractional")).T * drawn * weight
        weights += shares(root, X, missing) @ (held / held.sum(axis=1, keepdims=True).clip(1e-300))
    expected = np.stack([naive_quantiles(weights, column) for column in y.T], axis=1).squeeze()

    store = index_targets(model, Rows(train, y, weight), draws.__getitem__, 2)
    for matrix, n_threads in [(X, 1), (csr_array(X), 3), (np.asfortranarray(X, np.float32), 2)]:
        found = predict_quantiles(model, store, matrix, Q, n_threads)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("options", [{}, {"ccp_alpha": 0.02}, {"max_samples": 0.5}])
def test_a_forest_takes_quantiles_of_the_weights_that_give_its_prediction(options):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(200, 3)), rng.uniform(0.5, 2, 200) * (rng.random(200) > 0.1)
    y = X[:, 0] + rng.normal(size=200)
    forest = sw.RandomForestRegressor(7, quantiles=True, random_state=0, **options)
    leaves = forest.fit(X, y, weight).apply(np.vstack([X, X[:40] + 0.1]))
    weights = 0
    for leaf, drawn in zip(leaves.T, forest.estimators_samples_, strict=True):
        together = (leaf[200:, None] == leaf[:200]) * np.bincount(drawn, minlength=200)
        weights += together / together.sum(axis=1, keepdims=True) / 7
    np.testing.assert_allclose(weights @ y, forest.predict(X[:40] + 0.1), atol=1e-12)
    found = forest.predict_quantiles(X[:40] + 0.1, Q)
    np.testing.assert_array_equal(found, naive_quantiles(weights, y))


def test_rounding_does_not_push_a_quantile_to_the_next_target():
    X, y = np.zeros((10, 1)), np.arange(1.0, 11)
    forest = sw.RandomForestRegressor(3, bootstrap=False, quantiles=True).fit(X, y)
    assert forest.predict_quantiles(X[:1], y / 10).tolist() == [y.tolist()]


@pytest.mark.parametrize("min_samples_leaf", [1, 10])
def test_a_90_percent_interval_covers_about_90_percent(min_samples_leaf):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(5000, 8))
    y = X[:, 0] + rng.normal(size=5000) * (1 + X[:, 1])
    forest = sw.RandomForestRegressor(min_samples_leaf=min_samples_leaf, quantiles=True)
    forest.set_params(random_state=0).fit(X[:2000], y[:2000])
    low, high = forest.predict_quantiles(X[2000:], [0.05, 0.95]).T
    assert 0.85 <= np.mean((low <= y[2000:]) & (y[2000:] <= high)) <= 0.95
    noisy = X[2000:, 1] > 0.5
    assert (high - low)[noisy].mean() > 1.15 * (high - low)[~noisy].mean()


@pytest.mark.parametrize("q", [-0.1, 95, np.nan, [], [[0.5]], "median", None, True])
def test_a_wrong_quantile_is_refused(q):
    forest = sw.RandomForestRegressor(2, quantiles=True).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="q must be"):
        forest.predict_quantiles([[0]], q)
