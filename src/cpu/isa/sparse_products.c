/* Rows of a CSR matrix times a dense one. A strip of a result's row stays in registers for all of its entries. */
#include "base/integers.h"
#include "cpu/isa/vectors.h"

#include <string.h>

enum { MOST_VECTORS = 8, ENTRIES_AHEAD = 8 };

#define EACH(i, end) _Pragma("GCC unroll 8") for (int i = 0; i < (end); i++)

NDE_INLINE int64_t column_of(const void *columns, int64_t i, bool wide)
{
    return wide ? ((const int64_t *)columns)[i] : ((const int32_t *)columns)[i];
}

/* The first `count` elements, and then zeros. */
#ifdef __AVX2__
#define LOAD_SOME(compute, x, count)                                                                                   \
    (vector_##compute)                                                                                                 \
        _mm256_maskload_ps((const float *)(x), _mm256_cmpgt_epi32(_mm256_set1_epi32((int)((count) * sizeof *(x) / 4)), \
                                                                  _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)))
#else
#define LOAD_SOME(compute, x, count) load_some_##compute(x, count)
#endif

#define PRODUCTS(compute, T)                                                                                           \
    NDE_INLINE vector_##compute load_some_##compute(const T *x, int64_t count)                                         \
    {                                                                                                                  \
        vector_##compute v = {0};                                                                                      \
        EACH(lane, LANES_##compute) v[lane] = lane < count ? x[lane] : 0;                                              \
        return v;                                                                                                      \
    }                                                                                                                  \
    NDE_INLINE void one_column_##compute(const nde_sparse_product *p, int64_t first, int64_t end, bool wide)           \
    {                                                                                                                  \
        const T *values = p->values, *dense = p->dense;                                                                \
        for (int64_t row = first; row < end; row++) {                                                                  \
            int64_t i = p->starts[row], stop = p->starts[row + 1];                                                     \
            T sums[4] = {0};                                                                                           \
            for (; i + 4 <= stop; i += 4)                                                                              \
                EACH(k, 4) sums[k] += values[i + k] * dense[column_of(p->columns, i + k, wide)];                       \
            for (; i < stop; i++)                                                                                      \
                sums[0] += values[i] * dense[column_of(p->columns, i, wide)];                                          \
            ((T *)p->out)[row] = (sums[0] + sums[2]) + (sums[1] + sums[3]);                                            \
        }                                                                                                              \
    }                                                                                                                  \
    NDE_INLINE void few_columns_##compute(const nde_sparse_product *p, int64_t first, int64_t end, bool wide)          \
    {                                                                                                                  \
        const T *values = p->values, *dense = p->dense;                                                                \
        const int64_t n = p->n;                                                                                        \
        for (int64_t row = first; row < end; row++) {                                                                  \
            int64_t i = p->starts[row], stop = p->starts[row + 1];                                                     \
            vector_##compute sums[2] = {0};                                                                            \
            for (; i < stop; i++) {                                                                                    \
                vector_##compute sum = multiply_add_##compute(                                                         \
                    spread_##compute(values[i]), LOAD_SOME(compute, dense + column_of(p->columns, i, wide) * n, n),    \
                    sums[0]);                                                                                          \
                sums[0] = sums[1];                                                                                     \
                sums[1] = sum;                                                                                         \
            }                                                                                                          \
            vector_##compute sum = sums[0] + sums[1];                                                                  \
            /* What passes the row's end is covered by the next rows. */                                               \
            if ((end - row) * n >= LANES_##compute)                                                                    \
                store_##compute((T *)p->out + row * n, sum);                                                           \
            else                                                                                                       \
                memcpy((T *)p->out + row * n, (vector_##compute[]){sum}, (size_t)n * sizeof(T));                       \
        }                                                                                                              \
    }                                                                                                                  \
    /* The last vector is moved back to end with the strip. */                                                         \
    NDE_INLINE void strip_##compute(const nde_sparse_product *p, int64_t first, int64_t end, int64_t col,              \
                                    int64_t width, int vectors)                                                        \
    {                                                                                                                  \
        const T *values = p->values, *dense = (const T *)p->dense + col;                                               \
        const int64_t n = p->n, last = width - LANES_##compute, last_entry = p->last_entry;                            \
        for (int64_t row = first; row < end; row++) {                                                                  \
            vector_##compute sums[MOST_VECTORS];                                                                       \
            EACH(v, vectors) sums[v] = spread_##compute(0);                                                            \
            for (int64_t i = p->starts[row], stop = p->starts[row + 1]; i < stop; i++) {                               \
                const T *from = dense + column_of(p->columns, i, p->wide) * n;                                         \
                const T *later =                                                                                       \
                    dense + column_of(p->columns, nde_lesser(i + ENTRIES_AHEAD, last_entry), p->wide) * n;             \
                EACH(line, (vectors * NDE_VECTOR_BYTES + NDE_CACHE_LINE - 1) / NDE_CACHE_LINE)                         \
                nde_fetch(later, line *NDE_CACHE_LINE);                                                                \
                EACH(v, vectors)                                                                                       \
                sums[v] = multiply_add_##compute(                                                                      \
                    spread_##compute(values[i]),                                                                       \
                    load_##compute(from + (v < vectors - 1 ? v * LANES_##compute : last)), sums[v]);                   \
            }                                                                                                          \
            EACH(v, vectors)                                                                                           \
            store_##compute((T *)p->out + row * n + col + (v < vectors - 1 ? v * LANES_##compute : last), sums[v]);    \
        }                                                                                                              \
    }                                                                                                                  \
    static void any_strip_##compute(const nde_sparse_product *shared, int64_t first, int64_t end, int64_t col,         \
                                    int64_t width)                                                                     \
    {                                                                                                                  \
        const nde_sparse_product p = *shared;                                                                          \
        const int64_t vectors = (width + LANES_##compute - 1) / LANES_##compute;                                       \
        EACH(v, MOST_VECTORS) if (vectors == v + 1) strip_##compute(&p, first, end, col, width, v + 1);                \
    }                                                                                                                  \
    static void multiply_##compute(const nde_sparse_product *shared, int64_t first, int64_t end)                       \
    {                                                                                                                  \
        const nde_sparse_product p = *shared;                                                                          \
        const int64_t widest = MOST_VECTORS * LANES_##compute;                                                         \
        if (p.n == 1)                                                                                                  \
            p.wide ? one_column_##compute(&p, first, end, true) : one_column_##compute(&p, first, end, false);         \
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
