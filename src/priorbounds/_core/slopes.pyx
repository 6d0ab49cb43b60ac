"""What probes alone show: whether lines die away plainly at every end, and roughly their mass."""

import numpy as np

from libc.math cimport INFINITY, M_LN2, NAN, fabs, log
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from priorbounds._core.probes cimport F, LOG_REACH, WIDTH, Probes
from priorbounds._core.runtime cimport leaves, run_rows

cdef double STRIDE = 3  # in s. Over each, a plain tail loses at least
cdef double LEAST_RATE = 0.1  # this much log mass per unit of s
cdef double REMOTE = 27  # a log reach past which functions were seldom written to be evaluated


cdef Py_ssize_t count_peaks(const double* f, Py_ssize_t n) noexcept nogil:
    """The peaks that stand out on both sides by 2, and by a tenth of their depth."""
    cdef Py_ssize_t j, count = 0
    cdef double last, top = -INFINITY, low = INFINITY, high = -INFINITY
    cdef bint climbed = False
    for j in range(n):
        top = f[j] if top < f[j] < INFINITY else top
    for j in range(n):
        last = f[j]
        if not -1e13 < last < INFINITY:
            continue
        if not climbed:
            low, high = min(low, last), last
            climbed = last - low > 2 + 0.1 * (top - last)
        elif last > high:
            high = last
        elif high - last > 2 + 0.1 * (top - high):
            count, low, climbed = count + 1, last, False
    return count


def prominent(const double[::1] f):
    """`count_peaks`."""
    return count_peaks(&f[0], f.shape[0])


cdef bint dies_away(Probes probes, Py_ssize_t start, Py_ssize_t n, double* height) noexcept nogil:
    """Whether the heights of one piece fall steadily from their top to both ends.

    Overflow is forgiven only once they have fallen, and is then made -inf.
    """
    cdef const double* width = &probes.rows[WIDTH, start]
    cdef Py_ssize_t j, side, peak = 0
    cdef double last, anchor, gone, top = -INFINITY
    cdef bint finite
    for j in range(n):
        if top < height[j] < INFINITY:
            peak, top = j, height[j]
    if top == -INFINITY:
        for j in range(n):
            if height[j] != -INFINITY:
                return False
        return True
    if top > -1e13 and (peak == 0 or peak == n - 1):
        return False
    for side in range(-1, 2, 2):
        j, anchor, last, gone = peak + side, top, top, 0
        while 0 <= j < n:
            finite = -INFINITY < height[j] < INFINITY
            if finite:
                last, gone = height[j], gone + width[j - (side > 0)]
            elif last > -1e13 and last > top - (
                10 if height[j] == -INFINITY or fabs(probes.rows[LOG_REACH, start + j]) > REMOTE
                else 700
            ):
                return False
            else:
                height[j] = -INFINITY
            if gone >= STRIDE or (gone > 0 and (not finite or j == 0 or j == n - 1)):
                if last > anchor - LEAST_RATE * gone and last > -1e13:  # or it has no digits left
                    return False
                anchor, gone = last, 0
            j += side
    return True


cdef void heights(Probes probes, Py_ssize_t line, int measure, double* out) noexcept nogil:
    cdef Py_ssize_t j, first = probes.first_of(line)
    cdef const double* f = &probes.rows[F + measure, first]
    cdef const double* log_reach = &probes.rows[LOG_REACH, first]
    for j in range(probes.first_of(line + 1) - first):
        out[j] = f[j] + log_reach[j]


cdef bint plain(Probes probes, Py_ssize_t line, double* height) noexcept nogil:
    cdef Py_ssize_t group, start, first = probes.first_of(line), pieces = probes.pieces.shape[0]
    for group in range(line * pieces, (line + 1) * pieces):
        start = probes.firsts[group]
        if not dies_away(probes, start, probes.firsts[group + 1] - start, height + start - first):
            return False
    return True


cdef double exponentials(const double* height, Py_ssize_t n, double* out) noexcept nogil:
    """Each exp(height - top), and that top."""
    cdef double top = -1e308
    cdef Py_ssize_t j
    for j in range(n):
        top = max(top, height[j])
    leaves().exp(height, top, n, out)
    return top


cdef double weigh(Probes probes, Py_ssize_t line, int measure, double* masses) noexcept nogil:
    """Each gap's share of a line's mass, as if heights were straight, and the log of that mass.

    `masses` needs room for twice the line's probes.
    """
    cdef Py_ssize_t j, first = probes.first_of(line), n = probes.first_of(line + 1) - first
    cdef const double* width = &probes.rows[WIDTH, first]
    cdef double* height = masses + n
    cdef double rise, total = 0
    heights(probes, line, measure, height)
    cdef double top = exponentials(height, n, masses)
    for j in range(n - 1):
        if masses[j] + masses[j + 1] > 1e-40:
            rise = height[j + 1] - height[j]
            masses[j] = width[j] * (
                (masses[j + 1] - masses[j]) / rise if fabs(rise) > 1e-3 else masses[j]
            )
            total += masses[j]
        else:
            masses[j] = 0
    masses[n - 1], rise = 0, 1 / total if total > 0 else 0
    for j in range(n):
        masses[j] *= rise
    return top + log(total)


cdef struct Task:
    void* probes
    double* out


cdef int screen_line(void* context, Py_ssize_t line, double* height) noexcept nogil:
    cdef const Task* task = <const Task*>context
    return screen_one(<Probes>task.probes, line, height, task.out + line)


cdef int screen_one(Probes probes, Py_ssize_t line, double* height, double* out) noexcept nogil:
    cdef Py_ssize_t j, first = probes.first_of(line)
    cdef int measure
    cdef bint sound = True
    for measure in range(probes.measures):
        heights(probes, line, measure, height)
        sound = sound and plain(probes, line, height) and count_peaks(
            &probes.rows[F + measure, first], probes.first_of(line + 1) - first
        ) < 2
    for measure in range(F, F + probes.measures):
        for j in range(first, probes.first_of(line + 1)):
            if not (sound and probes.rows[measure, j] < INFINITY):
                probes.rows[measure, j] = -INFINITY
    out[0] = NAN if sound else 0
    return 0


def screen(Probes probes):
    """NaN for each line that dies away plainly, and 0 for the rest, which are emptied."""
    found = np.empty(probes.lines)
    cdef double[::1] out = found
    cdef Task task = Task(<void*>probes, &out[0])
    run_rows(screen_line, &task, probes.lines, probes.longest, 20.0 * probes.rows.shape[1])
    return found


def log_masses(Probes probes):
    """Roughly, the log mass of each line under each measure."""
    found = np.empty((probes.measures, probes.lines))
    cdef double[:, ::1] out = found
    cdef double[::1] work = np.empty(2 * probes.longest)
    cdef Py_ssize_t line
    cdef int measure
    for measure in range(probes.measures):
        for line in range(probes.lines):
            out[measure, line] = weigh(probes, line, measure, &work[0])
    return found


cdef inline double log_over(double size) noexcept nogil:
    """A bound on log(size), from its exponent."""
    cdef uint64_t bits
    memcpy(&bits, &size, 8)
    return M_LN2 * (<int>(bits >> 52) - 1022) if size < INFINITY else NAN


cdef double log_beyond(
    Probes probes, Py_ssize_t line, const Py_ssize_t* edges, const double* values, double centre,
    double floor, int power, double* height,
) noexcept nogil:
    """The log of a bound on U((|value - centre| + floor)^power), outside two probes of a line.

    There is a value for every probe. The bound is NaN unless the terms die away plainly.
    """
    cdef Py_ssize_t j, first = probes.first_of(line)
    cdef Py_ssize_t n = probes.first_of(line + 1) - first
    cdef const double* width = &probes.rows[WIDTH, first]
    cdef double* terms = height + n
    cdef double most, total
    heights(probes, line, probes.measures - 1, height)
    for j in range(n):
        if height[j] > -INFINITY:
            height[j] += power * log_over(floor + fabs(values[first + j] - centre))
    if not plain(probes, line, height):
        return NAN
    cdef double top = exponentials(height, n, terms)
    total = (terms[0] + terms[n - 1]) / LEAST_RATE  # beyond the outermost probes
    for j in range(n - 1):
        most = max(terms[j], terms[j + 1])
        if most > 1e-40 and not edges[0] <= j < edges[1]:
            total += most * (width[j] if width[j] <= 1 else min(
                width[j], 1 + width[j] / fabs(height[j + 1] - height[j])
            ))
    return top + log(2 * total + 1e-35) if top > -1e308 else -INFINITY


def log_integrals(
    Probes probes, const double[:, ::1] values, const double[:, :, ::1] about, int power
):
    """`log_beyond` no edges at all, for each row of values and each line.

    `about` holds the centres and the floors.
    """
    found = np.empty((values.shape[0], probes.lines))
    cdef double[:, ::1] out = found
    cdef double[::1] work = np.empty(2 * probes.longest)
    cdef Py_ssize_t[2] edges = [0, 0]
    cdef Py_ssize_t row, line
    for row in range(values.shape[0]):
        for line in range(probes.lines):
            out[row, line] = log_beyond(
                probes, line, edges, &values[row, 0], about[0, row, line], about[1, row, line],
                power, &work[0],
            )
    return found
