"""Cholesky's factor of a positive definite matrix that is zero away from its diagonal.

LAPACK has no banded inverse, and solves for one column at a time, which is several times slower.
"""

import numpy as np

from libc.math cimport sqrt


cdef inline void add_row(double* to, double factor, const double* row, Py_ssize_t n) noexcept:
    cdef Py_ssize_t i
    for i in range(n):
        to[i] += factor * row[i]


cdef inline void scale_row(double* row, double factor, Py_ssize_t n) noexcept:
    cdef Py_ssize_t i
    for i in range(n):
        row[i] *= factor


cdef class Banded:
    """The factor R of R'R = `matrix`, whose rows have at most `band` entries from the diagonal on.

    If the matrix is not positive definite, results are NaN.
    """

    cdef double[:, ::1] root  # root[i, j] is R[i, i + j]
    cdef Py_ssize_t n, band

    def __init__(self, const double[:, ::1] matrix, Py_ssize_t band):
        cdef Py_ssize_t i, j, m, n = matrix.shape[0]
        cdef double[:, ::1] r = np.zeros((n + band, band))
        cdef double scale
        self.root, self.n, self.band = r, n, band
        for i in range(n):
            for j in range(min(band, n - i)):
                r[i, j] += matrix[i, i + j]
            scale = 1 / sqrt(r[i, 0])
            for j in range(band):
                r[i, j] *= scale
            for m in range(1, band):
                for j in range(m, band):
                    r[i + m, j - m] -= r[i, m] * r[i, j]

    def coloured(self, const double[:, ::1] noise):
        """R' times some columns, which turns standard normals' covariance into `matrix`."""
        found = np.zeros_like(noise)
        cdef double[:, ::1] x = found
        cdef Py_ssize_t i, j
        for i in range(self.n):
            for j in range(min(self.band, self.n - i)):
                add_row(&x[i + j, 0], self.root[i, j], &noise[i, 0], x.shape[1])
        return found

    def solved(self, columns):
        """The inverse times some columns."""
        found = np.array(columns, order="C")
        cdef double[:, ::1] x = found
        cdef Py_ssize_t i, j, count = x.shape[1]
        for i in range(self.n):
            scale_row(&x[i, 0], 1 / self.root[i, 0], count)
            for j in range(1, min(self.band, self.n - i)):
                add_row(&x[i + j, 0], -self.root[i, j], &x[i, 0], count)
        for i in range(self.n - 1, -1, -1):
            for j in range(1, min(self.band, self.n - i)):
                add_row(&x[i, 0], -self.root[i, j], &x[i + j, 0], count)
            scale_row(&x[i, 0], 1 / self.root[i, 0], count)
        return found

    def inverse(self):
        """The entries of the inverse that lie in the band.

        R times the inverse is lower triangular, which gives each row from those below (Takahashi).
        """
        found = np.zeros((self.n, self.n))
        cdef double[:, ::1] out = found
        cdef Py_ssize_t i, j, m, end
        cdef double factor
        for i in range(self.n - 1, -1, -1):
            end = min(i + self.band, self.n)
            for m in range(1, min(self.band, self.n - i)):
                factor = self.root[i, m] / self.root[i, 0]
                for j in range(i + 1, end):
                    out[i, j] -= factor * out[i + m, j]
            out[i, i] = 1 / self.root[i, 0] ** 2
            for j in range(i + 1, end):
                out[j, i] = out[i, j]
            for m in range(1, min(self.band, self.n - i)):
                out[i, i] -= self.root[i, m] / self.root[i, 0] * out[i, i + m]
        return found
