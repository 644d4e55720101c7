"""Messages for the user. They go to standard error, which leaves standard output to results."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_transcripts: list[list[str]] = []


@contextmanager
def transcript() -> Iterator[list[str]]:
    """The lines that are said within the block."""
    _transcripts.append([])
    try:
        yield _transcripts[-1]
    finally:
        _transcripts.pop()


def say(message: str) -> None:
    """Print one line. A control character from a file is shown, and not obeyed."""
    line = " ".join(message.splitlines())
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
