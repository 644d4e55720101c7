"""A forest grown by other processes has the bits of a local one."""

import os
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import eye_array
from sklearn.model_selection import cross_val_score

import sapwood as sw
from sapwood._fit.growth import TreeBuilder
from sapwood._util.threads import count_threads

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(600, 4))).add_prefix("x")
y = (X.x0 + X.x1 + rng.normal(size=600) > 1).to_numpy()
X = X.assign(x2=X.x2.mask(X.x3 > 1), town=rng.choice(list("abcdef"), 600))
WEIGHT = rng.integers(0, 3, 600)


def grow(n_jobs=None):
    """Every tree's bytes, and what was worked out from them."""
    forest = sw.RandomForestClassifier(
        40, oob_score=True, class_weight="balanced_subsample", random_state=0, n_jobs=n_jobs
    ).fit(X, y, WEIGHT)
    trees = [array.tobytes() for tree in forest._fitted.trees for array in tree]
    return trees, forest.oob_score_, forest.predict_proba(X).tobytes()


@pytest.fixture(scope="module")
def local():
    return grow()


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "memory_limit": None}
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(processes=True, **options, **quiet) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def small_batches(monkeypatch):
    """So that even this small forest is worth threads."""
    monkeypatch.setattr("sapwood._fit.backends.WORK_PER_BATCH", 1)
    monkeypatch.setattr("sapwood._fit.backends.WORK_WORTH_JOBLIB", 0)


@pytest.mark.parametrize("threshold", [0, 10**18], ids=["joblib", "direct"])
def test_threads(local, small_batches, threshold, monkeypatch):
    monkeypatch.setattr("sapwood._fit.backends.WORK_WORTH_JOBLIB", threshold)
    assert grow(3) == local
    with joblib.parallel_config(n_jobs=2):
        assert count_threads(None) == 2
        assert grow() == local


def test_threads_go_through_joblib_and_never_wait_for_its_polling(
    local, small_batches, monkeypatch
):
    calls, naps, call = [], [], joblib.Parallel.__call__
    monkeypatch.setattr(joblib.Parallel, "__call__", lambda *a: calls.append(a[0]) or call(*a))
    monkeypatch.setattr("joblib.parallel.time.sleep", naps.append)
    assert grow(2) == local
    assert ([parallel.n_jobs for parallel in calls], naps) == ([2], [])


def test_threads_of_the_users_own_back_end_are_used(local, small_batches):
    class Counting(joblib.parallel.ThreadingBackend):
        n_tasks = 0

        def submit(self, func, callback=None):
            self.n_tasks += 1
            return super().submit(func, callback)

    backend = Counting()
    with joblib.parallel_config(backend):
        assert grow(2) == local
    assert backend.n_tasks >= 2


def test_loky_is_sent_the_table_once_for_each_process(local, monkeypatch):
    sent, pack = [], TreeBuilder.__getstate__
    monkeypatch.setattr(TreeBuilder, "__getstate__", lambda self: sent.append(1) or pack(self))
    with joblib.parallel_config(backend="loky"):
        assert grow(2) == local
    assert len(sent) == 2


def buffers_of(value):
    buffers = []
    return pickle.dumps(value, 5, buffer_callback=buffers.append), buffers


@pytest.mark.parametrize("matrix", [np.eye(60), eye_array(60, format="csr")])
def test_arrays_that_arrive_at_odd_addresses_are_moved(matrix, monkeypatch):
    """As Dask delivers them. To read them there is undefined behaviour in C."""
    sent, grow_drawn = [], TreeBuilder.grow_drawn
    monkeypatch.setattr(TreeBuilder, "grow_drawn", lambda *a: sent.append(a[0]) or grow_drawn(*a))
    forest = sw.RandomForestRegressor(1).fit(matrix, np.arange(60.0))
    for value in sent[0], forest._fitted.trees[0]:
        message, buffers = buffers_of(value)
        odd = [np.frombuffer(b"x" + bytes(b.raw()), np.uint8)[1:] for b in buffers]
        found = [b.raw() for b in buffers_of(pickle.loads(message, buffers=odd))[1]]
        assert set(map(bytes, found)) == set(map(bytes, odd))
        assert {np.asarray(b).ctypes.data % 8 for b in found if b.nbytes} == {0}


def test_dask_sends_the_table_to_each_worker_once(client, local):
    def watch(dask_worker):
        import time

        seen = dask_worker.seen = {"tables": 0, "trees": 0}
        set_state, grow_drawn = TreeBuilder.__setstate__, TreeBuilder.grow_drawn

        def unpack(self, state):
            seen["tables"] += 1
            set_state(self, state)

        def count(self, bagging, seeds, *arguments):
            seen["trees"] += len(seeds)
            time.sleep(0.05)  # One worker must not be done before the other has the table.
            return grow_drawn(self, bagging, seeds, *arguments)

        TreeBuilder.__setstate__, TreeBuilder.grow_drawn = unpack, count

    client.run(watch)
    with joblib.parallel_config(backend="dask"):
        assert grow() == local
        assert grow(1) == local  # stays on this machine
    seen = client.run(lambda dask_worker: dask_worker.seen).values()
    assert [worker["tables"] for worker in seen] == [1, 1]
    assert sum(worker["trees"] for worker in seen) == 40
    assert all(worker["trees"] for worker in seen)


def test_threads_follow_this_machine_and_not_the_cluster(client, monkeypatch):
    monkeypatch.setattr(client, "ncores", lambda: {"large": 5000})
    with joblib.parallel_config(backend="dask"):
        assert [count_threads(n) for n in (None, -1, 3)] == [1, joblib.cpu_count(), 3]


def test_forests_within_a_cross_validation_on_the_cluster(client):
    forest = sw.RandomForestClassifier(8, random_state=0)
    with joblib.parallel_config(backend="dask"):
        scores = cross_val_score(forest, X, y, cv=3, error_score="raise")
    assert_array_equal(scores, cross_val_score(forest, X, y, cv=3))


def test_dask_tells_models_with_equal_parameters_apart(client):
    models = [sw.DecisionTreeClassifier().fit(X, target) for target in (y, ~y)]
    futures = [client.submit(pickle.dumps, model) for model in models]
    assert_array_equal([pickle.loads(f.result()).predict(X) for f in futures], [y, ~y])


@pytest.mark.parametrize("n_victims", [1, 2])
def test_workers_die_during_the_fit(client, local, n_victims, tmp_path):
    """Each victim dies in its first batch. With two, no copy of the table is left."""

    def doom():
        def die(*arguments):
            (tmp_path / str(os.getpid())).touch()
            os._exit(1)

        TreeBuilder.grow_drawn = die

    client.wait_for_workers(2)
    client.run(doom, workers=list(client.nthreads())[:n_victims])
    with joblib.parallel_config(backend="dask"):
        assert grow() == local
    assert len(list(tmp_path.iterdir())) == n_victims
