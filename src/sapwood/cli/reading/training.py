"""A file as X and y, with a record of how it was read."""

from __future__ import annotations

import warnings
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import polars as pl

from sapwood._data.schema import Schema
from sapwood._model.format.reading import Reading, Spelling
from sapwood.cli._console import counted, listed, say
from sapwood.comparison import infer_task, is_row_number
from sapwood.comparison._columns import FEWEST_NUMBERED_ROWS

from ._columns import GivenSpellings, kind_of, without_missing
from ._files import TableFile, open_table
from ._gathering import gather, read_text
from ._header import Expected
from ._inference import SURVEY_ROWS, ColumnGuesser, distinct_share, is_plainly_identifier
from ._plain import PlainReader
from ._records import first_index
from ._sheet import Sheet, Traits, fold


@dataclass(frozen=True)
class TrainingFile:
    #: A polars frame or, from a libsvm file, a sparse matrix.
    X: Any
    target: str
    #: A polars series. On a cluster, this, X and the structure are in partitions instead.
    y: Any
    task: str
    #: The columns that the user or the file declared to be categories.
    categorical: list[str]
    reading: Reading
    #: The column of --group or --time, by the keyword of `fit` that takes it.
    structure: dict[str, Any] = field(default_factory=dict)
    #: The file's columns that are no features, each with the reason.
    left_out: dict[str, str] = field(default_factory=dict)
    #: The types that --type gave, by the file's own names.
    types: dict[str, str] = field(default_factory=dict)
    #: What the estimators will make of each column.
    kinds: dict[str, str] = field(default_factory=dict)

    def with_text_as_codes(self) -> TrainingFile:
        """The same table. Its text then takes a quarter of the memory, or less."""
        X = text_as_codes(self.X, self.kinds) if isinstance(self.X, pl.DataFrame) else self.X
        return replace(self, X=X, y=text_as_codes(self.y.to_frame(), {}).to_series())


def text_as_codes(table: pl.DataFrame, kinds: dict[str, str]) -> pl.DataFrame:
    """Text of another kind than "category", such as ISO dates, is left for the estimators."""
    texts = [name for name, dtype in table.schema.items() if dtype == pl.String]
    codes: Any = {n: pl.Categorical for n in texts if kinds.get(n, "category") == "category"}
    return table.cast(codes)


def read_training(options: Namespace) -> TrainingFile:
    """Read `options.file`, or the example without one, and say what was inferred."""
    if options.file is None:
        return Trainer(options, None, iter([_example()])).read()
    with open_table(options, Expected(names=[options.target or ""])) as file:
        return Trainer(options, file, file.sheets(whole=True)).read()


def _example() -> Sheet:
    from sklearn.datasets import load_breast_cancer

    say("No file was given, so this is the Wisconsin breast cancer table from scikit-learn.")
    data = load_breast_cancer()
    cells = pl.DataFrame(data.data, data.feature_names.tolist(), orient="row")
    cells = cells.with_columns(diagnosis=pl.Series(data.target_names[data.target].tolist()))
    return Sheet.of(cells, Traits(typed=True, target="diagnosis"))


class Trainer:
    """`read` takes the steps that the other public methods are. A cluster takes them one by one."""

    def __init__(self, options: Namespace, file: TableFile | None, sheets: Iterator[Sheet]) -> None:
        top = next(sheets)
        if top.fault:
            raise top.fault
        self.file, self.traits, self.all_names = file, top.traits, top.cells.columns
        if (wanted := options.target or top.traits.target) is None:
            raise ValueError(
                f"Name the column to predict with --target. The file has {listed(self.all_names)}."
            )
        self.target = target = top.find(wanted, "to predict")
        given = {top.find(name, "to give a type"): kind for name, kind in options.type}
        self.types = dict(given)
        dropped = {top.find(name, "to drop") for name in options.drop}
        if target in dropped:
            raise ValueError(f"{target!r} is the target, so it cannot be dropped.")
        self.left_out = dict.fromkeys(sorted(dropped), "--drop")
        self.structure = _find_structure(options, top, dropped | {target})
        #: A key is read as text and is no feature, unless --type says otherwise.
        self.key = None if self.structure.get("groups") in given else self.structure.get("groups")
        given |= {self.key: "category"} if self.key else {}
        self.given = set(given)
        self.kinds, self.task = {**top.traits.kinds, **given}, options.task
        if self.task and target not in given:
            self.kinds[target] = "category" if self.task == "classification" else "number"
        elif not self.task and top.traits.kinds.get(target) == self.kinds.get(target) == "number":
            self.task = "regression"
        spoken_for = {target, *self.kinds, *dropped, *self.structure.values()}
        self.index = [name for name in top.traits.index if name not in spoken_for]
        names = [name for name in self.all_names if name not in dropped and name not in self.index]
        spellings = GivenSpellings(options, top)
        self.spellings = {name: spellings.over(Spelling(), name) for name in names}
        self.spelt = set(filter(top.is_spelt, names))
        #: For each column that has been read as plain values, how.
        self.plain = {name: self._plain_reader(name) for name in self.spelt}
        sheets = chain([top], sheets)
        self.sheet = top if file is None else gather(file, sheets, names, self.plain, target)
        self.names = [name for name in names if name != target]
        if fold(wanted) == "last" and not self.traits.has_header:
            self._check_last()

    def _check_last(self) -> None:
        """Which column is the last was judged by the first rows."""
        for name in self.traits.unnamed:
            if name in self.names and self.sheet.column(name).count():
                raise ValueError(
                    f"{name!r} is empty in the first rows only. Give --target a number."
                )

    def _plain_reader(self, name: str) -> PlainReader:
        return PlainReader(self.kinds.get(name), self.spellings[name])

    def _guesser(self) -> ColumnGuesser:
        marks = {r.decimal for r in self.plain.values() if r.decimal and r.is_certain}
        return ColumnGuesser(self.sheet, marks)

    def read(self) -> TrainingFile:
        self._reopen_doubts()
        y = self.read_outcomes()
        self.choose_task(y)
        if self.task == "classification":
            y = as_classes(y, has_numbered_classes(y))
        counters = self.leave_out([name for name in self.names if self.numbers_rows(name)])
        self.say_left_out(y.null_count())
        y = self.keep_known(y)
        guesser = self._guesser()
        columns = self.read_columns(guesser)
        task = self.say_task(y, len(y))
        if self.sheet.matrix is not None:
            start = first_index(self.sheet)
            X = self.sheet.matrix[:, start:]
            say(f"  number ({X.shape[1]:,}): x0 is the file's feature {start}, and so on")
            return TrainingFile(X, self.target, y, task, [], Reading(first_index=start))
        structure = {k: columns[self.names.index(name)] for k, name in self.structure.items()}
        columns = [c for c in columns if c.count() or c.name not in self.traits.unnamed]
        columns = [values for values in columns if values.name != self.key]
        categorical = [c.name for c in columns if self.kinds.get(c.name) == "category"]
        kinds = {c.name: _kind_to_be(c, c.name in categorical) for c in columns}
        X = pl.DataFrame(columns)[usable_names(kinds)]
        self.say_unused(counters)
        categorical = [name for name in categorical if name in X]
        left_out = self.left_out | dict.fromkeys(counters, "it numbers the rows")
        left_out |= dict.fromkeys(self.index, "the index")
        left_out |= {
            c.name: "an identifier" if c.count() else "empty" for c in columns if c.name not in X
        }
        reading = self.record(X, guesser)
        return TrainingFile(
            X, self.target, y, task, categorical, reading, structure, left_out, self.types, kinds
        )

    def leave_out(self, counters: list[str]) -> list[str]:
        """Drop the columns that number the rows, unless there are no others. Return those."""
        counters = counters if len(counters) < len(self.names) else []
        self.names = [name for name in self.names if name not in counters]
        if not self.names and self.sheet.matrix is None:
            raise ValueError(f"There is no column besides {self.target!r} to predict it from.")
        return counters

    def keep_known(self, y: pl.Series) -> pl.Series:
        """Drop the rows that have no target."""
        if y.null_count():
            self.sheet = self.sheet.filter(y.is_not_null())
            self._retry_plain()
        return y.drop_nulls()

    def read_columns(self, guesser: ColumnGuesser | None = None) -> list[pl.Series]:
        guesser = guesser or self._guesser()
        return [self._read(name, guesser) for name in self.names]

    def say_left_out(self, n_rows: int) -> None:
        if n_rows:
            say(f"Left out {counted(n_rows, 'row')} without a value for {self.target!r}.")

    def say_unused(self, counters: list[str]) -> None:
        if counters:
            say(f"  left out as row numbers: {listed(counters)} (keep with --type COLUMN=number)")
        if self.index:
            say(f"  left out as the index: {listed(self.index)} (keep with --type COLUMN=TYPE)")
        if self.key:
            say(f"  left out as the key of --group: {self.key} (keep with --type COLUMN=TYPE)")

    def _reopen_doubts(self) -> None:
        """A column of numbers like 1.234 stays as it was read if the rest of the file agrees."""
        doubtful = [name for name, reader in self.plain.items() if not reader.is_certain]
        if not doubtful or self.file is None:
            return
        default = None if self.traits.separator == ";" else "point"
        decimal = self._guesser().convention("number") or default
        others = [name for name in doubtful if self.plain[name].decimal != decimal]
        self._set_columns(read_text(self.file, others).values())
        self.plain = {name: reader for name, reader in self.plain.items() if name not in others}

    def _retry_plain(self) -> None:
        """The rows without a target may have held the only text of a column."""
        for name in self.spelt.intersection(self.names).difference(self.plain):
            reader = self._plain_reader(name)
            values = reader.read(self.sheet.cells[name])
            if values is not None and reader.is_certain:
                self.plain[name] = reader
                self._set_columns([values])

    def _set_columns(self, columns: Any) -> None:
        cells = self.sheet.cells.to_dict() | {column.name: column for column in columns}
        self.sheet = replace(self.sheet, cells=pl.DataFrame(cells))

    def _read(self, name: str, guesser: ColumnGuesser) -> pl.Series:
        spelling = self.spellings[name]
        if name not in self.plain:
            values, self.spellings[name] = guesser.read(name, self.kinds.get(name), spelling)
            return values
        decimal = self.plain[name].decimal or spelling.decimal
        self.spellings[name] = spelling = spelling._replace(decimal=decimal, unit="")
        return without_missing(self.sheet.cells[name], spelling)

    def read_outcomes(self) -> pl.Series:
        y = self._read(self.target, self._guesser())
        if y.dtype.is_signed_integer() and self.target in self.plain:
            y = y.cast(pl.Int64)  # It was narrowed to save room.
        if y.dtype.is_decimal() or y.dtype.is_float():
            y = y.cast(pl.Float64).fill_nan(None)
        return y

    def choose_task(self, y: pl.Series) -> None:
        if y.null_count() == len(y):
            raise ValueError(f"The target {y.name!r} has no values.")
        if y.dtype.is_temporal() or y.dtype.is_nested():
            raise ValueError(
                f"The target {y.name!r} is neither numbers nor classes. To predict its values as "
                "classes, pass --task classification."
            )
        self.is_guessed = not self.task
        self.task = self.task or infer_task(y.drop_nulls() if y.dtype.is_numeric() else _one(y))

    def say_task(self, y: pl.Series, n_rows: int) -> str:
        n_classes = y.n_unique() if self.task == "classification" else 0
        classes = f" into {counted(n_classes, 'class', 'classes')}" * bool(n_classes)
        say(f"Task: {self.task} of {y.name!r}{classes}, from {counted(n_rows, 'row')}.")
        is_declared = self.kinds.get(y.name) == "category"
        if self.is_guessed and y.dtype.is_numeric() and n_classes > 2 and not is_declared:
            say(f"If {y.name!r} is a count or another quantity, pass --task regression.")
        return str(self.task)

    def numbers_rows(self, name: str, start: int = 0, fewest: int = FEWEST_NUMBERED_ROWS) -> bool:
        """`start` is the number of rows that came before these. Under `fewest`, none does."""
        cells = self.sheet.cells[name]
        if name in self.given or name in self.structure.values():
            return False
        if self.kinds.get(name) == "number":  # ARFF declares whole numbers and fractions alike.
            return is_row_number(name, cells.to_numpy() - start, fewest)
        if name in self.kinds or not (cells.dtype == pl.String or cells.dtype.is_integer()):
            return False
        parts = (part.cast(pl.Int64, strict=False).to_numpy() for part in (cells.head(100), cells))
        return all(is_row_number(name, values - start, fewest) for values in parts)

    def record(self, X: pl.DataFrame, guesser: ColumnGuesser | None = None) -> Reading:
        guesser = guesser or self._guesser()
        spellings = {j: self._spelling(values, guesser) for j, values in enumerate(X)}
        places = {name: j for j, name in enumerate(self.all_names)}
        return Reading(
            {j: spelling for j, spelling in spellings.items() if spelling != Spelling()},
            self.traits.has_header,
            len(places),
            places[self.target],
            tuple(places[name] for name in X.columns),
        )

    def _spelling(self, values: pl.Series, guesser: ColumnGuesser) -> Spelling:
        """What a later file needs. A column that showed no convention takes that of its file."""
        found, kind = self.spellings[values.name], kind_of(values.dtype)
        words = Spelling(missing=found.missing, not_missing=found.not_missing)
        if values.name not in self.spelt:
            return words
        if kind == "category":
            return words._replace(trimmed=True)
        if kind == "date":
            order = found.date_order or guesser.convention("date")
            return words._replace(date_order=order, first_year=found.first_year)
        # The numbers of a workbook show nothing of how its owner writes them.
        if kind != "number" or (self.traits.holds_numbers and _is_bare_point(found)):
            return words
        default = "point" if self.traits.separator == "," else None
        decimal = found.decimal or guesser.convention("number") or default
        text = self.sheet.cells[values.name]
        is_whole = decimal == "comma" and values.dtype.is_integer() and text.dtype == pl.String
        thousands = is_whole and text.str.contains(r"\d\.\d{3}").any()
        return found._replace(
            decimal=decimal, date_order=None, first_year=None, thousands=thousands
        )


def _find_structure(options: Namespace, top: Sheet, taken: set[str]) -> dict[str, str]:
    found = {}
    for keyword, flag in ("groups", "group"), ("time", "time"):
        if (wanted := getattr(options, flag, None)) is not None:
            found[keyword] = name = top.find(wanted, f"for --{flag}")
            if name in taken:
                raise ValueError(
                    f"{name!r} is the target or is dropped, so --{flag} cannot use it."
                )
    return found


def _is_bare_point(spelling: Spelling) -> bool:
    return spelling.decimal != "comma" and not spelling.unit


def _one(values: pl.Series) -> pl.Series:
    """A value that shows a column's type as well as all would."""
    return values.drop_nulls().head(1)


def has_numbered_classes(y: pl.Series) -> bool:
    text = _without_zeros(y.unique().drop_nulls())
    return text.cast(pl.Int64, strict=False).cast(pl.String).equals(text)


def as_classes(y: pl.Series, is_numbered: bool) -> pl.Series:
    """Numbered classes are integers however they were read, so that they sort as numbers."""
    if not is_numbered:
        return y if y.dtype == pl.Boolean else y.cast(pl.String)
    labels = y.unique().drop_nulls()
    return y.replace_strict(labels, _without_zeros(labels).cast(pl.Int64), default=None)


def _without_zeros(labels: pl.Series) -> pl.Series:
    return labels.cast(pl.String).str.replace(r"^(-?\d+)\.0+$", "${1}")


def usable_names(kinds: dict[str, str]) -> list[str]:
    """Say what the estimators will make of each column, and keep those that they can use."""
    groups: dict[str, list[str]] = {}
    for name, kind in kinds.items():
        groups.setdefault(kind, []).append(name)
    empty, identifiers = groups.pop("empty", []), groups.pop("ignored", [])
    for kind, names in groups.items():
        say(f"  {kind} ({len(names):,}): {listed(names)}")
    if empty:
        say(f"  left out as empty: {listed(empty)}")
    if identifiers:
        say(f"  left out as identifiers: {listed(identifiers)} (keep with --type COLUMN=category)")
    if not groups:
        raise ValueError("No column is left to predict from.")
    return [name for name, kind in kinds.items() if kind not in ("empty", "ignored")]


def _kind_to_be(values: pl.Series, is_declared: bool) -> str:
    if not values.count():
        return "empty"
    if values.dtype.is_numeric() or is_declared:
        return "category" if is_declared else "number"
    if values.dtype == pl.String and is_plainly_identifier(values):
        return "ignored"
    # If a long column of text plainly repeats itself, its first rows show its kind.
    is_long = values.dtype == pl.String and values.count() > SURVEY_ROWS
    repeats = is_long and distinct_share(values) < 0.5
    with warnings.catch_warnings(action="ignore"):
        schema, _ = Schema.learn((values.drop_nulls().head(1000) if repeats else values).to_frame())
    kind = schema.columns[0].kind
    return "category" if repeats and kind == "ignored" else kind
