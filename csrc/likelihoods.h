/* The leaf loops of the likelihoods: many observations against a few points.
 *
 * Logarithms cost more than everything else here, so factors are multiplied together, and one
 * logarithm is taken of many. */
#ifndef PB_LIKELIHOODS_H
#define PB_LIKELIHOODS_H

#include <math.h>

#include "exp.h"
#include "leaves.h"
#include "simd.h"

/* Moves a product's binary exponents into `exponents`, leaving it in [1, 2). */
INLINE vec renormalised(vec product, ivec *exponents) {
    *exponents += (ivec)((uvec)product >> 52) - 1023;
    return (vec)(((ivec)product & 0xfffffffffffff) | 0x3ff0000000000000);
}

static void student_t(const double *x, ptrdiff_t n, double centre, double inverse, ptrdiff_t run,
                      pb_product *product) {
    vec parts[4] = {splat(1), splat(1), splat(1), splat(1)};
    ivec exponents = {0};
    ptrdiff_t i = 0;
    while (i + 4 * LANES <= n) {
        const ptrdiff_t end = i + 4 * LANES * run < n ? i + 4 * LANES * run : n;
        for (; i + 4 * LANES <= end; i += 4 * LANES)
            for (int j = 0; j < 4; j++) {
                const vec z = (load(x + i + j * LANES, LANES) - centre) * inverse;
                parts[j] *= z * z + 1;
            }
        for (int j = 0; j < 4; j++) parts[j] = renormalised(parts[j], &exponents);
    }
    vec all = parts[0] * parts[1] * (parts[2] * parts[3]);
    for (; i < n; i += LANES) {
        const int count = n - i < LANES ? (int)(n - i) : LANES;
        const vec z = choose(first_lanes(count), (load(x + i, count) - centre) * inverse, splat(0));
        all = renormalised(all * (z * z + 1), &exponents);
    }
    double mantissa = product->mantissa;
    for (int lane = 0; lane < LANES; lane++) mantissa *= all[lane], product->exponent += exponents[lane];
    exponents = (ivec){0};
    product->mantissa = renormalised(splat(mantissa), &exponents)[0];
    product->exponent += exponents[0];
}

/* Adds `count` observations. The lanes are points, so one row of the design serves them all. */
INLINE void regression_rows(int poisson, const pb_regression *data, ptrdiff_t i, int count,
                            const double *beta, vec *sum, vec *excess) {
    vec eta[4] = {{0}};
    for (ptrdiff_t j = 0; j < data->columns; j++)
        for (int row = 0; row < count; row++)
            eta[row] += data->design[(i + row) * data->columns + j] * load(beta + j * PB_POINTS, LANES);
    for (int row = 0; row < count; row++) {
        const double y = data->y[i + row];
        if (poisson) { /* less its greatest value, at which the mean is y */
            *sum += y * (eta[row] - data->log_y[i + row]) + (y - exp_vector(eta[row]));
        } else { /* log(1 + e^-m) = max(-m, 0) + log(1 + e^-|m|), with the product kept less 1 */
            const vec margin = y * eta[row], w = exp_vector(-magnitude(margin));
            *sum = add_if(not_greater(EVERY, margin, splat(0)), *sum, margin);
            *excess = *excess * w + (*excess + w);
        }
    }
}

INLINE void regression_kind(int poisson, const pb_regression *data, ptrdiff_t start, ptrdiff_t end,
                            const double *beta, double out[PB_POINTS]) {
    for (int first = 0; first < PB_POINTS; first += LANES) {
        vec sum = {0}, excess = {0};
        ptrdiff_t i = start;
        for (; i + 4 <= end; i += 4) regression_rows(poisson, data, i, 4, beta + first, &sum, &excess);
        for (; i < end; i++) regression_rows(poisson, data, i, 1, beta + first, &sum, &excess);
        for (int lane = 0; lane < LANES; lane++) out[first + lane] = sum[lane] - log1p(excess[lane]);
    }
}

static void regression(const pb_regression *data, ptrdiff_t start, ptrdiff_t end,
                       const double *beta, double out[PB_POINTS]) {
    if (data->log_y) regression_kind(1, data, start, end, beta, out);
    else regression_kind(0, data, start, end, beta, out);
}

#endif
