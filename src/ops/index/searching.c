/* Finding elements. */
#include "ops/index/searching.h"

#include "backend/primitives/select.h"
#include "backend/primitives/sort.h"
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"

#include <ndengine/ndengine.h>

typedef struct searchsorted_attributes {
    bool right;
} searchsorted_attributes;

const nde_primitive nde_select_primitive = {
    .name = "select", .cpu = nde_cpu_select, .cuda = nde_cuda_select, .element_cost = 1, .trusts_inputs = true};
const nde_primitive nde_search_primitive = {
    .name = "search", .cpu = nde_cpu_search, .cuda = nde_cuda_search, .element_cost = 32};

/* Of a private copy, so that no other thread can change the count meanwhile. */
nde_array *nde_true_positions(const nde_application *call, nde_array *x)
{
    nde_scope *s = call->scope;
    nde_array *mask = nde_astype(s, x, NDE_BOOL);
    int64_t count;
    nde_start(s, mask);
    if (NDE_READ(s, nde_count_nonzero(s, mask, NDE_ALL_AXES, false), &count, 1) != NDE_OK)
        return NULL;
    if (count == 0)
        return nde_zeros(s, NDE_INT64, &count, 1);
    nde_array *positions = nde_array_new(s, call->op->name, call->device, NDE_INT64, &count, 1);
    if (!positions)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_select_primitive, &mask->size, 1);
    NDE_SET_PARAMETERS(&job.call, nde_selecting, count);
    nde_job_add_packed(&job, mask);
    nde_job_set_packed_result(&job, positions);
    nde_job_submit(&job);
    return positions;
}

nde_array *nde_first_occurrences(nde_scope *s, nde_array *vector)
{
    nde_array *order = nde_argsort(s, vector, 0, false);
    return nde_take(s, order, nde_searchsorted(s, nde_take(s, vector, order, 0), vector, false), 0);
}

static bool infer_argwhere(nde_application *call)
{
    call->dtype = NDE_INT64;
    nde_set_shape(call, NDE_SHAPE(NDE_OPEN, call->inputs[0]->ndim));
    return true;
}

static nde_array *run_argwhere(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *rest = nde_true_positions(call, x), *columns[NDE_MAX_NDIM];
    if (!rest)
        return NULL;
    if (x->ndim <= 1)
        return x->ndim ? nde_expand_dims(s, rest, NDE_AXES(1)) : nde_zeros(s, NDE_INT64, NDE_SHAPE(rest->size, 0));
    for (int32_t axis = x->ndim - 1; axis > 0; axis--) {
        nde_array *extent = nde_int(s, x->shape[axis]), *before = nde_floor_divide(s, rest, extent);
        nde_start(s, before);
        columns[axis] = nde_subtract(s, rest, nde_multiply(s, before, extent));
        rest = before;
    }
    columns[0] = rest;
    /* Laid out by columns, so that those of nde_nonzero are contiguous. */
    return nde_matrix_transpose(s, nde_stack(s, columns, x->ndim, 0));
}

static const nde_op argwhere_op = {
    NDE_OPERATOR("argwhere", 1, "x", "The position of each element that is not zero, as a row."),
    .infer = infer_argwhere, .run = run_argwhere, .takes_complex = true};

nde_array *nde_argwhere(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &argwhere_op, &x, NULL);
}

static bool infer_nonzero(nde_application *call)
{
    call->n_outputs = call->inputs[0]->ndim;
    return call->n_outputs > 0 || nde_refuse(call, NDE_ERROR_SHAPE, "an array of rank 0 has no positions");
}

static void expand_nonzero(const nde_application *call, nde_array **positions)
{
    nde_unstack(call->scope, nde_argwhere(call->scope, call->inputs[0]), 1, positions, call->n_outputs);
}

static const nde_op nonzero_op = {
    NDE_OPERATOR("nonzero", 1, "x", "The positions of the elements that are not zero, a vector for each axis."),
    .n_outputs = NDE_ANY_NUMBER, .infer = infer_nonzero, .expand = expand_nonzero, .takes_complex = true};

nde_status nde_nonzero(nde_scope *s, nde_array *x, nde_array **positions)
{
    nde_expand(s, &nonzero_op, &x, 1, NULL, positions, x ? x->ndim : 0);
    return nde_scope_status(s);
}

/* ---- searchsorted ---- */

static bool infer_searchsorted(nde_application *call)
{
    const nde_array *sorted = call->inputs[0], *sorter = call->inputs[call->n_inputs - 1];
    if (sorted->ndim != 1)
        return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s is not a vector's", NDE_SHAPE_TEXT(sorted));
    if (call->n_inputs == 3 && (sorter->ndim != 1 || !nde_extents_agree(sorter->size, sorted->size)))
        return nde_refuse(call, NDE_ERROR_SHAPE, "the sorter has shape %s, not %s", NDE_SHAPE_TEXT(sorter),
                          NDE_SHAPE_TEXT(sorted));
    call->dtype = NDE_INT64;
    nde_set_shape(call, call->inputs[1]->shape, call->inputs[1]->ndim);
    return true;
}

static nde_array *search(const nde_application *call, nde_array *sorted, nde_dtype dtype)
{
    const searchsorted_attributes *given = call->attributes;
    nde_array *values = nde_packed(call, nde_in_dtype(call->scope, call->inputs[1], dtype), nde_without_halves(dtype));
    sorted = nde_packed(call, sorted, nde_without_halves(dtype));
    nde_array *places = values && sorted ? nde_new_result(call) : NULL;
    if (!places)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_search_primitive, &values->size, 1);
    NDE_SET_PARAMETERS(&job.call, nde_searching, .extent = sorted->size, .after_equals = given->right);
    nde_job_add_packed(&job, values);
    nde_job_add_operand(&job, sorted);
    nde_job_set_packed_result(&job, places);
    nde_job_submit(&job);
    return places;
}

/* An integer that the sorted ones' dtype cannot hold goes before or after them all. */
static nde_array *run_searchsorted(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *sorted = call->inputs[0], *values = call->inputs[1];
    if (sorted->size == 0 || values->size == 0)
        return nde_constant_result(call, 0);
    if (call->n_inputs == 3 && !(sorted = nde_take(s, sorted, call->inputs[2], 0)))
        return NULL;
    if (!nde_is_integer(sorted->dtype) || !nde_is_integer(values->dtype))
        return search(call, sorted, nde_promote(sorted, values));
    nde_array *places = search(call, sorted, sorted->dtype);
    if (nde_can_cast(values->dtype, sorted->dtype))
        return places;
    places = nde_where(s, nde_less(s, values, nde_int(s, nde_lowest_integer(sorted->dtype))), nde_int(s, 0), places);
    return nde_where(s, nde_greater(s, values, nde_uint(s, nde_highest_integer(sorted->dtype))),
                     nde_int(s, sorted->size), places);
}

static const nde_op searchsorted_op = {
    NDE_OPERATOR("searchsorted", 2, "sorted, values, [sorter]", "Where each value would go in an ascending vector."),
    NDE_TAKES(searchsorted_attributes, NDE_A_FLAG(searchsorted_attributes, right)),
    .n_optional = 1,
    .takes_weak = true,
    .infer = infer_searchsorted,
    .run = run_searchsorted};

nde_array *nde_searchsorted(nde_scope *s, nde_array *sorted, nde_array *values, bool right)
{
    return nde_apply(s, &searchsorted_op, (nde_array *[]){sorted, values}, &(searchsorted_attributes){.right = right});
}

const nde_op *const nde_searching_ops[] = {&argwhere_op, &nonzero_op, &searchsorted_op, NULL};
