/* Our operators that make arrays, and that move or pick elements. */
#include "model/export/recorded.h"

static nde_tensor *same(nde_lowering *l)
{
    return operand(l, 0);
}

static nde_tensor *squeeze(nde_lowering *l)
{
    int64_t axes[NDE_MAX_NDIM];
    nde_tensor *x = operand(l, 0);
    const nde_integers given = list_attribute(l, "axes");
    uint64_t mask = nde_lowered_axes(l, x, given);
    for (int32_t axis = 0; given.count < 0 && axis < x->ndim; axis++)
        mask &= ~((uint64_t)(x->shape[axis] != 1) << axis);
    const int32_t count = nde_list_axes(axes, mask, x->ndim);
    return x->ndim - count != result_of(l)->ndim ? NULL
           : count                               ? OP(l, "Squeeze", x, nde_lowered_integers(l, axes, count))
                                                 : x;
}

static nde_tensor *expand_dims(nde_lowering *l)
{
    const nde_integers axes = list_attribute(l, "axes");
    return axes.count ? OP(l, "Unsqueeze", operand(l, 0), nde_lowered_integers(l, axes.items, axes.count)) : same(l);
}

static nde_tensor *moveaxis(nde_lowering *l)
{
    nde_tensor *x = operand(l, 0);
    const nde_integers from = list_attribute(l, "source"), to = list_attribute(l, "destination");
    const uint64_t filled = nde_lowered_axes(l, x, to);
    int64_t order[NDE_MAX_NDIM], others[NDE_MAX_NDIM];
    nde_list_axes(others, ~nde_lowered_axes(l, x, from), x->ndim);
    for (int32_t axis = 0, n_taken = 0; axis < x->ndim; axis++)
        order[axis] = filled >> axis & 1 ? 0 : others[n_taken++];
    for (int32_t i = 0; i < to.count; i++)
        order[nde_lowered_axis(l, x, to.items[i])] = nde_lowered_axis(l, x, from.items[i]);
    return to.count ? NODE(l, "Transpose", OF(x), WITH(SOME_INTS("perm", order, x->ndim))) : x;
}

static nde_tensor *flip(nde_lowering *l)
{
    return nde_lowered_flip(l, operand(l, 0), nde_lowered_axes(l, l->in[0], list_attribute(l, "axes")));
}

static nde_tensor *stack(nde_lowering *l)
{
    return nde_lowered_stack(l, attribute(l, "axis").integer, result_of(l)->dtype);
}

static nde_tensor *tile(nde_lowering *l)
{
    return nde_lowered_tile(l, operand(l, 0), list_attribute(l, "repetitions"));
}

static nde_tensor *repeat(nde_lowering *l)
{
    return is_weak_scalar(l->in[1]) ? nde_lowered_repeat(l, operand(l, 0), (int64_t)nde_weak_value(l->in[1]->constant),
                                                         attribute(l, "axis").integer)
                                    : NULL;
}

static nde_tensor *triangle(nde_lowering *l)
{
    return NODE(l, "Trilu", OF(operand(l, 0), nde_lowered_integer(l, attribute(l, "k").integer)),
                WITH(AN_INT("upper", l->rule->target != NULL)));
}

static nde_tensor *pad(nde_lowering *l)
{
    static const char *const modes[] = {[NDE_PAD_CONSTANT] = "constant",
                                        [NDE_PAD_EDGE] = "edge",
                                        [NDE_PAD_REFLECT] = "reflect",
                                        [NDE_PAD_WRAP] = "wrap"};
    const char *mode = modes[attribute(l, "mode").integer];
    const nde_integers given = list_attribute(l, "widths");
    const int32_t ndim = l->in[0]->ndim;
    int64_t widths[2 * NDE_MAX_NDIM];
    for (int32_t i = 0; i < 2 * ndim && given.count > 0; i++)
        widths[i] = given.items[given.count == 1 ? 0 : given.count == ndim ? i % ndim : 2 * (i % ndim) + i / ndim];
    return !mode ? NULL
           : ndim == 0 || given.count <= 0
               ? same(l)
               : NODE(l, "Pad", OF(operand(l, 0), nde_lowered_integers(l, widths, 2 * ndim), operand(l, 1)),
                      WITH(A_STRING("mode", mode)));
}

/* ---- Shapes that a run decides ---- */

static nde_tensor *broadcast_to(nde_lowering *l)
{
    const nde_integers given = list_attribute(l, "shape");
    int64_t shape[NDE_MAX_NDIM];
    for (int32_t axis = 0; axis < given.count; axis++)
        shape[axis] = given.items[axis] == NDE_OPEN ? 1 : given.items[axis];
    return OP(l, "Expand", operand(l, 0), nde_lowered_integers(l, shape, given.count));
}

static nde_tensor *shape_of(nde_lowering *l, nde_tensor *x)
{
    return OP(l, "Shape", nde_lowered_cast(l, x, x->dtype));
}

static nde_tensor *broadcast_like(nde_lowering *l)
{
    return OP(l, "Expand", operand(l, 0), shape_of(l, l->in[1]));
}

static nde_tensor *reshape_like(nde_lowering *l)
{
    return NODE(l, "Reshape", OF(operand(l, 0), shape_of(l, l->in[1])), WITH(AN_INT("allowzero", 1)));
}

static nde_tensor *filled_like(nde_lowering *l)
{
    nde_tensor *value = l->node->n_inputs > 1 ? operand(l, 1) : NUMBER(l, l->rule->target != NULL, result_of(l));
    return OP(l, "Expand", value, shape_of(l, l->in[0]));
}

static nde_tensor *as_vector(nde_lowering *l, nde_tensor *number)
{
    return OP(l, "Reshape", as_indices(l, number), INTS(l, 1));
}

static nde_tensor *to_extents(nde_lowering *l)
{
    nde_tensor *extents[NDE_MAX_NDIM];
    for (int32_t i = 1; i < l->node->n_inputs; i++)
        extents[i - 1] = as_vector(l, l->in[i]);
    return nde_lowered_to_extents(l, l->rule->target, operand(l, 0), extents, l->node->n_inputs - 1);
}

static nde_tensor *dynamic_arange(nde_lowering *l)
{
    const nde_dtype dtype = nde_is_float(result_of(l)->dtype) ? NDE_FLOAT64 : NDE_INT64;
    return OP(l, "Range", nde_lowered_cast(l, l->in[0], dtype), nde_lowered_cast(l, l->in[1], dtype),
              nde_lowered_cast(l, l->in[2], dtype));
}

static bool is_left_out(const nde_tensor *bound)
{
    return is_weak_scalar(bound) && nde_weak_value(bound->constant) == (double)NDE_NONE;
}

/* What a bound that is left out stands for depends on the step's sign. */
static nde_tensor *dynamic_slice(nde_lowering *l)
{
    nde_tensor *step = is_left_out(l->in[3]) ? INTS(l, 1) : as_vector(l, l->in[3]), *bounds[2];
    for (int i = 0; i < 2; i++)
        bounds[i] = is_left_out(l->in[1 + i]) ? OP(l, "Where", OP(l, "Less", step, INTS(l, 0)),
                                                   INTS(l, i ? -INT64_MAX : -1), INTS(l, i ? INT64_MAX : 0))
                                              : as_vector(l, l->in[1 + i]);
    return OP(l, "Slice", operand(l, 0), bounds[0], bounds[1], INTS(l, attribute(l, "axis").integer), step);
}

/* ---- Indexing ---- */

static nde_tensor *slice(nde_lowering *l)
{
    return nde_lowered_slice(l, operand(l, 0), attribute(l, "axis").integer, attribute(l, "start").integer,
                             attribute(l, "stop").integer, attribute(l, "step").integer);
}

static nde_tensor *gather(nde_lowering *l, nde_tensor *x, nde_tensor *indices, int64_t axis)
{
    return NODE(l, "Gather", OF(x, as_indices(l, indices)), WITH(AN_INT("axis", axis)));
}

static nde_tensor *take(nde_lowering *l)
{
    const int64_t axis = attribute(l, "axis").integer;
    return axis == NDE_NONE ? NULL : gather(l, operand(l, 0), l->in[1], axis);
}

/* ONNX's does not broadcast. */
static nde_tensor *take_along_axis(nde_lowering *l)
{
    const int32_t axis = nde_lowered_axis(l, l->in[0], attribute(l, "axis").integer);
    nde_tensor *both[] = {operand(l, 0), as_indices(l, l->in[1])}, *extents[NDE_MAX_NDIM];
    for (int side = 0; side < 2; side++) {
        for (int32_t i = 0; i < l->in[0]->ndim; i++)
            extents[i] = i == axis ? INTS(l, 1) : nde_lowered_extent(l, both[!side], i);
        both[side] = nde_lowered_to_extents(l, "Expand", both[side], extents, l->in[0]->ndim);
    }
    return NODE(l, "GatherElements", OF(both[0], both[1]), WITH(AN_INT("axis", axis)));
}

/* With at most one array, which is no mask, and beside which there is no integer. */
static nde_tensor *getitem(nde_lowering *l)
{
    enum { KIND, START, STOP, STEP, ITEM_WORDS };
    const nde_integers words = list_attribute(l, "index");
    const bool has_array = l->node->n_inputs > 1;
    if (l->node->n_inputs > 2 || (has_array && l->in[1]->dtype == NDE_BOOL))
        return NULL;
    nde_tensor *x = operand(l, 0);
    int32_t n_unnamed = x->ndim;
    for (int32_t i = 0; i < words.count; i += ITEM_WORDS) {
        n_unnamed -= words.items[i] != NDE_INDEX_NEW_AXIS && words.items[i] != NDE_INDEX_ELLIPSIS;
        if (has_array && words.items[i] == NDE_INDEX_INTEGER)
            return NULL;
    }
    for (int32_t i = 0, axis = 0; i < words.count; i += ITEM_WORDS) {
        const int64_t *item = words.items + i;
        if (item[KIND] == NDE_INDEX_INTEGER) {
            x = gather(l, x, nde_lowered_integer(l, item[START]), axis);
        } else if (item[KIND] == NDE_INDEX_SLICE) {
            x = nde_lowered_slice(l, x, axis++, item[START], item[STOP], item[STEP]);
        } else if (item[KIND] == NDE_INDEX_NEW_AXIS) {
            x = OP(l, "Unsqueeze", x, INTS(l, axis));
            axis++;
        } else if (item[KIND] == NDE_INDEX_ELLIPSIS) {
            axis += n_unnamed;
        } else {
            x = gather(l, x, l->in[1], axis);
            axis += l->in[1]->ndim;
        }
    }
    return x;
}

static nde_tensor *top_k(nde_lowering *l)
{
    nde_tensor *outputs[] = {nde_lowered_tensor(l, NULL), l->later[1] = nde_lowered_tensor(l, NULL)};
    outputs[1]->dtype = NDE_INT64;
    return NODE(l, "TopK", OF(operand(l, 0), INTS(l, attribute(l, "k").integer)), .outputs = outputs, .n_outputs = 2,
                WITH(AN_INT("axis", attribute(l, "axis").integer), AN_INT("largest", attribute(l, "largest").integer)));
}

const nde_lowering_rule nde_operator_shape_lowerings[] = {
    {"copy", same, NULL},
    {"astype", same, NULL},
    {"positive", same, NULL},
    {"as_read_only", same, NULL},
    {"stop_gradient", same, NULL},
    {"to_device", same, NULL},
    {"to_device_like", same, NULL},
    {"squeeze", squeeze, NULL},
    {"expand_dims", expand_dims, NULL},
    {"moveaxis", moveaxis, NULL},
    {"flip", flip, NULL},
    {"stack", stack, NULL},
    {"tile", tile, NULL},
    {"repeat", repeat, NULL},
    {"tril", triangle, NULL},
    {"triu", triangle, "upper"},
    {"pad", pad, NULL},
    {"broadcast_to", broadcast_to, NULL},
    {"broadcast_like", broadcast_like, NULL},
    {"reshape_like", reshape_like, NULL},
    {"zeros_like", filled_like, NULL},
    {"empty_like", filled_like, NULL},
    {"ones_like", filled_like, "ones"},
    {"full_like", filled_like, NULL},
    {"dynamic_reshape", to_extents, "Reshape"},
    {"dynamic_broadcast_to", to_extents, "Expand"},
    {"dynamic_full", to_extents, "Expand"},
    {"dynamic_arange", dynamic_arange, NULL},
    {"dynamic_slice", dynamic_slice, NULL},
    {"slice", slice, NULL},
    {"take", take, NULL},
    {"take_along_axis", take_along_axis, NULL},
    {"getitem", getitem, NULL},
    {"top_k", top_k, NULL},
    {0},
};
