/* Dot products of a few rows with many columns. It would take about as long to pack the many as to use them, so
 * these read them once, where they lie, while the few stay in the cache. */
#include "base/integers.h"
#include "cpu/gemm/loops.h"
#include "cpu/simd/vectors.h"

#define EACH(i, end) _Pragma("GCC unroll 8") for (int i = 0; i < (end); i++)

/* A tile has twelve sums, which with its operands fill the registers. */
enum { DOT_MANY = 4, DOT_FEW = 3 };

/* In bytes. Short columns keep restarting the processor's own fetching, so one row fetches them as they lie. */
enum { LONGEST_IN_RUN = 4096, RUN_AHEAD = 1024 };

typedef int32_t mask_f32 __attribute__((vector_size(NDE_VECTOR_BYTES)));
typedef int64_t mask_f64 __attribute__((vector_size(NDE_VECTOR_BYTES)));

/* totals[i] is the sum of the lanes of v[i]. */
#ifdef __AVX2__
NDE_INLINE void four_totals_f32(float *totals, const vector_f32 *v)
{
    __m256 pairs = _mm256_hadd_ps(_mm256_hadd_ps(v[0], v[1]), _mm256_hadd_ps(v[2], v[3]));
    _mm_storeu_ps(totals, _mm256_castps256_ps128(pairs) + _mm256_extractf128_ps(pairs, 1));
}
#else
NDE_INLINE void four_totals_f32(float *totals, const vector_f32 *v)
{
    EACH(i, 4) totals[i] = (v[i][0] + v[i][1]) + (v[i][2] + v[i][3]);
}
#endif

NDE_INLINE void four_totals_f64(double *totals, const vector_f64 *v)
{
    EACH(i, 4) totals[i] = sum_of_lanes(v[i]);
}

#define DOT_PRODUCTS(compute, T, suffix)                                                                               \
    NDE_INLINE vector_##compute add_product_##compute(vector_##compute sum, vector_##compute a, vector_##compute b)    \
    {                                                                                                                  \
        NDE_ADD_PRODUCT(suffix, sum, a, b);                                                                            \
        return sum;                                                                                                    \
    }                                                                                                                  \
    /* The last vector is moved back to end with the rows, and the lanes that were used already are cleared. */        \
    NDE_INLINE void dot_tile_##compute(T totals[][DOT_MANY], const T *const *many, const T *few, int64_t few_stride,   \
                                       int n_few, int64_t k, const T *later, bool is_one_run, mask_##compute tail)     \
    {                                                                                                                  \
        vector_##compute sums[DOT_FEW][DOT_MANY], x[DOT_FEW];                                                          \
        const int64_t last = k - LANES_##compute;                                                                      \
        EACH(j, n_few) EACH(i, DOT_MANY) sums[j][i] = (vector_##compute){0};                                           \
        for (int64_t p = 0; p < last; p += LANES_##compute) {                                                          \
            if (n_few > 1)                                                                                             \
                nde_fetch(later, p *(int64_t)sizeof(T));                                                               \
            else if (is_one_run)                                                                                       \
                EACH(i, 2) nde_fetch(later, p *DOT_MANY *(int64_t)sizeof(T) + i * NDE_CACHE_LINE + RUN_AHEAD);         \
            EACH(j, n_few) x[j] = load_##compute(few + j * few_stride + p);                                            \
            EACH(i, DOT_MANY)                                                                                          \
            {                                                                                                          \
                vector_##compute y = load_##compute(many[i] + p);                                                      \
                EACH(j, n_few) sums[j][i] = add_product_##compute(sums[j][i], x[j], y);                                \
            }                                                                                                          \
        }                                                                                                              \
        EACH(j, n_few) x[j] = (vector_##compute)((mask_##compute)load_##compute(few + j * few_stride + last) & tail);  \
        EACH(i, DOT_MANY)                                                                                              \
        {                                                                                                              \
            vector_##compute y = (vector_##compute)((mask_##compute)load_##compute(many[i] + last) & tail);            \
            EACH(j, n_few) sums[j][i] = add_product_##compute(sums[j][i], x[j], y);                                    \
        }                                                                                                              \
        EACH(j, n_few) four_totals_##compute(totals[j], sums[j]);                                                      \
    }                                                                                                                  \
    /* With only one result, the sums that hide an addition's latency are those of neighbouring vectors. */            \
    static T one_dot_##compute(const T *a, const T *b, int64_t k)                                                      \
    {                                                                                                                  \
        vector_##compute sums[DOT_MANY] = {0};                                                                         \
        int64_t p = 0;                                                                                                 \
        for (; p + DOT_MANY * LANES_##compute <= k; p += DOT_MANY * LANES_##compute)                                   \
            EACH(i, DOT_MANY)                                                                                          \
        sums[i] = add_product_##compute(sums[i], load_##compute(a + p + i * LANES_##compute),                          \
                                        load_##compute(b + p + i * LANES_##compute));                                  \
        const vector_##compute sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);                                        \
        T total = 0;                                                                                                   \
        EACH(lane, LANES_##compute) total += sum[lane];                                                                \
        for (; p < k; p++) {                                                                                           \
            total += a[p] * b[p];                                                                                      \
            NDE_STAY_SCALAR();                                                                                         \
        }                                                                                                              \
        return total;                                                                                                  \
    }                                                                                                                  \
    static void dots_##compute(const nde_panel *c, const nde_panel *a, const nde_panel *b, int64_t m, int64_t n,       \
                               int64_t k)                                                                              \
    {                                                                                                                  \
        if (m == 1 && n == 1) {                                                                                        \
            *(T *)c->data = one_dot_##compute((const T *)a->data, (const T *)b->data, k);                              \
            return;                                                                                                    \
        }                                                                                                              \
        mask_##compute tail;                                                                                           \
        EACH(lane, LANES_##compute) tail[lane] = lane >= LANES_##compute - 1 - (k - 1) % LANES_##compute ? -1 : 0;     \
        const int64_t few_stride = a->row_stride, many_stride = b->col_stride;                                         \
        for (int64_t col = 0; col < n; col += DOT_MANY) {                                                              \
            const T *many[DOT_MANY];                                                                                   \
            EACH(i, DOT_MANY) many[i] = (const T *)b->data + nde_lesser(col + i, n - 1) * many_stride;                 \
            for (int64_t row = 0, next = col + DOT_MANY, count; row < m; row += count, next++) {                       \
                /* Each tile fetches one of the next columns. */                                                       \
                const int64_t ahead = nde_lesser(next, nde_lesser(col + 2 * DOT_MANY, n) - 1);                         \
                const T *few = (const T *)a->data + row * few_stride,                                                  \
                        *later = (const T *)b->data + ahead * many_stride;                                             \
                T totals[DOT_FEW][DOT_MANY];                                                                           \
                count = m - row == DOT_FEW + 1 ? DOT_FEW - 1 : nde_lesser(m - row, DOT_FEW);                           \
                EACH(j, DOT_FEW)                                                                                       \
                if (count == j + 1)                                                                                    \
                    dot_tile_##compute(totals, many, few, few_stride, j + 1, k, later,                                 \
                                       many_stride == k && k * sizeof(T) <= LONGEST_IN_RUN, tail);                     \
                T *out = (T *)c->data + row * c->row_stride + col * c->col_stride;                                     \
                NDE_ROLLED for (int64_t j = 0; j < count; j++) EACH(i, DOT_MANY) if (col + i < n)                      \
                    out[j * c->row_stride + i * c->col_stride] = totals[j][i];                                         \
            }                                                                                                          \
        }                                                                                                              \
    }

DOT_PRODUCTS(f32, float, "ps")
DOT_PRODUCTS(f64, double, "pd")

const nde_dot_loops NDE_FOR_THIS_ISA(nde_dot_loops) = {.of = {[NDE_FLOAT32] = dots_f32, [NDE_FLOAT64] = dots_f64}};
