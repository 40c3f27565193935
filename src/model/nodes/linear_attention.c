/* Linear attention: a recurrence over a matrix for each head, a step at a time in float32. */
#include "model/nodes/layer_inputs.h"

#include <math.h>

enum { Q, K, V, STATE, DECAY, RATE, N_INPUTS };

typedef struct extents {
    int64_t batch, steps, heads, key_depth, value_depth; /* the heads are the state's */
    int64_t key_heads, readers;                          /* the second are the queries of one head */
} extents;

static bool is_gated(const nde_model_node *node)
{
    return nde_setting_is(node, "update_rule", "gated") || nde_setting_is(node, "update_rule", "gated_delta");
}

static bool is_delta(const nde_model_node *node)
{
    return nde_setting_is(node, "update_rule", "delta") || nde_setting_is(node, "update_rule", "gated_delta");
}

static const char *check_linear_attention(const nde_model_node *node)
{
    const int64_t q = nde_int_setting(node, "q_num_heads"), k = nde_int_setting(node, "kv_num_heads"),
                  v = nde_int_setting(node, "v_num_heads");
    if (q < 1 || k < 1 || v < 0 || q % k || v % k || (v > 0 && q != k))
        return "numbers of heads that do not suit each other";
    if (is_gated(node) != (node->n_inputs > DECAY && node->inputs[DECAY]) ||
        is_delta(node) != (node->n_inputs > RATE && node->inputs[RATE]))
        return "a decay or a beta that does not suit the update_rule";
    return NULL;
}

static bool measure(const nde_node_call *call, extents *e)
{
    nde_scope *s = call->scope;
    const nde_array *q = call->inputs[Q], *v = call->inputs[V];
    if (!nde_expect_floats(s, "query", q) || !nde_expect_shape(s, "query", q, NDE_SHAPE(NDE_OPEN, NDE_OPEN, NDE_OPEN)))
        return false;
    const int64_t any_width[] = {q->shape[0], q->shape[1], NDE_OPEN};
    if (!nde_expect_shape(s, "value", v, any_width, 3) ||
        !nde_expect_shape(s, "decay", nde_input_at(call, DECAY), any_width, 3) ||
        !nde_expect_shape(s, "beta", nde_input_at(call, RATE), any_width, 3))
        return false;
    const int64_t q_heads = nde_int_setting(call->node, "q_num_heads"),
                  k_heads = nde_int_setting(call->node, "kv_num_heads"),
                  heads = nde_larger(nde_int_setting(call->node, "v_num_heads"), k_heads);
    *e = (extents){q->shape[0], q->shape[1],      heads, q->shape[2] / q_heads, v->shape[2] / heads,
                   k_heads,     q_heads / k_heads};
    if (e->key_depth == 0 || e->value_depth == 0 || q->shape[2] % q_heads || v->shape[2] % heads)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "shapes %s and %s do not divide into the heads", NDE_SHAPE_TEXT(q),
                              NDE_SHAPE_TEXT(v));
    return nde_expect_shape(s, "key", call->inputs[K], NDE_SHAPE(e->batch, e->steps, k_heads * e->key_depth)) &&
           nde_expect_shape(s, "past_state", nde_input_at(call, STATE),
                            NDE_SHAPE(e->batch, heads, e->key_depth, e->value_depth));
}

/* A sequence with a matrix for each step and head. */
static nde_array *in_matrices(const nde_node_call *call, const extents *e, int input)
{
    nde_scope *s = call->scope;
    nde_array *x = nde_input_at(call, input);
    if (!x)
        return NULL;
    const int64_t heads = input <= K ? e->key_heads : input == RATE && x->shape[2] == 1 ? 1 : e->heads;
    const int64_t rows = input == Q ? e->readers : input == DECAY && x->shape[2] != heads ? e->key_depth : 1;
    const int64_t columns = input <= K ? e->key_depth : input == V ? e->value_depth : 1;
    x = nde_reshape(s, nde_in_dtype(s, x, NDE_FLOAT32), NDE_SHAPE(e->batch, e->steps, heads, rows, columns));
    return input <= K && heads < e->heads ? nde_repeat(s, x, nde_int(s, e->heads / heads), 2) : x;
}

static nde_array *next_state(nde_scope *s, nde_array *const *in, nde_array *state, int64_t step)
{
    nde_array *k = nde_view_at(s, in[K], 1, step), *update = nde_view_at(s, in[V], 1, step);
    if (in[DECAY])
        state = nde_multiply(s, state, nde_view_at(s, in[DECAY], 1, step));
    if (in[RATE])
        update = nde_multiply(s, nde_view_at(s, in[RATE], 1, step), nde_subtract(s, update, nde_matmul(s, k, state)));
    return nde_add(s, state, nde_multiply(s, nde_matrix_transpose(s, k), update));
}

static nde_array *run_linear_attention(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    extents e;
    if (!measure(call, &e))
        return NULL;
    nde_array *past = nde_input_at(call, STATE), *in[N_INPUTS];
    for (int i = 0; i < N_INPUTS; i++)
        in[i] = i == STATE ? NULL : in_matrices(call, &e, i);
    in[DECAY] = in[DECAY] ? nde_exp(s, in[DECAY]) : NULL;
    const nde_dtype dtype = call->inputs[Q]->dtype, state_dtype = past ? past->dtype : dtype;
    nde_array *state = past ? nde_in_dtype(s, past, NDE_FLOAT32)
                            : nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(e.batch, e.heads, e.key_depth, e.value_depth));
    nde_array *y = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(e.batch, e.steps, e.heads, e.readers, e.value_depth));
    nde_array *states =
        nde_wants_output(call, 2)
            ? nde_zeros(s, state_dtype, NDE_SHAPE(e.batch, e.steps, e.heads, e.key_depth, e.value_depth))
            : NULL;
    for (int64_t step = 0, mark = s->n_handles; e.batch > 0 && step < e.steps && nde_scope_is_ok(s); step++) {
        state = next_state(s, in, state, step);
        nde_assign(s, nde_view_at(s, y, 1, step), nde_matmul(s, nde_view_at(s, in[Q], 1, step), state));
        if (states)
            nde_assign(s, nde_view_at(s, states, 1, step), state);
        state = nde_scope_keep_only(s, mark, state);
    }
    call->outputs[1] = nde_in_dtype(s, state, state_dtype);
    call->outputs[2] = states;
    const double scale = nde_float_setting(call->node, "scale");
    y = nde_in_dtype(s, nde_multiply(s, y, nde_float(s, scale != 0 ? scale : 1 / sqrt((double)e.key_depth))), dtype);
    return nde_reshape(s, y, NDE_SHAPE(e.batch, e.steps, nde_saturating_product(e.heads * e.readers, e.value_depth)));
}

const nde_node_type nde_linear_attention_nodes[] = {
    {"LinearAttention", 27, 3, 6, 3, .run = run_linear_attention, .check = check_linear_attention,
     NDE_SETTINGS(NDE_REQUIRED_SETTING("q_num_heads", INT), NDE_REQUIRED_SETTING("kv_num_heads", INT),
                  NDE_INT_SETTING("v_num_heads", 0), NDE_INT_SETTING("chunk_size", 64), NDE_FLOAT_SETTING("scale", 0),
                  NDE_CHOICE_SETTING("update_rule", "gated_delta", "linear gated delta gated_delta"))},
    {0}};
