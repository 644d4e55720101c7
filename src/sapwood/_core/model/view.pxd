# A fitted tree as the code that predicts, explains and prunes reads it.

from libc.stdint cimport uint32_t

from sapwood._core.model.node cimport Node


cdef enum MissingRule:
    # What a missing value does at a test; missing.pxd has the rules.
    LEARN
    FRACTIONAL
    BLEND


cdef class TreeView:
    cdef readonly object tree
    cdef MissingRule missing
    cdef Py_ssize_t n_nodes, n_leaves, width
    cdef Node* nodes  # only pruning writes to them, and to a copy
    cdef const uint32_t* categories
    cdef const double* leaf_weight
    cdef const double* values
    cdef const uint32_t* value_start  # NULL for regression, whose values are dense
    cdef const uint32_t* value_column
    # Per node, once `weigh` has run. Weights are shares of the root's.
    cdef double* weight
    cdef uint32_t* parent

    cdef int weigh(self) except -1 nogil


cdef inline bint is_leaf(TreeView tree, uint32_t node) noexcept nogil:
    return tree.nodes[node].child == node


cdef inline uint32_t leaf_number(TreeView tree, uint32_t node) noexcept nogil:
    return tree.nodes[node].rule.pair.first


cdef inline Py_ssize_t first_value(TreeView tree, Py_ssize_t leaf) noexcept nogil:
    """A leaf's values run from here to the next leaf's first."""
    return tree.value_start[leaf] if tree.value_start else leaf * tree.width


cdef inline Py_ssize_t place_in_value(
    TreeView tree, Py_ssize_t leaf, Py_ssize_t item
) noexcept nogil:
    """Where an item of `values` stands in its leaf's whole value."""
    return tree.value_column[item] if tree.value_start else item - leaf * tree.width


cdef inline void add_value(
    TreeView tree, Py_ssize_t leaf, double share, double* total
) noexcept nogil:
    cdef Py_ssize_t item
    for item in range(first_value(tree, leaf), first_value(tree, leaf + 1)):
        total[place_in_value(tree, leaf, item)] += share * tree.values[item]
