"""What the pruning rules read: rows with their targets, and a tree to send them down."""

from libc.stdint cimport uintptr_t

import numpy as np


cdef const char* address(array):
    return <const char*><uintptr_t>array.ctypes.data


cdef class Sample:
    """A dense or CSR matrix with its targets and weights, and the loss to score them by."""

    def __init__(self, matrix, y, weight, class_start, bint absolute):
        if isinstance(matrix, np.ndarray):
            self.arrays = (matrix,)
            self.row_stride, self.column_stride = matrix.strides
        else:
            self.arrays = (
                matrix.data,
                np.ascontiguousarray(matrix.indptr, np.int64),
                np.ascontiguousarray(matrix.indices, np.int32),
            )
            self.column_stride = matrix.data.strides[0]
            self.row_start = <const int64_t*>address(self.arrays[1])
            self.columns = <const int32_t*>address(self.arrays[2])
        self.cells = address(self.arrays[0])
        self.is_single = matrix.dtype == np.float32
        self.y = np.ascontiguousarray(y, np.float64)
        self.weight = np.ascontiguousarray(weight, np.float64)
        self.class_start = class_start
        self.absolute = absolute

    def losses(self, const double[:, :, ::1] predictions):
        """The loss of each of several predictions per row."""
        cdef double[:, ::1] result = np.empty((predictions.shape[0], predictions.shape[1]))
        cdef Py_ssize_t row, i
        with nogil:
            for row in range(result.shape[0]):
                for i in range(result.shape[1]):
                    result[row, i] = loss(self, row, &predictions[row, i, 0])
        return np.asarray(result)


cdef class Routes:
    """A sample and a tree. A rule reshapes the tree by writing to `packed`, its nodes."""

    def __init__(self, Sample sample, packed, levels, weight, value, bint spreads, Stop stop):
        self.sample = sample
        self.packed = packed
        self.nodes = <Node*>address(packed)
        self.levels = levels if len(levels) else np.zeros(1, np.uint32)
        self.weight = np.ascontiguousarray(weight)
        self.value = np.ascontiguousarray(value)
        self.spreads = spreads
        self.stop = stop
