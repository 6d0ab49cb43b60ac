"""Cover the mass of each line with two panels of nodes, one on each side of its median.

On a panel, the log of the distance from a pole is linear in a coordinate z on [-1, 1]. The pole is
the end of the support where the mass runs up to that, and else lies behind the median. So powers
of either distance become exponentials in z, which polynomials follow well.

A line's spy stands at 0 if it can, where priors put their spikes.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, exp, fabs, isnan, log
from libc.stdlib cimport free, malloc

from priorbounds._core.polynomials cimport MOST
from priorbounds._core.probes cimport F, LOG_REACH, X
from priorbounds._core.runtime cimport PB_SERIES, leaves, run_rows
from priorbounds._core.slopes cimport log_beyond, weigh


cdef enum:
    STRIDE = 3  # between the places of a sweep that the polynomials are held to

cdef double STRAY = 0.5  # the most by which a probe's log density may leave its nodes' range


cdef inline double locate(const Panel* panel, double x) noexcept nogil:
    """The z of a place."""
    return log((x - panel.pole) * panel.shrink) * panel.stretch - 1


cdef class Panels:
    """Nodes `x` on some `lines`, with dx / dz as `jacobian`.

    They span the probes between two edges, outside which U has about `share` of L's mass.
    """

    def __init__(self, Probes probes, lines, Rule rule, double share):
        cdef const Py_ssize_t[::1] numbers = lines
        cdef Py_ssize_t i, count = numbers.shape[0]
        self.probes, self.lines, self.rule, self.share = probes, lines, rule, share
        self.nodes = nodes = np.empty((2, count, 2 * rule.n + 1))
        self.x, self.jacobian = nodes[0], nodes[1]
        self.notes = <Line*>malloc(count * sizeof(Line))
        if self.notes == NULL:
            raise MemoryError("There is not enough memory for the nodes of these problems.")
        for i in range(count):
            self.notes[i].number = numbers[i]
        run_rows(cover_job, <void*>self, count, 2 * probes.longest, 20.0 * probes.longest * count)

    def __dealloc__(self):
        free(self.notes)

    @property
    def log_mass(self):
        """Roughly, that of L on the first line."""
        return self.notes[0].log_mass

    @property
    def quartiles(self):
        """Roughly, those of L on the first line."""
        return self.notes[0].quartiles

    cdef int cover(self, Py_ssize_t i, double* masses) noexcept nogil:
        cdef Line* line = &self.notes[i]
        cdef Py_ssize_t first = self.probes.first_of(line.number), spy = 2 * self.rule.n
        cdef Py_ssize_t n = self.probes.first_of(line.number + 1) - first
        cdef Py_ssize_t j = 0, low = 0, high = n - 1
        cdef const double* x = &self.probes.rows[X, first]
        cdef double below = 0, above = 0, share = self.share
        cdef int q, measures = self.probes.measures
        line.log_mass = weigh(self.probes, line.number, 0, masses)
        for q in range(1, 4):
            while j < n - 2 and below + masses[j] < 0.25 * q:
                below, j = below + masses[j], j + 1
            line.quartiles[q - 1] = x[j] + (x[j + 1] - x[j]) * (
                (0.25 * q - below) / masses[j] if masses[j] > 0 else 0
            )
        if measures > 1:
            share *= exp(line.log_mass - weigh(self.probes, line.number, measures - 1, masses))
        cdef double median = line.quartiles[1]
        below = above = 0
        while x[low + 1] < median and below + masses[low] < share:
            below, low = below + masses[low], low + 1
        while high > low + 1 and x[high - 1] > median and above + masses[high - 1] < share:
            above, high = above + masses[high - 1], high - 1
        line.edges[0], line.edges[1] = low, high
        self.nodes[0, i, spy], line.spy = NAN, -1
        self.panel(i, 0, x[low])
        self.panel(i, 1, x[high])
        if isnan(self.nodes[0, i, spy]):
            self.nodes[0, i, spy], self.nodes[1, i, spy] = self.nodes[0, i, 0], self.nodes[1, i, 0]
        return 0

    cdef void panel(self, Py_ssize_t i, int side, double edge) noexcept nogil:
        cdef Line* line = &self.notes[i]
        cdef Py_ssize_t j, n = self.rule.n
        cdef double low = self.probes.pieces[0, 0]
        cdef double high = self.probes.pieces[self.probes.pieces.shape[0] - 1, 1]
        cdef double median = line.quartiles[1], pole = high if side else low
        cdef double behind = 3 * (line.quartiles[2] - line.quartiles[0])
        if not fabs(edge - pole) < fabs(median - pole) / 4:
            pole = max(median - behind, low) if side else min(median + behind, high)
        cdef double a = median if side else edge, b = edge if side else median
        cdef double rate = log((b - pole) / (a - pole)) / 2
        cdef double* x = &self.nodes[0, i, side * n]
        cdef double* slope = &self.nodes[1, i, side * n]
        line.panels[side] = Panel(pole, rate, 1 / (a - pole), 1 / rate)
        if not (0 < fabs(rate) < INFINITY and a < b):  # no mass, or none that floats can resolve
            for j in range(n):
                x[j], slope[j] = edge, NAN
            return
        for j in range(n):
            x[j] = rate * (self.rule.nodes[j] + 1)
        leaves().exp(x, 0, n, x)
        for j in range(n):
            slope[j], x[j] = (a - pole) * x[j] * rate, pole + (a - pole) * x[j]
        if a <= 0 < b:
            self.nodes[0, i, 2 * n], self.nodes[1, i, 2 * n] = 1e-80 * (b - a), -pole * rate
            line.spy = locate(&line.panels[side], 0) + 2 * side

    cdef bint agrees(self, Py_ssize_t i, int measure, const double* f) noexcept nogil:
        """Whether a line's log densities at its nodes bear out every probe that has some mass."""
        cdef const Line* line = &self.notes[i]
        cdef Py_ssize_t j, node = 1, first = self.probes.first_of(line.number)
        cdef double least = line.log_mass + log(self.share), here, high
        for j in range(first + line.edges[0], first + line.edges[1]):
            while node < 2 * self.rule.n - 1 and self.nodes[0, i, node] < self.probes.rows[X, j]:
                node += 1
            here, high = self.probes.rows[F + measure, j], max(f[node - 1], f[node])
            if not min(f[node - 1], f[node]) - STRAY <= here <= high + STRAY:
                if not max(here, high) + self.probes.rows[LOG_REACH, j] < least:
                    return False
        return True

    def weigh(self, const double[:, ::1] f):
        """From log densities at the nodes, set `densities` per unit of z, which sum to about 1.

        They are shaped (measure, line, node), and NaN on a line whose nodes are in doubt.
        """
        cdef Py_ssize_t i, j, nodes = self.nodes.shape[2]
        cdef int measure
        cdef double* out
        cdef double doubt
        self.weighed = self.densities = np.empty((f.shape[0], self.nodes.shape[1], nodes))
        for measure in range(f.shape[0]):
            for i in range(self.nodes.shape[1]):
                out = &self.weighed[measure, i, 0]
                doubt = 1 if self.agrees(i, measure, &f[measure, i * nodes]) else NAN
                leaves().exp(&f[measure, i * nodes], self.notes[i].log_mass, nodes, out)
                for j in range(nodes):
                    out[j] *= doubt * self.nodes[1, i, j]

    def log_masses(self):
        """The rough log mass of L on each line, which is the unit of its densities."""
        return np.array([self.notes[i].log_mass for i in range(self.nodes.shape[1])])

    def misfit(self, const double[::1] x, const double[:, ::1] f):
        """The mass by which the first line's polynomials miss log densities at rising places."""
        cdef Py_ssize_t side, start, j = 0
        cdef int measure, n = self.rule.n
        cdef double total = 0
        while j < x.shape[0] and x[j] < self.nodes[0, 0, 0]:
            j += 1
        for side in range(2):
            start = j
            while j < x.shape[0] and x[j] < self.nodes[0, 0, side * n + n - 1]:
                j += STRIDE
            for measure in range(f.shape[0] if j > start else 0):
                total += self.missed(measure, side, &x[start], &f[measure, start], j - start)
        return total

    cdef double missed(
        self, int measure, int side, const double* x, const double* f, Py_ssize_t count
    ) noexcept nogil:
        cdef const Panel* panel = &self.notes.panels[side]
        cdef double[MOST] series
        cdef double[PB_SERIES] z, steps, seen
        cdef double last = -1, total = 0
        cdef Py_ssize_t i, size, n = self.rule.n
        leaves().product(&self.rule.series[0, 0], n, n, &self.weighed[measure, 0, side * n], series)
        while count > 0:
            size = min(count // STRIDE, <Py_ssize_t>PB_SERIES)
            for i in range(PB_SERIES):
                z[i] = locate(panel, x[i * STRIDE]) if i < size else last
                steps[i], last, seen[i] = z[i] - last, z[i], f[i * STRIDE] if i < size else 0
            leaves().chebyshev(series, n, z)
            leaves().exp(seen, self.notes.log_mass, size, seen)
            for i in range(size):
                total += steps[i] * fabs(z[i] - seen[i] * (x[i * STRIDE] - panel.pole) * panel.rate)
            x, f, count = x + size * STRIDE, f + size * STRIDE, count - size * STRIDE
        return total

    def beyond(self, const double[:, ::1] values, const double[:, :, ::1] about, int power):
        """`slopes.log_beyond` the edges, as a share of L's mass, for each row of values and line.

        `about` holds the centres and the floors.
        """
        found = np.empty((values.shape[0], self.nodes.shape[1]))
        cdef double[:, ::1] out = found
        cdef Py_ssize_t count = out.shape[0] * out.shape[1], longest = self.probes.longest
        cdef Outside job = Outside(
            <void*>self, &values[0, 0], values.shape[1], &about[0, 0, 0], count, power, &out[0, 0]
        )
        run_rows(beyond_job, &job, count, 2 * longest, 20.0 * longest * count)
        return found


cdef struct Outside:
    void* panels
    const double* values
    Py_ssize_t step
    const double* about
    Py_ssize_t count
    int power
    double* out


cdef int cover_job(void* panels, Py_ssize_t i, double* masses) noexcept nogil:
    return (<Panels>panels).cover(i, masses)


cdef int beyond_job(void* context, Py_ssize_t i, double* scratch) noexcept nogil:
    cdef const Outside* job = <const Outside*>context
    cdef Py_ssize_t lines = (<Panels>job.panels).nodes.shape[1]
    cdef const Line* line = &(<Panels>job.panels).notes[i % lines]
    job.out[i] = exp(log_beyond(
        (<Panels>job.panels).probes, line.number, line.edges, job.values + i // lines * job.step,
        job.about[i], job.about[job.count + i], job.power, scratch,
    ) - line.log_mass)
    return 0
