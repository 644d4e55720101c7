"""The leaves that rows reach, and the quantiles of the training targets in them."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memset

import numpy as np

from sapwood._core.model.node cimport Node, count_branches
from sapwood._core.model.view cimport TreeView, is_leaf, leaf_number
from sapwood._core.model.walk cimport Walker
from sapwood._core.util.stop cimport Stop, Watch, spend, start_watch


# A running sum of weights that falls short of q by this share has reached it but for rounding.
cdef double ROUNDING = 1e-12


@cython.final
cdef class Visits:
    """A growing list of (position in `rows`, leaf, share). Leaves are numbered on across trees."""

    cdef int64_t[::1] row, leaf
    cdef double[::1] share
    cdef Py_ssize_t size, first_leaf

    def __cinit__(self, Py_ssize_t capacity):
        self.row, self.leaf = np.empty((2, capacity + 1), np.int64)
        self.share = np.empty(capacity + 1)

    def arrays(self):
        cdef Py_ssize_t n = self.size
        return np.asarray(self.row)[:n], np.asarray(self.leaf)[:n], np.asarray(self.share)[:n]

    def add(self, Walker walker, TreeView tree, const int64_t[::1] rows):
        cdef Py_ssize_t i, k
        cdef uint32_t leaf
        walker.enter(tree)
        with nogil:
            for i in range(rows.shape[0]):
                walker.walk(0, rows[i], -1, -1)
                for k in range(walker.n_reached):
                    if not walker.share[k]:
                        continue
                    leaf = leaf_number(tree, walker.reached[k])
                    if tree.leaf_weight[leaf]:
                        self.append(i, leaf, walker.share[k])
                    else:
                        self.stand_in(walker, i, walker.reached[k], walker.share[k])
        self.first_leaf += tree.n_leaves

    cdef int stand_in(
        self, Walker walker, Py_ssize_t row, uint32_t empty, double share
    ) except -1 nogil:
        """A leaf without rows predicts as its parent, so all the parent's leaves stand in."""
        cdef uint32_t* waiting = <uint32_t*>walker.trail  # which is of no more use
        cdef Py_ssize_t n_waiting = 1
        cdef uint32_t node, child
        cdef const Node* at
        walker.tree.weigh()
        waiting[0] = walker.tree.parent[empty]
        share /= walker.tree.weight[waiting[0]]
        while n_waiting:
            n_waiting -= 1
            node = waiting[n_waiting]
            at = walker.tree.nodes + node
            spend(&walker.watch, 1)
            if not is_leaf(walker.tree, node):
                for child in range(at.child, at.child + count_branches(at)):
                    waiting[n_waiting] = child
                    n_waiting += 1
            elif walker.tree.weight[node]:
                self.append(row, at.rule.pair.first, share * walker.tree.weight[node])
        return 0

    cdef inline int append(self, Py_ssize_t row, uint32_t leaf, double share) except -1 nogil:
        if self.size == self.row.shape[0]:
            with gil:
                self.row = np.tile(self.row, 2)
                self.leaf = np.tile(self.leaf, 2)
                self.share = np.tile(self.share, 2)
        self.row[self.size], self.leaf[self.size] = row, self.first_leaf + leaf
        self.share[self.size] = share
        self.size += 1
        return 0


def find_ranks(
    const int64_t[::1] row_start,
    const int64_t[::1] leaves,
    const double[::1] shares,
    const int64_t[::1] leaf_start,
    const uint32_t[::1] members,
    const double[::1] masses,
    const uint32_t[::1] rank,
    const double[::1] q,
    Stop stop,
):
    """For each row and q, the lowest rank at which the row's weights add up to q.

    The first three arrays are rows by leaves, and the next three leaves by training rows, as in
    CSR. Weights are summed by rank and by bucket of about sqrt(n) ranks, so nothing is sorted.
    """
    cdef int shift = int(sqrt(rank.shape[0])).bit_length()
    cdef double[::1] bucket = np.zeros((rank.shape[0] >> shift) + 1)
    cdef double[::1] weight = np.zeros(bucket.shape[0] << shift)
    result = np.empty((row_start.shape[0] - 1, q.shape[0]), np.int64)
    cdef int64_t[:, ::1] found = result
    cdef Py_ssize_t row, i, k, start, end
    cdef Watch watch = start_watch(stop)
    cdef double mass, total, wanted
    with nogil:
        for row in range(found.shape[0]):
            for i in range(row_start[row], row_start[row + 1]):
                start, end, mass = leaf_start[leaves[i]], leaf_start[leaves[i] + 1], 0
                for k in range(start, end):
                    mass += masses[k]
                for k in range(start, end):
                    weight[rank[members[k]]] += shares[i] * (masses[k] / mass)
                    bucket[rank[members[k]] >> shift] += shares[i] * (masses[k] / mass)
                spend(&watch, end - start)

            total = 0
            for i in range(bucket.shape[0]):
                total += bucket[i]
            for i in range(q.shape[0]):
                # The highest target may have less weight than the allowance for rounding.
                wanted = q[i] * total * (1 - ROUNDING) if q[i] < 1 else 2 * total
                start = cover(&bucket[0], bucket.shape[0], &wanted) << shift
                found[row, i] = start + cover(&weight[start], (<Py_ssize_t>1) << shift, &wanted)

            memset(&bucket[0], 0, bucket.shape[0] * sizeof(double))
            for i in range(row_start[row], row_start[row + 1]):
                for k in range(leaf_start[leaves[i]], leaf_start[leaves[i] + 1]):
                    weight[rank[members[k]]] = 0
            spend(&watch, (q.shape[0] + 1) * bucket.shape[0])
    return result


cdef inline Py_ssize_t cover(const double* weight, Py_ssize_t n, double* wanted) noexcept nogil:
    """The first item above 0 that covers what is still wanted, or else the last above 0.

    What the items before it cover is taken off `wanted`.
    """
    cdef Py_ssize_t i, found = 0
    cdef double left = wanted[0]
    for i in range(n):
        if weight[i] > 0:
            found, wanted[0] = i, left
            if weight[i] >= left:
                break
            left -= weight[i]
    return found
