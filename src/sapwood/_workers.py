"""Spreading a forest's trees over the workers of joblib's active back end."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from contextlib import closing

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from ._core._watch import Stop
from ._growth import Nursery
from ._model import Tree
from ._sampling import Sampling
from ._threads import even_slices, thread_pool

# Work is counted in cells read at the roots. joblib looks for results every 10 ms, which would
# show in a fit of less than the second figure, so threads are then run directly.
WORK_PER_BATCH = 200_000
WORK_WORTH_JOBLIB = 100_000_000


def grow_forest(
    nursery: Nursery,
    seeds: list[int],
    sampling: Sampling,
    balanced: bool,
    n_jobs: int,
    verbose: bool,
) -> list[Tree]:
    with closing(_grow_batches(nursery, seeds, sampling, balanced, n_jobs)) as batches:
        trees: Iterable[Tree] = (tree for batch in batches for tree in batch)
        if verbose:
            from tqdm.auto import tqdm

            trees = tqdm(trees, "Growing", len(seeds), unit=" trees", leave=False)
        return list(trees)


def _grow_batches(
    nursery: Nursery, seeds: list[int], sampling: Sampling, balanced: bool, n_jobs: int
) -> Generator[list[Tree]]:
    backend, _ = get_active_backend(prefer="threads")
    is_local = n_jobs == 1 or getattr(backend, "supports_sharedmem", False)
    work = len(seeds) * nursery.table.n_rows * max(nursery.settings["max_features"], 8)
    n_batches = max(work // WORK_PER_BATCH, n_jobs) if is_local else 4 * n_jobs
    batches = [seeds[part] for part in even_slices(len(seeds), n_batches)]
    if is_local and n_jobs > 1 and work < WORK_WORTH_JOBLIB:
        with thread_pool(n_jobs) as (pool, stop):
            yield from pool.map(lambda b: nursery.grow_drawn(b, sampling, balanced, stop), batches)
        return
    stop = Stop()
    form = "generator" if backend.supports_return_generator else "list"
    try:
        yield from Parallel(n_jobs, prefer="threads", return_as=form, batch_size=1)(
            delayed(Nursery.grow_drawn)(nursery, batch, sampling, balanced, stop)
            for batch in batches
        )
    finally:
        stop.set()
