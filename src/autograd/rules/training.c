/* The gradients of dropout, of batch norm in training, and of the norms' own gradients. */
#include "autograd/rules/rule.h"
#include "ops/nn/channels.h"
#include "ops/nn/standardize.h"

#include <ndengine/ndengine.h>

/* The upstream may be a mask. */
static nde_array *dropout_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *inputs[] = {nde_in_dtype(s, b->upstream, b->call->dtype), b->other};
    return nde_apply(s, b->call->op, inputs, b->call->attributes);
}

/* Passes NULL on, as zeros. */
static nde_array *along_channels(nde_scope *s, const nde_pullback *b, nde_array *values)
{
    return values ? nde_along_channels(s, nde_in_dtype(s, values, b->call->operand_dtype), b->call->ndim) : NULL;
}

static nde_array *plus(nde_scope *s, nde_array *sum, nde_array *term)
{
    return sum && term ? nde_add(s, sum, term) : sum ? sum : term;
}

/* What x gets from the mean and the variance as results. */
static nde_array *from_statistics(nde_scope *s, const nde_pullback *b)
{
    nde_array *of_mean = along_channels(s, b, b->upstreams[1]), *of_variance = along_channels(s, b, b->upstreams[2]);
    if (of_variance) {
        int64_t axes[NDE_MAX_NDIM];
        nde_array *x = nde_in_dtype(s, b->x, b->call->operand_dtype);
        nde_array *centred =
            nde_subtract(s, x, nde_mean(s, x, axes, nde_list_axes(axes, ~UINT64_C(2), b->x->ndim), true));
        of_variance = nde_multiply(s, nde_multiply(s, of_variance, nde_int(s, 2)), centred);
    }
    nde_array *sum = plus(s, of_mean, of_variance);
    if (!sum)
        return NULL;
    sum = nde_divide(s, sum, nde_size_over(s, b->x, ~UINT64_C(2) & ((UINT64_C(1) << b->x->ndim) - 1), sum->dtype));
    return nde_broadcast_like(s, sum, &b->x, 1);
}

static nde_array *normalize_batch_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_application *call = b->call;
    nde_array **shared = b->progress->shared;
    if (b->upstream && !shared[0])
        nde_expand(s, &nde_normalize_batch_adjoint_op, (nde_array *[]){call->inputs[0], b->upstream, call->inputs[1]},
                   3, call->attributes, shared, 3);
    return b->input == 0 ? plus(s, shared[0], from_statistics(s, b)) : shared[b->input];
}

/* The adjoint is symmetric in `gradient` and `of_result`, and this is how their product changes with x. */
static nde_array *through_both(nde_scope *s, const nde_standard_form *form, nde_array *gradient, nde_array *of_result)
{
    nde_array *first = nde_through_standardizing(s, form, gradient);
    nde_array *second = nde_through_standardizing(s, form, of_result);
    nde_array *sum = nde_add(s, nde_multiply(s, first, nde_mean_product(s, form, of_result, form->values)),
                             nde_multiply(s, second, nde_mean_product(s, form, gradient, form->values)));
    sum = nde_add(s, sum, nde_multiply(s, form->values, nde_mean_product(s, form, of_result, first)));
    return nde_negative(s, nde_divide(s, sum, form->spread));
}

static nde_array *layer_norm_adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_application *call = b->call;
    if (b->input == 1)
        return nde_apply(s, call->op, (nde_array *[]){b->other, b->upstream}, call->attributes);
    const nde_standard_form form = nde_standard_form_of(s, call);
    return through_both(s, &form, nde_in_dtype(s, b->other, call->operand_dtype),
                        nde_in_dtype(s, b->upstream, call->operand_dtype));
}

static nde_array *normalize_batch_adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    enum { X, UPSTREAM, WEIGHT };
    const nde_application *call = b->call;
    const nde_standard_form form = nde_standard_form_of(s, call);
    nde_array *upstream = nde_in_dtype(s, call->inputs[UPSTREAM], call->operand_dtype);
    nde_array *weight = along_channels(s, b, call->inputs[WEIGHT]);
    nde_array *of_x = b->upstream ? nde_in_dtype(s, b->upstream, call->operand_dtype) : NULL;
    nde_array *of_weight = along_channels(s, b, b->upstreams[1]), *of_bias = along_channels(s, b, b->upstreams[2]);
    if (b->input == X)
        return plus(s, of_x ? nde_multiply(s, through_both(s, &form, upstream, of_x), weight) : NULL,
                    of_weight ? nde_multiply(s, nde_through_standardizing(s, &form, upstream), of_weight) : NULL);
    nde_array *back = of_x ? nde_through_standardizing(s, &form, of_x) : NULL;
    if (b->input == WEIGHT)
        return back ? nde_sum(s, nde_multiply(s, back, upstream), form.axes, form.n_axes, false) : NULL;
    nde_array *sum = plus(s, back ? nde_multiply(s, back, weight) : NULL,
                          plus(s, of_weight ? nde_multiply(s, form.values, of_weight) : NULL, of_bias));
    return sum ? nde_broadcast_like(s, sum, &b->x, 1) : NULL;
}

const nde_gradient_rule nde_training_gradients[] = {
    {"dropout", dropout_gradient, NDE_FLOW_LINEAR},
    {"normalize_batch", normalize_batch_gradient, NDE_FLOW_UNKNOWN},
    {"normalize_batch_adjoint", normalize_batch_adjoint_gradient, NDE_FLOW_UNKNOWN},
    {"layer_norm_adjoint", layer_norm_adjoint_gradient, NDE_FLOW_UNKNOWN},
    {0},
};
