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
 * width |c| of zero. `to` is for b, c, l and u. */
typedef struct {
    double width[2];
    double *to[4];
    ptrdiff_t count;
} pb_near;

/* Sums of w, w (x - centre) and w (x - centre)^2. */
typedef struct {
    double mass, first, second;
} pb_moments;

/* The terms w |g| of one sign of a gain g, over the points at which both are positive. */
typedef struct {
    double largest, total, count, heaviest; /* the last is the greatest w */
} pb_terms;

/* The number mantissa * 2^exponent. */
typedef struct {
    double mantissa;
    int64_t exponent;
} pb_product;

/* A series is summed at this many places at once. */
#define PB_SERIES 32

/* A regression takes this many points at once, and at most this many observations. */
#define PB_POINTS 8
#define PB_OBSERVATIONS 1000

/* Counts y with their logs (0 for 0) for a Poisson model; or y = +-1 and no logs, for logistic. */
typedef struct {
    const double *design, *y, *log_y;
    ptrdiff_t columns;
} pb_regression;

typedef struct {
    const char *name;
    /* Tallies both sides. `near` may be null. Returns whether 0 <= l <= u at every point. */
    int (*tally)(const pb_points *points, const double cut[2], pb_tally out[2], pb_near *near);
    /* A null w stands for ones. */
    pb_moments (*moments)(const double *x, const double *w, ptrdiff_t n, double centre);
    /* Writes the terms of sign g > 0, with zeros elsewhere. A null w stands for ones. */
    pb_terms (*terms)(const double *g, double sign, const double *w, ptrdiff_t n, double *out);
    /* out = exp(x - shift), in place if wished. Results under the least normal float are 0. */
    void (*exp)(const double *x, double shift, ptrdiff_t n, double *out);
    /* out[j * out_step + i] = x[i * x_step + j], for i < n and j < columns. */
    void (*transpose)(const double *x, ptrdiff_t x_step, ptrdiff_t n, ptrdiff_t columns,
                      double *out, ptrdiff_t out_step);
    /* out = matrix x, where `columns` is a multiple of 8. */
    void (*product)(const double *matrix, int rows, int columns, const double *x, double *out);
    /* out is in proportion to signs / (z - nodes), and sums to 1. n is a multiple of 8. */
    void (*barycentric)(const double *nodes, const double *signs, int n, double z, double *out);
    /* The Chebyshev series of n terms at each z, in place. There are PB_SERIES of those. */
    void (*chebyshev)(const double *series, int n, double *z);
    /* Multiplies `product` by each 1 + ((x - centre) inverse)^2. Any `run` of those factors must
     * have a product under 2^1000. */
    void (*student_t)(const double *x, ptrdiff_t n, double centre, double inverse, ptrdiff_t run,
                      pb_product *product);
    /* The log likelihood of some observations, less a constant. `beta` is (column, point). */
    void (*regression)(const pb_regression *data, ptrdiff_t start, ptrdiff_t end,
                       const double *beta, double out[PB_POINTS]);
} pb_leaves;

/* The instruction sets that this machine has, slowest first; null past the last. */
const pb_leaves *pb_supported(int index);

#endif
