"""Which column of a new file is which column of a model."""

from __future__ import annotations

from sapwood._data.schema import Column, Schema
from sapwood._model.format.reading import Reading
from sapwood.cli._console import counted, listed, say

from ._header import Expected
from ._sheet import Sheet

#: So many categories of each column are enough to know a row of data by.
FAMILIAR_CATEGORIES = 1000


def expect(schema: Schema, reading: Reading) -> Expected:
    values = {str(c) for column in schema.columns for c in column.categories[:FAMILIAR_CATEGORIES]}
    by_position = not (schema.named and reading.has_header)
    return Expected(
        schema.names, values, by_position=by_position, likely_bare=not reading.has_header
    )


def match_columns(sheet: Sheet, schema: Schema, reading: Reading) -> dict[int, str | None]:
    """The file's name for each column that the model reads, by its position in the model. None is a
    column that the file leaves out because all its values are missing."""
    needed = {j: column.name for j, column in enumerate(schema.columns) if _is_read(column)}
    found = {j: sheet.look_for(name) for j, name in needed.items()}
    has_names = schema.named and reading.has_header
    if not sheet.traits.has_header or not (has_names or all(found.values())):
        names = _by_position(sheet, len(schema.columns), reading)
        if row := sheet.traits.header_row:
            say(
                f"Row {row} is the header, but the columns are matched by position. "
                "If it is data, pass --no-header."
            )
        return {j: names[j] for j in needed}
    if sheet.traits.omits_missing and any(found.values()):
        if absent := [needed[j] for j, name in found.items() if name is None]:
            say(f"No row has a value for {listed(absent)}, which the model reads.")
    else:
        found = {j: sheet.find(name, "for the model") for j, name in needed.items()}
    present = [name for name in found.values() if name is not None]
    if len(set(present)) < len(present):
        raise ValueError("The model has columns whose names differ only in case. Spell them alike.")
    return found


def _is_read(column: Column) -> bool:
    return column.kind != "ignored" and not column.empty


def _by_position(sheet: Sheet, n_columns: int, reading: Reading) -> list[str]:
    """The file has the model's columns alone, or those of the training file, perhaps less the
    target. Columns that label the rows do not count."""
    given, traits = sheet.cells.columns, sheet.traits
    for names in given, [name for name in given if name not in traits.index + traits.unnamed]:
        if len(names) == n_columns and (names is not given or not traits.index):
            return names
        if reading.places and len(names) in (reading.width, reading.width - 1):
            shift = reading.width - len(names)
            return [names[j - shift * (j > reading.target_place)] for j in reading.places]
    others = f", or the {reading.width:,} of its training file" * bool(reading.places)
    raise ValueError(
        f"The file has {counted(len(given), 'column')}, which can be matched only by position, but "
        f"the model needs {n_columns:,}{others}."
    )
