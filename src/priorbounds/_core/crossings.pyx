"""Theorem 4.1 on the polynomials through the nodes of `Panels`.

A polynomial can be integrated as far as any point, so a bet's cut needs no nodes of its own.
"""

from libc.math cimport NAN, fabs

from priorbounds._core.newton cimport Sums, solve
from priorbounds._core.polynomials cimport MOST, Rule
from priorbounds._core.runtime cimport leaves, pb_tally


cdef inline const double* row(
    const Terms* p, int measure, int power, Py_ssize_t line
) noexcept nogil:
    cdef Py_ssize_t nodes = 2 * (<Rule>p.rule).n + 1
    return p.terms + ((measure * p.powers + power) * p.lines + line) * nodes


cdef void crossing(
    const Terms* p, Py_ssize_t line, int first, int j, double cut, double* weights
) noexcept nogil:
    """The interpolator at the place after node j of a panel where b meets the cut."""
    cdef int attempt, n = (<Rule>p.rule).n, top = p.measures - 1
    cdef const double* b = p.b + line * (2 * n + 1) + first
    cdef const double* z = &(<Rule>p.rule).nodes[0]
    cdef int other = j + 2 if j < n // 2 else j - 1
    cdef double rate = (b[j + 1] - b[j]) / (z[j + 1] - z[j]), density, gain, step
    cdef double bend = ((b[other] - b[j]) / (z[other] - z[j]) - rate) / (z[other] - z[j + 1])
    cdef double at = z[j] + (cut - b[j]) / rate
    at -= bend / rate * (at - z[j]) * (at - z[j + 1])
    cdef double low = z[j], high = z[j + 1], slope, miss, before = 0, missed = 0
    at = min(max(at, low), high)
    for attempt in range(60):
        (<Rule>p.rule).interpolator(at, weights)
        leaves().product(weights, 1, n, row(p, top, 0, line) + first, &density)
        leaves().product(weights, 1, n, row(p, top, 1, line) + first, &gain)
        miss = gain / density - cut
        # Secants take over from the parabola, which is far off where b flattens as it crosses.
        slope = rate + bend * (2 * at - z[j] - z[j + 1])
        step = miss * (at - before) / (miss - missed) if attempt else miss / slope
        low, high = (low, at) if (miss > 0) == (rate > 0) else (at, high)
        if miss and (attempt > 8 or not low <= at - step <= high):
            step = at - (low + high) / 2
        if not fabs(density) * step * step > 1e-4 * p.tolerance:  # what is left to gain
            return
        before, missed, at = at, miss, at - step


cdef void tally(
    const Terms* p, Py_ssize_t line, int side, double cut, pb_tally* out
) noexcept nogil:
    cdef int panel, i, j, n = (<Rule>p.rule).n, rows = 2 * p.measures
    cdef double[2][4] parts = [[0, 0, 0, 0], [0, 0, 0, 0]]  # under the cut, and over it
    cdef double[4] reached
    cdef double[MOST] weights
    cdef const double* integrals = p.integrals + 8 * n * line
    cdef const double* b
    cdef bint over
    for panel in range(2):
        b = p.b + line * (2 * n + 1) + panel * n
        over = b[0] > cut
        for j in range(n - 1):
            if (b[j + 1] > cut) != over:
                crossing(p, line, panel * n, j, cut, weights)
                leaves().product(integrals, rows, n, weights, reached)
                for i in range(rows):
                    parts[over][i] += reached[i]
                    parts[not over][i] -= reached[i]
                over = not over
        for i in range(rows):
            parts[over][i] += integrals[i * n + n - 1]
        integrals += 4 * n
    out.up, out.down = parts[side][rows - 2], parts[1 - side][0]
    out.gain = (2 * side - 1) * (parts[side][rows - 1] - cut * out.up)
    out.loss = (2 * side - 1) * (cut * out.down - parts[1 - side][1])


cdef void tally_lines(void* context, const double* cut, Sums* sums) noexcept nogil:
    cdef const Terms* p = <const Terms*>context
    cdef Py_ssize_t i
    cdef pb_tally own
    cdef int side
    for i in range(p.lines):
        for side in range(2):
            tally(p, i, side, cut[side], &own)
            p.gains[side * p.lines + i] = own.gain - own.loss / p.k
            sums.side[side].gain += p.weights[i] * own.gain
            sums.side[side].loss += p.weights[i] * own.loss
            sums.side[side].up += p.weights[i] * own.up
            sums.side[side].down += p.weights[i] * own.down


cdef bint clear(const Terms* p, Py_ssize_t line, const Root* roots) noexcept nogil:
    """Whether b can meet the cuts only where its nodes show it: it neither turns near one, nor
    stands still, as a step that is narrower than the nodes would."""
    cdef int j, n = (<Rule>p.rule).n
    cdef const double* b = p.b + line * (2 * n + 1)
    cdef const double* u = row(p, p.measures - 1, 0, line)
    cdef double before, after
    cdef bint near
    for j in range(1, 2 * n - 1):
        before, after = b[j] - b[j - 1 - (j == n)], b[j + 1 + (j == n - 1)] - b[j]
        if (before > 0 and after > 0) or (before < 0 and after < 0):
            continue
        near = min(fabs(b[j] - roots[0].cut), fabs(b[j] - roots[1].cut)) < fabs(before - after)
        if p.weights[line] * u[j] > (1e-3 * p.tolerance if near else 1e-6) and (
            near or before == 0 or after == 0
        ):
            return False
    return True


cdef void bound(Terms* p, Root* roots) noexcept nogil:
    """Find both bounds, which are NaN if the nodes cannot show where b meets them."""
    cdef Py_ssize_t i
    cdef int panel, j, n = (<Rule>p.rule).n
    for i in range(p.lines):
        for panel in range(2):
            for j in range(2 * p.measures):
                leaves().product(
                    &(<Rule>p.rule).matrix[0, 0], n, n, row(p, j // 2, j % 2, i) + panel * n,
                    p.integrals + ((2 * i + panel) * 4 + j) * n,
                )
    roots[0].cut = roots[1].cut = 0
    solve(tally_lines, p, p.k, roots, 3e-3 * p.tolerance)
    for i in range(p.lines):
        if not clear(p, i, roots):
            roots[0].cut = roots[1].cut = NAN
            return
