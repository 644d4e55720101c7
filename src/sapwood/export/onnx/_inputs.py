"""The user's columns, encoded as the trees read them: the same steps as `Column.encode`."""

from __future__ import annotations

from typing import Any

import numpy as np

from sapwood._data.schema import Column
from sapwood._data.schema.cells import SECOND, TICKS, Moment
from sapwood._data.schema.spelling import Spelling

from .._portable import spellings
from .._thresholds import is_time
from ._graph import Graph

NO_INTEGER = np.iinfo(np.int64).min
#: The code of a missing value or an unseen category. onnxruntime 1.32 can send NaN the wrong way
#: through two tests for categories in a row.
NO_CATEGORY = -1
_PADDED = r"(?s)[\s\pZ]+[^\s\pZ].*|.*[^\s\pZ][\s\pZ]+"


def input_type(column: Column) -> Any:
    if column.kind == "category" and column.categories:
        if column.holds_text:
            return object
        is_large = any(isinstance(x, int) and abs(x) > 2**53 for x in column.categories)
        return np.int64 if is_large else np.float64
    return np.int64 if column.origin or is_time(column) else np.float64


def describe(column: Column, time_unit: str) -> str:
    dtype = input_type(column)
    if dtype is object:
        return "Text. Any that is not a category of training counts as missing."
    if dtype is np.float64:
        return "A number, or 0 and 1 for a boolean. NaN is missing."
    start = {"duration": "as a duration", "time": "since midnight"}.get(column.kind, "since 1970")
    meaning = f"Time in {time_unit} {start}{' in UTC' * column.zoned}"
    return f"{meaning if is_time(column) else 'An integer'}. {NO_INTEGER} is missing."


def respell(graph: Graph, column: Column, spelling: Spelling, source: str, time_unit: str) -> str:
    """`source` without what `sapwood fit` took for missing values. It fails on what it would
    misread."""
    dtype = input_type(column)
    if dtype is object and spelling.trimmed:
        # No operator trims text alike in all runtimes.
        graph.opsets[""] = 20
        is_padded = graph.add("RegexFullMatch", source, pattern=_PADDED)
        return _unless(graph, is_padded, source, f"{column.name}: strip the spaces around its text")
    if column.kind == "category":
        return source
    if spelling.thousands and dtype is np.float64:
        is_fraction = graph.add("Greater", source, graph.add("Floor", source))
        advice = f"{column.name}: give whole numbers, as 250.000 meant 250000"
        source = _unless(graph, is_fraction, source, advice)
    values: list[Any] = spelling.missing_numbers()
    if is_time(column):
        moments = (x for x in spelling.missing_values() if isinstance(x, Moment))
        values = [moment.nanoseconds // TICKS[time_unit] for moment in moments]
    for value in values:
        if dtype is np.float64 or (value == int(value) and abs(value) < 2**63):
            missing = np.nan if dtype is np.float64 else NO_INTEGER
            source = graph.add("Where", graph.add("Equal", source, dtype(value)), missing, source)
    return source


def _unless(graph: Graph, is_wrong: str, source: str, advice: str) -> str:
    """`source`, which has one column. A wrong row asks for a second: the error names the node."""
    checked = graph.add("GatherElements", source, graph.cast(is_wrong, np.int64), axis=1)
    graph.nodes[-1].name = advice
    return checked


def encode(graph: Graph, column: Column, source: str, time_unit: str) -> str:
    """`source` has the column's `input_type`. The result is float64."""
    dtype = input_type(column)
    if column.kind == "category":
        return _encode_categories(graph, column, source)
    if dtype is np.float64:
        return source
    # A value is a number of large units and a rest, so that the origin is taken away exactly.
    if is_time(column):
        unit, tick = SECOND // TICKS[time_unit], TICKS[time_unit]
        origin, size = (column.origin, 0), SECOND
    else:
        _check_integers(column, [column.origin])
        unit, tick, origin, size = 2**32, 1, divmod(column.origin, 2**32), 2**32
    rest = graph.add("Mod", source, unit)
    units = graph.add("Div", graph.add("Sub", source, rest), unit)
    high, low = (
        graph.add("Mul", graph.cast(graph.add("Sub", part, start), np.float64), float(factor))
        for part, start, factor in zip((units, rest), origin, (size, tick), strict=True)
    )
    is_missing = graph.add("Equal", source, NO_INTEGER)
    return graph.add("Where", is_missing, np.nan, graph.add("Add", high, low))


def _encode_categories(graph: Graph, column: Column, source: str) -> str:
    dtype = input_type(column)
    pairs = sorted((x, code) for code, own in enumerate(spellings(column, "ONNX")) for x in own)
    keys, codes = map(list, zip(*pairs, strict=True))
    if dtype is object:
        attributes = {"keys_strings": keys, "values_int64s": codes, "default_int64": NO_CATEGORY}
        return graph.cast(graph.add_ml("LabelEncoder", source, **attributes), np.float64)
    _check_integers(column, keys if dtype is np.int64 else [])
    # LabelEncoder takes float64 only in a version that skl2onnx lacks, so this is a binary search.
    n_steps = (len(keys) - 1).bit_length()
    padding = 0, 2**n_steps - len(keys)
    table = graph.constant(np.pad(np.array(keys, dtype), padding, "edge"))
    place = graph.add("Expand", 0, graph.add("Shape", source))
    for step in reversed(range(n_steps)):
        further = graph.add("Add", place, 2**step)
        is_past = graph.add("Greater", graph.add("Gather", table, further), source)
        place = graph.add("Where", is_past, place, further)
    is_seen = graph.add("Equal", graph.add("Gather", table, place), source)
    code = graph.add("Gather", np.pad(np.array(codes, np.float64), padding, "edge"), place)
    return graph.add("Where", is_seen, code, float(NO_CATEGORY))


def _check_integers(column: Column, values: list[Any]) -> None:
    if not all(isinstance(x, int) and abs(x) < 2**63 for x in values):
        raise ValueError(
            f"Column {column.name!r} holds numbers that neither int64 nor float64 holds exactly. "
            "Fit on it as floats or as text."
        )
