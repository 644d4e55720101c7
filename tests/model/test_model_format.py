"""Models and values come back from their bytes exactly, and wrong bytes are refused."""

import datetime as dt
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest
from sklearn.utils import Bunch

from sapwood._model.format.container import seal, unseal
from sapwood._model.format.models import read_model, write_model
from sapwood._model.format.trees import pack, unpack
from sapwood._model.format.values import Reader, Writer
from sapwood._model.recode import withhold

from oracles.random_trees import TARGETS, random_model


def round_trip(value, write=lambda v, w: w.encode(v), read=lambda d, r: r.decode(d)):
    writer = Writer()
    with unseal(seal(write(value, writer), writer.chunks), "It") as (document, arrays):
        return read(document, Reader(arrays)), len(arrays)


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 10**30, -0.0, float("inf"), "西瓜", b"\0\xff", Decimal("1.10")),
        *(
            dt.date(2020, 1, 2),
            dt.datetime(2020, 1, 2, tzinfo=dt.UTC),
            dt.time(3),
            dt.timedelta(-1, 5),
        ),
        *([1, (2.0, "a")], {1: "a", "1": None}, {"array": 1}, Bunch(a=np.arange(3.0))),
        *(np.float32(0.1), np.int8(-3), np.True_, np.str_("a"), np.datetime64("2020-01")),
        *(np.array(["a", "西瓜"]), np.array([b"ab"]), np.array([True]), np.array([3], "m8[ms]")),
        *(np.array(["a", 1, (2, 3)], object), np.array(["a"], "T"), np.empty((0, 3))),
        np.arange(6).reshape(2, 3).T,
    ],
    ids=repr,
)
def test_a_value_keeps_its_type(value):
    found, _ = round_trip(value)
    assert type(found) is type(value)
    assert repr(found) == repr(value)


@pytest.mark.parametrize(
    ("last", "dtype", "bytes_an_item"),
    [
        (255, "f8", 1),
        (256, "i8", 2),
        (2**32 - 1, "f8", 4),
        (2**32 + 1, "f8", 8),
        (2**64 - 1, "u8", 8),
        (-1, "i8", 8),
        (-0.0, "f8", 4),
        (0.5, "f8", 4),
        (np.nan, "f8", 4),
        (0.1, "f8", 8),
        (1e300, "f8", 8),
        (1.5, "f2", 2),
    ],
)
def test_an_array_is_narrowed_only_without_loss(last, dtype, bytes_an_item):
    array = np.array([1] * 99 + [last], dtype)
    found, size = round_trip(array)
    assert (found.dtype, found.tobytes()) == (array.dtype, array.tobytes())
    assert size == 100 * bytes_an_item


@pytest.mark.parametrize("n_splits", [0, 1, 60])
@pytest.mark.parametrize("target", TARGETS)
def test_trees_in_any_node_order_come_back_bit_for_bit(target, n_splits, monkeypatch):
    monkeypatch.setattr("sapwood._model.format.trees.GROUP_NODES", 200)
    model = random_model(np.random.default_rng(0), TARGETS[target], "blend", 5, n_splits)
    found, _ = round_trip(model, write_model, read_model)
    assert (found.schema, found.missing) == (withhold(model).schema, "blend")
    for ours, theirs in zip(found.trees, model.trees, strict=True):
        assert [(a.dtype, a.tobytes()) for a in ours] == [(a.dtype, a.tobytes()) for a in theirs]


@pytest.mark.parametrize(
    ("column", "item", "value", "fault"),
    [
        ("tests", 0, 1 + 8 * 5, "column that the model does not have"),
        ("tests", 0, 0, "leaves and weights"),
        ("thresholds", 0, np.nan, "does not fit its column"),
        ("rules", slice(None), 5, "does not fit its column"),
        ("levels", -1, 70, "does not fit its column"),
        ("levels", 1, 0, "does not fit its column"),
        ("links", 0, 0, "link is wrong"),
        ("links", -1, 1000, "link is wrong"),
        ("links", 1, 1, "link is wrong"),
        ("leaf_weight", 0, -1, "out of range"),
        ("leaf_weight", slice(None), 0, "has no rows"),
        ("leaf_rows", 0, np.inf, "out of range"),
        ("leaf_rows", slice(None), 0, "has no rows"),
        ("leaf_weight", 0, 1e308, "out of range"),
        ("leaf_classes", 0, 2**32 - 1, "classes are missing"),
        ("classes", 0, 3, "class that the model does not have"),
        ("values", 0, 0.3, "do not add up to 1"),
        ("values", 0, np.nan, "out of range"),
        ("lengths", 0, 2**40, "do not add up to the length"),
    ],
)
def test_a_wrong_index_or_statistic_is_refused(column, item, value, fault):
    model = random_model(np.random.default_rng(0), TARGETS["classes"], n_trees=1, n_splits=30)
    (group,) = pack(model.trees)
    group[column][item] = value
    with pytest.raises(ValueError, match=fault):
        list(unpack(group, model.target, model.schema.n_categories))


def test_nodes_that_no_walk_reaches_are_refused():
    model = random_model(np.random.default_rng(0), TARGETS["regression"], n_trees=1, n_splits=1)
    (group,) = pack(model.trees)
    assert "links" not in group
    group["tests"] = group["tests"][::-1].copy()
    with pytest.raises(ValueError, match="do not form a tree"):
        list(unpack(group, model.target, model.schema.n_categories))


def test_a_target_that_does_not_fit_the_leaves_is_refused():
    model = random_model(np.random.default_rng(0), TARGETS["regression"])
    wide = replace(model, target=replace(model.target, n_outputs=2**40))
    with pytest.raises(ValueError, match="It is damaged: a tree's values"):
        round_trip(wide, write_model, read_model)
