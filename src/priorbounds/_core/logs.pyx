"""Arithmetic on logarithms."""

import numpy as np

from libc.math cimport INFINITY, isfinite, log

from priorbounds._core.runtime cimport PB_BLOCK, leaves


def log_product(const double[:] a, const double[:] b):
    """a + b, but -inf wherever either is: zero times anything, even NaN, is zero."""
    found = np.empty(a.shape[0])
    cdef double[::1] out = found
    cdef Py_ssize_t i
    for i in range(a.shape[0]):
        out[i] = -INFINITY if a[i] == -INFINITY or b[i] == -INFINITY else a[i] + b[i]
    return found


def log_sums(const double[:, ::1] logs, const Py_ssize_t[::1] starts, double[:, ::1] shares=None):
    """The log of the sum of exponentials in each row, over each run from one start to the next.

    `shares`, if given, is filled with each term over the greatest of its run.
    """
    found = np.empty((logs.shape[0], starts.shape[0] - 1))
    cdef double[:, ::1] out = found
    cdef double[PB_BLOCK] block
    cdef double top, total
    cdef double* terms
    cdef Py_ssize_t row, run, i, n
    with nogil:
        for row in range(logs.shape[0]):
            for run in range(out.shape[1]):
                top, total, i = -1e308, 0, starts[run]
                for n in range(i, starts[run + 1]):
                    top = max(top, logs[row, n])
                while i < starts[run + 1]:
                    n = min(<Py_ssize_t>PB_BLOCK, starts[run + 1] - i)
                    terms = &shares[row, i] if shares is not None else &block[0]
                    leaves().exp(&logs[row, i], top, n, terms)
                    total, i = total + leaves().moments(terms, NULL, n, 0).first, i + n
                out[row, run] = top + log(total)
    return found


def all_finite(const double[:, ::1] logs):
    """`np.isfinite(logs).all()`, at a tenth of its cost on the few hundred values of a search."""
    cdef Py_ssize_t n = logs.shape[0] * logs.shape[1]
    if n == 0 or isfinite(leaves().moments(&logs[0, 0], NULL, n, 0).first):
        return True
    return bool(np.isfinite(logs).all())  # the sum may only have overflowed
