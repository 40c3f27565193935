/* Arrays end to end. */
#include "ops/shape/joining.h"
#include "backend/primitives/join.h"
#include "ndarray/exec/fusion.h"
#include "ndarray/exec/small.h"
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/shape/like.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

const nde_primitive nde_join_primitive = {.name = "join", .cpu = nde_cpu_join, .element_cost = 1};

static bool infer_concat(nde_application *call)
{
    const nde_array *first = call->inputs[0];
    const bool flattens = nde_given_axis(call) == NDE_NONE;
    call->axis = 0;
    if (flattens)
        call->ndim = 1;
    else if (!nde_infer_along_axis(call))
        return false;
    call->dtype = nde_promote_all(call->inputs, call->n_inputs, NULL, 0);
    call->shape[call->axis] = 0;
    for (int32_t i = 0; i < call->n_inputs; i++) {
        const nde_array *x = call->inputs[i];
        bool suits = flattens || x->ndim == first->ndim;
        for (int32_t axis = 0; suits && !flattens && axis < x->ndim; axis++) {
            suits = axis == call->axis || nde_extents_agree(call->shape[axis], x->shape[axis]);
            if (axis != call->axis && x->shape[axis] != NDE_OPEN)
                call->shape[axis] = x->shape[axis];
        }
        if (!suits)
            return nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s and %s differ on an axis other than %d",
                              NDE_SHAPE_TEXT(first), NDE_SHAPE_TEXT(x), call->axis);
        if (!nde_check_weak_fits(call->scope, call->op->name, x, call->dtype))
            return false;
        call->shape[call->axis] = nde_extent_sum(call->shape[call->axis], flattens ? x->size : x->shape[call->axis]);
    }
    return true;
}

/* The part of the joined array that belongs to an input, in that input's shape. It begins `at` along the axis. */
nde_array *nde_part_for(const nde_application *call, nde_array *joined, nde_array *x, int64_t *at)
{
    const bool flattens = nde_given_axis(call) == NDE_NONE;
    int64_t start = *at;
    *at += flattens ? x->size : x->shape[call->axis];
    nde_array *part = nde_slice(call->scope, joined, call->axis, start, *at, 1);
    return flattens ? nde_reshape_like(call->scope, part, x) : part;
}

/* The one stride of the axes from `first` to below `end`; false if they have none. */
static bool find_stride(const nde_array *x, int32_t first, int32_t end, int64_t *stride)
{
    int64_t covered = 1;
    *stride = 1;
    for (int32_t axis = end - 1; axis >= first; covered *= x->shape[axis--]) {
        if (covered == 1)
            *stride = x->strides[axis];
        else if (x->shape[axis] != 1 && x->strides[axis] != *stride * covered)
            return false;
    }
    return true;
}

/* Written one input at a time, short rows would bring each line of the result through the cache several times. */
static bool suits_join(const nde_application *call, const nde_array *result)
{
    if (!nde_has_kernel(call, &nde_join_primitive) || nde_given_axis(call) == NDE_NONE || call->axis == 0 ||
        call->n_inputs < 2 || call->n_inputs > NDE_MAX_OPERANDS || result->size == 0 || call->dtype == NDE_COMPLEX128 ||
        result->strides[call->axis] * result->shape[call->axis] > NDE_LONGEST_JOINED_ROW / nde_itemsize(call->dtype))
        return false;
    for (int32_t i = 0; i < call->n_inputs; i++) {
        const nde_array *x = call->inputs[i];
        int64_t stride;
        if (x->dtype != call->dtype || x->size == 0 || !find_stride(x, 0, call->axis, &stride) ||
            !find_stride(x, call->axis, x->ndim, &stride))
            return false;
    }
    return true;
}

static nde_array *join_rows(const nde_application *call, nde_array *result)
{
    const int64_t width = result->strides[call->axis] * result->shape[call->axis], rows = result->size / width;
    nde_joining joining = {0};
    nde_job job;
    nde_begin_job(&job, call, &nde_join_primitive, NDE_SHAPE(rows, width));
    for (int32_t i = 0; i < call->n_inputs; i++) {
        const nde_array *x = call->inputs[i];
        nde_view *view = nde_job_add_operand(&job, x);
        find_stride(x, 0, call->axis, &view->strides[0]);
        find_stride(x, call->axis, x->ndim, &view->strides[1]);
        joining.widths[i] = (int16_t)(x->size / rows);
    }
    memcpy(job.call.parameters, &joining, sizeof joining);
    nde_job_set_packed_result(&job, result);
    nde_job_submit(&job);
    return result;
}

/* A few elements that lie end to end in the result, as a shape's extents do, need no job. */
static bool join_small(const nde_application *call, const nde_array *result)
{
    char bytes[512];
    const int64_t itemsize = nde_itemsize(call->dtype);
    if (result->size * itemsize > (int64_t)sizeof bytes || nde_extent_over(call->shape, call->axis, UINT64_MAX) != 1)
        return false;
    for (int64_t i = 0, at = 0; i < call->n_inputs; at += call->inputs[i++]->size * itemsize)
        if (call->inputs[i]->dtype != call->dtype || !nde_small_read(call->inputs[i], bytes + at))
            return false;
    return nde_small_from_host(result, bytes);
}

/* The parts go into a draft that is not cleared first. The result takes it over only if all of them are written. */
static nde_array *run_concat(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *result = nde_new_result(call);
    if (result && join_small(call, result))
        return result;
    if (result && suits_join(call, result))
        return join_rows(call, result);
    nde_array *draft = result ? nde_new_result(call) : NULL;
    int64_t at = 0, mark = s->n_handles;
    for (int32_t i = 0; i < call->n_inputs; i++, nde_scope_keep_only(s, mark, NULL)) {
        const nde_array *part = nde_part_for(call, draft, call->inputs[i], &at);
        if (!part)
            return NULL;
        nde_job job;
        nde_begin_job(&job, call, &nde_map_primitive, part->shape, part->ndim);
        nde_job_set_result(&job, part);
        job.keeps_contents = i > 0;
        job.call.program.result = nde_job_value(&job, call->inputs[i], call->dtype);
        nde_job_submit(&job);
    }
    nde_scheduler_lock(s->engine->scheduler);
    bool handed_over = result && draft && nde_storage_bequeath(result->storage, draft->storage, s->ledger);
    nde_scheduler_unlock(s->engine->scheduler);
    return handed_over ? result : nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory for a task", call->op->name);
}

/* The last input is a joined array, and the others say where its parts lie. */
static bool infer_concat_part(nde_application *call)
{
    const nde_part_attributes *given = call->attributes;
    const nde_array *joined = call->inputs[call->n_inputs - 1];
    int64_t k = given->k;
    if (k < 0 || k >= call->n_inputs - 1)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "there is no part %" PRId64, k);
    nde_application whole = *call;
    whole.n_inputs--;
    if (!infer_concat(&whole))
        return false;
    const bool suits = nde_shapes_agree(joined->shape, joined->ndim, whole.shape, whole.ndim);
    call->axis = whole.axis;
    call->dtype = joined->dtype;
    nde_set_shape(call, call->inputs[k]->shape, call->inputs[k]->ndim);
    return suits || nde_refuse(call, NDE_ERROR_SHAPE, "the parts make shape %s, not %s", NDE_SHAPE_TEXT(&whole),
                               NDE_SHAPE_TEXT(joined));
}

static int64_t start_of_part(const nde_application *call, int64_t part)
{
    int64_t at = 0;
    for (int32_t i = 0; i < part; i++)
        at = nde_extent_sum(at, nde_given_axis(call) == NDE_NONE ? call->inputs[i]->size
                                                                 : call->inputs[i]->shape[call->axis]);
    return at;
}

static nde_array *run_concat_part(const nde_application *call)
{
    const nde_part_attributes *given = call->attributes;
    int64_t at = start_of_part(call, given->k);
    return nde_part_for(call, call->inputs[call->n_inputs - 1], call->inputs[given->k], &at);
}

const nde_op nde_concat_part_op = {
    NDE_OPERATOR("concat_part", 2, "parts..., joined",
                 "A view of the part of a joined array where concat puts the k-th of the others."),
    NDE_TAKES(nde_part_attributes, NDE_AN_AXIS(nde_part_attributes, 0), NDE_REQUIRED(nde_part_attributes, k, "k", INT)),
    .n_optional = NDE_ANY_NUMBER,
    .takes_weak = true,
    .infer = infer_concat_part,
    .run = run_concat_part,
    .takes_complex = true};

static const nde_op concat_op = {NDE_OPERATOR("concat", 1, "arrays...", "The arrays end to end, on an existing axis."),
                                 NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, 0)),
                                 .n_optional = NDE_ANY_NUMBER,
                                 .takes_weak = true,
                                 .infer = infer_concat,
                                 .run = run_concat,
                                 .takes_complex = true};

nde_array *nde_concat(nde_scope *s, nde_array *const *arrays, int32_t count, int64_t axis)
{
    return nde_apply_to(s, &concat_op, arrays, count, &(nde_axis_attributes){.axis = axis});
}

static bool infer_stack(nde_application *call)
{
    const nde_array *first = call->inputs[0];
    for (int32_t i = 1; i < call->n_inputs; i++) {
        const nde_array *x = call->inputs[i];
        if (!nde_shapes_agree(x->shape, x->ndim, first->shape, first->ndim))
            return nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s and %s differ", NDE_SHAPE_TEXT(first),
                              NDE_SHAPE_TEXT(x));
    }
    return nde_check_rank(call, first->ndim + 1) &&
           nde_resolve_axis(call, nde_given_axis(call), first->ndim + 1, &call->axis);
}

static void expand_stack(const nde_application *call, nde_array **stacked)
{
    nde_scope *s = call->scope;
    nde_dtype dtype = nde_promote_all(call->inputs, call->n_inputs, NULL, 0);
    nde_array **slices = nde_inputs_with(s, call->inputs, call->n_inputs, 0, NULL);
    for (int32_t i = 0; slices && i < call->n_inputs; i++) {
        nde_array *x = call->inputs[i];
        slices[i] = nde_expand_dims(s, nde_is_weak(x) ? nde_full(s, x, dtype, NDE_SCALAR) : x, NDE_AXES(call->axis));
    }
    *stacked = nde_concat(s, slices, call->n_inputs, call->axis);
    nde_free((void *)slices);
}

static const nde_op stack_op = {
    NDE_OPERATOR("stack", 1, "arrays...", "Arrays of one shape side by side, on a new axis."),
    NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, 0)),
    .n_optional = NDE_ANY_NUMBER,
    .n_outputs = 1,
    .infer = infer_stack,
    .expand = expand_stack,
    .takes_complex = true};

nde_array *nde_stack(nde_scope *s, nde_array *const *arrays, int32_t count, int64_t axis)
{
    return nde_apply_to(s, &stack_op, arrays, count, &(nde_axis_attributes){.axis = axis});
}

const nde_op *const nde_joining_ops[] = {&nde_concat_part_op, &concat_op, &stack_op, NULL};
