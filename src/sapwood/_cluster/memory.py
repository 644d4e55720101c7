"""How many rows a worker can grow trees on, and how large a forest it can hold beside them."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

from distributed.system import MEMORY_LIMIT

from .survey import Survey

#: Dask pauses a worker at 80% of its limit, and kills it at 95%.
USABLE_SHARE = 0.75
#: Python with Dask, pandas, Arrow and scikit-learn, and the buffers of a shuffle.
IDLE_BYTES = 350e6
#: For each row: its weights, its place in the order and its draws; and then for each thread, a
#: tree while it grows, and on its way to the client.
BYTES_PER_ROW, BYTES_PER_ROW_AND_THREAD = 60, 250
#: A forest at work on out-of-bag rows takes this many times the bytes of its trees.
FOREST_AT_WORK = 1.5


class Worker(NamedTuple):
    usable_bytes: float
    n_threads: int


def find_workers(client: Any) -> list[Worker]:
    """Those without a limit share the memory of their machine."""
    client.wait_for_workers(1)
    found = list(client.run(_describe, on_error="ignore").values())
    unlimited = Counter(host for host, limit, _, _ in found if not limit)
    return [
        Worker(USABLE_SHARE * (limit or total / unlimited[host]) - IDLE_BYTES, n_threads)
        for host, limit, total, n_threads in found
    ] or find_workers(client)


def _describe(dask_worker: Any) -> tuple[str, int | None, int, int]:
    limit = dask_worker.memory_manager.memory_limit
    return dask_worker.ip, limit, MEMORY_LIMIT, dask_worker.state.nthreads


def count_fitting_rows(workers: list[Worker], survey: Survey, n_rows: int, is_tuned: bool) -> int:
    """All `n_rows` if every worker can hold them; otherwise the rows of a sample. The threads of a
    worker share a whole table, but each has a sample of its own."""
    cells, target = survey.cell_bytes, survey.target
    matrix = len(cells) * max(4, *cells)
    # A value is also in a piece, among the distinct values, and a key before and after packing.
    table = matrix + 3 * sum(cells) + 24 * target.n_outputs + BYTES_PER_ROW
    growth = BYTES_PER_ROW_AND_THREAD + 24 * (target.n_outputs - 1)
    if is_tuned:
        # It keeps its trees, and boosts on copies of the rows, with a score for each class.
        table += 2 * matrix + 4 * growth + 48 * min(target.width, 32)
    if all(n_rows * (table + w.n_threads * growth) <= w.usable_bytes for w in workers):
        return n_rows
    table += sum(cells)  # The next sample waits meanwhile.
    room = min(worker.usable_bytes / worker.n_threads for worker in workers)
    # Under IDLE_BYTES nothing is sure to fit, but a table of a few megabytes makes no difference.
    return min(int(max(room, IDLE_BYTES / 20) / (table + growth)), n_rows)


def find_room_for_trees(workers: list[Worker], survey: Survey, n_rows: int) -> float:
    """The bytes of trees that every worker can hold beside the whole table and its ranks."""
    table = n_rows * (2 * sum(survey.cell_bytes) + BYTES_PER_ROW)
    room = min(worker.usable_bytes for worker in workers) - table
    return max(room, IDLE_BYTES / 20) / FOREST_AT_WORK
