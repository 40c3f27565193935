/* An optimiser's step for one contiguous parameter, which is `out`, in place.
 *
 * The state, if there is any, is the further result, and is read too. It is planes of the parameter's size, in float64
 * for a float64 parameter and otherwise in float32: the moments, and then the copy of a 16-bit parameter.
 *
 * For a dense gradient the shape is (size), and that is the one operand. For a row-sparse one the shape is (entries,
 * columns). The operands are its contiguous values, their valid int64 row numbers, and the int64 order that sorts
 * those. Entries of one row are added first, in that order and in float64. */
#ifndef NDE_BACKEND_PRIMITIVES_UPDATE_H
#define NDE_BACKEND_PRIMITIVES_UPDATE_H

#include "backend/primitive.h"
#include "backend/primitives/update_rule.h"

enum { NDE_MOST_MOMENTS = 2 };

typedef struct nde_updating {
    int64_t size;
    int32_t n_moments;
    nde_update_factors_f64 wide;
    nde_update_factors_f32 narrow; /* the same, rounded */
} nde_updating;

nde_kernel nde_cpu_update, nde_cuda_update;

static inline bool nde_updates_rows(const nde_call *call)
{
    return call->n_operands > 1;
}

#endif
