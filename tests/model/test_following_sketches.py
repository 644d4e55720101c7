"""Every build of the walk down sketches, against a naive walk and the walk down fitted nodes."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import sapwood as sw
from sapwood._core import builds
from sapwood._model import prediction
from sapwood._model.nodes import expand
from sapwood._model.prediction import Predictor

from oracles.naive_walk import naive_walk
from oracles.random_tables import random_table, seeded

DTYPES = [np.float32, np.float64]


@pytest.fixture(params=builds.BUILDS, ids=lambda suffix: suffix[1:] or "plain")
def check(request, monkeypatch):
    """Holds sums, leaves and out-of-bag sums to the naive walk's, bit for bit."""
    monkeypatch.setattr(builds, "CHOSEN", request.param)
    monkeypatch.setattr(prediction, "STEPS_PER_THREAD", 1)
    monkeypatch.setattr(prediction, "NODES_PER_ROW", 10**9)
    monkeypatch.setattr(prediction, "CELLS_PER_STEP", 10**9)

    def check(model, X, form=np.asarray):
        nodes = [expand(tree, model.target) for tree in model.trees]
        walks = [naive_walk(tree, X.astype(float), "learn") for tree in nodes]
        values, leaves = map(np.array, zip(*walks, strict=True))
        drawn = np.random.default_rng(0).integers(2, size=leaves.shape)
        with np.errstate(invalid="ignore"):
            out_of_bag = sum(values * (1 - drawn)[..., None]) / sum(1 - drawn)[:, None]
        for n_jobs in (1, 3):
            predictor = Predictor(model)
            assert_array_equal(predictor.leaves(form(X), n_jobs), leaves.T)
            assert predictor.sketches is not None
            mean = predictor.mean(form(X), n_jobs)
            assert_array_equal(mean, sum(values) / len(values))
            found = predictor.mean_out_of_bag(form(X), drawn.__getitem__, n_jobs)
            assert_array_equal(found, out_of_bag)

    return check


def beside(values, dtype):
    """Each value as near as the type comes to it, and its five neighbours on each side."""
    largest = np.finfo(dtype).max
    found = [values.clip(-largest, largest).astype(dtype)]
    for _ in range(5):
        found = [np.nextafter(found[0], -largest), *found, np.nextafter(found[-1], largest)]
    return np.concatenate(found)


def among(rng, usual, odd, share):
    """Copies of the usual rows, with a share of odd cells: few, or ties would end the following."""
    X = usual[rng.integers(len(usual), size=1500)].astype(odd.dtype)
    return np.where(rng.random(X.shape) < share, rng.choice(odd, X.shape), X)


@pytest.mark.parametrize("depth", [1, 4, 7, None])
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_numbers_with_and_without_missing_values(check, criterion, depth):
    for rng in seeded(2):
        table = random_table(rng, criterion, 400, 5, [], rng.choice([0, 0.1]), rng.choice([1, 3]))
        model = table.fit("RandomForest", n_estimators=3, max_depth=depth)._fitted
        for missing_share, dtype in zip([0, 0.2], rng.permutation(DTYPES), strict=True):
            X = random_table(rng, criterion, 333, 5, missing_share=missing_share).X
            check(model, X.astype(dtype))


@pytest.mark.parametrize("counts", [[2, 5, 30], [4, 31, 64], [3, 200]])
@pytest.mark.parametrize("shape", ["subset", "multiway", "one_vs_rest"])
def test_common_rare_missing_and_unseen_categories(check, shape, counts):
    for rng, criterion, depth in zip(seeded(2), ["gini", "poisson"], [None, 5], strict=True):
        table = random_table(rng, criterion, 900, 4, counts, 0.05)
        forest = table.fit("RandomForest", n_estimators=3, categorical_split=shape, max_depth=depth)
        X = random_table(rng, criterion, 500, 4, [n + 1 for n in counts], 0.1).X
        check(forest._fitted, forest._fitted.schema.encode(X))


@pytest.mark.parametrize("scale", [1e-300, 1e-42, 0.1, 1, 1e37, 1e300])
@pytest.mark.parametrize("dtype", DTYPES)
def test_cells_at_and_beside_thresholds(check, dtype, scale):
    rng = np.random.default_rng(0)
    usual = rng.integers(-20, 21, (300, 3)) * scale
    for depth in (4, None):
        forest = sw.RandomForestRegressor(3, max_depth=depth, random_state=0)
        model = forest.fit(usual, rng.random(300))._fitted
        cuts = np.concatenate([tree.nodes["rule"].view(float) for tree in model.trees])
        odd = beside(np.r_[cuts[~np.isnan(cuts)], 0, -0.0, 1e308, -1e308], dtype)
        check(model, among(rng, usual.clip(*odd[[odd.argmin(), odd.argmax()]]), odd, 0.3))


@pytest.mark.parametrize("dtype", DTYPES)
def test_infinite_thresholds(check, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    model = sw.RandomForestRegressor(3, random_state=0).fit(X, rng.random(200))._fitted
    trees = [tree._replace(nodes=tree.nodes.copy()) for tree in model.trees]
    for tree in trees:
        inner = np.flatnonzero(tree.nodes["child"] != np.arange(len(tree.nodes)))[1::5]
        tree.nodes["rule"].view(float)[inner] = rng.choice([-np.inf, np.inf], len(inner))
    odd = np.r_[beside(np.array([-np.inf, np.inf]), dtype), dtype(np.nan)]
    check(replace(model, trees=tuple(trees)), among(rng, X, odd, 0.3))


def test_cells_that_always_tie(check):
    """They differ only beyond a float32, so the fitted trees take over in the first panel."""
    rng = np.random.default_rng(0)
    X = 1e12 + rng.random((20_000, 2))
    forest = sw.RandomForestRegressor(6, random_state=0).fit(X[:100], rng.random(100))
    check(forest._fitted, X)


def test_a_tree_with_children_too_far_for_a_hop(check):
    rng = np.random.default_rng(0)
    X = rng.random((50_000, 2))
    model = sw.DecisionTreeRegressor().fit(X, X[:, 0] + 9 * (X[:, 0] > 0.9) + X[:, 1] / 9)._fitted
    nodes = model.trees[0].nodes
    assert (nodes["child"] - np.arange(len(nodes))).max() > 0xFFFF
    check(model, rng.random((700, 2)))


def test_a_chain_and_a_single_leaf(check):
    X = np.arange(300.0)[:, None]
    chain = sw.DecisionTreeClassifier().fit(X, np.arange(300) % 2)
    assert chain.get_depth() > 256
    check(chain._fitted, X + 0.25)
    check(sw.RandomForestRegressor(2).fit(X, np.ones(300))._fitted, X)


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_trees_whose_rows_mostly_end_near_the_root(check, share):
    rng = np.random.default_rng(0)
    X = rng.random((3000, 4))
    y = (X[:, 0] < share) * rng.random(len(X))
    check(sw.RandomForestRegressor(5, random_state=0).fit(X, y)._fitted, rng.random((1500, 4)))


@pytest.mark.parametrize(("n_classes", "leaf_rows"), [(2, 1), (2, 9), (9, 1), (9, 9), (200, 2)])
def test_pure_and_mixed_leaves(check, n_classes, leaf_rows):
    rng = np.random.default_rng(0)
    X = rng.integers(20, size=(900, 3)).astype(float)
    forest = sw.RandomForestClassifier(3, min_samples_leaf=leaf_rows, random_state=0)
    check(forest.fit(X, rng.integers(n_classes, size=900))._fitted, X)


@pytest.mark.parametrize("n_rows", [32, 63, 64, 65, 257, 30_001])
@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_array])
def test_layouts_and_numbers_of_rows(check, form, n_rows):
    rng = np.random.default_rng(n_rows)
    X = rng.choice([0, 1, 2, -3.5], (n_rows + 100, 8), p=[0.7, 0.1, 0.1, 0.1])
    X[-1, 0] = np.nan  # Only the last panel has masks.
    forest = sw.RandomForestRegressor(2, random_state=0).fit(X[:100], rng.random(100))
    check(forest._fitted, X[100:].astype(rng.choice(DTYPES)), form)


@pytest.fixture(scope="module")
def forest():
    X = np.random.default_rng(0).random((3000, 4))
    return sw.RandomForestRegressor(50, random_state=0).fit(X, X.sum(axis=1)), X


def test_sketches_wait_until_batches_have_paid_for_them(forest):
    estimator, X = forest
    predictor = Predictor(estimator._fitted)
    for _ in range(100):
        predictor.mean(X[:40], 1)
    before = predictor.mean(X[:400], 1)
    assert predictor.sketches is None
    for _ in range(3):
        after = predictor.mean(X[:400], 1)
    assert predictor.sketches is not None
    assert_array_equal(after, before)


@pytest.mark.parametrize("cell", [np.inf, -np.inf])
def test_an_infinite_cell_is_refused(forest, cell):
    estimator, X = forest
    estimator.predict(X)
    with pytest.raises(ValueError, match="infinit"):
        estimator.predict(np.r_[X, [[0, 0, cell, 0]]])


@pytest.mark.parametrize("missing", ["learn", "fractional"])
def test_a_batch_has_the_bits_of_single_rows(missing):
    """A tuned forest mixes trees of class shares and of scores. Forks have their own walk."""
    table = random_table(np.random.default_rng(0), "gini", 300, 4, [5])
    X = np.tile(table.X, (40, 1))
    X[-1, 0] = np.nan
    if missing == "learn":
        estimator = sw.TunedForestClassifier(random_state=0).fit(table.X, table.y)
    else:
        estimator = table.fit("RandomForest", n_estimators=20, missing=missing)
    whole = estimator.predict_proba(X)
    assert estimator._cached(Predictor).sketches is not None
    for i in [*range(50), len(X) - 1]:
        assert_array_equal(estimator.predict_proba(X[i : i + 1])[0], whole[i])
