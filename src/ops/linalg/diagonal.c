/* A matrix's diagonal, and its sum. */
#include "ops/core/families.h"
#include "ops/reduce/reduce.h"

#include <ndengine/ndengine.h>

typedef struct diagonal_attributes {
    int64_t offset;
    nde_dtype dtype;
} diagonal_attributes;

#define AN_OFFSET NDE_OPTIONAL(diagonal_attributes, offset, "offset", INT, .integer = 0)

static int64_t offset_of(const nde_application *call)
{
    return ((const diagonal_attributes *)call->attributes)->offset;
}

static bool infer_diagonal(nde_application *call)
{
    if (!nde_infer_matrices(call))
        return false;
    const int64_t rows = call->shape[call->ndim - 2], cols = call->shape[call->ndim - 1], offset = offset_of(call);
    call->ndim--;
    call->shape[call->ndim - 1] =
        rows == NDE_OPEN || cols == NDE_OPEN
            ? NDE_OPEN
            : nde_larger(offset < 0 ? nde_lesser(rows + offset, cols) : nde_lesser(rows, cols - offset), 0);
    return true;
}

static nde_array *run_diagonal(const nde_application *call)
{
    const nde_array *x = call->inputs[0];
    const int32_t last = call->ndim - 1;
    const int64_t offset = offset_of(call), length = call->shape[last];
    int64_t strides[NDE_MAX_NDIM];
    memcpy(strides, x->strides, (size_t)last * sizeof *strides);
    strides[last] = length > 1 && x->size > 0 ? x->strides[last] + x->strides[last + 1] : 1;
    nde_array *view = nde_strided(call, x, call->shape, strides, call->ndim);
    if (view && view->size > 0)
        view->offset += offset < 0 ? -offset * x->strides[last] : offset * x->strides[last + 1];
    return view;
}

static const nde_op diagonal_op = {NDE_OPERATOR("diagonal", 1, "x", "A view of a diagonal of each matrix."),
                                   NDE_TAKES(diagonal_attributes, AN_OFFSET), .takes_complex = true,
                                   .infer = infer_diagonal, .run = run_diagonal};

nde_array *nde_diagonal(nde_scope *s, nde_array *x, int64_t offset)
{
    return nde_apply(s, &diagonal_op, &x, &(diagonal_attributes){.offset = offset});
}

static void expand_trace(const nde_application *call, nde_array **outputs)
{
    nde_array *diagonal = nde_diagonal(call->scope, call->inputs[0], offset_of(call));
    *outputs = nde_sum_as(call->scope, diagonal, NDE_AXES(-1), false, nde_given_dtype(call));
}

static const nde_op trace_op = {
    NDE_OPERATOR("trace", 1, "x", "The sum of a diagonal of each matrix."),
    NDE_TAKES(diagonal_attributes, AN_OFFSET, NDE_A_DTYPE(diagonal_attributes, NDE_DEFAULT_DTYPE)),
    .takes_complex = true, .n_outputs = 1, .expand = expand_trace};

nde_array *nde_trace(nde_scope *s, nde_array *x, int64_t offset, nde_dtype dtype)
{
    return nde_apply(s, &trace_op, &x, &(diagonal_attributes){offset, dtype});
}

const nde_op *const nde_diagonal_ops[] = {&diagonal_op, &trace_op, NULL};
