"""Every node's split scores as well as exhaustive search, however the engine searches."""

import numpy as np
import pytest

from sapwood._core import builds
from sapwood._fit import settings

from oracles.naive_splits import Oracle
from oracles.random_tables import CRITERIA, Table, random_limits, random_table, seeded, tree_bytes

STRATEGIES = {
    "default": {},
    "sorted": {"max_slots": 0},
    "two slots": {"compare_limit": 0, "count_limit": 0, "min_slots": 2, "max_slots": 2},
    "four slots": {"compare_limit": 0, "count_limit": 0, "min_slots": 4, "max_slots": 4},
    "many slots": {"compare_limit": 0, "count_limit": 0, "min_slots": 70, "max_slots": 70},
    "direct": {"compare_limit": 0, "count_limit": 0, "min_slots": 512, "max_slots": 4096},
    "counted": {"compare_limit": 0, "count_limit": 128},
    "compared": {"compare_limit": 128},
}


def fit_by_every_strategy(table, **parameters):
    """One estimator for each distinct model that the strategies give."""
    found = {}
    for name, tuning in STRATEGIES.items():
        with pytest.MonkeyPatch.context() as patch:
            for key, value in tuning.items():
                patch.setitem(settings.TUNING, key, value)
            estimator = table.fit(**parameters)
        found.setdefault(str(tree_bytes(estimator)), (name, estimator))
    return dict(found.values())


def check_exact(table, **parameters):
    """Return the number of splits checked."""
    n_splits = 0
    for name, estimator in fit_by_every_strategy(table, **parameters).items():
        try:
            n_splits = Oracle(estimator, table.X, table.y, table.weight).check_tree()
        except AssertionError as error:
            error.add_note(f"strategy {name}, {parameters}")
            raise
    return n_splits


@pytest.mark.parametrize("missing_share", [0, 0.25])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_small_tables(criterion, missing_share):
    n_splits = 0
    for rng in seeded(14):
        table = random_table(
            rng, criterion, rng.integers(2, 50), rng.integers(1, 6), missing_share=missing_share
        )
        n_splits += check_exact(table, **random_limits(rng))
    assert n_splits > 50


@pytest.mark.parametrize("criterion", CRITERIA)
def test_tables_with_more_rows_than_a_tile_and_more_columns_than_lanes(criterion):
    for rng in seeded(3):
        table = random_table(rng, criterion, rng.integers(130, 300), 11, missing_share=0.1)
        assert check_exact(table, **random_limits(rng) | {"max_depth": 3})


@pytest.mark.parametrize("criterion", CRITERIA[:4])
def test_strategies_choose_the_same_tests_on_large_tables(criterion):
    for rng in seeded(3):
        table = random_table(rng, criterion, 5000, 10, missing_share=0.1)
        table.weight = np.ceil(table.weight) % 5
        trees = fit_by_every_strategy(table, **random_limits(rng))
        assert list(trees) == ["default"]


@pytest.mark.parametrize("n_outputs", [2, 5, 6, 60, 61])
@pytest.mark.parametrize("criterion", CRITERIA[:3])
def test_strategies_choose_the_same_tests_for_several_outputs(criterion, n_outputs):
    for rng in seeded(2):
        table = random_table(rng, criterion, 500, 9, missing_share=0.1, n_outputs=n_outputs)
        table.weight = np.ceil(table.weight) % 5
        trees = fit_by_every_strategy(table, **random_limits(rng) | {"max_depth": 5})
        assert list(trees) == ["default"]


@pytest.mark.parametrize("n_rows, n_columns", [(300, 8), (300, 25), (9000, 100), (70_000, 16)])
def test_rows_of_every_length_are_read_alike_in_every_build(n_rows, n_columns, monkeypatch):
    """Rows of up to 16 bytes, of up to 32 and of more, in tables that fit in cache or do not."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    table = Table(X, (X.sum(axis=1) > 0) * 1, np.ones(n_rows), [], "gini")
    with monkeypatch.context() as patch:
        patch.setitem(settings.TUNING, "max_slots", 0)
        swept = tree_bytes(table.fit(max_depth=3))
    for build in builds.BUILDS:
        monkeypatch.setattr(builds, "CHOSEN", build)
        assert tree_bytes(table.fit(max_depth=3)) == swept


@pytest.mark.parametrize("total", [2**31 - 1, 2**31, 2**33])
def test_whole_weights_whose_sum_may_not_fit_an_integer(total):
    rng = np.random.default_rng(0)
    X, y = rng.integers(6, size=(120, 3)) * 1.0, rng.integers(2, size=120)
    weight = rng.multinomial(total, [0.9] + [0.1 / 119] * 119) * 1.0
    assert check_exact(Table(X, y, weight, [], "gini"), max_depth=3) > 3


@pytest.mark.parametrize("shape", ["subset", "multiway", "one_vs_rest"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_categories(criterion, shape):
    n_splits = 0
    for rng in seeded(8):
        categories = rng.integers(2, 6 if criterion == "absolute_error" else 10, size=2)
        table = random_table(rng, criterion, 60, rng.integers(2), categories, rng.choice([0, 0.2]))
        n_splits += check_exact(table, categorical_split=shape, **random_limits(rng))
    assert n_splits > 10


@pytest.mark.parametrize("criterion", CRITERIA)
def test_fractional_rows(criterion):
    n_splits = 0
    for rng in seeded(8):
        table = random_table(rng, criterion, 40, 3, [5], missing_share=0.3)
        shape = rng.choice(["subset", "one_vs_rest"])
        limits = random_limits(rng)
        n_splits += check_exact(table, missing="fractional", categorical_split=shape, **limits)
    assert n_splits > 30


@pytest.mark.parametrize("criterion", CRITERIA)
def test_several_outputs(criterion):
    n_splits = 0
    for rng in seeded(6):
        table = random_table(rng, criterion, 45, 3, [5], 0.15, n_outputs=rng.integers(2, 5))
        n_splits += check_exact(table, **random_limits(rng))
    assert n_splits > 30


@pytest.mark.parametrize("criterion", CRITERIA)
def test_trees_of_a_forest_are_exact_on_the_rows_that_they_drew(criterion):
    for rng in seeded(3):
        table = random_table(rng, criterion, 60, 9, missing_share=0.1)
        limits = random_limits(rng) | {"max_depth": 4}
        assert check_exact(table, kind="RandomForest", n_estimators=1, max_features=None, **limits)


@pytest.mark.parametrize("kind", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("criterion", CRITERIA[:4])
def test_every_build_of_the_scan_grows_the_same_bits(criterion, kind, monkeypatch):
    for rng in seeded(5):
        table = random_table(rng, criterion, 1200, 11, [4, 30], missing_share=0.1)
        parameters = random_limits(rng) | {"max_features": int(rng.integers(1, 14))}
        models = []
        for build in builds.BUILDS:
            monkeypatch.setattr(builds, "CHOSEN", build)
            assert builds.chosen_build("split.scan").__name__.endswith(f"scan{build}")
            models.append(tree_bytes(table.fit(kind, n_estimators=2, **parameters)))
        assert all(model == models[0] for model in models)


@pytest.mark.parametrize("limits", [{}, {"min_samples_leaf": 2}])
@pytest.mark.parametrize("n_classes", [63, 64, 65, 128])
def test_many_classes_fill_the_largest_table(n_classes, limits):
    """Each key has a slot, as many as fit. A build with bounds checks sees any that does not."""
    rng = np.random.default_rng(0)
    n_keys = 16384 // (n_classes + bool(limits))
    X = rng.integers(n_keys, size=(4000, 2)) * 1.0
    table = Table(X, rng.integers(n_classes, size=4000), np.ones(4000), [], "gini")
    assert check_exact(table, max_depth=1, **limits) == 1
