# A tree's *sketch*: its nodes in 8 bytes each, at which every kind of test is one comparison.
#
# A node has a 32-bit *mark*. A cell has a mark and a *mask*. The row takes branch 1 if
#
#     node's mark & cell's mask  <  cell's mark
#
# and branch 0 if it is greater. If the two are equal the sketch cannot tell: that is a *tie*, and
# the fitted node decides from the cell itself. So a sketch is exact, and fast where ties are rare.
#
#     cell             its mask      its mark     in the node's mark
#     number           NUMBER_MASK   mark_of(x)   mark_of(threshold) | 1
#     missing value    MISSING_BIT   1            that bit, if missing values take branch 0
#     common category  its bit       1            that bit, if the category takes branch 0
#     other category   0             0            nothing, so it ties
#
# Leaves read a column of zeros. Their marks are above 0, so that rows stay there. A node that a
# sketch cannot hold, such as a multiway test, reads the same column with the mark 0, and so ties.

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.string cimport memcpy

from sapwood._core.model.panel cimport Output, Panel
from sapwood._core.util.stop cimport Watch


cdef enum:
    MISSING_BIT = 2
    NUMBER_MASK = ~MISSING_BIT
    FLAG_BITS = 2  # of a mark, under its number, its categories or its leaf
    N_COMMON = 32 - FLAG_BITS

    # The columns of a block of marked cells.
    NODE_COLUMN = 0  # where each row is in the tree
    ZERO_COLUMN = 1
    FIRST_FEATURE = 2

    MOST_EXITS = 32

cdef struct SketchNode:
    uint32_t mark
    uint16_t column
    uint16_t hop  # from here to the first child; 0 at a leaf. Nodes keep their fitted numbers.

cdef struct TopTest:
    uint32_t mark
    uint32_t column
    uint32_t kept  # all exits but those under branch 0

cdef struct Top:
    # The root and some nodes near it, against all of which every row is tested, in vectors. Its
    # *exits* are the nodes just under it, from left to right, with a bit each. A test that a row
    # answers with branch 1 closes the exits under branch 0. The row leaves by the first open one.
    Py_ssize_t n_tests
    TopTest tests[MOST_EXITS - 1]
    uint32_t exits[MOST_EXITS]
    uint32_t leaf_exits  # the bits of those that are leaves; none in an even tree

cdef struct Sketch:
    PyObject* tree  # its TreeView
    SketchNode* nodes
    Top top
    # If the tree's leaves are about equally deep, the most steps from an exit to one. Else -1.
    Py_ssize_t even_steps
    # The leaves' whole values, or NULL if most hold one class. Above its flag bits, a leaf's mark
    # has its number. Without a table it has its one class, or else its number plus the width.
    const double* table
    double* own_table  # the same, unless it is the tree's


@cython.final
cdef class Sketches:
    cdef list views
    cdef object room
    cdef Sketch* trees
    cdef Py_ssize_t n_trees, most_tests
    cdef object follower_type
    # Feature j's categories have the bits category_bit[first_category[j]:][:n_categories[j]].
    cdef const int32_t[::1] n_categories
    cdef const Py_ssize_t[::1] first_category
    cdef uint32_t[::1] category_bit


cdef class Follower:
    cdef Py_ssize_t follow(
        self, const Panel* panel, const Output* out, Watch* watch
    ) except -1 nogil


cdef inline uint32_t mark_of(double x) noexcept nogil:
    """x rounded down to 30 bits of a float32, in the order of numbers; plus 1 if that changed it.

    The last bit keeps a cell such as 3 from a tie with the threshold 3.
    """
    cdef float single = <float>x
    cdef uint32_t bits, place
    memcpy(&bits, &single, 4)
    place = (0 - bits if bits >> 31 else bits | 0x80000000U) - (single > x)
    return place & ~3U | ((place & 3 != 0) | (single != x))
