/* MXNet's element-wise operators, reductions and products that ONNX lacks, or has with another meaning. */
#include "model/nodes/mxnet.h"

static nde_array *unary(const nde_node_call *call)
{
    return call->node->type->unary(call->scope, call->inputs[0]);
}

static nde_array *binary(const nde_node_call *call)
{
    return call->node->type->binary(call->scope, call->inputs[0], call->inputs[1]);
}

static nde_array *zeros_like(nde_scope *s, nde_array *x)
{
    return nde_zeros_like(s, x, NDE_DEFAULT_DTYPE);
}

static nde_array *ones_like(nde_scope *s, nde_array *x)
{
    return nde_ones_like(s, x, NDE_DEFAULT_DTYPE);
}

/* Halves go away from zero. Adding 0.5 would round the float just below it up. */
static nde_array *round_away(nde_scope *s, nde_array *x)
{
    nde_array *whole = nde_trunc(s, x);
    nde_array *goes_on = nde_greater_equal(s, nde_abs(s, nde_subtract(s, x, whole)), nde_float(s, 0.5));
    return nde_where(s, goes_on, nde_add(s, whole, nde_sign(s, x)), whole);
}

/* By 0 it is 0, for floats too. */
static nde_array *modulo(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_where(s, b, nde_remainder(s, a, b), nde_int(s, 0));
}

/* A vector of conditions chooses whole rows. */
static nde_array *where(const nde_node_call *call)
{
    nde_array *condition = call->inputs[0];
    if (condition->ndim == 1)
        condition = nde_mxnet_with_rank(call->scope, condition, call->inputs[1]->ndim);
    return nde_where(call->scope, condition, call->inputs[1], call->inputs[2]);
}

typedef struct reduction {
    nde_array *(*apply)(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);
} reduction;

/* No axes means all, even with `exclude`. The result has the input's dtype, though it be a position. */
static nde_array *reduce_by(const nde_node_call *call, reduction how)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const nde_integers given = nde_ints_setting(call->node, "axis");
    uint64_t mask = 0;
    for (int32_t i = 0; i < given.count; i++) {
        const int32_t axis = nde_mxnet_axis(s, x, given.items[i]);
        mask |= axis < 0 ? 0 : UINT64_C(1) << axis;
    }
    int64_t axes[NDE_MAX_NDIM];
    const bool excludes = given.count == 0 || nde_int_setting(call->node, "exclude");
    const int32_t n_axes = nde_list_axes(axes, excludes ? ~mask : mask, x->ndim);
    nde_array *result = how.apply(s, x, axes, n_axes, nde_int_setting(call->node, "keepdims"));
    return nde_mxnet_with_an_axis(s, nde_in_dtype(s, result, x->dtype));
}

static nde_array *reduce(const nde_node_call *call)
{
    return reduce_by(call, *(const reduction *)call->node->type->detail);
}

static nde_array *sum_of_squares(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_sum(s, nde_square(s, nde_in_dtype(s, x, NDE_FLOAT64)), axes, n_axes, keepdims);
}

static nde_array *l1_norm(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_sum(s, nde_abs(s, x), axes, n_axes, keepdims);
}

static nde_array *l2_norm(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_sqrt(s, sum_of_squares(s, x, axes, n_axes, keepdims));
}

static nde_array *norm(const nde_node_call *call)
{
    return reduce_by(call, (reduction){nde_int_setting(call->node, "ord") == 1 ? l1_norm : l2_norm});
}

static const char *check_norm(const nde_model_node *node)
{
    return nde_int_setting(node, "ord") == 1 || nde_int_setting(node, "ord") == 2 ? NULL : "an ord other than 1 or 2";
}

static nde_array *l2_normalization(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const bool is_spatial = nde_setting_is(call->node, "mode", "spatial");
    if (nde_mxnet_axis(s, x, is_spatial ? 2 : 1) < 0)
        return NULL;
    const uint64_t mask = nde_setting_is(call->node, "mode", "channel") ? 2 : ~UINT64_C(0) << (is_spatial ? 2 : 1);
    int64_t axes[NDE_MAX_NDIM];
    nde_array *sum = sum_of_squares(s, x, axes, nde_list_axes(axes, mask, x->ndim), true);
    nde_array *length = nde_sqrt(s, nde_add(s, sum, nde_float(s, nde_float_setting(call->node, "eps"))));
    return nde_divide(s, x, nde_in_dtype(s, length, x->dtype));
}

/* Over the last axis of a and the first of b; a transposed operand gives the axis at its other end. */
static nde_array *dot(const nde_node_call *call)
{
    const int64_t of_a = nde_int_setting(call->node, "transpose_a") ? 0 : -1;
    const int64_t of_b = nde_int_setting(call->node, "transpose_b") ? -1 : 0;
    return nde_mxnet_with_an_axis(call->scope,
                                  nde_tensordot(call->scope, call->inputs[0], call->inputs[1], &of_a, 1, &of_b, 1));
}

#define AXES NDE_OPTIONAL_SETTING("axis", INTS), NDE_INT_SETTING("keepdims", 0)
#define REDUCTION(label, function)                                                                                     \
    NDE_MXNET_TYPE(label, 1, 1, reduce), NDE_SETTINGS(AXES, NDE_INT_SETTING("exclude", 0)),                            \
        .detail = &(const reduction)                                                                                   \
    {                                                                                                                  \
        function                                                                                                       \
    }

const nde_node_type nde_mxnet_arithmetic_nodes[] = {
    {NDE_MXNET_TYPE("BlockGrad", 1, 1, unary), .unary = nde_stop_gradient},
    {NDE_MXNET_TYPE("expm1", 1, 1, unary), .unary = nde_expm1},
    {NDE_MXNET_TYPE("log1p", 1, 1, unary), .unary = nde_log1p},
    {NDE_MXNET_TYPE("log2", 1, 1, unary), .unary = nde_log2},
    {NDE_MXNET_TYPE("log10", 1, 1, unary), .unary = nde_log10},
    {NDE_MXNET_TYPE("trunc", 1, 1, unary), .unary = nde_trunc},
    {NDE_MXNET_TYPE("round", 1, 1, unary), .unary = round_away},
    {NDE_MXNET_TYPE("zeros_like", 1, 1, unary), .unary = zeros_like},
    {NDE_MXNET_TYPE("ones_like", 1, 1, unary), .unary = ones_like},
    {NDE_MXNET_TYPE("mod", 2, 2, binary), .binary = modulo},
    {NDE_MXNET_TYPE("hypot", 2, 2, binary), .binary = nde_hypot},
    {NDE_MXNET_TYPE("not_equal", 2, 2, binary), .binary = nde_not_equal},
    {NDE_MXNET_TYPE("logical_and", 2, 2, binary), .binary = nde_logical_and},
    {NDE_MXNET_TYPE("logical_or", 2, 2, binary), .binary = nde_logical_or},
    {NDE_MXNET_TYPE("logical_xor", 2, 2, binary), .binary = nde_logical_xor},
    {NDE_MXNET_TYPE("prelu", 2, 2, binary), .binary = nde_prelu},
    {NDE_MXNET_TYPE("where", 3, 3, where)},
    {REDUCTION("sum", nde_sum)},
    {REDUCTION("prod", nde_prod)},
    {REDUCTION("mean", nde_mean)},
    {REDUCTION("max", nde_max)},
    {REDUCTION("min", nde_min)},
    {REDUCTION("argmax", nde_argmax)},
    {REDUCTION("argmin", nde_argmin)},
    {NDE_MXNET_TYPE("norm", 1, 1, norm), NDE_SETTINGS(AXES, NDE_INT_SETTING("ord", 2)), .check = check_norm},
    {NDE_MXNET_TYPE("L2Normalization", 1, 1, l2_normalization),
     NDE_SETTINGS(NDE_FLOAT_SETTING("eps", 1e-10), NDE_CHOICE_SETTING("mode", "instance", "instance channel spatial"))},
    {NDE_MXNET_TYPE("dot", 2, 2, dot),
     NDE_SETTINGS(NDE_INT_SETTING("transpose_a", 0), NDE_INT_SETTING("transpose_b", 0))},
    {.name = NULL},
};
