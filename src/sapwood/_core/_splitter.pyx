"""The best split of one node: draw features, search each in the way that suits it, and choose.

_search.pxd has the glossary. A numeric feature goes to the table scan (_scan.pxi) or to the sorted
sweep (_sweep.pyx), and a categorical one to _categories.pyx.
"""

cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport uint32_t, uint64_t, uintptr_t

import os
from importlib import import_module
from importlib.util import find_spec

from sapwood._core._criterion cimport MEDIANS, rounding
from sapwood._core._search cimport (
    AMOUNTS, MULTIWAY_SHAPE, WEIGHT, Field, KeyColumn, Search, Split, Terms, key_at, packed_column
)
from sapwood._core.split.categories cimport keep_listed, prepare_categories, search_categories
from sapwood._core.split.kernels cimport LANES, Kernels
from sapwood._core.split.medians cimport prepare_medians
from sapwood._core.split.sparse cimport list_sparse_features, prepare_sparse
from sapwood._core.split.sums cimport beats, log_term, no_split
from sapwood._core.split.sweep cimport search_sorted
from sapwood._core.util.arena cimport Arena
from sapwood._core.util.random cimport draw_next, random_bits
from sapwood._core.util.stop cimport Stop
from sapwood._core.util.vector cimport vector_level


cdef enum:
    WORK_BETWEEN_CHECKS = 1 << 21  # in visits to an entry: some milliseconds

# The builds of the table scan that this processor runs, the fastest last.
SCAN_BUILDS = [
    name for name in ["scan", "scan_avx2", "scan_avx512"][:1 + vector_level()]
    if find_spec(f"sapwood._core.split.{name}")
]
cdef Kernels chosen_kernels


def use_scan_build(name):
    global chosen_kernels
    chosen_kernels = (<Kernels*><uintptr_t>import_module(f"sapwood._core.split.{name}").KERNELS)[0]


use_scan_build(SCAN_BUILDS[0 if os.environ.get("SAPWOOD_PORTABLE") else len(SCAN_BUILDS) - 1])


@cython.final
cdef class Splitter:
    cdef int prepare(self, Stop stop) except -1:
        """Make room, once the fields of `search` that describe the data and settings are set."""
        cdef Search* s = &self.search
        cdef Py_ssize_t n = s.table.n_rows, p = s.table.n_features
        cdef Py_ssize_t n_sums = AMOUNTS + max(s.n_classes, s.n_outputs)
        cdef Arena arena = Arena()
        self.arena, self.stop, self.kernels = arena, stop, chosen_kernels
        s.stop = <void*>stop
        self.features = <uint32_t*>arena.take((p + 1) * sizeof(uint32_t))
        s.items = <uint64_t*>arena.take((2 * n + 2) * 8)
        s.spare = <uint64_t*>arena.take((n + 1) * 8)
        s.total = <double*>arena.take(6 * n_sums * sizeof(double))
        s.left, s.whole, s.rest = s.total + n_sums, s.total + 2 * n_sums, s.total + 3 * n_sums
        s.value, s.centre = s.total + 4 * n_sums, s.total + 5 * n_sums
        s.channel = <uint32_t*>arena.take(2 * n_sums * sizeof(uint32_t))
        s.class_of = s.channel + n_sums
        if not s.n_classes:
            s.terms = <Terms*>arena.take((n + n % 2) * sizeof(Terms))
        if s.settings.gain_ratio:
            self.candidates = <Split*>arena.take(p * sizeof(Split))
            self.streams = <uint64_t*>arena.take(p * sizeof(uint64_t))
        if s.settings.formula == MEDIANS:
            prepare_medians(s, arena)
        if s.table.packed == NULL:
            prepare_sparse(s, arena)
        else:
            prepare_categories(s, arena)
            s.scan = arena.take(self.kernels.room_needed(s))
        self.can_scan = (
            s.table.packed != NULL and s.n_outputs == 1 and s.settings.formula != MEDIANS
            and not s.settings.gain_ratio and not s.settings.c45 and s.settings.max_slots > 0
        )
        return 0

    cdef int find_split(self, Split* best) except -1 nogil:
        """Search the node that `search` summarises. Constant features do not count towards
        max_features, and more are drawn while none has given a split."""
        cdef Search* s = &self.search
        cdef Py_ssize_t n_listed, n_drawn = 0, n_searched = 0, wanted = s.settings.max_features
        cdef uint32_t feature
        if s.table.packed != NULL:
            n_listed = s.n_varying = self.kernels.list_varying(s, self.features)
        else:
            n_listed = list_sparse_features(s, self.features)
        self.spend(s.n + s.table.n_features // 8)
        if s.n == 2 and s.table.packed != NULL and not s.settings.gain_ratio:
            wanted = 1  # every split of two entries is the same
        best[0] = no_split(0, 0)
        while n_drawn < n_listed and best.merit == -INFINITY:
            while n_drawn < n_listed and n_searched < wanted:
                if s.settings.shuffle:
                    feature = draw_next(&s.random, self.features, n_drawn, n_listed)
                else:
                    feature = self.features[n_drawn]
                n_drawn += 1
                if s.settings.gain_ratio:
                    self.candidates[n_searched] = no_split(feature, 0)
                    self.streams[n_searched] = s.random
                # Two orders for each feature: one for each side that its missing values can take.
                n_searched += self.try_feature(
                    feature, 2 * (n_drawn if s.settings.shuffle else feature),
                    &self.candidates[n_searched] if s.settings.gain_ratio else best,
                )
            self.scan_lanes(best)
            if s.settings.gain_ratio:
                self.choose_by_ratio(n_searched, best)
            wanted += s.settings.max_features
        if self.stop.is_set:  # a search may have given up
            self.stop.check()
        return 0

    cdef int try_feature(self, uint32_t feature, Py_ssize_t order, Split* best) except -1 nogil:
        """Offer the feature's best split to `best`, now or with its lanes. 1 if it varies."""
        cdef Search* s = &self.search
        cdef const Field* field = &s.table.fields[feature]
        cdef Split split
        if (
            self.can_scan and not field.n_categories
            and not (field.has_missing and s.settings.fractional)
            and not (s.monotone != NULL and s.monotone[feature])
        ):
            if s.n == 2 and not (field.has_missing or s.limited or s.settings.random_cuts):
                split = split_pair(s, feature, order)
                if beats(s, &split, best):
                    best[0] = split
                return 1
            if field.has_missing and s.settings.random_cuts:
                return self.add_lane(feature, order, random_bits(&s.random) & 1, best)
            self.add_lane(feature, order, 1, best)
            return self.add_lane(feature, order + 1, 0, best) if field.has_missing else 1

        self.spend(s.n * s.n_sums if s.table.packed != NULL else 256)
        split = no_split(feature, order)
        if field.n_categories:
            search_categories(s, &split)
        elif not search_sorted(s, &split):
            return 0
        elif s.settings.mdl_correction and split.n_cuts:
            # Release 8 charges a cut the information that it takes to name it.
            split.gain -= log(split.n_cuts)
            split.merit = split.gain if split.gain > s.tolerance else -INFINITY
        if beats(s, &split, best):
            best[0] = split
            if field.n_categories:
                keep_listed(s, best)
        return 1

    cdef int add_lane(
        self, uint32_t feature, Py_ssize_t order, int missing_branch, Split* best
    ) except -1 nogil:
        self.lanes[self.n_lanes].feature = feature
        self.lanes[self.n_lanes].order = order
        self.lanes[self.n_lanes].missing_branch = missing_branch
        self.n_lanes += 1
        if self.n_lanes == LANES:
            self.scan_lanes(best)
        return 1

    cdef int scan_lanes(self, Split* best) except -1 nogil:
        cdef int n_lanes = self.n_lanes
        if n_lanes:
            self.n_lanes = 0
            self.kernels.scan(&self.search, self.lanes, n_lanes, best)
            self.spend((self.search.n + 32) * (1 + self.search.n_sums // 16))
        return 0

    cdef int spend(self, Py_ssize_t work) except -1 nogil:
        self.work += work
        if self.work > WORK_BETWEEN_CHECKS:
            self.work = 0
            self.stop.check()
        return 0

    cdef void choose_by_ratio(self, Py_ssize_t n, Split* best) noexcept nogil:
        """C4.5's rule: the best gain ratio among the splits of at least average gain."""
        cdef Search* s = &self.search
        cdef Split* split
        cdef double ratio, gains = 0, best_ratio = 0 if s.settings.c45 else -INFINITY
        cdef double tie = 1e-6 if s.settings.c45 else 1000 * rounding()
        cdef double slack = 1e-3 * s.total[<int>WEIGHT] * log(2) if s.settings.c45 else s.tolerance
        cdef Py_ssize_t i, winner = 0, n_averaged = 0
        for i in range(n):
            split = &self.candidates[i]
            if split.merit > -INFINITY and (
                self.all_have_many_categories or not has_many_categories(s, split.feature)
            ):
                gains += split.merit
                n_averaged += 1
        for i in range(n if n_averaged else 0):
            split = &self.candidates[i]
            if split.merit < gains / n_averaged - slack:
                continue
            ratio = split.merit / max(split_information(s, split), s.tolerance)
            if ratio > best_ratio + tie or (ratio >= best_ratio - tie and split.order < best.order):
                best_ratio, best[0], winner = ratio, split[0], i
        if best.n_listed:  # s.listed holds the keys of a later feature
            search_again(s, best, self.streams[winner])


cdef inline Split split_pair(const Search* s, uint32_t feature, Py_ssize_t order) noexcept nogil:
    """Two entries have one cut, which leaves no cost."""
    cdef KeyColumn column = packed_column(&s.table, feature)
    cdef uint32_t first = key_at(column, s.entries[0].row)
    cdef uint32_t second = key_at(column, s.entries[1].row)
    cdef Split split = no_split(feature, order)
    split.gain = split.merit = s.cost
    split.key, split.left_weight = min(first, second), s.entries[second < first].weight
    split.weight = s.total[<int>WEIGHT]
    return split


cdef bint has_many_categories(const Search* s, uint32_t feature) noexcept nogil:
    """Whether C4.5 leaves the feature's gain out of the average."""
    return s.settings.c45 and s.table.fields[feature].n_categories >= 0.3 * s.root_weight - 1e-6 > 0


cdef double split_information(const Search* s, const Split* split) noexcept nogil:
    """The cost of telling the branches apart, with the missing values that take them all as one
    more."""
    cdef double weight = s.total[<int>WEIGHT], known = split.information
    if not (s.table.fields[split.feature].n_categories and s.settings.shape == MULTIWAY_SHAPE):
        known = -log_term(split.left_weight, weight)
        known -= log_term(split.weight - split.left_weight, weight)
    return known - log_term(weight - split.weight, weight)


cdef void search_again(Search* s, Split* split, uint64_t stream) noexcept nogil:
    """With the stream that the first search had, a random subset is the same one."""
    split[0] = no_split(split.feature, split.order)
    s.random, stream = stream, s.random
    search_categories(s, split)
    s.random = stream
    keep_listed(s, split)
