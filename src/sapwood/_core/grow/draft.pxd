from libc.stdint cimport uint32_t

from sapwood._core._search cimport Problem, Split
from sapwood._core.grow.partition cimport Partitioner
from sapwood._core.model.node cimport Rule
from sapwood._core.split.sums cimport NodeSums
from sapwood._core.util.arena cimport Arena


cdef struct Record:
    # A node's statistics. Its n_values doubles follow it and then, for classes, their columns.
    double weight
    double impurity
    float rows
    uint32_t n_values

cdef struct Draft:
    # A node of a tree that is still growing, perhaps on several threads.
    # For a cut that is not random, the keys on either side of it. For a test with a list, the
    # address of a count that the list follows.
    Rule rule
    uint32_t test
    uint32_t n_children
    Draft* children
    Record* record   # NULL at most inner nodes

cdef struct Counts:
    Py_ssize_t nodes
    Py_ssize_t leaves
    Py_ssize_t values
    Py_ssize_t categories
    Py_ssize_t impure

cdef Record* write_record(NodeSums node, Arena arena) except NULL nogil
cdef Record* empty_record(NodeSums node, Arena arena) except NULL nogil
cdef int write_test(
    Partitioner parts, const Split* split, Draft* draft, Arena arena
) except -1 nogil
cdef void count_node(const Draft* draft, Counts* counts) noexcept nogil
cdef tuple finish_tree(Problem problem, Draft* root, Counts counts, bint with_node_stats)
