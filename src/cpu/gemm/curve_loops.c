/* These are within 3e-7 times |x|, which is less than a layer's sum has lost to rounding. The
 * operators of the same names also keep the last bits of the tail, and take twice as long. */
#include "cpu/gemm/curves.h"

#include "cpu/simd/powers_of_two.h"

#include <string.h>

typedef int32_t lanes_i32 __attribute__((vector_size(NDE_VECTOR_BYTES)));

enum { UNIT = 2 * LANES_f32 };

/* max(x, 0) less t Phi(-t), for t = |x|. The fit is of the logarithm of Phi(-t). */
NDE_INLINE void gelu(vector_f32 *x)
{
    static const float fit[] = {-0x1.d46490p-22F, 0x1.21bf22p-17F, -0x1.155ac2p-15F,
                                -0x1.0e7eb4p-11F, 0x1.ef3e4ap-8F,  -0x1.b0bb80p-5F,
                                -0x1.d62108p-2F,  -0x1.26af70p+0F, -1};
    vector_f32 t[NDE_ABREAST], tail[NDE_ABREAST];
    NDE_EACH_ABREAST(i) t[i] = (vector_f32)((lanes_i32)x[i] & INT32_MAX);
    NDE_EACH_ABREAST(i) t[i] = (vector_f32)((lanes_i32)t[i] & (t[i] < 9));
    polynomials(tail, t, fit, 9);
    powers_of_two(tail);
    NDE_EACH_ABREAST(i) x[i] = multiply_add_f32(-t[i], tail[i], (vector_f32)((lanes_i32)x[i] & ~(x[i] < 0)));
}

/* x / (1 + 2^power). Where that power is too large, the result is 0, for -infinity too. */
NDE_INLINE void gate(vector_f32 *x, vector_f32 *power)
{
    const vector_f32 most = spread_f32(100);
    NDE_EACH_ABREAST(i) x[i] = (vector_f32)((lanes_i32)x[i] & ~(power[i] > most));
    NDE_EACH_ABREAST(i) power[i] = clip_f32(power[i], -most, most);
    powers_of_two(power);
    NDE_EACH_ABREAST(i) x[i] /= 1 + power[i];
}

NDE_INLINE void apply_to_units(float *first, float *second, nde_curve curve)
{
    const float linear = (float)(-NDE_LOG2_E * NDE_GELU_LINEAR), cubic = (float)(-NDE_LOG2_E * NDE_GELU_CUBIC);
    vector_f32 x[NDE_ABREAST], power[NDE_ABREAST];
    NDE_EACH_ABREAST(i) x[i] = load_f32((i < 2 ? first : second) + i % 2 * LANES_f32);
    NDE_EACH_ABREAST(i)
    power[i] = x[i] * (curve == NDE_SILU ? spread_f32(-NDE_LOG2_E)
                                         : multiply_add_f32(x[i] * x[i], spread_f32(cubic), spread_f32(linear)));
    if (curve == NDE_GELU)
        gelu(x);
    else
        gate(x, power);
    NDE_EACH_ABREAST(i) store_f32((i < 2 ? first : second) + i % 2 * LANES_f32, x[i]);
}

typedef void (*units_loop)(float *first, float *second, int64_t count);

/* Short rows go in pairs, and a long one as its two halves. A unit may be paired with itself. */
NDE_ONE_COPY static void apply_to_rows(units_loop loop, float *x, int64_t rows, int64_t cols, int64_t stride)
{
    if (stride == cols) {
        cols *= rows;
        rows = 1;
    }
    const int64_t units = cols / UNIT, whole = units * UNIT;
    const size_t rest = (size_t)(cols - whole) * sizeof *x;
    for (; rows > 0; rows -= 2, x += 2 * stride) {
        float *other = rows > 1 ? x + stride : x, ends[2][UNIT] = {0};
        if (rows > 1)
            loop(x, other, units);
        else
            loop(x, x + units / 2 * UNIT, units / 2);
        if (rows == 1 && units % 2)
            loop(x + whole - UNIT, x + whole - UNIT, 1);
        if (rest) {
            loop(memcpy(ends[0], x + whole, rest), memcpy(ends[1], other + whole, rest), 1);
            memcpy(x + whole, ends[0], rest);
            memcpy(other + whole, ends[1], rest);
        }
        if (rows <= 2)
            break;
    }
}

#define CURVE_LOOP(name, curve)                                                                                        \
    static void name##_units(float *first, float *second, int64_t count)                                               \
    {                                                                                                                  \
        NDE_ROLLED for (int64_t i = 0; i < count * UNIT; i += UNIT) apply_to_units(first + i, second + i, curve);      \
    }                                                                                                                  \
    static void name##_rows(float *x, int64_t rows, int64_t cols, int64_t stride)                                      \
    {                                                                                                                  \
        apply_to_rows(name##_units, x, rows, cols, stride);                                                            \
    }

CURVE_LOOP(silu, NDE_SILU)
CURVE_LOOP(gelu, NDE_GELU)
CURVE_LOOP(gelu_tanh, NDE_GELU_TANH)

const nde_curve_loops NDE_FOR_THIS_ISA(nde_curve_loops) = {
    {[NDE_SILU] = silu_rows, [NDE_GELU] = gelu_rows, [NDE_GELU_TANH] = gelu_tanh_rows}};
