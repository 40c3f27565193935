/* Scaled dot-product attention. */
#include "backend/primitives/attention.h"

#include "ops/core/families.h"
#include "ops/nn/layers.h"
#include "ops/shape/like.h"

#include <inttypes.h>
#include <math.h>
#include <ndengine/ndengine.h>

enum { Q, K, V, MASK };
enum { HEADS = -3, STEPS = -2, DEPTH = -1 };

static int64_t cost_of_attention(const nde_call *call)
{
    enum { MULTIPLY_ADDS_AN_ADD = 4 };
    return nde_saturating_product(nde_call_size(call),
                                  nde_pieces(NDE_PARAMETERS(call, nde_attending)->keys, MULTIPLY_ADDS_AN_ADD));
}

const nde_primitive nde_attention_primitive = {
    .name = "attention", .cpu = nde_cpu_attention, .cost = cost_of_attention};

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

static bool infer_attention(nde_application *call)
{
    const nde_array *q = call->inputs[Q], *mask = call->n_inputs > MASK ? call->inputs[MASK] : NULL;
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

/* ---- The formula ---- */

static nde_array *size_of(nde_scope *s, nde_array *x, int64_t axis)
{
    return nde_open_size(s, x, &axis, 1, NDE_INT64);
}

static nde_array *positions_on(nde_scope *s, nde_array *x, int64_t axis)
{
    return nde_dynamic_arange(s, nde_int(s, 0), size_of(s, x, axis), nde_int(s, 1), NDE_INT64);
}

/* An extent that is known needs no wait. */
static nde_array *count_up(nde_scope *s, nde_array *x, int32_t axis)
{
    return x && !x->object ? nde_arange(s, 0, extent_of(x, axis), 1, NDE_INT64) : positions_on(s, x, axis);
}

nde_array *nde_shared_heads(nde_scope *s, nde_array *q, nde_array *k)
{
    if (!q || !k || (extent_of(q, HEADS) == extent_of(k, HEADS) && extent_of(q, HEADS) != NDE_OPEN))
        return NULL;
    return nde_floor_divide(s, nde_multiply(s, count_up(s, q, HEADS), nde_extent(s, k, HEADS)),
                            nde_extent(s, q, HEADS));
}

static double scale_for(double scale, int64_t depth)
{
    return isnan(scale) ? 1 / sqrt((double)nde_larger(depth, 1)) : scale;
}

nde_array *nde_attention_scale(nde_scope *s, nde_array *q, double scale)
{
    if (q && isnan(scale) && extent_of(q, DEPTH) == NDE_OPEN)
        return nde_reciprocal(
            s, nde_sqrt(s, nde_maximum(s, nde_astype(s, size_of(s, q, DEPTH), q->dtype), nde_int(s, 1))));
    return q ? nde_float(s, scale_for(scale, extent_of(q, DEPTH))) : NULL;
}

nde_array *nde_attention_weights(nde_scope *s, nde_array *q, nde_array *k, nde_array *mask,
                                 const nde_attention_attributes *given)
{
    nde_array *hidden = nde_float(s, -INFINITY), *zero = nde_int(s, 0);
    nde_array *scores =
        nde_matmul(s, nde_multiply(s, q, nde_attention_scale(s, q, given->scale)), nde_matrix_transpose(s, k));
    if (mask && scores)
        scores = mask->dtype == NDE_BOOL ? nde_where(s, mask, scores, hidden)
                                         : nde_add(s, scores, nde_in_dtype(s, mask, scores->dtype));
    if (given->causal) {
        nde_array *last_seen =
            nde_subtract(s, nde_add(s, count_up(s, q, STEPS), nde_extent(s, k, STEPS)), nde_extent(s, q, STEPS));
        scores = nde_where(s, nde_less_equal(s, count_up(s, k, STEPS), nde_expand_dims(s, last_seen, NDE_AXES(-1))),
                           scores, hidden);
    }
    nde_array *sees = nde_any(s, nde_not_equal(s, scores, hidden), NDE_AXES(-1), true);
    return nde_where(s, sees, nde_softmax(s, nde_where(s, sees, scores, zero), -1), zero);
}

/* A few queries at a time, so that their scores take memory linear in the keys. */
static nde_array *by_formula(const nde_application *call, nde_array *mask)
{
    enum { QUERIES = 256 };
    nde_scope *s = call->scope;
    const nde_attention_attributes *given = call->attributes;
    const int64_t queries = extent_of(call->inputs[Q], STEPS), keys = extent_of(call->inputs[K], STEPS);
    nde_array *in[MASK], *heads = nde_shared_heads(s, call->inputs[Q], call->inputs[K]);
    for (int i = Q; i <= V; i++)
        in[i] = nde_in_dtype(s, heads && i != Q ? nde_take(s, call->inputs[i], heads, HEADS) : call->inputs[i],
                             nde_without_halves(call->dtype));
    nde_array *result = queries > QUERIES ? nde_constant_result(call, 0) : NULL;
    for (int64_t first = 0, mark = s->n_handles; first < queries && nde_scope_is_ok(s); first += QUERIES) {
        const int64_t end = nde_lesser(first + QUERIES, queries),
                      seen = given->causal ? nde_larger(keys - queries + end, 0) : keys;
        nde_array *own_mask = mask ? nde_slice(s, nde_slice(s, mask, STEPS, first, end, 1), -1, 0, seen, 1) : NULL;
        nde_array *weights = nde_attention_weights(s, nde_slice(s, in[Q], STEPS, first, end, 1),
                                                   nde_slice(s, in[K], STEPS, 0, seen, 1), own_mask, given);
        nde_array *part = nde_in_dtype(s, nde_matmul(s, weights, nde_slice(s, in[V], STEPS, 0, seen, 1)), call->dtype);
        if (!result)
            return part;
        nde_assign(s, nde_slice(s, result, STEPS, first, end, 1), part);
        nde_scope_keep_only(s, mark, NULL);
    }
    return result;
}

/* ---- The kernel ---- */

/* With one batch axis. That copies only if there are several, and they cannot be joined. */
static nde_array *with_four_axes(nde_scope *s, nde_array *x)
{
    return !x || x->ndim == 4
               ? x
               : nde_reshape(s, x, NDE_SHAPE(-1, extent_of(x, HEADS), extent_of(x, STEPS), extent_of(x, DEPTH)));
}

static nde_array *by_kernel(const nde_application *call, nde_array *mask)
{
    nde_scope *s = call->scope;
    const nde_attention_attributes *given = call->attributes;
    nde_array *in[MASK + 1] = {[MASK] = with_four_axes(s, mask)};
    for (int i = Q; i <= V; i++) {
        nde_array *x = call->inputs[i];
        in[i] = with_four_axes(
            s, x->dtype == NDE_FLOAT32 && x->strides[x->ndim - 1] == 1 ? x : nde_packed(call, x, NDE_FLOAT32));
    }
    nde_array *result = nde_scope_is_ok(s)
                            ? nde_array_new(s, call->op->name, call->device, NDE_FLOAT32, call->shape, call->ndim)
                            : NULL;
    if (!result)
        return NULL;
    const int64_t *shape = in[Q]->shape;
    nde_job job;
    nde_begin_job(&job, call, &nde_attention_primitive, NDE_SHAPE(shape[0], shape[1], shape[2], in[V]->shape[3]));
    NDE_SET_PARAMETERS(&job.call, nde_attending, in[K]->shape[2], shape[3], shape[1] / in[K]->shape[1],
                       scale_for(given->scale, shape[3]), given->causal);
    for (int32_t i = 0; i < call->n_inputs; i++)
        memcpy(nde_job_add_operand(&job, in[i])->strides, in[i]->strides, 4 * sizeof(int64_t));
    nde_job_set_packed_result(&job, result);
    nde_job_submit(&job);
    return nde_in_dtype(s, result, call->dtype);
}

static nde_array *run_attention(const nde_application *call)
{
    nde_scope *s = call->scope;
    if (nde_extent_over(call->shape, call->ndim, UINT64_MAX) == 0 || call->inputs[V]->size == 0)
        return nde_constant_result(call, 0);
    nde_array *mask = call->n_inputs > MASK ? call->inputs[MASK] : NULL;
    if (mask) {
        int64_t shape[NDE_MAX_NDIM];
        memcpy(shape, call->shape, sizeof shape);
        shape[call->ndim - 1] = extent_of(call->inputs[K], STEPS);
        mask =
            nde_broadcast_to(s, mask->dtype == NDE_BOOL ? mask : nde_in_dtype(s, mask, nde_without_halves(call->dtype)),
                             shape, call->ndim);
    }
    const bool suits =
        nde_has_kernel(call, &nde_attention_primitive) && call->dtype != NDE_FLOAT64 && call->inputs[Q]->size > 0;
    return suits ? by_kernel(call, mask) : by_formula(call, mask);
}

static const nde_op attention_op = {
    NDE_OPERATOR("attention", 3, "q, k, v, [mask]", "softmax(q @ k.T * scale + mask) @ v, for each head."),
    NDE_TAKES(nde_attention_attributes, NDE_A_FLAG(nde_attention_attributes, causal),
              NDE_OPTIONAL(nde_attention_attributes, scale, "scale", FLOAT, .real = NAN)),
    .n_optional = 1, .infer = infer_attention, .run = run_attention};

nde_array *nde_attention(nde_scope *s, nde_array *q, nde_array *k, nde_array *v, nde_array *mask, bool causal,
                         double scale)
{
    return nde_apply_to(s, &attention_op, (nde_array *[]){q, k, v, mask}, mask ? 4 : 3,
                        &(nde_attention_attributes){scale, causal});
}

const nde_op *const nde_attention_ops[] = {&attention_op, NULL};
