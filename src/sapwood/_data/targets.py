"""Targets and weights: checked, and encoded for the core."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core.data.factorise import factorise
from sapwood._util.arrays import Floats, is_dask, issparse

from .criteria import CRITERIA, Criterion
from .schema.cells import Moment, read_cell
from .schema.frames import open_frame
from .schema.libraries import holds_arrow_scalars, library_of, read_array
from .schema.series import number_small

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

    def as_regression(self) -> Target:
        """The target of regression trees whose values are as long as this one's."""
        return Target("squared_error", self.width)


def split_columns(y: Any) -> list[tuple[str, Any]]:
    """Each output's name, or "", and its column. A library's own columns are not converted."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(f"y must hold the target's values. Take the column {y!r} out of X for it.")
    if issparse(y):
        raise ValueError("y is sparse. Pass it as a dense array, with y.toarray().")
    if is_dask(y):  # X is in memory, so there is room for it.
        y = y.compute()
    if library_of(y) and not getattr(getattr(y, "dtype", None), "shape", ()):  # Not rows of arrays.
        name = getattr(y, "name", getattr(y, "_name", None))  # Arrow has only the second.
        return [("" if name is None else str(name), y)]
    if hasattr(type(y), "columns") and all(getattr(y, "shape", [0])):
        frame = open_frame(y)
        if frame.labels:
            return [(str(label), frame.column(j)) for j, label in enumerate(frame.labels)]
    if holds_arrow_scalars(y):
        return [("", y)]
    table = y if np.ma.is_masked(y) else np.asarray(y)
    if table.dtype.kind == "U" and isinstance(y, list | tuple):
        cells = np.array(y, object)  # numpy turns numbers and NaN beside text into text
        table = table if all(isinstance(cell, str) for cell in cells.flat) else cells
    if table.ndim not in (1, 2) or table.shape[1:] == (0,):
        raise ValueError(
            f"y must have a row per row of X, and 1 or 2 axes, not shape {table.shape}."
        )
    return [("", column) for column in ([table] if table.ndim == 1 else table.T)]


def read_columns(y: Any) -> list[Labels]:
    """One array for each output."""
    columns = []
    for _, column in split_columns(y):
        values, is_missing = read_array(column, "y")
        if is_missing is not None:
            _refuse_missing(is_missing)
        if values.dtype.kind == "c":
            raise ValueError("Complex data not supported: y holds complex numbers.")
        columns.append(values)
    return columns


def _is_missing(value: Any) -> bool:
    try:
        return value is None or value is np.ma.masked or bool(value != value)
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
        if column.dtype.kind in "biuf" and (numbered := number_small(column)):
            places, codes = numbered
            is_used = np.bincount(codes) > 0
            return places[is_used], codes if is_used.all() else (np.cumsum(is_used) - 1)[codes]
        labels = np.unique(column)
        return labels, np.searchsorted(labels, column)
    cells = column.tolist()
    try:
        codes, distinct = factorise(cells)
        if any(map(_is_missing, distinct)):
            _refuse_missing(list(map(_is_missing, cells)))
        order = sorted(range(len(distinct)), key=distinct.__getitem__)
    except TypeError:
        kinds = " and ".join(sorted({type(cell).__name__ for cell in cells}))
        raise ValueError(f"Unknown label type: y holds {kinds}. Use text or integers.") from None
    distinct, codes = [distinct[i] for i in order], np.argsort(order)[codes]
    is_numeric = all(isinstance(label, int | float | np.number | np.bool_) for label in distinct)
    return np.array(distinct) if is_numeric else np.fromiter(distinct, object), codes


def learn_classes(columns: list[Labels]) -> tuple[tuple[Labels, ...], NDArray[np.int32]]:
    classes, codes = zip(*map(_factorise, columns), strict=True)
    check_classes(classes, len(codes[0]))
    return classes, np.stack(codes, axis=1, dtype=np.int32)


def find_labels(column: Labels) -> Labels:
    """The distinct ones, in order."""
    return _factorise(column)[0]


def check_classes(classes: tuple[Labels, ...], n_rows: float) -> None:
    for labels in classes:
        has_fractions = labels.dtype.kind == "f" and (labels % 1).any()
        hardly_repeats = labels.dtype.kind in "iuf" and len(labels) > max(1000, n_rows / 5)
        if has_fractions or hardly_repeats:
            raise ValueError(
                f"Unknown label type: continuous. y has {len(labels)} distinct numbers, such as "
                f"{labels[(labels % 1).argmax()]}. Use a regressor, or pass the classes as text."
            )
    if (n_classes := sum(map(len, classes))) > MAX_CLASSES:
        raise ValueError(f"y has {n_classes} classes, and the limit is {MAX_CLASSES}.")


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
    return np.stack(list(map(_find_classes, target.classes, columns)), axis=1)


def _find_classes(known: Labels, column: Labels) -> NDArray[np.int32]:
    """Each row's position in `known`, or -1. Labels match by what they mean, whatever the type."""
    labels, codes = _factorise(column)
    position = {_meaning(label): i for i, label in enumerate(known)}
    meanings = list(map(_meaning, labels))
    if meanings and not set(map(_sort_of, meanings)) & set(map(_sort_of, position)):
        raise ValueError(
            f"y holds labels such as {labels[:1].tolist()[0]!r}, but the model's classes are of "
            f"another type, such as {known[:1].tolist()[0]!r}."
        )
    return np.array([position.get(meaning, -1) for meaning in meanings], np.int32).take(codes)


def _meaning(label: Any) -> Any:
    try:
        cell = read_cell(label, "y")
    except TypeError:  # An object that only equals itself.
        return label
    # numpy has no zones, so a library may have dropped that of a label.
    return cell._replace(zoned=False) if isinstance(cell, Moment) else cell


def _sort_of(meaning: Any) -> type:
    return Real if isinstance(meaning, Real) else type(meaning)


def find_right_rows(y: Any, predicted: Any) -> NDArray[np.bool_]:
    """Whether each row's predicted classes are all those of y."""
    truths, answers = read_columns(y), read_columns(predicted)
    if len(truths) != len(answers):
        raise ValueError(f"y has {len(truths)} outputs, but the model has {len(answers)}.")
    if len(truths[0]) != len(answers[0]):
        raise ValueError(f"X has {len(answers[0])} rows, but y has {len(truths[0])}.")
    is_right = np.ones(len(answers[0]), bool)
    for truth, answer in zip(truths, answers, strict=True):
        if truth.dtype.kind == "f" and (truth % 1 > 0).any():
            raise ValueError("Unknown label type: continuous. y has fractions, not classes.")
        labels, codes = _factorise(answer)
        is_right &= _find_classes(labels, truth) == codes
    return is_right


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
    kinds = {column.dtype.kind for column in columns}
    alike = len(kinds) == 1 or kinds <= set("iuf")
    return np.stack(columns, axis=1, dtype=None if alike else object)


def decide(target: Target, values: Floats) -> NDArray[Any]:
    """The prediction that each row of values stands for."""
    if target.classes:
        return name_classes(target, [part.argmax(axis=1) for part in split_outputs(target, values)])
    return values[:, 0] if target.n_outputs == 1 else values


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    return bound_weights(check_weights(sample_weight, n_rows))


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    """The weights as they were given. They may be only some of a table's, and all be zero."""
    try:
        given, is_missing = read_array(sample_weight, "sample_weight")
        if given.dtype.kind in "cmM":
            raise TypeError(f"it holds values of type {given.dtype}")
        if is_missing is not None:
            given = np.where(is_missing, np.nan, given)
        weight = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from None
    if weight.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weight.shape}, but y has {n_rows} rows.")
    weight = np.full(n_rows, weight)
    is_sound = (weight >= 0) & (weight < np.inf)
    if not is_sound.all():
        row = is_sound.argmin()
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weight[row]} in row {row}."
        )
    return weight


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
        names = list(map(_meaning, labels))
        by_name = {_meaning(label): weight for label, weight in table.items()}
        unweighted, unknown = set(names) - set(by_name), set(by_name) - set(names)
        if unweighted and unknown:
            stray = next(label for label in table if _meaning(label) in unknown)
            lacking = labels.tolist()[names.index(unweighted.pop())]
            raise ValueError(
                f"class_weight names {stray!r}, which is not a class of y, and lacks the class "
                f"{lacking!r}."
            )
        if not all(isinstance(w, Real) and 0 <= float(w) < np.inf for w in table.values()):
            raise ValueError(f"class_weight must be finite and not negative. Got {table!r}.")
        by_class = np.array([*(by_name.get(name, 1.0) for name in names), 1.0], np.float64)
        factors = bound_weights(factors * by_class[column])
    return factors
