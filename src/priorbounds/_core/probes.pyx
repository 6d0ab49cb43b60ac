"""The places at which a batch of lines has been probed, kept in order as more are added."""

import numpy as np

from libc.math cimport log
from libc.string cimport memcpy

from priorbounds._core.peaks cimport MAX_NEW, Run, search
from priorbounds._core.pieces cimport Piece, reach, width_of
from priorbounds._core.runtime cimport run_rows


cdef enum:
    FEW = 32  # a group's new probes are found in parallel, and again in turn if there are more

cdef struct Proposals:
    void* probes
    double* few  # for each group, its count of new probes and then their places


cdef inline double width_after(
    const Piece* piece, const double* x, const double* log_reach
) noexcept nogil:
    return width_of(piece, x[0], x[1], log_reach[1] - log_reach[0])


def geometry(const double[:, ::1] pieces, const Py_ssize_t[::1] starts, const double[::1] x):
    """The rows of a table that come before its densities, for the probes of one line."""
    table = np.zeros((F, x.shape[0]))
    cdef double[:, ::1] rows = table
    cdef Py_ssize_t piece, j
    for piece in range(pieces.shape[0]):
        for j in range(starts[piece], starts[piece + 1]):
            rows[X, j], rows[LOG_REACH, j] = x[j], log(reach(<const Piece*>&pieces[piece, 0], x[j]))
        for j in range(starts[piece], starts[piece + 1] - 1):
            rows[WIDTH, j] = width_after(
                <const Piece*>&pieces[piece, 0], &rows[X, j], &rows[LOG_REACH, j]
            )
    return table


def repeated(
    pieces, bint integer, const Py_ssize_t[::1] starts, const double[:, ::1] geometry,
    const double[:, ::1] f,
):
    """The `Probes` of as many lines as f has densities for, all at the places of one line."""
    cdef Py_ssize_t line, row, piece, n = geometry.shape[1], each = starts.shape[0] - 1
    cdef Py_ssize_t lines = f.shape[1] // n
    table, firsts = np.empty((F + f.shape[0], f.shape[1])), np.zeros(lines * each + 1, np.intp)
    cdef Probes probes = Probes(pieces, integer, firsts, table)
    for line in range(lines):
        for row in range(F):
            memcpy(&probes.rows[row, line * n], &geometry[row, 0], n * sizeof(double))
        for piece in range(1, each + 1):
            probes.firsts[line * each + piece] = line * n + starts[piece]
    memcpy(&probes.rows[F, 0], &f[0, 0], f.shape[0] * f.shape[1] * sizeof(double))
    probes.longest = n
    return probes


cdef class Probes:
    """A group is one piece of one line, numbered line * len(pieces) + piece.

    Group g has the columns of `table` from `starts[g]` to `starts[g + 1]`, in rising order.
    """

    def __init__(self, const double[:, ::1] pieces, bint integer, starts, table):
        self.pieces, self.integer = pieces, integer
        self.lines, self.measures = (len(starts) - 1) // pieces.shape[0], len(table) - F
        self.settled = np.zeros(len(starts) - 1, np.uint8)
        self.hold(starts, table)

    cdef int hold(self, object starts, object table) except -1:
        cdef Py_ssize_t line
        self.starts, self.firsts, self.table, self.rows = starts, starts, table, table
        for line in range(self.lines):
            self.longest = max(self.longest, self.first_of(line + 1) - self.first_of(line))
        return 0

    cdef Py_ssize_t first_of(self, Py_ssize_t line) noexcept nogil:
        return self.firsts[line * self.pieces.shape[0]]

    @property
    def x(self):
        return self.table[X]

    @property
    def f(self):
        return self.table[F:]

    @property
    def group(self):
        count = self.settled.shape[0]
        return np.arange(count).repeat(self.starts[1:] - self.starts[:count])

    @property
    def line(self):
        starts = self.starts[:: self.pieces.shape[0]]
        return np.arange(self.lines).repeat(starts[1:] - starts[: self.lines])

    cdef Py_ssize_t propose(self, Py_ssize_t group, double* new) noexcept nogil:
        """Write the places that one group wants, with room for MAX_NEW and its own probes."""
        cdef Py_ssize_t i, j = 0, count = 0, start = self.firsts[group]
        cdef Run p
        p.n, p.count, p.integer = self.firsts[group + 1] - start, 0, self.integer
        if self.settled[group] or p.n < 3:
            return 0
        p.piece = <const Piece*>&self.pieces[group % self.pieces.shape[0], 0]
        p.x, p.width = &self.rows[X, start], &self.rows[WIDTH, start]
        p.log_reach, p.new, p.height = &self.rows[LOG_REACH, start], new, new + MAX_NEW
        for i in range(self.measures):
            p.f = &self.rows[F + i, start]
            search(&p)
        for i in range(p.count):
            while p.x[j] < new[i]:
                j += 1
            if new[i] < p.x[j] and (count == 0 or new[i] > new[count - 1]):
                new[count], count = new[i], count + 1
        return count

    def wanted(self):
        """The groups and places of the probes to add, so that no peak can hide between them.

        It is None if there are none.
        """
        cdef Py_ssize_t group, j, count, total = 0, groups = self.settled.shape[0]
        cdef double[:, ::1] few = np.empty((groups, 1 + FEW))
        cdef Proposals job = Proposals(<void*>self, &few[0, 0])
        run_rows(propose_few, &job, groups, MAX_NEW + self.longest, 10.0 * self.rows.shape[1])
        for group in range(groups):
            total += <Py_ssize_t>few[group, 0]
            self.settled[group] = few[group, 0] <= FEW
        if total == 0:
            return None
        owners, places = np.empty(total, np.intp), np.empty(total + MAX_NEW + self.longest)
        cdef Py_ssize_t[::1] owner = owners
        cdef double[::1] out = places
        total = 0
        for group in range(groups):
            count = <Py_ssize_t>few[group, 0]
            if count > FEW:
                self.propose(group, &out[total])
            else:
                memcpy(&out[total], &few[group, 1], count * sizeof(double))
            for j in range(total, total + count):
                owner[j] = group
            self.settled[group], total = True, total + count
        return owners, places[:total]

    def add(self, const Py_ssize_t[::1] groups, const double[::1] x, const double[:, ::1] f):
        """Take in sorted probes, each of which lies between two that its group has."""
        cdef Py_ssize_t count = x.shape[0], n = self.rows.shape[1], place = 0, done = 0
        cdef Py_ssize_t i, j, row, group
        starts, table = self.starts.copy(), np.empty((self.rows.shape[0], n + count))
        cdef Py_ssize_t[::1] firsts = starts
        cdef double[:, ::1] rows = table
        cdef const Piece* piece
        for i in range(count + 1):
            place = max(place, self.firsts[groups[i]]) if i < count else n
            while i < count and self.rows[X, place] < x[i]:
                place += 1
            for row in range(rows.shape[0] if place > done else 0):
                memcpy(&rows[row, done + i], &self.rows[row, done], (place - done) * sizeof(double))
            done = place
            if i < count:
                piece = <const Piece*>&self.pieces[groups[i] % self.pieces.shape[0], 0]
                self.settled[groups[i]] = False
                rows[X, place + i], rows[X, place + i + 1] = x[i], self.rows[X, place]
                rows[LOG_REACH, place + i] = log(reach(piece, x[i]))
                rows[LOG_REACH, place + i + 1] = self.rows[LOG_REACH, place]
                for j in range(place + i - 1, place + i + 1):
                    rows[WIDTH, j] = width_after(piece, &rows[X, j], &rows[LOG_REACH, j])
                for row in range(self.measures):
                    rows[F + row, place + i] = f[row, i]
        i = 0
        for group in range(firsts.shape[0]):
            while i < count and groups[i] < group:
                i += 1
            firsts[group] += i
        self.hold(starts, table)


cdef int propose_few(void* context, Py_ssize_t group, double* new) noexcept nogil:
    cdef const Proposals* job = <const Proposals*>context
    cdef Py_ssize_t count = (<Probes>job.probes).propose(group, new)
    job.few[(1 + FEW) * group] = count
    memcpy(job.few + (1 + FEW) * group + 1, new, min(count, FEW) * sizeof(double))
    return 0
