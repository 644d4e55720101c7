"""A value means the same in any container, alone or in a batch, and beside missing values.

The oracle is each value's place in `VALUES`: no part of sapwood says what is expected.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import sapwood as sw
from sapwood._data.schema import Schema

from oracles.containers import COLUMNS, TABLES, VALUES, pick

SEEDS = range(40)
every_column = pytest.mark.parametrize("hold", COLUMNS, ids=lambda hold: hold.__name__)


def draw(rng, kinds, n_rows, missing_share):
    """Places in VALUES, with -1 for a missing value, and the table that they stand for."""
    places = np.column_stack([rng.integers(len(VALUES[kind]), size=n_rows) for kind in kinds])
    places[rng.random(places.shape) < missing_share] = -1
    table = {
        kind: [None if i < 0 else VALUES[kind][i] for i in column]
        for kind, column in zip(kinds, places.T, strict=True)
    }
    return places, table


def learn_all_values(kinds, categorical):
    """A schema, and for each column the floats of its values, then NaN."""
    padded = {kind: [*VALUES[kind], *[None] * (6 - len(VALUES[kind]))] for kind in kinds}
    schema, matrix = Schema.learn(padded, list(kinds) if categorical else None)
    return schema, matrix


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize("kind", VALUES)
def test_values_stay_apart_and_quantities_in_order(kind, categorical):
    _, matrix = learn_all_values([kind], categorical)
    known = matrix[: len(VALUES[kind]), 0]
    assert len(set(known)) == len(known)
    assert np.isnan(matrix[len(known) :]).all()
    assert categorical or (np.diff(known) > 0).all()


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_a_value_is_encoded_alike_whatever_holds_or_surrounds_it(make, seeds=range(150)):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        kinds = rng.choice(list(VALUES), pick(rng, [1, 2, 2, 3, 6]), replace=False).tolist()
        schema, floats = learn_all_values(kinds, categorical=rng.random() < 0.3)
        places, table = draw(rng, kinds, pick(rng, [1, 1, 2, 9]), pick(rng, [0, 0.3]))
        expected = np.take_along_axis(floats, places, axis=0)
        X = make(rng, table)
        assert_array_equal(schema.encode(X), expected, f"seed {seed}: {kinds}")
        if isinstance(X, list) and isinstance(X[0], dict):
            assert_array_equal(schema.encode(X[0]), expected[:1], f"seed {seed}: {kinds}")


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_the_same_is_learnt_from_any_container(make, seeds=SEEDS):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        kinds = rng.choice(list(VALUES), 3, replace=False).tolist()
        _, table = draw(rng, kinds, 15, pick(rng, [0, 0.3]))
        schema, matrix = Schema.learn(make(rng, table))
        # A type can declare that numbers or times are categories.
        declared = [j for j, column in enumerate(schema.columns) if column.kind == "category"]
        expected, floats = Schema.learn(table, declared)
        assert_array_equal(matrix, floats, f"seed {seed}: {kinds}")
        for ours, theirs in zip(schema.columns, expected.columns, strict=True):
            assert (ours.categories, ours.origin) == (theirs.categories, theirs.origin), seed
            assert ours.zoned == theirs.zoned


LABELS = ["integer", "wide", "flag", "text", "date", "stamp", "span"]


@every_column
@pytest.mark.parametrize("kind", LABELS)
def test_classes_are_learnt_and_scored_from_any_container(kind, hold):
    rng = np.random.default_rng(0)
    places, table = draw(rng, [kind], 20, 0)
    tree = sw.DecisionTreeClassifier().fit(places, hold(rng, kind, table[kind]))
    assert_array_equal(tree.predict_proba(places).argmax(axis=1), places[:, 0])
    shifted, weight = np.roll(places, 1), rng.integers(1, 9, 20)
    expected = np.average((shifted == places)[:, 0], weights=weight)
    for other in COLUMNS:
        assert tree.score(shifted, other(rng, kind, table[kind]), weight) == expected, other


@every_column
def test_numbers_and_weights_are_read_from_any_container(hold):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, weight = (
            rng.integers(4, size=(30, 1)),
            [pick(rng, VALUES["integer"][1:]) for _ in range(30)],
        )
        kind = pick(rng, ["integer", "money", "flag"])
        y = draw(rng, [kind], 30, 0)[1][kind]
        plain = np.array(y, float), np.array(weight, float)
        held = hold(rng, kind, y), hold(rng, "integer", weight)
        expected = sw.DecisionTreeRegressor().fit(X, *plain)
        assert_array_equal(sw.DecisionTreeRegressor().fit(X, *held).predict(X), expected.predict(X))
        assert expected.score(X, *held) == expected.score(X, *plain)


@every_column
@pytest.mark.parametrize("kind", [*LABELS, "float", "months", "whole bins"])
def test_a_missing_target_is_refused_in_any_container(kind, hold):
    first, second = VALUES[kind][:2]
    is_extension = hold.__name__ == "as_scalars" and kind in ("months", "whole bins")
    if is_extension and pa.__version__.startswith("17."):
        pytest.skip("pyarrow 17 cannot make an array from a list of extension scalars")
    for seed in range(4):
        y = hold(np.random.default_rng(seed), kind, [first, None, None, second])
        with pytest.raises(ValueError, match="missing value in 2 of its rows, first in row 1"):
            sw.DecisionTreeClassifier().fit(np.eye(4), y)


@every_column
def test_a_missing_weight_is_refused_in_any_container(hold):
    for seed in range(6):
        weight = hold(np.random.default_rng(seed), "integer", [1, None, 7])
        with pytest.raises(ValueError, match="sample_weight must"):
            sw.DecisionTreeRegressor().fit(np.eye(3), [1, 2, 3], weight)


@pytest.mark.parametrize("name", ["pandas", "polars", "arrow"])
def test_each_output_keeps_its_type(name):
    rng = np.random.default_rng(0)
    places, table = draw(rng, ["wide", "flag", "text"], 30, 0)
    y = TABLES[name](rng, table)
    tree = sw.DecisionTreeClassifier().fit(places, y)
    assert [labels.tolist() for labels in tree.classes_] == [VALUES[kind] for kind in table]
    assert tree.score(places, y) == tree.score(places, pd.DataFrame(table)) == 1
