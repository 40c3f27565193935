/* Boxes and regions. Their coordinates decide shapes, so the host reads them. */
#include "model/nodes/layer_inputs.h"
#include "model/nodes/sampler.h"

#include <math.h>
#include <stdlib.h>

/* For nde_free. NULL with an error. */
static void *room_for(nde_scope *s, int64_t count, int64_t size)
{
    const int64_t bytes = nde_saturating_product(nde_larger(count, 1), size);
    void *room = nde_scope_is_ok(s) && bytes < INT64_C(1) << 36 ? nde_malloc((size_t)bytes) : NULL;
    return room ? room : nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory for the boxes");
}

static void *read_all(nde_scope *s, nde_array *x, nde_dtype dtype)
{
    void *items = room_for(s, x->size, nde_itemsize(dtype));
    if (items)
        nde_read(s, nde_in_dtype(s, x, dtype), items, x->size, dtype);
    return items;
}

/* ---- NonMaxSuppression ---- */

typedef struct candidate {
    int64_t index;
    float score, low[2], high[2];
} candidate;

typedef struct suppression {
    int64_t n_boxes, most;
    double overlap, least_score; /* the second is NaN for none */
    bool is_centred;
    candidate *candidates;
} suppression;

static int by_score(const void *first, const void *second)
{
    const candidate *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score) - (a->score > b->score)
                                : (a->index > b->index) - (a->index < b->index);
}

static candidate candidate_of(const suppression *plan, int64_t index, float score, const float *box)
{
    candidate c = {.index = index, .score = score};
    for (int i = 0; i < 2; i++) {
        c.low[i] = plan->is_centred ? box[i] - box[2 + i] / 2 : fminf(box[i], box[2 + i]);
        c.high[i] = plan->is_centred ? box[i] + box[2 + i] / 2 : fmaxf(box[i], box[2 + i]);
    }
    return c;
}

static float area_of(const candidate *c)
{
    return (c->high[0] - c->low[0]) * (c->high[1] - c->low[1]);
}

static bool overlap_too_much(const suppression *plan, const candidate *a, const candidate *b)
{
    float shared = 1;
    for (int i = 0; i < 2; i++) {
        const float side =
            (a->high[i] < b->high[i] ? a->high[i] : b->high[i]) - (a->low[i] > b->low[i] ? a->low[i] : b->low[i]);
        if (!(side > 0))
            return false;
        shared *= side;
    }
    return shared / (area_of(a) + area_of(b) - shared) > (float)plan->overlap;
}

/* Leaves one class's boxes at the start of the candidates, and returns their number. */
static int64_t select_boxes(const suppression *plan, const float *boxes, const float *scores)
{
    candidate *list = plan->candidates;
    int64_t count = 0, kept = 0;
    for (int64_t i = 0; i < plan->n_boxes; i++)
        if (!isnan(scores[i]) && !(scores[i] <= plan->least_score))
            list[count++] = candidate_of(plan, i, scores[i], boxes + 4 * i);
    qsort(list, (size_t)count, sizeof *list, by_score);
    for (int64_t i = 0; i < count && kept < plan->most; i++) {
        int64_t rival = 0;
        while (rival < kept && !overlap_too_much(plan, &list[rival], &list[i]))
            rival++;
        if (rival == kept)
            list[kept++] = list[i];
    }
    return kept;
}

static nde_array *run_suppression(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *boxes = call->inputs[0], *scores = call->inputs[1];
    if (!nde_expect_shape(s, "boxes", boxes, NDE_SHAPE(NDE_OPEN, NDE_OPEN, 4)) ||
        !nde_expect_shape(s, "scores", scores, NDE_SHAPE(boxes->shape[0], NDE_OPEN, boxes->shape[1])))
        return NULL;
    suppression plan = {
        .n_boxes = boxes->shape[1], .least_score = NAN, .is_centred = nde_int_setting(call->node, "center_point_box")};
    if (nde_read_integers(call, 2, &plan.most, 1) < 0 || nde_read_reals(call, 3, &plan.overlap, 1) < 0 ||
        nde_read_reals(call, 4, &plan.least_score, 1) < 0)
        return NULL;
    if (scores->size == 0 || plan.most <= 0)
        return nde_zeros(s, NDE_INT64, NDE_SHAPE(0, 3));
    const int64_t classes = scores->shape[1], lists = scores->size / plan.n_boxes;
    float *corners = read_all(s, boxes, NDE_FLOAT32), *values = read_all(s, scores, NDE_FLOAT32);
    int64_t *rows = room_for(s, lists * nde_lesser(plan.most, plan.n_boxes), 3 * sizeof *rows), count = 0;
    plan.candidates = room_for(s, plan.n_boxes, sizeof(candidate));
    for (int64_t list = 0; corners && values && rows && plan.candidates && list < lists; list++) {
        const int64_t kept =
            select_boxes(&plan, corners + list / classes * plan.n_boxes * 4, values + list * plan.n_boxes);
        for (int64_t i = 0; i < kept; i++, count++) {
            rows[3 * count] = list / classes;
            rows[3 * count + 1] = list % classes;
            rows[3 * count + 2] = plan.candidates[i].index;
        }
    }
    nde_array *selected = nde_from_host(s, rows, 3 * count, NDE_INT64, NDE_SHAPE(count, 3));
    nde_free(plan.candidates);
    nde_free(rows);
    nde_free(values);
    nde_free(corners);
    return selected;
}

/* ---- RoiAlign ---- */

enum { MOST_SAMPLES = 1 << 24 };

/* A region's samples on one axis. */
typedef struct spacing {
    int64_t bins, each;
    double start, length;
} spacing;

static spacing spacing_of(const nde_model_node *node, const double *region, int axis)
{
    const bool is_half_pixel =
        node->opset >= 16 && nde_setting_is(node, "coordinate_transformation_mode", "half_pixel");
    const double scale = nde_float_setting(node, "spatial_scale");
    const int64_t bins = nde_int_setting(node, axis ? "output_width" : "output_height"),
                  ratio = nde_int_setting(node, "sampling_ratio");
    /* In float32, as the others that run it do, since the number of samples jumps with the length. */
    const float start = (float)(region[1 - axis] * scale) - (is_half_pixel ? 0.5F : 0);
    const float end = (float)(region[3 - axis] * scale) - (is_half_pixel ? 0.5F : 0);
    const float length = is_half_pixel ? end - start : fmaxf(end - start, 1);
    const double each = ratio > 0 ? (double)ratio : ceilf(length / (float)bins);
    return (spacing){bins, (int64_t)fmin(fmax(each, 0), MOST_SAMPLES + 1), start, length};
}

/* (1, channels, height, width), from one image. */
static nde_array *align_region(const nde_node_call *call, nde_array *image, const spacing *axes)
{
    nde_scope *s = call->scope;
    const int64_t grid[] = {axes[0].bins * axes[0].each, axes[1].bins * axes[1].each};
    if (!image || nde_saturating_product(grid[0], grid[1]) > MOST_SAMPLES ||
        !isfinite(axes[0].start + axes[0].length) || !isfinite(axes[1].start + axes[1].length))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "a region is not finite, or needs over %d samples", MOST_SAMPLES);
    if (grid[0] == 0 || grid[1] == 0)
        return nde_int(s, 0);
    nde_array *coordinates[NDE_WINDOW_AXES] = {0}, *is_near = nde_bool(s, true);
    for (int i = 0; i < 2; i++) {
        const double half = axes[i].length / (double)grid[i] / 2, extent = (double)image->shape[2 + i];
        nde_array *at = nde_linspace(s, axes[i].start + half, axes[i].start + axes[i].length - half, grid[i], true,
                                     nde_without_halves(image->dtype));
        at = nde_reshape(s, nde_broadcast_to(s, nde_expand_dims(s, at, NDE_AXES(1 - i)), grid, 2), NDE_SHAPE(1, -1));
        is_near = nde_logical_and(s, is_near, nde_equal(s, at, nde_clip(s, at, nde_int(s, -1), nde_float(s, extent))));
        coordinates[i] = nde_clip(s, at, nde_int(s, 0), nde_float(s, extent - 1));
    }
    /* ONNX takes the maximum of the weighted corners, and not of the interpolated values. */
    const bool is_max = nde_setting_is(call->node, "mode", "max");
    nde_array *samples = nde_sample(s, image, coordinates,
                                    &(nde_sampler){NDE_RESIZE_LINEAR, NDE_PAD_EDGE, is_max ? nde_maximum : nde_add});
    samples = nde_reshape(s, nde_where(s, is_near, samples, nde_int(s, 0)), NDE_SHAPE(1, -1, grid[0], grid[1]));
    return (is_max ? nde_adaptive_max_pool : nde_adaptive_avg_pool)(s, samples, NDE_AXES(axes[0].bins, axes[1].bins));
}

static const char *check_roi_align(const nde_model_node *node)
{
    const int64_t height = nde_int_setting(node, "output_height"), width = nde_int_setting(node, "output_width");
    return nde_lesser(height, width) < 1 || nde_larger(height, width) > NDE_LARGEST_SETTING
               ? "an output extent that is not 1 to 2^20"
               : NULL;
}

static nde_array *run_roi_align(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *rois = call->inputs[1];
    const int64_t n_regions = rois->size / 4;
    if (!nde_expect_floats(s, "X", x) ||
        !nde_expect_shape(s, "X", x, NDE_SHAPE(NDE_OPEN, NDE_OPEN, NDE_OPEN, NDE_OPEN)) ||
        !nde_expect_shape(s, "rois", rois, NDE_SHAPE(NDE_OPEN, 4)) ||
        !nde_expect_shape(s, "batch_indices", call->inputs[2], &n_regions, 1))
        return NULL;
    nde_array *y = nde_zeros(s, x->dtype,
                             NDE_SHAPE(n_regions, x->shape[1], nde_int_setting(call->node, "output_height"),
                                       nde_int_setting(call->node, "output_width")));
    if (!y || y->size == 0)
        return y;
    if (x->size == 0)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "X, of shape %s, has nothing to sample", NDE_SHAPE_TEXT(x));
    double *regions = read_all(s, rois, NDE_FLOAT64);
    int64_t *images = read_all(s, call->inputs[2], NDE_INT64);
    for (int64_t i = 0, mark = s->n_handles; regions && images && i < n_regions && nde_scope_is_ok(s); i++) {
        if (images[i] < 0 || images[i] >= x->shape[0]) {
            nde_scope_fail(s, NDE_ERROR_INDEX, "there is no image %" PRId64, images[i]);
            break;
        }
        const spacing axes[] = {spacing_of(call->node, regions + 4 * i, 0), spacing_of(call->node, regions + 4 * i, 1)};
        nde_assign(s, nde_slice(s, y, 0, i, i + 1, 1),
                   align_region(call, nde_slice(s, x, 0, images[i], images[i] + 1, 1), axes));
        nde_scope_keep_only(s, mark, NULL);
    }
    nde_free(images);
    nde_free(regions);
    return y;
}

const nde_node_type nde_detection_nodes[] = {
    {"NonMaxSuppression", 10, 2, 5, .run = run_suppression, .host_inputs = 1 << 2 | 1 << 3 | 1 << 4,
     NDE_SETTINGS(NDE_INT_SETTING("center_point_box", 0))},
    {"RoiAlign", 10, 3, 3, .run = run_roi_align, .check = check_roi_align, .host_inputs = 1 << 1 | 1 << 2,
     NDE_SETTINGS(NDE_CHOICE_SETTING("mode", "avg", "avg max"),
                  NDE_CHOICE_SETTING("coordinate_transformation_mode", "half_pixel", "half_pixel output_half_pixel"),
                  NDE_INT_SETTING("output_height", 1), NDE_INT_SETTING("output_width", 1),
                  NDE_INT_SETTING("sampling_ratio", 0), NDE_FLOAT_SETTING("spatial_scale", 1))},
    {0}};
