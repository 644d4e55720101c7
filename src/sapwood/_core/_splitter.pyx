"""The best split of one node. _search.pxd has the glossary.

`SortedSweep` is the textbook search of a numeric feature: sort the entries, move them to the left
one by one, and score each cut between two values. It serves every criterion and constraint.

`Splitter` draws the features, searches each, and keeps the best. Where it can, it hands numeric
features to the table scan (split/scan.pxi), which finds the same cuts sooner. Categorical ones go
to split/categories.pyx.
"""

cimport cython
from libc.math cimport INFINITY, fabs, log
from libc.stdint cimport uint8_t, uint32_t, uint64_t

import numpy as np

from sapwood._core._criterion cimport LOGS, MEDIANS, SQUARES, Formula, rounding
from sapwood._core._search cimport (
    LAST_KEY, MISSING_KEY, NO_MISSING, WEIGHT, Field, KeyColumn, Problem, Settings, Split, key_at,
    no_split, packed_column
)
from sapwood._core.model.node cimport EVERY_BRANCH
from sapwood._core.split.categories cimport CategorySearch
from sapwood._core.split.gain_ratio cimport GainRatio
from sapwood._core.split.items cimport Items, add_item
from sapwood._core.split.medians cimport Medians
from sapwood._core.split.scanner cimport LANES, add_lane, can_scan
from sapwood._core.split.sparse cimport SparseNode
from sapwood._core.split.sums cimport (
    NodeSums, add_sums, beats, can_cut, cut_score, may_gain_in_entropy, score_of, set_sums,
    weight_floor
)
from sapwood._core.util.arrays cimport span
from sapwood._core.util.random cimport draw_next, random_bits
from sapwood._core.util.sort cimport item_key, make_item, sort_items
from sapwood._core.util.stop cimport Stop, spend, start_watch


cdef enum:
    # Ties without gain in nodes of more entries than these are settled by a finer criterion, and
    # then by any cut.
    SHORT_CHAIN = 16
    LONG_CHAIN = 64


@cython.final
cdef class SortedSweep:
    def __cinit__(self, NodeSums node, SparseNode sparse, Medians medians):
        self.node, self.items, self.medians = node, Items(node, sparse), medians
        self.left, self.known = np.empty((2, node.problem.max_sums))
        self.parts_missing = True

    cdef bint search(self, Split* best) noexcept nogil:
        """Fill in `best`, a no_split, with its feature's best cut. Return whether it varies."""
        if not self.items.load(best.feature):
            return False
        cdef Py_ssize_t i, n_missing = 0, n = self.items.n
        cdef bint tries_left = True, tries_right = True  # as the branch of missing values
        cdef int drawn
        if self.node.settings.random_cuts:
            drawn = self.items.cut_at_random(best)
            tries_left, tries_right, self.parts_missing = drawn == 0, drawn != 0, drawn < 0
        if not self.items.is_sorted:
            sort_items(span(self.items.item, 0, n), n, span(self.items.spare, 0, n))
        if self.node.problem.fields[best.feature].has_missing:
            while item_key(self.items.item[n_missing]) == MISSING_KEY:
                n_missing += 1
        if self.node.settings.fractional or not n_missing:
            self.sweep_known(n_missing, best)
            return True

        # Sweep once with the missing values after all others, and once with them before.
        cdef const double* total = &self.node.total[0]
        cdef Split other = best[0]
        if tries_right:
            for i in range(n_missing):
                self.items.item[n + i] = make_item(LAST_KEY, <uint32_t>self.items.item[i])
            best.missing_branch = 1
            set_sums(self.node, &self.left[0], NULL)
            self.sweep(n_missing, n + n_missing, total, self.node.problem.min_size, best)
        if tries_left:
            other.missing_branch, other.order = 0, other.order + 1
            set_sums(self.node, &self.left[0], NULL)
            self.sweep(0, n, total, self.node.problem.min_size, &other)
            if beats(self.node, &other, best):
                best[0] = other
        return True

    cdef void cut_anywhere(self, Split* best) noexcept nogil:
        """Move a numeric cut to a place that is random, but the same for every seed."""
        cdef Split moved = no_split(best.feature, best.order)
        cdef uint64_t stream = self.node.random
        if self.node.problem.fields[best.feature].n_categories:
            return
        self.node.settings.random_cuts, self.node.random = True, self.node.n
        self.search(&moved)
        self.node.settings.random_cuts, self.node.random, self.parts_missing = False, stream, True
        if moved.merit > -INFINITY:
            best[0] = moved

    cdef void sweep_known(self, Py_ssize_t n_missing, Split* best) noexcept nogil:
        """Judge the cuts by the known values alone. Any others will take every branch."""
        cdef double* left = &self.left[0]
        cdef double* known = &self.known[0]
        cdef double per_class, min_size = self.node.problem.min_size
        cdef Py_ssize_t i
        set_sums(self.node, left, NULL)
        for i in range(n_missing):
            add_item(self.items, left, self.items.item[i])
            best.missing_branch = EVERY_BRANCH
        set_sums(self.node, known, &self.node.total[0])
        add_sums(self.node, known, left, -1)
        if self.node.settings.mdl_correction:  # C4.5 keeps a cut off the extremes
            per_class = 0.1 * known[<int>WEIGHT] / self.node.settings.n_classes
            min_size = max(min_size, min(25.0, per_class) - 1e-6)
        set_sums(self.node, left, NULL)
        self.sweep(n_missing, self.items.n, known, min_size, best)

    cdef void sweep(
        self, Py_ssize_t start, Py_ssize_t end, const double* whole, double min_size, Split* best
    ) noexcept nogil:
        """Add some sorted items to `left` one by one, and keep in `best` any better cut between
        them. `whole` has the sums of both sides."""
        cdef const Settings* settings = &self.node.settings
        cdef Py_ssize_t i, n = end - start
        cdef const uint64_t* items = span(self.items.item, start, n)
        cdef double* left = span(self.left, 0, self.node.n_sums)
        cdef bint by_medians = settings.formula == MEDIANS
        cdef bint bounded = settings.formula == LOGS and settings.n_classes
        cdef double gain, a, b, unsplit = self.node.score
        cdef uint32_t key, next_key
        bounded &= settings.n_outputs == 1
        if whole != &self.node.total[0]:
            unsplit = score_of(self.node, whole, NULL)
        if by_medians:
            self.medians.cost_prefixes(items, n)
        if self.node.problem.is_monotone:
            best.direction = self.node.problem.monotone[best.feature]

        for i in range(1, n):  # the cut with i items on its left
            add_item(self.items, left, items[i - 1])
            key, next_key = item_key(items[i - 1]), item_key(items[i])
            if key == next_key or not can_cut(self.node, left, whole, min_size):
                continue
            if not self.parts_missing and is_beside_missing(self.node, best.feature, key, next_key):
                continue
            best.n_cuts += 1
            if by_medians:
                gain = self.medians.left_cost[n] - self.medians.left_cost[i]
                gain -= self.medians.right_cost[n - i]
            elif bounded and not may_gain_in_entropy(self.node, left, whole, best.merit):
                continue
            else:
                gain = cut_score(self.node, left, whole) - unsplit
            if gain <= best.merit + self.node.tolerance:
                continue
            if best.direction:
                if by_medians:
                    a, b = self.medians.left_median[i], self.medians.right_median[n - i]
                else:
                    a, b = branch_value(self.node, left, NULL), branch_value(self.node, whole, left)
                if not keeps_order(self.node, best.direction, a, b):
                    continue
                best.middle = min(max(a / 2 + b / 2, self.node.lower), self.node.upper)
            best.gain = best.merit = gain
            best.key, best.weight, best.left_weight = key, whole[<int>WEIGHT], left[<int>WEIGHT]


cdef inline bint is_beside_missing(
    NodeSums node, uint32_t feature, uint32_t key, uint32_t next_key
) noexcept nogil:
    return next_key == LAST_KEY or (key == MISSING_KEY and node.problem.fields[feature].has_missing)


cdef inline double branch_value(
    NodeSums node, const double* sums, const double* less
) noexcept nogil:
    """What a monotonic constraint orders: the mean, or the share of the second class."""
    cdef Py_ssize_t c = node.n_sums - 1
    cdef double amount = sums[c], weight = sums[<int>WEIGHT]
    if less != NULL:
        amount, weight = amount - less[c], weight - less[<int>WEIGHT]
    weight = max(weight, weight_floor(node))  # A light branch can vanish in that difference.
    return amount / weight + (0.0 if node.settings.n_classes else node.centre[0])


cdef inline bint keeps_order(NodeSums node, int direction, double a, double b) noexcept nogil:
    """Whether two branches' values do so, but for rounding, which their bounds then take away."""
    cdef double excess = max(direction * (a - b), node.lower - min(a, b), max(a, b) - node.upper)
    return excess <= 0.1 * rounding() * (fabs(a) + fabs(b))


@cython.final
cdef class Splitter:
    """Searches `node`, once the grower has set its entries. `table_scan` is a class of Scanner."""

    def __cinit__(self, Problem problem, table_scan, Stop stop):
        cdef Py_ssize_t feature
        self.node, self.stop, self.watch = NodeSums(problem), stop, start_watch(stop)
        self.features = np.empty(problem.n_features + LANES, np.uint32)
        if problem.is_sparse:
            self.sparse = SparseNode(self.node)
        if problem.settings.formula == MEDIANS:
            self.medians = Medians(self.node, stop)
        self.sweep = SortedSweep(self.node, self.sparse, self.medians)
        self.scanner = table_scan(self.node, self.sweep)
        self.n_lanes = np.empty(problem.n_features, np.uint8)
        for feature in range(problem.n_features):
            self.n_lanes[feature] = count_lanes(problem, feature)
        if problem.max_categories:
            self.categories = CategorySearch(self.node, self.medians)
        if problem.settings.gain_ratio:
            self.gain_ratio = GainRatio(self.node, self.categories)

    cdef bint summarise(self) noexcept nogil:
        """Find the node's sums, value and cost. Return whether its targets differ."""
        cdef bint mixed = self.node.summarise()
        if mixed and self.medians is not None:
            self.medians.summarise()
        if self.node.settings.c45:
            self.node.tolerance = 1e-6 * self.node.weight * log(2)
        return mixed

    cdef int find_split(self, Split* best) except -1 nogil:
        """Where no cut gains anything, all tie, and the lowest would win: node after node would
        shed one row. Absolute error is so blind where most targets are equal, and Gini where one
        class outweighs the others a million times. A finer criterion then settles the tie or, if
        that is blind too, any cut serves."""
        cdef Formula formula = self.node.settings.formula
        cdef uint64_t first_draw = self.node.random
        self.search_features(best)
        if not is_blind(self.node, best):
            return 0
        if formula == MEDIANS or (formula == SQUARES and self.node.settings.n_classes):
            self.node.settings.formula = SQUARES if formula == MEDIANS else LOGS
            self.node.random = first_draw
            self.node.summarise()
            self.search_features(best)
        if self.node.n > LONG_CHAIN and is_blind(self.node, best):
            self.sweep.cut_anywhere(best)
        self.node.settings.formula = formula
        self.summarise()
        best.gain = 0
        if formula == MEDIANS:  # The node's median is one of both branches too.
            best.middle = min(max(self.node.value[0], self.node.lower), self.node.upper)
        return 0

    cdef int search_features(self, Split* best) except -1 nogil:
        """Constant features do not count towards max_features, and more are drawn while none has
        given a split."""
        cdef const Settings* settings = &self.node.settings
        cdef const Field* fields = &self.node.problem.fields[0]
        cdef uint32_t* features = span(self.features, 0, self.node.problem.n_features + LANES)
        cdef const uint8_t* n_lanes = span(self.n_lanes, 0, self.node.problem.n_features)
        cdef Py_ssize_t n_listed, order, n_drawn = 0, n_searched = 0, wanted = settings.max_features
        cdef bint is_pair = self.node.n == 2, shuffles = settings.shuffle
        cdef Split* rival = best  # what a feature's split must beat
        cdef uint32_t feature
        if self.sparse is not None:
            n_listed = self.sparse.list_features(features)
        else:
            n_listed = self.node.n_varying = self.scanner.list_varying(features)
            if is_pair and not settings.gain_ratio:
                wanted = 1  # every split of two entries is the same
        spend(&self.watch, self.node.n + self.node.problem.n_features // 8)
        best[0] = no_split(0, 0)
        while n_drawn < n_listed and best.merit == -INFINITY:
            while n_drawn < n_listed and n_searched < wanted:
                if shuffles:
                    draw_next(&self.node.random, features, n_drawn, n_listed)
                feature = features[n_drawn]
                n_drawn += 1
                # Two orders for each feature: one for each side that its missing values can take.
                order = 2 * (n_drawn if shuffles else feature)
                if n_lanes[feature] == 1 and not is_pair:
                    if add_lane(&self.scanner.lanes, &fields[feature], feature, order, NO_MISSING):
                        self.scan_lanes(best)
                    n_searched += 1
                elif n_lanes[feature]:
                    self.queue_for_scan(feature, order, best)
                    n_searched += 1
                else:
                    if settings.gain_ratio:
                        rival = &self.gain_ratio.candidates[n_searched]
                        rival[0] = no_split(feature, 0)
                        self.gain_ratio.streams[n_searched] = self.node.random
                    if shuffles and self.sparse is not None:
                        self.sparse.look_ahead(features, n_drawn, n_listed)
                    n_searched += self.try_feature(feature, order, rival)
            if self.scanner.lanes.n:
                self.scan_lanes(best)
            if settings.gain_ratio:
                self.gain_ratio.choose(n_searched, best)
            wanted += settings.max_features
        if self.stop.is_set:  # a search may have given up
            self.stop.check()
        return 0

    cdef int try_feature(self, uint32_t feature, Py_ssize_t order, Split* best) except -1 nogil:
        """Offer the feature's best split to `best`. Return 1 if it varies."""
        cdef const Field* field = &self.node.problem.fields[feature]
        cdef Split split = no_split(feature, order)
        spend(&self.watch, self.node.n * self.node.n_sums if self.sparse is None else 256)
        if field.n_categories:
            self.categories.search(&split)
        elif not self.sweep.search(&split):
            return 0
        elif self.node.settings.mdl_correction and split.n_cuts:
            # Release 8 charges a cut the information that it takes to name it.
            split.gain -= log(split.n_cuts)
            split.merit = split.gain if split.gain > self.node.tolerance else -INFINITY
        if beats(self.node, &split, best):
            best[0] = split
            if field.n_categories:
                self.categories.keep_listed(best)
        return 1

    cdef int queue_for_scan(self, uint32_t feature, Py_ssize_t order, Split* best) except -1 nogil:
        """A feature takes a lane for each branch that its missing values may take."""
        cdef const Field* field = &self.node.problem.fields[feature]
        cdef bint is_random = self.node.settings.random_cuts
        cdef int branch = 1 if field.has_missing else NO_MISSING
        cdef Split split
        if self.node.n == 2 and not (field.has_missing or is_random or self.node.problem.limited):
            split = split_pair(self.node, feature, order)
            if beats(self.node, &split, best):
                best[0] = split
            return 0
        if field.has_missing and is_random:
            branch = random_bits(&self.node.random) & 1
        if add_lane(&self.scanner.lanes, field, feature, order, branch):
            self.scan_lanes(best)
        if field.has_missing and not is_random:
            if add_lane(&self.scanner.lanes, field, feature, order + 1, 0):
                self.scan_lanes(best)
        return 0

    cdef inline int scan_lanes(self, Split* best) except -1 nogil:
        self.scanner.scan(best)
        return spend(&self.watch, (self.node.n + 32) * (1 + self.node.n_sums // 16))


cdef inline uint8_t count_lanes(Problem problem, Py_ssize_t feature) noexcept nogil:
    """How many lanes of the table scan a feature takes, or 0 if it is searched on its own."""
    cdef const Field* field = &problem.fields[feature]
    if problem.is_sparse or field.n_categories or not can_scan(&problem.settings):
        return 0
    if problem.is_monotone and problem.monotone[feature]:
        return 0
    return 2 * (not problem.settings.fractional) if field.has_missing else 1


cdef inline bint is_blind(NodeSums node, const Split* best) noexcept nogil:
    """Whether the best gain is a tie with none, in a node large enough for that to cost time."""
    if node.n <= SHORT_CHAIN or best.merit == -INFINITY:
        return False
    if node.settings.random_cuts or node.settings.gain_ratio or node.settings.c45:
        return False
    return best.gain <= (rounding() * node.weight if node.settings.n_classes else node.tolerance)


cdef inline Split split_pair(NodeSums node, uint32_t feature, Py_ssize_t order) noexcept nogil:
    """Two entries have one cut, which leaves no cost."""
    cdef KeyColumn column = packed_column(node.problem, feature)
    cdef uint32_t first = key_at(column, node.entries[0].row)
    cdef uint32_t second = key_at(column, node.entries[1].row)
    cdef Split split = no_split(feature, order)
    split.gain = split.merit = node.cost
    split.key, split.left_weight = min(first, second), node.entries[second < first].weight
    split.weight = node.weight
    return split
