/* The nodes of model/nodes/mxnet_shapes.c, where their meaning is explained. */
#include "model/export/lowering.h"

enum { KEEP = 0, INFER = -1, KEEP_REST = -2, MERGE_TWO = -3, SPLIT_IN_TWO = -4 };

typedef struct reshaping {
    nde_lowering *lowering;
    bool reverse;
    int32_t n_taken, ndim;
    nde_tensor *extents[3 * NDE_MAX_NDIM];
} reshaping;

static nde_tensor *take_extent(reshaping *r)
{
    const int32_t position = r->n_taken++;
    return nde_lowered_extent(r->lowering, r->lowering->in[0], r->reverse ? -1 - position : position);
}

static void follow_codes(reshaping *r, const int64_t *codes, int32_t count)
{
    nde_lowering *l = r->lowering;
    for (int32_t i = 0; i < count && r->ndim <= NDE_MAX_NDIM; i++) {
        if (codes[i] == KEEP) {
            r->extents[r->ndim++] = take_extent(r);
        } else if (codes[i] == KEEP_REST) {
            while (r->n_taken < l->in[0]->ndim)
                r->extents[r->ndim++] = take_extent(r);
        } else if (codes[i] == MERGE_TWO) {
            nde_tensor *first = take_extent(r);
            r->extents[r->ndim++] = OP(l, "Mul", first, take_extent(r));
        } else if (codes[i] == SPLIT_IN_TWO && i + 2 < count) {
            nde_tensor *whole = take_extent(r), *parts[] = {INTS(l, codes[i + 1]), INTS(l, codes[i + 2])};
            for (int k = 0; k < 2; k++)
                r->extents[r->ndim++] = codes[++i] == INFER ? OP(l, "Div", whole, parts[!k]) : parts[k];
        } else {
            r->extents[r->ndim++] = INTS(l, codes[i]);
            r->n_taken++;
        }
    }
}

static nde_tensor *reshape(nde_lowering *l)
{
    const nde_integers given = nde_ints_setting(l->node, "shape");
    reshaping r = {l, nde_int_setting(l->node, "reverse"), .ndim = 0};
    int64_t codes[2 * NDE_MAX_NDIM];
    if (given.count > 2 * NDE_MAX_NDIM)
        return NULL;
    for (int32_t i = 0; i < given.count; i++)
        codes[i] = given.items[r.reverse ? given.count - 1 - i : i];
    follow_codes(&r, codes, given.count);
    if (r.ndim > NDE_MAX_NDIM)
        return NULL;
    nde_tensor *extents[NDE_MAX_NDIM];
    for (int32_t i = 0; i < r.ndim; i++)
        extents[i] = r.extents[r.reverse ? r.ndim - 1 - i : i];
    return nde_lowered_to_extents(l, "Reshape", l->in[0], extents, r.ndim);
}

static nde_tensor *swap_axes(nde_lowering *l)
{
    return nde_lowered_swap(l, l->in[0], nde_int_setting(l->node, "dim1"), nde_int_setting(l->node, "dim2"));
}

/* Without axes, the result's rank depends on the extents, and only a run can tell it. */
static nde_tensor *squeeze(nde_lowering *l)
{
    const nde_integers axes = nde_ints_setting(l->node, "axis");
    const int32_t seen_rank = l->node->outputs[0]->ndim;
    if (!nde_has_setting(l->node, "axis"))
        return seen_rank < 0    ? NULL
               : seen_rank == 1 ? OP(l, "Reshape", l->in[0], INTS(l, -1))
                                : OP(l, "Squeeze", l->in[0]);
    nde_tensor *y = axes.count ? OP(l, "Squeeze", l->in[0], nde_lowered_integers(l, axes.items, axes.count)) : l->in[0];
    return nde_lowered_unsqueeze(l, y, y->ndim == 0, 0);
}

static nde_tensor *stack(nde_lowering *l)
{
    return nde_lowered_stack(l, nde_int_setting(l->node, "axis"), l->in[0]->dtype);
}

static nde_tensor *reverse(nde_lowering *l)
{
    return nde_lowered_flip(l, l->in[0], nde_lowered_axes(l, l->in[0], nde_ints_setting(l->node, "axis")));
}

static nde_tensor *tile(nde_lowering *l)
{
    return nde_lowered_tile(l, l->in[0], nde_ints_setting(l->node, "reps"));
}

static nde_tensor *repeat(nde_lowering *l)
{
    return nde_lowered_repeat(l, l->in[0], nde_int_setting(l->node, "repeats"), nde_int_setting(l->node, "axis"));
}

static nde_tensor *slice_like(nde_lowering *l)
{
    nde_tensor *x = l->in[0];
    const nde_integers given = nde_ints_setting(l->node, "axes");
    const uint64_t axes = given.count ? nde_lowered_axes(l, x, given) : UINT64_MAX;
    for (int32_t axis = 0; axis < x->ndim; axis++)
        if (axes >> axis & 1)
            x = OP(l, "Slice", x, INTS(l, 0), nde_lowered_extent(l, l->in[1], axis), INTS(l, axis));
    return x;
}

/* The extents are numbers, or with `like` its axes. An extent of 1 leaves an axis as it is. */
static nde_tensor *widen(nde_lowering *l, nde_integers axes, nde_integers extents, nde_tensor *like)
{
    nde_tensor *x = l->in[0], *all[NDE_MAX_NDIM + 1];
    if (axes.count != extents.count)
        return NULL;
    for (int32_t axis = 0; axis < x->ndim; axis++)
        all[axis] = INTS(l, 1);
    for (int32_t i = 0; i < axes.count; i++)
        all[nde_lowered_axis(l, x, axes.items ? axes.items[i] : i)] =
            like ? nde_lowered_extent(l, like, extents.items[i]) : INTS(l, nde_larger(extents.items[i], 1));
    return nde_lowered_to_extents(l, "Expand", x, all, x->ndim);
}

static nde_tensor *broadcast_to(nde_lowering *l)
{
    const nde_integers shape = nde_ints_setting(l->node, "shape");
    return widen(l, (nde_integers){NULL, shape.count}, shape, NULL);
}

static nde_tensor *broadcast_axis(nde_lowering *l)
{
    return widen(l, nde_ints_setting(l->node, "axis"), nde_ints_setting(l->node, "size"), NULL);
}

static nde_tensor *broadcast_like(nde_lowering *l)
{
    const nde_integers own = nde_ints_setting(l->node, "lhs_axes"), its = nde_ints_setting(l->node, "rhs_axes");
    return own.count || its.count ? widen(l, own, its, l->in[1]) : OP(l, "Expand", l->in[0], OP(l, "Shape", l->in[1]));
}

static nde_tensor *positions_on(nde_lowering *l, int32_t axis)
{
    nde_tensor *indices = nde_lowered_cast(l, l->in[1], NDE_INT64);
    nde_tensor *extent = OP(l, "Squeeze", nde_lowered_extent(l, l->in[0], axis), INTS(l, 0));
    return nde_setting_is(l->node, "mode", "wrap")
               ? OP(l, "Mod", indices, extent)
               : OP(l, "Clip", indices, nde_lowered_integer(l, 0), OP(l, "Sub", extent, nde_lowered_integer(l, 1)));
}

static nde_tensor *take(nde_lowering *l)
{
    const int32_t axis = nde_lowered_axis(l, l->in[0], nde_int_setting(l->node, "axis"));
    return NODE(l, "Gather", OF(l->in[0], positions_on(l, axis)), WITH(AN_INT("axis", axis)));
}

static nde_tensor *pick(nde_lowering *l)
{
    nde_tensor *x = l->in[0], *extents[NDE_MAX_NDIM];
    const int32_t axis = nde_lowered_axis(l, x, nde_int_setting(l->node, "axis"));
    for (int32_t i = 0; i < x->ndim; i++)
        extents[i] = i == axis ? INTS(l, 1) : nde_lowered_extent(l, x, i);
    nde_tensor *indices = nde_lowered_to_extents(l, "Reshape", positions_on(l, axis), extents, x->ndim);
    nde_tensor *y = NODE(l, "GatherElements", OF(x, indices), WITH(AN_INT("axis", axis)));
    return nde_int_setting(l->node, "keepdims") || x->ndim == 1 ? y : OP(l, "Squeeze", y, INTS(l, axis));
}

static nde_tensor *one_hot(nde_lowering *l)
{
    nde_tensor *indices = nde_lowered_unsqueeze(l, nde_lowered_cast(l, l->in[0], NDE_INT64), 0, 1);
    nde_tensor *classes = OP(l, "Range", nde_lowered_integer(l, 0),
                             nde_lowered_integer(l, nde_int_setting(l->node, "depth")), nde_lowered_integer(l, 1));
    return OP(l, "Where", OP(l, "Equal", indices, classes), l->in[1], l->in[2]);
}

const nde_lowering_rule nde_mxnet_shape_lowerings[] = {
    {"Reshape", reshape, NULL},
    {"SwapAxis", swap_axes, NULL},
    {"squeeze", squeeze, NULL},
    {"stack", stack, NULL},
    {"reverse", reverse, NULL},
    {"tile", tile, NULL},
    {"repeat", repeat, NULL},
    {"slice_like", slice_like, NULL},
    {"broadcast_to", broadcast_to, NULL},
    {"broadcast_axis", broadcast_axis, NULL},
    {"broadcast_like", broadcast_like, NULL},
    {"take", take, NULL},
    {"pick", pick, NULL},
    {"one_hot", one_hot, NULL},
    {0},
};
