"""A file as X and y for training, or as the X that a trained model expects."""

from __future__ import annotations

import warnings
from argparse import Namespace
from dataclasses import dataclass

import polars as pl

from sapwood._data.schema import Schema
from sapwood.cli._console import counted, listed, say
from sapwood.comparison import infer_task, is_row_number

from ._columns import ColumnReader
from ._sheet import Sheet, read_sheet


@dataclass(frozen=True)
class TrainingFile:
    X: pl.DataFrame
    y: pl.Series
    task: str
    #: The columns that the user declared to be categories.
    categorical: list[str]


def read_training(options: Namespace) -> TrainingFile:
    """Read `options.file`, or the example without one, and say what was inferred."""
    if options.file is None:
        sheet, wanted = _example(), options.target or "diagnosis"
    else:
        sheet, wanted = read_sheet(options, [options.target or ""]), options.target
    if wanted is None:
        raise ValueError(
            f"Name the column to predict with --target. The file has {listed(sheet.cells.columns)}."
        )
    target = sheet.find(wanted, "to predict")
    kinds = {sheet.find(name, "to give a type"): kind for name, kind in options.type}
    dropped = {sheet.find(name, "to drop") for name in options.drop}
    if target in dropped:
        raise ValueError(f"{target!r} is the target, so it cannot be dropped.")

    y, task = _read_target(ColumnReader(sheet, options), target, kinds.get(target), options.task)
    if y.null_count():
        say(f"Left out {counted(y.null_count(), 'row')} without a value for {target!r}.")
    reader = ColumnReader(sheet.filter(y.is_not_null()), options)
    names = [name for name in sheet.cells.columns if name != target and name not in dropped]
    counters = [name for name in names if name not in kinds and _numbers_rows(sheet.cells[name])]
    counters = counters if len(counters) < len(names) else []
    names = [name for name in names if name not in counters]
    X = pl.DataFrame(reader.read({name: kinds.get(name) for name in names}))
    if not names:
        raise ValueError(f"There is no column besides {target!r} to predict it from.")
    categorical = [name for name in names if kinds.get(name) == "category"]
    y = y.drop_nulls()
    classes = f" into {counted(y.n_unique(), 'class', 'classes')}" * (task == "classification")
    say(f"Task: {task} of {target!r}{classes}, from {counted(len(y), 'row')}.")
    if classes and not options.task and y.dtype.is_numeric() and y.n_unique() > 2:
        say(f"If {target!r} is a count or another quantity, pass --task regression.")
    X = _usable_columns(X, categorical)
    if counters:
        say(f"  left out as row numbers: {listed(counters)} (keep with --type COLUMN=number)")
    return TrainingFile(X, y, task, [name for name in categorical if name in X])


def _example() -> Sheet:
    from sklearn.datasets import load_breast_cancer

    say("No file was given, so this is the Wisconsin breast cancer table from scikit-learn.")
    data = load_breast_cancer()
    cells = pl.DataFrame(data.data, data.feature_names.tolist(), orient="row")
    cells = cells.with_columns(diagnosis=pl.Series(data.target_names[data.target].tolist()))
    return Sheet(cells, pl.int_range(1, cells.height + 1, eager=True), typed=True)


def _read_target(
    reader: ColumnReader, name: str, kind: str | None, task: str | None
) -> tuple[pl.Series, str]:
    kind = kind or {"classification": "category", "regression": "number"}.get(task or "")
    (y,) = reader.read({name: kind})
    if y.dtype.is_decimal() or y.dtype.is_float():
        y = y.cast(pl.Float64).fill_nan(None)
    if y.null_count() == len(y):
        raise ValueError(f"The target {name!r} has no values.")
    if y.dtype.is_temporal() or y.dtype.is_nested():
        raise ValueError(
            f"The target {name!r} is neither numbers nor classes. To predict its values as "
            "classes, pass --task classification."
        )
    task = task or infer_task(y.drop_nulls())
    if task == "classification" and y.dtype != pl.Boolean:
        # Numbered classes are integers however they were read, so that they sort as numbers.
        text = y.cast(pl.String).str.replace(r"^(-?\d+)\.0+$", "${1}")
        integers = text.cast(pl.Int64, strict=False)
        y = integers if integers.cast(pl.String).equals(text) else y.cast(pl.String)
    return y, task


def _usable_columns(X: pl.DataFrame, categorical: list[str]) -> pl.DataFrame:
    """Say what the estimators will make of each column, and keep those that they can use."""
    kinds = {}
    if others := [values for values in X if not values.dtype.is_numeric()]:
        with warnings.catch_warnings(action="ignore"):
            schema, _ = Schema.learn(pl.DataFrame(others), categorical)
        kinds = {column.name: column.kind for column in schema.columns}
    groups: dict[str, list[str]] = {}
    for values in X:
        kind = "empty" if values.null_count() == len(values) else kinds.get(values.name, "number")
        groups.setdefault(kind, []).append(values.name)
    empty, identifiers = groups.pop("empty", []), groups.pop("ignored", [])
    for kind, names in groups.items():
        say(f"  {kind} ({len(names):,}): {listed(names)}")
    if empty:
        say(f"  left out as empty: {listed(empty)}")
    if identifiers:
        say(f"  left out as identifiers: {listed(identifiers)} (keep with --type COLUMN=category)")
    if not groups:
        raise ValueError("No column is left to predict from.")
    return X.drop(empty + identifiers)


def _numbers_rows(cells: pl.Series) -> bool:
    if not (cells.dtype == pl.String or cells.dtype.is_integer()):
        return False
    return is_row_number(cells.name, cells.cast(pl.Int64, strict=False).to_numpy())


def read_for_model(options: Namespace, schema: Schema) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The model's columns in the model's types, and the columns that --keep names, untouched."""
    sheet = read_sheet(options, schema.names)
    if not options.keep and (sheet.row_numbers.diff() > 1).any():
        say("Blank rows get no prediction, so later ones move up. Tell them apart with --keep.")
    kept = dict.fromkeys(sheet.find(name, "to keep") for name in options.keep)
    reader, given = ColumnReader(sheet, options), sheet.cells.columns
    by_position = not schema.named and len(given) == len(schema.names) and "x0" not in given
    X, quantities, kinds = {}, [], {}
    for j, column in enumerate(schema.columns):
        if column.kind == "ignored":
            X[column.name] = pl.zeros(sheet.cells.height, eager=True)
            continue
        name = given[j] if by_position else sheet.find(column.name, "for the model")
        if column.kind == "category":
            X[column.name] = reader.read_categories(name, column.categories)
        else:
            quantities.append(column.name)
            kinds[name] = "date" if column.kind == "datetime" else column.kind
    if len(kinds) < len(quantities):
        raise ValueError("The model has columns whose names differ only in case. Spell them alike.")
    X.update(zip(quantities, reader.read(kinds), strict=True))
    return pl.DataFrame(X), sheet.cells.select(sheet.cells[name] for name in kept)
