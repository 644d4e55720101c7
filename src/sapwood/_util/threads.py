"""Threads for work on shared arrays, which stops soon after Ctrl-C or an error."""

from __future__ import annotations

import mmap
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from sapwood._core.util.stop import Stop, Stopped

Item = TypeVar("Item")
Result = TypeVar("Result")

#: In bytes: a usual stack, and as much again.
ROOM_PER_THREAD = 16 << 20


def is_cluster(backend: Any) -> bool:
    """Whether a back end of joblib is Dask's."""
    return hasattr(backend, "client")


def count_threads(n_jobs: int | None) -> int:
    """What `n_jobs` stands for on this machine, under joblib's active configuration.

    The back end is not asked. It would count a cluster's workers or, inside a process of a pool,
    which may start no more processes, answer 1.
    """
    from joblib import cpu_count  # Predicting a few rows does without joblib.
    from joblib.parallel import SequentialBackend, get_active_backend

    backend, configured = get_active_backend()
    if isinstance(backend, SequentialBackend):
        return 1
    wanted = int(n_jobs or configured or 1)
    return wanted if wanted > 0 else max(int(cpu_count()) + 1 + wanted, 1)


@contextmanager
def thread_pool(n_threads: int) -> Iterator[tuple[ThreadPoolExecutor, Stop]]:
    """A pool, and the flag that tells its running tasks to give up when the block is left.

    Python raises RuntimeError if a thread's stack does not fit, and waits for ever if the stack
    fits but its first frame does not. So the room is first mapped, though never touched, and both
    become a MemoryError.
    """
    refusal = "There is no room for more threads. Free some memory, or lower n_jobs."
    try:
        mmap.mmap(-1, n_threads * ROOM_PER_THREAD).close()
    except OSError as error:
        raise MemoryError(refusal) from error
    pool, stop = ThreadPoolExecutor(n_threads), Stop()
    try:
        yield pool, stop
    except RuntimeError as error:
        if "can't start new thread" not in str(error):
            raise
        raise MemoryError(refusal) from error
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def wait_for(future: Future[Result]) -> Result:
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.1)  # Not every system lets Ctrl-C end an endless wait.
    return future.result()


def map_threads(
    function: Callable[[Item, Stop], Result], items: Iterable[Item], n_threads: int
) -> list[Result]:
    """The caller is one of the threads, so the work goes on while the others start.

    An error stops all items. Of several, that of the first item is raised.
    """
    listed = list(items)
    n_helpers = min(n_threads, len(listed)) - 1
    if n_helpers <= 0:
        stop = Stop()
        return [function(item, stop) for item in listed]
    waiting = deque(enumerate(listed))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        with suppress(IndexError):  # No item is left.
            while not errors:
                i, item = waiting.popleft()
                try:
                    results[i] = function(item, stop)
                except BaseException as error:
                    errors[i] = error
                    stop.set()

    with thread_pool(n_helpers) as (pool, stop):
        try:
            helpers = [pool.submit(work) for _ in range(n_helpers)]
            work()
            for helper in helpers:
                wait_for(helper)
        finally:
            waiting.clear()
    if errors:
        raise errors[min(errors, key=lambda i: (_urgency(errors[i]), i))]
    return [results[i] for i in range(len(listed))]


def _urgency(error: BaseException) -> int:
    """Ctrl-C comes before an error, and that before the ends that it brought about."""
    return 2 if isinstance(error, Stopped) else int(isinstance(error, Exception))


def even_slices(length: int, n_parts: int) -> list[slice]:
    """`range(length)` in at most `n_parts` slices of nearly one size."""
    n_parts = max(1, min(n_parts, length))
    return [slice(length * i // n_parts, length * (i + 1) // n_parts) for i in range(n_parts)]
