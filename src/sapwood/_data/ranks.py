"""The training table as growth sees it: each value replaced by its rank within its column."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._core.data.rank import copy_columns, pack_keys, rank_by_hashing, rank_in_order
from sapwood._core.util.stop import Stop
from sapwood._util.arrays import issparse
from sapwood._util.threads import even_slices, map_threads

from .schema import Matrix, Schema

MAX_ROWS, MAX_COLUMNS = 2**31 - 2, 2**28 - 1
#: A sparse table with more than this share of its cells stored is smaller and faster when dense.
DENSE_SHARE = 0.05
CELLS_IN_CACHE = 2**16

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
    n_cells = matrix.shape[0] * matrix.shape[1]
    if issparse(matrix) and matrix.nnz <= DENSE_SHARE * n_cells:
        refuse_infinity(matrix, schema)
        return _rank_sparse(matrix)
    dense = matrix.toarray() if issparse(matrix) else matrix
    return _rank_dense(dense, schema, n_threads if n_cells > 50_000 else 1)


def _describe(n_keys: NDArray[Any], values: NDArray[Any]) -> NDArray[np.void]:
    fields = np.zeros(len(n_keys), FIELD)
    fields["n_keys"], fields["first_value"] = n_keys, np.cumsum(n_keys) - n_keys
    fields["has_missing"] = values[fields["first_value"]] == -np.inf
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
        most = n_keys.max()
        values = block[:, :most][np.arange(most) < n_keys[:, None]]
        return keys.astype(np.min_scalar_type(most - 1), copy=False), n_keys, values

    try:
        keys, n_keys, distinct = zip(*map_threads(rank, blocks, n_threads), strict=True)
    except OverflowError:
        refuse_infinity(matrix, schema)  # once, however many blocks met one
        raise
    values = np.concatenate(distinct)
    del distinct
    fields = _describe(np.concatenate(n_keys), values)
    fields["n_categories"] = schema.n_categories
    row_bytes = _lay_out(fields)
    # The scan reads a whole vector from any place in a row.
    room = np.zeros(n_rows * row_bytes + 128, np.uint8)
    packed = room[-room.ctypes.data % 64 :]

    def pack(rows: slice, stop: Stop) -> None:
        for columns, block in zip(blocks, keys, strict=True):
            pack_keys(block, fields[columns].view("u1"), packed, row_bytes, rows.start, rows.stop)

    map_threads(pack, even_slices(n_rows, n_threads), n_threads)
    return RankedTable(n_rows, fields, values, row_bytes, packed)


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


def _rank_sparse(matrix: Matrix) -> RankedTable:
    from scipy.sparse import csr_array

    n_rows, n_columns = matrix.shape
    # One more cell in each column stands for its zeros.
    cells = np.append(np.nan_to_num(matrix.data, nan=-np.inf), np.zeros(n_columns, matrix.dtype))
    column = np.append(matrix.indices, np.arange(n_columns))
    distinct = np.unique(cells)
    pairs, place = np.unique(
        column * len(distinct) + np.searchsorted(distinct, cells), return_inverse=True
    )
    values = distinct[pairs % len(distinct)]
    fields = _describe(np.bincount(pairs // len(distinct)), values)
    keys = (place - fields["first_value"][column]).astype(np.uint32)
    fields["zero_key"] = keys[-n_columns:]
    rows = csr_array((keys[:-n_columns], matrix.indices, matrix.indptr), matrix.shape)
    by_row, by_column = (
        (lists.indptr.astype(np.int64), lists.indices.astype(np.uint32), lists.data)
        for lists in (rows, rows.tocsc())
    )
    return RankedTable(n_rows, fields, values, by_row=by_row, by_column=by_column)
