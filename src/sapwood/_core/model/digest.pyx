"""64 bits by which to know a matrix again, whatever its layout and type."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from sapwood._core.model.cells cimport Cells, MatrixView, dense_cell
from sapwood._core.util.random cimport random_bits


cdef enum:
    BLOCK = 64  # rows, which stay in cache whichever way the matrix is laid out


def digest_cells(
    MatrixView matrix, const uint8_t[::1] rows, const uint8_t[::1] columns, slice part
):
    """A sum over the marked rows of `part` and the marked columns, to which a 0 adds nothing."""
    cdef Cells cells = matrix.cells
    cdef uint64_t total = 0
    cdef int64_t first, last, row, k, start = part.start, end = part.stop
    cdef uint32_t column
    cdef double value
    with nogil:
        if cells.row_start:
            for row in range(start, end):
                for k in range(cells.row_start[row], cells.row_start[row + 1]):
                    column = cells.column[k]
                    value = as_double(&cells, cells.data + k * cells.column_stride)
                    if rows[row] and columns[column] and value != 0:
                        total += scramble(row, column, value)
        else:
            for first from start <= first < end by BLOCK:
                last = min(first + BLOCK, end)
                for column in range(columns.shape[0]):
                    if columns[column]:
                        total += digest_block(&cells, &rows[0], first, last, column)
    return total


cdef inline uint64_t digest_block(
    const Cells* cells, const uint8_t* marks, int64_t first, int64_t end, uint32_t column
) noexcept nogil:
    """The cells that count are listed first, as a branch on each would often be mispredicted."""
    cdef double[BLOCK] values
    cdef int64_t[BLOCK] rows
    cdef int64_t row, i, n = 0
    cdef uint64_t total = 0
    for row in range(first, end):
        values[n], rows[n] = as_double(cells, dense_cell(cells, row, column)), row
        n += (values[n] != 0) & marks[row]
    for i in range(n):
        total += scramble(rows[i], column, values[i])
    return total


cdef inline double as_double(const Cells* cells, const char* cell) noexcept nogil:
    return (<const float*>cell)[0] if cells.is_single else (<const double*>cell)[0]


cdef inline uint64_t scramble(int64_t row, uint32_t column, double value) noexcept nogil:
    cdef uint64_t place = <uint64_t>row << 32 | column, bits = 1  # 1 is for every NaN
    if value == value:
        memcpy(&bits, &value, sizeof(double))
    bits ^= random_bits(&place)
    return random_bits(&bits)
