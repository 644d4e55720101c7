"""A depth-first tour of a tree that knows, at each node, the rows that reach it.

A node's entries are sorted by branch in place, and its children take the parts. Only where some
go down every branch does a child get a copy, on top of a stack. So memory follows one path, and
on leaving a node its entries are all still there.
"""

cimport cython
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy

from ._node cimport count_branches
from ._prune_rows cimport EVERY_BRANCH, branch, count_work, is_leaf


@cython.final
cdef class Descent:
    """With `afresh`, a gap is shared out by the rows at hand, not by the tree's weights."""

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
        """Sort a node's entries by branch, with gaps last, and give each child its part."""
        cdef Visit* visit = self.visits + node
        cdef Entry* entries = self.entries + visit.start
        cdef Py_ssize_t first = self.tree.nodes[node].child
        cdef Py_ssize_t n_children = count_branches(self.tree.nodes + node)
        cdef Visit* children = self.visits + first
        cdef Py_ssize_t i, b, size, n = visit.stop - visit.start, n_known = 0, n_gaps = 0
        cdef double known = 0
        count_work(self.tree, n + n_children)

        for b in range(n_children):
            children[b].parent, children[b].stop, children[b].share = node, 0, 0
        for i in range(n):
            b = branch(self.tree, node, entries[i].row)
            if b == EVERY_BRANCH:
                n_gaps += 1
                self.spare[n - n_gaps] = entries[i]
            else:
                self.spare[n_known], self.branches[n_known] = entries[i], b
                children[b].stop += 1
                n_known += 1

        visit.gaps = visit.start
        for b in range(n_children):
            size = children[b].stop
            children[b].start = children[b].stop = visit.gaps
            visit.gaps += size
        for i in range(n_known):
            b = self.branches[i]
            self.entries[children[b].stop] = self.spare[i]
            children[b].stop += 1
        if n_gaps == 0:
            return 0

        memcpy(entries + n_known, self.spare + n_known, n_gaps * sizeof(Entry))
        if self.afresh:
            for i in range(n_known):
                children[self.branches[i]].share += (
                    self.spare[i].share * self.tree.sample.weight[self.spare[i].row]
                )
        for b in range(n_children):
            if not self.afresh or n_known == 0:
                children[b].share = self.tree.weight[first + b]
            known += children[b].share
        for b in range(n_children):
            children[b].share /= known
        return 0

    cdef int enter(self, Py_ssize_t node) except -1 nogil:
        """Join a child's part of the entries with its pieces of the rows that have a gap."""
        cdef Visit* visit = self.visits + node
        cdef const Visit* parent = self.visits + visit.parent
        cdef Py_ssize_t i, n_own = visit.stop - visit.start, n_gaps = parent.stop - parent.gaps
        cdef Entry* grown
        visit.top, visit.n_pieces = parent.top, parent.n_pieces
        if n_gaps == 0 or not visit.share > 0:
            return 0

        count_work(self.tree, n_gaps)
        visit.top += n_own + n_gaps
        if visit.top > self.capacity:
            grown = <Entry*>realloc(self.entries, 2 * visit.top * sizeof(Entry))
            if grown == NULL:
                with gil:
                    raise MemoryError
            self.entries, self.capacity = grown, 2 * visit.top
        memcpy(self.entries + parent.top, self.entries + visit.start, n_own * sizeof(Entry))
        visit.start, visit.stop = parent.top, parent.top + n_own
        for i in range(parent.gaps, parent.stop):
            self.entries[visit.stop] = Entry(
                self.entries[i].share * visit.share, self.entries[i].row, visit.n_pieces
            )
            visit.stop += 1
            visit.n_pieces += 1
        return 0
