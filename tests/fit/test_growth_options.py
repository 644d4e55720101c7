"""Sparse input, monotonic bounds, best-first growth, random cuts and many categories."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats

import sapwood as sw

from oracles.naive_splits import Oracle
from oracles.random_tables import CRITERIA, random_limits, random_table, seeded, tree_bytes


def oracle_of(table, *arguments, **parameters):
    return Oracle(table.fit(*arguments, **parameters), table.X, table.y, table.weight)


def sparse_table(rng, criterion, n_rows, n_columns, n_outputs=1):
    """Under 5% of cells are stored, some of them as 0. A few columns are well filled."""
    table = random_table(rng, criterion, n_rows, n_columns, missing_share=0.15, n_outputs=n_outputs)
    stored = rng.random(table.X.shape) < 0.02
    stored[:, 3] = rng.random(n_rows) < rng.choice([0.5, 1])
    table.X = sparse.csr_array((table.X[stored], np.nonzero(stored)), table.X.shape)
    assert table.X.nnz <= 0.05 * stored.size
    return table


@pytest.mark.parametrize("criterion", CRITERIA)
def test_sparse_splits_are_exact(criterion):
    for rng in seeded(2):
        table = sparse_table(rng, criterion, 50, 45)
        assert oracle_of(table, max_depth=4).check_tree()


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_sparse_table_gives_the_tree_of_its_dense_form(criterion, missing):
    for rng in seeded(6):
        table = sparse_table(rng, criterion, 200, 60, rng.choice([1, 1, 2]))
        table.weight = np.ceil(table.weight) % 5
        parameters = random_limits(rng) | {"missing": missing}
        ours = table.fit(**parameters).tree_
        dense = replace(table, X=table.X.toarray()).fit(**parameters).tree_
        for name in ("feature", "threshold", "missing_go_to_left", "value"):
            np.testing.assert_allclose(getattr(ours, name), getattr(dense, name), atol=1e-12)


@pytest.mark.parametrize("kind", ["RandomForest", "ExtraTrees"])
def test_sparse_trees_that_draw_features_grow_until_no_split_is_left(kind):
    for rng in seeded(3):
        table = sparse_table(rng, "gini", 150, 300)
        oracle = oracle_of(table, kind, n_estimators=1)
        for nodes, node, entries in oracle.walk():
            oracle.check_statistics(nodes, node, entries)
            if nodes.is_leaf[node] and oracle.may_split(nodes, node, entries):
                assert len(np.unique(np.nan_to_num(entries.X, nan=99), axis=0)) == 1
            elif not nodes.is_leaf[node] and kind == "RandomForest":
                best = oracle.best_gain(entries, nodes.feature[node])
                assert oracle.gain_of(nodes, node, entries) >= best - oracle.slack(entries)


def test_a_sparse_table_too_large_to_be_dense_fits_and_predicts():
    rng, n = np.random.default_rng(0), 100_000
    y = rng.integers(2, size=n)
    words = np.column_stack([rng.integers(2, n, size=(n, 3)), y]).ravel()
    X = sparse.csr_array((np.ones(4 * n), (np.arange(n).repeat(4), words)), (n, n))
    tree = sw.DecisionTreeClassifier().fit(X, y)
    assert tree.get_n_leaves() == 2
    assert (tree.predict(X) == y).all()


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("kind", ["DecisionTree", "RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_predictions_follow_monotonic_constraints(criterion, kind, missing):
    n_steps = 0
    for rng in seeded(5):
        table = random_table(rng, criterion, 150, 4, [4], rng.choice([0, 0.2]), n_classes=2)
        directions = [1, -1, 0, rng.integers(-1, 2), 0]
        size = {} if kind == "DecisionTree" else {"n_estimators": 2}
        model = table.fit(kind, monotonic_cst=directions, missing=missing, **size)
        for feature in np.flatnonzero(directions):
            grid = np.unique(np.nan_to_num(table.X[:, feature]))
            rows = table.X[:40].repeat(len(grid), axis=0)
            rows[:, feature] = np.tile(grid, 40)
            predicted = getattr(model, "predict_proba", model.predict)(rows)
            steps = np.diff(predicted.reshape(40, len(grid), -1)[..., -1]) * directions[feature]
            assert steps.min(initial=0) >= -1e-12
            n_steps += np.count_nonzero(steps > 1e-9)
    assert n_steps > 50


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_monotonic_stump_is_the_best_that_keeps_the_order(criterion):
    for rng in seeded(10):
        table = random_table(rng, criterion, 40, 1, n_classes=2)
        table.weight = rng.random(40)
        oracle = oracle_of(table, monotonic_cst=[1], max_depth=1)
        nodes, _, root = next(oracle.walk())
        splits = oracle.candidates(root.X[:, 0], 0)[:-1]
        rises = [
            oracle.value(root.scaled(split))[-1] >= oracle.value(root.scaled(1 - split))[-1]
            for split in splits
        ]
        best = oracle.gains(root, splits[rises]).max() if any(rises) else 0
        found = oracle.gain_of(nodes, 0, root) if len(nodes) > 1 else 0
        assert found == pytest.approx(max(best, 0), abs=1e-9)


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_best_first_growth_takes_the_largest_gain_each_time(criterion, missing):
    for rng in seeded(3):
        table = random_table(rng, criterion, 70, 3, [4], missing_share=0.2)
        table.weight = rng.random(70)
        oracle = oracle_of(table, missing=missing)
        gains, waiting, taken = {}, {0}, []
        for nodes, node, entries in oracle.walk():
            if not nodes.is_leaf[node]:
                gains[node] = oracle.gain_of(nodes, node, entries)
        while waiting & gains.keys() and len(taken) < 6:
            taken.append(max(waiting & gains.keys(), key=gains.get))
            waiting = waiting - {taken[-1]} | set(nodes.children(taken[-1]))
            tree = table.fit(missing=missing, max_leaf_nodes=len(taken) + 1).tree_
            weights = tree.weighted_n_node_samples[tree.feature < 0]
            np.testing.assert_allclose(np.sort(weights), np.sort(nodes.weight[list(waiting)]))
        assert (
            tree_bytes(table.fit(missing=missing, max_leaf_nodes=10_000))[0][2:5]
            == (tree_bytes(oracle.estimator)[0][2:5])
        )


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_random_cuts_keep_to_limits_and_lie_among_the_values(criterion, missing):
    for rng in seeded(6):
        table = random_table(rng, criterion, 60, 3, [6], missing_share=0.25)
        limits = random_limits(rng)
        oracle = oracle_of(table, splitter="random", missing=missing, **limits)
        for nodes, node, entries in oracle.walk():
            oracle.check_statistics(nodes, node, entries)
            if not nodes.is_leaf[node]:
                assert oracle.gain_of(nodes, node, entries) > -np.inf
            elif oracle.may_split(nodes, node, entries) and not limits and missing == "learn":
                same = len(np.unique(np.nan_to_num(entries.X, nan=99), axis=0)) == 1
                assert same or criterion == "poisson"


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_random_thresholds_are_uniform_in_value_not_in_rank(criterion):
    x = np.linspace(0, 1, 30)[:, None] ** 4
    forest = sw.ExtraTreesRegressor(400, criterion=criterion, max_depth=1, random_state=0)
    thresholds = [tree.tree_.threshold[0] for tree in forest.fit(x, x[:, 0])]
    assert stats.kstest(thresholds, "uniform").pvalue > 0.001


@pytest.mark.parametrize("criterion", CRITERIA[:4])
@pytest.mark.parametrize("n_categories", [12, 70, 400])
def test_many_categories_are_split_as_their_means_would_be(criterion, n_categories):
    """For one number to predict that is the best subset (Breiman et al. 1984)."""
    for rng in seeded(3):
        table = random_table(rng, criterion, 1000, 0, [n_categories], 0.1, n_classes=2)
        table.y = table.y + (criterion == "poisson")
        oracle = oracle_of(table, max_depth=2)
        for nodes, node, entries in oracle.walk():
            if not nodes.is_leaf[node]:
                category = np.unique(entries.X[:, 0], return_inverse=True)[1]
                weight = entries.weight
                means = np.bincount(category, weight * entries.y[:, 0]) / np.bincount(
                    category, weight
                )
                best = oracle.gains(
                    entries, 1 * (means[category] > np.unique(means)[:, None])
                ).max()
                assert oracle.gain_of(nodes, node, entries) >= best - oracle.slack(entries)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "absolute_error"])
def test_subsets_of_too_many_categories_to_try_come_close_to_the_best(criterion):
    shares = []
    for rng in seeded(8):
        table = random_table(rng, criterion, 120, 0, [12], n_classes=rng.choice([3, 6, 15]))
        table.weight = np.ones(120)
        table.y = table.y + (criterion == "absolute_error") * rng.random(120)
        oracle = oracle_of(table, max_depth=1)
        nodes, _, root = next(oracle.walk())
        shares.append(oracle.gain_of(nodes, 0, root) / oracle.best_gain(root, 0))
    assert min(shares) > 0.9
    assert np.mean(shares) > 0.98


def test_categories_whose_means_differ_by_little_beside_an_outlier_are_ordered_exactly():
    rng = np.random.default_rng(0)
    codes = np.arange(60.0)[:, None]
    y, weight = np.append(rng.permutation(59), 1e9), np.append(np.ones(59), 1e-20)
    tree = sw.DecisionTreeRegressor(categorical_features=[0], max_depth=1).fit(codes, y, weight)
    leaves = tree.apply(codes)[np.argsort(y)][:59]
    assert np.flatnonzero(np.diff(leaves)).tolist() in ([28], [29])


def test_hundreds_of_classes_are_split_exactly():
    table = random_table(np.random.default_rng(0), "gini", 700, 2, n_classes=300)
    assert oracle_of(table, max_depth=2).check_tree() == 3


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("limit", ["min_gain", "min_impurity_decrease"])
def test_growth_stops_exactly_where_the_gain_is_too_small(criterion, limit):
    for rng in seeded(2):
        table = random_table(rng, criterion, 60, 3, missing_share=0.1)
        table.weight = rng.random(60)
        least = table.fit(max_depth=1).tree_.impurity[0] / (8 if limit == "min_gain" else 40)
        oracle = oracle_of(table, **{limit: least})
        for nodes, node, entries in oracle.walk():
            weight = entries.weight.sum() if limit == "min_gain" else oracle.root_weight
            best = max(oracle.best_gain(entries, j) for j in range(3))
            assert nodes.is_leaf[node] == (best < least * weight)


@pytest.mark.parametrize("shape", ["subset", "one_vs_rest"])
def test_gain_ratio_keeps_the_random_categories_that_it_scored(shape):
    """With one feature there is nothing to choose, so it splits as entropy does."""
    X, y = np.repeat(np.arange(4), [30, 2, 2, 2])[:, None], np.arange(36) >= 30
    shared = {"splitter": "random", "categorical_features": [0], "categorical_split": shape}
    for seed in range(20):
        by_ratio, by_gain = (
            sw.DecisionTreeClassifier(
                criterion=criterion, max_depth=1, min_samples_leaf=3, random_state=seed, **shared
            ).fit(X, y)
            for criterion in ("gain_ratio", "entropy")
        )
        assert by_ratio.apply(X).tolist() == by_gain.apply(X).tolist()


@pytest.mark.parametrize("kind", ["DecisionTree", "RandomForest", "ExtraTrees"])
def test_monotonic_predictions_are_finite_under_decaying_weights(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 2))
    y = X[:, 0] + rng.normal(size=5000)
    options = {"n_estimators": 10, "bootstrap": False} if kind != "DecisionTree" else {}
    model = getattr(sw, kind + "Regressor")(monotonic_cst=[1, 0], random_state=0, **options)
    model.fit(X, y, 0.99 ** np.arange(5000))
    assert y.min() <= model.predict(X).min() and model.predict(X).max() <= y.max()
    assert (np.diff(model.predict(np.c_[np.linspace(-4, 4, 500), np.zeros(500)])) >= 0).all()


def test_a_blend_cannot_be_monotonic():
    with pytest.raises(ValueError, match="monotonic_cst cannot hold with missing='blend'"):
        sw.DecisionTreeRegressor(monotonic_cst=[1], missing="blend").fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("density", [0.07, 0.5, 1])
def test_a_sparse_table_that_is_packed_gives_the_forest_of_its_dense_form(density, monkeypatch):
    monkeypatch.setattr("sapwood._data.ranks.CELLS_PER_BLOCK", 500)
    table = random_table(np.random.default_rng(0), "gini", 300, 40, missing_share=0.1)
    table.X *= np.random.default_rng(1).random(table.X.shape) < density
    dense = table.fit("RandomForest", n_estimators=3)
    table.X = sparse.csr_array(table.X)
    assert tree_bytes(table.fit("RandomForest", n_estimators=3, n_jobs=2)) == tree_bytes(dense)


def test_memory_for_a_sparse_table_follows_its_stored_cells(monkeypatch):
    monkeypatch.setattr("sapwood._data.ranks.CELLS_PER_BLOCK", 2**14)
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.integers(1, 9, (5000, 1000)) * (rng.random((5000, 1000)) < 0.06) * 1.0)
    stump = sw.DecisionTreeClassifier(max_depth=1)
    tracemalloc.start()
    stump.fit(X, np.arange(5000) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * X.nnz  # As floats, the dense table alone takes 133 bytes for each.
