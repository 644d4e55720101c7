"""A parent process that outlives the command, so that running out of memory ends in a message.

polars aborts when it cannot allocate, and Linux kills a process that takes too much. Neither can be
caught from within.
"""

from __future__ import annotations

import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sapwood._util.files import draft_prefix

from ._console import say

OUT_OF_MEMORY = (
    "Out of memory. Try fewer rows, fewer columns with --drop, or a smaller model with --set."
)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder that goes when the block ends, or when a supervised command dies."""
    with tempfile.TemporaryDirectory(prefix=draft_prefix(os.getpid())) as folder:
        yield Path(folder)


def supervise(command: Callable[[], int], output: str | None) -> int:
    """Run `command` in a child process, where that is safe. Both processes return its status."""
    if not hasattr(os, "fork") or "polars" in sys.modules or threading.active_count() > 1:
        return command()
    passed_on = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    passed_on = {number for number in passed_on if signal.getsignal(number) != signal.SIG_IGN}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    lifeline, held = os.pipe()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, passed_on)
    if not (child := os.fork()):
        os.close(held)
        threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()
        if signal.SIGINT in passed_on:
            signal.signal(signal.SIGINT, _interrupt_once)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return command()

    def pass_on(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, number)

    for number in passed_on:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status >= 0:
        return status
    _remove_leftovers(child, output)
    if -status in (signal.SIGABRT, signal.SIGKILL):
        name = signal.Signals(-status).name
        say(f"sapwood: error: Stopped by {name}, whose usual cause is this: {OUT_OF_MEMORY}")
        return 1
    signal.signal(-status, signal.SIG_DFL)
    signal.raise_signal(-status)
    return 128 - status


def _end_with_parent(lifeline: int) -> None:
    """The read ends only when the parent has been killed."""
    os.read(lifeline, 1)
    os._exit(1)


def _interrupt_once(*_: object) -> None:
    """Ctrl-C comes twice: from the terminal, and from the parent."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt


def _remove_leftovers(process: int, output: str | None) -> None:
    pattern = f"{draft_prefix(process)}*"
    with suppress(OSError):
        for draft in Path(output).resolve().parent.glob(f"{pattern}.tmp") if output else ():
            draft.unlink()
        for folder in Path(tempfile.gettempdir()).glob(pattern):
            shutil.rmtree(folder)
