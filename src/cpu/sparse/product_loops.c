/* Rows of a CSR matrix times a dense one. A strip of a result's row stays in registers for all of its entries. */
#include "base/integers.h"
#include "cpu/simd/vectors.h"
#include "cpu/sparse/loops.h"

#include <string.h>

enum { MOST_VECTORS = 8, ENTRIES_AHEAD = 8 };

/* With fewer entries left than this, a second loop costs more than waiting for each sum. */
enum { LONG_ROW = 12 };

#define EACH(i, end) _Pragma("GCC unroll 8") for (int i = 0; i < (end); i++)

NDE_INLINE int64_t column_of(const void *columns, int64_t i, bool wide)
{
    return wide ? ((const int64_t *)columns)[i] : ((const int32_t *)columns)[i];
}

/* The compiler would gather these into vectors, which is slower. */
#ifdef __x86_64__
#define KEEP_SCALAR(x) __asm__("" : "+x"(x))
#else
#define KEEP_SCALAR(x) (void)0
#endif

/* The first `count` elements, and then zeros. */
#ifdef __AVX2__
#define LOAD_SOME(compute, x, count)                                                                                   \
    (vector_##compute)                                                                                                 \
        _mm256_maskload_ps((const float *)(x), _mm256_cmpgt_epi32(_mm256_set1_epi32((int)((count) * sizeof *(x) / 4)), \
                                                                  _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)))
#else
#define LOAD_SOME(compute, x, count) load_some_##compute(x, count)
#endif

#ifdef __AVX2__
/* Broadcasts and blends are as fast as the best processors' gather, and much faster than the others'. */
NDE_INLINE __m256 eight_products(const nde_sparse_product *p, int64_t at, bool wide)
{
    __m256 v[8];
    for (int k = 0; k < 8; k += 2) {
        uint64_t pair = 0;
        if (!wide)
            memcpy(&pair, (const int32_t *)p->columns + at + k, sizeof pair);
        v[k] = _mm256_broadcast_ss((const float *)p->dense +
                                   (wide ? column_of(p->columns, at + k, true) : (uint32_t)pair));
        v[k + 1] = _mm256_broadcast_ss((const float *)p->dense +
                                       (wide ? column_of(p->columns, at + k + 1, true) : (int64_t)(pair >> 32)));
        v[k] = _mm256_blend_ps(v[k], v[k + 1], 0xaa);
    }
    return load_f32((const float *)p->values + at) *
           _mm256_blend_ps(_mm256_blend_ps(v[0], v[2], 0xcc), _mm256_blend_ps(v[4], v[6], 0xcc), 0xf0);
}

/* The ends of short, uneven rows are guessed wrong. So the products are made first, with no regard to rows, and each
 * row then sums a fixed number of them, through masks. */
NDE_INLINE void one_column_in_tiles(const nde_sparse_product *p, int64_t row, int64_t end, bool wide)
{
    enum { TILE = 1024, GROUP = 32 };
    static const int32_t masks[2 * GROUP] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1,
                                             -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
    _Alignas(NDE_CACHE_LINE) float products[TILE + GROUP] = {0};
    const int64_t *starts = p->starts, last = starts[end];
    for (int64_t first = 0, made = 0; row < end; row++) {
        __m256 sums[2] = {0};
        for (int64_t at = starts[row], stop = starts[row + 1]; at < stop; at += GROUP) {
            const int64_t count = nde_lesser(stop - at, GROUP);
            if (__builtin_expect(at + count > made, 0)) {
                int64_t i = first = at;
                made = nde_lesser(first + TILE, last);
                for (; i + 8 <= made; i += 8)
                    _mm256_store_ps(products + (i - first), eight_products(p, i, wide));
                NDE_ROLLED for (; i < made; i++) products[i - first] =
                    ((const float *)p->values)[i] * ((const float *)p->dense)[column_of(p->columns, i, wide)];
            }
            EACH(v, GROUP / 8)
            sums[v % 2] += _mm256_and_ps(load_f32(products + (at - first) + 8 * v),
                                         load_f32((const float *)masks + GROUP - count + 8 * v));
        }
        const __m256 both = sums[0] + sums[1];
        __m128 half = _mm256_castps256_ps128(both) + _mm256_extractf128_ps(both, 1);
        half += _mm_movehl_ps(half, half);
        ((float *)p->out)[row] = half[0] + half[1];
    }
}
#endif

#define ONE_COLUMN(compute, T)                                                                                         \
    NDE_INLINE NDE_UNUSED void one_column_##compute(const nde_sparse_product *p, int64_t first, int64_t end,           \
                                                    bool wide)                                                         \
    {                                                                                                                  \
        const T *values = p->values, *dense = p->dense;                                                                \
        for (int64_t row = first; row < end; row++) {                                                                  \
            int64_t i = p->starts[row], stop = p->starts[row + 1];                                                     \
            T sums[4] = {0};                                                                                           \
            for (; i + 4 <= stop; i += 4)                                                                              \
                for (int k = 0; k < 4; k++) {                                                                          \
                    sums[k] += values[i + k] * dense[column_of(p->columns, i + k, wide)];                              \
                    KEEP_SCALAR(sums[k]);                                                                              \
                }                                                                                                      \
            /* The last few have no branch to guess wrong: what is past the row is computed, and left out. */          \
            T totals[4] = {(sums[0] + sums[2]) + (sums[1] + sums[3])}, total = totals[0];                              \
            for (int k = 0; k < 3; k++) {                                                                              \
                int64_t at = nde_lesser(i + k, p->last_entry);                                                         \
                total += values[at] * dense[column_of(p->columns, at, wide)];                                          \
                KEEP_SCALAR(total);                                                                                    \
                totals[k + 1] = total;                                                                                 \
            }                                                                                                          \
            ((T *)p->out)[row] = totals[stop - i];                                                                     \
        }                                                                                                              \
    }

#define FEW_COLUMNS(compute, T)                                                                                        \
    NDE_INLINE NDE_UNUSED vector_##compute load_some_##compute(const T *x, int64_t count)                              \
    {                                                                                                                  \
        vector_##compute v = {0};                                                                                      \
        EACH(lane, LANES_##compute) v[lane] = lane < count ? x[lane] : 0;                                              \
        return v;                                                                                                      \
    }                                                                                                                  \
    NDE_INLINE vector_##compute add_entry_##compute(const nde_sparse_product *p, int64_t i, bool wide,                 \
                                                    vector_##compute sum)                                              \
    {                                                                                                                  \
        const T *from = (const T *)p->dense + column_of(p->columns, i, wide) * p->n;                                   \
        return multiply_add_##compute(spread_##compute(((const T *)p->values)[i]), LOAD_SOME(compute, from, p->n),     \
                                      sum);                                                                            \
    }                                                                                                                  \
    NDE_INLINE void few_columns_##compute(const nde_sparse_product *p, int64_t first, int64_t end, bool wide)          \
    {                                                                                                                  \
        for (int64_t row = first; row < end; row++) {                                                                  \
            int64_t i = p->starts[row], stop = p->starts[row + 1];                                                     \
            vector_##compute sums[4] = {0};                                                                            \
            for (; i + LONG_ROW <= stop; i += 4)                                                                       \
                for (int k = 0; k < 4; k++)                                                                            \
                    sums[k] = add_entry_##compute(p, i + k, wide, sums[k]);                                            \
            vector_##compute sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);                                          \
            for (; i < stop; i++)                                                                                      \
                sum = add_entry_##compute(p, i, wide, sum);                                                            \
            /* What passes the row's end is covered by the next rows. */                                               \
            if ((end - row) * p->n >= LANES_##compute)                                                                 \
                store_##compute((T *)p->out + row * p->n, sum);                                                        \
            else                                                                                                       \
                memcpy((T *)p->out + row * p->n, (vector_##compute[]){sum}, (size_t)p->n * sizeof(T));                 \
        }                                                                                                              \
    }

/* The last vector is moved back to end with the strip. */
#define STRIPS(compute, T)                                                                                             \
    NDE_INLINE void add_to_strip_##compute(const nde_sparse_product *p, int64_t i, int64_t last, int vectors,          \
                                           vector_##compute *sums)                                                     \
    {                                                                                                                  \
        const T *from = (const T *)p->dense + column_of(p->columns, i, p->wide) * p->n;                                \
        const vector_##compute value = spread_##compute(((const T *)p->values)[i]);                                    \
        if (vectors > 2) {                                                                                             \
            const T *later = (const T *)p->dense +                                                                     \
                             column_of(p->columns, nde_lesser(i + ENTRIES_AHEAD, p->last_entry), p->wide) * p->n;      \
            for (int line = 0; line < vectors * NDE_VECTOR_BYTES; line += NDE_CACHE_LINE)                              \
                nde_fetch(later, line);                                                                                \
        }                                                                                                              \
        for (int v = 0; v < vectors; v++)                                                                              \
            sums[v] = multiply_add_##compute(                                                                          \
                value, load_##compute(from + (v < vectors - 1 ? v * LANES_##compute : last)), sums[v]);                \
    }                                                                                                                  \
    NDE_INLINE void strip_##compute(const nde_sparse_product *p, int64_t first, int64_t end, int64_t last,             \
                                    int vectors)                                                                       \
    {                                                                                                                  \
        for (int64_t row = first; row < end; row++) {                                                                  \
            int64_t i = p->starts[row], stop = p->starts[row + 1];                                                     \
            vector_##compute sums[MOST_VECTORS] = {0}, others[2] = {0};                                                \
            for (; vectors <= 2 && i + LONG_ROW <= stop; i += 2) {                                                     \
                add_to_strip_##compute(p, i, last, vectors, sums);                                                     \
                add_to_strip_##compute(p, i + 1, last, vectors, others);                                               \
            }                                                                                                          \
            for (int v = 0; vectors <= 2 && v < vectors; v++)                                                          \
                sums[v] += others[v];                                                                                  \
            for (; i < stop; i++)                                                                                      \
                add_to_strip_##compute(p, i, last, vectors, sums);                                                     \
            for (int v = 0; v < vectors; v++)                                                                          \
                store_##compute((T *)p->out + row * p->n + (v < vectors - 1 ? v * LANES_##compute : last), sums[v]);   \
        }                                                                                                              \
    }                                                                                                                  \
    static void any_strip_##compute(const nde_sparse_product *whole, int64_t first, int64_t end, int64_t col,          \
                                    int64_t width)                                                                     \
    {                                                                                                                  \
        nde_sparse_product p = *whole;                                                                                 \
        const int64_t vectors = (width + LANES_##compute - 1) / LANES_##compute;                                       \
        p.dense = (const T *)p.dense + col;                                                                            \
        p.out = (T *)p.out + col;                                                                                      \
        EACH(v, MOST_VECTORS) if (vectors == v + 1) strip_##compute(&p, first, end, width - LANES_##compute, v + 1);   \
    }

#ifdef __AVX2__
#define BEST_ONE_COLUMN_f32 one_column_in_tiles
#else
#define BEST_ONE_COLUMN_f32 one_column_f32
#endif
#define BEST_ONE_COLUMN_f64 one_column_f64

#define PRODUCTS(compute, T)                                                                                           \
    ONE_COLUMN(compute, T)                                                                                             \
    FEW_COLUMNS(compute, T)                                                                                            \
    STRIPS(compute, T)                                                                                                 \
    static void multiply_##compute(const nde_sparse_product *shared, int64_t first, int64_t end)                       \
    {                                                                                                                  \
        const nde_sparse_product p = *shared;                                                                          \
        const int64_t widest = MOST_VECTORS * LANES_##compute;                                                         \
        if (p.n == 1)                                                                                                  \
            p.wide ? BEST_ONE_COLUMN_##compute(&p, first, end, true)                                                   \
                   : BEST_ONE_COLUMN_##compute(&p, first, end, false);                                                 \
        else if (p.n <= LANES_##compute)                                                                               \
            p.wide ? few_columns_##compute(&p, first, end, true) : few_columns_##compute(&p, first, end, false);       \
        else                                                                                                           \
            for (int64_t col = 0; col < p.n; col += widest) {                                                          \
                int64_t from = nde_lesser(col, p.n - LANES_##compute);                                                 \
                any_strip_##compute(shared, first, end, from, nde_lesser(widest, p.n - from));                         \
            }                                                                                                          \
    }

PRODUCTS(f32, float)
PRODUCTS(f64, double)

const nde_sparse_loops NDE_FOR_THIS_ISA(nde_sparse_loops) = {
    .of = {[NDE_FLOAT32] = multiply_f32, [NDE_FLOAT64] = multiply_f64},
};
