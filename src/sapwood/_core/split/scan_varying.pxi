# Part of the table scan: which features vary in a node, from its packed rows.

cdef int locate_features(TableScan t) except -1:
    cdef Py_ssize_t feature, n_features = t.node.problem.n_features
    cdef Field field
    t.differs = np.empty(t.node.problem.row_bytes + 64, np.uint8)
    t.feature_byte, t.feature_bits = np.zeros((2, n_features + KEYS), np.int32)
    for feature in range(n_features):
        field = t.node.problem.fields[feature]
        t.feature_byte[feature], t.feature_bits[feature] = field.byte, field.mask << field.shift
    return 0


cdef inline Py_ssize_t list_varying(TableScan t, uint32_t* features) noexcept nogil:
    """A feature varies if any of its bits differs from the first row."""
    cdef Py_ssize_t n_varying, start = 0, end = min(t.node.n, 16)
    while True:
        mark_differences(t, start, end)
        n_varying = list_marked(t, features)
        if end == t.node.n or n_varying == t.node.n_varying:
            return n_varying
        start, end = end, min(t.node.n, 16 * end)


cdef inline void mark_differences(TableScan t, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    """Long rows are taken a few at a time, to stay in cache from one vector to the next."""
    cdef const Entry* entries = t.node.entries
    cdef const uint8_t* packed = &t.node.problem.packed[0]
    cdef Py_ssize_t i, byte, stop, row_bytes = t.node.problem.row_bytes, size = sizeof(key_rows)
    cdef uint8_t* differs = span(t.differs, 0, row_bytes + size)
    cdef key_rows first, marks
    cdef keys short_first, short_marks
    if row_bytes <= <Py_ssize_t>sizeof(keys):
        short_first = load_keys(packed + entries[0].row * row_bytes)
        short_marks = load_keys(differs) if start else all_keys(0)
        for i in range(start, end):
            short_marks |= load_keys(packed + entries[i].row * row_bytes) ^ short_first
        store_keys(differs, short_marks)
        return
    while start < end:
        stop = min(start + 16, end)
        for byte from 0 <= byte < row_bytes by size:
            first = load_key_rows(packed + entries[0].row * row_bytes + byte)
            marks = load_key_rows(differs + byte) if start else first ^ first
            for i in range(start, stop):
                marks |= load_key_rows(packed + entries[i].row * row_bytes + byte) ^ first
            store_key_rows(differs + byte, marks)
        start = stop


cdef inline Py_ssize_t list_marked(TableScan t, uint32_t* features) noexcept nogil:
    cdef Py_ssize_t feature, n = 0, n_features = t.node.problem.n_features
    cdef const int32_t* byte = span(t.feature_byte, 0, n_features + KEYS)
    cdef const int32_t* bits = span(t.feature_bits, 0, n_features + KEYS)
    cdef const uint8_t* differs = &t.differs[0]
    cdef int reach = shuffled_bytes(t.node.problem.row_bytes)
    cdef keys marks
    for feature from 0 <= feature < n_features by KEYS:
        marks = load_at(differs, byte + feature, reach) & load_keys(bits + feature)
        n += append_marked(features + n, load_keys(COUNTING) + <int32_t>feature, marks)
    return n
