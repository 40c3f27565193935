#ifndef NDE_SEQUENCE_SEQUENCES_H
#define NDE_SEQUENCE_SEQUENCES_H

#include "ndarray/exec/array.h"

/* The lengths are int64 and match the steps, unless they have failed. The flags have their shape. */
enum { NDE_BATCH_STEPS, NDE_BATCH_LENGTHS, NDE_BATCH_STARTS, NDE_N_BATCH_PARTS };

struct nde_sequences {
    nde_object object;
};

static inline nde_array *nde_batch_part(const nde_sequences *batch, int part)
{
    return batch->object.parts[part];
}

/* The first check of a call on a batch. */
bool nde_check_batch(nde_scope *s, const char *call, const nde_sequences *batch);

/* A batch of those parts, which is all that the scope keeps of the handles made since `mark`. NULL after an error. */
nde_sequences *nde_keep_batch(nde_scope *s, int64_t mark, nde_array *steps, nde_array *lengths, nde_array *starts);

#endif
