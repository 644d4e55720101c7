"""64 bits by which to know a matrix again, whatever its layout and type."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from sapwood._core.model.cells cimport Cells, MatrixView, read_cell
from sapwood._core.util.random cimport random_bits


def digest_cells(MatrixView matrix, const uint8_t[::1] rows, const uint8_t[::1] columns):
    """A sum over the cells in the marked rows and columns, to which a 0 adds nothing."""
    cdef const Cells* cells = &matrix.cells
    cdef uint64_t total = 0
    cdef int64_t block, first, row, k
    cdef uint32_t column
    cdef double value
    with nogil:
        if cells.row_start:
            for row in range(rows.shape[0]):
                for k in range(cells.row_start[row], cells.row_start[row + 1]):
                    column = cells.column[k]
                    if rows[row] and columns[column]:
                        if cells.is_single:
                            value = (<const float*>cells.data)[k]
                        else:
                            value = (<const double*>cells.data)[k]
                        total += scramble(row, column, value)
        else:
            # A block of rows stays in cache, whichever way the matrix is laid out.
            for block in range((rows.shape[0] + 63) // 64):
                first = 64 * block
                for column in range(columns.shape[0]):
                    if columns[column]:
                        for row in range(first, min(first + 64, rows.shape[0])):
                            if rows[row]:
                                total += scramble(row, column, read_cell(cells, row, column))
    return total


cdef inline uint64_t scramble(int64_t row, uint32_t column, double value) noexcept nogil:
    cdef uint64_t place = <uint64_t>row << 32 | column, bits = 1  # 1 is for every NaN
    if value == value:
        memcpy(&bits, &value, sizeof(double))
    bits ^= random_bits(&place)
    return random_bits(&bits) if value != 0 else 0
