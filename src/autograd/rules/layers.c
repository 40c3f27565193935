/* The gradients of linear layers, convolutions and attention. */
#include "ops/nn/layers.h"

#include "autograd/rules/rule.h"

#include <ndengine/ndengine.h>

static nde_array *linear_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *x = b->call->inputs[0];
    int64_t rows[NDE_MAX_NDIM];
    const int32_t count = nde_list_axes(rows, UINT64_MAX, x->ndim - 1);
    return b->input == 0   ? nde_matmul(s, b->upstream, b->call->inputs[1])
           : b->input == 1 ? nde_tensordot(s, b->upstream, x, rows, count, rows, count)
                           : b->upstream;
}

static nde_array *packed_linear_gradient(nde_scope *s, const nde_backward *b)
{
    if (b->input == 0)
        return nde_matmul(s, b->upstream, nde_unpack_parts(s, b->call->inputs + 1, b->call->attributes));
    return b->input == 3 ? b->upstream : NULL;
}

/* ---- Convolutions ---- */

static nde_array *forward(nde_scope *s, const nde_backward *b, nde_array *x, nde_array *w)
{
    return nde_apply(s, &nde_conv_op, (nde_array *[]){x, w}, b->call->attributes);
}

static nde_array *to_image(nde_scope *s, const nde_backward *b, nde_array *w, nde_array *y)
{
    return nde_apply(s, &nde_conv_input_adjoint_op, (nde_array *[]){b->x, w, y}, b->call->attributes);
}

static nde_array *to_weights(nde_scope *s, const nde_backward *b, nde_array *x, nde_array *y)
{
    return nde_apply(s, &nde_conv_weight_adjoint_op, (nde_array *[]){x, b->x, y}, b->call->attributes);
}

static nde_array *to_bias(nde_scope *s, const nde_backward *b)
{
    int64_t axes[NDE_MAX_NDIM];
    return nde_sum(s, b->upstream, axes, nde_list_axes(axes, ~UINT64_C(2), b->call->ndim), false);
}

static nde_array *conv_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *const *in = b->call->inputs;
    return b->input == 0   ? to_image(s, b, in[1], b->upstream)
           : b->input == 1 ? to_weights(s, b, in[0], b->upstream)
                           : to_bias(s, b);
}

static nde_array *conv_transpose_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *const *in = b->call->inputs;
    return b->input == 0   ? forward(s, b, b->upstream, in[1])
           : b->input == 1 ? to_weights(s, b, b->upstream, in[0])
                           : to_bias(s, b);
}

static nde_array *input_adjoint_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *const *in = b->call->inputs;
    return b->input == 0   ? NULL
           : b->input == 1 ? to_weights(s, b, b->upstream, in[2])
                           : forward(s, b, b->upstream, in[1]);
}

static nde_array *weight_adjoint_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *const *in = b->call->inputs;
    return b->input == 0   ? to_image(s, b, b->upstream, in[2])
           : b->input == 1 ? NULL
                           : forward(s, b, in[0], b->upstream);
}

/* ---- Attention. Unlike the operator, its gradient stores the weights. ---- */

static nde_array *attention_gradient(nde_scope *s, const nde_backward *b)
{
    enum { Q, K, V, MASK, HEADS = -3 };
    const nde_application *call = b->call;
    const nde_attention_attributes *given = call->attributes;
    const nde_dtype wide = nde_without_halves(call->dtype);
    nde_array *in[MASK], *heads = nde_shared_heads(s, call->inputs[Q], call->inputs[K]),
                         *upstream = nde_in_dtype(s, b->upstream, wide);
    for (int i = Q; i <= V; i++)
        in[i] = nde_in_dtype(s, heads && i != Q ? nde_take(s, call->inputs[i], heads, HEADS) : call->inputs[i], wide);
    nde_array *weights =
                  nde_attention_weights(s, in[Q], in[K], call->n_inputs > MASK ? call->inputs[MASK] : NULL, given),
              *gradient;
    if (b->input == V) {
        gradient = nde_matmul(s, nde_matrix_transpose(s, weights), upstream);
    } else {
        nde_array *terms = nde_matmul(s, upstream, nde_matrix_transpose(s, in[V]));
        gradient = nde_multiply(
            s, weights, nde_subtract(s, terms, nde_sum(s, nde_multiply(s, weights, terms), NDE_AXES(-1), true)));
        if (b->input == MASK)
            return gradient;
        gradient =
            b->input == Q ? nde_matmul(s, gradient, in[K]) : nde_matmul(s, nde_matrix_transpose(s, gradient), in[Q]);
        gradient = nde_multiply(s, gradient, nde_attention_scale(s, in[Q], given->scale));
    }
    return heads && b->input != Q ? nde_take_adjoint(s, b->x, heads, gradient, HEADS) : gradient;
}

const nde_gradient_rule nde_layer_gradients[] = {
    {"linear", linear_gradient, NDE_FLOW_UNKNOWN},
    {"packed_linear", packed_linear_gradient, NDE_FLOW_UNKNOWN},
    {"conv", conv_gradient, NDE_FLOW_UNKNOWN},
    {"conv_transpose", conv_transpose_gradient, NDE_FLOW_UNKNOWN},
    {"conv_input_adjoint", input_adjoint_gradient, NDE_FLOW_UNKNOWN},
    {"conv_weight_adjoint", weight_adjoint_gradient, NDE_FLOW_UNKNOWN},
    {"attention", attention_gradient, NDE_FLOW_UNKNOWN},
    {0},
};
