# The sums of each key of a feature, in a table with a place for all of its keys.

from libc.stdint cimport uint32_t

from sapwood._core._search cimport AMOUNTS, SIZE, WEIGHT, KeyColumn, key_at
from sapwood._core.grow.branches cimport Entry
from sapwood._core.split.sums cimport NodeSums, add_entry, add_terms


cdef inline void sum_by_key(
    NodeSums node, KeyColumn column, double* table, Py_ssize_t n_keys
) noexcept nogil:
    """Add each entry to its key's sums in `table`, which is all zeros."""
    cdef Py_ssize_t i
    if node.settings.n_outputs == 1 and not node.settings.n_classes:
        for i in range(node.n):
            add_terms(table + key_at(column, node.entries[i].row) * (AMOUNTS + 1), node.terms[i])
    elif node.settings.n_outputs == 1 and (node.settings.c45 or not node.problem.limited):
        sum_classes_by_key(node, column, table, n_keys)
    else:
        for i in range(node.n):
            add_entry(node, table + key_at(column, node.entries[i].row) * node.n_sums, i)


cdef inline void sum_classes_by_key(
    NodeSums node, KeyColumn column, double* table, Py_ssize_t n_keys
) noexcept nogil:
    """For sizes that are weights, or that nothing reads: both are then the total of the amounts.

    Until that is known, their places share each class's run of entries with its amount, so that an
    addition to a common key need not wait for the one before.
    """
    cdef const Entry* entry = node.entries
    cdef const Entry* end = node.entries + node.n
    cdef uint32_t label
    cdef Py_ssize_t c, key, n_sums = node.n_sums
    cdef double* sums
    for c in range(AMOUNTS, n_sums):
        label = node.class_of[c - AMOUNTS]
        while end - entry > 2 and entry[2].label == label:
            table[key_at(column, entry[0].row) * n_sums + c] += entry[0].weight
            table[key_at(column, entry[1].row) * n_sums + WEIGHT] += entry[1].weight
            table[key_at(column, entry[2].row) * n_sums + SIZE] += entry[2].weight
            entry += 3
        while entry < end and entry.label == label:
            table[key_at(column, entry.row) * n_sums + c] += entry.weight
            entry += 1
        for key in range(n_keys):
            sums = table + key * n_sums
            sums[c] += sums[<int>WEIGHT] + sums[<int>SIZE]
            sums[<int>WEIGHT] = sums[<int>SIZE] = 0
    for key in range(n_keys):
        sums = table + key * n_sums
        for c in range(AMOUNTS, n_sums):
            sums[<int>WEIGHT] += sums[c]
        sums[<int>SIZE] = sums[<int>WEIGHT]
