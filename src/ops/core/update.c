/* An operator in place, as one update. */
#include "ops/core/shapes.h"

#include <ndengine/ndengine.h>

nde_status nde_update(nde_scope *s, nde_array *dst, nde_array *(*function)(nde_scope *, nde_array *, nde_array *),
                      nde_array *x)
{
    if (!function)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "update: the function is NULL");
    if (!function || !nde_scope_enter(s, "update"))
        return nde_scope_status(s);
    /* Whatever else it is, the function or the assignment refuses it. */
    const nde_claim claim = dst && dst->storage ? nde_claim_begin(dst->storage) : (nde_claim){0};
    const int64_t mark = s->n_handles;
    nde_array *result = function(s, dst, x);
    if (dst && result && !nde_shapes_agree(dst->shape, dst->ndim, result->shape, result->ndim))
        nde_scope_fail(s, NDE_ERROR_SHAPE, "update: an operator in place cannot change shape %s to %s",
                       NDE_SHAPE_TEXT(dst), NDE_SHAPE_TEXT(result));
    nde_assign(s, dst, result);
    nde_claim_end(claim);
    nde_scope_keep_only(s, mark, NULL);
    return s->error.status;
}
