# The loss of a prediction for a row whose target is known.
# A new kind is a name here, the same name in loss.pyx, and a case in `output_loss`.

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int64_t


cdef enum LossKind:
    WRONG_CLASS
    BRIER
    SQUARED_ERROR
    ABSOLUTE_ERROR


@cython.final
cdef class Loss:
    cdef LossKind kind
    cdef const double[:, ::1] y
    cdef const int64_t[::1] start  # where each output begins in a prediction, and the last ends
    cdef double tie
    cdef const double[::1] prior  # empty, or the class shares of `chance_loss`


cdef inline double brier_score(const double* shares, Py_ssize_t n, double y) noexcept nogil:
    """The squared distance from the true class. Two classes count once, as is the custom."""
    cdef Py_ssize_t j
    cdef double total = 0
    for j in range(n):
        total += (shares[j] - (j == y)) * (shares[j] - (j == y))
    return total / 2 if n == 2 else total


cdef inline double chance_loss(
    const double* shares, const double* prior, Py_ssize_t n
) noexcept nogil:
    """The mean Brier score for a class drawn from `prior`, less a constant."""
    cdef Py_ssize_t j
    cdef double total = 0
    for j in range(n):
        total += (shares[j] - prior[j]) * (shares[j] - prior[j])
    return total / 2 if n == 2 else total


cdef inline double output_loss(
    Loss loss, const double* prediction, Py_ssize_t n, double y
) noexcept nogil:
    """For one output: its n class shares and the true class, or one number and the true one."""
    cdef Py_ssize_t j, best = 0
    if loss.kind == SQUARED_ERROR:
        return (prediction[0] - y) * (prediction[0] - y)
    if loss.kind == ABSOLUTE_ERROR:
        return fabs(prediction[0] - y)
    if loss.kind == BRIER:
        return brier_score(prediction, n, y)
    for j in range(1, n):
        best = j if prediction[j] > prediction[best] + loss.tie else best
    return best != y


cdef inline double row_loss(Loss loss, Py_ssize_t row, const double* prediction) noexcept nogil:
    """The mean over the outputs."""
    cdef Py_ssize_t output, start, n
    cdef double total = 0
    for output in range(loss.y.shape[1]):
        start = loss.start[output]
        n = loss.start[output + 1] - start
        total += output_loss(loss, prediction + start, n, loss.y[row, output])
        if loss.prior.shape[0]:
            total -= chance_loss(prediction + start, &loss.prior[start], n)
    return total / loss.y.shape[1]
