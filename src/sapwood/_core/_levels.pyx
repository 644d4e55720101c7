"""The best split of a categorical feature, from the sums of each level present in the node.

Levels are numbered here in the order of their keys. Under missing="learn" the gap is level 0.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from sapwood._core._arena cimport Arena
from sapwood._core._criterion cimport (
    add_entry, add_sums, can_be_branch, can_cut, cut_score, is_left_heavier, log_term, score_of,
    set_sums
)
from sapwood._core._medians cimport median_gain
from sapwood._core._random cimport random_below, random_bits
from sapwood._core._search cimport (
    AMOUNTS, EVERY_BRANCH, GAP_KEY, MEDIANS, MULTIWAY_SHAPE, ONE_VS_REST, WEIGHT, Column,
    Search, Split, key_at, packed_column, value_at
)
from sapwood._core._sort cimport bit_length, item_key, make_item, sort_by_value, sort_items


cdef enum:
    EXHAUSTIVE_LEVELS = 10  # every subset of this many levels is tried
    MAX_ORDERS = 8          # above that, the orders by this many channels
    MAX_ROUNDS = 4          # and then rounds of moving single levels

cdef struct Levels:
    double* table    # sums by key; all zeros between searches
    uint8_t* seen    # by key; likewise
    int32_t* branch  # by key
    Py_ssize_t n
    bint has_gap     # as level 0
    uint32_t* key    # the rest are by level
    uint8_t* left    # whether the best split so far sends it down branch 0
    uint32_t* order
    double* mean
    double score     # of that split
    Py_ssize_t joined  # multiway: the level that the gap goes with


cdef int prepare_levels(Search* s, Arena arena) except -1:
    cdef Py_ssize_t feature, n = 1, n_sums = AMOUNTS + max(s.n_classes, s.n_outputs)
    cdef Levels* levels = <Levels*>arena.take(sizeof(Levels))
    for feature in range(s.table.n_features):
        if s.table.fields[feature].n_levels:
            n = max(n, <Py_ssize_t>s.table.fields[feature].n_keys + 1)
    levels.table = <double*>arena.take_zeros(n * n_sums * sizeof(double))
    levels.seen = <uint8_t*>arena.take_zeros(n)
    levels.branch = <int32_t*>arena.take(n * sizeof(int32_t))
    levels.key = <uint32_t*>arena.take(n * sizeof(uint32_t))
    levels.left = <uint8_t*>arena.take(n)
    levels.order = <uint32_t*>arena.take(n * sizeof(uint32_t))
    levels.mean = <double*>arena.take(max(n, n_sums) * sizeof(double))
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
    levels.score = -INFINITY
    if levels.n < 2:
        pass
    elif s.settings.shape == MULTIWAY_SHAPE:
        branch_per_level(s, levels, split)
    elif s.settings.shape == ONE_VS_REST:
        single_out_level(s, levels)
    elif s.settings.random_cuts:
        draw_subset(s, levels)
    else:
        best_subset(s, levels)
    if levels.score > -INFINITY:
        describe(s, levels, split)
    for level in range(levels.n):
        set_sums(s, sums_of(s, levels, level), NULL)


cdef void keep_listed(Search* s, const Split* split) noexcept nogil:
    """Put in s.listed the keys that the split just found sends down branch 0."""
    memcpy(s.listed, (<Levels*>s.levels).order, split.n_listed * sizeof(uint32_t))


cdef void tabulate(Search* s, Levels* levels, Split* split) noexcept nogil:
    """Sum by level, and into s.whole what is to be split."""
    cdef Column column = packed_column(&s.table, split.feature)
    cdef Py_ssize_t i, n = 0
    cdef uint32_t key
    for i in range(s.n):
        key = key_at(column, s.entries[i].row)
        s.items[n] = make_item(key, 0)
        n += not levels.seen[key]
        levels.seen[key] = True
        add_entry(s, levels.table + key * s.n_sums, i)
    sort_items(s.items, n, s.spare)
    set_sums(s, s.whole, s.total)
    levels.n, levels.has_gap = 0, False
    for i in range(n):
        key = item_key(s.items[i])
        levels.seen[key] = False
        if key == GAP_KEY and s.table.fields[split.feature].has_gaps:
            if s.settings.fractional:
                add_sums(s, s.whole, levels.table, -1)
                set_sums(s, levels.table, NULL)
                split.gap_branch = EVERY_BRANCH
                continue
            levels.has_gap = True
        levels.key[levels.n] = key
        levels.n += 1


cdef inline bint improves(Search* s, Levels* levels) noexcept nogil:
    """Whether s.left against the rest is allowed and the best so far. If so, take its score."""
    cdef double score = cut_score(s, s.left, s.whole)
    if score <= levels.score + s.tolerance or not can_cut(s, s.left, s.whole):
        return False
    levels.score = score
    return True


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
        if lacking <= can_be_branch(s, s.left, NULL) - <int>can_be_branch(s, sums, NULL):
            if change > best_change + s.tolerance:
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
    for level in range(first, end):
        set_sums(s, s.left, sums_of(s, levels, level))
        for with_gap in range(1 + (levels.has_gap and levels.n > 2)):
            if with_gap:
                add_sums(s, s.left, levels.table, 1)
            if improves(s, levels):
                best, best_with_gap = level, with_gap
    memset(levels.left, False, levels.n)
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


cdef void best_subset(Search* s, Levels* levels) noexcept nogil:
    """With one number to predict, the best subset is a prefix of the levels in order of their mean
    (Breiman et al. 1984), unless a limit on branches forbids that prefix."""
    cdef Py_ssize_t i, n_channels = s.n_sums - AMOUNTS
    cdef uint32_t channels[MAX_ORDERS]
    if n_channels == 1 or (n_channels == 2 and s.n_classes):
        if try_prefixes(s, levels, AMOUNTS):
            return
    if levels.n <= EXHAUSTIVE_LEVELS:
        try_every_subset(s, levels)
        return
    for i in range(largest_channels(s, levels, channels)):
        try_prefixes(s, levels, channels[i])
    for _ in range(MAX_ROUNDS):
        if levels.score == -INFINITY or not try_moves(s, levels):
            break


cdef Py_ssize_t largest_channels(Search* s, Levels* levels, uint32_t* channels) noexcept nogil:
    cdef Py_ssize_t i, c, n = min(s.n_sums - AMOUNTS, <Py_ssize_t>MAX_ORDERS)
    set_sums(s, levels.mean, s.whole)
    for i in range(n):
        channels[i] = AMOUNTS
        for c in range(AMOUNTS, s.n_sums):
            if levels.mean[c] > levels.mean[channels[i]]:
                channels[i] = <uint32_t>c
        levels.mean[channels[i]] = -INFINITY
    return n


cdef bint try_prefixes(Search* s, Levels* levels, Py_ssize_t channel) noexcept nogil:
    """Try each cut in the order of a channel's mean. Return whether no limit stood in the way."""
    cdef Py_ssize_t i, best = -1
    cdef double forbidden = -INFINITY
    for i in range(levels.n):
        levels.order[i] = <uint32_t>i
        levels.mean[i] = sums_of(s, levels, i)[channel] / sums_of(s, levels, i)[<int>WEIGHT]
    sort_by_value(levels.order, levels.n, levels.mean, <uint32_t*>s.spare)
    set_sums(s, s.left, NULL)
    for i in range(levels.n - 1):
        add_sums(s, s.left, sums_of(s, levels, levels.order[i]), 1)
        if not can_cut(s, s.left, s.whole):
            forbidden = max(forbidden, cut_score(s, s.left, s.whole))
        elif improves(s, levels):
            best = i
    if best >= 0:
        for i in range(levels.n):
            levels.left[levels.order[i]] = i <= best
    return forbidden <= levels.score


cdef void try_every_subset(Search* s, Levels* levels) noexcept nogil:
    """In Gray code order, where each subset differs from the last by one level."""
    cdef uint32_t step, subset = 0, best = 0
    cdef Py_ssize_t level
    set_sums(s, s.left, NULL)
    for step in range(1, 1 << (levels.n - 1)):
        level = bit_length(step & (0 - step)) - 1
        subset ^= 1 << level
        add_sums(s, s.left, sums_of(s, levels, level), 1 if subset >> level & 1 else -1)
        if improves(s, levels):
            best = subset
    if best:
        for level in range(levels.n):
            levels.left[level] = best >> level & 1


cdef bint try_moves(Search* s, Levels* levels) noexcept nogil:
    """Move each level to the other side if that is better. Return whether any moved."""
    cdef Py_ssize_t level, n_left = 0
    cdef int change
    cdef bint moved = False
    set_sums(s, s.left, NULL)
    for level in range(levels.n):
        add_sums(s, s.left, sums_of(s, levels, level), levels.left[level])
        n_left += levels.left[level]
    for level in range(levels.n):
        change = -1 if levels.left[level] else 1
        add_sums(s, s.left, sums_of(s, levels, level), change)
        if 0 < n_left + change < levels.n and improves(s, levels):
            levels.left[level] = change > 0
            n_left += change
            moved = True
        else:
            add_sums(s, s.left, sums_of(s, levels, level), -change)
    return moved


cdef void describe(Search* s, Levels* levels, Split* split) noexcept nogil:
    split.weight = s.whole[<int>WEIGHT]
    if s.settings.shape != MULTIWAY_SHAPE:
        list_left_keys(s, levels, split)
    if s.settings.formula == MEDIANS:
        split.gain = gain_about_medians(s, levels, split)
    else:
        split.gain = levels.score - score_of(s, s.whole, NULL)
    split.merit = split.gain
    if s.settings.level_penalty and s.settings.shape != ONE_VS_REST and levels.n > 2:
        split.merit -= s.settings.level_penalty * (levels.n - 2) * chance_gain(s)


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


cdef double gain_about_medians(Search* s, Levels* levels, const Split* split) noexcept nogil:
    """For absolute error the levels are grouped by squared error, and then scored truly."""
    cdef Column column = packed_column(&s.table, split.feature)
    cdef int32_t* branch = <int32_t*>s.spare
    cdef bint multiway = s.settings.shape == MULTIWAY_SHAPE
    cdef Py_ssize_t i
    levels.branch[<int>GAP_KEY] = -1
    for i in range(levels.n):
        levels.branch[levels.key[i]] = <int32_t>i if multiway else levels.left[i]
    if multiway and levels.has_gap:
        levels.branch[<int>GAP_KEY] = <int32_t>levels.joined
    for i in range(s.n):
        branch[i] = levels.branch[key_at(column, s.entries[i].row)]
    return median_gain(s, branch, levels.n)


cdef double chance_gain(const Search* s) noexcept nogil:
    """What one more level is expected to gain when levels have nothing to do with the target: the
    cost over the effective number of entries."""
    cdef double squares = 0
    cdef Py_ssize_t i
    for i in range(s.n):
        squares += s.entries[i].weight * s.entries[i].weight
    return s.cost * squares / (s.total[<int>WEIGHT] * s.total[<int>WEIGHT])
