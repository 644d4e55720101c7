# Part of the table scan: the cuts inside the coarse slots that may still hold the best.

cdef void refine(Search* s, Scan* t, const Lane* lanes, int lane, Split* best) noexcept nogil:
    """Sweep the slots of a coarse lane that may hold a cut as good as the best."""
    cdef const int32_t* key = t.key + lane
    cdef uint64_t* items = s.items
    cdef int32_t low = t.low[lane], shift = t.shift[lane]
    cdef double needed = score_to_reach(s, best)
    cdef Py_ssize_t i, slot, end, start = 0, n = 0
    cdef bint screens = s.n_classes and s.settings.formula != LOGS
    cdef Split split = split_of_lane(s, t, lanes, lane)
    for slot in range(t.n_slots):
        t.live[slot] = t.bound[slot * LANES + lane] >= needed
    for i in range(s.n):
        items[n] = make_item(key[i * LANES], i)
        n += t.live[(key[i * LANES] - low) >> shift]
    sort_items(items, n, s.spare)
    while start < n:
        slot, end = (<int32_t>item_key(items[start]) - low) >> shift, start + 1
        while end < n and (<int32_t>item_key(items[end]) - low) >> shift == slot:
            end += 1
        if end > start + 1 and t.bound[slot * LANES + lane] >= score_to_reach(s, best):
            if not screens or may_reach(s, t, lane, slot, items + start, end - start, best):
                sums_before(s, t, lane, slot)
                sweep(s, items + start, end - start, s.total, &split)
                if beats(s, &split, best):
                    best[0] = split
        start = end


cdef bint may_reach(
    Search* s, const Scan* t, int lane, Py_ssize_t slot, const uint64_t* items, Py_ssize_t n,
    const Split* best,
) noexcept nogil:
    """Whether a Gini cut among a slot's sorted items may be as good as the best.

    An entry changes one class, so the sums of squares are kept up to date in one step for any
    number of classes. Rounding builds up that way, so this only screens, with a margin.
    """
    cdef double left = 0, right = 0, w, needed = score_to_reach(s, best)
    cdef const Entry* entry
    cdef Py_ssize_t i, c
    sums_before(s, t, lane, slot)
    for c in range(AMOUNTS, s.n_sums):
        left += s.left[c] * s.left[c]
        right += (s.total[c] - s.left[c]) * (s.total[c] - s.left[c])
    cdef double weight = s.left[<int>WEIGHT], rest = s.total[<int>WEIGHT] - weight
    cdef double margin = (n + 1000) * 1e-14 * s.total[<int>WEIGHT] * s.total[<int>WEIGHT]
    for i in range(n - 1):
        entry = &s.entries[<uint32_t>items[i]]
        c, w = AMOUNTS + s.channel[entry.label], entry.weight
        left += w * (2 * s.left[c] + w)
        right -= w * (2 * (s.total[c] - s.left[c]) - w)
        s.left[c] += w
        weight, rest = weight + w, rest - w
        if (left + margin) * rest + (right + margin) * weight >= needed * weight * rest:
            return True
    return False


cdef inline void sums_before(Search* s, const Scan* t, int lane, Py_ssize_t slot) noexcept nogil:
    """Set s.left to the sums of a lane's earlier slots."""
    cdef Py_ssize_t c
    if slot == 0:
        memset(s.left, 0, s.n_sums * sizeof(double))
        return
    s.left[<int>WEIGHT] = t.weight[(slot - 1) * LANES + lane]
    s.left[<int>SIZE] = t.size[(slot - 1) * LANES + lane] if s.limited else 0.0
    for c in range(s.n_sums - AMOUNTS):
        s.left[AMOUNTS + c] = t.amounts[(slot - 1) * t.amount_stride + c * LANES + lane]
