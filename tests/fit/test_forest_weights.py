"""Weights move a forest's predictions, and leave every row an out-of-bag estimate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn import ensemble
from sklearn.base import clone

import sapwood as sw

from oracles.random_tables import tree_bytes

N = 600
RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(N, 4)), RNG.normal(size=(3000, 4))
NUMBER = X[:, 0] + RNG.normal(0, 1.5, N)
LABEL = (NUMBER > 1.2) * 1
HEAVY = np.where(LABEL, 10.0, 1.0)
WAYS = [{}, {"max_samples": 0.3}, {"bootstrap": False, "max_samples": 0.5}]


def counts(forest):
    return np.array([np.bincount(rows, minlength=N) for rows in forest.estimators_samples_])


@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreesClassifier"])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 10}])
def test_class_weights_act_as_in_scikit_learn(name, class_weight):
    options = {"bootstrap": True, "class_weight": class_weight, "random_state": 0}
    own, peer = (getattr(m, name)(**options).fit(X, LABEL) for m in (sw, ensemble))
    plain = clone(own).set_params(class_weight=None).fit(X, LABEL)
    assert own.predict(NEW).mean() == pytest.approx(peer.predict(NEW).mean(), abs=0.03)
    assert own.predict(NEW).mean() > 1.5 * plain.predict(NEW).mean()


@pytest.mark.parametrize("options", WAYS)
@pytest.mark.parametrize("groups", [None, np.arange(N) // 10])
def test_weights_move_a_regression_towards_the_heavy_rows(options, groups):
    forest = sw.RandomForestRegressor(30, random_state=0, **options)
    plain = forest.fit(X, NUMBER, groups=groups).predict(NEW).mean()
    assert forest.fit(X, NUMBER, HEAVY, groups=groups).predict(NEW).mean() > plain + 0.4


@pytest.mark.parametrize("options", WAYS)
@pytest.mark.parametrize("groups", [None, np.arange(N) // 10])
def test_a_weight_is_spent_once(options, groups):
    forest = sw.RandomForestRegressor(200, min_samples_split=N + 1, random_state=0, **options)
    root = forest.fit(X, NUMBER, HEAVY, groups=groups).predict(X[:1])
    assert_allclose(root, np.average(NUMBER, weights=HEAVY), atol=0.08)


def test_rows_are_drawn_in_proportion_to_their_weights():
    weight = np.arange(N) % 4 + 1.0
    drawn = counts(
        sw.RandomForestRegressor(200, max_depth=1, random_state=0).fit(X, NUMBER, weight)
    )
    assert set(drawn.sum(axis=1)) == {N}
    by_weight = np.bincount(np.arange(N) % 4, drawn.sum(axis=0))
    assert_allclose(by_weight / by_weight.sum(), [0.1, 0.2, 0.3, 0.4], atol=0.004)
    assert chisquare((drawn[:, weight == 1] > 0).sum(axis=0)).pvalue > 0.001


@pytest.mark.parametrize("options", [*WAYS, {"bootstrap": "balanced"}])
@pytest.mark.parametrize(
    "weight",
    [
        HEAVY**3 * (1 + np.arange(N) % 2),
        0.9 ** np.arange(N),
        np.r_[1e30, np.ones(N - 1)],
        np.logspace(-200, 0, N),
    ],
)
def test_ten_trees_leave_every_row_out(options, weight):
    forest = sw.RandomForestClassifier(10, oob_score=True, random_state=0, **options)
    forest.fit(X, LABEL, weight)
    assert not np.isnan(forest.oob_decision_function_[weight > weight.min()]).any()


@pytest.mark.parametrize("options", [*WAYS, {"bootstrap": "balanced"}])
@pytest.mark.parametrize("groups", [None, np.arange(N) // 5 * 2 + LABEL])
def test_neither_the_scale_of_weights_nor_threads_nor_a_file_change_a_bit(
    options, groups, tmp_path
):
    weight = np.random.default_rng(1).integers(0, 513, N)
    forest = sw.RandomForestClassifier(12, random_state=0, **options)
    trees = tree_bytes(forest.fit(X, LABEL, weight, groups=groups))
    for scale in 0.1, 1e-40, 7e200:
        other = clone(forest).set_params(n_jobs=2).fit(X, LABEL, weight * scale, groups=groups)
        assert tree_bytes(other) == trees
    other.set_params(n_estimators=5, warm_start=False).fit(X, LABEL, weight, groups=groups)
    other.save(tmp_path / "model")
    loaded = sw.load(tmp_path / "model").set_params(n_estimators=12, warm_start=True)
    assert tree_bytes(loaded.fit(X, LABEL, weight, groups=groups)) == trees
    assert_array_equal(counts(loaded), counts(forest))
    assert not counts(loaded)[:, weight == 0].any()


def test_a_file_spends_a_byte_a_row_on_class_weights(tmp_path):
    sizes = []
    for class_weight in None, "balanced":
        forest = sw.RandomForestClassifier(1, max_depth=1, class_weight=class_weight)
        forest.fit(X, LABEL).save(tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert N < sizes[1] - sizes[0] < N + 200


def test_permutation_importance_weighs_rows_as_asked_though_heavy_ones_are_seldom_out():
    """The first column decides the heavy rows' target, and the second the light rows'."""
    is_heavy = np.arange(N) % 4 == 0
    table = np.c_[X[:, :2] > 0, is_heavy] * 1.0
    y, weight = np.where(is_heavy, table[:, 0], table[:, 1]), np.where(is_heavy, 9.0, 1.0)
    forest = sw.RandomForestRegressor(random_state=0).fit(table, y, weight)
    first, second, _ = forest.oob_permutation_importance(table, y, weight).importances_mean
    assert first / second == pytest.approx(3, rel=0.2)
