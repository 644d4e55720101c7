"""`map_threads` gives what a loop gives, and ends all work at an error."""

import threading
import time

import pytest

from sapwood._util.threads import map_threads


def test_results_keep_their_order_and_all_threads_work():
    together = threading.Barrier(3, timeout=30)

    def square(item, stop):
        together.wait()
        return item * item

    assert map_threads(square, range(9), 3) == [0, 1, 4, 9, 16, 25, 36, 49, 64]


@pytest.mark.parametrize("failing", [0, 1])
@pytest.mark.parametrize("error", [IndexError, KeyboardInterrupt])
def test_an_error_stops_the_other_items(failing, error):
    together, started = threading.Barrier(2, timeout=30), []

    def work(item, stop):
        started.append(item)
        together.wait()
        if item == failing:
            raise error("the cause")
        for _ in range(30_000):
            stop.raise_if_set()
            time.sleep(0.001)
        started.append("never stopped")

    with pytest.raises(error, match="the cause"):
        map_threads(work, range(10), 2)
    assert sorted(started) == [0, 1]


def test_of_several_errors_that_of_the_first_item_is_raised():
    together = threading.Barrier(3, timeout=30)

    def work(item, stop):
        together.wait()
        time.sleep(0.02 * (2 - item))
        raise ValueError(f"item {item}")

    with pytest.raises(ValueError, match="item 0"):
        map_threads(work, range(3), 3)
