"""Columns that may tie rows together: a key that repeats, or a date that the rows follow."""

from __future__ import annotations

import re

import numpy as np
from scipy.sparse import issparse

from sapwood._data.groups import number_keys
from sapwood._data.schema import Column, Matrix, Schema
from sapwood._data.schema.series import Numbers
from sapwood._util.arrays import Floats, Ints

from ._folds import Structure
from ._missing_keys import follow_time

#: A key has this many values or more, and a typical row's comes up to MAX_REPEATS times, unless its
#: name is a _KEY_NAME. Text that shows no other sign of a key comes up to FEW_REPEATS times.
MIN_KEYS, MAX_REPEATS, FEW_REPEATS = 15, 25, 8
#: At least this share of the rows must repeat an earlier key.
MIN_REPEATED = 0.05
#: Each suspect costs a forest on every fold.
MAX_KEYS = 2
#: A date has this many values or more.
MIN_DATES = 8

_KEY_WORD = (
    "id|key|uid|uuid|guid|account|client|cust|customer|user|person|patient|subject|participant"
    "|respondent|member|household|student|employee"
)
#: These match the words of a name, in lower case with spaces between.
_KEY_NAME = re.compile(rf"({_KEY_WORD})( ?(id|no|nr|number|code|name))?")
#: This may as well number a few shops or products, so it is a key only within MAX_REPEATS.
_ID_NAME = re.compile(r"\bid\b")
#: A model meets the same places again, and birth does not date a row.
_ORDINARY_NAME = re.compile(
    r"\b(region|district|county|state|province|country|city|town|municipality|neighbou?rhood|area"
    r"|zip\w*|post ?code|postal|birth\w*|born|dob|age)\b"
)
#: Numbers are dates only under these whole names.
_DATE_NAMES = frozenset(["date", "year", "timestamp", "datetime"])


def _words(name: str) -> str:
    """Both "customerID" and "customer_id" become "customer id"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def is_named_as_key(name: str) -> bool:
    """True of "customer" and "loan_id", but not of "customer_age" or "rows_per_user"."""
    return bool(_KEY_NAME.fullmatch(_words(name)) or _ID_NAME.search(_words(name)))


def _is_ordinary(column: Column) -> bool:
    return bool(_ORDINARY_NAME.search(_words(column.name)))


def find_keys(schema: Schema, matrix: Matrix) -> list[Structure]:
    """The likeliest keys first: by name, then text, then by how many columns they fix."""
    if issparse(matrix):
        return []
    found = []
    for j, column in enumerate(schema.columns):
        if column.kind not in ("category", "number") or _is_ordinary(column):
            continue
        groups = _read_key(column, matrix[:, j])
        if groups is None:
            continue
        is_named, is_text = is_named_as_key(column.name), column.kind == "category"
        n_fixed = _count_fixed(groups, matrix) - 1
        sizes = np.bincount(groups)
        is_panel = np.bincount(sizes)[2:].max() >= 0.8 * len(sizes)
        if is_named or (is_text and _typical(sizes) <= FEW_REPEATS) or n_fixed > 0 or is_panel:
            found.append(((is_named, is_text, n_fixed), Structure(groups, column=column.name)))
    found.sort(key=lambda pair: pair[0], reverse=True)
    return [structure for _, structure in found[:MAX_KEYS]]


def _read_key(column: Column, cells: Floats) -> Ints | None:
    """Each row's group, if the cells repeat as a key does. A missing value is its own group."""
    known = cells[~np.isnan(cells)]
    if (known[:100] % 1).any() or (known % 1).any():
        return None
    keys, counts = np.unique(known, return_counts=True)
    if len(keys) < MIN_KEYS or len(known) - len(keys) < MIN_REPEATED * len(cells):
        return None
    if _typical(counts) > MAX_REPEATS and not _KEY_NAME.fullmatch(_words(column.name)):
        return None
    return number_keys(Numbers(cells)).astype(np.int64)


def _typical(sizes: Ints) -> float:
    """The mean size of a row's group. By that, a count with a long, thin tail is no key."""
    return float(sizes @ sizes / sizes.sum())


def _count_fixed(groups: Ints, matrix: Matrix) -> int:
    """How many columns vary between the groups but hardly within them, as a customer's sex does."""
    order = np.argsort(groups, kind="stable")
    pairs = np.flatnonzero(np.diff(groups[order]) == 0)
    pairs = pairs[:: 1 + len(pairs) // 2000]
    first, second = (np.nan_to_num(matrix[order[rows]], nan=np.inf) for rows in (pairs, pairs + 1))
    within = (first != second).mean(axis=0)
    between = (first != second[np.random.default_rng(0).permutation(len(pairs))]).mean(axis=0)
    return int(np.count_nonzero((within <= 0.02 * between) & (between * len(pairs) >= 10)))


def find_dates(schema: Schema, matrix: Matrix) -> list[Structure]:
    """The date that the rows follow most closely, up or down, if they follow any."""
    found = []
    for j, column in enumerate(schema.columns):
        is_date = column.kind in ("date", "datetime")
        is_date |= column.kind == "number" and column.name.lower() in _DATE_NAMES
        if not is_date or _is_ordinary(column):
            continue
        if followed := follow_time(matrix[:, j]):
            order, rank = followed
            if rank.max() + 1 >= MIN_DATES:
                found.append((order, Structure(time=rank, column=column.name)))
    return [max(found, key=lambda pair: pair[0])[1]] if found else []
