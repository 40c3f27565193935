/* The gradients of an LSTM or GRU that a graph has as one node. */
#include "ops/nn/recurrent.h"
#include "autograd/rules/rule.h"

#include <string.h>

/* One pass back through time serves all the call's inputs. */
static nde_array *const *adjoints_of(nde_scope *s, const nde_pullback *b, const layer *l)
{
    const nde_application *call = b->call;
    nde_array **adjoints = b->progress->shared, *inputs[N_ROLES + NDE_MAX_RESULTS];
    if (adjoints[0])
        return adjoints;
    recurrent_attributes attributes = *(const recurrent_attributes *)call->attributes;
    attributes.lstm = l->is_lstm;
    memcpy((void *)inputs, (const void *)call->inputs, (size_t)call->n_inputs * sizeof(nde_array *));
    for (int32_t i = 0; i < call->n_outputs; i++)
        inputs[call->n_inputs + i] =
            b->upstreams[i] ? b->upstreams[i] : nde_zeros_like(s, b->results[i], NDE_DEFAULT_DTYPE);
    nde_expand(s, &nde_recurrent_adjoint_op, inputs, call->n_inputs + call->n_outputs, &attributes, adjoints,
               N_ADJOINTS);
    return adjoints;
}

static int role_of(const layer *l, int32_t input)
{
    int role = 0;
    for (; !l->in[role] || input > 0; role++)
        input -= l->in[role] != NULL;
    return role;
}

/* With one direction, the backward pass sums the directions' axis away. */
static nde_array *recurrent_gradient(nde_scope *s, const nde_pullback *b)
{
    const recurrent_attributes *given = b->call->attributes;
    const layer l = nde_recurrent_layer_of(b->call);
    nde_array *const *adjoints = adjoints_of(s, b, &l);
    nde_array *gates = adjoints[OF_PROJECTED], *x = l.in[X], *weights = l.in[INPUT_WEIGHTS];
    const int role = role_of(&l, b->input);
    switch (role) {
    case X:
        weights = given->bidirectional ? weights : nde_expand_dims(s, weights, NDE_AXES(0));
        return nde_tensordot(s, gates, weights, NDE_AXES(0, 3), NDE_AXES(0, 1));
    case INPUT_WEIGHTS:
        /* The padding may be NaN. */
        if (l.in[LENGTHS])
            x = nde_where(s, nde_any(s, nde_any(s, gates, NDE_AXES(3), true), NDE_AXES(0), false), x, nde_int(s, 0));
        return nde_tensordot(s, gates, x, NDE_AXES(1, 2), NDE_AXES(0, 1));
    case INPUT_BIAS:
        return nde_sum(s, gates, NDE_AXES(1, 2), false);
    case HIDDEN_WEIGHTS:
        return adjoints[OF_WEIGHTS];
    case HIDDEN_BIAS:
        return adjoints[OF_BIAS];
    default:
        return nde_getitem(s, adjoints[OF_STATES], (nde_index[]){NDE_WHOLE_AXIS, NDE_AT(role == CELL)}, 2);
    }
}

static nde_array *refuse_second_gradient(nde_scope *s, const nde_pullback *b)
{
    (void)b;
    return nde_scope_fail(s, NDE_ERROR_UNSUPPORTED,
                          "grad: a second gradient of lstm or gru needs a fixed hidden size, and a fixed number of "
                          "steps up to 65536");
}

const nde_gradient_rule nde_recurrent_gradients[] = {
    {"dynamic_lstm", recurrent_gradient, NDE_FLOW_UNKNOWN},
    {"dynamic_gru", recurrent_gradient, NDE_FLOW_UNKNOWN},
    {"recurrent_adjoint", refuse_second_gradient, NDE_FLOW_UNKNOWN},
    {0},
};
