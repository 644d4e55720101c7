"""`sapwood export`: a saved model as SQL or ONNX."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import sapwood
from sapwood._data.schema.schema import suggest
from sapwood._util.files import write_atomically
from sapwood.cli._console import listed, say
from sapwood.cli._output import check_output, suffix_of, write_text
from sapwood.export import export_onnx, export_sql

OPTIONS = {"SQL": ("dialect", "table", "keep"), "ONNX": ("time_unit",)}


def run(options: Namespace) -> None:
    check_output(options.output, [options.model], ("", ".sql", ".onnx"))
    form, other = ("ONNX", "SQL") if suffix_of(options.output) == ".onnx" else ("SQL", "ONNX")
    for name in OPTIONS[other]:
        if getattr(options, name):
            raise ValueError(f"--{name.replace('_', '-')} is for {other}, and this writes {form}.")
    given = {name: value for name in OPTIONS[form] if (value := getattr(options, name))}
    model = sapwood.load(options.model)
    given |= _new_names(model, options)
    if options.table:
        given["table"] = options.table.split(".")
    exported = _export(export_sql if form == "SQL" else export_onnx, model, given)
    if form == "SQL":
        write_text(exported, options.output)
        about = f"a {options.dialect or 'sqlite'} SELECT from the table {options.table or 'data'}"
    else:
        write_atomically(options.output, exported.SerializeToString())
        about = f"with the inputs {', '.join(repr(source.name) for source in exported.graph.input)}"
    if options.output is not None:
        say(f"Wrote {options.output}: {about}.")
    _warn_of_spellings(model)
    if form == "SQL" and options.dialect in (None, "sqlite"):
        for column in vars(model)["_model"].schema.columns:
            if column.kind in ("date", "datetime"):
                say(f"SQLite must hold the dates of {column.name!r} as text such as 2024-01-31.")


def _export(export: Callable[..., Any], model: Any, given: dict[str, Any]) -> Any:
    """Errors name the options that stand for the function's parameters."""
    try:
        return export(model, **given)
    except (ImportError, ValueError) as error:
        message = str(error).replace("feature_names", "--rename")
        raise ValueError(message.replace("class_names", "--rename-class")) from None


def _new_names(model: Any, options: Namespace) -> dict[str, list[str]]:
    fitted, found = vars(model)["_model"], {}
    if options.rename:
        found["feature_names"] = _renamed(fitted.schema.names, options.rename, "column")
    if options.rename_class:
        if len(fitted.target.classes) != 1:
            raise ValueError("--rename-class needs a classifier with one output.")
        labels = list(map(str, fitted.target.classes[0]))
        found["class_names"] = _renamed(labels, options.rename_class, "class")
    return found


def _renamed(names: list[str], changes: list[tuple[str, str]], what: str) -> list[str]:
    new_names = dict(changes)
    for old in new_names:
        if old not in names:
            hint = suggest(old, names) or f" It has {listed(names)}."
            raise ValueError(f"The model has no {what} {old!r} to rename.{hint}")
    return [new_names.get(name, name) for name in names]


def _warn_of_spellings(model: object) -> None:
    """An export takes values, and knows nothing of how the training file spelt them."""
    reading, names = vars(model).get("_reading"), vars(model)["_model"].schema.names
    for j, spelling in reading.spellings.items() if reading else ():
        if spelling.unit == "%":
            say(f"Column {names[j]!r} was read in %, so give the export 0.05 for 5%.")
        elif spelling.unit or spelling.decimal == "comma":
            say(f"Column {names[j]!r} must reach the export as bare numbers, such as 1234.5.")
        if spelling.missing:
            codes = ", ".join(map(repr, spelling.missing))
            say(f"Column {names[j]!r} had {codes} for missing, so give the export NULL or NaN.")
