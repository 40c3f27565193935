/* The frequencies of a transform's points, and putting those in order. */
#include "ops/core/families.h"
#include "ops/fft/lines.h"
#include "ops/shape/dynamic.h"

#include <ndengine/ndengine.h>

typedef struct frequency_attributes {
    int64_t n;
    double spacing;
    nde_dtype dtype;
} frequency_attributes;

static const nde_op rfftfreq_op, ifftshift_op;

static nde_fourier_kind kind_of(const nde_application *call)
{
    return call->op == &rfftfreq_op ? NDE_REAL_TO_HALF : NDE_COMPLEX_TO_COMPLEX;
}

static int64_t length_of(const nde_application *call)
{
    const frequency_attributes *given = call->attributes;
    return call->n_inputs ? nde_value_of_bound(call->scope, call->inputs[0]) : given->n;
}

static bool check_length(const nde_application *call, int64_t n)
{
    return n == NDE_NONE ? nde_refuse(call, NDE_ERROR_ARGUMENT, "the length is missing")
                         : nde_check_signal_length(call, kind_of(call), n, 0);
}

static bool infer_frequencies(nde_application *call)
{
    if (!nde_check_bounds(call, 0) || !nde_take_dtype(call, NDE_FLOAT64))
        return false;
    if (!nde_is_float(call->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "%s is not a real float", nde_dtype_name(call->dtype));
    const bool is_open = call->n_inputs && !nde_is_weak(call->inputs[0]);
    const int64_t n = is_open ? NDE_OPEN : length_of(call);
    nde_set_shape(call, NDE_SHAPE(nde_transformed_extent(kind_of(call), n)));
    return is_open || check_length(call, n);
}

static nde_array *run_frequencies(const nde_application *call)
{
    const frequency_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    const int64_t n = length_of(call);
    if (!nde_scope_is_ok(s) || !check_length(call, n))
        return NULL;
    nde_array *k = nde_arange(s, 0, nde_points_written(kind_of(call), n), 1, NDE_FLOAT64);
    if (call->op != &rfftfreq_op)
        k = nde_where(s, nde_less(s, k, nde_int(s, n - n / 2)), k, nde_subtract(s, k, nde_int(s, n)));
    return nde_in_dtype(s, nde_multiply(s, k, nde_float(s, 1 / ((double)n * given->spacing))), call->dtype);
}

#define FREQUENCIES                                                                                                    \
    NDE_TAKES(frequency_attributes, NDE_OPTIONAL(frequency_attributes, n, "n", INT, .integer = NDE_NONE),              \
              NDE_OPTIONAL(frequency_attributes, spacing, "spacing", FLOAT, .real = 1),                                \
              NDE_A_DTYPE(frequency_attributes, NDE_FLOAT64)),                                                         \
        .n_optional = 1, .takes_weak = true, .infer = infer_frequencies, .run = run_frequencies

static const nde_op fftfreq_op = {NDE_OPERATOR("fftfreq", 0, "[n]", "The frequencies of fft's points."), FREQUENCIES};
static const nde_op rfftfreq_op = {NDE_OPERATOR("rfftfreq", 0, "[n]", "The frequencies of rfft's points."),
                                   FREQUENCIES};

nde_array *nde_fftfreq(nde_scope *s, int64_t n, double spacing, nde_dtype dtype)
{
    return nde_apply(s, &fftfreq_op, NULL, &(frequency_attributes){n, spacing, dtype});
}

nde_array *nde_rfftfreq(nde_scope *s, int64_t n, double spacing, nde_dtype dtype)
{
    return nde_apply(s, &rfftfreq_op, NULL, &(frequency_attributes){n, spacing, dtype});
}

static bool infer_shift(nde_application *call)
{
    return nde_infer_same(call) && nde_resolve_axes_or_all(call, call->ndim);
}

static nde_array *run_shift(const nde_application *call)
{
    int64_t axes[NDE_MAX_NDIM], shifts[NDE_MAX_NDIM];
    const int32_t count = nde_list_axes(axes, call->axes, call->ndim);
    for (int32_t i = 0; i < count; i++)
        shifts[i] = call->shape[axes[i]] / (call->op == &ifftshift_op ? -2 : 2);
    return nde_roll(call->scope, call->inputs[0], shifts, count, axes, count);
}

#define SHIFT                                                                                                          \
    NDE_TAKES(nde_axes_attributes, NDE_AXES_OR_ALL(nde_axes_attributes)), .takes_complex = true, .infer = infer_shift, \
                                                                          .run = run_shift

static const nde_op fftshift_op = {NDE_OPERATOR("fftshift", 1, "x", "A copy with frequency 0 in the middle."), SHIFT};
static const nde_op ifftshift_op = {NDE_OPERATOR("ifftshift", 1, "x", "The inverse of fftshift."), SHIFT};

nde_array *nde_fftshift(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes)
{
    return nde_apply(s, &fftshift_op, &x, &(nde_axes_attributes){axes, n_axes});
}

nde_array *nde_ifftshift(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes)
{
    return nde_apply(s, &ifftshift_op, &x, &(nde_axes_attributes){axes, n_axes});
}

const nde_op *const nde_frequency_ops[] = {&fftfreq_op, &rfftfreq_op, &fftshift_op, &ifftshift_op, NULL};
