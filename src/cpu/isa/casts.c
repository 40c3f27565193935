/* A loop for each pair of dtypes. */
#include "cpu/isa/isa.h"

#include "kernel/casts.h"

/* A macro cannot expand inside itself, so the inner list waits for a second scan, which RESCAN gives it. */
#define NOTHING()
#define DTYPES_AGAIN() NDE_FOR_DTYPES
#define RESCAN(...) __VA_ARGS__
#define FOR_TARGETS(constant, dtype, type, compute, X) DTYPES_AGAIN NOTHING()()(X, constant, dtype, type, compute)
#define FOR_PAIRS(X) RESCAN(NDE_FOR_DTYPES(FOR_TARGETS, X))

#define LOOP(to_constant, to, to_type, to_compute, from_constant, from, from_type, compute)                            \
    NDE_STEP_LOOP(from##_to_##to, to_type, nde_##to##_from_##compute(nde_widen_##from(NDE_ITEM(from_type, a))))
FOR_PAIRS(LOOP)

#ifdef __F16C__
NDE_STEP_LOOP_HEAD(widen_float16)
{
    for (int64_t i = 0; i < count / 8; i++)
        _mm256_storeu_ps((float *)out + 8 * i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)a + i)));
}

NDE_STEP_LOOP_HEAD(narrow_to_float16)
{
    for (int64_t i = 0; i < count / 8; i++)
        _mm_storeu_si128((__m128i *)out + i,
                         _mm256_cvtps_ph(_mm256_loadu_ps((const float *)a + 8 * i), _MM_FROUND_TO_NEAREST_INT));
}

#define IN_HARDWARE(from, to, otherwise)                                                                               \
    ((from) == NDE_FLOAT16 && (to) == NDE_FLOAT32   ? widen_float16                                                    \
     : (from) == NDE_FLOAT32 && (to) == NDE_FLOAT16 ? narrow_to_float16                                                \
                                                    : (otherwise))
#else
#define IN_HARDWARE(from, to, otherwise) otherwise
#endif

/* Forms of casts.h's conversions that the compiler can vectorise, or does so better. */
NDE_INLINE int32_t clamped(float x, float lowest, float highest)
{
    x = lowest == 0 || x == x ? x : 0;
    x = x > lowest ? x : lowest;
    return (int32_t)(x < highest ? x : highest);
}

/* Each half goes into the digits of a float, and only their sum rounds. */
NDE_INLINE double float_of_halves(uint64_t x)
{
    double low = nde_f64_of_bits((x & UINT32_MAX) | nde_bits_of_f64(0x1p52));
    double high = nde_f64_of_bits(x >> 32 ^ nde_bits_of_f64(0x1p84 + 0x1p63));
    return high - (0x1p84 + 0x1p63 + 0x1p52) + low;
}

NDE_STEP_LOOP(clamp_to_int8, int8_t, clamped(NDE_ITEM(float, a), INT8_MIN, INT8_MAX))
NDE_STEP_LOOP(clamp_to_uint8, uint8_t, clamped(NDE_ITEM(float, a), 0, UINT8_MAX))
NDE_STEP_LOOP(clamp_to_int16, int16_t, clamped(NDE_ITEM(float, a), INT16_MIN, INT16_MAX))
NDE_STEP_LOOP(clamp_to_uint16, uint16_t, clamped(NDE_ITEM(float, a), 0, UINT16_MAX))
NDE_STEP_LOOP(join_halves, double, float_of_halves(NDE_ITEM(uint64_t, a)))

#define OWN_OR(from, to, otherwise)                                                                                    \
    ((from) == NDE_FLOAT32 && (to) == NDE_INT8     ? clamp_to_int8                                                     \
     : (from) == NDE_FLOAT32 && (to) == NDE_UINT8  ? clamp_to_uint8                                                    \
     : (from) == NDE_FLOAT32 && (to) == NDE_INT16  ? clamp_to_int16                                                    \
     : (from) == NDE_FLOAT32 && (to) == NDE_UINT16 ? clamp_to_uint16                                                   \
     : (from) == NDE_INT64 && (to) == NDE_FLOAT64  ? join_halves                                                       \
                                                   : IN_HARDWARE(from, to, otherwise))

#define ENTRY(to_constant, to, to_type, to_compute, from_constant, from, from_type, compute)                           \
    [from_constant][to_constant] = OWN_OR(from_constant, to_constant, from##_to_##to),

const nde_cast_loops NDE_FOR_THIS_ISA(nde_cast_loops) = {{FOR_PAIRS(ENTRY)}};
