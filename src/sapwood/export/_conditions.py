"""Sets of values of one feature, as the trees encode them."""

from __future__ import annotations

from math import inf
from typing import NamedTuple


class Cut(NamedTuple):
    value: float
    #: How far it can be lowered without moving a training row; None if that is not known.
    room: float | None = None


class Categories(NamedTuple):
    """The categories in `codes` or, if `inverted`, the rest of the `total`, which can be many."""

    codes: frozenset[int]
    total: int
    inverted: bool = False

    @property
    def size(self) -> int:
        return self.total - len(self.codes) if self.inverted else len(self.codes)

    def members(self) -> list[int]:
        if self.inverted:
            return [code for code in range(self.total) if code not in self.codes]
        return sorted(self.codes)

    def __invert__(self) -> Categories:
        return Categories(self.codes, self.total, not self.inverted)

    def __and__(self, other: Categories) -> Categories:
        if self.inverted and other.inverted:
            return Categories(self.codes | other.codes, self.total, inverted=True)
        if self.inverted:
            return other & self
        codes = self.codes - other.codes if other.inverted else self.codes & other.codes
        return Categories(codes, self.total)


class Condition(NamedTuple):
    """Some values of one feature: `categories` if it has any, or else `low < x <= high`."""

    feature: int
    categories: Categories | None = None
    low: Cut = Cut(-inf)
    high: Cut = Cut(inf)
    #: Whether missing values and unseen categories meet it, and no other branch's condition.
    missing: bool = True

    @property
    def is_empty(self) -> bool:
        """Whether no value meets it. A missing one still may."""
        if self.categories is not None:
            return not self.categories.size
        return self.low.value >= self.high.value

    def __and__(self, other: Condition) -> Condition:
        return Condition(
            self.feature,
            None
            if self.categories is None or other.categories is None
            else self.categories & other.categories,
            max(self.low, other.low, key=lambda cut: cut.value),
            min(self.high, other.high, key=lambda cut: cut.value),
            self.missing and other.missing,
        )
