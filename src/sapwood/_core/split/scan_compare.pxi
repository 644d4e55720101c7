# Part of the table scan: a few cuts need no table. Each is compared with every entry.

cdef inline void sum_up_to(
    reals* sums, const reals* cuts, int n_cuts, const int32_t* key, const double* amounts,
    Py_ssize_t step, Py_ssize_t start, Py_ssize_t end,
) noexcept nogil:
    """For each cut, the sum of the amounts of the entries whose keys are not above it."""
    cdef reals own, amount
    cdef Py_ssize_t i
    cdef int k
    for k in range(n_cuts):
        sums[k] = all_reals(0)
    for i in range(start, end):
        own, amount = load_keys_as_reals(key + i * LANES), all_reals(amounts[i * step])
        for k in range(n_cuts):
            sums[k] = add_unless_above(sums[k], amount, own, cuts[k])


cdef inline reals score_cuts(
    const Criterion* criterion, TableScan t, int lane, const int32_t* at, Py_ssize_t first,
    int n_cuts,
) noexcept nogil:
    """Write the score and the left weight of some cuts of `at`, and return the best score."""
    cdef reals cuts[CUTS]
    cdef reals weight[CUTS]
    cdef reals amount[CUTS]
    cdef reals left[CUTS]
    cdef reals right[CUTS]
    cdef reals score, best = all_reals(-INFINITY)
    cdef Whole whole = describe_whole(t.node)
    cdef const double* totals = &t.node.total[<int>AMOUNTS]
    cdef const int32_t* key = &t.key[lane]
    cdef Py_ssize_t c, n = t.node.n
    cdef int k
    for k in range(n_cuts):
        cuts[k] = load_keys_as_reals(at + (first + k) * LANES + lane)
        weight[k] = left[k] = right[k] = all_reals(0)
    if Criterion is Gini or Criterion is Entropy:
        for c in range(t.node.n_sums - AMOUNTS):
            sum_up_to(
                amount, cuts, n_cuts, key, &t.node.entries[0].weight, 2, t.node.class_start[c],
                t.node.class_start[c + 1],
            )
            for k in range(n_cuts):
                weight[k] += amount[k]
                left[k] += vector_term(criterion, amount[k])
                right[k] += vector_term(criterion, all_reals(totals[c]) - amount[k])
    else:
        sum_up_to(weight, cuts, n_cuts, key, &t.node.terms[0].weight, 4, 0, n)
        sum_up_to(amount, cuts, n_cuts, key, &t.node.terms[0].amount, 4, 0, n)
        for k in range(n_cuts):
            left[k] = vector_term(criterion, amount[k])
            right[k] = vector_term(criterion, all_reals(totals[0]) - amount[k])
    for k in range(n_cuts):
        if Criterion is Gini or Criterion is Entropy:
            amount[k] = weight[k]
        finish_both(criterion, whole, &left[k], &right[k], amount[k], weight[k])
        score = pick_reals(
            load_keys_as_reals(t.each.high + lane), cuts[k], left[k] + right[k],
            all_reals(-INFINITY),
        )
        if t.node.problem.limited:
            score = keep_allowed(
                criterion, t.node, score, weight[k], size_up_to(t, key, cuts[k]), amount[k]
            )
        store_reals(span(t.bound, (first + k) * LANES + lane, REALS), score)
        store_reals(span(t.weight, (first + k) * LANES + lane, REALS), weight[k])
        best = larger_reals(score, best)
    return best


cdef inline reals size_up_to(TableScan t, const int32_t* key, reals cut) noexcept nogil:
    cdef reals size = all_reals(0)
    cdef Py_ssize_t i
    for i in range(t.node.n):
        size = add_unless_above(
            size, all_reals(size_of(t.node, &t.node.entries[i])),
            load_keys_as_reals(key + i * LANES), cut,
        )
    return size


cdef inline void compare_cuts(const Criterion* criterion, TableScan t) noexcept nogil:
    """Score each lane's random cut or else, in a small node, the cut at each entry's key."""
    cdef const int32_t* key = &t.key[0]
    cdef Py_ssize_t first, n = t.node.n
    cdef reals best
    cdef int lane
    pad_keys(t, CUTS - 1)
    for lane from 0 <= lane < t.lanes.n by REALS:
        if t.node.settings.random_cuts:
            best = score_cuts(criterion, t, lane, t.each.cut, 0, 1)
        else:
            best = all_reals(-INFINITY)
            for first from 0 <= first < n by CUTS:
                best = larger_reals(score_cuts(criterion, t, lane, key, first, CUTS), best)
        store_reals(t.each.best_score + lane, best)


cdef inline void name_compared_cut(TableScan t, int lane, Split* split) noexcept nogil:
    """The lowest of the lane's best cuts."""
    cdef double least = t.each.best_score[lane] - t.node.tolerance
    cdef uint64_t item, lowest = make_item(LAST_KEY, 0)
    cdef Py_ssize_t i
    if t.node.settings.random_cuts:
        lowest, split.threshold = make_item(t.each.cut[lane], lane), t.each.threshold[lane]
    else:
        for i from lane <= i < t.node.n * LANES by LANES:
            item = make_item(t.key[i], i) | -<uint64_t>(t.bound[i] < least)
            lowest = min(lowest, item)
    split.key, split.left_weight = item_key(lowest), t.weight[<uint32_t>lowest]
