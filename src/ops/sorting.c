/* Sorting. */
#include "backend/primitives/sort.h"
#include "ops/adjoints.h"
#include "ops/families.h"
#include "ops/shapes.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

const nde_primitive nde_sort_primitive = {
    .name = "sort", .cpu = nde_cpu_sort, .cuda = nde_cuda_sort, .element_cost = 32};

static bool infer_sort(nde_application *call)
{
    call->operand_dtype = nde_without_halves(call->inputs[0]->dtype);
    return nde_infer_along_axis(call);
}

/* The primitive sorts rows, so the axis goes last and comes back. */
static nde_array *sort_lines(const nde_application *call, bool gives_positions)
{
    nde_scope *s = call->scope;
    const int32_t last = call->ndim - 1;
    const int64_t extent = call->inputs[0]->shape[call->axis], kept = call->shape[call->axis];
    if (call->inputs[0]->size == 0 || kept == 0)
        return nde_constant_result(call, 0);
    nde_array *x =
        call->axis == last ? call->inputs[0] : nde_moveaxis(s, call->inputs[0], NDE_AXES(call->axis), NDE_AXES(last));
    x = nde_packed(call, x, call->operand_dtype);
    if (!x)
        return NULL;
    nde_application rows = *call;
    nde_set_shape(&rows, x->shape, x->ndim);
    rows.shape[last] = kept;
    rows.dtype = gives_positions ? NDE_INT64 : x->dtype;
    nde_array *sorted = nde_new_result(&rows);
    if (!sorted)
        return NULL;

    nde_job job;
    nde_begin_job(&job, call, &nde_sort_primitive, NDE_SHAPE(x->size / extent, extent));
    NDE_SET_PARAMETERS(&job.call, nde_sorting, call->attributes->descending, gives_positions, kept);
    nde_job_add_packed(&job, x);
    nde_job_set_packed_result(&job, sorted);
    job.call.out.strides[0] = kept;
    nde_job_submit(&job);
    return nde_packed(call, call->axis == last ? sorted : nde_moveaxis(s, sorted, NDE_AXES(last), NDE_AXES(call->axis)),
                      call->dtype);
}

static nde_array *run_sort(const nde_application *call)
{
    return sort_lines(call, false);
}

static nde_array *sort_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *order = nde_argsort(s, b->x, b->call->axis, b->call->attributes->descending);
    return nde_take_along_axis_adjoint(s, b->x, order, b->upstream, b->call->axis);
}

static const nde_op sort_op = {NDE_OPERATOR("sort", 1, "x", "A stably sorted copy."),
                               NDE_TAKES(NDE_AN_AXIS(-1), NDE_A_FLAG(descending)),
                               .infer = infer_sort,
                               .run = run_sort,
                               .gradient = sort_gradient,
                               .flow = NDE_FLOW_LINEAR};

nde_array *nde_sort(nde_scope *s, nde_array *x, int64_t axis, bool descending)
{
    return nde_apply(s, &sort_op, &x, &(nde_attributes){.axis = axis, .descending = descending});
}

static bool infer_first_k(nde_application *call)
{
    const int64_t k = call->attributes->k;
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
    bool ok = call->attributes->k == NDE_NONE ? infer_sort(call) : infer_first_k(call);
    call->dtype = NDE_INT64;
    return ok;
}

static nde_array *run_argsort(const nde_application *call)
{
    return sort_lines(call, true);
}

static const nde_op argsort_op = {
    NDE_OPERATOR("argsort", 1, "x", "The positions that would sort x stably, or the first k of them."),
    NDE_TAKES(NDE_AN_AXIS(-1), NDE_A_FLAG(descending), NDE_OPTIONAL("k", INT, k, .integer = NDE_NONE)),
    .infer = infer_argsort, .run = run_argsort};

nde_array *nde_argsort(nde_scope *s, nde_array *x, int64_t axis, bool descending)
{
    return nde_apply(s, &argsort_op, &x, &(nde_attributes){.axis = axis, .descending = descending, .k = NDE_NONE});
}

static void expand_top_k(const nde_application *call, nde_array **outputs)
{
    outputs[1] = nde_apply(call->scope, &argsort_op, call->inputs, call->attributes);
    outputs[0] = nde_take_along_axis(call->scope, call->inputs[0], outputs[1], call->axis);
}

static const nde_op top_k_op = {
    NDE_OPERATOR("top_k", 1, "x", "The k largest or smallest elements along an axis, in order, and their positions."),
    NDE_TAKES(NDE_REQUIRED("k", INT, k), NDE_AN_AXIS(-1), NDE_OPTIONAL("largest", BOOL, descending, .integer = true)),
    .n_outputs = 2, .infer = infer_first_k, .expand = expand_top_k};

nde_array *nde_top_k(nde_scope *s, nde_array *x, int64_t k, int64_t axis, bool largest, nde_array **indices)
{
    return nde_expand_into(s, &top_k_op, x, &(nde_attributes){.k = k, .axis = axis, .descending = largest},
                           (nde_array * *[]){indices});
}

const nde_op *const nde_sorting_ops[] = {&sort_op, &argsort_op, &top_k_op, NULL};
