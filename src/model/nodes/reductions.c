/* Reductions and running totals. Each result has its input's dtype. */
#include "model/nodes/operands.h"
#include "ops/core/promote.h"

#include <math.h>

typedef nde_array *reducer(nde_scope *, nde_array *, const int64_t *, int32_t, bool);

typedef struct reduction {
    reducer *reduce;
    nde_array *(*before)(nde_scope *, nde_array *), *(*after)(nde_scope *, nde_array *); /* either may be NULL */
    nde_kinds kinds;
    bool needs_floats;
} reduction;

/* The library refuses an extreme of no elements. ONNX gives the dtype's far end. */
static nde_array *extreme(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims, bool largest)
{
    if (!x || x->size > 0)
        return (largest ? nde_max : nde_min)(s, x, axes, n_axes, keepdims);
    nde_array *value = nde_is_float(x->dtype) ? nde_float(s, largest ? -INFINITY : INFINITY)
                       : largest              ? nde_int(s, nde_lowest_integer(x->dtype))
                                              : nde_uint(s, nde_highest_integer(x->dtype));
    return nde_full_like(s, nde_any(s, x, axes, n_axes, keepdims), value, x->dtype);
}

static nde_array *largest(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return extreme(s, x, axes, n_axes, keepdims, true);
}

static nde_array *smallest(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return extreme(s, x, axes, n_axes, keepdims, false);
}

/* float64 would not hold every int64. */
static nde_array *mean(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    if (!x || nde_is_float(x->dtype))
        return nde_mean(s, x, axes, n_axes, keepdims);
    nde_array *sum = nde_sum(s, x, axes, n_axes, keepdims);
    return sum && x->size > 0 ? nde_truncating_divide(s, sum, nde_int(s, x->size / sum->size)) : sum;
}

static nde_array *run_reduction(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const reduction *how = call->node->type->detail;
    nde_array *x = call->inputs[0];
    const nde_dtype dtype = x->dtype;
    int64_t axes[NDE_MAX_NDIM];
    const int32_t count = nde_read_list(call, "axes", 1, axes, NDE_MAX_NDIM);
    if (count < 0 || !nde_operand_is(call, 0, how->kinds))
        return NULL;
    if (how->needs_floats && !nde_is_float(dtype))
        x = nde_astype(s, x, NDE_FLOAT64);
    else if (how->before || how->after)
        x = nde_in_dtype(s, x, nde_without_halves(dtype));
    x = how->before ? how->before(s, x) : x;
    const bool keepdims = nde_int_setting(call->node, "keepdims");
    if (count > 0)
        x = how->reduce(s, x, axes, count, keepdims);
    else if (!nde_int_setting(call->node, "noop_with_empty_axes"))
        x = how->reduce(s, x, NDE_ALL_AXES, keepdims);
    return nde_in_dtype(s, how->after ? how->after(s, x) : x, dtype);
}

static nde_array *run_cumulative(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const nde_dtype dtype = x->dtype;
    const bool exclusive = nde_int_setting(call->node, "exclusive"), reverse = nde_int_setting(call->node, "reverse");
    int64_t axis = 0;
    if (!nde_operand_is(call, 0, NDE_NUMBER_KINDS) || !nde_read_one_integer(call, 1, &axis) ||
        nde_operand_axis(call, axis, x->ndim) < 0)
        return NULL;
    x = reverse ? nde_flip(s, x, &axis, 1) : x;
    x = (call->node->type->variant ? nde_cumulative_prod : nde_cumulative_sum)(s, x, axis, exclusive);
    x = exclusive ? nde_slice(s, x, axis, 0, -1, 1) : x;
    return nde_in_dtype(s, reverse ? nde_flip(s, x, &axis, 1) : x, dtype);
}

/* In steps that double, since no one shift keeps every prefix's exponentials in range. */
static nde_array *run_log_cum_sum_exp(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const nde_array *x = call->inputs[0];
    const int32_t axis = nde_operand_axis(call, nde_int_setting(call->node, "axis"), x->ndim);
    if (axis < 0 || !nde_operand_is(call, 0, NDE_FLOAT_KINDS))
        return NULL;
    const int64_t mark = s->n_handles;
    nde_array *sums = nde_astype(s, call->inputs[0], NDE_FLOAT64);
    for (int64_t gap = 1; sums && x->size > 0 && gap < x->shape[axis]; gap *= 2) {
        nde_array *later =
            nde_logaddexp(s, nde_slice(s, sums, axis, 0, -gap, 1), nde_slice(s, sums, axis, gap, NDE_NONE, 1));
        sums = nde_concat(s, (nde_array *[]){nde_slice(s, sums, axis, 0, gap, 1), later}, 2, axis);
        sums = nde_scope_keep_only(s, mark, sums);
    }
    return nde_in_dtype(s, sums, x->dtype);
}

/* Two types: the axes were a setting before operator set `change`, and are an input from it on. */
#define REDUCTION(name, change, ...)                                                                                   \
    {NDE_ARRAY_NODE(name, 1, 1, run_reduction), .detail = &(const reduction){__VA_ARGS__},                             \
     NDE_SETTINGS(NDE_INT_SETTING("keepdims", 1), NDE_OPTIONAL_SETTING("axes", INTS))},                                \
    {                                                                                                                  \
        NDE_ARRAY_NODE(name, 1, 2, run_reduction),                                                                     \
            .since = (change), .detail = &(const reduction){__VA_ARGS__}, .host_inputs = 1 << 1,                       \
            NDE_SETTINGS(NDE_INT_SETTING("keepdims", 1), NDE_INT_SETTING("noop_with_empty_axes", 0))                   \
    }

#define CUMULATIVE(name)                                                                                               \
    NDE_ARRAY_NODE(name, 2, 2, run_cumulative),                                                                        \
        .host_inputs = 1 << 1, NDE_SETTINGS(NDE_INT_SETTING("exclusive", 0), NDE_INT_SETTING("reverse", 0))

const nde_node_type nde_reductions_nodes[] = {
    REDUCTION("ReduceSum", 13, nde_sum, .kinds = NDE_NUMBER_KINDS),
    REDUCTION("ReduceProd", 18, nde_prod, .kinds = NDE_NUMBER_KINDS),
    REDUCTION("ReduceMean", 18, mean, .kinds = NDE_NUMBER_KINDS),
    REDUCTION("ReduceMax", 18, largest, .kinds = NDE_ALL_KINDS),
    REDUCTION("ReduceMin", 18, smallest, .kinds = NDE_ALL_KINDS),
    REDUCTION("ReduceL1", 18, nde_sum, .before = nde_abs, .kinds = NDE_NUMBER_KINDS),
    REDUCTION("ReduceSumSquare", 18, nde_sum, .before = nde_square, .kinds = NDE_NUMBER_KINDS),
    REDUCTION("ReduceL2", 18, nde_sum, .before = nde_square, .after = nde_sqrt, .kinds = NDE_NUMBER_KINDS,
              .needs_floats = true),
    REDUCTION("ReduceLogSum", 18, nde_sum, .after = nde_log, .kinds = NDE_NUMBER_KINDS, .needs_floats = true),
    REDUCTION("ReduceLogSumExp", 18, nde_logsumexp, .kinds = NDE_NUMBER_KINDS, .needs_floats = true),
    {CUMULATIVE("CumSum"), .variant = false},
    {CUMULATIVE("CumProd"), .variant = true},
    {NDE_ARRAY_NODE("LogCumSumExp", 1, 1, run_log_cum_sum_exp), NDE_SETTINGS(NDE_INT_SETTING("axis", 0))},
    {0}};
