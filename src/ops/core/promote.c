#include "ops/core/promote.h"

static nde_dtype wider(nde_dtype a, nde_dtype b)
{
    return nde_itemsize(a) >= nde_itemsize(b) ? a : b;
}

/* `low` is of a lower kind than `high`, and not bool. The result needs twice its bits. */
static nde_dtype promote_across_kinds(nde_dtype low, nde_dtype high)
{
    if (nde_itemsize(high) > nde_itemsize(low))
        return high;
    switch (nde_itemsize(low)) {
    case 1:
        return NDE_INT16;
    case 2:
        return nde_is_float(high) ? NDE_FLOAT32 : NDE_INT32;
    case 4:
        return nde_is_float(high) ? NDE_FLOAT64 : NDE_INT64;
    default:
        return NDE_FLOAT64;
    }
}

static nde_dtype promote_reals(nde_dtype a, nde_dtype b)
{
    if (a == b || b == NDE_BOOL)
        return a;
    if (a == NDE_BOOL)
        return b;
    if (nde_kind_of(a) == nde_kind_of(b))
        return nde_is_half(a) && nde_is_half(b) ? NDE_FLOAT32 : wider(a, b);
    return nde_kind_of(a) < nde_kind_of(b) ? promote_across_kinds(a, b) : promote_across_kinds(b, a);
}

nde_dtype nde_promote_dtypes(nde_dtype a, nde_dtype b)
{
    if (nde_is_complex(a) || nde_is_complex(b))
        return nde_complex_for(promote_reals(nde_part_dtype(a), nde_part_dtype(b)));
    return promote_reals(a, b);
}

/* Bool, integer, float or complex. */
static int category(nde_dtype dtype)
{
    return nde_is_complex(dtype) ? 3 : nde_is_float(dtype) ? 2 : nde_is_integer(dtype);
}

/* `high` is of a higher category than `low`. If it is weak and complex, floats keep their precision. */
static nde_dtype promote_across_categories(nde_dtype low, const nde_array *high)
{
    return nde_is_complex(high->dtype) && nde_is_weak(high) && nde_is_float(low) ? nde_complex_for(low) : high->dtype;
}

nde_dtype nde_promote(const nde_array *a, const nde_array *b)
{
    if (!nde_is_weak(a) && !nde_is_weak(b))
        return nde_promote_dtypes(a->dtype, b->dtype);
    if (category(a->dtype) != category(b->dtype))
        return category(a->dtype) > category(b->dtype) ? promote_across_categories(b->dtype, a)
                                                       : promote_across_categories(a->dtype, b);
    if (!nde_is_weak(a) || !nde_is_weak(b) || a->dtype == b->dtype)
        return nde_is_weak(a) ? b->dtype : a->dtype;
    const nde_array *is_unsigned = a->dtype == NDE_UINT64 ? a : b;
    return is_unsigned->value.uint64 > INT64_MAX ? NDE_UINT64 : NDE_INT64;
}

uint64_t nde_highest_integer(nde_dtype dtype)
{
    return dtype == NDE_BOOL ? 1
                             : UINT64_MAX >> (64 - 8 * nde_itemsize(dtype) + (nde_kind_of(dtype) == NDE_KIND_SIGNED));
}

int64_t nde_lowest_integer(nde_dtype dtype)
{
    return nde_kind_of(dtype) == NDE_KIND_SIGNED ? -1 - (int64_t)nde_highest_integer(dtype) : 0;
}

/* Floats go first, because int8 and uint8 each fit float16 while their own promotion does not. Weak scalars go last. */
nde_dtype nde_promote_all(nde_array *const *arrays, int32_t n_arrays, const nde_dtype *dtypes, int32_t n_dtypes)
{
    uint32_t present = 0;
    const nde_array *weak = NULL;
    for (int32_t i = 0; i < n_dtypes; i++)
        present |= 1U << dtypes[i];
    for (int32_t i = 0; i < n_arrays; i++) {
        if (!nde_is_weak(arrays[i]))
            present |= 1U << arrays[i]->dtype;
        else if (!weak || nde_promote(weak, arrays[i]) != weak->dtype)
            weak = arrays[i];
    }
    nde_dtype promoted = NDE_BOOL;
    for (int floats = 1; floats >= 0; floats--)
        for (nde_dtype dtype = 0; dtype < NDE_N_DTYPES; dtype++)
            if ((present >> dtype & 1) && (nde_kind_of(dtype) >= NDE_KIND_FLOAT) == floats)
                promoted = nde_promote_dtypes(promoted, dtype);
    return weak && category(weak->dtype) > category(promoted) ? promote_across_categories(promoted, weak) : promoted;
}
