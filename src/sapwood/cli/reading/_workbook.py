"""A sheet of an Excel or OpenDocument workbook, as text: one column may mix types."""

from __future__ import annotations

import datetime as dt
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from sapwood._data.schema.cells import format_moment
from sapwood._data.schema.grammar import TWO_READINGS
from sapwood.cli._console import listed

from ._header import HEADER_ROWS, SAMPLE_ROWS, Expected, find_header
from ._sheet import Sheet, Traits
from ._source import Source

#: The row and the column of a first cell and of a last one.
Range = tuple[tuple[int, int], tuple[int, int]]
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_workbook(
    source: Source, wanted: str | None, expected: Expected, say: Callable[[str], None]
) -> Sheet:
    """The sheet that is `wanted`, or else the first visible one with the most expected names."""
    data, is_ods = source.read(), source.suffix == ".ods"
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = _candidates(book, wanted)
        sheets = {n: book.get_sheet_by_name(n, load_merged_cells=not is_ods) for n in names}
    except CalamineError as error:
        message = f"{source.name} cannot be read as a {source.suffix} file: {error}"
        raise ValueError(message) from error

    def merit(name: str) -> tuple[int, bool]:
        return expected.count_names(_spell_rows(sheets[name], HEADER_ROWS)), sheets[name].height > 0

    name = max(names, key=merit)
    if wanted is None and len(book.sheet_names) > 1:
        say(f"Reading sheet {name!r} of {listed(book.sheet_names)}. Choose another with --sheet.")
    rows = _spell_rows(sheets[name])
    top = rows[: HEADER_ROWS + SAMPLE_ROWS]
    header = find_header(top, expected, Traits(holds_numbers=True), say)
    ranges = _merged_in_ods(data, name, len(rows)) if is_ods else sheets[name].merged_cell_ranges
    _fill_merged(rows, ranges, header.number)
    return header.over(rows[header.number :], header.number + 1)


def _candidates(book: CalamineWorkbook, wanted: str | None) -> list[str]:
    names = book.sheet_names
    if wanted is not None and wanted not in names:
        raise ValueError(f"The workbook has no sheet {wanted!r}. It has {listed(names)}.")
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if wanted is None and not visible:
        raise ValueError(f"No sheet is visible. Choose one of {listed(names)} with --sheet.")
    return visible if wanted is None else [wanted]


def _merged_in_ods(data: bytes, name: str, n_rows: int) -> Iterator[Range]:
    """The merged cells in the first rows of a sheet. calamine gives none for this format."""

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    with ZipFile(io.BytesIO(data)) as archive:
        content = archive.read("content.xml")
    if not re.search(rb"-spanned=.(?!1\D)", content):
        return
    top, is_wanted = 0, False
    for event, element in ElementTree.iterparse(io.BytesIO(content), ("start", "end")):
        if (event, element.tag) == ("start", f"{_ODS}table"):
            top, is_wanted = 0, element.get(f"{_ODS}name") == name
        elif (event, element.tag) == ("end", f"{_ODS}table-row"):
            left, end = 0, top + count(element, "rows-repeated")
            for cell in element if is_wanted else ():
                height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                if height * width > 1:
                    for row in range(top, min(end, n_rows)):
                        yield (row, left), (row + height - 1, left + width - 1)
                left += count(cell, "columns-repeated")
            top = end
            element.clear()


def _fill_merged(rows: list[list[str]], ranges: Iterable[Range], start: int) -> None:
    """Give a merged cell's value to each cell that it covers, from row `start` on. A caption that
    has its row to itself is not spread."""
    for (top, left), (bottom, right) in ranges:
        if not (start <= top < len(rows) and left < len(rows[top])):
            continue
        is_alone = not any(rows[top][:left] + rows[top][right + 1 :])
        end = left + 1 if is_alone else min(right + 1, len(rows[top]))
        for row in rows[top : bottom + 1]:
            row[left:end] = [rows[top][left]] * (end - left)


def _spell_rows(sheet: Any, n_rows: int | None = None) -> list[list[str]]:
    return [list(map(_spell, row)) for row in sheet.to_python(skip_empty_area=False, nrows=n_rows)]


def _spell(value: Any) -> str:
    """A cell as text that has one reading."""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" * bool(re.match(TWO_READINGS, text))
    if isinstance(value, dt.timedelta):
        return format_moment("duration", value // dt.timedelta(microseconds=1) * 1000)
    return str(value)
