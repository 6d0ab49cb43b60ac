/* The leaf loops. This file is compiled once for each instruction set, named by PB_ISA. */
#include "leaves.h"

#include "exp.h"
#include "likelihoods.h"
#include "simd.h"

/* How far ahead of a streaming loop to ask for memory, in doubles over all its arrays. */
#define AHEAD 1024

/* Which arrays a tally has. These are constants after inlining, so each case gets its own loop. */
typedef struct {
    int c, l, u, near;
} variant;

typedef struct {
    vec cut, width, gain, loss, up, down;
    ivec count; /* stands for `up` where every point counts 1 */
} side_sums;

INLINE void prefetch(const double *at, ptrdiff_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)at + (uintptr_t)offset * sizeof(double)));
}

/* Adds `count` points from index i to both sides, except those to be kept, and notes in `marks`
 * which it added. Returns the lanes of `sound` whose weights are in order. A NaN is never
 * greater, so it is kept or lands in `loss`. */
INLINE mask tally_vector(variant has, const pb_points *p, ptrdiff_t i, int count,
                         side_sums sums[2], uint8_t *restrict marks, mask sound) {
    const vec zero = {0};
    const vec b = load(p->b + i, count);
    const vec c = has.c ? load(p->c + i, count) : splat(1);
    const vec l = has.l ? load(p->l + i, count) : splat(1);
    const vec u = has.u ? load(p->u + i, count) : l;
    const vec gains[2] = {sums[0].cut * c - b, b - sums[1].cut * c};
    mask summed = first_lanes(count);
    for (int side = 0; has.near && side < 2; side++)
        summed = greater(summed, magnitude(gains[side]), sums[side].width * magnitude(c));
    if (has.near) marks[(size_t)i / LANES] = (uint8_t)(bits(summed) | 255u << count);
    const ptrdiff_t ahead = i + AHEAD / (1 + has.c + has.l + has.u);
    prefetch(p->b, ahead);
    if (has.c) prefetch(p->c, ahead);
    if (has.l) prefetch(p->l, ahead);
    if (has.u) prefetch(p->u, ahead);
#pragma GCC unroll 2
    for (int side = 0; side < 2; side++) {
        side_sums *s = &sums[side];
        const vec g = gains[side];
        const mask up = greater(summed, g, zero);
        if (has.c || has.l) {
            const mask down = not_greater(summed, g, zero);
            s->gain = fma_if(up, s->gain, u, g);
            s->loss = fma_if(down, s->loss, l, g);
            s->up = has.c ? fma_if(up, s->up, u, c) : add_if(up, s->up, u);
            s->down = has.c ? fma_if(down, s->down, l, c) : add_if(down, s->down, l);
        } else { /* one sum of all the gains then gives both losses */
            s->gain = add_if(up, s->gain, g);
            s->count = count_if(up, s->count);
            if (side) s->loss = add_if(summed, s->loss, g);
        }
    }
    if (has.l) sound = at_least(sound, l, zero);
    return has.u ? at_least(sound, u, l) : sound;
}

/* Appends the points whose bits in `marks` are clear, and returns how many they are. */
static ptrdiff_t keep(const pb_points *p, const uint8_t *marks, pb_near *near) {
    uint32_t places[PB_BLOCK + 2];
    ptrdiff_t count = 0;
    for (uint32_t first = 0; first < p->n; first += 8 * LANES, marks += 8) {
        uint64_t word = 0;
        for (int byte = 0; byte < 8; byte++) word |= (uint64_t)marks[byte] << 8 * byte;
        word = ~word;
        do { /* two at a time, wanted or not, since a branch on each would be mispredicted */
            for (int twice = 0; twice < 2; twice++) {
                const uint32_t bit = (uint32_t)__builtin_ctzll(word | 1ull << 63);
                places[count] = first + bit / 8 * LANES + bit % 8;
                count += word != 0;
                word &= word - 1;
            }
        } while (word);
    }
    const double *const sources[4] = {p->b, p->c, p->l, p->u};
    for (int j = 0; j < 4; j++)
        for (ptrdiff_t i = 0; sources[j] && i < count; i++)
            near->to[j][near->count + i] = sources[j][places[i]];
    near->count += count;
    return count;
}

INLINE int tally_variant(variant has, const pb_points *points, const double cut[2],
                         pb_tally out[2], pb_near *near) {
    const pb_points p = *points;
    side_sums sums[2] = {
        {.cut = splat(cut[0]), .width = splat(has.near ? near->width[0] : 0)},
        {.cut = splat(cut[1]), .width = splat(has.near ? near->width[1] : 0)},
    };
    uint8_t marks[PB_BLOCK / LANES + 8];
    mask sound = EVERY;
    ptrdiff_t i = 0;
#pragma GCC unroll 2
    for (; i < (p.n & -LANES); i += LANES) sound = tally_vector(has, &p, i, LANES, sums, marks, sound);
    if (i < p.n) sound = tally_vector(has, &p, i, (int)(p.n - i), sums, marks, sound);
    if (has.near) memset(marks + (p.n + LANES - 1) / LANES, 255, 8);
    const double summed = (double)(p.n - (has.near ? keep(points, marks, near) : 0));
#pragma GCC unroll 2
    for (int side = 0; side < 2; side++) {
        const side_sums *s = &sums[side];
        const double gain = total(s->gain);
        if (has.c || has.l) {
            out[side] = (pb_tally){gain, -total(s->loss), total(s->up), total(s->down)};
        } else {
            const double up = total(__builtin_convertvector(s->count, vec));
            const double net = side ? total(sums[1].loss)
                                    : summed * (cut[0] - cut[1]) - total(sums[1].loss);
            out[side] = (pb_tally){gain, gain - net, up, summed - up};
        }
    }
    return bits(sound) == bits(EVERY);
}

INLINE int tally_weights(int c, int keep, const pb_points *p, const double cut[2],
                         pb_tally out[2], pb_near *near) {
    if (p->u) return tally_variant((variant){c, 1, 1, keep}, p, cut, out, near);
    if (p->l) return tally_variant((variant){c, 1, 0, keep}, p, cut, out, near);
    return tally_variant((variant){c, 0, 0, keep}, p, cut, out, near);
}

static int tally(const pb_points *p, const double cut[2], pb_tally out[2], pb_near *near) {
    if (p->c)
        return near ? tally_weights(1, 1, p, cut, out, near) : tally_weights(1, 0, p, cut, out, 0);
    return near ? tally_weights(0, 1, p, cut, out, near) : tally_weights(0, 0, p, cut, out, 0);
}

INLINE void moments_vector(const double *x, const double *w, ptrdiff_t i, int count,
                           double centre, vec sums[3]) {
    const vec ones = choose(first_lanes(count), splat(1), splat(0));
    const vec weight = w ? load(w + i, count) : ones, offset = load(x + i, count) - centre;
    sums[0] += weight;
    sums[1] += weight * offset;
    sums[2] += weight * offset * offset;
}

static pb_moments moments(const double *x, const double *w, ptrdiff_t n, double centre) {
    vec sums[3] = {{0}};
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES) moments_vector(x, w, i, LANES, centre, sums);
    if (i < n) moments_vector(x, w, i, (int)(n - i), centre, sums);
    return (pb_moments){total(sums[0]), total(sums[1]), total(sums[2])};
}

INLINE void terms_vector(const double *g, double sign, const double *w, ptrdiff_t i, int count,
                         double *out, vec sums[4]) {
    const vec zero = {0}, gain = sign * load(g + i, count);
    const vec weight = w ? load(w + i, count) : splat(1);
    const mask held = greater(greater(EVERY, gain, zero), weight, zero);
    const vec term = choose(held, gain * weight, zero);
    store(out + i, term, count);
    sums[0] = larger(sums[0], term);
    sums[1] += term;
    sums[2] = add_if(held, sums[2], splat(1));
    sums[3] = larger(sums[3], choose(held, weight, zero));
}

static pb_terms terms(const double *g, double sign, const double *w, ptrdiff_t n, double *out) {
    vec sums[4] = {{0}};
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES) terms_vector(g, sign, w, i, LANES, out, sums);
    if (i < n) terms_vector(g, sign, w, i, (int)(n - i), out, sums);
    return (pb_terms){greatest(sums[0]), total(sums[1]), total(sums[2]), greatest(sums[3])};
}

static void exp_shifted(const double *x, double shift, ptrdiff_t n, double *out) {
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES) store(out + i, exp_vector(load(x + i, LANES) - shift), LANES);
    if (i < n) store(out + i, exp_vector(load(x + i, (int)(n - i)) - shift), (int)(n - i));
}

/* Interleaving the two halves of a square, log2(LANES) times over, transposes it. */
INLINE void transpose_square(const double *x, ptrdiff_t x_step, double *out, ptrdiff_t out_step) {
    vec rows[LANES], zipped[LANES];
    for (int i = 0; i < LANES; i++) rows[i] = load(x + i * x_step, LANES);
#pragma GCC unroll 3
    for (int stage = 1; stage < LANES; stage *= 2) {
        for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = zip_low(rows[i], rows[i + LANES / 2]);
            zipped[2 * i + 1] = zip_high(rows[i], rows[i + LANES / 2]);
        }
        for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
    }
    for (int i = 0; i < LANES; i++) store(out + i * out_step, rows[i], LANES);
}

static void transpose(const double *x, ptrdiff_t x_step, ptrdiff_t n, ptrdiff_t columns,
                      double *out, ptrdiff_t out_step) {
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        const ptrdiff_t end = i + LANES < n ? i + LANES : n;
        ptrdiff_t j = 0;
        for (ptrdiff_t row = i; row < end; row++) /* hardware prefetch gives up on long steps */
            for (ptrdiff_t line = 0; line < columns + 7; line += 8)
                prefetch(x, (row + 40) * x_step + line);
        for (; end - i == LANES && j + LANES <= columns; j += LANES)
            transpose_square(x + i * x_step + j, x_step, out + j * out_step + i, out_step);
        for (; j < columns; j++)
            for (ptrdiff_t row = i; row < end; row++) out[j * out_step + row] = x[row * x_step + j];
    }
}

INLINE void product_rows(const double *matrix, int rows, int columns, const double *x, double *out) {
    vec sums[4] = {{0}};
    for (int j = 0; j < columns; j += LANES)
        for (int row = 0; row < rows; row++)
            sums[row] += load(matrix + row * columns + j, LANES) * load(x + j, LANES);
    if (rows == 1) {
        out[0] = total(sums[0]);
        return;
    }
    /* Folding two vectors into one, twice over, leaves each row's total in every fourth lane. */
    const vec a = zip_low(sums[0], sums[2]) + zip_high(sums[0], sums[2]);
    const vec b = zip_low(sums[1], sums[3]) + zip_high(sums[1], sums[3]);
    double lanes[2 * LANES];
    store(lanes, LANES == 2 ? zip_low(a, b) : zip_low(a, b) + zip_high(a, b), LANES);
    store(lanes + LANES, zip_high(a, b), LANES);
    for (int row = 0; row < 4; row++) out[row] = lanes[row] + (LANES == 8 ? lanes[row + 4] : 0);
}

static void product(const double *matrix, int rows, int columns, const double *x, double *out) {
    int row = 0;
    for (; row + 4 <= rows; row += 4) product_rows(matrix + row * columns, 4, columns, x, out + row);
    for (; row < rows; row++) product_rows(matrix + row * columns, 1, columns, x, out + row);
}

static void barycentric(const double *nodes, const double *signs, int n, double z, double *out) {
    vec sum = {0};
    for (int j = 0; j < n; j += LANES) {
        const vec weight = load(signs + j, LANES) / (z - load(nodes + j, LANES) + 1e-100);
        store(out + j, weight, LANES);
        sum += weight;
    }
    const double scale = 1 / total(sum);
    for (int j = 0; j < n; j += LANES) store(out + j, scale * load(out + j, LANES), LANES);
}

static void chebyshev(const double *series, int n, double *z) {
    for (double *end = z + PB_SERIES; z < end; z += 4 * LANES) { /* Clenshaw's recurrence */
        vec twice[4], last[4] = {{0}}, before[4] = {{0}};
        for (int i = 0; i < 4; i++) twice[i] = 2 * load(z + i * LANES, LANES);
        for (int j = n - 1; j > 0; j--)
            for (int i = 0; i < 4; i++) {
                const vec next = twice[i] * last[i] + (series[j] - before[i]);
                before[i] = last[i], last[i] = next;
            }
        for (int i = 0; i < 4; i++)
            store(z + i * LANES, 0.5 * twice[i] * last[i] + (series[0] - before[i]), LANES);
    }
}

#define TABLE_(isa)                                                                           \
    const pb_leaves pb_leaves_##isa = {#isa,    tally,       moments,   terms,     exp_shifted, \
                                       transpose, product, barycentric, chebyshev, student_t,   \
                                       regression}
#define TABLE(isa) TABLE_(isa)
TABLE(PB_ISA);
