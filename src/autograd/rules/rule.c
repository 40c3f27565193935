#include "autograd/rules/rule.h"

#include <ndengine/ndengine.h>
#include <string.h>

const nde_gradient_rule *const nde_rule_tables[] = {nde_arithmetic_gradients,
                                                    nde_math_gradients,
                                                    nde_nn_gradients,
                                                    nde_layer_gradients,
                                                    nde_image_gradients,
                                                    nde_shape_gradients,
                                                    nde_index_gradients,
                                                    nde_reduce_gradients,
                                                    nde_products_gradients,
                                                    nde_linalg_gradients,
                                                    nde_solver_gradients,
                                                    nde_sparse_gradients,
                                                    nde_activation_gradients,
                                                    nde_einsum_gradients,
                                                    nde_recurrent_gradients,
                                                    nde_fft_gradients,
                                                    nde_training_gradients,
                                                    nde_loss_gradients,
                                                    NULL};

const nde_gradient_rule *nde_gradient_rule_of(const nde_op *op)
{
    for (const nde_gradient_rule *const *table = nde_rule_tables; *table; table++)
        for (const nde_gradient_rule *rule = *table; rule->name; rule++)
            if (rule->name[0] == op->name[0] && strcmp(rule->name, op->name) == 0)
                return rule;
    return NULL;
}

nde_array *nde_same_gradient(nde_scope *s, const nde_pullback *b)
{
    (void)s;
    return b->upstream;
}

nde_array *nde_first_input_gradient(nde_scope *s, const nde_pullback *b)
{
    (void)s;
    return b->input == 0 ? b->upstream : NULL;
}

nde_array *nde_reshape_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 0 ? nde_reshape_like(s, b->upstream, b->x) : NULL;
}

/* The operator itself shows where each element goes, when it is given their positions. */
nde_array *nde_movement_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_application *call = b->call;
    if (b->input > 0)
        return NULL;
    nde_array *positions = nde_positions_like(s, b->x);
    nde_array *sources = nde_apply(s, call->op, (nde_array *[]){positions, b->other}, call->attributes);
    nde_array *flat = nde_take_adjoint(s, nde_reshape(s, b->x, NDE_SHAPE(-1)), sources, b->upstream, 0);
    return nde_reshape_like(s, flat, b->x);
}

nde_array *nde_with_reduced_axes(nde_scope *s, const nde_pullback *b, nde_array *reduced)
{
    int64_t axes[NDE_MAX_NDIM];
    int32_t count = nde_list_axes(axes, b->call->axes, b->x->ndim);
    return nde_given_keepdims(b->call) ? reduced : nde_expand_dims(s, reduced, axes, count);
}

nde_array *nde_without_initial(nde_scope *s, const nde_pullback *b, nde_array *x)
{
    const nde_cumulative_attributes *given = b->call->attributes;
    return given && given->include_initial ? nde_slice(s, x, b->call->axis, 1, NDE_NONE, 1) : x;
}

nde_array *nde_cumulative_sum_gradient(nde_scope *s, const nde_pullback *b)
{
    const int64_t axis = b->call->axis;
    nde_array *reversed = nde_flip(s, nde_without_initial(s, b, b->upstream), &axis, 1);
    return nde_flip(s, nde_cumulative_sum(s, reversed, axis, false), &axis, 1);
}

nde_array *nde_is_extreme(nde_scope *s, nde_array *x, nde_array *extreme)
{
    return nde_logical_or(s, nde_equal(s, x, extreme), nde_not_equal(s, x, x));
}
