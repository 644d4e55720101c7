"""The best split of a categorical feature, from the sums of each category present in the node.

Categories are numbered here in the order of their keys. Under missing="learn", missing values are
category 0.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from sapwood._core._criterion cimport MEDIANS, rounding
from sapwood._core._search cimport (
    AMOUNTS, MISSING_KEY, MULTIWAY_SHAPE, ONE_VS_REST, WEIGHT, Field, KeyColumn, Settings, Split,
    is_left_heavier, key_at, packed_column, value_at
)
from sapwood._core.grow.branches cimport Entry
from sapwood._core.model.node cimport EVERY_BRANCH
from sapwood._core.split.medians cimport Medians
from sapwood._core.split.sums cimport (
    NodeSums, add_entry, add_sums, can_be_branch, can_cut, cut_score, information, score_of,
    set_sums
)
from sapwood._core.split.tally cimport sum_by_key
from sapwood._core.util.arrays cimport span
from sapwood._core.util.order cimport order_by_value
from sapwood._core.util.random cimport random_below, random_bits
from sapwood._core.util.sort cimport bit_length, item_key, make_item, sort_items


cdef enum:
    FEW_KEYS = 48               # so many have a bit each in a word that bit_length can read
    EXHAUSTIVE_CATEGORIES = 10  # every subset of this many is tried
    MAX_ORDERS = 4              # above that, the orders by this many channels
    MAX_ROUNDS = 4              # each followed by rounds of moving single categories
    FREE_CATEGORIES = 5         # by chance, so many gain about what a number's best cut does
    # Absolute error takes a pass over the entries to score a split, so it tries fewer.
    MEDIAN_EXHAUSTIVE_CATEGORIES = 6
    MEDIAN_MOVED_CATEGORIES = 32


@cython.final
cdef class CategorySearch:
    def __cinit__(self, NodeSums node, Medians medians):
        cdef Py_ssize_t n = node.problem.max_category_keys + 1, n_rows = node.problem.n_rows
        self.node, self.medians = node, medians
        self.table, self.mean = np.zeros(n * node.problem.max_sums), np.empty(n)
        self.whole, self.left_sums, self.spread = np.empty((3, node.problem.max_sums))
        self.seen, self.left, self.kept = np.zeros((3, n), np.uint8)
        self.listed, self.left_keys, self.key, self.order = np.empty((4, n), np.uint32)
        self.items, self.spare = np.empty((2, n if medians is None else n + n_rows), np.uint64)
        if medians is not None:
            self.category_by_key, self.rank = np.empty(n, np.int32), np.empty(n, np.uint32)
            self.category_of, self.branch = np.empty((2, n_rows), np.int32)

    cdef void search(self, Split* split) noexcept nogil:
        """Fill in `split`, a no_split, with its feature's best."""
        cdef const Settings* settings = &self.node.settings
        cdef Py_ssize_t category
        tabulate(self, split)
        self.score, self.tolerance = -INFINITY, self.node.tolerance
        self.by_medians = False
        if settings.formula == MEDIANS:
            number_entries(self, split.feature)
        if self.n < 2:
            pass
        elif settings.shape == MULTIWAY_SHAPE:
            branch_per_category(self, split)
        elif settings.shape == ONE_VS_REST:
            single_out_category(self)
        elif settings.random_cuts:
            draw_subset(self)
        elif settings.formula == MEDIANS:
            best_subset_by_medians(self)
        else:
            best_subset(self)
        if self.score > -INFINITY:
            describe(self, split)
        for category in range(self.n):
            set_sums(self.node, sums_of(self, category), NULL)

    cdef void keep_listed(self, const Split* split) noexcept nogil:
        """Keep the keys of the split just found, which the next search would overwrite."""
        cdef Py_ssize_t n = split.n_listed
        memcpy(span(self.listed, 0, n), &self.left_keys[0], n * sizeof(uint32_t))


cdef inline double* sums_of(CategorySearch search, Py_ssize_t category) noexcept nogil:
    return span(search.table, search.key[category] * search.node.n_sums, search.node.n_sums)


cdef inline void tabulate(CategorySearch search, Split* split) noexcept nogil:
    """Sum by category, and into `whole` what is to be split."""
    cdef KeyColumn column = packed_column(search.node.problem, split.feature)
    cdef const Field* field = &search.node.problem.fields[split.feature]
    cdef Py_ssize_t category, n_keys = field.n_keys
    if n_keys * search.node.n_sums <= search.node.n and search.node.settings.max_slots:
        tabulate_large_node(search, column, n_keys)
    elif n_keys <= FEW_KEYS and search.node.settings.max_slots:
        tabulate_few_keys(search, column, n_keys)
    else:
        tabulate_and_sort(search, column)
    set_sums(search.node, &search.whole[0], &search.node.total[0])
    search.has_missing = field.has_missing and search.key[0] == MISSING_KEY
    if search.has_missing and search.node.settings.fractional:
        add_sums(search.node, &search.whole[0], &search.table[0], -1)
        set_sums(search.node, &search.table[0], NULL)
        split.missing_branch, search.has_missing, search.n = EVERY_BRANCH, False, search.n - 1
        for category in range(search.n):
            search.key[category] = search.key[category + 1]


cdef inline void tabulate_large_node(
    CategorySearch search, KeyColumn column, Py_ssize_t n_keys
) noexcept nogil:
    cdef Py_ssize_t key, n = 0
    sum_by_key(search.node, column, span(search.table, 0, n_keys * search.node.n_sums), n_keys)
    for key in range(n_keys):
        search.key[n] = <uint32_t>key
        n += search.table[key * search.node.n_sums + WEIGHT] > 0
    search.n = n


cdef inline void tabulate_few_keys(
    CategorySearch search, KeyColumn column, Py_ssize_t n_keys
) noexcept nogil:
    cdef uint64_t key, present = 0
    cdef Py_ssize_t i, n = 0, n_sums = search.node.n_sums
    cdef const Entry* entries = search.node.entries
    cdef double* table = span(search.table, 0, n_keys * n_sums)
    for i in range(search.node.n):
        key = key_at(column, entries[i].row)
        present |= <uint64_t>1 << key
        add_entry(search.node, table + key * n_sums, i)
    while present:
        search.key[n] = lowest_bit(present)
        present &= present - 1
        n += 1
    search.n = n


cdef void tabulate_and_sort(CategorySearch search, KeyColumn column) noexcept nogil:
    cdef Py_ssize_t i, n = 0
    cdef uint32_t key
    for i in range(search.node.n):
        key = key_at(column, search.node.entries[i].row)
        search.items[n] = make_item(key, 0)
        n += not search.seen[key]
        search.seen[key] = True
        add_entry(search.node, &search.table[key * search.node.n_sums], i)
    sort_items(span(search.items, 0, n), n, span(search.spare, 0, n))
    for i in range(n):
        search.key[i] = item_key(search.items[i])
        search.seen[search.key[i]] = False
    search.n = n


cdef inline int lowest_bit(uint64_t bits) noexcept nogil:
    return bit_length(bits & (0 - bits)) - 1


cdef inline bint is_allowed(CategorySearch search) noexcept nogil:
    return can_cut(
        search.node, &search.left_sums[0], &search.whole[0], search.node.problem.min_size
    )


cdef inline double score_by_sums(CategorySearch search) noexcept nogil:
    return cut_score(search.node, &search.left_sums[0], &search.whole[0])


cdef inline void order_by_mean(CategorySearch search) noexcept nogil:
    order_by_value(
        span(search.order, 0, search.n), search.n, &search.mean[0], span(search.items, 0, search.n),
        span(search.spare, 0, search.n),
    )


cdef inline bint improves(CategorySearch search) noexcept nogil:
    """Whether the split in hand is allowed and the best so far. If so, take
    its score."""
    cdef double score
    if not is_allowed(search):
        return False
    score = median_score(search) if search.by_medians else score_by_sums(search)
    if score <= search.score + search.tolerance:
        return False
    search.score = score
    return True


cdef inline void move_category(CategorySearch search, Py_ssize_t category) noexcept nogil:
    """Send a category down the other branch of the split in hand."""
    search.left[category] ^= 1
    add_sums(
        search.node, &search.left_sums[0], sums_of(search, category), 2 * search.left[category] - 1
    )


cdef inline void send_all_right(CategorySearch search) noexcept nogil:
    memset(span(search.left, 0, search.n), False, search.n)
    set_sums(search.node, &search.left_sums[0], NULL)


cdef void branch_per_category(CategorySearch search, Split* split) noexcept nogil:
    """Every branch with rows must be large enough or, in C4.5, two of them. A missing value joins
    the one that scores best."""
    cdef double change, score = 0, min_size = search.node.problem.min_size
    cdef double best_change = -INFINITY if search.has_missing else 0.0
    cdef Py_ssize_t category, gained
    cdef Py_ssize_t lacking = 2 if search.node.settings.c45 else max(
        2, search.n - search.has_missing
    )
    cdef double* sums
    if search.node.settings.min_leaf_size <= 1 and not search.node.settings.c45:
        min_size = 0  # or a category with only a share of a row would bar the whole feature
    for category in range(search.has_missing, search.n):
        score += score_of(search.node, sums_of(search, category), NULL)
        lacking -= can_be_branch(search.node, sums_of(search, category), NULL, min_size)
    for category in range(1, search.n if search.has_missing else 0):
        sums = sums_of(search, category)
        set_sums(search.node, &search.left_sums[0], sums)
        add_sums(search.node, &search.left_sums[0], &search.table[0], 1)
        change = score_of(search.node, &search.left_sums[0], NULL)
        change -= score_of(search.node, sums, NULL)
        if search.by_medians:
            change = multiway_median_score(search, category)
        gained = can_be_branch(search.node, &search.left_sums[0], NULL, min_size)
        gained -= can_be_branch(search.node, sums, NULL, min_size)
        if lacking <= gained and change > best_change + search.tolerance:
            best_change, search.joined = change, category
    if best_change == -INFINITY or (lacking > 0 and not search.has_missing):
        return
    search.score = score + best_change
    if search.has_missing:
        add_sums(search.node, sums_of(search, search.joined), &search.table[0], 1)
        split.missing_branch = <int32_t>value_at(
            search.node.problem, split.feature, search.key[search.joined]
        )
    for category in range(search.has_missing, search.n):
        sums = sums_of(search, category)
        split.information += information(search.node, sums[<int>WEIGHT])


cdef void single_out_category(CategorySearch search) noexcept nogil:
    cdef Py_ssize_t category, with_missing, first = search.has_missing, end = search.n
    cdef Py_ssize_t best = 0, best_with_missing = 0
    if search.node.settings.random_cuts:
        first += random_below(&search.node.random, <uint32_t>(end - first))
        end = first + 1
    send_all_right(search)
    for category in range(first, end):
        for with_missing in range(1 + (search.has_missing and search.n > 2)):
            set_sums(search.node, &search.left_sums[0], sums_of(search, category))
            search.left[category] = True
            if with_missing:
                move_category(search, 0)
            if improves(search):
                best, best_with_missing = category, with_missing
        search.left[0] = search.left[category] = False
    search.left[0] = best_with_missing
    search.left[best] = True


cdef void draw_subset(CategorySearch search) noexcept nogil:
    cdef Py_ssize_t category, n_left = 0
    while n_left == 0 or n_left == search.n:
        set_sums(search.node, &search.left_sums[0], NULL)
        n_left = 0
        for category in range(search.n):
            search.left[category] = random_bits(&search.node.random) & 1
            n_left += search.left[category]
            add_sums(
                search.node, &search.left_sums[0], sums_of(search, category), search.left[category]
            )
    improves(search)


cdef inline void best_subset(CategorySearch search) noexcept nogil:
    """With one number to predict, the best subset is a prefix of the categories in order of their
    mean (Breiman et al. 1984), unless a limit on branches forbids that prefix."""
    cdef Py_ssize_t n_channels = search.node.n_sums - AMOUNTS
    cdef bint one_number = n_channels == 1 or (n_channels == 2 and search.node.settings.n_classes)
    if search.n == 2:
        search.left[0], search.left[1] = True, False
        set_sums(search.node, &search.left_sums[0], sums_of(search, 0))
        improves(search)
    elif one_number and try_prefixes(search, AMOUNTS):
        pass
    elif search.n <= EXHAUSTIVE_CATEGORIES:
        try_every_subset(search)
    else:
        climb_from_prefixes(search, 1 if one_number else n_channels)


cdef void climb_from_prefixes(CategorySearch search, Py_ssize_t n_channels) noexcept nogil:
    """Start from the best prefix by each of the channels in which the categories differ most."""
    cdef double* sums
    cdef double best = -INFINITY
    cdef Py_ssize_t category, c, channel
    for c in range(AMOUNTS, search.node.n_sums):
        search.spread[c] = -search.whole[c] * search.whole[c] / search.whole[<int>WEIGHT]
    for category in range(search.n):
        sums = sums_of(search, category)
        for c in range(AMOUNTS, search.node.n_sums):
            search.spread[c] += sums[c] * sums[c] / sums[<int>WEIGHT]
    for _ in range(min(n_channels, <Py_ssize_t>MAX_ORDERS)):
        channel = AMOUNTS
        for c in range(AMOUNTS, search.node.n_sums):
            if search.spread[c] * (1 - 1000 * rounding()) > search.spread[channel]:
                channel = c
        search.spread[channel] = search.score = -INFINITY
        try_prefixes(search, channel)
        try_moves(search)
        if search.score > best + search.node.tolerance:
            best = search.score
            memcpy(&search.kept[0], &search.left[0], search.n)
    search.score = best
    memcpy(&search.left[0], &search.kept[0], search.n)


cdef inline bint try_prefixes(CategorySearch search, Py_ssize_t channel) noexcept nogil:
    """Try each cut in the order of a channel's mean. Return whether no limit stood in the way."""
    cdef Py_ssize_t i
    for i in range(search.n):
        search.mean[i] = sums_of(search, i)[channel] / sums_of(search, i)[<int>WEIGHT]
    order_by_mean(search)
    return cut_order(search, NULL)


cdef inline bint cut_order(CategorySearch search, const double* scores) noexcept nogil:
    """Take the best prefix of search.order. `scores` may give the score of each."""
    cdef Py_ssize_t i, best = 0
    cdef double score, best_score = -INFINITY, forbidden = -INFINITY
    cdef bint is_better
    set_sums(search.node, &search.left_sums[0], NULL)
    for i in range(search.n - 1):
        add_sums(search.node, &search.left_sums[0], sums_of(search, search.order[i]), 1)
        score = score_by_sums(search) if scores == NULL else scores[i]
        if is_allowed(search):
            is_better = score > best_score + search.node.tolerance
            best += is_better * (i - best)
            best_score = max(best_score, score)
        else:
            forbidden = max(forbidden, score)
    for i in range(search.n):
        search.left[search.order[i]] = i <= best
    search.score = best_score
    return forbidden <= best_score + search.node.tolerance


cdef void try_every_subset(CategorySearch search) noexcept nogil:
    """In Gray code order, where each subset differs from the last by one category."""
    cdef uint32_t step, best = 0
    cdef Py_ssize_t category
    search.score = -INFINITY
    send_all_right(search)
    for step in range(1, 1 << (search.n - 1)):
        move_category(search, lowest_bit(step))
        if improves(search):
            best = step ^ step >> 1
    for category in range(search.n):
        search.left[category] = best >> category & 1


cdef void try_moves(CategorySearch search) noexcept nogil:
    """Move each category to the other side if that is better, until none is."""
    cdef Py_ssize_t step, category, n_left = 0, last_move = -1
    if search.score == -INFINITY:
        return
    set_sums(search.node, &search.left_sums[0], NULL)
    for category in range(search.n):
        add_sums(
            search.node, &search.left_sums[0], sums_of(search, category), search.left[category]
        )
        n_left += search.left[category]
    category = 0
    for step in range(MAX_ROUNDS * search.n):
        move_category(search, category)
        if 0 < n_left + 2 * search.left[category] - 1 < search.n and improves(search):
            n_left, last_move = n_left + 2 * search.left[category] - 1, step
        else:
            move_category(search, category)
        if step - last_move == search.n:
            return
        category = category + 1 if category + 1 < search.n else 0


cdef void number_entries(CategorySearch search, uint32_t feature) noexcept nogil:
    """Get ready to score by absolute error."""
    cdef KeyColumn column = packed_column(search.node.problem, feature)
    cdef Py_ssize_t i
    search.category_by_key[<int>MISSING_KEY] = -1
    for i in range(search.n):
        search.category_by_key[search.key[i]] = <int32_t>i
    for i in range(search.node.n):
        search.category_of[i] = search.category_by_key[key_at(column, search.node.entries[i].row)]
    search.by_medians = search.n <= MEDIAN_MOVED_CATEGORIES
    if not search.by_medians:
        search.tolerance *= search.node.cost / search.node.weight


cdef double median_score(CategorySearch search) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(search.node.n):
        search.branch[i] = search.left[search.category_of[i]] if search.category_of[i] >= 0 else -1
    return -search.medians.cost_of_groups(&search.branch[0], 2, NULL)


cdef double multiway_median_score(CategorySearch search, Py_ssize_t joined) noexcept nogil:
    """With category 0 in the branch of category `joined`."""
    cdef Py_ssize_t i
    for i in range(search.node.n):
        search.branch[i] = search.category_of[i] or <int32_t>joined
    return -search.medians.cost_of_groups(&search.branch[0], search.n, NULL)


cdef void best_subset_by_medians(CategorySearch search) noexcept nogil:
    """No order is sure to hold the best subset, but that of the categories' medians comes close."""
    cdef Py_ssize_t i, n = 0
    if search.n <= MEDIAN_EXHAUSTIVE_CATEGORIES:
        try_every_subset(search)
        return
    search.medians.cost_of_groups(&search.category_of[0], search.n, &search.mean[0])
    order_by_mean(search)
    for i in range(search.n):
        search.rank[search.order[i]] = <uint32_t>i
    for i in range(search.node.n):
        if search.category_of[i] >= 0:
            search.items[n] = make_item(search.rank[search.category_of[i]], i)
            n += 1
    sort_items(span(search.items, 0, n), n, span(search.spare, 0, n))
    search.medians.cost_prefixes(&search.items[0], n)
    for i in range(n):  # The last of a category's items has the last word.
        search.mean[item_key(search.items[i])] = (
            -search.medians.left_cost[i + 1] - search.medians.right_cost[n - i - 1]
        )
    cut_order(search, &search.mean[0])
    if search.by_medians:
        try_moves(search)


cdef inline void describe(CategorySearch search, Split* split) noexcept nogil:
    split.weight = search.whole[<int>WEIGHT]
    if search.node.settings.formula == MEDIANS:
        split.gain = gain_about_medians(search)
    elif split.missing_branch == EVERY_BRANCH:
        split.gain = search.score - score_of(search.node, &search.whole[0], NULL)
    else:
        split.gain = search.score - search.node.score
    if search.node.settings.shape != MULTIWAY_SHAPE:
        list_left_keys(search, split)
    split.merit = split.gain
    cdef double penalty = search.node.settings.category_penalty
    if penalty and search.n > FREE_CATEGORIES and search.node.settings.shape != ONE_VS_REST:
        split.merit -= penalty * (search.n - FREE_CATEGORIES) * chance_gain(search.node)


cdef void list_left_keys(CategorySearch search, Split* split) noexcept nogil:
    """Categories that the node has not seen take branch 1, so a subset is first turned to put
    there the missing values or, if there are none, the heavier side."""
    cdef Py_ssize_t category
    cdef bint turn
    for category in range(search.n):
        split.left_weight += search.left[category] * sums_of(search, category)[<int>WEIGHT]
    turn = search.left[0] if search.has_missing else is_left_heavier(split)
    turn = turn and search.node.settings.shape != ONE_VS_REST
    if turn:
        split.left_weight = split.weight - split.left_weight
    if search.has_missing:
        split.missing_branch = search.left[0] == turn
    for category in range(search.n):
        search.left[category] ^= turn
        search.left_keys[split.n_listed] = search.key[category]
        split.n_listed += search.left[category] & (category >= search.has_missing)


cdef double gain_about_medians(CategorySearch search) noexcept nogil:
    cdef double score
    cdef Py_ssize_t i
    if search.node.settings.shape == MULTIWAY_SHAPE:
        score = multiway_median_score(search, search.joined if search.has_missing else 0)
    else:
        score = median_score(search)
    for i in range(search.node.n):
        search.branch[i] = min(search.category_of[i], 0)
    return score + search.medians.cost_of_groups(&search.branch[0], 1, NULL)


cdef inline double chance_gain(NodeSums node) noexcept nogil:
    """What one more category is expected to gain when categories have nothing to do with the
    target: the cost over the effective number of entries."""
    cdef double squares[4]  # so that four additions overlap
    cdef double weight = node.weight
    cdef Py_ssize_t i, k
    memset(squares, 0, sizeof(squares))
    for i in range(node.n // 4):
        for k in range(4):
            squares[k] += node.entries[4 * i + k].weight * node.entries[4 * i + k].weight
    for i in range(node.n // 4 * 4, node.n):
        squares[0] += node.entries[i].weight * node.entries[i].weight
    return node.cost * ((squares[0] + squares[1] + squares[2] + squares[3]) / (weight * weight))
