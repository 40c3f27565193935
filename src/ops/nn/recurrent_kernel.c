/* One direction of an LSTM or a GRU as two jobs: a product for the inputs of all steps, and then the recurrence. */
#include "backend/primitives/recur.h"
#include "ops/core/shapes.h"
#include "ops/nn/recurrent.h"

/* A few rows cost what reading the weights does. */
static int64_t cost_of_steps(const nde_call *call)
{
    enum { MULTIPLY_ADDS_AN_ADD = 8, FEW_ROWS = 3, FOR_GATES = 32 };
    const int64_t size = call->shape[2], n_gates = NDE_PARAMETERS(call, nde_recurring)->n_gates;
    return nde_saturating_product(call->shape[0] * (call->shape[1] + FEW_ROWS),
                                  size * (size * n_gates / MULTIPLY_ADDS_AN_ADD + FOR_GATES));
}

const nde_primitive nde_recur_primitive = {.name = "recur", .cpu = nde_cpu_recur, .cost = cost_of_steps};

bool nde_suits_recurrent_kernel(const layer *l)
{
    const nde_application *call = l->call;
    return !call->has_symbols && !call->scope->recorder && call->operand_dtype == NDE_FLOAT32 && steps_to_take(l) > 0 &&
           !(l->in[LENGTHS] && l->in[LENGTHS]->dtype == NDE_UINT64) && nde_has_kernel(call, &nde_recur_primitive);
}

static nde_array *packed_or_zeros(const nde_application *call, nde_array *x, const int64_t *shape, int32_t ndim)
{
    return x ? nde_packed(call, x, NDE_FLOAT32) : nde_zeros(call->scope, NDE_FLOAT32, shape, ndim);
}

void nde_run_recurrent_kernel(const layer *l, int64_t direction, nde_array **results)
{
    const nde_application *call = l->call;
    nde_scope *s = call->scope;
    const layer own = nde_one_direction(l, direction);
    nde_array *const *in = own.in;
    const int32_t n_gates = l->is_lstm ? LSTM_GATES : GRU_GATES;
    const int64_t shape[] = {call->shape[0], call->shape[1], l->size};
    nde_array *bias = in[INPUT_BIAS];
    if (l->is_lstm && in[HIDDEN_BIAS])
        bias = bias ? nde_add(s, bias, in[HIDDEN_BIAS]) : in[HIDDEN_BIAS];
    nde_array *operands[] = {
        [NDE_RECUR_PROJECTED] = nde_packed(call, nde_linear(s, in[X], in[INPUT_WEIGHTS], bias), NDE_FLOAT32),
        [NDE_RECUR_WEIGHTS] = nde_packed(call, in[HIDDEN_WEIGHTS], NDE_FLOAT32),
        [NDE_RECUR_HIDDEN] = packed_or_zeros(call, in[HIDDEN], shape + 1, 2),
        [NDE_RECUR_CELL] = l->is_lstm ? packed_or_zeros(call, in[CELL], shape + 1, 2)
                                      : packed_or_zeros(call, in[HIDDEN_BIAS], NDE_SHAPE(n_gates * l->size)),
        [NDE_RECUR_LENGTHS] = nde_packed(call, in[LENGTHS], NDE_INT64)};
    for (int32_t i = 0; i < call->n_outputs && nde_scope_is_ok(s); i++)
        results[i] = nde_array_new(s, call->op->name, call->device, NDE_FLOAT32, shape + (i > 0), 3 - (i > 0));
    if (!nde_scope_is_ok(s))
        return;
    nde_job job;
    nde_begin_job(&job, call, &nde_recur_primitive, shape, 3);
    NDE_SET_PARAMETERS(&job.call, nde_recurring, n_gates,
                       {place_of(l, 0), place_of(l, 1), place_of(l, 2), place_of(l, 3)},
                       .reverse = step_at(l, direction, 0) > 0, .has_lengths = in[LENGTHS] != NULL);
    for (int i = 0; i <= NDE_RECUR_LENGTHS && operands[i]; i++)
        nde_job_add_operand(&job, operands[i]);
    nde_job_set_result(&job, results[0]);
    for (int32_t i = 1; i < call->n_outputs; i++)
        nde_job_add_result(&job, results[i]);
    nde_job_submit(&job);
}
