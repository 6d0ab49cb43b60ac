/* The SIMD leaf loops: no Python, no threads, no allocation. */
#ifndef PB_LEAVES_H
#define PB_LEAVES_H

#include <stddef.h>
#include <stdint.h>

/* The most points that one call of `tally` takes. Short sums keep rounding small. */
#define PB_BLOCK 2048

/* A run of weighted points. A null c or l stands for ones, and a null u for l. */
typedef struct {
    const double *b, *c, *l, *u;
    ptrdiff_t n;
} pb_points;

/* Sums for one bound at a cut t. The gain g is tc - b for the lower bound (side 0) and b - tc
 * for the upper (side 1). The extreme member takes u where g > 0, and l elsewhere. */
typedef struct {
    double gain; /* sum of u g over g > 0 */
    double loss; /* sum of -l g over the rest */
    double up;   /* sum of u c over g > 0 */
    double down; /* sum of l c over the rest */
} pb_tally;

/* Where a tally appends the points that it leaves out because, on some side, |g| is within
 * width |c| of zero. `to` is for b, c, l and u, and each needs room for 8 values too many. */
typedef struct {
    double width[2];
    double *to[4];
    ptrdiff_t count;
} pb_near;

/* Sums of w, w (x - centre) and w (x - centre)^2. */
typedef struct {
    double mass, first, second;
} pb_moments;

typedef struct {
    const char *name;
    /* Tallies both sides. `near` may be null. Returns whether 0 <= l <= u at every point. */
    int (*tally)(const pb_points *points, const double cut[2], pb_tally out[2], pb_near *near);
    /* A null w stands for ones. */
    pb_moments (*moments)(const double *x, const double *w, ptrdiff_t n, double centre);
    /* out = exp(x - shift), in place if wished. Results under the least normal float are 0. */
    void (*exp)(const double *x, double shift, ptrdiff_t n, double *out);
    /* out[j * out_step + i] = x[i * x_step + j], for i < n and j < columns. */
    void (*transpose)(const double *x, ptrdiff_t x_step, ptrdiff_t n, ptrdiff_t columns,
                      double *out, ptrdiff_t out_step);
} pb_leaves;

/* The instruction sets that this machine has, slowest first; null past the last. */
const pb_leaves *pb_supported(int index);

#endif
