"""Bounds on ratios, and signed sums, for every row of arrays in any layout.

The arrays share one shape: their first `row_axes` axes count rows, and the rest count points.
Nothing is validated here. A row with a NaN, an infinity or weights out of order comes back NaN.
"""

from libc.math cimport NAN, isnan
from libc.string cimport memset

from priorbounds._core.newton cimport Root, Sums, solve, tally_points
from priorbounds._core.operands cimport Operand, describe, fetch, fetch_rows, in_place
from priorbounds._core.runtime cimport pb_points, run_rows, threads_for
from priorbounds._core.streaming cimport LongRow, solve_long, tally_long


cdef enum:
    LONG = 65536  # longer rows are streamed
    TILE_VALUES = 98304  # shorter ones are copied, if they must be, about this much at a time

cdef struct Problem:
    Operand operands[4]
    bint solving  # for bounds; otherwise tallying at zero
    double k, least_size
    double* out
    Py_ssize_t rows, n, tile, step
    int row_threads


cdef void write_sums(const Problem* problem, Py_ssize_t row, const Sums* sums) noexcept nogil:
    problem.out[row] = sums.side[0].loss
    problem.out[problem.rows + row] = sums.side[1].loss
    problem.out[2 * problem.rows + row] = sums.side[1].gain
    problem.out[3 * problem.rows + row] = sums.side[0].gain


cdef void write_roots(const Problem* problem, Py_ssize_t row, const Root* roots) noexcept nogil:
    cdef double lower = roots[0].cut, upper = roots[1].cut
    cdef bint plain = problem.operands[1].data == NULL and problem.operands[2].data == NULL
    cdef double size = min(roots[0].size, roots[1].size)
    if isnan(lower) or isnan(upper) or (size < problem.least_size and not (plain and size == 0)):
        lower = upper = NAN
    elif lower > upper or (problem.k == 1 and problem.operands[3].data == NULL):
        lower = upper = lower + (upper - lower) / 2  # they differ by rounding alone
    problem.out[row] = lower
    problem.out[problem.rows + row] = upper
    problem.out[2 * problem.rows + row] = roots[0].slope * problem.k
    problem.out[3 * problem.rows + row] = roots[1].slope * problem.k


cdef double first_cut(const pb_points* points) noexcept nogil:
    """A start near the mean saves a pass. With weights, any point may be far from the mass."""
    cdef double total = 0
    cdef Py_ssize_t i, count = min(points.n, 32)
    if points.c != NULL or points.l != NULL:
        return 0
    for i in range(count):
        total += points.b[i] - points.b[0]
    return points.b[0] + total / count


cdef int short_rows(void* context, Py_ssize_t index, double* scratch) noexcept nogil:
    cdef const Problem* problem = <const Problem*>context
    cdef Py_ssize_t j, first = index * problem.tile, rows = min(problem.tile, problem.rows - first)
    cdef const double* copies[4]
    cdef pb_points points
    cdef Root[2] roots
    cdef Sums sums
    cdef double[2] zeros = [0, 0]
    cdef int i
    for i in range(4):
        copies[i] = NULL
        if not in_place(&problem.operands[i]):
            fetch_rows(&problem.operands[i], first, rows, scratch, problem.step)
            copies[i] = scratch
            scratch += problem.tile * problem.step
    points.n = problem.n
    for j in range(rows):
        for i in range(4):
            (<const double**>&points)[i] = (
                copies[i] + j * problem.step if copies[i] != NULL
                else fetch(&problem.operands[i], first + j, 0, problem.n, NULL)
            )
        if problem.solving:
            roots[0].cut = roots[1].cut = first_cut(&points)
            solve(tally_points, &points, problem.k, roots)
            write_roots(problem, first + j, roots)
        else:
            memset(&sums, 0, sizeof(sums))
            tally_points(&points, zeros, &sums)
            write_sums(problem, first + j, &sums)
    return 0


cdef int long_row(void* context, Py_ssize_t index, double* _scratch) noexcept nogil:
    cdef const Problem* problem = <const Problem*>context
    cdef LongRow row = LongRow(&problem.operands[0], index, problem.row_threads, False)
    cdef Root[2] roots
    cdef Sums sums
    cdef double[2] zeros = [0, 0]
    if problem.solving:
        memset(roots, 0, sizeof(roots))
        solve_long(&row, problem.k, roots)
        write_roots(problem, index, roots)
    else:
        memset(&sums, 0, sizeof(sums))
        tally_long(&row, zeros, &sums)
        write_sums(problem, index, &sums)
    return row.out_of_memory


cdef int run(Problem* problem, tuple arrays, int row_axes, shift, double[:, ::1] out) except -1:
    cdef int i, copied = 0
    for i in range(4):
        describe(&problem.operands[i], arrays[i], row_axes, shift if i >= 2 else None)
        copied += not in_place(&problem.operands[i])
    problem.out = &out[0, 0]
    problem.rows, problem.n = problem.operands[0].rows.size, problem.operands[0].points.size
    cdef double work = <double>problem.rows * (problem.n + 100)
    if problem.n > LONG:
        # The threads share the rows if there are many, and else each row in turn.
        if problem.rows >= 4 * threads_for(work):
            problem.row_threads = 1
        else:
            problem.row_threads, work = threads_for(problem.n), 0
        return run_rows(long_row, problem, problem.rows, 0, work)
    problem.step = (problem.n + 7) // 8 * 8 | 8  # an odd number of cache lines, not to alias
    problem.tile = min(problem.rows, 8 * max(1, min(8, TILE_VALUES // (8 * problem.n))))
    return run_rows(
        short_rows, problem, (problem.rows + problem.tile - 1) // problem.tile,
        copied * problem.tile * problem.step, work,
    )


def ratio_roots(
    b, c, l, u, int row_axes, double k, shift, double least_size, double[:, ::1] out
):
    """Fill `out`, shaped (4, rows), with both bounds on Q(b) / Q(c) and then their Q(c).

    None stands for ones as `c` or `l`, and for k l as `u`; otherwise k is 1. With a `shift` the
    weights are exp(l - shift) and exp(u - shift). A row whose sums are under `least_size` may
    have underflowed, and comes back NaN. Returns whether every row was solved.
    """
    cdef Problem problem
    cdef Py_ssize_t row
    problem.solving, problem.k, problem.least_size = True, k, least_size
    run(&problem, (b, c, l, u), row_axes, shift, out)
    for row in range(problem.rows):
        if isnan(out[0, row]):
            return False
    return True


def signed_sums(b, l, u, int row_axes, shift, double[:, ::1] out):
    """Fill `out`, shaped (4, rows), with L(b+), L((-b)+), U(b+) and U((-b)+). U is L if None."""
    cdef Problem problem
    problem.solving = False
    run(&problem, (b, None, l, u), row_axes, shift, out)
