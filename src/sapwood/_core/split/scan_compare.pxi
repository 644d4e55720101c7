# Part of the table scan: a few cuts need no table. Each is compared with every entry.

cdef struct Compared:
    # A cut in each lane, and the sums of the entries whose keys are not above it.
    reals key
    reals weight
    reals amount  # of one channel
    Cut sums      # over the channels so far


cdef inline void sum_classes_up_to(
    const Criterion* criterion, NodeSums node, const int32_t* key, Compared* cuts, int n_cuts
) noexcept nogil:
    cdef const Entry* entries = node.entries
    cdef Py_ssize_t i, c
    cdef reals own, weight
    cdef int k
    for c in range(node.n_sums - AMOUNTS):
        for k in range(n_cuts):
            cuts[k].amount = all_reals(0)
        for i in range(node.class_start[c], node.class_start[c + 1]):
            own, weight = load_keys_as_reals(key + i * LANES), all_reals(entries[i].weight)
            for k in range(n_cuts):
                cuts[k].amount = add_unless_above(cuts[k].amount, weight, own, cuts[k].key)
        for k in range(n_cuts):
            add_channel(criterion, &cuts[k].sums, cuts[k].amount, node.total[AMOUNTS + c])
    for k in range(n_cuts):
        cuts[k].weight = cuts[k].sums.amount


cdef inline void sum_targets_up_to(
    const Criterion* criterion, NodeSums node, const int32_t* key, Compared* cuts, int n_cuts
) noexcept nogil:
    cdef reals own, weight, amount
    cdef Py_ssize_t i
    cdef int k
    for i in range(node.n):
        own = load_keys_as_reals(key + i * LANES)
        weight, amount = all_reals(node.terms[i].weight), all_reals(node.terms[i].amount)
        for k in range(n_cuts):
            cuts[k].weight = add_unless_above(cuts[k].weight, weight, own, cuts[k].key)
            cuts[k].amount = add_unless_above(cuts[k].amount, amount, own, cuts[k].key)
    for k in range(n_cuts):
        add_channel(criterion, &cuts[k].sums, cuts[k].amount, node.total[<int>AMOUNTS])


cdef inline reals score_cuts(
    const Criterion* criterion, TableScan t, int lane, const int32_t* at, Py_ssize_t first,
    int n_cuts,
) noexcept nogil:
    """Write the score and the left weight of some cuts of `at`, and return the best score."""
    cdef Compared cuts[CUTS]
    cdef Compared* cut
    cdef const int32_t* key = span(t.key, lane, 1)
    cdef double* scores = span(t.bound, first * LANES, n_cuts * LANES) + lane
    cdef double* weights = span(t.weight, first * LANES, n_cuts * LANES) + lane
    cdef reals high = load_keys_as_reals(t.each.high + lane), never = all_reals(-INFINITY)
    cdef reals score, best = never
    cdef bint limited = t.node.problem.limited
    cdef Whole whole = describe_whole(t.node)
    cdef int k
    for k in range(n_cuts):
        cut = &cuts[k]
        cut.key = load_keys_as_reals(at + (first + k) * LANES + lane)
        cut.weight = cut.amount = cut.sums.amount = cut.sums.left = cut.sums.right = all_reals(0)
    if Criterion is Gini or Criterion is Entropy:
        sum_classes_up_to(criterion, t.node, key, cuts, n_cuts)
    else:
        sum_targets_up_to(criterion, t.node, key, cuts, n_cuts)
    for k in range(n_cuts):
        cut = &cuts[k]
        finish_cut(criterion, whole, &cut.sums, cut.weight)
        score = pick_reals(high, cut.key, cut.sums.left + cut.sums.right, never)
        if limited:
            score = keep_allowed(
                criterion, t.node, score, cut.weight, size_up_to(t, key, cut.key), cut.amount
            )
        store_reals(scores + k * LANES, score)
        store_reals(weights + k * LANES, cut.weight)
        best = larger_reals(score, best)
    return best


cdef reals size_up_to(TableScan t, const int32_t* key, reals cut) noexcept nogil:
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
