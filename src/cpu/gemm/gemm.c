#include "cpu/gemm/gemm.h"

#include <string.h>

void nde_pack_matrix(const nde_cpu *cpu, char *to, nde_panel b, int64_t depth, int64_t cols, int64_t itemsize)
{
    const int64_t width = NDE_STRIP_BYTES / itemsize, whole = b.col_stride == 1 ? cols / width : 0;
    if (whole)
        NDE_LOOPS(cpu->loops, nde_product_loops)->pack_rows(to, b.data, b.row_stride * itemsize, depth, whole);
    for (int64_t col = whole * width; col < cols; col += width) {
        char *strip = to + col * depth * itemsize;
        if (cols - col < width)
            memset(strip, 0, (size_t)(depth * NDE_STRIP_BYTES));
        const nde_panel from = nde_panel_at(&b, 0, col, itemsize);
        cpu->loops->moves->copy[itemsize](&(nde_panel){strip, width, 1}, &from, depth, nde_lesser(width, cols - col));
    }
}

int64_t nde_block_depth(int64_t k, int64_t unit)
{
    if (k <= NDE_PRODUCT_DEPTH)
        return k;
    unit = nde_larger(unit, 1);
    const int64_t units = nde_pieces(k, unit), most = nde_larger(NDE_PRODUCT_DEPTH / unit, 1);
    return nde_pieces(units, nde_pieces(units, most)) * unit;
}

int64_t nde_gemm_space(nde_dtype dtype, int64_t k, int64_t n, int64_t depth_unit)
{
    const int64_t strip = nde_larger(nde_lesser(k, NDE_PRODUCT_DEPTH), depth_unit) * NDE_STRIP_BYTES;
    return strip * nde_clamp(NDE_MOST_PACKED_BYTES / strip, 1, nde_pieces(n, NDE_STRIP_BYTES / nde_itemsize(dtype)));
}

static nde_block rows_of(const nde_block *whole, int64_t first, int64_t most, int64_t size)
{
    nde_block part = *whole;
    part.a += first * whole->a_row_stride;
    part.c += first * whole->c_stride;
    part.residual = whole->residual ? whole->residual + first * whole->c_stride : NULL;
    part.row_bias = whole->row_bias ? (const char *)whole->row_bias + first * size : NULL;
    part.rows = nde_lesser(most, whole->rows - first);
    return part;
}

/* A matrix that is stored by columns would take a cache line for each step, so a few rows at a time are packed too. */
__attribute__((noinline)) static void run_transposed(const nde_gemm *g, nde_block_loop loop, const nde_block *whole)
{
    enum { LINE_BYTES = 96 };
    _Alignas(NDE_CACHE_LINE) char rows[NDE_PRODUCT_DEPTH / 2 * LINE_BYTES];
    const int64_t size = nde_itemsize(g->dtype), at_once = LINE_BYTES / size;
    for (int64_t row = 0; row < whole->rows; row += at_once) {
        nde_block part = rows_of(whole, row, at_once, size);
        const bool is_whole = row + at_once <= whole->rows;
        const char *from = part.a;
        for (int64_t p = 0; is_whole && p < part.depth; p++) {
            nde_fetch(from, p * whole->a_depth_stride + (int64_t)2 * LINE_BYTES - 1);
            nde_fetch(from, p * whole->a_depth_stride + (int64_t)2 * LINE_BYTES - 1 - NDE_CACHE_LINE);
            memcpy(rows + p * LINE_BYTES, from + p * whole->a_depth_stride, LINE_BYTES);
        }
        part.a = is_whole ? rows : from;
        part.a_depth_stride = is_whole ? LINE_BYTES : whole->a_depth_stride;
        loop(&part);
    }
}

/* A column or two past the last whole strip, as a 7 x 7 image has, would cost most of another. They are dot
 * products instead, with rows that are still in the cache. */
enum { MOST_SPARE = 2, ROWS_AT_ONCE = 96 };

static bool has_spare_columns(const nde_gemm *g, const nde_block *block)
{
    enum { LEAST_DEPTH = 64, LEAST_ROWS = 24 };
    const int64_t spare = block->cols % NDE_LANES;
    return spare > 0 && spare <= MOST_SPARE && g->dtype == NDE_FLOAT32 && g->a.col_stride == 1 && !block->col_bias &&
           block->rows >= LEAST_ROWS && block->depth >= LEAST_DEPTH && block->depth <= NDE_PRODUCT_DEPTH;
}

__attribute__((noinline)) static void run_with_spare_columns(const nde_gemm *g, nde_block_loop loop,
                                                             const nde_block *whole)
{
    float columns[MOST_SPARE * NDE_PRODUCT_DEPTH], sums[ROWS_AT_ONCE][MOST_SPARE];
    const int64_t spare = whole->cols % NDE_LANES, first = whole->cols - spare, stride = g->c.row_stride;
    const char *strip = whole->b + first / NDE_LANES * whole->b_strip_stride;
    for (int64_t p = 0; p < whole->depth; p++)
        for (int64_t i = 0; i < spare; i++)
            columns[i * NDE_PRODUCT_DEPTH + p] = ((const float *)(strip + p * whole->b_depth_stride))[i];
    for (int64_t row = 0; row < whole->rows; row += ROWS_AT_ONCE) {
        nde_block part = rows_of(whole, row, ROWS_AT_ONCE, sizeof(float));
        part.cols = first;
        part.may_spill = false;
        part.curve = NULL;
        loop(&part);
        NDE_LOOPS(g->cpu->loops, nde_dot_loops)
            ->of[NDE_FLOAT32](&(nde_panel){(char *)sums, 1, MOST_SPARE},
                              &(nde_panel){(char *)columns, NDE_PRODUCT_DEPTH, 1},
                              &(nde_panel){(char *)part.a, 1, g->a.row_stride}, spare, part.rows, part.depth);
        for (int64_t i = 0; i < part.rows; i++) {
            for (int64_t j = 0, at = i * stride + first; j < spare; j++, at++) {
                const float sum = sums[i][j] + (part.row_bias ? ((const float *)part.row_bias)[i] : 0) +
                                  (part.adds ? ((float *)part.c)[at] : 0) +
                                  (part.residual ? ((const float *)part.residual)[at] : 0);
                ((float *)part.c)[at] = nde_within(sum, part.bounds);
            }
        }
        if (whole->curve)
            whole->curve((float *)part.c, part.rows, whole->cols, stride);
    }
}

/* Packing does not pay for what fits the first-level cache as it is. Rows must be whole vectors. */
static bool is_read_in_place(const nde_gemm *g, int64_t size)
{
    const int64_t vector_bytes = g->cpu->has_wide_tiles ? NDE_STRIP_BYTES : NDE_STRIP_BYTES / 2;
    return !g->pack && g->b.col_stride == 1 && (g->n * size & (vector_bytes - 1)) == 0 &&
           g->k * nde_magnitude(g->b.row_stride) * size <= NDE_LEAST_PRODUCT_SPACE;
}

static void find_strips(const nde_gemm *g, nde_block *block, char *space, int64_t first, int64_t col)
{
    const int64_t size = nde_itemsize(g->dtype);
    const bool in_place = is_read_in_place(g, size);
    block->b = in_place ? nde_panel_at(&g->b, first, col, size).data : space;
    block->b_depth_stride = in_place ? g->b.row_stride * size : NDE_STRIP_BYTES;
    block->b_strip_stride = (in_place ? 1 : block->depth) * NDE_STRIP_BYTES;
    if (g->pack)
        g->pack(g, block, space, first, g->first_col + col);
    else if (!in_place)
        nde_pack_matrix(g->cpu, space, nde_panel_at(&g->b, first, col, size), block->depth, block->cols, size);
}

void nde_run_gemm(const nde_gemm *g, nde_space space)
{
    enum { MANY_ROWS = 24, DEEP = 96 };
    const nde_block_loop loop = nde_block_loop_of(g->cpu, g->dtype);
    const int64_t size = nde_itemsize(g->dtype), width = NDE_STRIP_BYTES >> __builtin_ctzll((uint64_t)size);
    /* A left side that is packed for each block wants those wide, and so shallow. */
    const bool is_turned = g->a.row_stride == 1 && g->a.col_stride * size > (int64_t)2 * NDE_CACHE_LINE;
    const int64_t depth =
        is_turned ? nde_pieces(g->k, nde_pieces(g->k, NDE_PRODUCT_DEPTH / 2)) : nde_block_depth(g->k, g->depth_unit);
    const int64_t fit =
        g->n <= width || is_read_in_place(g, size) ? g->n : space.bytes / (depth * NDE_STRIP_BYTES) * width;
    const int64_t at_once = g->n <= fit ? g->n : nde_round_up(nde_pieces(g->n, nde_pieces(g->n, fit)), width);
    for (int64_t col = 0; col < g->n; col += at_once) {
        for (int64_t p = 0; p < g->k; p += depth) {
            nde_block block = {.c = g->c.data + col * size,
                               .a = g->a.data + p * g->a.col_stride * size,
                               .c_stride = g->c.row_stride * size,
                               .a_row_stride = g->a.row_stride * size,
                               .a_depth_stride = g->a.col_stride * size,
                               .rows = g->m,
                               .depth = nde_lesser(depth, g->k - p),
                               .cols = nde_lesser(at_once, g->n - col),
                               .row_bias = p ? NULL : g->row_bias,
                               .col_bias = p || !g->col_bias ? NULL : (const char *)g->col_bias + col * size,
                               .residual = p || !g->residual ? NULL : (const char *)(g->residual + col),
                               .bounds = p + depth < g->k ? NULL : g->bounds,
                               .curve = p + depth < g->k ? NULL : g->curve,
                               .adds = p > 0,
                               .may_spill =
                                   !p && !g->col_bias && !g->residual && g->n <= width && g->c.row_stride == g->n,
                               .fetches_rows = g->m > MANY_ROWS && depth >= DEEP};
            find_strips(g, &block, space.data, p, col);
            if (is_turned && block.cols > 2 * width)
                run_transposed(g, loop, &block);
            else if (has_spare_columns(g, &block))
                run_with_spare_columns(g, loop, &block);
            else
                loop(&block);
        }
    }
}
