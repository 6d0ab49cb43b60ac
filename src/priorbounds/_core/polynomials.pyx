"""The polynomials through the nodes of two panels, and their integrals.

A line has n nodes on each panel, in rising order, and then a spy that checks one polynomial.
"""

import numpy as np
from numpy.polynomial import chebyshev

from libc.math cimport fabs

from priorbounds._core.runtime cimport leaves


cdef class Rule:
    """Chebyshev's n extreme points in z, and the `weights` of a line's nodes."""

    def __init__(self, int n):
        ends = np.where(np.arange(n) % (n - 1) == 0, 0.5, 1.0)
        z = np.sin(np.pi * (np.arange(n) / (n - 1) - 0.5))
        self.n, self.nodes, self.signs = n, z, ends * (-1.0) ** np.arange(n)
        series = chebyshev.chebvander(z, n - 1).T * np.outer(ends, ends) * (2.0 / (n - 1))
        integrals = chebyshev.chebval(z, chebyshev.chebint(series, lbnd=-1)).T
        self.matrix = np.ascontiguousarray(np.vstack([integrals, series[n - NULLS :]]))
        self.series = np.ascontiguousarray(series)
        self.shares = self.weights = np.concatenate([integrals[n - 1], integrals[n - 1], [0]])

    cdef void interpolator(self, double z, double* out) noexcept nogil:
        """The weights that take values at a panel's nodes to their polynomial's value at z."""
        leaves().barycentric(&self.nodes[0], &self.signs[0], self.n, z, out)

    cdef void integrate(
        self, const double* terms, int rows, Py_ssize_t step, double spy, Integral* out
    ) noexcept nogil:
        """The integral of each row of one line's terms, and a bound on its error.

        `spy` is that node's z, plus 2 on the second panel, or -1 if it stands idle.
        """
        cdef double[MOST] at_spy
        cdef double[NULLS + 1] sums
        cdef int row, side, n = self.n
        if spy > -1:
            self.interpolator(spy - 2 * (spy > 1), at_spy)
        for row in range(rows):
            out[row].total = out[row].error = 0
            for side in range(2):
                leaves().product(&self.matrix[n - 1, 0], NULLS + 1, n, terms + side * n, sums)
                out[row].total += sums[0]
                out[row].error += 3.5 * (
                    fabs(sums[1]) + fabs(sums[2]) + fabs(sums[3]) + fabs(sums[4])
                )
            if spy > -1:
                leaves().product(at_spy, 1, n, terms + n * (spy > 1), sums)
                out[row].error += fabs(sums[0] - terms[2 * n]) * 8 / n
            terms += step
