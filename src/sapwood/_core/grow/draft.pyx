"""Writing down nodes as they are grown, and laying the finished tree out as arrays."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

import numpy as np

from sapwood._core._search cimport (
    AMOUNTS, LAST_KEY, MULTIWAY_SHAPE, SIZE, Field, Problem, Split, value_at
)
from sapwood._core._splitter cimport Splitter
from sapwood._core.grow.partition cimport Partitioner, branch_of_code
from sapwood._core.grow.threshold cimport threshold_between
from sapwood._core.model.node cimport (
    CATEGORY_BITS, CATEGORY_LIST, KIND_SHIFT, LEAF_TAG, LISTS, LIST_START, MISSING_SHIFT, MULTIWAY,
    THRESHOLD, Node, feature_of, kind_of
)
from sapwood._core.split.sums cimport NodeSums
from sapwood._core.util.arena cimport Arena
from sapwood._core.util.arrays cimport address
from sapwood._core.util.sort cimport item_key
from sapwood._core.util.vector cimport prefetch


cdef enum:
    BATCH = 256

# A Node, for numpy.
NODE = np.dtype([("rule", "<u8"), ("test", "<u4"), ("child", "<u4")])
# All trees share these, as making an array holds the GIL.
EMPTY = {dtype: np.empty(0, dtype) for dtype in (np.uint32, np.float64)}


cdef inline double* values_of(const Record* record) noexcept nogil:
    return <double*>(record + 1)


cdef inline uint32_t* columns_of(const Record* record) noexcept nogil:
    return <uint32_t*>(values_of(record) + record.n_values)


cdef inline double count_rows(NodeSums node) noexcept nogil:
    """A row that went down several branches counts by its share. Only in C4.5 is that not the
    node's size."""
    cdef double rows = 0
    cdef Py_ssize_t i
    if not node.settings.c45:
        return node.total[<int>SIZE]
    for i in range(node.n):
        rows += node.entries[i].weight * node.problem.row_share[node.entries[i].row]
    return rows


cdef Record* write_record(NodeSums node, Arena arena) except NULL nogil:
    """The statistics of the node that has been summarised, its value held within its bounds."""
    cdef Py_ssize_t c, n = 0, n_channels = node.n_sums - AMOUNTS
    cdef Py_ssize_t size = n_channels + node.problem.is_monotone
    size *= 12 if node.settings.n_classes else 8
    cdef Record* record = <Record*>arena.take(sizeof(Record) + size)
    cdef double* values = values_of(record)
    cdef double weight = node.weight, second
    cdef uint32_t* columns
    record.weight, record.rows = weight, <float>count_rows(node)
    record.impurity = max(node.cost, 0.0) / (weight * node.settings.cost_unit)
    if not node.settings.n_classes:
        record.n_values = <uint32_t>n_channels
        for c in range(n_channels):
            values[c] = min(max(node.value[c], node.lower), node.upper)
        return record
    if node.problem.is_monotone:
        second = node.total[node.n_sums - 1] / weight if node.class_of[n_channels - 1] == 1 else 0.0
        second = min(max(second, node.lower), node.upper)
        record.n_values = (second < 1) + (second > 0)
        columns = columns_of(record)
        values[0], columns[0] = 1 - second, 0
        if second > 0:
            values[record.n_values - 1], columns[record.n_values - 1] = second, 1
        return record
    for c in range(n_channels):
        n += node.total[AMOUNTS + c] > 0
    record.n_values = <uint32_t>n
    columns, n = columns_of(record), 0
    for c in range(n_channels):
        if node.total[AMOUNTS + c] > 0:
            values[n], columns[n] = node.total[AMOUNTS + c] / weight, node.class_of[c]
            n += 1
    return record


cdef Record* empty_record(NodeSums node, Arena arena) except NULL nogil:
    """For the branches of this node that get no rows: they predict what it does."""
    cdef Record* record = write_record(node, arena)
    record.weight = record.impurity = record.rows = 0
    return record


cdef int write_test(
    Partitioner parts, const Split* split, Draft* draft, Arena arena
) except -1 nogil:
    """Say in values and category codes what the split says in keys."""
    cdef uint32_t feature = split.feature
    cdef uint32_t n_categories = parts.node.problem.fields[feature].n_categories
    cdef uint32_t missing = split.missing_branch if split.missing_branch >= 0 else parts.heaviest
    cdef uint32_t* codes
    cdef Py_ssize_t i
    draft.test = feature | missing << MISSING_SHIFT
    if not n_categories and parts.node.settings.random_cuts:
        draft.rule.threshold = split.threshold
        if parts.beside[0] == LAST_KEY or parts.beside[1] == LAST_KEY:
            draft.rule.threshold = threshold_of_keys(
                parts.node.problem, feature, parts.beside[0], parts.beside[1]
            )
    elif not n_categories:
        draft.rule.pair.first, draft.rule.pair.second = parts.beside[0], parts.beside[1]
    elif parts.n_listed:
        codes = <uint32_t*>arena.take((1 + LIST_START + parts.n_listed) * sizeof(uint32_t))
        codes[0], codes[2] = LIST_START + parts.n_listed, n_categories - parts.n_listed
        codes[1] = branch_of_code(parts, missing) if split.missing_branch >= 0 else missing
        for i in range(parts.n_listed):
            codes[1 + LIST_START + i] = item_key(parts.listed[i])
        draft.test, draft.rule.bits = feature | MULTIWAY << KIND_SHIFT | LISTS, <uintptr_t>codes
    elif parts.node.settings.shape == MULTIWAY_SHAPE:
        draft.test = feature | MULTIWAY << KIND_SHIFT
        draft.rule.pair.first, draft.rule.pair.second = n_categories, missing
    elif listed_code(parts.splitter, feature, split.n_listed - 1) < 64:
        draft.test |= CATEGORY_BITS << KIND_SHIFT
        draft.rule.bits = 0
        for i in range(split.n_listed):
            draft.rule.bits |= <uint64_t>1 << listed_code(parts.splitter, feature, i)
    else:
        codes = <uint32_t*>arena.take((split.n_listed + 1) * sizeof(uint32_t))
        codes[0] = split.n_listed
        for i in range(split.n_listed):
            codes[i + 1] = listed_code(parts.splitter, feature, i)
        draft.test |= CATEGORY_LIST << KIND_SHIFT
        draft.rule.bits = <uintptr_t>codes
    return 0


cdef inline uint32_t listed_code(Splitter splitter, uint32_t feature, Py_ssize_t i) noexcept nogil:
    return <uint32_t>value_at(splitter.node.problem, feature, splitter.categories.listed[i])


cdef inline double threshold_of_keys(
    Problem problem, uint32_t feature, uint32_t below, uint32_t above
) noexcept nogil:
    if below == LAST_KEY or above == LAST_KEY:
        return -INFINITY if below == LAST_KEY else INFINITY
    cdef double a = value_at(problem, feature, below), b = value_at(problem, feature, above)
    return threshold_between(a, b, problem.settings.in_forest)


cdef inline const uint32_t* listed_categories(const Draft* draft) noexcept nogil:
    cdef uint32_t kind = draft.test >> KIND_SHIFT & 3
    if kind == CATEGORY_LIST or kind == MULTIWAY and draft.test & LISTS:
        return <const uint32_t*><uintptr_t>draft.rule.bits
    return NULL


cdef void count_node(const Draft* draft, Counts* counts) noexcept nogil:
    """Count a node that will change no more."""
    counts.nodes += 1
    if not draft.n_children:
        counts.leaves += 1
        counts.values += draft.record.n_values
        counts.impure += draft.record.impurity > 0
    elif listed_categories(draft) != NULL:
        counts.categories += listed_categories(draft)[0]


cdef struct Arrays:
    # The fields of sapwood._model.model.Tree; NULL where one is empty.
    Node* nodes
    uint32_t* categories
    double* leaf_weight
    float* leaf_rows
    double* leaf_impurity
    double* values
    uint32_t* value_start
    uint32_t* value_column
    double* node_stats


cdef struct Written:
    uint32_t leaves
    uint32_t values
    uint32_t categories


cdef void* add_array(list arrays, Py_ssize_t length, dtype) except? NULL:
    if not length:
        arrays.append(EMPTY[dtype])
        return NULL
    array = np.empty(length, dtype)
    arrays.append(array)
    return address(array)


cdef tuple finish_tree(Problem problem, Draft* root, Counts counts, bint with_node_stats):
    """The fields of a Tree."""
    cdef Py_ssize_t width = max(problem.settings.n_classes, problem.settings.n_outputs)
    cdef bint classes = problem.settings.n_classes > 0
    cdef list arrays = []
    cdef Arrays out
    if max(counts.nodes, counts.values, counts.categories) >= 1 << 31:
        raise MemoryError("the tree has outgrown 2**31 nodes or values; limit its size")
    out.nodes = <Node*>add_array(arrays, counts.nodes, NODE)
    out.categories = <uint32_t*>add_array(arrays, counts.categories, np.uint32)
    out.leaf_weight = <double*>add_array(arrays, counts.leaves, np.float64)
    out.leaf_rows = <float*>add_array(arrays, counts.leaves, np.float32)
    out.leaf_impurity = <double*>add_array(
        arrays, counts.leaves if counts.impure and not classes else 0, np.float64
    )
    out.values = <double*>add_array(arrays, counts.values, np.float64)
    out.value_start = <uint32_t*>add_array(arrays, (counts.leaves + 1) * classes, np.uint32)
    out.value_column = <uint32_t*>add_array(arrays, counts.values * classes, np.uint32)
    out.node_stats = <double*>add_array(
        arrays, counts.nodes * (1 + width) * with_node_stats, np.float64
    )
    with nogil:
        write_nodes(problem, root, width, &out)
    return tuple(arrays)


cdef void write_nodes(Problem problem, Draft* root, Py_ssize_t width, Arrays* out) noexcept nogil:
    """Give each draft's children the next free numbers, depth first, whatever order they grew in.

    Once it is written, an inner node's draft waits in a list for its children's turn. Its test then
    holds its number, and its rule the next in the list.
    """
    cdef Written done
    cdef Node* cuts[BATCH]  # whose thresholds are still keys
    cdef Node* node
    cdef Draft* draft
    cdef Draft* siblings = root
    cdef uint64_t waiting = 0, later
    cdef uint64_t* link
    cdef double* stats
    cdef uint32_t i, n_siblings = 1, n_nodes = 0, n_cuts = 0
    cdef bint has_keys = not problem.settings.random_cuts
    done.leaves = done.values = done.categories = 0
    while True:
        link, later = &waiting, waiting
        for i in range(n_siblings):
            draft, node = siblings + i, out.nodes + n_nodes
            if out.node_stats != NULL:
                stats = out.node_stats + n_nodes * (1 + width)
                spread_record(draft.record, out.value_column != NULL, stats, width)
            if draft.n_children:
                write_inner_node(draft, node, out, &done)
                link[0], link, draft.test = <uintptr_t>draft, &draft.rule.bits, n_nodes
                if has_keys and kind_of(node) == THRESHOLD:
                    prefetch_values(problem, node)
                    cuts[n_cuts], n_cuts = node, n_cuts + 1
                    if n_cuts == BATCH:
                        write_thresholds(problem, cuts, n_cuts)
                        n_cuts = 0
            else:
                write_leaf(draft.record, node, out, &done)
                node.child = n_nodes
            n_nodes += 1
        link[0] = later
        if not waiting:
            break
        draft = <Draft*><uintptr_t>waiting
        waiting, siblings, n_siblings = draft.rule.bits, draft.children, draft.n_children
        out.nodes[draft.test].child = n_nodes
    write_thresholds(problem, cuts, n_cuts)
    if out.value_start != NULL:
        out.value_start[done.leaves] = <uint32_t>done.values


cdef inline void write_inner_node(
    const Draft* draft, Node* node, Arrays* out, Written* done
) noexcept nogil:
    cdef const uint32_t* listed = listed_categories(draft)
    node.rule, node.test = draft.rule, draft.test
    if listed != NULL:
        memcpy(out.categories + done.categories, listed + 1, listed[0] * sizeof(uint32_t))
        node.rule.pair.first, node.rule.pair.second = done.categories, listed[0]
        if kind_of(node) == MULTIWAY:
            node.rule.pair.first, node.rule.pair.second = draft.n_children, done.categories
        done.categories += listed[0]


cdef inline void write_leaf(
    const Record* record, Node* node, Arrays* out, Written* done
) noexcept nogil:
    cdef uint32_t j, n = record.n_values
    node.rule.pair.first, node.rule.pair.second, node.test = done.leaves, LEAF_TAG, 0
    out.leaf_weight[done.leaves], out.leaf_rows[done.leaves] = record.weight, record.rows
    if out.leaf_impurity != NULL:
        out.leaf_impurity[done.leaves] = record.impurity
    if out.value_column != NULL:
        out.value_start[done.leaves] = done.values
        node.rule.pair.second += (n == 1) * (1 + columns_of(record)[0])
    for j in range(n):
        out.values[done.values + j] = values_of(record)[j]
        if out.value_column != NULL:
            out.value_column[done.values + j] = columns_of(record)[j]
    done.leaves += 1
    done.values += n


cdef inline void prefetch_values(Problem problem, const Node* node) noexcept nogil:
    """Those on either side of a cut are seldom in cache. Keys of LAST_KEY have none."""
    cdef const Field* field = &problem.fields[feature_of(node)]
    cdef int64_t below = field.first_value + min(node.rule.pair.first, field.n_keys - 1)
    cdef int64_t above = field.first_value + min(node.rule.pair.second, field.n_keys - 1)
    if problem.single_precision:
        prefetch(&problem.singles[below])
        prefetch(&problem.singles[above])
    else:
        prefetch(&problem.doubles[below])
        prefetch(&problem.doubles[above])


cdef void write_thresholds(Problem problem, Node** cuts, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        cuts[i].rule.threshold = threshold_of_keys(
            problem, feature_of(cuts[i]), cuts[i].rule.pair.first, cuts[i].rule.pair.second
        )


cdef void spread_record(
    const Record* record, bint classes, double* stats, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t j
    stats[0] = record.impurity
    for j in range(width):
        stats[1 + j] = 0
    for j in range(record.n_values):
        stats[1 + (columns_of(record)[j] if classes else j)] = values_of(record)[j]
