"""Exact path-dependent TreeSHAP, in time linear in the leaves and in the depth.

Take the path to a leaf of value v. For a feature j that it tests, z_j is the product of the
weight shares of j's edges, and o_j is 1 if the row follows them all, else 0. Then

    phi_j = v * integral over t in [0, 1] of P(t) * d_j(t),
    P = product over the path's features of f_j,  f_j = z_j (1 - t) + o_j t,
    d_j = (o_j - z_j) / f_j.

With D features the integrand is a polynomial of degree D - 1, so Gauss-Legendre quadrature at
D / 2 points is exact. Going down, an edge changes one factor of P. Coming up, it adds to phi_j
its own change in d_j times G, the sum of v * P over the leaves below it; along a path, these
changes add up to d_j.

A row is *live* for j while o_j is 1. Once it is not, an edge of j scales P by its weight share
and leaves d_j as it is. A missing value that takes every branch does the same from the start.
"""

cimport cython
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from sapwood._core.model.missing cimport share_of, takes_every_branch
from sapwood._core.model.node cimport Node, branch_of, count_branches, feature_of
from sapwood._core.model.view cimport TreeView, first_value, is_leaf, place_in_value
from sapwood._core.util.arrays cimport address
from sapwood._core.util.stop cimport Stop, Watch, spend, start_watch


cdef enum:
    BLOCK = 64  # rows that go through a tree together
    SCRATCH = 1 << 22  # numbers in P and G; a deep tree takes its points in several passes

# One node of the path from the root, with the edge that leads to it.
cdef struct PathNode:
    uint32_t node
    uint32_t visited  # children so far
    int32_t earlier  # the depth of the last edge above with this edge's feature, or 0
    uint32_t n_columns  # of G that any leaf below has filled
    double z
    double stays[BLOCK]  # 1 for a row that is live after the edge
    double leaves[BLOCK]  # 1 for a row that was live until the edge
    uint32_t branch[BLOCK]


def measure(TreeView tree, Py_ssize_t n_features):
    """The tree's depth, and the most features that one path tests."""
    cdef uint32_t[::1] uses = np.zeros(n_features, np.uint32)
    cdef uint32_t node = 0, above
    cdef Py_ssize_t depth = 0, distinct = 0, deepest = 0, most = 0
    with nogil:
        tree.weigh()
        while True:
            while not is_leaf(tree, node):
                distinct += uses[feature_of(tree.nodes + node)] == 0
                uses[feature_of(tree.nodes + node)] += 1
                node, depth = tree.nodes[node].child, depth + 1
            deepest, most = max(deepest, depth), max(most, distinct)
            while node and is_youngest(tree, node):
                above = tree.parent[node]
                uses[feature_of(tree.nodes + above)] -= 1
                distinct -= uses[feature_of(tree.nodes + above)] == 0
                node, depth = above, depth - 1
            if not node:
                break
            node += 1
    return deepest, most


cdef inline bint is_youngest(TreeView tree, uint32_t node) noexcept nogil:
    cdef const Node* above = tree.nodes + tree.parent[node]
    return node + 1 == above.child + count_branches(above)


@cython.final
cdef class Explainer:
    """Adds one tree's values to `out`. `points` and `weights` are a quadrature on [-1, 1]."""

    cdef TreeView tree
    cdef const double[::1] points, weights
    cdef Py_ssize_t most_points
    cdef object memory
    cdef PathNode* path
    cdef double[:, ::1] product  # P: depth, then point and row
    cdef double[:, :, ::1] below  # G: depth, column, then point and row
    cdef uint32_t[:, ::1] columns  # per depth, the filled columns of G
    cdef unsigned char[:, ::1] filled
    cdef int32_t[::1] last_edge  # per feature, the depth of its last edge on the path, or 0
    cdef double[::1] change  # in d_j, times the quadrature weight: point and row
    # The pass at hand.
    cdef const double[:, ::1] x
    cdef double[:, :, ::1] out
    cdef Py_ssize_t first_row, n_rows, first_point, n_points

    def __cinit__(self, TreeView tree, Py_ssize_t depth, points, weights):
        self.tree, self.points, self.weights = tree, points, weights
        cdef Py_ssize_t steps = depth + 1
        self.most_points = max(1, min(len(points), SCRATCH // (steps * tree.width * BLOCK)))
        self.memory = np.zeros(steps * sizeof(PathNode) // 8)
        self.path = <PathNode*>address(self.memory)
        self.columns = np.empty((steps, tree.width), np.uint32)
        self.filled = np.zeros((steps, tree.width), np.uint8)

    def add(self, const double[:, ::1] x, double[:, :, ::1] out, Stop stop):
        cdef Py_ssize_t steps = self.columns.shape[0]
        cdef Watch watch = start_watch(stop)
        cdef Py_ssize_t block = max(1, min(BLOCK, x.shape[0], SCRATCH // self.columns.size))
        self.x, self.out = x, out
        self.product = np.ones((steps, self.most_points * block))
        self.below = np.empty((steps, self.tree.width, self.most_points * block))
        self.change = np.empty(self.most_points * block)
        self.last_edge = np.zeros(x.shape[1], np.int32)
        with nogil:
            self.tree.weigh()
            self.first_row = 0
            while self.first_row < x.shape[0]:
                self.n_rows = min(block, x.shape[0] - self.first_row)
                self.first_point = 0
                while self.first_point < self.points.shape[0]:
                    self.n_points = min(self.most_points, self.points.shape[0] - self.first_point)
                    self.traverse(&watch)
                    self.first_point += self.n_points
                self.first_row += self.n_rows

    cdef int traverse(self, Watch* watch) except -1 nogil:
        cdef Py_ssize_t depth = 0
        cdef PathNode* step
        self.arrive(0, 0)
        while True:
            step = self.path + depth
            if not is_leaf(self.tree, step.node) and (
                step.visited < count_branches(self.tree.nodes + step.node)
            ):
                depth += 1
                self.go_down(depth)
                continue
            if not depth:
                return 0
            spend(watch, self.n_points * self.n_rows * (1 + step.n_columns))
            self.go_up(depth)
            depth -= 1

    cdef void arrive(self, Py_ssize_t depth, uint32_t node) noexcept nogil:
        """Find each row's branch, or at a leaf set G to v * P."""
        cdef PathNode* step = self.path + depth
        cdef const Node* at = self.tree.nodes + node
        cdef Py_ssize_t i, item, leaf = at.rule.pair.first
        cdef const double* product = &self.product[depth, 0]
        cdef double* below
        cdef double value
        step.node, step.visited, step.n_columns = node, 0, 0
        if at.child != node:
            for i in range(self.n_rows):
                value = self.x[self.first_row + i, feature_of(at)]
                step.branch[i] = branch_of(at, self.tree.categories, value)
            return
        for item in range(first_value(self.tree, leaf), first_value(self.tree, leaf + 1)):
            self.columns[depth, step.n_columns] = <uint32_t>place_in_value(self.tree, leaf, item)
            below = &self.below[depth, self.columns[depth, step.n_columns], 0]
            value = self.tree.values[item]
            for i in range(self.n_points * self.n_rows):
                below[i] = value * product[i]
            step.n_columns += 1

    cdef void go_down(self, Py_ssize_t depth) noexcept nogil:
        cdef PathNode* step = self.path + depth
        cdef PathNode* above = step - 1
        cdef uint32_t feature = feature_of(self.tree.nodes + above.node), branch = above.visited
        cdef uint32_t node = self.tree.nodes[above.node].child + branch
        cdef Py_ssize_t row, point, n = self.n_rows
        cdef double share = share_of(self.tree, node)
        cdef double live, t, u, z_before, before, staying, leaving
        cdef const double* source
        cdef double* product
        above.visited += 1
        step.earlier, self.last_edge[feature] = self.last_edge[feature], <int32_t>depth
        for row in range(n):
            if step.earlier:
                live = self.path[step.earlier].stays[row]
            else:
                live = not takes_every_branch(self.tree, self.x[self.first_row + row, feature])
            step.stays[row] = live * (above.branch[row] == branch)
            step.leaves[row] = live - step.stays[row]

        z_before = self.path[step.earlier].z if step.earlier else 1.0
        step.z = z_before * share
        for point in range(self.n_points):
            t, u = self.t_at(point), self.u_at(point)
            before = z_before * u + t
            # What f_j is multiplied by, beyond `share`.
            staying, leaving = t * (1 - share) / before, -t * share / before
            source, product = &self.product[depth - 1, point * n], &self.product[depth, point * n]
            for row in range(n):
                product[row] = source[row] * (
                    share + step.stays[row] * staying + step.leaves[row] * leaving
                )
        self.arrive(depth, node)

    cdef void go_up(self, Py_ssize_t depth) noexcept nogil:
        cdef PathNode* step = self.path + depth
        cdef uint32_t feature = feature_of(self.tree.nodes + (step - 1).node), column
        cdef Py_ssize_t i, row, point, n = self.n_rows
        cdef double z_before = self.path[step.earlier].z if step.earlier else 1.0
        cdef double t, u, weight, before, staying, leaving
        cdef double phi[BLOCK]
        cdef double* change
        cdef const double* below
        self.last_edge[feature] = step.earlier
        for point in range(self.n_points):
            t, u = self.t_at(point), self.u_at(point)
            weight = self.weights[self.first_point + point] / 2
            before = (1 - z_before) / (z_before * u + t)
            staying = weight * ((1 - step.z) / (step.z * u + t) - before)
            leaving = weight * (-1 / u - before)
            change = &self.change[point * n]
            for row in range(n):
                change[row] = step.stays[row] * staying + step.leaves[row] * leaving

        for i in range(step.n_columns):
            column = self.columns[depth, i]
            memset(phi, 0, n * sizeof(double))
            for point in range(self.n_points):
                change, below = &self.change[point * n], &self.below[depth, column, point * n]
                for row in range(n):
                    phi[row] += change[row] * below[row]
            for row in range(n):
                self.out[self.first_row + row, feature, column] += phi[row]
            self.filled[depth, column] = False
            if depth > 1:
                self.pass_up(depth, column)

    cdef void pass_up(self, Py_ssize_t depth, uint32_t column) noexcept nogil:
        """Add a column of a node's G to its parent's."""
        cdef Py_ssize_t i, size = self.n_points * self.n_rows
        cdef PathNode* above = self.path + depth - 1
        cdef const double* below = &self.below[depth, column, 0]
        cdef double* total = &self.below[depth - 1, column, 0]
        if self.filled[depth - 1, column]:
            for i in range(size):
                total[i] += below[i]
        else:
            memcpy(total, below, size * sizeof(double))
            self.filled[depth - 1, column] = True
            self.columns[depth - 1, above.n_columns] = column
            above.n_columns += 1

    cdef inline double t_at(self, Py_ssize_t point) noexcept nogil:
        return (1 + self.points[self.first_point + point]) / 2

    cdef inline double u_at(self, Py_ssize_t point) noexcept nogil:
        """1 - t."""
        return (1 - self.points[self.first_point + point]) / 2
