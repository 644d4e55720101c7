"""The training table as growth sees it: each value replaced by its rank within its column."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._core.data.rank import (
    copy_columns,
    gather_values,
    list_items,
    pack_keys,
    rank_by_hashing,
    rank_by_items,
    rank_stored,
)
from sapwood._core.util.stop import Stop
from sapwood._util.arrays import issparse
from sapwood._util.threads import even_slices, map_threads

from .schema import Matrix, Schema

MAX_ROWS, MAX_COLUMNS = 2**31 - 2, 2**28 - 1
#: A sparse table with more than this share of its cells stored is smaller and faster when its keys
#: are packed like a dense one's.
DENSE_SHARE = 0.05
CELLS_IN_CACHE = 2**16
#: Of a sparse table, that are ranked or packed at a time.
CELLS_PER_BLOCK = 2**18
#: Packed rows that stay in cache while each block adds its keys to them.
ROWS_IN_CACHE = 2**15

# The layout of a feature's description; _core/_search.pxd explains each field.
FIELD = np.dtype(
    [("first_value", "i8")]
    + [(name, "u4") for name in ("n_keys", "n_categories", "has_missing", "zero_key")]
    + [(name, "u4") for name in ("byte", "shift", "mask", "unused")]
)


class RankedTable(NamedTuple):
    """Dense keys are packed by row, in as few bits as they need, so that a row's are in few cache
    lines. Sparse keys are listed both by row and by column."""

    n_rows: int
    fields: NDArray[np.void]
    #: Each column's distinct values in ascending order, with -inf first for a missing value.
    values: NDArray[Any]
    row_bytes: int = 0
    packed: NDArray[np.uint8] = np.empty(0, np.uint8)
    #: Where each list starts; then the position across it, and the key, of each stored cell.
    by_row: tuple[NDArray[Any], ...] = ()
    by_column: tuple[NDArray[Any], ...] = ()


def check_size(shape: tuple[int, ...]) -> None:
    for count, limit, what in zip(
        shape, (MAX_ROWS, MAX_COLUMNS), ("rows", "columns"), strict=False
    ):
        if count > limit:
            raise ValueError(f"X has {count} {what}, and the limit is {limit}.")


def refuse_infinity(matrix: Matrix, schema: Schema) -> None:
    """Name the first infinite cell, if there is one."""
    infinite = np.isinf(matrix.data if issparse(matrix) else matrix)
    if infinite.any():
        if issparse(matrix):
            row, column = (axis[infinite.argmax()] for axis in matrix.tocoo().coords)
        else:
            row, column = divmod(infinite.argmax(), matrix.shape[1])
        raise ValueError(
            f"X contains infinity in row {row} of column {schema.names[column]!r}. "
            "Write a missing value as NaN."
        )


def rank_table(matrix: Matrix, schema: Schema, n_threads: int) -> RankedTable:
    if issparse(matrix):
        refuse_infinity(matrix, schema)
        return _rank_sparse(matrix, schema, n_threads)
    return _rank_dense(matrix, schema, n_threads if matrix.size > 50_000 else 1)


class _Distinct(NamedTuple):
    """The distinct values of some columns, one column after another."""

    values: NDArray[Any]
    n_keys: NDArray[np.uint32]


def _describe(
    parts: list[_Distinct], schema: Schema, n_threads: int
) -> tuple[NDArray[np.void], NDArray[Any]]:
    """The fields and values of a table. It empties `parts`, so as not to hold the values twice."""
    n_keys = np.concatenate([part.n_keys for part in parts], dtype=np.int64)
    starts = np.cumsum([0, *(len(part.values) for part in parts)])
    values, waiting = np.empty(starts[-1], parts[0].values.dtype), dict(enumerate(parts))
    parts.clear()

    def move(i: int, stop: Stop) -> None:
        values[starts[i] : starts[i + 1]] = waiting.pop(i).values

    map_threads(move, range(len(waiting)), n_threads if len(values) > CELLS_PER_BLOCK else 1)
    fields = np.zeros(len(n_keys), FIELD)
    fields["n_keys"], fields["first_value"] = n_keys, np.cumsum(n_keys) - n_keys
    fields["has_missing"] = values[fields["first_value"]] == -np.inf
    fields["n_categories"] = schema.n_categories
    return fields, values


def _rank_dense(matrix: Matrix, schema: Schema, n_threads: int) -> RankedTable:
    n_rows, n_columns = matrix.shape
    # A block spans a cache line of each row if that takes little memory, and more in a short table.
    width = max(min(16, 2**22 // n_rows), 2 * CELLS_IN_CACHE // n_rows, 1)
    # Columns differ in cost, so threads need several blocks each to end together.
    n_blocks = min(8 * (n_threads - 1), matrix.size // CELLS_IN_CACHE + 1)
    blocks = even_slices(n_columns, max(-(-n_columns // width), n_blocks))

    def rank(columns: slice, stop: Stop) -> tuple[NDArray[Any], _Distinct]:
        block = np.empty((columns.stop - columns.start, n_rows), matrix.dtype)
        if copy_columns(matrix[:, columns], block):
            raise OverflowError
        keys, n_keys = np.empty(block.shape, np.uint32), np.empty(len(block), np.uint32)
        rank_by_hashing(block, keys, n_keys)
        others = np.flatnonzero(n_keys == 0)
        for part in even_slices(len(others), len(others) * n_rows // CELLS_IN_CACHE):
            items = np.empty((part.stop - part.start, n_rows), np.uint64)
            list_items(block, others[part], items)
            items.sort()
            rank_by_items(block, others[part], items, keys, n_keys)
            del items
        keys = keys.astype(np.min_scalar_type(n_keys.max() - 1), copy=False)
        return keys, _Distinct(_shorten(block, gather_values(block, n_keys)), n_keys)

    try:
        keys, distinct = map(list, zip(*map_threads(rank, blocks, n_threads), strict=True))
    except OverflowError:
        refuse_infinity(matrix, schema)  # once, however many blocks met one
        raise
    table = _unpacked(n_rows, *_describe(distinct, schema, n_threads))
    fields = [table.fields[columns].view("u1") for columns in blocks]

    def pack(rows: slice, stop: Stop) -> None:
        for block, own in zip(keys, fields, strict=True):
            pack_keys(block, own, table.packed, table.row_bytes, rows.start, rows.stop)

    map_threads(pack, even_slices(n_rows, max(n_threads, n_rows // ROWS_IN_CACHE)), n_threads)
    return table


def _shorten(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The first items, copied if that frees much of the array."""
    first = array.reshape(-1)[:length]
    return first if 4 * length > 3 * array.size else first.copy()


def _unpacked(n_rows: int, fields: NDArray[np.void], values: NDArray[Any]) -> RankedTable:
    """A dense table whose keys are all 0 so far."""
    row_bytes = _lay_out(fields)
    # The scan reads a whole vector from any place in a row.
    room = np.zeros(n_rows * row_bytes + 128, np.uint8)
    return RankedTable(n_rows, fields, values, row_bytes, room[-room.ctypes.data % 64 :])


def _lay_out(fields: NDArray[np.void]) -> int:
    """Give each field its bits, within four bytes of the row. Return the length of a row."""
    bits = np.frexp(fields["n_keys"] - 1)[1].astype(np.int64)
    fields["mask"] = (1 << bits) - 1
    bits[bits > 25] = 32  # These would not fit after a shift, so they go first, on whole bytes.
    order = np.argsort(bits < 32, kind="stable")
    offset = np.empty_like(bits)
    offset[order] = np.cumsum(bits[order]) - bits[order]
    offset[bits == 0] = 0
    row_bytes = max(4, -(-int(bits.sum()) // 8))
    fields["byte"] = np.minimum(offset // 8, row_bytes - 4)
    fields["shift"] = offset - 8 * fields["byte"].astype(np.int64)
    return row_bytes


def _rank_sparse(matrix: Matrix, schema: Schema, n_threads: int) -> RankedTable:
    """Only the stored cells are ranked, some columns at a time, so memory follows their number."""
    from scipy.sparse import csc_array

    n_rows, n_columns = matrix.shape
    columns = matrix.tocsc()
    cells, start = columns.data, columns.indptr.astype(np.int64)
    keys, zero_key = np.empty(columns.nnz, np.uint32), np.empty(n_columns, np.uint32)

    def rank(block: slice, stop: Stop) -> _Distinct:
        own_start = start[block.start : block.stop + 1]
        n_keys = np.empty(block.stop - block.start, np.uint32)
        values = np.empty(own_start[-1] - own_start[0] + len(n_keys), matrix.dtype)
        n_values = rank_stored(cells, own_start, n_rows, keys, n_keys, zero_key[block], values)
        return _Distinct(_shorten(values, n_values), n_keys)

    # By cells and not by columns, as a few common words hold most cells of a text.
    edges = np.searchsorted(start, np.arange(CELLS_PER_BLOCK, columns.nnz, CELLS_PER_BLOCK))
    blocks = [slice(*ends) for ends in pairwise(np.unique([0, *edges, n_columns]))]
    fields, values = _describe(map_threads(rank, blocks, n_threads), schema, n_threads)
    fields["zero_key"] = zero_key
    columns = csc_array((keys, columns.indices, columns.indptr), matrix.shape)
    if columns.nnz > DENSE_SHARE * n_rows * n_columns:
        return _pack_stored(columns.tocsr(), _unpacked(n_rows, fields, values), n_threads)
    by_row, by_column = (
        (lists.indptr.astype(np.int64), _as_unsigned(lists.indices), lists.data)
        for lists in (columns.tocsr(), columns)
    )
    return RankedTable(n_rows, fields, values, by_row=by_row, by_column=by_column)


def _as_unsigned(indices: NDArray[Any]) -> NDArray[np.uint32]:
    return indices.astype(np.int32, copy=False).view(np.uint32)


def _pack_stored(keys: Matrix, table: RankedTable, n_threads: int) -> RankedTable:
    n_rows, n_columns = keys.shape

    def pack(rows: slice, stop: Stop) -> None:
        stored, packed = keys[rows].tocoo(), table.packed[rows.start * table.row_bytes :]
        block = np.repeat(table.fields["zero_key"][:, None], stored.shape[0], axis=1)
        block[stored.col, stored.row] = stored.data
        pack_keys(block, table.fields.view("u1"), packed, table.row_bytes, 0, stored.shape[0])

    map_threads(pack, even_slices(n_rows, n_rows * n_columns // CELLS_PER_BLOCK), n_threads)
    return table
