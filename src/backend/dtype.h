/* Facts about dtypes, and single values of any of them. */
#ifndef NDE_BACKEND_DTYPE_H
#define NDE_BACKEND_DTYPE_H

#include <ndengine/types.h>

/* X(constant, name in casts.h, C type, compute type, what the list was given...) */
/* clang-format off */
#define NDE_FOR_FLOATS(X, ...)                        \
    X(NDE_FLOAT32, float32, float, f32, __VA_ARGS__)  \
    X(NDE_FLOAT64, float64, double, f64, __VA_ARGS__)
#define NDE_FOR_INTEGERS(X, ...)                      \
    X(NDE_INT8, int8, int8_t, i64, __VA_ARGS__)       \
    X(NDE_INT16, int16, int16_t, i64, __VA_ARGS__)    \
    X(NDE_INT32, int32, int32_t, i64, __VA_ARGS__)    \
    X(NDE_INT64, int64, int64_t, i64, __VA_ARGS__)    \
    X(NDE_UINT8, uint8, uint8_t, u64, __VA_ARGS__)    \
    X(NDE_UINT16, uint16, uint16_t, u64, __VA_ARGS__) \
    X(NDE_UINT32, uint32, uint32_t, u64, __VA_ARGS__) \
    X(NDE_UINT64, uint64, uint64_t, u64, __VA_ARGS__)
#define NDE_FOR_FLOAT32(X, ...) X(NDE_FLOAT32, float32, float, f32, __VA_ARGS__)
#define NDE_FOR_UINT64(X, ...) X(NDE_UINT64, uint64, uint64_t, u64, __VA_ARGS__)
#define NDE_FOR_NUMBERS(X, ...) NDE_FOR_FLOATS(X, __VA_ARGS__) NDE_FOR_INTEGERS(X, __VA_ARGS__)
#define NDE_FOR_DTYPES(X, ...)                            \
    NDE_FOR_NUMBERS(X, __VA_ARGS__)                       \
    X(NDE_BOOL, boolean, uint8_t, u64, __VA_ARGS__)       \
    X(NDE_FLOAT16, float16, uint16_t, f32, __VA_ARGS__)   \
    X(NDE_BFLOAT16, bfloat16, uint16_t, f32, __VA_ARGS__)
/* clang-format on */

/* The complex ones come last. They are in no list above, since arithmetic is done on their parts. */
enum { NDE_N_DTYPES = 15, NDE_N_REAL_DTYPES = NDE_COMPLEX64, NDE_WIDEST_ITEM = 16 };

/* In the order of NumPy's same_kind rule: a cast may not go down. */
typedef enum { NDE_KIND_BOOL, NDE_KIND_UNSIGNED, NDE_KIND_SIGNED, NDE_KIND_FLOAT, NDE_KIND_COMPLEX } nde_kind;

typedef struct nde_dtype_facts {
    const char *name;
    int32_t size;
    nde_kind kind;
} nde_dtype_facts;

extern const nde_dtype_facts nde_dtypes[NDE_N_DTYPES];

static inline bool nde_is_dtype(nde_dtype dtype)
{
    return dtype >= 0 && dtype < NDE_N_DTYPES;
}

static inline int64_t nde_itemsize(nde_dtype dtype)
{
    return nde_dtypes[dtype].size;
}

static inline nde_kind nde_kind_of(nde_dtype dtype)
{
    return nde_dtypes[dtype].kind;
}

static inline bool nde_is_float(nde_dtype dtype)
{
    return nde_kind_of(dtype) == NDE_KIND_FLOAT;
}

static inline bool nde_is_integer(nde_dtype dtype)
{
    return nde_kind_of(dtype) == NDE_KIND_SIGNED || nde_kind_of(dtype) == NDE_KIND_UNSIGNED;
}

static inline bool nde_is_half(nde_dtype dtype)
{
    return dtype == NDE_FLOAT16 || dtype == NDE_BFLOAT16;
}

static inline bool nde_is_complex(nde_dtype dtype)
{
    return dtype >= NDE_COMPLEX64;
}

/* That of a complex dtype's parts; any other is its own. */
static inline nde_dtype nde_part_dtype(nde_dtype dtype)
{
    return dtype == NDE_COMPLEX64 ? NDE_FLOAT32 : dtype == NDE_COMPLEX128 ? NDE_FLOAT64 : dtype;
}

/* The narrowest complex dtype that holds a float or complex one. */
static inline nde_dtype nde_complex_for(nde_dtype dtype)
{
    return nde_part_dtype(dtype) == NDE_FLOAT64 ? NDE_COMPLEX128 : NDE_COMPLEX64;
}

/* One element, in the member named for its dtype. The other bytes are zero, so `bits` compares two. Of a complex
 * number it holds only the real part. */
#define NDE_SCALAR_MEMBER(constant, name, type, compute, unused) type name;
typedef union nde_scalar {
    uint64_t bits;
    NDE_FOR_DTYPES(NDE_SCALAR_MEMBER, )
} nde_scalar;

/* As nde_astype would. */
nde_scalar nde_cast_scalar(nde_scalar value, nde_dtype from, nde_dtype to);

/* Whether an integer keeps its value in the integer dtype `to`. */
bool nde_scalar_fits(nde_scalar value, nde_dtype from, nde_dtype to);

#endif
