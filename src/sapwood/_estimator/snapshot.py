"""Each public method sees one fit from its start to its end, whatever other threads do.

`fit` gives an estimator a new `__dict__`, and leaves the old one as it was. So a twin that shares
the `__dict__` of the moment keeps that fit, and methods run on such a twin.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from inspect import isfunction
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)

#: Methods that Python or a notebook calls.
_HOOKS = ("__getstate__", "__getitem__", "__iter__", "_repr_mimebundle_")


def on_snapshots(cls: Class) -> Class:
    """Make all that the class defines for its users run on a snapshot, but `fit` and setters."""
    for name, member in list(vars(cls).items()):
        if name == "fit" or (name.startswith("_") and name not in _HOOKS):
            continue
        if isinstance(member, property) and member.fget:
            setattr(cls, name, member.getter(_on_snapshot(member.fget)))
        elif isfunction(member):
            setattr(cls, name, _on_snapshot(member))
    return cls


def _on_snapshot(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def run(self: Any, /, *arguments: Any, **options: Any) -> Any:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__
        return method(twin, *arguments, **options)

    return run
