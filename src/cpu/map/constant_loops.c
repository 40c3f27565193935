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

#ifdef __AVX2__
/* With the divisor's reciprocal, one correction gives the rounded quotient (Brisebarre, Muller and Raina, 2004), in
 * half the time of a division. Nothing may leave the normal range, so the exponent's top bits must be 01 or 10. */
NDE_STEP_LOOP_HEAD(divide_by_reciprocal)
{
    enum { AT_ONCE = 32, QUARTER_OF_EXPONENTS = 1 << 29 };
    const float by = *(const float *)b;
    int64_t at = 0;
    if (count >= 2 * AT_ONCE && fabsf(by) > 0x1p-60F && fabsf(by) < 0x1p60F) {
        const __m256 divisor = _mm256_set1_ps(by), reciprocal = _mm256_set1_ps(1 / by);
        for (; at + AT_ONCE <= count; at += AT_ONCE) {
            __m256i suits = _mm256_set1_epi32(-1);
#pragma GCC unroll 4
            for (int64_t i = at; i < at + AT_ONCE; i += 8) {
                const __m256 x = _mm256_loadu_ps((const float *)a + i), q = x * reciprocal;
                suits &= _mm256_add_epi32((__m256i)x, _mm256_set1_epi32(QUARTER_OF_EXPONENTS));
                _mm256_storeu_ps((float *)out + i, _mm256_fmadd_ps(_mm256_fnmadd_ps(q, divisor, x), reciprocal, q));
            }
            if (!_mm256_testc_si256(suits, _mm256_set1_epi32(2 * QUARTER_OF_EXPONENTS)))
                break;
        }
    }
    if (at < count)
        divide_float32((float *)out + at, (const float *)a + at, b, NULL, count - at);
}
#define divide_float32 divide_by_reciprocal
#endif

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

enum { ROUNDS = 10, AT_ONCE = 4 };

NDE_INLINE __m256i low_words(__m256i a, __m256i b)
{
    return (__m256i)_mm256_shuffle_ps((__m256)a, (__m256)b, 0x88);
}

NDE_INLINE __m256i high_words(__m256i a, __m256i b)
{
    return (__m256i)_mm256_shuffle_ps((__m256)a, (__m256)b, 0xdd);
}

/* 2 * AT_ONCE vectors of pairs, with a word in every lane, so that all stay in registers. Gathering the products swaps
 * the middle two of each four lanes, and each round crosses over, so words 2 and 3 simply stay in that order. */
NDE_INLINE void philox_of_pairs(__m256i *bits, const __m256i *positions, __m256i (*keys)[2], const __m256i *factors)
{
    enum { GROUPS = AT_ONCE / 2 };
    __m256i x[GROUPS][4] = {0};
#pragma GCC unroll 2
    for (int g = 0; g < GROUPS; g++) {
        __m256i blocks[2];
        for (int i = 0; i < 2; i++)
            blocks[i] = _mm256_srli_epi64(_mm256_unpacklo_epi64(_mm256_loadu_si256(positions + 4 * g + 2 * i),
                                                                _mm256_loadu_si256(positions + 4 * g + 2 * i + 1)),
                                          1);
        x[g][0] = low_words(blocks[0], blocks[1]);
        x[g][1] = high_words(blocks[0], blocks[1]);
    }
#pragma GCC unroll 20
    for (int turn = 0; turn < ROUNDS * GROUPS; turn++) {
        __m256i *words = x[turn % GROUPS], evens[2], odds[2], rest[2];
#pragma GCC unroll 2
        for (int i = 0; i < 2; i++) {
            evens[i] = _mm256_mul_epu32(words[2 * i], factors[i]);
            odds[i] = _mm256_mul_epu32(_mm256_srli_epi64(words[2 * i], 32), factors[i]);
            rest[i] = words[2 * i + 1] ^ keys[turn / GROUPS][i];
            __asm__("" : "+x"(rest[i])); /* keeps it out of the chain of products */
        }
#pragma GCC unroll 2
        for (int i = 0; i < 2; i++) {
            words[2 * i] = high_words(evens[!i], odds[!i]) ^ rest[i];
            words[2 * i + 1] = low_words(evens[!i], odds[!i]);
        }
    }
#pragma GCC unroll 2
    for (int g = 0; g < GROUPS; g++, bits += 4) {
        const __m256i early = _mm256_unpacklo_epi32(x[g][0], x[g][1]), late = _mm256_unpackhi_epi32(x[g][0], x[g][1]);
        const __m256i even = _mm256_unpacklo_epi32(x[g][2], x[g][3]), odd = _mm256_unpackhi_epi32(x[g][2], x[g][3]);
        _mm256_storeu_si256(bits, _mm256_unpacklo_epi64(early, even));
        _mm256_storeu_si256(bits + 1, _mm256_alignr_epi8(odd, early, 8));
        _mm256_storeu_si256(bits + 2, _mm256_blend_epi32(late, even, 0xcc));
        _mm256_storeu_si256(bits + 3, _mm256_unpackhi_epi64(late, odd));
    }
}

NDE_STEP_LOOP_HEAD(philox)
{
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
        if (left >= 2 * AT_ONCE && are_pairs(positions, 2 * AT_ONCE)) {
            philox_of_pairs(bits, positions, keys, (const __m256i[]){first_factor, second_factor});
            positions += 2 * AT_ONCE;
            bits += 2 * AT_ONCE;
            left -= 2 * AT_ONCE;
            continue;
        }
        __m256i x[AT_ONCE][4] = {0};
#pragma GCC unroll 4
        for (int v = 0; v < AT_ONCE; v++) {
            x[v][0] = _mm256_srli_epi64(_mm256_loadu_si256(positions + v), 1);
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
            const __m256i is_odd = -(_mm256_loadu_si256(positions + v) & 1);
            _mm256_storeu_si256(bits + v, _mm256_blendv_epi8(low, high, is_odd));
        }
        positions += AT_ONCE;
        bits += AT_ONCE;
        left -= AT_ONCE;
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
