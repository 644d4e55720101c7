# Part of the table scan: the cuts inside the coarse slots that may still hold the best.

cdef void refine(TableScan t, int lane, Split* best) noexcept nogil:
    """Sweep the slots of a coarse lane that may hold a cut as good as the best."""
    cdef const int32_t* key = &t.key[lane]
    cdef uint64_t* items = span(t.sweep.items.item, 0, t.node.n + 1)
    cdef int32_t low = t.each.low[lane], shift = t.each.shift[lane]
    cdef double needed = score_to_reach(t.node, best)
    cdef Py_ssize_t i, slot, end, start = 0, n = 0
    cdef bint screens = t.node.settings.n_classes and t.node.settings.formula == SQUARES
    cdef Split split = split_of_lane(t, lane)
    for slot in range(t.n_slots):
        t.live[slot] = t.bound[slot * LANES + lane] >= needed
    for i in range(t.node.n):
        items[n] = make_item(key[i * LANES], i)
        n += t.live[(key[i * LANES] - low) >> shift]
    sort_items(items, n, span(t.sweep.items.spare, 0, n))
    while start < n:
        slot, end = (<int32_t>item_key(items[start]) - low) >> shift, start + 1
        while end < n and (<int32_t>item_key(items[end]) - low) >> shift == slot:
            end += 1
        if end > start + 1 and t.bound[slot * LANES + lane] >= score_to_reach(t.node, best):
            if not screens or may_reach(t, lane, slot, items + start, end - start, best):
                sums_before(t, lane, slot)
                t.sweep.sweep(start, end, &t.node.total[0], t.node.problem.min_size, &split)
                if beats(t.node, &split, best):
                    best[0] = split
        start = end


cdef bint may_reach(
    TableScan t, int lane, Py_ssize_t slot, const uint64_t* items, Py_ssize_t n,
    const Split* best,
) noexcept nogil:
    """Whether a Gini cut among a slot's sorted items may be as good as the best.

    An entry changes one class, so the sums of squares are kept up to date in one step for any
    number of classes. Rounding builds up that way, so this only screens, with a margin.
    """
    cdef double left = 0, right = 0, w, needed = score_to_reach(t.node, best)
    cdef double* sums = span(t.sweep.left, 0, t.node.n_sums)
    cdef const double* total = &t.node.total[0]
    cdef const Entry* entry
    cdef Py_ssize_t i, c
    sums_before(t, lane, slot)
    for c in range(AMOUNTS, t.node.n_sums):
        left += sums[c] * sums[c]
        right += (total[c] - sums[c]) * (total[c] - sums[c])
    cdef double weight = sums[<int>WEIGHT], rest = t.node.weight - weight
    cdef double margin = (n + 1000) * 1e-14 * t.node.weight * t.node.weight
    for i in range(n - 1):
        entry = &t.node.entries[<uint32_t>items[i]]
        c, w = AMOUNTS + t.node.channel[entry.label], entry.weight
        left += w * (2 * sums[c] + w)
        right -= w * (2 * (total[c] - sums[c]) - w)
        sums[c] += w
        weight, rest = weight + w, rest - w
        if (left + margin) * rest + (right + margin) * weight >= needed * weight * rest:
            return True
    return False


cdef inline void sums_before(TableScan t, int lane, Py_ssize_t slot) noexcept nogil:
    """Start the sweep from the sums of a lane's earlier slots."""
    cdef double* left = span(t.sweep.left, 0, t.node.n_sums)
    cdef Py_ssize_t c, before = (slot - 1) * LANES + lane
    if slot == 0:
        set_sums(t.node, left, NULL)
        return
    left[<int>WEIGHT] = t.weight[before]
    left[<int>SIZE] = t.size[before] if t.node.problem.limited else 0.0
    if t.node.settings.n_classes:
        for c in range(t.node.n_sums - AMOUNTS):
            left[AMOUNTS + c] = t.table[slot * t.stride + c * LANES + lane]
    else:
        left[<int>AMOUNTS] = t.amount[before]
