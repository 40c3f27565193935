/* The gradients of products of many elements. They divide nothing, so they hold at zeros and infinities, to any order.
 */
#include "ops/reduce/products.h"
#include "autograd/rules/rule.h"
#include "ops/elementwise/slopes.h"
#include "ops/index/gather_scatter.h"

#include <ndengine/ndengine.h>

/* Each element's predecessor, with 0 for the first. */
static nde_array *shifted(nde_scope *s, nde_array *x)
{
    const nde_index later[] = {NDE_ELLIPSIS, NDE_RANGE(1, NDE_NONE, 1)};
    return nde_getitem_adjoint(s, x, later, 2, part_of(s, x, 0, -1, 1));
}

/* y[i] = factors[i] * y[i - 1] + terms[i]. */
static nde_array *from_start(nde_scope *s, nde_array *factors, nde_array *terms)
{
    return nde_apply(s, &nde_recurrence_op, (nde_array *[]){factors, terms}, NULL);
}

/* y[i] = factors[i + 1] * y[i + 1] + terms[i]. */
static nde_array *from_end(nde_scope *s, nde_array *factors, nde_array *terms)
{
    return reversed(s, from_start(s, shifted(s, reversed(s, factors)), reversed(s, terms)));
}

static nde_array *recurrence_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *of_terms = from_end(s, nde_broadcast_like(s, b->call->inputs[0], &b->y, 1), b->upstream);
    return b->input == 1 ? of_terms : times(s, of_terms, shifted(s, b->y));
}

static nde_array *slopes_of_running_products(nde_scope *s, nde_array *x, nde_array *upstream, int64_t axis)
{
    x = nde_moveaxis(s, nde_in_dtype(s, x, NDE_FLOAT64), &axis, 1, NDE_AXES(-1));
    nde_array *later = from_end(s, x, nde_moveaxis(s, upstream, &axis, 1, NDE_AXES(-1)));
    return nde_moveaxis(s, times(s, later, products_before(s, x)), NDE_AXES(-1), &axis, 1);
}

/* The part of the gradient that comes from the results before each element. */
static nde_array *from_earlier_results(nde_scope *s, nde_array *x, nde_array *upstream)
{
    nde_array *earlier = shifted(s, from_start(s, x, times(s, upstream, products_before(s, x))));
    return times(s, earlier, reversed(s, products_before(s, reversed(s, x))));
}

static nde_array *other_products_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *x = nde_in_dtype(s, b->x, NDE_FLOAT64);
    return nde_add(s, from_earlier_results(s, x, b->upstream),
                   reversed(s, from_earlier_results(s, reversed(s, x), reversed(s, b->upstream))));
}

/* Over the axes in the mask. */
static nde_array *other_products(nde_scope *s, nde_array *x, uint64_t axes)
{
    if (!x)
        return NULL;
    int64_t order[NDE_MAX_NDIM], inverse[NDE_MAX_NDIM], shape[NDE_MAX_NDIM + 1];
    const int32_t n_kept = nde_list_axes(order, ~axes, x->ndim);
    if (nde_list_axes(order + n_kept, axes, x->ndim) == 0)
        return nde_ones_like(s, x, NDE_FLOAT64);
    for (int32_t axis = 0; axis < x->ndim; axis++) {
        inverse[order[axis]] = axis;
        shape[axis] = axis < n_kept ? NDE_OPEN : -1;
    }
    nde_array *ordered = nde_permute_dims(s, x, order, x->ndim), *lines = nde_reshape(s, ordered, shape, n_kept + 1);
    return nde_permute_dims(s, nde_reshape_like(s, nde_apply(s, &nde_other_products_op, &lines, NULL), ordered),
                            inverse, x->ndim);
}

static nde_array *prod_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, nde_with_reduced_axes(s, b, b->upstream), other_products(s, b->x, b->call->axes));
}

static nde_array *cumulative_prod_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *x = b->x->ndim ? b->x : nde_reshape(s, b->x, NDE_SHAPE(1));
    return slopes_of_running_products(s, x, nde_without_initial(s, b, b->upstream), b->call->axis);
}

const nde_gradient_rule nde_products_gradients[] = {
    {"recurrence", recurrence_gradient, NDE_FLOW_RUNNING},
    {"other_products", other_products_gradient, NDE_FLOW_LINES},
    {"prod", prod_gradient, NDE_FLOW_REDUCED},
    {"cumulative_prod", cumulative_prod_gradient, NDE_FLOW_RUNNING},
    {0},
};
