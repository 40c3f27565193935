/* Totals, extremes and truth. */
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/reduce/reduce.h"

#include <ndengine/ndengine.h>

static nde_array *run_plain(const nde_application *call)
{
    /* Of the extremes, only `any` and `all` can get here with results to fill. */
    if (call->inputs[0]->size == 0)
        return nde_constant_result(call, call->op->reduction == NDE_PROD || call->op->reduction == NDE_MIN);
    return nde_reduce(call, call->inputs[0], 1);
}

/* ---- Totals ---- */

bool nde_infer_total(nde_application *call)
{
    const nde_reduction_attributes *given = call->attributes;
    nde_dtype own = call->inputs[0]->dtype;
    if (!nde_take_dtype_of_totals(call))
        return false;
    nde_dtype summed = given->dtype == NDE_DEFAULT_DTYPE ? own : call->dtype;
    call->operand_dtype =
        call->op->reduction == NDE_PROD ? nde_reduced_dtype(NDE_SUM, summed) : nde_without_halves(summed);
    return nde_infer_reduced_shape(call);
}

nde_array *nde_run_total(const nde_application *call)
{
    const nde_reduction_attributes *given = call->attributes;
    if (given->dtype == NDE_DEFAULT_DTYPE || call->inputs[0]->size == 0)
        return run_plain(call);
    return nde_reduce(call, nde_in_dtype(call->scope, call->inputs[0], call->dtype), 1);
}

static nde_array *run_complex_sum(const nde_application *call)
{
    return call->inputs[0]->size == 0 ? run_plain(call) : nde_reduce_parts(call, 1);
}

static const nde_op sum_op = {NDE_OPERATOR("sum", 1, "x", "The sum over some axes."),
                              NDE_TAKES(nde_reduction_attributes, NDE_REDUCED_AXES(nde_reduction_attributes),
                                        NDE_A_DTYPE(nde_reduction_attributes, NDE_DEFAULT_DTYPE)),
                              .infer = nde_infer_total,
                              .run = nde_run_total,
                              .reduction = NDE_SUM,
                              .takes_complex = true,
                              .run_complex = run_complex_sum};

nde_array *nde_sum(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &sum_op, x, axes, n_axes, keepdims);
}

nde_array *nde_sum_as(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims, nde_dtype dtype)
{
    return nde_apply(s, &sum_op, &x,
                     &(nde_reduction_attributes){.axes = axes, .n_axes = n_axes, .keepdims = keepdims, .dtype = dtype});
}

static bool infer_count(nde_application *call)
{
    call->dtype = NDE_INT64;
    call->operand_dtype = NDE_BOOL;
    return nde_infer_reduced_shape(call);
}

static const nde_op count_nonzero_op = {NDE_OPERATOR("count_nonzero", 1, "x", "How many elements are not zero."),
                                        NDE_TAKES(nde_reduction_attributes, NDE_REDUCED_AXES(nde_reduction_attributes)),
                                        .infer = infer_count,
                                        .run = run_plain,
                                        .reduction = NDE_SUM,
                                        .takes_complex = true};

nde_array *nde_count_nonzero(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &count_nonzero_op, x, axes, n_axes, keepdims);
}

/* ---- Extremes ---- */

static bool infer_extreme(nde_application *call)
{
    const nde_array *x = call->inputs[0];
    call->dtype = nde_reduced_dtype(call->op->reduction, x->dtype);
    call->operand_dtype = nde_without_halves(x->dtype);
    if (!nde_infer_reduced_shape(call))
        return false;
    return nde_reduced_count(call) != 0 ||
           nde_refuse(call, NDE_ERROR_SHAPE, "a reduced axis of shape %s is empty", NDE_SHAPE_TEXT(x));
}

static const nde_op min_op = {NDE_OPERATOR("min", 1, "x", "The least element; NaN if there is one."),
                              NDE_TAKES(nde_reduction_attributes, NDE_REDUCED_AXES(nde_reduction_attributes)),
                              .infer = infer_extreme, .run = run_plain, .reduction = NDE_MIN};

nde_array *nde_min(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &min_op, x, axes, n_axes, keepdims);
}

static const nde_op max_op = {NDE_OPERATOR("max", 1, "x", "The greatest element; NaN if there is one."),
                              NDE_TAKES(nde_reduction_attributes, NDE_REDUCED_AXES(nde_reduction_attributes)),
                              .infer = infer_extreme, .run = run_plain, .reduction = NDE_MAX};

nde_array *nde_max(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &max_op, x, axes, n_axes, keepdims);
}

static const nde_op argmin_op = {NDE_OPERATOR("argmin", 1, "x", "The position of the first least element."),
                                 NDE_TAKES(nde_reduction_attributes, NDE_REDUCED_AXES(nde_reduction_attributes)),
                                 .infer = infer_extreme, .run = run_plain, .reduction = NDE_ARGMIN};

nde_array *nde_argmin(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &argmin_op, x, axes, n_axes, keepdims);
}

static const nde_op argmax_op = {NDE_OPERATOR("argmax", 1, "x", "The position of the first greatest element."),
                                 NDE_TAKES(nde_reduction_attributes, NDE_REDUCED_AXES(nde_reduction_attributes)),
                                 .infer = infer_extreme, .run = run_plain, .reduction = NDE_ARGMAX};

nde_array *nde_argmax(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &argmax_op, x, axes, n_axes, keepdims);
}

/* ---- Truth ---- */

static bool infer_truth(nde_application *call)
{
    call->dtype = call->operand_dtype = NDE_BOOL;
    return nde_infer_reduced_shape(call);
}

static const nde_op any_op = {NDE_OPERATOR("any", 1, "x", "Whether any element is true."),
                              NDE_TAKES(nde_reduction_attributes, NDE_REDUCED_AXES(nde_reduction_attributes)),
                              .infer = infer_truth,
                              .run = run_plain,
                              .reduction = NDE_MAX,
                              .takes_complex = true};

nde_array *nde_any(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &any_op, x, axes, n_axes, keepdims);
}

static const nde_op all_op = {NDE_OPERATOR("all", 1, "x", "Whether every element is true."),
                              NDE_TAKES(nde_reduction_attributes, NDE_REDUCED_AXES(nde_reduction_attributes)),
                              .infer = infer_truth,
                              .run = run_plain,
                              .reduction = NDE_MIN,
                              .takes_complex = true};

nde_array *nde_all(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &all_op, x, axes, n_axes, keepdims);
}

const nde_op *const nde_reduction_ops[] = {&sum_op,    &count_nonzero_op, &min_op, &max_op, &argmin_op,
                                           &argmax_op, &any_op,           &all_op, NULL};
