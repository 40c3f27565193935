/* A map program as CUDA source. */
#ifndef NDE_CUDA_JIT_PROGRAM_SOURCE_H
#define NDE_CUDA_JIT_PROGRAM_SOURCE_H

#include "base/text.h"
#include "cuda/jit/key.h"

/* A dtype's name in casts.h, its C type, and the suffix of its functions in scalar.h. */
typedef struct nde_spelling {
    const char *name, *type, *compute;
} nde_spelling;

extern const nde_spelling nde_spellings[NDE_N_DTYPES];

/* Members of a struct: `inputs`, `load`, `evaluate`, and the LOADED_BYTES that it needs for a pack. With an
 * NDE_STEP_NORMALIZE, `evaluate` stops at that step's input, and `conclude` goes on from its value. */
void nde_write_program(nde_text *text, const nde_key *key);

#endif
