"""The columns that a model was trained on, and the encoding of whole tables."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._util.arrays import issparse
from sapwood._util.warn import warn

from .assembly import Matrix, Part, assemble, group_blocks, left_out, visit_columns
from .cells import read_cell
from .column import QUANTITIES, Column
from .columns import Columns, default_names
from .frames import EXACT, Frame, PandasFrame, open_frame, read_sparse
from .libraries import read_series
from .series import Mask
from .spelling import Respeller, Spelling
from .unseen import UnseenCategoryWarning, describe_counts, describe_unseen

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


@dataclass(frozen=True)
class Schema:
    columns: Sequence[Column]
    #: Whether the names came with the table, and so are matched at prediction.
    named: bool
    #: By position, how the file spelt its columns, if the model was fitted on the command line.
    spellings: Mapping[int, Spelling] | None = field(default=None, compare=False)

    @cached_property
    def _columns(self) -> Columns:
        return Columns.of(self.columns)

    @cached_property
    def names(self) -> list[str]:
        return self._columns.names

    @property
    def special(self) -> dict[int, Column]:
        """By position, the columns that are not bare numbers. A wide table has few."""
        return self._columns.special

    @cached_property
    def n_categories(self) -> NDArray[np.int32]:
        counts = np.zeros(len(self.columns), np.int32)
        for j, column in self.special.items():
            counts[j] = len(column.categories)
        return counts

    @cached_property
    def _plain(self) -> list[bool]:
        return [column.is_plain for column in self.columns]

    @cached_property
    def _is_plain(self) -> bool:
        return not self._respelt and all(column.is_plain for column in self.special.values())

    def spelling(self, j: int) -> Spelling:
        return (self.spellings or {}).get(j, Spelling())

    def _respeller(self, j: int) -> Respeller:
        if j not in self._respellers:
            self._respellers[j] = Respeller(self.columns[j], self.spelling(j))
        return self._respellers[j]

    @cached_property
    def _respellers(self) -> dict[int, Respeller]:
        return {}

    @cached_property
    def _respelt(self) -> list[int]:
        return [j for j in self.spellings or () if self._respeller(j).needs_whole_column]

    @cached_property
    def _categorical(self) -> list[int]:
        return [j for j, column in self.special.items() if column.categories]

    @cached_property
    def _needs_all_digits(self) -> list[int]:
        """The columns that `Frame.first_row` may round."""
        return [
            j
            for j, column in self.special.items()
            if column.kind == "time"
            or (column.kind == "number" and column.origin)
            or any(
                isinstance(category, int) and abs(category) >= EXACT
                for category in column.categories
            )
        ]

    @classmethod
    def learn(
        cls,
        X: Any,
        categorical_features: Any = "from_dtype",
        rows: Mask | None = None,
        n_threads: int = 1,
    ) -> tuple[Schema, Matrix]:
        """The schema of X, judged on `rows` alone, and all of X encoded."""
        if issparse(X):
            matrix, bare = read_sparse(X), Columns(X.shape[1], None, {})
            if _select_among(categorical_features, bare):
                raise ValueError("categorical_features needs a dense X, but X is sparse.")
            flags = _describe_block(bare, range(len(bare)), X.dtype, [])
            return cls(Columns(len(bare), None, flags), named=False), matrix

        frame = open_frame(X)
        (n_rows, n_columns), given = frame.shape, _names_of(frame)
        if given:
            _reject_repeats(given, given)
        bare = Columns(n_columns, given, {})
        chosen = _select_among(categorical_features, bare)
        special: dict[int, Column] = {}
        parts: list[Part] = []
        for dtype, group in group_blocks(frame, range(n_columns), chosen):
            block = frame.block(group)
            if dtype.kind in "iu" and dtype.itemsize == 8:
                low, high = np.fmin.reduce(block), np.fmax.reduce(block)  # NaN is passed over.
                narrow = ~((high >= EXACT // 2) | (low <= -EXACT // 2))
                if not narrow.all():
                    group, block = np.compress(narrow, group).tolist(), block[:, narrow]
            if group:
                special |= _describe_block(bare, group, dtype, _find_empty(group, block))
                parts.append((group, block))

        def learn(j: int, values: Any) -> None:
            series = read_series(values, bare.names[j])
            column = Column.learn(bare.names[j], series, j in chosen, rows, bool(given))
            special[j] = column
            if column.kind != "ignored":
                parts.append(([j], column.encode(series)[:, None]))

        visit_columns(learn, frame, {j: j for j in left_out(parts, n_columns)}, n_threads)
        schema = cls(Columns(n_columns, given, special), named=bool(given))
        return schema, assemble(parts, n_rows, n_columns, n_threads)

    def extend(self, X: Any, categorical_features: Any, rows: Mask | None = None) -> Schema:
        """This schema with the further categories that `rows` of X hold.

        What was withheld on saving, or unknown as a column had no value, is learnt from X.
        """
        if not (growing := self.find_growing(categorical_features)):
            return self
        if issparse(X):
            return replace(self, columns=tuple(replace(c, empty=False) for c in self.columns))
        frame, learnt = open_frame(X), {}
        sources = self.locate(frame)
        for j, (categorical, typed) in growing.items():
            series = frame.series(sources[j], self.names[j])
            if self.spellings is not None:
                series = self._respeller(j).series(series)
            self.columns[j].encode(series)  # Refuses a value of another type.
            learnt[j] = Column.learn(self.names[j], series, categorical, rows, typed)
        return self.extended(learnt)

    def find_growing(self, categorical_features: Any) -> dict[int, tuple[bool, bool]]:
        """The columns that more rows can add to, and whether `Column.learn` must take each for
        categorical and for typed."""
        chosen = _select_among(categorical_features, self._columns)
        return {
            j: (c.kind == "category", False)
            if c.categories or c.withheld
            else (j in chosen, self.named)
            for j, c in self.special.items()
            if c.kind == "category" or c.withheld or c.empty
        }

    def extended(self, learnt: dict[int, Column]) -> Schema:
        """This schema with what was learnt of its growing columns."""
        columns = list(self.columns)
        for j, new in learnt.items():
            old = columns[j]
            if not (old.categories or old.withheld):
                columns[j] = new
            elif QUANTITIES.get(new.kind) == QUANTITIES.get(old.kind):
                added = (c for c in new.categories if math.isnan(old.encode_cell(c)))
                columns[j] = old.join(replace(new, categories=tuple(added)))
        return replace(self, columns=tuple(columns))

    def encode(
        self, X: Any, is_tested: Callable[[int], bool] = lambda _: True, n_threads: int = 1
    ) -> Matrix:
        """X as the trees read it. Floats that need no change are neither copied nor scanned.

        It warns of a column whose values are mostly unseen categories, if that `is_tested`.
        """
        if (
            type(X) is np.ndarray
            and self._is_plain
            and X.shape[1:] == (len(self.columns),)
            and X.dtype in _FLOATS
            and X.flags.aligned
            and X.size
        ):
            return X
        if issparse(X):
            matrix = read_sparse(X)
            self._check_width(matrix.shape[1])
            if not self._is_plain:
                j = min([*self._respelt, *(j for j, c in self.special.items() if not c.is_plain)])
                raise ValueError(f"Column {self.names[j]!r} needs a dense X, but X is sparse.")
            return matrix

        frame = open_frame(X)
        sources = self.locate(frame)
        unseen: dict[int, str] = {}
        is_short = frame.shape[0] == 1 and not (self._is_plain and len(sources) > 200)
        row = frame.first_row() if is_short and not self._respelt else None
        if row is None:
            matrix = self._encode_columns(frame, sources, unseen, n_threads)
        else:
            matrix = self._encode_row(frame, row, sources, unseen)
        for j, message in sorted(unseen.items()):
            if message and is_tested(j):
                warn(message, UnseenCategoryWarning)
        return matrix

    def _encode_columns(
        self, frame: Frame, sources: Sequence[int], unseen: dict[int, str], n_threads: int
    ) -> Matrix:
        changed = {j: column for j, column in self.special.items() if not column.is_plain}
        changed |= {j: self.columns[j] for j in self._respelt}
        parts = [
            (group, frame.block([sources[j] for j in group]))
            for _, group in group_blocks(frame, sources, changed.keys())
        ]
        texts = [j for j, c in changed.items() if c.matches_by_text and not self.spellings]
        codes = frame.look_up({sources[j]: changed[j].categories for j in texts})
        parts += [([j], codes[sources[j]][:, None]) for j in texts if sources[j] in codes]

        def encode(j: int, values: Any) -> None:
            column = self.columns[j]
            series = read_series(values, column.name)
            if self.spellings is not None:
                series = self._respeller(j).series(series, isinstance(frame, PandasFrame))
            encoded = column.encode(series)
            parts.append(([j], encoded[:, None]))
            if column.categories:
                unseen[j] = describe_unseen(column, series, encoded)

        rest = left_out(parts, len(self.columns))
        wanted = {j: sources[j] for j in rest if self.columns[j].kind != "ignored"}
        visit_columns(encode, frame, wanted, n_threads)
        return assemble(parts, frame.shape[0], len(self.columns), n_threads)

    def _encode_row(
        self, frame: Frame, row: Sequence[Any], sources: Sequence[int], unseen: dict[int, str]
    ) -> Matrix:
        """For one row, cell by cell is much quicker than column by column."""
        if self.spellings is not None:
            row = list(row)
            for j, source in enumerate(sources):
                if isinstance(row[source], str) and self.columns[j].kind != "ignored":
                    row[source] = self._respeller(j).cell(row[source])
        encoded = []
        for column, is_plain, source in zip(self.columns, self._plain, sources, strict=True):
            value = row[source]
            if column.kind == "ignored":
                value = 0.0
            elif not (is_plain and type(value) is float):
                value = column.encode_cell(read_cell(value, column.name))
            encoded.append(value)
        for j in self._needs_all_digits if frame.rounds_rows else ():
            if row[sources[j]] is not None:
                encoded[j] = self.columns[j].encode(frame.series(sources[j], self.names[j]))[0]
        for j in self._categorical:
            if math.isnan(encoded[j]):
                column = self.columns[j]
                cell = read_cell(row[sources[j]], column.name)
                if isinstance(cell, str):
                    unseen[j] = describe_counts(column, {cell: 1}, 0)
        return np.array([encoded])

    def locate(self, frame: Frame) -> Sequence[int]:
        """Where each column is in `frame`. An ignored column need not be there."""
        labels, in_order = frame.labels, range(len(self.columns))
        if labels is not None and labels == self.names:
            return in_order
        if labels is not None:
            given = list(map(str, labels))
            position = {name: j for j, name in enumerate(given)}
            numbered = list(map(str, in_order))
            for names in [self.names] if self.named else [self.names, numbered]:
                pairs = zip(names, self.columns, strict=True)
                absent = [n for n, c in pairs if n not in position and c.kind != "ignored"]
                if not absent and (self.named or len(given) == len(names)):
                    _reject_repeats(given, names)
                    return [position.get(name, -1) for name in names]
            if self.named and _names_of(frame):
                others = [name for name in given if name not in self.names]
                more = f" and {len(absent) - 5} more" if len(absent) > 5 else ""
                raise ValueError(
                    f"X lacks columns that the model was trained on: "
                    f"{', '.join(map(repr, absent[:5]))}{more}.{suggest(absent[0], others)}"
                )
        self._check_width(frame.shape[1])
        return in_order

    def _check_width(self, width: int) -> None:
        if width != len(self.columns):
            raise ValueError(
                f"X has {width} features, but sapwood is expecting {len(self.columns)} features "
                "as input, as in training."
            )

    def to_json(self) -> dict[str, Any]:
        """As tables can be very wide, a column of plain numbers is just its given name, if any."""
        columns: list[Any] = list(self.names) if self.named else [""] * len(self.columns)
        if self.named and "" in columns:  # That would be taken for no name.
            columns[columns.index("")] = Column("").to_json()
        for j, column in self.special.items():
            columns[j] = column.to_json()
        return {"named": self.named, "columns": columns}

    @classmethod
    def from_json(cls, data: Any) -> Schema:
        """The inverse of `to_json`. Raises ValueError for anything else."""
        if not (
            isinstance(data, dict)
            and isinstance(data.get("named"), bool)
            and isinstance(data.get("columns"), list)
            and data["columns"]
        ):
            raise ValueError("A schema must have a list of 'columns' and the flag 'named'.")
        items = data["columns"]
        listed = {j: Column.from_json(c) for j, c in enumerate(items) if not isinstance(c, str)}
        names = [listed[j].name if j in listed else c or f"x{j}" for j, c in enumerate(items)]
        schema = cls(Columns(len(items), names, listed), data["named"])
        _reject_repeats(schema.names, schema.names)
        return schema


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or nothing if none is near."""
    folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""


def name_columns(frame: Frame) -> tuple[list[str], bool]:
    """A name for each column, and whether those came with the table."""
    given = _names_of(frame)
    names = given or default_names(frame.shape[1])
    _reject_repeats(names, names)
    return names, given is not None


def _names_of(frame: Frame) -> list[str] | None:
    """The names as text. pandas' default labels 0, 1, 2... are not names."""
    if frame.labels is None or frame.labels == list(range(frame.shape[1])):
        return None
    return list(map(str, frame.labels))


def _reject_repeats(given: list[str], needed: list[str]) -> None:
    if len(set(given)) < len(given):
        counts = Counter(given)
        for name in needed:
            if counts[name] > 1:
                raise ValueError(f"{counts[name]} columns are named {name!r}. Rename or drop some.")


def _describe_block(
    bare: Columns, group: Sequence[int], dtype: np.dtype[Any], empty: list[int]
) -> dict[int, Column]:
    """Those columns of a block that are not bare numbers."""
    if dtype.kind == "b":
        return {j: Column(bare.names[j], "boolean", empty=j in empty) for j in group}
    return {j: Column(bare.names[j], empty=True) for j in empty}


def _find_empty(group: list[int], block: NDArray[Any]) -> list[int]:
    """The columns of a block that hold only NaN. The first rows rule out nearly all others."""
    if block.dtype.kind != "f":
        return []
    suspects = np.flatnonzero(np.isnan(block[:16]).all(axis=0)).tolist()
    return [group[k] for k in suspects if np.isnan(block[:, k]).all()]


def _selects_none(features: Any) -> bool:
    return features is None or (isinstance(features, str) and features == "from_dtype")


def _select_among(features: Any, columns: Columns) -> set[int]:
    """`select_categorical`, which spells out the names only if it must."""
    return set() if _selects_none(features) else select_categorical(features, columns.names)


def select_categorical(features: Any, names: list[str]) -> set[int]:
    """The positions that `categorical_features` stands for."""
    if _selects_none(features):
        return set()
    if isinstance(features, str) or not np.iterable(features):
        raise ValueError(
            "categorical_features must be 'from_dtype', None, or a list of names, of indices or "
            f"of one boolean per column. Got {features!r}."
        )
    items = list(features)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(
                f"categorical_features is a mask of {len(items)}, but X has {len(names)} columns."
            )
        return set(np.flatnonzero(items).tolist())
    position: dict[Any, int] = {name: j for j, name in enumerate(names)}
    position |= {j: j % len(names) for j in range(-len(names), len(names))}
    for item in items:
        if not isinstance(item, str | int | np.integer) or item not in position:
            raise ValueError(
                f"categorical_features holds {item!r}, which is not the name or the index of one "
                f"of the {len(names)} columns of X.{suggest(str(item), names)}"
            )
    return {position[item] for item in items}
