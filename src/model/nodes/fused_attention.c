/* Attention that an exporter spelled out: by the kernel if the arrays suit it, or else as it was written. */
#include "model/nodes/fused.h"
#include "ndarray/exec/history.h"
#include "ops/nn/attention.h"

#include <math.h>

#define INPUT(role) nde_input_at(call, NDE_ATTENTION_##role)

/* One of the nodes that were fused, whose settings this one has. */
static nde_array *run_original(const nde_node_call *call, const char *type_name, nde_array *x, nde_array *other)
{
    nde_model_node node = *call->node;
    node.type = nde_find_node_type(type_name, node.opset);
    nde_node_call inner = *call;
    inner.node = &node;
    inner.inputs = (nde_array *[]){x, other};
    inner.n_inputs = other ? 2 : 1;
    return x ? node.type->run(&inner) : NULL;
}

static nde_array *then_any(const nde_node_call *call, const char *type_name, nde_array *x, nde_array *optional)
{
    return optional ? run_original(call, type_name, x, optional) : x;
}

static nde_array *as_written(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = nde_matmul(s, INPUT(Q_FACTOR) ? nde_multiply(s, INPUT(Q), INPUT(Q_FACTOR)) : INPUT(Q),
                              INPUT(K_FACTOR) ? nde_multiply(s, INPUT(TURNED_K), INPUT(K_FACTOR)) : INPUT(TURNED_K));
    if (INPUT(FACTOR))
        x = (nde_int_setting(call->node, "divides") ? nde_divide : nde_multiply)(s, x, INPUT(FACTOR));
    x = nde_plus_any(s, then_any(call, "Reshape", x, INPUT(MASKED_SHAPE)), INPUT(MASK));
    x = run_original(call, "Softmax", then_any(call, "Reshape", x, INPUT(SCORES_SHAPE)), NULL);
    if (nde_int_setting(call->node, "clears_nan"))
        x = nde_where(s, nde_isnan(s, x), nde_int(s, 0), x);
    return nde_matmul(s, x, INPUT(V));
}

/* NaN unless it is one number, which needs no gradient. */
static double factor_at(const nde_node_call *call, int32_t position)
{
    const nde_array *x = nde_input_at(call, position);
    double value = x ? NAN : 1;
    if (x && x->size == 1 && x->ndim <= INPUT(Q)->ndim && !(nde_is_recording(call->scope) && nde_has_tape(x)))
        nde_read_reals(call, position, &value, 1);
    return value;
}

/* Sets the scores' shape. */
static bool suits_kernel(const nde_node_call *call, int64_t *shape)
{
    const nde_array *q = INPUT(Q), *k = INPUT(TURNED_K), *v = INPUT(V);
    const int32_t n = q->ndim;
    const int64_t axis = nde_int_setting(call->node, "axis");
    if (n < 3 || k->ndim != n || v->ndim != n || (axis != -1 && axis != n - 1) || !q->size || !v->size ||
        q->storage->device->type != NDE_CPU || nde_without_halves(q->dtype) != NDE_FLOAT32 || k->dtype != q->dtype ||
        v->dtype != q->dtype)
        return false;
    memcpy(shape, q->shape, (size_t)n * sizeof *shape);
    shape[n - 1] = k->shape[n - 1];
    return nde_shapes_agree(q->shape, n - 2, k->shape, n - 2) && nde_shapes_agree(q->shape, n - 2, v->shape, n - 2) &&
           q->shape[n - 1] == k->shape[n - 2] && k->shape[n - 1] == v->shape[n - 2];
}

static bool broadcasts_to(const nde_array *x, const int64_t *shape, int32_t ndim)
{
    for (int32_t i = 1; i <= x->ndim; i++)
        if (i > ndim || (x->shape[x->ndim - i] != 1 && x->shape[x->ndim - i] != shape[ndim - i]))
            return false;
    return true;
}

/* For the scores, or else NULL. */
static nde_array *mask_for(const nde_node_call *call, const int64_t *shape, int32_t ndim)
{
    nde_scope *s = call->scope;
    nde_array *mask = INPUT(MASK);
    if (mask->dtype != INPUT(Q)->dtype)
        return NULL;
    if (!INPUT(MASKED_SHAPE))
        return broadcasts_to(mask, shape, ndim) ? mask : NULL;
    /* A view of one element stands in for the scores. */
    const nde_array *masked = run_original(
        call, "Reshape", nde_broadcast_to(s, nde_zeros(s, NDE_BOOL, NDE_SCALAR), shape, ndim), INPUT(MASKED_SHAPE));
    if (!masked || !broadcasts_to(mask, masked->shape, masked->ndim))
        return NULL;
    mask = run_original(call, "Reshape", nde_broadcast_to(s, mask, masked->shape, masked->ndim), INPUT(SCORES_SHAPE));
    return mask && nde_shapes_agree(mask->shape, mask->ndim, shape, ndim) ? mask : NULL;
}

nde_array *nde_run_fused_attention(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    int64_t shape[NDE_MAX_NDIM];
    if (!suits_kernel(call, shape))
        return as_written(call);
    const double last = factor_at(call, NDE_ATTENTION_FACTOR);
    const double scale = factor_at(call, NDE_ATTENTION_Q_FACTOR) * factor_at(call, NDE_ATTENTION_K_FACTOR) *
                         (nde_int_setting(call->node, "divides") ? 1 / last : last);
    nde_array *mask = INPUT(MASK) ? mask_for(call, shape, INPUT(Q)->ndim) : NULL;
    if (!isnormal((float)scale) || (INPUT(MASK) && !mask))
        return as_written(call);
    const nde_attention_attributes settings = {
        scale, .blindness = nde_int_setting(call->node, "clears_nan") ? NDE_ZEROS_FOR_BOTH : NDE_NAN_FOR_BOTH,
        .steps_lie_first = true};
    nde_array *inputs[] = {INPUT(Q), nde_matrix_transpose(s, INPUT(TURNED_K)), INPUT(V), mask};
    return nde_in_dtype(s, nde_apply_to(s, &nde_attention_op, inputs, mask ? 4 : 3, &settings), INPUT(Q)->dtype);
}
