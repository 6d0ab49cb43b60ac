"""Watch the sizes of the arrays that NumPy makes during one call, through its hook for that.

The hook (NEP 49) belongs to the caller's context, so other threads see nothing of it.
"""

from numpy._core._multiarray_umath import _ARRAY_API

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New


cdef extern from *:
    """
    static _Thread_local size_t pb_largest, pb_limit;
    """
    size_t pb_largest, pb_limit


# PyDataMem_Handler, and the places in NumPy's table of functions, are part of its stable ABI.
cdef struct Handler:
    char name[127]
    unsigned char version
    void* context
    void* (*allocate)(void*, size_t) noexcept nogil
    void* (*zeroed)(void*, size_t, size_t) noexcept nogil
    void* resize
    void* release

ctypedef object (*Setter)(object)
ctypedef object (*Getter)()
cdef void** table = <void**>PyCapsule_GetPointer(_ARRAY_API, NULL)
cdef Setter set_handler = <Setter>table[304]
cdef object original = (<Getter>table[305])()
cdef Handler usual = (<Handler*>PyCapsule_GetPointer(original, "mem_handler"))[0]


cdef extern from *:
    """
    static int pb_allowed(size_t size) {
        if (size > pb_largest) pb_largest = size;
        return !pb_limit || size <= pb_limit;
    }
    """
    bint pb_allowed(size_t size) noexcept nogil


cdef void* allocate(void* context, size_t size) noexcept nogil:
    return usual.allocate(context, size) if pb_allowed(size) else NULL


cdef void* zeroed(void* context, size_t count, size_t size) noexcept nogil:
    return usual.zeroed(context, count, size) if pb_allowed(count * size) else NULL


cdef Handler watching = usual
watching.allocate, watching.zeroed = allocate, zeroed
cdef object watcher = PyCapsule_New(&watching, "mem_handler", NULL)


def watched(size_t limit, function, *arguments):
    """A function's result, and the bytes of the largest array that it asked for.

    One that is past a nonzero `limit` is not made, and the result is then None.
    """
    global pb_largest, pb_limit
    cdef size_t outer_largest = pb_largest, outer_limit = pb_limit
    before = set_handler(watcher)
    pb_largest, pb_limit = 0, limit
    try:
        return function(*arguments), pb_largest
    except MemoryError:
        if not 0 < limit < pb_largest:
            raise
        return None, pb_largest
    finally:
        pb_largest, pb_limit = outer_largest, outer_limit
        set_handler(before)
