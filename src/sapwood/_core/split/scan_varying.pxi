# Part of the table scan: which features vary in a node, from its packed rows.

cdef inline const uint8_t* row_of(const Search* s, Py_ssize_t i) noexcept nogil:
    return s.table.packed + s.entries[i].row * s.table.row_bytes


cdef Py_ssize_t list_varying(Search* s, uint32_t* features) noexcept nogil:
    """List the features that are not constant: those with a bit that differs from the first row."""
    cdef uint8_t* differs = <uint8_t*>key_room(s)
    cdef Py_ssize_t n_varying, start = 0, end = min(s.n, 16)
    memset(differs, 0, s.table.row_bytes + 64)
    while True:
        while start < end:
            mark_differences(s, start, min(start + 16, end), differs)
            start += 16
        n_varying = list_marked(s, differs, features)
        if end == s.n or n_varying == s.n_varying:
            return n_varying
        end = min(s.n, 16 * end)


cdef inline void mark_differences(
    const Search* s, Py_ssize_t start, Py_ssize_t end, uint8_t* differs
) noexcept nogil:
    cdef Py_ssize_t i, byte = 0
    cdef words first, marks
    while byte < s.table.row_bytes:
        first, marks = load_words(row_of(s, 0) + byte), load_words(differs + byte)
        for i in range(start, end):
            marks |= load_words(row_of(s, i) + byte) ^ first
        store_words(differs + byte, marks)
        byte += sizeof(words)


cdef inline Py_ssize_t list_marked(
    const Search* s, const uint8_t* differs, uint32_t* features
) noexcept nogil:
    cdef const Field* fields = s.table.fields
    cdef Py_ssize_t feature, n = 0
    cdef uint32_t word
    for feature in range(s.table.n_features):
        memcpy(&word, differs + fields[feature].byte, 4)
        features[n] = <uint32_t>feature
        n += word >> fields[feature].shift & fields[feature].mask != 0
    return n
