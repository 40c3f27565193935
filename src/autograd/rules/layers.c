/* The gradients of linear layers, convolutions and attention. */
#include "autograd/rules/rule.h"
#include "ops/nn/attention.h"

#include <ndengine/ndengine.h>

static nde_array *linear_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *x = b->call->inputs[0];
    int64_t rows[NDE_MAX_NDIM];
    const int32_t count = nde_list_axes(rows, UINT64_MAX, x->ndim - 1);
    return b->input == 0   ? nde_matmul(s, b->upstream, b->call->inputs[1])
           : b->input == 1 ? nde_tensordot(s, b->upstream, x, rows, count, rows, count)
                           : b->upstream;
}

static nde_array *packed_linear_gradient(nde_scope *s, const nde_pullback *b)
{
    if (b->input == 0)
        return nde_matmul(s, b->upstream, nde_unpack_parts(s, b->call->inputs + 1, b->call->attributes));
    return b->input == 3 ? b->upstream : NULL;
}

/* ---- Convolutions ---- */

static nde_array *forward(nde_scope *s, const nde_pullback *b, nde_array *x, nde_array *w)
{
    return nde_apply(s, &nde_conv_op, (nde_array *[]){x, w}, b->call->attributes);
}

static nde_array *to_image(nde_scope *s, const nde_pullback *b, nde_array *w, nde_array *y)
{
    return nde_apply(s, &nde_conv_input_adjoint_op, (nde_array *[]){b->x, w, y}, b->call->attributes);
}

static nde_array *to_weights(nde_scope *s, const nde_pullback *b, nde_array *x, nde_array *y)
{
    return nde_apply(s, &nde_conv_weight_adjoint_op, (nde_array *[]){x, b->x, y}, b->call->attributes);
}

static nde_array *to_bias(nde_scope *s, const nde_pullback *b)
{
    int64_t axes[NDE_MAX_NDIM];
    return nde_sum(s, b->upstream, axes, nde_list_axes(axes, ~UINT64_C(2), b->call->ndim), false);
}

static nde_array *conv_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *const *in = b->call->inputs;
    return b->input == 0   ? to_image(s, b, in[1], b->upstream)
           : b->input == 1 ? to_weights(s, b, in[0], b->upstream)
                           : to_bias(s, b);
}

static nde_array *conv_transpose_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *const *in = b->call->inputs;
    return b->input == 0   ? forward(s, b, b->upstream, in[1])
           : b->input == 1 ? to_weights(s, b, b->upstream, in[0])
                           : to_bias(s, b);
}

static nde_array *input_adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *const *in = b->call->inputs;
    return b->input == 0   ? NULL
           : b->input == 1 ? to_weights(s, b, b->upstream, in[2])
                           : forward(s, b, b->upstream, in[1]);
}

static nde_array *weight_adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *const *in = b->call->inputs;
    return b->input == 0   ? to_image(s, b, b->upstream, in[2])
           : b->input == 1 ? NULL
                           : forward(s, b, in[0], b->upstream);
}

/* ---- Attention. Only a mask's gradient, and second gradients, store the weights. ---- */

static nde_attention_parts parts_of(nde_scope *s, const nde_pullback *b)
{
    nde_application call = *b->call;
    call.scope = s;
    return nde_attention_parts_of(&call, call.n_inputs > call.op->n_inputs ? call.inputs[call.op->n_inputs] : NULL);
}

static nde_array *attention_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_application *call = b->call;
    if (b->input == NDE_MASK) {
        const nde_attention_parts p = parts_of(s, b);
        nde_array *weights = nde_attention_weights(s, &p);
        return nde_multiply(s, weights, nde_centred(s, weights, nde_times_turned(s, b->upstream, p.v)));
    }
    nde_array *inputs[] = {call->inputs[NDE_Q], call->inputs[NDE_K], call->inputs[NDE_V], b->upstream,
                           call->n_inputs > NDE_MASK ? call->inputs[NDE_MASK] : NULL};
    if (!b->progress->shared[0])
        nde_expand(s, &nde_attention_adjoint_op, inputs, call->n_inputs + 1, call->attributes, b->progress->shared,
                   NDE_MASK);
    return b->progress->shared[b->input];
}

static nde_array *attention_adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    enum { UPSTREAM = NDE_V + 1 };
    const nde_attention_parts p = parts_of(s, b);
    nde_array *of[NDE_MASK], *upstream = b->call->inputs[UPSTREAM], *weights = nde_attention_weights(s, &p);
    for (int i = NDE_Q; i <= NDE_V; i++) {
        of[i] = b->upstreams[i] ? b->upstreams[i] : nde_zeros_like(s, b->results[i], NDE_DEFAULT_DTYPE);
        of[i] = i == NDE_Q ? of[i] : nde_for_each_head(s, &p, of[i]);
    }
    nde_array *terms = nde_centred(s, weights, nde_times_turned(s, upstream, p.v));
    nde_array *of_slopes = nde_centred(
        s, weights,
        nde_multiply(s, nde_add(s, nde_times_turned(s, of[NDE_Q], p.k), nde_times_turned(s, p.q, of[NDE_K])), p.scale));
    nde_array *of_terms = nde_multiply(s, weights, of_slopes), *slopes = nde_multiply(s, weights, terms);
    nde_array *of_weights = nde_add(s, nde_times_turned(s, upstream, of[NDE_V]), nde_multiply(s, terms, of_slopes));
    nde_array *of_scores = nde_multiply(s, weights, nde_centred(s, weights, of_weights));
    switch (b->input) {
    case NDE_Q:
        return nde_multiply(s, nde_add(s, nde_matmul(s, of_scores, p.k), nde_matmul(s, slopes, of[NDE_K])), p.scale);
    case NDE_K:
        return nde_for_shared_heads(
            s, &p, b->x,
            nde_multiply(s, nde_add(s, nde_turned_times(s, of_scores, p.q), nde_turned_times(s, slopes, of[NDE_Q])),
                         p.scale));
    case NDE_V:
        return nde_for_shared_heads(s, &p, b->x, nde_turned_times(s, of_terms, upstream));
    case UPSTREAM:
        return nde_add(s, nde_matmul(s, of_terms, p.v), nde_matmul(s, weights, of[NDE_V]));
    default:
        return of_scores;
    }
}

const nde_gradient_rule nde_layer_gradients[] = {
    {"linear", linear_gradient, NDE_FLOW_UNKNOWN},
    {"packed_linear", packed_linear_gradient, NDE_FLOW_UNKNOWN},
    {"conv", conv_gradient, NDE_FLOW_UNKNOWN},
    {"conv_transpose", conv_transpose_gradient, NDE_FLOW_UNKNOWN},
    {"conv_input_adjoint", input_adjoint_gradient, NDE_FLOW_UNKNOWN},
    {"conv_weight_adjoint", weight_adjoint_gradient, NDE_FLOW_UNKNOWN},
    {"attention", attention_gradient, NDE_FLOW_UNKNOWN},
    {"attention_adjoint", attention_adjoint_gradient, NDE_FLOW_UNKNOWN},
    {0},
};
