/* Means and spreads. */
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/reduce/reduce.h"

#include <math.h>
#include <ndengine/ndengine.h>

const nde_primitive nde_variance_primitive = {.name = "variance", .cpu = nde_cpu_variance, .element_cost = 2};
const nde_primitive nde_spread_primitive = {.name = "spread", .cuda = nde_cuda_reduce, .touches = NDE_TOUCHES_VIEWS};

static bool infer_average(nde_application *call)
{
    call->dtype = nde_kind_of(call->inputs[0]->dtype) >= NDE_KIND_FLOAT ? call->inputs[0]->dtype : NDE_FLOAT64;
    call->operand_dtype = nde_without_halves(call->dtype);
    return nde_infer_reduced_shape(call);
}

static nde_array *run_mean(const nde_application *call)
{
    if (call->inputs[0]->size == 0)
        return nde_constant_result(call, NAN);
    return nde_reduce(call, call->inputs[0], (double)nde_reduced_count(call));
}

static nde_array *run_complex_mean(const nde_application *call)
{
    nde_scope *s = call->scope;
    if (call->inputs[0]->size == 0)
        return nde_add(s, nde_constant_result(call, 0), nde_complex(s, NAN, NAN));
    return nde_reduce_parts(call, (double)nde_reduced_count(call));
}

static const nde_op mean_op = {NDE_OPERATOR("mean", 1, "x", "The mean over some axes."),
                               NDE_TAKES(nde_reduction_attributes, NDE_REDUCED_AXES(nde_reduction_attributes)),
                               .infer = infer_average,
                               .run = run_mean,
                               .reduction = NDE_SUM,
                               .takes_complex = true,
                               .run_complex = run_complex_mean};

nde_array *nde_mean(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &mean_op, x, axes, n_axes, keepdims);
}

static bool infer_var(nde_application *call)
{
    const nde_variance_attributes *given = call->attributes;
    if (!(given->correction >= 0))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the correction is %g, not 0 or more", given->correction);
    if (!infer_average(call))
        return false;
    call->dtype = nde_part_dtype(call->dtype);
    return true;
}

/* Whether the reduced axes come last, and make rows that a kernel reads once. The kernel needs them packed, so other
 * dtypes, or a broadcast, would need a copy that is larger than the input. */
static bool has_kernel(const nde_application *call)
{
    enum { SHORTEST_ROW = 32, FEWEST_ROWS = 4 };
    const nde_array *x = call->inputs[0];
    const int64_t n = nde_reduced_count(call);
    for (int32_t axis = 0; axis < x->ndim; axis++)
        if (x->shape[axis] > 1 && x->strides[axis] == 0)
            return false;
    return nde_has_kernel(call, &nde_variance_primitive) && x->dtype == call->operand_dtype && n >= SHORTEST_ROW &&
           n <= NDE_LONGEST_VARIANCE_ROW && x->size / n >= FEWEST_ROWS &&
           call->axes + (call->axes & -call->axes) == UINT64_C(1) << x->ndim;
}

static nde_array *variance_of_rows(const nde_application *call)
{
    const nde_variance_attributes *given = call->attributes;
    nde_array *x = nde_packed(call, call->inputs[0], call->operand_dtype);
    nde_array *wide =
        x ? nde_array_new(call->scope, call->op->name, call->device, NDE_FLOAT64, call->shape, call->ndim) : NULL;
    if (!wide)
        return NULL;
    const int64_t n = nde_reduced_count(call);
    nde_job job;
    nde_begin_job(&job, call, &nde_variance_primitive, NDE_SHAPE(wide->size, n));
    NDE_SET_PARAMETERS(&job.call, nde_folding, .divisor = (double)n - given->correction);
    nde_job_add_packed(&job, x);
    nde_job_set_result(&job, wide);
    job.call.out.strides[0] = 1;
    job.call.out.strides[1] = 0;
    nde_job_submit(&job);
    return nde_in_dtype(call->scope, wide, call->dtype);
}

/* Two passes: the sum of squares less the squared sum would cancel. */
static nde_array *variance(const nde_application *call, double count)
{
    const nde_variance_attributes *given = call->attributes;
    nde_array *x = call->inputs[0];
    if (has_kernel(call))
        return variance_of_rows(call);

    nde_application pass = *call;
    pass.dtype = NDE_FLOAT64;
    pass.ndim = x->ndim;
    for (int32_t axis = 0; axis < x->ndim; axis++)
        pass.shape[axis] = call->axes >> axis & 1 ? 1 : x->shape[axis];
    nde_array *mean = nde_reduce(&pass, x, count);

    pass = *call;
    pass.operand_dtype = NDE_FLOAT64;
    nde_array *squares = nde_square(call->scope, nde_subtract(call->scope, x, mean));
    return nde_reduce(&pass, squares, count - given->correction);
}

static nde_array *run_var_or_std(const nde_application *call, bool takes_root)
{
    const nde_variance_attributes *given = call->attributes;
    const double count = (double)nde_reduced_count(call), correction = given->correction;
    if (call->inputs[0]->size == 0 || count <= correction)
        return nde_constant_result(call, NAN);
    if (nde_has_kernel(call, &nde_spread_primitive))
        return nde_fold_with(call, &nde_spread_primitive, call->inputs[0], count - correction, takes_root);
    if (!takes_root)
        return variance(call, count);
    /* The variance stays in float64, where it does not overflow. */
    nde_application wide = *call;
    wide.dtype = NDE_FLOAT64;
    return nde_in_dtype(call->scope, nde_sqrt(call->scope, variance(&wide, count)), call->dtype);
}

/* The variances of the parts add up. */
static nde_array *spread_of_parts(const nde_application *call,
                                  nde_array *(*join)(nde_scope *, nde_array *, nde_array *))
{
    nde_scope *s = call->scope;
    nde_array *of_real = nde_apply(s, call->op, (nde_array *[]){nde_real(s, call->inputs[0])}, call->attributes);
    return join(s, of_real, nde_apply(s, call->op, (nde_array *[]){nde_imag(s, call->inputs[0])}, call->attributes));
}

static nde_array *run_complex_var(const nde_application *call)
{
    return spread_of_parts(call, nde_add);
}

static nde_array *run_complex_std(const nde_application *call)
{
    return spread_of_parts(call, nde_hypot);
}

static nde_array *run_var(const nde_application *call)
{
    return run_var_or_std(call, false);
}

static const nde_op var_op = {
    NDE_OPERATOR("var", 1, "x", "The variance over some axes."),
    NDE_TAKES(nde_variance_attributes, NDE_REDUCED_AXES(nde_variance_attributes),
              NDE_OPTIONAL(nde_variance_attributes, correction, "correction", FLOAT, .real = 0)),
    .infer = infer_var,
    .run = run_var,
    .reduction = NDE_SUM,
    .takes_complex = true,
    .run_complex = run_complex_var};

nde_array *nde_var(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims, double correction)
{
    return nde_apply(
        s, &var_op, &x,
        &(nde_variance_attributes){.axes = axes, .n_axes = n_axes, .keepdims = keepdims, .correction = correction});
}

static nde_array *run_std(const nde_application *call)
{
    return run_var_or_std(call, true);
}

static const nde_op std_op = {
    NDE_OPERATOR("std", 1, "x", "The standard deviation over some axes."),
    NDE_TAKES(nde_variance_attributes, NDE_REDUCED_AXES(nde_variance_attributes),
              NDE_OPTIONAL(nde_variance_attributes, correction, "correction", FLOAT, .real = 0)),
    .infer = infer_var,
    .run = run_std,
    .reduction = NDE_SUM,
    .takes_complex = true,
    .run_complex = run_complex_std};

nde_array *nde_std(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims, double correction)
{
    return nde_apply(
        s, &std_op, &x,
        &(nde_variance_attributes){.axes = axes, .n_axes = n_axes, .keepdims = keepdims, .correction = correction});
}

const nde_op *const nde_statistic_ops[] = {&mean_op, &var_op, &std_op, NULL};
