"""Searches of sorted weighted points: running masses, quantiles and shortest intervals.

`below[m, row, i]` is the mass of the first i points under L (m = 0) or U (m = 1), and
`above[m, row, i]` that of the rest. Each is summed from its own end, so a small tail keeps its
digits. Rows that share their weights share one row of masses. Where there is a `mix`, U stands for
mix U + (1 - mix) L.
"""

from libc.math cimport INFINITY, cbrt, fabs, hypot, sqrt

from priorbounds._core.runtime cimport run_rows


# A level within rounding of a jump of the distribution function counts as being at the jump.
cdef double LEVEL_TIE = 2.0 ** -50
cdef double MASS_TIE = 1e-13

cdef struct Table:
    const double* values
    const double* below
    const double* above
    Py_ssize_t rows, n, weight_rows, count
    const double* asked  # (count, rows)
    const double* noise
    double* out
    int side
    double mix


cdef inline const double* masses(
    const Table* table, const double* array, int measure, Py_ssize_t row
) noexcept nogil:
    row = row if table.weight_rows > 1 else 0
    return array + (measure * table.weight_rows + row) * (table.n + 1)


cdef inline double mixed(
    const Table* table, const double* array, int measure, Py_ssize_t row, Py_ssize_t i
) noexcept nogil:
    cdef double lower = masses(table, array, 0, row)[i]
    if measure == 0:
        return lower
    return table.mix * masses(table, array, 1, row)[i] + (1 - table.mix) * lower


cdef inline double nudged(double level) noexcept nogil:
    return level * (1 - LEVEL_TIE) if level < 1 else 1


cdef int accumulate_row(void* context, Py_ssize_t row, double* _scratch) noexcept nogil:
    cdef const Table* table = <const Table*>context
    cdef Py_ssize_t i, n = table.n
    cdef const double* w = table.values + row * n
    cdef double* below = table.out + row * (n + 1)
    cdef double* above = below + table.count
    cdef double left = 0, right = 0, left_base = 0, right_base = 0
    below[0] = above[n] = 0
    for i in range(n):
        left, right = left + w[i], right + w[n - 1 - i]
        below[i + 1], above[n - 1 - i] = left_base + left, right_base + right
        if i % 1024 == 1023:  # summing in blocks keeps the rounding of a long sum small
            left_base, right_base, left, right = left_base + left, right_base + right, 0, 0
    return 0


cdef int quantile_row(void* context, Py_ssize_t row, double* _scratch) noexcept nogil:
    """The first x with (1 - q) A(<= x) >= q B(> x): A is U for the lower bound, and B the other."""
    cdef const Table* table = <const Table*>context
    cdef Py_ssize_t level, low, high, middle
    cdef double q, below, above
    for level in range(table.count):
        q, low, high = nudged(table.asked[level * table.rows + row]), 1, table.n
        while low < high:
            middle = (low + high) // 2
            below = mixed(table, table.below, 1 - table.side, row, middle)
            above = mixed(table, table.above, table.side, row, middle)
            if below > 0 and (1 - q) * below >= q * above * (1 - MASS_TIE):
                high = middle
            else:
                low = middle + 1
        table.out[level * table.rows + row] = table.values[row * table.n + low - 1]
    return 0


cdef int split_row(void* context, Py_ssize_t row, double* _scratch) noexcept nogil:
    cdef const Table* table = <const Table*>context
    cdef const double* x = table.values + row * table.n
    cdef Py_ssize_t level, low, high, middle
    cdef double* out
    cdef int m
    for level in range(table.count):
        low, high = 0, table.n
        while low < high:
            middle = (low + high) // 2
            if x[middle] <= table.asked[level * table.rows + row]:
                low = middle + 1
            else:
                high = middle
        out = table.out + 4 * level * table.rows + row
        for m in range(2):
            out[2 * m * table.rows] = mixed(table, table.below, m, row, low)
            out[(2 * m + 1) * table.rows] = mixed(table, table.above, m, row, low)
    return 0


cdef struct Mixture:
    # (1 - level) L + level U. An interval has lower probability `level` exactly when the
    # mixture's mass outside it is at most `budget`, which is (1 - level) L(1).
    const double* x
    const double* below[2]
    const double* above[2]
    Py_ssize_t n
    double level, budget


cdef inline double left_of(const Mixture* m, Py_ssize_t i) noexcept nogil:
    return (1 - m.level) * m.below[0][i] + m.level * m.below[1][i]


cdef inline double right_of(const Mixture* m, Py_ssize_t j) noexcept nogil:
    return (1 - m.level) * m.above[0][j + 1] + m.level * m.above[1][j + 1]


cdef Mixture mixture(const Table* table, Py_ssize_t row) noexcept nogil:
    cdef Mixture m
    cdef int i
    for i in range(2):
        m.below[i] = masses(table, table.below, i, row)
        m.above[i] = masses(table, table.above, i, row)
    m.x, m.n, m.level = table.values + row * table.n, table.n, nudged(table.asked[0])
    m.budget = (1 - m.level) * m.below[0][m.n] * (1 + MASS_TIE)
    return m


cdef double end_at(const Mixture* m, int side, double mass) noexcept nogil:
    """The innermost point with at most `mass` beyond it on one side."""
    cdef Py_ssize_t low = 0, high = m.n - 1, middle
    while low < high:
        middle = (low + high + 1) // 2
        if (right_of(m, m.n - 1 - middle) if side else left_of(m, middle)) <= max(mass, 0.0):
            low = middle
        else:
            high = middle - 1
    return m.x[m.n - 1 - low if side else low]


cdef int shortest_row(void* context, Py_ssize_t row, double* _scratch) noexcept nogil:
    cdef const Table* table = <const Table*>context
    cdef Mixture m = mixture(table, row)
    cdef Py_ssize_t i = 0, j = m.n - 1, first = 0, last = m.n - 1
    cdef double width, outside, best = INFINITY, least = INFINITY
    while j > 0 and right_of(&m, j - 1) <= m.budget:
        j -= 1
    while i < m.n and left_of(&m, i) <= m.budget:
        j = max(i, j)
        while left_of(&m, i) + right_of(&m, j) > m.budget:
            j += 1
        width, outside = m.x[j] / 2 - m.x[i] / 2, left_of(&m, i) + right_of(&m, j)
        if width < best or (width == best and outside < least):
            best, least, first, last = width, outside, i, j
        i += 1
    table.out[row], table.out[table.rows + row] = m.x[first], m.x[last]
    table.out[2 * table.rows + row] = 0.5 + (left_of(&m, first) - right_of(&m, last)) / 2 / m.budget
    if table.noise != NULL:
        end_errors(table, row, &m, first, last)
    return 0


cdef void end_errors(
    const Table* table, Py_ssize_t row, const Mixture* m, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """Standard errors for the ends, given the noise in the mass outside the interval.

    Width is flat about its minimum, so the interval also slides, at a cube-root rate. If those
    of this width with no more than the noise too much outside them span 2 D of left-tail mass,
    Chernoff's law gives the slide a standard deviation of 0.65 D^(4/3) / budget^(1/3).
    """
    cdef double width = m.x[last] - m.x[first], left = left_of(m, first)
    cdef double noise = table.noise[row], least = left, most = left
    cdef double tail, spread, shift, end, inward, outward, spacing
    cdef Py_ssize_t i = 0, j = 0
    cdef int side
    while i < m.n and left_of(m, i) <= m.budget + noise:
        while j + 1 < m.n and m.x[j + 1] - m.x[i] <= width:
            j += 1
        if left_of(m, i) + right_of(m, j) <= m.budget + noise:
            least, most = min(least, left_of(m, i)), max(most, left_of(m, i))
        i += 1
    spread = (most - least) / 2
    spread = 0.65 * spread * cbrt(spread / m.budget)
    for side in range(2):
        tail = m.budget - left if side else left  # the ends share the noise as they share this
        shift = 1.96 * hypot(spread, noise * sqrt(max(tail / m.budget, 0.25)))
        end = table.out[side * table.rows + row]
        inward = fabs(end_at(m, side, tail + shift) - end)
        # Where the shift runs past the last draw, the true end may lie beyond them all.
        outward = fabs(end_at(m, side, tail - shift) - end) if tail > shift else 2 * inward
        # However even a sample is, it places an end no better than its points lie there.
        spacing = fabs(m.x[max(last - 2, first) if side else min(first + 2, last)] - end)
        table.out[side * table.rows + row] = max((inward + outward) / (2 * 1.96), spacing)


cdef Table table_of(
    const double[:, ::1] values, const double[:, :, ::1] below, const double[:, :, ::1] above,
    const double[:, ::1] asked, double* out, double mix,
):
    return Table(
        &values[0, 0], &below[0, 0, 0], &above[0, 0, 0], values.shape[0], values.shape[1],
        below.shape[1], asked.shape[0], &asked[0, 0], NULL, out, 0, mix,
    )


def accumulate(const double[:, :, ::1] weights, double[:, :, :, ::1] out):
    """Fill `out` with `below` and `above`, from weights shaped (measure, row, point)."""
    cdef Table table
    cdef Py_ssize_t rows = weights.shape[0] * weights.shape[1]
    table.values, table.n, table.out = &weights[0, 0, 0], weights.shape[2], &out[0, 0, 0, 0]
    table.count = rows * (table.n + 1)
    run_rows(accumulate_row, &table, rows, 0, 2.0 * table.count)


def quantiles(values, below, above, levels, int side, double[:, ::1] out, double mix=1):
    """Fill `out` with the lower (side 0) or upper bounds at `levels`; both are (level, row)."""
    cdef Table table = table_of(values, below, above, levels, &out[0, 0], mix)
    table.side = side
    run_rows(quantile_row, &table, table.rows, 0, 50.0 * table.rows * table.count)


def split(values, below, above, cuts, double[:, :, ::1] out, double mix=1):
    """Fill `out`, shaped (cut, 4, row), with L(<= x), L(> x), U(<= x) and U(> x)."""
    cdef Table table = table_of(values, below, above, cuts, &out[0, 0, 0], mix)
    run_rows(split_row, &table, table.rows, 0, 50.0 * table.rows * table.count)


def shortest(values, below, above, level, const double[::1] noise, double[:, ::1] out):
    """Fill `out`, shaped (3, row), with the shortest interval at a `level` shaped (1, 1).

    The rows are its ends and the share of the budget on its left. Given the `noise` in the mass
    outside it, the ends' standard errors take their place.
    """
    cdef Table table = table_of(values, below, above, level, &out[0, 0], 1)
    table.noise = &noise[0] if noise is not None else NULL
    run_rows(shortest_row, &table, table.rows, 0, <double>table.rows * table.n)
