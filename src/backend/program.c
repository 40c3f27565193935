#include "backend/program.h"

#define IS_TEST_UNARY false
#define IS_TEST_BINARY false
#define IS_TEST_SLOW false
#define IS_TEST_SLOW2 false
#define IS_TEST_MATH false
#define IS_TEST_MATH2 false
#define IS_TEST_TEST true
#define GIVES_BOOL(constant, name, form, dtypes) [constant] = IS_TEST_##form,
static const bool gives_bool[NDE_N_STEP_KINDS] = {NDE_FOR_STEPS(GIVES_BOOL)};

nde_value_id nde_emit(nde_program *program, nde_step step)
{
    for (nde_value_id i = 0; i < program->n_steps; i++)
        if (program->steps[i].word == step.word && program->steps[i].constant.bits == step.constant.bits)
            return i;
    program->steps[program->n_steps] = step;
    return program->n_steps++;
}

/* Put together in a register: reading a word just after writing its bytes would stall the processor. */
static inline uint64_t word_of(nde_step_kind kind, nde_dtype dtype, int n_inputs, int a, int b, int c)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the fields are laid out from the low byte");
    uint64_t inputs = (uint32_t)(a | b << 8 | c << 16);
    return (uint64_t)kind | (uint64_t)dtype << 8 | (uint64_t)n_inputs << 16 | inputs << 24;
}

static nde_value_id emit(nde_program *program, nde_step_kind kind, nde_dtype dtype, int n_inputs, int a, int b, int c)
{
    return nde_emit(program, (nde_step){.word = word_of(kind, dtype, n_inputs, a, b, c)});
}

nde_value_id nde_emit_load(nde_program *program, int operand, nde_dtype dtype)
{
    return emit(program, NDE_STEP_LOAD, dtype, 0, operand, 0, 0);
}

nde_value_id nde_emit_constant(nde_program *program, nde_scalar value, nde_dtype dtype)
{
    return nde_emit(program, (nde_step){.word = word_of(NDE_STEP_CONSTANT, dtype, 0, 0, 0, 0), .constant = value});
}

nde_value_id nde_emit_cast(nde_program *program, nde_value_id x, nde_dtype dtype)
{
    return nde_value_dtype(program, x) == dtype ? x : emit(program, NDE_STEP_CAST, dtype, 1, x, 0, 0);
}

nde_value_id nde_emit_where(nde_program *program, nde_value_id condition, nde_value_id a, nde_value_id b)
{
    return emit(program, NDE_STEP_WHERE, nde_value_dtype(program, a), 3, condition, a, b);
}

static nde_value_id emit_arithmetic(nde_program *program, nde_step_kind kind, int n_inputs, nde_value_id a,
                                    nde_value_id b)
{
    nde_dtype dtype = nde_value_dtype(program, a);
    if (!nde_is_half(dtype))
        return emit(program, kind, gives_bool[kind] ? NDE_BOOL : dtype, n_inputs, a, b, 0);
    a = nde_emit_cast(program, a, NDE_FLOAT32);
    b = n_inputs > 1 ? nde_emit_cast(program, b, NDE_FLOAT32) : 0;
    if (gives_bool[kind])
        return emit(program, kind, NDE_BOOL, n_inputs, a, b, 0);
    return nde_emit_cast(program, emit(program, kind, NDE_FLOAT32, n_inputs, a, b, 0), dtype);
}

nde_value_id nde_emit_unary(nde_program *program, nde_step_kind kind, nde_value_id x)
{
    return emit_arithmetic(program, kind, 1, x, 0);
}

nde_value_id nde_emit_binary(nde_program *program, nde_step_kind kind, nde_value_id a, nde_value_id b)
{
    /* A sum of bools must stay 0 or 1. */
    bool adds_bools = kind == NDE_STEP_ADD && nde_value_dtype(program, a) == NDE_BOOL;
    return emit_arithmetic(program, adds_bools ? NDE_STEP_MAXIMUM : kind, 2, a, b);
}

#define COST_UNARY 1
#define COST_BINARY 1
#define COST_TEST 1
#define COST_SLOW 16
#define COST_SLOW2 16
#define COST_MATH 8
#define COST_MATH2 24
#define COST(constant, name, form, dtypes) [constant] = COST_##form,

int64_t nde_program_cost(const nde_program *program)
{
    static const uint8_t costs[NDE_N_STEP_KINDS] = {[NDE_STEP_CAST] = 1, [NDE_STEP_WHERE] = 1, NDE_FOR_STEPS(COST)};
    int64_t cost = 0;
    for (int i = 0; i < program->n_steps; i++)
        cost += costs[program->steps[i].kind];
    return cost ? cost : 1;
}
