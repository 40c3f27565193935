/* Windows, which are computed in float64, and spectra. */
#include "model/nodes/operands.h"

#include <inttypes.h>
#include <math.h>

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

static nde_array *run_dft(const nde_node_call *call)
{
    int64_t axis = call->node->type->since >= 20 ? -2 : nde_int_setting(call->node, "axis");
    int64_t length = NDE_NONE;
    if (!nde_read_one_integer(call, 2, &axis) || (nde_input_at(call, 1) && !read_count(call, 1, "length", &length)))
        return NULL;
    return nde_dft(call->scope, call->inputs[0], length, axis, nde_int_setting(call->node, "inverse"),
                   nde_int_setting(call->node, "onesided"), NDE_FFT_BACKWARD);
}

static nde_array *run_stft(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *signal = call->inputs[0], *window = nde_input_at(call, 2);
    int64_t step = 0;
    if (!nde_operand_has_rank(call, 0, 3, 3) || !read_count(call, 1, "step", &step) || !nde_operands_match(call, 0, 2))
        return NULL;
    const int64_t samples = signal->shape[1];
    int64_t length = window ? window->size : samples;
    if (!read_count(call, 3, "frame length", &length) || !nde_operand_is(call, 0, NDE_FLOAT_KINDS) ||
        !nde_operand_has_shape(call, 2, NDE_SHAPE(length)))
        return NULL;
    if (length > samples)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "a frame of %" PRId64 " is longer than the signal, of %" PRId64,
                              length, samples);
    nde_array *starts = nde_multiply(s, nde_positions_along(s, (samples - length) / step + 1, 1), nde_int(s, step));
    nde_array *frames = nde_take(s, signal, nde_add(s, starts, nde_positions_along(s, length, 0)), 1);
    if (window)
        frames = nde_multiply(s, nde_in_dtype(s, frames, nde_without_halves(signal->dtype)),
                              nde_expand_dims(s, window, NDE_AXES(1)));
    nde_array *spectra =
        nde_dft(s, frames, NDE_NONE, -2, false, nde_int_setting(call->node, "onesided"), NDE_FFT_BACKWARD);
    return nde_in_dtype(s, spectra, signal->dtype);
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
