"""Integrals of the polynomials through the nodes of `Panels`, whole or up to a bet's cut.

A polynomial can be integrated as far as any point, so a cut needs no nodes of its own.
"""

import numpy as np
from numpy.polynomial import chebyshev

from libc.math cimport NAN, fabs

from priorbounds._core.newton cimport Root, Sums, solve
from priorbounds._core.runtime cimport leaves, pb_tally, run_rows


cdef enum:
    MOST = 128  # nodes on a panel
    NULLS = 4  # the last coefficients, which estimate the error


cdef class Rule:
    """Chebyshev's n extreme points `z`, and the `weights` of a line's nodes."""

    cdef const double[::1] nodes, signs
    cdef const double[:, ::1] matrix  # gives the integral up to each node, and then the NULLS
    cdef int n
    cdef readonly object z, weights

    def __init__(self, int n):
        ends = np.where(np.arange(n) % (n - 1) == 0, 0.5, 1.0)
        self.n, self.z = n, np.sin(np.pi * (np.arange(n) / (n - 1) - 0.5))
        self.nodes, self.signs = self.z, ends * (-1.0) ** np.arange(n)
        series = chebyshev.chebvander(self.z, n - 1).T * np.outer(ends, ends) * (2.0 / (n - 1))
        integrals = chebyshev.chebval(self.z, chebyshev.chebint(series, lbnd=-1)).T
        self.matrix = np.ascontiguousarray(np.vstack([integrals, series[n - NULLS :]]))
        self.weights = np.concatenate([integrals[n - 1], integrals[n - 1], [0]])

    cdef void interpolator(self, double z, double* out) noexcept nogil:
        """The weights that take values at the nodes to their polynomial's value at z."""
        cdef const double* nodes = &self.nodes[0]
        cdef const double* signs = &self.signs[0]
        cdef int j, n = self.n
        for j in range(n):
            out[j] = signs[j] / (z - nodes[j] + 1e-100)
        cdef double scale = 1 / leaves().moments(out, NULL, n, 0).first
        for j in range(n):
            out[j] *= scale

    def integrals(self, const double[:, :, ::1] terms, const double[::1] spy):
        """The integral of each (row, line) of terms, and a bound on its error."""
        found = np.empty((2, terms.shape[0], terms.shape[1]))
        cdef double[:, :, ::1] out = found
        cdef double[MOST] at_spy
        cdef double[NULLS + 1] sums
        cdef double total, error
        cdef Py_ssize_t row, line
        cdef int side, n = self.n
        for line in range(terms.shape[1]):
            if spy[line] > -1:
                self.interpolator(spy[line] - 2 * (spy[line] > 1), at_spy)
            for row in range(terms.shape[0]):
                total = error = 0
                for side in range(2):
                    leaves().product(
                        &self.matrix[n - 1, 0], NULLS + 1, n, &terms[row, line, side * n], sums
                    )
                    total += sums[0]
                    error += 3.5 * (fabs(sums[1]) + fabs(sums[2]) + fabs(sums[3]) + fabs(sums[4]))
                if spy[line] > -1:
                    leaves().product(at_spy, 1, n, &terms[row, line, n * (spy[line] > 1)], sums)
                    error += fabs(sums[0] - terms[row, line, 2 * n]) * 8 / n
                out[0, row, line], out[1, row, line] = total, error
        return found

    def misfit(self, const double[::1] terms, const double[::1] z, const double[::1] actual):
        """The area between one line's polynomials and the values that are seen at rising z."""
        cdef double[MOST] weights
        cdef double value, total = 0
        cdef Py_ssize_t j
        for j in range(1, z.shape[0]):
            self.interpolator(z[j] - 2 * (z[j] > 1), weights)
            leaves().product(weights, 1, self.n, &terms[self.n * (z[j] > 1)], &value)
            total += fabs(value - actual[j]) * (z[j] - z[j - 1])
        return total

    def bounds(
        self, const double[:, :, :, ::1] terms, const double[:, ::1] b, const double[::1] weights,
        double k, double tolerance,
    ):
        """Theorem 4.1 for problems that are each a weighted sum of lines, with mass near 1.

        `terms` is (measure, power of b, line, node). Returns the bounds, their members' masses and
        their mean absolute gains, shaped (3, side, problem), and each line's gain at each bound.
        """
        cdef Problem problem = Problem.__new__(Problem)
        cdef Py_ssize_t count = b.shape[0] // weights.shape[0]
        found, gains = np.empty((3, 2, count)), np.empty((2, b.shape[0]))
        problem.rule, problem.terms, problem.b, problem.weights = self, terms, b, weights
        problem.k, problem.tolerance, problem.out, problem.gains = k, tolerance, found, gains
        run_rows(
            solve_job, <void*>problem, count, 8 * self.n * weights.shape[0],
            200.0 * self.n * b.shape[0],
        )
        return found, gains


cdef struct Lines:
    void* problem
    Py_ssize_t first
    double* integrals  # up to each node, shaped (line, panel, 4, node), for l, lb, u and ub


cdef class Problem:
    cdef Rule rule
    cdef const double[:, :, :, ::1] terms
    cdef const double[:, ::1] b
    cdef const double[::1] weights
    cdef double k, tolerance
    cdef double[:, :, ::1] out
    cdef double[:, ::1] gains

    cdef void crossing(
        self, Py_ssize_t line, int first, int j, double cut, double* weights
    ) noexcept nogil:
        """The interpolator at the place after node j of a panel where b meets the cut."""
        cdef const double* b = &self.b[line, first]
        cdef const double* z = &self.rule.nodes[0]
        cdef int _, n = self.rule.n, top = self.terms.shape[0] - 1
        cdef int other = j + 2 if j < n // 2 else j - 1
        cdef double rate = (b[j + 1] - b[j]) / (z[j + 1] - z[j]), density, gain, step
        cdef double bend = ((b[other] - b[j]) / (z[other] - z[j]) - rate) / (z[other] - z[j + 1])
        cdef double at = z[j] + (cut - b[j]) / rate
        at -= bend / rate * (at - z[j]) * (at - z[j + 1])
        for _ in range(30):
            at = min(max(at, z[j]), z[j + 1])
            self.rule.interpolator(at, weights)
            leaves().product(weights, 1, n, &self.terms[top, 0, line, first], &density)
            leaves().product(weights, 1, n, &self.terms[top, 1, line, first], &gain)
            step = (gain / density - cut) / (rate + bend * (2 * at - z[j] - z[j + 1]))
            if not fabs(density) * step * step > 1e-4 * self.tolerance:  # what is left to gain
                return
            at -= step

    cdef void tally(
        self, Py_ssize_t line, const double* integrals, int side, double cut, pb_tally* out
    ) noexcept nogil:
        cdef int panel, i, j, n = self.rule.n, rows = 2 * self.terms.shape[0]
        cdef double[2][4] parts = [[0, 0, 0, 0], [0, 0, 0, 0]]  # under the cut, and over it
        cdef double[4] reached
        cdef double[MOST] weights
        cdef const double* b
        cdef bint over
        for panel in range(2):
            b = &self.b[line, panel * n]
            over = b[0] > cut
            for j in range(n - 1):
                if (b[j + 1] > cut) != over:
                    self.crossing(line, panel * n, j, cut, weights)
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

    cdef void tally_lines(self, const Lines* lines, const double* cut, Sums* sums) noexcept nogil:
        cdef Py_ssize_t i
        cdef pb_tally own
        cdef int side
        for i in range(self.weights.shape[0]):
            for side in range(2):
                self.tally(
                    lines.first + i, lines.integrals + 8 * self.rule.n * i, side, cut[side], &own
                )
                self.gains[side, lines.first + i] = own.gain - own.loss / self.k
                sums.side[side].gain += self.weights[i] * own.gain
                sums.side[side].loss += self.weights[i] * own.loss
                sums.side[side].up += self.weights[i] * own.up
                sums.side[side].down += self.weights[i] * own.down

    cdef bint clear(self, Py_ssize_t line, double weight, const Root* roots) noexcept nogil:
        """Whether b can meet the cuts only where its nodes show it: it neither turns near one, nor
        stands still, as a step that is narrower than the nodes would."""
        cdef const double* b = &self.b[line, 0]
        cdef const double* u = &self.terms[self.terms.shape[0] - 1, 0, line, 0]
        cdef int j, n = self.rule.n
        cdef double before, after
        cdef bint near
        for j in range(1, 2 * n - 1):
            before, after = b[j] - b[j - 1 - (j == n)], b[j + 1 + (j == n - 1)] - b[j]
            if (before > 0 and after > 0) or (before < 0 and after < 0):
                continue
            near = min(fabs(b[j] - roots[0].cut), fabs(b[j] - roots[1].cut)) < fabs(before - after)
            if weight * u[j] > (1e-3 * self.tolerance if near else 1e-6) and (
                near or before == 0 or after == 0
            ):
                return False
        return True

    cdef int answer(self, Py_ssize_t index, double* scratch) noexcept nogil:
        cdef Py_ssize_t i, count = self.weights.shape[0]
        cdef Lines lines = Lines(<void*>self, index * count, scratch)
        cdef int panel, row, side, n = self.rule.n
        cdef Root[2] roots
        cdef bint clear = True
        for i in range(count):
            for panel in range(2):
                for row in range(2 * self.terms.shape[0]):
                    leaves().product(
                        &self.rule.matrix[0, 0], n, n,
                        &self.terms[row // 2, row % 2, lines.first + i, panel * n],
                        scratch + ((2 * i + panel) * 4 + row) * n,
                    )
        roots[0].cut = roots[1].cut = 0
        solve(tally_job, &lines, self.k, roots, 3e-3 * self.tolerance)
        for i in range(count):
            clear = clear and self.clear(lines.first + i, self.weights[i], roots)
        for side in range(2):
            self.out[0, side, index] = roots[side].cut if clear else NAN
            self.out[1, side, index] = roots[side].slope
            self.out[2, side, index] = roots[side].size / roots[side].slope
        return 0


cdef void tally_job(void* lines, const double* cut, Sums* sums) noexcept nogil:
    (<Problem>(<Lines*>lines).problem).tally_lines(<Lines*>lines, cut, sums)


cdef int solve_job(void* problem, Py_ssize_t index, double* scratch) noexcept nogil:
    return (<Problem>problem).answer(index, scratch)
