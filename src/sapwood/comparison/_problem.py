"""The table, its target, and the folds that every model is scored on."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Number, Real
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from sapwood._data.folds import N_FOLDS, deal
from sapwood._data.schema.frames import open_frame
from sapwood._data.targets import learn_classes, read_columns, read_numbers, split_columns
from sapwood._fit.leak import find_target_in
from sapwood._util.arrays import Ints

from ._table import take_rows

Fold = tuple[Ints, Ints]

REPEATS, REPEAT_UP_TO = 3, 2_000
HOLD_OUT, HOLD_OUT_ABOVE = 0.25, 20_000
MAX_NUMBERED_CLASSES, MAX_SCATTERED_CLASSES = 20, 10
#: The command line calls a first column without a name, as pandas and R write one, "column 1".
_INDEX = re.compile(r"column 1|unnamed: 0|id|row[ _]?(id|names?|number)", re.IGNORECASE)


@dataclass(frozen=True)
class Problem:
    X: Any
    n_columns: int
    y: NDArray[Any]
    #: The name of y, if it has one.
    target: str | None
    #: The sorted labels; empty for regression.
    classes: NDArray[Any]
    folds: list[Fold]
    #: How the folds were made, in words.
    method: str

    def rows(self, index: Ints) -> Any:
        return take_rows(self.X, index)

    def encode(self, y: Any) -> NDArray[Any]:
        """Labels as class numbers; a regression target as floats."""
        return np.searchsorted(self.classes, y) if len(self.classes) else np.asarray(y, float)

    @property
    def held_out(self) -> Ints:
        """The rows that the folds score, fold after fold."""
        return np.concatenate([test for _, test in self.folds])


def infer_task(y: Any) -> str:
    """Guess "classification" or "regression".

    Text, categories and booleans are classes. So are two whole numbers, or up to 20 that each come
    three times on average. More than 10 must count up from 0 or 1, which years and ages do not.
    """
    series = nw.from_native(y, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and series.dtype in (nw.Categorical, nw.Enum):
        return "classification"
    values = _read_target(y)
    if values.dtype.kind == "O":
        numeric = all(isinstance(cell, Number) and not isinstance(cell, bool) for cell in values)
    else:
        numeric = values.dtype.kind in "iuf"
    if not numeric:
        return "classification"
    distinct = np.unique(read_numbers([values]))
    few = len(distinct) <= max(2, min(MAX_NUMBERED_CLASSES, len(values) // 3))
    if len(distinct) > MAX_SCATTERED_CLASSES:
        few &= distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    return "classification" if few and (distinct % 1 == 0).all() else "regression"


def is_row_number(name: str, values: NDArray[Any]) -> bool:
    """Whether a column counts the rows from 0 or 1, or is named as an index and never repeats.

    In a table that is sorted by its target, such a column gives the answer away.
    """
    if len(values) < 10:
        return False
    if _INDEX.fullmatch(name):
        return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def pose(X: Any, y: Any, task: str, cv: Any, random_state: Any) -> Problem:
    """Check the target and deal the folds."""
    if task not in ("classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', not {task!r}.")
    if leak := find_target_in(X, y, by_any_name=True):
        raise ValueError(leak)
    name = split_columns(y)[0][0]
    y = _read_target(y)
    n_rows, n_columns = X.shape if sparse.issparse(X) else open_frame(X).shape
    if n_rows != len(y):
        raise ValueError(f"X has {n_rows} rows, but y has {len(y)}.")
    if task == "classification":
        (classes,), codes = learn_classes([y])
        strata = codes[:, 0].astype(np.int64)
        y = classes[strata]
    else:
        classes, strata = np.empty(0), np.zeros(len(y), np.int64)
        y = read_numbers([y])[:, 0].copy()
    if (y == y[:1]).all():
        raise ValueError("The target needs at least two different values to compare models on.")
    if len(classes) > max(MAX_NUMBERED_CLASSES, len(y) / 2):
        raise ValueError(
            f"The target has {len(classes)} different values in {len(y)} rows, too many for "
            "classes. If it is a quantity, give it as numbers and set the task to regression."
        )

    if cv is None or isinstance(cv, Real):
        folds, method = _draw_folds(strata, cv, check_random_state(random_state))
    else:
        folds, method = _read_folds(cv, X, y)
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise ValueError(f"cv must leave every fold some of the {len(y)} rows on either side.")
    problem = Problem(X, n_columns, y, name or None, classes, folds, method)
    scored = y[problem.held_out]
    if len(scored) < 2 or (task == "regression" and (scored == scored[0]).all()):
        raise ValueError("The held-out rows all have the same target. Let cv hold out more rows.")
    return problem


def _draw_folds(strata: Ints, cv: Any, random: np.random.RandomState) -> tuple[list[Fold], str]:
    """Stratified folds, and their description."""
    n, repeats = len(strata), 1
    if cv is None:
        cv = HOLD_OUT if n > HOLD_OUT_ABOVE else min(N_FOLDS, n)
        repeats = REPEATS if N_FOLDS < n <= REPEAT_UP_TO else 1
    if isinstance(cv, Integral) and 2 <= int(cv) <= n:
        seats, tested = np.arange(n) % int(cv), range(int(cv))
        method = f"{cv}-fold cross-validation" + f", repeated {repeats} times" * (repeats > 1)
    elif 0 < cv < 1:
        seats, tested = np.diff((np.arange(n + 1) * cv).astype(np.int64)), range(1, 2)
        method = f"one hold-out of {seats.sum():,} rows"
    else:
        raise ValueError(
            f"cv must be a number of folds from 2 to the {n} rows, a share to hold out between "
            f"0 and 1, or a splitter, not {cv!r}."
        )
    folds = []
    for _ in range(repeats):
        seat = deal(np.argsort(random.permutation(n)), strata, seats)
        folds += [(np.flatnonzero(seat != k), np.flatnonzero(seat == k)) for k in tested]
    return folds, method


def _read_folds(cv: Any, X: Any, y: NDArray[Any]) -> tuple[list[Fold], str]:
    rows = np.arange(len(y))
    # A splitter would count the columns of a dict as its rows.
    splits = check_cv(cv).split(rows if isinstance(X, Mapping) else X, y)
    folds = [(rows[train], rows[test]) for train, test in splits]
    for k, (train, test) in enumerate(folds):
        if len(shared := np.intersect1d(train, test)):
            raise ValueError(f"Fold {k} of cv both trains on row {shared[0]} and scores it.")
    return folds, "the given split" if len(folds) == 1 else f"the {len(folds)} given folds"


def _read_target(y: Any) -> NDArray[Any]:
    column, *others = read_columns(y)
    if others:
        raise ValueError(f"compare takes one target column, but y has {1 + len(others)}.")
    return column
