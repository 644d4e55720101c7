"""A depth-first tour of a tree that knows, at each node, the rows that reach it.

A node's entries are sorted by branch in place, and its children take the parts. Only where some
go down every branch does a child get a copy, on top of a stack. So memory follows one path, and
on leaving a node its entries are all still there.
"""

cimport cython
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy

from sapwood._core.model.cells cimport Cells, dense_cell, read_cell
from sapwood._core.model.node cimport Node, branch_of, count_branches, feature_of
from sapwood._core.prune.rows cimport EVERY_BRANCH, branch, count_work, is_leaf
from sapwood._core.util.vector cimport prefetch


@cython.final
cdef class Descent:
    """With `afresh`, a missing value is shared out by the rows at hand, not by the tree's
    weights."""

    def __cinit__(self, Routes tree, bint afresh):
        cdef Py_ssize_t row, n = 0
        self.tree, self.afresh = tree, afresh
        self.capacity = tree.sample.weight.shape[0] + 1
        self.entries = <Entry*>calloc(self.capacity, sizeof(Entry))
        self.spare = <Entry*>calloc(self.capacity, sizeof(Entry))
        self.branches = <uint32_t*>calloc(self.capacity, sizeof(uint32_t))
        self.visits = <Visit*>calloc(tree.weight.shape[0], sizeof(Visit))
        if not (self.entries and self.spare and self.branches and self.visits):
            raise MemoryError
        for row in range(tree.sample.weight.shape[0]):
            if tree.sample.weight[row] > 0:
                self.entries[n] = Entry(1.0, row, 0)
                n += 1
        self.visits[0].stop = self.visits[0].top = n
        self.visits[0].n_pieces = 1

    def __dealloc__(self):
        free(self.entries)
        free(self.spare)
        free(self.branches)
        free(self.visits)

    cdef bint advance(self, Cursor* at) except -1 nogil:
        """Move on to the next entering or leaving of a node. False once the root has been left."""
        cdef Py_ssize_t parent = self.visits[at.node].parent
        if not at.leaving:
            if is_leaf(self.tree, at.node):
                at.leaving = True
                return True
            self.part(at.node)
            at.node = self.tree.nodes[at.node].child
        elif at.node == at.root:
            return False
        elif at.node + 1 - self.tree.nodes[parent].child < count_branches(self.tree.nodes + parent):
            at.node += 1
            at.leaving = False
        else:
            at.node = parent
            return True
        self.enter(at.node)
        return True

    cdef int part(self, Py_ssize_t node) except -1 nogil:
        """Sort a node's entries by branch, with missing values last, and give each child its
        part."""
        cdef Visit* visit = self.visits + node
        cdef Py_ssize_t first = self.tree.nodes[node].child
        cdef Py_ssize_t n_children = count_branches(self.tree.nodes + node)
        cdef Visit* children = self.visits + first
        cdef Py_ssize_t i, b, n_missing, n = visit.stop - visit.start
        cdef Cells cells = self.tree.sample.cells
        cdef uint32_t feature = feature_of(self.tree.nodes + node)
        cdef double share, known = 0
        count_work(self.tree, n + n_children)
        if not cells.row_start:  # The sorts would wait for one missed cell after another.
            for i in range(visit.start, visit.stop):
                prefetch(dense_cell(&cells, self.entries[i].row, feature))
        n_missing = self.sort_in_two(node) if n_children == 2 else self.sort_by_counting(node)
        visit.missing = visit.stop - n_missing
        for b in range(n_children):
            children[b].parent = node
        if n_missing == 0:
            return 0

        memcpy(self.entries + visit.missing, self.spare + n - n_missing, n_missing * sizeof(Entry))
        for b in range(n_children):
            share = self.tree.weight[first + b]
            if self.afresh and n_missing < n:
                share = 0
                for i in range(children[b].start, children[b].stop):
                    share += self.entries[i].share * self.tree.sample.weight[self.entries[i].row]
            children[b].share = share
            known += share
        for b in range(n_children):
            children[b].share /= known
        return 0

    cdef Py_ssize_t sort_in_two(self, Py_ssize_t node) noexcept nogil:
        """As `sort_by_counting`, in one pass: an entry is written to both sides and kept on one."""
        cdef Node test = self.tree.nodes[node]
        cdef Cells cells = self.tree.sample.cells
        cdef const uint32_t* categories = &self.tree.categories[0]
        cdef Py_ssize_t i, start = self.visits[node].start, n = self.visits[node].stop - start
        cdef Py_ssize_t n_left = 0, n_right = 0, n_missing = 0
        cdef Visit* children = self.visits + test.child
        cdef Entry* entries = self.entries + start
        cdef Entry* spare = self.spare
        cdef bint spreads = self.tree.spreads
        cdef Entry entry
        cdef uint32_t b
        cdef double x
        for i in range(n):
            entry = entries[i]
            x = read_cell(&cells, entry.row, feature_of(&test))
            if x != x and spreads:
                n_missing += 1
                spare[n - n_missing] = entry
            else:
                b = branch_of(&test, categories, x)
                entries[n_left] = spare[n_right] = entry
                n_left, n_right = n_left + 1 - b, n_right + b
        memcpy(entries + n_left, spare, n_right * sizeof(Entry))
        children[0].start, children[0].stop = start, start + n_left
        children[1].start, children[1].stop = start + n_left, start + n_left + n_right
        return n_missing

    cdef Py_ssize_t sort_by_counting(self, Py_ssize_t node) noexcept nogil:
        """Give each child its entries. Return how many have a missing value; those end up last in
        `spare`."""
        cdef Py_ssize_t start = self.visits[node].start, n = self.visits[node].stop - start
        cdef Py_ssize_t n_children = count_branches(self.tree.nodes + node)
        cdef Py_ssize_t i, b, size, n_known = 0, n_missing = 0
        cdef Visit* children = self.visits + self.tree.nodes[node].child
        for b in range(n_children):
            children[b].stop = 0
        for i in range(start, start + n):
            b = branch(self.tree, node, self.entries[i].row)
            if b == EVERY_BRANCH:
                n_missing += 1
                self.spare[n - n_missing] = self.entries[i]
            else:
                self.spare[n_known], self.branches[n_known] = self.entries[i], b
                children[b].stop += 1
                n_known += 1
        for b in range(n_children):
            size = children[b].stop
            children[b].start = children[b].stop = start
            start += size
        for i in range(n_known):
            b = self.branches[i]
            self.entries[children[b].stop] = self.spare[i]
            children[b].stop += 1
        return n_missing

    cdef int enter(self, Py_ssize_t node) except -1 nogil:
        """Join a child's part of the entries with its pieces of the rows that have a missing
        value."""
        cdef Visit* visit = self.visits + node
        cdef const Visit* parent = self.visits + visit.parent
        cdef Py_ssize_t i, n_own = visit.stop - visit.start
        cdef Py_ssize_t n_missing = parent.stop - parent.missing
        cdef Entry* grown
        visit.top, visit.n_pieces = parent.top, parent.n_pieces
        if n_missing == 0 or not visit.share > 0:
            return 0

        count_work(self.tree, n_missing)
        visit.top += n_own + n_missing
        if visit.top > self.capacity:
            grown = <Entry*>realloc(self.entries, 2 * visit.top * sizeof(Entry))
            if grown == NULL:
                with gil:
                    raise MemoryError
            self.entries, self.capacity = grown, 2 * visit.top
        memcpy(self.entries + parent.top, self.entries + visit.start, n_own * sizeof(Entry))
        visit.start, visit.stop = parent.top, parent.top + n_own
        for i in range(parent.missing, parent.stop):
            self.entries[visit.stop] = Entry(
                self.entries[i].share * visit.share, self.entries[i].row, visit.n_pieces
            )
            visit.stop += 1
            visit.n_pieces += 1
        return 0
