/* LSTM and GRU. Each is a formula that is written out step by step, so its gradients are those of its parts. Where a
 * graph cannot write it out, it records one node. On arrays, a kernel stands in for the formula where there is one. */
#include "ops/nn/recurrent.h"
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/nn/onnx_gates.h"

#include <ndengine/ndengine.h>

enum { N_REQUIRED = INPUT_BIAS, LSTM_OUTPUTS = 3, GRU_OUTPUTS = 2, MOST_RECORDED_STEPS = 1 << 16 };

layer nde_recurrent_layer_of(const nde_application *call)
{
    const recurrent_attributes *given = call->attributes;
    layer l = {.call = call, .is_lstm = call->op->n_outputs == LSTM_OUTPUTS};
    for (int32_t role = 0, next = 0; role < N_ROLES; role++)
        l.in[role] = role < N_REQUIRED || given->has[role] ? call->inputs[next++] : NULL;
    const nde_array *weights = l.in[HIDDEN_WEIGHTS];
    l.size = weights->ndim > 0 ? weights->shape[weights->ndim - 1] : NDE_OPEN;
    return l;
}

/* ---- Checks ---- */

/* With two directions, all but the lengths have one more axis in front. */
static bool check_shape(const layer *l, int role, const char *name, const int64_t *shape, int32_t ndim)
{
    const recurrent_attributes *given = l->call->attributes;
    const nde_array *x = l->in[role];
    int64_t wanted[3] = {2};
    int32_t count = given->bidirectional && role != LENGTHS;
    for (int32_t axis = 0; axis < ndim; axis++)
        wanted[count++] = shape[axis];
    return !x || nde_shapes_agree(x->shape, x->ndim, wanted, count) ||
           nde_refuse(l->call, NDE_ERROR_SHAPE, "%s has shape %s, not %s", name, NDE_SHAPE_TEXT(x),
                      NDE_LIST_TEXT(wanted, count));
}

static bool check_shapes(const layer *l)
{
    const nde_array *x = l->in[X];
    if (x->ndim != 3)
        return nde_refuse(l->call, NDE_ERROR_SHAPE, "x has shape %s, not (steps, batch, features)", NDE_SHAPE_TEXT(x));
    const int64_t batch = x->shape[1], gates = nde_extent_product(l->size, l->is_lstm ? LSTM_GATES : GRU_GATES);
    return check_shape(l, HIDDEN_WEIGHTS, "hidden_weights", NDE_SHAPE(gates, l->size)) &&
           check_shape(l, INPUT_WEIGHTS, "input_weights", NDE_SHAPE(gates, x->shape[2])) &&
           check_shape(l, INPUT_BIAS, "input_bias", &gates, 1) &&
           check_shape(l, HIDDEN_BIAS, "hidden_bias", &gates, 1) && check_shape(l, LENGTHS, "lengths", &batch, 1) &&
           check_shape(l, HIDDEN, "hidden", NDE_SHAPE(batch, l->size)) &&
           check_shape(l, CELL, "cell", NDE_SHAPE(batch, l->size));
}

static bool infer_recurrent(nde_application *call)
{
    const recurrent_attributes *given = call->attributes;
    int32_t count = N_REQUIRED;
    for (int role = N_REQUIRED; role < N_ROLES; role++)
        count += given->has[role];
    if (count != call->n_inputs)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "%d inputs were given, but the attributes name %d", call->n_inputs,
                          count);
    if (given->reverse && given->bidirectional)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the direction is forward, reverse or bidirectional, and only one");
    const layer l = nde_recurrent_layer_of(call);
    if (!check_shapes(&l) || (l.in[LENGTHS] && !nde_check_integers(call, l.in[LENGTHS], "lengths")))
        return false;
    call->dtype = nde_float_for(nde_promote_all(l.in, N_REQUIRED, NULL, 0));
    call->operand_dtype = nde_without_halves(call->dtype);
    nde_set_shape(
        call, NDE_SHAPE(l.in[X]->shape[0], l.in[X]->shape[1], nde_extent_product(l.size, 1 + given->bidirectional)));
    return true;
}

static void infer_state(nde_application *call, int32_t result)
{
    (void)result;
    const recurrent_attributes *given = call->attributes;
    const int64_t shape[] = {2, call->shape[1], nde_recurrent_layer_of(call).size};
    nde_set_shape(call, shape + !given->bidirectional, 2 + given->bidirectional);
}

/* ---- The formula ---- */

static nde_array *plus(nde_scope *s, nde_array *x, nde_array *optional)
{
    return optional ? nde_add(s, x, optional) : x;
}

layer nde_one_direction(const layer *l, int64_t direction)
{
    const recurrent_attributes *given = l->call->attributes;
    nde_scope *s = l->call->scope;
    layer own = *l;
    for (int role = 0; role < N_ROLES; role++) {
        nde_array *x = own.in[role];
        if (x && role != LENGTHS)
            own.in[role] =
                nde_in_dtype(s, given->bidirectional && role != X ? at(s, x, direction) : x, l->call->operand_dtype);
    }
    return own;
}

/* x, of (batch, any), which a run refuses unless it has the batch of `like`. A batch of 1 would broadcast instead. */
static nde_array *in_batch_of(nde_scope *s, nde_array *x, nde_array *like)
{
    if (!x || !like || (x->shape[0] != NDE_OPEN && like->shape[0] != NDE_OPEN))
        return x;
    return nde_concat(s, (nde_array *[]){x, nde_zeros_like(s, nde_slice(s, like, 1, 0, 0, 1), x->dtype)}, 2, 1);
}

pass nde_begin_pass(const layer *l, int64_t direction)
{
    nde_scope *s = l->call->scope;
    pass p = {.own = nde_one_direction(l, direction)};
    nde_array **in = p.own.in;
    p.projected = plus(s, nde_tensordot(s, in[X], in[INPUT_WEIGHTS], NDE_AXES(2), NDE_AXES(1)), in[INPUT_BIAS]);
    /* A GRU's is scaled by the reset gate. */
    if (l->is_lstm)
        p.projected = plus(s, p.projected, in[HIDDEN_BIAS]);
    p.recurrent = nde_matrix_transpose(s, in[HIDDEN_WEIGHTS]);
    /* A sum of no steps is zeros for the batch, whose extent may be open. */
    nde_array *zeros = nde_sum(s, gate(&p, nde_slice(s, p.projected, 0, 0, 0, 1), 0), NDE_AXES(0), false);
    zeros = nde_zeros_like(s, zeros, NDE_DEFAULT_DTYPE);
    for (int role = HIDDEN; role <= CELL; role++)
        in[role] = in[role] ? in_batch_of(s, in[role], zeros) : zeros;
    if (in[LENGTHS])
        in[LENGTHS] = in_batch_of(s, nde_expand_dims(s, in[LENGTHS], NDE_AXES(1)), zeros);
    return p;
}

/* The gates are input, forget, candidate and output. */
static nde_recurrent_state lstm_cell(const pass *p, nde_array *from_input, nde_array *from_hidden)
{
    nde_scope *s = p->own.call->scope;
    nde_array *gates = nde_add(s, from_input, from_hidden);
    nde_array *kept = nde_multiply(s, nde_sigmoid(s, gate(p, gates, 1)), p->own.in[CELL]);
    nde_array *added = nde_multiply(s, nde_sigmoid(s, gate(p, gates, 0)), nde_tanh(s, gate(p, gates, 2)));
    nde_array *cell = nde_add(s, kept, added);
    return (nde_recurrent_state){nde_multiply(s, nde_sigmoid(s, gate(p, gates, 3)), nde_tanh(s, cell)), cell};
}

/* The gates are reset, update and candidate. */
static nde_recurrent_state gru_cell(const pass *p, nde_array *from_input, nde_array *from_hidden)
{
    nde_scope *s = p->own.call->scope;
    from_hidden = plus(s, from_hidden, p->own.in[HIDDEN_BIAS]);
    nde_array *reset = nde_sigmoid(s, nde_add(s, gate(p, from_input, 0), gate(p, from_hidden, 0)));
    nde_array *update = nde_sigmoid(s, nde_add(s, gate(p, from_input, 1), gate(p, from_hidden, 1)));
    nde_array *candidate =
        nde_tanh(s, nde_add(s, gate(p, from_input, 2), nde_multiply(s, reset, gate(p, from_hidden, 2))));
    nde_array *kept = nde_multiply(s, update, nde_subtract(s, p->own.in[HIDDEN], candidate));
    return (nde_recurrent_state){.hidden = nde_add(s, candidate, kept)};
}

nde_array *nde_take_step(pass *p, int64_t step)
{
    nde_scope *s = p->own.call->scope;
    nde_array **in = p->own.in;
    const int64_t mark = s->n_handles;
    const nde_recurrent_state next =
        (p->own.is_lstm ? lstm_cell : gru_cell)(p, at(s, p->projected, step), nde_matmul(s, in[HIDDEN], p->recurrent));
    nde_array *made[] = {next.hidden, next.hidden, next.cell};
    if (in[LENGTHS]) {
        nde_array *goes_on = nde_greater(s, in[LENGTHS], nde_int(s, step));
        made[0] = nde_where(s, goes_on, next.hidden, nde_int(s, 0));
        made[1] = nde_where(s, goes_on, next.hidden, in[HIDDEN]);
        made[2] = next.cell ? nde_where(s, goes_on, next.cell, in[CELL]) : NULL;
    }
    /* Without lengths, the output is the state. */
    const int32_t first = in[LENGTHS] ? 0 : 1;
    nde_scope_keep_these(s, mark, made + first, p->own.call->op->n_outputs - first);
    in[HIDDEN] = made[1];
    in[CELL] = made[2];
    return made[first];
}

nde_array **nde_list_for_steps(const layer *l, int lists)
{
    const int64_t steps = steps_to_take(l);
    void *list = steps <= INT32_MAX ? nde_calloc((size_t)(lists * steps + 1) * sizeof(nde_array *)) : NULL;
    if (!list)
        nde_refuse(l->call, NDE_ERROR_MEMORY, "out of memory for the steps");
    return (nde_array **)list;
}

static void run_pass(const layer *l, int64_t direction, nde_array **results)
{
    nde_scope *s = l->call->scope;
    pass p = nde_begin_pass(l, direction);
    const int64_t steps = steps_to_take(l);
    nde_array **outputs = nde_list_for_steps(l, 1);
    if (!outputs)
        return;
    for (int64_t i = 0; i < steps && nde_scope_is_ok(s); i++) {
        const int64_t step = step_at(l, direction, i);
        outputs[step] = nde_take_step(&p, step);
    }
    results[0] = steps > 0 ? nde_stack(s, outputs, (int32_t)steps, 0) : gate(&p, p.projected, 0);
    nde_free((void *)outputs);
    /* Without steps the states would be the caller's own. */
    for (int32_t i = 1; i < l->call->op->n_outputs; i++)
        results[i] = steps > 0 ? p.own.in[HIDDEN + i - 1] : nde_copy(s, p.own.in[HIDDEN + i - 1]);
}

static void run_recurrent(const nde_application *call, nde_array **outputs)
{
    const recurrent_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    const layer l = nde_recurrent_layer_of(call);
    nde_array *results[2][LSTM_OUTPUTS] = {0};
    for (int direction = 0; direction <= given->bidirectional; direction++)
        (nde_suits_recurrent_kernel(&l) ? nde_run_recurrent_kernel : run_pass)(&l, direction, results[direction]);
    for (int32_t i = 0; i < call->op->n_outputs; i++) {
        nde_array *both[] = {results[0][i], results[1][i]};
        nde_array *joined = !given->bidirectional ? both[0]
                            : i == 0              ? nde_concat(s, both, 2, -1)
                                                  : nde_stack(s, both, 2, 0);
        outputs[i] = nde_in_dtype(s, joined, call->dtype);
    }
}

/* ---- The operators ---- */

#define SHARED_INPUTS "x, input_weights, hidden_weights, input_bias, hidden_bias, lengths, hidden"
#define LSTM_OP(op_name, text)                                                                                         \
    NDE_OPERATOR(op_name, N_REQUIRED, SHARED_INPUTS ", cell", text),                                                   \
        NDE_TAKES(recurrent_attributes, SHARED_FLAGS, HAS(CELL, "cell")),                                              \
        .n_optional = N_ROLES - N_REQUIRED, .n_outputs = LSTM_OUTPUTS, .infer = infer_recurrent
#define GRU_OP(op_name, text)                                                                                          \
    NDE_OPERATOR(op_name, N_REQUIRED, SHARED_INPUTS, text), NDE_TAKES(recurrent_attributes, SHARED_FLAGS),             \
        .n_optional = CELL - N_REQUIRED, .n_outputs = GRU_OUTPUTS, .infer = infer_recurrent

const nde_op nde_dynamic_lstm_op = {LSTM_OP("dynamic_lstm", "lstm as one node, for an open number of steps."),
                                    .run_several = run_recurrent, .infer_result = infer_state};
const nde_op nde_dynamic_gru_op = {GRU_OP("dynamic_gru", "gru as one node, for an open number of steps."),
                                   .run_several = run_recurrent, .infer_result = infer_state};

static void expand_recurrent(const nde_application *call, nde_array **outputs)
{
    const layer l = nde_recurrent_layer_of(call);
    const int64_t steps = call->shape[0];
    if (call->has_symbols && (steps == NDE_OPEN || steps > MOST_RECORDED_STEPS || l.size == NDE_OPEN))
        nde_expand(call->scope, l.is_lstm ? &nde_dynamic_lstm_op : &nde_dynamic_gru_op, call->inputs, call->n_inputs,
                   call->attributes, outputs, call->n_outputs);
    else
        run_recurrent(call, outputs);
}

static const nde_op lstm_op = {LSTM_OP("lstm", "An LSTM layer's outputs and last states. Flags name the inputs given."),
                               .expand = expand_recurrent};
static const nde_op gru_op = {GRU_OP("gru", "A GRU layer's outputs and last state. Flags name the inputs given."),
                              .expand = expand_recurrent};

static nde_array *apply_layer(nde_scope *s, const nde_op *op, bool onnx_gates, nde_array *x,
                              const nde_recurrent_layer *given, nde_array *lengths, nde_recurrent_state *state)
{
    const nde_recurrent_layer l = given ? *given : (nde_recurrent_layer){0};
    const nde_recurrent_state first = state ? *state : (nde_recurrent_state){0};
    nde_array *inputs[N_ROLES] = {x,
                                  l.input_weights,
                                  l.hidden_weights,
                                  l.input_bias,
                                  l.hidden_bias,
                                  lengths,
                                  first.hidden,
                                  op == &lstm_op ? first.cell : NULL};
    /* An unknown direction sets both flags, which is refused. */
    const bool is_forward = l.direction == NDE_FORWARD;
    recurrent_attributes attributes = {.reverse = !is_forward && l.direction != NDE_BIDIRECTIONAL,
                                       .bidirectional = !is_forward && l.direction != NDE_REVERSE,
                                       .onnx_gates = onnx_gates};
    int32_t count = N_REQUIRED;
    for (int role = N_REQUIRED; role < N_ROLES; role++) {
        attributes.has[role] = inputs[role] != NULL;
        if (inputs[role])
            inputs[count++] = inputs[role];
    }
    nde_array *outputs[LSTM_OUTPUTS] = {0};
    nde_expand(s, op, inputs, count, &attributes, outputs, LSTM_OUTPUTS);
    if (state)
        *state = (nde_recurrent_state){outputs[1], outputs[2]};
    for (int i = 1; !state && i < LSTM_OUTPUTS; i++)
        if (outputs[i])
            nde_drop(s, outputs[i]);
    return outputs[0];
}

nde_array *nde_lstm(nde_scope *s, nde_array *x, const nde_recurrent_layer *weights, nde_array *lengths,
                    nde_recurrent_state *state)
{
    return apply_layer(s, &lstm_op, false, x, weights, lengths, state);
}

nde_array *nde_gru(nde_scope *s, nde_array *x, const nde_recurrent_layer *weights, nde_array *lengths,
                   nde_recurrent_state *state)
{
    return apply_layer(s, &gru_op, false, x, weights, lengths, state);
}

nde_array *nde_recur_with_onnx_gates(nde_scope *s, bool is_lstm, nde_array *x, const nde_recurrent_layer *weights,
                                     nde_array *lengths, nde_recurrent_state *state)
{
    return apply_layer(s, is_lstm ? &lstm_op : &gru_op, true, x, weights, lengths, state);
}

const nde_op *const nde_recurrent_ops[] = {
    &lstm_op, &gru_op, &nde_dynamic_lstm_op, &nde_dynamic_gru_op, &nde_recurrent_adjoint_op, NULL};
