"""The bounds on a mean under each of some hills, and their errors.

On a plane, each node of a problem's `top` line is one of the `inner` lines. Else they are the same.
"""

import numpy as np

from libc.math cimport INFINITY, fabs, nextafter, sqrt
from libc.stdlib cimport free, malloc

from priorbounds._core.crossings cimport Terms, bound
from priorbounds._core.newton cimport Root
from priorbounds._core.panels cimport Panels
from priorbounds._core.polynomials cimport Integral, Rule
from priorbounds._core.runtime cimport run_rows


cdef enum:
    ROWS = 6  # of terms, at most: two measures times three powers of the bet

cdef double ONE = 1

cdef struct Solved:
    # For one scalar of the bet, less its origin, under one problem.
    Root roots[2]
    double kinks[2]  # the error of integrating across the lines that a cut crosses
    Integral integrals[ROWS]  # (measure, power)


cdef class Solution:
    """The bounds for each row of `bets` and each problem, and b's integrals up to a `power`.

    `about` holds the origins, which are the bets at the medians, and how far from those it matters.
    """

    cdef Panels top, inner
    cdef Rule rule
    cdef const double[:, ::1] bets
    cdef double[:, :, ::1] scales
    cdef Solved* solved
    cdef Py_ssize_t count, lines
    cdef int measures, powers
    cdef double k, rtol
    cdef readonly object about

    def __init__(
        self, Panels top, Panels inner, const double[:, ::1] bets, int power, double k, double rtol
    ):
        cdef Py_ssize_t nodes = top.nodes.shape[2], jobs = bets.shape[0] * top.nodes.shape[1]
        self.top, self.inner, self.rule, self.bets = top, inner, top.rule, bets
        self.count, self.lines = top.nodes.shape[1], 1 if inner is top else nodes
        self.measures, self.powers, self.k, self.rtol = inner.weighed.shape[0], power + 1, k, rtol
        self.scales = self.about = np.empty((2, bets.shape[0], self.count))
        self.solved = <Solved*>malloc(jobs * sizeof(Solved))
        if self.solved == NULL:
            raise MemoryError("There is not enough memory for the answers to these problems.")
        run_rows(
            solve_job, <void*>self, jobs, (ROWS + 5) * nodes * (self.lines + 1),
            100.0 * nodes * self.lines * jobs,
        )

    def __dealloc__(self):
        free(self.solved)

    cdef int solve(self, Py_ssize_t index, double* scratch) noexcept nogil:
        cdef Py_ssize_t j, scalar = index // self.count, problem = index % self.count
        cdef Py_ssize_t size = self.lines * self.top.nodes.shape[2]
        cdef const double* bet = &self.bets[scalar, problem * size]
        cdef const double* density
        cdef double origin = bet[size // 2]
        cdef double* b = scratch
        cdef double* terms = scratch + size
        cdef Solved* out = &self.solved[index]
        cdef int row, rows = self.measures * self.powers
        for j in range(size):
            b[j] = bet[j] - origin
        for row in range(rows):
            density = &self.inner.weighed[row // self.powers, problem * self.lines, 0]
            for j in range(size):
                terms[j] = terms[j - size] * b[j] if row % self.powers else density[j]
            terms += size
        cdef Terms p = Terms(
            <void*>self.rule, 1, self.measures, self.powers, &ONE, b, scratch + size, self.k,
            self.rtol / self.k, terms, terms + 2 * self.lines,
        )
        out.kinks[0] = out.kinks[1] = 0
        if self.lines == 1:
            self.rule.integrate(p.terms, rows, size, self.top.notes[problem].spy, out.integrals)
            bound(&p, out.roots)
        else:
            self.solve_plane(problem, &p, b, out)
        self.scales[0, scalar, problem] = origin
        self.scales[1, scalar, problem] = out.roots[1].size / out.roots[1].slope + max(
            fabs(out.roots[0].cut), fabs(out.roots[1].cut)
        )
        return 0

    cdef void solve_plane(
        self, Py_ssize_t problem, Terms* p, double* b, Solved* out
    ) noexcept nogil:
        cdef Py_ssize_t i, j, n = self.lines
        cdef int row, rows = self.measures * self.powers
        cdef double spy = self.top.notes[problem].spy
        cdef double* totals = p.integrals
        cdef double[ROWS] errors = [0, 0, 0, 0, 0, 0]
        cdef Integral[ROWS] own
        cdef bint crosses = False
        p.integrals += rows * n
        for i in range(n):
            self.rule.integrate(
                p.terms + i * n, rows, n * n, self.inner.notes[problem * n + i].spy, own
            )
            for row in range(rows):
                totals[row * n + i] = own[row].total
                errors[row] += self.rule.shares[i] * own[row].error
            for j in range(i * n, 0 if crosses else i * n + n):
                crosses |= b[j] != b[i * n]
        self.rule.integrate(totals, rows, n, spy, out.integrals)
        for row in range(rows):
            out.integrals[row].error += errors[row]
        if crosses:
            p.lines, p.weights = n, &self.rule.shares[0]
            bound(p, out.roots)
            self.rule.integrate(p.gains, 2, n, spy, own)
            out.kinks[0], out.kinks[1] = own[0].error, own[1].error
        else:  # the bet depends on the outer coordinate alone
            for i in range(n):
                b[i] = b[i * n]
            p.terms = totals
            bound(p, out.roots)

    def judge(
        self, const double[:, ::1] outside, double misfit, double[:, :, ::1] table,
        unsigned char[::1] good,
    ):
        """Fill in each problem's column of `Means.table`, and whether it reaches the tolerance.

        The nodes miss a mass of `misfit` between them, and the highest power by `outside`.
        Returns whether they all reach it.
        """
        cdef Py_ssize_t i, scalar, problem, field
        cdef double[7] fields
        cdef bint all_good = True
        for i in range(self.count):
            problem = self.top.notes[i].number
            good[problem] = True
            for scalar in range(table.shape[1]):
                good[problem] &= self.judged(scalar, i, outside[scalar, i], misfit, fields)
                for field in range(table.shape[0]):
                    table[field, scalar, problem] = fields[field]
            all_good &= good[problem]
        return all_good

    cdef bint judged(
        self, Py_ssize_t scalar, Py_ssize_t i, double outside, double misfit, double* fields
    ) noexcept nogil:
        cdef const Solved* found = &self.solved[scalar * self.count + i]
        cdef const Integral* upper = &found.integrals[(self.measures - 1) * self.powers]
        cdef double origin = self.scales[0, scalar, i], floor = self.scales[1, scalar, i]
        cdef double[3] errors
        cdef double spread, error, cut
        cdef int side, power
        cdef bint good = True
        outside += 16 * misfit * (floor * floor if self.powers == 3 else floor)
        for power in range(self.powers - 1, -1, -1):
            errors[power] = outside + upper[power].error
            errors[power] += found.integrals[power].error if self.measures > 1 else 0
            outside /= floor
        for side in range(2):
            cut, spread = found.roots[side].cut, found.roots[side].size / found.roots[side].slope
            error = found.kinks[side] + errors[1] + fabs(cut) * errors[0]
            error = (error + 1e-14 * floor * upper[0].total) / found.roots[side].slope
            error += 1e-2 * self.rtol * spread
            good &= error <= self.rtol * spread and spread > 1e-140
            fields[side] = cut = cut + origin
            fields[3 * self.powers - 4 + side] = error + 4 * (
                nextafter(fabs(cut), INFINITY) - fabs(cut)
            )
        if self.powers < 3:
            return good
        cdef double lower = found.integrals[0].total
        cdef double mean = upper[1].total / upper[0].total, square = upper[2].total / upper[0].total
        fields[2], fields[3] = origin + mean, sqrt(square - mean * mean)
        fields[4] = max(self.k * upper[0].total / lower, 1.0)
        error = errors[2] + 2 * fabs(mean) * errors[1] + square * errors[0]  # of the variance
        return good and error <= self.rtol * fields[3] * fields[3] * lower


cdef int solve_job(void* solution, Py_ssize_t index, double* scratch) noexcept nogil:
    return (<Solution>solution).solve(index, scratch)
