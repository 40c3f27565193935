#include "cuda/jit/key.h"

#include "base/integers.h"

#include <string.h>

enum { VECTOR_BYTES = 16, LEAST_WIDTH = 2 };

nde_dtype nde_plain_bytes(nde_dtype dtype)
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

uint8_t nde_pack_width(const nde_call *call, int32_t n_operands, int64_t size)
{
    for (int32_t i = 0; i < n_operands; i++)
        size = nde_larger(size, nde_itemsize(call->operands[i].dtype));
    return (uint8_t)nde_larger(VECTOR_BYTES / size, LEAST_WIDTH);
}

void nde_key_of_call(nde_key *key, uint64_t constants[NDE_MAX_CONSTANTS], const nde_kernel_family *family,
                     const nde_call *call)
{
    memset(key, 0, offsetof(nde_key, steps));
    key->family = family;
    key->out_dtype = (uint8_t)(family->has_program ? call->out.dtype : nde_plain_bytes(call->out.dtype));
    key->n_operands = (uint8_t)call->n_operands;
    for (int32_t i = 0; i < call->n_operands; i++)
        key->is_counter[i] = !call->operands[i].buffer;
    if (family->has_program)
        copy_program(key, constants, &call->program);
    key->width = nde_pack_width(call, call->n_operands, nde_itemsize(call->out.dtype));
    if (family->choose)
        family->choose(key, call);
}
