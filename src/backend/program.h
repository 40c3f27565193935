/* A map program: a flat list of steps, each a function of earlier ones, for one element. */
#ifndef NDE_BACKEND_PROGRAM_H
#define NDE_BACKEND_PROGRAM_H

#include "backend/dtype.h"
#include "backend/steps.h"

enum { NDE_MAX_STEPS = 72 };

/* The number of a step, standing for its value. */
typedef int nde_value_id;

typedef struct nde_step {
    union {
        struct {
            uint8_t kind;
            uint8_t dtype; /* of its value */
            uint8_t n_inputs;
            uint8_t in[3];
        };
        uint64_t word; /* all of those, and zeros */
    };
    nde_scalar constant;
} nde_step;

typedef struct nde_program {
    int32_t n_steps;
    nde_value_id result;
    nde_step steps[NDE_MAX_STEPS];
} nde_program;

static inline nde_dtype nde_value_dtype(const nde_program *program, nde_value_id value)
{
    return program->steps[value].dtype;
}

/* Each appends steps, unless equal ones exist. The caller sees to it that there is room. */
nde_value_id nde_emit(nde_program *program, nde_step step);
nde_value_id nde_emit_load(nde_program *program, int operand, nde_dtype dtype);
nde_value_id nde_emit_constant(nde_program *program, nde_scalar value, nde_dtype dtype);
nde_value_id nde_emit_cast(nde_program *program, nde_value_id x, nde_dtype dtype);
nde_value_id nde_emit_where(nde_program *program, nde_value_id condition, nde_value_id a, nde_value_id b);

/* A step from NDE_FOR_STEPS, on values of one dtype. It rounds to that dtype. */
nde_value_id nde_emit_unary(nde_program *program, nde_step_kind kind, nde_value_id x);
nde_value_id nde_emit_binary(nde_program *program, nde_step_kind kind, nde_value_id a, nde_value_id b);

/* A complex value is only loaded, split and joined. So a cast, constant or choice of one takes up to seven steps. */
typedef struct nde_parts {
    nde_value_id re, im;
} nde_parts;

/* Splitting what was just joined takes no step. The imaginary part of a real value is 0. */
nde_parts nde_emit_parts(nde_program *program, nde_value_id x);
nde_value_id nde_emit_complex(nde_program *program, nde_value_id re, nde_value_id im);

/* Removes the steps that the result does not need, but for loads. */
void nde_program_prune(nde_program *program);

/* Roughly, in plain adds. */
int64_t nde_program_cost(const nde_program *program);

#endif
