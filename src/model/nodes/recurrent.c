/* RNN, GRU and LSTM. The usual forms are our operators, and the others a loop of steps. */
#include "model/nodes/gates.h"
#include "model/nodes/layer_inputs.h"
#include "ops/nn/onnx_gates.h"

enum { X, W, R, B, LENGTHS, HIDDEN, CELL, PEEPHOLES, N_INPUTS };

/* A type's variant is its number of gates. */
enum { RNN = 1, GRU = 3, LSTM = 4 };

typedef struct layer {
    const nde_model_node *node;
    nde_scope *scope;
    int64_t gates, size;
    nde_gate_function functions[NDE_MOST_GATE_FUNCTIONS];
} layer;

/* One direction, with steps before the batch. `in` holds the states as they move on. */
typedef struct pass {
    const layer *layer;
    const nde_gate_function *functions;
    bool is_reversed;
    nde_array *in[N_INPUTS], *input_bias, *hidden_bias;
} pass;

static int32_t count_directions(const nde_model_node *node)
{
    return 1 + nde_setting_is(node, "direction", "bidirectional");
}

static int32_t count_functions(const nde_model_node *node)
{
    return (int32_t)nde_larger(node->type->variant - 1, 1);
}

static const char *check_recurrent(const nde_model_node *node)
{
    nde_gate_function functions[NDE_MOST_GATE_FUNCTIONS];
    if (nde_has_setting(node, "clip") && !(nde_float_setting(node, "clip") > 0))
        return "a clip that is not positive";
    return nde_read_gate_functions(node, count_functions(node), count_directions(node), functions)
               ? NULL
               : "an unknown activation, or the wrong number of them";
}

static bool check_shapes(layer *l, nde_array *const *in)
{
    nde_scope *s = l->scope;
    const int64_t directions = count_directions(l->node);
    if (!nde_expect_floats(s, "X", in[X]) ||
        !nde_expect_shape(s, "X", in[X], NDE_SHAPE(NDE_OPEN, NDE_OPEN, NDE_OPEN)) ||
        !nde_expect_shape(s, "R", in[R], NDE_SHAPE(directions, NDE_OPEN, NDE_OPEN)))
        return false;
    l->size = nde_has_setting(l->node, "hidden_size") ? nde_int_setting(l->node, "hidden_size") : in[R]->shape[2];
    if (l->size < 1 || l->size > INT32_MAX)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the hidden size is %" PRId64, l->size);
    const int64_t rows = l->gates * l->size, batch = in[X]->shape[1];
    return nde_expect_shape(s, "R", in[R], NDE_SHAPE(directions, rows, l->size)) &&
           nde_expect_shape(s, "W", in[W], NDE_SHAPE(directions, rows, in[X]->shape[2])) &&
           nde_expect_shape(s, "B", in[B], NDE_SHAPE(directions, 2 * rows)) &&
           nde_expect_shape(s, "sequence_lens", in[LENGTHS], &batch, 1) &&
           nde_expect_shape(s, "initial_h", in[HIDDEN], NDE_SHAPE(directions, batch, l->size)) &&
           nde_expect_shape(s, "initial_c", in[CELL], NDE_SHAPE(directions, batch, l->size)) &&
           nde_expect_shape(s, "P", in[PEEPHOLES], NDE_SHAPE(directions, 3 * l->size));
}

/* ---- A loop of steps ---- */

/* Of a row of gates, or of weights for them. Passes NULL on. */
static nde_array *gates_of(const pass *p, nde_array *x, int64_t axis, int64_t first, int64_t end)
{
    return x ? nde_slice(p->layer->scope, x, axis, first * p->layer->size, end * p->layer->size, 1) : NULL;
}

static nde_array *gate_of(const pass *p, nde_array *x, int64_t gate)
{
    return gates_of(p, x, -1, gate, gate + 1);
}

static nde_array *activated(const pass *p, int function, nde_array *x)
{
    nde_scope *s = p->layer->scope;
    const double bound = nde_float_setting(p->layer->node, "clip");
    return nde_apply_gate(s, &p->functions[function],
                          bound > 0 ? nde_clip(s, x, nde_float(s, -bound), nde_float(s, bound)) : x);
}

static nde_array *from_hidden(const pass *p, nde_array *hidden, int64_t first, int64_t end)
{
    return nde_linear(p->layer->scope, hidden, gates_of(p, p->in[R], 0, first, end),
                      gates_of(p, p->hidden_bias, 0, first, end));
}

/* The gates are update, reset and candidate. */
static nde_array *gru_step(const pass *p, nde_array *from_input)
{
    nde_scope *s = p->layer->scope;
    nde_array *hidden = p->in[HIDDEN];
    nde_array *both = activated(p, 0, nde_add(s, gates_of(p, from_input, -1, 0, 2), from_hidden(p, hidden, 0, 2)));
    nde_array *recalled = nde_int_setting(p->layer->node, "linear_before_reset")
                              ? nde_multiply(s, gate_of(p, both, 1), from_hidden(p, hidden, 2, 3))
                              : from_hidden(p, nde_multiply(s, gate_of(p, both, 1), hidden), 2, 3);
    nde_array *candidate = activated(p, 1, nde_add(s, gate_of(p, from_input, 2), recalled));
    return nde_add(s, candidate, nde_multiply(s, gate_of(p, both, 0), nde_subtract(s, hidden, candidate)));
}

static nde_array *peeping_gate(const pass *p, nde_array *sums, int64_t gate, nde_array *cell)
{
    nde_scope *s = p->layer->scope;
    nde_array *seen = p->in[PEEPHOLES] ? nde_multiply(s, gate_of(p, p->in[PEEPHOLES], gate), cell) : NULL;
    return activated(p, 0, nde_plus_any(s, gate_of(p, sums, gate), seen));
}

/* The gates are input, output, forget and candidate. As in onnxruntime, the cell itself is not clipped. */
static nde_array *lstm_step(const pass *p, nde_array *sums, nde_array **cell)
{
    nde_scope *s = p->layer->scope;
    nde_array *input = peeping_gate(p, sums, 0, p->in[CELL]);
    nde_array *forget = nde_int_setting(p->layer->node, "input_forget") ? nde_subtract(s, nde_int(s, 1), input)
                                                                        : peeping_gate(p, sums, 2, p->in[CELL]);
    *cell =
        nde_add(s, nde_multiply(s, forget, p->in[CELL]), nde_multiply(s, input, activated(p, 1, gate_of(p, sums, 3))));
    return nde_multiply(s, peeping_gate(p, sums, 1, *cell), nde_apply_gate(s, &p->functions[2], *cell));
}

/* Moves the states on, and returns the step's output. */
static nde_array *take_step(pass *p, nde_array *from_input, int64_t step)
{
    nde_scope *s = p->layer->scope;
    const int64_t gates = p->layer->gates;
    nde_array *sums = gates == GRU ? NULL : nde_add(s, from_input, from_hidden(p, p->in[HIDDEN], 0, gates));
    nde_array *cell = NULL, *hidden = gates == GRU   ? gru_step(p, from_input)
                                      : gates == RNN ? activated(p, 0, sums)
                                                     : lstm_step(p, sums, &cell);
    nde_array *goes_on =
        p->in[LENGTHS] ? nde_greater(s, nde_expand_dims(s, p->in[LENGTHS], NDE_AXES(1)), nde_int(s, step)) : NULL;
    p->in[HIDDEN] = goes_on ? nde_where(s, goes_on, hidden, p->in[HIDDEN]) : hidden;
    p->in[CELL] = goes_on && cell ? nde_where(s, goes_on, cell, p->in[CELL]) : cell;
    return goes_on ? nde_where(s, goes_on, hidden, nde_int(s, 0)) : hidden;
}

static nde_array *by_steps(pass *p)
{
    nde_scope *s = p->layer->scope;
    nde_array *projected = nde_linear(s, nde_without_half(s, p->in[X]), p->in[W], p->input_bias);
    if (!projected)
        return NULL;
    const int64_t shape[] = {projected->shape[0], projected->shape[1], p->layer->size};
    p->in[R] = nde_in_dtype(s, p->in[R], projected->dtype);
    for (int i = HIDDEN; i <= CELL; i++)
        p->in[i] =
            p->in[i] ? nde_in_dtype(s, p->in[i], projected->dtype) : nde_zeros(s, projected->dtype, shape + 1, 2);
    nde_array *y = nde_zeros(s, projected->dtype, shape, 3);
    for (int64_t i = 0, mark = s->n_handles; shape[1] > 0 && i < shape[0] && nde_scope_is_ok(s); i++) {
        const int64_t step = p->is_reversed ? shape[0] - 1 - i : i;
        nde_assign(s, nde_view_at(s, y, 0, step), take_step(p, nde_view_at(s, projected, 0, step), step));
        nde_scope_keep_these(s, mark, p->in + HIDDEN, 1 + (p->layer->gates == LSTM));
    }
    return y;
}

/* ---- Our operators ---- */

static bool suits_operator(const pass *p)
{
    const nde_model_node *node = p->layer->node;
    return (p->layer->gates == LSTM || nde_int_setting(node, "linear_before_reset")) && !p->in[PEEPHOLES] &&
           !nde_has_setting(node, "clip") && !nde_int_setting(node, "input_forget") &&
           nde_are_usual_gates(p->functions, count_functions(node), 1);
}

static nde_array *by_operator(pass *p)
{
    const nde_recurrent_layer weights = {p->in[W], p->in[R], p->input_bias, p->hidden_bias,
                                         p->is_reversed ? NDE_REVERSE : NDE_FORWARD};
    nde_recurrent_state state = {p->in[HIDDEN], p->in[CELL]};
    nde_array *y =
        nde_recur_with_onnx_gates(p->layer->scope, p->layer->gates == LSTM, p->in[X], &weights, p->in[LENGTHS], &state);
    p->in[HIDDEN] = state.hidden;
    p->in[CELL] = state.cell;
    return y;
}

/* ---- The nodes ---- */

/* Gives the outputs at each step, and the last states. */
static void run_direction(const layer *l, nde_array *const *in, int64_t direction, nde_array **results)
{
    nde_scope *s = l->scope;
    pass p = {.layer = l,
              .functions = l->functions + direction * count_functions(l->node),
              .is_reversed = direction == 1 || nde_setting_is(l->node, "direction", "reverse")};
    for (int i = 0; i < N_INPUTS; i++)
        p.in[i] = i == X || i == LENGTHS ? in[i] : nde_view_at(s, in[i], 0, direction);
    p.input_bias = gates_of(&p, p.in[B], 0, 0, l->gates);
    p.hidden_bias = gates_of(&p, p.in[B], 0, l->gates, 2 * l->gates);
    results[0] = suits_operator(&p) ? by_operator(&p) : by_steps(&p);
    results[1] = p.in[HIDDEN];
    results[2] = p.in[CELL];
}

static nde_array *run_recurrent(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const bool is_batch_first = nde_int_setting(call->node, "layout");
    const int32_t directions = count_directions(call->node);
    layer l = {.node = call->node, .scope = s, .gates = call->node->type->variant};
    nde_array *in[N_INPUTS], *results[2][3] = {0}, *first = NULL;
    for (int i = 0; i < N_INPUTS; i++) {
        in[i] = nde_input_at(call, i);
        if (in[i] && is_batch_first && (i == X || i == HIDDEN || i == CELL))
            in[i] = nde_permute_dims(s, in[i], NDE_AXES(1, 0, 2));
    }
    if (!check_shapes(&l, in))
        return NULL;
    nde_read_gate_functions(l.node, count_functions(l.node), directions, l.functions);
    for (int32_t direction = 0; direction < directions; direction++)
        run_direction(&l, in, direction, results[direction]);
    for (int32_t i = 0; i < call->node->type->most_outputs; i++) {
        const int64_t axis = i == 0;
        nde_array *y = directions == 1 ? nde_expand_dims(s, results[0][i], &axis, 1)
                                       : nde_stack(s, (nde_array *[]){results[0][i], results[1][i]}, 2, axis);
        y = nde_in_dtype(s, is_batch_first ? nde_moveaxis(s, y, NDE_AXES(-2), NDE_AXES(0)) : y, in[X]->dtype);
        *(i == 0 ? &first : &call->outputs[i]) = y;
    }
    return first;
}

#define RECURRENT_SETTINGS                                                                                             \
    NDE_CHOICE_SETTING("direction", "forward", "forward reverse bidirectional"),                                       \
        NDE_OPTIONAL_SETTING("hidden_size", INT), NDE_INT_SETTING("layout", 0), NDE_OPTIONAL_SETTING("clip", FLOAT),   \
        NDE_OPTIONAL_SETTING("activations", STRINGS), NDE_OPTIONAL_SETTING("activation_alpha", FLOATS),                \
        NDE_OPTIONAL_SETTING("activation_beta", FLOATS)

const nde_node_type nde_recurrent_nodes[] = {
    {"RNN", 0, 3, 6, 2, .run = run_recurrent, .check = check_recurrent, .variant = RNN,
     NDE_SETTINGS(RECURRENT_SETTINGS)},
    {"GRU", 0, 3, 6, 2, .run = run_recurrent, .check = check_recurrent, .variant = GRU,
     NDE_SETTINGS(RECURRENT_SETTINGS, NDE_INT_SETTING("linear_before_reset", 0))},
    {"LSTM", 0, 3, 8, 3, .run = run_recurrent, .check = check_recurrent, .variant = LSTM,
     NDE_SETTINGS(RECURRENT_SETTINGS, NDE_INT_SETTING("input_forget", 0))},
    {0}};
