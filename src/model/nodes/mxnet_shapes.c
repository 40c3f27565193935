/* MXNet's operators that move or pick elements, where their meaning depends on the shapes of a run. */
#include "model/nodes/mxnet.h"

#include <string.h>

/* Reshape's codes. Each takes its extents from the input's next axes, and a positive number passes over one. */
enum { KEEP = 0, INFER = -1, KEEP_REST = -2, MERGE_TWO = -3, SPLIT_IN_TWO = -4 };

typedef struct reshaping {
    const int64_t *from;
    int32_t n_from, n_taken, ndim;
    int64_t shape[NDE_MAX_NDIM];
    bool failed;
} reshaping;

static int64_t take_extent(reshaping *r)
{
    r->failed |= r->n_taken >= r->n_from;
    return r->failed ? 1 : r->from[r->n_taken++];
}

static void give_extent(reshaping *r, int64_t extent)
{
    r->failed |= r->ndim == NDE_MAX_NDIM || extent < INFER;
    if (!r->failed)
        r->shape[r->ndim++] = extent;
}

static void split_extent(reshaping *r, int64_t first, int64_t second)
{
    const int64_t whole = take_extent(r);
    first = first == INFER && second > 0 ? whole / second : first;
    second = second == INFER && first > 0 ? whole / first : second;
    r->failed |= first < 0 || second < 0 || nde_saturating_product(first, second) != whole;
    give_extent(r, first);
    give_extent(r, second);
}

static void follow_codes(reshaping *r, const int64_t *codes, int32_t count)
{
    for (int32_t i = 0; i < count && !r->failed; i++) {
        if (codes[i] == KEEP) {
            give_extent(r, take_extent(r));
        } else if (codes[i] == KEEP_REST) {
            while (r->n_taken < r->n_from && !r->failed)
                give_extent(r, take_extent(r));
        } else if (codes[i] == MERGE_TWO) {
            const int64_t first = take_extent(r);
            give_extent(r, nde_saturating_product(first, take_extent(r)));
        } else if (codes[i] == SPLIT_IN_TWO && i + 2 < count) {
            split_extent(r, codes[i + 1], codes[i + 2]);
            i += 2;
        } else {
            give_extent(r, codes[i]);
            r->n_taken++;
        }
    }
}

static const int64_t *in_order(const int64_t *items, int32_t count, bool reverse, int64_t *room)
{
    for (int32_t i = 0; reverse && i < count; i++)
        room[i] = items[count - 1 - i];
    return reverse ? room : items;
}

static nde_array *reshape(const nde_node_call *call)
{
    nde_array *x = call->inputs[0];
    const nde_integers codes = nde_ints_setting(call->node, "shape");
    const bool reverse = nde_int_setting(call->node, "reverse");
    int64_t from[NDE_MAX_NDIM], room[2 * NDE_MAX_NDIM];
    reshaping r = {in_order(x->shape, x->ndim, reverse, from), x->ndim, .failed = codes.count > 2 * NDE_MAX_NDIM};
    if (!r.failed)
        follow_codes(&r, in_order(codes.items, codes.count, reverse, room), codes.count);
    if (r.failed)
        return nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "the codes %s do not suit an input of shape %s",
                              NDE_LIST_TEXT(codes.items, codes.count), NDE_SHAPE_TEXT(x));
    return nde_reshape(call->scope, x, in_order(r.shape, r.ndim, reverse, room), r.ndim);
}

static nde_array *swap_axes(const nde_node_call *call)
{
    nde_array *x = call->inputs[0];
    const int32_t first = nde_mxnet_axis(call->scope, x, nde_int_setting(call->node, "dim1"));
    const int32_t second = nde_mxnet_axis(call->scope, x, nde_int_setting(call->node, "dim2"));
    int64_t axes[NDE_MAX_NDIM];
    for (int32_t axis = 0; axis < x->ndim; axis++)
        axes[axis] = axis == first ? second : axis == second ? first : axis;
    return nde_permute_dims(call->scope, x, axes, x->ndim);
}

static nde_array *squeeze(const nde_node_call *call)
{
    const nde_integers axes =
        nde_has_setting(call->node, "axis") ? nde_ints_setting(call->node, "axis") : (nde_integers){NDE_ALL_AXES};
    return nde_mxnet_with_an_axis(call->scope, nde_squeeze(call->scope, call->inputs[0], axes.items, axes.count));
}

static nde_array *stack(const nde_node_call *call)
{
    return nde_stack(call->scope, call->inputs, call->n_inputs, nde_int_setting(call->node, "axis"));
}

static nde_array *reverse(const nde_node_call *call)
{
    const nde_integers axes = nde_ints_setting(call->node, "axis");
    return nde_flip(call->scope, call->inputs[0], axes.items, axes.count);
}

static nde_array *tile(const nde_node_call *call)
{
    const nde_integers counts = nde_ints_setting(call->node, "reps");
    return nde_tile(call->scope, call->inputs[0], counts.items, counts.count);
}

static nde_array *repeat(const nde_node_call *call)
{
    return nde_repeat(call->scope, call->inputs[0], nde_int(call->scope, nde_int_setting(call->node, "repeats")),
                      nde_int_setting(call->node, "axis"));
}

static nde_array *slice_like(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const nde_array *like = call->inputs[1];
    const nde_integers axes = nde_ints_setting(call->node, "axes");
    for (int32_t i = 0; x && i < (axes.count ? axes.count : x->ndim); i++) {
        const int32_t axis = nde_mxnet_axis(s, x, axes.count ? axes.items[i] : i);
        if (axis < 0 || axis >= like->ndim || like->shape[axis] > x->shape[axis])
            return nde_scope_fail(s, NDE_ERROR_SHAPE, "shape %s cannot be cut like %s", NDE_SHAPE_TEXT(call->inputs[0]),
                                  NDE_SHAPE_TEXT(like));
        x = nde_slice(s, x, axis, 0, like->shape[axis], 1);
    }
    return x;
}

/* The first input, with new extents on some axes. One of 0 stays as it is. */
static nde_array *widen(const nde_node_call *call, const int64_t *axes, int32_t n_axes, nde_integers extents)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    if (n_axes != extents.count)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "there are %d extents for %d axes", extents.count, n_axes);
    int64_t shape[NDE_MAX_NDIM];
    for (int32_t axis = 0; axis < x->ndim; axis++)
        shape[axis] = x->shape[axis];
    for (int32_t i = 0; i < n_axes; i++) {
        const int32_t axis = nde_mxnet_axis(s, x, axes ? axes[i] : i);
        if (axis >= 0 && extents.items[i] != 0)
            shape[axis] = extents.items[i];
    }
    return nde_broadcast_to(s, x, shape, x->ndim);
}

static nde_array *broadcast_to(const nde_node_call *call)
{
    return widen(call, NULL, call->inputs[0]->ndim, nde_ints_setting(call->node, "shape"));
}

static nde_array *broadcast_axis(const nde_node_call *call)
{
    const nde_integers axes = nde_ints_setting(call->node, "axis");
    return widen(call, axes.items, axes.count, nde_ints_setting(call->node, "size"));
}

static nde_array *broadcast_like(const nde_node_call *call)
{
    const nde_array *like = call->inputs[1];
    const nde_integers own = nde_ints_setting(call->node, "lhs_axes"), its = nde_ints_setting(call->node, "rhs_axes");
    if (own.count == 0 && its.count == 0)
        return nde_broadcast_to(call->scope, call->inputs[0], like->shape, like->ndim);
    int64_t extents[NDE_MAX_NDIM];
    const int32_t count = (int32_t)nde_lesser(its.count, NDE_MAX_NDIM);
    for (int32_t i = 0; i < count; i++) {
        const int32_t axis = nde_mxnet_axis(call->scope, like, its.items[i]);
        extents[i] = axis < 0 ? 0 : like->shape[axis];
    }
    return widen(call, own.items, own.count, (nde_integers){extents, count});
}

/* The second input, which is usually floats, as positions on an axis of the first. */
static nde_array *positions_on(const nde_node_call *call, int32_t axis)
{
    if (axis < 0)
        return NULL;
    nde_scope *s = call->scope;
    nde_array *indices = nde_in_dtype(s, call->inputs[1], NDE_INT64);
    const int64_t extent = call->inputs[0]->shape[axis];
    return nde_setting_is(call->node, "mode", "wrap") ? nde_remainder(s, indices, nde_int(s, extent))
                                                      : nde_clip(s, indices, nde_int(s, 0), nde_int(s, extent - 1));
}

static nde_array *take(const nde_node_call *call)
{
    const int32_t axis = nde_mxnet_axis(call->scope, call->inputs[0], nde_int_setting(call->node, "axis"));
    return nde_take(call->scope, call->inputs[0], positions_on(call, axis), axis);
}

static nde_array *pick(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const int32_t axis = nde_mxnet_axis(s, x, nde_int_setting(call->node, "axis"));
    if (axis < 0)
        return NULL;
    int64_t shape[NDE_MAX_NDIM];
    memcpy(shape, x->shape, (size_t)x->ndim * sizeof *shape);
    shape[axis] = 1;
    nde_array *picked = nde_take_along_axis(s, x, nde_reshape(s, positions_on(call, axis), shape, x->ndim), axis);
    return nde_int_setting(call->node, "keepdims") ? picked
                                                   : nde_mxnet_with_an_axis(s, nde_squeeze(s, picked, NDE_AXES(axis)));
}

/* The other inputs are the values for on and off. An index out of range is off everywhere. */
static nde_array *one_hot(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *indices = nde_expand_dims(s, nde_in_dtype(s, call->inputs[0], NDE_INT64), NDE_AXES(-1));
    nde_array *classes = nde_arange(s, 0, nde_int_setting(call->node, "depth"), 1, NDE_INT64);
    return nde_where(s, nde_equal(s, indices, classes), call->inputs[1], call->inputs[2]);
}

#define OUT_OF_RANGE NDE_CHOICE_SETTING("mode", "clip", "clip wrap")

const nde_node_type nde_mxnet_shapes_nodes[] = {
    {NDE_MXNET_TYPE("Reshape", 1, 1, reshape),
     NDE_SETTINGS(NDE_REQUIRED_SETTING("shape", INTS), NDE_INT_SETTING("reverse", 0))},
    {NDE_MXNET_TYPE("SwapAxis", 1, 1, swap_axes), NDE_SETTINGS(NDE_INT_SETTING("dim1", 0), NDE_INT_SETTING("dim2", 0))},
    {NDE_MXNET_TYPE("squeeze", 1, 1, squeeze), NDE_SETTINGS(NDE_OPTIONAL_SETTING("axis", INTS))},
    {NDE_MXNET_TYPE("stack", 1, NDE_ANY_NUMBER, stack), NDE_SETTINGS(NDE_INT_SETTING("axis", 0))},
    {NDE_MXNET_TYPE("reverse", 1, 1, reverse), NDE_SETTINGS(NDE_REQUIRED_SETTING("axis", INTS))},
    {NDE_MXNET_TYPE("tile", 1, 1, tile), NDE_SETTINGS(NDE_REQUIRED_SETTING("reps", INTS))},
    {NDE_MXNET_TYPE("repeat", 1, 1, repeat),
     NDE_SETTINGS(NDE_REQUIRED_SETTING("repeats", INT), NDE_INT_SETTING("axis", NDE_NONE))},
    {NDE_MXNET_TYPE("slice_like", 2, 2, slice_like), NDE_SETTINGS(NDE_OPTIONAL_SETTING("axes", INTS))},
    {NDE_MXNET_TYPE("broadcast_to", 1, 1, broadcast_to), NDE_SETTINGS(NDE_REQUIRED_SETTING("shape", INTS))},
    {NDE_MXNET_TYPE("broadcast_axis", 1, 1, broadcast_axis),
     NDE_SETTINGS(NDE_OPTIONAL_SETTING("axis", INTS), NDE_OPTIONAL_SETTING("size", INTS))},
    {NDE_MXNET_TYPE("broadcast_like", 2, 2, broadcast_like),
     NDE_SETTINGS(NDE_OPTIONAL_SETTING("lhs_axes", INTS), NDE_OPTIONAL_SETTING("rhs_axes", INTS))},
    {NDE_MXNET_TYPE("take", 2, 2, take), NDE_SETTINGS(NDE_INT_SETTING("axis", 0), OUT_OF_RANGE)},
    {NDE_MXNET_TYPE("pick", 2, 2, pick),
     NDE_SETTINGS(NDE_INT_SETTING("axis", -1), NDE_INT_SETTING("keepdims", 0), OUT_OF_RANGE)},
    {NDE_MXNET_TYPE("one_hot", 3, 3, one_hot), NDE_SETTINGS(NDE_REQUIRED_SETTING("depth", INT))},
    {.name = NULL},
};
