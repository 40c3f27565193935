/* Reading images at coordinates that are themselves arrays. */
#ifndef NDE_MODEL_NODES_SAMPLER_H
#define NDE_MODEL_NODES_SAMPLER_H

#include "model/nodes/windows.h"

#include <ndengine/ndengine.h>

typedef struct nde_sampler {
    nde_resize_mode filter;
    nde_pad_mode border;                                       /* NDE_PAD_CONSTANT for zeros; never NDE_PAD_WRAP */
    nde_array *(*join)(nde_scope *, nde_array *, nde_array *); /* the weighted elements: nde_add, as a rule */
} nde_sampler;

/* x is (batch, channels) and 1 to 3 more axes, none of them empty. Each of those has float coordinates of
 * (batch, points), in elements. The result is (batch, channels, points). Passes NULL on. */
nde_array *nde_sample(nde_scope *s, nde_array *x, nde_array *const *coordinates, const nde_sampler *sampler);

#endif
