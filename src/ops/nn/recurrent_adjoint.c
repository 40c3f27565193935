/* Backpropagation through time, for a layer that a graph has as one node. The layer runs again for its states. The
 * gates' slopes then come for all steps at once, so that only a linear recurrence goes step by step. */
#include "ops/core/shapes.h"
#include "ops/elementwise/slopes.h"
#include "ops/nn/recurrent.h"

static bool describe_forward(nde_application *forward, const nde_application *call)
{
    const recurrent_attributes *given = call->attributes;
    const nde_op *op = given->lstm ? &nde_dynamic_lstm_op : &nde_dynamic_gru_op;
    return nde_describe(forward, call->scope, op, call->inputs, call->n_inputs - op->n_outputs, given);
}

static void infer_result(nde_application *call, int32_t result)
{
    const recurrent_attributes *given = call->attributes;
    const nde_array *x = call->inputs[X], *weights = call->inputs[HIDDEN_WEIGHTS];
    const int64_t directions = 1 + given->bidirectional, size = weights->shape[weights->ndim - 1];
    const int64_t gates = nde_extent_product(size, given->lstm ? LSTM_GATES : GRU_GATES);
    if (result == OF_PROJECTED)
        nde_set_shape(call, NDE_SHAPE(directions, x->shape[0], x->shape[1], gates));
    else if (result == OF_STATES)
        nde_set_shape(call, NDE_SHAPE(directions, 1 + given->lstm, x->shape[1], size));
    else
        nde_set_shape(call, (int64_t[]){directions, gates, size}, result == OF_WEIGHTS ? 3 : 2);
}

static bool infer_adjoint(nde_application *call)
{
    nde_application forward;
    if (!describe_forward(&forward, call))
        return false;
    for (int32_t i = 0; i < forward.n_outputs; i++) {
        const nde_array *upstream = call->inputs[forward.n_inputs + i];
        if (i == 1)
            forward.op->infer_result(&forward, i);
        if (!nde_shapes_agree(upstream->shape, upstream->ndim, forward.shape, forward.ndim))
            return nde_refuse(call, NDE_ERROR_SHAPE, "the gradient of result %d has shape %s, not %s", i,
                              NDE_SHAPE_TEXT(upstream), NDE_SHAPE_TEXT(&forward));
    }
    call->dtype = forward.operand_dtype;
    infer_result(call, OF_PROJECTED);
    return true;
}

/* For all steps. The gates' gradients are those of the new states times `of_input` and `of_hidden`. */
typedef struct slopes {
    nde_array *of_input, *of_hidden;
    nde_array *kept;    /* the share of the last state, cell or hidden, in the next */
    nde_array *of_cell; /* in an LSTM's hidden state */
} slopes;

static nde_array *times_sigmoid_slope(nde_scope *s, nde_array *factor, nde_array *x)
{
    return nde_multiply(s, factor, nde_multiply(s, nde_sigmoid(s, x), nde_sigmoid(s, nde_negative(s, x))));
}

/* Side by side in the weights' order. */
static nde_array *joined_gates(const pass *p, nde_array *const *parts)
{
    const int32_t count = p->own.is_lstm ? LSTM_GATES : GRU_GATES;
    nde_array *placed[LSTM_GATES] = {0};
    for (int32_t i = 0; i < count; i++)
        placed[place_of(&p->own, i)] = parts[i];
    return nde_concat(p->own.call->scope, placed, count, -1);
}

static slopes lstm_slopes(const pass *p, nde_array *from_hidden, nde_array *cells)
{
    nde_scope *s = p->own.call->scope;
    nde_array *gates = nde_add(s, p->projected, from_hidden);
    nde_array *admitted = nde_sigmoid(s, gate(p, gates, 0)), *kept = nde_sigmoid(s, gate(p, gates, 1));
    nde_array *candidate = nde_tanh(s, gate(p, gates, 2));
    nde_array *next = nde_add(s, nde_multiply(s, kept, cells), nde_multiply(s, admitted, candidate));
    nde_array *parts[] = {times_sigmoid_slope(s, candidate, gate(p, gates, 0)),
                          times_sigmoid_slope(s, cells, gate(p, gates, 1)),
                          nde_multiply(s, admitted, nde_tanh_slope(s, gate(p, gates, 2))),
                          times_sigmoid_slope(s, nde_tanh(s, next), gate(p, gates, 3))};
    nde_array *all = joined_gates(p, parts);
    return (slopes){all, all, kept, nde_multiply(s, nde_sigmoid(s, gate(p, gates, 3)), nde_tanh_slope(s, next))};
}

static slopes gru_slopes(const pass *p, nde_array *from_hidden, nde_array *states)
{
    nde_scope *s = p->own.call->scope;
    if (p->own.in[HIDDEN_BIAS])
        from_hidden = nde_add(s, from_hidden, p->own.in[HIDDEN_BIAS]);
    nde_array *gates = nde_add(s, p->projected, from_hidden), *reset = nde_sigmoid(s, gate(p, gates, 0));
    nde_array *sum = nde_add(s, gate(p, p->projected, 2), nde_multiply(s, reset, gate(p, from_hidden, 2)));
    nde_array *of_sum = nde_multiply(s, nde_sigmoid(s, nde_negative(s, gate(p, gates, 1))), nde_tanh_slope(s, sum));
    nde_array *parts[] = {times_sigmoid_slope(s, nde_multiply(s, of_sum, gate(p, from_hidden, 2)), gate(p, gates, 0)),
                          times_sigmoid_slope(s, nde_subtract(s, states, nde_tanh(s, sum)), gate(p, gates, 1)), of_sum};
    nde_array *of_input = joined_gates(p, parts);
    parts[2] = nde_multiply(s, of_sum, reset);
    return (slopes){of_input, joined_gates(p, parts), nde_sigmoid(s, gate(p, gates, 1)), NULL};
}

/* The gradients that a step hands back: those of its gates, and those of the states before it. */
enum { INPUT_GATES, HIDDEN_GATES, HIDDEN_STATE, CELL_STATE, N_CARRIED };

static void step_back(const pass *p, const slopes *by, int64_t step, nde_array *of_outputs, nde_array **carried)
{
    nde_scope *s = p->own.call->scope;
    const bool is_lstm = p->own.is_lstm;
    const int64_t mark = s->n_handles;
    nde_array *hidden = nde_add(s, carried[HIDDEN_STATE], at(s, of_outputs, step)), *made[N_CARRIED];
    nde_array *state =
        is_lstm ? nde_add(s, carried[CELL_STATE], nde_multiply(s, hidden, at(s, by->of_cell, step))) : hidden;
    nde_array *spread = joined_gates(p, (nde_array *[]){state, state, state, hidden});
    made[INPUT_GATES] = nde_multiply(s, spread, at(s, by->of_input, step));
    made[HIDDEN_GATES] = nde_multiply(s, spread, at(s, by->of_hidden, step));
    made[HIDDEN_STATE] = nde_matmul(s, made[HIDDEN_GATES], p->own.in[HIDDEN_WEIGHTS]);
    made[CELL_STATE] = nde_multiply(s, state, at(s, by->kept, step));
    if (!is_lstm)
        made[HIDDEN_STATE] = nde_add(s, made[HIDDEN_STATE], made[CELL_STATE]);
    const int32_t count = is_lstm ? N_CARRIED : CELL_STATE;
    nde_array *goes_on = p->own.in[LENGTHS] ? nde_greater(s, p->own.in[LENGTHS], nde_int(s, step)) : NULL;
    for (int32_t i = 0; i < count; i++)
        carried[i] = goes_on ? nde_where(s, goes_on, made[i], i < HIDDEN_STATE ? nde_int(s, 0) : carried[i]) : made[i];
    nde_scope_keep_these(s, mark, carried, count);
}

/* Sets all results but that of the states, whose gradients it leaves in `carried`. */
static void through_time(const layer *l, int64_t direction, nde_array *of_outputs, nde_array **carried,
                         nde_array **results)
{
    nde_scope *s = l->call->scope;
    nde_array **list = nde_list_for_steps(l, 2);
    if (!list)
        return;
    const int32_t steps = (int32_t)steps_to_take(l);
    nde_array **second = list + steps;
    pass p = nde_begin_pass(l, direction);
    for (int32_t i = 0; i < steps && nde_scope_is_ok(s); i++) {
        const int64_t step = step_at(l, direction, i);
        list[step] = p.own.in[HIDDEN];
        second[step] = p.own.in[CELL];
        nde_take_step(&p, step);
    }
    nde_array *states = nde_stack(s, list, steps, 0);
    nde_array *from_hidden = nde_tensordot(s, states, p.recurrent, NDE_AXES(2), NDE_AXES(0));
    const slopes by =
        l->is_lstm ? lstm_slopes(&p, from_hidden, nde_stack(s, second, steps, 0)) : gru_slopes(&p, from_hidden, states);
    of_outputs = nde_slice(s, of_outputs, -1, direction * l->size, (direction + 1) * l->size, 1);
    for (int32_t i = steps - 1; i >= 0 && nde_scope_is_ok(s); i--) {
        const int64_t step = step_at(l, direction, i);
        step_back(&p, &by, step, of_outputs, carried);
        list[step] = carried[INPUT_GATES];
        second[step] = carried[HIDDEN_GATES];
    }
    nde_array *of_hidden_gates = nde_stack(s, second, steps, 0);
    results[OF_PROJECTED] = nde_stack(s, list, steps, 0);
    results[OF_WEIGHTS] = nde_tensordot(s, of_hidden_gates, states, NDE_AXES(0, 1), NDE_AXES(0, 1));
    results[OF_BIAS] = nde_sum(s, of_hidden_gates, NDE_AXES(0, 1), false);
    nde_free((void *)list);
}

static void run_direction(const nde_application *call, const layer *l, int64_t direction, nde_array **results)
{
    const recurrent_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    nde_array *const *upstreams = call->inputs + l->call->n_inputs;
    nde_array *carried[N_CARRIED] = {0};
    for (int i = 0; i <= l->is_lstm; i++) {
        nde_array *own = given->bidirectional ? at(s, upstreams[1 + i], direction) : upstreams[1 + i];
        carried[HIDDEN_STATE + i] = nde_in_dtype(s, own, call->dtype);
    }
    if (steps_to_take(l) > 0)
        through_time(l, direction, nde_in_dtype(s, upstreams[0], call->dtype), carried, results);
    for (int32_t i = 0; i < OF_STATES && steps_to_take(l) == 0; i++) {
        nde_application result = *call;
        infer_result(&result, i);
        results[i] = nde_zeros(s, call->dtype, result.shape + 1, result.ndim - 1);
    }
    results[OF_STATES] = nde_stack(s, carried + HIDDEN_STATE, 1 + l->is_lstm, 0);
}

static void run_adjoint(const nde_application *call, nde_array **outputs)
{
    const recurrent_attributes *given = call->attributes;
    nde_application forward;
    if (!describe_forward(&forward, call))
        return;
    const layer l = nde_recurrent_layer_of(&forward);
    nde_array *results[2][N_ADJOINTS] = {0};
    for (int direction = 0; direction <= given->bidirectional; direction++)
        run_direction(call, &l, direction, results[direction]);
    for (int i = 0; i < N_ADJOINTS; i++)
        outputs[i] = nde_stack(call->scope, (nde_array *[]){results[0][i], results[1][i]}, 1 + given->bidirectional, 0);
}

const nde_op nde_recurrent_adjoint_op = {
    NDE_OPERATOR("recurrent_adjoint", 5, "x, input_weights, hidden_weights, others...",
                 "Gradients for dynamic_lstm or dynamic_gru, from its inputs and then those of its results."),
    NDE_TAKES(recurrent_attributes, SHARED_FLAGS, HAS(CELL, "cell"), NDE_A_FLAG(recurrent_attributes, lstm)),
    .n_optional = 6,
    .n_outputs = N_ADJOINTS,
    .infer = infer_adjoint,
    .run_several = run_adjoint,
    .infer_result = infer_result};
