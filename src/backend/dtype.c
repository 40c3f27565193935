#include "backend/dtype.h"

#include "backend/casts.h"
#include "base/float_mode.h"

const nde_dtype_facts nde_dtypes[NDE_N_DTYPES] = {
    [NDE_BOOL] = {"bool", 1, NDE_KIND_BOOL},
    [NDE_UINT8] = {"uint8", 1, NDE_KIND_UNSIGNED},
    [NDE_UINT16] = {"uint16", 2, NDE_KIND_UNSIGNED},
    [NDE_UINT32] = {"uint32", 4, NDE_KIND_UNSIGNED},
    [NDE_UINT64] = {"uint64", 8, NDE_KIND_UNSIGNED},
    [NDE_INT8] = {"int8", 1, NDE_KIND_SIGNED},
    [NDE_INT16] = {"int16", 2, NDE_KIND_SIGNED},
    [NDE_INT32] = {"int32", 4, NDE_KIND_SIGNED},
    [NDE_INT64] = {"int64", 8, NDE_KIND_SIGNED},
    [NDE_FLOAT16] = {"float16", 2, NDE_KIND_FLOAT},
    [NDE_BFLOAT16] = {"bfloat16", 2, NDE_KIND_FLOAT},
    [NDE_FLOAT32] = {"float32", 4, NDE_KIND_FLOAT},
    [NDE_FLOAT64] = {"float64", 8, NDE_KIND_FLOAT},
    [NDE_COMPLEX64] = {"complex64", 8, NDE_KIND_COMPLEX},
    [NDE_COMPLEX128] = {"complex128", 16, NDE_KIND_COMPLEX},
};

const char *nde_dtype_name(nde_dtype dtype)
{
    return nde_is_dtype(dtype) ? nde_dtypes[dtype].name : NULL;
}

int32_t nde_dtype_size(nde_dtype dtype)
{
    return nde_is_dtype(dtype) ? nde_dtypes[dtype].size : -1;
}

#define NARROW_CASE(constant, name, type, own_compute, compute)                                                        \
    case constant:                                                                                                     \
        value.name = nde_##name##_from_##compute(x);                                                                   \
        break;

#define DEFINE_NARROW(compute, type)                                                                                   \
    static nde_scalar from_##compute(type x, nde_dtype to)                                                             \
    {                                                                                                                  \
        nde_scalar value = {0};                                                                                        \
        switch (to) {                                                                                                  \
            NDE_FOR_DTYPES(NARROW_CASE, compute)                                                                       \
        }                                                                                                              \
        return value;                                                                                                  \
    }

DEFINE_NARROW(f32, float)
DEFINE_NARROW(f64, double)
DEFINE_NARROW(i64, int64_t)
DEFINE_NARROW(u64, uint64_t)

#define WIDEN_CASE(constant, name, type, compute, unused)                                                              \
    case constant:                                                                                                     \
        return from_##compute(nde_widen_##name(value.name), to);

/* Not inlined, or the compiler could move the rounding outside the change of mode. */
__attribute__((noinline)) static nde_scalar cast(nde_scalar value, nde_dtype from, nde_dtype to)
{
    switch (from) {
        NDE_FOR_DTYPES(WIDEN_CASE, )
    }
    return value;
}

nde_scalar nde_cast_scalar(nde_scalar value, nde_dtype from, nde_dtype to)
{
    if (from == to)
        return value;
    nde_float_mode mode = nde_float_mode_enter();
    volatile uint64_t bits = cast(value, nde_part_dtype(from), nde_part_dtype(to)).bits;
    nde_float_mode_leave(mode);
    return (nde_scalar){bits};
}

static bool is_negative(nde_scalar value, nde_dtype dtype)
{
    return nde_kind_of(dtype) == NDE_KIND_SIGNED && cast(value, dtype, NDE_INT64).int64 < 0;
}

bool nde_scalar_fits(nde_scalar value, nde_dtype from, nde_dtype to)
{
    nde_scalar wrapped = cast(value, from, to);
    return cast(wrapped, to, from).bits == value.bits && is_negative(wrapped, to) == is_negative(value, from);
}
