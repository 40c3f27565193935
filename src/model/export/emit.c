/* Adding the standard's nodes, and the constants that they take. */
#include "model/export/lowering.h"

#include <string.h>

nde_tensor *nde_lowered_tensor(nde_lowering *l, nde_array *constant)
{
    nde_tensor *tensor = nde_form_add_tensor(l->scope, l->form, "", constant);
    if (!tensor) {
        l->stand_in = (nde_tensor){.name = "", .dtype = NDE_FLOAT32};
        return &l->stand_in;
    }
    if (constant) {
        tensor->dtype = constant->dtype;
        tensor->ndim = constant->ndim;
    }
    return tensor;
}

nde_tensor *nde_lower_to(nde_lowering *l, const char *type, nde_model_node pattern)
{
    nde_tensor *output = pattern.outputs ? pattern.outputs[0] : nde_lowered_tensor(l, NULL);
    if (!pattern.outputs) {
        pattern.outputs = &output;
        pattern.n_outputs = 1;
    }
    pattern.name = "";
    pattern.type = nde_find_node_type(type, pattern.opset = NDE_EXPORTED_OPSET);
    const nde_model_node *node = nde_form_add_node(l->scope, l->form, NULL, &pattern);
    if (node)
        nde_infer_ranks(node);
    if (output->ndim > NDE_MAX_NDIM)
        nde_scope_fail(l->scope, NDE_ERROR_UNSUPPORTED, "it needs over %d axes", NDE_MAX_NDIM);
    return nde_scope_is_ok(l->scope) ? output : nde_lowered_tensor(l, NULL);
}

nde_tensor *nde_lowered_integers(nde_lowering *l, const int64_t *items, int32_t count)
{
    return nde_lowered_tensor(l, nde_from_host(l->scope, items, count, NDE_INT64, NDE_SHAPE(count)));
}

nde_tensor *nde_lowered_integer(nde_lowering *l, int64_t value)
{
    return nde_lowered_tensor(l, nde_from_host(l->scope, &value, 1, NDE_INT64, NDE_SCALAR));
}

nde_tensor *nde_lowered_number(nde_lowering *l, double value, nde_dtype dtype)
{
    return nde_lowered_tensor(l,
                              nde_astype(l->scope, nde_from_host(l->scope, &value, 1, NDE_FLOAT64, NDE_SCALAR), dtype));
}

nde_tensor *nde_lowered_cast(nde_lowering *l, nde_tensor *x, nde_dtype dtype)
{
    if (x->constant && nde_is_weak(x->constant))
        return nde_lowered_tensor(l, nde_astype(l->scope, nde_copy(l->scope, x->constant), dtype));
    return x->dtype == dtype ? x : NODE(l, "Cast", OF(x), WITH(AN_INT("to", nde_onnx_number_of(dtype))));
}

int32_t nde_lowered_axis(nde_lowering *l, const nde_tensor *x, int64_t axis)
{
    if (axis >= -x->ndim && axis < x->ndim)
        return (int32_t)(axis < 0 ? axis + x->ndim : axis);
    nde_scope_fail(l->scope, NDE_ERROR_UNSUPPORTED,
                   "it names axis %lld of %d; to tell the inputs' ranks, run the model first", (long long)axis,
                   x->ndim);
    return 0;
}

uint64_t nde_lowered_axes(nde_lowering *l, const nde_tensor *x, nde_integers axes)
{
    uint64_t mask = axes.count < 0 ? (UINT64_C(1) << x->ndim) - 1 : 0;
    for (int32_t i = 0; i < axes.count; i++)
        mask |= UINT64_C(1) << nde_lowered_axis(l, x, axes.items[i]);
    return mask;
}

nde_tensor *nde_lowered_extent(nde_lowering *l, nde_tensor *x, int64_t axis)
{
    const int32_t at = nde_lowered_axis(l, x, axis);
    return NODE(l, "Shape", OF(x), WITH(AN_INT("start", at), AN_INT("end", at + 1)));
}

nde_tensor *nde_lowered_positions(nde_lowering *l, nde_tensor *x, int64_t axis)
{
    nde_tensor *count = OP(l, "Squeeze", nde_lowered_extent(l, x, axis), INTS(l, 0));
    return OP(l, "Range", nde_lowered_integer(l, 0), count, nde_lowered_integer(l, 1));
}

nde_tensor *nde_lowered_to_extents(nde_lowering *l, const char *type, nde_tensor *x, nde_tensor **extents, int32_t ndim)
{
    nde_tensor *shape = ndim ? NODE(l, "Concat", .inputs = extents, .n_inputs = ndim, WITH(AN_INT("axis", 0)))
                             : nde_lowered_integers(l, &(int64_t){0}, 0);
    nde_tensor *y =
        NODE(l, type, OF(x, shape), .settings = &AN_INT("allowzero", 1), .n_settings = strcmp(type, "Reshape") == 0);
    y->ndim = ndim;
    return y;
}

nde_tensor *nde_lowered_unsqueeze(nde_lowering *l, nde_tensor *x, int32_t before, int32_t after)
{
    int64_t axes[2 * NDE_MAX_NDIM];
    int32_t count = 0;
    for (int32_t i = 0; i < before; i++)
        axes[count++] = i;
    for (int32_t i = 0; i < after; i++)
        axes[count++] = nde_larger(before, 0) + x->ndim + i;
    return count ? OP(l, "Unsqueeze", x, nde_lowered_integers(l, axes, count)) : x;
}

nde_tensor *nde_lowered_swap(nde_lowering *l, nde_tensor *x, int64_t axis, int64_t other)
{
    const int32_t first = nde_lowered_axis(l, x, axis), second = nde_lowered_axis(l, x, other);
    int64_t order[NDE_MAX_NDIM];
    for (int32_t i = 0; i < x->ndim; i++)
        order[i] = i == first ? second : i == second ? first : i;
    return first == second ? x : NODE(l, "Transpose", OF(x), WITH(SOME_INTS("perm", order, x->ndim)));
}

nde_tensor *nde_lowered_slice(nde_lowering *l, nde_tensor *x, int64_t axis, int64_t start, int64_t stop, int64_t step)
{
    step = step == NDE_NONE ? 1 : step;
    start = start != NDE_NONE ? start : step < 0 ? -1 : 0;
    stop = stop != NDE_NONE ? stop : step < 0 ? -INT64_MAX : INT64_MAX;
    if (start == 0 && stop == INT64_MAX && step == 1)
        return x;
    return OP(l, "Slice", x, INTS(l, start), INTS(l, stop), INTS(l, axis), INTS(l, step));
}

nde_tensor *nde_lowered_flip(nde_lowering *l, nde_tensor *x, uint64_t axes)
{
    for (int32_t axis = 0; axis < x->ndim; axis++)
        x = axes >> axis & 1 ? nde_lowered_slice(l, x, axis, NDE_NONE, NDE_NONE, -1) : x;
    return x;
}

nde_tensor *nde_lowered_tile(nde_lowering *l, nde_tensor *x, nde_integers counts)
{
    if (counts.count > NDE_MAX_NDIM)
        return NULL;
    x = nde_lowered_unsqueeze(l, x, counts.count - x->ndim, 0);
    int64_t all[NDE_MAX_NDIM];
    for (int32_t axis = 0, i = counts.count - x->ndim; axis < x->ndim; axis++, i++)
        all[axis] = i < 0 ? 1 : counts.items[i];
    return OP(l, "Tile", x, nde_lowered_integers(l, all, x->ndim));
}

nde_tensor *nde_lowered_repeat(nde_lowering *l, nde_tensor *x, int64_t count, int64_t axis)
{
    x = axis == NDE_NONE ? OP(l, "Reshape", x, INTS(l, -1)) : x;
    const int32_t at = nde_lowered_axis(l, x, axis == NDE_NONE ? 0 : axis);
    nde_tensor *columns =
        OP(l, "Expand", nde_lowered_unsqueeze(l, nde_lowered_positions(l, x, at), 0, 1), INTS(l, 1, count));
    return NODE(l, "Gather", OF(x, OP(l, "Reshape", columns, INTS(l, -1))), WITH(AN_INT("axis", at)));
}

nde_tensor *nde_lowered_stack(nde_lowering *l, int64_t axis, nde_dtype dtype)
{
    const int32_t count = l->node->n_inputs;
    nde_tensor **parts = (nde_tensor **)nde_form_allocate(l->scope, l->form, count, sizeof(nde_tensor *));
    nde_tensor *where = INTS(l, axis);
    for (int32_t i = 0; parts && i < count; i++)
        parts[i] = OP(l, "Unsqueeze", nde_lowered_cast(l, l->in[i], dtype), where);
    return NODE(l, "Concat", .inputs = parts, .n_inputs = count, WITH(AN_INT("axis", axis)));
}

/* ONNX's take one axis, so several are moved to the end and joined. */
static nde_tensor *position_of_extreme(nde_lowering *l, const char *type, nde_tensor *x, uint64_t axes, bool keepdims)
{
    int64_t order[NDE_MAX_NDIM], shape[NDE_MAX_NDIM + 1] = {0};
    const int32_t n_kept = nde_list_axes(order, ~axes, x->ndim), count = nde_list_axes(order + n_kept, axes, x->ndim);
    if (count == 1)
        return NODE(l, type, OF(x), WITH(AN_INT("axis", order[n_kept]), AN_INT("keepdims", keepdims)));
    shape[n_kept] = -1;
    x = n_kept ? NODE(l, "Transpose", OF(x), WITH(SOME_INTS("perm", order, x->ndim))) : x;
    x = NODE(l, type, OF(OP(l, "Reshape", x, nde_lowered_integers(l, shape, n_kept + 1))),
             WITH(AN_INT("axis", n_kept), AN_INT("keepdims", 0)));
    return keepdims && count ? OP(l, "Unsqueeze", x, nde_lowered_integers(l, order + n_kept, count)) : x;
}

/* Over no axes, each element is reduced alone. */
nde_tensor *nde_lowered_reduce(nde_lowering *l, const char *type, nde_tensor *x, uint64_t axes, bool keepdims)
{
    if (strncmp(type, "Arg", strlen("Arg")) == 0)
        return position_of_extreme(l, type, x, axes, keepdims);
    int64_t listed[NDE_MAX_NDIM];
    const int32_t count = nde_list_axes(listed, axes, x->ndim);
    if (count == 0)
        return NODE(l, type, OF(nde_lowered_unsqueeze(l, x, 1, 0), INTS(l, 0)), WITH(AN_INT("keepdims", 0)));
    return NODE(l, type, OF(x, nde_lowered_integers(l, listed, count)), WITH(AN_INT("keepdims", keepdims)));
}
