# The table scan: the cut that the sorted sweep of _splitter.pyx finds, but for eight numeric
# features at once, and without sorting them.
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

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from sapwood._core._criterion cimport LOGS, SQUARES, rounding
from sapwood._core._search cimport (
    AMOUNTS, LAST_KEY, MISSING_KEY, NO_LANE, NO_MISSING, SIZE, WEIGHT, Field, Settings, Split,
    Terms, no_split
)
from sapwood._core._splitter cimport SortedSweep
from sapwood._core.grow.branches cimport Entry
from sapwood._core.split.items cimport random_threshold
from sapwood._core.split.scanner cimport LANES, Scanner, can_scan
from sapwood._core.split.sums cimport NodeSums, beats, set_sums, size_of, weight_floor
from sapwood._core.util.arena cimport aligned_empty
from sapwood._core.util.arrays cimport address, span
from sapwood._core.util.sort cimport bit_length, item_key, make_item, sort_items
from sapwood._core.util.vector cimport (
    KEYS, REALS, all_keys, all_reals, is_above, keys, larger_keys, larger_reals, load_at,
    load_fourths, load_keys, load_reals, load_words, log_reals, pick_reals, prefetch, reals,
    smaller_keys, smaller_reals, sqrt_reals, store_keys, store_reals, store_words, words
)


cdef enum:
    TILE = 128           # entries that are mapped to slots, and then added, at a time
    AHEAD = 24           # entries between the prefetch of a long row and its use
    FEW_ENTRIES = 8      # so few are compared with a random cut one by one
    MAX_SLOTS = 4096
    TABLE_LINES = 16384  # rows of lanes in a table, unless the settings ask for more slots

cdef enum Mapping:
    COUNTED
    SHIFTED  # direct or coarse
    RANDOM   # two slots, either side of a random cut

cdef struct ByLane:
    int32_t place[TILE * LANES]  # for each entry of a tile: where in the table it goes
    double threshold[LANES]
    double last_slot[LANES]  # that of the highest key, after which there is no cut
    double best_score[LANES]
    double best_slot[LANES]
    double best_bound[LANES]
    int32_t low[LANES]
    int32_t high[LANES]
    int32_t shift[LANES]
    int32_t cut[LANES]
    int32_t missing_branch[LANES]


@cython.final
cdef class TableScan(Scanner):
    cdef NodeSums node
    cdef SortedSweep sweep  # for the slots that are refined

    cdef ByLane* each  # in `room`, on a cache line: a vector that straddles two is slow to reload
    cdef object room
    cdef Mapping mapping
    cdef bint coarse
    cdef Py_ssize_t n_slots
    # A slot is `stride` doubles, and an empty one stands before the first. Classes: the lanes of
    # each channel, then of the size if it is limited. Regression: the Terms of each lane.
    cdef double[::1] table
    cdef Py_ssize_t stride
    # By slot and lane. The last three are up to and with the slot; classes keep their amounts so in
    # the table.
    cdef double[::1] bound, weight, size, amount
    cdef uint8_t[::1] live     # by slot: whether it is refined
    cdef double[::1] length    # by channel: that of a unit of weight, for `path_bound`
    cdef uint8_t[::1] differs  # a packed row: the bits that vary in the node

    def __cinit__(self, NodeSums node, SortedSweep sweep):
        cdef const Settings* settings = &node.settings
        cdef Py_ssize_t width = max(settings.n_classes + 1, <Py_ssize_t>4)
        cdef Py_ssize_t least = max(settings.min_slots, settings.count_limit, <Py_ssize_t>2)
        cdef Py_ssize_t most = min(max(least, settings.max_slots), <Py_ssize_t>MAX_SLOTS)
        self.node, self.sweep = node, sweep
        self.differs = np.empty(node.problem.row_bytes + 64, np.uint8)
        if not can_scan(settings):
            return
        self.room = aligned_empty(sizeof(ByLane), np.uint8)
        self.each = <ByLane*>address(self.room)
        self.key = aligned_empty(LANES * node.problem.n_rows, np.int32)
        self.table = aligned_empty(
            LANES * (max(<Py_ssize_t>TABLE_LINES, least * width) + width), np.float64
        )
        by_slot = aligned_empty(4 * LANES * (most + 1), np.float64).reshape(4, -1)
        self.bound, self.weight, self.size, self.amount = by_slot
        self.live, self.length = np.empty(most, np.uint8), np.empty(width)

    cdef Py_ssize_t list_varying(self, uint32_t* features) noexcept nogil:
        return list_varying(self, features)

    cdef void scan(self, Split* best) noexcept nogil:
        cdef Py_ssize_t start, n = self.node.n
        cdef double needed
        cdef int lane
        best.lane = NO_LANE
        read_keys(self)
        for lane in range(self.n_lanes):
            self.each.missing_branch[lane] = NO_MISSING
            if self.each.low[lane] == MISSING_KEY:
                if self.node.problem.fields[self.lanes[lane].feature].has_missing:
                    place_missing(self, lane, self.lanes[lane].missing_branch)
        choose_slots(self)
        for start from 0 <= start < n by TILE:
            map_tile(self, start, min(<Py_ssize_t>TILE, n - start))
            add_tile(self, start, min(<Py_ssize_t>TILE, n - start), min(self.n_lanes, <int>LANES))

        if self.node.settings.n_classes and self.node.settings.formula == LOGS:
            score_slots(<Entropy*>NULL, self)
        elif self.node.settings.n_classes:
            score_slots(<Gini*>NULL, self)
        elif self.node.settings.formula == LOGS:
            score_slots(<Poisson*>NULL, self)
        else:
            score_slots(<SquaredError*>NULL, self)

        take_best_slot(self, best)
        if self.coarse:
            for lane in range(self.n_lanes):
                needed = score_to_reach(self.node, best)
                if self.each.shift[lane] and self.each.best_bound[lane] >= needed:
                    refine(self, lane, best)


include "scan_varying.pxi"
include "scan_score.pxi"
include "scan_refine.pxi"


cdef inline void read_keys(TableScan t) noexcept nogil:
    """Unpack each entry's keys, and find their range. Spare lanes repeat the first."""
    cdef int32_t byte[LANES]
    cdef int32_t shift[LANES]
    cdef int32_t mask[LANES]
    cdef const Field* field
    cdef const Entry* entries = t.node.entries
    cdef const uint8_t* packed = &t.node.problem.packed[0]
    cdef int32_t* out = span(t.key, 0, t.node.n * LANES)
    cdef keys key, low, high, shifts, masks
    cdef Py_ssize_t i, n = t.node.n, row_bytes = t.node.problem.row_bytes
    cdef const uint8_t* row
    cdef Py_ssize_t first = row_bytes, last = 0
    cdef int lane
    for lane in range(LANES):
        field = &t.node.problem.fields[t.lanes[lane if lane < t.n_lanes else 0].feature]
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
        store_keys(t.each.low + lane, low)
        store_keys(t.each.high + lane, high)


cdef void place_missing(TableScan t, int lane, int missing_branch) noexcept nogil:
    """Give a lane's missing values the key just under its values, or just over them."""
    cdef int32_t* key = &t.key[lane]
    cdef uint32_t under = LAST_KEY
    cdef int32_t missing
    cdef Py_ssize_t i
    for i in range(t.node.n):
        under = min(under, <uint32_t>(key[i * LANES] - 1))
    t.each.missing_branch[lane] = missing_branch
    t.each.low[lane] = under + missing_branch
    t.each.high[lane] += missing_branch
    missing = t.each.high[lane] if missing_branch else t.each.low[lane]
    for i in range(t.node.n):
        key[i * LANES] += missing * (key[i * LANES] == MISSING_KEY)


cdef inline void choose_slots(TableScan t) noexcept nogil:
    """Decide how keys map to slots, and clear that many."""
    cdef const Settings* settings = &t.node.settings
    cdef Py_ssize_t n = t.node.n, n_channels = t.node.n_sums - AMOUNTS, limit, size, extent = 0
    cdef int lane
    t.stride = LANES * (n_channels + t.node.problem.limited if settings.n_classes else 4)
    t.coarse = False
    for lane in range(t.n_lanes):
        extent = max(extent, <Py_ssize_t>(t.each.high[lane] - t.each.low[lane]))
    if settings.random_cuts:
        t.mapping, t.n_slots = RANDOM, 2
        draw_cuts(t)
    elif n <= min(settings.count_limit, <Py_ssize_t>TILE) and extent >= n:
        t.mapping, t.n_slots = COUNTED, n
    else:
        limit = min(n // 3, settings.max_slots // min(t.stride // LANES, 4))
        limit = max(min(limit, TABLE_LINES * LANES // t.stride), settings.min_slots)
        limit = min(max(limit, n if n <= settings.count_limit else 0), <Py_ssize_t>MAX_SLOTS)
        t.mapping, t.n_slots, t.coarse = SHIFTED, 0, extent >= limit
        for lane in range(LANES):
            extent = t.each.high[lane] - t.each.low[lane] if lane < t.n_lanes else 0
            t.each.shift[lane] = max(0, bit_length(extent) - bit_length(limit))
            t.each.shift[lane] += extent >> t.each.shift[lane] >= limit
            t.n_slots = max(t.n_slots, (extent >> t.each.shift[lane]) + 1)
        for lane in range(t.n_lanes, LANES):
            t.each.shift[lane] = 31
    # The slot before the first stays empty.
    size = (t.n_slots + 1) * t.stride
    memset(span(t.table, 0, size), 0, size * sizeof(double))


cdef void draw_cuts(TableScan t) noexcept nogil:
    """Draw each lane's threshold, and find its key."""
    cdef int32_t extent[LANES]
    cdef int32_t low, high, half, longest = 0
    cdef int lane
    for lane in range(t.n_lanes):
        low = t.each.low[lane] + (t.each.missing_branch[lane] == 0)
        high = t.each.high[lane] - (t.each.missing_branch[lane] == 1)
        t.each.cut[lane], extent[lane] = low, high - low
        longest = max(longest, extent[lane])
        if low < high:
            t.each.threshold[lane] = random_threshold(t.node, t.lanes[lane].feature, low, high)
        else:  # one value, and missing values
            t.each.cut[lane] = t.each.low[lane]
            t.each.threshold[lane] = INFINITY if t.each.missing_branch[lane] else -INFINITY
    if t.node.problem.single_precision:
        find_cuts(t, &t.node.problem.singles[0], extent, longest)
    else:
        find_cuts(t, &t.node.problem.doubles[0], extent, longest)
    for lane in range(t.n_lanes, LANES):
        t.each.cut[lane] = LAST_KEY


cdef inline void find_cuts(
    TableScan t, const floating* values, int32_t* extent, int32_t longest
) noexcept nogil:
    """Move each lane's cut up, by less than its extent, past the keys that take branch 0. The
    lanes search in step, so that their cache misses overlap."""
    cdef const floating* own[LANES]
    cdef int32_t* cut = t.each.cut
    cdef int32_t key, last, half
    cdef int lane, n_lanes = t.n_lanes
    cdef Py_ssize_t i
    for lane in range(n_lanes):
        own[lane] = values + t.node.problem.fields[t.lanes[lane].feature].first_value
    if t.node.n <= FEW_ENTRIES:
        for lane in range(n_lanes):
            last = cut[lane] + max(extent[lane] - 1, 0)
            for i in range(t.node.n):
                key = min(t.key[i * LANES + lane], last)
                cut[lane] = max(cut[lane], key * (own[lane][key] <= t.each.threshold[lane]))
        return
    while longest > 1:
        longest -= longest >> 1
        for lane in range(n_lanes):
            half = extent[lane] >> 1
            extent[lane] -= half
            cut[lane] += half * (own[lane][cut[lane] + half] <= t.each.threshold[lane])


cdef inline void map_tile(TableScan t, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    cdef const int32_t* key
    cdef int32_t* place
    cdef keys own, count, low, shift, stride = all_keys(<int32_t>t.stride)
    cdef Py_ssize_t i, j
    cdef int lane
    for lane from 0 <= lane < LANES by KEYS:
        key, place = &t.key[start * LANES + lane], t.each.place + lane
        if t.mapping == SHIFTED:
            low, shift = load_keys(t.each.low + lane), load_keys(t.each.shift + lane)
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
            own = load_keys(t.each.cut + lane)
            for i in range(n):
                store_keys(place + i * LANES, is_above(load_keys(key + i * LANES), own) & stride)


cdef inline void add_tile(
    TableScan t, Py_ssize_t start, Py_ssize_t n, int n_lanes
) noexcept nogil:
    cdef const Entry* entries = t.node.entries + start
    cdef const int32_t* place = t.each.place
    cdef double* table = span(t.table, t.stride, t.n_slots * t.stride)
    cdef double* lanes
    cdef Terms* cell
    cdef Terms terms
    cdef double weight
    cdef Py_ssize_t i
    cdef int lane
    if not t.node.settings.n_classes:
        for i in range(n):
            terms = t.node.terms[start + i]
            for lane in range(n_lanes):
                cell = <Terms*>(table + <uint32_t>place[i * LANES + lane]) + lane
                cell.weight += terms.weight
                cell.size += terms.size
                cell.amount += terms.amount
                cell.score += terms.score
        return
    for i in range(n):
        lanes, weight = table + t.node.channel[entries[i].label] * LANES, entries[i].weight
        for lane in range(n_lanes):
            (lanes + lane)[<uint32_t>place[i * LANES + lane]] += weight
    if t.node.problem.limited:
        lanes = table + t.stride - LANES
        for i in range(n):
            weight = size_of(t.node, &entries[i])
            for lane in range(n_lanes):
                (lanes + lane)[<uint32_t>place[i * LANES + lane]] += weight


cdef inline double score_to_reach(NodeSums node, const Split* best) noexcept nogil:
    return node.score + best.merit - node.tolerance


cdef inline Split split_of_lane(
    TableScan t, int lane
) noexcept nogil:
    cdef Split split = no_split(t.lanes[lane].feature, t.lanes[lane].order)
    split.missing_branch, split.weight = t.each.missing_branch[lane], t.node.weight
    split.lane = lane if split.missing_branch == NO_MISSING else NO_LANE
    return split


cdef inline void take_best_slot(
    TableScan t, Split* best
) noexcept nogil:
    cdef double top = t.each.best_score[0]
    cdef int lane, winner = 0
    cdef Py_ssize_t i, slot
    cdef int32_t key = 0
    cdef Split split
    # Lanes ascend in order, so the first that ties with the top wins.
    for lane in range(1, t.n_lanes):
        top = max(top, t.each.best_score[lane])
    if top < score_to_reach(t.node, best):
        return
    for lane in range(t.n_lanes - 1, -1, -1):
        winner = lane if t.each.best_score[lane] >= top - t.node.tolerance else winner
    split = split_of_lane(t, winner)
    split.gain = split.merit = t.each.best_score[winner] - t.node.score
    if not beats(t.node, &split, best):
        return
    slot = <Py_ssize_t>t.each.best_slot[winner]
    if t.mapping == SHIFTED:
        key = t.each.low[winner] + <int32_t>(((slot + 1) << t.each.shift[winner]) - 1)
    elif t.mapping == COUNTED:
        for i from winner <= i < t.node.n * LANES by LANES:
            key |= t.key[i] * (t.each.place[i] == slot * t.stride)
    else:
        key, split.threshold = t.each.cut[winner], t.each.threshold[winner]
    split.key, split.left_weight = key, t.weight[slot * LANES + winner]
    best[0] = split
