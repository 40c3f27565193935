/* Softmax and its relatives, and layer and RMS norms. Each is a formula, unless the back end has a kernel. */
#include "ops/nn/normalization.h"
#include "backend/primitives/normalize.h"
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/reduce/reduce.h"

#include <math.h>
#include <ndengine/ndengine.h>

const nde_primitive nde_normalize_primitive = {.name = "normalize", .cpu = nde_cpu_normalize, .element_cost = 8};
const nde_primitive nde_normalizing_map_primitive = {
    .name = "normalizing_map", .cuda = nde_cuda_normalizing_map, .touches = NDE_TOUCHES_VIEWS};

static void set_float_dtypes(nde_application *call)
{
    call->dtype = nde_float_for(call->inputs[0]->dtype);
    call->operand_dtype = nde_without_halves(call->dtype);
}

/* The inputs after x: a weight, and then a bias. */
static int32_t n_rows_of(nde_normalization kind)
{
    return kind == NDE_LAYER_NORM ? 2 : kind == NDE_RMS_NORM;
}

static double epsilon_of(const nde_application *call, nde_normalization kind)
{
    return n_rows_of(kind) > 0 ? ((const nde_layer_norm_attributes *)call->attributes)->epsilon : 0;
}

static bool has_kernel(const nde_application *call)
{
    return call->axis == call->ndim - 1 && nde_has_kernel(call, &nde_normalize_primitive);
}

/* In the operand dtype. `rows` are a layer's weights and biases. */
static nde_array *normalize(const nde_application *call, nde_normalization kind, nde_array *const *rows)
{
    nde_array *x = nde_packed(call, call->inputs[0], call->operand_dtype);
    nde_array *result =
        x ? nde_array_new(call->scope, call->op->name, call->device, x->dtype, x->shape, x->ndim) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_normalize_primitive,
                  NDE_SHAPE(x->size / x->shape[call->axis], x->shape[call->axis]));
    NDE_SET_PARAMETERS(&job.call, nde_normalizing, .kind = kind, .epsilon = epsilon_of(call, kind));
    nde_job_add_packed(&job, x);
    for (int i = 0; rows && i < n_rows_of(kind); i++)
        nde_job_add_operand(&job, rows[i])->strides[1] = 1;
    nde_job_set_packed_result(&job, result);
    nde_job_submit(&job);
    return result;
}

/* A line is never shared out, so a few very long ones would leave most of a device idle. */
static bool suits_normalizing_map(const int64_t *shape, int32_t ndim, int32_t axis)
{
    enum { SHORT_LINE = 1 << 16, MANY_LINES = 128, LONGEST_LINE = 1 << 30, SIDE_BY_SIDE = 8 };
    int64_t lines = 1, together = 1;
    for (int32_t other = 0; other < ndim; other++) {
        lines *= other == axis ? 1 : shape[other];
        together = other > axis && shape[other] > 1 ? SIDE_BY_SIDE : together;
    }
    return shape[axis] <= (lines / together < MANY_LINES ? SHORT_LINE / together : LONGEST_LINE);
}

static bool has_fused_kernel(const nde_application *call)
{
    return nde_has_kernel(call, &nde_normalizing_map_primitive) &&
           suits_normalizing_map(call->shape, call->ndim, call->axis);
}

/* One pass, which takes in the casts and a deferred input. */
static nde_array *normalize_fused(const nde_application *call, nde_normalization kind)
{
    nde_array *result = nde_new_result(call);
    if (!result)
        return NULL;
    nde_job job;
    nde_program *program = &job.call.program;
    nde_begin_job(&job, call, &nde_normalizing_map_primitive, call->shape, call->ndim);
    NDE_SET_PARAMETERS(&job.call, nde_normalizing, kind, call->axis, epsilon_of(call, kind));
    nde_value_id y =
        nde_emit_unary(program, NDE_STEP_NORMALIZE, nde_job_value(&job, call->inputs[0], call->operand_dtype));
    for (int32_t i = 1; i <= n_rows_of(kind); i++)
        y = nde_emit_binary(program, i == 1 ? NDE_STEP_MULTIPLY : NDE_STEP_ADD, y,
                            nde_job_value(&job, call->inputs[i], call->operand_dtype));
    program->result = nde_emit_cast(program, y, call->dtype);
    nde_job_set_result(&job, result);
    nde_job_submit(&job);
    return result;
}

/* log(sum(exp(x - largest))). The largest element's own 1 stays out of the sum, where it would round the small ones
 * away. */
static nde_array *excess_over(nde_scope *s, nde_array *x, nde_array *largest, const int64_t *axes, int32_t n_axes)
{
    nde_array *is_largest = nde_equal(s, x, largest);
    nde_array *rest = nde_where(s, is_largest, nde_int(s, 0), nde_exp(s, nde_subtract(s, x, largest)));
    nde_array *n_tied = nde_subtract(s, nde_count_nonzero(s, is_largest, axes, n_axes, true), nde_int(s, 1));
    return nde_log1p(s, nde_add(s, nde_sum(s, rest, axes, n_axes, true), nde_in_dtype(s, n_tied, nde_dtype_of(x))));
}

/* ---- softmax and log_softmax ---- */

static bool infer_softmax(nde_application *call)
{
    if (!nde_infer_along_axis(call))
        return false;
    set_float_dtypes(call);
    return true;
}

static nde_array *softmax_formula(const nde_application *call, nde_normalization kind)
{
    nde_scope *s = call->scope;
    nde_array *x = nde_in_dtype(s, call->inputs[0], call->operand_dtype);
    nde_array *shifted = nde_subtract(s, x, nde_max(s, x, NDE_AXES(call->axis), true));
    if (kind == NDE_LOG_SOFTMAX)
        return nde_subtract(s, shifted, excess_over(s, shifted, nde_int(s, 0), NDE_AXES(call->axis)));
    /* They are needed twice, and are dearer to compute than to store. */
    nde_array *powers = nde_exp(s, shifted);
    nde_start(s, powers);
    return nde_divide(s, powers, nde_sum(s, powers, NDE_AXES(call->axis), true));
}

static nde_array *run_either_softmax(const nde_application *call, nde_normalization kind)
{
    if (call->inputs[0]->size == 0)
        return nde_constant_result(call, 0);
    if (has_fused_kernel(call))
        return normalize_fused(call, kind);
    return nde_in_dtype(call->scope, has_kernel(call) ? normalize(call, kind, NULL) : softmax_formula(call, kind),
                        call->dtype);
}

static nde_array *run_softmax(const nde_application *call)
{
    return run_either_softmax(call, NDE_SOFTMAX);
}

static const nde_op softmax_op = {NDE_OPERATOR("softmax", 1, "x", "exp(x), scaled to sum to 1 along an axis."),
                                  NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, -1)),
                                  .infer = infer_softmax, .run = run_softmax};

nde_array *nde_softmax(nde_scope *s, nde_array *x, int64_t axis)
{
    return nde_apply(s, &softmax_op, &x, &(nde_axis_attributes){.axis = axis});
}

static nde_array *run_log_softmax(const nde_application *call)
{
    return run_either_softmax(call, NDE_LOG_SOFTMAX);
}

static const nde_op log_softmax_op = {
    NDE_OPERATOR("log_softmax", 1, "x", "The logarithm of softmax, without underflow."),
    NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, -1)), .infer = infer_softmax,
    .run = run_log_softmax};

nde_array *nde_log_softmax(nde_scope *s, nde_array *x, int64_t axis)
{
    return nde_apply(s, &log_softmax_op, &x, &(nde_axis_attributes){.axis = axis});
}

/* ---- logsumexp ---- */

static bool infer_logsumexp(nde_application *call)
{
    set_float_dtypes(call);
    return nde_infer_reduced_shape(call);
}

/* The kernel needs its input stored, and gives a row to one thread, so the largest are left to the formula. */
static bool has_logsumexp_kernel(const nde_application *call)
{
    enum { LONGEST_ROW = 1 << 17, MOST_STORED = 1 << 24 };
    const nde_array *x = call->inputs[0];
    const int64_t n = nde_reduced_count(call);
    return nde_has_kernel(call, &nde_normalize_primitive) && n > 1 && n <= LONGEST_ROW && x->size <= MOST_STORED &&
           call->axes == UINT64_C(1) << (x->ndim - 1);
}

/* A result of one column asks log_softmax's kernel for what it would take off each row. */
static nde_array *logsumexp_of_rows(const nde_application *call)
{
    const int64_t n = nde_reduced_count(call), rows = call->inputs[0]->size / n;
    nde_array *x = nde_packed(call, call->inputs[0], call->operand_dtype);
    nde_array *result =
        x ? nde_array_new(call->scope, call->op->name, call->device, x->dtype, NDE_SHAPE(rows, 1)) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_normalize_primitive, NDE_SHAPE(rows, n));
    NDE_SET_PARAMETERS(&job.call, nde_normalizing, .kind = NDE_LOG_SOFTMAX);
    nde_job_add_packed(&job, x);
    nde_job_set_result(&job, result);
    nde_job_submit(&job);
    return result;
}

static nde_array *logsumexp_formula(const nde_application *call)
{
    nde_scope *s = call->scope;
    const nde_reduction_attributes *given = call->attributes;
    nde_array *x = nde_in_dtype(s, call->inputs[0], call->operand_dtype);
    nde_array *largest = nde_max(s, x, given->axes, given->n_axes, true);
    return nde_add(s, excess_over(s, x, largest, given->axes, given->n_axes), largest);
}

static nde_array *run_logsumexp(const nde_application *call)
{
    nde_scope *s = call->scope;
    if (call->inputs[0]->size == 0)
        return nde_constant_result(call, -INFINITY);
    nde_array *total = has_logsumexp_kernel(call) ? logsumexp_of_rows(call) : logsumexp_formula(call);
    return nde_reshape(s, nde_in_dtype(s, total, call->dtype), call->shape, call->ndim);
}

static const nde_op logsumexp_op = {NDE_OPERATOR("logsumexp", 1, "x", "log(sum(exp(x))), without overflow."),
                                    NDE_TAKES(nde_reduction_attributes, NDE_REDUCED_AXES(nde_reduction_attributes)),
                                    .infer = infer_logsumexp, .run = run_logsumexp, .reduction = NDE_SUM};

nde_array *nde_logsumexp(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &logsumexp_op, x, axes, n_axes, keepdims);
}

/* ---- layer_norm and rms_norm ---- */

bool nde_infer_normalized(nde_application *call, double epsilon)
{
    nde_infer_same(call);
    set_float_dtypes(call);
    return epsilon >= 0 || nde_refuse(call, NDE_ERROR_ARGUMENT, "epsilon is %g, not 0 or more", epsilon);
}

static bool infer_layer_norm(nde_application *call)
{
    const nde_layer_norm_attributes *given = call->attributes;
    bool ok = nde_infer_normalized(call, given->epsilon) && nde_resolve_axis(call, -1, call->ndim, &call->axis);
    for (int32_t i = 1; ok && i < call->n_inputs; i++)
        ok = nde_check_broadcasts(call, call->inputs[i]);
    return ok;
}

nde_array *nde_layer_spread(nde_scope *s, nde_array *x, double epsilon)
{
    return nde_sqrt(
        s, nde_add(s, nde_var(s, nde_in_dtype(s, x, NDE_FLOAT64), NDE_AXES(-1), true, 0), nde_float(s, epsilon)));
}

static nde_array *standardize(const nde_application *call)
{
    const nde_layer_norm_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    nde_array *x = nde_in_dtype(s, call->inputs[0], NDE_FLOAT64);
    nde_array *centred = nde_subtract(s, x, nde_mean(s, x, NDE_AXES(-1), true));
    /* What rounding left of the mean, which only float64 can see. */
    if (call->dtype == NDE_FLOAT64)
        centred = nde_subtract(s, centred, nde_mean(s, centred, NDE_AXES(-1), true));
    return nde_in_dtype(s, nde_divide(s, centred, nde_layer_spread(s, call->inputs[0], given->epsilon)),
                        call->operand_dtype);
}

static bool is_one_row(const nde_array *x)
{
    return x->ndim == 0 || x->size == x->shape[x->ndim - 1];
}

static nde_array *as_row(const nde_application *call, nde_array *x)
{
    int64_t extent = call->shape[call->axis];
    bool suits = x->size == extent && !nde_is_weak(x);
    return suits ? nde_packed(call, x, call->operand_dtype) : nde_full(call->scope, x, call->operand_dtype, &extent, 1);
}

static nde_array *run_layer_norm(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *weight = call->inputs[1], *bias = call->inputs[2], *result;
    if (call->inputs[0]->size == 0)
        return nde_constant_result(call, 0);
    if (has_fused_kernel(call))
        return normalize_fused(call, NDE_LAYER_NORM);
    if (has_kernel(call) && is_one_row(weight) && is_one_row(bias)) {
        result = normalize(call, NDE_LAYER_NORM, (nde_array *[]){as_row(call, weight), as_row(call, bias)});
    } else {
        result = nde_multiply(s, standardize(call), nde_in_dtype(s, weight, call->operand_dtype));
        result =
            nde_reshape(s, nde_add(s, result, nde_in_dtype(s, bias, call->operand_dtype)), call->shape, call->ndim);
    }
    return nde_in_dtype(s, result, call->dtype);
}

static const nde_op layer_norm_op = {
    NDE_OPERATOR("layer_norm", 3, "x, weight, bias",
                 "x with mean 0 and variance 1 along its last axis, then scaled and shifted."),
    NDE_TAKES(nde_layer_norm_attributes,
              NDE_OPTIONAL(nde_layer_norm_attributes, epsilon, "epsilon", FLOAT, .real = 1e-5)),
    .takes_weak = true, .infer = infer_layer_norm, .run = run_layer_norm};

nde_array *nde_layer_norm(nde_scope *s, nde_array *x, nde_array *weight, nde_array *bias, double epsilon)
{
    return nde_apply(s, &layer_norm_op, (nde_array *[]){x, weight, bias},
                     &(nde_layer_norm_attributes){.epsilon = epsilon});
}

nde_array *nde_root_mean_square(nde_scope *s, nde_array *x, double epsilon)
{
    nde_array *mean = nde_mean(s, nde_square(s, nde_in_dtype(s, x, NDE_FLOAT64)), NDE_AXES(-1), true);
    return nde_sqrt(s, nde_add(s, mean, nde_float(s, epsilon)));
}

static nde_array *rms_formula(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *root = nde_root_mean_square(s, x, epsilon_of(call, NDE_RMS_NORM));
    nde_array *unit = nde_in_dtype(s, nde_divide(s, x, root), call->operand_dtype);
    return nde_reshape(s, nde_multiply(s, unit, nde_in_dtype(s, call->inputs[1], call->operand_dtype)), call->shape,
                       call->ndim);
}

static nde_array *run_rms_norm(const nde_application *call)
{
    nde_array *weight = call->inputs[1];
    if (call->inputs[0]->size == 0)
        return nde_constant_result(call, 0);
    if (has_fused_kernel(call))
        return normalize_fused(call, NDE_RMS_NORM);
    nde_array *result = has_kernel(call) && is_one_row(weight)
                            ? normalize(call, NDE_RMS_NORM, (nde_array *[]){as_row(call, weight)})
                            : rms_formula(call);
    return nde_in_dtype(call->scope, result, call->dtype);
}

static const nde_op rms_norm_op = {
    NDE_OPERATOR("rms_norm", 2, "x, weight", "x with a mean square of 1 along its last axis, then scaled."),
    NDE_TAKES(nde_layer_norm_attributes, NDE_REQUIRED(nde_layer_norm_attributes, epsilon, "epsilon", FLOAT)),
    .takes_weak = true, .infer = infer_layer_norm, .run = run_rms_norm};

nde_array *nde_rms_norm(nde_scope *s, nde_array *x, nde_array *weight, double epsilon)
{
    return nde_apply(s, &rms_norm_op, (nde_array *[]){x, weight}, &(nde_layer_norm_attributes){.epsilon = epsilon});
}

const nde_op *const nde_normalization_ops[] = {&softmax_op,    &log_softmax_op, &logsumexp_op,
                                               &layer_norm_op, &rms_norm_op,    NULL};
