"""Local Dask clusters, and tables cut where a test wants."""

from contextlib import contextmanager
from itertools import pairwise

import pytest


@contextmanager
def local_client(processes, n_workers=2):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            processes=processes,
            host="127.0.0.1",
            protocol="tcp",
            memory_limit=None,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def cut(table, *bounds):
    """A pandas frame or series on Dask, with a partition starting at each of `bounds`."""
    ends = pairwise([0, *bounds, len(table)])
    return spread([table.iloc[start:stop] for start, stop in ends])


def spread(partitions):
    """The partitions keep their own types."""
    import dask
    import dask.dataframe as dd

    with dask.config.set({"dataframe.convert-string": False}):
        parts = [dask.delayed(part, traverse=False) for part in partitions]
        return dd.from_delayed(parts, meta=partitions[0].iloc[:0], verify_meta=False)


def bits(model):
    """All that a model predicts by."""
    fitted = model._fitted
    trees = [array.tobytes() for tree in fitted.trees for array in tree]
    classes = [(labels.dtype, labels.tolist()) for labels in fitted.target.classes]
    return fitted.schema.to_json(), classes, fitted.calibration, trees
