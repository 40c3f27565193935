#include "ops/elementwise/elementwise.h"

#include "ndarray/exec/copy.h"
#include "ndarray/exec/fusion.h"
#include "ndarray/exec/small.h"
#include "ops/core/promote.h"

enum { MOST_INPUTS = 3 };

/* The operand dtype of a comparison of integers that no dtype holds both of. Each becomes int64 or uint64. */
enum { WIDEST_OF_EACH = -1 };

nde_value_id nde_emit_number(nde_program *program, double value, nde_dtype dtype)
{
    return nde_emit_constant(program, nde_cast_scalar((nde_scalar){.float64 = value}, NDE_FLOAT64, dtype), dtype);
}

nde_value_id nde_emit_with_number(nde_program *program, nde_step_kind kind, nde_value_id x, double value)
{
    return nde_emit_binary(program, kind, x, nde_emit_number(program, value, nde_value_dtype(program, x)));
}

static bool holds(nde_dtype dtype, const nde_array *integers)
{
    return nde_is_integer(dtype) &&
           (!nde_is_weak(integers) || nde_scalar_fits(integers->value, integers->dtype, dtype));
}

static bool refuse_bits(const nde_application *call, const nde_array *a, const nde_array *b)
{
    if (nde_is_integer(a->dtype) && nde_is_integer(b->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "no integer dtype holds both %s and %s", nde_dtype_name(a->dtype),
                          nde_dtype_name(b->dtype));
    return nde_refuse(call, NDE_ERROR_DTYPE, "not defined for %s",
                      nde_dtype_name((nde_is_float(a->dtype) ? a : b)->dtype));
}

bool nde_infer_elementwise(nde_application *call)
{
    const nde_dtype_rule rule = call->op->rule;
    const nde_array *a = call->inputs[rule == NDE_RULE_CHOICE], *b = call->inputs[call->op->n_inputs - 1];
    nde_dtype dtype = nde_promote(a, b);
    switch (rule) {
    case NDE_RULE_SAME:
    case NDE_RULE_PROPERTY:
    case NDE_RULE_CHOICE:
    case NDE_RULE_PART:
        break;
    case NDE_RULE_NOT_BOOL:
        if (dtype == NDE_BOOL)
            return nde_refuse(call, NDE_ERROR_DTYPE, "not defined for bool; use not_equal or logical_not");
        break;
    case NDE_RULE_BOOL_AS_INT8:
        dtype = dtype == NDE_BOOL ? NDE_INT8 : dtype;
        break;
    case NDE_RULE_BITS:
    case NDE_RULE_SHIFT:
        if (nde_is_float(dtype))
            return refuse_bits(call, a, b);
        dtype = dtype == NDE_BOOL && rule == NDE_RULE_SHIFT ? NDE_INT8 : dtype;
        break;
    case NDE_RULE_QUOTIENT:
        dtype = nde_kind_of(dtype) >= NDE_KIND_FLOAT ? dtype : NDE_FLOAT64;
        break;
    case NDE_RULE_FLOAT:
        if (!nde_is_float(dtype))
            dtype = nde_promote_dtypes(nde_float_for(nde_is_weak(a) ? dtype : a->dtype),
                                       nde_float_for(nde_is_weak(b) ? dtype : b->dtype));
        break;
    case NDE_RULE_COMPARISON:
        if (nde_is_integer(a->dtype) && nde_is_integer(b->dtype) && !(holds(dtype, a) && holds(dtype, b)))
            dtype = WIDEST_OF_EACH;
        break;
    case NDE_RULE_LOGICAL:
        dtype = NDE_BOOL;
        break;
    }
    call->operand_dtype = dtype;
    call->dtype = rule == NDE_RULE_COMPARISON || rule == NDE_RULE_PROPERTY ? NDE_BOOL
                  : rule == NDE_RULE_PART                                  ? nde_part_dtype(dtype)
                                                                           : dtype;
    if (dtype != WIDEST_OF_EACH && ((nde_is_weak(a) && !nde_check_weak_fits(call->scope, call->op->name, a, dtype)) ||
                                    (nde_is_weak(b) && !nde_check_weak_fits(call->scope, call->op->name, b, dtype))))
        return false;
    return nde_infer_broadcast_shape(call);
}

static nde_dtype dtype_of_input(const nde_application *call, int32_t i)
{
    if (call->op->rule == NDE_RULE_CHOICE && i == 0)
        return NDE_BOOL;
    if (call->operand_dtype == WIDEST_OF_EACH)
        return nde_kind_of(call->inputs[i]->dtype) == NDE_KIND_SIGNED ? NDE_INT64 : NDE_UINT64;
    if (call->op->emit_complex && call->has_complex && !nde_is_complex(call->inputs[i]->dtype))
        return nde_part_dtype(call->operand_dtype);
    return call->operand_dtype;
}

/* The dtypes differ only when an int64 is compared with a uint64. A negative one is then the smaller,
 * and any other compares as unsigned. */
static nde_value_id emit_step(nde_program *program, nde_step_kind step, nde_value_id a, nde_value_id b)
{
    if (nde_value_dtype(program, a) == nde_value_dtype(program, b))
        return nde_emit_binary(program, step, a, b);
    bool a_is_signed = nde_value_dtype(program, a) == NDE_INT64;
    nde_value_id zero = nde_emit_constant(program, (nde_scalar){0}, NDE_INT64);
    nde_value_id is_negative = nde_emit_binary(program, NDE_STEP_LESS, a_is_signed ? a : b, zero);
    nde_scalar if_negative = {0};
    if_negative.boolean = step == NDE_STEP_NOT_EQUAL || (step != NDE_STEP_EQUAL && a_is_signed);
    a = nde_emit_cast(program, a, NDE_UINT64);
    b = nde_emit_cast(program, b, NDE_UINT64);
    nde_value_id otherwise = nde_emit_binary(program, step, a, b);
    return nde_emit_where(program, is_negative, nde_emit_constant(program, if_negative, NDE_BOOL), otherwise);
}

static inline nde_value_id emit_operator(const nde_application *call, nde_program *program, nde_value_id *inputs)
{
    const nde_op *op = call->op;
    if (call->has_complex && op->emit_complex)
        return op->emit_complex(call, program, inputs);
    for (int32_t i = 0; i < op->n_inputs && op->widens_halves; i++)
        inputs[i] = nde_emit_cast(program, inputs[i], nde_without_halves(call->operand_dtype));
    nde_value_id value = op->emit ? op->emit(call, program, inputs)
                         : op->n_inputs == 1
                             ? nde_emit_unary(program, op->step, inputs[0])
                             : emit_step(program, op->step, inputs[op->swaps_inputs], inputs[!op->swaps_inputs]);
    return nde_emit_cast(program, value, call->dtype);
}

/* A complex formula may need most of a program. So it is measured, and the fusions that would not fit are launched. */
static void make_room(const nde_application *call, nde_job *job)
{
    bool has_fusions = false;
    for (int32_t i = 0; i < call->n_inputs; i++)
        has_fusions |= call->inputs[i]->storage && call->inputs[i]->storage->fusion;
    if (!has_fusions)
        return;
    nde_program *program = &job->call.program;
    nde_value_id inputs[MOST_INPUTS] = {0};
    for (int32_t i = 0; i < call->n_inputs; i++)
        inputs[i] = nde_emit_cast(program, nde_emit_load(program, i, call->inputs[i]->dtype), dtype_of_input(call, i));
    emit_operator(call, program, inputs);
    int32_t room = NDE_MAX_STEPS - program->n_steps;
    program->n_steps = 0;
    for (int32_t i = 0; i < call->n_inputs; i++) {
        nde_storage *storage = call->inputs[i]->storage;
        if (storage && storage->fusion && storage->fusion->call.program.n_steps <= room)
            room -= storage->fusion->call.program.n_steps;
        else if (storage)
            nde_fusion_launch(storage);
    }
}

static nde_array *run_as_job(const nde_application *call, nde_array *result)
{
    nde_job job;
    nde_program *program = &job.call.program;
    nde_value_id inputs[MOST_INPUTS] = {0};
    const nde_array *arrays[MOST_INPUTS] = {0};
    const int32_t n_inputs = call->op->n_inputs;
    for (int32_t i = 0; i < n_inputs; i++)
        arrays[i] = call->inputs[i];
    if (!nde_copy_small_shared(call->scope, call->op->name, result, arrays, n_inputs))
        return NULL;
    nde_begin_job(&job, call, &nde_map_primitive, call->shape, call->ndim);
    if (call->has_complex)
        make_room(call, &job);
    for (int32_t i = 0; i < n_inputs; i++)
        inputs[i] = nde_job_value(&job, arrays[i], dtype_of_input(call, i));
    program->result = emit_operator(call, program, inputs);
    if (call->has_complex)
        nde_program_prune(program);
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

static bool run_directly(const nde_application *call, const nde_array *result)
{
    const nde_op *op = call->op;
    if (op->emit || call->has_complex || call->operand_dtype == WIDEST_OF_EACH)
        return false;
    const nde_array *inputs[] = {call->inputs[op->swaps_inputs], call->inputs[op->n_inputs - 1 - op->swaps_inputs]};
    return nde_small_step(result, op->step, call->operand_dtype, inputs, op->n_inputs);
}

nde_array *nde_run_elementwise(const nde_application *call)
{
    nde_array *result = nde_new_result(call);
    return !result || run_directly(call, result) ? result : run_as_job(call, result);
}
