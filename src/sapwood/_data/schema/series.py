"""One column of any library, in one of two forms: `Numbers` or `Labels`."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core.data.factorise import factorise

from .cells import Cell, Moment, count_ticks, read_cell

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Labels:
    """Row i holds `cells[codes[i]]`. The last cell is None, so the code -1 is a missing value."""

    codes: NDArray[np.integer[Any]]
    cells: list[Cell]
    #: Whether the column's type says that it is a category, whatever it holds.
    declared: bool = False

    @classmethod
    def of(cls, codes: Any, values: list[Any], name: str, declared: bool = False) -> Labels:
        if set(map(type, values)) != {str}:
            values = [read_cell(value, name) for value in values]
        return cls(np.asarray(codes), [*values, None], declared)

    def as_labels(self, name: str) -> Labels:
        return self

    def find_missing(self) -> Mask:
        return np.array([cell is None for cell in self.cells]).take(self.codes)

    def counts(self, rows: Mask | None) -> dict[Cell, int]:
        """How often each cell other than a missing value occurs."""
        codes = self.codes if rows is None else self.codes[rows]
        tally = np.bincount(np.add(codes, 1, dtype=np.intp))[1:].tolist()
        counts: dict[Cell, int] = {}
        for cell, count in zip(self.cells, tally, strict=False):
            if count and cell is not None:
                counts[cell] = counts.get(cell, 0) + count
        return counts


@dataclass(frozen=True)
class Numbers:
    """Booleans, integers or floats; for the kinds of a Moment, counts of `tick` nanoseconds."""

    values: NDArray[Any]
    #: Missing values other than NaN.
    is_missing: Mask | None = None
    kind: str = "number"
    tick: int = 1
    zoned: bool = False

    def known(self, rows: Mask | None) -> NDArray[Any]:
        if self.is_missing is not None:
            rows = ~self.is_missing if rows is None else rows & ~self.is_missing
        return self.values if rows is None else self.values[rows]

    def find_missing(self) -> Mask:
        is_nan: Mask = self.values != self.values
        return is_nan if self.is_missing is None else is_nan | self.is_missing

    def as_labels(self, name: str) -> Labels:
        values = np.array(self.values)
        missing = np.flatnonzero(self.find_missing())
        values[missing] = 0
        distinct, codes = number_small(values) or np.unique(values, return_inverse=True)
        codes[missing] = -1
        if self.kind == "number":
            return Labels.of(codes, distinct.tolist(), name)
        moments = (Moment(self.kind, ticks * self.tick, self.zoned) for ticks in distinct.tolist())
        return Labels(codes, [*moments, None])


Series = Numbers | Labels


def number_small(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]] | None:
    """If all are small whole numbers: 0 to the largest, and each row's place among those."""
    if values.size and values.min() >= 0 and (top := float(values.max())) < min(len(values), 2048):
        codes = values.astype(np.intp)
        if values.dtype.kind != "f" or (codes == values).all():
            return np.arange(int(top) + 1).astype(values.dtype), codes
    return None


def read_numpy(array: NDArray[Any], name: str, zoned: bool = False) -> Series:
    is_missing = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    array = np.asarray(array)
    if array.dtype.kind in "biuf":
        return Numbers(array, is_missing)
    if array.dtype.kind in "mM":
        kind, ticks, tick = count_ticks(array)
        is_missing = np.isnat(array) if is_missing is None else is_missing | np.isnat(array)
        return Numbers(ticks, is_missing, kind, tick, zoned)
    if is_missing is not None:
        array = array.astype(object)
        array[is_missing] = None
    return read_objects(array.tolist(), name)


def read_objects(values: list[Any], name: str) -> Series:
    """Python objects. Each distinct one is looked at once."""
    if not (values and isinstance(values[0], str)):
        types = set(map(type, values))
        if float in types and types <= {float, type(None)}:
            return Numbers(np.array(values, np.float64))
        if types == {int} and (integers := np.array(values)).dtype.kind in "iu":
            return Numbers(integers)
        if dt.datetime in types:
            # Python takes the two passes through the hour in which clocks go back for equal.
            values = [read_cell(v, name) if getattr(v, "fold", 0) else v for v in values]
    try:
        codes, distinct = factorise(values)
    except TypeError:  # `read_cell` reads the cell that has no hash, or names it.
        return Labels.of(np.arange(len(values)), values, name)
    return Labels.of(codes, distinct, name)
