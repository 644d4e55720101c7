"""The table, its target, and how the models are scored on them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Number
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import has_fit_parameter

from sapwood._data.groups import drop_column
from sapwood._data.schema.frames import open_frame
from sapwood._data.targets import learn_classes, read_columns, read_numbers, split_columns
from sapwood._fit.leak import find_target_in
from sapwood._util.arrays import Floats, Ints

from ._folds import Folds, Structure
from ._metrics import metrics_for
from ._table import take_rows

Model = TypeVar("Model")

MAX_NUMBERED_CLASSES, MAX_SCATTERED_CLASSES = 20, 10
#: The rarer of two classes is rare up to this share of the rows.
RARE_SHARE = 0.25
_NO_FOLDS = Folds("given", [], "", Structure())


@dataclass(frozen=True)
class Problem:
    X: Any
    #: With those that are dropped.
    n_columns: int
    y: NDArray[Any]
    #: The name of y, if it has one.
    target: str | None
    #: The sorted labels; empty for regression.
    classes: NDArray[Any]
    folds: Folds = _NO_FOLDS
    #: What the models are judged by.
    metric: str = ""
    #: The columns that are no features, each with the reason.
    dropped: dict[str, str] = field(default_factory=dict)
    #: Why the folds are stricter than was asked for, if they are.
    why_folds: str = ""
    notes: tuple[str, ...] = ()

    def rows(self, index: Ints) -> Any:
        return take_rows(self.X, index)

    def without(self, column: str, reason: str) -> Problem:
        return replace(self, X=drop_column(self.X, column), dropped=self.dropped | {column: reason})

    def encode(self, y: Any) -> NDArray[Any]:
        """Labels as class numbers; a regression target as floats."""
        return np.searchsorted(self.classes, y) if len(self.classes) else np.asarray(y, float)

    def fit(self, model: Model, X: Any, rows: Ints | slice = slice(None)) -> Model:
        """Fit on these rows, which X holds. The model gets their groups or times if it takes them,
        and if there are two or more."""
        structure = {
            name: values
            for name, values in self.folds.structure.arguments(rows).items()
            if has_fit_parameter(model, name) and np.ptp(values)
        }
        model.fit(X, self.y[rows], **structure)  # type: ignore[attr-defined]
        return model

    @property
    def metrics(self) -> list[str]:
        return metrics_for(len(self.classes))

    @cached_property
    def truth(self) -> NDArray[Any]:
        """The encoded target of the held-out rows."""
        return self.encode(self.y)[self.folds.held_out]

    @cached_property
    def class_shares(self) -> Floats:
        return np.bincount(self.encode(self.y)) / len(self.y) if len(self.classes) else np.empty(0)

    @property
    def rarest(self) -> int:
        """The number of the rarest class; of equals, the last."""
        shares = self.class_shares
        return len(shares) - 1 - int(shares[::-1].argmin()) if len(shares) else 0

    @property
    def has_rare_class(self) -> bool:
        return len(self.classes) == 2 and bool(self.class_shares.min() <= RARE_SHARE)

    @property
    def baseline_loss(self) -> float:
        """The Brier score or squared error of predicting the same for all rows."""
        if not len(self.classes):
            return float(self.y.var())
        return float(1 - self.class_shares @ self.class_shares) / (
            2 if len(self.classes) == 2 else 1
        )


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


def pose(X: Any, y: Any, task: str) -> Problem:
    """Check the target. The folds and the metric are yet to be chosen."""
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
        y = classes[codes[:, 0]]
    else:
        classes, y = np.empty(0), read_numbers([y])[:, 0].copy()
    if (y == y[:1]).all():
        raise ValueError("The target needs at least two different values to compare models on.")
    if len(classes) > max(MAX_NUMBERED_CLASSES, len(y) / 2):
        raise ValueError(
            f"The target has {len(classes)} different values in {len(y)} rows, too many for "
            "classes. If it is a quantity, give it as numbers and set the task to regression."
        )

    return Problem(X, n_columns, y, str(name) if name else None, classes)


def _read_target(y: Any) -> NDArray[Any]:
    column, *others = read_columns(y)
    if others:
        raise ValueError(f"compare takes one target column, but y has {1 + len(others)}.")
    return column
