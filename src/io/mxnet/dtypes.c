/* A symbol seldom declares a dtype. But MXNet never promotes, so an input has that of the weights which it meets. One
 * that meets none is float32 if it is computed with as a float, and otherwise, as indices are, of any dtype. */
#include "io/mxnet/import.h"

static nde_mxnet_state *root_of(nde_mxnet_state *states, int32_t position)
{
    while (states[position].parent != position) {
        states[position].parent = states[states[position].parent].parent;
        position = states[position].parent;
    }
    return &states[position];
}

static void join(nde_mxnet_import *m, int32_t position, int32_t input)
{
    nde_mxnet_state *own = root_of(m->states, position), *other = root_of(m->states, input);
    if (own->dtype != other->dtype && own->dtype != NDE_DEFAULT_DTYPE && other->dtype != NDE_DEFAULT_DTYPE) {
        nde_translation t = nde_mxnet_translation_of(m, position);
        nde_mxnet_fail(&t, "it mixes %s and %s", nde_dtype_name(own->dtype), nde_dtype_name(other->dtype));
    }
    other->dtype = other->dtype == NDE_DEFAULT_DTYPE ? own->dtype : other->dtype;
    other->needs_floats |= own->needs_floats;
    own->parent = other->parent;
}

static void take_variable(nde_mxnet_import *m, int32_t position)
{
    nde_mxnet_state *state = &m->states[position];
    nde_translation t = nde_mxnet_translation_of(m, position);
    const nde_array *weight = state->outputs[0]->constant;
    const int64_t declared = weight ? weight->dtype : nde_mxnet_int(&t, "__dtype__", NDE_DEFAULT_DTYPE);
    if (declared < NDE_DEFAULT_DTYPE || declared > NDE_BFLOAT16)
        nde_mxnet_fail(&t, "its __dtype__ is no dtype's number");
    else if (state->parent == position)
        state->dtype = (nde_dtype)declared;
}

static void take_operator(nde_mxnet_import *m, int32_t position)
{
    nde_mxnet_state *state = &m->states[position];
    nde_translation t = nde_mxnet_translation_of(m, position);
    state->needs_floats = !(t.op->flags & NDE_MXNET_ANY_DTYPE);
    if (t.op->flags & NDE_MXNET_SETS_DTYPE)
        state->dtype = nde_mxnet_dtype(&t);
    for (int32_t i = 0; i < t.node->n_inputs; i++)
        if (!nde_mxnet_has_bit(t.op->other_dtype, i) && !nde_mxnet_is_label(t.op, i))
            join(m, position, t.node->inputs[i].node);
}

static void settle(nde_mxnet_import *m, int32_t position)
{
    nde_mxnet_state *state = &m->states[position], *root = root_of(m->states, position);
    const char *op = m->symbol.nodes[position].op;
    if (root->needs_floats && root->dtype == NDE_DEFAULT_DTYPE)
        root->dtype = NDE_FLOAT32;
    state->dtype = root->dtype;
    if (!op)
        state->outputs[0]->dtype = state->dtype;
    else if (state->op && !(state->op->flags & NDE_MXNET_ANY_DTYPE) && !nde_isdtype(state->dtype, NDE_FLOATS))
        nde_add_refusal(m->refusals, "%s: dtype %s", op, nde_dtype_name(state->dtype));
}

void nde_infer_mxnet_dtypes(nde_mxnet_import *m)
{
    for (int32_t i = 0; i < m->symbol.n_nodes; i++)
        if (m->states[i].is_needed && !m->symbol.nodes[i].op)
            take_variable(m, i);
    for (int32_t i = 0; i < m->symbol.n_nodes; i++)
        if (m->states[i].op)
            take_operator(m, i);
    for (int32_t i = 0; i < m->symbol.n_nodes; i++)
        if (m->states[i].is_needed)
            settle(m, i);
}
