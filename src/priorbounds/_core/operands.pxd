cdef struct Axes:
    # Several axes, walked in C order as if they were one. The last is the innermost.
    int count
    Py_ssize_t size
    Py_ssize_t shape[64]
    Py_ssize_t strides[64]

cdef struct Operand:
    # An array seen as rows of points. `data` is null where the array was not given.
    const char* data
    bint single  # float32
    bint logs  # to be read as exp(value - shift)
    double shift
    Axes rows, points

cdef int describe(Operand* operand, object array, int row_axes, object shift) except -1
cdef bint in_place(const Operand* operand) noexcept nogil
cdef const double* fetch(
    const Operand* operand, Py_ssize_t row, Py_ssize_t start, Py_ssize_t count, double* buffer
) noexcept nogil
cdef void fetch_rows(
    const Operand* operand, Py_ssize_t row, Py_ssize_t rows, double* buffer, Py_ssize_t step
) noexcept nogil
cdef void fetch_sample(
    const Operand* operand, Py_ssize_t row, Py_ssize_t count, double* buffer
) noexcept nogil
