"""The leaves that a row reaches in one tree, and its share in each."""

cimport cython
from libc.float cimport DBL_MIN
from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport free, malloc

from sapwood._core.model.cells cimport open_cells, read_cell
from sapwood._core.model.node cimport Node, branch_of, count_branches, feature_of
from sapwood._core.model.view cimport TreeView


@cython.final
cdef class Walker:
    """Walks the rows of one matrix through the tree last entered. It is for one thread."""

    def __cinit__(self, matrix, str missing):
        self.spreads_missing, self.blends = missing != "learn", missing == "blend"
        self.arrays = open_cells(&self.cells, matrix)

    def __dealloc__(self):
        free(self.forks)

    cdef int enter(self, TreeView tree) except -1:
        cdef size_t n = tree.n_leaves  # no fewer than the inner nodes
        free(self.forks)
        self.forks = <Fork*>malloc(n * (sizeof(Fork) + sizeof(double) + 2 * sizeof(uint32_t)))
        if not self.forks:
            raise MemoryError
        self.share = <double*>(self.forks + n)
        self.reached = <uint32_t*>(self.share + n)
        self.trail = self.reached + n
        self.tree = tree
        return 0

    cdef int walk(self, uint32_t node, int64_t row, int64_t donor, int64_t swapped) except -1 nogil:
        """Take `row` down from `node`, with the donor's value of the feature `swapped`.

        At a fork each branch pulls in proportion to its weight. In a blend it pulls by the square
        of the total that it returns: once as counts, and once as their share of all returned.
        """
        cdef const Node* nodes = self.tree.nodes
        cdef const Node* at
        cdef Fork* fork
        cdef Py_ssize_t n_forks = 0
        cdef uint32_t feature
        cdef double x, pull, returned
        self.n_reached = self.n_trail = 0
        while True:
            at = nodes + node
            while at.child != node:
                self.trail[self.n_trail] = node
                self.n_trail += 1
                feature = feature_of(at)
                x = read_cell(&self.cells, donor if feature == swapped else row, feature)
                if x != x and self.spreads_missing:
                    self.tree.weigh()
                    self.forks[n_forks] = Fork(node, at.child, self.n_reached, self.n_reached, 0, 0)
                    n_forks += 1
                    node = at.child
                else:
                    node = at.child + branch_of(at, self.tree.categories, x)
                at = nodes + node
            self.reached[self.n_reached], self.share[self.n_reached] = node, 1
            self.n_reached += 1

            returned = self.tree.weight[node] if n_forks else 0.0
            while n_forks:
                fork = self.forks + n_forks - 1
                pull = self.tree.weight[fork.child]
                if self.blends and (fork.returned or returned * returned):
                    if not fork.returned:  # Weights decide only if every branch returns nothing.
                        self.scale(fork.start, fork.child_start, 0)
                        fork.pull = 0
                    pull = returned * returned
                    fork.returned += returned
                self.scale(fork.child_start, self.n_reached, pull)
                fork.pull += pull
                fork.child += 1
                if fork.child < nodes[fork.node].child + count_branches(nodes + fork.node):
                    node, fork.child_start = fork.child, self.n_reached
                    break
                self.scale(fork.start, self.n_reached, 1 / max(fork.pull, DBL_MIN))
                returned = fork.pull / fork.returned if fork.returned else 0.0
                n_forks -= 1
            if not n_forks:
                return 0

    cdef void scale(self, Py_ssize_t start, Py_ssize_t end, double factor) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(start, end):
            self.share[i] *= factor
