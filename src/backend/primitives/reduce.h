/* Reductions. */
#ifndef NDE_BACKEND_PRIMITIVES_REDUCE_H
#define NDE_BACKEND_PRIMITIVES_REDUCE_H

#include "backend/primitive.h"

/* The values are never 16-bit floats, and those of NDE_PROD are 64 bits wide. */
typedef enum { NDE_SUM, NDE_PROD, NDE_MIN, NDE_MAX, NDE_ARGMIN, NDE_ARGMAX, NDE_N_REDUCTIONS } nde_reduction;

typedef struct nde_folding {
    nde_reduction kind;
    uint64_t axes;  /* a bit for each */
    double divisor; /* of a float sum */
    bool gives_spread, takes_root;
} nde_folding;

static inline const nde_folding *nde_folding_of(const nde_call *call)
{
    return NDE_PARAMETERS(call, nde_folding);
}

/* Folds program(operands) over the reduced axes, on which `out` has stride 0. Otherwise it is row-major. */
extern const nde_primitive nde_reduce_primitive;
nde_kernel nde_cpu_reduce, nde_cuda_reduce;

/* The same with `gives_spread`, for floats: the sum of squared deviations over the divisor, or its root. */
extern const nde_primitive nde_spread_primitive;

/* Each row of a row-major float32 or float64 matrix gives one float64: the sum of its squared deviations over the
 * divisor. */
extern const nde_primitive nde_variance_primitive;
nde_kernel nde_cpu_variance;
enum { NDE_LONGEST_VARIANCE_ROW = 1 << 16 };

static inline bool nde_reduction_finds_position(nde_reduction kind)
{
    return kind == NDE_ARGMIN || kind == NDE_ARGMAX;
}

/* What a reduction of such values gives, before the cast to the output's dtype. */
static inline nde_dtype nde_reduced_dtype(nde_reduction kind, nde_dtype values)
{
    if (kind == NDE_MIN || kind == NDE_MAX)
        return values;
    if (nde_reduction_finds_position(kind))
        return NDE_INT64;
    return nde_is_float(values) ? NDE_FLOAT64 : nde_kind_of(values) == NDE_KIND_UNSIGNED ? NDE_UINT64 : NDE_INT64;
}

/* Floats keep their dtype, and other totals are 64 bits wide. */
static inline nde_dtype nde_dtype_of_totals(nde_dtype values)
{
    return nde_is_float(values) ? values : nde_reduced_dtype(NDE_SUM, values);
}

#endif
