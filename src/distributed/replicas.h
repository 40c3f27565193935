/* Parameters of which every rank has a copy, and their gradients. A rank whose scope holds an error calls these all the
 * same, and the others then fail with its message. */
#ifndef NDE_DISTRIBUTED_REPLICAS_H
#define NDE_DISTRIBUTED_REPLICAS_H

#include "distributed/collectives.h"

/* Gives the parameters rank 0's values, and waits. */
nde_status nde_replicate(const nde_caller *caller, nde_array *const *parameters, int32_t count);

/* Replaces each gradient by its mean over the ranks, and leaves temporaries in the scope. It waits for the other ranks
 * to call it, but for no gradient.
 *
 * One that is NULL counts as zeros, and stays NULL if it is so on every rank. The mean is row-sparse if none is dense.
 * Gradients that `are_stale`, from an earlier batch, count as NULL unless those of every rank are.
 *
 * False if all ranks have failed before anything was sent. An error after that may be this rank's alone. */
bool nde_average_gradients(const nde_caller *caller, nde_array *const *parameters, nde_array **gradients, int32_t count,
                           bool are_stale);

#endif
