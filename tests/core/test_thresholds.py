"""A number that is typed halfway between two typed numbers takes the lower branch."""

from decimal import Decimal

import numpy as np
import pytest

import sapwood as sw


def stump(a, b, dtype=float):
    return sw.DecisionTreeClassifier().fit(np.array([[a], [b]], dtype), [0, 1])


def typed_pairs(digits):
    rng = np.random.default_rng(digits)
    for _ in range(300):
        unit = Decimal(10) ** -int(rng.integers(1, 9))
        limit = 10 ** rng.integers(1, digits + 1)
        whole = rng.integers(1 - limit, limit, 2)
        a, b = sorted(int(n) * unit for n in whole)
        if a < b:
            yield float(a), float((a + b) / 2), float(b)


@pytest.mark.parametrize(("trained", "digits"), [(np.float32, 5), (np.float64, 6)])
def test_short_decimals_go_one_way_in_either_precision(trained, digits):
    for a, middle, b in [(1.2, 1.3, 1.4), (0, 0.1, 0.2), *typed_pairs(digits)]:
        tree = stump(a, b, trained)
        for asked in (np.float32, np.float64):
            assert tree.predict(np.array([[a], [middle], [b]], asked)).tolist() == [0, 0, 1]
        assert tree.tree_.threshold[0] == max(middle, float(np.float32(middle)))


@pytest.mark.parametrize(("trained", "digits"), [(np.float32, 5), (np.float64, 6)])
def test_in_a_forest_they_go_where_the_plain_midpoint_sends_them(trained, digits):
    sides = set()
    for typed in typed_pairs(digits):
        a, middle, b = np.array(typed, trained).tolist()
        forest = sw.RandomForestClassifier(1, bootstrap=False).fit([[a], [b]], [0, 1])
        sides.add(side := int(middle > a / 2 + b / 2))
        for asked in (np.float32, np.float64):
            assert forest.predict(np.array(typed, asked)[:, None]).tolist() == [0, side, 1]
    assert sides == {0, 1}


def test_long_decimals_are_cut_at_their_own_midpoint():
    for a, middle, b in typed_pairs(13):
        assert stump(a, b).tree_.threshold[0] in (middle, max(middle, float(np.float32(middle))))


def test_other_numbers_are_cut_at_the_midpoint():
    rng = np.random.default_rng(0)
    pairs = np.sort(rng.normal(size=(200, 2)) * 10.0 ** rng.integers(-30, 30, (200, 1)))
    for a, b in [*pairs, (1, 2), (1e15, 1e15 + 1)]:
        assert stump(a, b).tree_.threshold[0] == a / 2 + b / 2
