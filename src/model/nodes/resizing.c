/* Resize and Upsample. Each of ONNX's transforms of coordinates is a line, which our operator is given. */
#include "model/nodes/layer_inputs.h"
#include "ops/nn/images.h"

#include <math.h>

enum { ROI = 1, SCALES, SIZES };

/* An entry for each axis that the node names. */
typedef struct targets {
    int32_t count;
    int64_t axes[NDE_MAX_NDIM], sizes[NDE_MAX_NDIM];
    double scales[NDE_MAX_NDIM], roi[2 * NDE_MAX_NDIM];
} targets;

static bool is_old(const nde_model_node *node)
{
    return node->type->since < 11;
}

static bool transforms_by(const nde_model_node *node, const char *choice)
{
    return !is_old(node) && nde_setting_is(node, "coordinate_transformation_mode", choice);
}

/* ---- The extents ---- */

/* The simple fraction that a float32 scale stands for, so that 3 / 0.6 is not just under 5. */
static double intended(double scale, int64_t in)
{
    enum { LARGEST_DENOMINATOR = 100 };
    for (int64_t i = 1; i <= LARGEST_DENOMINATOR + 1; i++) {
        const double below = (double)(i <= LARGEST_DENOMINATOR ? i : nde_larger(in, 1));
        const double fraction = round(scale * below) / below;
        if ((float)fraction == scale)
            return fraction;
    }
    return scale;
}

static int64_t floor_of(double extent)
{
    return extent < 0x1p62 ? (int64_t)extent : INT64_MAX;
}

static bool size_by_scales(nde_scope *s, const nde_array *x, targets *t)
{
    for (int32_t i = 0; i < t->count; i++) {
        if (!(t->scales[i] >= 0x1p-31 && t->scales[i] <= 0x1p31))
            return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the scale is %g, not 2^-31 to 2^31", t->scales[i]);
        /* In float32 where that holds the extent, as ONNX's inference of shapes has it. */
        const int64_t in = x->shape[t->axes[i]];
        const double exact = (double)in * t->scales[i];
        t->sizes[i] = floor_of(exact < 0x1p23 ? (float)exact : exact);
        t->scales[i] = intended(t->scales[i], in);
    }
    return true;
}

static bool scale_by_sizes(const nde_node_call *call, targets *t)
{
    const nde_array *x = call->inputs[0];
    const bool shrinks = nde_setting_is(call->node, "keep_aspect_ratio_policy", "not_larger");
    const bool grows = nde_setting_is(call->node, "keep_aspect_ratio_policy", "not_smaller");
    double common = NAN;
    for (int32_t i = 0; i < t->count; i++) {
        const int64_t in = x->shape[t->axes[i]];
        if (t->sizes[i] < 0)
            return nde_scope_fail(call->scope, NDE_ERROR_ARGUMENT, "the size is %" PRId64, t->sizes[i]);
        t->scales[i] = in > 0 ? (double)t->sizes[i] / (double)in : 1;
        common = shrinks ? fmin(common, t->scales[i]) : fmax(common, t->scales[i]);
    }
    for (int32_t i = 0; (shrinks || grows) && i < t->count; i++) {
        t->scales[i] = common;
        t->sizes[i] = floor_of(common * (double)x->shape[t->axes[i]] + 0.5);
    }
    return true;
}

static int32_t read_scales(const nde_node_call *call, double *scales)
{
    const nde_setting *listed = nde_setting_of(call->node, "scales");
    for (int32_t i = 0; i < listed->count && i < NDE_MAX_NDIM; i++)
        scales[i] = listed->reals[i];
    return listed->count ? listed->count : nde_read_reals(call, is_old(call->node) ? 1 : SCALES, scales, NDE_MAX_NDIM);
}

static bool read_targets(const nde_node_call *call, targets *t)
{
    nde_scope *s = call->scope;
    const nde_array *x = call->inputs[0];
    const nde_integers axes = nde_ints_setting(call->node, "axes");
    if (axes.count > x->ndim)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "there are %d axes for rank %d", axes.count, x->ndim);
    t->count = axes.count ? axes.count : x->ndim;
    for (int32_t i = 0; i < t->count; i++)
        t->axes[i] = axes.count ? axes.items[i] : i;
    const int32_t n_scales = read_scales(call, t->scales),
                  n_sizes = nde_read_integers(call, SIZES, t->sizes, NDE_MAX_NDIM);
    if (!nde_scope_is_ok(s) || !nde_expect_axes(s, t->axes, t->count, x->ndim))
        return false;
    if ((n_scales && n_sizes) || n_scales + n_sizes != t->count)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "there are %d scales and %d sizes for %d axes", n_scales, n_sizes,
                              t->count);
    if (transforms_by(call->node, "tf_crop_and_resize") &&
        nde_read_reals(call, ROI, t->roi, 2 * NDE_MAX_NDIM) != 2 * t->count)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "roi needs a start and an end for each of %d axes", t->count);
    return n_scales ? size_by_scales(s, x, t) : scale_by_sizes(call, t);
}

/* ---- The coordinates ---- */

static nde_resize_line line_for(const nde_node_call *call, const targets *t, int32_t i)
{
    const nde_model_node *node = call->node;
    const double in = (double)call->inputs[0]->shape[t->axes[i]], out = (double)t->sizes[i];
    const double step = out > 0 ? 1 / t->scales[i] : 1, corners = out > 1 ? (in - 1) / (out - 1) : 0;
    if (transforms_by(node, "tf_crop_and_resize")) {
        const double start = t->roi[i], end = t->roi[t->count + i];
        return (nde_resize_line){(out > 1 ? start : (start + end) / 2) * (in - 1), (end - start) * corners, step};
    }
    if (transforms_by(node, "align_corners"))
        return (nde_resize_line){0, corners, step};
    if (is_old(node) || transforms_by(node, "asymmetric") || (out <= 1 && transforms_by(node, "pytorch_half_pixel")))
        return (nde_resize_line){0, step, step};
    const double shift = transforms_by(node, "half_pixel_symmetric")                ? (in - out * step) / 2
                         : step != 1 && transforms_by(node, "tf_half_pixel_for_nn") ? 0.5
                                                                                    : 0;
    return (nde_resize_line){step / 2 - 0.5 + shift, step, step};
}

/* Puts the extrapolation value wherever the line leaves the input. */
static nde_array *extrapolated(const nde_node_call *call, nde_array *y, int64_t axis, const nde_resize_line *line)
{
    nde_scope *s = call->scope;
    if (!y || y->size == 0)
        return y;
    const double last = (double)call->inputs[0]->shape[axis] - 1, slack = last * 0x1p-40;
    nde_array *at = nde_multiply(s, nde_arange(s, 0, y->shape[axis], 1, NDE_FLOAT64), nde_float(s, line->step));
    at = nde_add(s, at, nde_float(s, line->origin));
    nde_array *is_outside =
        nde_logical_or(s, nde_less(s, at, nde_float(s, -slack)), nde_greater(s, at, nde_float(s, last + slack)));
    int64_t others[NDE_MAX_NDIM];
    is_outside = nde_expand_dims(s, is_outside, others, nde_list_axes(others, ~(UINT64_C(1) << axis), y->ndim));
    return nde_where(s, is_outside,
                     nde_astype(s, nde_float(s, nde_float_setting(call->node, "extrapolation_value")), y->dtype), y);
}

static nde_nearest_rounding rounding_of(const nde_model_node *node)
{
    return is_old(node) || nde_setting_is(node, "nearest_mode", "floor") ? NDE_NEAREST_FLOOR
           : nde_setting_is(node, "nearest_mode", "ceil")                ? NDE_NEAREST_CEIL
           : nde_setting_is(node, "nearest_mode", "round_prefer_ceil")   ? NDE_NEAREST_HALF_UP
                                                                         : NDE_NEAREST_HALF_DOWN;
}

static nde_array *resample(const nde_node_call *call, const targets *t, const nde_resize_line *lines)
{
    nde_scope *s = call->scope;
    const nde_model_node *node = call->node;
    const bool is_nearest = nde_setting_is(node, "mode", "nearest");
    const nde_resize_attributes resizing = {.axes = {t->axes, t->count},
                                            .sizes = {t->sizes, t->count},
                                            .lines = (const double *)lines,
                                            .n_lines = t->count * NDE_NUMBERS_OF_A_LINE,
                                            .mode = is_nearest                              ? NDE_RESIZE_NEAREST
                                                    : nde_setting_is(node, "mode", "cubic") ? NDE_RESIZE_CUBIC
                                                                                            : NDE_RESIZE_LINEAR,
                                            .rounding = rounding_of(node),
                                            .edges = nde_int_setting(node, "exclude_outside") ? NDE_EDGES_EXCLUDE
                                                                                              : NDE_EDGES_REPEAT,
                                            .cubic_coefficient = nde_float_setting(node, "cubic_coeff_a"),
                                            .antialias = !is_nearest && nde_int_setting(node, "antialias")};
    nde_array *x = call->inputs[0];
    if (is_nearest || nde_is_float(x->dtype))
        return nde_apply(s, &nde_resize_op, &x, &resizing);
    nde_array *wide = nde_astype(s, x, nde_itemsize(x->dtype) <= 2 ? NDE_FLOAT32 : NDE_FLOAT64);
    return nde_astype(s, nde_round(s, nde_apply(s, &nde_resize_op, &wide, &resizing)), x->dtype);
}

static nde_array *run_resize(const nde_node_call *call)
{
    targets t = {0};
    nde_resize_line lines[NDE_MAX_NDIM];
    if (!read_targets(call, &t))
        return NULL;
    /* Before it had a nearest_mode, the nearest was the one above on an axis that shrinks. */
    const bool rounds_up = is_old(call->node) && nde_setting_is(call->node, "mode", "nearest");
    for (int32_t i = 0; i < t.count; i++) {
        lines[i] = line_for(call, &t, i);
        lines[i].origin += rounds_up && t.scales[i] < 1 ? 1 - 0x1p-20 : 0;
    }
    nde_array *y = resample(call, &t, lines);
    for (int32_t i = 0; transforms_by(call->node, "tf_crop_and_resize") && i < t.count; i++)
        if (fmin(t.roi[i], t.roi[t.count + i]) < 0 || fmax(t.roi[i], t.roi[t.count + i]) > 1)
            y = extrapolated(call, y, t.axes[i], &lines[i]);
    return y;
}

#define OLD_MODE NDE_CHOICE_SETTING("mode", "nearest", "nearest linear bilinear")

const nde_node_type nde_resizing_nodes[] = {
    {"Upsample", 0, 1, 1, .run = run_resize, NDE_SETTINGS(OLD_MODE, NDE_REQUIRED_SETTING("scales", FLOATS))},
    {"Upsample", 9, 2, 2, .run = run_resize, .host_inputs = 1 << 1, NDE_SETTINGS(OLD_MODE)},
    {"Resize", 10, 2, 2, .run = run_resize, .host_inputs = 1 << 1, NDE_SETTINGS(OLD_MODE)},
    {"Resize", 11, 1, 4, .run = run_resize, .host_inputs = 1 << ROI | 1 << SCALES | 1 << SIZES,
     NDE_SETTINGS(
         NDE_CHOICE_SETTING("mode", "nearest", "nearest linear cubic"),
         NDE_CHOICE_SETTING("coordinate_transformation_mode", "half_pixel",
                            "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
                            "tf_half_pixel_for_nn tf_crop_and_resize"),
         NDE_CHOICE_SETTING("nearest_mode", "round_prefer_floor", "round_prefer_floor round_prefer_ceil floor ceil"),
         NDE_CHOICE_SETTING("keep_aspect_ratio_policy", "stretch", "stretch not_larger not_smaller"),
         NDE_FLOAT_SETTING("cubic_coeff_a", -0.75), NDE_INT_SETTING("exclude_outside", 0),
         NDE_FLOAT_SETTING("extrapolation_value", 0), NDE_INT_SETTING("antialias", 0),
         NDE_OPTIONAL_SETTING("axes", INTS))},
    {0}};
