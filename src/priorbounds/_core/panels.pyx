"""Cover the mass of each line with two panels of nodes, one on each side of its median.

On a panel, the log of the distance from a pole is linear in a coordinate z on [-1, 1]. The pole is
the end of the support where the mass runs up to that, and else lies behind the median. So powers
of either distance become exponentials in z, which polynomials follow well.

A line has n nodes on each panel, in rising order, and then a spy. That stands at 0 if it can,
where priors put their spikes.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, exp, fabs, isnan, log

from priorbounds._core.probes cimport F, LOG_REACH, X, Probes
from priorbounds._core.runtime cimport leaves, run_rows
from priorbounds._core.slopes cimport weigh

cdef double STRAY = 0.5  # the most by which a probe's log density may leave its nodes' range


cdef class Panels:
    """Nodes `x` on some `lines`, with dx / dz as `jacobian`.

    They span the probes between `edges`, outside which U has about `share` of L's mass. `rough`
    has the rows of L's log mass, its quartiles, and the spy's z, plus 2 on the second panel.
    """

    cdef Probes probes
    cdef const Py_ssize_t[::1] chosen
    cdef const double[::1] z
    cdef double share
    cdef double[:, ::1] places, slopes, notes
    cdef double[:, :, ::1] shapes  # each panel's pole, first node and rate
    cdef Py_ssize_t[:, ::1] ends
    cdef readonly object lines, x, jacobian, edges, rough

    def __init__(self, Probes probes, lines, const double[::1] z, double share):
        cdef Py_ssize_t count = len(lines), nodes = 2 * z.shape[0] + 1
        self.probes, self.lines, self.chosen, self.z, self.share = probes, lines, lines, z, share
        self.places = self.x = np.empty((count, nodes))
        self.slopes = self.jacobian = np.empty((count, nodes))
        self.notes = self.rough = np.empty((5, count))
        self.ends = self.edges = np.empty((count, 2), np.intp)
        self.shapes = np.empty((count, 2, 3))
        run_rows(cover_job, <void*>self, count, 2 * probes.longest, 20.0 * probes.longest * count)

    cdef int cover(self, Py_ssize_t i, double* masses) noexcept nogil:
        cdef Py_ssize_t line = self.chosen[i], first = self.probes.first_of(line)
        cdef Py_ssize_t n = self.probes.first_of(line + 1) - first, j = 0, low = 0, high = n - 1
        cdef Py_ssize_t nodes = self.z.shape[0]
        cdef const double* x = &self.probes.rows[X, first]
        cdef double below = 0, above = 0, share = self.share
        cdef int q, measures = self.probes.measures
        self.notes[0, i] = weigh(self.probes, line, 0, masses)
        for q in range(1, 4):
            while j < n - 2 and below + masses[j] < 0.25 * q:
                below, j = below + masses[j], j + 1
            self.notes[q, i] = x[j] + (x[j + 1] - x[j]) * (
                (0.25 * q - below) / masses[j] if masses[j] > 0 else 0
            )
        if measures > 1:
            share *= exp(self.notes[0, i] - weigh(self.probes, line, measures - 1, masses))
        cdef double median = self.notes[2, i]
        below = above = 0
        while x[low + 1] < median and below + masses[low] < share:
            below, low = below + masses[low], low + 1
        while high > low + 1 and x[high - 1] > median and above + masses[high - 1] < share:
            above, high = above + masses[high - 1], high - 1
        self.ends[i, 0], self.ends[i, 1] = low, high
        self.places[i, 2 * nodes], self.notes[4, i] = NAN, -1
        self.panel(i, 0, x[low])
        self.panel(i, 1, x[high])
        if isnan(self.places[i, 2 * nodes]):
            self.places[i, 2 * nodes] = self.places[i, 0]
            self.slopes[i, 2 * nodes] = self.slopes[i, 0]
        return 0

    cdef void panel(self, Py_ssize_t i, int side, double edge) noexcept nogil:
        cdef Py_ssize_t j, n = self.z.shape[0]
        cdef double low = self.probes.pieces[0, 0]
        cdef double high = self.probes.pieces[self.probes.pieces.shape[0] - 1, 1]
        cdef double median = self.notes[2, i], pole = high if side else low
        cdef double behind = 3 * (self.notes[3, i] - self.notes[1, i])
        if not fabs(edge - pole) < fabs(median - pole) / 4:
            pole = max(median - behind, low) if side else min(median + behind, high)
        cdef double a = median if side else edge, b = edge if side else median
        cdef double rate = log((b - pole) / (a - pole)) / 2
        cdef double* x = &self.places[i, side * n]
        cdef double* slope = &self.slopes[i, side * n]
        self.shapes[i, side, 0], self.shapes[i, side, 1], self.shapes[i, side, 2] = pole, a, rate
        if not (0 < fabs(rate) < INFINITY and a < b):  # no mass, or none that floats can resolve
            for j in range(n):
                x[j], slope[j] = edge, NAN
            return
        for j in range(n):
            x[j] = rate * (self.z[j] + 1)
        leaves().exp(x, 0, n, x)
        for j in range(n):
            slope[j], x[j] = (a - pole) * x[j] * rate, pole + (a - pole) * x[j]
        if a <= 0 < b:
            self.places[i, 2 * n] = 1e-80 * (b - a)
            self.locate(i, side, 0, &self.notes[4, i], &self.slopes[i, 2 * n])

    def located(self, const double[::1] x):
        """z, as a spy has it, and dx / dz, at places between the first line's edges."""
        found = np.empty((2, x.shape[0]))
        cdef double[:, ::1] out = found
        cdef Py_ssize_t j
        cdef int side
        for j in range(x.shape[0]):
            side = x[j] > self.notes[2, 0]
            self.locate(0, side, x[j], &out[0, j], &out[1, j])
        return found

    cdef void locate(
        self, Py_ssize_t i, int side, double x, double* z, double* slope
    ) noexcept nogil:
        cdef const double* shape = &self.shapes[i, side, 0]
        cdef double pole = shape[0], first = shape[1], rate = shape[2]
        z[0], slope[0] = log((x - pole) / (first - pole)) / rate - 1 + 2 * side, (x - pole) * rate

    def agree(self, const double[:, :, ::1] f):
        """Which lines' log densities at the nodes bear out every probe that has some mass."""
        found = np.ones(f.shape[1], bool)
        cdef unsigned char[::1] out = found.view(np.uint8)
        cdef Py_ssize_t i, j, m, first, node, last = f.shape[2] - 2
        cdef double[:, ::1] rows = self.probes.rows
        cdef double least = log(self.share), here, high
        for m in range(f.shape[0]):
            for i in range(f.shape[1]):
                first, node = self.probes.first_of(self.chosen[i]), 1
                for j in range(first + self.ends[i, 0], first + self.ends[i, 1]):
                    while node < last and self.places[i, node] < rows[X, j]:
                        node += 1
                    here, high = rows[F + m, j], max(f[m, i, node - 1], f[m, i, node])
                    if not min(f[m, i, node - 1], f[m, i, node]) - STRAY <= here <= high + STRAY:
                        out[i] &= max(here, high) + rows[LOG_REACH, j] < self.notes[0, i] + least
        return found


cdef int cover_job(void* panels, Py_ssize_t i, double* masses) noexcept nogil:
    return (<Panels>panels).cover(i, masses)
