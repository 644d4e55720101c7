"""The statement around the trees: read the columns, average the trees, choose the class."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from sapwood._data.targets import split_outputs
from sapwood._model.model import Model

from .._nodes import NodeTable, class_columns, output_columns
from .._portable import (
    input_names,
    plain_labels,
    portable_model,
    spelling_of,
    tested_features,
    with_class_names,
)
from ._cells import Cells
from ._dialects import DIALECTS, Dialect, chain
from ._inputs import Input
from ._limits import check_nesting, check_size
from ._trees import TreeWriter

#: Expressions by the quoted name that they get.
Columns = list[tuple[str, str]]
MOST_ARGUMENTS = 100  # of one of SQLite's functions


def export_sql(
    model: Any,
    table: str | Sequence[str] = "data",
    dialect: str = "sqlite",
    *,
    keep: str | Iterable[str] = (),
    feature_names: Iterable[object] | None = None,
    class_names: Iterable[object] | None = None,
) -> str:
    """Write a fitted tree or forest as one SELECT statement, which predicts as the model does.

    It gives the column `prediction` and, for a classifier, `proba_<class>` for each class. A model
    that the database would not take, or could not run exactly, raises ValueError. The statement
    fails on a cell that it cannot read, such as a date that is not in ISO 8601.

    Parameters
    ----------
    model : fitted tree or forest
    table : str, or a sequence such as ("schema", "table")
        The table or view to read. Each name is quoted whole.
    dialect : "sqlite", "duckdb" or "postgresql"
    keep : names of columns
        Columns of the table to give first, such as its key.
    feature_names, class_names : sequence of str, optional
        Names to use in place of the model's own, in the order of its columns and `classes_`.
    """
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be 'sqlite', 'duckdb' or 'postgresql', not {dialect!r}.")
    sql, fitted = DIALECTS[dialect], portable_model(model, "SQL")
    fitted = with_class_names(fitted, class_names)
    names, features = input_names(fitted, feature_names), tested_features(fitted)
    kept = [keep] if isinstance(keep, str) else list(keep)
    results = [*output_columns(fitted.target), *class_columns(fitted.target, "proba")]
    _refuse_twins([names[j] for j in features], sql, "Rename one with feature_names")
    _refuse_twins(kept + results, sql, "Keep other columns, or rename a class with class_names")
    outputs = list(map(sql.name, kept + results))
    check_size(fitted, sql, max(len(outputs), len(kept) + len(features)))

    # The inner names of kept columns must differ from those of all features.
    prefix = "kept"
    while any(names[j].lower().startswith(prefix) for j in features):
        prefix = "_" + prefix
    carried = [(f"{prefix}_{i}",) * 2 for i in range(len(kept))]
    inputs = {j: Input(fitted.schema.columns[j], names[j], sql) for j in features}
    read = [(name, f"t.{sql.name(own)}") for (name, _), own in zip(carried, kept, strict=True)]
    for j, x in inputs.items():
        value = Cells(x, spelling_of(fitted, j)).read(unseen_as_null=fitted.missing != "learn")
        read.append((x.name, value))
    source = ".".join(map(sql.name, [table] if isinstance(table, str) else table))
    statement = _select(read or [("one", "1")], f"{source} AS t")

    *inner, last = _stages(fitted, inputs, sql)
    for i, columns in enumerate([*inner, last]):
        columns = carried + columns
        if i == len(inner):
            columns = [(name, text) for name, (_, text) in zip(outputs, columns, strict=True)]
        fence = f"\n{sql.fence}" if sql.fence else ""
        statement = _select(columns, f"(\n{statement}{fence}\n) AS step_{i + 1}")
    return statement + "\n"


def _stages(model: Model, inputs: dict[int, Input], sql: Dialect) -> list[Columns]:
    """The columns of each SELECT from the inside out, which may use those of the one before."""
    target, calibration = model.target, model.calibration
    writers = [TreeWriter(NodeTable(model, tree), inputs, sql) for tree in model.trees]
    check_nesting(max(writer.nesting for writer in writers), sql)

    @cache
    def double(x: float) -> str:
        return sql.double.format(sql.number(x))

    def mean(k: int) -> str:
        write = TreeWriter.write if model.missing == "learn" else TreeWriter.write_shared
        terms = [write(tree, tree.table.nodes.value[:, k], double, "  ") for tree in writers]
        total = sql.total(terms, "  ")
        total = f"({total}) / {len(terms)}" if len(terms) > 1 else total
        if not calibration:
            return total
        return f"{double(calibration.offsets[k])} + {double(calibration.scale)} * ({total})"

    names = [f"value_{k}" for k in range(target.width)]
    stages = [[(name, mean(k)) for k, name in enumerate(names)]]
    if not target.classes:
        return stages
    labels = [
        [sql.literal(label) for label in plain_labels(own).tolist()] for own in target.classes
    ]
    if len(writers) == 1 and model.missing == "learn" and not calibration:
        # A reader sees the class at each leaf.
        shares = split_outputs(target, writers[0].table.nodes.value)
        chosen = [
            ("", writers[0].write(part.argmax(axis=1), own.__getitem__, "  "))
            for part, own in zip(shares, labels, strict=True)
        ]
        return [chosen + stages[0]]
    same = [(name, name) for name in names]
    if calibration and calibration.floor is not None:
        stages.append([*same, ("most", _greatest(names, sql))])
        # PostgreSQL takes an underflow for an error.
        stages.append([(name, f"EXP({sql.greatest}({name} - most, -600))") for name in names])
        stages.append([*same, ("total", chain(names, " + "))])
        floor, rest = double(calibration.floor), double(1 - len(names) * calibration.floor)
        stages.append([(name, f"{floor} + {rest} * ({name} / total)") for name in names])
    chosen = []
    for part, own in zip(split_outputs(target, np.array(names)), labels, strict=True):
        whens = (f"\n    WHEN {name} THEN {label}" for name, label in zip(part, own, strict=True))
        chosen.append(("", f"CASE {_greatest(part.tolist(), sql)}{''.join(whens)}\n  END"))
    return [*stages, chosen + same]


def _greatest(names: list[str], sql: Dialect) -> str:
    if len(names) > MOST_ARGUMENTS:
        starts = range(0, len(names), MOST_ARGUMENTS)
        return _greatest([_greatest(names[i : i + MOST_ARGUMENTS], sql) for i in starts], sql)
    return f"{sql.greatest}({', '.join(names)})" if len(names) > 1 else names[0]


def _select(columns: Columns, source: str) -> str:
    listed = ",\n  ".join(text if text == name else f"{text} AS {name}" for name, text in columns)
    return f"SELECT\n  {listed}\nFROM {source}"


def _refuse_twins(names: list[str], sql: Dialect, advice: str) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        key = name.encode(errors="replace")
        key = key.lower() if sql.folds_case else key
        if key in seen:
            raise ValueError(
                f"{sql.title} cannot tell the columns {seen[key]!r} and {name!r} apart. {advice}."
            )
        seen[key] = name
