/* NumPy 2's promotion rules, with bfloat16 beside float16. */
#ifndef NDE_OPS_CORE_PROMOTE_H
#define NDE_OPS_CORE_PROMOTE_H

#include "ndarray/exec/array.h"

nde_dtype nde_promote_dtypes(nde_dtype a, nde_dtype b);

/* The same, where either may be a weak scalar. */
nde_dtype nde_promote(const nde_array *a, const nde_array *b);

/* The same for one or more arrays and dtypes. The order does not matter. */
nde_dtype nde_promote_all(nde_array *const *arrays, int32_t n_arrays, const nde_dtype *dtypes, int32_t n_dtypes);

/* A float dtype itself, or else the narrowest that holds it. */
static inline nde_dtype nde_float_for(nde_dtype dtype)
{
    return nde_is_float(dtype) ? dtype : nde_promote_dtypes(dtype, NDE_FLOAT16);
}

/* The least and greatest values of an integer dtype, or of bool. */
int64_t nde_lowest_integer(nde_dtype dtype);
uint64_t nde_highest_integer(nde_dtype dtype);

#endif
