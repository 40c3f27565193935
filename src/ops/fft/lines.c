#include "ops/fft/lines.h"

#include <inttypes.h>
#include <math.h>
#include <ndengine/ndengine.h>

static int64_t cost_of_fourier(const nde_call *call)
{
    const int64_t each = (68 - __builtin_clzll((uint64_t)call->shape[1])) / 4;
    return nde_saturating_product(nde_call_size(call), each * (1 + NDE_PARAMETERS(call, nde_fourier)->n_further));
}

const nde_primitive nde_fourier_primitive = {
    .name = "fourier", .cpu = nde_cpu_fourier, .cuda = nde_cuda_fourier, .cost = cost_of_fourier};

bool nde_check_norm(const nde_application *call, int64_t norm)
{
    return (norm >= NDE_FFT_BACKWARD && norm <= NDE_FFT_FORWARD) ||
           nde_refuse(call, NDE_ERROR_ARGUMENT, "%" PRId64 " is not an nde_fft_norm", norm);
}

double nde_scale_of_norm(int64_t norm, bool is_backward, int64_t length)
{
    if (norm == NDE_FFT_ORTHO)
        return 1 / sqrt((double)length);
    return is_backward == (norm == NDE_FFT_BACKWARD) ? 1 / (double)length : 1;
}

int64_t nde_signal_length(nde_fourier_kind kind, int64_t given, int64_t extent)
{
    if (given != NDE_NONE)
        return given;
    return kind != NDE_HALF_TO_REAL || extent == NDE_OPEN ? extent : nde_saturating_product(2, extent - 1);
}

bool nde_check_signal_length(const nde_application *call, nde_fourier_kind kind, int64_t given, int64_t extent)
{
    const int64_t length = nde_signal_length(kind, given, extent);
    if (length >= 1 || (given == NDE_NONE && extent == NDE_OPEN))
        return true;
    if (given != NDE_NONE)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the length is %" PRId64 ", not 1 or more", length);
    return nde_refuse(call, NDE_ERROR_ARGUMENT, "an extent of %" PRId64 " is a signal of no points; give its length",
                      extent);
}

nde_array *nde_packed_as(const nde_application *call, nde_array *x, const int64_t *shape, int32_t ndim)
{
    /* The shape of a result that was refused may overflow. */
    if (!x)
        return NULL;
    int64_t strides[NDE_MAX_NDIM];
    nde_row_major_strides(strides, shape, ndim);
    return nde_strided(call, x, shape, strides, ndim);
}

nde_array *nde_fitted(nde_scope *s, nde_array *x, int32_t axis, int64_t extent)
{
    if (!x || x->shape[axis] >= extent)
        return nde_slice(s, x, axis, 0, extent, 1);
    int64_t shape[NDE_MAX_NDIM];
    memcpy(shape, x->shape, (size_t)x->ndim * sizeof *shape);
    shape[axis] = extent - shape[axis];
    return nde_concat(s, (nde_array *[]){x, nde_zeros(s, x->dtype, shape, x->ndim)}, 2, axis);
}

/* `lines` is (outer, length, inner). */
static nde_array *submit(const nde_application *call, nde_array *x, const int64_t *lines, const nde_fourier *how)
{
    const int64_t shape[] = {lines[0], nde_points_written(how->kind, lines[1]), lines[2], nde_parts_written(how->kind)};
    nde_array *result = x ? nde_array_new(call->scope, call->op->name, call->device, x->dtype, shape, 4) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_fourier_primitive, lines, 3);
    _Static_assert(sizeof *how <= NDE_PARAMETER_BYTES, "the parameters fit");
    memcpy(job.call.parameters, how, sizeof *how);
    nde_job_add_packed(&job, x);
    nde_job_set_packed_result(&job, result);
    nde_job_submit(&job);
    return result;
}

/* ---- What a GPU's primitive leaves to other operators. x is (outer, inner, extent, parts). ---- */

static nde_array *imaginary_parts(nde_scope *s, nde_array *x)
{
    return nde_slice(s, x, 3, 1, 2, 1);
}

/* Subtracting from 0 gives no -0. */
static void conjugate(nde_scope *s, nde_array *x)
{
    nde_assign(s, imaginary_parts(s, x), nde_subtract(s, nde_int(s, 0), imaginary_parts(s, x)));
}

static nde_array *as_a_gpu_needs(const nde_application *call, nde_array *x, nde_transform how)
{
    nde_scope *s = call->scope;
    x = nde_fitted(s, x, 2, nde_points_read(how.kind, how.length));
    if (how.kind != NDE_HALF_TO_REAL)
        return x ? nde_packed(call, how.kind == NDE_REAL_TO_WHOLE ? nde_fitted(s, x, 3, 2) : x, x->dtype) : NULL;
    x = nde_copy(s, x);
    nde_array *ends = nde_slice(s, x, 2, 0, NDE_NONE, how.length % 2 ? how.length : how.length / 2);
    nde_assign(s, imaginary_parts(s, ends), nde_int(s, 0));
    if (!how.is_backward)
        conjugate(s, x);
    return x;
}

static nde_array *transform_on_gpu(const nde_application *call, nde_array *x, const int64_t *lines, nde_transform how)
{
    nde_scope *s = call->scope;
    const nde_dtype dtype = x->dtype;
    x = nde_packed_as(call, x, NDE_SHAPE(lines[0], lines[1], lines[2], nde_parts_read(how.kind)));
    x = as_a_gpu_needs(call, nde_permute_dims(s, x, NDE_AXES(0, 2, 1, 3)), how);
    x = submit(call, x, (int64_t[]){lines[0] * lines[2], how.length, 1},
               &(nde_fourier){.kind = how.kind == NDE_REAL_TO_WHOLE ? NDE_COMPLEX_TO_COMPLEX : how.kind,
                              .is_backward = how.is_backward,
                              .given = nde_points_read(how.kind, how.length),
                              .scale = 1});
    x = nde_packed_as(
        call, x, NDE_SHAPE(lines[0], lines[2], nde_points_written(how.kind, how.length), nde_parts_written(how.kind)));
    if (how.kind == NDE_REAL_TO_HALF && how.is_backward)
        conjugate(s, x);
    x = nde_permute_dims(s, x, NDE_AXES(0, 2, 1, 3));
    return nde_packed(call, how.scale == 1 ? x : nde_multiply(s, x, nde_float(s, how.scale)), dtype);
}

static void find_lines(int64_t *lines, const int64_t *shape, int32_t ndim, int32_t axis)
{
    const uint64_t before = (UINT64_C(1) << axis) - 1;
    lines[0] = nde_extent_over(shape, ndim, before);
    lines[1] = shape[axis];
    lines[2] = nde_extent_over(shape, ndim, ~before << 1);
}

nde_array *nde_transform_lines(const nde_application *call, nde_array *x, const int64_t *shape, int32_t ndim,
                               int32_t axis, nde_transform how)
{
    int64_t lines[3], transformed[NDE_MAX_NDIM];
    find_lines(lines, shape, ndim, axis);
    if (x && call->device->backend->type->device != NDE_CPU)
        return transform_on_gpu(call, x, lines, how);
    nde_fourier work = {.kind = how.kind, .is_backward = how.is_backward, .given = lines[1], .scale = how.scale};
    memcpy(transformed, shape, (size_t)ndim * sizeof *shape);
    transformed[axis] = nde_points_written(how.kind, how.length);
    for (int32_t other = ndim - 1; other >= 0; other--)
        if (how.further_axes >> other & 1)
            find_lines(work.further[work.n_further++], transformed, ndim, other);
    lines[1] = how.length;
    return submit(call, x, lines, &work);
}
