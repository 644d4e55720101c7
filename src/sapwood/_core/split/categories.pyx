"""The best split of a categorical feature, from the sums of each category present in the node.

Categories are numbered here in the order of their keys. Under missing="learn" the missing value is
category 0.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from sapwood._core._criterion cimport MEDIANS, rounding
from sapwood._core._search cimport (
    AMOUNTS, EVERY_BRANCH, MISSING_KEY, MULTIWAY_SHAPE, ONE_VS_REST, WEIGHT, KeyColumn, Search,
    Split, key_at, packed_column, value_at
)
from sapwood._core.split.medians cimport Prefixes, cost_of_groups, cost_prefixes
from sapwood._core.split.sums cimport (
    add_entry, add_sums, can_be_branch, can_cut, cut_score, is_left_heavier, log_term, score_of,
    set_sums
)
from sapwood._core.split.tally cimport sum_by_key
from sapwood._core.util.arena cimport Arena
from sapwood._core.util.order cimport order_by_value
from sapwood._core.util.random cimport random_below, random_bits
from sapwood._core.util.sort cimport bit_length, item_key, make_item, sort_items


cdef enum:
    FEW_KEYS = 48           # so many have a bit each in a word that bit_length can read
    EXHAUSTIVE_CATEGORIES = 10  # every subset of this many categories is tried
    MAX_ORDERS = 4          # above that, the orders by this many channels
    MAX_ROUNDS = 4          # each followed by rounds of moving single categories
    FREE_CATEGORIES = 5         # by chance, so many gain about what a number's best cut does
    # Absolute error takes a pass over the entries to score a split, so it tries fewer.
    MEDIAN_EXHAUSTIVE_CATEGORIES = 6
    MEDIAN_MOVED_CATEGORIES = 32

cdef struct Categories:
    double* table      # sums by key; all zeros between searches
    uint8_t* seen      # by key; likewise
    Py_ssize_t n
    bint has_missing       # as category 0
    uint32_t* key      # these five are by category
    uint8_t* left      # whether the split in hand sends it down branch 0
    uint8_t* kept      # the same for an earlier split
    uint32_t* order
    double* mean
    double score       # of the best split so far
    double tolerance   # scores this close are a tie
    Py_ssize_t joined  # multiway: the category that the missing value goes with
    # Absolute error only.
    bint by_medians    # whether splits are compared by it; if not, by squared error
    int32_t* category_of  # by entry; -1 for a missing value that takes every branch
    int32_t* branch    # by entry


cdef int prepare_categories(Search* s, Arena arena) except -1:
    cdef Py_ssize_t feature, n = 1, n_sums = AMOUNTS + max(s.n_classes, s.n_outputs)
    cdef Categories* cats = <Categories*>arena.take_zeros(sizeof(Categories))
    for feature in range(s.table.n_features):
        if s.table.fields[feature].n_categories:
            n = max(n, <Py_ssize_t>s.table.fields[feature].n_keys + 1)
    cats.table = <double*>arena.take_zeros(n * n_sums * sizeof(double))
    cats.seen = <uint8_t*>arena.take_zeros(n)
    cats.key = <uint32_t*>arena.take(n * sizeof(uint32_t))
    cats.left = <uint8_t*>arena.take(n)
    cats.kept = <uint8_t*>arena.take(n)
    cats.order = <uint32_t*>arena.take(n * sizeof(uint32_t))
    cats.mean = <double*>arena.take(n * sizeof(double))
    if s.settings.formula == MEDIANS:
        cats.category_of = <int32_t*>arena.take(s.table.n_rows * sizeof(int32_t))
        cats.branch = <int32_t*>arena.take(s.table.n_rows * sizeof(int32_t))
    s.listed = <uint32_t*>arena.take(n * sizeof(uint32_t))
    s.categories = cats
    return 0


cdef inline double* sums_of(
    const Search* s, const Categories* cats, Py_ssize_t category
) noexcept nogil:
    return cats.table + cats.key[category] * s.n_sums


cdef void search_categories(Search* s, Split* split) noexcept nogil:
    """Fill in `split`, a no_split, with its feature's best."""
    cdef Categories* cats = <Categories*>s.categories
    cdef Py_ssize_t category
    tabulate(s, cats, split)
    cats.score, cats.tolerance = -INFINITY, s.tolerance
    if s.settings.formula == MEDIANS:
        number_entries(s, cats, split.feature)
    if cats.n < 2:
        pass
    elif s.settings.shape == MULTIWAY_SHAPE:
        branch_per_category(s, cats, split)
    elif s.settings.shape == ONE_VS_REST:
        single_out_category(s, cats)
    elif s.settings.random_cuts:
        draw_subset(s, cats)
    elif s.settings.formula == MEDIANS:
        best_subset_by_medians(s, cats)
    else:
        best_subset(s, cats)
    if cats.score > -INFINITY:
        describe(s, cats, split)
    for category in range(cats.n):
        set_sums(s, sums_of(s, cats, category), NULL)


cdef void keep_listed(Search* s, const Split* split) noexcept nogil:
    """Put in s.listed the keys that the split just found sends down branch 0."""
    memcpy(s.listed, (<Categories*>s.categories).order, split.n_listed * sizeof(uint32_t))


cdef inline void tabulate(Search* s, Categories* cats, Split* split) noexcept nogil:
    """Sum by category, and into s.whole what is to be split."""
    cdef KeyColumn column = packed_column(&s.table, split.feature)
    cdef Py_ssize_t category, n_keys = s.table.fields[split.feature].n_keys
    if n_keys * s.n_sums <= s.n and s.settings.max_slots:
        tabulate_large_node(s, cats, column, n_keys)
    elif n_keys <= FEW_KEYS and s.settings.max_slots:
        tabulate_few_keys(s, cats, column)
    else:
        tabulate_and_sort(s, cats, column)
    set_sums(s, s.whole, s.total)
    cats.has_missing = s.table.fields[split.feature].has_missing and cats.key[0] == MISSING_KEY
    if cats.has_missing and s.settings.fractional:
        add_sums(s, s.whole, cats.table, -1)
        set_sums(s, cats.table, NULL)
        split.missing_branch, cats.has_missing, cats.n = EVERY_BRANCH, False, cats.n - 1
        for category in range(cats.n):
            cats.key[category] = cats.key[category + 1]


cdef inline void tabulate_large_node(
    Search* s, Categories* cats, KeyColumn column, Py_ssize_t n_keys
) noexcept nogil:
    cdef Py_ssize_t key, n = 0
    sum_by_key(s, column, cats.table, n_keys)
    for key in range(n_keys):
        cats.key[n] = <uint32_t>key
        n += cats.table[key * s.n_sums + WEIGHT] > 0
    cats.n = n


cdef inline void tabulate_few_keys(Search* s, Categories* cats, KeyColumn column) noexcept nogil:
    cdef uint64_t key, present = 0
    cdef Py_ssize_t i, n = 0
    for i in range(s.n):
        key = key_at(column, s.entries[i].row)
        present |= <uint64_t>1 << key
        add_entry(s, cats.table + key * s.n_sums, i)
    while present:
        cats.key[n] = lowest_bit(present)
        present &= present - 1
        n += 1
    cats.n = n


cdef void tabulate_and_sort(Search* s, Categories* cats, KeyColumn column) noexcept nogil:
    cdef Py_ssize_t i, n = 0
    cdef uint32_t key
    for i in range(s.n):
        key = key_at(column, s.entries[i].row)
        s.items[n] = make_item(key, 0)
        n += not cats.seen[key]
        cats.seen[key] = True
        add_entry(s, cats.table + key * s.n_sums, i)
    sort_items(s.items, n, s.spare)
    for i in range(n):
        cats.key[i] = item_key(s.items[i])
        cats.seen[cats.key[i]] = False
    cats.n = n


cdef inline int lowest_bit(uint64_t bits) noexcept nogil:
    return bit_length(bits & (0 - bits)) - 1


cdef inline bint improves(Search* s, Categories* cats) noexcept nogil:
    """Whether the split in hand, with the sums s.left, is allowed and the best so far. If so, take
    its score."""
    cdef double score
    if not can_cut(s, s.left, s.whole):
        return False
    score = median_score(s, cats) if cats.by_medians else cut_score(s, s.left, s.whole)
    if score <= cats.score + cats.tolerance:
        return False
    cats.score = score
    return True


cdef inline void move_category(Search* s, Categories* cats, Py_ssize_t category) noexcept nogil:
    """Send a category down the other branch of the split in hand."""
    cats.left[category] ^= 1
    add_sums(s, s.left, sums_of(s, cats, category), 2 * cats.left[category] - 1)


cdef inline void send_all_right(Search* s, Categories* cats) noexcept nogil:
    memset(cats.left, False, cats.n)
    set_sums(s, s.left, NULL)


cdef void branch_per_category(Search* s, Categories* cats, Split* split) noexcept nogil:
    """Every branch with rows must be large enough or, in C4.5, two of them. A missing value joins
    the one that scores best."""
    cdef double change, score = 0, min_size = s.min_size
    cdef double best_change = -INFINITY if cats.has_missing else 0.0
    cdef Py_ssize_t category, lacking = 2 if s.settings.c45 else max(2, cats.n - cats.has_missing)
    cdef double* sums
    if s.settings.min_leaf_size <= 1 and not s.settings.c45:
        s.min_size = 0  # or a category with only a share of a row would bar the whole feature
    for category in range(cats.has_missing, cats.n):
        score += score_of(s, sums_of(s, cats, category), NULL)
        lacking -= can_be_branch(s, sums_of(s, cats, category), NULL)
    for category in range(1, cats.n if cats.has_missing else 0):
        sums = sums_of(s, cats, category)
        set_sums(s, s.left, sums)
        add_sums(s, s.left, cats.table, 1)
        change = score_of(s, s.left, NULL) - score_of(s, sums, NULL)
        if cats.by_medians:
            change = multiway_median_score(s, cats, category)
        if lacking <= can_be_branch(s, s.left, NULL) - <int>can_be_branch(s, sums, NULL):
            if change > best_change + cats.tolerance:
                best_change, cats.joined = change, category
    s.min_size = min_size
    if best_change == -INFINITY or (lacking > 0 and not cats.has_missing):
        return
    cats.score = score + best_change
    if cats.has_missing:
        add_sums(s, sums_of(s, cats, cats.joined), cats.table, 1)
        split.missing_branch = <int32_t>value_at(&s.table, split.feature, cats.key[cats.joined])
    for category in range(cats.has_missing, cats.n):
        sums = sums_of(s, cats, category)
        split.information -= log_term(sums[<int>WEIGHT], s.total[<int>WEIGHT])


cdef void single_out_category(Search* s, Categories* cats) noexcept nogil:
    cdef Py_ssize_t category, with_missing, first = cats.has_missing, end = cats.n
    cdef Py_ssize_t best = 0, best_with_missing = 0
    if s.settings.random_cuts:
        first += random_below(&s.random, <uint32_t>(end - first))
        end = first + 1
    send_all_right(s, cats)
    for category in range(first, end):
        for with_missing in range(1 + (cats.has_missing and cats.n > 2)):
            set_sums(s, s.left, sums_of(s, cats, category))
            cats.left[category] = True
            if with_missing:
                move_category(s, cats, 0)
            if improves(s, cats):
                best, best_with_missing = category, with_missing
        cats.left[0] = cats.left[category] = False
    cats.left[0] = best_with_missing
    cats.left[best] = True


cdef void draw_subset(Search* s, Categories* cats) noexcept nogil:
    cdef Py_ssize_t category, n_left = 0
    while n_left == 0 or n_left == cats.n:
        set_sums(s, s.left, NULL)
        n_left = 0
        for category in range(cats.n):
            cats.left[category] = random_bits(&s.random) & 1
            n_left += cats.left[category]
            add_sums(s, s.left, sums_of(s, cats, category), cats.left[category])
    improves(s, cats)


cdef inline void best_subset(Search* s, Categories* cats) noexcept nogil:
    """With one number to predict, the best subset is a prefix of the categories in order of their
    mean (Breiman et al. 1984), unless a limit on branches forbids that prefix."""
    cdef bint one_number = s.n_sums == AMOUNTS + 1 or (s.n_sums == AMOUNTS + 2 and s.n_classes)
    if cats.n == 2:
        cats.left[0], cats.left[1] = True, False
        set_sums(s, s.left, sums_of(s, cats, 0))
        improves(s, cats)
    elif one_number and try_prefixes(s, cats, AMOUNTS):
        pass
    elif cats.n <= EXHAUSTIVE_CATEGORIES:
        try_every_subset(s, cats)
    else:
        climb_from_prefixes(s, cats, 1 if one_number else s.n_sums - AMOUNTS)


cdef void climb_from_prefixes(Search* s, Categories* cats, Py_ssize_t n_channels) noexcept nogil:
    """Start from the best prefix by each of the channels in which the categories differ most."""
    cdef double* spread = s.rest
    cdef double* sums
    cdef double best = -INFINITY
    cdef Py_ssize_t category, c, channel
    for c in range(AMOUNTS, s.n_sums):
        spread[c] = -s.whole[c] * s.whole[c] / s.whole[<int>WEIGHT]
    for category in range(cats.n):
        sums = sums_of(s, cats, category)
        for c in range(AMOUNTS, s.n_sums):
            spread[c] += sums[c] * sums[c] / sums[<int>WEIGHT]
    for _ in range(min(n_channels, <Py_ssize_t>MAX_ORDERS)):
        channel = AMOUNTS
        for c in range(AMOUNTS, s.n_sums):
            if spread[c] * (1 - 1000 * rounding()) > spread[channel]:
                channel = c
        spread[channel] = cats.score = -INFINITY
        try_prefixes(s, cats, channel)
        try_moves(s, cats)
        if cats.score > best + s.tolerance:
            best = cats.score
            memcpy(cats.kept, cats.left, cats.n)
    cats.score, cats.left, cats.kept = best, cats.kept, cats.left


cdef inline bint try_prefixes(Search* s, Categories* cats, Py_ssize_t channel) noexcept nogil:
    """Try each cut in the order of a channel's mean. Return whether no limit stood in the way."""
    cdef Py_ssize_t i
    for i in range(cats.n):
        cats.mean[i] = sums_of(s, cats, i)[channel] / sums_of(s, cats, i)[<int>WEIGHT]
    order_by_value(cats.order, cats.n, cats.mean, s.items, s.spare)
    return cut_order(s, cats, NULL)


cdef inline bint cut_order(Search* s, Categories* cats, const double* scores) noexcept nogil:
    """Take the best prefix of cats.order. `scores` may give the score of each."""
    cdef Py_ssize_t i, best = 0
    cdef double score, best_score = -INFINITY, forbidden = -INFINITY
    cdef bint is_better
    set_sums(s, s.left, NULL)
    for i in range(cats.n - 1):
        add_sums(s, s.left, sums_of(s, cats, cats.order[i]), 1)
        score = cut_score(s, s.left, s.whole) if scores == NULL else scores[i]
        if can_cut(s, s.left, s.whole):
            is_better = score > best_score + s.tolerance
            best += is_better * (i - best)
            best_score = max(best_score, score)
        else:
            forbidden = max(forbidden, score)
    for i in range(cats.n):
        cats.left[cats.order[i]] = i <= best
    cats.score = best_score
    return forbidden <= best_score + s.tolerance


cdef void try_every_subset(Search* s, Categories* cats) noexcept nogil:
    """In Gray code order, where each subset differs from the last by one category."""
    cdef uint32_t step, best = 0
    cdef Py_ssize_t category
    cats.score = -INFINITY
    send_all_right(s, cats)
    for step in range(1, 1 << (cats.n - 1)):
        move_category(s, cats, lowest_bit(step))
        if improves(s, cats):
            best = step ^ step >> 1
    for category in range(cats.n):
        cats.left[category] = best >> category & 1


cdef void try_moves(Search* s, Categories* cats) noexcept nogil:
    """Move each category to the other side if that is better, until none is."""
    cdef Py_ssize_t step, category, n_left = 0, last_move = -1
    if cats.score == -INFINITY:
        return
    set_sums(s, s.left, NULL)
    for category in range(cats.n):
        add_sums(s, s.left, sums_of(s, cats, category), cats.left[category])
        n_left += cats.left[category]
    category = 0
    for step in range(MAX_ROUNDS * cats.n):
        move_category(s, cats, category)
        if 0 < n_left + 2 * cats.left[category] - 1 < cats.n and improves(s, cats):
            n_left, last_move = n_left + 2 * cats.left[category] - 1, step
        else:
            move_category(s, cats, category)
        if step - last_move == cats.n:
            return
        category = category + 1 if category + 1 < cats.n else 0


cdef void number_entries(Search* s, Categories* cats, uint32_t feature) noexcept nogil:
    """Get ready to score by absolute error."""
    cdef KeyColumn column = packed_column(&s.table, feature)
    cdef int32_t* category_by_key = <int32_t*>cats.order
    cdef Py_ssize_t i
    category_by_key[<int>MISSING_KEY] = -1
    for i in range(cats.n):
        category_by_key[cats.key[i]] = <int32_t>i
    for i in range(s.n):
        cats.category_of[i] = category_by_key[key_at(column, s.entries[i].row)]
    cats.by_medians = cats.n <= MEDIAN_MOVED_CATEGORIES
    if not cats.by_medians:
        cats.tolerance *= s.cost / s.total[<int>WEIGHT]


cdef double median_score(Search* s, Categories* cats) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(s.n):
        cats.branch[i] = cats.left[cats.category_of[i]] if cats.category_of[i] >= 0 else -1
    return -cost_of_groups(s, cats.branch, 2, NULL)


cdef double multiway_median_score(Search* s, Categories* cats, Py_ssize_t joined) noexcept nogil:
    """With category 0 in the branch of category `joined`."""
    cdef Py_ssize_t i
    for i in range(s.n):
        cats.branch[i] = cats.category_of[i] or <int32_t>joined
    return -cost_of_groups(s, cats.branch, cats.n, NULL)


cdef void best_subset_by_medians(Search* s, Categories* cats) noexcept nogil:
    """No order is sure to hold the best subset, but that of the categories' medians comes close."""
    cdef uint32_t* rank = <uint32_t*>s.spare
    cdef Prefixes* p
    cdef Py_ssize_t i, n = 0
    if cats.n <= MEDIAN_EXHAUSTIVE_CATEGORIES:
        try_every_subset(s, cats)
        return
    cost_of_groups(s, cats.category_of, cats.n, cats.mean)
    order_by_value(cats.order, cats.n, cats.mean, s.items, s.spare)
    for i in range(cats.n):
        rank[cats.order[i]] = <uint32_t>i
    for i in range(s.n):
        if cats.category_of[i] >= 0:
            s.items[n] = make_item(rank[cats.category_of[i]], i)
            n += 1
    sort_items(s.items, n, s.spare)
    p = cost_prefixes(s, s.items, n)
    for i in range(n):  # The last of a category's items has the last word.
        cats.mean[item_key(s.items[i])] = -p.left_cost[i + 1] - p.right_cost[n - i - 1]
    cut_order(s, cats, cats.mean)
    if cats.by_medians:
        try_moves(s, cats)


cdef inline void describe(Search* s, Categories* cats, Split* split) noexcept nogil:
    split.weight = s.whole[<int>WEIGHT]
    if s.settings.formula == MEDIANS:
        split.gain = gain_about_medians(s, cats)
    elif split.missing_branch == EVERY_BRANCH:
        split.gain = cats.score - score_of(s, s.whole, NULL)
    else:
        split.gain = cats.score - s.score
    if s.settings.shape != MULTIWAY_SHAPE:
        list_left_keys(s, cats, split)
    split.merit = split.gain
    if cats.n > FREE_CATEGORIES and s.settings.category_penalty and s.settings.shape != ONE_VS_REST:
        split.merit -= s.settings.category_penalty * (cats.n - FREE_CATEGORIES) * chance_gain(s)


cdef void list_left_keys(Search* s, Categories* cats, Split* split) noexcept nogil:
    """List them in cats.order. Categories that the node has not seen take branch 1, so a subset is
    first turned to put there the missing value or, with no missing value, the heavier side."""
    cdef Py_ssize_t category
    cdef bint turn
    for category in range(cats.n):
        split.left_weight += cats.left[category] * sums_of(s, cats, category)[<int>WEIGHT]
    turn = cats.left[0] if cats.has_missing else is_left_heavier(split)
    turn = turn and s.settings.shape != ONE_VS_REST
    if turn:
        split.left_weight = split.weight - split.left_weight
    if cats.has_missing:
        split.missing_branch = cats.left[0] == turn
    for category in range(cats.n):
        cats.left[category] ^= turn
        cats.order[split.n_listed] = cats.key[category]
        split.n_listed += cats.left[category] & (category >= cats.has_missing)


cdef double gain_about_medians(Search* s, Categories* cats) noexcept nogil:
    cdef double score
    cdef Py_ssize_t i
    if s.settings.shape == MULTIWAY_SHAPE:
        score = multiway_median_score(s, cats, cats.joined if cats.has_missing else 0)
    else:
        score = median_score(s, cats)
    for i in range(s.n):
        cats.branch[i] = min(cats.category_of[i], 0)
    return score + cost_of_groups(s, cats.branch, 1, NULL)


cdef inline double chance_gain(const Search* s) noexcept nogil:
    """What one more category is expected to gain when categories have nothing to do with the
    target: the cost over the effective number of entries."""
    cdef double squares[4]  # so that four additions overlap
    cdef double weight = s.total[<int>WEIGHT]
    cdef Py_ssize_t i, k
    memset(squares, 0, sizeof(squares))
    for i in range(s.n // 4):
        for k in range(4):
            squares[k] += s.entries[4 * i + k].weight * s.entries[4 * i + k].weight
    for i in range(s.n // 4 * 4, s.n):
        squares[0] += s.entries[i].weight * s.entries[i].weight
    return s.cost * ((squares[0] + squares[1] + squares[2] + squares[3]) / (weight * weight))
