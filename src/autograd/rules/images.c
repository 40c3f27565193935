/* The gradients of pooling, padding and resizing. A linear operator and its adjoint are each other's. */
#include "ops/nn/images.h"
#include "autograd/rules/rule.h"

#include <ndengine/ndengine.h>

static nde_array *max_pool_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_apply(s, &nde_max_pool_adjoint_op, (nde_array *[]){b->x, b->upstream}, b->call->attributes);
}

static nde_array *max_pool_adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    if (b->input == 0)
        return NULL;
    nde_array *indices = nde_apply(s, &nde_max_pool_indices_op, b->call->inputs, b->call->attributes);
    return nde_take(s, nde_reshape(s, b->upstream, NDE_SHAPE(-1)), indices, 0);
}

static nde_array *adaptive_max_pool_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *indices = nde_apply(s, &nde_adaptive_max_pool_indices_op, &b->x, b->call->attributes);
    return nde_reshape_like(s, nde_take_adjoint(s, nde_reshape(s, b->x, NDE_SHAPE(-1)), indices, b->upstream, 0), b->x);
}

static const nde_op *partner_of(const nde_op *op)
{
    static const nde_op *const pairs[] = {&nde_avg_pool_op,
                                          &nde_avg_pool_adjoint_op,
                                          &nde_adaptive_avg_pool_op,
                                          &nde_adaptive_avg_pool_adjoint_op,
                                          &nde_resize_op,
                                          &nde_resize_adjoint_op,
                                          &nde_pad_op,
                                          &nde_pad_adjoint_op};
    for (size_t i = 0; i < sizeof pairs / sizeof pairs[0]; i++)
        if (pairs[i] == op)
            return pairs[i ^ 1];
    return NULL;
}

static nde_array *linear_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_apply(s, partner_of(b->call->op), (nde_array *[]){b->x, b->upstream}, b->call->attributes);
}

/* The upstream may be a mask, and an average needs a float. */
static nde_array *adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    if (b->input == 0)
        return NULL;
    nde_array *upstream = nde_in_dtype(s, b->upstream, b->y->dtype);
    return nde_apply(s, partner_of(b->call->op), &upstream, b->call->attributes);
}

static nde_array *pad_gradient(nde_scope *s, const nde_pullback *b)
{
    if (b->input == 0)
        return linear_gradient(s, b);
    nde_array *inputs[] = {nde_zeros_like(s, b->other, NDE_BOOL), nde_bool(s, true)};
    nde_array *is_constant = nde_apply(s, &nde_pad_op, inputs, b->call->attributes);
    return nde_sum(s, nde_where(s, is_constant, b->upstream, nde_bool(s, false)), NDE_ALL_AXES, false);
}

static nde_array *pad_adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    if (b->input == 0)
        return NULL;
    return nde_apply(s, &nde_pad_op, (nde_array *[]){b->upstream, nde_bool(s, false)}, b->call->attributes);
}

/* A cubic's weights can cancel, so its gradient does not show which elements bear on the result. */
const nde_gradient_rule nde_image_gradients[] = {
    {"max_pool", max_pool_gradient, NDE_FLOW_SELECTIVE},
    {"max_pool_adjoint", max_pool_adjoint_gradient, NDE_FLOW_LINEAR},
    {"adaptive_max_pool", adaptive_max_pool_gradient, NDE_FLOW_SELECTIVE},
    {"avg_pool", linear_gradient, NDE_FLOW_LINEAR},
    {"avg_pool_adjoint", adjoint_gradient, NDE_FLOW_LINEAR},
    {"adaptive_avg_pool", linear_gradient, NDE_FLOW_LINEAR},
    {"adaptive_avg_pool_adjoint", adjoint_gradient, NDE_FLOW_LINEAR},
    {"pad", pad_gradient, NDE_FLOW_SELECTIVE},
    {"pad_adjoint", pad_adjoint_gradient, NDE_FLOW_LINEAR},
    {"resize", linear_gradient, NDE_FLOW_UNKNOWN},
    {"resize_adjoint", adjoint_gradient, NDE_FLOW_UNKNOWN},
    {0},
};
