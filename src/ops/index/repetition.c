/* Repeated and rotated copies. */
#include "ndarray/exec/copy.h"
#include "ops/core/families.h"
#include "ops/core/shapes.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

typedef struct tile_attributes {
    const int64_t *repetitions;
    int32_t count;
} tile_attributes;

typedef struct roll_attributes {
    const int64_t *shifts;
    int32_t n_shifts;
    const int64_t *axes;
    int32_t n_axes;
} roll_attributes;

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
    const tile_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0];
    const int64_t *times = given->repetitions;
    const int32_t count = given->count;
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
    const tile_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0];
    repeating view = {0};
    for (int32_t back = call->ndim; back >= 1; back--) {
        add_axis(&view, from_end(given->repetitions, given->count, back), 0);
        add_axis(&view, from_end(x->shape, x->ndim, back), from_end(x->strides, x->ndim, back));
    }
    return copy_repeating(call, x, &view);
}

static const nde_op tile_op = {
    NDE_OPERATOR("tile", 1, "x", "x as a whole, repeated along each axis."),
    NDE_TAKES(tile_attributes, NDE_REQUIRED(tile_attributes, repetitions, "repetitions", INTS)), .infer = infer_tile,
    .run = run_tile, .takes_complex = true};

nde_array *nde_tile(nde_scope *s, nde_array *x, const int64_t *repetitions, int32_t count)
{
    return nde_apply(s, &tile_op, &x, &(tile_attributes){.repetitions = repetitions, .count = count});
}

/* ---- repeat ---- */

static bool refuse_count(const nde_application *call, int64_t count)
{
    return nde_refuse(call, NDE_ERROR_ARGUMENT, "a count of %" PRId64 " is negative or too large", count);
}

static bool infer_repeat(nde_application *call)
{
    const nde_axis_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0], *repeats = call->inputs[1];
    call->axis = 0;
    call->dtype = x->dtype;
    nde_set_shape(call, &x->size, 1);
    if (given->axis != NDE_NONE && !nde_infer_along_axis(call))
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
    const nde_axis_attributes *given = call->attributes;
    const bool flattens = given->axis == NDE_NONE;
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
                                 NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, NDE_NONE)),
                                 .takes_weak = true,
                                 .infer = infer_repeat,
                                 .run = run_repeat,
                                 .takes_complex = true};

nde_array *nde_repeat(nde_scope *s, nde_array *x, nde_array *repeats, int64_t axis)
{
    return nde_apply(s, &repeat_op, (nde_array *[]){x, repeats}, &(nde_axis_attributes){.axis = axis});
}

/* ---- roll ---- */

static bool infer_roll(nde_application *call)
{
    const roll_attributes *given = call->attributes;
    const int32_t n_axes = given->n_axes == -1 ? 1 : given->n_axes;
    nde_infer_same(call);
    if (!nde_check_list(call->scope, call->op->name, "shifts", given->shifts, given->n_shifts) ||
        (given->n_axes != -1 && !nde_check_list(call->scope, call->op->name, "axes", given->axes, given->n_axes)))
        return false;
    if (given->n_shifts != 1 && given->n_shifts != n_axes)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "there are %d shifts for %d axes", given->n_shifts, n_axes);
    for (int32_t i = 0; i < given->n_axes; i++)
        if (!nde_resolve_axis(call, given->axes[i], call->ndim, &call->axis))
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
    const roll_attributes *given = call->attributes;
    nde_array *x = call->inputs[0];
    if (given->n_axes == -1)
        return nde_reshape(s, roll_axis(s, nde_reshape(s, x, NDE_SHAPE(-1)), 0, given->shifts[0]), call->shape,
                           call->ndim);
    for (int32_t i = 0; i < given->n_axes; i++)
        x = roll_axis(s, x, given->axes[i], given->shifts[given->n_shifts == 1 ? 0 : i]);
    return given->n_axes ? x : nde_copy(s, x);
}

static const nde_op roll_op = {
    NDE_OPERATOR("roll", 1, "x", "A copy with the elements moved round along some axes."),
    NDE_TAKES(roll_attributes, NDE_REQUIRED(roll_attributes, shifts, "shifts", INTS), NDE_AXES_OR_ALL(roll_attributes)),
    .infer = infer_roll, .run = run_roll, .takes_complex = true};

nde_array *nde_roll(nde_scope *s, nde_array *x, const int64_t *shifts, int32_t n_shifts, const int64_t *axes,
                    int32_t n_axes)
{
    return nde_apply(s, &roll_op, &x,
                     &(roll_attributes){.axes = axes, .n_axes = n_axes, .shifts = shifts, .n_shifts = n_shifts});
}

const nde_op *const nde_repetition_ops[] = {&tile_op, &repeat_op, &roll_op, NULL};
