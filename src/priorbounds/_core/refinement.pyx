"""Where to cut the elements of a mesh, and the finer mesh that results."""

import numpy as np

from libc.math cimport INFINITY, ceil, fabs, floor, isnan, sqrt

from priorbounds._core.mesh cimport CELL, GAP, NODES, Element, Kind, Mesh
from priorbounds._core.pieces cimport Piece, between, reach, span, ulp


cdef inline bint any_of(const unsigned char[::1] flags, Py_ssize_t i, Py_ssize_t j) noexcept:
    while i < j and not flags[i]:
        i += 1
    return i < j


cdef class Cuts:
    """The places at which elements of one mesh are to be cut. Any cut turns a gap into cells."""

    cdef Mesh mesh
    cdef object table
    cdef double[:, ::1] rows
    cdef readonly Py_ssize_t count

    def __init__(self, Mesh mesh):
        self.mesh, self.table = mesh, np.empty((64, 2))
        self.rows = self.table

    cdef int add(self, Py_ssize_t i, double x) except -1:
        cdef const Element* e = &self.mesh.elements[i]
        if self.mesh.counts(e):
            x = floor(x + 0.5)
        if e.kind > CELL or (e.kind == CELL and not min(x - e.a, e.b - x) > 32 * ulp(x)):
            return 0
        if self.count == self.rows.shape[0]:
            self.rows = self.table = np.concatenate([self.table, self.table])
        self.rows[self.count, 0], self.rows[self.count, 1] = i, x
        self.count += 1
        return 0

    cdef int evenly(self, Py_ssize_t i, int parts) except -1:
        cdef const Element* e = &self.mesh.elements[i]
        cdef int j
        if e.kind == GAP:
            return self.add(i, e.a)
        for j in range(1, parts):
            self.add(i, e.a + (e.b - e.a) * j / parts)
        return 0

    def divide(self, const unsigned char[::1] chosen, int parts):
        """Cut the chosen elements evenly."""
        cdef Py_ssize_t i
        for i in range(self.mesh.size):
            if chosen[i]:
                self.evenly(i, parts)

    def at(self, const Py_ssize_t[::1] nodes, const double[::1] x):
        """Cut at places, each between one of these rising nodes and the next."""
        cdef Py_ssize_t j, i = 0
        for j in range(x.shape[0]):
            while self.mesh.elements[i].first + self.mesh.elements[i].count <= nodes[j]:
                i += 1
            if self.mesh.elements[i].a < x[j] < self.mesh.elements[i].b:
                self.add(i, x[j])

    def singly(self, double low, double high):
        """Cut the integers in a range into runs so short that each is summed term by term."""
        cdef Py_ssize_t i
        cdef const Element* e
        cdef double x
        for i in range(self.mesh.size):
            e = &self.mesh.elements[i]
            x = max(e.a + 1, low)
            while e.kind <= CELL and x < min(e.b, high):
                self.add(i, x)
                x += min(500.0, floor(2 * reach(self.mesh.piece(e), x) / 3) + 1)

    def around(self, const unsigned char[::1] chosen):
        """Cut at the chosen nodes and their neighbours, to look more closely at them."""
        cdef Py_ssize_t i, j, n = chosen.shape[0]
        cdef const Element* e
        for i in range(self.mesh.size):
            e = &self.mesh.elements[i]
            for j in range(e.first, e.first + e.count):
                if any_of(chosen, max(j - 2, 0), min(j + 3, n)):
                    self.add(i, self.mesh.xs[j])

    def beside(self, const unsigned char[::1] tied):
        """Cut on both sides of each boundary between elements that has a lone tied node.

        A jump at such a node lies in neither element, so neither's error shows it. Returns the
        boundaries' nodes.
        """
        cdef Py_ssize_t i, j, before
        cdef const Element* e
        found = []
        for i in range(1, self.mesh.size):
            e = &self.mesh.elements[i]
            j = e.first
            if e.kind > CELL or self.mesh.elements[i - 1].kind > CELL:
                continue
            if (tied[j] or tied[j - 1]) and not (tied[j + 1] or tied[j - 2]):
                before = self.count
                self.add(i - 1, self.mesh.xs[j - 2])
                self.add(i, self.mesh.xs[j + 1])
                found += [j] * (self.count > before)
        return np.array(found, np.intp)

    cdef int at_switches(
        self, Py_ssize_t i, const double* switch, double margin, bint jumps
    ) except -1:
        """Bracket each change of sign in a cell. Returns how many there were."""
        cdef const Element* e = &self.mesh.elements[i]
        cdef const double* x = &self.mesh.xs[e.first]
        cdef const double* s = switch + e.first
        cdef double gap, rate, root, width, bend
        cdef int j, other, found = 0
        for j in range(NODES - 1):
            if (s[j] > 0) == (s[j + 1] > 0) or isnan(s[j] + s[j + 1]):
                continue
            found, other, gap = found + 1, j + 2 if j < NODES // 2 else j - 1, x[j + 1] - x[j]
            rate = (s[j + 1] - s[j]) / gap
            bend = ((s[other] - s[j]) / (x[other] - x[j]) - rate) / (x[other] - x[j + 1]) / rate
            if not fabs(bend * gap) < 0.15:  # a step, or too curved to interpolate
                self.add(i, x[j])
                self.add(i, x[j + 1])
                continue
            root = x[j] - s[j] / rate
            root -= bend * (root - x[j]) * (root - x[j + 1])
            # A quantile sits on a node, which stands for the mass halfway to each neighbour.
            width = (0.7 if s[j] * s[j + 1] == 0 else 0.05) * gap if jumps else margin / fabs(rate)
            width = min(width + 2 * bend * bend * gap * gap * gap, 0.7 * gap) + 64 * ulp(root)
            self.add(i, root - width)
            self.add(i, root + width)
            # Across a kink, the root seems to lie by the gentler side wherever it really is.
            if j in (0, NODES - 2) and min(root - e.a, e.b - root) < 0.02 * gap:
                self.add(i, x[1 if j == 0 else j])
        return found

    cdef int at_roughness(self, Py_ssize_t i, const double* terms, int parts) except -1:
        """Bracket a jump, or close in on a steep end, or else cut evenly."""
        cdef const Element* e = &self.mesh.elements[i]
        cdef const double* x = &self.mesh.xs[e.first]
        cdef double[NODES + 1] steps
        cdef double size
        cdef int j, worst = 1
        steps[0] = steps[NODES] = 0
        for j in range(1, NODES):
            steps[j] = fabs(
                terms[e.first + j] / self.mesh.shares[e.first + j]
                - terms[e.first + j - 1] / self.mesh.shares[e.first + j - 1]
            ) / (x[j] - x[j - 1] + ulp(x[j]))
            worst = j if steps[j] > steps[worst] else worst
        cdef bint outer = worst in (1, NODES - 1)
        if steps[worst] < (2 if outer else 1.5) * (steps[worst - 1] + steps[worst + 1]):
            return self.evenly(i, parts)
        self.add(i, x[worst - 1])
        self.add(i, x[worst])
        if outer and steps[worst + (1 if worst == 1 else -1)] > 1e-9 * steps[worst]:
            for size in (0.25, 0.05, 1e-3, 1e-4, 1e-5):
                self.add(i, e.a + size * (e.b - e.a) if worst == 1 else e.b - size * (e.b - e.a))
        return 0

    def where_needed(
        self, const double[::1] error, const double[::1] noise, const double[::1] terms,
        const double[::1] switch, const Py_ssize_t[::1] problem, const double[::1] allowed,
        const double[::1] margin,
    ):
        """Cut each element whose error is over its part of what its line's problem is `allowed`,
        over any `noise` that it has, and over the error of rounding its nodes.

        Where `switch` changes sign the terms have a jump or, given a `margin`, a kink. That may
        yet move by what makes its problem's margin in the switch.
        """
        cdef Py_ssize_t i, j, before
        cdef double size, room, part
        cdef double[::1] sharing = np.zeros(allowed.shape[0])
        cdef const Element* e
        for i in range(self.mesh.size):
            j = problem[self.mesh.elements[i].line]
            sharing[j] += error[i] > 1e-3 * allowed[j]
        for i in range(self.mesh.size):
            e, before = &self.mesh.elements[i], self.count
            part = allowed[problem[e.line]] / (max(sharing[problem[e.line]], 4.0) + 4)
            if not error[i] > part + (noise[i] if noise is not None else 0) or e.kind > CELL:
                continue
            size = 0
            for j in range(e.first, e.first + e.count):
                size += fabs(terms[j])
            room = e.b - e.a
            if e.kind == GAP:
                room = min(reach(self.mesh.piece(e), e.a), reach(self.mesh.piece(e), e.b))
                room = max(room, (e.b - e.a) / 1e4)
            if error[i] < 8 * size * ulp(e.a) / room and not self.mesh.counts(e):
                continue
            if e.kind == CELL and not (
                switch is not None and self.at_switches(
                    i, &switch[0], margin[problem[e.line]] if margin is not None else 0,
                    margin is None,
                )
            ):
                self.at_roughness(i, &terms[0], 4 if error[i] > 1e4 * part else 2)
            if self.count == before:
                self.evenly(i, 2)

    def at_near_misses(self, const double[::1] switch):
        """Cut where a parabola through three nodes changes sign, though they do not.

        The tip of a region crosses a line between two nodes, and no error would show it.
        """
        cdef const double* x = &self.mesh.xs[0]
        cdef double left, right, bend, slope, place
        cdef Py_ssize_t i, j, before
        cdef const Element* e
        cdef bint joined
        for i in range(self.mesh.size):
            e = &self.mesh.elements[i]
            joined = i > 0 and (e - 1).kind == CELL and (e - 1).b == e.a and (e - 1).line == e.line
            for j in range(e.first + 1 - joined, e.first + e.count - 1 if e.kind == CELL else 0):
                before = j - 1 - (j == e.first)  # two cells each have a node where they meet
                if not (switch[before] / switch[j] > 1 and switch[j + 1] / switch[j] >= 1):
                    continue
                left = (switch[before] / switch[j] - 1) / (x[j] - x[before])
                right = (switch[j + 1] / switch[j] - 1) / (x[j + 1] - x[j])
                bend = (left + right) / (x[j + 1] - x[before])
                slope = bend * (x[j] - x[before]) - left
                if slope * slope > 2 * bend:  # it dips by more than half of the way to zero
                    place = x[j] - slope / (2 * bend)
                    self.add(i - (joined and place < e.a), place)

    def applied(self, const double[:, ::1] f):
        """The finer mesh. `f` has a row of log densities for each measure, to size new cells."""
        cdef Mesh old = self.mesh, new = old.blank()
        table = self.table[: self.count]
        cdef const double[:, ::1] cuts = table[np.lexsort(table.T[::-1])]
        cdef unsigned char[::1] plain = np.zeros(old.size + 1, np.uint8)  # gaps with no cut inside
        cdef Py_ssize_t i = 0, c, run
        cdef const Element* e
        cdef double a
        for c in range(self.count):  # the last cut of an element decides, since they are sorted
            e = &old.elements[<Py_ssize_t>cuts[c, 0]]
            plain[<Py_ssize_t>cuts[c, 0]] = e.kind == GAP and not e.a < cuts[c, 1] < e.b
        c = 0
        while i < old.size:
            e, run = &old.elements[i], i + 1
            if plain[i]:
                while plain[run] and old.elements[run].piece == e.piece:
                    run += 1
                promote(old, new, i, run, f)
            elif c < self.count and cuts[c, 0] == i:
                a = e.a
                while c < self.count and cuts[c, 0] == i:
                    if cuts[c, 1] - a > 16 * ulp(cuts[c, 1]) and cuts[c, 1] < e.b:
                        new.push(e, kind_of(old, e, a, cuts[c, 1]), a, cuts[c, 1])
                        a = cuts[c, 1]
                    c += 1
                new.push(e, kind_of(old, e, a, e.b), a, e.b)
            else:
                new.copy(e)
            i = run
            while c < self.count and cuts[c, 0] < i:
                c += 1
        return new.finish()


cdef inline Kind kind_of(Mesh mesh, const Element* whole, double a, double b) noexcept:
    """A part of a gap stays one if it is too wide to be a cell."""
    return GAP if whole.kind == GAP and span(mesh.piece(whole), a, b) > 3 else CELL


cdef bint one_cell(Mesh mesh, Py_ssize_t i, Py_ssize_t j, const double* f, double top) noexcept:
    """Whether gaps i to j are smooth enough to be one cell: at most 3 sd of a normal, and not
    varying mostly in the eighth that is nearest an end of the piece, as a power does. Nor may they
    span so many orders of magnitude that a bet's features at the smaller ones would be lost."""
    cdef const Piece* piece = mesh.piece(&mesh.elements[i])
    cdef double a = mesh.elements[i].a, b = mesh.elements[j - 1].b, x, step
    cdef double sds = 0, change = 0, near = 0
    cdef Py_ssize_t node
    for node in range(mesh.elements[i].first, mesh.elements[j - 1].first + 1, 2):
        if f[node] == -INFINITY and f[node + 1] == -INFINITY:
            continue
        sds += fabs(sqrt(2 * (top - f[node])) - sqrt(2 * (top - f[node + 1])))
        step, x = fabs(f[node + 1] - f[node]), mesh.xs[node] / 2 + mesh.xs[node + 1] / 2
        change += step
        near += step * (8 * (x - piece.low) < b - a or 8 * (piece.high - x) < b - a)
    return sds <= 3 and near <= 0.35 * change + 1e-9 and span(piece, a, b) < 14


cdef int promote(
    Mesh old, Mesh new, Py_ssize_t i, Py_ssize_t end, const double[:, ::1] f
) except -1:
    """Turn gaps i to end into cells: several to a cell, or several cells or gaps to a wide one."""
    cdef double[2] tops = [-INFINITY, -INFINITY]
    cdef Py_ssize_t j, m, node, parts, more
    cdef const Element* e
    cdef double width, a, b
    cdef bint flat
    for m in range(f.shape[0]):
        for node in range(old.elements[i].first, old.elements[end - 1].first + 2):
            tops[m] = max(tops[m], f[m, node])
    while i < end:
        e, j = &old.elements[i], i + 1
        while j < end:
            more = min(j + 1 + (j - i) // 16, end)  # which keeps a long run from being quadratic
            if not (one_cell(old, i, more, &f[0, 0], tops[0]) and (
                f.shape[0] == 1 or one_cell(old, i, more, &f[1, 0], tops[1])
            )):
                break
            j = more
        m, width = f.shape[0] - 1, e.width
        flat = fabs(f[m, e.first + 1] - f[m, e.first]) < 1e-3 and width < 9
        parts = 1 if j > i + 1 or flat else 6 if width > 9 else <Py_ssize_t>ceil(width / 2)
        a = e.a
        for m in range(1, parts + 1):
            if m < parts:
                b = between(old.piece(e), e.a, e.b, <double>m / parts)
            else:
                b = old.elements[j - 1].b
            b = floor(b) if old.integer else b
            if b > a:
                new.push(e, GAP if parts > 1 and width > 9 else CELL, a, b)
                a = b
        i = j
    return 0
