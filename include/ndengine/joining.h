/* New arrays made of whole copies of others. An axis of NDE_NONE flattens the inputs first. */
#ifndef NDENGINE_JOINING_H
#define NDENGINE_JOINING_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* End to end on an existing axis, in the promoted dtype. The other extents must be equal. */
nde_array *nde_concat(nde_scope *s, nde_array *const *arrays, int32_t count, int64_t axis);

/* Arrays of one shape, side by side on a new axis, which may not be NDE_NONE. */
nde_array *nde_stack(nde_scope *s, nde_array *const *arrays, int32_t count, int64_t axis);

/* x, repetitions[i] times along each axis. The shorter of that list and x's shape is led by ones. */
nde_array *nde_tile(nde_scope *s, nde_array *x, const int64_t *repetitions, int32_t count);

/* Each slice along the axis, as often as `repeats` says: one weak integer for all, or an array of one count or
 * of a count for each slice. With an array it waits, and a negative count is NDE_ERROR_ARGUMENT. */
nde_array *nde_repeat(nde_scope *s, nde_array *x, nde_array *repeats, int64_t axis);

/* Moves elements toward the end of each axis; those that pass it come back at the start. There is one shift, or
 * one for each axis. With NDE_ALL_AXES, x is rolled as if flat. */
nde_array *nde_roll(nde_scope *s, nde_array *x, const int64_t *shifts, int32_t n_shifts, const int64_t *axes,
                    int32_t n_axes);

#ifdef __cplusplus
}
#endif

#endif
