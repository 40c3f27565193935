/* Seeds that are arrays. */
#ifndef NDE_OPS_RANDOM_SEEDS_H
#define NDE_OPS_RANDOM_SEEDS_H

#include "ops/core/op.h"

/* Its result differs each time, so it may be neither folded nor merged with another. */
extern const nde_op nde_random_seed_op;

/* That the input at `position`, if there is one, is an integer of rank 0. */
bool nde_check_seed(const nde_application *call, int32_t position);

/* That input plus `offset`, as a uint64 array; or a weak integer with those bits. */
nde_array *nde_key_of(const nde_application *call, int32_t position, uint64_t offset);

/* Adds the key to a map job, whose elements then get their row-major positions and the key. */
void nde_job_counter_and_key(nde_job *job, const nde_array *result, const nde_array *key, nde_value_id *values);

/* The first `count` random uint64s of a key. They are stored, so a map may read them as another dtype. Passes NULL on.
 */
nde_array *nde_random_words(const nde_application *call, const nde_array *key, int64_t count);

#endif
