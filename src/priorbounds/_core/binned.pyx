"""The draws of each window, binned, and their conditional likelihood under a log-spline."""

import numpy as np

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.string cimport memset

from priorbounds._core.runtime cimport leaves, pb_moments


cdef enum:
    STEPS = 512  # of a table that finds a draw's bin more quickly than a search


cdef class Binned:
    """Bin j lies between `edges` j and j + 1, and meets four cubic B-splines from `start[j]` on,
    whose values there are `basis[j]`. Window i has the bins from `spans[i, 0]` to `spans[i, 1]`.

    No window meets more than `band` of the splines.
    """

    cdef const double[::1] edges
    cdef const double[:, ::1] basis
    cdef const Py_ssize_t[::1] start
    cdef const Py_ssize_t[:, ::1] spans
    cdef double[::1] work
    cdef int[::1] counts
    cdef double[::1] seen, fitted  # each window's counts, end to end; and all that were expected
    cdef readonly Py_ssize_t band

    def __init__(self, edges, basis, start, spans):
        self.edges, self.basis, self.start, self.spans = edges, basis, start, spans
        self.band = (start[spans[:, 1] - 1] - start[spans[:, 0]]).max() + 4
        self.work, self.counts = np.empty(2 * len(start) + self.band), np.empty(len(start), np.intc)
        self.seen, self.fitted = np.zeros(np.diff(spans).sum()), np.empty(len(start))

    def scores(self, list chains, Py_ssize_t batches):
        """Sums over each batch of each chain: of the window's splines, from its first on, and of
        the draws less their mean. Then each chain's sum of squares, moves, least and greatest.
        """
        cdef Py_ssize_t i, count = len(chains)
        shape = count, batches
        found = np.zeros((*shape, self.band)), np.empty(shape), np.empty((count, 4))
        cdef double[:, :, ::1] scores = found[0]
        cdef double[:, ::1] sums = found[1], facts = found[2]
        cdef const double[::1] chain
        cdef double* seen = &self.seen[0]
        for i in range(count):
            chain = chains[i]
            with nogil:
                self.count(
                    i, &chain[0], chain.shape[0], batches, &scores[i, 0, 0], &facts[i, 1], seen
                )
                seen += self.spans[i, 1] - self.spans[i, 0]
                facts[i, 0] = deviations(&chain[0], chain.shape[0], batches, &sums[i, 0])
        return found

    cdef void count(
        self, Py_ssize_t window, const double* x, Py_ssize_t n, Py_ssize_t batches, double* scores,
        double* facts, double* seen,
    ) noexcept nogil:
        cdef Py_ssize_t first = self.spans[window, 0], bins = self.spans[window, 1] - first
        cdef const double* edges = &self.edges[first]
        cdef double* tops = &self.work[0]
        cdef int* counts = &self.counts[0]
        cdef int[STEPS] table
        cdef double low = edges[0], scale = STEPS / (edges[bins] - low)
        cdef double value, last = x[0], least = x[0], most = x[0]
        cdef Py_ssize_t i, batch, j = 0, moves = 0
        for i in range(bins):
            tops[i] = edges[i + 1] if i < bins - 1 else INFINITY
        for i in range(STEPS):
            while (tops[j] - low) * scale < i:
                j += 1
            table[i] = j
        for batch in range(batches):
            memset(counts, 0, bins * sizeof(int))
            for i in range(batch * n // batches, (batch + 1) * n // batches):
                value = x[i]
                moves, last = moves + (value != last), value
                least, most = min(value, least), max(value, most)
                j = table[<int>min(STEPS - 1.0, max(0.0, (value - low) * scale))]
                j += value > tops[j]
                while value > tops[j]:
                    j += 1
                counts[j] += 1
            for j in range(bins):
                seen[j] += counts[j]
            self.project(first, bins, counts, scores + batch * self.band)
        facts[0], facts[1], facts[2] = moves, least, most

    cdef void project(
        self, Py_ssize_t first, Py_ssize_t bins, const int* counts, double* out
    ) noexcept nogil:
        cdef const Py_ssize_t* start = &self.start[first]
        cdef const double* basis = &self.basis[first, 0]
        cdef double[4] sums
        cdef Py_ssize_t a, column, j = 0
        while j < bins:
            column, sums = start[j], [0, 0, 0, 0]
            while j < bins and start[j] == column:
                for a in range(4):
                    sums[a] += counts[j] * basis[4 * j + a]
                j += 1
            for a in range(4):
                out[column - start[0] + a] += sums[a]

    def normalisers(self, const double[::1] coefficients, const double[::1] totals):
        """The sum of each window's log mass times its total, with its first two derivatives."""
        cdef Py_ssize_t size = coefficients.shape[0], bins = self.start.shape[0], i, j, a
        slopes, bends = np.zeros(size), np.zeros((size, size))
        cdef double[::1] slope = slopes
        cdef double[:, ::1] bend = bends
        cdef double value = 0, total
        for j in range(bins):
            total = 0
            for a in range(4):
                total += self.basis[j, a] * coefficients[self.start[j] + a]
            self.work[j], self.fitted[j] = total, 0
        for i in range(totals.shape[0]):
            j = self.start[self.spans[i, 0]]
            value += totals[i] * self.weigh(i, totals[i], &slope[j], &bend[j, j], size)
        return value, slopes, bends

    def misfits(self, const double[::1] efficiency):
        """For each bin, the most standard errors by which the count of a run of 1, 2, 4 or 8 from
        there misses that of the last `normalisers`. Each window counts as its effective draws.

        Where the spline leaps from one bin to the next, their whole count is amiss.
        """
        cdef Py_ssize_t i, j, run = 1, n = self.start.shape[0], place = 0
        found = np.zeros(n)
        cdef double[::1] out = found
        cdef double[::1] seen = np.zeros(n + 8), fitted = np.append(self.fitted, np.zeros(8))
        for i in range(self.spans.shape[0]):
            for j in range(self.spans[i, 0], self.spans[i, 1]):
                seen[j], place = seen[j] + efficiency[i] * self.seen[place], place + 1
        for j in range(n - 1):
            if fabs(self.work[j + 1] - self.work[j]) > 1:
                out[j] = sqrt(seen[j] + seen[j + 1])
        while run <= 8:
            for j in range(n):
                out[j] = max(out[j], 2 * fabs(sqrt(seen[j] + 0.375) - sqrt(fitted[j] + 0.375)))
                seen[j], fitted[j] = seen[j] + seen[j + run], fitted[j] + fitted[j + run]
            run *= 2
        return found

    cdef double weigh(
        self, Py_ssize_t window, double total, double* slope, double* bend, Py_ssize_t size
    ) noexcept nogil:
        """A window's log mass. `total` times its splines' means and covariances are added up."""
        cdef Py_ssize_t first = self.spans[window, 0], bins = self.spans[window, 1] - first
        cdef const Py_ssize_t* start = &self.start[first]
        cdef const double* basis = &self.basis[first, 0]
        cdef double* chances = &self.work[self.start.shape[0]]
        cdef double* means = chances + bins
        cdef double[4][4] sums
        cdef double top = -INFINITY, mass, term
        cdef Py_ssize_t a, b, j, column, columns = start[bins - 1] - start[0] + 4
        for j in range(first, first + bins):
            top = max(self.work[j], top)
        leaves().exp(&self.work[first], top, bins, chances)
        for j in range(bins):
            chances[j] *= self.edges[first + j + 1] - self.edges[first + j]
        mass = leaves().moments(chances, NULL, bins, 0).first
        for j in range(bins):
            self.fitted[first + j] += chances[j] * (total / mass)
        j = 0
        memset(means, 0, columns * sizeof(double))
        while j < bins:
            column = start[j] - start[0]
            memset(sums, 0, sizeof(sums))
            while j < bins and start[j] - start[0] == column:
                for a in range(4):
                    term = chances[j] * basis[4 * j + a]
                    for b in range(4):
                        sums[a][b] += term * basis[4 * j + b]
                j += 1
            for a in range(4):
                for b in range(4):  # the splines sum to 1, so products sum to means
                    means[column + a] += sums[a][b] / mass
                    bend[(column + a) * size + column + b] += sums[a][b] * (total / mass)
        for a in range(columns):
            slope[a] += total * means[a]
            for b in range(columns):
                bend[a * size + b] -= total * means[a] * means[b]
        return top + log(mass)


cdef double deviations(
    const double* x, Py_ssize_t n, Py_ssize_t batches, double* out
) noexcept nogil:
    """Each batch's sum of deviations from the mean, and the sum of all their squares."""
    cdef double mean = x[0] + leaves().moments(x, NULL, n, x[0]).first / n, squares = 0
    cdef pb_moments own
    cdef Py_ssize_t batch, first
    for batch in range(batches):
        first = batch * n // batches
        own = leaves().moments(x + first, NULL, (batch + 1) * n // batches - first, mean)
        out[batch], squares = own.first, squares + own.second
    return squares
