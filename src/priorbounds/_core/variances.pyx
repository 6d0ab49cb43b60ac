"""The least and greatest variance of sorted weighted points.

Both come from members that switch between L and U at the ends of a window |x - d| < r. Moments
are always taken about a centre near their mass, so that remote modes cancel nothing.
"""

from libc.math cimport INFINITY, fabs, sqrt

from priorbounds._core.runtime cimport leaves, pb_moments, row_of, run_rows


# Each step overshoots by this share, so that it cannot stall on a heavy atom at a window's end.
cdef double SLACK = 2.0 ** -44

# A step towards a mean gains 16 digits, and float64 spans fewer than 40 times that.
cdef int MAX_RECENTRES = 40

cdef struct Block:
    double centre
    pb_moments moments

cdef struct Row:
    const double* x
    const double* w[2]  # l, and u less the factor k; null for ones
    Block* blocks[2]
    Py_ssize_t n, size
    double k

cdef struct Member:
    double mass, centre, offset, variance  # its mean is centre + offset

cdef struct Problem:
    const double* x
    const double* l
    const double* u
    const double* means
    Py_ssize_t rows, n, step, size
    double k
    double* out


cdef inline pb_moments direct(
    const Row* row, int measure, Py_ssize_t i, Py_ssize_t j, double centre
) noexcept nogil:
    cdef const double* w = row.w[measure]
    return leaves().moments(row.x + i, w + i if w != NULL else NULL, j - i, centre)


cdef inline void absorb(pb_moments* total, pb_moments m, double away, double times) noexcept nogil:
    """Add moments taken about a point `away` from the total's centre."""
    total.mass += times * m.mass
    total.first += times * (m.first + away * m.mass)
    total.second += times * (m.second + away * (2 * m.first + away * m.mass))


cdef inline bint centred(double centre, double offset, double square) noexcept nogil:
    """Whether a centre is near enough the mean that moments about it lose at most a few bits."""
    return offset * offset <= 0.9 * square or centre + offset == centre


cdef void summarise(Row* row, int measure) noexcept nogil:
    cdef Py_ssize_t block, i
    cdef pb_moments m
    cdef double centre
    cdef int _
    for block in range(row.n // row.size):
        i = block * row.size
        centre = row.x[i]
        for _ in range(MAX_RECENTRES):
            m = direct(row, measure, i, i + row.size, centre)
            if m.mass == 0 or centred(centre, m.first / m.mass, m.second / m.mass):
                break
            centre += m.first / m.mass
        row.blocks[measure][block] = Block(centre, m)


cdef void add_range(
    pb_moments* total, const Row* row, int measure, Py_ssize_t i, Py_ssize_t j, double centre,
    double times,
) noexcept nogil:
    """Add the moments of points i to j under L (measure 0) or U, from whole blocks and two ends."""
    cdef Py_ssize_t block, first = (i + row.size - 1) // row.size, last = j // row.size
    cdef const Block* blocks = row.blocks[measure]
    cdef pb_moments sums = pb_moments(0, 0, 0)
    if first >= last:
        sums = direct(row, measure, i, j, centre)
    else:
        for block in range(first, last):
            absorb(&sums, blocks[block].moments, blocks[block].centre - centre, 1)
        absorb(&sums, direct(row, measure, i, first * row.size, centre), 0, 1)
        absorb(&sums, direct(row, measure, last * row.size, j, centre), 0, 1)
    absorb(total, sums, 0, times * row.k if measure else times)


cdef Member member(
    const Row* row, int inside, Py_ssize_t i, Py_ssize_t j, double centre
) noexcept nogil:
    """The member that takes measure `inside` on points i to j, and the other on the rest."""
    cdef pb_moments m = pb_moments(0, 0, 0)
    add_range(&m, row, 1 - inside, 0, i, centre, 1)
    add_range(&m, row, inside, i, j, centre, 1)
    add_range(&m, row, 1 - inside, j, row.n, centre, 1)
    cdef double offset = m.first / m.mass
    return Member(m.mass, centre, offset, max(m.second / m.mass - offset * offset, 0.0))


cdef Py_ssize_t count_under(const Row* row, double centre, double limit) noexcept nogil:
    """How many points have x - centre < limit."""
    cdef Py_ssize_t low = 0, high = row.n, middle
    while low < high:
        middle = (low + high) // 2
        if row.x[middle] - centre < limit:
            low = middle + 1
        else:
            high = middle
    return low


cdef Member narrow(const Row* row, Py_ssize_t i, Py_ssize_t j, double centre) noexcept nogil:
    """The member that is U on points i to j, with its centre moved to its mean."""
    cdef Member found = member(row, 1, i, j, centre)
    cdef int _
    for _ in range(MAX_RECENTRES):
        if centred(centre, found.offset, found.variance + found.offset * found.offset):
            break
        centre += found.offset
        found = member(row, 1, i, j, centre)
    return found


cdef Member descend(const Row* row, Member best) noexcept nogil:
    """Move the window to the member's own mean and sd while that helps: a local minimum."""
    cdef Member found
    cdef double r
    cdef int _
    for _ in range(40):
        r = sqrt(best.variance)
        found = narrow(
            row, count_under(row, best.centre, best.offset - r),
            count_under(row, best.centre, best.offset + r), best.centre + best.offset,
        )
        if not found.variance < best.variance:
            break
        best = found
    return best


cdef inline double excess(const Row* row, Py_ssize_t i) noexcept nogil:
    return row.k * row.w[1][i] - row.w[0][i] if row.w[0] != NULL else row.k - 1


cdef inline void add_point(pb_moments* m, double weight, double offset) noexcept nogil:
    m.mass += weight
    m.first += weight * offset
    m.second += weight * offset * offset


cdef Member sweep(
    const Row* row, const Member* base, double r, const double* means, pb_moments* front
) noexcept nogil:
    """The least variance among all windows of radius r centred between the bounds on the mean.

    A window's moments of u - l are never updated by subtraction. They are `front[i]`, summed
    back from an anchor inside it, plus `back`, summed on from the anchor.
    """
    cdef const double* x = row.x
    cdef double pad = 1e-12 * (r + means[1] - means[0]) + 1e-15 * (fabs(means[0]) + fabs(means[1]))
    cdef Py_ssize_t i = count_under(row, means[0], -r - pad)
    cdef Py_ssize_t j = count_under(row, means[0], r - pad)
    cdef Py_ssize_t last_i = count_under(row, means[1], pad - r)
    cdef Py_ssize_t last_j = count_under(row, means[1], pad + r)
    cdef Py_ssize_t p, middle = i, best_i = i, best_j = i
    cdef double anchor = 0, away = 0, mass, first, share, variance, least = INFINITY
    cdef pb_moments back
    while True:
        if i >= middle:
            middle, anchor = j, x[j - 1 if j > i else min(j, row.n - 1)]
            away, back = base.centre - anchor + base.offset, pb_moments(0, 0, 0)
            p = min(middle, last_i)
            front[p] = back
            if p < middle:
                add_range(&front[p], row, 1, p, middle, anchor, 1)
                add_range(&front[p], row, 0, p, middle, anchor, -1)
            for p in range(p - 1, i - 1, -1):
                front[p] = front[p + 1]
                add_point(&front[p], excess(row, p), x[p] - anchor)
        # Chan's formula for pooling L with the window, multiplied out to need one division.
        mass, first = front[i].mass + back.mass, front[i].first + back.first
        share = 1 / (base.mass + mass)
        variance = share * (
            base.mass * (base.variance + share * away * (mass * away - 2 * first))
            + front[i].second + back.second - first * (first * share)
        )
        if variance < least:
            least, best_i, best_j = variance, i, j
        if j < last_j and (i >= last_i or i == j or x[j] - x[i] < 2 * r):
            add_point(&back, excess(row, j), x[j] - anchor)
            j += 1
        elif i < last_i:
            i += 1
        else:
            return narrow(row, best_i, best_j, x[min((best_i + best_j) // 2, row.n - 1)])


cdef Member least_variance(const Row* row, const double* means, pb_moments* front) noexcept nogil:
    """If any member has a variance under r^2, then so has one that is U on a window of radius r."""
    cdef Member base = narrow(row, 0, 0, means[0] / 2 + means[1] / 2), best = base, found = base
    while True:
        best = descend(row, found)
        found = sweep(row, &base, sqrt(best.variance * (1 - SLACK)), means, front)
        if not found.variance < best.variance * (1 - SLACK / 4):
            return best


cdef inline double about(const Member* m, double d) noexcept nogil:
    return m.variance + (m.offset - d) * (m.offset - d)


cdef Member widest_about(const Row* row, double d, Member best) noexcept nogil:
    """The member with the greatest mean of (x - centre - d)^2, by Newton's method from `best`."""
    cdef Member found
    cdef double r
    while True:
        r = sqrt(about(&best, d) * (1 + SLACK))
        found = member(
            row, 0, count_under(row, best.centre, d - r), count_under(row, best.centre, d + r),
            best.centre,
        )
        if not about(&found, d) > about(&best, d):
            return best
        best = found


cdef Member best_mixture(const Member* a, const Member* b) noexcept nogil:
    """The mixture of two members, each normalised, that has the greatest variance."""
    cdef double gap = a.offset - b.offset, p = a.variance > b.variance
    if gap * gap > fabs(a.variance - b.variance):
        p = 0.5 + (a.variance - b.variance) / (2 * gap * gap)
    return Member(
        1 / (p / a.mass + (1 - p) / b.mass), a.centre, b.offset + p * gap,
        p * a.variance + (1 - p) * (b.variance + p * gap * gap),
    )


cdef Member greatest_variance(const Row* row, const double* means) noexcept nogil:
    """The least over d of the upper mean of (x - d)^2, by cutting planes from either side."""
    cdef Member best = member(row, 0, 0, row.n, means[0] / 2 + means[1] / 2), found = best
    cdef Member[2] sides = [best, best]
    cdef double d = 0
    cdef int step
    for step in range(200):
        found = widest_about(row, d, found)
        if step and about(&found, d) <= best.variance * (1 + SLACK):
            break
        sides[found.offset > d] = found
        if step == 0:
            sides[0] = sides[1] = found
        found = best = best_mixture(&sides[0], &sides[1])
        d = best.offset
    return best


cdef int variance_row(void* context, Py_ssize_t index, double* scratch) noexcept nogil:
    cdef const Problem* problem = <const Problem*>context
    cdef Py_ssize_t side, blocks = problem.n // problem.size
    cdef double[2] means = [problem.means[index], problem.means[problem.rows + index]]
    cdef Row row
    row.x, row.n = problem.x + index * problem.n, problem.n
    row.size, row.k = problem.size, problem.k
    row.w[0] = row.w[1] = problem.l + index * problem.step if problem.l != NULL else NULL
    row.blocks[0] = row.blocks[1] = <Block*>scratch
    summarise(&row, 0)
    if problem.u != NULL:
        row.w[1], row.blocks[1] = problem.u + index * problem.step, row.blocks[0] + blocks
        summarise(&row, 1)
    cdef Member[2] found = [
        least_variance(&row, means, <pb_moments*>(scratch + 8 * blocks)),
        greatest_variance(&row, means),
    ]
    for side in range(2):
        problem.out[side * problem.rows + index] = found[side].variance
        problem.out[(2 + side) * problem.rows + index] = found[side].centre + found[side].offset
        problem.out[(4 + side) * problem.rows + index] = found[side].mass
    return 0


def variances(
    const double[:, ::1] x, const double[:, ::1] l, const double[:, ::1] u, double k,
    const double[:, ::1] means, double[:, ::1] out,
):
    """Fill `out`, shaped (6, rows), with both bounds, their members' means, and their masses.

    Each row of `x` is sorted, and `means` holds the bounds on its mean. None stands for ones as
    `l`, and for `l` as `u`; the upper weights are k u.
    """
    cdef Py_ssize_t n = x.shape[1], size = 8 * <Py_ssize_t>(sqrt(n) / 4 + 1)
    cdef Problem problem = Problem(
        &x[0, 0], row_of(l, 0), row_of(u, 0), &means[0, 0], x.shape[0], n,
        n if l is not None and l.shape[0] > 1 else 0, size, k, &out[0, 0],
    )
    run_rows(variance_row, &problem, problem.rows, 8 * (n // size) + 3 * n + 3, 8.0 * x.size)
