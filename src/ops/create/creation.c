/* Filled arrays. */
#include "ndarray/exec/copy.h"
#include "ops/core/families.h"
#include "ops/core/parts.h"
#include "ops/core/shapes.h"

#include <ndengine/ndengine.h>

typedef struct creation_attributes {
    const int64_t *shape;
    int32_t ndim;
    nde_dtype dtype;
} creation_attributes;

static nde_array *run_zeros(const nde_application *call)
{
    return nde_constant_result(call, 0);
}

static const nde_op zeros_op = {
    NDE_OPERATOR("zeros", 0, "", "An array of zeros."),
    NDE_TAKES(creation_attributes, NDE_A_SHAPE(creation_attributes), NDE_A_DTYPE(creation_attributes, NDE_FLOAT64)),
    .infer = nde_infer_given, .run = run_zeros, .takes_complex = true};

nde_array *nde_zeros(nde_scope *s, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    return nde_apply(s, &zeros_op, NULL, &(creation_attributes){.dtype = dtype, .shape = shape, .ndim = ndim});
}

static nde_array *run_ones(const nde_application *call)
{
    return nde_constant_result(call, 1);
}

static const nde_op ones_op = {
    NDE_OPERATOR("ones", 0, "", "An array of ones."),
    NDE_TAKES(creation_attributes, NDE_A_SHAPE(creation_attributes), NDE_A_DTYPE(creation_attributes, NDE_FLOAT64)),
    .infer = nde_infer_given, .run = run_ones, .takes_complex = true};

nde_array *nde_ones(nde_scope *s, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    return nde_apply(s, &ones_op, NULL, &(creation_attributes){.dtype = dtype, .shape = shape, .ndim = ndim});
}

static bool infer_full(nde_application *call)
{
    const nde_array *value = call->inputs[0];
    return nde_infer_given(call) && nde_check_weak_fits(call->scope, call->op->name, value, call->dtype) &&
           nde_check_keeps_parts(call, value->dtype, call->dtype) && nde_check_broadcasts(call, value);
}

static nde_array *run_full(const nde_application *call)
{
    return nde_array_fill(call->scope, call->op->name, call->inputs[call->n_inputs - 1], call->device, call->dtype,
                          call->shape, call->ndim);
}

static const nde_op full_op = {
    NDE_OPERATOR("full", 1, "value", "An array filled with a value."),
    NDE_TAKES(creation_attributes, NDE_A_SHAPE(creation_attributes), NDE_SOME_DTYPE(creation_attributes)),
    .takes_weak = true,
    .infer = infer_full,
    .run = run_full,
    .takes_complex = true};

nde_array *nde_full(nde_scope *s, nde_array *value, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    return nde_apply(s, &full_op, &value, &(creation_attributes){.dtype = dtype, .shape = shape, .ndim = ndim});
}

static const nde_op empty_op = {
    NDE_OPERATOR("empty", 0, "", "An array to be written, which meanwhile reads as zeros."),
    NDE_TAKES(creation_attributes, NDE_A_SHAPE(creation_attributes), NDE_A_DTYPE(creation_attributes, NDE_FLOAT64)),
    .infer = nde_infer_given, .run = run_zeros, .takes_complex = true};

nde_array *nde_empty(nde_scope *s, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    return nde_apply(s, &empty_op, NULL, &(creation_attributes){.dtype = dtype, .shape = shape, .ndim = ndim});
}

static bool infer_like(nde_application *call)
{
    return nde_infer_same(call) && nde_take_dtype(call, call->dtype);
}

static nde_array *run_zeros_like(const nde_application *call)
{
    return nde_zeros(call->scope, call->dtype, call->shape, call->ndim);
}

static nde_array *run_ones_like(const nde_application *call)
{
    return nde_ones(call->scope, call->dtype, call->shape, call->ndim);
}

static const nde_op zeros_like_op = {
    NDE_OPERATOR("zeros_like", 1, "x", "Zeros in x's shape."),
    NDE_TAKES(nde_dtype_attributes, NDE_A_DTYPE(nde_dtype_attributes, NDE_DEFAULT_DTYPE)),
    .takes_weak = true,
    .infer = infer_like,
    .run = run_zeros_like,
    .takes_complex = true};

nde_array *nde_zeros_like(nde_scope *s, nde_array *x, nde_dtype dtype)
{
    return nde_apply(s, &zeros_like_op, &x, &(nde_dtype_attributes){.dtype = dtype});
}

static const nde_op ones_like_op = {
    NDE_OPERATOR("ones_like", 1, "x", "Ones in x's shape."),
    NDE_TAKES(nde_dtype_attributes, NDE_A_DTYPE(nde_dtype_attributes, NDE_DEFAULT_DTYPE)),
    .takes_weak = true,
    .infer = infer_like,
    .run = run_ones_like,
    .takes_complex = true};

nde_array *nde_ones_like(nde_scope *s, nde_array *x, nde_dtype dtype)
{
    return nde_apply(s, &ones_like_op, &x, &(nde_dtype_attributes){.dtype = dtype});
}

static const nde_op empty_like_op = {
    NDE_OPERATOR("empty_like", 1, "x", "An array to be written, in x's shape."),
    NDE_TAKES(nde_dtype_attributes, NDE_A_DTYPE(nde_dtype_attributes, NDE_DEFAULT_DTYPE)),
    .takes_weak = true,
    .infer = infer_like,
    .run = run_zeros_like,
    .takes_complex = true};

nde_array *nde_empty_like(nde_scope *s, nde_array *x, nde_dtype dtype)
{
    return nde_apply(s, &empty_like_op, &x, &(nde_dtype_attributes){.dtype = dtype});
}

static bool infer_full_like(nde_application *call)
{
    const nde_array *value = call->inputs[1];
    return infer_like(call) && nde_check_weak_fits(call->scope, call->op->name, value, call->dtype) &&
           nde_check_keeps_parts(call, value->dtype, call->dtype) && nde_check_broadcasts(call, value);
}

static const nde_op full_like_op = {
    NDE_OPERATOR("full_like", 2, "x, value", "A value, in x's shape."),
    NDE_TAKES(nde_dtype_attributes, NDE_A_DTYPE(nde_dtype_attributes, NDE_DEFAULT_DTYPE)),
    .takes_weak = true,
    .infer = infer_full_like,
    .run = run_full,
    .takes_complex = true};

nde_array *nde_full_like(nde_scope *s, nde_array *x, nde_array *value, nde_dtype dtype)
{
    return nde_apply(s, &full_like_op, (nde_array *[]){x, value}, &(nde_dtype_attributes){.dtype = dtype});
}

const nde_op *const nde_creation_ops[] = {&zeros_op,     &ones_op,       &full_op,      &empty_op, &zeros_like_op,
                                          &ones_like_op, &empty_like_op, &full_like_op, NULL};
