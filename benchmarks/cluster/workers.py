"""A cluster on this machine, and what its processes use."""

import logging
import os
import resource
import signal
import sys
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

from distributed import Client, LocalCluster, WorkerPlugin
from distributed.comm.tcp import TCP


class Usage(NamedTuple):
    """Of one process, so far."""

    pid: int
    cpu_seconds: float
    bytes_sent: int
    peak_bytes: int


@contextmanager
def start(n_workers, limit, n_threads=1):
    """The scheduler runs in this process, and so counts as part of the client."""
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=n_threads,
            memory_limit=int(limit),
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(_prepare)
        _prepare()
        yield client


def _prepare():
    """Import what a fit needs, so that no measure pays for it, and count the bytes sent."""
    import sapwood._cluster.forest
    import sapwood.forest  # noqa: F401

    if not hasattr(TCP, "bytes_sent"):
        TCP.bytes_sent, write = 0, TCP.write

        async def count(*arguments, **options):
            n_bytes = await write(*arguments, **options)
            TCP.bytes_sent += n_bytes
            return n_bytes

        TCP.write = count


def _usage():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    unit = 1 if sys.platform == "darwin" else 1024
    return Usage(os.getpid(), time.process_time(), getattr(TCP, "bytes_sent", 0), peak * unit)


def usage(client):
    """That of this process, and then that of each worker."""
    return [_usage(), *client.run(_usage).values()]


class Doom(WorkerPlugin):
    """The first worker to begin so many tasks of a stage kills itself, and leaves a `mark`."""

    def __init__(self, stage, n_tasks, mark):
        self.stage, self.n_left, self.mark = stage, n_tasks, mark

    def transition(self, key, start, finish, **_):
        self.n_left -= finish == "executing" and self.stage in str(key)
        if not self.n_left:
            with suppress(FileExistsError):
                self.mark.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
