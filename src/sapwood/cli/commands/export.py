"""`sapwood export`: a saved model as SQL or ONNX."""

from __future__ import annotations

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import sapwood
from sapwood._data.schema import Column
from sapwood._data.schema.schema import suggest
from sapwood._model.format.reading import Spelling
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
    _say_what_it_needs(model, "onnx" if form == "ONNX" else options.dialect or "sqlite")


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


def _say_what_it_needs(model: Any, engine: str) -> None:
    """An export takes values, and not the way that the training file spelt them."""
    fitted = vars(model)["_model"]
    needs = defaultdict(list)
    for j, column in enumerate(fitted.schema.columns):
        if fitted.is_tested(j):
            for need in _needs(column, fitted.schema.spelling(j), engine):
                needs[need].append(repr(column.name))
    for need, names in needs.items():
        say(f"The export needs {need}, in {listed(names)}.")


def _needs(column: Column, spelling: Spelling, engine: str) -> Iterator[str]:
    if spelling.unit == "%":
        yield "0.05 for 5%"
    elif spelling.unit or spelling.decimal == "comma":
        yield "bare numbers such as 1234.5"
    if engine == "onnx" and spelling.trimmed and column.holds_text:
        yield "text without spaces around it"
    if engine == "sqlite" and column.kind in ("date", "datetime"):
        yield "dates as text such as 2024-01-31"
