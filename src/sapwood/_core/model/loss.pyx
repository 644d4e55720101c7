"""The targets of some rows, and the loss to score predictions of them by."""

cimport cython

import numpy as np

KINDS = dict(
    wrong_class=WRONG_CLASS, brier=BRIER, squared_error=SQUARED_ERROR, absolute_error=ABSOLUTE_ERROR
)


@cython.final
cdef class Loss:
    """`classes` has each output's labels, if any. A later class wins only by more than `tie`.

    With a `prior` of class shares, the Brier score that chance would give is taken off.
    """

    def __cinit__(self, kind, y, classes, double tie=0, prior=()):
        self.prior = np.array(prior, np.float64)
        self.kind, self.y, self.tie = KINDS[kind], np.ascontiguousarray(y, np.float64), tie
        sizes = [len(labels) for labels in classes] or [1] * y.shape[1]
        self.start = np.cumsum([0, *sizes], dtype=np.int64)

    def of(self, const double[:, :, :] predictions):
        """The loss of each of several predictions per row. The last axis must be contiguous."""
        cdef double[:, ::1] result = np.empty((predictions.shape[0], predictions.shape[1]))
        cdef Py_ssize_t row, i
        with nogil:
            for row in range(result.shape[0]):
                for i in range(result.shape[1]):
                    result[row, i] = row_loss(self, row, &predictions[row, i, 0])
        return np.asarray(result)
