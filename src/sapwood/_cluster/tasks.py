"""What all work on a cluster shares: the client, large values, folding and collecting."""

from __future__ import annotations

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import reduce
from typing import Any, Generic, TypeVar
from uuid import uuid4

import distributed
from dask import delayed

from sapwood._util.arrays import realign
from sapwood._util.progress import Advance
from sapwood._util.warn import warn, warnings_to

Value = TypeVar("Value")

#: How many answers one task joins.
FAN_IN = 8


class Parcel(Generic[Value]):
    """A value that Dask neither searches for tasks nor takes apart, and whose size it knows. It
    decides by the size what to spill, and whether a task is worth moving."""

    def __init__(self, value: Value) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        buffers: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(self.value, 5, buffer_callback=buffers.append)
        return len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)

    def __getstate__(self) -> dict[str, Any]:
        return {"value": self.value}  # without what a subclass has cached

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.value = realign(state["value"])


def active_client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError(
            "X is a Dask collection, and no Dask client is active. Start one with "
            "distributed.Client(), or pass X.compute() if that fits in memory."
        ) from None


def send(client: Any, parcel: Parcel[Any]) -> Any:
    """A future that Dask copies once to each worker that needs it. It is the result of a task, and
    not scattered, so that it outlives the workers that hold it."""
    with sending_large_values():
        return client.submit(_keep, parcel, key=f"sapwood-model-{uuid4().hex}")


def _keep(parcel: Parcel[Value]) -> Parcel[Value]:
    return parcel


@contextmanager
def sending_large_values() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def shared(function: Callable[..., Any]) -> Any:
    """A function that many tasks `call`. With all that it holds, it is in the graph once, and goes
    to each worker once."""
    return delayed(function, traverse=False)


def call(function: Any, *arguments: Any, name: str) -> Any:
    """A task that calls a function, which may be `shared`. Its warnings go to the client."""
    return delayed(_call)(function, *arguments, dask_key_name=f"sapwood-{name}-{uuid4().hex}")


def _call(function: Callable[..., Value], *arguments: Any) -> Value:
    with forwarding_warnings():
        return function(*arguments)


def forwarding_warnings() -> AbstractContextManager[None]:
    return warnings_to(_forward)


def _forward(message: str, category: type[Warning]) -> None:
    try:
        distributed.get_worker()
    except ValueError:  # One of Dask's local schedulers runs the task.
        with warnings_to(None):
            warn(message, category)
    else:
        distributed.warn(message, category)


@contextmanager
def explained(place: str) -> Iterator[None]:
    """Add to a refusal which rows it is about."""
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{error} ({place})") from error


def fold(answers: Sequence[Any], join: Callable[[Value, Value], Value]) -> Value:
    """Compute delayed parcels, and join their values on the workers, in order."""
    join_all = shared(lambda *parcels: Parcel(reduce(join, (p.value for p in parcels))))
    while len(answers) > 1:
        runs = (answers[i : i + FAN_IN] for i in range(0, len(answers), FAN_IN))
        answers = [call(join_all, *run, name="join") for run in runs]
    return answers[0].compute(optimize_graph=False).value  # type: ignore[no-any-return]


def collect(futures: list[Any], advance: Advance, release: bool = True) -> list[Any]:
    """The values of parcels, each fetched as soon as it is ready. With `release` the cluster then
    forgets it, so that a forest never piles up there."""
    values = {}
    for future in distributed.as_completed(futures):
        values[future.key] = future.result().value
        if release:
            future.release()
        advance()
    return [values[future.key] for future in futures]


@contextmanager
def running(client: Any, tasks: list[Any]) -> Iterator[list[Any]]:
    """The futures of delayed tasks. Whatever is left of them is cancelled when the block ends."""
    futures = client.compute(tasks, optimize_graph=False)
    try:
        yield futures
    except distributed.KilledWorker as error:
        error.add_note("If the workers ran out of memory, lower rows_per_sample.")
        raise
    finally:
        client.cancel(futures)
