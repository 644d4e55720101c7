"""Ctrl-C, a lack of memory, many threads and many fits."""

import _thread
import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import sapwood as sw
from sapwood._core.util.stop import Stop, Stopped

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 5))
y = X[:, 0] + rng.normal(size=300)

on_plain_linux = pytest.mark.skipif(
    sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="needs Linux's account of memory, without a sanitizer",
)


def chain(n_rows):
    """Each split takes off one row, so the work is the square of the rows."""
    return np.arange(float(n_rows))[:, None], np.arange(n_rows) % 2


def interrupt(call):
    """The calls take hours if they are not stopped."""
    before = set(threading.enumerate())
    timer = threading.Timer(0.5, _thread.interrupt_main)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            call()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


@pytest.mark.parametrize("n_jobs", [1, 2])
class TestCtrlC:
    @pytest.mark.parametrize("n_trees", [0, 2, 100])
    def test_fit(self, n_jobs, n_trees):
        model = sw.RandomForestClassifier(n_trees, bootstrap=False, n_jobs=n_jobs)
        model = model if n_trees else sw.DecisionTreeClassifier(n_jobs=n_jobs)
        interrupt(lambda: model.fit(*chain(1_000_000)))
        assert not hasattr(model, "classes_")

    def test_predict(self, n_jobs):
        forest = sw.RandomForestClassifier(1, bootstrap=False, n_jobs=n_jobs).fit(*chain(2000))
        forest.estimators_ *= 5000
        interrupt(lambda: forest.predict(np.resize(np.arange(2000.0), (1_000_000, 1))))
        assert forest.predict([[7.0]]) == 1


@pytest.mark.parametrize("method", ["predict", "shap_values", "predict_quantiles"])
def test_work_in_many_short_steps_still_sees_that_it_should_stop(method, monkeypatch):
    forest = sw.RandomForestRegressor(2, max_depth=2, missing="fractional", quantiles=True)
    forest.fit(X, y)
    stop = Stop()
    stop.set()
    monkeypatch.setattr("sapwood._util.threads.Stop", lambda: stop)
    monkeypatch.setattr("sapwood._model.prediction.Stop", lambda: stop)
    with pytest.raises(Stopped):
        getattr(forest, method)(X[:3], *[0.5] * (method == "predict_quantiles"))


@on_plain_linux
def test_running_out_of_memory_raises_memory_error():
    script = """
import os, resource
import numpy as np
import sapwood as sw

X = np.random.default_rng(0).normal(size=(100_000, 2))
model = sw.ExtraTreesRegressor(2).fit(X[:50], X[:50, 0])
wanted, hard = model.predict(X[:50]), resource.getrlimit(resource.RLIMIT_AS)[1]
model.set_params(n_estimators=10_000)
for n_jobs, spare in [(1, 1), (1, 4), (1, 10), (1, 20), (1, 40), (2, 10)]:
    used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.setrlimit(resource.RLIMIT_AS, (used + (spare << 20), hard))
    try:
        model.set_params(n_jobs=n_jobs).fit(X, X[:, 0])
    except MemoryError:
        print("refused")
    resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
    assert (model.predict(X[:50]) == wanted).all()
"""
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout.split()) == (0, ["refused"] * 6), result.stderr


@pytest.mark.parametrize("threshold", [0, 10**18], ids=["joblib", "direct"])
@pytest.mark.parametrize("step", ["_fit.growth.TreeBuilder.grow", "_fit.forest.score_out_of_bag"])
def test_a_fit_that_fails_late_leaves_the_last_one(step, threshold, monkeypatch):
    def fail(*arguments):
        raise MemoryError

    forest = sw.RandomForestRegressor(5, oob_score=True, warm_start=True, n_jobs=2).fit(X, y)
    wanted, score = forest.predict(X), forest.oob_score_
    monkeypatch.setattr("sapwood._fit.backends.WORK_PER_BATCH", 1)
    monkeypatch.setattr("sapwood._fit.backends.WORK_WORTH_JOBLIB", threshold)
    monkeypatch.setattr(f"sapwood.{step}", fail)
    with pytest.raises(MemoryError):
        forest.set_params(n_estimators=9).fit(X, y)
    assert_array_equal(forest.predict(X), wanted)
    assert (forest.oob_score_, len(forest.estimators_samples_)) == (score, 5)


@pytest.mark.parametrize("missing", ["learn", "fractional"])
def test_many_threads_predict_on_one_model(missing):
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 1, np.nan, X[:, 1])})
    frame["c"] = np.where(X[:, 2] > 0, "up", "down")
    alone, shared = (
        sw.RandomForestRegressor(80, missing=missing, max_depth=5, n_jobs=n, random_state=0)
        for n in (1, 2)
    )
    wanted, start = alone.fit(frame, y).predict(frame), threading.Barrier(8)
    shared.fit(frame, y)  # Its first predictions, which fill its caches, come all at once.

    def serve(offset):
        start.wait()
        for row in range(offset, 80, 8):
            assert_array_equal(shared.predict(frame[row:]), wanted[row:])
            assert shared.predict(frame.iloc[row].to_dict()) == wanted[row]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(serve, range(8)))


@on_plain_linux
def test_a_thousand_fits_leak_nothing():
    incomplete = np.where(X > 1.5, np.nan, X.round(1))[:150]
    models = [
        sw.RandomForestRegressor(2, n_jobs=2, quantiles=True, max_leaf_nodes=50),
        sw.ExtraTreesClassifier(2, categorical_features=[4]),
        sw.DecisionTreeRegressor(criterion="absolute_error", ccp_alpha=0.001),
        sw.C45Classifier(),
    ]

    def run(n_rounds):
        for model in models * n_rounds:
            model.fit(incomplete, y[:150].round()).predict(incomplete)
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE"), sys.getallocatedblocks()

    threads = set(threading.enumerate())
    resident, objects = np.diff([run(n) for n in (25, 50, 50, 50, 50, 50)], axis=0).T
    # A leak grows in every stretch. The allocator's own steps, of up to a huge page, are rare.
    assert 5 * np.median(resident) < 1 << 20
    assert objects.sum() < 500
    assert set(threading.enumerate()) <= threads


def test_no_room_is_asked_for_threads_that_have_no_work():
    X = np.random.default_rng(0).normal(size=(50, 3))
    forest = sw.RandomForestRegressor(3, random_state=0).fit(X, X[:, 0])
    expected = forest.shap_values(X[:4])
    assert (forest.set_params(n_jobs=2**40).shap_values(X[:4]) == expected).all()
