/* MXNet's fused recurrent layers, and its operators on padded sequences. */
#include "model/nodes/mxnet.h"

enum { DATA, PARAMETERS, HIDDEN, CELL };
enum { MOST_LAYERS = 1024, MOST_UNITS = 1 << 24 };

/* The parameters are one vector. For each layer and direction it has the input weights and the hidden weights; then,
 * after all those, the two biases likewise. */
typedef struct network {
    const nde_node_call *call;
    int64_t layers, directions, size, rows; /* rows: of a matrix, for all its gates */
    int64_t next_weights, next_biases;
} network;

static nde_array *at(nde_scope *s, nde_array *x, int64_t position)
{
    return nde_getitem(s, x, (nde_index[]){NDE_AT(position)}, 1);
}

/* Takes a pair for each direction, as views with a first axis of the directions. A bias has no columns. */
static void take_pair(network *n, int64_t *next, const int64_t *columns, nde_array **first, nde_array **second)
{
    nde_scope *s = n->call->scope;
    const int64_t cut = n->rows * (columns ? columns[0] : 1), width = cut + n->rows * (columns ? columns[1] : 1);
    nde_array *pairs = nde_slice(s, n->call->inputs[PARAMETERS], 0, *next, *next + n->directions * width, 1);
    pairs = nde_reshape(s, pairs, NDE_SHAPE(n->directions, width));
    *next += n->directions * width;
    *first = nde_slice(s, pairs, 1, 0, cut, 1);
    *second = nde_slice(s, pairs, 1, cut, width, 1);
    if (columns) {
        *first = nde_reshape(s, *first, NDE_SHAPE(n->directions, n->rows, columns[0]));
        *second = nde_reshape(s, *second, NDE_SHAPE(n->directions, n->rows, columns[1]));
    }
}

/* One direction of a layer without gates. */
static nde_array *plain_pass(const network *n, nde_array *x, const nde_recurrent_layer *weights, int64_t direction,
                             nde_array **hidden)
{
    nde_scope *s = n->call->scope;
    const bool is_relu = nde_setting_is(n->call->node, "mode", "rnn_relu");
    nde_array *bias = nde_add(s, at(s, weights->input_bias, direction), at(s, weights->hidden_bias, direction));
    nde_array *steps = nde_linear(s, x, at(s, weights->input_weights, direction), bias);
    nde_array *recurrent = at(s, weights->hidden_weights, direction);
    const int64_t count = nde_size(steps) > 0 ? steps->shape[0] : 0, mark = s->n_handles;
    for (int64_t taken = 0; taken < count && nde_scope_is_ok(s); taken++) {
        nde_array *step = at(s, steps, direction ? count - 1 - taken : taken);
        nde_array *sum = nde_add(s, step, nde_linear(s, *hidden, recurrent, NULL));
        nde_assign(s, step, is_relu ? nde_relu(s, sum) : nde_tanh(s, sum));
        *hidden = nde_scope_keep_only(s, mark, step);
    }
    return steps;
}

static nde_array *plain_layer(const network *n, nde_array *x, const nde_recurrent_layer *weights, nde_array **hidden)
{
    nde_scope *s = n->call->scope;
    nde_array *steps[2], *last[2];
    for (int64_t direction = 0; direction < n->directions; direction++) {
        last[direction] = at(s, *hidden, direction);
        steps[direction] = plain_pass(n, x, weights, direction, &last[direction]);
    }
    *hidden = nde_stack(s, last, (int32_t)n->directions, 0);
    return nde_concat(s, steps, (int32_t)n->directions, -1);
}

/* Ours have no axis for a single direction. */
static nde_array *gated_layer(const network *n, nde_array *x, nde_recurrent_layer *weights, nde_recurrent_state *state)
{
    nde_scope *s = n->call->scope;
    nde_array **parts[] = {&weights->input_weights, &weights->hidden_weights, &weights->input_bias,
                           &weights->hidden_bias,   &state->hidden,           &state->cell};
    for (size_t i = 0; n->directions == 1 && i < sizeof parts / sizeof(nde_array **); i++)
        *parts[i] = *parts[i] ? at(s, *parts[i], 0) : NULL;
    const bool is_lstm = nde_setting_is(n->call->node, "mode", "lstm");
    return (is_lstm ? nde_lstm : nde_gru)(s, x, weights, NULL, state);
}

static nde_array *states_of_layer(const network *n, nde_array *all, int64_t layer)
{
    return all ? nde_slice(n->call->scope, all, 0, layer * n->directions, (layer + 1) * n->directions, 1) : NULL;
}

/* Replaces the layer's rows of the states with its last ones. */
static nde_array *run_layer(network *n, nde_array *x, int64_t layer, const nde_recurrent_state *all)
{
    nde_scope *s = n->call->scope;
    nde_recurrent_layer weights = {.direction = n->directions == 2 ? NDE_BIDIRECTIONAL : NDE_FORWARD};
    take_pair(n, &n->next_weights, (int64_t[]){x->shape[2], n->size}, &weights.input_weights, &weights.hidden_weights);
    take_pair(n, &n->next_biases, NULL, &weights.input_bias, &weights.hidden_bias);
    nde_recurrent_state state = {states_of_layer(n, all->hidden, layer), states_of_layer(n, all->cell, layer)};
    x = n->rows == n->size ? plain_layer(n, x, &weights, &state.hidden) : gated_layer(n, x, &weights, &state);
    nde_assign(s, states_of_layer(n, all->hidden, layer), state.hidden);
    if (all->cell)
        nde_assign(s, states_of_layer(n, all->cell, layer), state.cell);
    return x;
}

/* A copy. A batch of 1 serves for any. */
static nde_array *first_states(const network *n, int32_t position)
{
    nde_scope *s = n->call->scope;
    nde_array *given = nde_input_at(n->call, position);
    const int64_t shape[] = {n->layers * n->directions, n->call->inputs[DATA]->shape[1], n->size};
    if (given && !nde_shapes_agree(given->shape, given->ndim, NDE_SHAPE(shape[0], NDE_OPEN, shape[2])))
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "a state has shape %s, not %s", NDE_SHAPE_TEXT(given),
                              NDE_LIST_TEXT(shape, 3));
    return given ? nde_copy(s, nde_broadcast_to(s, given, shape, 3)) : NULL;
}

/* Sets where the biases begin. */
static bool check_parameters(network *n)
{
    const nde_array *x = n->call->inputs[DATA], *parameters = n->call->inputs[PARAMETERS];
    if (x->ndim != 3)
        return nde_scope_fail(n->call->scope, NDE_ERROR_SHAPE, "its input has shape %s, not (steps, batch, features)",
                              NDE_SHAPE_TEXT(x));
    const int64_t later_columns = (n->layers - 1) * n->directions * n->size + n->layers * n->size;
    n->next_biases = nde_saturating_product(n->directions * n->rows, nde_saturating_sum(x->shape[2], later_columns));
    const int64_t count = nde_saturating_sum(n->next_biases, 2 * n->layers * n->directions * n->rows);
    return (parameters->ndim == 1 && parameters->shape[0] == count) ||
           nde_scope_fail(n->call->scope, NDE_ERROR_SHAPE,
                          "an input of shape %s needs %lld parameters, but they have shape %s", NDE_SHAPE_TEXT(x),
                          (long long)count, NDE_SHAPE_TEXT(parameters));
}

static nde_array *recurrent(const nde_node_call *call)
{
    const nde_model_node *node = call->node;
    const int64_t gates = nde_setting_is(node, "mode", "lstm") ? 4 : nde_setting_is(node, "mode", "gru") ? 3 : 1;
    network n = {call, nde_int_setting(node, "num_layers"), nde_int_setting(node, "bidirectional") ? 2 : 1,
                 .size = nde_int_setting(node, "state_size")};
    n.rows = gates * n.size;
    if (!check_parameters(&n))
        return NULL;
    const nde_recurrent_state states = {first_states(&n, HIDDEN), first_states(&n, CELL)};
    nde_array *x = call->inputs[DATA];
    for (int64_t layer = 0; layer < n.layers && nde_scope_is_ok(call->scope); layer++)
        x = run_layer(&n, x, layer, &states);
    call->outputs[1] = states.hidden;
    call->outputs[2] = states.cell;
    return x;
}

static const char *check_recurrent(const nde_model_node *node)
{
    const int64_t layers = nde_int_setting(node, "num_layers"), size = nde_int_setting(node, "state_size");
    return layers < 1 || layers > MOST_LAYERS ? "num_layers outside 1 to 1024"
           : size < 1 || size > MOST_UNITS    ? "state_size outside 1 to 2^24"
                                              : NULL;
}

/* ---- Sequences are (steps, batch, ...), or with an axis of 1 (batch, steps, ...). ---- */

/* A vector on one of the first two axes, which broadcasts to the sequences. */
static nde_array *along(const nde_node_call *call, nde_array *vector, int64_t axis)
{
    vector = axis == 1 ? nde_expand_dims(call->scope, vector, NDE_AXES(0)) : vector;
    return nde_mxnet_with_rank(call->scope, vector, call->inputs[0]->ndim);
}

static nde_array *lengths_of(const nde_node_call *call, int64_t axis)
{
    nde_array *x = call->inputs[0], *lengths = call->inputs[1];
    if (x->ndim < 2 || lengths->ndim != 1 || lengths->shape[0] != x->shape[1 - axis])
        return nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "lengths of shape %s do not suit sequences of shape %s",
                              NDE_SHAPE_TEXT(lengths), NDE_SHAPE_TEXT(x));
    return along(call, nde_in_dtype(call->scope, lengths, NDE_INT64), 1 - axis);
}

static nde_array *step_numbers(const nde_node_call *call, int64_t axis)
{
    return along(call, nde_arange(call->scope, 0, call->inputs[0]->shape[axis], 1, NDE_INT64), axis);
}

static nde_array *mask_sequences(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    if (call->n_inputs == 1)
        return x;
    const int64_t axis = nde_int_setting(call->node, "axis");
    nde_array *lengths = lengths_of(call, axis);
    nde_array *value = nde_full(s, nde_float(s, nde_float_setting(call->node, "value")), x->dtype, NDE_SCALAR);
    return lengths ? nde_where(s, nde_less(s, step_numbers(call, axis), lengths), x, value) : NULL;
}

static nde_array *last_steps(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const int64_t axis = nde_int_setting(call->node, "axis");
    nde_array *last =
        call->n_inputs == 1
            ? nde_slice(s, call->inputs[0], axis, -1, NDE_NONE, 1)
            : nde_take_along_axis(s, call->inputs[0], nde_subtract(s, lengths_of(call, axis), nde_int(s, 1)), axis);
    return nde_squeeze(s, last, &axis, 1);
}

static nde_array *reverse_sequences(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const int64_t axis = nde_int_setting(call->node, "axis");
    if (call->n_inputs == 1)
        return nde_flip(s, call->inputs[0], &axis, 1);
    nde_array *lengths = lengths_of(call, axis), *steps = lengths ? step_numbers(call, axis) : NULL;
    nde_array *mirrored = nde_subtract(s, nde_subtract(s, lengths, steps), nde_int(s, 1));
    return nde_take_along_axis(s, call->inputs[0], nde_where(s, nde_less(s, steps, lengths), mirrored, steps), axis);
}

static const char *check_axis(const nde_model_node *node)
{
    return nde_int_setting(node, "axis") == 0 || nde_int_setting(node, "axis") == 1 ? NULL
                                                                                    : "an axis other than 0 or 1";
}

const nde_node_type nde_mxnet_sequences_nodes[] = {
    {NDE_MXNET_TYPE("RNN", 3, 5, recurrent), .most_outputs = 3, .check = check_recurrent,
     NDE_SETTINGS(NDE_CHOICE_SETTING("mode", "lstm", "lstm gru rnn_tanh rnn_relu"),
                  NDE_REQUIRED_SETTING("state_size", INT), NDE_REQUIRED_SETTING("num_layers", INT),
                  NDE_INT_SETTING("bidirectional", 0))},
    {NDE_MXNET_TYPE("SequenceMask", 1, 2, mask_sequences), .check = check_axis,
     NDE_SETTINGS(NDE_INT_SETTING("axis", 0), NDE_FLOAT_SETTING("value", 0))},
    {NDE_MXNET_TYPE("SequenceLast", 1, 2, last_steps), .check = check_axis, NDE_SETTINGS(NDE_INT_SETTING("axis", 0))},
    {NDE_MXNET_TYPE("SequenceReverse", 1, 2, reverse_sequences), .check = check_axis,
     NDE_SETTINGS(NDE_INT_SETTING("axis", 0))},
    {.name = NULL},
};
