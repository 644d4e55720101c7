# The table scan: the exact best cut of eight numeric features at once, without sorting them.
#
# Each feature has a lane of a table. Its keys are mapped, in order, to the slots of that lane, each
# entry is added to its slot, and one pass over the slots scores the cut after each, in all lanes
# together. There are three ways to map:
#
#   counted  In a small node, a key's slot is the number of smaller keys.
#   direct   Where the keys span few ranks, each has its slot.
#   coarse   Otherwise neighbouring keys share a slot, and the cuts between them are missed. But
#            cost never falls when entries join a set, so no cut inside a slot scores more than
#            score(all before it) + score(all after it) + the scores of its entries one by one.
#            `path_bound` is often tighter. Only the slots whose bound reaches the best cut are then
#            sorted and swept.
#
# This file is compiled once for each instruction set. Every build does the same arithmetic in the
# same order in each lane, so all grow the same trees.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset

from sapwood._core._criterion cimport LOGS, rounding
from sapwood._core._search cimport (
    AMOUNTS, LAST_KEY, MISSING_KEY, NO_MISSING, SIZE, WEIGHT, Entry, Field, Search, Split, Terms,
    value_at
)
from sapwood._core.split.kernels cimport LANES, Kernels, Lane
from sapwood._core.split.sums cimport beats, no_split, size_of, weight_floor
from sapwood._core.split.sweep cimport random_threshold, sweep
from sapwood._core.util.sort cimport bit_length, item_key, make_item, sort_items
from sapwood._core.util.vector cimport (
    KEYS, REALS, all_keys, all_reals, is_above, keys, larger_keys, larger_reals, load_at,
    load_fourths, load_keys, load_reals, load_words, log_reals, pick_reals, prefetch, reals,
    smaller_keys, smaller_reals, sqrt_reals, store_keys, store_reals, store_words, words
)


cdef enum:
    TILE = 128           # entries that are mapped to slots, and then added, at a time
    AHEAD = 24           # entries between the prefetch of a long row and its use
    MAX_SLOTS = 4096
    TABLE_LINES = 16384  # a table with more slots than TILE has at most this many rows of lanes

cdef enum Mapping:
    COUNTED
    SHIFTED  # direct or coarse
    RANDOM   # two slots, either side of a random cut

cdef struct Scan:
    # By lane.
    int32_t low[LANES]
    int32_t high[LANES]
    int32_t shift[LANES]
    int32_t cut[LANES]
    int32_t missing_branch[LANES]
    double threshold[LANES]
    double best_score[LANES]
    double best_slot[LANES]
    double best_bound[LANES]

    # By entry or by slot, then by lane.
    int32_t place[TILE * LANES]  # where in the table each entry of a tile goes
    double bound[MAX_SLOTS * LANES]
    double weight[MAX_SLOTS * LANES]  # this and `size` are up to and with the slot
    double size[MAX_SLOTS * LANES]
    uint8_t live[MAX_SLOTS]
    int32_t* key
    # A slot is `stride` doubles. Classes: the lanes of each channel, then of the size if it is
    # limited. Regression: the Terms of each lane.
    double* table
    # By slot, channel and lane: the amounts up to and with the slot. Classes reuse the table.
    double* amounts

    Mapping mapping
    bint coarse
    int n_lanes
    Py_ssize_t n_slots
    Py_ssize_t stride
    Py_ssize_t amount_stride

include "scan_varying.pxi"
include "scan_score.pxi"
include "scan_refine.pxi"


cdef inline Py_ssize_t table_doubles(const Search* s) noexcept nogil:
    return LANES * max(<Py_ssize_t>TABLE_LINES + 4, (TILE + 1) * (s.n_classes + 1))


cdef Py_ssize_t room_needed(const Search* s) noexcept nogil:
    """The Scan, its table, its amounts and its keys; `list_varying` borrows the keys' room."""
    cdef Py_ssize_t doubles = table_doubles(s) + (MAX_SLOTS + 1) * LANES
    return (sizeof(Scan) + 8 * doubles + 32 * s.table.n_rows + s.table.row_bytes + 512) // 64 * 64


cdef inline double* table_room(const Search* s) noexcept nogil:
    return <double*>(<char*>s.scan + (sizeof(Scan) + 63) // 64 * 64)


cdef inline int32_t* key_room(const Search* s) noexcept nogil:
    return <int32_t*>(table_room(s) + table_doubles(s) + (MAX_SLOTS + 1) * LANES)


cdef void scan(Search* s, const Lane* lanes, int n_lanes, Split* best) noexcept nogil:
    """Replace `best` by the best cut of these lanes, if that beats it."""
    cdef Scan* t = <Scan*>s.scan
    cdef Py_ssize_t start
    cdef int lane
    t.n_lanes, t.key, best.keys = n_lanes, key_room(s), NULL
    read_keys(s, t, lanes)
    for lane in range(n_lanes):
        t.missing_branch[lane] = NO_MISSING
        if t.low[lane] == MISSING_KEY and s.table.fields[lanes[lane].feature].has_missing:
            place_missing(s, t, lane, lanes[lane].missing_branch)
    choose_slots(s, t, lanes)
    for start from 0 <= start < s.n by TILE:
        map_tile(t, start, min(<Py_ssize_t>TILE, s.n - start))
        add_tile(s, t, start, min(<Py_ssize_t>TILE, s.n - start), min(n_lanes, <int>LANES))

    if s.n_classes and s.settings.formula == LOGS:
        score_slots(<Entropy*>NULL, s, t)
    elif s.n_classes:
        score_slots(<Gini*>NULL, s, t)
    elif s.settings.formula == LOGS:
        score_slots(<Poisson*>NULL, s, t)
    else:
        score_slots(<SquaredError*>NULL, s, t)

    take_best_slot(s, t, lanes, best)
    if t.coarse:
        for lane in range(n_lanes):
            if t.shift[lane] and t.best_bound[lane] >= score_to_reach(s, best):
                refine(s, t, lanes, lane, best)


cdef inline void read_keys(const Search* s, Scan* t, const Lane* lanes) noexcept nogil:
    """Unpack each entry's keys, and find their range. Spare lanes repeat the first."""
    cdef int32_t byte[LANES]
    cdef int32_t shift[LANES]
    cdef int32_t mask[LANES]
    cdef const Field* field
    cdef const Entry* entries = s.entries
    cdef const uint8_t* packed = s.table.packed
    cdef int32_t* out = t.key
    cdef keys key, low, high, shifts, masks
    cdef Py_ssize_t i, n = s.n, row_bytes = s.table.row_bytes
    cdef const uint8_t* row
    cdef Py_ssize_t first = row_bytes, last = 0
    cdef int lane
    for lane in range(LANES):
        field = &s.table.fields[lanes[lane if lane < t.n_lanes else 0].feature]
        byte[lane], shift[lane], mask[lane] = field.byte, field.shift, field.mask
        first, last = min(first, <Py_ssize_t>field.byte), max(last, <Py_ssize_t>field.byte)
    for lane from 0 <= lane < LANES by KEYS:
        low, high = all_keys(LAST_KEY), all_keys(0)
        shifts, masks = load_keys(shift + lane), load_keys(mask + lane)
        for i in range(n):
            if row_bytes > 32:
                row = packed + entries[min(i + AHEAD, n - 1)].row * row_bytes
                prefetch(row + first)
                prefetch(row + (first + last) // 2)
                prefetch(row + last)
            key = load_at(packed + entries[i].row * row_bytes, byte + lane, row_bytes <= 32)
            key = key >> shifts & masks
            store_keys(out + i * LANES + lane, key)
            low, high = smaller_keys(low, key), larger_keys(high, key)
        store_keys(t.low + lane, low)
        store_keys(t.high + lane, high)


cdef void place_missing(const Search* s, Scan* t, int lane, int missing_branch) noexcept nogil:
    """Give a lane's missing values the key just under its values, or just over them."""
    cdef int32_t* key = t.key + lane
    cdef uint32_t under = LAST_KEY
    cdef int32_t missing
    cdef Py_ssize_t i
    for i in range(s.n):
        under = min(under, <uint32_t>(key[i * LANES] - 1))
    t.missing_branch[lane] = missing_branch
    t.low[lane] = under + missing_branch
    t.high[lane] += missing_branch
    missing = t.high[lane] if missing_branch else t.low[lane]
    for i in range(s.n):
        key[i * LANES] += missing * (key[i * LANES] == MISSING_KEY)


cdef inline void choose_slots(Search* s, Scan* t, const Lane* lanes) noexcept nogil:
    """Decide how keys map to slots, and clear that many."""
    cdef Py_ssize_t n_channels = s.n_sums - AMOUNTS, limit, span = 0
    cdef int lane
    t.stride = LANES * (n_channels + s.limited if s.n_classes else 4)
    t.coarse = False
    for lane in range(t.n_lanes):
        span = max(span, <Py_ssize_t>(t.high[lane] - t.low[lane]))
    if s.settings.random_cuts:
        t.mapping, t.n_slots = RANDOM, 2
        draw_cuts(s, t, lanes)
    elif s.n <= min(s.settings.count_limit, <Py_ssize_t>TILE) and span >= s.n:
        t.mapping, t.n_slots = COUNTED, s.n
    else:
        limit = min(s.n // 3, s.settings.max_slots // min(t.stride // LANES, 4))
        limit = max(min(limit, TABLE_LINES * LANES // t.stride), s.settings.min_slots)
        limit = min(max(limit, s.n if s.n <= s.settings.count_limit else 0), <Py_ssize_t>MAX_SLOTS)
        t.mapping, t.n_slots, t.coarse = SHIFTED, 0, span >= limit
        for lane in range(LANES):
            span = t.high[lane] - t.low[lane] if lane < t.n_lanes else 0
            t.shift[lane] = max(0, bit_length(span) - bit_length(limit))
            t.shift[lane] += span >> t.shift[lane] >= limit
            t.n_slots = max(t.n_slots, (span >> t.shift[lane]) + 1)
        for lane in range(t.n_lanes, LANES):
            t.shift[lane] = 31
    # The slot before the first stays empty.
    t.table = table_room(s) + t.stride
    memset(table_room(s), 0, (t.n_slots + 1) * t.stride * sizeof(double))
    t.amounts = t.table if s.n_classes else table_room(s) + table_doubles(s) + LANES
    t.amount_stride = t.stride if s.n_classes else LANES


cdef void draw_cuts(Search* s, Scan* t, const Lane* lanes) noexcept nogil:
    """Draw each lane's threshold, and find its key. The searches run in step, so that their cache
    misses overlap."""
    cdef int32_t span[LANES]
    cdef int32_t low, high, half, longest = 0
    cdef int lane
    for lane in range(t.n_lanes):
        low = t.low[lane] + (t.missing_branch[lane] == 0)
        high = t.high[lane] - (t.missing_branch[lane] == 1)
        t.cut[lane], span[lane] = low, high - low
        longest = max(longest, span[lane])
        if low < high:
            t.threshold[lane] = random_threshold(s, lanes[lane].feature, low, high)
        else:  # one value, and missing values
            t.cut[lane] = t.low[lane]
            t.threshold[lane] = INFINITY if t.missing_branch[lane] else -INFINITY
    while longest > 1:
        longest -= longest >> 1
        for lane in range(t.n_lanes):
            half = span[lane] >> 1
            span[lane] -= half
            t.cut[lane] += half * (
                value_at(&s.table, lanes[lane].feature, t.cut[lane] + half) <= t.threshold[lane]
            )
    for lane in range(t.n_lanes, LANES):
        t.cut[lane] = LAST_KEY


cdef inline void map_tile(Scan* t, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    cdef const int32_t* key
    cdef int32_t* place
    cdef keys own, count, low, shift, stride = all_keys(<int32_t>t.stride)
    cdef Py_ssize_t i, j
    cdef int lane
    for lane from 0 <= lane < LANES by KEYS:
        key, place = t.key + start * LANES + lane, t.place + lane
        if t.mapping == SHIFTED:
            low, shift = load_keys(t.low + lane), load_keys(t.shift + lane)
            for i in range(n):
                own = load_keys(key + i * LANES)
                store_keys(place + i * LANES, ((own - low) >> shift) * stride)
        elif t.mapping == COUNTED:
            for i in range(n):
                own, count = load_keys(key + i * LANES), all_keys(0)
                for j in range(n):
                    count -= is_above(own, load_keys(key + j * LANES))
                store_keys(place + i * LANES, count * stride)
        else:
            own = load_keys(t.cut + lane)
            for i in range(n):
                store_keys(place + i * LANES, is_above(load_keys(key + i * LANES), own) & stride)


cdef inline void add_tile(
    const Search* s, Scan* t, Py_ssize_t start, Py_ssize_t n, int n_lanes
) noexcept nogil:
    cdef const Entry* entries = s.entries + start
    cdef const int32_t* place = t.place
    cdef double* table = t.table
    cdef double* lanes
    cdef Terms* cell
    cdef Terms terms
    cdef double weight
    cdef Py_ssize_t i
    cdef int lane
    if not s.n_classes:
        for i in range(n):
            terms = s.terms[start + i]
            for lane in range(n_lanes):
                cell = <Terms*>(table + <uint32_t>place[i * LANES + lane]) + lane
                cell.weight += terms.weight
                cell.size += terms.size
                cell.amount += terms.amount
                cell.score += terms.score
        return
    for i in range(n):
        lanes, weight = table + s.channel[entries[i].label] * LANES, entries[i].weight
        for lane in range(n_lanes):
            (lanes + lane)[<uint32_t>place[i * LANES + lane]] += weight
    if s.limited:
        lanes = table + t.stride - LANES
        for i in range(n):
            weight = size_of(s, &entries[i])
            for lane in range(n_lanes):
                (lanes + lane)[<uint32_t>place[i * LANES + lane]] += weight


cdef inline double score_to_reach(const Search* s, const Split* best) noexcept nogil:
    return s.score + best.merit - s.tolerance


cdef inline Split split_of_lane(
    const Search* s, const Scan* t, const Lane* lanes, int lane
) noexcept nogil:
    cdef Split split = no_split(lanes[lane].feature, lanes[lane].order)
    split.missing_branch, split.weight = t.missing_branch[lane], s.total[<int>WEIGHT]
    split.keys = t.key + lane if split.missing_branch == NO_MISSING else NULL
    return split


cdef inline void take_best_slot(
    const Search* s, const Scan* t, const Lane* lanes, Split* best
) noexcept nogil:
    cdef double top = t.best_score[0]
    cdef int lane, winner = 0
    cdef Py_ssize_t i, slot
    cdef int32_t key = 0
    cdef Split split
    # Lanes ascend in order, so the first that ties with the top wins.
    for lane in range(1, t.n_lanes):
        top = max(top, t.best_score[lane])
    if top < score_to_reach(s, best):
        return
    for lane in range(t.n_lanes - 1, -1, -1):
        winner = lane if t.best_score[lane] >= top - s.tolerance else winner
    split = split_of_lane(s, t, lanes, winner)
    split.gain = split.merit = t.best_score[winner] - s.score
    if not beats(s, &split, best):
        return
    slot = <Py_ssize_t>t.best_slot[winner]
    if t.mapping == SHIFTED:
        key = t.low[winner] + <int32_t>(((slot + 1) << t.shift[winner]) - 1)
    elif t.mapping == COUNTED:
        for i from winner <= i < s.n * LANES by LANES:
            key |= t.key[i] * (t.place[i] == slot * t.stride)
    else:
        key, split.threshold = t.cut[winner], t.threshold[winner]
    split.key, split.left_weight = key, t.weight[slot * LANES + winner]
    best[0] = split


cdef Kernels kernels
kernels.room_needed, kernels.list_varying, kernels.scan = room_needed, list_varying, scan

KERNELS = <uintptr_t>&kernels
