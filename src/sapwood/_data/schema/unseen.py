"""The warning that a column's values are not those of training."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from .cells import Cell, Moment, as_category
from .column import Column
from .series import Series

#: Among fewer values than this, most may be new by chance.
ENOUGH_VALUES = 10


class UnseenCategoryWarning(UserWarning):
    """Most values of a column did not occur in training, and so count as missing."""


def describe_unseen(column: Column, series: Series, encoded: NDArray[np.floating]) -> str:
    """What to tell the user if most values of a categorical column have no code; else nothing."""
    no_code = np.isnan(encoded)
    n_coded = len(encoded) - np.count_nonzero(no_code)
    if 2 * n_coded >= len(encoded):
        return ""
    return describe_counts(column, series.as_labels(column.name).counts(no_code), int(n_coded))


def describe_counts(column: Column, unseen: Mapping[Cell, int], n_coded: int) -> str:
    """The same, from how often each value without a code occurs, and how many values have one."""
    n_unseen = sum(unseen.values())
    if n_unseen <= n_coded:
        return ""
    n_values = n_unseen + n_coded
    if column.withheld:
        # A value that a saved model does not name may have occurred in training all the same.
        unseen = {cell: n for cell, n in unseen.items() if column.find_near(cell) is not None}
        if sum(unseen.values()) <= n_coded:
            return ""
    commonest = max(unseen, key=unseen.__getitem__)
    near = column.find_near(commonest)
    if near is None and n_values < ENOUGH_VALUES:
        return ""
    example = as_category(commonest) if isinstance(commonest, Moment) else commonest
    return (
        f"Column {column.name!r}: {n_unseen / n_values:.0%} of its values ({n_unseen:,} of "
        f"{n_values:,}) are not categories of the model, and count as missing. One is "
        f"{example!r}, and training had {'others, such as ' * (near is None)}"
        f"{column.categories[0] if near is None else near!r}."
    )
