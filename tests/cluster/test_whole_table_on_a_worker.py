"""A Dask collection that fits in a worker gives the forest of a local fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier

import sapwood as sw

from oracles.clusters import bits, cut, spread

pytestmark = pytest.mark.usefixtures("client")
WEIGHT = pd.Series(np.random.default_rng(1).integers(0, 4, 900)).mask(np.arange(900) < 100, 0)


@pytest.mark.parametrize(
    ("forest", "arguments"),
    [
        (
            sw.RandomForestClassifier(6, oob_score=True, class_weight="balanced"),
            {"sample_weight": WEIGHT},
        ),
        (sw.RandomForestClassifier(6, class_weight={"bad": 1, "good": 0, "rare": 9}), {}),
        (sw.RandomForestClassifier(6, bootstrap="balanced"), {"sample_weight": 2.0}),
        (sw.RandomForestClassifier(6, ccp_alpha="oob"), {"groups": "town"}),
        (sw.RandomForestClassifier(6, pruning="reduced_error"), {"groups": WEIGHT + 0.5}),
        (sw.RandomForestRegressor(6, oob_score=True), {"time": "opened"}),
        (sw.ExtraTreesRegressor(6, quantiles=True, monotonic_cst={"income": 1}), {}),
        (sw.TunedForestClassifier(effort=0.05), {"groups": "age"}),
        (sw.TunedForestRegressor(effort=0.05, quantiles=True), {"sample_weight": WEIGHT}),
    ],
)
def test_the_model_and_all_fitted_attributes(loans, forest, arguments):
    X, y = loans[0], loans[1 if is_classifier(forest) else 2]
    local = clone(forest).set_params(random_state=0).fit(X, y, **arguments)
    arguments = {k: cut(v, 500) if isinstance(v, pd.Series) else v for k, v in arguments.items()}
    remote = clone(local).fit(cut(X, 0, 90, 90, 871), cut(y, 300, 600, 900), **arguments)
    assert bits(remote) == bits(local)
    assert pickle.loads(pickle.dumps(remote)).rows_per_sample_ == 900
    del remote.rows_per_sample_
    assert remote.__getstate__()["_model"] == local.__getstate__()["_model"]


def test_several_outputs_and_validation_rows(loans):
    X, y = loans[0], pd.DataFrame({"grade": loans[1], "high": loans[2] > 0})
    forest = sw.RandomForestClassifier(3, pruning="pre", random_state=0)
    held = {"X_val": X[::9], "y_val": y[::9]}
    assert bits(clone(forest).fit(cut(X, 400), cut(y, 9), **held)) == bits(forest.fit(X, y, **held))
    with pytest.raises(ValueError, match="Pass them in memory"):
        forest.fit(cut(X), y, X_val=cut(X), y_val=y)


def test_warm_start_learns_new_categories_and_knows_its_rows(loans):
    X, _, y = loans
    local, remote = (sw.RandomForestRegressor(2, warm_start=True, random_state=0) for _ in "ab")
    local.fit(X[:500], y[:500]).set_params(n_estimators=4).fit(X, y)
    remote.fit(cut(X[:500], 9), y[:500]).set_params(n_estimators=4).fit(cut(X, 880), y)
    assert bits(remote) == bits(local)

    remote = clone(local).fit(cut(X, 9), y).set_params(n_estimators=8, oob_score=True)
    assert remote.fit(cut(X, 500), y).oob_score_ == clone(remote).fit(X, y).oob_score_
    with pytest.raises(ValueError, match="these rows, their order or their targets differ"):
        remote.set_params(n_estimators=9).fit(cut(X[::-1], 9), y[::-1])


def test_x_and_y_of_one_join_stay_in_step(tmp_path):
    import dask.dataframe as dd

    rng = np.random.default_rng(0)
    left = pd.DataFrame(rng.random((400, 9))).add_prefix("x").assign(key=range(400))
    right = pd.DataFrame({"key": left.key, "y": left.x0 > 0.5}).sample(frac=1, random_state=0)
    dd.from_pandas(left, 6).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path).merge(dd.from_pandas(right, 2), on="key", broadcast=False)
    forest = sw.RandomForestClassifier(5, random_state=0).fit(table.drop(columns="y"), table.y)
    assert_array_equal(forest.predict(left.assign(x0=left.x0.round())), left.x0 > 0.5)

    X = table.drop(columns="y")
    for y in table.y.values, np.zeros(400):
        for method in forest.fit, forest.score:
            with pytest.raises(ValueError, match="X and y do not come from the same join"):
                method(X, y)
    table = table.persist()
    assert forest.score(table, table.y.values) > 0.95


@pytest.mark.parametrize("read", [["x0", "x1", "y"], slice(None)], ids=["narrow", "wide"])
def test_the_rows_of_a_random_split_are_those_that_dask_computes(read, tmp_path):
    """Dask merges the files of a narrow read, and then draws other rows."""
    import dask.dataframe as dd

    table = pd.DataFrame(np.random.default_rng(0).random((200, 9))).add_prefix("x")
    dd.from_pandas(table.assign(y=table.index), 6).to_parquet(tmp_path)
    whole = dd.read_parquet(tmp_path)
    train, _ = (whole[read] if isinstance(read, list) else whole).random_split([0.5, 0.5], 0)
    forest = sw.RandomForestRegressor(1, bootstrap=False).fit(train[["x0"]], train.y)
    assert_array_equal(np.sort(forest._fitted.trees[0].values.ravel()), train.compute().y)
    X, y = (dd.read_parquet(tmp_path, columns=c) for c in (list(table), "y"))
    assert forest.fit(X, y).score(table, table.index) == 1


def test_rows_whose_indexes_differ_are_not_matched_in_silence(loans):
    import dask.dataframe as dd

    X, y = (table.sample(frac=1, random_state=0) for table in loans[:2])
    forest = sw.RandomForestClassifier(1)
    with pytest.raises(ValueError, match="X and y have different indexes"):
        forest.fit(dd.from_pandas(X, 2), y)  # That sorts X.
    with pytest.warns(UserWarning, match="X and y have different indexes"):
        forest.fit(cut(X.reset_index(drop=True)), y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (cut(X, 9), cut(y[1:], 9)), "X has 900 rows, but y has 899"),
        (lambda X, y: (cut(X[:0], 0), y[:0]), "X has no rows"),
        (lambda X, y: (cut(X, 9), None), "requires y to be passed"),
        (lambda X, y: (cut(X, 9), X.income), "Unknown label type: continuous"),
        (
            lambda X, y: (cut(X, 800), y.mask(y == "rare")),
            r"missing value in 2 of its rows, first in row 98.*partition of rows 800 to 899",
        ),
        (
            lambda X, y: (cut(X.assign(debt=X.debt.fillna(np.inf)), 800), y),
            r"infinity in row 70 of column 'debt'.*partition of rows 800 to 899",
        ),
        (lambda X, y: (spread([X[:9].drop(columns="age"), X[9:]]), y), "Only some partitions"),
        (lambda X, y: (spread([X[:9], X[9:].drop(columns="age")]), y), "X lacks columns.*'age'"),
    ],
)
def test_bad_input_is_refused(loans, change, message):
    with pytest.raises(ValueError, match=message):
        sw.RandomForestClassifier(2).fit(*change(*loans[:2]))


def test_partitions_that_change_between_passes_are_refused(loans, tmp_path):
    X, _, y = loans

    def shrink(part):
        is_first = not (tmp_path / "read").exists()
        (tmp_path / "read").touch()
        return part if is_first else part[1:]

    shrinking = cut(X).map_partitions(shrink, meta=X[:0])
    with pytest.raises(ValueError, match="when it is read again"):
        sw.RandomForestRegressor(2).fit(shrinking, y)


def test_what_needs_all_rows_on_one_machine_says_so(loans):
    X, y, _ = loans
    with pytest.raises(TypeError, match=r"C45Classifier is one tree.*Dask collection"):
        sw.C45Classifier().fit(cut(X), cut(y))
    forest = sw.RandomForestClassifier(2).fit(X, cut(y, 9))
    with pytest.raises(TypeError, match="X is a Dask Delayed"):
        forest.fit(cut(X).to_delayed()[0], y)
    for call in forest.apply, forest.shap_values, lambda X: sw.compare(X, cut(y)):
        with pytest.raises(TypeError, match="needs all rows on one machine"):
            call(cut(X))


@pytest.mark.parametrize("option", [{"oob_score": True}, {"quantiles": True}, {"ccp_alpha": "oob"}])
def test_a_forest_that_no_worker_could_gather_is_refused(loans, option, monkeypatch):
    """Each tree takes about 30 kB, and the worker has 1 MB for them and the table."""
    from sapwood._cluster import memory

    monkeypatch.setattr(memory, "IDLE_BYTES", 0)
    monkeypatch.setattr("sapwood._cluster.job.find_workers", lambda _: [memory.Worker(1e6, 1)])
    X, y = cut(loans[0], 9), loans[2]
    forest = sw.RandomForestRegressor(40, random_state=0, **option)
    with pytest.raises(ValueError, match=f"{next(iter(option))}.* all trees on one worker.* 1 MB"):
        forest.fit(X, y)
    for change in {"n_estimators": 10}, {"min_samples_leaf": 9}, {"rows_per_sample": 900}:
        assert clone(forest).set_params(**change).fit(X, y).rows_per_sample_ == 900
    assert len(sw.RandomForestRegressor(40).fit(X, y)) == 40
