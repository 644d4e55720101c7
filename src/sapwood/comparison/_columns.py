"""The whole table, read once: every fold gets its categories, and a fault its true row."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._data.ranks import refuse_infinity
from sapwood._data.schema import Matrix, Schema
from sapwood._data.schema.frames import open_frame
from sapwood._data.schema.series import Numbers

from ._table import refitting

#: The command line calls a first column without a name, as pandas and R write one, "column 1".
#: Fewer rows may count up by chance.
FEWEST_NUMBERED_ROWS = 10
_INDEX = re.compile(r"column 1|unnamed: 0|id|row[ _]?(id|names?|number)", re.IGNORECASE)


def is_row_number(name: str, values: NDArray[Any], fewest: int = FEWEST_NUMBERED_ROWS) -> bool:
    """Whether a column counts the rows from 0 or 1, or is named as an index and never repeats.

    In a table that is sorted by its target, such a column gives the answer away.
    """
    if len(values) < fewest:
        return False
    if _INDEX.fullmatch(name):
        return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


@dataclass(frozen=True)
class Survey:
    X: Any
    #: The `categorical_features` that it was read with.
    wanted: Any
    schema: Schema
    matrix: Matrix

    @classmethod
    def take(cls, X: Any, wanted: Any, required: bool = True) -> Survey | None:
        """Unless it is `required`, a table that only other libraries can read gives None."""
        if required:
            schema, matrix = Schema.learn(X, wanted)
            refuse_infinity(matrix, schema)
            return cls(X, wanted, schema, matrix)
        try:
            with warnings.catch_warnings(action="ignore"):
                return cls.take(X, wanted)
        except (TypeError, ValueError):
            return None

    def again(self, wanted: Any) -> Survey:
        """With other `categorical_features`."""
        if np.array_equal(wanted, self.wanted):
            return self
        with refitting():
            return Survey(self.X, wanted, *Schema.learn(self.X, wanted))

    def categorical(self, dropped: Collection[str]) -> Any:
        """The `categorical_features` of the table without the dropped columns."""
        schema = self.schema
        chosen = [
            name if schema.named else j
            for j, name in enumerate(schema.names)
            if schema.n_categories[j] and name not in dropped
        ]
        return chosen or "from_dtype"

    def identifiers(self) -> dict[str, str]:
        """The columns that sapwood's models leave out, each with the reason."""
        ignored = [column.name for column in self.schema.columns if column.kind == "ignored"]
        return dict.fromkeys(ignored, "an identifier")

    def row_numbers(self) -> dict[str, bool]:
        """The columns that number the rows, and whether each has the type of integers."""
        columns = self.schema.columns
        if not self.schema.named or len(columns) - len(self.identifiers()) < 2:
            return {}
        frame, found = open_frame(self.X), {}
        for j, column in enumerate(columns):
            if column.kind == "number" and is_row_number(column.name, self.matrix[:, j]):
                series = frame.series(j, column.name)
                found[column.name] = not (
                    isinstance(series, Numbers) and series.values.dtype.kind == "f"
                )
        return found
