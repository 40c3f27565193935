/* The micro-kernel of every product, written once over vector types. Each inclusion defines TILE_NAME, an
 * nde_block_loop:
 *
 *     TILE_TYPE, TILE_VECTOR_BYTES     the elements, and how many bytes of them make a vector
 *     TILE_ROWS, TILE_VECTORS          the sums that stay in registers: up to 6 rows, of 2 or 4 vectors
 *     TILE_ADD_PRODUCT(sum, a, b)
 *     TILE_CLIP(x, low, high)          for float32, which alone has residuals and bounds
 *
 * A few rows of a, read where they lie, stay in the first-level cache while every strip of b passes. */
#include "base/integers.h"
#include "cpu/gemm/loops.h"
#include "cpu/simd/isa.h"

#define OWN(part) NDE_PASTE(TILE_NAME, part)
#define TILE_EACH(i, end) _Pragma("GCC unroll 6") for (int i = 0; i < (end); i++)

typedef TILE_TYPE OWN(vector) __attribute__((vector_size(TILE_VECTOR_BYTES), aligned(sizeof(TILE_TYPE)), may_alias));
enum { OWN(LANES) = TILE_VECTOR_BYTES / sizeof(TILE_TYPE) };

/* For a tile that hangs over the last column. */
NDE_ONE_COPY static void OWN(store_edge)(const nde_block *t, const TILE_TYPE *sums, int rows, int64_t col)
{
    const int64_t count = t->cols - col;
    const nde_bounds *bounds = t->bounds;
    for (int row = 0; row < rows; row++, sums += TILE_VECTORS * OWN(LANES)) {
        TILE_TYPE *out = (TILE_TYPE *)(t->c + row * t->c_stride) + col;
        const TILE_TYPE *earlier = t->adds ? out : t->col_bias ? (const TILE_TYPE *)t->col_bias + col : NULL;
        const TILE_TYPE *residual = t->residual ? (const TILE_TYPE *)(t->residual + row * t->c_stride) + col : NULL;
        NDE_ROLLED for (int64_t i = 0; i < count; i++)
        {
            TILE_TYPE sum = sums[i] + (earlier ? earlier[i] : 0) + (residual ? residual[i] : 0);
#ifdef TILE_CLIP
            if (bounds) {
                OWN(vector) x = (bounds->gates ? sum * (1.0F / 6) + 0.5F : sum) - (OWN(vector)){0};
                const float clipped = TILE_CLIP(x, bounds->low - (OWN(vector)){0}, bounds->high - (OWN(vector)){0})[0];
                sum = bounds->gates ? sum * clipped : clipped;
            }
#endif
            out[i] = sum;
        }
    }
    (void)bounds;
}

NDE_INLINE void OWN(store)(const nde_block *t, OWN(vector) sums[][TILE_VECTORS], int64_t col, int rows, int vectors)
{
    if (col + vectors * OWN(LANES) > t->cols && !(t->may_spill && col == 0)) {
        OWN(vector) edge[TILE_ROWS][TILE_VECTORS];
        TILE_EACH(row, rows) TILE_EACH(v, vectors) edge[row][v] = sums[row][v];
        OWN(store_edge)(t, (const TILE_TYPE *)edge, rows, col);
        return;
    }
    char *c = t->c + col * (int64_t)sizeof(TILE_TYPE);
    const int64_t stride = t->c_stride;
    if (t->adds || t->col_bias) {
        const char *earlier = t->adds ? c : (const char *)((const TILE_TYPE *)t->col_bias + col);
        const int64_t step = t->adds ? stride : 0;
        TILE_EACH(row, rows) TILE_EACH(v, vectors) sums[row][v] += ((const OWN(vector) *)(earlier + row * step))[v];
    }
#ifdef TILE_CLIP
    if (t->residual) {
        const char *residual = t->residual + col * (int64_t)sizeof(TILE_TYPE);
        TILE_EACH(row, rows) TILE_EACH(v, vectors) sums[row][v] += ((const OWN(vector) *)(residual + row * stride))[v];
    }
    if (t->bounds) {
        const OWN(vector) low = t->bounds->low - (OWN(vector)){0}, high = t->bounds->high - (OWN(vector)){0};
        if (t->bounds->gates)
            TILE_EACH(row, rows)
        TILE_EACH(v, vectors) sums[row][v] *= TILE_CLIP(sums[row][v] * (1.0F / 6) + 0.5F, low, high);
        else TILE_EACH(row, rows) TILE_EACH(v, vectors) sums[row][v] = TILE_CLIP(sums[row][v], low, high);
    }
#endif
    TILE_EACH(row, rows) TILE_EACH(v, vectors)((OWN(vector) *)(c + row * stride))[v] = sums[row][v];
}

/* Where a tile has come to. Its lower three rows have a pointer of their own, which saves registers. */
typedef struct {
    const char *upper, *lower, *b, *later;
} OWN(cursor);

NDE_INLINE void OWN(steps)(OWN(vector) sums[][TILE_VECTORS], OWN(cursor) * at, const nde_block *t, int64_t down,
                           int64_t along, int count, int rows, int vectors)
{
    const int64_t across = t->b_strip_stride;
    TILE_EACH(i, count)
    {
        if (i % 2 == 0)
            nde_fetch(at->later, i * t->fetch_step);
        OWN(vector) line[TILE_VECTORS];
        TILE_EACH(v, vectors)
        line[v] = *(const OWN(vector) *)(at->b + v * TILE_VECTOR_BYTES / NDE_STRIP_BYTES * across +
                                         v * TILE_VECTOR_BYTES % NDE_STRIP_BYTES);
        TILE_EACH(row, rows)
        {
            const OWN(vector) factor =
                *(const TILE_TYPE *)((row < 3 ? at->upper : at->lower) + row % 3 * down + i * along) - (OWN(vector)){0};
            TILE_EACH(v, vectors) TILE_ADD_PRODUCT(sums[row][v], line[v], factor);
        }
        at->b += t->b_depth_stride;
    }
    at->upper += count * along;
    at->lower += count * along;
    at->later += count * t->fetch_step;
}

NDE_INLINE void OWN(tile)(const nde_block *t, int64_t col, int rows, int vectors, bool by_columns)
{
    enum { SIZE = sizeof(TILE_TYPE), AT_ONCE = 4 };
    OWN(vector) sums[TILE_ROWS][TILE_VECTORS];
    TILE_EACH(row, rows) TILE_EACH(v, vectors) sums[row][v] = (OWN(vector)){0};
    if (t->row_bias)
        TILE_EACH(row, rows) TILE_EACH(v, vectors) sums[row][v] += ((const TILE_TYPE *)t->row_bias)[row];
    const int64_t down = by_columns ? SIZE : t->a_row_stride, along = t->a_depth_stride;
    const int64_t strip = (int64_t)((uint64_t)col * SIZE / NDE_STRIP_BYTES) * t->b_strip_stride;
    OWN(cursor)
    at = {t->a, t->a + (rows > 3 ? 3 * down : 0), t->b + strip + (uint64_t)col * SIZE % NDE_STRIP_BYTES,
          t->next_b + strip};
    int64_t left = t->depth;
    /* A stride that is a constant leaves little but the arithmetic, which counts most on a core that is shared. */
    if (by_columns || (TILE_ROWS == 6 && rows > 3 && along == SIZE))
        for (; left >= AT_ONCE; left -= AT_ONCE)
            OWN(steps)(sums, &at, t, down, by_columns ? along : SIZE, AT_ONCE, rows, vectors);
    NDE_ROLLED for (; left > 0; left--) OWN(steps)(sums, &at, t, down, along, 1, rows, vectors);
    OWN(store)(t, sums, col, rows, vectors);
}

NDE_INLINE void OWN(band)(const nde_block *t, int rows, bool by_columns)
{
    enum { WIDTH = TILE_VECTORS * OWN(LANES) };
    /* Each tile fetches a share of the next rows: all at once, they would hold up the loads. */
    const int64_t row_bytes = t->fetches_rows ? t->depth * (int64_t)sizeof(TILE_TYPE) : 0;
    const int64_t share = t->fetches_rows ? nde_pieces(row_bytes, nde_larger(t->cols / WIDTH, 1)) : 0;
    /* The result is fetched a band ahead, but not past the block, where another thread may be writing. */
    const int64_t ahead = nde_lesser(rows, t->rows - rows);
    int64_t col = 0;
    for (int64_t fetched = 0, due = share; t->cols - col > WIDTH - OWN(LANES); col += WIDTH, due += share) {
        for (; fetched < due; fetched += NDE_CACHE_LINE)
            TILE_EACH(row, rows) nde_fetch(t->a, (rows + row) * t->a_row_stride + fetched);
        const int64_t last_byte = (col + WIDTH) * (int64_t)sizeof(TILE_TYPE) - 1;
        TILE_EACH(row, rows) nde_fetch_to_write(t->c, (ahead + row) * t->c_stride + last_byte);
        if (t->residual)
            TILE_EACH(row, rows) nde_fetch(t->residual, (ahead + row) * t->c_stride + last_byte);
        OWN(tile)(t, col, rows, TILE_VECTORS, by_columns);
    }
    if (TILE_VECTORS > 2 && t->cols - col > OWN(LANES)) {
        OWN(tile)(t, col, rows, 2, by_columns);
        col += 2 * OWN(LANES);
    }
    if (col < t->cols)
        OWN(tile)(t, col, rows, 1, by_columns);
}

static void TILE_NAME(const nde_block *block)
{
    nde_block t = *block;
    t.next_b = block->next_b ? block->next_b : block->b;
    t.fetch_step = block->next_b ? nde_pieces(NDE_STRIP_BYTES, nde_pieces(block->rows, TILE_ROWS)) : 0;
    t.fetches_rows &= block->a_depth_stride == sizeof(TILE_TYPE);
    for (int64_t left = block->rows, rows; left > 0; left -= rows) {
        /* Few rows leave the multipliers waiting, so the last two bands share what remains. */
        rows = left >= 2 * TILE_ROWS ? TILE_ROWS : left > TILE_ROWS ? (left + 1) / 2 : left;
        rows = TILE_ROWS < 6 && rows < TILE_ROWS ? 1 : rows;
        /* Into the next rows, which are written later. */
        t.may_spill = block->may_spill && (left - rows) * t.c_stride >= TILE_VECTORS * TILE_VECTOR_BYTES;
        if (TILE_ROWS == 6 && rows == TILE_ROWS && t.a_row_stride == sizeof(TILE_TYPE))
            OWN(band)(&t, TILE_ROWS, true);
        else if (rows == TILE_ROWS)
            OWN(band)(&t, TILE_ROWS, false);
        else if (TILE_ROWS < 6 || rows == 1)
            OWN(band)(&t, 1, false);
        else
            TILE_EACH(i, TILE_ROWS - 2) if (rows == i + 2) OWN(band)(&t, i + 2, false);
#ifdef TILE_CLIP
        if (t.curve)
            t.curve((float *)t.c, rows, t.cols, t.c_stride / (int64_t)sizeof(float));
#endif
        t.rows -= rows;
        t.c += rows * t.c_stride;
        t.residual = t.residual ? t.residual + rows * t.c_stride : NULL;
        t.next_b += t.fetch_step * t.depth;
        t.a += rows * t.a_row_stride;
        t.row_bias = t.row_bias ? (const TILE_TYPE *)t.row_bias + rows : NULL;
    }
}

#undef OWN
#undef TILE_EACH
#undef TILE_NAME
#undef TILE_TYPE
#undef TILE_ADD_PRODUCT
#undef TILE_CLIP
