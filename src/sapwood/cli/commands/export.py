"""`sapwood export`: a saved model as SQL or ONNX."""

from __future__ import annotations

from argparse import Namespace

import sapwood
from sapwood._util.files import write_atomically
from sapwood.cli._console import say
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
    if form == "SQL":
        if options.table:
            given["table"] = options.table.split(".")
        write_text(export_sql(model, **given), options.output)
        about = f"a {options.dialect or 'sqlite'} SELECT from the table {options.table or 'data'}"
    else:
        try:
            proto = export_onnx(model, **given)
        except ImportError as error:
            raise ValueError(str(error)) from None
        write_atomically(options.output, proto.SerializeToString())
        about = f"with the inputs {', '.join(repr(source.name) for source in proto.graph.input)}"
    if options.output is not None:
        say(f"Wrote {options.output}: {about}.")
    _warn_of_spellings(model)
    if form == "SQL" and options.dialect in (None, "sqlite"):
        for column in vars(model)["_model"].schema.columns:
            if column.kind in ("date", "datetime"):
                say(f"SQLite must hold the dates of {column.name!r} as text such as 2024-01-31.")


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
