"""A seed gives what a new RandomState would, whatever was drawn before."""

import numpy as np
import pytest

from sapwood._util.seeds import draw_seeds


@pytest.mark.parametrize("seed", [0, np.int64(7), 2**32 - 1])
def test_a_number_gives_the_draws_of_a_new_generator(seed):
    expected = np.random.RandomState(seed).randint(2**32, size=5, dtype=np.int64).tolist()
    assert draw_seeds(seed, 5) == draw_seeds(seed, 5) == expected
    given = np.random.RandomState(seed)
    assert draw_seeds(given, 2) + draw_seeds(given, 3) == expected
