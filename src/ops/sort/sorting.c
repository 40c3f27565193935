/* Sorting. */
#include "ops/sort/sorting.h"
#include "backend/primitives/sort.h"
#include "ops/core/families.h"
#include "ops/core/shapes.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

const nde_primitive nde_sort_primitive = {
    .name = "sort", .cpu = nde_cpu_sort, .cuda = nde_cuda_sort, .element_cost = 32};

static bool infer_sort(nde_application *call)
{
    call->operand_dtype = nde_without_halves(call->inputs[0]->dtype);
    return nde_infer_along_axis(call);
}

static nde_array *new_rows(const nde_application *call, const nde_array *x, nde_dtype dtype)
{
    int64_t shape[NDE_MAX_NDIM];
    memcpy(shape, x->shape, (size_t)x->ndim * sizeof *shape);
    shape[x->ndim - 1] = call->shape[call->axis];
    return nde_array_new(call->scope, call->op->name, call->device, dtype, shape, x->ndim);
}

static nde_array *with_axis_back(const nde_application *call, nde_array *rows, nde_dtype dtype)
{
    const int32_t last = call->ndim - 1;
    return nde_packed(
        call, call->axis == last ? rows : nde_moveaxis(call->scope, rows, NDE_AXES(last), NDE_AXES(call->axis)), dtype);
}

/* Gives the elements or their positions; with positions, `elements` may ask for both. The primitive sorts rows, so the
 * axis goes last and comes back. */
static nde_array *sort_lines(const nde_application *call, bool gives_positions, nde_array **elements)
{
    const nde_sort_attributes *given = call->attributes;
    const int32_t last = call->ndim - 1;
    const int64_t extent = call->inputs[0]->shape[call->axis], kept = call->shape[call->axis];
    const nde_dtype dtype = gives_positions ? NDE_INT64 : call->dtype;
    if (call->inputs[0]->size == 0 || kept == 0) {
        if (elements)
            *elements = nde_constant_result(call, 0);
        return nde_in_dtype(call->scope, nde_constant_result(call, 0), dtype);
    }
    nde_array *x = call->axis == last
                       ? call->inputs[0]
                       : nde_moveaxis(call->scope, call->inputs[0], NDE_AXES(call->axis), NDE_AXES(last));
    x = nde_packed(call, x, call->operand_dtype);
    nde_array *sorted = x ? new_rows(call, x, gives_positions ? NDE_INT64 : x->dtype) : NULL;
    nde_array *further = sorted && elements ? new_rows(call, x, x->dtype) : NULL;
    if (!sorted || (elements && !further))
        return NULL;

    nde_job job;
    nde_begin_job(&job, call, &nde_sort_primitive, NDE_SHAPE(x->size / extent, extent));
    NDE_SET_PARAMETERS(&job.call, nde_sorting, given->descending, gives_positions, kept);
    nde_job_add_packed(&job, x);
    nde_job_set_packed_result(&job, sorted);
    job.call.out.strides[0] = kept;
    if (further)
        nde_job_add_result(&job, further);
    nde_job_submit(&job);
    if (further)
        *elements = with_axis_back(call, further, call->dtype);
    return with_axis_back(call, sorted, dtype);
}

static nde_array *run_sort(const nde_application *call)
{
    return sort_lines(call, false, NULL);
}

static const nde_op sort_op = {
    NDE_OPERATOR("sort", 1, "x", "A stably sorted copy."),
    NDE_TAKES(nde_sort_attributes, NDE_AN_AXIS(nde_sort_attributes, -1), NDE_A_FLAG(nde_sort_attributes, descending)),
    .infer = infer_sort, .run = run_sort};

nde_array *nde_sort(nde_scope *s, nde_array *x, int64_t axis, bool descending)
{
    return nde_apply(s, &sort_op, &x, &(nde_sort_attributes){.axis = axis, .descending = descending});
}

static bool infer_first_k(nde_application *call)
{
    const nde_sort_attributes *given = call->attributes;
    const int64_t k = given->k;
    if (!infer_sort(call))
        return false;
    if (k < 0 || (k > call->shape[call->axis] && call->shape[call->axis] != NDE_OPEN))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "k is %" PRId64 ", for axis %d of shape %s", k, call->axis,
                          NDE_SHAPE_TEXT(call));
    call->shape[call->axis] = k;
    return true;
}

static bool infer_argsort(nde_application *call)
{
    const nde_sort_attributes *given = call->attributes;
    bool ok = given->k == NDE_NONE ? infer_sort(call) : infer_first_k(call);
    call->dtype = NDE_INT64;
    return ok;
}

static nde_array *run_argsort(const nde_application *call)
{
    return sort_lines(call, true, NULL);
}

static const nde_op argsort_op = {
    NDE_OPERATOR("argsort", 1, "x", "The positions that would sort x stably, or the first k of them."),
    NDE_TAKES(nde_sort_attributes, NDE_AN_AXIS(nde_sort_attributes, -1), NDE_A_FLAG(nde_sort_attributes, descending),
              NDE_OPTIONAL(nde_sort_attributes, k, "k", INT, .integer = NDE_NONE)),
    .infer = infer_argsort, .run = run_argsort};

nde_array *nde_argsort(nde_scope *s, nde_array *x, int64_t axis, bool descending)
{
    return nde_apply(s, &argsort_op, &x, &(nde_sort_attributes){.axis = axis, .descending = descending, .k = NDE_NONE});
}

static void infer_positions(nde_application *call, int32_t result)
{
    (void)result;
    call->dtype = NDE_INT64;
}

static void run_top_k(const nde_application *call, nde_array **results)
{
    results[1] = sort_lines(call, true, &results[0]);
}

static const nde_op top_k_op = {
    NDE_OPERATOR("top_k", 1, "x", "The k largest or smallest elements along an axis, in order, and their positions."),
    NDE_TAKES(nde_sort_attributes, NDE_REQUIRED(nde_sort_attributes, k, "k", INT), NDE_AN_AXIS(nde_sort_attributes, -1),
              NDE_OPTIONAL(nde_sort_attributes, descending, "largest", BOOL, .integer = true)),
    .n_outputs = 2,
    .infer = infer_first_k,
    .infer_result = infer_positions,
    .run_several = run_top_k};

nde_array *nde_top_k(nde_scope *s, nde_array *x, int64_t k, int64_t axis, bool largest, nde_array **indices)
{
    return nde_expand_into(s, &top_k_op, x, &(nde_sort_attributes){.k = k, .axis = axis, .descending = largest},
                           (nde_array * *[]){indices});
}

const nde_op *const nde_sorting_ops[] = {&sort_op, &argsort_op, &top_k_op, NULL};
