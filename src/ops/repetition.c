/* Repeated and rotated copies. */
#include "ndarray/exec/copy.h"
#include "ops/adjoints.h"
#include "ops/families.h"
#include "ops/shapes.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

/* The axes of a view in which some have stride 0, so that copying it repeats the elements. */
typedef struct repeating {
    int32_t ndim;
    int64_t shape[2 * NDE_MAX_NDIM], strides[2 * NDE_MAX_NDIM];
} repeating;

static void add_axis(repeating *view, int64_t extent, int64_t stride)
{
    view->shape[view->ndim] = extent;
    view->strides[view->ndim] = stride;
    view->ndim += extent != 1;
}

static nde_array *copy_repeating(const nde_application *call, const nde_array *x, const repeating *view)
{
    nde_scope *s = call->scope;
    int64_t size = nde_check_shape(s, call->op->name, call->shape, call->ndim, call->dtype);
    if (size <= 0)
        return nde_constant_result(call, 0);
    if (!nde_check_rank(call, view->ndim) || !nde_check_storable(call))
        return NULL;
    nde_array *copy = nde_copy(s, nde_strided(call, x, view->shape, view->strides, view->ndim));
    return nde_reshape(s, copy, call->shape, call->ndim);
}

/* ---- tile ---- */

/* Counted from the last axis, and 1 beyond the first. */
static int64_t from_end(const int64_t *items, int32_t count, int32_t back)
{
    return back <= count ? items[count - back] : 1;
}

static bool infer_tile(nde_application *call)
{
    const nde_array *x = call->inputs[0];
    const int64_t *times = call->attributes->list;
    const int32_t count = call->attributes->count;
    if (!nde_check_list(call->scope, call->op->name, "repetitions", times, count))
        return false;
    call->dtype = x->dtype;
    call->ndim = (int32_t)nde_larger(x->ndim, count);
    for (int32_t back = 1; back <= call->ndim; back++) {
        if (from_end(times, count, back) < 0)
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "repetitions %s have a negative one",
                              NDE_LIST_TEXT(times, count));
        call->shape[call->ndim - back] =
            nde_extent_product(from_end(times, count, back), from_end(x->shape, x->ndim, back));
    }
    return true;
}

static nde_array *run_tile(const nde_application *call)
{
    const nde_array *x = call->inputs[0];
    repeating view = {0};
    for (int32_t back = call->ndim; back >= 1; back--) {
        add_axis(&view, from_end(call->attributes->list, call->attributes->count, back), 0);
        add_axis(&view, from_end(x->shape, x->ndim, back), from_end(x->strides, x->ndim, back));
    }
    return copy_repeating(call, x, &view);
}

static const nde_op tile_op = {NDE_OPERATOR("tile", 1, "x", "x as a whole, repeated along each axis."),
                               NDE_TAKES(NDE_REQUIRED("repetitions", INTS, list)),
                               .infer = infer_tile,
                               .run = run_tile,
                               .gradient = nde_movement_gradient,
                               .flow = NDE_FLOW_LINEAR};

nde_array *nde_tile(nde_scope *s, nde_array *x, const int64_t *repetitions, int32_t count)
{
    return nde_apply(s, &tile_op, &x, &(nde_attributes){.list = repetitions, .count = count});
}

/* ---- repeat ---- */

static bool refuse_count(const nde_application *call, int64_t count)
{
    return nde_refuse(call, NDE_ERROR_ARGUMENT, "a count of %" PRId64 " is negative or too large", count);
}

static bool infer_repeat(nde_application *call)
{
    const nde_array *x = call->inputs[0], *repeats = call->inputs[1];
    call->axis = 0;
    call->dtype = x->dtype;
    nde_set_shape(call, &x->size, 1);
    if (call->attributes->axis != NDE_NONE && !nde_infer_along_axis(call))
        return false;
    int64_t *extent = &call->shape[call->axis];
    if (!nde_check_integers(call, repeats, "repeats"))
        return false;
    if (repeats->ndim > 1 || (repeats->size != 1 && !nde_extents_agree(repeats->size, *extent)))
        return nde_refuse(call, NDE_ERROR_SHAPE, "repeats of shape %s do not suit axis %d of shape %s",
                          NDE_SHAPE_TEXT(repeats), call->axis, NDE_SHAPE_TEXT(call));
    if (nde_is_weak(repeats) && repeats->value.int64 < 0)
        return refuse_count(call, repeats->value.int64);
    *extent = nde_extent_product(*extent, nde_is_weak(repeats) ? repeats->value.int64 : NDE_OPEN);
    return true;
}

static nde_array *repeat_unevenly(const nde_application *call, nde_array *x)
{
    nde_scope *s = call->scope;
    const int64_t extent = x->shape[call->axis];
    nde_array *counts = nde_broadcast_to(s, nde_in_dtype(s, call->inputs[1], NDE_INT64), &extent, 1);
    nde_array *ends = nde_cumulative_sum(s, counts, 0, false);
    /* A sum that overflows turns negative on its way. */
    nde_array *least = nde_min(s, nde_minimum(s, counts, ends), NDE_ALL_AXES, false);
    int64_t lowest, total;
    if (NDE_READ(s, least, &lowest, 1) != NDE_OK ||
        NDE_READ(s, nde_slice(s, ends, 0, -1, NDE_NONE, 1), &total, 1) != NDE_OK ||
        (lowest < 0 && !refuse_count(call, lowest)))
        return NULL;
    return nde_take(s, x, nde_searchsorted(s, ends, nde_arange(s, 0, total, 1, NDE_INT64), true), call->axis);
}

static nde_array *run_repeat(const nde_application *call)
{
    const bool flattens = call->attributes->axis == NDE_NONE;
    nde_array *x = flattens ? nde_reshape(call->scope, call->inputs[0], NDE_SHAPE(-1)) : call->inputs[0];
    if (!x)
        return NULL;
    if (call->shape[call->axis] == NDE_OPEN)
        return repeat_unevenly(call, x);
    repeating view = {0};
    for (int32_t axis = 0; axis < x->ndim; axis++) {
        add_axis(&view, x->shape[axis], x->strides[axis]);
        if (axis == call->axis)
            add_axis(&view, call->inputs[1]->value.int64, 0);
    }
    return copy_repeating(call, x, &view);
}

static const nde_op repeat_op = {NDE_OPERATOR("repeat", 2, "x, repeats", "Each slice along an axis, repeated."),
                                 NDE_TAKES(NDE_AN_AXIS(NDE_NONE)),
                                 .takes_weak = true,
                                 .infer = infer_repeat,
                                 .run = run_repeat,
                                 .gradient = nde_movement_gradient,
                                 .flow = NDE_FLOW_SELECTIVE};

nde_array *nde_repeat(nde_scope *s, nde_array *x, nde_array *repeats, int64_t axis)
{
    return nde_apply(s, &repeat_op, (nde_array *[]){x, repeats}, &(nde_attributes){.axis = axis});
}

/* ---- roll ---- */

static bool infer_roll(nde_application *call)
{
    const nde_attributes *given = call->attributes;
    const int32_t n_axes = given->count == -1 ? 1 : given->count;
    nde_infer_same(call);
    if (!nde_check_list(call->scope, call->op->name, "shifts", given->other_list, given->other_count) ||
        (given->count != -1 && !nde_check_list(call->scope, call->op->name, "axes", given->list, given->count)))
        return false;
    if (given->other_count != 1 && given->other_count != n_axes)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "there are %d shifts for %d axes", given->other_count, n_axes);
    for (int32_t i = 0; i < given->count; i++)
        if (!nde_resolve_axis(call, given->list[i], call->ndim, &call->axis))
            return false;
    return true;
}

static nde_array *roll_axis(nde_scope *s, nde_array *x, int64_t axis, int64_t shift)
{
    if (!x || x->size == 0)
        return nde_copy(s, x);
    int64_t split = -(shift % x->shape[(axis + x->ndim) % x->ndim]);
    return nde_concat(s, (nde_array *[]){nde_slice(s, x, axis, split, NDE_NONE, 1), nde_slice(s, x, axis, 0, split, 1)},
                      2, axis);
}

static nde_array *run_roll(const nde_application *call)
{
    nde_scope *s = call->scope;
    const nde_attributes *given = call->attributes;
    nde_array *x = call->inputs[0];
    if (given->count == -1)
        return nde_reshape(s, roll_axis(s, nde_reshape(s, x, NDE_SHAPE(-1)), 0, given->other_list[0]), call->shape,
                           call->ndim);
    for (int32_t i = 0; i < given->count; i++)
        x = roll_axis(s, x, given->list[i], given->other_list[given->other_count == 1 ? 0 : i]);
    return given->count ? x : nde_copy(s, x);
}

/* Rolling a reversed array moves its elements the other way. */
static nde_array *roll_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *reversed = nde_flip(s, b->upstream, NDE_ALL_AXES);
    return nde_flip(s, nde_apply(s, b->call->op, &reversed, b->call->attributes), NDE_ALL_AXES);
}

static const nde_op roll_op = {NDE_OPERATOR("roll", 1, "x", "A copy with the elements moved round along some axes."),
                               NDE_TAKES(NDE_REQUIRED("shifts", INTS, other_list), NDE_AXES_OR_ALL),
                               .infer = infer_roll,
                               .run = run_roll,
                               .gradient = roll_gradient,
                               .flow = NDE_FLOW_LINEAR};

nde_array *nde_roll(nde_scope *s, nde_array *x, const int64_t *shifts, int32_t n_shifts, const int64_t *axes,
                    int32_t n_axes)
{
    return nde_apply(s, &roll_op, &x,
                     &(nde_attributes){.list = axes, .count = n_axes, .other_list = shifts, .other_count = n_shifts});
}

const nde_op *const nde_repetition_ops[] = {&tile_op, &repeat_op, &roll_op, NULL};
