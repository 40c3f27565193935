/* Random arrays, on the scope's device.
 *
 * There is no hidden state. Element i, counted row-major, follows from the seed and i alone, through
 * Philox4x32-10, so every device and thread count gives the same bits. Use a new seed for each draw.
 */
#ifndef NDENGINE_RANDOM_H
#define NDENGINE_RANDOM_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A float dtype, from low up to but without high. */
nde_array *nde_random_uniform(nde_scope *s, uint64_t seed, double low, double high, nde_dtype dtype,
                              const int64_t *shape, int32_t ndim);

/* A float dtype. */
nde_array *nde_random_normal(nde_scope *s, uint64_t seed, double mean, double stddev, nde_dtype dtype,
                             const int64_t *shape, int32_t ndim);

/* An integer dtype or bool, which must hold everything from low up to but without high. */
nde_array *nde_random_integers(nde_scope *s, uint64_t seed, int64_t low, int64_t high, nde_dtype dtype,
                               const int64_t *shape, int32_t ndim);

/* The same, but `highest` is included, so that the range may be the whole of any dtype. For NDE_UINT64 the bounds are
 * read as uint64_t. By name it is random_integers with `endpoint`. */
nde_array *nde_random_integers_through(nde_scope *s, uint64_t seed, int64_t lowest, int64_t highest, nde_dtype dtype,
                                       const int64_t *shape, int32_t ndim);

/* The int64 numbers from 0 to n - 1, shuffled. */
nde_array *nde_random_permutation(nde_scope *s, uint64_t seed, int64_t n);

/* For each line along the last axis of `logits`, an int64 position drawn with the probabilities of its softmax. The
 * result is on their device, and devices differ only where a draw falls within rounding of a boundary. -infinity is
 * never drawn. A line with a NaN or +infinity, or only -infinity, marks the result with NDE_ERROR_ARGUMENT. */
nde_array *nde_random_categorical(nde_scope *s, uint64_t seed, nde_array *logits);

/* ---- Seeds that are arrays ----
 *
 * Such a seed is an integer of rank 0, and gives the same bits as its value would, as a uint64_t. It may be a weak
 * scalar, still to be computed, or a symbol, so that a graph draws anew on each run. The result is on its device. By
 * name it is a last input, to which the attribute `seed` is added. */

/* An int64 seed from the system's entropy. `like` may be NULL. Otherwise the seed is on its device, and if that is a
 * symbol, so is the seed, which each run then takes anew. */
nde_array *nde_random_seed(nde_scope *s, nde_array *like);

nde_array *nde_random_uniform_from(nde_scope *s, nde_array *seed, double low, double high, nde_dtype dtype,
                                   const int64_t *shape, int32_t ndim);
nde_array *nde_random_normal_from(nde_scope *s, nde_array *seed, double mean, double stddev, nde_dtype dtype,
                                  const int64_t *shape, int32_t ndim);
nde_array *nde_random_integers_from(nde_scope *s, nde_array *seed, int64_t low, int64_t high, nde_dtype dtype,
                                    const int64_t *shape, int32_t ndim);
nde_array *nde_random_permutation_from(nde_scope *s, nde_array *seed, int64_t n);
nde_array *nde_random_categorical_from(nde_scope *s, nde_array *seed, nde_array *logits);

#ifdef __cplusplus
}
#endif

#endif
