/* What decides a module's source: a call without its extents, strides and scalar values. */
#ifndef NDE_CUDA_JIT_KEY_H
#define NDE_CUDA_JIT_KEY_H

#include "backend/call.h"
#include "base/text.h"

/* Axes of blocks that a kernel's arguments have room for, unless it is deep. */
enum { NDE_SHALLOW_RANK = 6, NDE_DEEP_RANK = NDE_MAX_CALL_NDIM + 2 };

/* Each use of a constant has a word of its own, so that two scalars becoming equal changes nothing. */
enum { NDE_MAX_CONSTANTS = 3 * NDE_MAX_STEPS + 1 };

/* An input is the number of a step, or this plus the dtype of the next constant. */
enum { NDE_NEXT_CONSTANT = 0x80 };

typedef struct nde_key_step {
    uint8_t kind, dtype, n_inputs, in[3];
} nde_key_step;

typedef struct nde_key nde_key;

/* A module has every kernel that its key could need, so that new extents compile nothing. */
enum { NDE_ONLY_KERNEL = 0, NDE_MAX_KERNELS = 3 };

/* The kernels of one file in kernels/. They are templates over a generated struct, which has the key's program and
 * dtype. Only their primitive names them. */
typedef struct nde_kernel_family {
    const char *text; /* from NDE_EMBED */
    const char *kernels[NDE_MAX_KERNELS];
    /* The type of their argument, for kernels on contiguous arrays. NULL for those over panels; see launch.h. */
    const char *numbers;
    bool has_program;
    bool folds_values;     /* of the program, and so settles their NaNs itself */
    bool counts_positions; /* in one more view */
    int least_blocks;      /* that a multiprocessor must hold, or 0 */

    /* Either may be NULL. The first changes the key's variant, dtype and width, and the second adds to the struct. */
    void (*choose)(nde_key *key, const nde_call *call);
    void (*write_members)(nde_text *text, const nde_key *key, const char *name);
} nde_kernel_family;

/* Compared as bytes, up to its last step. */
struct nde_key {
    const nde_kernel_family *family;
    uint8_t variant; /* the family's own */
    uint8_t out_dtype, is_deep;
    uint8_t n_operands, result, n_constants, n_steps;
    uint8_t width; /* elements in a thread's pack */
    uint8_t is_counter[NDE_MAX_OPERANDS];
    nde_key_step steps[NDE_MAX_STEPS];
};

/* Not deep. `constants` gets the words of the scalars. */
void nde_key_of_call(nde_key *key, uint64_t constants[NDE_MAX_CONSTANTS], const nde_kernel_family *family,
                     const nde_call *call);

/* For kernels without panels, which learn all but one dtype as they run. */
static inline nde_key nde_flat_key(const nde_kernel_family *family, nde_dtype dtype)
{
    return (nde_key){.family = family, .out_dtype = (uint8_t)dtype};
}

static inline size_t nde_key_size(const nde_key *key)
{
    return offsetof(nde_key, steps) + key->n_steps * sizeof(nde_key_step);
}

static inline nde_dtype nde_key_dtype(const nde_key *key, uint8_t input)
{
    return input >= NDE_NEXT_CONSTANT ? input - NDE_NEXT_CONSTANT : key->steps[input].dtype;
}

/* The output, the operands, and any positions. */
static inline int nde_key_views(const nde_key *key)
{
    return 1 + key->n_operands + key->family->counts_positions;
}

static inline int nde_key_rank(const nde_key *key)
{
    return key->is_deep ? NDE_DEEP_RANK : NDE_SHALLOW_RANK;
}

/* The dtype whose kernels can move elements of this size. */
nde_dtype nde_plain_bytes(nde_dtype dtype);

/* As many elements as make one vector of the widest operand, or of `size` bytes each if that is wider. */
uint8_t nde_pack_width(const nde_call *call, int32_t n_operands, int64_t size);

#endif
