"""The training table as growth sees it: each value replaced by its rank within its column."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._core.data.rank import (
    copy_columns,
    gather_values,
    pack_keys,
    rank_by_hashing,
    rank_in_order,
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


def _describe(n_keys: NDArray[Any], values: NDArray[Any], schema: Schema) -> NDArray[np.void]:
    fields = np.zeros(len(n_keys), FIELD)
    fields["n_keys"], fields["first_value"] = n_keys, np.cumsum(n_keys) - n_keys
    fields["has_missing"] = values[fields["first_value"]] == -np.inf
    fields["n_categories"] = schema.n_categories
    return fields


def _rank_dense(matrix: Matrix, schema: Schema, n_threads: int) -> RankedTable:
    n_rows, n_columns = matrix.shape
    # A block spans a cache line of each row if that takes little memory, and more in a short table.
    width = max(min(16, 2**22 // n_rows), CELLS_IN_CACHE // n_rows, 1)
    blocks = even_slices(n_columns, max(-(-n_columns // width), 2 * n_threads - 1))

    def rank(columns: slice, stop: Stop) -> tuple[NDArray[Any], ...]:
        block = np.empty((columns.stop - columns.start, n_rows), matrix.dtype)
        if copy_columns(matrix[:, columns], block):
            raise OverflowError
        keys, n_keys = np.empty(block.shape, np.uint32), np.empty(len(block), np.uint32)
        rank_by_hashing(block, keys, n_keys)
        others = np.flatnonzero(n_keys == 0)
        for part in even_slices(len(others), len(others) * n_rows // CELLS_IN_CACHE):
            copies = block[others[part]]
            rank_in_order(block, keys, n_keys, others[part], copies, np.argsort(copies))
            del copies
        keys = keys.astype(np.min_scalar_type(n_keys.max() - 1), copy=False)
        return keys, n_keys, block.reshape(-1)[: gather_values(block, n_keys)].copy()

    try:
        keys, n_keys, distinct = map(list, zip(*map_threads(rank, blocks, n_threads), strict=True))
    except OverflowError:
        refuse_infinity(matrix, schema)  # once, however many blocks met one
        raise
    values = _join_and_free(distinct)
    table = _unpacked(n_rows, _describe(np.concatenate(n_keys), values, schema), values)

    def pack(rows: slice, stop: Stop) -> None:
        for columns, block in zip(blocks, keys, strict=True):
            fields = table.fields[columns].view("u1")
            pack_keys(block, fields, table.packed, table.row_bytes, rows.start, rows.stop)

    map_threads(pack, even_slices(n_rows, n_threads), n_threads)
    return table


def _join_and_free(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """`np.concatenate`, without holding all items twice. It empties the list."""
    joined = np.empty(sum(map(len, parts)), parts[0].dtype)
    end = len(joined)
    while parts:
        joined[end - len(parts[-1]) : end] = parts[-1]
        end -= len(parts.pop())
    return joined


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
    keys, zero_key = np.empty(columns.nnz, np.uint32), np.zeros(n_columns, np.uint32)

    def rank(block: slice, stop: Stop) -> tuple[NDArray[Any], ...]:
        start = columns.indptr[block.start : block.stop + 1]
        stored, sizes = slice(start[0], start[-1]), np.diff(start)
        with_zeros = np.flatnonzero(sizes < n_rows)  # One more cell stands for all of them.
        cells = np.nan_to_num(columns.data[stored], nan=-np.inf)
        cells = np.append(cells + 0, np.zeros(len(with_zeros), matrix.dtype))  # -0 + 0 is 0
        column = np.append(np.repeat(np.arange(len(sizes)), sizes), with_zeros)
        distinct, number = np.unique(cells, return_inverse=True)
        pairs, place = np.unique(column * len(distinct) + number, return_inverse=True)
        n_keys = np.bincount(pairs // len(distinct))
        place -= (np.cumsum(n_keys) - n_keys)[column]
        keys[stored], zero_key[block][with_zeros] = np.split(place, [sizes.sum()])
        return n_keys, distinct[pairs % len(distinct)]

    blocks = even_slices(n_columns, columns.nnz // CELLS_PER_BLOCK)
    ranked = map_threads(rank, blocks, min(n_threads, len(blocks)))
    n_keys, distinct = map(list, zip(*ranked, strict=True))
    del ranked
    values = _join_and_free(distinct)
    fields = _describe(np.concatenate(n_keys), values, schema)
    fields["zero_key"] = zero_key
    columns = csc_array((keys, columns.indices, columns.indptr), matrix.shape)
    if columns.nnz > DENSE_SHARE * n_rows * n_columns:
        return _pack_stored(columns, _unpacked(n_rows, fields, values))
    by_row, by_column = (
        (lists.indptr.astype(np.int64), lists.indices.astype(np.uint32), lists.data)
        for lists in (columns.tocsr(), columns)
    )
    return RankedTable(n_rows, fields, values, by_row=by_row, by_column=by_column)


def _pack_stored(keys: Matrix, table: RankedTable) -> RankedTable:
    n_rows, n_columns = keys.shape
    width = max(min(16, 2**22 // n_rows), CELLS_PER_BLOCK // n_rows, 1)
    for columns in even_slices(n_columns, -(-n_columns // width)):
        stored, fields = keys[:, columns].tocoo(), table.fields[columns]
        block = np.repeat(fields["zero_key"][:, None], n_rows, axis=1)
        block[stored.col, stored.row] = stored.data
        pack_keys(block, fields.view("u1"), table.packed, table.row_bytes, 0, n_rows)
    return table
