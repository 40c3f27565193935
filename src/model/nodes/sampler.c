#include "model/nodes/sampler.h"

enum { MOST_TAPS = 4 };

/* The elements of one axis that each point reads, as (batch, 1, points). */
typedef struct axis_taps {
    nde_array *offsets[MOST_TAPS], *weights[MOST_TAPS];
} axis_taps;

static int64_t count_taps(const nde_sampler *sampler)
{
    return sampler->filter == NDE_RESIZE_NEAREST ? 1 : sampler->filter == NDE_RESIZE_LINEAR ? 2 : MOST_TAPS;
}

/* Keys's cubic with a coefficient of -0.75, at a distance of d, or for an outer tap of 1 + d. */
static nde_array *cubic_at(nde_scope *s, nde_array *d, bool is_outer)
{
    nde_array *one = nde_int(s, 1);
    if (is_outer)
        return nde_multiply(s, nde_multiply(s, d, nde_float(s, -0.75)), nde_square(s, nde_subtract(s, d, one)));
    nde_array *slope = nde_subtract(s, nde_multiply(s, d, nde_float(s, 1.25)), nde_float(s, 2.25));
    return nde_add(s, nde_multiply(s, slope, nde_square(s, d)), one);
}

static nde_array *brought_inside(nde_scope *s, nde_array *at, int64_t extent, nde_pad_mode border)
{
    if (border == NDE_PAD_CONSTANT || border == NDE_PAD_EDGE || extent == 1)
        return nde_clip(s, at, nde_int(s, 0), nde_int(s, extent - 1));
    const int64_t period = nde_saturating_product(2, extent - (border == NDE_PAD_REFLECT));
    nde_array *phase = nde_remainder(s, at, nde_int(s, period));
    return nde_minimum(s, phase, nde_subtract(s, nde_int(s, period - (border == NDE_PAD_SYMMETRIC)), phase));
}

static axis_taps taps_at(nde_scope *s, nde_array *at, int64_t extent, int64_t stride, const nde_sampler *sampler)
{
    const int64_t count = count_taps(sampler);
    at = nde_clip(s, nde_expand_dims(s, at, NDE_AXES(1)), nde_float(s, -0x1p60), nde_float(s, 0x1p60));
    nde_array *whole = (count == 1 ? nde_round : nde_floor)(s, at), *past = nde_subtract(s, at, whole);
    nde_array *short_of = nde_subtract(s, nde_int(s, 1), past), *position = nde_astype(s, whole, NDE_INT64);
    axis_taps taps = {0};
    for (int64_t j = 0; j < count; j++) {
        const int64_t shift = j - (count - 1) / 2;
        nde_array *own = nde_add(s, position, nde_int(s, shift)),
                  *inside = brought_inside(s, own, extent, sampler->border);
        nde_array *weight = count == 1   ? nde_ones_like(s, at, NDE_DEFAULT_DTYPE)
                            : count == 2 ? (shift ? past : short_of)
                                         : cubic_at(s, shift > 0 ? short_of : past, j == 0 || j == count - 1);
        taps.weights[j] = sampler->border == NDE_PAD_CONSTANT
                              ? nde_where(s, nde_equal(s, own, inside), weight, nde_int(s, 0))
                              : weight;
        taps.offsets[j] = nde_multiply(s, inside, nde_int(s, stride));
    }
    return taps;
}

nde_array *nde_sample(nde_scope *s, nde_array *x, nde_array *const *coordinates, const nde_sampler *sampler)
{
    if (!x)
        return NULL;
    const int32_t n_axes = x->ndim - 2;
    const int64_t count = count_taps(sampler);
    axis_taps axes[NDE_WINDOW_AXES] = {0};
    int64_t plane = 1, corners = 1;
    for (int32_t i = n_axes - 1; i >= 0; i--) {
        axes[i] = taps_at(s, coordinates[i], x->shape[2 + i], plane, sampler);
        plane = nde_saturating_product(plane, x->shape[2 + i]);
        corners *= count;
    }
    x = nde_reshape(s, x, NDE_SHAPE(x->shape[0], x->shape[1], plane));
    nde_array *joined = NULL;
    for (int64_t corner = 0, mark = s->n_handles; corner < corners; corner++) {
        nde_array *offset = axes[0].offsets[corner % count], *weight = axes[0].weights[corner % count];
        for (int64_t i = 1, rest = corner / count; i < n_axes; i++, rest /= count) {
            offset = nde_add(s, offset, axes[i].offsets[rest % count]);
            weight = nde_multiply(s, weight, axes[i].weights[rest % count]);
        }
        /* A weight of 0 hides even a NaN, which may be what stands in for the zeros outside. */
        nde_array *term = nde_take_along_axis(s, x, offset, 2);
        term = count == 1 ? nde_where(s, weight, term, nde_bool(s, false))
                          : nde_where(s, weight, nde_multiply(s, term, weight), nde_int(s, 0));
        joined = nde_scope_keep_only(s, mark, corner == 0 ? term : sampler->join(s, joined, term));
    }
    return joined;
}
