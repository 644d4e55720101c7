"""The leaves that rows reach, and the quantiles of the training targets in them."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from sapwood._core.model.cells cimport Cells, read_cell
from sapwood._core.model.missing cimport branch_taken
from sapwood._core.model.node cimport EVERY_BRANCH, Node, count_branches, feature_of
from sapwood._core.model.view cimport TreeView, is_leaf, leaf_number
from sapwood._core.model.walk cimport Walker
from sapwood._core.util.random cimport random_fraction
from sapwood._core.util.stop cimport Stop, Watch, spend, start_watch


# A running sum of weights that falls short of q by this share has reached it but for rounding.
cdef double ROUNDING = 1e-12

cdef enum:
    TILE = 64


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
        cdef uint32_t[TILE] start
        walker.enter(tree)
        with nogil:
            for i in range(rows.shape[0]):
                if i % TILE == 0:
                    descend(tree, &walker.cells, &rows[i], rows.shape[0] - i, start)
                walker.walk(start[i % TILE], rows[i], -1, -1)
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


cdef inline void descend(
    TreeView tree, const Cells* cells, const int64_t* rows, Py_ssize_t n_rows, uint32_t* at
) noexcept nogil:
    """Take up to TILE rows down, each to its leaf or to the first node where it takes every branch.

    They go level by level, so that the reads of one need not wait for those of another.
    """
    cdef uint32_t[TILE] moving
    cdef uint32_t i
    cdef double x
    cdef Py_ssize_t k, n_left, n_moving = min(n_rows, <Py_ssize_t>TILE)
    cdef int32_t branch
    for k in range(n_moving):
        at[k], moving[k] = 0, <uint32_t>k
    while n_moving and not is_leaf(tree, 0):
        n_left = 0
        for k in range(n_moving):
            i = moving[k]
            x = read_cell(cells, rows[i], feature_of(tree.nodes + at[i]))
            branch = branch_taken(tree, at[i], x)
            if branch != EVERY_BRANCH:
                at[i] = tree.nodes[at[i]].child + branch
                moving[n_left] = i
                n_left += not is_leaf(tree, at[i])
        n_moving = n_left


def find_spans(TreeView tree, const int64_t[::1] leaf_size, Py_ssize_t least):
    """Where each leaf's neighbourhood starts and ends, if the leaves' entries are laid out depth
    first. That is the lowest node above it, or itself, with `least` entries; or else the root."""
    cdef int64_t[::1] size, start, home
    size, start, home = np.zeros((3, tree.n_nodes), np.int64)
    result = np.empty((2, tree.n_leaves), np.int64)
    cdef int64_t[:, ::1] spans = result
    cdef Py_ssize_t node
    cdef int64_t offset
    cdef uint32_t child
    cdef const Node* at
    with nogil:
        for node in range(tree.n_nodes - 1, -1, -1):
            at = tree.nodes + node
            if at.child == node:
                size[node] = leaf_size[at.rule.pair.first]
                continue
            for child in range(at.child, at.child + count_branches(at)):
                size[node] += size[child]
        for node in range(tree.n_nodes):
            at = tree.nodes + node
            if at.child == node:
                spans[0, at.rule.pair.first] = start[home[node]]
                spans[1, at.rule.pair.first] = start[home[node]] + size[home[node]]
                continue
            offset = start[node]
            for child in range(at.child, at.child + count_branches(at)):
                start[child], home[child] = offset, child if size[child] >= least else home[node]
                offset += size[child]
    return result


cdef struct Sample:
    # The `n` entries of a neighbourhood that are read, at even steps, and their total mass.
    int64_t start, n
    double offset, step, mass


cdef inline int64_t entry_of(const Sample* sample, int64_t i) noexcept nogil:
    return sample.start + <int64_t>((i + sample.offset) * sample.step)


@cython.final
cdef class Neighbours:
    """The training rows that some rows reach.

    `reach` is rows by leaves, as CSR. A leaf's neighbourhood runs from `start` to `end` in
    `members` and `masses`. Of a neighbourhood, at most `most` entries are read.
    """

    cdef const int64_t[::1] row_start, leaves, start, end
    cdef const double[::1] shares, masses
    cdef const uint32_t[::1] members
    cdef int64_t most

    def __cinit__(self, reach, start, end, members, masses, int64_t most):
        self.row_start, self.leaves = reach.indptr.astype(np.int64), reach.indices.astype(np.int64)
        self.shares, self.start, self.end = reach.data, start, end
        self.members, self.masses, self.most = members, masses, most

    cdef inline Sample sample(self, Py_ssize_t visit) noexcept nogil:
        cdef int64_t k, start = self.start[self.leaves[visit]]
        cdef int64_t size = self.end[self.leaves[visit]] - start
        cdef uint64_t seed = start
        cdef Sample sample = Sample(start, size, 0, 1, 0)
        if size > self.most:
            # The offset differs from tree to tree, and stays clear of 1 for rounding's sake.
            sample.n, sample.step = self.most, <double>size / self.most
            sample.offset = 0.999 * random_fraction(&seed)
        for k in range(sample.n):
            sample.mass += self.masses[entry_of(&sample, k)]
        return sample

    def find_levels(self, const uint32_t[::1] rank, const int64_t[:, ::1] bounds, Stop stop):
        """For each row, the shares of its weights that lie at ranks under each of two bounds."""
        result = np.empty((bounds.shape[0], 2))
        cdef double[:, ::1] levels = result
        cdef Py_ssize_t row, i, k
        cdef int64_t entry, own
        cdef Watch watch = start_watch(stop)
        cdef Sample sample
        cdef double weight, total, under_first, under_second
        with nogil:
            for row in range(bounds.shape[0]):
                total = under_first = under_second = 0
                for i in range(self.row_start[row], self.row_start[row + 1]):
                    sample = self.sample(i)
                    for k in range(sample.n):
                        entry = entry_of(&sample, k)
                        own = rank[self.members[entry]]
                        weight = self.shares[i] * (self.masses[entry] / sample.mass)
                        total += weight
                        under_first += weight * (own < bounds[row, 0])
                        under_second += weight * (own < bounds[row, 1])
                    spend(&watch, sample.n)
                levels[row, 0], levels[row, 1] = under_first / total, under_second / total
        return result

    def find_ranks(self, const uint32_t[::1] rank, const double[::1] q, Stop stop):
        """For each row and q, the lowest rank at which the row's weights add up to q.

        Weights are summed by rank and by bucket of about sqrt(n) ranks, so nothing is sorted.
        """
        cdef int shift = int(sqrt(rank.shape[0])).bit_length()
        cdef Py_ssize_t width = (<Py_ssize_t>1) << shift
        cdef double[::1] bucket = np.zeros((rank.shape[0] >> shift) + 1)
        cdef double[::1] weight = np.zeros(bucket.shape[0] << shift)
        cdef uint32_t[::1] touched = np.empty(rank.shape[0] + 1, np.uint32)
        result = np.empty((self.row_start.shape[0] - 1, q.shape[0]), np.int64)
        cdef int64_t[:, ::1] found = result
        cdef Py_ssize_t row, i, k, first, n_touched
        cdef int64_t entry
        cdef uint32_t own
        cdef Watch watch = start_watch(stop)
        cdef Sample sample
        cdef double part, total, wanted
        with nogil:
            for row in range(found.shape[0]):
                n_touched = 0
                for i in range(self.row_start[row], self.row_start[row + 1]):
                    sample = self.sample(i)
                    for k in range(sample.n):
                        entry = entry_of(&sample, k)
                        touched[n_touched] = own = rank[self.members[entry]]
                        part = self.shares[i] * (self.masses[entry] / sample.mass)
                        n_touched += (weight[own] == 0) & (part > 0)
                        weight[own] += part
                        bucket[own >> shift] += part
                    spend(&watch, sample.n)

                total = 0
                for i in range(bucket.shape[0]):
                    total += bucket[i]
                for i in range(q.shape[0]):
                    # The highest target may have less weight than the allowance for rounding.
                    wanted = q[i] * total * (1 - ROUNDING) if q[i] < 1 else 2 * total
                    first = cover(&bucket[0], bucket.shape[0], &wanted) << shift
                    found[row, i] = first + cover(&weight[first], width, &wanted)

                memset(&bucket[0], 0, bucket.shape[0] * sizeof(double))
                for i in range(n_touched):
                    weight[touched[i]] = 0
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
