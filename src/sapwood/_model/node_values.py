"""The values of a tree's nodes, in memory that follows the classes present in each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._core._criterion import class_terms
from sapwood._data.targets import Target
from sapwood._util.arrays import Floats, Ints

_NONE = np.empty(0, np.uint32)


class Values(NamedTuple):
    """Rows of `width` numbers, laid out as a Tree lays out its leaves'.

    Of class shares only those above 0 are kept, with `start` and `column` as in CSR. For
    regression those two are empty.
    """

    width: int
    numbers: Floats
    start: NDArray[np.uint32] = _NONE
    column: NDArray[np.uint32] = _NONE

    @classmethod
    def of(cls, table: Floats, target: Target) -> Values:
        if not target.classes:
            return cls(target.width, table.ravel())
        row, column = np.nonzero(table)
        start = np.searchsorted(row, np.arange(len(table) + 1)).astype(np.uint32)
        return cls(target.width, table[row, column], start, column.astype(np.uint32))

    @property
    def row(self) -> Ints:
        """Of each class share."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def table(self) -> Floats:
        if not self.start.size:
            return self.numbers.reshape(-1, self.width)
        table = np.zeros((len(self.start) - 1, self.width))
        table[self.row, self.column] = self.numbers
        return table

    def take(self, rows: Ints) -> Values:
        if not self.start.size:
            return Values(self.width, self.table().take(rows, axis=0).ravel())
        first = self.start[rows].astype(np.int64)
        sizes = self.start[rows + 1] - first
        start = np.append(0, np.cumsum(sizes))
        items = np.repeat(first - start[:-1], sizes) + np.arange(start[-1])
        return Values(self.width, self.numbers[items], start.astype(np.uint32), self.column[items])


def class_impurity(shares: Values, target: Target) -> Floats:
    """The impurity of each row of class shares, averaged over the outputs."""
    terms = class_terms(target.criterion.formula, shares.numbers[None])[0]
    sums = np.bincount(shares.row, terms)
    impurity: Floats = np.maximum(sums, 0.0) / (target.criterion.unit * target.n_outputs)
    return impurity
