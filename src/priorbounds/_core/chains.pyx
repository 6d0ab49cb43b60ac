"""The Monte Carlo noise in a weighted sum along Markov chains, and signs that it is wrong.

Chain c holds the draws from `starts[c]` up to `starts[c + 1]`.
"""

from libc.math cimport INFINITY, fabs, log10, sqrt
from libc.string cimport memset

from priorbounds._core.runtime cimport leaves, pb_moments, pb_terms, row_of, run_rows


cdef enum:
    BATCHES = 512  # a series is cut into about this many sums before its lags are taken

cdef struct Chains:
    const Py_ssize_t* starts
    Py_ssize_t count, n

cdef struct Series:
    Chains chains
    const double* gain
    const double* lower
    const double* upper
    const double* base
    Py_ssize_t lower_step, upper_step, rows
    double k
    double* out


cdef inline Py_ssize_t batches_in(const Chains* chains, Py_ssize_t chain) noexcept nogil:
    cdef Py_ssize_t length = chains.starts[chain + 1] - chains.starts[chain]
    return min(length, max(16, BATCHES * length // chains.n))


cdef inline Py_ssize_t edge(
    const Chains* chains, Py_ssize_t chain, Py_ssize_t piece, Py_ssize_t pieces
) noexcept nogil:
    cdef Py_ssize_t start = chains.starts[chain]
    return start + (chains.starts[chain + 1] - start) * piece // pieces


cdef double lagged(const Chains* chains, const double* sums, Py_ssize_t lag) noexcept nogil:
    cdef Py_ssize_t chain, j, count
    cdef double total = 0
    for chain in range(chains.count):
        count = batches_in(chains, chain)
        for j in range(count - lag):
            total += sums[j] * sums[j + lag]
        sums += count
    return total


cdef double variance_of_sum(const Chains* chains, const double* x, double* sums) noexcept nogil:
    """Geyer's initial monotone sequence on batch sums of a centred series.

    The centre is common to the chains, so those that disagree stay correlated at every lag.
    """
    cdef Py_ssize_t chain, j, pieces, first, count = 0, lag = 0
    for chain in range(chains.count):
        pieces = batches_in(chains, chain)
        for j in range(pieces):
            first = edge(chains, chain, j, pieces)
            sums[count] = leaves().moments(
                x + first, NULL, edge(chains, chain, j + 1, pieces) - first, 0
            ).first
            count += 1
    cdef double pair = INFINITY, total = -lagged(chains, sums, 0)
    while lag < count:
        pair = min(pair, lagged(chains, sums, lag) + lagged(chains, sums, lag + 1))
        if not pair > 0:
            break
        total += 2 * pair
        lag += 2
    # Centring takes a share of about 2 lag / count from the sum, and the few degrees of freedom
    # that a long window leaves call for as much again.
    return total * (1 + 4.0 * lag / count)


cdef double split_rhat(const Chains* chains, const double* x) noexcept nogil:
    """The root of total over within-piece variance, with each chain cut in two."""
    cdef Py_ssize_t chain, j, first
    cdef double within = 0, total = 0, offset = 0
    cdef pb_moments m
    for chain in range(chains.count):
        for j in range(2):
            first = edge(chains, chain, j, 2)
            m = leaves().moments(x + first, NULL, edge(chains, chain, j + 1, 2) - first, 0)
            within += m.second - m.first * m.first / max(m.mass, 1.0)
            total += m.second
            offset += m.first
    total -= offset * offset / chains.n
    if not total > 1e-12 * offset * offset / chains.n:
        return 1
    return sqrt(total / within) if within > 0 else INFINITY


cdef double largest(const double* x, Py_ssize_t n) noexcept nogil:
    cdef double[8] most = [0, 0, 0, 0, 0, 0, 0, 0]  # several chains of work, not one
    cdef Py_ssize_t i, j
    for i in range(n // 8):
        for j in range(8):
            most[j] = max(most[j], fabs(x[8 * i + j]))
    for i in range(n // 8 * 8, n):
        most[0] = max(most[0], fabs(x[i]))
    for j in range(8):
        most[0] = max(most[0], most[j])
    return most[0]


cdef void shrink(double* x, Py_ssize_t n, double size) noexcept nogil:
    """Divide by about `size`, so that squares neither overflow nor underflow."""
    cdef Py_ssize_t i
    cdef double scale = 1 / max(size, 1e-300)
    for i in range(n):
        x[i] *= scale


cdef void one_sign(
    const double* gain, double sign, const double* w, Py_ssize_t n, double* terms, double* out,
    Py_ssize_t step,
) noexcept nogil:
    """Write the terms w * gain of one sign, made positive, and their statistics `step` apart."""
    cdef pb_terms found = leaves().terms(gain, sign, w, n, terms)
    cdef double share, first = 0, second = 0, scale = 1 / max(found.heaviest, 1e-300)
    cdef Py_ssize_t i
    out[0], out[step], out[2 * step] = found.largest, found.total, found.count
    for i in range(n if w != NULL else 0):
        share = (sign * gain[i] > 0) * min(w[i] * scale, 1.0)
        first, second = first + share, second + share * share
    out[3 * step] = first * first / second if second > 0 else found.count


cdef int noise_row(void* context, Py_ssize_t row, double* x) noexcept nogil:
    cdef const Series* job = <const Series*>context
    cdef Py_ssize_t i, n = job.chains.n, rows = job.rows
    cdef const double* gain = job.gain + row * n
    cdef const double* l = job.lower + row * job.lower_step if job.lower != NULL else NULL
    cdef const double* u = job.upper + row * job.upper_step if job.upper != NULL else l
    cdef const double* base = job.base
    cdef double* out = job.out + row
    cdef double* losses = x + n
    one_sign(gain, 1, u, n, x, out + 3 * rows, 2 * rows)
    one_sign(gain, -1, l, n, losses, out + 4 * rows, 2 * rows)
    cdef double scale = max(job.k * out[3 * rows], out[4 * rows], 1e-300)
    cdef double up = job.k / scale, down = 1 / scale
    # Self-normalised draws estimate sum(x) / sum(base), so each draw owes its share of the sum.
    cdef double total = up * out[5 * rows] - down * out[6 * rows], each = total / n
    for i in range(n):
        x[i] = up * x[i] - down * losses[i] - (total * base[i] if base != NULL else each)
    cdef double squares = leaves().moments(x, NULL, n, 0).second
    cdef double variance = max(variance_of_sum(&job.chains, x, losses), squares / log10(n + 10))
    out[0], out[rows] = scale * sqrt(variance), scale * sqrt(squares)
    out[2 * rows] = split_rhat(&job.chains, x)
    for i in range(n):
        x[i] *= x[i]
    out[11 * rows] = squares * squares / leaves().moments(x, NULL, n, 0).second
    if squares < 1e-24:  # the terms were all alike, and this is rounding
        out[0], out[rows], out[2 * rows], out[11 * rows] = 0, 0, 1, n
    return 0


cdef int mixing_row(void* context, Py_ssize_t row, double* x) noexcept nogil:
    cdef const Series* job = <const Series*>context
    cdef Py_ssize_t i, n = job.chains.n
    cdef const double* values = job.gain + row * n
    cdef double size, mean, rhat
    for i in range(n):
        x[i] = values[i] - values[0]
    size = largest(x, n)
    shrink(x, n, size)
    rhat, mean = split_rhat(&job.chains, x), leaves().moments(x, NULL, n, 0).first / n
    for i in range(n):
        x[i] = fabs(x[i] - mean)
    job.out[row] = max(rhat, split_rhat(&job.chains, x)) if size > 0 else 0
    return 0


cdef Series series(const double[:, ::1] values, const Py_ssize_t[::1] starts, double* out):
    cdef Series job
    memset(&job, 0, sizeof(job))
    job.chains = Chains(&starts[0], starts.shape[0] - 1, values.shape[1])
    job.gain, job.rows, job.out = &values[0, 0], values.shape[0], out
    return job


def chain_noise(
    const double[:, ::1] gain,
    const double[:, ::1] l,
    const double[:, ::1] u,
    double k,
    const double[:, ::1] base,
    const Py_ssize_t[::1] starts,
    double[:, ::1] out,
):
    """Study the terms h * gain of each row, with h = k u where gain > 0 and l elsewhere.

    Fills `out`, shaped (12, rows), with the standard error of their sum, what it would be for
    independent draws, and their split R-hat. Then come pairs, for the positive terms less the
    factor k and for the negative ones: the largest, the sum, the count, and Kish's count.
    Last is Kish's count of the squared terms: how many of them the variance rests on.
    `base` holds the draws' own weights, which sum to 1, or is None where those are equal.
    """
    cdef Series job = series(gain, starts, &out[0, 0])
    cdef Py_ssize_t n = job.chains.n
    job.lower, job.upper, job.base, job.k = row_of(l, 0), row_of(u, 0), row_of(base, 0), k
    job.lower_step = n if l is not None and l.shape[0] > 1 else 0
    job.upper_step = n if u is not None and u.shape[0] > 1 else 0
    run_rows(noise_row, &job, job.rows, 2 * n, 8.0 * job.rows * n)


def mixing(const double[:, ::1] values, const Py_ssize_t[::1] starts, double[::1] out):
    """Fill `out` with each row's split R-hat, of location or of spread; 0 for a constant."""
    cdef Series job = series(values, starts, &out[0])
    run_rows(mixing_row, &job, job.rows, job.chains.n, 8.0 * job.rows * job.chains.n)
