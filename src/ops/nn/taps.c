#include "ops/nn/taps.h"

#include "backend/primitives/resample.h"
#include "ops/index/adjoints.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

/* The last two have a unit axis at the end, for the axes after the resampled one. */
typedef struct tables {
    nde_array *indices, *weights;
    nde_array *divisors; /* NULL if all are 1 */
} tables;

/* The table is built on the host, so it is first held to the limits of the device and the engine. */
static bool check_table(const nde_application *call, const nde_taps *taps)
{
    nde_application table = {.scope = call->scope, .op = call->op, .device = call->device, .dtype = NDE_FLOAT64};
    nde_set_shape(&table, NDE_SHAPE(2, nde_saturating_sum(taps->count, 1), taps->out));
    if (!nde_scope_is_ok(call->scope) || !nde_check_storable(&table))
        return false;
    const int64_t bytes = taps->count * taps->out * (int64_t)sizeof(int64_t);
    const int64_t limit = call->device->backend->budget.limit;
    return !limit || bytes <= limit ||
           nde_refuse(call, NDE_ERROR_MEMORY,
                      "out of memory for a table of %" PRId64 " bytes: max_memory_bytes is %" PRId64, bytes, limit);
}

static tables make_tables(const nde_application *call, const nde_taps *taps, nde_dtype weight_dtype)
{
    nde_scope *s = call->scope;
    if (!check_table(call, taps))
        return (tables){0};
    const int64_t count = taps->count, out = taps->out, size = count * out;
    int64_t *indices = nde_malloc((size_t)(2 * size + out) * sizeof(double));
    if (!indices) {
        nde_refuse(call, NDE_ERROR_MEMORY, "out of memory for a table of positions");
        return (tables){0};
    }
    double *weights = (double *)(indices + size), *divisors = weights + size;
    bool divides = false;
    for (int64_t i = 0; i < out; i++) {
        divisors[i] = taps->rule(taps->context, i, &(nde_tap_column){indices + i, weights + i, count, out});
        divides |= divisors[i] != 1;
    }
    tables made = {.indices = nde_from_host(s, indices, size, NDE_INT64, NDE_SHAPE(count, out))};
    if (weight_dtype != NDE_DEFAULT_DTYPE) {
        made.weights =
            nde_in_dtype(s, nde_from_host(s, weights, size, NDE_FLOAT64, NDE_SHAPE(count, out, 1)), weight_dtype);
        if (divides)
            made.divisors =
                nde_in_dtype(s, nde_from_host(s, divisors, out, NDE_FLOAT64, NDE_SHAPE(out, 1)), weight_dtype);
    }
    nde_free(indices);
    return made;
}

nde_array *nde_tap_indices(const nde_application *call, const nde_taps *taps)
{
    return make_tables(call, taps, NDE_DEFAULT_DTYPE).indices;
}

nde_array *nde_single_taps(const nde_application *call, const nde_taps *taps)
{
    return nde_reshape(call->scope, nde_tap_indices(call, taps), NDE_SHAPE(taps->out));
}

/* As (the axes before, the axis, those after), which leaves room for an axis of taps at any rank. */
static nde_array *around_axis(nde_scope *s, nde_array *x, int32_t axis)
{
    return nde_reshape(s, x, NDE_SHAPE(nde_extent_over(x->shape, axis, UINT64_MAX), x->shape[axis], -1));
}

static nde_array *shaped_as(nde_scope *s, nde_array *result, const nde_array *x, int32_t axis, int64_t extent)
{
    int64_t shape[NDE_MAX_NDIM];
    for (int32_t i = 0; i < x->ndim; i++)
        shape[i] = i == axis ? extent : x->shape[i];
    return nde_reshape(s, result, shape, x->ndim);
}

static nde_array *weighted(nde_scope *s, nde_array *x, nde_array *weights)
{
    return nde_where(s, weights, nde_multiply(s, x, weights), nde_int(s, 0));
}

/* A few taps are added up in one fused pass. More are a reduction. */
static nde_array *weighted_sums(nde_scope *s, nde_array *x, const tables *t, int64_t count)
{
    enum { FEW_TAPS = 4 };
    if (count > FEW_TAPS)
        return nde_sum(s, weighted(s, nde_take(s, x, t->indices, 1), t->weights), NDE_AXES(1), false);
    nde_array *indices[FEW_TAPS] = {0}, *weights[FEW_TAPS] = {0}, *sums = NULL;
    nde_unstack(s, t->indices, 0, indices, FEW_TAPS);
    nde_unstack(s, t->weights, 0, weights, FEW_TAPS);
    for (int64_t j = 0; j < count; j++) {
        nde_array *term = weighted(s, nde_take(s, x, indices[j], 1), weights[j]);
        sums = j == 0 ? term : nde_add(s, sums, term);
    }
    return sums;
}

nde_array *nde_weigh_taps(const nde_application *call, const nde_taps *taps, nde_array *x, int32_t axis)
{
    nde_scope *s = call->scope;
    if (!x)
        return NULL;
    const tables t = make_tables(call, taps, x->dtype);
    nde_array *sums = weighted_sums(s, around_axis(s, x, axis), &t, taps->count);
    return shaped_as(s, t.divisors ? nde_divide(s, sums, t.divisors) : sums, x, axis, taps->out);
}

static int64_t resampling_cost(const nde_call *call)
{
    const nde_resampling *sizes = NDE_PARAMETERS(call, nde_resampling);
    const int64_t rows_read = nde_lesser(nde_pieces(sizes->in[0], call->shape[1]), sizes->n_taps[0]);
    return nde_saturating_product(nde_call_size(call), nde_saturating_product(rows_read, sizes->n_taps[1]));
}

const nde_primitive nde_resample_primitive = {.name = "resample", .cpu = nde_cpu_resample, .cost = resampling_cost};

bool nde_can_resample_plane(const nde_application *call, const nde_array *x, bool weighs)
{
    return x && x->ndim > 0 && x->shape[x->ndim - 1] <= INT32_MAX && nde_has_kernel(call, &nde_resample_primitive) &&
           (weighs ? x->dtype == NDE_FLOAT32 : nde_itemsize(x->dtype) == 4);
}

static double same_tap(const void *context, int64_t position, const nde_tap_column *column)
{
    (void)context, (void)position;
    column->indices[0] = 0;
    return column->weights[0] = 1;
}

nde_array *nde_resample_plane(const nde_application *call, nde_array *x, const nde_taps *rows, const nde_taps *columns,
                              bool weighs)
{
    nde_scope *s = call->scope;
    const nde_taps *taps[] = {rows ? rows : &(nde_taps){same_tap, NULL, 1, 1, 1}, columns};
    int64_t shape[NDE_MAX_NDIM];
    memcpy(shape, x->shape, (size_t)x->ndim * sizeof *shape);
    shape[x->ndim - 1] = columns->out;
    if (rows)
        shape[x->ndim - 2] = rows->out;
    tables t[2];
    for (int i = 0; i < 2; i++) {
        t[i] = make_tables(call, taps[i], weighs ? NDE_FLOAT32 : NDE_DEFAULT_DTYPE);
        t[i].weights = t[i].divisors ? nde_divide(s, t[i].weights, t[i].divisors) : t[i].weights;
    }
    nde_array *packed = nde_packed(call, x, x->dtype);
    nde_array *result =
        nde_scope_is_ok(s) ? nde_array_new(s, call->op->name, call->device, x->dtype, shape, x->ndim) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_resample_primitive,
                  NDE_SHAPE(x->size / taps[0]->in / columns->in, taps[0]->out, columns->out));
    NDE_SET_PARAMETERS(&job.call, nde_resampling, {taps[0]->in, columns->in}, {taps[0]->count, columns->count});
    nde_job_add_operand(&job, packed);
    for (int i = 0; i < (weighs ? 4 : 2); i++)
        nde_job_add_operand(&job, i < 2 ? t[i].indices : t[i - 2].weights);
    nde_job_set_packed_result(&job, result);
    nde_job_submit(&job);
    return result;
}

nde_array *nde_spread_taps(const nde_application *call, const nde_taps *taps, nde_array *y, int32_t axis)
{
    nde_scope *s = call->scope;
    nde_array *sums = y ? around_axis(s, y, axis) : NULL;
    if (!sums)
        return NULL;
    const tables t = make_tables(call, taps, y->dtype);
    nde_array *like =
        nde_broadcast_to(s, nde_zeros(s, y->dtype, NDE_SCALAR), NDE_SHAPE(sums->shape[0], taps->in, sums->shape[2]));
    sums = nde_expand_dims(s, t.divisors ? nde_divide(s, sums, t.divisors) : sums, NDE_AXES(1));
    return shaped_as(s, nde_take_adjoint(s, like, t.indices, weighted(s, sums, t.weights), 1), y, axis, taps->in);
}

bool nde_infer_adjoint(nde_application *call)
{
    const nde_array *values = call->inputs[1];
    if (!nde_shapes_agree(values->shape, values->ndim, call->shape, call->ndim))
        return nde_refuse(call, NDE_ERROR_SHAPE, "the values have shape %s, not %s", NDE_SHAPE_TEXT(values),
                          NDE_LIST_TEXT(call->shape, call->ndim));
    return nde_infer_same(call);
}

bool nde_check_averageable(const nde_application *call)
{
    return nde_is_float(call->inputs[0]->dtype) ||
           nde_refuse(call, NDE_ERROR_DTYPE, "x is %s, not a float", nde_dtype_name(call->inputs[0]->dtype));
}
