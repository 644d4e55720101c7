"""Messages for the user. They go to standard error, which leaves standard output to results."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_transcripts: list[list[str]] = []
_held_back: ContextVar[list[str] | None] = ContextVar("held_back", default=None)


@contextmanager
def transcript() -> Iterator[list[str]]:
    """The lines that are said within the block."""
    _transcripts.append([])
    try:
        yield _transcripts[-1]
    finally:
        _transcripts.pop()


@contextmanager
def held_back() -> Iterator[list[str]]:
    """The lines that this thread would say within the block. They are not printed."""
    lines: list[str] = []
    token = _held_back.set(lines)
    try:
        yield lines
    finally:
        _held_back.reset(token)


def say(message: str) -> None:
    """Print one line. A control character from a file is shown, and not obeyed."""
    line = " ".join(message.splitlines())
    if (held := _held_back.get()) is not None:
        held.append(line)
        return
    for lines in _transcripts:
        lines.append(line.strip())
    print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=sys.stderr)


def listed(items: Sequence[str], limit: int = 12) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def option(name: str, value: str) -> str:
    """An option as it can be pasted into a shell."""
    return f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
