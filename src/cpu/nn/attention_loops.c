#include "cpu/nn/attention_loops.h"

#include "cpu/simd/exponential.h"
#include "cpu/simd/powers_of_two.h"

#define EACH(i, end) _Pragma("GCC unroll 8") for (int i = 0; i < (end); i++)

enum { GROUP = NDE_LANES / LANES_f32, AT_ONCE = NDE_ABREAST / GROUP };

typedef int32_t mask __attribute__((vector_size(NDE_VECTOR_BYTES)));

NDE_INLINE vector_f32 chosen(mask condition, vector_f32 yes, vector_f32 no)
{
    return (vector_f32)(((mask)yes & condition) | ((mask)no & ~condition));
}

/* Passes over a NaN in x, whose weight then spoils the total. */
NDE_INLINE vector_f32 larger_of(vector_f32 x, vector_f32 so_far)
{
#ifdef __AVX2__
    return _mm256_max_ps(x, so_far);
#else
    return chosen(x > so_far, x, so_far);
#endif
}

/* e^x for x of at most 0. What would be subnormal is 0, since that is slow to multiply and adds nothing. */
NDE_INLINE vector_f32 weight_of(vector_f32 x)
{
    const vector_f32 least = spread_f32(-86);
#ifdef __AVX2__
    const vector_f32 power = _mm256_or_ps(tame_exp(x), _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
#else
    vector_f32 power = chosen(x < least, least, x);
    EACH(lane, LANES_f32) power[lane] = exp_of(power[lane]);
#endif
    return (vector_f32)((mask)power & ~(x < least));
}

/* A query that has seen nothing yet must not take -infinity from itself. */
NDE_INLINE vector_f32 shift_for(vector_f32 largest)
{
    return chosen(largest == -INFINITY, (vector_f32){0}, largest);
}

/* As weight_of, for a group of queries and AT_ONCE keys. */
NDE_INLINE void weigh_abreast(float *row, int64_t stride, const vector_f32 *shift, vector_f32 *total)
{
    vector_f32 x[NDE_ABREAST];
    NDE_EACH_ABREAST(i)
    x[i] = (load_f32(row + i / GROUP * stride + i % GROUP * LANES_f32) - shift[i % GROUP]) * NDE_LOG2_E;
    NDE_EACH_ABREAST(i) x[i] = larger_of(spread_f32(-127), x[i]);
    powers_of_two(x);
    NDE_EACH_ABREAST(i) total[i % GROUP] += x[i];
    NDE_EACH_ABREAST(i) store_f32(row + i / GROUP * stride + i % GROUP * LANES_f32, x[i]);
}

NDE_INLINE bool is_any(mask x)
{
#ifdef __AVX2__
    return _mm256_movemask_ps((__m256)x);
#else
    return x[0] | x[1] | x[2] | x[3];
#endif
}

static void weigh_columns(float *scores, int64_t keys, int64_t queries, nde_running_softmax so_far, float *sums,
                          int64_t depth)
{
    for (int64_t q = 0; q < queries; q += NDE_LANES) {
        vector_f32 largest[GROUP], shift[GROUP], factor[GROUP], total[GROUP];
        EACH(v, GROUP) largest[v] = load_f32(so_far.largest + q + v * LANES_f32);
        _Pragma("GCC unroll 2") for (const float *seen = scores + q; seen < scores + keys * queries; seen += queries)
            EACH(v, GROUP) largest[v] = larger_of(load_f32(seen + v * LANES_f32), largest[v]);
        EACH(v, GROUP)
        {
            shift[v] = shift_for(largest[v]);
            factor[v] = weight_of(load_f32(so_far.largest + q + v * LANES_f32) - shift[v]);
            total[v] = load_f32(so_far.total + q + v * LANES_f32) * factor[v];
            store_f32(so_far.largest + q + v * LANES_f32, largest[v]);
        }
        float *row = scores + q;
        for (int64_t left = keys; left >= AT_ONCE; left -= AT_ONCE, row += AT_ONCE * queries)
            weigh_abreast(row, queries, shift, total);
        for (; row < scores + keys * queries; row += queries) {
            EACH(v, GROUP)
            {
                const vector_f32 weight = weight_of(load_f32(row + v * LANES_f32) - shift[v]);
                total[v] += weight;
                store_f32(row + v * LANES_f32, weight);
            }
        }
        EACH(v, GROUP) store_f32(so_far.total + q + v * LANES_f32, total[v]);
        mask has_risen = {0};
        EACH(v, GROUP) has_risen |= factor[v] != 1;
        for (row = sums + q; is_any(has_risen) && row < sums + depth * queries; row += queries)
            EACH(v, GROUP) store_f32(row + v * LANES_f32, load_f32(row + v * LANES_f32) * factor[v]);
    }
}

static float weigh_row(float *scores, int64_t keys, nde_running_softmax so_far)
{
    vector_f32 lanes = spread_f32(*so_far.largest), total = {0};
    for (int64_t i = 0; i < keys; i += LANES_f32)
        lanes = larger_of(load_f32(scores + i), lanes);
    float largest = lanes[0];
    EACH(lane, LANES_f32) largest = lanes[lane] > largest ? lanes[lane] : largest;
    const vector_f32 shift = shift_for(spread_f32(largest));
    for (int64_t i = 0; i < keys; i += LANES_f32) {
        const vector_f32 weight = weight_of(load_f32(scores + i) - shift);
        total += weight;
        store_f32(scores + i, weight);
    }
    const float factor = weight_of(*so_far.largest - shift)[0];
    *so_far.largest = largest;
    *so_far.total *= factor;
    EACH(lane, LANES_f32) *so_far.total += total[lane];
    return factor;
}

static void hide(float *scores, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        scores[i] = -INFINITY;
}

static void scale(float *x, int64_t count, float factor)
{
    for (int64_t i = 0; i < count; i++)
        x[i] *= factor;
}

static void add_to_each(float *x, float number, int64_t count)
{
    NDE_ROLLED for (int64_t i = 0; i < count; i++) x[i] += number;
}

static void add(float *x, const float *more, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES_f32)
        store_f32(x + i, load_f32(x + i) + load_f32(more + i));
}

const nde_attention_loops NDE_FOR_THIS_ISA(nde_attention_loops) = {weigh_columns, weigh_row,   hide,
                                                                   scale,         add_to_each, add};
