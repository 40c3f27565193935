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

static nde_value_id emit_real_constant(nde_program *program, nde_scalar value, nde_dtype dtype)
{
    return nde_emit(program, (nde_step){.word = word_of(NDE_STEP_CONSTANT, dtype, 0, 0, 0, 0), .constant = value});
}

static nde_value_id emit_real_cast(nde_program *program, nde_value_id x, nde_dtype dtype)
{
    return nde_value_dtype(program, x) == dtype ? x : emit(program, NDE_STEP_CAST, dtype, 1, x, 0, 0);
}

nde_parts nde_emit_parts(nde_program *program, nde_value_id x)
{
    const nde_step *step = &program->steps[x];
    const nde_dtype part = nde_part_dtype(step->dtype);
    if (step->kind == NDE_STEP_COMPLEX)
        return (nde_parts){step->in[0], step->in[1]};
    if (!nde_is_complex(step->dtype))
        return (nde_parts){x, emit_real_constant(program, (nde_scalar){0}, part)};
    const nde_value_id re = emit(program, NDE_STEP_REAL, part, 1, x, 0, 0);
    return (nde_parts){re, emit(program, NDE_STEP_IMAG, part, 1, x, 0, 0)};
}

nde_value_id nde_emit_complex(nde_program *program, nde_value_id re, nde_value_id im)
{
    return emit(program, NDE_STEP_COMPLEX, nde_complex_for(nde_value_dtype(program, re)), 2, re, im, 0);
}

static nde_value_id emit_complex_cast(nde_program *program, nde_value_id x, nde_dtype dtype)
{
    const nde_dtype part = nde_part_dtype(dtype);
    if (!nde_is_complex(nde_value_dtype(program, x)))
        x = emit_real_cast(program, x, part);
    const nde_parts z = nde_emit_parts(program, x);
    const nde_value_id re = emit_real_cast(program, z.re, part), im = emit_real_cast(program, z.im, part);
    if (dtype == NDE_BOOL)
        return emit(program, NDE_STEP_MAXIMUM, NDE_BOOL, 2, re, im, 0);
    return nde_is_complex(dtype) ? nde_emit_complex(program, re, im) : re;
}

nde_value_id nde_emit_constant(nde_program *program, nde_scalar value, nde_dtype dtype)
{
    if (!nde_is_complex(dtype))
        return emit_real_constant(program, value, dtype);
    return emit_complex_cast(program, emit_real_constant(program, value, nde_part_dtype(dtype)), dtype);
}

nde_value_id nde_emit_cast(nde_program *program, nde_value_id x, nde_dtype dtype)
{
    const nde_dtype from = nde_value_dtype(program, x);
    if (from == dtype)
        return x;
    return nde_is_complex(from) || nde_is_complex(dtype) ? emit_complex_cast(program, x, dtype)
                                                         : emit_real_cast(program, x, dtype);
}

nde_value_id nde_emit_where(nde_program *program, nde_value_id condition, nde_value_id a, nde_value_id b)
{
    const nde_dtype dtype = nde_value_dtype(program, a), part = nde_part_dtype(dtype);
    if (!nde_is_complex(dtype))
        return emit(program, NDE_STEP_WHERE, dtype, 3, condition, a, b);
    const nde_parts z = nde_emit_parts(program, a), w = nde_emit_parts(program, b);
    const nde_value_id re = emit(program, NDE_STEP_WHERE, part, 3, condition, z.re, w.re);
    return nde_emit_complex(program, re, emit(program, NDE_STEP_WHERE, part, 3, condition, z.im, w.im));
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

void nde_program_prune(nde_program *program)
{
    bool is_needed[NDE_MAX_STEPS] = {false};
    is_needed[program->result] = true;
    for (int i = program->n_steps - 1; i >= 0; i--)
        for (int input = 0; is_needed[i] && input < program->steps[i].n_inputs; input++)
            is_needed[program->steps[i].in[input]] = true;
    uint8_t renumbered[NDE_MAX_STEPS] = {0}, n_kept = 0;
    for (int i = 0; i < program->n_steps; i++) {
        nde_step step = program->steps[i];
        if (!is_needed[i] && step.kind != NDE_STEP_LOAD)
            continue;
        for (int input = 0; input < step.n_inputs; input++)
            step.in[input] = renumbered[step.in[input]];
        renumbered[i] = n_kept;
        program->steps[n_kept++] = step;
    }
    program->n_steps = n_kept;
    program->result = renumbered[program->result];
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
    static const uint8_t costs[NDE_N_STEP_KINDS] = {[NDE_STEP_CAST] = 1, [NDE_STEP_WHERE] = 1,   [NDE_STEP_REAL] = 1,
                                                    [NDE_STEP_IMAG] = 1, [NDE_STEP_COMPLEX] = 1, NDE_FOR_STEPS(COST)};
    int64_t cost = 0;
    for (int i = 0; i < program->n_steps; i++)
        cost += costs[program->steps[i].kind];
    return cost ? cost : 1;
}
