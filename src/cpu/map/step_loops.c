/* A loop for each arithmetic step and dtype. */
#define NDE_STEP_UNROLLING _Pragma("GCC unroll 2")

#include "backend/scalar.h"
#include "cpu/map/arithmetic.h"
#include "cpu/map/erf.h"
#include "cpu/map/grouped_math.h"
#include "cpu/map/loops.h"
#include "cpu/simd/vectors.h"

#define LOOP_UNARY(constant, dtype, type, compute, step)                                                               \
    NDE_STEP_LOOP(step##_##dtype, type, nde_##step##_##compute(NDE_ITEM(type, a)))
#define LOOP_BINARY(constant, dtype, type, compute, step)                                                              \
    NDE_STEP_LOOP(step##_##dtype, type, nde_##step##_##compute(NDE_ITEM(type, a), NDE_ITEM(type, b)))
#define LOOP_TEST(constant, dtype, type, compute, step)                                                                \
    NDE_STEP_LOOP(step##_##dtype, uint8_t, nde_##step##_##compute(NDE_ITEM(type, a), NDE_ITEM(type, b)))

#define LOOP_SLOW LOOP_UNARY
#define LOOP_SLOW2 LOOP_BINARY

/* glibc's libmvec, which -lm brings in, has all of these from 2.35. The names are the vector ABI's. */
#if defined(__x86_64__) && defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 35)
#ifdef __AVX2__
#define VECTOR_NAME_f32(arguments, function) "_ZGVdN8" arguments "_" #function "f"
#define VECTOR_NAME_f64(arguments, function) "_ZGVdN4" arguments "_" #function
#else
#define VECTOR_NAME_f32(arguments, function) "_ZGVbN4" arguments "_" #function "f"
#define VECTOR_NAME_f64(arguments, function) "_ZGVbN2" arguments "_" #function
#endif

/* libmvec takes a negative base one element at a time. To a whole power, it differs from its size only in sign. */
#define SIGNED_POWER(compute, T, whole_from)                                                                           \
    NDE_INLINE vector_##compute signed_power_##compute(vector_##compute (*power)(vector_##compute, vector_##compute),  \
                                                       vector_##compute x, vector_##compute y)                         \
    {                                                                                                                  \
        typedef __typeof__(x < y) mask;                                                                                \
        const mask sign = (mask)spread_##compute((T)-0.0);                                                             \
        const vector_##compute size = (vector_##compute)((mask)y & ~sign), half = size * (T)0.5;                       \
        const mask turns = (x < 0) & (size < (whole_from)) & (size + (whole_from) - (whole_from) == size) & sign;      \
        const mask is_odd = half + (whole_from) - (whole_from) != half;                                                \
        return (vector_##compute)((mask)power((vector_##compute)((mask)x ^ turns), y) ^ (turns & is_odd));             \
    }
SIGNED_POWER(f32, float, 0x1p23F)
SIGNED_POWER(f64, double, 0x1p52)

#define CALL_pow(compute, function, a, b) signed_power_##compute(function, a, b)
#define CALL_atan2(compute, function, a, b) function(a, b)
#define CALL_hypot CALL_atan2

#define VECTOR_LOOP(name, type, compute, vector_i)                                                                     \
    NDE_STEP_LOOP_HEAD(name)                                                                                           \
    {                                                                                                                  \
        for (size_t i = 0; i < (size_t)count * sizeof(type) / NDE_VECTOR_BYTES; i++)                                   \
            ((vector_##compute *)out)[i] = vector_i;                                                                   \
    }
#define LOOP_MATH(constant, dtype, type, compute, step)                                                                \
    vector_##compute libmvec_##step##_##dtype(vector_##compute) __asm__(VECTOR_NAME_##compute("v", step));             \
    VECTOR_LOOP(step##_##dtype, type, compute, libmvec_##step##_##dtype(NDE_ITEM(vector_##compute, a)))
#define LOOP_MATH2(constant, dtype, type, compute, step)                                                               \
    vector_##compute libmvec_##step##_##dtype(vector_##compute,                                                        \
                                              vector_##compute) __asm__(VECTOR_NAME_##compute("vv", step));            \
    VECTOR_LOOP(                                                                                                       \
        step##_##dtype, type, compute,                                                                                 \
        CALL_##step(compute, libmvec_##step##_##dtype, NDE_ITEM(vector_##compute, a), NDE_ITEM(vector_##compute, b)))
#else
#define LOOP_MATH LOOP_UNARY
#define LOOP_MATH2 LOOP_BINARY
#endif

#define DEFINE_LOOPS(kind, step, form, dtypes) NDE_FOR_##dtypes(LOOP_##form, step)
NDE_FOR_STEPS(DEFINE_LOOPS)

/* Both sides are loaded before the choice, so that it becomes a blend and not a branch. */
#define WHERE_LOOP(bits)                                                                                               \
    NDE_INLINE uint##bits##_t choose_##bits(uint8_t condition, uint##bits##_t if_true, uint##bits##_t if_false)        \
    {                                                                                                                  \
        return condition ? if_true : if_false;                                                                         \
    }                                                                                                                  \
    NDE_STEP_LOOP(where_##bits, uint##bits##_t,                                                                        \
                  choose_##bits(NDE_ITEM(uint8_t, a), NDE_ITEM(uint##bits##_t, b), NDE_ITEM(uint##bits##_t, c)))

WHERE_LOOP(8)
WHERE_LOOP(16)
WHERE_LOOP(32)
WHERE_LOOP(64)

#ifdef __AVX2__
/* Where no result can overflow or be subnormal, a shorter formula gives the same bits. */
#define TAME_LOOP(name, tame, general)                                                                                 \
    NDE_STEP_LOOP(name##_anywhere, float, general(NDE_ITEM(float, a)))                                                 \
    NDE_STEP_LOOP_HEAD(name)                                                                                           \
    {                                                                                                                  \
        int64_t at = 0;                                                                                                \
        for (; at + TAME_GROUP <= count && are_tame((const float *)a + at); at += TAME_GROUP)                          \
            tame((float *)out + at, (const float *)a + at, GROUP);                                                     \
        name##_anywhere((float *)out + at, (const float *)a + at, NULL, NULL, count - at);                             \
    }
#else
#define TAME_LOOP(name, tame, general) NDE_STEP_LOOP(name, float, general(NDE_ITEM(float, a)))
#endif

TAME_LOOP(own_exp, exp_group, exp_of)
TAME_LOOP(own_sigmoid, sigmoid_group, sigmoid_of)
NDE_STEP_LOOP(own_erf, float, erf_of(NDE_ITEM(float, a)))

#ifdef __AVX2__
/* Runs a statement on n vectors from `at`, in whole groups and then one at a time. */
#define GROUPED_LOOP(name, statement)                                                                                  \
    NDE_STEP_LOOP_HEAD(name)                                                                                           \
    {                                                                                                                  \
        int64_t at = 0;                                                                                                \
        for (const int n = GROUP; at + TAME_GROUP <= count; at += TAME_GROUP)                                          \
            statement;                                                                                                 \
        for (const int n = 1; at < count; at += LANES_f32)                                                             \
            statement;                                                                                                 \
    }

NDE_INLINE void log_anywhere(float *out, const float *x, int n)
{
    log_group(out, x, n);
    vector_f32 any = is_irregular(load_f32(x));
    for (int v = 1; v < n; v++)
        any = _mm256_or_ps(any, is_irregular(LOADED(x)));
    for (int v = 0; __builtin_expect(_mm256_movemask_ps(any), 0) && v < n; v++)
        for (int lanes = _mm256_movemask_ps(is_irregular(LOADED(x))); lanes; lanes &= lanes - 1) {
            const int i = v * LANES_f32 + __builtin_ctz((unsigned)lanes);
            out[i] = logf(x[i]);
        }
}

GROUPED_LOOP(own_tanh, tanh_group((float *)out + at, (const float *)a + at, n))
GROUPED_LOOP(own_log, log_anywhere((float *)out + at, (const float *)a + at, n))
GROUPED_LOOP(own_box_muller, box_muller_group((float *)out + at, (const float *)a + at, (const float *)b + at, n))
#else
NDE_STEP_LOOP(own_tanh, float, tanh_of(NDE_ITEM(float, a)))
#define own_log log_float32
#define own_box_muller box_muller_float32
#endif

#ifdef __AVX2__
#define ORDERED_LOOPS(compute, T)                                                                                      \
    NDE_VECTOR_LOOP(ordered_add_##compute, compute, T,                                                                 \
                    add_##compute(NDE_VECTOR(compute, T, a), NDE_VECTOR(compute, T, b)))                               \
    NDE_VECTOR_LOOP(ordered_multiply_##compute, compute, T,                                                            \
                    multiply_##compute(NDE_VECTOR(compute, T, a), NDE_VECTOR(compute, T, b)))
ORDERED_LOOPS(f32, float)
ORDERED_LOOPS(f64, double)
#define ORDERED_OR(step, constant, otherwise)                                                                          \
    ((constant) == NDE_FLOAT32 ? ordered_##step##_f32 : (constant) == NDE_FLOAT64 ? ordered_##step##_f64 : (otherwise))
#else
#define ORDERED_OR(step, constant, otherwise) otherwise
#endif

/* The compiler does not narrow these from 64 bits by itself. */
#define NARROW_LOOPS(dtype, T, U, is_signed)                                                                           \
    NDE_STEP_LOOP(own_abs_##dtype, T,                                                                                  \
                  !(is_signed) || NDE_ITEM(T, a) > (T)(0U - NDE_ITEM(U, a)) ? NDE_ITEM(T, a)                           \
                                                                            : (T)(0U - NDE_ITEM(U, a)))                \
    NDE_STEP_LOOP(own_shift_left_##dtype, T, shift_left_32(NDE_ITEM(U, a), NDE_ITEM(U, b)))                            \
    NDE_STEP_LOOP(own_shift_right_##dtype, T, shift_right_32((uint32_t)NDE_ITEM(T, a), NDE_ITEM(U, b), is_signed))

NDE_INLINE uint32_t shift_left_32(uint32_t a, uint32_t by)
{
    return by < 32 ? a << (by & 31) : 0;
}

NDE_INLINE uint32_t shift_right_32(uint32_t a, uint32_t by, bool is_signed)
{
    return is_signed ? (uint32_t)((int32_t)a >> (by < 31 ? by : 31)) : by < 32 ? a >> (by & 31) : 0;
}

NARROW_LOOPS(int8, int8_t, uint8_t, true)
NARROW_LOOPS(int16, int16_t, uint16_t, true)
NARROW_LOOPS(int32, int32_t, uint32_t, true)
NARROW_LOOPS(uint8, uint8_t, uint8_t, false)
NARROW_LOOPS(uint16, uint16_t, uint16_t, false)
NARROW_LOOPS(uint32, uint32_t, uint32_t, false)

#define NARROW_OR(step, constant, otherwise)                                                                           \
    ((constant) == NDE_INT8     ? own_##step##_int8                                                                    \
     : (constant) == NDE_INT16  ? own_##step##_int16                                                                   \
     : (constant) == NDE_INT32  ? own_##step##_int32                                                                   \
     : (constant) == NDE_UINT8  ? own_##step##_uint8                                                                   \
     : (constant) == NDE_UINT16 ? own_##step##_uint16                                                                  \
     : (constant) == NDE_UINT32 ? own_##step##_uint32                                                                  \
                                : (otherwise))
#define OWN_OR(kind, constant, otherwise)                                                                              \
    ((constant) == NDE_FLOAT32 && (kind) == NDE_STEP_EXP          ? own_exp                                            \
     : (constant) == NDE_FLOAT32 && (kind) == NDE_STEP_TANH       ? own_tanh                                           \
     : (constant) == NDE_FLOAT32 && (kind) == NDE_STEP_ERF        ? own_erf                                            \
     : (constant) == NDE_FLOAT32 && (kind) == NDE_STEP_LOG        ? own_log                                            \
     : (constant) == NDE_FLOAT32 && (kind) == NDE_STEP_BOX_MULLER ? own_box_muller                                     \
     : (kind) == NDE_STEP_SIGMOID                                 ? own_sigmoid                                        \
     : (kind) == NDE_STEP_ADD                                     ? ORDERED_OR(add, constant, otherwise)               \
     : (kind) == NDE_STEP_MULTIPLY                                ? ORDERED_OR(multiply, constant, otherwise)          \
     : (kind) == NDE_STEP_ABS                                     ? NARROW_OR(abs, constant, otherwise)                \
     : (kind) == NDE_STEP_SHIFT_LEFT                              ? NARROW_OR(shift_left, constant, otherwise)         \
     : (kind) == NDE_STEP_SHIFT_RIGHT                             ? NARROW_OR(shift_right, constant, otherwise)        \
                                                                  : (otherwise))

/* Left to itself, the compiler ends each loop over every second element with a vector's worth of scalar moves. */
#ifdef __AVX2__
#define PART_LOOP(name, T, part)                                                                                       \
    NDE_STEP_LOOP_HEAD(name)                                                                                           \
    {                                                                                                                  \
        for (size_t i = 0; i < (size_t)count * sizeof(T) / sizeof(float); i += 8) {                                    \
            const __m256 early = _mm256_loadu_ps((const float *)a + 2 * i);                                            \
            const __m256 late = _mm256_loadu_ps((const float *)a + 2 * i + 8);                                         \
            const __m256 mixed =                                                                                       \
                _mm256_shuffle_ps(early, late, sizeof(T) == 4 ? ((part) ? 0xdd : 0x88) : ((part) ? 0xee : 0x44));      \
            _mm256_storeu_pd((double *)out + i / 2, _mm256_permute4x64_pd(_mm256_castps_pd(mixed), 0xd8));             \
        }                                                                                                              \
    }
#else
#define PART_LOOP(name, T, part) NDE_STEP_LOOP(name, T, ((const T *)a)[2 * i + (part)])
#endif

#define PART_LOOPS(dtype, T)                                                                                           \
    PART_LOOP(real_##dtype, T, 0)                                                                                      \
    PART_LOOP(imag_##dtype, T, 1)                                                                                      \
    NDE_STEP_LOOP_HEAD(join_##dtype)                                                                                   \
    {                                                                                                                  \
        const uint64_t end = (uint64_t)count & ~(uint64_t)(NDE_LANES - 1);                                             \
        for (uint64_t i = 0; i < end; i++) {                                                                           \
            ((T *)out)[2 * i] = NDE_ITEM(T, a);                                                                        \
            ((T *)out)[2 * i + 1] = NDE_ITEM(T, b);                                                                    \
        }                                                                                                              \
    }
PART_LOOPS(complex64, float)
PART_LOOPS(complex128, double)

/* Sums of complex numbers are those of twice as many reals. */
#define TWICE_LOOP(name, real_loop)                                                                                    \
    NDE_STEP_LOOP_HEAD(name)                                                                                           \
    {                                                                                                                  \
        (real_loop)(out, a, b, c, 2 * count);                                                                          \
    }
TWICE_LOOP(add_complex64, ORDERED_OR(add, NDE_FLOAT32, add_float32))
TWICE_LOOP(add_complex128, ORDERED_OR(add, NDE_FLOAT64, add_float64))
TWICE_LOOP(subtract_complex64, subtract_float32)
TWICE_LOOP(subtract_complex128, subtract_float64)

#define ENTRY(constant, dtype, type, compute, kind, step) [kind][constant] = OWN_OR(kind, constant, step##_##dtype),
#define ENTRIES(kind, step, form, dtypes) NDE_FOR_##dtypes(ENTRY, kind, step)

const nde_step_loops NDE_FOR_THIS_ISA(nde_step_loops) = {
    .arithmetic = {[NDE_STEP_REAL] = {[NDE_COMPLEX64] = real_complex64, [NDE_COMPLEX128] = real_complex128},
                   [NDE_STEP_IMAG] = {[NDE_COMPLEX64] = imag_complex64, [NDE_COMPLEX128] = imag_complex128},
                   [NDE_STEP_COMPLEX] = {[NDE_FLOAT32] = join_complex64, [NDE_FLOAT64] = join_complex128},
                   [NDE_STEP_ADD][NDE_COMPLEX64] = add_complex64,
                   [NDE_STEP_ADD][NDE_COMPLEX128] = add_complex128,
                   [NDE_STEP_SUBTRACT][NDE_COMPLEX64] = subtract_complex64,
                   [NDE_STEP_SUBTRACT][NDE_COMPLEX128] = subtract_complex128,
                   NDE_FOR_STEPS(ENTRIES)},
    .where = {[1] = where_8, [2] = where_16, [4] = where_32, [8] = where_64},
};
