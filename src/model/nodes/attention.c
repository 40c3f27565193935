/* Attention, and rotary positions. */
#include "model/nodes/layer_inputs.h"

#include <math.h>

enum { Q, K, V, MASK, PAST_KEY, PAST_VALUE, LENGTHS };
enum { SCORES = 3 };
enum { HEADS = 1, STEPS, DEPTH };

/* As (batch, heads, steps, depth), from that or from (batch, steps, heads * depth). */
static nde_array *in_heads(const nde_node_call *call, nde_array *x, const char *setting)
{
    nde_scope *s = call->scope;
    const int64_t heads = nde_int_setting(call->node, setting);
    if (x->ndim == 4)
        return x;
    if (x->ndim != 3 || heads < 1 || x->shape[2] % heads)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "shape %s has neither 4 axes, nor 3 that suit %s of %" PRId64,
                              NDE_SHAPE_TEXT(x), setting, heads);
    return nde_permute_dims(s, nde_reshape(s, x, NDE_SHAPE(x->shape[0], x->shape[1], heads, x->shape[2] / heads)),
                            NDE_AXES(0, 2, 1, 3));
}

/* Back in the layout of the node's first input. */
static nde_array *out_of_heads(const nde_node_call *call, nde_array *y)
{
    if (!y || call->inputs[0]->ndim == 4)
        return y;
    return nde_reshape(
        call->scope, nde_permute_dims(call->scope, y, NDE_AXES(0, 2, 1, 3)),
        NDE_SHAPE(y->shape[0], y->shape[STEPS], nde_saturating_product(y->shape[HEADS], y->shape[DEPTH])));
}

/* ---- Masks. NULL is one that hides nothing. ---- */

static nde_array *hidden_value(nde_scope *s, const nde_array *mask)
{
    return mask->dtype == NDE_BOOL ? nde_bool(s, false) : nde_float(s, -INFINITY);
}

static nde_array *narrowed(nde_scope *s, nde_array *mask, nde_array *is_seen)
{
    return mask ? nde_where(s, is_seen, mask, hidden_value(s, mask)) : is_seen;
}

static nde_array *given_mask(const nde_node_call *call, int64_t keys)
{
    nde_scope *s = call->scope;
    nde_array *mask = nde_input_at(call, MASK);
    if (mask && nde_is_integer(mask->dtype))
        mask = nde_astype(s, mask, NDE_FLOAT32);
    const int64_t covered = mask && mask->ndim > 0 ? mask->shape[mask->ndim - 1] : keys;
    if (covered >= keys || (covered == 1 && call->node->opset < 24))
        return mask;
    int64_t widths[2 * NDE_MAX_NDIM] = {0};
    widths[2 * mask->ndim - 1] = keys - covered;
    return nde_pad(s, mask, widths, 2 * mask->ndim, NDE_PAD_CONSTANT, hidden_value(s, mask));
}

/* All that hides keys, but for a causal mask that our operator can apply. */
static nde_array *whole_mask(const nde_node_call *call, int64_t queries, int64_t keys, bool *causal)
{
    nde_scope *s = call->scope;
    nde_array *mask = given_mask(call, keys), *lengths = nde_input_at(call, LENGTHS),
              *past = nde_input_at(call, PAST_KEY);
    const int64_t before = past ? past->shape[STEPS] : 0, left = nde_int_setting(call->node, "left_window_size");
    const bool is_causal = nde_int_setting(call->node, "is_causal");
    *causal = *causal && is_causal && !lengths && before == keys - queries;
    const int64_t right = *causal ? -1 : is_causal ? 0 : nde_int_setting(call->node, "right_window_size");
    if (left < 0 && right < 0 && !lengths)
        return mask;
    nde_array *key = nde_arange(s, 0, keys, 1, NDE_INT64), *first = nde_int(s, before);
    if (lengths) {
        lengths = nde_expand_dims(s, nde_in_dtype(s, lengths, NDE_INT64), NDE_AXES(1, 2, 3));
        mask = narrowed(s, mask, nde_less(s, key, lengths));
        first = nde_subtract(s, lengths, nde_int(s, queries));
    }
    nde_array *query = nde_add(s, nde_expand_dims(s, nde_arange(s, 0, queries, 1, NDE_INT64), NDE_AXES(1)), first);
    if (left >= 0)
        mask = narrowed(s, mask, nde_less_equal(s, nde_subtract(s, query, key), nde_int(s, left)));
    return right >= 0 ? narrowed(s, mask, nde_less_equal(s, nde_subtract(s, key, query), nde_int(s, right))) : mask;
}

/* ---- Attention ---- */

static double scale_of(const nde_node_call *call, const nde_array *q)
{
    return nde_has_setting(call->node, "scale") ? nde_float_setting(call->node, "scale")
                                                : 1 / sqrt((double)nde_larger(q->shape[DEPTH], 1));
}

/* With all the scores in memory, for a cap on them or for the output that shows them. */
static nde_array *by_formula(const nde_node_call *call, nde_array *const *given, nde_array *mask)
{
    nde_scope *s = call->scope;
    nde_array *in[MASK], *stages[4], *zero = nde_int(s, 0), *hidden = nde_float(s, -INFINITY);
    for (int i = Q; i <= V; i++) {
        const int64_t uses = given[Q]->shape[HEADS] / given[i]->shape[HEADS];
        in[i] = nde_without_half(s, uses == 1 ? given[i] : nde_repeat(s, given[i], nde_int(s, uses), HEADS));
    }
    nde_array *scores = stages[0] =
        nde_matmul(s, nde_multiply(s, in[Q], nde_float(s, scale_of(call, given[Q]))), nde_matrix_transpose(s, in[K]));
    const double cap = nde_float_setting(call->node, "softcap");
    if (cap > 0)
        scores = nde_multiply(s, nde_tanh(s, nde_divide(s, scores, nde_float(s, cap))), nde_float(s, cap));
    stages[1] = scores;
    if (mask && scores) {
        nde_array *spread = nde_broadcast_to(s, mask, scores->shape, scores->ndim);
        scores = mask->dtype == NDE_BOOL ? nde_where(s, spread, scores, hidden) : nde_add(s, scores, spread);
    }
    stages[2] = scores;
    nde_array *sees = nde_any(s, nde_not_equal(s, scores, hidden), NDE_AXES(-1), true);
    stages[3] = nde_where(s, sees, nde_softmax(s, scores, -1), zero);
    if (nde_wants_output(call, SCORES))
        call->outputs[SCORES] =
            nde_in_dtype(s, stages[nde_int_setting(call->node, "qk_matmul_output_mode")], call->inputs[Q]->dtype);
    return nde_matmul(s, stages[3], in[V]);
}

static bool check_inputs(const nde_node_call *call, nde_array *const *in)
{
    nde_scope *s = call->scope;
    if (!in[K] || !in[V] || !nde_expect_floats(s, "Q", in[Q]))
        return false;
    const int64_t *q = in[Q]->shape, *k = in[K]->shape;
    if (q[HEADS] < 1 || k[HEADS] < 1 || q[HEADS] % k[HEADS])
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "the %" PRId64 " heads of K do not divide the %" PRId64 " of Q",
                              k[HEADS], q[HEADS]);
    return nde_expect_shape(s, "K", in[K], NDE_SHAPE(q[0], NDE_OPEN, NDE_OPEN, q[DEPTH])) &&
           nde_expect_shape(s, "V", in[V], NDE_SHAPE(q[0], k[HEADS], k[STEPS], NDE_OPEN)) &&
           nde_expect_shape(s, "nonpad_kv_seqlen", nde_input_at(call, LENGTHS), q, 1);
}

static bool is_given(const nde_model_node *node, int32_t input)
{
    return input < node->n_inputs && node->inputs[input];
}

static const char *check_attention(const nde_model_node *node)
{
    const int64_t mode = nde_int_setting(node, "qk_matmul_output_mode");
    if (mode < 0 || mode > 3)
        return "a qk_matmul_output_mode that is not 0 to 3";
    if (nde_int_setting(node, "left_window_size") < -1 || nde_int_setting(node, "right_window_size") < -1)
        return "a window size below -1";
    if (is_given(node, PAST_KEY) != is_given(node, PAST_VALUE))
        return "only one of past_key and past_value";
    return is_given(node, PAST_KEY) && is_given(node, LENGTHS) ? "both past_key and nonpad_kv_seqlen" : NULL;
}

static nde_array *run_attention(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *in[MASK];
    for (int i = Q; i <= V; i++) {
        nde_array *past = i == Q ? NULL : nde_input_at(call, PAST_KEY + i - K);
        in[i] = in_heads(call, call->inputs[i], i == Q ? "q_num_heads" : "kv_num_heads");
        in[i] = past ? nde_concat(s, (nde_array *[]){past, in[i]}, 2, STEPS) : in[i];
        if (i != Q)
            call->outputs[i] = in[i];
    }
    if (!check_inputs(call, in))
        return NULL;
    /* The softmax is in float32 at least. */
    if (nde_dtype_of_onnx(nde_int_setting(call->node, "softmax_precision")) == NDE_FLOAT64)
        in[Q] = nde_in_dtype(s, in[Q], NDE_FLOAT64);
    if (!in[Q])
        return NULL;
    const bool needs_scores = nde_wants_output(call, SCORES) || nde_float_setting(call->node, "softcap") > 0;
    bool causal = !needs_scores;
    nde_array *mask = whole_mask(call, in[Q]->shape[STEPS], in[K]->shape[STEPS], &causal);
    nde_array *y = needs_scores ? by_formula(call, in, mask)
                                : nde_attention(s, in[Q], in[K], in[V], mask, causal, scale_of(call, in[Q]));
    return out_of_heads(call, nde_in_dtype(s, y, call->inputs[Q]->dtype));
}

/* ---- RotaryEmbedding ---- */

static nde_array *run_rotary_embedding(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = in_heads(call, call->inputs[0], "num_heads"), *positions = nde_input_at(call, 3), *angles[2];
    if (!nde_expect_floats(s, "X", x))
        return NULL;
    const int64_t turned = nde_int_setting(call->node, "rotary_embedding_dim");
    for (int i = 0; i < 2; i++) {
        nde_array *own = positions ? nde_take(s, call->inputs[1 + i], positions, 0) : call->inputs[1 + i];
        if (!nde_expect_shape(
                s, "the table of angles", own,
                NDE_SHAPE(NDE_OPEN, x->shape[STEPS], nde_larger((turned ? turned : x->shape[DEPTH]) / 2, -1))))
            return NULL;
        angles[i] = nde_expand_dims(s, own, NDE_AXES(HEADS));
    }
    return out_of_heads(call,
                        nde_rotary_embedding(s, x, angles[0], angles[1], nde_int_setting(call->node, "interleaved")));
}

const nde_node_type nde_attention_nodes[] = {
    {"Attention", 23, 3, 7, 4, .run = run_attention, .check = check_attention,
     NDE_SETTINGS(NDE_INT_SETTING("is_causal", 0), NDE_INT_SETTING("q_num_heads", 0),
                  NDE_INT_SETTING("kv_num_heads", 0), NDE_INT_SETTING("qk_matmul_output_mode", 0),
                  NDE_OPTIONAL_SETTING("scale", FLOAT), NDE_FLOAT_SETTING("softcap", 0),
                  NDE_INT_SETTING("softmax_precision", 0), NDE_INT_SETTING("left_window_size", -1),
                  NDE_INT_SETTING("right_window_size", -1))},
    {"RotaryEmbedding", 23, 3, 4, .run = run_rotary_embedding,
     NDE_SETTINGS(NDE_INT_SETTING("interleaved", 0), NDE_INT_SETTING("num_heads", 0),
                  NDE_INT_SETTING("rotary_embedding_dim", 0))},
    {0}};
