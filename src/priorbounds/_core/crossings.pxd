from priorbounds._core.newton cimport Root


cdef struct Terms:
    # A problem that is a weighted sum of lines, with mass near 1.
    void* rule
    Py_ssize_t lines
    int measures, powers
    const double* weights
    const double* b  # (line, node)
    const double* terms  # (measure, power of b, line, node)
    double k, tolerance
    double* gains  # (side, line), at the bounds
    double* integrals  # up to each node, shaped (line, panel, 4, node), for l, lb, u and ub

cdef void bound(Terms* problem, Root* roots) noexcept nogil
