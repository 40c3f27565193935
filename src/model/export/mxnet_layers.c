/* The nodes of model/nodes/mxnet_pooling.c and mxnet_sequences.c. */
#include "model/export/lowering.h"

/* ---- Pooling ---- */

/* Rounding up is rounding down after a stride less one, which the last window may overhang. */
static nde_tensor *pooled(nde_lowering *l, const char *type, nde_tensor *x, double in_padding, double beyond)
{
    const nde_integers kernel = nde_ints_setting(l->node, "kernel"), stride = nde_ints_setting(l->node, "stride");
    const int32_t ndim = 2 + kernel.count;
    int64_t given[2 * NDE_MAX_NDIM] = {0}, overhang[2 * NDE_MAX_NDIM] = {0};
    for (int32_t i = 0; i < kernel.count; i++) {
        given[2 + i] = given[ndim + 2 + i] = nde_ints_setting(l->node, "pad").items[i];
        overhang[ndim + 2 + i] = stride.items[i] - 1;
    }
    x = OP(l, "Pad", x, nde_lowered_integers(l, given, 2 * ndim), NUMBER(l, in_padding, x));
    if (nde_int_setting(l->node, "ceil_mode"))
        x = OP(l, "Pad", x, nde_lowered_integers(l, overhang, 2 * ndim), NUMBER(l, beyond, x));
    return NODE(
        l, type, OF(x),
        WITH(SOME_INTS("kernel_shape", kernel.items, kernel.count), SOME_INTS("strides", stride.items, stride.count)));
}

static nde_tensor *pooling(nde_lowering *l)
{
    nde_tensor *x = l->in[0];
    const nde_integers kernel = nde_ints_setting(l->node, "kernel");
    nde_float_info limits = {.size = sizeof limits};
    nde_finfo(l->scope, x->dtype, &limits);
    if (nde_setting_is(l->node, "pool_type", "max"))
        return pooled(l, "MaxPool", x, limits.min, limits.min);
    nde_tensor *mean = pooled(l, "AveragePool", x, 0, 0);
    if (nde_setting_is(l->node, "pool_type", "sum"))
        return OP(l, "Mul", mean, NUMBER(l, (double)nde_extent_over(kernel.items, kernel.count, UINT64_MAX), x));
    nde_tensor *ones = OP(l, "Expand", NUMBER(l, 1, x), OP(l, "Shape", x));
    nde_tensor *share = pooled(l, "AveragePool", ones, nde_int_setting(l->node, "count_include_pad") != 0, 0);
    return OP(l, "Where", nde_lowered_cast(l, share, NDE_BOOL), OP(l, "Div", mean, share), NUMBER(l, 0, x));
}

static nde_tensor *adaptive_average(nde_lowering *l)
{
    const nde_integers given = nde_ints_setting(l->node, "output_size");
    return nde_lowered_adaptive_average(l, l->in[0], given.count ? given : (nde_integers){NDE_SHAPE(1)});
}

/* ---- Recurrent layers ---- */

enum { DATA, PARAMETERS, HIDDEN, CELL };

typedef struct network {
    nde_lowering *lowering;
    const char *type;
    int64_t layers, directions, size, gates;
    nde_tensor *order; /* of the gates: ONNX's among MXNet's */
} network;

/* From (directions, gates * size * columns). */
static nde_tensor *in_onnx_order(const network *n, nde_tensor *part, bool is_bias)
{
    nde_lowering *l = n->lowering;
    part = OP(l, "Reshape", part, INTS(l, n->directions, n->gates, -1));
    part = NODE(l, "Gather", OF(part, n->order), WITH(AN_INT("axis", 1)));
    return OP(l, "Reshape", part,
              is_bias ? INTS(l, n->directions, -1) : INTS(l, n->directions, n->gates * n->size, -1));
}

/* The parameters are counted from their end, since only the first layer's length depends on the input's. */
static void take_weights(const network *n, int64_t layer, nde_tensor **out)
{
    nde_lowering *l = n->lowering;
    const int64_t rows = n->gates * n->size, biases = 2 * n->directions * rows;
    const int64_t weights = n->directions * rows * (n->directions + 1) * n->size;
    const int64_t end = -n->layers * biases - (n->layers - 1 - layer) * weights,
                  first_bias = (layer - n->layers) * biases;
    nde_tensor *shape = INTS(l, n->directions, -1);
    nde_tensor *pairs =
        OP(l, "Reshape", nde_lowered_slice(l, l->in[PARAMETERS], 0, layer ? end - weights : 0, end, 1), shape);
    out[0] = in_onnx_order(n, nde_lowered_slice(l, pairs, 1, 0, -rows * n->size, 1), false);
    out[1] = in_onnx_order(n, nde_lowered_slice(l, pairs, 1, -rows * n->size, NDE_NONE, 1), false);
    pairs = nde_lowered_slice(l, l->in[PARAMETERS], 0, first_bias,
                              layer + 1 < n->layers ? first_bias + biases : NDE_NONE, 1);
    pairs = OP(l, "Reshape", pairs, shape);
    out[2] = NODE(l, "Concat",
                  OF(in_onnx_order(n, nde_lowered_slice(l, pairs, 1, 0, rows, 1), true),
                     in_onnx_order(n, nde_lowered_slice(l, pairs, 1, rows, NDE_NONE, 1), true)),
                  WITH(AN_INT("axis", 1)));
}

/* Joins the layer's last states to l->later. */
static nde_tensor *add_layer(const network *n, nde_tensor *x, int64_t layer)
{
    enum { FIRST_STATE = 5 };
    static const char *const relus[] = {"Relu", "Relu"};
    nde_lowering *l = n->lowering;
    const int32_t n_states = l->node->n_inputs - HIDDEN;
    nde_tensor *inputs[FIRST_STATE + 2] = {x}, *outputs[3] = {nde_lowered_tensor(l, NULL)};
    take_weights(n, layer, inputs + 1);
    for (int32_t i = 0; i < n_states; i++) {
        nde_tensor *own =
            nde_lowered_slice(l, l->in[HIDDEN + i], 0, layer * n->directions, (layer + 1) * n->directions, 1);
        inputs[FIRST_STATE + i] = nde_lowered_to_extents(
            l, "Expand", own, (nde_tensor *[]){INTS(l, 1), nde_lowered_extent(l, x, 1), INTS(l, 1)}, 3);
    }
    for (int32_t i = 1; i <= n_states; i++)
        outputs[i] = nde_lowered_tensor(l, NULL);
    outputs[0]->ndim = 4;
    const nde_setting settings[] = {
        AN_INT("hidden_size", n->size), A_STRING("direction", n->directions == 2 ? "bidirectional" : "forward"),
        n->gates == 1 ? (nde_setting){"activations", NDE_SETTING_STRINGS, (int32_t)n->directions, .strings = relus}
                      : AN_INT("linear_before_reset", 1)};
    const bool has_third = nde_setting_is(l->node, "mode", "gru") || nde_setting_is(l->node, "mode", "rnn_relu");
    nde_tensor *y = NODE(l, n->type, .inputs = inputs, .n_inputs = FIRST_STATE + n_states, .outputs = outputs,
                         .n_outputs = 1 + n_states, .settings = settings, .n_settings = 2 + has_third);
    for (int32_t i = 1; i < l->node->n_outputs; i++)
        l->later[i] = layer ? NODE(l, "Concat", OF(l->later[i], outputs[i]), WITH(AN_INT("axis", 0))) : outputs[i];
    return OP(l, "Reshape", nde_lowered_swap(l, y, 1, 2), INTS(l, 0, 0, n->directions * n->size));
}

static nde_tensor *recurrent(nde_lowering *l)
{
    const bool is_lstm = nde_setting_is(l->node, "mode", "lstm"), is_gru = nde_setting_is(l->node, "mode", "gru");
    const network n = {l,
                       is_lstm  ? "LSTM"
                       : is_gru ? "GRU"
                                : "RNN",
                       nde_int_setting(l->node, "num_layers"),
                       nde_int_setting(l->node, "bidirectional") ? 2 : 1,
                       nde_int_setting(l->node, "state_size"),
                       is_lstm  ? 4
                       : is_gru ? 3
                                : 1,
                       is_lstm  ? INTS(l, 0, 3, 1, 2)
                       : is_gru ? INTS(l, 1, 0, 2)
                                : INTS(l, 0)};
    nde_tensor *x = l->in[DATA];
    for (int64_t layer = 0; layer < n.layers && nde_scope_is_ok(l->scope); layer++)
        x = add_layer(&n, x, layer);
    return x;
}

/* ---- Padded sequences ---- */

static nde_tensor *along(nde_lowering *l, nde_tensor *vector, int32_t axis)
{
    return nde_lowered_unsqueeze(l, vector, axis, l->in[0]->ndim - 1 - axis);
}

static int32_t axis_of_steps(nde_lowering *l)
{
    return nde_lowered_axis(l, l->in[0], nde_int_setting(l->node, "axis"));
}

static nde_tensor *lengths_of(nde_lowering *l)
{
    return along(l, nde_lowered_cast(l, l->in[1], NDE_INT64), 1 - axis_of_steps(l));
}

static nde_tensor *step_numbers(nde_lowering *l)
{
    return along(l, nde_lowered_positions(l, l->in[0], axis_of_steps(l)), axis_of_steps(l));
}

static nde_tensor *steps_at(nde_lowering *l, nde_tensor *steps, nde_tensor *like)
{
    return NODE(l, "GatherElements", OF(l->in[0], OP(l, "Expand", steps, OP(l, "Shape", like))),
                WITH(AN_INT("axis", axis_of_steps(l))));
}

static nde_tensor *mask_sequences(nde_lowering *l)
{
    nde_tensor *x = l->in[0];
    return l->node->n_inputs == 1 ? x
                                  : OP(l, "Where", OP(l, "Less", step_numbers(l), lengths_of(l)), x,
                                       NUMBER(l, nde_float_setting(l->node, "value"), x));
}

static nde_tensor *last_steps(nde_lowering *l)
{
    nde_tensor *last = nde_lowered_slice(l, l->in[0], axis_of_steps(l), -1, NDE_NONE, 1);
    if (l->node->n_inputs > 1)
        last = steps_at(l, OP(l, "Sub", lengths_of(l), nde_lowered_integer(l, 1)), last);
    return OP(l, "Squeeze", last, INTS(l, axis_of_steps(l)));
}

static nde_tensor *reverse_sequences(nde_lowering *l)
{
    if (l->node->n_inputs == 1)
        return nde_lowered_flip(l, l->in[0], UINT64_C(1) << axis_of_steps(l));
    nde_tensor *lengths = lengths_of(l), *steps = step_numbers(l);
    nde_tensor *mirrored = OP(l, "Sub", OP(l, "Sub", lengths, steps), nde_lowered_integer(l, 1));
    return steps_at(l, OP(l, "Where", OP(l, "Less", steps, lengths), mirrored, steps), l->in[0]);
}

const nde_lowering_rule nde_mxnet_layer_lowerings[] = {
    {"Pooling", pooling, NULL},
    {"AdaptiveAvgPooling2D", adaptive_average, NULL},
    {"RNN", recurrent, NULL},
    {"SequenceMask", mask_sequences, NULL},
    {"SequenceLast", last_steps, NULL},
    {"SequenceReverse", reverse_sequences, NULL},
    {0},
};
