/* Which builds of the leaf loops this processor can run. */
#include "leaves.h"

extern const pb_leaves pb_leaves_baseline, pb_leaves_avx2, pb_leaves_avx512;

const pb_leaves *pb_supported(int index) {
    if (index == 0) return &pb_leaves_baseline;
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return NULL;
    if (index == 1) return &pb_leaves_avx2;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq")) return NULL;
    if (index == 2) return &pb_leaves_avx512;
#endif
    return NULL;
}
