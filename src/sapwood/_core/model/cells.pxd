# Reading single cells of an encoded matrix: dense in any layout, or CSR with sorted columns.

from libc.stdint cimport int32_t, int64_t, uint32_t

from sapwood._core.util.arrays cimport address


cdef struct Cells:
    const char* data
    bint is_single
    Py_ssize_t row_stride, column_stride
    const int64_t* row_start  # NULL unless the matrix is sparse
    const int32_t* column


cdef inline object open_cells(Cells* cells, matrix):
    """Point `cells` at the matrix, and return what the caller must keep alive."""
    cells.is_single, cells.row_start = matrix.dtype.itemsize == 4, NULL
    if not hasattr(matrix, "indptr"):
        cells.data = <const char*><size_t>matrix.ctypes.data
        cells.row_stride, cells.column_stride = matrix.strides
        return matrix
    data = matrix.data.astype(matrix.dtype, "C", copy=False)
    row_start = matrix.indptr.astype("i8", "C", copy=False)
    column = matrix.indices.astype("i4", "C", copy=False)
    cells.data, cells.column_stride = <const char*>address(data), matrix.dtype.itemsize
    cells.row_start = <const int64_t*>address(row_start)
    cells.column = <const int32_t*>address(column)
    return data, row_start, column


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
