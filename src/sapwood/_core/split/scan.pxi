# The table scan: the cut that the sorted sweep of _splitter.pyx finds, but for eight numeric
# features at once, and without sorting them.
#
# Each feature has a lane of a vector. A tiny node compares each entry's key, as a cut, with every
# other's, and a random cut is scored in the same way. Any other node fills a table: keys are
# mapped, in order, to the slots of their lane, each entry is added to its slot, and one pass over
# the slots scores the cut after each, in all lanes together. There are three ways to map:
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
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from sapwood._core._criterion cimport LOGS, SQUARES, rounding
from sapwood._core._search cimport (
    AMOUNTS, LAST_KEY, MISSING_KEY, NO_LANE, NO_MISSING, SIZE, WEIGHT, Field, KeyColumn, Settings,
    Split, Terms, key_at, no_split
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
    COUNTING, KEYS, KEY_ROWS, PAIRS, REALS, add_doubles, add_unless_above, all_keys, all_reals,
    append_marked, count_above, is_above, key_rows, keys, larger_keys, larger_reals, load_apart,
    load_at, load_by_rows, load_every, load_key_rows, load_keys, load_keys_as_reals, load_reals,
    log_reals, part_pairs, pick_reals, prefetch, reals, repeat_row, sign_bits, smaller_keys,
    smaller_reals, sqrt_reals, store_key_rows, store_keys, store_reals
)


cdef enum:
    TILE = 128                # entries that are mapped to slots, and then added, at a time
    CUTS = 4                  # vectors of keys that are compared with all others in one pass
    PADDING = 8               # entries past a node's last that a loop may read
    AHEAD = 24                # entries between the prefetch of a row and its use
    FIRST_CACHE = 1 << 16     # bytes, roughly
    SECOND_CACHE = 1 << 20
    FEW_ENTRIES = 8           # so few are compared with a random threshold one by one
    MAX_SLOTS = 4096
    TABLE_LINES = 16384       # rows of lanes in a table, unless the settings ask for more slots

cdef enum Mapping:
    COMPARED  # no table
    COUNTED
    SHIFTED   # direct or coarse

cdef struct ByLane:
    int32_t place[(TILE + PADDING) * LANES]  # for each entry of a tile: where in the table it goes
    double threshold[LANES]
    double best_score[LANES]
    double best_slot[LANES]
    double best_bound[LANES]
    int32_t low[LANES]
    int32_t high[LANES]
    int32_t shift[LANES]
    int32_t cut[LANES]
    int32_t last_slot[LANES]  # that of the highest key, after which there is no cut


@cython.final
cdef class TableScan(Scanner):
    cdef NodeSums node
    cdef SortedSweep sweep  # for the slots that are refined
    cdef Py_ssize_t compare_limit

    cdef int32_t[::1] feature_byte, feature_bits  # where in a packed row each key is
    cdef uint8_t[::1] differs  # a packed row: the bits that vary in the node
    cdef int32_t[::1] key      # by entry and lane
    cdef ByLane* each  # in `room`, on a cache line: a vector that straddles two is slow to reload
    cdef object room

    cdef Mapping mapping
    cdef bint coarse
    cdef Py_ssize_t n_slots
    # A slot is `stride` doubles, and an empty one stands before the first. Classes: the lanes of
    # each channel, then of the size if it is limited. Regression: the terms of each lane.
    cdef double[::1] table
    cdef Py_ssize_t stride
    # Classes with whole weights are added up here first, as one integer addition to a cell need
    # not wait as long for the one before.
    cdef int32_t[::1] counts
    cdef bint counting
    cdef double[::1] outputs  # the terms of a tile, in a regression on several

    # By slot and lane. The last three are up to and with the slot; classes keep their amounts so in
    # the table. Compared cuts stand for slots, with their scores in `bound`.
    cdef double[::1] bound, weight, size, amount
    cdef double[::1] length      # by channel: that of a unit of weight, for `path_bound`
    cdef uint32_t[::1] suspects  # entries that may be in a slot to refine

    def __cinit__(self, NodeSums node, SortedSweep sweep):
        self.node, self.sweep = node, sweep
        if node.problem.is_sparse:
            return
        locate_features(self)
        if can_scan(&node.settings):
            self.compare_limit = node.settings.compare_limit if node.settings.n_outputs == 1 else 0
            self.room = aligned_empty(sizeof(ByLane), np.uint8)
            self.each = <ByLane*>address(self.room)
            self.key = aligned_empty(LANES * (node.problem.n_rows + PADDING), np.int32)
            self.suspects = np.empty(node.problem.n_rows + PADDING, np.uint32)
            make_table(self)

    cdef Py_ssize_t list_varying(self, uint32_t* features) noexcept nogil:
        return list_varying(self, features)

    cdef void scan(self, Split* best) noexcept nogil:
        best.lane = NO_LANE
        read_keys(self)
        if self.lanes.any_missing:
            place_missing(self)
        if self.node.settings.n_classes and self.node.settings.formula == LOGS:
            search_lanes(<Entropy*>NULL, self, best)
        elif self.node.settings.n_classes:
            search_lanes(<Gini*>NULL, self, best)
        elif self.node.settings.formula == LOGS:
            search_lanes(<Poisson*>NULL, self, best)
        else:
            search_lanes(<SquaredError*>NULL, self, best)
        self.lanes.n, self.lanes.any_missing = 0, False

    cdef Py_ssize_t divide(
        self, const Split* split, KeyColumn column, const uint8_t* is_listed, Entry* spare,
        uint32_t* beside,
    ) noexcept nogil:
        cdef Py_ssize_t n_left
        if split.n_listed:
            n_left = divide_by_list(self.node, column, is_listed, spare)
        else:
            n_left = divide_by_key(self, split, column, spare, beside)
        memcpy(self.node.entries + n_left, spare, (self.node.n - n_left) * sizeof(Entry))
        return n_left


include "scan_varying.pxi"
include "scan_keys.pxi"
include "scan_random.pxi"
include "scan_table.pxi"
include "scan_score.pxi"
include "scan_compare.pxi"
include "scan_refine.pxi"
include "scan_divide.pxi"


cdef inline void search_lanes(const Criterion* criterion, TableScan t, Split* best) noexcept nogil:
    t.coarse = False
    if t.node.settings.random_cuts:
        draw_cuts(t)
    if t.node.settings.random_cuts or t.node.n <= t.compare_limit:
        t.mapping = COMPARED
        compare_cuts(criterion, t)
    else:
        fill_table(t)
        if t.node.problem.limited or t.node.settings.n_outputs > 1:
            score_slots(criterion, <AnyTable*>NULL, t)
        elif t.coarse:
            score_slots(criterion, <CoarseTable*>NULL, t)
        else:
            score_slots(criterion, <ExactTable*>NULL, t)
    take_best_lane(t, best)
    if t.coarse:
        refine_lanes(t, best)


cdef inline double score_to_reach(NodeSums node, const Split* best) noexcept nogil:
    return node.score + best.merit - node.tolerance


cdef inline Split split_of_lane(TableScan t, int lane) noexcept nogil:
    cdef Split split = no_split(t.lanes.feature[lane], t.lanes.order[lane])
    split.missing_branch, split.weight = t.lanes.missing_branch[lane], t.node.weight
    split.lane = lane if split.missing_branch == NO_MISSING else NO_LANE
    return split


cdef inline void take_best_lane(TableScan t, Split* best) noexcept nogil:
    cdef double top = t.each.best_score[0]
    cdef int lane, winner = 0
    cdef Split split
    # Lanes ascend in order, so the first that ties with the top wins.
    for lane in range(1, t.lanes.n):
        top = max(top, t.each.best_score[lane])
    if top < score_to_reach(t.node, best):
        return
    for lane in range(t.lanes.n - 1, -1, -1):
        winner = lane if t.each.best_score[lane] >= top - t.node.tolerance else winner
    split = split_of_lane(t, winner)
    split.gain = split.merit = t.each.best_score[winner] - t.node.score
    if not beats(t.node, &split, best):
        return
    best[0] = split
    if t.mapping == COMPARED:
        name_compared_cut(t, winner, best)
    else:
        name_best_slot(t, winner, best)
