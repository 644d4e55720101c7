# Reading single cells of an encoded matrix: dense in any layout, or CSR with sorted columns.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t


cdef struct Cells:
    const char* data
    bint is_single
    Py_ssize_t row_stride, column_stride
    const int64_t* row_start  # NULL unless the matrix is sparse
    const int32_t* column


@cython.final
cdef class MatrixView:
    cdef object arrays
    cdef Cells cells
    cdef Py_ssize_t n_columns


cdef inline const char* dense_cell(
    const Cells* cells, int64_t row, uint32_t feature
) noexcept nogil:
    return cells.data + row * cells.row_stride + <Py_ssize_t>feature * cells.column_stride


cdef inline double read_cell(const Cells* cells, int64_t row, uint32_t feature) noexcept nogil:
    cdef const char* cell
    cdef int64_t low, count, half
    if cells.row_start:
        low, count = cells.row_start[row], cells.row_start[row + 1] - cells.row_start[row]
        while count > 1:
            half = count >> 1
            low += half if cells.column[low + half] <= <int32_t>feature else 0
            count -= half
        if not count or cells.column[low] != <int32_t>feature:
            return 0
        cell = cells.data + low * cells.column_stride
    else:
        cell = dense_cell(cells, row, feature)
    return (<const float*>cell)[0] if cells.is_single else (<const double*>cell)[0]
