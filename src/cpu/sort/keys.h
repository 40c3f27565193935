/* Sort keys: signed integers in the order of the elements, 64 bits wide for the 8-byte dtypes and otherwise 32.
 * Only a float's key loses anything: both zeros have one key, and so have all NaNs.
 * nde_lost_of_float32 and its like are 0 for an element that its key gives back. */
#ifndef NDE_CPU_SORT_KEYS_H
#define NDE_CPU_SORT_KEYS_H

#include "backend/dtype.h"
#include "cpu/sort/loops.h"

/* X(constant, name, type of an element's bits, type of its key). Bools are as uint8. */
#define NDE_FOR_KEYS(X)                                                                                                \
    X(NDE_INT8, int8, int8_t, int32_t)                                                                                 \
    X(NDE_UINT8, uint8, uint8_t, int32_t)                                                                              \
    X(NDE_INT16, int16, int16_t, int32_t)                                                                              \
    X(NDE_UINT16, uint16, uint16_t, int32_t)                                                                           \
    X(NDE_INT32, int32, int32_t, int32_t)                                                                              \
    X(NDE_UINT32, uint32, int32_t, int32_t)                                                                            \
    X(NDE_FLOAT32, float32, int32_t, int32_t)                                                                          \
    X(NDE_INT64, int64, int64_t, int64_t)                                                                              \
    X(NDE_UINT64, uint64, int64_t, int64_t)                                                                            \
    X(NDE_FLOAT64, float64, int64_t, int64_t)

#define NDE_INTEGER_KEY(name, K, flipped)                                                                              \
    static inline K nde_key_of_##name(K bits)                                                                          \
    {                                                                                                                  \
        return bits ^ (flipped);                                                                                       \
    }                                                                                                                  \
    static inline K nde_##name##_of_key(K key)                                                                         \
    {                                                                                                                  \
        return key ^ (flipped);                                                                                        \
    }                                                                                                                  \
    static inline K nde_lost_of_##name(K bits)                                                                         \
    {                                                                                                                  \
        return bits & 0;                                                                                               \
    }

#define NDE_FLOAT_KEY(name, K, sign, infinity, nan)                                                                    \
    static inline K nde_key_of_##name(K bits)                                                                          \
    {                                                                                                                  \
        K size = bits & ~(sign), number = bits < 0 ? -size : size;                                                     \
        return size > (infinity) ? (nan) : number;                                                                     \
    }                                                                                                                  \
    static inline K nde_##name##_of_key(K key)                                                                         \
    {                                                                                                                  \
        return key < 0 ? (K)((uint64_t)(sign) - (uint64_t)key) : key;                                                  \
    }                                                                                                                  \
    static inline K nde_lost_of_##name(K bits)                                                                         \
    {                                                                                                                  \
        return ((bits & ~(sign)) > (infinity) ? bits ^ (nan) : 0) | (bits == (sign) ? -1 : 0);                         \
    }

#define NDE_NAN_KEY_32 INT32_C(0x7fc00000)
#define NDE_NAN_KEY_64 INT64_C(0x7ff8000000000000)

NDE_INTEGER_KEY(int8, int32_t, 0)
NDE_INTEGER_KEY(uint8, int32_t, 0)
NDE_INTEGER_KEY(int16, int32_t, 0)
NDE_INTEGER_KEY(uint16, int32_t, 0)
NDE_INTEGER_KEY(int32, int32_t, 0)
NDE_INTEGER_KEY(uint32, int32_t, INT32_MIN)
NDE_INTEGER_KEY(int64, int64_t, 0)
NDE_INTEGER_KEY(uint64, int64_t, INT64_MIN)
NDE_FLOAT_KEY(float32, int32_t, INT32_MIN, INT32_C(0x7f800000), NDE_NAN_KEY_32)
NDE_FLOAT_KEY(float64, int64_t, INT64_MIN, INT64_C(0x7ff0000000000000), NDE_NAN_KEY_64)

#define NDE_KEY_CASE(constant, name, T, K)                                                                             \
    case constant:                                                                                                     \
        return nde_key_of_##name(((const T *)x)[i]);

static inline int64_t nde_key_of_element(const void *x, int64_t i, nde_dtype dtype)
{
    switch (dtype) {
        NDE_FOR_KEYS(NDE_KEY_CASE)
    default:
        return 0;
    }
}

static inline int64_t nde_load_key(const void *keys, int64_t i, bool wide)
{
    return wide ? ((const int64_t *)keys)[i] : ((const int32_t *)keys)[i];
}

static inline void nde_store_key(void *keys, int64_t i, bool wide, int64_t key)
{
    if (wide)
        ((int64_t *)keys)[i] = key;
    else
        ((int32_t *)keys)[i] = (int32_t)key;
}

static inline int64_t nde_key_size(bool wide)
{
    return wide ? 8 : 4;
}

#endif
