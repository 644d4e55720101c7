"""The `sapwood` command. Nothing heavy is imported until the arguments have been read.

A file passes through `_sheet` (cells under a header), `_spellings` (what a cell's text can mean),
`_columns` (the type of a column) and `_tables` (X and y).
"""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Sequence

from ._arguments import build_parser
from ._console import say


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = build_parser().parse_args(argv)
    try:
        from . import _commands

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            getattr(_commands, arguments.command)(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # As under `| head`. Python flushes once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("Out of memory. Try fewer rows, or a smaller model with --set.")
    except (ValueError, TypeError) as error:
        return _fail(str(error))
    return 0


def _fail(message: str) -> int:
    say(f"sapwood: error: {message}")
    return 1
