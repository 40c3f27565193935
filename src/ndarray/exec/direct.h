/* The commonest small calls skip jobs altogether: one step on packed arrays that nothing is writing. */
#ifndef NDE_NDARRAY_EXEC_DIRECT_H
#define NDE_NDARRAY_EXEC_DIRECT_H

#include "ndarray/exec/array.h"

/* Computes a new array from inputs that are cast to `dtype`. False, with nothing done, if it needs a job. */
bool nde_try_direct(const nde_array *result, nde_step_kind kind, nde_dtype dtype, const nde_array *const *inputs,
                    int32_t n_inputs);

#endif
