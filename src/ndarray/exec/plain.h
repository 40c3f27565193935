/* Plain copies: a few packed CPU elements that no other work is in the way of move by memcpy, which is far quicker than
 * a job. Each function returns false, with nothing changed, if it takes a job after all. */
#ifndef NDE_NDARRAY_EXEC_PLAIN_H
#define NDE_NDARRAY_EXEC_PLAIN_H

#include "ndarray/exec/array.h"

bool nde_plain_read(const nde_array *a, void *out);
bool nde_plain_write(const nde_array *a, const void *data);

/* These write a result from nde_array_new. */
bool nde_plain_from_host(const nde_array *result, const void *data);
bool nde_plain_constant(const nde_array *result, nde_scalar value);
bool nde_plain_copy(const nde_array *result, const nde_array *x);

bool nde_plain_assign(const nde_array *dst, const nde_array *src);

#endif
