"""Which instruction set the kernels use, and the one parallel loop that they all run in."""

import os

from cython.parallel cimport prange, threadid
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc


cdef extern from * nogil:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define pb_max_threads() omp_get_max_threads()
    #define pb_one_thread() omp_set_num_threads(1)
    #else
    #define pb_max_threads() 1
    #define pb_one_thread()
    #endif
    static void pb_free_one(size_t size) { void *volatile block = malloc(size); free(block); }
    """
    int pb_max_threads()
    void pb_one_thread()
    void pb_free_one(size_t size)


# Waking a thread can cost more than reading this many values.
cdef double WORK_PER_THREAD = 250_000

cdef const pb_leaves* active = NULL
cdef bint forked = False


cdef const pb_leaves* leaves() noexcept nogil:
    return active


cdef int threads_for(double work) noexcept nogil:
    """Threads worth using on `work` values. The limit is read each time, for threadpoolctl."""
    if forked:
        return 1
    return <int>max(1.0, min(<double>pb_max_threads(), work / WORK_PER_THREAD))


cdef int run_jobs(
    Job job, void* context, Py_ssize_t count, Py_ssize_t scratch, int threads
) noexcept nogil:
    """Run every job, and return nonzero if one of them, or this, ran out of memory.

    Jobs write to places of their own, so results never depend on the thread count.
    """
    cdef Py_ssize_t index, step = (scratch + 15) // 8 * 8
    cdef int failures = 0
    threads = <int>max(1, min(threads, count))
    cdef void* memory = malloc((threads * step + 8) * sizeof(double))
    cdef double* aligned = <double*>((<uintptr_t>memory + 63) // 64 * 64)
    cdef Py_ssize_t _batch = max(1, count // (32 * threads))
    if memory == NULL:
        return 1
    if threads == 1:
        for index in range(count):
            failures |= job(context, index, aligned)
    else:
        for index in prange(count, num_threads=threads, schedule="dynamic", chunksize=_batch):
            failures |= job(context, index, aligned + threadid() * step)
    free(memory)
    return failures


cdef int run_rows(
    Job job, void* context, Py_ssize_t count, Py_ssize_t scratch, double work
) except -1:
    """`run_jobs` for a caller that holds the GIL, on as many threads as `work` deserves."""
    cdef int failed
    with nogil:
        failed = run_jobs(job, context, count, scratch, threads_for(work))
    if failed:
        raise MemoryError("There is not enough memory for the working space of this question.")
    return 0


def instruction_sets():
    """The instruction sets that this machine has, slowest first."""
    names = []
    while pb_supported(len(names)) != NULL:
        names.append(pb_supported(len(names)).name.decode())
    return names


def use_instruction_set(name):
    """Run all kernels on the named instruction set."""
    global active
    names = instruction_sets()
    if name not in names:
        raise ValueError(f"This machine has no instruction set {name!r}. Choose from {names}.")
    active = pb_supported(names.index(name))


def max_threads():
    """The threads that a large call would use now."""
    return threads_for(1e18)


def one_thread():
    """Keep the kernels that this thread calls to this thread."""
    pb_one_thread()


def _stay_serial():
    # libgomp's threads do not survive a fork, and a child that waits for them hangs.
    global forked
    forked = True


# glibc gives freed blocks back to the system unless it has seen a larger one freed. Faulting their
# pages in again can cost as much as the arithmetic on them.
pb_free_one(31 << 20)
use_instruction_set(os.environ.get("PRIORBOUNDS_ISA") or instruction_sets().pop())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stay_serial)
