"""On real worker processes: what is sent where, and what a lost worker costs."""

import os
import pickle
from contextlib import suppress

import pytest
from numpy.testing import assert_array_equal

import sapwood as sw

from oracles.clusters import bits, cut, local_client

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with local_client(processes=True) as client:
        yield client


def fit(loans, **options):
    forest = sw.RandomForestClassifier(4, random_state=0, **options)
    return forest.fit(cut(loans[0], 200, 400, 600), cut(loans[1], 450))


@pytest.fixture(scope="module")
def undisturbed(client, loans):
    return bits(fit(loans, rows_per_sample=450))


def test_neither_the_client_nor_the_scheduler_sees_a_row(client, loans, monkeypatch):
    """They share this process, so no rows of any form may be unpacked in it."""
    from sapwood._cluster.tasks import Parcel

    seen, unpack = [], Parcel.__setstate__
    monkeypatch.setattr(Parcel, "__setstate__", lambda *a: seen.append(a[1]) or unpack(*a))
    local = sw.RandomForestClassifier(4, random_state=0).fit(*loans[:2])
    assert bits(fit(loans)) == bits(local)
    fit(loans, rows_per_sample=450)
    value = loans[0].income[5].tobytes()
    assert seen and value not in pickle.dumps(seen)


def test_the_model_is_sent_once_to_each_worker(client, loans):
    def watch(dask_worker):
        from sapwood._cluster.prediction import Served

        def count(self, state, unpack=Served.__setstate__):
            dask_worker.n_models += 1
            unpack(self, state)

        dask_worker.n_models, Served.__setstate__ = 0, count

    X, y, _ = loans
    forest = sw.RandomForestClassifier(8, random_state=0).fit(X, y)
    client.run(watch)
    lazy = forest.predict(cut(X, *range(50, 900, 50)))
    for _ in range(2):
        assert_array_equal(lazy.compute(), forest.predict(X))
    assert max(client.run(lambda dask_worker: dask_worker.n_models).values()) == 1


@pytest.mark.parametrize("stage", ["shuffle-transfer", "sapwood-grow"])
def test_a_worker_that_is_killed_costs_only_time(client, loans, undisturbed, stage, tmp_path):
    class Doom(distributed.WorkerPlugin):
        """The first worker to begin its second task of the stage is killed."""

        n_begun = 0

        def transition(self, key, start, finish, **_):
            self.n_begun += finish == "executing" and stage in str(key)
            if self.n_begun == 2:
                with suppress(FileExistsError):
                    (tmp_path / "killed").touch(exist_ok=False)
                    os._exit(1)

    client.register_plugin(Doom(), name="doom")
    assert bits(fit(loans, rows_per_sample=450)) == undisturbed
    assert (tmp_path / "killed").exists()
