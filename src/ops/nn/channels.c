#include "ops/nn/channels.h"

#include "ops/core/shapes.h"

#include <ndengine/ndengine.h>

bool nde_check_per_channel(const nde_application *call, int32_t input, const char *name)
{
    const nde_array *x = call->inputs[0], *values = call->inputs[input];
    if (x->ndim < 2)
        return nde_refuse(call, NDE_ERROR_SHAPE, "x has shape %s, not (batch, channels, ...)", NDE_SHAPE_TEXT(x));
    return values->ndim == 0 || (values->ndim == 1 && nde_extents_agree(values->shape[0], x->shape[1])) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "%s has shape %s, not one value for each of the channels of %s", name,
                      NDE_SHAPE_TEXT(values), NDE_SHAPE_TEXT(x));
}

nde_array *nde_along_channels(nde_scope *s, nde_array *values, int32_t ndim)
{
    if (!values || values->ndim == 0 || ndim <= 2)
        return values;
    int64_t axes[NDE_MAX_NDIM];
    return nde_expand_dims(s, values, axes, nde_list_axes(axes, ~UINT64_C(1), ndim - 1));
}
