/* The norm of all of a step's gradients, for clipping. */
#include "optim/optimizer.h"

#include <math.h>
#include <ndengine/ndengine.h>

/* With the entries of each row added up. */
static nde_array *merged(nde_scope *s, const nde_gradient_parts *gradient, nde_dtype dtype)
{
    nde_array *values = nde_in_dtype(s, gradient->values, dtype), *places;
    if (!gradient->rows)
        return values;
    nde_unique_inverse(s, gradient->rows, &places);
    nde_array *sums = nde_zeros_like(s, values, dtype);
    nde_scatter_add(s, sums, places, values, 0);
    return sums;
}

static double sum_of_squares(nde_scope *s, const nde_gradient_parts *gradients, int32_t count, bool in_float64)
{
    const int64_t mark = s->n_handles;
    nde_array *total = NULL;
    for (int32_t i = 0; i < count && nde_scope_is_ok(s); i++) {
        if (!gradients[i].values)
            continue;
        const nde_device *device = gradients[i].values->storage->device;
        nde_array *g =
            merged(s, &gradients[i], in_float64 ? NDE_FLOAT64 : nde_without_halves(gradients[i].values->dtype));
        nde_array *sum = nde_in_dtype(s, nde_sum(s, nde_multiply(s, g, g), NDE_ALL_AXES, false), NDE_FLOAT64);
        if (total && total->storage->device != device)
            total = nde_to_device(s, total, device->type, device->id);
        total = nde_scope_keep_only(s, mark, total ? nde_add(s, total, sum) : sum);
    }
    double value = 0;
    if (total)
        nde_read(s, total, &value, 1, NDE_FLOAT64);
    nde_scope_keep_only(s, mark, NULL);
    return value;
}

/* Squares overflow float32 long before the gradients do, and those are just the ones to clip. */
double nde_norm_of_gradients(nde_scope *s, const nde_gradient_parts *gradients, int32_t count)
{
    const double quick = sum_of_squares(s, gradients, count, false);
    return sqrt(isinf(quick) ? sum_of_squares(s, gradients, count, true) : quick);
}
