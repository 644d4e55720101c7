# What the search for splits works on, and what it finds.
#
# Glossary
#   key      A value's rank among the distinct values of its column. In a column with missing
#            values, they have key 0. Growth sees keys only.
#   entry    A row in a node, with the weight that it has there. Entries are in order of class.
#   size     What the limits on rows count: 1 for an entry, or its share of a row that went down
#            several branches, or, in C4.5, its weight.
#   sums     What a criterion needs of a set of entries: weight, size, and then one amount for each
#            channel. A channel is a class present in the node, or an output of a regression.
#   cost     Weight times impurity, summed over outputs; entropy is in nats.
#   score    Minus the cost, plus a term for each entry that is the same however they are split.
#   gain     The score of the branches less that of their union: the fall in cost.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from sapwood._core._criterion cimport Formula, rounding
from sapwood._core.grow.branches cimport Entry


cdef enum:
    WEIGHT = 0
    SIZE = 1
    AMOUNTS = 2

    MISSING_KEY = 0
    LAST_KEY = 0x7FFFFFFF  # above every key

    NO_MISSING = -1  # as a missing_branch: the node has none
    NO_LANE = -1

# In the order of sapwood._fit.settings.SHAPES.
cdef enum Shape:
    SUBSET
    MULTIWAY_SHAPE
    ONE_VS_REST

cdef struct Field:
    # One feature. sapwood._data.ranks mirrors this layout for numpy.
    int64_t first_value  # where its distinct values start in the Problem
    uint32_t n_keys
    uint32_t n_categories    # 0 unless it is categorical
    uint32_t has_missing
    uint32_t zero_key    # sparse: the key of the cells that are left out
    uint32_t byte        # dense: a key is the 32 bits at this byte of its row, shifted and masked
    uint32_t shift
    uint32_t mask
    uint32_t unused

cdef struct Settings:
    # sapwood._fit.settings fills these in.
    Formula formula
    bint positive
    Py_ssize_t n_outputs
    Py_ssize_t n_classes  # over all outputs; 0 in a regression
    Shape shape
    bint gain_ratio
    bint c45
    bint mdl_correction
    bint fractional
    bint random_cuts
    bint shuffle
    bint in_forest
    Py_ssize_t max_features
    Py_ssize_t max_depth
    Py_ssize_t max_leaves
    double min_split_size
    double min_leaf_size
    double min_weight_fraction
    double min_decrease
    double min_gain
    double category_penalty
    double cost_unit
    Py_ssize_t compare_limit
    Py_ssize_t count_limit
    Py_ssize_t min_slots
    Py_ssize_t max_slots

cdef struct Terms:
    # What an entry adds in a regression on one output: the first three are its sums.
    double weight
    double amount
    double size
    double score  # as a branch of its own

cdef struct Split:
    double gain
    double merit            # the gain less any penalty; -inf while there is no split
    Py_ssize_t order        # the lowest wins a tie
    uint32_t feature
    uint32_t key            # numeric: known keys up to this one take branch 0
    int32_t missing_branch
    uint32_t n_listed       # categorical: how many keys of CategorySearch.listed take branch 0
    int32_t lane            # of the table scan, while that still holds the feature's keys
    int32_t direction       # of the feature's monotonic constraint; 0 for none
    double middle           # with a direction: the bound between the two branches' values
    double threshold        # of a random cut
    double weight           # of the entries that have a branch
    double left_weight      # of those in branch 0
    double information      # multiway: the cost of telling the branches apart
    Py_ssize_t n_cuts       # how many were allowed, if all were tried

cdef struct KeyColumn:
    # Where to find one feature's key for each row of the node.
    const uint8_t* first
    Py_ssize_t step
    uint32_t shift
    uint32_t mask


@cython.final
cdef class CellLists:
    cdef const int64_t[::1] start
    cdef const uint32_t[::1] index, key


@cython.final
cdef class Problem:
    cdef Settings settings
    cdef Py_ssize_t max_sums
    cdef double min_size    # of a branch
    cdef bint limited       # whether a branch with rows can be too small
    cdef readonly bint shares_rows  # whether some take every branch of a split

    # The ranked table.
    cdef Py_ssize_t n_rows, n_features
    cdef Py_ssize_t max_categories, max_category_keys
    cdef const Field[::1] fields
    cdef bint single_precision
    cdef const float[::1] singles  # each feature's distinct values, in one of these two
    cdef const double[::1] doubles
    cdef bint is_sparse
    cdef const uint8_t[::1] packed
    cdef Py_ssize_t row_bytes
    cdef CellLists by_row, by_column

    # By row and output. Labels are numbered over all outputs.
    cdef const int32_t[:, ::1] labels
    cdef const double[:, ::1] targets
    cdef bint is_monotone
    cdef const int8_t[::1] monotone  # by feature

    # The tree in hand.
    cdef double root_weight
    cdef bint whole_weights  # whether all are whole numbers, and their sum fits in 31 bits
    cdef double min_weight  # of a branch
    cdef bint sized_by_weight     # if not, every entry has size 1
    cdef double[::1] row_share    # by row, the size of a unit of weight

    cdef Py_ssize_t start_tree(
        self, const uint32_t[::1] order, const double[::1] weight, const uint32_t[::1] draws,
        Entry[::1] entries,
    ) noexcept nogil


cdef inline uint32_t key_at(KeyColumn column, uint32_t row) noexcept nogil:
    cdef uint32_t word
    memcpy(&word, column.first + row * column.step, 4)
    return word >> column.shift & column.mask


cdef inline KeyColumn packed_column(Problem problem, uint32_t feature) noexcept nogil:
    cdef const Field* field = &problem.fields[feature]
    cdef KeyColumn column
    column.first, column.step = &problem.packed[field.byte], problem.row_bytes
    column.shift, column.mask = field.shift, field.mask
    return column


cdef inline double value_at(Problem problem, uint32_t feature, uint32_t key) noexcept nogil:
    """The number, or the category's code, that a key stands for."""
    cdef int64_t i = problem.fields[feature].first_value + key
    return problem.singles[i] if problem.single_precision else problem.doubles[i]


cdef inline Split no_split(uint32_t feature, Py_ssize_t order) noexcept nogil:
    """A split of this feature that any other beats, for a search to fill in."""
    cdef Split split
    split.gain = split.merit = -INFINITY
    split.feature, split.order = feature, order
    split.missing_branch, split.lane = NO_MISSING, NO_LANE
    split.key = split.n_listed = split.direction = split.n_cuts = 0
    split.middle = split.threshold = split.weight = split.left_weight = split.information = 0
    return split


cdef inline bint is_multiway(Problem problem, uint32_t feature) noexcept nogil:
    return problem.fields[feature].n_categories and problem.settings.shape == MULTIWAY_SHAPE


cdef inline bint is_left_heavier(const Split* split) noexcept nogil:
    return 2 * split.left_weight > split.weight * (1 + rounding())
