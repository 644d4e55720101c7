# Rows with known targets, on their way down a grown tree.

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint32_t

from sapwood._core.model.cells cimport Cells, read_cell
from sapwood._core.model.node cimport Node, branch_of, feature_of
from sapwood._core.util.stop cimport Stop


cdef enum:
    EVERY_BRANCH = -1


cdef class Sample:
    cdef object arrays  # keeps alive what the pointers read
    cdef Cells cells
    cdef const double[:, ::1] y
    cdef const double[::1] weight
    cdef const int64_t[::1] class_start  # where each output starts in a value; empty for regression
    cdef bint absolute


cdef class Routes:
    cdef Sample sample
    cdef readonly object packed
    cdef Node* nodes
    cdef const uint32_t[::1] categories
    cdef const double[::1] weight
    cdef const double[:, ::1] value
    cdef bint spreads  # whether a missing value goes down every branch
    cdef Stop stop
    cdef Py_ssize_t unchecked_work


cdef inline double loss(Sample sample, Py_ssize_t row, const double* prediction) noexcept nogil:
    """A wrong class, or the squared or absolute error, averaged over the outputs."""
    cdef Py_ssize_t output, j, best
    cdef double error, total = 0
    for output in range(sample.y.shape[1]):
        if sample.class_start.shape[0]:
            best = sample.class_start[output]
            for j in range(best + 1, sample.class_start[output + 1]):
                if prediction[j] > prediction[best] + 1e-13:  # rounding must not settle a tie
                    best = j
            total += best - sample.class_start[output] != sample.y[row, output]
        else:
            error = prediction[output] - sample.y[row, output]
            total += fabs(error) if sample.absolute else error * error
    return total / sample.y.shape[1]


cdef inline bint is_leaf(Routes tree, Py_ssize_t node) noexcept nogil:
    return tree.nodes[node].child == node


cdef inline Py_ssize_t branch(Routes tree, Py_ssize_t node, Py_ssize_t row) noexcept nogil:
    """The branch that a row takes at an inner node, or EVERY_BRANCH."""
    cdef double x = read_cell(&tree.sample.cells, row, feature_of(tree.nodes + node))
    if x != x and tree.spreads:
        return EVERY_BRANCH
    return branch_of(tree.nodes + node, &tree.categories[0], x)


cdef inline int count_work(Routes tree, Py_ssize_t steps) except -1 nogil:
    tree.unchecked_work += steps
    if tree.unchecked_work > 1 << 20:
        tree.unchecked_work = 0
        tree.stop.check()
    return 0


cdef inline void add_scaled(
    double* total, const double* values, double factor, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width):
        total[j] += factor * values[j]
