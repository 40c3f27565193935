/* Max, average and adaptive pooling. Each is a formula, one axis at a time, unless the back end has a kernel. */
#include "ops/nn/pooling.h"

#include "ops/core/families.h"
#include "ops/nn/images.h"
#include "ops/nn/taps.h"
#include "ops/nn/window.h"
#include "ops/shape/like.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

/* For the reads, which are whole vectors of rows, and then for each window. */
static int64_t pool_cost(const nde_call *call)
{
    const nde_pooling *pooling = NDE_PARAMETERS(call, nde_pooling);
    const int64_t taps = NDE_WINDOW_PRODUCT(&pooling->window, kernel);
    return nde_saturating_product(nde_call_size(call), pooling->kind == NDE_POOL_INDICES ? 4 * taps : taps / 2 + 2);
}

const nde_primitive nde_pool_primitive = {.name = "pool", .cpu = nde_cpu_pool, .cost = pool_cost};

#define A_SETTING(member) NDE_OPTIONAL(nde_pool_attributes, member, #member, INTS, .count = 0)
#define A_WINDOW                                                                                                       \
    NDE_REQUIRED(nde_pool_attributes, kernel, "kernel", INTS), A_SETTING(stride), A_SETTING(padding),                  \
        NDE_A_FLAG(nde_pool_attributes, ceil_mode)
#define TAKES_MAX_WINDOW NDE_TAKES(nde_pool_attributes, A_WINDOW, A_SETTING(dilation))
#define TAKES_AVERAGE_WINDOW                                                                                           \
    NDE_TAKES(nde_pool_attributes, A_WINDOW,                                                                           \
              NDE_OPTIONAL(nde_pool_attributes, count_include_pad, "count_include_pad", BOOL, .integer = true),        \
              A_SETTING(dilation))
#define TAKES_SIZES NDE_TAKES(nde_pool_attributes, NDE_REQUIRED(nde_pool_attributes, sizes, "sizes", INTS))

static const nde_op max_pool_op, adaptive_max_pool_op;

/* ---- The windows ---- */

/* An adaptive axis whose windows differ has a stride of 0, and a kernel that none of them exceeds. */
static bool is_uneven(const nde_window_axis *axis)
{
    return axis->stride == 0;
}

static bool describe_adaptive(nde_window *window, const nde_application *call, int32_t n_axes, const int64_t *extents)
{
    const nde_pool_attributes *given = call->attributes;
    int64_t sizes[NDE_WINDOW_AXES];
    if (given->sizes.count == 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "no sizes were given");
    if (!nde_expand_setting(call, "size", given->sizes, n_axes, -1, -1, sizes))
        return false;
    for (int32_t axis = 0, i = n_axes - NDE_WINDOW_AXES; axis < NDE_WINDOW_AXES; axis++, i++) {
        const int64_t in = i < 0 ? 1 : extents[i], out = i < 0 || sizes[i] == -1 ? in : sizes[i];
        if (in == 0)
            return nde_refuse(call, NDE_ERROR_SHAPE, "axis %d is empty, so a window holds no element", i + 2);
        const int64_t whole = in > 0 && out > 0 ? in / out : 1;
        const bool is_even = in > 0 && whole * out == in;
        window->axes[axis] =
            (nde_window_axis){in, out, is_even ? whole : nde_saturating_sum(whole, 2), is_even ? whole : 0, 1, 0, 0};
    }
    return true;
}

/* Beyond the padding's width, only a dilation that steps over the whole input can leave a window empty. */
static bool check_windows_hold_elements(const nde_application *call, const nde_window_axis *axis)
{
    const int64_t padding = nde_larger(axis->before, axis->after), span = nde_window_span(axis);
    if (padding >= span)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the padding is %" PRId64 ", which fills a window of %" PRId64,
                          padding, span);
    for (int64_t i = 0; axis->in < axis->dilation && i < axis->out; i++)
        if (nde_window_cover(axis, i, false).count < 1)
            return nde_refuse(call, NDE_ERROR_SHAPE, "a window holds no element of an axis of %" PRId64, axis->in);
    return true;
}

static bool describe_sliding(nde_window *window, const nde_application *call, int32_t n_axes, const int64_t *extents)
{
    const nde_pool_attributes *given = call->attributes;
    int64_t kernel[NDE_WINDOW_AXES];
    if (!nde_expand_setting(call, "kernel", given->kernel, n_axes, 1, 0, kernel) ||
        !nde_describe_window(window, call, n_axes, extents, kernel, given->stride.count ? given->stride : given->kernel,
                             given->padding, given->dilation) ||
        !nde_count_windows(window, call, given->ceil_mode))
        return false;
    for (int32_t axis = 0; axis < NDE_WINDOW_AXES; axis++)
        if (!check_windows_hold_elements(call, &window->axes[axis]))
            return false;
    return true;
}

bool nde_describe_pooling(nde_pooling *pooling, const nde_application *call)
{
    const nde_op *op = call->op;
    const nde_array *x = call->inputs[0];
    const bool is_adaptive = op == &adaptive_max_pool_op || op == &nde_adaptive_max_pool_indices_op ||
                             op == &nde_adaptive_avg_pool_op || op == &nde_adaptive_avg_pool_adjoint_op;
    pooling->kind = op == &max_pool_op || op == &nde_max_pool_adjoint_op || op == &adaptive_max_pool_op ? NDE_POOL_MAX
                    : op == &nde_max_pool_indices_op || op == &nde_adaptive_max_pool_indices_op ? NDE_POOL_INDICES
                                                                                                : NDE_POOL_AVERAGE;
    const bool is_average = pooling->kind == NDE_POOL_AVERAGE;
    pooling->counts_padding =
        is_average && !is_adaptive && ((const nde_pool_attributes *)call->attributes)->count_include_pad;
    if (!nde_check_image(call, x) || (is_average && !nde_check_averageable(call)))
        return false;
    return is_adaptive ? describe_adaptive(&pooling->window, call, x->ndim - 2, x->shape + 2)
                       : describe_sliding(&pooling->window, call, x->ndim - 2, x->shape + 2);
}

const nde_window_axis *nde_pooled_window(const nde_pooling *pooling, const nde_application *call, int32_t axis)
{
    return &pooling->window.axes[NDE_WINDOW_AXES - call->ndim + axis];
}

static bool infer_pool(nde_application *call)
{
    nde_pooling pooling = {0};
    if (!nde_describe_pooling(&pooling, call) || !nde_infer_same(call))
        return false;
    for (int32_t axis = 2; axis < call->ndim; axis++)
        call->shape[axis] = nde_pooled_window(&pooling, call, axis)->out;
    call->operand_dtype = nde_without_halves(call->dtype);
    call->dtype = pooling.kind == NDE_POOL_INDICES ? NDE_INT64 : call->dtype;
    return true;
}

static bool infer_pool_adjoint(nde_application *call)
{
    return infer_pool(call) && nde_infer_adjoint(call);
}

static bool infer_max_pool_adjoint(nde_application *call)
{
    return nde_check_averageable(call) && infer_pool_adjoint(call);
}

/* ---- The formula ---- */

static nde_cover uneven_cover(const nde_window_axis *axis, int64_t i)
{
    const int64_t whole = axis->in / axis->out, rest = axis->in % axis->out, first = i * whole + i * rest / axis->out;
    const int64_t count = (i + 1) * whole + nde_pieces((i + 1) * rest, axis->out) - first;
    return (nde_cover){first, count, count};
}

/* A short window repeats its last element, which changes no maximum, with a weight of 0. */
static double window_taps(const void *context, int64_t position, const nde_tap_column *column)
{
    const nde_pooled_axis *axis = context;
    const nde_cover cover = is_uneven(axis->window) ? uneven_cover(axis->window, position)
                                                    : nde_window_cover(axis->window, position, axis->counts_padding);
    for (int64_t j = 0; j < column->count; j++) {
        column->indices[j * column->step] = cover.first + nde_lesser(j, cover.count - 1) * axis->window->dilation;
        column->weights[j * column->step] = j < cover.count;
    }
    return (double)cover.divisor;
}

nde_taps nde_pooled_taps(const nde_pooled_axis *axis)
{
    const nde_window_axis *window = axis->window;
    return (nde_taps){window_taps, axis, nde_lesser(window->kernel, window->in), window->in, window->out};
}

/* The last axis goes first, so that of equal maxima the first in row-major order remains. */
static nde_array *pool_formula(const nde_application *call, const nde_pooling *pooling, nde_array *x)
{
    nde_scope *s = call->scope;
    nde_array *positions = pooling->kind == NDE_POOL_INDICES ? nde_positions_like(s, x) : NULL;
    /* An image whose channels are last in memory, as integer convolutions leave it, stays so. */
    const bool moves = pooling->kind == NDE_POOL_MAX && x && x->shape[1] > 1 && x->strides[1] == 1;
    x = moves ? nde_moveaxis(s, x, NDE_AXES(1), NDE_AXES(-1)) : x;
    int32_t axis = call->ndim - 1 - moves;
    if (pooling->kind == NDE_POOL_AVERAGE && nde_can_resample_plane(call, x, true)) {
        const nde_pooled_axis last[] = {{&pooling->window.axes[1], pooling->counts_padding},
                                        {&pooling->window.axes[2], pooling->counts_padding}};
        const nde_taps taps[] = {nde_pooled_taps(&last[0]), nde_pooled_taps(&last[1])};
        x = nde_resample_plane(call, x, axis > 2 ? &taps[0] : NULL, &taps[1], true);
        axis -= 2;
    }
    for (; axis >= 2 - moves; axis--) {
        const nde_pooled_axis pooled = {nde_pooled_window(pooling, call, axis + moves), pooling->counts_padding};
        const nde_taps taps = nde_pooled_taps(&pooled);
        if (pooling->kind == NDE_POOL_AVERAGE) {
            x = nde_weigh_taps(call, &taps, x, axis);
            continue;
        }
        nde_array *indices = nde_tap_indices(call, &taps), *windows = nde_take(s, x, indices, axis);
        if (positions) {
            nde_array *best = nde_argmax(s, windows, NDE_AXES(axis), true);
            positions = nde_take_along_axis(s, nde_take(s, positions, indices, axis), best, axis);
            positions = nde_squeeze(s, positions, NDE_AXES(axis));
        }
        x = nde_max(s, windows, NDE_AXES(axis), false);
    }
    return pooling->kind == NDE_POOL_INDICES ? positions : moves ? nde_moveaxis(s, x, NDE_AXES(-1), NDE_AXES(1)) : x;
}

/* ---- Running ---- */

bool nde_pools_globally(const nde_pooling *pooling)
{
    bool is_whole = pooling->kind != NDE_POOL_INDICES;
    for (const nde_window_axis *axis = pooling->window.axes; axis < pooling->window.axes + NDE_WINDOW_AXES; axis++)
        is_whole = is_whole && axis->kernel == axis->in && axis->dilation == 1 && axis->before + axis->after == 0 &&
                   axis->out == 1;
    return is_whole;
}

bool nde_suits_pool_kernel(const nde_application *call, const nde_pooling *pooling)
{
    /* A reduction adds up a larger plane more accurately, and shares it among threads. */
    enum { LARGEST_PLANE = 4096 };
    for (const nde_window_axis *axis = pooling->window.axes; axis < pooling->window.axes + NDE_WINDOW_AXES; axis++)
        if (is_uneven(axis) || (pooling->kind == NDE_POOL_AVERAGE && axis->dilation > 1))
            return false;
    return call->operand_dtype == NDE_FLOAT32 && nde_has_kernel(call, &nde_pool_primitive) &&
           !(nde_pools_globally(pooling) && NDE_WINDOW_PRODUCT(&pooling->window, in) > LARGEST_PLANE);
}

static nde_array *pool_by_kernel(const nde_application *call, const nde_pooling *pooling)
{
    const nde_dtype dtype = pooling->kind == NDE_POOL_INDICES ? NDE_INT64 : NDE_FLOAT32;
    nde_array *x = nde_packed(call, call->inputs[0], NDE_FLOAT32);
    nde_array *result =
        x ? nde_array_new(call->scope, call->op->name, call->device, dtype, call->shape, call->ndim) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_pool_primitive,
                  NDE_SHAPE(x->shape[0] * x->shape[1], NDE_WINDOW_PRODUCT(&pooling->window, out)));
    NDE_SET_PARAMETERS(&job.call, nde_pooling, pooling->window, pooling->kind, pooling->counts_padding);
    nde_job_add_operand(&job, x);
    nde_job_set_packed_result(&job, result);
    nde_job_submit(&job);
    return result;
}

static nde_array *run_pool(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_pooling pooling = {0};
    if (nde_extent_over(call->shape, call->ndim, UINT64_MAX) == 0 || !nde_describe_pooling(&pooling, call))
        return nde_constant_result(call, 0);
    if (nde_suits_pool_kernel(call, &pooling))
        return nde_in_dtype(s, pool_by_kernel(call, &pooling), call->dtype);
    if (nde_pools_globally(&pooling))
        return (pooling.kind == NDE_POOL_MAX ? nde_max : nde_mean)(s, call->inputs[0], (const int64_t[]){2, 3, 4},
                                                                   call->ndim - 2, true);
    nde_array *x = nde_in_dtype(s, call->inputs[0], call->operand_dtype);
    return nde_in_dtype(s, pool_formula(call, &pooling, x), call->dtype);
}

/* ---- The operators ---- */

static const nde_op max_pool_op = {NDE_OPERATOR("max_pool", 1, "x", "The maximum of each window of an image."),
                                   TAKES_MAX_WINDOW, .infer = infer_pool, .run = run_pool};

const nde_op nde_max_pool_indices_op = {
    NDE_OPERATOR("max_pool_indices", 1, "x", "The row-major position in x of each element that max_pool chooses."),
    TAKES_MAX_WINDOW, .infer = infer_pool, .run = run_pool};

const nde_op nde_max_pool_adjoint_op = {
    NDE_OPERATOR("max_pool_adjoint", 2, "x, values", "Each value, added where max_pool found its maximum in x."),
    TAKES_MAX_WINDOW, .infer = infer_max_pool_adjoint, .run = nde_run_pool_adjoint};

nde_array *nde_max_pool(nde_scope *s, nde_array *x, const int64_t *kernel, int32_t n_kernel, const int64_t *stride,
                        int32_t n_stride, const int64_t *padding, int32_t n_padding, const int64_t *dilation,
                        int32_t n_dilation, bool ceil_mode)
{
    return nde_apply(s, &max_pool_op, &x,
                     &(nde_pool_attributes){.kernel = {kernel, n_kernel},
                                            .stride = {stride, n_stride},
                                            .padding = {padding, n_padding},
                                            .dilation = {dilation, n_dilation},
                                            .ceil_mode = ceil_mode});
}

const nde_op nde_avg_pool_op = {NDE_OPERATOR("avg_pool", 1, "x", "The mean of each window of an image."),
                                TAKES_AVERAGE_WINDOW, .infer = infer_pool, .run = run_pool};

const nde_op nde_avg_pool_adjoint_op = {
    NDE_OPERATOR("avg_pool_adjoint", 2, "like, values", "Each value, shared out over its window of avg_pool."),
    TAKES_AVERAGE_WINDOW, .infer = infer_pool_adjoint, .run = nde_run_pool_adjoint};

nde_array *nde_avg_pool(nde_scope *s, nde_array *x, const int64_t *kernel, int32_t n_kernel, const int64_t *stride,
                        int32_t n_stride, const int64_t *padding, int32_t n_padding, bool ceil_mode,
                        bool count_include_pad)
{
    return nde_apply(s, &nde_avg_pool_op, &x,
                     &(nde_pool_attributes){.kernel = {kernel, n_kernel},
                                            .stride = {stride, n_stride},
                                            .padding = {padding, n_padding},
                                            .ceil_mode = ceil_mode,
                                            .count_include_pad = count_include_pad});
}

static const nde_op adaptive_max_pool_op = {
    NDE_OPERATOR("adaptive_max_pool", 1, "x", "The maxima of windows that divide an image into given sizes."),
    TAKES_SIZES, .infer = infer_pool, .run = run_pool};

const nde_op nde_adaptive_max_pool_indices_op = {
    NDE_OPERATOR("adaptive_max_pool_indices", 1, "x",
                 "The row-major position in x of each element that adaptive_max_pool chooses."),
    TAKES_SIZES, .infer = infer_pool, .run = run_pool};

nde_array *nde_adaptive_max_pool(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes)
{
    return nde_apply(s, &adaptive_max_pool_op, &x, &(nde_pool_attributes){.sizes = {sizes, n_sizes}});
}

const nde_op nde_adaptive_avg_pool_op = {
    NDE_OPERATOR("adaptive_avg_pool", 1, "x", "The means of windows that divide an image into given sizes."),
    TAKES_SIZES, .infer = infer_pool, .run = run_pool};

const nde_op nde_adaptive_avg_pool_adjoint_op = {
    NDE_OPERATOR("adaptive_avg_pool_adjoint", 2, "like, values",
                 "Each value, shared out over its window of adaptive_avg_pool."),
    TAKES_SIZES, .infer = infer_pool_adjoint, .run = nde_run_pool_adjoint};

nde_array *nde_adaptive_avg_pool(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes)
{
    return nde_apply(s, &nde_adaptive_avg_pool_op, &x, &(nde_pool_attributes){.sizes = {sizes, n_sizes}});
}

const nde_op *const nde_pooling_ops[] = {&max_pool_op,
                                         &nde_max_pool_indices_op,
                                         &nde_max_pool_adjoint_op,
                                         &nde_avg_pool_op,
                                         &nde_avg_pool_adjoint_op,
                                         &adaptive_max_pool_op,
                                         &nde_adaptive_max_pool_indices_op,
                                         &nde_adaptive_avg_pool_op,
                                         &nde_adaptive_avg_pool_adjoint_op,
                                         NULL};
