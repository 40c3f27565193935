#include "cuda/jit/key.h"

#include "base/integers.h"

#include <string.h>

enum { VECTOR_BYTES = 16, LEAST_WIDTH = 2, FLOAT_FOLD_WIDTH = 4 };

/* The dtype whose kernels can move elements of this size. */
static nde_dtype plain_bytes(nde_dtype dtype)
{
    static const nde_dtype by_size[] = {[1] = NDE_UINT8, [2] = NDE_UINT16, [4] = NDE_UINT32, [8] = NDE_UINT64};
    return by_size[nde_itemsize(dtype)];
}

static uint8_t refer(nde_key *key, uint64_t *constants, const nde_program *program, const uint8_t *numbers, int value)
{
    const nde_step *step = &program->steps[value];
    if (step->kind != NDE_STEP_CONSTANT)
        return numbers[value];
    constants[key->n_constants++] = step->constant.bits;
    return NDE_NEXT_CONSTANT + step->dtype;
}

static void copy_program(nde_key *key, uint64_t *constants, const nde_program *program)
{
    uint8_t numbers[NDE_MAX_STEPS] = {0};
    for (int i = 0; i < program->n_steps; i++) {
        const nde_step *step = &program->steps[i];
        if (step->kind == NDE_STEP_CONSTANT)
            continue;
        nde_key_step copy = {step->kind, step->dtype, step->n_inputs, {step->in[0], 0, 0}};
        for (int input = 0; input < step->n_inputs; input++)
            copy.in[input] = refer(key, constants, program, numbers, step->in[input]);
        numbers[i] = key->n_steps;
        key->steps[key->n_steps++] = copy;
    }
    key->result = refer(key, constants, program, numbers, program->result);
}

/* As many elements as make one vector of the widest view. But the order of a float reduction follows from
 * the width, and must not change with what has been fused into it. */
static int64_t choose_width(const nde_key *key, const nde_call *call)
{
    bool folds = nde_is_reduction(call->primitive);
    if (call->primitive == NDE_NORMALIZING_MAP)
        return VECTOR_BYTES / nde_itemsize(call->out.dtype);
    if (folds && (nde_is_float(nde_key_dtype(key, key->result)) || nde_reduction_finds_position(call->reduce.kind)))
        return FLOAT_FOLD_WIDTH;
    int64_t widest = folds ? 2 : nde_itemsize(call->out.dtype);
    for (int32_t i = 0; i < call->n_operands && call->primitive != NDE_GATHER; i++)
        widest = nde_larger(widest, nde_itemsize(call->operands[i].dtype));
    return nde_larger(VECTOR_BYTES / widest, LEAST_WIDTH);
}

/* Moving an element needs only its size, and so does adding integers. */
static nde_dtype choose_out_dtype(const nde_call *call)
{
    nde_dtype dtype = call->out.dtype;
    bool computes = nde_has_program(call->primitive);
    if (call->primitive == NDE_SCATTER)
        computes = call->gather.combination == NDE_KEEP_LARGER ||
                   (call->gather.combination == NDE_ADD_TO && nde_is_float(dtype));
    return computes ? dtype : plain_bytes(dtype);
}

void nde_key_of_call(nde_key *key, uint64_t constants[NDE_MAX_CONSTANTS], const nde_call *call)
{
    memset(key, 0, offsetof(nde_key, steps));
    key->primitive = (uint8_t)call->primitive;
    key->reduction = call->primitive == NDE_REDUCE ? (uint8_t)call->reduce.kind : 0;
    key->combination = call->primitive == NDE_SCATTER ? (uint8_t)call->gather.combination : 0;
    key->normalization = call->primitive == NDE_NORMALIZING_MAP ? (uint8_t)call->normalize.kind : 0;
    key->out_dtype = (uint8_t)choose_out_dtype(call);
    key->n_operands = (uint8_t)call->n_operands;
    for (int32_t i = 0; i < call->n_operands; i++)
        key->is_counter[i] = !call->operands[i].buffer;
    if (nde_has_program(call->primitive))
        copy_program(key, constants, &call->program);
    key->width = (uint8_t)choose_width(key, call);
}

nde_dtype nde_key_wide_dtype(const nde_key *key)
{
    nde_dtype values = nde_key_dtype(key, key->result);
    bool extreme = key->reduction != NDE_SUM && key->reduction != NDE_PROD;
    return extreme && values == NDE_FLOAT32 ? NDE_FLOAT32 : nde_reduced_dtype(NDE_SUM, values);
}
