# The usual partition, in two and in place. It is built with the scan, for its keys and vectors.

cdef inline Py_ssize_t divide_by_key(
    TableScan t, const Split* split, KeyColumn column, Entry* spare, uint32_t* beside
) noexcept nogil:
    """Move the left entries to the front and the right ones to `spare`. Return how many are left,
    and write the nearest keys on either side of the cut."""
    cdef Entry* entries = t.node.entries
    cdef Entry* right
    cdef Py_ssize_t i, j, n_left = 0, n = t.node.n, n_in_vectors = n - n % KEYS
    cdef bint is_unpacked = split.lane != NO_LANE
    cdef const int32_t* unpacked = span(t.key, 0, n * LANES) + split.lane if is_unpacked else NULL
    # With 1 taken from every key, that of missing values wraps around to the top.
    cdef int32_t turn = split.missing_branch == 1, first_right = split.key - turn + 1
    # How far a key is past the cut. As an unsigned number, that wraps around too on the left.
    cdef uint32_t past, least = 0xFFFFFFFFU, most = 0
    cdef int32_t extremes[2][KEYS]
    cdef keys key, lows = all_keys(INT32_MAX), highs = all_keys(INT32_MIN)
    cdef unsigned sides
    for i from 0 <= i < n_in_vectors by KEYS:
        if is_unpacked:
            key = load_every(unpacked + i * LANES, LANES)
        else:
            key = load_by_rows(column.first, column.step, &entries[i].row)
            key = (key >> <int32_t>column.shift & <int32_t>(column.mask & LAST_KEY)) - turn
            key &= all_keys(LAST_KEY)
        key -= first_right
        sides = sign_bits(key)
        key ^= all_keys(INT32_MIN)  # for the order of unsigned numbers
        lows, highs = smaller_keys(lows, key), larger_keys(highs, key)
        for j from 0 <= j < KEYS by PAIRS:
            right = spare + i + j - n_left
            n_left += part_pairs(entries + i + j, entries + n_left, right, sides >> j)
    if n_in_vectors:
        store_keys(extremes[0], lows)
        store_keys(extremes[1], highs)
        for j in range(KEYS):
            least = min(least, <uint32_t>(extremes[0][j] ^ INT32_MIN))
            most = max(most, <uint32_t>(extremes[1][j] ^ INT32_MIN))
    for i in range(n_in_vectors, n):
        if is_unpacked:
            past = unpacked[i * LANES] - first_right
        else:
            past = ((key_at(column, entries[i].row) - turn) & LAST_KEY) - first_right
        least, most = min(least, past), max(most, past)
        n_left += part_entry(entries[i], entries + n_left, spare + i - n_left, past >> 31)
    most, least = most + first_right, least + first_right
    beside[0] = LAST_KEY if split.missing_branch == 0 and most == MISSING_KEY else most + turn
    beside[1] = LAST_KEY if least == LAST_KEY else least + turn
    return n_left


cdef inline Py_ssize_t divide_by_list(
    NodeSums node, KeyColumn column, const uint8_t* is_listed, Entry* spare
) noexcept nogil:
    """The same for a categorical split."""
    cdef Entry* entries = node.entries
    cdef Py_ssize_t i, j, n_left = 0, n = node.n
    cdef unsigned sides
    for i from 0 <= i < n - n % PAIRS by PAIRS:
        sides = 0
        for j in range(PAIRS):
            sides |= is_listed[key_at(column, entries[i + j].row)] << j
        n_left += part_pairs(entries + i, entries + n_left, spare + i - n_left, sides)
    for i in range(n - n % PAIRS, n):
        sides = is_listed[key_at(column, entries[i].row)]
        n_left += part_entry(entries[i], entries + n_left, spare + i - n_left, sides)
    return n_left


cdef inline bint part_entry(Entry entry, Entry* left, Entry* right, bint is_left) noexcept nogil:
    """It is written to both sides and counted on one, so that no jump is mispredicted."""
    left[0] = right[0] = entry
    return is_left
