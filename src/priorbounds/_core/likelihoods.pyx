"""Log likelihoods of many observations at many points, without ever holding that matrix.

A job is a tile of points against one part of the data, read in blocks that stay in the cache.
The parts depend on the number of observations alone, and so the bits ignore the thread count.
"""

import numpy as np

from libc.math cimport M_LN2, fabs, frexp, log, log1p

from priorbounds._core.runtime cimport (
    PB_BLOCK, PB_OBSERVATIONS, PB_POINTS, leaves, pb_product, pb_regression, run_rows
)


cdef enum:
    TILE = 8 * PB_POINTS
    MAX_PARTS = 8

cdef struct Student:
    const double* x
    const double* extents
    const double* centre
    const double* inverse
    const Py_ssize_t* first
    const Py_ssize_t* end
    Py_ssize_t points, parts
    bint exact
    double* out

cdef struct Regression:
    pb_regression data
    const double* beta
    Py_ssize_t points, parts, n
    double* out


cdef inline Py_ssize_t parts_for(Py_ssize_t n) noexcept nogil:
    return min(<Py_ssize_t>MAX_PARTS, 1 + n // (16 * PB_BLOCK))


cdef double one_by_one(const double* x, Py_ssize_t n, double centre, double inverse) noexcept nogil:
    cdef double z, total = 0
    cdef Py_ssize_t i
    for i in range(n):
        z = fabs(x[i] / 2 - centre / 2)
        total += log1p((2 * z * inverse) ** 2) if z * inverse < 1e100 else (
            2 * (log(z) + log(inverse) + M_LN2)
        )
    return total


cdef int student_job(void* context, Py_ssize_t index, double* _scratch) noexcept nogil:
    cdef const Student* job = <const Student*>context
    cdef Py_ssize_t part = index % job.parts, first = index // job.parts * TILE
    cdef Py_ssize_t p, start, n, step, left, right, parts
    cdef Py_ssize_t count = min(<Py_ssize_t>TILE, job.points - first)
    cdef pb_product[TILE] products
    cdef double[TILE] logs
    cdef double centre, inverse, low, high, farthest
    cdef int bits
    cdef bint more = True
    for p in range(count):
        products[p], logs[p] = pb_product(1, 0), 0
    step = 0
    while more:
        more = False
        for p in range(first, first + count):
            parts = parts_for(job.end[p] - job.first[p])
            start = job.first[p] + (part + step * parts) * PB_BLOCK
            if part >= parts or start >= job.end[p]:
                continue
            more, n = True, min(<Py_ssize_t>PB_BLOCK, job.end[p] - start)
            centre, inverse = job.centre[p], job.inverse[p]
            left, right = 2 * (start // PB_BLOCK), 2 * ((start + n - 1) // PB_BLOCK)
            low = min(job.extents[left], job.extents[right]) - centre
            high = max(job.extents[left + 1], job.extents[right + 1]) - centre
            farthest = inverse * max(high, -low)
            if low == high:  # so far away that every observation gives the same term
                logs[p - first] += n * one_by_one(job.x + start, 1, centre, inverse)
            elif job.exact or not farthest < 1e145:
                logs[p - first] += one_by_one(job.x + start, n, centre, inverse)
            else:
                frexp(1 + farthest * farthest, &bits)
                leaves().student_t(
                    job.x + start, n, centre, inverse, 1000 // bits, &products[p - first]
                )
        step += 1
    for p in range(count):
        job.out[part * job.points + first + p] = (
            logs[p] + log(products[p].mantissa) + M_LN2 * products[p].exponent
        )
    return 0


def extents(const double[::1] x):
    """The least and greatest of each block of observations, as `student_t` takes them."""
    starts = np.arange(0, x.shape[0], PB_BLOCK)
    return np.column_stack([np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)])


def student_t(
    const double[::1] x, const double[:, ::1] blocks, const double[::1] centre,
    const double[::1] inverse, const Py_ssize_t[::1] first, const Py_ssize_t[::1] end, bint exact,
):
    """For each point, the sum of log(1 + ((x - centre) inverse)^2) over x[first:end].

    With `exact` each logarithm is taken alone, since a factor very near 1 has few digits.
    """
    cdef Py_ssize_t p, longest = 0, points = centre.shape[0]
    for p in range(points):
        longest = max(longest, end[p] - first[p])
    found = np.empty((parts_for(longest), points))
    cdef double[:, ::1] out = found
    cdef Student job = Student(
        &x[0], &blocks[0, 0], &centre[0], &inverse[0], &first[0], &end[0], points, out.shape[0],
        exact, &out[0, 0],
    )
    run_rows(student_job, &job, (points + TILE - 1) // TILE * job.parts, 0, 0.25 * points * longest)
    return sum(found[1:], found[0])


cdef int regression_job(void* context, Py_ssize_t index, double* beta) noexcept nogil:
    cdef const Regression* job = <const Regression*>context
    cdef Py_ssize_t part = index % job.parts, first = index // job.parts * TILE
    cdef Py_ssize_t d = job.data.columns
    cdef Py_ssize_t p, j, count = min(<Py_ssize_t>TILE, job.points - first)
    cdef Py_ssize_t start = job.n * part // job.parts, end = job.n * (part + 1) // job.parts
    cdef double[PB_POINTS] block
    cdef double[TILE] sums
    for p in range(TILE):
        sums[p] = 0
        for j in range(d):
            beta[(p // PB_POINTS * d + j) * PB_POINTS + p % PB_POINTS] = (
                job.beta[(first + p) * d + j] if p < count else 0
            )
    while start < end:
        for p in range((count + PB_POINTS - 1) // PB_POINTS):
            leaves().regression(
                &job.data, start, min(start + PB_OBSERVATIONS, end), beta + p * d * PB_POINTS, block
            )
            for j in range(PB_POINTS):
                sums[p * PB_POINTS + j] += block[j]
        start += PB_OBSERVATIONS
    for p in range(count):
        job.out[part * job.points + first + p] = sums[p]
    return 0


def regression(
    const double[:, ::1] design, const double[::1] y, const double[::1] log_y,
    const double[:, ::1] beta,
):
    """The log likelihood of each row of `beta`, as `pb_regression` describes the data."""
    cdef Py_ssize_t points = beta.shape[0], n = y.shape[0], d = design.shape[1]
    found = np.empty((parts_for(n), points))
    cdef double[:, ::1] out = found
    cdef Regression job
    job.data.design, job.data.y, job.data.columns = &design[0, 0], &y[0], d
    job.data.log_y = &log_y[0] if log_y is not None else NULL
    job.beta, job.points, job.n = &beta[0, 0], points, n
    job.parts, job.out = out.shape[0], &out[0, 0]
    run_rows(
        regression_job, &job, (points + TILE - 1) // TILE * job.parts, TILE * d, 2.0 * points * n
    )
    return sum(found[1:], found[0])
