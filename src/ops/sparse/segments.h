/* The operators behind sequences. `steps` holds segments end to end on its first axis, and `lengths` is a vector.
 * nde_segment_lengths checks that they match. With other lengths the rest are safe, but may give anything. */
#ifndef NDE_OPS_SPARSE_SEGMENTS_H
#define NDE_OPS_SPARSE_SEGMENTS_H

#include "ops/core/op.h"

/* A read-only int64 copy. `starts` only has to broadcast to it. */
nde_array *nde_segment_lengths(nde_scope *s, nde_array *steps, nde_array *lengths, nde_array *starts);

/* A copy that fails if any is 0. */
nde_array *nde_segment_nonempty(nde_scope *s, nde_array *lengths);

/* For each step, the number of its segment. */
nde_array *nde_segment_ids(nde_scope *s, nde_array *steps, nde_array *lengths);

/* The sum may be given NDE_DEFAULT_DTYPE. The maximum of an empty segment is unspecified. */
nde_array *nde_segment_sum(nde_scope *s, nde_array *steps, nde_array *lengths, nde_dtype dtype);
nde_array *nde_segment_max(nde_scope *s, nde_array *steps, nde_array *lengths);

nde_array *nde_segment_pad(nde_scope *s, nde_array *steps, nde_array *lengths);

/* True in the first lengths[i] places of each row, in the shape of the first two axes of `padded`. */
nde_array *nde_segment_mask(nde_scope *s, nde_array *padded, nde_array *lengths);

#endif
