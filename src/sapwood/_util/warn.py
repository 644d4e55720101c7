"""Warnings that point at the user's line."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Receiver = Callable[[str, type[Warning]], object]
_receiver: ContextVar[Receiver | None] = ContextVar("receiver", default=None)


@contextmanager
def warnings_to(receive: Receiver | None) -> Iterator[None]:
    """Hand over what `warn` is given in this thread. `catch_warnings` would act on all threads."""
    token = _receiver.set(receive)
    try:
        yield
    finally:
        _receiver.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the nearest frame outside this package, however deep in it the caller is."""
    if receive := _receiver.get():
        receive(message, category)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "sapwood":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
