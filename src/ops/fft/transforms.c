/* Fourier transforms of complex and real arrays, an axis at a time. Inputs after the first are the lengths, for a graph
 * whose runs decide them. */
#include "ops/core/families.h"
#include "ops/fft/lines.h"
#include "ops/shape/dynamic.h"

#include <ndengine/ndengine.h>

typedef struct line_attributes {
    int64_t n;
    int64_t axis;
    int64_t norm;
} line_attributes;

typedef struct grid_attributes {
    const int64_t *sizes;
    int32_t n_sizes;
    const int64_t *axes;
    int32_t n_axes;
    int64_t norm;
} grid_attributes;

typedef struct transform_op {
    nde_op op;
    nde_fourier_kind kind; /* along the last of its axes */
    bool is_backward;
} transform_op;

/* A call of either form. */
typedef struct request {
    int32_t count;
    int32_t axes[NDE_MAX_NDIM];
    int64_t given[NDE_MAX_NDIM]; /* lengths, or NDE_NONE */
    bool is_open[NDE_MAX_NDIM];  /* a run decides that length */
    int64_t norm;
} request;

static const transform_op *op_of(const nde_application *call)
{
    return (const transform_op *)call->op;
}

static bool takes_lists(const nde_application *call)
{
    return call->op->n_optional != 1;
}

static nde_fourier_kind kind_along(const nde_application *call, const request *r, int32_t i)
{
    return i == r->count - 1 ? op_of(call)->kind : NDE_COMPLEX_TO_COMPLEX;
}

static bool read_lists(const nde_application *call, request *r)
{
    const grid_attributes *given = call->attributes;
    const int32_t ndim = call->inputs[0]->ndim, n_sizes = given->n_sizes == -1 ? 0 : given->n_sizes;
    const int32_t n_lengths = call->n_inputs > 1 ? call->n_inputs - 1 : n_sizes;
    const bool has_axes = given->n_axes != -1;
    if (!nde_check_list(call->scope, call->op->name, "sizes", given->sizes, n_sizes) ||
        (has_axes && !nde_check_list(call->scope, call->op->name, "axes", given->axes, given->n_axes)))
        return false;
    r->norm = given->norm;
    r->count = has_axes ? given->n_axes : n_lengths ? n_lengths : ndim;
    if (r->count > ndim)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "shape %s does not have %d axes", NDE_SHAPE_TEXT(call->inputs[0]),
                          r->count);
    if ((n_lengths && n_lengths != r->count) || (n_sizes && n_sizes != r->count))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "there are %d sizes for %d axes",
                          n_lengths != r->count ? n_lengths : n_sizes, r->count);
    uint64_t seen = 0;
    for (int32_t i = 0; i < r->count; i++) {
        if (!nde_resolve_axis(call, has_axes ? given->axes[i] : i - r->count, ndim, &r->axes[i]))
            return false;
        if (seen >> r->axes[i] & 1)
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "axis %d is repeated", r->axes[i]);
        seen |= UINT64_C(1) << r->axes[i];
        r->given[i] = n_sizes ? given->sizes[i] : NDE_NONE;
    }
    return true;
}

/* With `waits`, lengths that are arrays are read, and none is open. */
static bool read_request(const nde_application *call, request *r, bool waits)
{
    const nde_array *x = call->inputs[0];
    if (!takes_lists(call)) {
        const line_attributes *given = call->attributes;
        r->count = 1;
        r->given[0] = given->n;
        r->norm = given->norm;
        if (!nde_resolve_axis(call, given->axis, x->ndim, r->axes))
            return false;
    } else if (!read_lists(call, r)) {
        return false;
    }
    for (int32_t i = 0; i < r->count; i++) {
        nde_array *length = call->n_inputs > 1 ? call->inputs[1 + i] : NULL;
        const int64_t extent = x->shape[r->axes[i]];
        r->is_open[i] = length && !waits && !nde_is_weak(length);
        if (length && !r->is_open[i])
            r->given[i] = nde_value_of_bound(call->scope, length);
        if (!r->is_open[i] && takes_lists(call) && r->given[i] == -1) {
            r->given[i] = extent;
            r->is_open[i] = extent == NDE_OPEN;
        }
        if (!r->is_open[i] && !nde_check_signal_length(call, kind_along(call, r, i), r->given[i], extent))
            return false;
    }
    return nde_scope_is_ok(call->scope);
}

static void set_extents(nde_application *call, const request *r)
{
    for (int32_t i = 0; i < r->count; i++) {
        const nde_fourier_kind kind = kind_along(call, r, i);
        const int64_t length = nde_signal_length(kind, r->given[i], call->inputs[0]->shape[r->axes[i]]);
        call->shape[r->axes[i]] = r->is_open[i] ? NDE_OPEN : nde_transformed_extent(kind, length);
    }
}

static bool infer_transform(nde_application *call)
{
    const nde_dtype dtype = call->inputs[0]->dtype;
    const nde_fourier_kind kind = op_of(call)->kind;
    request r = {0};
    nde_infer_same(call);
    if (!nde_check_bounds(call, 1) || !read_request(call, &r, false) || !nde_check_norm(call, r.norm))
        return false;
    if (kind == NDE_REAL_TO_HALF && nde_is_complex(dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "x is %s, not real; use %s", nde_dtype_name(dtype),
                          takes_lists(call)          ? "fftn"
                          : op_of(call)->is_backward ? "ifft"
                                                     : "fft");
    if (kind != NDE_COMPLEX_TO_COMPLEX && r.count == 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "there is no axis to halve");
    call->operand_dtype = nde_without_halves(nde_part_dtype(dtype)) == NDE_FLOAT32 ? NDE_FLOAT32 : NDE_FLOAT64;
    call->dtype = kind == NDE_HALF_TO_REAL ? call->operand_dtype : nde_complex_for(call->operand_dtype);
    set_extents(call, &r);
    return true;
}

/* The halved axis is the first on the way from reals, and the last on the way to them. */
static int32_t position_of_step(const nde_application *call, const request *r, int32_t step)
{
    return op_of(call)->kind == NDE_HALF_TO_REAL ? step : r->count - 1 - step;
}

/* Adds the steps from `next` on that can be done in place, and returns their number. */
static int32_t take_further_axes(const nde_application *call, const request *r, int32_t next, nde_transform *how)
{
    int32_t count = 0;
    for (; call->device->backend->type->device == NDE_CPU && count < NDE_MOST_FURTHER_AXES && next + count < r->count;
         count++) {
        const int32_t i = position_of_step(call, r, next + count), axis = r->axes[i];
        if (kind_along(call, r, i) != NDE_COMPLEX_TO_COMPLEX || call->shape[axis] != call->inputs[0]->shape[axis])
            break;
        how->further_axes |= UINT64_C(1) << axis;
        how->scale *= nde_scale_of_norm(r->norm, how->is_backward, call->shape[axis]);
    }
    return count;
}

static nde_array *transform_axes(const nde_application *call, const request *r, nde_array *x, bool is_real)
{
    nde_scope *s = call->scope;
    const bool is_backward = op_of(call)->is_backward;
    const int64_t mark = s->n_handles;
    int64_t shape[NDE_MAX_NDIM];
    memcpy(shape, call->inputs[0]->shape, (size_t)call->ndim * sizeof *shape);
    for (int32_t step = 0; step < r->count; step++) {
        const int32_t i = position_of_step(call, r, step), axis = r->axes[i];
        nde_fourier_kind kind = kind_along(call, r, i);
        kind = kind == NDE_COMPLEX_TO_COMPLEX && is_real && step == 0 ? NDE_REAL_TO_WHOLE : kind;
        const int64_t length = nde_signal_length(kind, r->given[i], shape[axis]);
        nde_transform how = {kind, is_backward, length, nde_scale_of_norm(r->norm, is_backward, length), 0};
        step += take_further_axes(call, r, step + 1, &how);
        x = nde_scope_keep_only(s, mark, nde_transform_lines(call, x, shape, call->ndim, axis, how));
        shape[axis] = call->shape[axis];
    }
    return x;
}

static nde_array *run_transform(const nde_application *inferred)
{
    nde_application whole = *inferred, *call = &whole;
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    request r = {0};
    if (!read_request(call, &r, true))
        return NULL;
    set_extents(call, &r);
    if (r.count == 0)
        return nde_astype(s, x, call->dtype);
    if (x->size == 0)
        return nde_constant_result(call, 0);
    if (!nde_check_storable(call))
        return NULL;
    const bool gives_reals = op_of(call)->kind == NDE_HALF_TO_REAL, is_real = !gives_reals && !nde_is_complex(x->dtype);
    x = nde_packed(call, x, is_real ? call->operand_dtype : nde_complex_for(call->operand_dtype));
    if (x && !is_real)
        x = nde_view_as_real(s, x->ndim < NDE_MAX_NDIM ? x : nde_packed_as(call, x, &x->size, 1));
    x = transform_axes(call, &r, x, is_real);
    return nde_packed_as(call, gives_reals ? x : nde_view_as_complex(s, x), call->shape, call->ndim);
}

#define NORM(owner) NDE_OPTIONAL(owner, norm, "norm", INT, .integer = NDE_FFT_BACKWARD)
#define TRANSFORM .takes_weak = true, .takes_complex = true, .infer = infer_transform, .run = run_transform
#define ALONG_ONE(name, summary)                                                                                       \
    {                                                                                                                  \
        NDE_OPERATOR(name, 1, "x, [n]", summary), TRANSFORM,                                                           \
            .n_optional = 1,                                                                                           \
            NDE_TAKES(line_attributes, NDE_OPTIONAL(line_attributes, n, "n", INT, .integer = NDE_NONE),                \
                      NDE_AN_AXIS(line_attributes, -1), NORM(line_attributes))                                         \
    }
#define ALONG_SEVERAL(name, summary)                                                                                   \
    {                                                                                                                  \
        NDE_OPERATOR(name, 1, "x, [sizes...]", summary), TRANSFORM,                                                    \
            .n_optional = NDE_MAX_NDIM,                                                                                \
            NDE_TAKES(grid_attributes, NDE_OPTIONAL(grid_attributes, sizes, "sizes", INTS, .count = 0),                \
                      NDE_AXES_OR_ALL(grid_attributes), NORM(grid_attributes))                                         \
    }

static const transform_op fft = {ALONG_ONE("fft", "The discrete Fourier transform along an axis."),
                                 NDE_COMPLEX_TO_COMPLEX, false},
                          ifft = {ALONG_ONE("ifft", "The inverse of fft."), NDE_COMPLEX_TO_COMPLEX, true},
                          rfft = {ALONG_ONE("rfft", "The first half of the fft of reals."), NDE_REAL_TO_HALF, false},
                          irfft = {ALONG_ONE("irfft", "The inverse of rfft."), NDE_HALF_TO_REAL, true},
                          hfft = {ALONG_ONE("hfft", "The real fft of a symmetric signal, from its first half."),
                                  NDE_HALF_TO_REAL, false},
                          ihfft = {ALONG_ONE("ihfft", "The inverse of hfft."), NDE_REAL_TO_HALF, true},
                          fftn = {ALONG_SEVERAL("fftn", "fft along several axes."), NDE_COMPLEX_TO_COMPLEX, false},
                          ifftn = {ALONG_SEVERAL("ifftn", "The inverse of fftn."), NDE_COMPLEX_TO_COMPLEX, true},
                          rfftn = {ALONG_SEVERAL("rfftn",
                                                 "rfft along the last of several axes, and fft along the rest."),
                                   NDE_REAL_TO_HALF, false},
                          irfftn = {ALONG_SEVERAL("irfftn", "The inverse of rfftn."), NDE_HALF_TO_REAL, true};

nde_array *nde_fft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm)
{
    return nde_apply(s, &fft.op, &x, &(line_attributes){n, axis, norm});
}

nde_array *nde_ifft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm)
{
    return nde_apply(s, &ifft.op, &x, &(line_attributes){n, axis, norm});
}

nde_array *nde_rfft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm)
{
    return nde_apply(s, &rfft.op, &x, &(line_attributes){n, axis, norm});
}

nde_array *nde_irfft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm)
{
    return nde_apply(s, &irfft.op, &x, &(line_attributes){n, axis, norm});
}

nde_array *nde_hfft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm)
{
    return nde_apply(s, &hfft.op, &x, &(line_attributes){n, axis, norm});
}

nde_array *nde_ihfft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm)
{
    return nde_apply(s, &ihfft.op, &x, &(line_attributes){n, axis, norm});
}

nde_array *nde_fftn(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes, const int64_t *axes,
                    int32_t n_axes, nde_fft_norm norm)
{
    return nde_apply(s, &fftn.op, &x, &(grid_attributes){sizes, n_sizes, axes, n_axes, norm});
}

nde_array *nde_ifftn(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes, const int64_t *axes,
                     int32_t n_axes, nde_fft_norm norm)
{
    return nde_apply(s, &ifftn.op, &x, &(grid_attributes){sizes, n_sizes, axes, n_axes, norm});
}

nde_array *nde_rfftn(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes, const int64_t *axes,
                     int32_t n_axes, nde_fft_norm norm)
{
    return nde_apply(s, &rfftn.op, &x, &(grid_attributes){sizes, n_sizes, axes, n_axes, norm});
}

nde_array *nde_irfftn(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes, const int64_t *axes,
                      int32_t n_axes, nde_fft_norm norm)
{
    return nde_apply(s, &irfftn.op, &x, &(grid_attributes){sizes, n_sizes, axes, n_axes, norm});
}

const nde_op *const nde_fft_ops[] = {&fft.op,  &ifft.op,  &rfft.op,  &irfft.op,  &hfft.op, &ihfft.op,
                                     &fftn.op, &ifftn.op, &rfftn.op, &irfftn.op, NULL};
