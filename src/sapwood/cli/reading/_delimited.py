"""CSV and its kin, a block of text at a time.

polars reads a block that keeps to RFC 4180 and has the same number of cells in each row. It cannot
tell a short row from missing values or name a long one, so the csv module reads any other block.
"""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from statistics import mode
from typing import IO

import numpy as np
import polars as pl

from ._header import HEADER_ROWS, SAMPLE_ROWS, Expected, Header, find_header
from ._other_formats import refuse_other_formats
from ._sheet import RowError, Sheet, Traits, fold
from ._source import Source

#: A space stands for any run of spaces and tabs.
SEPARATORS, WHITESPACE = "\t;,|", " "
#: In characters. A wide table has longer blocks, as each column of each block costs a few calls.
BLOCK_SIZE, BLOCK_SIZE_PER_COLUMN, MAX_BLOCK_SIZE = 2**21, 2**14, 2**24
SAMPLE_SIZE = 2**20
#: A longer cell is taken for a quotation mark that does not close.
MAX_CELL_SIZE = 2**24
#: A block grows by up to so many lines to end outside quotes.
MAX_EXTRA_LINES = 100
_QUOTE, _NEWLINE = b'"\n'


def read_delimited(
    source: Source, separator: str | None, expected: Expected, say: Callable[[str], None]
) -> Iterator[Sheet]:
    """Sheets of text, of which only the last can have a fault."""
    csv.field_size_limit(MAX_CELL_SIZE)
    with source.open() as stream:
        start = stream.peek(4096) if hasattr(stream, "peek") else b""
        refuse_other_formats(source.name, source.suffix, start)
        with source.decode(stream) as file:
            text = file.read(SAMPLE_SIZE) + "".join(islice(file, 3))
            if 4 * text.count("\0", 0, 100) > len(text[:100]):  # as in UTF-16
                raise ValueError(source.wrong_encoding("Line 1"))
            separator = separator or _choose_separator(text, expected)
            top = _sample(text, separator)
            _check_encoding(top, source)
            header = find_header(top, expected, Traits(separator=separator), say, text[:1] == '"')
            lines = io.StringIO(text)
            for _ in islice(_leniently(lines, separator), header.number):
                pass
            # Rows may all end in a separator, or in several.
            width = mode([*map(len, top[header.number :]), 0])
            blocks = _Blocks(source, _Text(lines, file), header, max(width, len(header.names)))
            yield from blocks.sheets()


class _Text:
    """The rest of the sample, and then the rest of the file."""

    def __init__(self, sample: IO[str], file: IO[str]) -> None:
        self.sample, self.file, self.lines = sample, file, chain(sample, file)

    def read_block(self, size: int) -> str:
        text = self.sample.read(size)
        return "".join([text, self.file.read(size - len(text)), *islice(self.lines, 1)])


class _Blocks:
    def __init__(self, source: Source, text: _Text, header: Header, width: int) -> None:
        self.source, self.text, self.header, self.width = source, text, header, width
        self.separator = header.traits.separator or ","

    def sheets(self) -> Iterator[Sheet]:
        size = min(max(BLOCK_SIZE, BLOCK_SIZE_PER_COLUMN * self.width), MAX_BLOCK_SIZE)
        first = self.header.number + 1
        while block := self.text.read_block(size):
            cells = self._read_regular(block)
            if cells is None and (rest := self._close_quotes(block)):
                cells = self._read_regular(block := block + rest)
            if cells is not None:
                sheets: Iterable[Sheet] = [Sheet.of(cells, self.header.traits, first)]
            else:
                sheets = self._read_irregular(block, first)
            for sheet in sheets:
                yield replace(sheet, done=self.source.share_read())
                if sheet.fault:
                    return
                first += sheet.cells.height

    def _close_quotes(self, block: str) -> str:
        """The lines that end a quoted cell which the block breaks off, for polars' sake."""
        extra: list[str] = []
        for line in islice(self.text.lines, MAX_EXTRA_LINES * (block.count('"') % 2)):
            extra.append(line)
            if line.count('"') % 2:
                break
        return "".join(extra)

    def _read_regular(self, block: str) -> pl.DataFrame | None:
        names, separator = self.header.names, self.separator
        try:
            if separator == WHITESPACE and '"' not in block:
                spaced = pl.Series([block]).str.replace_all(r"[ \t]{2,}|\t", " ")
                block = spaced[0].replace("\n ", "\n").replace(" \n", "\n").strip(" ")
            # polars skips blank lines at the start, and takes the width from the first line.
            first_line = separator.join(map(str, range(self.width)))
            data = "".join([first_line, "\n", block, "" if block[-1:] == "\n" else "\n"]).encode()
            if not _has_regular_quotes(data, separator):
                return None
            cells = pl.read_csv(data, separator=separator, infer_schema=False)
        except (UnicodeEncodeError, pl.exceptions.PolarsError):
            return None
        # polars has refused any long row, and a short one ends in a null.
        n_separators = (cells.height + 1) * (self.width - 1)
        if cells[:, -1].has_nulls() and _count_separators(data, separator) != n_separators:
            return None
        if any(spare.null_count() < cells.height for spare in cells.get_columns()[len(names) :]):
            return None
        if separator == WHITESPACE and ("\t" in block or any(c.has_nulls() for c in cells)):
            return None
        cells = cells[:, : len(names)]
        cells.columns = names
        return cells

    def _read_irregular(self, block: str, first: int) -> Iterator[Sheet]:
        """The rows that begin in the block, a few at a time since Python's lists are large."""
        lines = io.StringIO(block)
        records = _strictly(chain(lines, self.text.lines), self.separator)
        while lines.tell() < len(block):
            rows: list[list[str]] = []
            fault, end = None, min(lines.tell() + SAMPLE_SIZE, len(block))
            try:
                while lines.tell() < end:
                    rows.append(next(records))
            except csv.Error:
                fault = RowError(
                    first + len(rows),
                    f"Row {first + len(rows)} opens a quotation mark that does not close at the "
                    'end of a cell. Inside a quoted cell, write " twice.',
                )
            except UnicodeEncodeError:
                fault = _not_text(first + len(rows), self.source)
            sheet = self.header.over(rows, first)
            yield replace(sheet, fault=sheet.fault or fault)
            first += len(rows)


def _has_regular_quotes(data: bytes, separator: str) -> bool:
    """Whether each quotation mark is at an end of a cell, or is doubled within one."""
    if _QUOTE not in data:
        return True
    codes, is_edge = np.frombuffer(data, np.uint8), np.zeros(256, bool)
    is_edge[[ord(separator), _QUOTE, _NEWLINE]] = True
    quotes = np.flatnonzero(codes == _QUOTE)
    before, after = codes.take(quotes[::2] - 1), codes.take(quotes[1::2] + 1)
    return len(before) == len(after) and bool((is_edge[before] & is_edge[after]).all())


def _count_separators(data: bytes, separator: str) -> int:
    """Those outside quotes."""
    codes = np.frombuffer(data, np.uint8)
    is_separator = codes == ord(separator)
    if _QUOTE in data:
        is_separator &= ~np.logical_xor.accumulate(codes == _QUOTE)
    return int(np.count_nonzero(is_separator))


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Iterator[list[str]]:
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _leniently(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return _reader(lines, separator, strict=False)


def _strictly(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    """Rows as RFC 4180 has them, or else with spaces after "a, b", or with R's \\" in quotes."""
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            line.encode()  # This finds bytes that were not of the encoding.
            taken.append(line)
            yield line

    def mend(line: str) -> str:
        return re.sub(rf'" +(?=[{re.escape(separator)}\n]|\Z)', '"', line.replace('\\"', '""'))

    while True:
        try:
            for row in _reader(take(), separator, strict=True):
                taken.clear()
                yield row
            return
        except csv.Error:
            row = next(_reader(map(mend, chain(taken.copy(), take())), separator, strict=True))
            taken.clear()
            yield row


def _sample(text: str, separator: str) -> list[list[str]]:
    return list(islice(_leniently(io.StringIO(text), separator), HEADER_ROWS + SAMPLE_ROWS))


def _check_encoding(top: list[list[str]], source: Source) -> None:
    for number, row in enumerate(top[:HEADER_ROWS], 1):
        try:
            "".join(row).encode()
        except UnicodeEncodeError:
            raise _not_text(number, source) from None


def _not_text(number: int, source: Source) -> RowError:
    return RowError(number, source.wrong_encoding(f"Line {number}"))


def _choose_separator(text: str, expected: Expected) -> str:
    """The one that lays bare the expected names, and then gives the most rows of one width.

    Text has spaces too, so they count only where they find more names, or where nothing else
    parts the rows and they part all alike, or where they align numbers within what tabs part.
    """
    if [fold(text.partition("\n")[0])] == list(map(fold, expected.names)):
        return "\t"  # In the only column, a comma is part of a number.

    def merit(separator: str) -> tuple[int, float]:
        rows = [row for row in _sample(text, separator) if row]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return expected.count_names(rows), max(widths.values(), default=0) / max(len(rows), 1)

    merits = {separator: merit(separator) for separator in SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    (n_names, share), (n_spaced_names, spaced_share) = merits[best], merit(WHITESPACE)
    is_spaced = n_spaced_names > n_names or (not n_names and spaced_share == 1)
    is_aligned = best == "\t" and re.search(r"(?m)^ *[-.\d]+ {2,}[-.\d]+\s", text)
    return WHITESPACE if is_spaced and (share < 0.5 or is_aligned) else best
