#include "ops/nn/standardize.h"

#include "backend/primitives/standardize.h"
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/nn/channels.h"
#include "ops/nn/normalization.h"

#include <ndengine/ndengine.h>

const nde_primitive nde_moments_primitive = {.name = "moments", .cpu = nde_cpu_moments, .element_cost = 2};
const nde_primitive nde_standardize_back_primitive = {
    .name = "standardize_back", .cpu = nde_cpu_standardize_back, .element_cost = 4};

#define AN_EPSILON NDE_OPTIONAL(nde_standardize_attributes, epsilon, "epsilon", FLOAT, .real = 1e-5)

static const uint64_t ALL_BUT_CHANNELS = ~UINT64_C(2);

static double epsilon_of(const nde_application *call)
{
    return ((const nde_standardize_attributes *)call->attributes)->epsilon;
}

static bool is_by_rows(const nde_application *call)
{
    return call->op == &nde_layer_norm_adjoint_op;
}

static bool keeps_mean(const nde_application *call)
{
    return is_by_rows(call) && ((const nde_standardize_attributes *)call->attributes)->keeps_mean;
}

/* ---- The formula ---- */

nde_standard_form nde_standard_form_of(nde_scope *s, const nde_application *call)
{
    nde_array *x = nde_in_dtype(s, call->inputs[0], call->operand_dtype), *one = nde_int(s, 1);
    nde_standard_form form = {{-1}, 1, .keeps_mean = keeps_mean(call)};
    const double epsilon = epsilon_of(call);
    if (is_by_rows(call)) {
        form.values =
            form.keeps_mean ? nde_rms_norm(s, x, one, epsilon) : nde_layer_norm(s, x, one, nde_int(s, 0), epsilon);
        form.spread = (form.keeps_mean ? nde_root_mean_square : nde_layer_spread)(s, x, epsilon);
    } else {
        nde_array *variance;
        form.n_axes = nde_list_axes(form.axes, ALL_BUT_CHANNELS, call->ndim);
        form.values = nde_normalize_batch(s, x, one, nde_int(s, 0), epsilon, NULL, &variance);
        form.spread = nde_along_channels(s, nde_sqrt(s, nde_add(s, variance, nde_float(s, epsilon))), call->ndim);
    }
    form.spread = nde_in_dtype(s, form.spread, call->operand_dtype);
    return form;
}

nde_array *nde_mean_product(nde_scope *s, const nde_standard_form *form, nde_array *a, nde_array *b)
{
    return nde_mean(s, nde_multiply(s, a, b), form->axes, form->n_axes, true);
}

nde_array *nde_through_standardizing(nde_scope *s, const nde_standard_form *form, nde_array *gradient)
{
    nde_array *along = nde_multiply(s, form->values, nde_mean_product(s, form, gradient, form->values));
    if (!form->keeps_mean)
        gradient = nde_subtract(s, gradient, nde_mean(s, gradient, form->axes, form->n_axes, true));
    return nde_divide(s, nde_subtract(s, gradient, along), form->spread);
}

/* ---- The kernels ---- */

/* As (outer, channels, inner), if that suits. */
static bool describe_for_kernel(const nde_application *call, const nde_primitive *primitive, int64_t *shape)
{
    const nde_array *x = call->inputs[0];
    if (x->size == 0 || call->operand_dtype != NDE_FLOAT32 || !nde_has_kernel(call, primitive))
        return false;
    shape[0] = is_by_rows(call) ? 1 : x->shape[0];
    shape[1] = is_by_rows(call) ? x->size / x->shape[x->ndim - 1] : x->shape[1];
    shape[2] = x->size / shape[0] / shape[1];
    return shape[2] >= NDE_LEAST_STANDARDIZED;
}

static void submit(const nde_application *call, const nde_primitive *primitive, const int64_t *shape,
                   nde_array *const *operands, int32_t n_operands, nde_array *const *results, int32_t n_results)
{
    if (!nde_scope_is_ok(call->scope))
        return;
    nde_job job;
    nde_begin_job(&job, call, primitive, shape, 3);
    NDE_SET_PARAMETERS(&job.call, nde_standardizing, epsilon_of(call), keeps_mean(call));
    for (int32_t i = 0; i < n_operands; i++)
        nde_job_add_operand(&job, operands[i]);
    nde_job_set_result(&job, results[0]);
    memset(job.call.out.strides, 0, 3 * sizeof(int64_t));
    for (int32_t i = 1; i < n_results; i++)
        nde_job_add_result(&job, results[i]);
    nde_job_submit(&job);
}

static nde_array *new_floats(const nde_application *call, const int64_t *shape, int32_t ndim)
{
    return nde_scope_is_ok(call->scope)
               ? nde_array_new(call->scope, call->op->name, call->device, NDE_FLOAT32, shape, ndim)
               : NULL;
}

/* With a weight there are three gradients. */
static void back_by_kernel(const nde_application *call, const int64_t *shape, nde_array **gradients)
{
    nde_scope *s = call->scope;
    const bool has_weight = !is_by_rows(call);
    nde_array *operands[] = {nde_packed(call, call->inputs[0], NDE_FLOAT32),
                             nde_packed(call, call->inputs[1], NDE_FLOAT32), NULL};
    if (has_weight)
        operands[2] = call->inputs[2]->ndim == 1 ? nde_packed(call, call->inputs[2], NDE_FLOAT32)
                                                 : nde_full(s, call->inputs[2], NDE_FLOAT32, shape + 1, 1);
    gradients[0] = new_floats(call, call->shape, call->ndim);
    for (int i = 1; has_weight && i <= 2; i++)
        gradients[i] = new_floats(call, shape + 1, 1);
    submit(call, &nde_standardize_back_primitive, shape, operands, 2 + has_weight, gradients, has_weight ? 3 : 1);
    gradients[0] = nde_in_dtype(s, gradients[0], call->dtype);
}

/* ---- normalize_batch ---- */

static bool infer_normalize_batch(nde_application *call)
{
    return nde_check_per_channel(call, 1, "weight") && nde_check_per_channel(call, 2, "bias") &&
           nde_infer_normalized(call, epsilon_of(call));
}

static void infer_for_each_channel(nde_application *call, int32_t result)
{
    (void)result;
    call->dtype = call->operand_dtype;
    nde_set_shape(call, call->inputs[0]->shape + 1, 1);
}

/* Only the statistics take a pass of their own. The result is deferred, and fuses with what follows. */
static void run_normalize_batch(const nde_application *call, nde_array **results)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    int64_t shape[3], axes[NDE_MAX_NDIM];
    if (describe_for_kernel(call, &nde_moments_primitive, shape)) {
        nde_array *packed = nde_packed(call, x, NDE_FLOAT32);
        for (int i = 1; i <= 2; i++)
            results[i] = new_floats(call, shape + 1, 1);
        submit(call, &nde_moments_primitive, shape, &packed, 1, results + 1, 2);
    } else {
        const int32_t n_axes = nde_list_axes(axes, ALL_BUT_CHANNELS, call->ndim);
        nde_array *wide = nde_in_dtype(s, x, call->operand_dtype);
        results[1] = nde_mean(s, wide, axes, n_axes, false);
        results[2] = nde_var(s, wide, axes, n_axes, false, 0);
    }
    results[0] = nde_batch_norm(s, x, results[1], results[2], call->inputs[1], call->inputs[2], epsilon_of(call));
}

const nde_op nde_normalize_batch_op = {
    NDE_OPERATOR("normalize_batch", 3, "x, weight, bias",
                 "batch_norm by the batch's own statistics, and then that mean and variance."),
    NDE_TAKES(nde_standardize_attributes, AN_EPSILON),
    .takes_weak = true,
    .n_outputs = 3,
    .infer = infer_normalize_batch,
    .infer_result = infer_for_each_channel,
    .run_several = run_normalize_batch};

nde_array *nde_normalize_batch(nde_scope *s, nde_array *x, nde_array *weight, nde_array *bias, double epsilon,
                               nde_array **mean, nde_array **variance)
{
    nde_array *results[3], **places[] = {NULL, mean, variance};
    nde_expand(s, &nde_normalize_batch_op, (nde_array *[]){x, weight, bias}, 3,
               &(nde_standardize_attributes){.epsilon = epsilon}, results, 3);
    for (int i = 1; i <= 2; i++) {
        if (places[i])
            *places[i] = results[i];
        else if (results[i])
            nde_drop(s, results[i]);
    }
    return results[0];
}

/* ---- The adjoints ---- */

static bool infer_adjoint(nde_application *call)
{
    const nde_array *x = call->inputs[0], *upstream = call->inputs[1];
    if (!nde_shapes_agree(x->shape, x->ndim, upstream->shape, upstream->ndim))
        return nde_refuse(call, NDE_ERROR_SHAPE, "x has shape %s, but the upstream %s", NDE_SHAPE_TEXT(x),
                          NDE_SHAPE_TEXT(upstream));
    return nde_infer_normalized(call, epsilon_of(call)) &&
           (is_by_rows(call) ? nde_resolve_axis(call, -1, call->ndim, &call->axis)
                             : nde_check_per_channel(call, 2, "weight"));
}

static void run_adjoint(const nde_application *call, nde_array **gradients)
{
    nde_scope *s = call->scope;
    int64_t shape[3];
    if (describe_for_kernel(call, &nde_standardize_back_primitive, shape)) {
        back_by_kernel(call, shape, gradients);
        return;
    }
    const nde_standard_form form = nde_standard_form_of(s, call);
    nde_array *upstream = nde_in_dtype(s, call->inputs[1], call->operand_dtype);
    nde_array *of_x = nde_through_standardizing(s, &form, upstream);
    if (!is_by_rows(call)) {
        nde_array *weight = nde_in_dtype(s, call->inputs[2], call->operand_dtype);
        of_x = nde_multiply(s, of_x, nde_along_channels(s, weight, call->ndim));
        gradients[1] = nde_sum(s, nde_multiply(s, upstream, form.values), form.axes, form.n_axes, false);
        gradients[2] = nde_sum(s, upstream, form.axes, form.n_axes, false);
    }
    gradients[0] = nde_in_dtype(s, of_x, call->dtype);
}

const nde_op nde_normalize_batch_adjoint_op = {
    NDE_OPERATOR("normalize_batch_adjoint", 3, "x, upstream, weight",
                 "The gradients of normalize_batch in x, the weight and the bias."),
    NDE_TAKES(nde_standardize_attributes, AN_EPSILON),
    .n_outputs = 3,
    .infer = infer_adjoint,
    .infer_result = infer_for_each_channel,
    .run_several = run_adjoint};

static nde_array *run_layer_norm_adjoint(const nde_application *call)
{
    nde_array *gradients[3] = {0};
    run_adjoint(call, gradients);
    return gradients[0];
}

const nde_op nde_layer_norm_adjoint_op = {
    NDE_OPERATOR("layer_norm_adjoint", 2, "x, upstream",
                 "The gradient of layer_norm without a weight, or with `keeps_mean` of rms_norm."),
    NDE_TAKES(nde_standardize_attributes, AN_EPSILON, NDE_A_FLAG(nde_standardize_attributes, keeps_mean)),
    .infer = infer_adjoint, .run = run_layer_norm_adjoint};

const nde_op *const nde_standardize_ops[] = {&nde_normalize_batch_op, &nde_normalize_batch_adjoint_op,
                                             &nde_layer_norm_adjoint_op, NULL};
