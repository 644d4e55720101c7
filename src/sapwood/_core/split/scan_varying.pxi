# Part of the table scan: which features vary in a node, from its packed rows.

cdef Py_ssize_t list_varying(TableScan t, uint32_t* features) noexcept nogil:
    """A feature varies if any of its bits differs from the first row."""
    cdef uint8_t* differs = span(t.differs, 0, t.node.problem.row_bytes + 64)
    cdef Py_ssize_t n_varying, start = 0, end = min(t.node.n, 16)
    memset(differs, 0, t.node.problem.row_bytes + 64)
    while True:
        while start < end:
            mark_differences(t.node, start, min(start + 16, end), differs)
            start += 16
        n_varying = list_marked(t.node, differs, features)
        if end == t.node.n or n_varying == t.node.n_varying:
            return n_varying
        end = min(t.node.n, 16 * end)


cdef inline void mark_differences(
    NodeSums node, Py_ssize_t start, Py_ssize_t end, uint8_t* differs
) noexcept nogil:
    cdef const Entry* entries = node.entries
    cdef const uint8_t* packed = &node.problem.packed[0]
    cdef Py_ssize_t i, byte = 0, row_bytes = node.problem.row_bytes
    cdef words first, marks
    while byte < row_bytes:
        first = load_words(packed + entries[0].row * row_bytes + byte)
        marks = load_words(differs + byte)
        for i in range(start, end):
            marks |= load_words(packed + entries[i].row * row_bytes + byte) ^ first
        store_words(differs + byte, marks)
        byte += sizeof(words)


cdef inline Py_ssize_t list_marked(
    NodeSums node, const uint8_t* differs, uint32_t* features
) noexcept nogil:
    cdef const Field* fields = &node.problem.fields[0]
    cdef Py_ssize_t feature, n = 0
    cdef uint32_t word
    for feature in range(node.problem.n_features):
        memcpy(&word, differs + fields[feature].byte, 4)
        features[n] = <uint32_t>feature
        n += word >> fields[feature].shift & fields[feature].mask != 0
    return n
