"""The best split of a categorical feature, from the sums of each level present in the node.

Levels are numbered here in the order of their keys. Under missing="learn" the gap is level 0.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from sapwood._core.util.arena cimport Arena
from sapwood._core._criterion cimport (
    add_entry, add_sums, can_be_branch, can_cut, cut_score, is_left_heavier, log_term, rounding,
    score_of, set_sums
)
from sapwood._core.split.medians cimport Prefixes, cost_of_groups, cost_prefixes
from sapwood._core.util.order cimport order_by_value
from sapwood._core.util.random cimport random_below, random_bits
from sapwood._core._search cimport (
    AMOUNTS, EVERY_BRANCH, GAP_KEY, MEDIANS, MULTIWAY_SHAPE, ONE_VS_REST, WEIGHT, Column,
    Search, Split, key_at, packed_column, value_at
)
from sapwood._core.util.sort cimport bit_length, item_key, make_item, sort_items
from sapwood._core.split.tally cimport sum_by_key


cdef enum:
    FEW_KEYS = 48           # so many have a bit each in a word that bit_length can read
    EXHAUSTIVE_LEVELS = 10  # every subset of this many levels is tried
    MAX_ORDERS = 4          # above that, the orders by this many channels
    MAX_ROUNDS = 4          # each followed by rounds of moving single levels
    FREE_LEVELS = 5         # by chance, so many levels gain about what a number's best cut does
    # Absolute error takes a pass over the entries to score a split, so it tries fewer.
    MEDIAN_EXHAUSTIVE_LEVELS = 6
    MEDIAN_MOVED_LEVELS = 32

cdef struct Levels:
    double* table      # sums by key; all zeros between searches
    uint8_t* seen      # by key; likewise
    Py_ssize_t n
    bint has_gap       # as level 0
    uint32_t* key      # these five are by level
    uint8_t* left      # whether the split in hand sends it down branch 0
    uint8_t* kept      # the same for an earlier split
    uint32_t* order
    double* mean
    double score       # of the best split so far
    double tolerance   # scores this close are a tie
    Py_ssize_t joined  # multiway: the level that the gap goes with
    # Absolute error only.
    bint by_medians    # whether splits are compared by it; if not, by squared error
    int32_t* level_of  # by entry; -1 for a gap that takes every branch
    int32_t* branch    # by entry


cdef int prepare_levels(Search* s, Arena arena) except -1:
    cdef Py_ssize_t feature, n = 1, n_sums = AMOUNTS + max(s.n_classes, s.n_outputs)
    cdef Levels* levels = <Levels*>arena.take_zeros(sizeof(Levels))
    for feature in range(s.table.n_features):
        if s.table.fields[feature].n_levels:
            n = max(n, <Py_ssize_t>s.table.fields[feature].n_keys + 1)
    levels.table = <double*>arena.take_zeros(n * n_sums * sizeof(double))
    levels.seen = <uint8_t*>arena.take_zeros(n)
    levels.key = <uint32_t*>arena.take(n * sizeof(uint32_t))
    levels.left = <uint8_t*>arena.take(n)
    levels.kept = <uint8_t*>arena.take(n)
    levels.order = <uint32_t*>arena.take(n * sizeof(uint32_t))
    levels.mean = <double*>arena.take(n * sizeof(double))
    if s.settings.formula == MEDIANS:
        levels.level_of = <int32_t*>arena.take(s.table.n_rows * sizeof(int32_t))
        levels.branch = <int32_t*>arena.take(s.table.n_rows * sizeof(int32_t))
    s.listed = <uint32_t*>arena.take(n * sizeof(uint32_t))
    s.levels = levels
    return 0


cdef inline double* sums_of(const Search* s, const Levels* levels, Py_ssize_t level) noexcept nogil:
    return levels.table + levels.key[level] * s.n_sums


cdef void search_levels(Search* s, Split* split) noexcept nogil:
    """Fill in `split`, a no_split, with its feature's best."""
    cdef Levels* levels = <Levels*>s.levels
    cdef Py_ssize_t level
    tabulate(s, levels, split)
    levels.score, levels.tolerance = -INFINITY, s.tolerance
    if s.settings.formula == MEDIANS:
        number_entries(s, levels, split.feature)
    if levels.n < 2:
        pass
    elif s.settings.shape == MULTIWAY_SHAPE:
        branch_per_level(s, levels, split)
    elif s.settings.shape == ONE_VS_REST:
        single_out_level(s, levels)
    elif s.settings.random_cuts:
        draw_subset(s, levels)
    elif s.settings.formula == MEDIANS:
        best_subset_by_medians(s, levels)
    else:
        best_subset(s, levels)
    if levels.score > -INFINITY:
        describe(s, levels, split)
    for level in range(levels.n):
        set_sums(s, sums_of(s, levels, level), NULL)


cdef void keep_listed(Search* s, const Split* split) noexcept nogil:
    """Put in s.listed the keys that the split just found sends down branch 0."""
    memcpy(s.listed, (<Levels*>s.levels).order, split.n_listed * sizeof(uint32_t))


cdef inline void tabulate(Search* s, Levels* levels, Split* split) noexcept nogil:
    """Sum by level, and into s.whole what is to be split."""
    cdef Column column = packed_column(&s.table, split.feature)
    cdef Py_ssize_t level, n_keys = s.table.fields[split.feature].n_keys
    if n_keys * s.n_sums <= s.n and s.settings.max_slots:
        tabulate_large_node(s, levels, column, n_keys)
    elif n_keys <= FEW_KEYS and s.settings.max_slots:
        tabulate_few_keys(s, levels, column)
    else:
        tabulate_and_sort(s, levels, column)
    set_sums(s, s.whole, s.total)
    levels.has_gap = s.table.fields[split.feature].has_gaps and levels.key[0] == GAP_KEY
    if levels.has_gap and s.settings.fractional:
        add_sums(s, s.whole, levels.table, -1)
        set_sums(s, levels.table, NULL)
        split.gap_branch, levels.has_gap, levels.n = EVERY_BRANCH, False, levels.n - 1
        for level in range(levels.n):
            levels.key[level] = levels.key[level + 1]


cdef inline void tabulate_large_node(
    Search* s, Levels* levels, Column column, Py_ssize_t n_keys
) noexcept nogil:
    cdef Py_ssize_t key, n = 0
    sum_by_key(s, column, levels.table, n_keys)
    for key in range(n_keys):
        levels.key[n] = <uint32_t>key
        n += levels.table[key * s.n_sums + WEIGHT] > 0
    levels.n = n


cdef inline void tabulate_few_keys(Search* s, Levels* levels, Column column) noexcept nogil:
    cdef uint64_t key, present = 0
    cdef Py_ssize_t i, n = 0
    for i in range(s.n):
        key = key_at(column, s.entries[i].row)
        present |= <uint64_t>1 << key
        add_entry(s, levels.table + key * s.n_sums, i)
    while present:
        levels.key[n] = lowest_bit(present)
        present &= present - 1
        n += 1
    levels.n = n


cdef void tabulate_and_sort(Search* s, Levels* levels, Column column) noexcept nogil:
    cdef Py_ssize_t i, n = 0
    cdef uint32_t key
    for i in range(s.n):
        key = key_at(column, s.entries[i].row)
        s.items[n] = make_item(key, 0)
        n += not levels.seen[key]
        levels.seen[key] = True
        add_entry(s, levels.table + key * s.n_sums, i)
    sort_items(s.items, n, s.spare)
    for i in range(n):
        levels.key[i] = item_key(s.items[i])
        levels.seen[levels.key[i]] = False
    levels.n = n


cdef inline int lowest_bit(uint64_t bits) noexcept nogil:
    return bit_length(bits & (0 - bits)) - 1


cdef inline bint improves(Search* s, Levels* levels) noexcept nogil:
    """Whether the split in hand, with the sums s.left, is allowed and the best so far. If so, take
    its score."""
    cdef double score
    if not can_cut(s, s.left, s.whole):
        return False
    score = median_score(s, levels) if levels.by_medians else cut_score(s, s.left, s.whole)
    if score <= levels.score + levels.tolerance:
        return False
    levels.score = score
    return True


cdef inline void move_level(Search* s, Levels* levels, Py_ssize_t level) noexcept nogil:
    """Send a level down the other branch of the split in hand."""
    levels.left[level] ^= 1
    add_sums(s, s.left, sums_of(s, levels, level), 2 * levels.left[level] - 1)


cdef inline void send_all_right(Search* s, Levels* levels) noexcept nogil:
    memset(levels.left, False, levels.n)
    set_sums(s, s.left, NULL)


cdef void branch_per_level(Search* s, Levels* levels, Split* split) noexcept nogil:
    """Every branch with rows must be large enough or, in C4.5, two of them. A gap joins the one
    that scores best."""
    cdef double change, score = 0, min_size = s.min_size
    cdef double best_change = -INFINITY if levels.has_gap else 0.0
    cdef Py_ssize_t level, lacking = 2 if s.settings.c45 else max(2, levels.n - levels.has_gap)
    cdef double* sums
    if s.settings.min_leaf_size <= 1 and not s.settings.c45:
        s.min_size = 0  # or a level with only a share of a row would bar the whole feature
    for level in range(levels.has_gap, levels.n):
        score += score_of(s, sums_of(s, levels, level), NULL)
        lacking -= can_be_branch(s, sums_of(s, levels, level), NULL)
    for level in range(1, levels.n if levels.has_gap else 0):
        sums = sums_of(s, levels, level)
        set_sums(s, s.left, sums)
        add_sums(s, s.left, levels.table, 1)
        change = score_of(s, s.left, NULL) - score_of(s, sums, NULL)
        if levels.by_medians:
            change = multiway_median_score(s, levels, level)
        if lacking <= can_be_branch(s, s.left, NULL) - <int>can_be_branch(s, sums, NULL):
            if change > best_change + levels.tolerance:
                best_change, levels.joined = change, level
    s.min_size = min_size
    if best_change == -INFINITY or (lacking > 0 and not levels.has_gap):
        return
    levels.score = score + best_change
    if levels.has_gap:
        add_sums(s, sums_of(s, levels, levels.joined), levels.table, 1)
        split.gap_branch = <int32_t>value_at(&s.table, split.feature, levels.key[levels.joined])
    for level in range(levels.has_gap, levels.n):
        sums = sums_of(s, levels, level)
        split.information -= log_term(sums[<int>WEIGHT], s.total[<int>WEIGHT])


cdef void single_out_level(Search* s, Levels* levels) noexcept nogil:
    cdef Py_ssize_t level, with_gap, first = levels.has_gap, end = levels.n
    cdef Py_ssize_t best = 0, best_with_gap = 0
    if s.settings.random_cuts:
        first += random_below(&s.random, <uint32_t>(end - first))
        end = first + 1
    send_all_right(s, levels)
    for level in range(first, end):
        for with_gap in range(1 + (levels.has_gap and levels.n > 2)):
            set_sums(s, s.left, sums_of(s, levels, level))
            levels.left[level] = True
            if with_gap:
                move_level(s, levels, 0)
            if improves(s, levels):
                best, best_with_gap = level, with_gap
        levels.left[0] = levels.left[level] = False
    levels.left[0] = best_with_gap
    levels.left[best] = True


cdef void draw_subset(Search* s, Levels* levels) noexcept nogil:
    cdef Py_ssize_t level, n_left = 0
    while n_left == 0 or n_left == levels.n:
        set_sums(s, s.left, NULL)
        n_left = 0
        for level in range(levels.n):
            levels.left[level] = random_bits(&s.random) & 1
            n_left += levels.left[level]
            add_sums(s, s.left, sums_of(s, levels, level), levels.left[level])
    improves(s, levels)


cdef inline void best_subset(Search* s, Levels* levels) noexcept nogil:
    """With one number to predict, the best subset is a prefix of the levels in order of their mean
    (Breiman et al. 1984), unless a limit on branches forbids that prefix."""
    cdef bint one_number = s.n_sums == AMOUNTS + 1 or (s.n_sums == AMOUNTS + 2 and s.n_classes)
    if levels.n == 2:
        levels.left[0], levels.left[1] = True, False
        set_sums(s, s.left, sums_of(s, levels, 0))
        improves(s, levels)
    elif one_number and try_prefixes(s, levels, AMOUNTS):
        pass
    elif levels.n <= EXHAUSTIVE_LEVELS:
        try_every_subset(s, levels)
    else:
        climb_from_prefixes(s, levels, 1 if one_number else s.n_sums - AMOUNTS)


cdef void climb_from_prefixes(Search* s, Levels* levels, Py_ssize_t n_channels) noexcept nogil:
    """Start from the best prefix by each of the channels in which the levels differ most."""
    cdef double* spread = s.rest
    cdef double* sums
    cdef double best = -INFINITY
    cdef Py_ssize_t level, c, channel
    for c in range(AMOUNTS, s.n_sums):
        spread[c] = -s.whole[c] * s.whole[c] / s.whole[<int>WEIGHT]
    for level in range(levels.n):
        sums = sums_of(s, levels, level)
        for c in range(AMOUNTS, s.n_sums):
            spread[c] += sums[c] * sums[c] / sums[<int>WEIGHT]
    for _ in range(min(n_channels, <Py_ssize_t>MAX_ORDERS)):
        channel = AMOUNTS
        for c in range(AMOUNTS, s.n_sums):
            if spread[c] * (1 - 1000 * rounding()) > spread[channel]:
                channel = c
        spread[channel] = levels.score = -INFINITY
        try_prefixes(s, levels, channel)
        try_moves(s, levels)
        if levels.score > best + s.tolerance:
            best = levels.score
            memcpy(levels.kept, levels.left, levels.n)
    levels.score, levels.left, levels.kept = best, levels.kept, levels.left


cdef inline bint try_prefixes(Search* s, Levels* levels, Py_ssize_t channel) noexcept nogil:
    """Try each cut in the order of a channel's mean. Return whether no limit stood in the way."""
    cdef Py_ssize_t i
    for i in range(levels.n):
        levels.mean[i] = sums_of(s, levels, i)[channel] / sums_of(s, levels, i)[<int>WEIGHT]
    order_by_value(levels.order, levels.n, levels.mean, s.items, s.spare)
    return cut_order(s, levels, NULL)


cdef inline bint cut_order(Search* s, Levels* levels, const double* scores) noexcept nogil:
    """Take the best prefix of levels.order. `scores` may give the score of each."""
    cdef Py_ssize_t i, best = 0
    cdef double score, best_score = -INFINITY, forbidden = -INFINITY
    cdef bint is_better
    set_sums(s, s.left, NULL)
    for i in range(levels.n - 1):
        add_sums(s, s.left, sums_of(s, levels, levels.order[i]), 1)
        score = cut_score(s, s.left, s.whole) if scores == NULL else scores[i]
        if can_cut(s, s.left, s.whole):
            is_better = score > best_score + s.tolerance
            best += is_better * (i - best)
            best_score = max(best_score, score)
        else:
            forbidden = max(forbidden, score)
    for i in range(levels.n):
        levels.left[levels.order[i]] = i <= best
    levels.score = best_score
    return forbidden <= best_score + s.tolerance


cdef void try_every_subset(Search* s, Levels* levels) noexcept nogil:
    """In Gray code order, where each subset differs from the last by one level."""
    cdef uint32_t step, best = 0
    cdef Py_ssize_t level
    levels.score = -INFINITY
    send_all_right(s, levels)
    for step in range(1, 1 << (levels.n - 1)):
        move_level(s, levels, lowest_bit(step))
        if improves(s, levels):
            best = step ^ step >> 1
    for level in range(levels.n):
        levels.left[level] = best >> level & 1


cdef void try_moves(Search* s, Levels* levels) noexcept nogil:
    """Move each level to the other side if that is better, until none is."""
    cdef Py_ssize_t step, level, n_left = 0, last_move = -1
    if levels.score == -INFINITY:
        return
    set_sums(s, s.left, NULL)
    for level in range(levels.n):
        add_sums(s, s.left, sums_of(s, levels, level), levels.left[level])
        n_left += levels.left[level]
    level = 0
    for step in range(MAX_ROUNDS * levels.n):
        move_level(s, levels, level)
        if 0 < n_left + 2 * levels.left[level] - 1 < levels.n and improves(s, levels):
            n_left, last_move = n_left + 2 * levels.left[level] - 1, step
        else:
            move_level(s, levels, level)
        if step - last_move == levels.n:
            return
        level = level + 1 if level + 1 < levels.n else 0


cdef void number_entries(Search* s, Levels* levels, uint32_t feature) noexcept nogil:
    """Get ready to score by absolute error."""
    cdef Column column = packed_column(&s.table, feature)
    cdef int32_t* level_by_key = <int32_t*>levels.order
    cdef Py_ssize_t i
    level_by_key[<int>GAP_KEY] = -1
    for i in range(levels.n):
        level_by_key[levels.key[i]] = <int32_t>i
    for i in range(s.n):
        levels.level_of[i] = level_by_key[key_at(column, s.entries[i].row)]
    levels.by_medians = levels.n <= MEDIAN_MOVED_LEVELS
    if not levels.by_medians:
        levels.tolerance *= s.cost / s.total[<int>WEIGHT]


cdef double median_score(Search* s, Levels* levels) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(s.n):
        levels.branch[i] = levels.left[levels.level_of[i]] if levels.level_of[i] >= 0 else -1
    return -cost_of_groups(s, levels.branch, 2, NULL)


cdef double multiway_median_score(Search* s, Levels* levels, Py_ssize_t joined) noexcept nogil:
    """With level 0 in the branch of level `joined`."""
    cdef Py_ssize_t i
    for i in range(s.n):
        levels.branch[i] = levels.level_of[i] or <int32_t>joined
    return -cost_of_groups(s, levels.branch, levels.n, NULL)


cdef void best_subset_by_medians(Search* s, Levels* levels) noexcept nogil:
    """No order is sure to hold the best subset, but that of the levels' medians comes close."""
    cdef uint32_t* rank = <uint32_t*>s.spare
    cdef Prefixes* p
    cdef Py_ssize_t i, n = 0
    if levels.n <= MEDIAN_EXHAUSTIVE_LEVELS:
        try_every_subset(s, levels)
        return
    cost_of_groups(s, levels.level_of, levels.n, levels.mean)
    order_by_value(levels.order, levels.n, levels.mean, s.items, s.spare)
    for i in range(levels.n):
        rank[levels.order[i]] = <uint32_t>i
    for i in range(s.n):
        if levels.level_of[i] >= 0:
            s.items[n] = make_item(rank[levels.level_of[i]], i)
            n += 1
    sort_items(s.items, n, s.spare)
    p = cost_prefixes(s, s.items, n)
    for i in range(n):  # The last of a level's items has the last word.
        levels.mean[item_key(s.items[i])] = -p.left_cost[i + 1] - p.right_cost[n - i - 1]
    cut_order(s, levels, levels.mean)
    if levels.by_medians:
        try_moves(s, levels)


cdef inline void describe(Search* s, Levels* levels, Split* split) noexcept nogil:
    split.weight = s.whole[<int>WEIGHT]
    if s.settings.formula == MEDIANS:
        split.gain = gain_about_medians(s, levels)
    elif split.gap_branch == EVERY_BRANCH:
        split.gain = levels.score - score_of(s, s.whole, NULL)
    else:
        split.gain = levels.score - s.score
    if s.settings.shape != MULTIWAY_SHAPE:
        list_left_keys(s, levels, split)
    split.merit = split.gain
    if levels.n > FREE_LEVELS and s.settings.level_penalty and s.settings.shape != ONE_VS_REST:
        split.merit -= s.settings.level_penalty * (levels.n - FREE_LEVELS) * chance_gain(s)


cdef void list_left_keys(Search* s, Levels* levels, Split* split) noexcept nogil:
    """List them in levels.order. Levels that the node has not seen take branch 1, so a subset is
    first turned to put there the gap or, with no gap, the heavier side."""
    cdef Py_ssize_t level
    cdef bint turn
    for level in range(levels.n):
        split.left_weight += levels.left[level] * sums_of(s, levels, level)[<int>WEIGHT]
    turn = levels.left[0] if levels.has_gap else is_left_heavier(split)
    turn = turn and s.settings.shape != ONE_VS_REST
    if turn:
        split.left_weight = split.weight - split.left_weight
    if levels.has_gap:
        split.gap_branch = levels.left[0] == turn
    for level in range(levels.n):
        levels.left[level] ^= turn
        levels.order[split.n_listed] = levels.key[level]
        split.n_listed += levels.left[level] & (level >= levels.has_gap)


cdef double gain_about_medians(Search* s, Levels* levels) noexcept nogil:
    cdef double score
    cdef Py_ssize_t i
    if s.settings.shape == MULTIWAY_SHAPE:
        score = multiway_median_score(s, levels, levels.joined if levels.has_gap else 0)
    else:
        score = median_score(s, levels)
    for i in range(s.n):
        levels.branch[i] = min(levels.level_of[i], 0)
    return score + cost_of_groups(s, levels.branch, 1, NULL)


cdef inline double chance_gain(const Search* s) noexcept nogil:
    """What one more level is expected to gain when levels have nothing to do with the target: the
    cost over the effective number of entries."""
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
