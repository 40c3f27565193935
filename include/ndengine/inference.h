/* Questions about dtypes and shapes, which compute nothing. */
#ifndef NDENGINE_INFERENCE_H
#define NDENGINE_INFERENCE_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The dtype that the arrays and dtypes promote to. Weak scalars count as they do in an operator. */
nde_dtype nde_result_type(nde_scope *s, nde_array *const *arrays, int32_t n_arrays, const nde_dtype *dtypes,
                          int32_t n_dtypes);

/* Whether promoting the two gives `to`. False if either is no dtype. */
bool nde_can_cast(nde_dtype from, nde_dtype to);

enum { NDE_BOOLS = 1, NDE_SIGNED_INTEGERS = 2, NDE_UNSIGNED_INTEGERS = 4, NDE_FLOATS = 8, NDE_COMPLEX_FLOATS = 16 };

/* Whether the dtype is of any of those kinds, joined by |. */
bool nde_isdtype(nde_dtype dtype, uint32_t kinds);

typedef struct nde_float_info {
    size_t size;
    int32_t bits;
    double eps, min, max, smallest_normal;
} nde_float_info;

typedef struct nde_integer_info {
    size_t size;
    int32_t bits;
    int64_t min;
    uint64_t max;
} nde_integer_info;

/* Set info->size first. A complex dtype gives the limits of its parts, and another kind NDE_ERROR_DTYPE. */
nde_status nde_finfo(nde_scope *s, nde_dtype dtype, nde_float_info *info);
nde_status nde_iinfo(nde_scope *s, nde_dtype dtype, nde_integer_info *info);

/* Writes what two shapes broadcast to, and returns its rank. `shape` has room for NDE_MAX_NDIM, and may be `a`. */
int32_t nde_broadcast_shapes(nde_scope *s, const int64_t *a, int32_t a_ndim, const int64_t *b, int32_t b_ndim,
                             int64_t *shape);

#ifdef __cplusplus
}
#endif

#endif
