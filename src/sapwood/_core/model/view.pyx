"""A fitted tree as the code that predicts, explains and prunes reads it."""

from libc.stdint cimport uint32_t
from libc.stdlib cimport free, malloc

from sapwood._core.model.node cimport Node, count_branches
from sapwood._core.util.arrays cimport address


cdef class TreeView:
    """Pointers into a Tree whose values are `width` long. Run `weigh` before threads share it."""

    def __cinit__(self, tree, Py_ssize_t width, missing="learn"):
        self.tree, self.width = tree, width
        self.missing = LEARN if missing == "learn" else BLEND if missing == "blend" else FRACTIONAL
        self.n_nodes, self.n_leaves = len(tree.nodes), len(tree.leaf_weight)
        self.nodes = <Node*>address(tree.nodes)
        self.categories = <const uint32_t*>address(tree.categories)
        self.leaf_weight = <const double*>address(tree.leaf_weight)
        self.values = <const double*>address(tree.values)
        self.value_start = <const uint32_t*>address(tree.value_start)
        self.value_column = <const uint32_t*>address(tree.value_column)

    def __dealloc__(self):
        free(self.weight)

    cdef int weigh(self) except -1 nogil:
        """Fill in `weight` and `parent`. This reads the whole tree, so it waits until needed."""
        cdef Py_ssize_t node
        cdef uint32_t child
        cdef const Node* at
        if self.weight:
            return 0
        self.weight = <double*>malloc(self.n_nodes * (sizeof(double) + sizeof(uint32_t)))
        if not self.weight:
            raise MemoryError
        self.parent = <uint32_t*>(self.weight + self.n_nodes)
        self.parent[0] = 0
        for node in range(self.n_nodes - 1, -1, -1):
            at = self.nodes + node
            if at.child == node:
                self.weight[node] = self.leaf_weight[at.rule.pair.first]
                continue
            self.weight[node] = 0
            for child in range(at.child, at.child + count_branches(at)):
                self.weight[node] += self.weight[child]
                self.parent[child] = <uint32_t>node
        for node in range(self.n_nodes - 1, -1, -1):
            self.weight[node] /= self.weight[0]
        return 0
