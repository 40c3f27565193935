/* Linear layers. */
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/nn/layers.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

/* A few rows cost what reading the weights does. */
static int64_t cost_of_layer(const nde_call *call)
{
    enum { MULTIPLY_ADDS_AN_ADD = 16, FEW_ROWS = 8 };
    return nde_saturating_product(call->shape[0] + FEW_ROWS, call->shape[1] * call->shape[2]) / MULTIPLY_ADDS_AN_ADD;
}

const nde_primitive nde_linear_primitive = {.name = "linear", .cpu = nde_cpu_linear, .cost = cost_of_layer};

bool nde_infer_float_dtype(nde_application *call, int32_t count)
{
    call->dtype = nde_promote_all(call->inputs, count, NULL, 0);
    return nde_is_float(call->dtype) ||
           nde_refuse(call, NDE_ERROR_DTYPE, "the inputs are %s, not floats", nde_dtype_name(call->dtype));
}

bool nde_check_bias(const nde_application *call, int32_t position, int64_t extent)
{
    const nde_array *bias = position < call->n_inputs ? call->inputs[position] : NULL;
    return !bias || nde_shapes_agree(bias->shape, bias->ndim, &extent, 1) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "the bias has shape %s, not (%" PRId64 ")", NDE_SHAPE_TEXT(bias), extent);
}

static bool infer_features(nde_application *call, int64_t out, int64_t in, int32_t bias_at)
{
    const nde_array *x = call->inputs[0];
    if (x->ndim == 0 || !nde_extents_agree(x->shape[x->ndim - 1], in))
        return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s does not end in the weights' %" PRId64 " input features",
                          NDE_SHAPE_TEXT(x), in);
    nde_set_shape(call, x->shape, x->ndim);
    call->shape[x->ndim - 1] = out;
    return nde_check_bias(call, bias_at, out);
}

static bool infer_linear(nde_application *call)
{
    const nde_array *w = call->inputs[1];
    if (w->ndim != 2)
        return nde_refuse(call, NDE_ERROR_SHAPE, "the weights have shape %s, not (out, in)", NDE_SHAPE_TEXT(w));
    return nde_infer_float_dtype(call, 2) && infer_features(call, w->shape[0], w->shape[1], 2);
}

static bool suits_kernel(const nde_application *call)
{
    return nde_has_kernel(call, &nde_linear_primitive) && call->dtype != NDE_FLOAT64 && call->inputs[0]->size > 0 &&
           call->inputs[1]->size > 0;
}

static const nde_sequel *sequel_of(const nde_application *call)
{
    return call->op->attributes ? ((const nde_packing_attributes *)call->attributes)->sequel : NULL;
}

/* `scales` and `bias` may be NULL. */
static nde_array *by_kernel(const nde_application *call, nde_weight_format format, nde_array *w, nde_array *scales,
                            nde_array *bias)
{
    nde_scope *s = call->scope;
    nde_array *x = nde_packed(call, call->inputs[0], NDE_FLOAT32);
    const nde_epilogue_plan plan = nde_plan_epilogue(call, bias, sequel_of(call));
    nde_array *result = nde_scope_is_ok(s)
                            ? nde_array_new(s, call->op->name, call->device, NDE_FLOAT32, call->shape, call->ndim)
                            : NULL;
    if (!result)
        return NULL;
    const int64_t in = x->shape[x->ndim - 1], out = call->shape[call->ndim - 1];
    nde_job job;
    nde_begin_job(&job, call, &nde_linear_primitive, NDE_SHAPE(x->size / in, out, in));
    NDE_SET_PARAMETERS(&job.call, nde_weight_format, format.is_packed, format.bits, plan.epilogue);
    nde_job_add_operand(&job, x);
    nde_job_add_operand(&job, w)->strides[1] = w->strides[0];
    if (scales)
        nde_job_add_operand(&job, scales);
    return nde_submit_layer(&job, call, &plan, result);
}

static nde_array *by_formula(const nde_application *call, nde_array *w, nde_array *bias)
{
    nde_scope *s = call->scope;
    nde_array *y = nde_matmul(s, call->inputs[0], nde_matrix_transpose(s, w));
    y = bias && y ? nde_add(s, y, nde_in_dtype(s, bias, nde_without_halves(y->dtype))) : y;
    return nde_run_sequel(s, nde_in_dtype(s, y, call->dtype), sequel_of(call));
}

static nde_array *run_linear(const nde_application *call)
{
    nde_array *w = call->inputs[1], *bias = call->n_inputs > 2 ? call->inputs[2] : NULL;
    return suits_kernel(call) && nde_is_float(w->dtype) && w->strides[1] == 1
               ? by_kernel(call, (nde_weight_format){0}, w, NULL, bias)
               : by_formula(call, w, bias);
}

static const nde_op linear_op = {NDE_OPERATOR("linear", 2, "x, w, [bias]", "x @ w.T + bias."), .n_optional = 1,
                                 .infer = infer_linear, .run = run_linear};

static bool infer_packed_linear(nde_application *call)
{
    const nde_packing_attributes *given = call->attributes;
    if (!nde_check_packed(call, 1))
        return false;
    call->dtype = nde_promote_dtypes(call->inputs[0]->dtype, given->dtype);
    return infer_features(call, given->out, given->in, 3);
}

static nde_array *run_packed_linear(const nde_application *call)
{
    const nde_packing_attributes *given = call->attributes;
    nde_array *w = call->inputs[1], *bias = call->n_inputs > 3 ? call->inputs[3] : NULL;
    if (!suits_kernel(call))
        return by_formula(call, nde_unpack_parts(call->scope, call->inputs + 1, given), bias);
    return by_kernel(call, (nde_weight_format){true, .bits = (int32_t)given->bits}, nde_packed(call, w, w->dtype),
                     given->bits ? nde_packed(call, call->inputs[2], NDE_BFLOAT16) : NULL, bias);
}

static const nde_op packed_linear_op = {
    NDE_OPERATOR("packed_linear", 3, "x, weights, scales, [bias]", "linear, on the results of pack_weights."),
    NDE_PACKING_ATTRIBUTES, .n_optional = 1, .infer = infer_packed_linear, .run = run_packed_linear};

nde_array *nde_linear_then(nde_scope *s, nde_array *x, nde_array *w, nde_array *bias, const nde_sequel *sequel)
{
    if (!nde_is_object(w, NDE_PACKED_WEIGHTS))
        return nde_run_sequel(s, nde_apply_to(s, &linear_op, (nde_array *[]){x, w, bias}, bias ? 3 : 2, NULL), sequel);
    nde_packing_attributes given = ((const nde_packed_weights *)w->object)->packing;
    given.sequel = sequel;
    return nde_apply_to(s, &packed_linear_op, (nde_array *[]){x, w->object->parts[0], w->object->parts[1], bias},
                        bias ? 4 : 3, &given);
}

nde_array *nde_linear(nde_scope *s, nde_array *x, nde_array *w, nde_array *bias)
{
    return nde_linear_then(s, x, w, bias, NULL);
}

const nde_op *const nde_linear_ops[] = {&linear_op, &packed_linear_op, NULL};
