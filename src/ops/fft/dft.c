/* Fourier transforms of real arrays whose last axis holds the parts of a number. Models and gradients use these. */
#include "ops/core/families.h"
#include "ops/fft/lines.h"

#include <ndengine/ndengine.h>

typedef struct dft_attributes {
    int64_t n;
    int64_t axis;
    bool inverse, onesided;
    int64_t norm;
} dft_attributes;

static nde_fourier_kind kind_for(int64_t parts, bool inverse, bool onesided)
{
    if (onesided)
        return inverse ? NDE_HALF_TO_REAL : NDE_REAL_TO_HALF;
    return parts == 1 ? NDE_REAL_TO_WHOLE : NDE_COMPLEX_TO_COMPLEX;
}

static int64_t parts_of(const nde_array *x)
{
    return x->shape[x->ndim - 1];
}

static nde_transform transform_of(const nde_application *call)
{
    const dft_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0];
    const nde_fourier_kind kind = kind_for(parts_of(x), given->inverse, given->onesided);
    const int64_t length = nde_signal_length(kind, given->n, x->shape[call->axis]);
    return (nde_transform){kind, given->inverse, length,
                           length < 1 ? 1 : nde_scale_of_norm(given->norm, given->inverse, length), 0};
}

static bool infer_dft(nde_application *call)
{
    const dft_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0];
    if (!nde_infer_matrices(call) || !nde_infer_along_axis(call) || !nde_check_norm(call, given->norm))
        return false;
    if (!nde_is_float(x->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "x is %s, not a real float", nde_dtype_name(x->dtype));
    if (call->axis == x->ndim - 1)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the last axis holds the real and imaginary parts");
    if (!nde_extents_agree(parts_of(x), 1) && parts_of(x) != 2)
        return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s does not end in 1 or 2", NDE_SHAPE_TEXT(x));
    if (given->onesided && !nde_extents_agree(parts_of(x), 1 + given->inverse))
        return nde_refuse(call, NDE_ERROR_SHAPE, "a one-sided transform needs a %s input",
                          given->inverse ? "complex" : "real");
    const nde_transform how = transform_of(call);
    call->shape[call->axis] = nde_transformed_extent(how.kind, how.length);
    call->shape[call->ndim - 1] = nde_parts_written(how.kind);
    return nde_check_signal_length(call, how.kind, given->n, x->shape[call->axis]);
}

/* In float32 or float64. x is not empty. */
static nde_array *transformed(const nde_application *call, nde_array *x, nde_transform how)
{
    int64_t shape[NDE_MAX_NDIM];
    memcpy(shape, x->shape, (size_t)x->ndim * sizeof *shape);
    shape[call->axis] = nde_points_written(how.kind, how.length);
    shape[x->ndim - 1] = nde_parts_written(how.kind);
    nde_array *packed = nde_packed(call, x, nde_without_halves(call->dtype));
    return nde_packed_as(call, nde_transform_lines(call, packed, x->shape, x->ndim - 1, call->axis, how), shape,
                         x->ndim);
}

static nde_array *run_dft(const nde_application *call)
{
    if (call->inputs[0]->size == 0)
        return nde_constant_result(call, 0);
    return nde_in_dtype(call->scope, transformed(call, call->inputs[0], transform_of(call)), call->dtype);
}

static bool infer_adjoint(nde_application *call)
{
    const nde_array *gradient = call->inputs[1];
    if (!infer_dft(call))
        return false;
    if (!nde_is_float(gradient->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "the gradient is %s, not a real float",
                          nde_dtype_name(gradient->dtype));
    if (!nde_shapes_agree(gradient->shape, gradient->ndim, call->shape, call->ndim))
        return nde_refuse(call, NDE_ERROR_SHAPE, "the gradient has shape %s, not %s", NDE_SHAPE_TEXT(gradient),
                          NDE_SHAPE_TEXT(call));
    return nde_infer_same(call);
}

/* The transform in the other direction. A point of half a spectrum also stood for its mirror image, unless that is
 * itself. */
static nde_array *run_adjoint(const nde_application *call)
{
    nde_scope *s = call->scope;
    const nde_array *x = call->inputs[0];
    if (x->size == 0)
        return nde_constant_result(call, 0);
    nde_transform how = transform_of(call);
    const bool was_half = how.kind == NDE_HALF_TO_REAL;
    how.kind = was_half ? NDE_REAL_TO_HALF : NDE_COMPLEX_TO_COMPLEX;
    how.is_backward = !how.is_backward;
    nde_array *y = transformed(call, call->inputs[1], how);
    if (was_half)
        nde_update(s, nde_slice(s, y, call->axis, 1, (how.length + 1) / 2, 1), nde_multiply, nde_int(s, 2));
    y = nde_fitted(s, nde_slice(s, y, -1, 0, parts_of(x), 1), call->axis, x->shape[call->axis]);
    return nde_copy_after(call, nde_in_dtype(s, y, call->dtype), x);
}

#define DFT_ATTRIBUTES                                                                                                 \
    NDE_TAKES(dft_attributes, NDE_OPTIONAL(dft_attributes, n, "n", INT, .integer = NDE_NONE),                          \
              NDE_AN_AXIS(dft_attributes, -2), NDE_A_FLAG(dft_attributes, inverse),                                    \
              NDE_A_FLAG(dft_attributes, onesided),                                                                    \
              NDE_OPTIONAL(dft_attributes, norm, "norm", INT, .integer = NDE_FFT_BACKWARD))

const nde_op nde_dft_op = {
    NDE_OPERATOR("dft", 1, "x", "The Fourier transform of numbers whose parts lie along the last axis."),
    DFT_ATTRIBUTES, .infer = infer_dft, .run = run_dft};

const nde_op nde_dft_adjoint_op = {NDE_OPERATOR("dft_adjoint", 2, "x, gradient", "The gradient of dft."),
                                   DFT_ATTRIBUTES, .infer = infer_adjoint, .run = run_adjoint};

nde_array *nde_dft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, bool inverse, bool onesided, nde_fft_norm norm)
{
    return nde_apply(s, &nde_dft_op, &x, &(dft_attributes){n, axis, inverse, onesided, norm});
}

const nde_op *const nde_dft_ops[] = {&nde_dft_op, &nde_dft_adjoint_op, NULL};
