/* Batches of sequences of different lengths.
 *
 * A batch is its steps end to end on axis 0, a length for each sequence, and a start flag for each: true if it begins
 * anew, false if it continues the sequence in the same place of the previous batch. Any sequence may be empty.
 * A batch belongs to the scope, like an array, and shares the storage of its steps.
 */
#ifndef NDENGINE_SEQUENCES_H
#define NDENGINE_SEQUENCES_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

nde_sequences *nde_sequences_retain(nde_sequences *batch);
void nde_sequences_release(nde_sequences *batch);

/* `steps` is dense, sparse or a symbol. `starts` may be NULL: all true.
 * Lengths that are negative, or do not add up to the number of steps, are NDE_ERROR_SHAPE. */
nde_sequences *nde_sequences_create(nde_scope *s, nde_array *steps, const int64_t *lengths, const bool *starts,
                                    int64_t count);

/* The same from a vector of integers and from flags that broadcast to it, of which any may be a symbol.
 * Bad lengths are then an error in the data. */
nde_sequences *nde_sequences_from_arrays(nde_scope *s, nde_array *steps, nde_array *lengths, nde_array *starts);

/* A batch for a graph, of three inputs: `name` for the steps, and that with ".lengths" and ".starts". */
nde_sequences *nde_sequences_input(nde_scope *s, const char *name, nde_dtype dtype, const int64_t *sample_shape,
                                   int32_t sample_ndim, bool sparse);

/* The same lengths and flags, with other steps. */
nde_sequences *nde_sequences_with_steps(nde_scope *s, nde_sequences *batch, nde_array *steps);

int64_t nde_sequences_count(const nde_sequences *batch); /* may be NDE_OPEN; -1 for NULL */
nde_array *nde_sequences_steps(nde_scope *s, nde_sequences *batch);
nde_array *nde_sequences_lengths(nde_scope *s, nde_sequences *batch); /* int64, read-only */
nde_array *nde_sequences_starts(nde_scope *s, nde_sequences *batch);  /* bool, read-only */

/* [count, longest, ...] padded with zeros, and sparse if the steps are. Waits for the lengths. `mask`, unless NULL,
 * receives uint8 [count, longest]: 0 padding, 1 a step, 2 the first step of a sequence that begins anew. */
nde_array *nde_sequences_pad(nde_scope *s, nde_sequences *batch, nde_array **mask);

/* The reverse, for dense steps: the first lengths[i] of each row. The other arguments are those of
 * nde_sequences_from_arrays. */
nde_sequences *nde_sequences_unpad(nde_scope *s, nde_array *padded, nde_array *lengths, nde_array *starts);

/* Each gives [count, ...], with the dtypes of reductions.h. An empty sequence sums to 0; in the others it marks
 * the result with NDE_ERROR_SHAPE. Of sparse steps, sum and mean are dense, first and last are sparse, and max is
 * NDE_ERROR_UNSUPPORTED. */
nde_array *nde_sequences_sum(nde_scope *s, nde_sequences *batch);
nde_array *nde_sequences_mean(nde_scope *s, nde_sequences *batch);
nde_array *nde_sequences_max(nde_scope *s, nde_sequences *batch);
nde_array *nde_sequences_first(nde_scope *s, nde_sequences *batch);
nde_array *nde_sequences_last(nde_scope *s, nde_sequences *batch);

/* Each dense step becomes the one before it. A sequence's first becomes `initial` if it begins anew, and otherwise
 * `carried`. Both broadcast to [count, ...], and are cast to the steps' dtype.
 *
 * `state`, unless NULL, receives what the next batch should be given as `carried`: each sequence's last step, or
 * for an empty one what its first would have become. */
nde_sequences *nde_sequences_shift(nde_scope *s, nde_sequences *batch, nde_array *initial, nde_array *carried,
                                   nde_array **state);

/* Each dense step becomes the one after it, and a sequence's last becomes `final`. */
nde_sequences *nde_sequences_shift_back(nde_scope *s, nde_sequences *batch, nde_array *final);

#ifdef __cplusplus
}
#endif

#endif
