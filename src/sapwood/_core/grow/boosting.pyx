"""The arithmetic of gradient boosting (Friedman, 2001), between one tree and the next.

Each row has a fitted value: a number under squared error, or a probability for each class under
log loss. With `truth` the target, or 1 for the row's class and 0 for the others:

    gradient = truth - fitted        curvature = 1, or fitted * (1 - fitted)

A leaf's Newton step is its rows' gradient over their curvature. One tree serves all classes: it is
grown on the gradient along one direction among them, and then each leaf gets a step for every one.
"""

cimport cython
from libc.math cimport exp, log, sqrt
from libc.stdint cimport int32_t, uint64_t

import numpy as np

from sapwood._core.util.random cimport random_fraction


#: Keeps the response of a row that is fitted surely, and wrongly, within bounds.
cdef double LEAST_CURVATURE = 0.005
#: Added to a leaf's curvature, so that a leaf of few rows takes a shorter step.
cdef double RIDGE = 1
cdef double LEAST_PROBABILITY = 1e-200


@cython.final
cdef class Booster:
    """Rows of weight 0 are fitted too, but no tree learns from them."""

    cdef const int32_t[::1] labels
    cdef const double[::1] targets
    cdef const double[::1] weight
    cdef double[:, ::1] values
    cdef Py_ssize_t n_rows, width
    cdef bint classifies
    cdef uint64_t random
    #: Of shape (rows, width).
    cdef readonly object fitted

    def __cinit__(self, y, const double[::1] weight, start, uint64_t seed):
        """`y` holds class numbers or targets, and `start` is every row's first fitted value."""
        self.classifies = y.dtype.kind == "i"
        if self.classifies:
            self.labels = y
        else:
            self.targets = y
        self.weight, self.random = weight, seed
        self.n_rows, self.width = len(y), len(start)
        self.values = self.fitted = np.tile(start, (len(y), 1))

    def pose(self, double share, double[:, ::1] response, double[::1] mass):
        """Write the targets and weights of the next tree, which gets this share of the rows."""
        cdef double[::1] direction = self.choose_direction()
        cdef const double* fitted
        cdef double gradient, curvature, mean
        cdef Py_ssize_t row, k
        cdef bint is_empty = True
        with nogil:
            for row in range(self.n_rows):
                fitted = &self.values[row, 0]
                if self.classifies:
                    mean = curvature = 0
                    for k in range(self.width):
                        mean += direction[k] * fitted[k]
                        curvature += direction[k] * direction[k] * fitted[k]
                    gradient = direction[self.labels[row]] - mean
                    curvature += LEAST_CURVATURE - mean * mean
                else:
                    gradient, curvature = self.targets[row] - fitted[0], 1
                response[row, 0] = gradient / curvature
                mass[row] = self.weight[row] * curvature * (random_fraction(&self.random) < share)
                is_empty &= mass[row] == 0
        if is_empty and share < 1:
            self.pose(1, response, mass)

    cdef choose_direction(self):
        """For two classes, the second. For more, a random direction that one step of the power
        method has turned towards those in which the gradients are large."""
        direction = np.zeros(self.width)
        cdef double[::1] turned = direction
        if self.width <= 2:
            turned[self.width - 1] = 1
            return direction
        cdef double[::1] start = np.empty(self.width)
        cdef const double* fitted
        cdef double along, length = 0
        cdef Py_ssize_t row, k
        with nogil:
            for k in range(self.width):
                start[k] = random_fraction(&self.random)
            for row in range(self.n_rows):
                fitted, along = &self.values[row, 0], start[self.labels[row]]
                for k in range(self.width):
                    along -= start[k] * fitted[k]
                along *= self.weight[row]
                turned[self.labels[row]] += along
                for k in range(self.width):
                    turned[k] -= along * fitted[k]
            for k in range(self.width):
                length += turned[k] * turned[k]
        return direction / (sqrt(length) or 1)

    def newton_steps(self, const Py_ssize_t[::1] node, Py_ssize_t n_nodes):
        """By node, the step of the rows that end there, and their weight."""
        steps, weights = np.zeros((n_nodes, self.width)), np.zeros(n_nodes)
        cdef double[:, ::1] gradient = steps, curvature = np.zeros((n_nodes, self.width))
        cdef double[::1] node_weight = weights
        cdef const double* fitted
        cdef double weight
        # Each class takes its step as if the others stood still. Friedman's factor allows for that.
        cdef double factor = 1 - 1.0 / self.width if self.classifies else 1
        cdef Py_ssize_t row, at, k
        with nogil:
            for row in range(self.n_rows):
                at, weight, fitted = node[row], self.weight[row], &self.values[row, 0]
                node_weight[at] += weight
                if self.classifies:
                    gradient[at, self.labels[row]] += weight
                    for k in range(self.width):
                        gradient[at, k] -= weight * fitted[k]
                        curvature[at, k] += weight * fitted[k] * (1 - fitted[k])
                else:
                    gradient[at, 0] += weight * (self.targets[row] - fitted[0])
                    curvature[at, 0] += weight
            for at in range(n_nodes):
                for k in range(self.width):
                    gradient[at, k] *= factor / (curvature[at, k] + RIDGE)
        return steps, weights

    def advance(self, const Py_ssize_t[::1] node, const double[:, ::1] steps):
        """Add to each row's score the step of its node."""
        cdef double[:, ::1] factors = np.empty((steps.shape[0], self.width))
        cdef double* fitted
        cdef double total
        cdef Py_ssize_t row, at, k
        with nogil:
            if not self.classifies:
                for row in range(self.n_rows):
                    self.values[row, 0] += steps[node[row], 0]
            else:
                # A step multiplies a probability, so `exp` is needed by node and not by row.
                for at in range(steps.shape[0]):
                    for k in range(self.width):
                        factors[at, k] = exp(steps[at, k])
                for row in range(self.n_rows):
                    fitted, total = &self.values[row, 0], 0
                    for k in range(self.width):
                        fitted[k] = fitted[k] * factors[node[row], k] + LEAST_PROBABILITY
                        total += fitted[k]
                    total = 1 / total
                    for k in range(self.width):
                        fitted[k] *= total

    def loss(self, const Py_ssize_t[::1] rows, const double[::1] weight):
        """The sum of some rows' log losses or squared errors, with a weight for each of them."""
        cdef double error, total = 0
        cdef Py_ssize_t i, row
        with nogil:
            for i in range(rows.shape[0]):
                row = rows[i]
                if self.classifies:
                    total -= weight[i] * log(self.values[row, self.labels[row]])
                else:
                    error = self.targets[row] - self.values[row, 0]
                    total += weight[i] * error * error
        return total
