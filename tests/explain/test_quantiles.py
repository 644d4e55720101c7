"""Quantiles are those of Meinshausen's weights, and intervals cover what they promise."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import norm

import sapwood as sw
from sapwood._data.rows import Rows
from sapwood._explain.quantiles import index_targets, is_sound, predict_quantiles
from sapwood._fit.bagging import plan_bagging
from sapwood._fit.quantiles import fit_quantiles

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

    store = index_targets(model, Rows(train, y, weight), draws.__getitem__, 2).store(1)
    store["most"] = np.array(10**6)
    for matrix, n_threads in [(X, 1), (csr_array(X), 3), (np.asfortranarray(X, np.float32), 2)]:
        found = predict_quantiles(model, store, matrix, Q, n_threads)
        np.testing.assert_array_equal(found, expected)


def index_of(forest, X, y):
    rows = Rows(X, y[:, None], np.ones(len(y)))
    return index_targets(forest._fitted, rows, forest._bags.draw, 1)


@pytest.mark.parametrize("least", [1, 12, 500])
@pytest.mark.parametrize("options", [{}, {"ccp_alpha": 0.02}, {"max_samples": 0.5}])
def test_a_neighbourhood_is_the_lowest_node_with_enough_rows(options, least):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y, new = X[:, 0] + rng.normal(size=200), X[:40] + 0.1
    forest = sw.RandomForestRegressor(7, random_state=0, **options).fit(X, y)
    weights = 0
    for tree, drawn in zip(forest, forest.estimators_samples_, strict=True):
        enough = tree.tree_.n_node_samples >= least
        nodes = (tree.decision_path(new).toarray() * enough * np.arange(len(enough))).max(axis=1)
        together = tree.decision_path(X).toarray().T[nodes] * np.bincount(drawn, minlength=200)
        weights += together / together.sum(axis=1, keepdims=True) / 7
    found = predict_quantiles(forest._fitted, index_of(forest, X, y).store(least), new, Q, 1)
    np.testing.assert_array_equal(found, naive_quantiles(weights, y))


def test_a_compact_store_is_the_same_where_it_reads_every_entry():
    X, y = np.random.default_rng(0).random((300, 2)), np.random.default_rng(1).random(300)
    forest = sw.RandomForestRegressor(7, max_depth=3, random_state=0).fit(X, y)
    index = index_of(forest, X, y)
    whole, compact = (
        predict_quantiles(forest._fitted, store, X, Q, 1)
        for store in (index.store(9), index.compact_store(9))
    )
    np.testing.assert_array_equal(compact, whole)


def test_rounding_does_not_push_a_quantile_to_the_next_target():
    X, y = np.zeros((10, 1)), np.arange(1.0, 11)
    forest = sw.RandomForestRegressor(3, bootstrap=False).fit(X, y)
    store = index_of(forest, X, y).store(1)
    assert predict_quantiles(forest._fitted, store, X[:1], y / 10, 1).tolist() == [y.tolist()]


def test_large_leaves_are_read_in_part_and_still_give_their_quantiles():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (9000, 1)) * 1.0
    y = X[:, 0] + rng.random(9000)
    forest = sw.RandomForestRegressor(quantiles=True, random_state=0).fit(X, y)
    assert len(forest._quantile_store["members"]) < 100 * 3 * 100
    found = forest.predict_quantiles([[0], [1], [2]], [0.05, 0.5, 0.95])
    np.testing.assert_allclose(found, np.add.outer([0, 1, 2], [0.05, 0.5, 0.95]), atol=0.025)


#: By name: the noise, given the first column and a standard normal variable. It rises with that.
NOISES = {
    "normal": lambda x, z: z,
    "slight": lambda x, z: z / 50,
    "skewed": lambda x, z: np.exp(z),
    "uneven": lambda x, z: z * (0.2 + abs(x)),
}
LEVELS = np.array([0.01, 0.05, 0.25, 0.75, 0.95, 0.99])


def pinball(y, predicted):
    error = y[:, None] - predicted
    return np.mean(error * (LEVELS - (error < 0)))


def coverages(y, predicted):
    """Of the 98%, 90% and 50% intervals."""
    return ((predicted[:, :3] <= y[:, None]) & (y[:, None] <= predicted[:, :2:-1])).mean(axis=0)


@pytest.mark.parametrize("cls", [sw.RandomForestRegressor, sw.ExtraTreesRegressor])
@pytest.mark.parametrize(
    ("noise", "n_columns"), [("normal", 1), ("slight", 1), ("skewed", 2), ("uneven", 8)]
)
def test_intervals_cover_their_share_and_are_nearly_as_sharp_as_the_true_ones(
    cls, noise, n_columns
):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (5000, n_columns))
    y = X[:, 0] + NOISES[noise](X[:, 0], rng.normal(size=5000))
    forest = cls(quantiles=True, random_state=0).fit(X[:2000], y[:2000])
    X, y = X[2000:], y[2000:]
    found = forest.predict_quantiles(X, LEVELS)
    assert (abs(coverages(y, found) - [0.98, 0.9, 0.5]) < [0.012, 0.03, 0.04]).all()
    true = X[:, :1] + NOISES[noise](X[:, :1], norm.ppf(LEVELS))
    assert pinball(y, found) < (1.2 if noise == "slight" else 1.12) * pinball(y, true)


@pytest.mark.parametrize("cls", [sw.RandomForestRegressor, sw.ExtraTreesRegressor])
def test_intervals_hold_for_new_groups_and_for_each_output(cls):
    rng = np.random.default_rng(0)
    X, noise = rng.uniform(-2, 2, (6000, 3)), rng.normal(size=(6000, 2))
    y = X[:, :2] + noise * [1, 0.1]
    group = np.repeat(np.arange(2000), 2)
    forest = cls(quantiles=True, random_state=0).fit(X[group], y[group], groups=group)
    found = forest.predict_quantiles(X[2000:], LEVELS)
    for k in range(2):
        assert coverages(y[2000:, k], found[:, k])[1] == pytest.approx(0.9, abs=0.03)


def test_quantiles_are_those_of_the_weighted_rows():
    rng = np.random.default_rng(0)
    X, y = rng.random((8000, 1)), rng.random(8000)
    for cls in sw.RandomForestRegressor, sw.ExtraTreesRegressor:
        forest = cls(30, quantiles=True, random_state=0).fit(X, y, 2 * y)
        found = forest.predict_quantiles(X[:200], [0.1, 0.5, 0.9]).mean(axis=0)
        np.testing.assert_allclose(found, np.sqrt([0.1, 0.5, 0.9]), atol=0.03)


def test_a_target_that_is_mostly_0_keeps_its_quantiles():
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 2)), rng.random(3000) * (rng.random(3000) < 0.3)
    forest = sw.RandomForestRegressor(quantiles=True, random_state=0).fit(X, y)
    found = forest.predict_quantiles(rng.random((200, 2)), [0.05, 0.5, 0.95]).mean(axis=0)
    np.testing.assert_allclose(found, [0, 0, 5 / 6], atol=0.04)


@pytest.mark.parametrize("cls", [sw.RandomForestRegressor, sw.ExtraTreesRegressor])
def test_threads_and_warm_start_change_no_quantile(cls):
    X, y = np.random.default_rng(0).random((300, 2)), np.random.default_rng(1).random(300)
    whole = cls(12, quantiles=True, random_state=0).fit(X, y)
    warm = cls(5, quantiles=True, random_state=0, warm_start=True, n_jobs=2).fit(X, y)
    warm.set_params(n_estimators=12).fit(X, y)
    np.testing.assert_array_equal(warm.predict_quantiles(X, Q), whole.predict_quantiles(X, Q))


def test_a_store_may_cover_only_the_first_trees():
    X, y = np.random.default_rng(0).random((300, 2)), np.random.default_rng(1).random(300)
    few, many = (sw.RandomForestRegressor(n, quantiles=True, random_state=0) for n in (5, 9))
    model, rows = many.fit(X, y)._fitted, Rows(X, y[:, None], np.ones(300))
    bagging = plan_bagging(many, rows, model.target, None)
    store = fit_quantiles(model, rows, bagging, many._bags, 1, n_trees=5)
    assert is_sound(model, store)
    wanted = few.fit(X, y).predict_quantiles(X, Q)
    np.testing.assert_array_equal(predict_quantiles(model, store, X, Q, 1), wanted)


@pytest.mark.parametrize("q", [-0.1, 95, np.nan, [], [[0.5]], "median", None, True])
def test_a_wrong_quantile_is_refused(q):
    forest = sw.RandomForestRegressor(2, quantiles=True).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="q must be"):
        forest.predict_quantiles([[0]], q)
