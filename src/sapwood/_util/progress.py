"""Progress bars on standard error."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Seconds between redraws while no step ends.
REDRAW = 0.5


@contextmanager
def progress(shown: bool, label: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Give a function that any thread may call with the number of steps that it has done.

    The bar's clock runs during a step too, as one tree can take minutes.
    """
    if not shown:
        yield lambda _: None
        return
    from tqdm.auto import tqdm

    done, lock = threading.Event(), threading.Lock()
    with tqdm(desc=label, total=total, unit=f" {unit}", leave=False) as bar:

        def advance(steps: int) -> None:
            with lock:
                bar.update(steps)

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
