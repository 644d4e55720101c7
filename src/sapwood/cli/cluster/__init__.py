"""`--scheduler`: workers read the slices of Parquet files, with the code that reads one file."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

#: Seconds to wait for a Dask scheduler to answer, and then for a worker.
SCHEDULER_TIMEOUT = 10


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Within the block, the client of the cluster at `address` is active."""
    try:
        import dask.dataframe  # noqa: F401
        from distributed import Client, KilledWorker
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'sapwood[dask]'.") from None
    try:
        with Client(address, timeout=SCHEDULER_TIMEOUT) as client:
            try:
                client.wait_for_workers(1, SCHEDULER_TIMEOUT)
            except TimeoutError:
                raise RuntimeError("It has no workers.") from None
            yield client
    except (ImportError, RuntimeError, CancelledError, KilledWorker) as error:
        raise ValueError(
            f"The cluster at {address} failed. It needs workers with memory enough, and this "
            f"release of sapwood on them and on the scheduler. It said: {error}"
        ) from error
