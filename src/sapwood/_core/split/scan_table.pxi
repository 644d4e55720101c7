# Part of the table scan: mapping keys to slots, and adding each entry to its slot in every lane.

cdef int make_table(TableScan t) except -1:
    cdef const Settings* settings = &t.node.settings
    cdef Py_ssize_t width = settings.n_classes + 1 if settings.n_classes else count_terms(settings)
    cdef Py_ssize_t least = max(settings.min_slots, settings.count_limit, settings.compare_limit)
    cdef Py_ssize_t most = min(max(least, settings.max_slots), <Py_ssize_t>MAX_SLOTS) + PADDING
    cdef Py_ssize_t size = LANES * (max(<Py_ssize_t>TABLE_LINES, least * width) + 2 * width)
    t.table, t.length = aligned_empty(size, np.float64), np.empty(width)
    t.bound, t.weight, t.size = aligned_empty(3 * LANES * most, np.float64).reshape(3, -1)
    if settings.n_classes:
        t.counts = aligned_empty(size, np.int32)
    else:
        t.amount = aligned_empty(LANES * most * settings.n_outputs, np.float64)
        t.outputs = np.zeros(TILE * width)
    return 0


cdef inline void fill_table(TableScan t) noexcept nogil:
    cdef Py_ssize_t start, n = t.node.n
    pad_keys(t, PADDING)
    choose_slots(t)
    clear_slots(t)
    for start from 0 <= start < n by TILE:
        map_tile(t, start, min(<Py_ssize_t>TILE, n - start))
        add_tile(t, start, min(<Py_ssize_t>TILE, n - start))


cdef inline Py_ssize_t count_terms(const Settings* settings) noexcept nogil:
    """Of a regression's cell: the Terms, then the other outputs' amounts, in fours."""
    return (settings.n_outputs + 6) // 4 * 4


cdef inline void choose_slots(TableScan t) noexcept nogil:
    cdef const Settings* settings = &t.node.settings
    cdef Py_ssize_t n = t.node.n, width = count_terms(settings), limit, extent = 0
    cdef bint is_small = n <= min(settings.count_limit, <Py_ssize_t>TILE)
    cdef int lane
    if settings.n_classes:
        width = t.node.n_sums - AMOUNTS + t.node.problem.limited
    for lane in range(t.lanes.n):
        extent = max(extent, <Py_ssize_t>(t.each.high[lane] - t.each.low[lane]))
    if is_small and extent >= n:
        t.mapping, t.n_slots = COUNTED, n
    else:
        limit = n
        if not is_small:
            limit = min(n // 3, settings.max_slots // min(width, 4), TABLE_LINES // width)
        limit = min(max(limit, settings.min_slots), <Py_ssize_t>MAX_SLOTS)
        t.mapping, t.coarse = SHIFTED, extent >= limit
        t.n_slots = shift_keys(t, limit) if t.coarse else extent + 1
    if not t.coarse:
        memset(t.each.shift, 0, sizeof(t.each.shift))
    if not settings.n_classes and settings.n_outputs == 1:
        width = 4 if t.coarse or t.node.problem.limited else 2  # or only the weight and the amount
    t.stride = LANES * width


cdef inline Py_ssize_t shift_keys(TableScan t, Py_ssize_t limit) noexcept nogil:
    """Give each lane the least shift that needs only so many slots, or one more. Return how many.

    The lowest key, often a very common one such as zero's, has that one to itself.
    """
    cdef Py_ssize_t extent, n_slots = 0
    cdef int lane, shift
    for lane in range(LANES):
        extent = t.each.high[lane] - t.each.low[lane] if lane < t.lanes.n else 0
        shift = max(0, bit_length(extent) - bit_length(limit))
        shift += extent >> shift >= limit
        t.each.shift[lane] = shift
        n_slots = max(n_slots, ((extent - 1) >> shift) + 2)
    return n_slots


cdef inline void clear_slots(TableScan t) noexcept nogil:
    cdef Py_ssize_t size = t.n_slots * t.stride
    t.counting = t.node.settings.n_classes and t.node.problem.whole_weights
    if t.counting:
        memset(span(t.counts, 0, size), 0, size * sizeof(int32_t))
        size = 0
    memset(span(t.table, 0, t.stride + size), 0, (t.stride + size) * sizeof(double))


cdef inline Py_ssize_t slot_of(TableScan t, int lane, int32_t key) noexcept nogil:
    return ((key - t.each.low[lane] - 1) >> t.each.shift[lane]) + 1


cdef inline void map_tile(TableScan t, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    cdef const int32_t* key
    cdef int32_t* place
    cdef key_rows own[CUTS]
    cdef key_rows count[CUTS]
    cdef key_rows other, low, shift
    cdef int32_t stride = <int32_t>t.stride
    cdef Py_ssize_t i, j
    cdef int lane, k
    for lane from 0 <= lane < t.lanes.n by KEYS:
        key, place = &t.key[start * LANES + lane], t.each.place + lane
        if t.mapping == SHIFTED:
            low, shift = repeat_row(t.each.low + lane), repeat_row(t.each.shift + lane)
            low += 1
            for i from 0 <= i < n by KEY_ROWS:
                other = load_key_rows(key + i * LANES)
                store_key_rows(place + i * LANES, (((other - low) >> shift) + 1) * stride)
            continue
        for i from 0 <= i < n by CUTS * KEY_ROWS:
            for k in range(CUTS):
                own[k] = load_key_rows(key + (i + k * KEY_ROWS) * LANES)
                count[k] = own[k] ^ own[k]
            for j in range(n):
                other = repeat_row(key + j * LANES)
                for k in range(CUTS):
                    count[k] = count_above(count[k], own[k], other)
            for k in range(CUTS):
                store_key_rows(place + (i + k * KEY_ROWS) * LANES, count[k] * stride)


cdef inline void add_tile(TableScan t, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    cdef double* table = span(t.table, t.stride, t.n_slots * t.stride)
    if t.counting:
        add_classes(t, span(t.counts, 0, t.n_slots * t.stride), start, n)
    elif t.node.settings.n_classes:
        add_classes(t, table, start, n)
    elif t.node.settings.n_outputs > 1:
        add_targets(t, table, write_outputs(t, start, n), n, t.stride // LANES, t.stride // LANES)
    elif t.stride == 2 * LANES:
        add_targets(t, table, &t.node.terms[start].weight, n, 4, 2)
    else:
        add_targets(t, table, &t.node.terms[start].weight, n, 4, 4)


cdef inline void add_targets(
    TableScan t, double* table, const double* terms, Py_ssize_t n, Py_ssize_t step, Py_ssize_t width
) noexcept nogil:
    """Add the first `width` of each entry's `step` terms to its cell in each lane."""
    cdef const int32_t* place
    cdef const double* own
    cdef double* cell
    cdef Py_ssize_t i, first, n_own = min(width, 4)
    cdef int lane, n_lanes = t.lanes.n
    for first from 0 <= first < width by 4:
        place = t.each.place
        for i in range(n):
            own = terms + i * step + first
            for lane in range(LANES):
                cell = table + first + lane * width + <uint32_t>place[lane]
                add_doubles(cell, own, n_own)
                if lane + 1 == n_lanes:
                    break
            place += LANES


cdef const double* write_outputs(TableScan t, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    """The Terms of each entry of a tile, and after them its amounts in the other outputs."""
    cdef Py_ssize_t i, j, width = t.stride // LANES, n_outputs = t.node.settings.n_outputs
    cdef double* outputs = span(t.outputs, 0, n * width)
    cdef const double* centre = span(t.node.centre, 0, n_outputs)
    cdef const double* targets
    cdef const Entry* entry
    cdef double* amounts
    cdef double target, score
    for i in range(n):
        entry, amounts, score = &t.node.entries[start + i], outputs + i * width + 3, 0
        targets = &t.node.problem.targets[entry.row, 0]
        for j in range(n_outputs):
            target = targets[j] - centre[j]
            amounts[j] = entry.weight * target
            score += amounts[j] * target
        (<Terms*>(outputs + i * width))[0] = Terms(
            entry.weight, amounts[0], size_of(t.node, entry), score
        )
    return outputs


ctypedef fused Count:
    int32_t
    double


cdef inline void add_classes(
    TableScan t, Count* table, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    cdef const Entry* entries = t.node.entries + start
    cdef const uint32_t* channel = &t.node.channel[0]
    cdef const int32_t* place = t.each.place
    cdef Count* lanes
    cdef Count weight
    cdef Py_ssize_t i, j
    cdef int n_lanes = t.lanes.n
    if t.node.settings.n_outputs == 1:
        for i in range(n):
            lanes, weight = table + channel[entries[i].label] * LANES, <Count>entries[i].weight
            add_to_lanes(lanes, place + i * LANES, weight, n_lanes)
    else:
        for i in range(n):
            for j in range(t.node.settings.n_outputs):
                lanes = table + t.node.problem.labels[entries[i].row, j] * LANES
                add_to_lanes(lanes, place + i * LANES, <Count>entries[i].weight, n_lanes)
    if t.node.problem.limited:
        lanes = table + t.stride - LANES
        for i in range(n):
            add_to_lanes(lanes, place + i * LANES, <Count>size_of(t.node, &entries[i]), n_lanes)


cdef inline void add_to_lanes(
    Count* lanes, const int32_t* place, Count weight, int n_lanes
) noexcept nogil:
    cdef int lane
    for lane in range(LANES):  # a fixed count, so that the loop is unrolled
        (lanes + lane)[<uint32_t>place[lane]] += weight
        if lane + 1 == n_lanes:
            break


cdef inline void name_best_slot(TableScan t, int lane, Split* split) noexcept nogil:
    cdef Py_ssize_t i, slot = <Py_ssize_t>t.each.best_slot[lane]
    cdef int32_t key = 0
    if t.mapping == SHIFTED:
        key = t.each.low[lane] + <int32_t>(slot << t.each.shift[lane])
    else:
        for i from lane <= i < t.node.n * LANES by LANES:
            key |= t.key[i] * (t.each.place[i] == slot * t.stride)
    split.key, split.left_weight = key, t.weight[slot * LANES + lane]
