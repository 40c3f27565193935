#include "io/arrays/sparse_parts.h"

#include <ndengine/ndengine.h>
#include <string.h>

nde_sparse_parts nde_parts_as_they_lie(nde_scope *s, nde_array *x)
{
    const nde_sparse *sparse = nde_sparse_of(x);
    nde_array *values = nde_sparse_values(s, x);
    nde_array *indices = nde_slice(s, nde_part(x, NDE_INDICES), 0, 0, values ? values->shape[0] : 0, 1);
    return (nde_sparse_parts){sparse->layout,
                              sparse->split,
                              {values, indices, sparse->layout == NDE_ROW_SPARSE ? NULL : nde_part(x, NDE_STARTS)}};
}

nde_sparse_parts nde_parts_in_order(nde_scope *s, nde_array *x)
{
    nde_sparse_parts parts = {nde_layout_of(x) == NDE_ROW_SPARSE ? NDE_ROW_SPARSE : NDE_CSR, .row_axes = 1};
    if (parts.layout == NDE_ROW_SPARSE) {
        nde_to_rows(s, x, &parts.at[NDE_INDICES], &parts.at[NDE_VALUES]);
    } else if (nde_part(x, NDE_VALUES)->size == 0) {
        parts.at[NDE_VALUES] = nde_sparse_values(s, x);
        parts.at[NDE_STARTS] = parts.at[NDE_INDICES] = nde_zeros_like(s, parts.at[NDE_VALUES], NDE_INT64);
        nde_wait(s, x);
    } else {
        nde_to_csr(s, x, &parts.at[NDE_STARTS], &parts.at[NDE_INDICES], &parts.at[NDE_VALUES]);
    }
    return parts;
}

static nde_array *assemble(nde_scope *s, const nde_sparse_parts *parts, const int64_t *shape, int32_t ndim)
{
    nde_array *values = parts->at[NDE_VALUES], *indices = parts->at[NDE_INDICES], *starts = parts->at[NDE_STARTS];
    if (ndim < 1 || parts->row_axes < 0 || parts->row_axes > ndim || (parts->layout == NDE_CSC && ndim != 2))
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "shape %s does not suit its layout", NDE_LIST_TEXT(shape, ndim));
    if (nde_check_shape(s, "sparse array", shape, ndim, values->dtype) < 0)
        return NULL;
    if (parts->layout == NDE_ROW_SPARSE)
        return nde_from_rows(s, indices, values, shape[0]);
    if (parts->layout == NDE_CSC)
        return nde_from_csc(s, starts, indices, values, shape[0], shape[1]);
    const uint64_t row_axes = (UINT64_C(1) << parts->row_axes) - 1;
    nde_array *matrix = nde_from_csr(s, starts, indices, values, nde_extent_over(shape, ndim, row_axes),
                                     nde_extent_over(shape, ndim, ~row_axes));
    return ndim == 2 && parts->row_axes == 1 ? matrix : nde_sparse_reshape(s, matrix, shape, ndim);
}

nde_array *nde_from_parts(nde_scope *s, const nde_sparse_parts *parts, const int64_t *shape, int32_t ndim,
                          nde_file_fault *fault)
{
    nde_array *x = assemble(s, parts, shape, ndim);
    if (nde_wait(s, x) == NDE_OK && (x->ndim != ndim || memcmp(x->shape, shape, (size_t)ndim * sizeof *shape) != 0))
        nde_scope_fail(s, NDE_ERROR_SHAPE, "values of shape %s are not rows of shape %s",
                       NDE_SHAPE_TEXT(parts->at[NDE_VALUES]), NDE_LIST_TEXT(shape, ndim));
    if (nde_scope_is_ok(s))
        return x;
    nde_file_fail_as_content(fault, s);
    return NULL;
}
