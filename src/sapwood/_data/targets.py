"""Targets and weights: checked, and encoded for the core."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sapwood._util.arrays import Floats

from .criteria import CRITERIA, Criterion

MAX_CLASSES = 65_535
#: Within these bounds, the squares of weighted sums neither overflow nor vanish.
TARGET_BOUND, WEIGHT_BOUND = 1e100, 1e30
#: The least share of the largest weight that another above 0 is given, for the same reason.
WEIGHT_RANGE = 1e-100

Labels = NDArray[Any]


@dataclass(frozen=True)
class Target:
    """What a model predicts, and the impurity that it was grown by."""

    #: The `impurity` of one of CRITERIA.
    impurity: str
    n_outputs: int
    #: The sorted labels of each output; empty for regression.
    classes: tuple[NDArray[Any], ...] = ()

    @property
    def criterion(self) -> Criterion:
        return CRITERIA[self.impurity]

    @property
    def width(self) -> int:
        """The length of a value."""
        return sum(map(len, self.classes)) or self.n_outputs


def read_columns(y: Any) -> list[Labels]:
    """One array for each output."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(f"y must hold the target's values. Take the column {y!r} out of X for it.")
    if issparse(y):
        raise ValueError("y is sparse. Pass it as a dense array, with y.toarray().")
    if np.ma.is_masked(y):
        _refuse_missing(np.ma.getmaskarray(y).reshape(len(y), -1).any(axis=1))
    table = np.asarray(y)
    if table.dtype.kind == "U" and isinstance(y, list | tuple):
        cells = np.array(y, object)  # numpy turns numbers and NaN beside text into text
        table = table if all(isinstance(cell, str) for cell in cells.flat) else cells
    if table.ndim not in (1, 2) or table.shape[1:] == (0,):
        raise ValueError(
            f"y must have a row per row of X, and 1 or 2 axes, not shape {table.shape}."
        )
    if table.dtype.kind == "c":
        raise ValueError("Complex data not supported: y holds complex numbers.")
    return [table] if table.ndim == 1 else list(table.T)


def _is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA
        return True


def _refuse_missing(is_missing: Any) -> None:
    rows = np.flatnonzero(is_missing)
    if rows.size:
        raise ValueError(
            f"y contains NaN or another missing value in {rows.size} of its rows, first in row "
            f"{rows[0]}. Leave out the rows that have no target."
        )


def _refuse_non_finite(column: Floats) -> None:
    if not np.isfinite(column).all():
        _refuse_missing(np.isnan(column))
        raise ValueError(f"y contains infinity in row {np.isinf(column).argmax()}.")


def _factorise(column: Labels) -> tuple[Labels, NDArray[Any]]:
    """The sorted labels, and each row's position among them."""
    if column.dtype.kind != "O":
        if column.dtype.kind == "f":
            _refuse_non_finite(column)
        elif column.dtype.kind in "mM":
            _refuse_missing(np.isnat(column))
        labels = np.unique(column)
        return labels, np.searchsorted(labels, column)
    cells = column.tolist()
    try:
        distinct = list(set(cells))
        if any(map(_is_missing, distinct)):
            _refuse_missing(list(map(_is_missing, cells)))
        distinct.sort()
    except TypeError:
        kinds = " and ".join(sorted({type(cell).__name__ for cell in cells}))
        raise ValueError(f"Unknown label type: y holds {kinds}. Use text or integers.") from None
    position = {label: i for i, label in enumerate(distinct)}
    codes = np.fromiter(map(position.__getitem__, cells), np.int32, len(cells))
    is_numeric = all(isinstance(label, int | float | np.number | np.bool_) for label in distinct)
    return np.array(distinct) if is_numeric else np.fromiter(distinct, object), codes


def learn_classes(columns: list[Labels]) -> tuple[tuple[Labels, ...], NDArray[np.int32]]:
    classes, codes = zip(*map(_factorise, columns), strict=True)
    for labels in classes:
        has_fractions = labels.dtype.kind == "f" and (labels % 1).any()
        hardly_repeats = labels.dtype.kind in "iuf" and len(labels) > max(1000, len(codes[0]) / 5)
        if has_fractions or hardly_repeats:
            raise ValueError(
                f"Unknown label type: continuous. y has {len(labels)} distinct numbers, such as "
                f"{labels[(labels % 1).argmax()]}. Use a regressor, or pass the classes as text."
            )
    if (n_classes := sum(map(len, classes))) > MAX_CLASSES:
        raise ValueError(f"y has {n_classes} classes, and the limit is {MAX_CLASSES}.")
    return classes, np.stack(codes, axis=1, dtype=np.int32)


def read_numbers(columns: list[Labels]) -> Floats:
    y = np.empty((len(columns[0]), len(columns)))
    for column, numbers in zip(columns, y.T, strict=True):
        if column.dtype.kind in "mM":
            raise ValueError("y holds times. Convert them to numbers, such as seconds or days.")
        if column.dtype.kind == "O":
            _refuse_missing(list(map(_is_missing, column)))
        try:
            numbers[:] = column
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"y must hold numbers; for classes, use a classifier: {error}"
            ) from None
        _refuse_non_finite(numbers)
        size = np.abs(numbers).max(initial=0)
        if size and not 1 / TARGET_BOUND < size < TARGET_BOUND:
            raise ValueError(
                f"The largest value of y is {size:g} in size. Scale it to between "
                f"{1 / TARGET_BOUND:g} and {TARGET_BOUND:g}, so that its square can be summed."
            )
    return y


def encode_target(target: Target, y: Any) -> NDArray[Any]:
    """`y` in the terms of a known target, with -1 for a class that it lacks."""
    columns = read_columns(y)
    if len(columns) != target.n_outputs:
        raise ValueError(f"y has {len(columns)} outputs, but the model has {target.n_outputs}.")
    if not target.classes:
        return read_numbers(columns)
    encoded = []
    for known, (labels, codes) in zip(target.classes, map(_factorise, columns), strict=True):
        position = {label: i for i, label in enumerate(known)}
        encoded.append(np.array([position.get(label, -1) for label in labels], np.int32)[codes])
    return np.stack(encoded, axis=1)


def split_outputs(target: Target, values: Floats) -> list[Floats]:
    """The class shares of each output, from values along the last axis."""
    if len(target.classes) == 1:
        return [values]
    return np.split(values, np.cumsum([len(labels) for labels in target.classes[:-1]]), axis=-1)


def name_classes(target: Target, codes: Iterable[NDArray[Any]]) -> Labels:
    """The inverse of `encode_target`, from the codes of each output. One output gives one axis."""
    columns: list[Labels] = [labels[c] for labels, c in zip(target.classes, codes, strict=True)]
    if len(columns) == 1:
        return columns[0]
    alike = len({column.dtype.kind for column in columns}) == 1
    return np.stack(columns, axis=1, dtype=None if alike else object)


def decide(target: Target, values: Floats) -> NDArray[Any]:
    """The prediction that each row of values stands for."""
    if target.classes:
        return name_classes(target, [part.argmax(axis=1) for part in split_outputs(target, values)])
    return values[:, 0] if target.n_outputs == 1 else values


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    try:
        weight = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from None
    if weight.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weight.shape}, but y has {n_rows} rows.")
    weight = np.full(n_rows, weight)
    for row in np.flatnonzero(~((weight >= 0) & (weight < np.inf)))[:1]:
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weight[row]} in row {row}."
        )
    return bound_weights(weight)


def bound_weights(weight: Floats) -> Floats:
    """Scale extreme weights by a power of two, which changes no split, and lift the least."""
    largest, present = weight.max(initial=0), weight > 0
    if weight.size and not largest:
        raise ValueError("Every row has a weight of zero. At least one must be above zero.")
    if largest and not 1 / WEIGHT_BOUND < largest < WEIGHT_BOUND:
        largest, exponent = np.frexp(largest)
        weight = np.ldexp(weight, -exponent)
    if weight.min(initial=largest) < largest * WEIGHT_RANGE:
        weight = np.maximum(weight, largest * WEIGHT_RANGE * present)
    return weight


def balancing_factors(codes: NDArray[Any], weight: Floats) -> Floats:
    """What gives each class that is present the same total weight, in each output."""
    factors = np.ones(len(codes))
    for column in codes.T:
        totals = np.bincount(column, weight)
        mean = totals.sum() / np.count_nonzero(totals)
        factors *= np.divide(mean, totals, out=np.zeros_like(totals), where=totals > 0)[column]
        factors = bound_weights(factors)  # A product over many outputs has no bound of its own.
    return factors


def class_factors(class_weight: Any, target: Target, codes: NDArray[Any]) -> Floats:
    """Each row's factor from weights by class. A class that training did not see gets 1."""
    tables = [class_weight] if isinstance(class_weight, Mapping) else list(class_weight)
    if len(tables) != target.n_outputs or not all(isinstance(t, Mapping) for t in tables):
        raise ValueError(
            f"class_weight must have one dict for each of the {target.n_outputs} outputs."
        )
    factors = np.ones(len(codes))
    for table, labels, column in zip(tables, target.classes, codes.T, strict=True):
        names = labels.tolist()
        unweighted, unknown = set(names) - set(table), set(table) - set(names)
        if unweighted and unknown:
            raise ValueError(
                f"class_weight names {unknown.pop()!r}, which is not a class of y, and lacks the "
                f"class {unweighted.pop()!r}."
            )
        if not all(isinstance(w, Real) and 0 <= float(w) < np.inf for w in table.values()):
            raise ValueError(f"class_weight must be finite and not negative. Got {table!r}.")
        by_class = np.array([*(table.get(name, 1.0) for name in names), 1.0], np.float64)
        factors = bound_weights(factors * by_class[column])
    return factors
