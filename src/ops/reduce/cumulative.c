/* Running totals, and their inverse. */
#include "backend/primitives/scan.h"
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/reduce/reduce.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

typedef struct diff_attributes {
    int64_t axis;
    int64_t n;
    bool prepend;
    bool append;
} diff_attributes;

const nde_primitive nde_scan_primitive = {
    .name = "scan", .cpu = nde_cpu_scan, .cuda = nde_cuda_scan, .element_cost = 2};

/* As in NumPy, a scalar counts as a vector of one. */
bool nde_infer_cumulative(nde_application *call)
{
    const nde_cumulative_attributes *given = call->attributes;
    nde_infer_same(call);
    if (call->ndim == 0)
        nde_set_shape(call, NDE_SHAPE(1));
    int64_t axis = given->axis == NDE_NONE && call->ndim == 1 ? 0 : given->axis;
    if (!nde_resolve_axis(call, axis, call->ndim, &call->axis))
        return false;
    call->shape[call->axis] = nde_extent_sum(call->shape[call->axis], given->include_initial);
    return nde_take_dtype_of_totals(call);
}

/* The nearest dtype that the primitive takes. */
static nde_dtype scanned_dtype(nde_dtype dtype)
{
    return dtype == NDE_FLOAT32 || dtype == NDE_BOOL || dtype == NDE_INT32 ? dtype : nde_reduced_dtype(NDE_SUM, dtype);
}

static nde_array *scan(const nde_application *call, nde_array *x)
{
    x = x ? nde_packed(call, x, scanned_dtype(x->dtype)) : NULL;
    if (!x)
        return NULL;
    nde_dtype dtype = nde_dtype_of_totals(x->dtype);
    nde_array *totals = nde_array_new(call->scope, call->op->name, call->device, dtype, x->shape, x->ndim);
    if (!totals)
        return NULL;
    uint64_t before = (UINT64_C(1) << call->axis) - 1;
    int64_t shape[] = {nde_extent_over(x->shape, x->ndim, before), x->shape[call->axis],
                       nde_extent_over(x->shape, x->ndim, ~before << 1)};
    nde_job job;
    nde_begin_job(&job, call, &nde_scan_primitive, shape, 3);
    NDE_SET_PARAMETERS(&job.call, nde_scanning, .kind = call->op->reduction);
    nde_job_add_packed(&job, x);
    nde_job_set_packed_result(&job, totals);
    nde_job_submit(&job);
    return totals;
}

nde_array *nde_accumulate_with(const nde_application *call,
                               nde_array *(*totals_of)(const nde_application *, nde_array *x))
{
    const nde_cumulative_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0]->ndim ? call->inputs[0] : nde_reshape(s, call->inputs[0], NDE_SHAPE(1));
    if (given->dtype != NDE_DEFAULT_DTYPE)
        x = nde_in_dtype(s, x, call->dtype);
    nde_array *totals = nde_in_dtype(s, totals_of(call, x), call->dtype);
    if (!given->include_initial)
        return totals;
    nde_application initial = *call;
    initial.shape[call->axis] = 1;
    return nde_concat(s, (nde_array *[]){nde_constant_result(&initial, call->op->reduction == NDE_PROD), totals}, 2,
                      call->axis);
}

nde_array *nde_run_cumulative(const nde_application *call)
{
    return nde_accumulate_with(call, scan);
}

static nde_array *scan_parts(const nde_application *call, nde_array *x)
{
    return nde_view_as_complex(call->scope, scan(call, nde_view_as_real(call->scope, x)));
}

static nde_array *run_complex_cumulative_sum(const nde_application *call)
{
    return nde_accumulate_with(call, scan_parts);
}

static const nde_op cumulative_sum_op = {NDE_OPERATOR("cumulative_sum", 1, "x", "Running sums along an axis."),
                                         NDE_TAKES(nde_cumulative_attributes,
                                                   NDE_AN_AXIS(nde_cumulative_attributes, NDE_NONE),
                                                   NDE_A_FLAG(nde_cumulative_attributes, include_initial),
                                                   NDE_A_DTYPE(nde_cumulative_attributes, NDE_DEFAULT_DTYPE)),
                                         .infer = nde_infer_cumulative,
                                         .run = nde_run_cumulative,
                                         .reduction = NDE_SUM,
                                         .takes_complex = true,
                                         .run_complex = run_complex_cumulative_sum};

nde_array *nde_cumulative_sum(nde_scope *s, nde_array *x, int64_t axis, bool include_initial)
{
    return nde_apply(
        s, &cumulative_sum_op, &x,
        &(nde_cumulative_attributes){.axis = axis, .include_initial = include_initial, .dtype = NDE_DEFAULT_DTYPE});
}

static bool infer_diff(nde_application *call)
{
    const diff_attributes *given = call->attributes;
    if (given->n < 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the order is %" PRId64 ", not 0 or more", given->n);
    if (call->n_inputs != 1 + given->prepend + given->append)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "there are %d inputs, but prepend and append call for %d",
                          call->n_inputs, 1 + given->prepend + given->append);
    if (!nde_infer_along_axis(call))
        return false;
    /* Each order is recorded as nodes of its own, and only a known extent ends them early. */
    enum { HIGHEST_OPEN_ORDER = 65536 };
    bool is_open = false;
    for (int32_t i = 0; i < call->n_inputs; i++)
        is_open |= call->axis < call->inputs[i]->ndim && call->inputs[i]->shape[call->axis] == NDE_OPEN;
    return !is_open || given->n <= HIGHEST_OPEN_ORDER ||
           nde_refuse(call, NDE_ERROR_UNSUPPORTED, "the order is %" PRId64 ", but on an open axis at most %d", given->n,
                      HIGHEST_OPEN_ORDER);
}

/* A scalar stands for one slice. */
static nde_array *as_slices(const nde_application *call, nde_array *end)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    if (end->ndim > 0)
        return end;
    nde_array *slice = nde_count_nonzero(s, nde_slice(s, x, call->axis, 0, 0, 1), NDE_AXES(call->axis), true);
    return nde_full_like(s, slice, end, nde_promote(x, end));
}

static void expand_diff(const nde_application *call, nde_array **result)
{
    const diff_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    nde_array *parts[3], *x = call->inputs[0];
    int32_t count = 0;
    if (given->prepend)
        parts[count++] = as_slices(call, call->inputs[1]);
    parts[count++] = x;
    if (given->append)
        parts[count++] = as_slices(call, call->inputs[call->n_inputs - 1]);
    if (count > 1)
        x = nde_concat(s, parts, count, call->axis);
    const int64_t mark = s->n_handles;
    for (int64_t i = 0; x && i < given->n && x->shape[call->axis] != 0; i++) {
        nde_array *later = nde_slice(s, x, call->axis, 1, NDE_NONE, 1),
                  *earlier = nde_slice(s, x, call->axis, 0, -1, 1);
        x = nde_scope_keep_only(s, mark, (x->dtype == NDE_BOOL ? nde_not_equal : nde_subtract)(s, later, earlier));
    }
    *result = x == call->inputs[0] ? nde_copy(s, x) : x;
}

static const nde_op diff_op = {
    NDE_OPERATOR("diff", 1, "x, [before], [after]", "The differences of neighbours along an axis, n times over."),
    NDE_TAKES(diff_attributes, NDE_AN_AXIS(diff_attributes, -1),
              NDE_OPTIONAL(diff_attributes, n, "n", INT, .integer = 1), NDE_A_FLAG(diff_attributes, prepend),
              NDE_A_FLAG(diff_attributes, append)),
    .n_optional = 2,
    .n_outputs = 1,
    .infer = infer_diff,
    .expand = expand_diff,
    .takes_complex = true};

nde_array *nde_diff(nde_scope *s, nde_array *x, int64_t axis, int64_t n)
{
    return nde_apply(s, &diff_op, &x, &(diff_attributes){.axis = axis, .n = n});
}

const nde_op *const nde_cumulative_ops[] = {&cumulative_sum_op, &diff_op, NULL};
