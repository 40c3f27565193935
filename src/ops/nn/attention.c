/* Scaled dot-product attention. */
#include "backend/primitives/attention.h"

#include "ops/core/families.h"
#include "ops/nn/attention.h"

#include <inttypes.h>
#include <math.h>
#include <ndengine/ndengine.h>

enum { Q = NDE_Q, K, V, MASK };
enum { HEADS = -3, STEPS = -2, DEPTH = -1 };

static int64_t cost_of_attention(const nde_call *call)
{
    enum { MULTIPLY_ADDS_AN_ADD = 4 };
    return nde_saturating_product(nde_call_size(call),
                                  nde_pieces(NDE_PARAMETERS(call, nde_attending)->keys, MULTIPLY_ADDS_AN_ADD));
}

const nde_primitive nde_attention_primitive = {
    .name = "attention", .cpu = nde_cpu_attention, .cost = cost_of_attention};

const nde_primitive nde_attention_back_primitive = {
    .name = "attention_back", .cpu = nde_cpu_attention_back, .cost = cost_of_attention};

static int64_t extent_of(const nde_array *x, int32_t from_end)
{
    return x->shape[x->ndim + from_end];
}

static bool check_shapes(const nde_application *call)
{
    const nde_array *q = call->inputs[Q], *k = call->inputs[K], *v = call->inputs[V];
    const char *fault = NULL;
    if (q->ndim < 3 || k->ndim != q->ndim || v->ndim != q->ndim)
        fault = "are not all (..., heads, steps, depth)";
    else if (!nde_shapes_agree(q->shape, q->ndim + HEADS, k->shape, q->ndim + HEADS) ||
             !nde_shapes_agree(k->shape, k->ndim - 1, v->shape, k->ndim - 1))
        fault = "differ in their batch, or in the heads or steps of k and v";
    else if (!nde_extents_agree(extent_of(q, DEPTH), extent_of(k, DEPTH)))
        fault = "differ in the depth of q and k";
    else if (!nde_extents_agree(extent_of(q, HEADS), extent_of(k, HEADS)) &&
             (extent_of(k, HEADS) == 0 || extent_of(q, HEADS) % extent_of(k, HEADS)))
        fault = "have heads of k that do not divide those of q";
    return !fault || nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s, %s and %s %s", NDE_SHAPE_TEXT(q), NDE_SHAPE_TEXT(k),
                                NDE_SHAPE_TEXT(v), fault);
}

static nde_array *mask_of(const nde_application *call)
{
    return call->n_inputs > call->op->n_inputs ? call->inputs[call->op->n_inputs] : NULL;
}

static bool infer_attention(nde_application *call)
{
    const nde_array *q = call->inputs[Q], *mask = mask_of(call);
    if (!nde_infer_float_dtype(call, MASK) || !check_shapes(call))
        return false;
    nde_set_shape(call, q->shape, q->ndim);
    call->shape[q->ndim - 1] = extent_of(call->inputs[K], STEPS);
    if (mask && nde_is_integer(mask->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "the mask is %s, not bool or a float", nde_dtype_name(mask->dtype));
    if (mask && mask->ndim > q->ndim)
        return nde_refuse(call, NDE_ERROR_SHAPE, "the mask, of shape %s, has more axes than q", NDE_SHAPE_TEXT(mask));
    if (mask && !nde_check_broadcasts(call, mask))
        return false;
    call->shape[q->ndim - 1] = extent_of(call->inputs[V], DEPTH);
    return true;
}

/* With one batch axis. That copies only if there are several, and they cannot be joined. */
static nde_array *with_four_axes(nde_scope *s, nde_array *x)
{
    return !x || x->ndim == 4
               ? x
               : nde_reshape(s, x, NDE_SHAPE(-1, extent_of(x, HEADS), extent_of(x, STEPS), extent_of(x, DEPTH)));
}

/* The call's arrays and then the mask, as the kernels take them. */
static void list_operands(const nde_application *call, nde_array *mask, nde_array **in)
{
    for (int32_t i = 0; i < call->op->n_inputs; i++) {
        nde_array *x = call->inputs[i];
        in[i] = with_four_axes(call->scope, x->dtype == NDE_FLOAT32 && x->strides[x->ndim - 1] == 1
                                                ? x
                                                : nde_packed(call, x, NDE_FLOAT32));
    }
    in[call->op->n_inputs] = with_four_axes(call->scope, mask);
}

static void begin_job(nde_job *job, const nde_application *call, const nde_primitive *primitive, nde_array *const *in)
{
    const nde_attention_attributes *given = call->attributes;
    const int64_t *shape = in[Q]->shape;
    nde_begin_job(job, call, primitive, NDE_SHAPE(shape[0], shape[1], shape[2], in[V]->shape[3]));
    NDE_SET_PARAMETERS(&job->call, nde_attending, in[K]->shape[2], shape[3], shape[1] / in[K]->shape[1],
                       nde_scale_for(given->scale, shape[3]), given->causal, given->blindness);
    for (int32_t i = 0; i < call->n_inputs; i++)
        memcpy(nde_job_add_operand(job, in[i])->strides, in[i]->strides, 4 * sizeof(int64_t));
}

/* Values are read down their columns, once for every few queries, and rows that lie far apart compete for a few sets
 * of the cache. */
static bool repays_packing(const nde_array *q, const nde_array *v)
{
    enum { MANY_QUERIES = 512 };
    const int64_t queries = extent_of(q, STEPS);
    return queries >= MANY_QUERIES && extent_of(v, STEPS) / 2 <= queries &&
           v->strides[v->ndim + STEPS] > 2 * extent_of(v, DEPTH);
}

static nde_array *by_kernel(const nde_application *call, nde_array *mask)
{
    nde_scope *s = call->scope;
    const nde_attention_attributes *given = call->attributes;
    nde_array *in[MASK + 1] = {0};
    list_operands(call, mask, in);
    if (in[Q] && in[V] && repays_packing(in[Q], in[V]))
        in[V] = nde_packed(call, in[V], NDE_FLOAT32);
    int64_t stored[NDE_MAX_NDIM];
    memcpy(stored, call->shape, sizeof stored);
    if (given->steps_lie_first) {
        stored[call->ndim + HEADS] = call->shape[call->ndim + STEPS];
        stored[call->ndim + STEPS] = call->shape[call->ndim + HEADS];
    }
    nde_array *result =
        nde_scope_is_ok(s) ? nde_array_new(s, call->op->name, call->device, NDE_FLOAT32, stored, call->ndim) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    begin_job(&job, call, &nde_attention_primitive, in);
    nde_job_set_packed_result(&job, result);
    if (given->steps_lie_first) {
        job.call.out.strides[1] = job.call.shape[3];
        job.call.out.strides[2] = job.call.shape[3] * job.call.shape[1];
    }
    nde_job_submit(&job);
    return given->steps_lie_first ? nde_moveaxis(s, result, NDE_AXES(STEPS), NDE_AXES(HEADS))
                                  : nde_in_dtype(s, result, call->dtype);
}

/* With the scores' shape, or NULL. */
static nde_array *broadcast_mask(const nde_application *call)
{
    nde_array *mask = mask_of(call);
    if (!mask)
        return NULL;
    int64_t shape[NDE_MAX_NDIM];
    memcpy(shape, call->shape, sizeof shape);
    shape[call->ndim - 1] = extent_of(call->inputs[K], STEPS);
    mask = mask->dtype == NDE_BOOL ? mask : nde_in_dtype(call->scope, mask, nde_without_halves(call->dtype));
    return nde_broadcast_to(call->scope, mask, shape, call->ndim);
}

static bool suits_kernel(const nde_application *call, const nde_primitive *primitive)
{
    return nde_has_kernel(call, primitive) && call->dtype != NDE_FLOAT64 && call->inputs[Q]->size > 0;
}

static nde_array *run_attention(const nde_application *call)
{
    if (nde_extent_over(call->shape, call->ndim, UINT64_MAX) == 0 || call->inputs[V]->size == 0)
        return nde_constant_result(call, 0);
    return (suits_kernel(call, &nde_attention_primitive) ? by_kernel : nde_attend_in_blocks)(call,
                                                                                             broadcast_mask(call));
}

#define SETTINGS                                                                                                       \
    NDE_TAKES(nde_attention_attributes, NDE_A_FLAG(nde_attention_attributes, causal),                                  \
              NDE_OPTIONAL(nde_attention_attributes, scale, "scale", FLOAT, .real = NAN))

const nde_op nde_attention_op = {
    NDE_OPERATOR("attention", 3, "q, k, v, [mask]", "softmax(q @ k.T * scale + mask) @ v, for each head."), SETTINGS,
    .n_optional = 1, .infer = infer_attention, .run = run_attention};

nde_array *nde_attention(nde_scope *s, nde_array *q, nde_array *k, nde_array *v, nde_array *mask, bool causal,
                         double scale)
{
    return nde_apply_to(s, &nde_attention_op, (nde_array *[]){q, k, v, mask}, mask ? 4 : 3,
                        &(nde_attention_attributes){scale, .causal = causal});
}

static void infer_gradient(nde_application *call, int32_t input)
{
    nde_set_shape(call, call->inputs[input]->shape, call->inputs[input]->ndim);
}

static bool infer_adjoint(nde_application *call)
{
    const nde_array *upstream = call->inputs[V + 1];
    if (!infer_attention(call))
        return false;
    if (!nde_shapes_agree(upstream->shape, upstream->ndim, call->shape, call->ndim))
        return nde_refuse(call, NDE_ERROR_SHAPE, "the attention has shape %s, not %s", NDE_SHAPE_TEXT(call),
                          NDE_SHAPE_TEXT(upstream));
    infer_gradient(call, Q);
    return true;
}

static void back_by_kernel(const nde_application *call, nde_array *mask, nde_array **gradients)
{
    nde_scope *s = call->scope;
    nde_array *in[MASK + 2] = {0};
    list_operands(call, mask, in);
    for (int32_t i = Q; i <= V && nde_scope_is_ok(s); i++)
        gradients[i] = nde_array_new(s, call->op->name, call->device, NDE_FLOAT32, call->inputs[i]->shape, call->ndim);
    if (!nde_scope_is_ok(s))
        return;
    nde_job job;
    begin_job(&job, call, &nde_attention_back_primitive, in);
    nde_job_set_packed_result(&job, gradients[Q]);
    nde_job_add_result(&job, gradients[K]);
    nde_job_add_result(&job, gradients[V]);
    nde_job_submit(&job);
    for (int32_t i = Q; i <= V; i++)
        gradients[i] = nde_in_dtype(s, gradients[i], call->dtype);
}

static void run_adjoint(const nde_application *call, nde_array **gradients)
{
    if (call->inputs[V]->size > 0 && call->inputs[V + 1]->size > 0) {
        (suits_kernel(call, &nde_attention_back_primitive) ? back_by_kernel : nde_attend_back_in_blocks)(
            call, broadcast_mask(call), gradients);
        return;
    }
    for (int32_t i = Q; i <= V; i++) {
        nde_application each = *call;
        infer_gradient(&each, i);
        gradients[i] = nde_constant_result(&each, 0);
    }
}

const nde_op nde_attention_adjoint_op = {
    NDE_OPERATOR("attention_adjoint", 4, "q, k, v, upstream, [mask]", "The gradients of attention in q, k and v."),
    SETTINGS,
    .n_optional = 1,
    .n_outputs = 3,
    .infer = infer_adjoint,
    .infer_result = infer_gradient,
    .run_several = run_adjoint};

const nde_op *const nde_attention_ops[] = {&nde_attention_op, &nde_attention_adjoint_op, NULL};
