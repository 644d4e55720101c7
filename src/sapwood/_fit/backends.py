"""Spreading a forest's trees over the workers of joblib's active back end."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any

from joblib import Parallel, ParallelBackendBase, delayed, effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend

from sapwood._core.util.stop import Stop
from sapwood._model.model import Tree
from sapwood._util.progress import progress
from sapwood._util.threads import (
    count_threads,
    even_slices,
    is_cluster,
    map_threads,
    thread_pool,
    wait_for,
)

from .bagging import Bagging
from .growth import TreeBuilder

#: In cells read at the roots. On less, threads would spend their time waiting for the GIL.
WORK_PER_BATCH = 200_000
#: About a tenth of a second, so that a progress bar still moves.
MOST_WORK_PER_BATCH = 8_000_000
#: A call of joblib.Parallel takes 0.2 ms, which was 8% of a fit of 455,000 cells and 3% of one of
#: 1,400,000. Under this many, about 4 ms, the threads are run directly.
WORK_WORTH_JOBLIB = 600_000
#: Small batches keep unequal machines busy, and little is lost with a worker.
BATCHES_PER_CLUSTER_THREAD = 4

#: From seeds to trees. It holds the table.
Grow = Callable[[list[int], Stop], list[Tree]]
Batches = Generator[list[Tree], None, None]


def grow_forest(
    builder: TreeBuilder,
    seeds: list[int],
    bagging: Bagging,
    n_jobs: int | None,
    verbose: bool,
) -> list[Tree]:
    """A tree for each seed, in order."""
    grow = partial(_grow_drawn, builder, bagging)
    backend, _ = get_active_backend(prefer="threads")
    if is_cluster(backend) and n_jobs != 1:
        batches = _on_cluster(grow, seeds, backend)
    else:
        work = len(seeds) * builder.table.n_rows * max(builder.settings["max_features"], 8)
        n_workers = count_threads(n_jobs) if _shares_memory(backend) else effective_n_jobs(n_jobs)
        batches = _on_this_machine(grow, seeds, backend, n_workers, work)
    trees: list[Tree] = []
    with closing(batches), progress(verbose, "Growing", len(seeds), "trees") as advance:
        for batch in batches:
            trees += batch
            advance(len(batch))
    return trees


def _grow_drawn(builder: TreeBuilder, bagging: Bagging, seeds: list[int], stop: Stop) -> list[Tree]:
    return builder.grow_drawn(bagging, seeds, stop)


def _shares_memory(backend: Any) -> bool:
    return getattr(backend, "supports_sharedmem", False)


def _split(seeds: list[int], n_batches: int) -> list[list[int]]:
    return [seeds[part] for part in even_slices(len(seeds), n_batches)]


def _taper(seeds: list[int], n_threads: int, work: int) -> list[list[int]]:
    """Each batch costs a turn of joblib with the GIL, so the first are large. The last are small,
    so that the threads end together."""
    per_tree = max(work, 1) / max(len(seeds), 1)
    fewest = max(min(int(WORK_PER_BATCH / per_tree), len(seeds) // n_threads), 1)
    batches, start = [], 0
    while start < len(seeds):
        size = min((len(seeds) - start) // (2 * n_threads), int(MOST_WORK_PER_BATCH / per_tree))
        batches.append(seeds[start : start + max(size, fewest)])
        start += len(batches[-1])
    return batches


class _PromptThreads(ParallelBackendBase):
    """A back end of joblib that waits for each result on a pool of threads.

    joblib's own threads are asked for results every 10 ms, which is longer than a small fit takes.
    """

    supports_return_generator = supports_sharedmem = uses_threads = True

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        super().__init__(nesting_level=0)
        self.pool = pool

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[], None]) -> Future[Any]:
        def run() -> Any:
            result = func()
            callback()  # before the result is out, or joblib would sleep until it has been called
            return result

        return self.pool.submit(run)

    def retrieve_result(self, out: Future[Any], timeout: float | None = None) -> Any:
        return wait_for(out)


def _on_this_machine(grow: Grow, seeds: list[int], backend: Any, n_jobs: int, work: int) -> Batches:
    on_threads = n_jobs == 1 or _shares_memory(backend)
    # A process is sent the table with each batch, so it gets only one.
    batches = _taper(seeds, n_jobs, work) if on_threads else _split(seeds, n_jobs)
    if n_jobs == 1 or (on_threads and work < WORK_PER_BATCH):
        stop = Stop()
        yield from (grow(batch, stop) for batch in batches)
        return
    if type(backend) is ThreadingBackend and work < WORK_WORTH_JOBLIB:
        yield from map_threads(grow, batches, n_jobs)
        return
    with thread_pool(n_jobs) as (pool, stop):  # The pool starts no thread until it is used.
        if type(backend) is ThreadingBackend:
            backend = _PromptThreads(pool)
        form = "generator" if backend.supports_return_generator else "list"
        parallel = Parallel(n_jobs, backend, return_as=form, batch_size=1, pre_dispatch="all")
        yield from parallel(delayed(grow)(batch, stop) for batch in batches)


def _on_cluster(grow: Grow, seeds: list[int], backend: Any) -> Batches:
    """The table is the result of a task, which Dask copies once to each worker that needs it.

    joblib would scatter it instead, and scattered data is lost with the workers that hold it.
    """
    client, options = backend.client, backend.submit_kwargs | {"pure": False}
    batches = _split(seeds, BATCHES_PER_CLUSTER_THREAD * backend.effective_n_jobs(-1))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(_hold_table, grow, **options)
    futures = client.map(_grow_batch, batches, grow=shared, **options)
    try:
        # If this fit is itself a task, it gives up its thread while it waits.
        with backend.retrieval_context():
            while futures:
                yield futures[0].result()
                del futures[0]  # The cluster may now forget these trees.
    finally:
        client.cancel([shared, *futures])


def _hold_table(grow: Grow) -> Grow:
    return grow


def _grow_batch(seeds: list[int], grow: Grow) -> list[Tree]:
    return grow(seeds, Stop())
