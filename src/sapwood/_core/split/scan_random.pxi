# Part of the table scan: the random cuts of extra trees.

cdef void draw_cuts(TableScan t) noexcept nogil:
    """Draw each lane's threshold, and find its key."""
    cdef int32_t extent[LANES]
    cdef int32_t low, high, half, longest = 0
    cdef int lane
    for lane in range(t.lanes.n):
        low = t.each.low[lane] + (t.lanes.missing_branch[lane] == 0)
        high = t.each.high[lane] - (t.lanes.missing_branch[lane] == 1)
        t.each.cut[lane], extent[lane] = low, high - low
        longest = max(longest, extent[lane])
        if low < high:
            t.each.threshold[lane] = random_threshold(t.node, t.lanes.feature[lane], low, high)
        else:  # one value, and missing values
            t.each.cut[lane] = t.each.low[lane]
            t.each.threshold[lane] = INFINITY if t.lanes.missing_branch[lane] else -INFINITY
    if t.node.problem.single_precision:
        find_cuts(t, &t.node.problem.singles[0], extent, longest)
    else:
        find_cuts(t, &t.node.problem.doubles[0], extent, longest)
    for lane in range(t.lanes.n, LANES):
        t.each.cut[lane] = LAST_KEY


cdef inline void find_cuts(
    TableScan t, const floating* values, int32_t* extent, int32_t longest
) noexcept nogil:
    """Move each lane's cut up, by less than its extent, past the keys that take branch 0. The
    lanes search in step, so that their cache misses overlap."""
    cdef const floating* own[LANES]
    cdef int32_t* cut = t.each.cut
    cdef int32_t key, last, half
    cdef int lane, n_lanes = t.lanes.n
    cdef Py_ssize_t i
    for lane in range(n_lanes):
        own[lane] = values + t.node.problem.fields[t.lanes.feature[lane]].first_value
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
