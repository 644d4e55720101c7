# Part of the table scan: the cuts inside the coarse slots that may still hold the best.

cdef inline void refine_lanes(TableScan t, Split* best) noexcept nogil:
    """The most promising goes first, as a better cut may spare the others."""
    cdef double* bound = t.each.best_bound
    cdef int lane, first
    for lane in range(t.lanes.n):
        bound[lane] = bound[lane] if t.each.shift[lane] else -INFINITY
    while True:
        first = 0
        for lane in range(1, t.lanes.n):
            first = lane if bound[lane] > bound[first] else first
        if bound[first] == -INFINITY or bound[first] < score_to_reach(t.node, best):
            return
        refine(t, first, best)
        bound[first] = -INFINITY


cdef void refine(TableScan t, int lane, Split* best) noexcept nogil:
    """Sweep the slots of a coarse lane that may hold a cut as good as the best."""
    cdef uint64_t* items = span(t.sweep.items.item, 0, t.node.n + 1)
    cdef Py_ssize_t n = list_live(t, lane, score_to_reach(t.node, best), items)
    cdef Py_ssize_t slot, end, start = 0
    cdef bint screens = t.node.settings.n_classes and t.node.settings.formula == SQUARES
    cdef Split split = split_of_lane(t, lane)
    screens &= t.node.settings.n_outputs == 1
    sort_items(items, n, span(t.sweep.items.spare, 0, n))
    while start < n:
        slot, end = slot_of(t, lane, item_key(items[start])), start + 1
        while end < n and slot_of(t, lane, item_key(items[end])) == slot:
            end += 1
        if end > start + 1 and t.bound[slot * LANES + lane] >= score_to_reach(t.node, best):
            if not screens or may_reach(t, lane, slot, items + start, end - start, best):
                sums_before(t, lane, slot)
                t.sweep.sweep(start, end, &t.node.total[0], t.node.problem.min_size, &split)
                if beats(t.node, &split, best):
                    best[0] = split
        start = end


cdef inline Py_ssize_t list_live(
    TableScan t, int lane, double needed, uint64_t* items
) noexcept nogil:
    """Write an item for each entry in a slot whose bound is as high as needed; return how many.

    Most entries are ruled out a vector at a time, by a word with a bit for each run of slots.
    """
    cdef const int32_t* key = span(t.key, 0, (t.node.n + KEYS) * LANES) + lane
    cdef const double* bound = span(t.bound, 0, t.n_slots * LANES) + lane
    cdef uint32_t* suspects = span(t.suspects, 0, t.node.n + KEYS)
    cdef int32_t run_bits = max(bit_length(t.n_slots - 2) - 5, 0), second_key = t.each.low[lane] + 1
    cdef int32_t shift = min(t.each.shift[lane] + run_bits, 31)
    cdef Py_ssize_t i, slot, n_suspects = 0, n = 0, n_entries = t.node.n
    cdef uint32_t live_runs = 0
    cdef keys past, marks, position = load_keys(COUNTING)
    for slot in range(1, t.n_slots):  # The first has only one key.
        live_runs |= <uint32_t>(bound[slot * LANES] >= needed) << ((slot - 1) >> run_bits)
    for i from 0 <= i < n_entries by KEYS:
        past = load_every(key + i * LANES, LANES) - second_key
        marks = is_above(all_keys(n_entries), position) & is_above(past, all_keys(-1)) & 1
        marks &= all_keys(live_runs) >> (past >> shift & 31)
        n_suspects += append_marked(suspects + n_suspects, position, marks)
        position += <int32_t>KEYS
    for i in range(n_suspects):
        items[n] = make_item(key[<Py_ssize_t>suspects[i] * LANES], suspects[i])
        n += bound[slot_of(t, lane, item_key(items[n])) * LANES] >= needed
    return n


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
        for c in range(t.node.settings.n_outputs):
            left[AMOUNTS + c] = t.amount[(slot * t.node.settings.n_outputs + c) * LANES + lane]
