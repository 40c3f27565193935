/* Moving lines between memory and blocks. */
#ifndef NDE_CPU_FFT_MOVES_H
#define NDE_CPU_FFT_MOVES_H

#include "cpu/fft/points.h"

enum { ROWS_AHEAD = 4 };

/* Adding 0 turns the -0 that conjugation leaves into 0. */
NDE_INLINE vector scaled(vector v, vector scale)
{
    return multiply_add(v, scale, (vector){0});
}

NDE_INLINE point *block_at(nde_blocks blocks, int64_t line)
{
    return (point *)blocks.data + line / LANES * blocks.pitch;
}

/* ---- Rows. Lanes that are left over repeat the last row, and so store its values again. ---- */

NDE_INLINE void find_rows(real **rows, const nde_lines *lines, int64_t first)
{
    UNROLLED for (int64_t i = 0; i < LANES; i++) rows[i] =
        (real *)lines->data + nde_lesser(first + i, lines->count - 1) * lines->stride;
}

/* The part of the next block's rows that matches a tile. Those rows are too short for the processor to foresee. */
NDE_INLINE void fetch_next_block(const nde_lines *lines, const real *first_row, int64_t at, bool to_write)
{
    const int64_t start = LANES * (lines->stride + at) * REAL_BYTES;
    UNROLLED for (int64_t bytes = 0; bytes < LANES * NDE_VECTOR_BYTES;
                  bytes += NDE_CACHE_LINE)(to_write ? nde_fetch_to_write : nde_fetch)(first_row, start + bytes);
}

NDE_INLINE void load_tile(point *x, const int32_t *order, real *const *rows, int64_t at, int64_t count, bool is_real,
                          vector sign)
{
    vector v[LANES];
    UNROLLED for (int64_t i = 0; i < LANES; i++) v[i] = load_some(rows[i], at, count);
    transpose(v);
    if (is_real) {
        UNROLLED for (int64_t i = 0; i < LANES; i++) if (i < count)
            put(x + place_of(order, at + i), (point){v[i], {0}});
    } else {
        UNROLLED for (int64_t i = 0; i < LANES; i += 2) if (i < count)
            put(x + place_of(order, (at + i) >> 1), (point){v[i], v[i + 1] * sign});
    }
}

static void load_rows(nde_blocks to, const int32_t *order, const nde_lines *from)
{
    const nde_lines own = *from;
    const bool is_real = from->format == NDE_POINTS_REAL;
    const int64_t limit = from->limit, points = from->points;
    const vector sign = spread((real)from->scale[1]);
    for (int64_t first = 0; first < from->count; first += LANES) {
        point *x = block_at(to, first);
        real *rows[LANES];
        find_rows(rows, from, first);
        int64_t at = 0;
        for (; !is_real && at + LANES <= limit; at += LANES) {
            if (own.is_far)
                fetch_next_block(&own, rows[0], at, false);
            load_tile(x, order, rows, at, LANES, false, sign);
        }
        for (; at < limit; at += LANES)
            load_tile(x, order, rows, at, limit - at, is_real, sign);
        for (int64_t i = is_real ? limit : (limit + 1) / 2; i < points; i++)
            put(x + place_of(order, i), (point){{0}, {0}});
    }
}

NDE_INLINE void store_tile(real *const *rows, const point *x, int64_t at, int64_t count, bool is_real, point scale)
{
    vector v[LANES];
    UNROLLED for (int64_t i = 0; i < LANES; i++)
    {
        const int64_t part = at + (i < count ? i : 0);
        v[i] = scaled(((const vector *)x)[is_real ? 2 * part : part], i % 2 && !is_real ? scale.im : scale.re);
    }
    transpose(v);
    UNROLLED for (int64_t i = 0; i < LANES; i++) store_some(rows[i], at, v[i], count);
}

static void store_rows(const nde_lines *to, nde_blocks from)
{
    const nde_lines own = *to;
    const bool is_real = to->format == NDE_POINTS_REAL;
    const int64_t limit = to->limit;
    const point scale = {spread((real)to->scale[0]), spread((real)to->scale[1])};
    for (int64_t first = 0; first < to->count; first += LANES) {
        const point *x = block_at(from, first);
        real *rows[LANES];
        find_rows(rows, to, first);
        int64_t at = 0;
        for (; !is_real && at + LANES <= limit; at += LANES) {
            if (own.is_far)
                fetch_next_block(&own, rows[0], at, true);
            store_tile(rows, x, at, LANES, false, scale);
        }
        for (; at < limit; at += LANES) {
            /* A last tile that overlaps the one before is whole. */
            const int64_t start = nde_clamp(limit - LANES, 0, at);
            store_tile(rows, x, start, limit - start, is_real, scale);
        }
    }
}

/* ---- Columns ---- */

NDE_INLINE int64_t reals_across(const nde_lines *lines)
{
    return lines->format == NDE_POINTS_COMPLEX ? 2 * lines->count : lines->count;
}

NDE_INLINE bool is_plain(const nde_lines *lines)
{
    return lines->format == NDE_POINTS_COMPLEX && !lines->factors && lines->count % LANES == 0 &&
           (lines->points - 1) * lines->stride + 2 * lines->count <= lines->limit;
}

/* `at` is where the point begins, and `width` what is left of its row of memory. */
NDE_INLINE point load_point(const nde_lines *from, int64_t at, int64_t width, vector sign)
{
    const real *x = (const real *)from->data;
    const int64_t count = nde_lesser(width, from->limit - at), second = at + from->stride;
    point z = {{0}, {0}};
    if (count <= 0)
        return z;
    if (from->format == NDE_POINTS_COMPLEX)
        z = load_complex(x, at, count);
    else
        z.re = load_some(x, at, count);
    if (from->format == NDE_POINTS_PAIRED)
        z.im = load_some(x, second, nde_lesser(width, from->limit - second));
    z.im *= sign;
    const int64_t widening = from->format == NDE_POINTS_COMPLEX ? 1 : 2;
    return from->factors ? times(z, load_complex((const real *)from->factors, widening * at, widening * count)) : z;
}

NDE_INLINE void load_columns_of(nde_blocks to, const int32_t *order, nde_lines from, bool plain)
{
    const int64_t across = reals_across(&from), step = from.format == NDE_POINTS_COMPLEX ? 2 * LANES : LANES;
    const int64_t stride = from.format == NDE_POINTS_PAIRED ? 2 * from.stride : from.stride;
    const vector sign = spread((real)from.scale[1]);
    for (int64_t i = 0; i < from.points; i++) {
        point *x = (point *)to.data + place_of(order, i);
        for (int64_t at = i * stride, end = at + across; at < end; at += plain ? 2 * LANES : step, x += to.pitch) {
            if (from.is_far)
                nde_fetch(from.data, (at + ROWS_AHEAD * stride) * REAL_BYTES);
            if (from.is_far && !plain && from.factors)
                nde_fetch(from.factors, (at + ROWS_AHEAD * stride) * REAL_BYTES);
            if (plain) {
                const point z = load_complex((const real *)from.data, at, 2 * LANES);
                put(x, (point){z.re, z.im * sign});
            } else {
                put(x, load_point(&from, at, end - at, sign));
            }
        }
    }
}

static void load_columns(nde_blocks to, const int32_t *order, const nde_lines *from)
{
    if (is_plain(from))
        load_columns_of(to, order, *from, true);
    else
        load_columns_of(to, order, *from, false);
}

NDE_INLINE void store_point(const nde_lines *to, int64_t at, int64_t width, point z, point scale)
{
    real *x = (real *)to->data;
    const int64_t count = nde_lesser(width, to->limit - at), widening = to->format == NDE_POINTS_COMPLEX ? 1 : 2;
    if (to->factors)
        z = times((point){z.re, -z.im}, load_complex((const real *)to->factors, widening * at, widening * count));
    z = (point){scaled(z.re, scale.re), scaled(z.im, scale.im)};
    if (to->format == NDE_POINTS_COMPLEX)
        store_complex(x, at, z, count);
    else
        store_some(x, at, z.re, count);
    if (to->format == NDE_POINTS_PAIRED)
        store_some(x, at + to->stride, z.im, count);
}

NDE_INLINE void store_columns_of(nde_lines to, nde_blocks from, bool plain)
{
    const int64_t across = reals_across(&to), step = to.format == NDE_POINTS_COMPLEX ? 2 * LANES : LANES;
    const int64_t stride = to.format == NDE_POINTS_PAIRED ? 2 * to.stride : to.stride;
    const point scale = {spread((real)to.scale[0]), spread((real)to.scale[1])};
    for (int64_t i = 0; i < to.points && i * stride < to.limit; i++) {
        const point *x = (const point *)from.data + i;
        for (int64_t at = i * stride, end = at + across; at < end; at += plain ? 2 * LANES : step, x += from.pitch) {
            if (to.is_far)
                nde_fetch_to_write(to.data, (at + ROWS_AHEAD * stride) * REAL_BYTES);
            if (to.is_far && !plain && to.factors)
                nde_fetch(to.factors, (at + ROWS_AHEAD * stride) * REAL_BYTES);
            if (plain)
                store_complex((real *)to.data, at, (point){scaled(x->re, scale.re), scaled(x->im, scale.im)},
                              2 * LANES);
            else
                store_point(&to, at, end - at, get(x), scale);
        }
    }
}

static void store_columns(const nde_lines *to, nde_blocks from)
{
    if (is_plain(to))
        store_columns_of(*to, from, true);
    else
        store_columns_of(*to, from, false);
}

/* ---- From columns to rows. Lanes that are left over repeat the last row. ---- */

NDE_INLINE void turn_tile(point *to, const point *from, const nde_turning *t, int64_t row, int64_t column,
                          bool is_whole)
{
    const real *factors = (const real *)t->block_twiddles + 2 * (column / LANES) * t->rows;
    const int64_t width = is_whole ? LANES : t->first + t->count - column;
    vector re[LANES], im[LANES];
    UNROLLED for (int64_t i = 0; i < LANES; i++)
    {
        const int64_t k = is_whole ? row + i : nde_lesser(row + i, t->rows - 1);
        const point z = times(get(from + k), times(get((const point *)t->lane_twiddles + k), factor_at(factors, k)));
        re[i] = z.re;
        im[i] = z.im;
    }
    transpose(re);
    UNROLLED for (int64_t i = 0; i < LANES; i++) if (i < width) to[place_of(t->order, column + i)].re = re[i];
    transpose(im);
    UNROLLED for (int64_t i = 0; i < LANES; i++) if (i < width) to[place_of(t->order, column + i)].im = im[i];
}

static void turn(nde_blocks to, nde_blocks from, const nde_turning *turning)
{
    const nde_turning t = *turning;
    for (int64_t row = 0; row < t.rows; row += LANES)
        for (int64_t i = 0; i < t.count; i += LANES) {
            for (int64_t k = 0; t.is_far && k < LANES; k++)
                nde_fetch_to_write(block_at(to, row) + t.first + i + k, to.pitch * (int64_t)sizeof(point));
            if (row + LANES <= t.rows && i + LANES <= t.count)
                turn_tile(block_at(to, row), block_at(from, i), &t, row, t.first + i, true);
            else
                turn_tile(block_at(to, row), block_at(from, i), &t, row, t.first + i, false);
        }
}

#endif
