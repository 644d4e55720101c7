# The data that the search for one node's split works on.
#
# Glossary
#   key      A value's rank among the distinct values of its column. In a column with missing
#            values, they have key 0. Growth sees keys only.
#   entry    A row in a node, with the weight that it has there.
#   size     What the limits on rows count: 1 for an entry, or its share of a row that went down
#            several branches, or, in C4.5, its weight.
#   sums     What a criterion needs of a set of entries: weight, size, and then one amount for each
#            channel. A channel is a class present in the node, or an output of a regression.
#   cost     Weight times impurity, summed over outputs; entropy is in nats.
#   score    Minus the cost, plus a term for each entry that is the same however they are split.
#   gain     The score of the branches less that of their union: the fall in cost.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from sapwood._core._criterion cimport Formula


cdef enum:
    WEIGHT = 0
    SIZE = 1
    AMOUNTS = 2

    MISSING_KEY = 0
    LAST_KEY = 0x7FFFFFFF  # above every key

# In the order of sapwood._fit.settings.SHAPES.
cdef enum Shape:
    SUBSET
    MULTIWAY_SHAPE
    ONE_VS_REST

cdef enum:
    # Split.missing_branch, where it is not a branch.
    NO_MISSING = -1       # the node has none
    EVERY_BRANCH = -2

cdef struct Field:
    # One feature. sapwood._data.ranks mirrors this layout for numpy.
    int64_t first_value  # where its distinct values start in Table.values
    uint32_t n_keys
    uint32_t n_categories    # 0 unless it is categorical
    uint32_t has_missing
    uint32_t zero_key    # sparse: the key of the cells that are left out
    uint32_t byte        # dense: a key is the 32 bits at this byte of its row, shifted and masked
    uint32_t shift
    uint32_t mask
    uint32_t unused

cdef struct Lists:
    # The stored cells of a sparse table, by row or by column.
    const int64_t* start
    const uint32_t* index
    const uint32_t* key

cdef struct Table:
    Py_ssize_t n_rows
    Py_ssize_t n_features
    const Field* fields
    const void* values
    bint single_precision
    const uint8_t* packed  # NULL if the table is sparse
    Py_ssize_t row_bytes
    Lists by_row
    Lists by_column

cdef struct Settings:
    # sapwood._fit.settings fills these in.
    Formula formula
    bint positive
    Shape shape
    bint gain_ratio
    bint c45
    bint mdl_correction
    bint fractional
    bint random_cuts
    bint shuffle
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
    Py_ssize_t count_limit
    Py_ssize_t min_slots
    Py_ssize_t max_slots

cdef struct Entry:
    uint32_t row
    uint32_t label  # its class in the first output; a node's entries are in the order of these
    double weight

cdef struct Terms:
    # What an entry adds in a regression on one output: the first three are its sums.
    double weight
    double size
    double amount
    double score  # as a branch of its own

cdef struct Split:
    double gain
    double merit        # the gain less any penalty; -inf while there is no split
    Py_ssize_t order    # the lowest wins a tie
    uint32_t feature
    uint32_t key        # numeric: known keys up to this one take branch 0
    int32_t missing_branch
    uint32_t n_listed   # categorical: how many keys of Search.listed take branch 0
    double threshold    # of a random cut; else NaN
    double weight       # of the entries that have a branch
    double left_weight  # of those in branch 0
    double information  # multiway: the cost of telling the branches apart
    double middle       # monotonic: the bound between the two branches' values
    const int32_t* keys  # each entry's, LANES apart, while the table scan still holds them; or NULL
    Py_ssize_t n_cuts   # how many were allowed, if all were tried

cdef struct Search:
    # The same for a whole tree.
    Table table
    Settings settings
    Py_ssize_t n_outputs
    Py_ssize_t n_classes       # over all outputs; 0 in a regression
    const int32_t* labels      # by row and output, numbered over all outputs
    const double* targets      # by row and output
    const int8_t* monotone     # by feature, or NULL
    const double* row_share    # by row, the size of a unit of weight; NULL if entries have size 1
    void* stop                 # a Stop
    double root_weight
    double min_weight          # of a branch
    bint limited               # whether a branch with rows can be too small

    # The node, as `summarise` leaves it.
    Entry* entries
    Py_ssize_t n
    Py_ssize_t n_sums
    double* total
    uint32_t* channel          # by class
    uint32_t* class_of         # by channel
    double* value              # regression: the prediction of each output
    double* centre             # and what is taken from targets before they are summed
    Terms* terms               # by entry
    double cost
    double score
    double tolerance           # gains this close are a tie
    double min_size            # of a branch
    double lower               # monotonic bounds on the value
    double upper
    Py_ssize_t n_varying       # no more features than this vary
    uint64_t random

    # The keys that the best categorical split sends down branch 0.
    uint32_t* listed

    # Room for anyone's use within a call.
    uint64_t* items            # 2 n + 2 of them
    uint64_t* spare            # n + 1
    double* left               # sums
    double* whole
    double* rest

    # Room that belongs to one module each.
    void* scan
    void* categories
    void* medians
    void* sparse

cdef struct KeyColumn:
    # Where to find one feature's key for each row of the node.
    const uint8_t* first
    Py_ssize_t step
    uint32_t shift
    uint32_t mask


cdef inline uint32_t key_at(KeyColumn column, uint32_t row) noexcept nogil:
    cdef uint32_t word
    memcpy(&word, column.first + row * column.step, 4)
    return word >> column.shift & column.mask


cdef inline KeyColumn packed_column(const Table* table, uint32_t feature) noexcept nogil:
    cdef const Field* field = &table.fields[feature]
    cdef KeyColumn column
    column.first, column.step = table.packed + field.byte, table.row_bytes
    column.shift, column.mask = field.shift, field.mask
    return column


cdef inline double value_at(const Table* table, uint32_t feature, uint32_t key) noexcept nogil:
    """The number, or the category's code, that a key stands for."""
    cdef int64_t i = table.fields[feature].first_value + key
    if table.single_precision:
        return (<const float*>table.values)[i]
    return (<const double*>table.values)[i]
