/* Checks and views that the layers' nodes share. Each passes NULL on. */
#ifndef NDE_MODEL_NODES_LAYER_INPUTS_H
#define NDE_MODEL_NODES_LAYER_INPUTS_H

#include "model/nodes/families.h"

#include <inttypes.h>

/* NDE_OPEN stands for any extent. An input that was left out passes, unless the scope holds an error. */
static inline bool nde_expect_shape(nde_scope *s, const char *name, const nde_array *x, const int64_t *shape,
                                    int32_t ndim)
{
    if (x && !nde_shapes_agree(x->shape, x->ndim, shape, ndim))
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "%s has shape %s, not %s", name, NDE_SHAPE_TEXT(x),
                              nde_spell_shape(&(nde_list_text){{0}}, shape, ndim));
    return nde_scope_is_ok(s);
}

static inline bool nde_expect_floats(nde_scope *s, const char *name, const nde_array *x)
{
    return x && (nde_is_float(x->dtype) ||
                 nde_scope_fail(s, NDE_ERROR_DTYPE, "%s is %s, not a float", name, nde_dtype_name(x->dtype)));
}

/* Turns each into one from 0. None may repeat. */
static inline bool nde_expect_axes(nde_scope *s, int64_t *axes, int32_t count, int32_t ndim)
{
    uint64_t seen = 0;
    for (int32_t i = 0; i < count; i++) {
        if (axes[i] < -ndim || axes[i] >= ndim)
            return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "axis %" PRId64 " is out of range for rank %d", axes[i], ndim);
        axes[i] += axes[i] < 0 ? ndim : 0;
        if (seen >> axes[i] & 1)
            return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "axis %" PRId64 " is repeated", axes[i]);
        seen |= UINT64_C(1) << axes[i];
    }
    return true;
}

/* The 16-bit floats as float32, so that a formula rounds once. */
static inline nde_array *nde_without_half(nde_scope *s, nde_array *x)
{
    return x ? nde_in_dtype(s, x, nde_without_halves(x->dtype)) : NULL;
}

/* A view of one position, without that axis. */
static inline nde_array *nde_view_at(nde_scope *s, nde_array *x, int64_t axis, int64_t position)
{
    return x ? nde_squeeze(s, nde_slice(s, x, axis, position, position + 1, 1), &axis, 1) : NULL;
}

static inline nde_array *nde_plus_any(nde_scope *s, nde_array *x, nde_array *optional)
{
    return optional ? nde_add(s, x, optional) : x;
}

#endif
