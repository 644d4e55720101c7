"""An encoded matrix as the code that walks trees reads it."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t

from sapwood._core.util.arrays cimport address


@cython.final
cdef class MatrixView:
    """Pointers into a matrix. Sparse indices may be copied, so let threads share one view."""

    def __cinit__(self, matrix):
        cdef Py_buffer buffer
        self.n_columns, self.cells.is_single = matrix.shape[1], matrix.dtype.itemsize == 4
        if hasattr(matrix, "indptr"):
            data = matrix.data.astype(matrix.dtype, "C", copy=False)
            row_start = matrix.indptr.astype("i8", "C", copy=False)
            column = matrix.indices.astype("i4", "C", copy=False)
            self.arrays = data, row_start, column
            self.cells.data, self.cells.column_stride = <const char*>address(data), data.itemsize
            self.cells.row_start = <const int64_t*>address(row_start)
            self.cells.column = <const int32_t*>address(column)
        else:
            PyObject_GetBuffer(matrix, &buffer, PyBUF_STRIDES)
            self.arrays, self.cells.data = matrix, <const char*>buffer.buf
            self.cells.row_stride, self.cells.column_stride = buffer.strides[0], buffer.strides[1]
            PyBuffer_Release(&buffer)
