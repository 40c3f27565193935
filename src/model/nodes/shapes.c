/* Shapes and views. */
#include "model/nodes/operands.h"

#include <inttypes.h>

static nde_array *run_shape(const nde_node_call *call)
{
    const nde_array *x = call->inputs[0];
    int64_t start = nde_int_setting(call->node, "start"), end = nde_int_setting(call->node, "end");
    start = nde_clamp(start < 0 ? start + x->ndim : start, 0, x->ndim);
    end = nde_clamp(end < 0 ? end + x->ndim : end, start, x->ndim);
    return nde_host_integers(call->scope, x->shape + start, end - start, NDE_SHAPE(end - start));
}

static nde_array *run_size(const nde_node_call *call)
{
    return nde_host_integers(call->scope, &call->inputs[0]->size, 1, NDE_SCALAR);
}

static nde_array *run_reshape(const nde_node_call *call)
{
    nde_array *x = call->inputs[0];
    int64_t shape[NDE_MAX_NDIM];
    const int32_t ndim = nde_read_integers(call, 1, shape, NDE_MAX_NDIM);
    const bool zero_copies = !nde_int_setting(call->node, "allowzero");
    for (int32_t axis = 0; axis < ndim; axis++)
        if (shape[axis] < -1 || (shape[axis] == 0 && zero_copies && axis >= x->ndim))
            return nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "shape %s cannot become %s", NDE_SHAPE_TEXT(x),
                                  NDE_LIST_TEXT(shape, ndim));
    /* A copied extent of 0 is kept apart, so that a -1 beside it can still be inferred. */
    for (int32_t axis = 0; zero_copies && axis < ndim; axis++)
        if (shape[axis] == 0)
            shape[axis] = x->shape[axis] ? x->shape[axis] : NDE_OPEN;
    return nde_reshape(call->scope, x, shape, ndim);
}

static nde_array *run_flatten(const nde_node_call *call)
{
    nde_array *x = call->inputs[0];
    const int64_t given = nde_int_setting(call->node, "axis");
    const int32_t axis = given == x->ndim ? x->ndim : nde_operand_axis(call, given, x->ndim);
    if (axis < 0)
        return NULL;
    const uint64_t outer = (UINT64_C(1) << axis) - 1;
    return nde_reshape(
        call->scope, x,
        NDE_SHAPE(nde_extent_over(x->shape, x->ndim, outer), nde_extent_over(x->shape, x->ndim, ~outer)));
}

static nde_array *run_squeeze(const nde_node_call *call)
{
    int64_t axes[NDE_MAX_NDIM];
    const int32_t count = nde_read_list(call, "axes", 1, axes, NDE_MAX_NDIM);
    if (count == 0 && !nde_input_at(call, 1))
        return nde_squeeze(call->scope, call->inputs[0], NDE_ALL_AXES);
    return nde_squeeze(call->scope, call->inputs[0], axes, count);
}

static nde_array *run_unsqueeze(const nde_node_call *call)
{
    int64_t axes[NDE_MAX_NDIM];
    const int32_t count = nde_read_list(call, "axes", 1, axes, NDE_MAX_NDIM);
    return nde_expand_dims(call->scope, call->inputs[0], axes, count);
}

static nde_array *run_transpose(const nde_node_call *call)
{
    nde_array *x = call->inputs[0];
    const nde_integers given = nde_ints_setting(call->node, "perm");
    if (given.count > 0)
        return nde_permute_dims(call->scope, x, given.items, given.count);
    int64_t reversed[NDE_MAX_NDIM];
    for (int32_t axis = 0; axis < x->ndim; axis++)
        reversed[axis] = x->ndim - 1 - axis;
    return nde_permute_dims(call->scope, x, reversed, x->ndim);
}

static nde_array *run_expand(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    int64_t given[NDE_MAX_NDIM];
    const int32_t count = nde_read_integers(call, 1, given, NDE_MAX_NDIM);
    if (count < 0 || nde_check_shape(s, "expand", given, count, x->dtype) < 0)
        return NULL;
    static const nde_op expand = {.name = "expand"};
    nde_application view = {.scope = s, .op = &expand, .device = s->device, .dtype = x->dtype};
    nde_set_shape(&view, x->shape, x->ndim);
    if (!nde_widen_shape(view.shape, &view.ndim, given, count))
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "shapes %s and %s do not broadcast", NDE_SHAPE_TEXT(x),
                              NDE_LIST_TEXT(given, count));
    if (nde_shapes_agree(view.shape, view.ndim, x->shape, x->ndim))
        return x;
    /* A view takes no memory, but reducing one that no memory could hold would never end. */
    return nde_check_storable(&view) ? nde_broadcast_to(s, x, view.shape, view.ndim) : NULL;
}

/* ONNX differs from Python in holding a backward start within the axis. */
static nde_array *slice_axis(nde_scope *s, nde_array *x, int32_t axis, int64_t start, int64_t end, int64_t step)
{
    /* INT64_MIN would mean NDE_NONE. */
    return nde_slice(s, x, axis, nde_larger(start, -x->shape[axis]), nde_larger(end, -INT64_MAX),
                     nde_larger(step, -INT64_MAX));
}

static nde_array *run_slice(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    int64_t starts[NDE_MAX_NDIM], ends[NDE_MAX_NDIM], axes[NDE_MAX_NDIM], steps[NDE_MAX_NDIM];
    const int32_t count = nde_read_list(call, "starts", 1, starts, NDE_MAX_NDIM);
    const int32_t n_ends = nde_read_list(call, "ends", 2, ends, NDE_MAX_NDIM);
    const int32_t n_axes = nde_read_list(call, "axes", 3, axes, NDE_MAX_NDIM);
    const int32_t n_steps = nde_read_integers(call, 4, steps, NDE_MAX_NDIM);
    if (!nde_scope_is_ok(s))
        return NULL;
    if (n_ends != count || (n_axes && n_axes != count) || (n_steps && n_steps != count))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "there are %d starts, %d ends, %d axes and %d steps", count,
                              n_ends, n_axes, n_steps);
    uint64_t seen = 0;
    for (int32_t i = 0; x && i < count; i++) {
        const int32_t axis = nde_operand_axis(call, n_axes ? axes[i] : i, x->ndim);
        if (axis < 0)
            return NULL;
        if (seen >> axis & 1)
            return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "axis %d is repeated", axis);
        seen |= UINT64_C(1) << axis;
        x = slice_axis(s, x, axis, starts[i], ends[i], n_steps ? steps[i] : 1);
    }
    return x;
}

/* ---- Split ---- */

/* A size for each output. */
static bool find_sizes(const nde_node_call *call, int64_t extent, int64_t *sizes)
{
    nde_scope *s = call->scope;
    const int32_t count = call->node->n_outputs, given = nde_read_list(call, "split", 1, sizes, count);
    if (given > 0 && given != count)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "there are %d sizes for %d outputs", given, count);
    if (given == 0) {
        const int64_t each = nde_pieces(extent, count);
        for (int32_t i = 0; i < count; i++)
            sizes[i] = each;
        if (call->node->opset >= 18)
            sizes[count - 1] = extent - nde_saturating_product(each, count - 1);
    }
    int64_t left = extent;
    for (int32_t i = 0; nde_scope_is_ok(s) && i < count && left >= 0; i++)
        left = sizes[i] < 0 ? -1 : left - sizes[i];
    if (left != 0)
        nde_scope_fail(s, NDE_ERROR_SHAPE, "an extent of %" PRId64 " does not split into %d parts%s", extent, count,
                       given ? " of those sizes" : "");
    return nde_scope_is_ok(s);
}

static nde_array *run_split(const nde_node_call *call)
{
    enum { FEW = 16 };
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *first = NULL;
    const int32_t count = call->node->n_outputs;
    const int32_t axis = nde_operand_axis(call, nde_int_setting(call->node, "axis"), x->ndim);
    int64_t few[FEW], *sizes = count <= FEW ? few : nde_malloc((size_t)count * sizeof *sizes);
    if (!sizes)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory for %d sizes", count);
    if (axis >= 0 && find_sizes(call, x->shape[axis], sizes)) {
        first = nde_slice(s, x, axis, 0, sizes[0], 1);
        for (int64_t i = 1, at = sizes[0]; i < count; at += sizes[i++])
            call->outputs[i] = nde_slice(s, x, axis, at, at + sizes[i], 1);
    }
    if (sizes != few)
        nde_free(sizes);
    return first;
}

static const char *check_split(const nde_model_node *node)
{
    if (node->n_outputs == 0)
        return "no outputs";
    if (!nde_has_setting(node, "num_outputs"))
        return NULL;
    if (node->n_inputs > 1 && node->inputs[1])
        return "both sizes and num_outputs";
    return nde_int_setting(node, "num_outputs") == node->n_outputs ? NULL
                                                                   : "a num_outputs that differs from the outputs";
}

const nde_node_type nde_shapes_nodes[] = {
    {NDE_ARRAY_NODE("Shape", 1, 1, run_shape), .host_inputs = 1,
     NDE_SETTINGS(NDE_INT_SETTING("start", 0), NDE_INT_SETTING("end", INT64_MAX))},
    {NDE_ARRAY_NODE("Size", 1, 1, run_size), .host_inputs = 1},
    {NDE_ARRAY_NODE("Reshape", 2, 2, run_reshape), .host_inputs = 1 << 1,
     NDE_SETTINGS(NDE_INT_SETTING("allowzero", 0))},
    {NDE_ARRAY_NODE("Flatten", 1, 1, run_flatten), NDE_SETTINGS(NDE_INT_SETTING("axis", 1))},
    {NDE_ARRAY_NODE("Squeeze", 1, 1, run_squeeze), NDE_SETTINGS(NDE_OPTIONAL_SETTING("axes", INTS))},
    {NDE_ARRAY_NODE("Squeeze", 1, 2, run_squeeze), .since = 13, .host_inputs = 1 << 1},
    {NDE_ARRAY_NODE("Unsqueeze", 1, 1, run_unsqueeze), NDE_SETTINGS(NDE_REQUIRED_SETTING("axes", INTS))},
    {NDE_ARRAY_NODE("Unsqueeze", 2, 2, run_unsqueeze), .since = 13, .host_inputs = 1 << 1},
    {NDE_ARRAY_NODE("Transpose", 1, 1, run_transpose), NDE_SETTINGS(NDE_OPTIONAL_SETTING("perm", INTS))},
    {NDE_ARRAY_NODE("Expand", 2, 2, run_expand), .host_inputs = 1 << 1},
    {NDE_ARRAY_NODE("Slice", 1, 1, run_slice),
     NDE_SETTINGS(NDE_REQUIRED_SETTING("starts", INTS), NDE_REQUIRED_SETTING("ends", INTS),
                  NDE_OPTIONAL_SETTING("axes", INTS))},
    {NDE_ARRAY_NODE("Slice", 3, 5, run_slice), .since = 10, .host_inputs = 1 << 1 | 1 << 2 | 1 << 3 | 1 << 4},
    {NDE_ARRAY_NODE("Split", 1, 1, run_split), .most_outputs = NDE_ANY_NUMBER, .check = check_split,
     NDE_SETTINGS(NDE_INT_SETTING("axis", 0), NDE_OPTIONAL_SETTING("split", INTS))},
    {NDE_ARRAY_NODE("Split", 1, 2, run_split), .since = 13, .most_outputs = NDE_ANY_NUMBER, .check = check_split,
     .host_inputs = 1 << 1, NDE_SETTINGS(NDE_INT_SETTING("axis", 0), NDE_OPTIONAL_SETTING("num_outputs", INT))},
    {0}};
