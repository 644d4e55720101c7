"""The `sapwood` command. Nothing heavy is imported until the arguments have been read."""

from __future__ import annotations

import gc
import io
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module

from ._arguments import build_parser
from ._console import say
from ._supervisor import OUT_OF_MEMORY, supervise


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return the exit status. Given `argv`, it runs in the caller's process."""
    _prepare_output()
    try:
        options = build_parser().parse_args(argv)
    except SystemExit:
        if status := _guard(lambda: None):  # --help may have failed to write.
            return status
        raise
    options.arguments = list(sys.argv[1:] if argv is None else argv)
    if argv is not None:
        return _guard(partial(_run, options))
    # Imports make objects that last. Searching them for cycles, then and at exit, only costs time.
    gc.set_threshold(100_000)
    status = supervise(partial(_guard, partial(_run, options)), getattr(options, "output", None))
    gc.freeze()
    return status


def _prepare_output() -> None:
    if sys.stdout is None:
        # It was closed. A stream that cannot be written makes each write fail, and not vanish.
        sys.stdout = open(os.open(os.devnull, os.O_RDONLY), "w")  # noqa: SIM115
    elif isinstance(getattr(sys.stdout, "buffer", None), io.FileIO):
        # Unbuffered, a write that the disk cuts short raises no error.
        sys.stdout = open(sys.stdout.fileno(), "w", closefd=False)  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def _run(options: Namespace) -> None:
    said = set()

    def say_once(message: object, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            say(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = say_once
        import_module(f"{__name__}.commands.{options.command}").run(options)


def _guard(work: Callable[[], None]) -> int:
    """Do the work and write out its results. Whatever goes wrong becomes a line and a status."""
    try:
        work()
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As under `| head`.
        _abandon_output()
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail(OUT_OF_MEMORY)
    except (ValueError, TypeError) as error:
        return _fail(str(error))
    except BaseException as error:
        # polars' errors, of which a panic is no Exception, are known without importing it.
        if not type(error).__module__.startswith(("polars", "pyo3")):
            raise
        return _fail(f"polars failed: {error}")
    return 0


def _fail(message: str) -> int:
    try:
        sys.stdout.flush()
    except OSError:
        _abandon_output()
    say(f"sapwood: error: {message}")
    return 1


def _abandon_output() -> None:
    """Python flushes once more on its way out, and would fail again."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
