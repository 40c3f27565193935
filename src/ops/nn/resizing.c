/* Nearest, linear and cubic resizing, one axis at a time. */
#include "base/sized.h"
#include "ops/core/families.h"
#include "ops/nn/images.h"
#include "ops/nn/taps.h"

#include <inttypes.h>
#include <math.h>
#include <ndengine/ndengine.h>

#define A_CHOICE(member) NDE_OPTIONAL(nde_resize_attributes, member, #member, INT, .integer = 0)
#define TAKES_RESIZING                                                                                                 \
    NDE_TAKES(nde_resize_attributes, NDE_AXES_OR_ALL(nde_resize_attributes),                                           \
              NDE_OPTIONAL(nde_resize_attributes, sizes, "sizes", INTS, .count = 0),                                   \
              NDE_OPTIONAL(nde_resize_attributes, scales, "scales", FLOATS, .count = 0), A_CHOICE(mode),               \
              A_CHOICE(coordinates), A_CHOICE(rounding), A_CHOICE(edges),                                              \
              NDE_A_FLAG(nde_resize_attributes, antialias),                                                            \
              NDE_OPTIONAL(nde_resize_attributes, cubic_coefficient, "cubic_coefficient", FLOAT, .real = NAN),         \
              NDE_OPTIONAL(nde_resize_attributes, lines, "lines", FLOATS, .count = 0))

/* ---- Checks ---- */

static bool check_choice(const nde_application *call, const char *name, int64_t choice, int64_t last)
{
    return (choice >= 0 && choice <= last) ||
           nde_refuse(call, NDE_ERROR_ARGUMENT, "%" PRId64 " is not a choice for the %s", choice, name);
}

static bool check_filter(const nde_application *call)
{
    const nde_resize_attributes *given = call->attributes;
    if (!check_choice(call, "mode", given->mode, NDE_RESIZE_CUBIC) ||
        !check_choice(call, "coordinates", given->coordinates, NDE_COORDINATES_HALF_PIXEL_SYMMETRIC) ||
        !check_choice(call, "rounding", given->rounding, NDE_NEAREST_HALF_UP) ||
        !check_choice(call, "edges", given->edges, NDE_EDGES_EXCLUDE))
        return false;
    if (isinf(given->cubic_coefficient))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the cubic coefficient is infinite");
    if (given->mode != NDE_RESIZE_NEAREST)
        return nde_check_averageable(call);
    return !given->antialias || nde_refuse(call, NDE_ERROR_ARGUMENT, "antialias needs a linear or cubic mode");
}

static int32_t count_axes(const nde_application *call)
{
    const nde_resize_attributes *given = call->attributes;
    return given->axes.count < 0 ? call->ndim : given->axes.count;
}

static bool check_targets(const nde_application *call)
{
    const nde_resize_attributes *given = call->attributes;
    const bool scales = given->n_scales != 0;
    const char *name = scales ? "scales" : "sizes";
    const int32_t count = scales ? given->n_scales : given->sizes.count;
    if (scales && given->sizes.count != 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "both sizes and scales were given");
    if (count != 1 && count != count_axes(call))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "there are %d %s for %d axes", count, name, count_axes(call));
    if (count > 0 && (scales ? !given->scales : !given->sizes.items))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "NULL for the %s, with a count of %d", name, count);
    for (int32_t i = 0; i < count; i++) {
        if (scales && !(given->scales[i] > 0 && isfinite(given->scales[i])))
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "the scale is %g, not positive and finite", given->scales[i]);
        if (!scales && given->sizes.items[i] < 0)
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "the size is %" PRId64, given->sizes.items[i]);
    }
    return true;
}

static bool check_lines(const nde_application *call)
{
    const nde_resize_attributes *given = call->attributes;
    if (given->n_lines != 0 && (given->n_lines != NDE_NUMBERS_OF_A_LINE * count_axes(call) || !given->lines))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the lines do not have 3 numbers for each axis");
    for (int32_t i = 0; i < given->n_lines; i++)
        if (!(fabs(given->lines[i]) <= 0x1p40))
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "a coordinate or a step is %g", given->lines[i]);
    return true;
}

/* ---- One axis ---- */

typedef struct resized_axis {
    const nde_resize_attributes *given;
    int32_t axis;
    int64_t in, out;
    nde_resize_line line;
} resized_axis;

/* `step` is the inverse of the scale. */
static nde_resize_line line_of(const resized_axis *r, double step)
{
    const nde_resize_attributes *given = r->given;
    const double corners = r->out > 1 ? (double)(r->in - 1) / (double)(r->out - 1) : 0, half_pixel = step / 2 - 0.5;
    if (given->coordinates <= NDE_COORDINATES_DEFAULT_ALIGNED && r->in == r->out &&
        (given->mode == NDE_RESIZE_LINEAR || given->antialias))
        return (nde_resize_line){0, 1, 1};
    switch (given->coordinates) {
    case NDE_COORDINATES_DEFAULT:
        return (nde_resize_line){given->mode == NDE_RESIZE_NEAREST ? 0 : half_pixel, step, step};
    case NDE_COORDINATES_DEFAULT_ALIGNED:
        return (nde_resize_line){given->antialias ? corners / 2 - 0.5 : 0, corners, corners};
    case NDE_COORDINATES_PYTORCH_HALF_PIXEL:
        return (nde_resize_line){r->out > 1 ? half_pixel : 0, step, step};
    case NDE_COORDINATES_ALIGN_CORNERS:
        return (nde_resize_line){0, corners, step};
    case NDE_COORDINATES_ASYMMETRIC:
        return (nde_resize_line){0, step, step};
    case NDE_COORDINATES_HALF_PIXEL_SYMMETRIC:
        return (nde_resize_line){half_pixel + ((double)r->in - (double)r->out * step) / 2, step, step};
    default:
        return (nde_resize_line){half_pixel, step, step};
    }
}

/* For entry i of the list of axes. */
static resized_axis resizing_of(const nde_application *call, int32_t i)
{
    const nde_resize_attributes *given = call->attributes;
    const int32_t axis = given->axes.count < 0 ? i : (int32_t)(given->axes.items[i] + call->ndim) % call->ndim;
    resized_axis r = {.given = given, .axis = axis, .in = call->inputs[0]->shape[axis]};
    if (given->n_scales == 0) {
        r.out = given->sizes.items[given->sizes.count == 1 ? 0 : i];
        r.line = line_of(&r, (double)r.in / (double)nde_larger(r.out, 1));
    } else {
        const double scale = given->scales[given->n_scales == 1 ? 0 : i], extent = (double)r.in * scale;
        r.out = r.in == NDE_OPEN ? NDE_OPEN : extent < 0x1p62 ? (int64_t)extent : INT64_MAX;
        r.line = line_of(&r, 1 / scale);
    }
    if (given->n_lines > 0) {
        const double *own = given->lines + (int64_t)i * NDE_NUMBERS_OF_A_LINE;
        r.line = (nde_resize_line){own[0], own[1], own[2]};
    }
    return r;
}

static double coordinate_of(const resized_axis *r, double i)
{
    return fmin(fmax(r->line.origin + i * r->line.step, -0x1p60), 0x1p60);
}

static double nearest_tap(const void *context, int64_t position, const nde_tap_column *column)
{
    const resized_axis *r = context;
    const int64_t rounding = r->given->rounding;
    const double x = coordinate_of(r, (double)position);
    /* A rounding error must not decide the side of a tie, as it would for 33 / 1.1. */
    const double slack = (fabs(x) + (double)r->in) * 0x1p-48;
    const double nearest = rounding == NDE_NEAREST_FLOOR       ? floor(x + slack)
                           : rounding == NDE_NEAREST_CEIL      ? ceil(x - slack)
                           : rounding == NDE_NEAREST_HALF_DOWN ? ceil(x - 0.5 - slack)
                                                               : floor(x + 0.5 + slack);
    column->indices[0] = nde_clamp((int64_t)nearest, 0, r->in - 1);
    return column->weights[0] = 1;
}

/* How much wider antialiasing makes the filter. */
static double stretch_of(const resized_axis *r)
{
    return r->given->antialias ? fmax(r->line.stretch, 1) : 1;
}

static double radius_of(const resized_axis *r)
{
    return (r->given->mode == NDE_RESIZE_CUBIC ? 2 : 1) * stretch_of(r);
}

/* A triangle, or Keys's cubic. */
static double filter_at(const nde_resize_attributes *given, double d)
{
    if (given->mode == NDE_RESIZE_LINEAR)
        return fmax(1 - d, 0);
    const double a = !isnan(given->cubic_coefficient) ? given->cubic_coefficient : given->antialias ? -0.5 : -0.75;
    return d < 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

static double filter_taps(const void *context, int64_t position, const nde_tap_column *column)
{
    const resized_axis *r = context;
    const nde_resize_attributes *given = r->given;
    const bool excludes = given->edges == NDE_EDGES_DEFAULT ? given->antialias : given->edges == NDE_EDGES_EXCLUDE;
    const double x = coordinate_of(r, (double)position), stretch = stretch_of(r);
    const int64_t first = (int64_t)floor(x - radius_of(r)) + 1;
    double total = 0;
    for (int64_t j = 0; j < column->count; j++) {
        const int64_t at = first + j, index = nde_clamp(at, 0, r->in - 1);
        column->indices[j * column->step] = index;
        column->weights[j * column->step] =
            excludes && index != at ? 0 : filter_at(given, fabs((double)at - x) / stretch);
        total += column->weights[j * column->step];
    }
    for (int64_t j = 0; (excludes || given->antialias) && total != 0 && j < column->count; j++)
        column->weights[j * column->step] /= total;
    return 1;
}

static nde_taps taps_of(const resized_axis *r)
{
    if (r->given->mode == NDE_RESIZE_NEAREST)
        return (nde_taps){nearest_tap, r, 1, r->in, r->out};
    return (nde_taps){filter_taps, r, (int64_t)fmin(ceil(2 * radius_of(r)), 0x1p62), r->in, r->out};
}

static bool is_copied(const resized_axis *r)
{
    return r->in == r->out && r->line.origin == 0 && (r->line.step == 1 || r->in == 1) && stretch_of(r) == 1;
}

/* ---- The operators ---- */

static bool infer_resize(nde_application *call)
{
    if (!check_filter(call) || !nde_infer_same(call) || !nde_resolve_axes_or_all(call, call->ndim) ||
        !check_targets(call) || !check_lines(call))
        return false;
    for (int32_t i = 0; i < count_axes(call); i++) {
        const resized_axis r = resizing_of(call, i);
        if (r.in == 0 && r.out > 0)
            return nde_refuse(call, NDE_ERROR_SHAPE, "axis %d is empty, so it cannot have a size of %" PRId64, r.axis,
                              r.out);
        call->shape[r.axis] = r.out;
    }
    return true;
}

/* Resamples the last axis, and the one before it, if the kernel can. Returns a bit for each that it did. */
static uint64_t resize_plane(const nde_application *call, nde_array **x, bool weighs)
{
    resized_axis last[2] = {0};
    nde_taps taps[2] = {0};
    uint64_t done = 0;
    for (int32_t i = 0; i < count_axes(call); i++) {
        const resized_axis r = resizing_of(call, i);
        const int32_t which = r.axis - (call->ndim - 2);
        if (which < 0 || is_copied(&r))
            continue;
        last[which] = r;
        taps[which] = taps_of(&last[which]);
        done |= UINT64_C(1) << r.axis;
    }
    if (!taps[1].rule || !nde_can_resample_plane(call, *x, weighs))
        return 0;
    *x = nde_resample_plane(call, *x, taps[0].rule ? &taps[0] : NULL, &taps[1], weighs);
    return done;
}

static nde_array *run_resize(const nde_application *call)
{
    nde_scope *s = call->scope;
    if (nde_extent_over(call->shape, call->ndim, UINT64_MAX) == 0 || !nde_check_storable(call))
        return nde_constant_result(call, 0);
    const bool is_nearest = ((const nde_resize_attributes *)call->attributes)->mode == NDE_RESIZE_NEAREST;
    nde_array *x = nde_in_dtype(s, call->inputs[0], is_nearest ? call->dtype : nde_without_halves(call->dtype));
    const uint64_t done = resize_plane(call, &x, !is_nearest);
    /* Axes that shrink go first. A gather costs most on the last axis, so that one meets the smallest array. */
    for (int32_t count = count_axes(call), turn = 0; turn < 2 * count; turn++) {
        const resized_axis r = resizing_of(call, turn < count ? turn : 2 * count - 1 - turn);
        if (done >> r.axis & 1 || is_copied(&r) || (r.out < r.in) != (turn < count))
            continue;
        const nde_taps taps = taps_of(&r);
        x = is_nearest ? nde_take(s, x, nde_single_taps(call, &taps), r.axis) : nde_weigh_taps(call, &taps, x, r.axis);
    }
    return x == call->inputs[0] ? nde_copy(s, x) : nde_in_dtype(s, x, call->dtype);
}

const nde_op nde_resize_op = {NDE_OPERATOR("resize", 1, "x", "x, resampled to other extents on some axes."),
                              TAKES_RESIZING, .infer = infer_resize, .run = run_resize};

nde_array *nde_resize(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, const int64_t *sizes,
                      int32_t n_sizes, const double *scales, int32_t n_scales, const nde_resize_options *options)
{
    if (options && !nde_size_is_usable(options, sizeof *options, sizeof *options))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT,
                              "resize: the options' size is %zu; start from NDE_RESIZE_OPTIONS_INIT", options->size);
    const nde_resize_options o = options ? *options : (nde_resize_options)NDE_RESIZE_OPTIONS_INIT;
    return nde_apply(s, &nde_resize_op, &x,
                     &(nde_resize_attributes){{axes, n_axes},
                                              {sizes, n_sizes},
                                              scales,
                                              n_scales,
                                              o.mode,
                                              o.coordinates,
                                              o.rounding,
                                              o.edges,
                                              o.has_cubic_coefficient ? o.cubic_coefficient : NAN,
                                              o.antialias,
                                              NULL,
                                              0});
}

static bool infer_resize_adjoint(nde_application *call)
{
    return nde_check_averageable(call) && infer_resize(call) && nde_infer_adjoint(call);
}

static nde_array *run_resize_adjoint(const nde_application *call)
{
    nde_scope *s = call->scope;
    if (call->inputs[1]->size == 0)
        return nde_constant_result(call, 0);
    nde_array *y = nde_in_dtype(s, call->inputs[1], nde_without_halves(call->dtype));
    for (int32_t i = 0; i < count_axes(call); i++) {
        const resized_axis r = resizing_of(call, i);
        const nde_taps taps = taps_of(&r);
        y = is_copied(&r) ? y : nde_spread_taps(call, &taps, y, r.axis);
    }
    return y == call->inputs[1] ? nde_astype(s, y, call->dtype) : nde_in_dtype(s, y, call->dtype);
}

const nde_op nde_resize_adjoint_op = {
    NDE_OPERATOR("resize_adjoint", 2, "like, values", "Each value, shared out over what resize would read for it."),
    TAKES_RESIZING, .infer = infer_resize_adjoint, .run = run_resize_adjoint};

const nde_op *const nde_resizing_ops[] = {&nde_resize_op, &nde_resize_adjoint_op, NULL};
