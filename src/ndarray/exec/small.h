/* The fast path for small calls. A few packed CPU elements that no other work is in the way of are copied or computed
 * at once, which is far quicker than a job. That is over so soon that it runs under the scheduler's lock, which keeps
 * other work from being queued. Each function returns false, with nothing changed, if it takes a job after all. */
#ifndef NDE_NDARRAY_EXEC_SMALL_H
#define NDE_NDARRAY_EXEC_SMALL_H

#include "ndarray/exec/array.h"

bool nde_small_read(const nde_array *a, void *out);
bool nde_small_write(const nde_array *a, const void *data);

/* These write a result from nde_array_new. */
bool nde_small_from_host(const nde_array *result, const void *data);
bool nde_small_constant(const nde_array *result, nde_scalar value);
bool nde_small_copy(const nde_array *result, const nde_array *x);
/* One arithmetic step, on inputs that are cast to `dtype`. */
bool nde_small_step(const nde_array *result, nde_step_kind kind, nde_dtype dtype, const nde_array *const *inputs,
                    int32_t n_inputs);
/* Calls `compute` on the elements of both. */
bool nde_small_compute(const nde_array *result, const nde_array *x,
                       void (*compute)(const void *context, void *out, const void *x), const void *context);

bool nde_small_assign(const nde_array *dst, const nde_array *src);

#endif
