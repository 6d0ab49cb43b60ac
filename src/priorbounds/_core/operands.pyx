"""Read arrays of any layout, a cache-sized piece at a time, as contiguous float64."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint64_t

from priorbounds._core.runtime cimport leaves, run_rows


cdef void merge_axes(Axes* axes, const Py_buffer* view, int first, int last) noexcept:
    """Describe axes first..last of a buffer, joining those that follow on in memory."""
    cdef int axis, top = 0
    axes.size = axes.shape[0] = 1
    axes.strides[0] = view.itemsize
    for axis in range(first, last):
        if view.shape[axis] == 1:
            continue
        if axes.size > 1 and axes.strides[top] != view.shape[axis] * view.strides[axis]:
            top += 1
            axes.shape[top] = 1
        axes.shape[top] *= view.shape[axis]
        axes.strides[top] = view.strides[axis]
        axes.size *= view.shape[axis]
    axes.count = top + 1


cdef int describe(Operand* operand, object array, int row_axes, object shift) except -1:
    """Describe an aligned float32 or float64 array, which the caller keeps alive, or None."""
    cdef Py_buffer view
    operand.data = NULL
    if array is None:
        return 0
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    operand.data = <const char*>view.buf
    operand.single = view.itemsize == sizeof(float)
    merge_axes(&operand.rows, &view, 0, row_axes)
    merge_axes(&operand.points, &view, row_axes, view.ndim)
    PyBuffer_Release(&view)
    operand.logs = shift is not None
    operand.shift = shift if operand.logs else 0
    return 0


cdef inline Py_ssize_t offset(const Axes* axes, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t total = 0
    cdef int axis
    for axis in range(axes.count - 1, 0, -1):
        total += index % axes.shape[axis] * axes.strides[axis]
        index //= axes.shape[axis]
    return total + index * axes.strides[0]


cdef inline Py_ssize_t run_from(const Axes* axes, Py_ssize_t index) noexcept nogil:
    """How many entries from `index` on are evenly spaced."""
    return axes.shape[axes.count - 1] - index % axes.shape[axes.count - 1]


cdef inline bint contiguous(const Operand* operand) noexcept nogil:
    return not operand.single and operand.points.count == 1 and operand.points.strides[0] == 8


cdef bint in_place(const Operand* operand) noexcept nogil:
    """Whether `fetch` needs no buffer."""
    return operand.data == NULL or (contiguous(operand) and not operand.logs)


cdef void copy(
    const Operand* operand, const char* row, Py_ssize_t start, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t i, run, stride = operand.points.strides[operand.points.count - 1]
    cdef const char* source
    while count > 0:
        run = min(count, run_from(&operand.points, start))
        source = row + offset(&operand.points, start)
        if not operand.single:
            for i in range(run):
                out[i] = (<const double*>(source + i * stride))[0]
        elif stride == sizeof(float):  # apart from the next case, so that it is vectorised
            for i in range(run):
                out[i] = (<const float*>source)[i]
        else:
            for i in range(run):
                out[i] = (<const float*>(source + i * stride))[0]
        start, count, out = start + run, count - run, out + run


cdef const double* fetch(
    const Operand* operand, Py_ssize_t row, Py_ssize_t start, Py_ssize_t count, double* buffer
) noexcept nogil:
    """`count` points of a row: where they lie if that will do, and else in `buffer`."""
    if operand.data == NULL:
        return NULL
    cdef const char* source = operand.data + offset(&operand.rows, row)
    cdef const double* values = buffer
    if contiguous(operand):
        values = <const double*>source + start
    else:
        copy(operand, source, start, count, buffer)
    if not operand.logs:
        return values
    leaves().exp(values, operand.shift, count, buffer)
    return buffer


cdef void fetch_rows(
    const Operand* operand, Py_ssize_t row, Py_ssize_t rows, double* buffer, Py_ssize_t step
) noexcept nogil:
    """Copy whole rows, `step` apart. Rows that share cache lines are read together."""
    cdef const Axes* points = &operand.points
    cdef Py_ssize_t j, start = 0, count
    cdef bint side_by_side = (
        not operand.single
        and operand.rows.strides[operand.rows.count - 1] == 8
        and run_from(&operand.rows, row) >= rows
    )
    while start < points.size:
        count = run_from(points, start)
        if side_by_side:
            leaves().transpose(
                <const double*>(operand.data + offset(&operand.rows, row) + offset(points, start)),
                points.strides[points.count - 1] // 8, count, rows, buffer + start, step,
            )
        else:
            count = min(points.size - start, 128)
            for j in range(rows):
                copy(
                    operand, operand.data + offset(&operand.rows, row + j), start, count,
                    buffer + j * step + start,
                )
        start += count
    for j in range(rows if operand.logs else 0):
        leaves().exp(buffer + j * step, operand.shift, points.size, buffer + j * step)


cdef void fetch_sample(
    const Operand* operand, Py_ssize_t row, Py_ssize_t count, double* buffer
) noexcept nogil:
    """One point from each of `count` strata, jittered so that periodic data cannot alias."""
    cdef const char* source = operand.data + offset(&operand.rows, row)
    cdef const char* at
    cdef uint64_t state = 1, stratum = operand.points.size // count
    cdef Py_ssize_t i
    for i in range(count):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        at = source + offset(&operand.points, i * stratum + ((state >> 32) * stratum >> 32))
        buffer[i] = (<const float*>at)[0] if operand.single else (<const double*>at)[0]
    if operand.logs:
        leaves().exp(buffer, operand.shift, count, buffer)


cdef struct Copy:
    Operand source
    double* out
    Py_ssize_t step


cdef int copy_tile(void* context, Py_ssize_t index, double* _scratch) noexcept nogil:
    cdef const Copy* job = <const Copy*>context
    cdef Py_ssize_t rows = min(16, job.source.rows.size - 16 * index)
    fetch_rows(&job.source, 16 * index, rows, job.out + 16 * index * job.step, job.step)
    return 0


def copy_rows(array, int row_axes, double[:, :] out):
    """Copy an array whose first `row_axes` axes count rows into the contiguous rows of `out`."""
    cdef Copy job
    describe(&job.source, array, row_axes, None)
    job.out, job.step = &out[0, 0], out.strides[0] // 8
    run_rows(copy_tile, &job, (out.shape[0] + 15) // 16, 0, <double>out.shape[0] * out.shape[1])
