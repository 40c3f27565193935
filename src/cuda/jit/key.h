/* What decides a module's source: a call without its extents, strides and scalar values. */
#ifndef NDE_CUDA_JIT_KEY_H
#define NDE_CUDA_JIT_KEY_H

#include "backend/call.h"

/* Axes of blocks that a kernel's arguments have room for, unless it is deep. */
enum { NDE_SHALLOW_RANK = 6, NDE_DEEP_RANK = NDE_MAX_CALL_NDIM + 2 };

/* Each use of a constant has a word of its own, so that two scalars becoming equal changes nothing. */
enum { NDE_MAX_CONSTANTS = 3 * NDE_MAX_STEPS + 1 };

/* An input is the number of a step, or this plus the dtype of the next constant. */
enum { NDE_NEXT_CONSTANT = 0x80 };

typedef struct nde_key_step {
    uint8_t kind, dtype, n_inputs, in[3];
} nde_key_step;

/* Compared as bytes, up to its last step. */
typedef struct nde_key {
    uint8_t primitive, reduction, combination, normalization, out_dtype, is_deep;
    uint8_t n_operands, result, n_constants, n_steps;
    uint8_t width; /* elements in a thread's pack */
    uint8_t is_counter[NDE_MAX_OPERANDS];
    nde_key_step steps[NDE_MAX_STEPS];
} nde_key;

/* Not deep. `constants` gets the words of the scalars. */
void nde_key_of_call(nde_key *key, uint64_t constants[NDE_MAX_CONSTANTS], const nde_call *call);

/* For a scan, a sort, a search or a sparse product, whose kernels learn all but one dtype as they run. */
static inline nde_key nde_flat_key(nde_primitive primitive, nde_dtype dtype)
{
    return (nde_key){.primitive = (uint8_t)primitive, .out_dtype = (uint8_t)dtype};
}

static inline size_t nde_key_size(const nde_key *key)
{
    return offsetof(nde_key, steps) + key->n_steps * sizeof(nde_key_step);
}

static inline nde_dtype nde_key_dtype(const nde_key *key, uint8_t input)
{
    return input >= NDE_NEXT_CONSTANT ? input - NDE_NEXT_CONSTANT : key->steps[input].dtype;
}

/* The output, the operands, and for a reduction or a scatter the positions. */
static inline int nde_key_views(const nde_key *key)
{
    return 1 + key->n_operands + (nde_is_reduction(key->primitive) || key->primitive == NDE_SCATTER);
}

static inline int nde_key_rank(const nde_key *key)
{
    return key->is_deep ? NDE_DEEP_RANK : NDE_SHALLOW_RANK;
}

/* Where the order cannot matter and the GPU has an instruction for it, a scatter need not sort. */
static inline bool nde_key_scatters_in_any_order(const nde_key *key)
{
    return key->combination != NDE_REPLACE &&
           (key->out_dtype == NDE_BOOL || (nde_is_integer(key->out_dtype) && nde_itemsize(key->out_dtype) >= 4));
}

/* What a reduction accumulates in: float32, float64, int64 or uint64. */
nde_dtype nde_key_wide_dtype(const nde_key *key);

#endif
