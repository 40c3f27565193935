#include "ops/index/gather_scatter.h"

#include "ndarray/exec/copy.h"
#include "ops/core/parts.h"
#include "ops/core/shapes.h"

#include <ndengine/ndengine.h>

const nde_primitive nde_gather_primitive = {
    .name = "gather", .cpu = nde_cpu_gather, .cuda = nde_cuda_gather, .element_cost = 1, .checks_indices = true};
const nde_primitive nde_scatter_primitive = {.name = "scatter",
                                             .cpu = nde_cpu_scatter,
                                             .cuda = nde_cuda_scatter,
                                             .element_cost = 2,
                                             .checks_indices = true,
                                             .reads_output = true};

nde_array *nde_wide_indices(const nde_application *call, nde_array *indices)
{
    return nde_packed(call, indices, indices && indices->dtype == NDE_UINT64 ? NDE_UINT64 : NDE_INT64);
}

void nde_picks_add_axis(nde_picks *picks, int64_t extent, int64_t stride)
{
    picks->shape[picks->ndim] = extent;
    picks->strides[picks->ndim] = stride;
    picks->index_strides[picks->ndim++] = 0;
}

void nde_picks_add_indices(nde_picks *picks)
{
    const nde_array *indices = picks->indices;
    picks->first_axis = picks->ndim;
    picks->n_axes = indices->ndim;
    picks->is_signed = indices->dtype == NDE_INT64;
    for (int32_t axis = 0; axis < indices->ndim; axis++)
        nde_picks_add_axis(picks, indices->shape[axis], 0);
    nde_row_major_strides(picks->index_strides + picks->first_axis, indices->shape, indices->ndim);
}

bool nde_pick_slices(nde_picks *picks, const nde_application *call, nde_array *x, nde_array *indices, int32_t axis)
{
    indices = x ? nde_wide_indices(call, indices) : NULL;
    if (!indices)
        return false;
    *picks = (nde_picks){.x = x,
                         .indices = indices,
                         .offset = x->offset,
                         .extent = x->shape[axis],
                         .stride = x->strides[axis],
                         .axis = axis};
    for (int32_t own = 0; own < x->ndim; own++) {
        if (own == axis)
            nde_picks_add_indices(picks);
        else
            nde_picks_add_axis(picks, x->shape[own], x->strides[own]);
    }
    return true;
}

static void set_strides(nde_view *view, const int64_t *strides, int32_t ndim)
{
    for (int32_t axis = 0; axis < ndim; axis++)
        view->strides[axis] = strides[axis];
}

/* Comes after the views. A complex element is a row of two reals, unless a gather can move it as one word. */
static void describe(nde_call *call, const nde_picks *picks, nde_combination combination)
{
    const nde_dtype dtype = picks->x->dtype;
    const bool splits = call->primitive == &nde_gather_primitive ? dtype == NDE_COMPLEX128 : nde_is_complex(dtype);
    if (splits)
        nde_call_split_parts(call);
    NDE_SET_PARAMETERS(call, nde_indexing, .extent = picks->extent, .stride = picks->stride * (1 + splits),
                       .along = picks->first_axis, .combination = combination, .axis = picks->axis,
                       .shows_sign = picks->is_signed, .status = picks->status, .complaint = picks->complaint);
}

static nde_array *gather(const nde_application *call, const nde_picks *picks)
{
    nde_array *result =
        nde_array_new(call->scope, call->op->name, call->device, picks->x->dtype, picks->shape, picks->ndim);
    if (!result)
        return NULL;
    nde_job job;
    /* A complaint is a refusal that comes late, and takes the same name. */
    const char *name = picks->complaint && call->scope->outermost ? call->scope->outermost : call->op->name;
    nde_job_begin(&job, call->scope, name, call->device, &nde_gather_primitive, picks->shape, picks->ndim);
    nde_view *source = nde_job_add_operand(&job, picks->x);
    source->offset = picks->offset;
    set_strides(source, picks->strides, picks->ndim);
    set_strides(nde_job_add_operand(&job, picks->indices), picks->index_strides, picks->ndim);
    nde_job_set_result(&job, result);
    describe(&job.call, picks, NDE_REPLACE);
    nde_job_submit(&job);
    return result;
}

/* Picks from a line of zeros, all of which are one element. */
static bool pick_zeros(nde_picks *picks, const nde_application *call, nde_array *indices, int64_t extent)
{
    nde_array *zero = nde_full(call->scope, nde_bool(call->scope, false), NDE_BOOL, NDE_SHAPE(1));
    if (!nde_pick_slices(picks, call, zero, indices, 0))
        return false;
    picks->extent = extent;
    picks->stride = 0;
    return true;
}

nde_array *nde_check_indices(const nde_application *call, nde_array *indices, int64_t extent, int32_t axis, bool wraps)
{
    nde_picks picks;
    if (!pick_zeros(&picks, call, wraps ? indices : nde_in_dtype(call->scope, indices, NDE_UINT64), extent))
        return NULL;
    picks.axis = axis;
    picks.is_signed = nde_kind_of(indices->dtype) == NDE_KIND_SIGNED;
    return gather(call, &picks);
}

/* The index is 0, or one more than the first violation's position. */
nde_array *nde_unless(const nde_application *call, nde_array *x, nde_array *violated, nde_status status,
                      const char *complaint)
{
    nde_scope *s = call->scope;
    nde_array *flags = nde_concat(s, (nde_array *[]){nde_bool(s, false), violated}, 2, NDE_NONE);
    nde_picks picks;
    if (!pick_zeros(&picks, call, nde_argmax(s, flags, NDE_ALL_AXES, false), 1))
        return NULL;
    picks.status = status;
    picks.complaint = complaint;
    return nde_copy_after(call, x, gather(call, &picks));
}

static bool picks_nothing(const nde_picks *picks)
{
    return nde_extent_over(picks->shape, picks->ndim, UINT64_MAX) == 0;
}

/* Empty slices would leave the indices unread. */
nde_array *nde_gather(const nde_application *call, const nde_picks *picks)
{
    nde_array *result = gather(call, picks);
    if (!result || result->size > 0 || picks->indices->size == 0)
        return result;
    return nde_copy_after(call, result, nde_check_indices(call, picks->indices, picks->extent, picks->axis, true));
}

static void scatter_nothing(const nde_application *call, const nde_picks *picks, const nde_array *values)
{
    const nde_array *check = nde_check_indices(call, picks->indices, picks->extent, picks->axis, true);
    if (!check)
        return;
    nde_job job;
    nde_begin_job(&job, call, &nde_map_primitive, NDE_SHAPE(0));
    nde_job_set_target(&job, picks->x);
    job.keeps_contents = true;
    job.clears_mark = false;
    nde_job_add_dependency(&job, check);
    nde_job_add_dependency(&job, values);
    nde_job_submit(&job);
}

/* The primitive takes one axis on which picks can meet. */
static void join_index_axes(nde_picks *joined, const nde_picks *picks)
{
    const int32_t end = picks->first_axis + picks->n_axes;
    *joined = *picks;
    if (picks->n_axes == 1)
        return;
    joined->ndim = picks->first_axis;
    nde_picks_add_axis(joined, picks->indices->size, 0);
    joined->index_strides[picks->first_axis] = 1;
    for (int32_t axis = end; axis < picks->ndim; axis++)
        nde_picks_add_axis(joined, picks->shape[axis], picks->strides[axis]);
}

static nde_array *spread_values(const nde_application *call, nde_array *values, const nde_picks *picks)
{
    nde_application shaped = *call;
    nde_set_shape(&shaped, picks->shape, picks->ndim);
    if (!values || !nde_check_broadcasts(&shaped, values))
        return NULL;
    if (values->dtype != picks->x->dtype || nde_is_weak(values) || values->storage == picks->x->storage)
        values = nde_array_copy(call->scope, call->op->name, values, picks->x->dtype);
    int64_t strides[NDE_MAX_NDIM];
    if (values)
        nde_broadcast_strides(strides, picks->ndim, values->shape, values->strides, values->ndim);
    return nde_strided(call, values, picks->shape, strides, picks->ndim);
}

void nde_scatter(const nde_application *call, const nde_picks *picks, nde_array *values, nde_combination combination)
{
    values = spread_values(call, values, picks);
    if (!values)
        return;
    if (picks_nothing(picks)) {
        scatter_nothing(call, picks, values);
        return;
    }
    nde_picks flat;
    join_index_axes(&flat, picks);
    if (picks->n_axes != 1)
        values = nde_reshape(call->scope, values, flat.shape, flat.ndim);
    if (flat.indices->storage == flat.x->storage)
        flat.indices = nde_copy(call->scope, flat.indices);
    if (!values || !flat.indices)
        return;

    nde_job job;
    nde_begin_job(&job, call, &nde_scatter_primitive, flat.shape, flat.ndim);
    nde_job_set_target(&job, flat.x);
    job.keeps_contents = true;
    job.clears_mark = false;
    job.call.out.offset = flat.offset;
    set_strides(&job.call.out, flat.strides, flat.ndim);
    set_strides(nde_job_add_operand(&job, values), values->strides, flat.ndim);
    set_strides(nde_job_add_operand(&job, flat.indices), flat.index_strides, flat.ndim);
    describe(&job.call, &flat, combination == NDE_ADD_TO && flat.x->dtype == NDE_BOOL ? NDE_KEEP_LARGER : combination);
    nde_job_submit(&job);
}

nde_array *nde_run_on(const nde_application *call, const nde_op *op, nde_array *target)
{
    nde_array **inputs = nde_inputs_with(call->scope, call->inputs + 1, call->n_inputs - 1, 0, target);
    nde_apply_to(call->scope, op, inputs, call->n_inputs, call->attributes);
    nde_free((void *)inputs);
    return target;
}

nde_array *nde_run_widened(const nde_application *call)
{
    nde_array *wide = nde_astype(call->scope, call->inputs[0], NDE_FLOAT32);
    nde_assign(call->scope, call->inputs[0], nde_run_on(call, call->op, wide));
    return NULL;
}

nde_array *nde_run_on_zeros(const nde_application *call, const nde_op *op, nde_dtype dtype)
{
    return nde_run_on(call, op, nde_zeros(call->scope, dtype, call->shape, call->ndim));
}
