/* The public questions about dtypes and shapes. */
#include "ops/core/promote.h"
#include "ops/core/shapes.h"

#include <float.h>
#include <ndengine/inference.h>
#include <string.h>

nde_dtype nde_result_type(nde_scope *s, nde_array *const *arrays, int32_t n_arrays, const nde_dtype *dtypes,
                          int32_t n_dtypes)
{
    if (!nde_scope_is_ok(s))
        return -1;
    if (n_arrays < 0 || n_dtypes < 0 || (n_arrays == 0 && n_dtypes == 0) || (n_arrays && !arrays) ||
        (n_dtypes && !dtypes)) {
        nde_scope_fail(s, NDE_ERROR_ARGUMENT,
                       "result_type: at least one array or dtype is needed, and no list may be NULL");
        return -1;
    }
    for (int32_t i = 0; i < n_arrays; i++)
        if (!arrays[i])
            nde_refuse_array(s, "result_type", NULL);
    for (int32_t i = 0; i < n_dtypes; i++)
        nde_check_any_dtype(s, "result_type", dtypes[i]);
    return nde_scope_is_ok(s) ? nde_promote_all(arrays, n_arrays, dtypes, n_dtypes) : -1;
}

bool nde_can_cast(nde_dtype from, nde_dtype to)
{
    return nde_is_dtype(from) && nde_is_dtype(to) && nde_promote_dtypes(from, to) == to;
}

bool nde_isdtype(nde_dtype dtype, uint32_t kinds)
{
    static const uint32_t bits[] = {[NDE_KIND_BOOL] = NDE_BOOLS,
                                    [NDE_KIND_SIGNED] = NDE_SIGNED_INTEGERS,
                                    [NDE_KIND_UNSIGNED] = NDE_UNSIGNED_INTEGERS,
                                    [NDE_KIND_FLOAT] = NDE_FLOATS,
                                    [NDE_KIND_COMPLEX] = NDE_COMPLEX_FLOATS};
    return nde_is_dtype(dtype) && (bits[nde_kind_of(dtype)] & kinds);
}

/* `size` is the first member of the caller's structure. */
static bool check_question(nde_scope *s, const char *call, nde_dtype dtype, uint32_t kinds, const size_t *size,
                           size_t least)
{
    if (!nde_scope_is_ok(s) || !nde_check_any_dtype(s, call, dtype))
        return false;
    if (!size || *size < least)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the structure is NULL, or its size is not set", call);
    else if (!nde_isdtype(dtype, kinds))
        nde_scope_fail(s, NDE_ERROR_DTYPE, "%s: %s is not %s dtype", call, nde_dtype_name(dtype),
                       kinds == NDE_FLOATS ? "a float" : "an integer");
    return nde_scope_is_ok(s);
}

nde_status nde_finfo(nde_scope *s, nde_dtype dtype, nde_float_info *info)
{
    static const struct {
        double eps, max, smallest_normal;
    } limits[NDE_N_DTYPES] = {[NDE_FLOAT32] = {FLT_EPSILON, FLT_MAX, FLT_MIN},
                              [NDE_FLOAT64] = {DBL_EPSILON, DBL_MAX, DBL_MIN},
                              [NDE_FLOAT16] = {0x1p-10, 0x1.ffcp15, 0x1p-14},
                              [NDE_BFLOAT16] = {0x1p-7, 0x1.fep127, FLT_MIN}};
    dtype = nde_part_dtype(dtype);
    if (check_question(s, "finfo", dtype, NDE_FLOATS, (const size_t *)info, sizeof *info))
        *info = (nde_float_info){info->size,         8 * nde_dtype_size(dtype), limits[dtype].eps,
                                 -limits[dtype].max, limits[dtype].max,         limits[dtype].smallest_normal};
    return nde_scope_status(s);
}

nde_status nde_iinfo(nde_scope *s, nde_dtype dtype, nde_integer_info *info)
{
    if (check_question(s, "iinfo", dtype, NDE_SIGNED_INTEGERS | NDE_UNSIGNED_INTEGERS, (const size_t *)info,
                       sizeof *info))
        *info = (nde_integer_info){info->size, 8 * nde_dtype_size(dtype), nde_lowest_integer(dtype),
                                   nde_highest_integer(dtype)};
    return nde_scope_status(s);
}

static bool check_extents(nde_scope *s, const char *call, const int64_t *shape, int32_t ndim)
{
    if (!nde_check_list(s, call, "shape", shape, ndim))
        return false;
    for (int32_t axis = 0; axis < ndim; axis++)
        if (shape[axis] < 0)
            return nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: shape %s has a negative extent", call,
                                  NDE_LIST_TEXT(shape, ndim));
    return true;
}

int32_t nde_broadcast_shapes(nde_scope *s, const int64_t *a, int32_t a_ndim, const int64_t *b, int32_t b_ndim,
                             int64_t *shape)
{
    const char *call = "broadcast_shapes";
    if (!nde_scope_is_ok(s) || !check_extents(s, call, a, a_ndim) || !check_extents(s, call, b, b_ndim))
        return -1;
    int64_t widened[NDE_MAX_NDIM];
    int32_t ndim = 0;
    if (!shape)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: NULL for the result", call);
    else if (!nde_widen_shape(widened, &ndim, a, a_ndim) || !nde_widen_shape(widened, &ndim, b, b_ndim))
        nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: shapes %s and %s do not broadcast", call, NDE_LIST_TEXT(a, a_ndim),
                       NDE_LIST_TEXT(b, b_ndim));
    else
        memcpy(shape, widened, (size_t)ndim * sizeof *shape);
    return nde_scope_is_ok(s) ? ndim : -1;
}
