/* Windows and spectra, all computed in float64. */
#include "model/nodes/operands.h"

#include <inttypes.h>
#include <math.h>

/* A transform is a product with a matrix, whose size is the square of its length. */
enum { LONGEST_TRANSFORM = 4096 };

static const double TURN = 6.283185307179586;

static nde_array *scaled(nde_scope *s, nde_array *x, double factor)
{
    return nde_multiply(s, x, nde_float(s, factor));
}

/* Waits for an input, if it is given, and checks that the number is positive. */
static bool read_count(const nde_node_call *call, int32_t position, const char *what, int64_t *count)
{
    if (nde_read_one_integer(call, position, count) && *count < 1)
        nde_scope_fail(call->scope, NDE_ERROR_ARGUMENT, "the %s is %" PRId64 ", not 1 or more", what, *count);
    return nde_scope_is_ok(call->scope);
}

/* ---- Windows ---- */

/* terms[0] - terms[1] * cos(angle) + terms[2] * cos(2 * angle) */
static nde_array *cosine_window(const nde_node_call *call, const double *terms)
{
    nde_scope *s = call->scope;
    int64_t size = 0;
    if (!read_count(call, 0, "size", &size))
        return NULL;
    const int64_t period = nde_int_setting(call->node, "periodic") ? size : size - 1;
    nde_array *angles = scaled(s, nde_arange(s, 0, size, 1, NDE_FLOAT64), TURN / (double)period);
    nde_array *window = nde_subtract(s, nde_float(s, terms[0]), scaled(s, nde_cos(s, angles), terms[1]));
    window = nde_add(s, window, scaled(s, nde_cos(s, scaled(s, angles, 2)), terms[2]));
    return nde_in_dtype(s, window, nde_dtype_setting(call->node, "output_datatype", NDE_FLOAT32));
}

static nde_array *run_window(const nde_node_call *call)
{
    return cosine_window(call, call->node->type->detail);
}

static nde_array *run_hamming_window(const nde_node_call *call)
{
    return cosine_window(call,
                         (double[]){nde_float_setting(call->node, "alpha"), nde_float_setting(call->node, "beta"), 0});
}

static double mel_of(double hertz)
{
    return 2595 * log10(1 + hertz / 700);
}

/* Triangles whose corners are whole bins. The specification leaves their placing to ONNX's reference, by which the last
 * corner is one step short of the upper edge. */
static nde_array *run_mel_weight_matrix(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    int64_t bands = 0, length = 0, rate = 0;
    double low = 0, high = 0;
    if (!read_count(call, 0, "number of bands", &bands) || !read_count(call, 1, "length", &length) ||
        !read_count(call, 2, "sample rate", &rate) || !nde_read_one_real(call, 3, &low) ||
        !nde_read_one_real(call, 4, &high))
        return NULL;
    if (!(low >= 0 && low <= high && high <= (double)rate))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the edges, %g and %g, do not ascend from 0 to the sample rate",
                              low, high);
    const int64_t n_corners = nde_saturating_sum(bands, 2);
    nde_array *mels =
        scaled(s, nde_arange(s, 0, n_corners, 1, NDE_FLOAT64), (mel_of(high) - mel_of(low)) / (double)n_corners);
    mels = nde_add(s, mels, nde_float(s, mel_of(low)));
    nde_array *hertz = scaled(s, nde_expm1(s, scaled(s, mels, log(10) / 2595)), 700);
    nde_array *corners = nde_floor_divide(s, scaled(s, hertz, (double)length + 1), nde_int(s, rate));

    nde_array *left = nde_slice(s, corners, 0, 0, -2, 1), *peak = nde_slice(s, corners, 0, 1, -1, 1),
              *right = nde_slice(s, corners, 0, 2, NDE_NONE, 1), *bins = nde_positions_along(s, length / 2 + 1, 1);
    nde_array *foot = nde_where(s, nde_less(s, bins, peak), left, right);
    nde_array *slope = nde_divide(s, nde_abs(s, nde_subtract(s, bins, peak)), nde_abs(s, nde_subtract(s, foot, peak)));
    nde_array *weights = nde_relu(s, nde_subtract(s, nde_int(s, 1), slope));
    weights = nde_where(s, nde_equal(s, bins, peak), nde_int(s, 1), weights);
    return nde_in_dtype(s, weights, nde_dtype_setting(call->node, "output_datatype", NDE_FLOAT32));
}

/* ---- Fourier transforms. A last axis holds the real part, and the imaginary one if there is any. ---- */

typedef struct transform {
    int64_t length;
    bool inverse, onesided;
} transform;

static bool check_transform(const nde_node_call *call, transform how)
{
    const nde_array *x = call->inputs[0];
    const int64_t parts = x->shape[x->ndim - 1];
    if (parts != 1 && parts != 2)
        nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "shape %s does not end in 1 or 2", NDE_SHAPE_TEXT(x));
    if (how.onesided && parts != 1 + how.inverse)
        nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "a one-sided transform needs a %s input",
                       how.inverse ? "complex" : "real");
    if (how.length > LONGEST_TRANSFORM)
        nde_scope_fail(call->scope, NDE_ERROR_UNSUPPORTED, "the length is %" PRId64 ", and the longest is %d",
                       how.length, LONGEST_TRANSFORM);
    return nde_operand_is(call, 0, NDE_FLOAT_KINDS) && nde_scope_is_ok(call->scope);
}

/* The real and imaginary parts of the roots of unity that `rows` inputs are multiplied by. */
static void find_roots(nde_scope *s, transform how, int64_t rows, nde_array **cosines, nde_array **sines)
{
    const int64_t n = how.length;
    nde_array *angles = scaled(s, nde_arange(s, 0, n, 1, NDE_FLOAT64), (how.inverse ? TURN : -TURN) / (double)n);
    nde_array *row = nde_positions_along(s, rows, 1);
    nde_array *column = nde_positions_along(s, how.onesided && !how.inverse ? n / 2 + 1 : n, 0);
    nde_array *powers = nde_remainder(s, nde_multiply(s, row, column), nde_int(s, n));
    *cosines = nde_take(s, nde_cos(s, angles), powers, 0);
    *sines = nde_take(s, nde_sin(s, angles), powers, 0);
    if (!how.inverse)
        return;
    /* Each bin of half a spectrum also stands for its mirror image, unless it is its own. */
    nde_array *weights = nde_float(s, 1 / (double)n);
    if (how.onesided)
        weights =
            nde_where(s, nde_remainder(s, nde_add(s, row, row), nde_int(s, n)), nde_float(s, 2 / (double)n), weights);
    *cosines = nde_multiply(s, *cosines, weights);
    *sines = nde_multiply(s, *sines, weights);
}

static nde_array *part_of(nde_scope *s, nde_array *x, int64_t part)
{
    return nde_astype(s, nde_getitem(s, x, (nde_index[]){NDE_ELLIPSIS, NDE_AT(part)}, 2), NDE_FLOAT64);
}

/* Along the axis before the last. */
static nde_array *fourier(nde_scope *s, nde_array *x, transform how, nde_dtype dtype)
{
    const bool gives_reals = how.onesided && how.inverse;
    x = nde_slice(s, x, -2, 0, gives_reals ? how.length / 2 + 1 : how.length, 1);
    if (!x)
        return NULL;
    nde_array *cosines, *sines, *real = part_of(s, x, 0);
    find_roots(s, how, x->shape[x->ndim - 2], &cosines, &sines);
    nde_array *parts[] = {nde_matmul(s, real, cosines), gives_reals ? NULL : nde_matmul(s, real, sines)};
    if (x->shape[x->ndim - 1] == 2) {
        nde_array *imaginary = part_of(s, x, 1);
        parts[0] = nde_subtract(s, parts[0], nde_matmul(s, imaginary, sines));
        if (!gives_reals)
            parts[1] = nde_add(s, parts[1], nde_matmul(s, imaginary, cosines));
    }
    return nde_in_dtype(s, nde_stack(s, parts, gives_reals ? 1 : 2, -1), dtype);
}

static nde_array *run_dft(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    int64_t given = call->node->type->since >= 20 ? -2 : nde_int_setting(call->node, "axis");
    const int32_t axis = nde_read_one_integer(call, 2, &given) ? nde_operand_axis(call, given, x->ndim) : -1;
    if (axis < 0)
        return NULL;
    if (axis == x->ndim - 1)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the last axis holds the real and imaginary parts");
    transform how = {x->shape[axis], nde_int_setting(call->node, "inverse"), nde_int_setting(call->node, "onesided")};
    if (how.inverse && how.onesided)
        how.length = nde_saturating_product(2, how.length - 1);
    if (!read_count(call, 1, "length", &how.length) || !check_transform(call, how))
        return NULL;
    nde_array *result = fourier(s, nde_moveaxis(s, x, NDE_AXES(axis), NDE_AXES(-2)), how, x->dtype);
    return nde_moveaxis(s, result, NDE_AXES(-2), NDE_AXES(axis));
}

static nde_array *run_stft(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *signal = call->inputs[0], *window = nde_input_at(call, 2);
    int64_t step = 0;
    if (!nde_operand_has_rank(call, 0, 3, 3) || !read_count(call, 1, "step", &step) || !nde_operands_match(call, 0, 2))
        return NULL;
    const int64_t samples = signal->shape[1];
    transform how = {window ? window->size : samples, false, nde_int_setting(call->node, "onesided")};
    if (!read_count(call, 3, "frame length", &how.length) || !check_transform(call, how) ||
        !nde_operand_has_shape(call, 2, NDE_SHAPE(how.length)))
        return NULL;
    if (how.length > samples)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "a frame of %" PRId64 " is longer than the signal, of %" PRId64,
                              how.length, samples);
    nde_array *starts = nde_multiply(s, nde_positions_along(s, (samples - how.length) / step + 1, 1), nde_int(s, step));
    nde_array *frames = nde_take(s, signal, nde_add(s, starts, nde_positions_along(s, how.length, 0)), 1);
    if (window)
        frames = nde_multiply(s, frames, nde_expand_dims(s, nde_astype(s, window, NDE_FLOAT64), NDE_AXES(1)));
    return fourier(s, frames, how, signal->dtype);
}

#define OUTPUT_DTYPE NDE_INT_SETTING("output_datatype", 1)
#define WINDOW(name, run, ...)                                                                                         \
    NDE_ARRAY_NODE(name, 1, 1, run), .host_inputs = 1, .check = nde_check_dtype_settings,                              \
                                     NDE_SETTINGS(OUTPUT_DTYPE, __VA_ARGS__)
#define PERIODIC NDE_INT_SETTING("periodic", 1)
#define DFT_SETTINGS NDE_INT_SETTING("inverse", 0), NDE_INT_SETTING("onesided", 0)

const nde_node_type nde_signals_nodes[] = {
    {WINDOW("HannWindow", run_window, PERIODIC), .detail = (const double[]){0.5, 0.5, 0}},
    {WINDOW("BlackmanWindow", run_window, PERIODIC), .detail = (const double[]){0.42, 0.5, 0.08}},
    {WINDOW("HammingWindow", run_window, PERIODIC), .detail = (const double[]){25.0 / 46, 21.0 / 46, 0}},
    {WINDOW("HammingWindow", run_hamming_window, PERIODIC, NDE_FLOAT_SETTING("alpha", 0.54F),
            NDE_FLOAT_SETTING("beta", 0.46F)),
     .since = 29},
    {NDE_ARRAY_NODE("MelWeightMatrix", 5, 5, run_mel_weight_matrix), .host_inputs = (1 << 5) - 1,
     .check = nde_check_dtype_settings, NDE_SETTINGS(OUTPUT_DTYPE)},
    {NDE_ARRAY_NODE("DFT", 1, 2, run_dft), .host_inputs = 1 << 1,
     NDE_SETTINGS(DFT_SETTINGS, NDE_INT_SETTING("axis", 1))},
    {NDE_ARRAY_NODE("DFT", 1, 3, run_dft), .since = 20, .host_inputs = 1 << 1 | 1 << 2, NDE_SETTINGS(DFT_SETTINGS)},
    {NDE_ARRAY_NODE("STFT", 2, 4, run_stft), .host_inputs = 1 << 1 | 1 << 3,
     NDE_SETTINGS(NDE_INT_SETTING("onesided", 1))},
    {0}};
