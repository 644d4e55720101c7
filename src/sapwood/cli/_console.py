"""Messages for the user. They go to standard error, which leaves standard output to results."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence


def say(message: str) -> None:
    """Print one line. A control character from a file is shown, and not obeyed."""
    line = " ".join(message.splitlines())
    print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=sys.stderr)


def listed(items: Sequence[str], limit: int = 12) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def option(name: str, value: str) -> str:
    """An option as it can be pasted into a shell."""
    return f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
