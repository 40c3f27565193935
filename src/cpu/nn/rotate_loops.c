/* One row of rotary embedding. Nothing is fused, so the bits are those of the formula. */
#include "cpu/nn/rotate.h"
#include "cpu/simd/vectors.h"

/* Given a subtraction beside an addition, gcc 12 fuses both with their products, whatever -ffp-contract says. */
static const float signs_f32[] = {-1, 1, -1, 1, -1, 1, -1, 1};
static const double signs_f64[] = {-1, 1, -1, 1};

#define ROTATIONS(compute, T)                                                                                          \
    static void halves_##compute(void *restrict to, const void *restrict from, const void *restrict cosines,           \
                                 const void *restrict sines, int64_t pairs)                                            \
    {                                                                                                                  \
        const T *x = from, *c = cosines, *s = sines;                                                                   \
        T *out = to;                                                                                                   \
        int64_t i = 0;                                                                                                 \
        for (; i + LANES_##compute <= pairs; i += LANES_##compute) {                                                   \
            const vector_##compute a = load_##compute(x + i), b = load_##compute(x + pairs + i);                       \
            const vector_##compute cosine = load_##compute(c + i), sine = load_##compute(s + i);                       \
            store_##compute(out + i, a * cosine - b * sine);                                                           \
            store_##compute(out + pairs + i, b * cosine + a * sine);                                                   \
        }                                                                                                              \
        for (; i < pairs; i++) {                                                                                       \
            out[i] = x[i] * c[i] - x[pairs + i] * s[i];                                                                \
            out[pairs + i] = x[pairs + i] * c[i] + x[i] * s[i];                                                        \
            NDE_STAY_SCALAR();                                                                                         \
        }                                                                                                              \
    }                                                                                                                  \
    static void interleaved_##compute(void *restrict to, const void *restrict from, const void *restrict cosines,      \
                                      const void *restrict sines, int64_t pairs)                                       \
    {                                                                                                                  \
        const T *x = from, *c = cosines, *s = sines;                                                                   \
        T *out = to;                                                                                                   \
        int64_t i = 0;                                                                                                 \
        for (; i + LANES_##compute <= 2 * pairs; i += LANES_##compute) {                                               \
            const vector_##compute own = load_##compute(x + i);                                                        \
            vector_##compute other, cosine, sine;                                                                      \
            _Pragma("GCC unroll 8") for (int lane = 0; lane < LANES_##compute; lane++)                                 \
            {                                                                                                          \
                other[lane] = own[lane ^ 1];                                                                           \
                cosine[lane] = c[i / 2 + lane / 2];                                                                    \
                sine[lane] = s[i / 2 + lane / 2];                                                                      \
            }                                                                                                          \
            store_##compute(out + i, own * cosine + other * (sine * load_##compute(signs_##compute)));                 \
        }                                                                                                              \
        NDE_ROLLED for (; i < 2 * pairs; i++)                                                                          \
        {                                                                                                              \
            out[i] = x[i] * c[i / 2] + x[i ^ 1] * (s[i / 2] * signs_##compute[i & 1]);                                 \
            NDE_STAY_SCALAR();                                                                                         \
        }                                                                                                              \
    }

ROTATIONS(f32, float)
ROTATIONS(f64, double)

const nde_rotate_loops NDE_FOR_THIS_ISA(nde_rotate_loops) = {.halves = {halves_f32, halves_f64},
                                                             .interleaved = {interleaved_f32, interleaved_f64}};
