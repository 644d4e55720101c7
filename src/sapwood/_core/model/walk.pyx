"""The leaves that a row reaches in one tree, and its share in each."""

cimport cython
from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport free, malloc

from sapwood._core.model.cells cimport MatrixView, read_cell
from sapwood._core.model.missing cimport branch_taken
from sapwood._core.model.node cimport EVERY_BRANCH, Node, count_branches, feature_of
from sapwood._core.model.view cimport BLEND, TreeView, add_value, leaf_number
from sapwood._core.util.stop cimport Stop, spend, start_watch


@cython.final
cdef class Walker:
    """Walks the rows of one matrix through the tree last entered. It is for one thread."""

    def __cinit__(self, MatrixView matrix, Stop stop):
        self.matrix, self.cells = matrix, matrix.cells
        self.stop, self.watch = stop, start_watch(stop)

    def __dealloc__(self):
        free(self.forks)

    cdef int enter(self, TreeView tree) except -1:
        cdef size_t n = tree.n_leaves  # no fewer than the inner nodes
        free(self.forks)
        self.forks = <Fork*>malloc(
            n * (sizeof(Fork) + sizeof(double) + sizeof(uint32_t) + 2 * sizeof(Passage))
        )
        if not self.forks:
            raise MemoryError
        self.share = <double*>(self.forks + n)
        self.reached = <uint32_t*>(self.share + n)
        self.trail = <Passage*>(self.reached + n)
        self.tree = tree
        return 0

    cdef int walk(self, uint32_t node, int64_t row, int64_t donor, int64_t swapped) except -1 nogil:
        """Take `row` down from `node`, with the donor's value of the feature `swapped`."""
        cdef Passage at = Passage(node, 0, 0)
        cdef const Node* parent
        cdef Fork* fork
        cdef Py_ssize_t n_forks = 0
        cdef uint32_t feature, first
        cdef int32_t branch
        cdef double x, pull, returned
        self.n_reached = self.n_trail = 0
        while True:
            self.trail[self.n_trail] = at
            self.n_trail += 1
            first = self.tree.nodes[at.node].child
            if first != at.node:
                feature = feature_of(self.tree.nodes + at.node)
                x = read_cell(&self.cells, donor if feature == swapped else row, feature)
                branch = branch_taken(self.tree, at.node, x)
                if branch == EVERY_BRANCH:
                    self.tree.weigh()
                    fork = self.forks + n_forks
                    fork.at, fork.child, fork.pull, fork.returned = at, first, 0, 0
                    fork.start = fork.child_start = self.n_reached
                    n_forks += 1
                    at = Passage(first, self.n_trail, at.run)
                else:
                    at.node = first + branch
                continue
            self.reached[self.n_reached], self.share[self.n_reached] = at.node, 1
            self.n_reached += 1

            # Shares are in proportion to pulls, as missing.pxd says.
            returned = self.tree.weight[at.node] if n_forks else 0.0
            while n_forks:
                fork = self.forks + n_forks - 1
                pull = self.tree.weight[fork.child]
                if self.tree.missing == BLEND and (fork.returned or returned * returned):
                    if not fork.returned:  # the first to return something overrules the others
                        self.scale(fork.start, fork.child_start, 0)
                        fork.pull = 0
                    pull = returned * returned
                    fork.returned += returned
                self.scale(fork.child_start, self.n_reached, pull)
                fork.pull += pull
                fork.child += 1
                parent = self.tree.nodes + fork.at.node
                if fork.child < parent.child + count_branches(parent):
                    at = Passage(fork.child, self.n_trail, fork.at.run)
                    fork.child_start = self.n_reached
                    break
                self.scale(fork.start, self.n_reached, 1 / max(fork.pull, DBL_MIN))
                returned = fork.pull / fork.returned if fork.returned else 0.0
                n_forks -= 1
            if not n_forks:
                self.returned = returned
                return spend(&self.watch, self.n_trail)

    cdef void scale(self, Py_ssize_t start, Py_ssize_t end, double factor) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(start, end):
            self.share[i] *= factor

    cdef void add_prediction(self, double* total) noexcept nogil:
        """Add what the last walk predicts."""
        cdef Py_ssize_t i
        for i in range(self.n_reached):
            add_value(self.tree, leaf_number(self.tree, self.reached[i]), self.share[i], total)
