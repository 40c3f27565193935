/* NumPy's pad: a crop, and then a constant around what is left, or a gather on each axis. A kernel
 * does either in one pass. */
#include "backend/primitives/pad.h"
#include "ops/core/families.h"
#include "ops/core/parts.h"
#include "ops/index/adjoints.h"
#include "ops/nn/images.h"
#include "ops/nn/taps.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

const nde_primitive nde_pad_primitive = {.name = "pad", .cpu = nde_cpu_pad, .element_cost = 1};

typedef struct pad_attributes {
    nde_integers widths;
    int64_t mode;
} pad_attributes;

#define TAKES_WIDTHS                                                                                                   \
    NDE_TAKES(pad_attributes, NDE_REQUIRED(pad_attributes, widths, "widths", INTS),                                    \
              NDE_OPTIONAL(pad_attributes, mode, "mode", INT, .integer = NDE_PAD_CONSTANT))

/* So that no sum of two and an extent that fits in memory can overflow. */
static const int64_t WIDEST = INT64_C(1) << 60;

typedef struct padded_axis {
    int64_t cut_before, cut_after, before, after;
    int64_t kept; /* after the crop; it may be open */
    int64_t mode;
} padded_axis;

static padded_axis padding_on(const nde_application *call, int32_t axis)
{
    const pad_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0];
    const int64_t sides = given->widths.count == 2 * x->ndim ? 2 : 1;
    const int64_t *widths = given->widths.items + (given->widths.count == 1 ? 0 : axis * sides);
    const int64_t before = widths[0], after = widths[sides - 1];
    padded_axis padding = {nde_larger(-before, 0), nde_larger(-after, 0), nde_larger(before, 0),
                           nde_larger(after, 0),   x->shape[axis],        given->mode};
    if (padding.kept != NDE_OPEN)
        padding.kept -= padding.cut_before + padding.cut_after;
    return padding;
}

static bool check_settings(const nde_application *call)
{
    const pad_attributes *given = call->attributes;
    const int32_t count = given->widths.count, ndim = call->inputs[0]->ndim;
    if (given->mode < NDE_PAD_CONSTANT || given->mode > NDE_PAD_WRAP)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the mode %" PRId64 " is unknown", given->mode);
    if (count != 1 && count != ndim && count != 2 * ndim)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "there are %d widths for %d axes", count, ndim);
    if (count > 0 && !given->widths.items)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "NULL for the widths, with a count of %d", count);
    for (int32_t i = 0; i < count; i++)
        if (given->widths.items[i] < -WIDEST || given->widths.items[i] > WIDEST)
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "the width %" PRId64 " is too large", given->widths.items[i]);
    return true;
}

static bool infer_padded_shape(nde_application *call)
{
    if (!check_settings(call) || !nde_infer_same(call))
        return false;
    for (int32_t axis = 0; axis < call->ndim; axis++) {
        const padded_axis padding = padding_on(call, axis);
        if (call->shape[axis] == NDE_OPEN)
            continue;
        if (padding.kept < 0)
            return nde_refuse(call, NDE_ERROR_SHAPE, "the widths crop %" PRId64 " from an axis of %" PRId64,
                              padding.cut_before + padding.cut_after, call->shape[axis]);
        call->shape[axis] = nde_saturating_sum(padding.kept, padding.before + padding.after);
        if (padding.kept == 0 && call->shape[axis] > 0 && padding.mode != NDE_PAD_CONSTANT)
            return nde_refuse(call, NDE_ERROR_SHAPE, "axis %d is empty, so only a constant can extend it", axis);
    }
    return true;
}

static bool infer_pad(nde_application *call)
{
    const nde_array *value = call->inputs[1];
    if (value->ndim > 0)
        return nde_refuse(call, NDE_ERROR_SHAPE, "the value has shape %s, not rank 0", NDE_SHAPE_TEXT(value));
    return infer_padded_shape(call) && nde_check_weak_fits(call->scope, call->op->name, value, call->dtype) &&
           nde_check_keeps_parts(call, value->dtype, call->dtype);
}

static double padding_tap(const void *context, int64_t position, const nde_tap_column *column)
{
    const padded_axis *padding = context;
    column->indices[0] = nde_padding_source((nde_pad_mode)padding->mode, padding->kept, position - padding->before);
    return column->weights[0] = 1;
}

static nde_array *sources_on(const nde_application *call, const padded_axis *padding)
{
    return nde_single_taps(
        call, &(nde_taps){padding_tap, padding, 1, padding->kept, padding->before + padding->kept + padding->after});
}

/* The part of the input, or else of the result, that the two have in common. */
static nde_array *shared_part(const nde_application *call, nde_array *a, bool of_input)
{
    for (int32_t axis = 0; axis < call->ndim; axis++) {
        const padded_axis padding = padding_on(call, axis);
        const int64_t start = of_input ? padding.cut_before : padding.before;
        if (a && a->shape[axis] != padding.kept)
            a = nde_slice(call->scope, a, axis, start, start + padding.kept, 1);
    }
    return a;
}

/* `part` in its place in the call's result, with `value` around it. */
static nde_array *surrounded(const nde_application *call, nde_array *part, nde_array *value, bool in_input)
{
    nde_array *result = nde_full(call->scope, value, call->dtype, call->shape, call->ndim);
    nde_assign(call->scope, shared_part(call, result, in_input), part);
    return result;
}

/* The last axis that grows, if the others that do are close enough for the kernel. Otherwise -1. */
static int32_t last_for_kernel(const nde_application *call, const nde_array *kept)
{
    if (!kept || kept->size == 0 || call->has_complex || !nde_has_kernel(call, &nde_pad_primitive))
        return -1;
    int32_t first = -1, last = -1;
    for (int32_t axis = 0; axis < call->ndim; axis++) {
        last = call->shape[axis] > kept->shape[axis] ? axis : last;
        first = first < 0 ? last : first;
    }
    return last - first < NDE_PADDED_AXES ? last : -1;
}

static nde_array *pad_by_kernel(const nde_application *call, nde_array *kept, int32_t last)
{
    nde_padding padding = {.mode = (nde_pad_mode)((const pad_attributes *)call->attributes)->mode};
    int64_t shape[NDE_PADDED_AXES + 2] = {
        nde_extent_over(call->shape, (int32_t)nde_larger(last + 1 - NDE_PADDED_AXES, 0), UINT64_MAX),
        [NDE_PADDED_AXES + 1] = nde_extent_over(call->shape + last + 1, call->ndim - last - 1, UINT64_MAX)};
    for (int32_t i = 0, axis = last + 1 - NDE_PADDED_AXES; i < NDE_PADDED_AXES; i++, axis++) {
        padding.in[i] = axis < 0 ? 1 : kept->shape[axis];
        padding.before[i] = axis < 0 ? 0 : padding_on(call, axis).before;
        shape[1 + i] = axis < 0 ? 1 : call->shape[axis];
    }
    nde_array *x = nde_packed(call, kept, call->dtype);
    nde_array *value =
        padding.mode == NDE_PAD_CONSTANT ? nde_full(call->scope, call->inputs[1], call->dtype, NDE_SCALAR) : NULL;
    nde_array *result = nde_scope_is_ok(call->scope) ? nde_new_result(call) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_pad_primitive, shape, NDE_PADDED_AXES + 2);
    memcpy(job.call.parameters, &padding, sizeof padding);
    nde_job_add_operand(&job, x);
    if (value)
        nde_job_add_operand(&job, value);
    nde_job_set_packed_result(&job, result);
    nde_job_submit(&job);
    return result;
}

static nde_array *run_pad(const nde_application *call)
{
    if (nde_extent_over(call->shape, call->ndim, UINT64_MAX) == 0 || !nde_check_storable(call))
        return nde_constant_result(call, 0);
    nde_array *kept = shared_part(call, call->inputs[0], true), *x = kept;
    const int32_t last = last_for_kernel(call, kept);
    if (last >= 0)
        return pad_by_kernel(call, kept, last);
    if (((const pad_attributes *)call->attributes)->mode == NDE_PAD_CONSTANT)
        return surrounded(call, kept, call->inputs[1], false);
    for (int32_t axis = call->ndim - 1; axis >= 0; axis--) {
        const padded_axis padding = padding_on(call, axis);
        if (padding.before + padding.after > 0)
            x = nde_take(call->scope, x, sources_on(call, &padding), axis);
    }
    return x == kept ? nde_copy(call->scope, x) : x;
}

const nde_op nde_pad_op = {NDE_OPERATOR("pad", 2, "x, value", "x, extended or cropped at both ends of each axis."),
                           TAKES_WIDTHS,
                           .takes_weak = true,
                           .infer = infer_pad,
                           .run = run_pad,
                           .takes_complex = true};

nde_array *nde_pad(nde_scope *s, nde_array *x, const int64_t *widths, int32_t n_widths, nde_pad_mode mode,
                   nde_array *value)
{
    nde_array *zero = value ? NULL : nde_bool(s, false);
    nde_array *result = nde_apply(s, &nde_pad_op, (nde_array *[]){x, value ? value : zero},
                                  &(pad_attributes){{widths, n_widths}, mode});
    if (zero)
        nde_drop(s, zero);
    return result;
}

static bool infer_pad_adjoint(nde_application *call)
{
    if (!infer_padded_shape(call) || !nde_infer_adjoint(call))
        return false;
    call->dtype = call->inputs[1]->dtype;
    return true;
}

static nde_array *run_pad_adjoint(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *y = call->inputs[1];
    if (y->size == 0)
        return nde_constant_result(call, 0);
    for (int32_t axis = 0; axis < call->ndim; axis++) {
        const padded_axis padding = padding_on(call, axis);
        if (padding.before + padding.after == 0)
            continue;
        nde_array *middle = nde_slice(s, y, axis, padding.before, padding.before + padding.kept, 1);
        y = padding.mode == NDE_PAD_CONSTANT ? middle
                                             : nde_take_adjoint(s, middle, sources_on(call, &padding), y, axis);
    }
    return surrounded(call, y, nde_bool(s, false), true);
}

const nde_op nde_pad_adjoint_op = {
    NDE_OPERATOR("pad_adjoint", 2, "like, values", "Zeros, with values added where pad would read."), TAKES_WIDTHS,
    .infer = infer_pad_adjoint, .run = run_pad_adjoint};

const nde_op *const nde_padding_ops[] = {&nde_pad_op, &nde_pad_adjoint_op, NULL};
