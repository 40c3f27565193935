/* Steps that are much cheaper when their second input is a single value. They give the bits of scalar.h. */
#include "backend/scalar.h"
#include "base/integers.h"
#include "cpu/map/loops.h"
#include "cpu/simd/isa.h"
#include "cpu/simd/tiles.h"

__attribute__((noinline)) static void run_general(nde_step_kind kind, nde_dtype dtype, char *out, const char *a,
                                                  const void *b, int64_t count)
{
    enum { TILE = 256 };
    const int64_t size = nde_itemsize(dtype);
    nde_scalar constant = {0}, tile[TILE];
    memcpy(&constant, b, (size_t)size);
    nde_spread_constant((char *)tile, constant, size, nde_lesser(TILE, count));
    for (int64_t at = 0; at < count; at += TILE)
        NDE_FOR_THIS_ISA(nde_step_loops)
            .arithmetic[kind][dtype](out + at * size, a + at * size, tile, NULL, nde_lesser(TILE, count - at));
}

#define GENERAL(kind, constant) run_general(kind, constant, out, a, b, count)
#define EACH_ELEMENT for (uint64_t i = 0; i < ((uint64_t)count & ~(uint64_t)(NDE_LANES - 1)); i++)

/* Which of two NaNs comes out depends on the order that the compiler chose for the general loop. */
#define ARITHMETIC(constant, dtype, T, compute, step, kind)                                                            \
    NDE_STEP_LOOP_HEAD(step##_##dtype)                                                                                 \
    {                                                                                                                  \
        const T by = *(const T *)b;                                                                                    \
        if (by != by)                                                                                                  \
            GENERAL(kind, constant);                                                                                   \
        else                                                                                                           \
            _Pragma("GCC unroll 2") EACH_ELEMENT((T *)out)[i] = nde_##step##_##compute(NDE_ITEM(T, a), by);            \
    }
#define FOR_ARITHMETIC(X)                                                                                              \
    NDE_FOR_FLOATS(X, add, NDE_STEP_ADD)                                                                               \
    NDE_FOR_FLOATS(X, subtract, NDE_STEP_SUBTRACT)                                                                     \
    NDE_FOR_FLOATS(X, multiply, NDE_STEP_MULTIPLY)                                                                     \
    NDE_FOR_FLOATS(X, divide, NDE_STEP_DIVIDE)

FOR_ARITHMETIC(ARITHMETIC)

/* Beside a number, a NaN needs no test of its own. */
#define YIELDS(kind, x, by) ((kind) == NDE_STEP_MINIMUM ? (x) >= (by) : (x) <= (by))
#define EXTREME(constant, dtype, T, compute, step, kind)                                                               \
    NDE_STEP_LOOP_HEAD(step##_##dtype)                                                                                 \
    {                                                                                                                  \
        const T by = *(const T *)b, *x = a;                                                                            \
        T *to = out;                                                                                                   \
        if (by != by)                                                                                                  \
            GENERAL(kind, constant);                                                                                   \
        else                                                                                                           \
            EACH_ELEMENT to[i] = YIELDS(kind, x[i], by) ? by : x[i];                                                   \
    }
#define FOR_EXTREMES(X) NDE_FOR_FLOATS(X, minimum, NDE_STEP_MINIMUM) NDE_FOR_FLOATS(X, maximum, NDE_STEP_MAXIMUM)

FOR_EXTREMES(EXTREME)

/* ---- Division as a multiplication (Granlund and Montgomery, 1994) ---- */

__extension__ typedef unsigned __int128 uint128;

#define RECIPROCAL(bits, Word, Double)                                                                                 \
    typedef struct reciprocal_##bits {                                                                                 \
        Word factor;                                                                                                   \
        int shift;                                                                                                     \
    } reciprocal_##bits;                                                                                               \
    static reciprocal_##bits reciprocal_of_##bits(Word divisor)                                                        \
    {                                                                                                                  \
        int shift = 63 - __builtin_clzll(divisor - 1);                                                                 \
        return (reciprocal_##bits){(Word)(((((Double)2 << shift) - divisor) << (bits)) / divisor + 1), shift};         \
    }                                                                                                                  \
    NDE_INLINE Word quotient_##bits(Word a, reciprocal_##bits r)                                                       \
    {                                                                                                                  \
        Word high = (Word)((Double)a * r.factor >> (bits));                                                            \
        return (Word)((Word)(high + ((Word)(a - high) >> 1)) >> (r.shift & ((bits)-1)));                               \
    }

RECIPROCAL(16, uint16_t, uint32_t)
RECIPROCAL(32, uint32_t, uint64_t)
RECIPROCAL(64, uint64_t, uint128)

/* A signed number's size has a bit to spare, which lets the factor alone round correctly.
 * A negative number's floor is the complement of its complement's. */
#define SIGNED_RECIPROCAL(bits, Word, Double)                                                                          \
    static reciprocal_##bits signed_reciprocal_of_##bits(Word divisor)                                                 \
    {                                                                                                                  \
        int shift = 63 - __builtin_clzll(divisor - 1);                                                                 \
        return (reciprocal_##bits){(Word)((((Double)1 << ((bits) + shift)) - 1) / divisor + 1), shift};                \
    }                                                                                                                  \
    NDE_INLINE Word signed_quotient_##bits(Word a, reciprocal_##bits r)                                                \
    {                                                                                                                  \
        Word sign = (Word)((int##bits##_t)a >> ((bits)-1)),                                                            \
             high = (Word)((Double)(Word)(a ^ sign) * r.factor >> (bits));                                             \
        return (Word)(high >> (r.shift & ((bits)-1))) ^ sign;                                                          \
    }

SIGNED_RECIPROCAL(16, uint16_t, uint32_t)
SIGNED_RECIPROCAL(32, uint32_t, uint64_t)
SIGNED_RECIPROCAL(64, uint64_t, uint128)

#define HAS_SPARE_BIT(T) ((T)-1 < 1 || sizeof(T) == 1)

/* The compiler would widen, multiply and narrow again. False where there is no such loop. */
NDE_INLINE bool divide_int32(NDE_UNUSED int32_t *out, NDE_UNUSED const int32_t *a, NDE_UNUSED int64_t count,
                             NDE_UNUSED uint32_t factor, NDE_UNUSED int shift, NDE_UNUSED int32_t remainder_by)
{
#ifdef __AVX2__
    const __m256i by = _mm256_set1_epi64x(factor), shifts = _mm256_set1_epi32(shift);
    for (int64_t i = 0; i < count; i += 8) {
        const __m256i x = _mm256_loadu_si256((const __m256i *)(a + i)), sign = _mm256_srai_epi32(x, 31),
                      size = x ^ sign;
        const __m256i evens = _mm256_mul_epu32(size, by), odds = _mm256_mul_epu32(_mm256_shuffle_epi32(size, 0xf5), by);
        __m256i q = _mm256_srlv_epi32(_mm256_blend_epi32(_mm256_shuffle_epi32(evens, 0xf5), odds, 0xaa), shifts) ^ sign;
        if (remainder_by)
            q = _mm256_sub_epi32(x, _mm256_mullo_epi32(q, _mm256_set1_epi32(remainder_by)));
        _mm256_storeu_si256((__m256i *)(out + i), q);
    }
    return true;
#else
    return false;
#endif
}

#define DIVISION(step, kind, constant, dtype, T, bits, of_quotient)                                                    \
    NDE_STEP_LOOP_HEAD(step##_##dtype)                                                                                 \
    {                                                                                                                  \
        if (*(const T *)b < 2) {                                                                                       \
            GENERAL(kind, constant);                                                                                   \
            return;                                                                                                    \
        }                                                                                                              \
        const uint##bits##_t divisor = (uint##bits##_t) * (const T *)b;                                                \
        const reciprocal_##bits r =                                                                                    \
            HAS_SPARE_BIT(T) ? signed_reciprocal_of_##bits(divisor) : reciprocal_of_##bits(divisor);                   \
        if ((constant) == NDE_INT32 && divide_int32(out, a, count, (uint32_t)r.factor, r.shift,                        \
                                                    (kind) == NDE_STEP_REMAINDER ? (int32_t)divisor : 0))              \
            return;                                                                                                    \
        EACH_ELEMENT                                                                                                   \
        {                                                                                                              \
            uint##bits##_t x = (uint##bits##_t)NDE_ITEM(T, a);                                                         \
            uint##bits##_t q = HAS_SPARE_BIT(T) ? signed_quotient_##bits(x, r) : quotient_##bits(x, r);                \
            ((T *)out)[i] = (T)(of_quotient);                                                                          \
        }                                                                                                              \
    }

#define SHIFT(step, kind, constant, dtype, T, shifted)                                                                 \
    NDE_STEP_LOOP_HEAD(step##_##dtype)                                                                                 \
    {                                                                                                                  \
        if ((uint64_t) * (const T *)b >= 8 * sizeof(T)) {                                                              \
            GENERAL(kind, constant);                                                                                   \
            return;                                                                                                    \
        }                                                                                                              \
        const int by = (int)(*(const T *)b & (8 * sizeof(T) - 1));                                                     \
        EACH_ELEMENT((T *)out)[i] = (T)(shifted);                                                                      \
    }

/* X(constant, dtype, type, the bits that it is divided in) */
#define FOR_INTEGERS(X)                                                                                                \
    X(NDE_INT8, int8, int8_t, 16)                                                                                      \
    X(NDE_UINT8, uint8, uint8_t, 16)                                                                                   \
    X(NDE_INT16, int16, int16_t, 16)                                                                                   \
    X(NDE_UINT16, uint16, uint16_t, 16)                                                                                \
    X(NDE_INT32, int32, int32_t, 32)                                                                                   \
    X(NDE_UINT32, uint32, uint32_t, 32)                                                                                \
    X(NDE_INT64, int64, int64_t, 64)                                                                                   \
    X(NDE_UINT64, uint64, uint64_t, 64)

#define LOOPS(constant, dtype, T, bits)                                                                                \
    DIVISION(floor_divide, NDE_STEP_FLOOR_DIVIDE, constant, dtype, T, bits, q)                                         \
    DIVISION(remainder, NDE_STEP_REMAINDER, constant, dtype, T, bits, x - 1U * q * divisor)                            \
    SHIFT(shift_left, NDE_STEP_SHIFT_LEFT, constant, dtype, T, (uint##bits##_t)NDE_ITEM(T, a) << by)                   \
    SHIFT(shift_right, NDE_STEP_SHIFT_RIGHT, constant, dtype, T, NDE_ITEM(T, a) >> by)

FOR_INTEGERS(LOOPS)

NDE_STEP_LOOP_HEAD(multiply_high)
{
    const uint64_t factor = *(const uint64_t *)b;
    EACH_ELEMENT((uint64_t *)out)[i] = (uint64_t)((uint128)NDE_ITEM(uint64_t, a) * factor >> 64);
}

/* ---- Philox. Each word is the low half of a 64-bit lane, which is all that the multiplication reads. ---- */

#ifdef __AVX2__
/* Whether each two positions are the halves of one block. */
NDE_INLINE bool are_pairs(const __m256i *positions, int n_vectors)
{
    __m256i wrong = {0};
    for (int v = 0; v < n_vectors; v += 2) {
        const __m256i first = _mm256_loadu_si256(positions + v), second = _mm256_loadu_si256(positions + v + 1);
        const __m256i evens = _mm256_unpacklo_epi64(first, second), odds = _mm256_unpackhi_epi64(first, second);
        wrong |= (evens & 1) | ((evens | 1) ^ odds);
    }
    return _mm256_testz_si256(wrong, wrong);
}

NDE_STEP_LOOP_HEAD(philox)
{
    enum { ROUNDS = 10, AT_ONCE = 4 };
    const uint64_t key = *(const uint64_t *)b;
    const __m256i first_factor = _mm256_set1_epi64x(0xd2511f53), second_factor = _mm256_set1_epi64x(0xcd9e8d57);
    __m256i keys[ROUNDS][2];
    for (uint32_t round = 0; round < ROUNDS; round++) {
        keys[round][0] = _mm256_set1_epi32((int)((uint32_t)key + round * 0x9e3779b9U));
        keys[round][1] = _mm256_set1_epi32((int)((uint32_t)(key >> 32) + round * 0xbb67ae85U));
    }
    const __m256i *positions = a;
    __m256i *bits = out;
    for (int64_t left = count / 4; left > 0;) {
        const bool paired = left >= 2 * AT_ONCE && are_pairs(positions, 2 * AT_ONCE);
        __m256i x[AT_ONCE][4] = {0};
#pragma GCC unroll 4
        for (int v = 0; v < AT_ONCE; v++) {
            x[v][0] = _mm256_srli_epi64(paired ? _mm256_unpacklo_epi64(_mm256_loadu_si256(positions + 2 * v),
                                                                       _mm256_loadu_si256(positions + 2 * v + 1))
                                               : _mm256_loadu_si256(positions + v),
                                        1);
            x[v][1] = _mm256_srli_epi64(x[v][0], 32);
        }
#pragma GCC unroll 40
        for (int turn = 0; turn < ROUNDS * AT_ONCE; turn++) {
            __m256i *words = x[turn % AT_ONCE];
            __m256i first = _mm256_mul_epu32(words[0], first_factor);
            __m256i second = turn < AT_ONCE ? words[2] : _mm256_mul_epu32(words[2], second_factor);
            words[0] = _mm256_srli_epi64(second, 32) ^ words[1] ^ keys[turn / AT_ONCE][0];
            words[2] = _mm256_srli_epi64(first, 32) ^ words[3] ^ keys[turn / AT_ONCE][1];
            words[1] = second;
            words[3] = first;
        }
#pragma GCC unroll 4
        for (int v = 0; v < AT_ONCE; v++) {
            const __m256i low = _mm256_blend_epi32(x[v][0], _mm256_slli_epi64(x[v][1], 32), 0xaa);
            const __m256i high = _mm256_blend_epi32(x[v][2], _mm256_slli_epi64(x[v][3], 32), 0xaa);
            if (paired) {
                _mm256_storeu_si256(bits + 2 * v, _mm256_unpacklo_epi64(low, high));
                _mm256_storeu_si256(bits + 2 * v + 1, _mm256_unpackhi_epi64(low, high));
            } else {
                const __m256i is_odd = -(_mm256_loadu_si256(positions + v) & 1);
                _mm256_storeu_si256(bits + v, _mm256_blendv_epi8(low, high, is_odd));
            }
        }
        const int done = paired ? 2 * AT_ONCE : AT_ONCE;
        positions += done;
        bits += done;
        left -= done;
    }
}
#endif

#define ENTRY(constant, dtype, T, compute, step, kind) [kind][constant] = step##_##dtype,
#define ENTRIES(constant, dtype, T, bits)                                                                              \
    [NDE_STEP_FLOOR_DIVIDE][constant] = floor_divide_##dtype, [NDE_STEP_REMAINDER][constant] = remainder_##dtype,      \
    [NDE_STEP_SHIFT_LEFT][constant] = shift_left_##dtype, [NDE_STEP_SHIFT_RIGHT][constant] = shift_right_##dtype,

const nde_constant_loops NDE_FOR_THIS_ISA(nde_constant_loops) = {{[NDE_STEP_MULTIPLY_HIGH][NDE_UINT64] = multiply_high,
#ifdef __AVX2__
                                                                  [NDE_STEP_PHILOX][NDE_UINT64] = philox,
#endif
                                                                  FOR_ARITHMETIC(ENTRY) FOR_EXTREMES(ENTRY)
                                                                      FOR_INTEGERS(ENTRIES)}};
