"""What the pruning rules read: rows with their targets, and a tree to send them down."""

import numpy as np

from sapwood._core.model.cells cimport open_cells
from sapwood._core.util.arrays cimport address


cdef class Sample:
    """A dense or CSR matrix with its targets and weights, and the loss to score them by."""

    def __init__(self, matrix, y, weight, class_start, bint absolute):
        self.arrays = open_cells(&self.cells, matrix)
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

    def __init__(self, Sample sample, packed, categories, weight, value, bint spreads, Stop stop):
        self.sample = sample
        self.packed = packed
        self.nodes = <Node*>address(packed)
        self.categories = categories if len(categories) else np.zeros(1, np.uint32)
        self.weight = np.ascontiguousarray(weight)
        self.value = np.ascontiguousarray(value)
        self.spreads = spreads
        self.stop = stop
