"""Progress bars on standard error."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

#: Seconds between redraws while no step ends.
REDRAW = 0.5


class Advance(Protocol):
    def __call__(self, steps: int = 1, label: str | None = None) -> None:
        """Count steps as done, from any thread, and perhaps name the work that follows."""


@contextmanager
def progress(shown: bool, label: str, total: int, unit: str) -> Iterator[Advance]:
    """A bar whose clock runs during a step too, as one tree can take minutes."""
    if not shown:
        yield lambda steps=1, label=None: None
        return
    from tqdm.auto import tqdm

    done, lock = threading.Event(), threading.Lock()
    with tqdm(desc=label, total=total, unit=f" {unit}", leave=False) as bar:

        def advance(steps: int = 1, label: str | None = None) -> None:
            with lock:
                bar.update(steps)
                if label is not None:
                    bar.set_description(label)

        def redraw() -> None:
            while not done.wait(REDRAW):
                bar.refresh()

        clock = threading.Thread(target=redraw, daemon=True)
        clock.start()
        try:
            yield advance
        finally:
            done.set()
            clock.join()
