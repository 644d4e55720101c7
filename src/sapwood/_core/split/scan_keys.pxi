# Part of the table scan: unpacking the lanes' keys.

cdef inline int shuffled_bytes(Py_ssize_t row_bytes) noexcept nogil:
    """The reach of `load_at`."""
    return 16 if row_bytes <= 16 else 32 if row_bytes <= 32 else 0


cdef inline void read_keys(TableScan t) noexcept nogil:
    """Unpack each entry's keys, and find their range. Those of spare lanes are 0."""
    cdef int lane, reach = shuffled_bytes(t.node.problem.row_bytes)
    cdef Py_ssize_t row_bytes = t.node.problem.row_bytes
    cdef bint is_far = t.node.problem.n_rows * row_bytes > SECOND_CACHE
    is_far &= t.node.n * max(row_bytes, 32) > FIRST_CACHE
    for lane from 0 <= lane < t.lanes.n by KEYS:  # Constants give each case a loop of its own.
        if is_far and reach:
            read_lanes(t, lane, 32, True)
        elif is_far:
            read_lanes(t, lane, 0, True)
        elif reach == 16:
            read_lanes(t, lane, 16, False)
        elif reach == 32:
            read_lanes(t, lane, 32, False)
        else:
            read_lanes(t, lane, 0, False)


cdef inline void read_lanes(TableScan t, int lane, int reach, bint prefetches) noexcept nogil:
    cdef int32_t byte[KEYS]
    cdef const Entry* entry = t.node.entries
    cdef const Entry* end = entry + t.node.n
    cdef const uint8_t* packed = &t.node.problem.packed[0]
    cdef const uint8_t* row
    cdef int32_t* out = span(t.key, 0, t.node.n * LANES) + lane
    cdef keys key, low = all_keys(LAST_KEY), high = all_keys(0)
    cdef keys shifts = load_keys(t.lanes.shift + lane), masks = load_keys(t.lanes.mask + lane)
    cdef Py_ssize_t row_bytes = t.node.problem.row_bytes, first = row_bytes, last = 0
    cdef int k
    masks &= is_above(all_keys(t.lanes.n - lane), load_keys(COUNTING))
    store_keys(byte, load_keys(t.lanes.byte + lane))
    for k in range(KEYS if prefetches else 0):
        first, last = min(first, <Py_ssize_t>byte[k]), max(last, <Py_ssize_t>byte[k])
    while entry < end:
        if prefetches and end - entry > AHEAD:
            row = packed + entry[AHEAD].row * row_bytes
            prefetch(row + first)
            if not reach:
                prefetch(row + (first + last) // 2)
            prefetch(row + last)
        key = load_at(packed + entry.row * row_bytes, byte, reach) >> shifts & masks
        store_keys(out, key)
        low, high = smaller_keys(low, key), larger_keys(high, key)
        entry += 1
        out += LANES
    store_keys(t.each.low + lane, low)
    store_keys(t.each.high + lane, high)


cdef void place_missing(TableScan t) noexcept nogil:
    """Give each lane's missing values the key just under its values, or just over them."""
    cdef int32_t* key
    cdef keys own, under, missing
    cdef int32_t wanted[LANES]
    cdef int32_t branch
    cdef Py_ssize_t i, n = t.node.n
    cdef int lane
    for lane from 0 <= lane < t.lanes.n by KEYS:
        key, under = &t.key[lane], all_keys(LAST_KEY)
        for i in range(n):
            under = smaller_keys(under, (load_keys(key + i * LANES) - 1) & all_keys(LAST_KEY))
        store_keys(wanted + lane, under)
    for lane in range(LANES):
        if lane >= t.lanes.n or t.each.low[lane] != MISSING_KEY:
            t.lanes.missing_branch[lane] = NO_MISSING
        branch = t.lanes.missing_branch[lane]
        if branch == NO_MISSING:
            wanted[lane] = MISSING_KEY
        else:
            t.each.low[lane] = wanted[lane] + branch
            t.each.high[lane] += branch
            wanted[lane] = t.each.high[lane] if branch else t.each.low[lane]
    for lane from 0 <= lane < t.lanes.n by KEYS:
        key, missing = &t.key[lane], load_keys(wanted + lane)
        for i in range(n):
            own = load_keys(key + i * LANES)
            store_keys(key + i * LANES, own | missing & is_above(all_keys(MISSING_KEY + 1), own))


cdef inline void pad_keys(TableScan t, Py_ssize_t n_more) noexcept nogil:
    """For loops that take several entries at a time, add some of the highest key: it is no cut."""
    cdef int32_t* after = span(t.key, t.node.n * LANES, n_more * LANES)
    cdef Py_ssize_t i
    cdef int lane
    for lane from 0 <= lane < LANES by KEYS:
        for i in range(n_more):
            store_keys(after + i * LANES + lane, load_keys(t.each.high + lane))
