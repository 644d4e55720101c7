"""Warnings that point at the user's line."""

from __future__ import annotations

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the nearest frame outside this package, however deep in it the caller is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "sapwood":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
