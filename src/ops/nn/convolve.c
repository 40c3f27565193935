/* Computing convolutions and their two adjoints, once the settings have been checked. */
#include "backend/primitives/correlation.h"
#include "ops/nn/layers.h"

#include <ndengine/ndengine.h>

enum { RANK = 2 + NDE_WINDOW_AXES };

static int64_t cost_of_convolution(const nde_call *call)
{
    enum { MULTIPLY_ADDS_AN_ADD = 16 };
    const nde_convolving *given = nde_convolving_of(call);
    const int64_t depth = given->in_channels / given->groups * NDE_WINDOW_PRODUCT(&given->window, kernel);
    return nde_saturating_product(nde_call_size(call), nde_pieces(depth, MULTIPLY_ADDS_AN_ADD) + 1);
}

const nde_primitive nde_convolution_primitive = {
    .name = "convolution", .cpu = nde_cpu_convolution, .cost = cost_of_convolution};

const nde_primitive nde_correlation_primitive = {
    .name = "correlation", .cpu = nde_cpu_correlation, .cost = cost_of_convolution};

const nde_primitive nde_turn_kernels_primitive = {
    .name = "turn_kernels", .cpu = nde_cpu_turn_kernels, .element_cost = 2};

#define SHAPE_WITH(first, second, window, member)                                                                      \
    NDE_SHAPE(first, second, (window)->axes[0].member, (window)->axes[1].member, (window)->axes[2].member)

/* The windows of x, as a copy of (batch, groups, a group's channels * taps, positions). */
static nde_array *patches_of(const nde_application *call, nde_array *x, const nde_window *window, int64_t groups)
{
    nde_scope *s = call->scope;
    int64_t shape[RANK + NDE_WINDOW_AXES] = {x->shape[0], x->shape[1]}, strides[RANK + NDE_WINDOW_AXES];
    for (int i = 0; i < NDE_WINDOW_AXES; i++)
        shape[2 + i] = (window->axes[i].out - 1) * window->axes[i].stride + nde_window_span(&window->axes[i]);
    nde_array *padded = nde_zeros(s, call->dtype, shape, RANK), *inside = padded;
    x = nde_reshape(s, x, SHAPE_WITH(shape[0], shape[1], window, in));
    for (int i = 0; i < NDE_WINDOW_AXES; i++) {
        const nde_window_axis *axis = &window->axes[i];
        const int64_t first = nde_clamp(axis->before, 0, shape[2 + i]),
                      count = nde_clamp(axis->before + axis->in, first, shape[2 + i]) - first;
        const int64_t skipped = nde_larger(-axis->before, 0);
        inside = nde_slice(s, inside, 2 + i, first, first + count, 1);
        x = nde_slice(s, x, 2 + i, skipped, skipped + count, 1);
    }
    if (nde_assign(s, inside, x) != NDE_OK)
        return NULL;
    memcpy(strides, padded->strides, 2 * sizeof *strides);
    for (int i = 0; i < NDE_WINDOW_AXES; i++) {
        const nde_window_axis *axis = &window->axes[i];
        shape[2 + i] = axis->kernel;
        strides[2 + i] = axis->kernel > 1 ? padded->strides[2 + i] * axis->dilation : 0;
        shape[RANK + i] = axis->out;
        strides[RANK + i] = axis->out > 1 ? padded->strides[2 + i] * axis->stride : 0;
    }
    return nde_reshape(s, nde_strided(call, padded, shape, strides, RANK + NDE_WINDOW_AXES),
                       NDE_SHAPE(shape[0], groups, -1, NDE_WINDOW_PRODUCT(window, out)));
}

nde_array *nde_add_to_channels(nde_scope *s, nde_array *x, nde_array *bias)
{
    int64_t shape[RANK] = {-1, 1, 1, 1};
    if (!x || !bias)
        return x;
    return nde_in_dtype(
        s, nde_add(s, x, nde_reshape(s, nde_in_dtype(s, bias, nde_without_halves(x->dtype)), shape, x->ndim - 1)),
        x->dtype);
}

static bool suits_kernel(const nde_application *call, const nde_window *window)
{
    int64_t plane = 1;
    for (const nde_window_axis *axis = window->axes; axis < window->axes + NDE_WINDOW_AXES; axis++)
        plane = nde_saturating_product(plane, axis->in + nde_magnitude(axis->before) + nde_magnitude(axis->after));
    return nde_has_kernel(call, &nde_convolution_primitive) && call->dtype != NDE_FLOAT64 && plane < NDE_LARGEST_PLANE;
}

nde_array *nde_convolve(const nde_application *call, nde_array *x, nde_array *w, nde_array *bias,
                        const nde_window *window, int64_t groups, const nde_sequel *sequel)
{
    nde_scope *s = call->scope;
    const int64_t batch = x->shape[0], channels = w->shape[0], positions = NDE_WINDOW_PRODUCT(window, out);
    const int32_t ndim = x->ndim;
    int64_t shape[RANK] = {batch, channels};
    for (int32_t axis = 2; axis < ndim; axis++)
        shape[axis] = window->axes[axis + NDE_WINDOW_AXES - ndim].out;
    if (!suits_kernel(call, window) || x->shape[1] > INT32_MAX) {
        w = nde_reshape(s, nde_in_dtype(s, w, call->dtype), NDE_SHAPE(groups, channels / groups, -1));
        nde_array *y = nde_reshape(s, nde_matmul(s, w, patches_of(call, x, window, groups)), shape, ndim);
        return nde_run_sequel(s, nde_add_to_channels(s, y, bias), sequel);
    }
    x = nde_packed(call, x, NDE_FLOAT32);
    w = nde_packed(call, w, NDE_FLOAT32);
    const nde_epilogue_plan plan = nde_plan_epilogue(call, bias, sequel);
    nde_array *result =
        nde_scope_is_ok(s) ? nde_array_new(s, call->op->name, call->device, NDE_FLOAT32, shape, ndim) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_convolution_primitive, NDE_SHAPE(batch, channels, positions));
    NDE_SET_PARAMETERS(&job.call, nde_convolving, *window, (int32_t)x->shape[1], (int32_t)groups, plan.epilogue);
    nde_job_add_operand(&job, x);
    nde_job_add_operand(&job, w);
    return nde_submit_layer(&job, call, &plan, result);
}

static nde_array *correlate_by_kernel(const nde_application *call, nde_array *x, nde_array *y, const nde_window *window,
                                      int64_t groups)
{
    nde_scope *s = call->scope;
    x = nde_packed(call, x, NDE_FLOAT32);
    y = nde_packed(call, y, NDE_FLOAT32);
    nde_array *result =
        x && y ? nde_array_new(s, call->op->name, call->device, NDE_FLOAT32, call->shape, call->ndim) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_correlation_primitive,
                  NDE_SHAPE(y->shape[0], y->shape[1], NDE_WINDOW_PRODUCT(window, out)));
    NDE_SET_PARAMETERS(&job.call, nde_convolving, *window, (int32_t)x->shape[1], .groups = (int32_t)groups);
    nde_job_add_operand(&job, x);
    nde_job_add_operand(&job, y);
    nde_job_set_packed_result(&job, result);
    nde_job_submit(&job);
    return nde_in_dtype(s, result, call->dtype);
}

nde_array *nde_correlate(const nde_application *call, nde_array *x, nde_array *y, const nde_window *window,
                         int64_t groups)
{
    enum { MOST_AT_ONCE = 1 << 24 };
    if (nde_has_kernel(call, &nde_correlation_primitive) && suits_kernel(call, window) && x->shape[1] <= INT32_MAX &&
        NDE_WINDOW_PRODUCT(window, kernel) <= NDE_MOST_CORRELATED_TAPS)
        return correlate_by_kernel(call, x, y, window, groups);
    nde_scope *s = call->scope;
    nde_application wide = *call;
    wide.dtype = nde_without_halves(call->dtype);
    const int64_t positions = NDE_WINDOW_PRODUCT(window, out), mark = s->n_handles;
    const int64_t each = nde_saturating_product(x->shape[1] * NDE_WINDOW_PRODUCT(window, kernel),
                                                nde_larger(positions, y->shape[1] / groups));
    nde_array *total = NULL;
    for (int64_t first = 0, count = nde_larger(MOST_AT_ONCE / each, 1); first < x->shape[0] && nde_scope_is_ok(s);
         first += count) {
        nde_array *some = nde_slice(s, x, 0, first, first + count, 1);
        nde_array *rows = nde_reshape(s, nde_in_dtype(s, nde_slice(s, y, 0, first, first + count, 1), wide.dtype),
                                      NDE_SHAPE(-1, groups, y->shape[1] / groups, positions));
        nde_array *part = nde_sum(
            s, nde_matmul(s, rows, nde_matrix_transpose(s, some ? patches_of(&wide, some, window, groups) : NULL)),
            NDE_AXES(0), false);
        total = nde_scope_keep_only(s, mark, total ? nde_add(s, total, part) : part);
    }
    return nde_in_dtype(s, nde_reshape(s, total, call->shape, call->ndim), call->dtype);
}

/* ---- Back to the input. The positions with one remainder by the stride, a phase, are reached by evenly spaced taps.
 * So each phase is a convolution of stride 1, and nothing is multiplied by the zeros that a stride leaves. ---- */

static int64_t taps_apart(const nde_window_axis *axis)
{
    int64_t common = axis->stride;
    for (int64_t other = axis->dilation, rest; other; common = other, other = rest)
        rest = common % other;
    return axis->stride / common;
}

/* Of the phase that a first tap reaches. Returns its first position. */
static int64_t describe_phase(nde_window_axis *phase, const nde_window_axis *axis, int64_t tap)
{
    const int64_t reach = tap * axis->dilation - axis->before,
                  first = (reach % axis->stride + axis->stride) % axis->stride;
    *phase = (nde_window_axis){.in = axis->out,
                               .out = nde_pieces(nde_larger(axis->in - first, 0), axis->stride),
                               .kernel = nde_pieces(axis->kernel - tap, taps_apart(axis)),
                               .stride = 1,
                               .dilation = axis->dilation * taps_apart(axis) / axis->stride};
    phase->before = nde_window_span(phase) - 1 + (reach - first) / axis->stride;
    phase->after = phase->out - 1 + nde_window_span(phase) - phase->before - phase->in;
    return first;
}

/* w with its channels exchanged within each group, and its kernels reversed. */
static nde_array *turned_weights(const nde_application *call, nde_array *w, const nde_window *window, int64_t groups)
{
    nde_scope *s = call->scope;
    const int64_t out = w->shape[0] / groups, in = w->shape[1];
    const int64_t shape[] = {groups * in, out, window->axes[0].kernel, window->axes[1].kernel, window->axes[2].kernel};
    if (call->dtype == NDE_FLOAT64 || !nde_has_kernel(call, &nde_turn_kernels_primitive)) {
        w = nde_permute_dims(s, nde_reshape(s, w, NDE_SHAPE(groups, out, in, -1)), NDE_AXES(0, 2, 1, 3));
        return nde_flip(s, nde_reshape(s, w, shape, RANK), NDE_AXES(2, 3, 4));
    }
    w = nde_packed(call, w, NDE_FLOAT32);
    nde_array *result = w ? nde_array_new(s, call->op->name, call->device, NDE_FLOAT32, shape, RANK) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_turn_kernels_primitive,
                  NDE_SHAPE(groups, out, in, NDE_WINDOW_PRODUCT(window, kernel)));
    nde_job_add_packed(&job, w);
    nde_job_set_packed_result(&job, result);
    nde_job_submit(&job);
    return result;
}

/* Writes it into `whole`, or returns it if that is NULL. */
static nde_array *run_phase(const nde_application *call, nde_array *whole, nde_array *y, nde_array *w,
                            const nde_window *window, int64_t groups, int64_t number)
{
    nde_scope *s = call->scope;
    nde_window phase;
    for (int i = 0; i < NDE_WINDOW_AXES; i++) {
        const nde_window_axis *axis = &window->axes[i];
        const int64_t count = nde_lesser(taps_apart(axis), axis->kernel), tap = number % count;
        const int64_t first = describe_phase(&phase.axes[i], axis, tap);
        number /= count;
        w = nde_slice(s, w, 2 + i, (axis->kernel - 1 - tap) % taps_apart(axis), NDE_NONE, taps_apart(axis));
        whole = whole ? nde_slice(s, whole, 2 + i, first, NDE_NONE, axis->stride) : NULL;
    }
    nde_array *part =
        w && NDE_WINDOW_PRODUCT(&phase, out) > 0 ? nde_convolve(call, y, w, NULL, &phase, groups, NULL) : NULL;
    if (whole && part)
        nde_assign(s, whole, part);
    return part;
}

nde_array *nde_convolve_back(const nde_application *call, nde_array *y, nde_array *w, const nde_window *window,
                             int64_t groups)
{
    nde_scope *s = call->scope;
    int64_t n_phases = 1;
    for (const nde_window_axis *axis = window->axes; axis < window->axes + NDE_WINDOW_AXES; axis++)
        n_phases *= nde_lesser(taps_apart(axis), axis->kernel);
    y = nde_reshape(s, nde_packed(call, y, nde_without_halves(call->dtype)),
                    SHAPE_WITH(y->shape[0], y->shape[1], window, out));
    w = turned_weights(call, w, window, groups);
    if (NDE_WINDOW_PRODUCT(window, stride) == 1)
        return nde_reshape(s, run_phase(call, NULL, y, w, window, groups, 0), call->shape, call->ndim);
    nde_array *whole = nde_zeros(s, call->dtype, SHAPE_WITH(call->shape[0], call->shape[1], window, in));
    for (int64_t phase = 0, mark = s->n_handles; phase < n_phases && nde_scope_is_ok(s); phase++) {
        run_phase(call, whole, y, w, window, groups, phase);
        nde_scope_keep_only(s, mark, NULL);
    }
    return nde_reshape(s, whole, call->shape, call->ndim);
}
