/* Convolutions with a group for each channel. The usual ones read each plane where it lies. For the others, a few
 * channels are put side by side, a box at a time, so that any stride and any width fill the vectors. */
#include "cpu/nn/convolution.h"

/* ---- By planes ---- */

static bool convolve_by_planes(nde_conv_plan *plan)
{
    enum { LEAST_SIDE = 4 };
    const nde_window_axis *down = &plan->window->axes[1], *across = down + 1;
    const nde_plane_loop loop = plan->loops->find_plane_loop(down->kernel, down->stride);
    if (!loop || !nde_is_flat(plan->window) || down->dilation != 1 || across->stride != down->stride ||
        nde_lesser(down->out, across->out) < LEAST_SIDE || plan->epilogue.residual)
        return false;
    nde_cpu_share(plan->cpu, plan->batch * plan->groups, plan->out_plane * nde_pieces(plan->taps, 3), loop, plan);
    return true;
}

/* ---- By boxes ---- */

/* In pixels. A box should stay in the first-level cache. */
enum { GOOD_BOX = 640, LARGEST_BOX = 1 << 15, WIDEST_RESULT = 56 };

typedef struct depthwise {
    nde_conv_plan *plan;
    int64_t rows, cols, in_rows, in_cols; /* of a box of results, and of its input on one plane */
    int64_t down, sets;                   /* boxes down a plane, and sets of channels */
} depthwise;

/* Working space. */
typedef struct buffers {
    float *pixels, *results, *weights, bias[NDE_MOST_LANES];
    int64_t *offsets;
} buffers;

static int64_t span_of(const nde_window_axis *axis, int64_t results)
{
    return (results - 1) * axis->stride + nde_window_span(axis);
}

static void run_box(const depthwise *d, const buffers *b, int64_t first_plane, int64_t channels, int64_t z, int64_t y,
                    int64_t x)
{
    const nde_conv_plan *plan = d->plan;
    const nde_window_axis *axes = plan->window->axes;
    const int64_t rows = nde_lesser(d->rows, axes[1].out - y);
    for (int64_t tap = 0; tap < axes[0].kernel; tap++) {
        const int64_t in_z = z * axes[0].stride + tap * axes[0].dilation - axes[0].before;
        const bool is_inside = in_z >= 0 && in_z < axes[0].in;
        const nde_box box = {(float *)plan->x + first_plane * plan->in_plane +
                                 (is_inside ? in_z : 0) * axes[1].in * axes[2].in,
                             plan->in_plane,
                             is_inside ? axes[1].in : 0,
                             axes[2].in,
                             channels,
                             y * axes[1].stride - axes[1].before,
                             x * axes[2].stride - axes[2].before,
                             span_of(&axes[1], rows),
                             d->in_cols};
        plan->loops->read_box(b->pixels + tap * d->in_rows * d->in_cols * plan->loops->lanes, &box);
    }
    plan->loops->depthwise(b->results, b->pixels, b->weights, b->offsets, plan->taps, b->bias, rows, d->cols,
                           axes[1].stride * d->in_cols, axes[2].stride);
    const nde_box box = {plan->out + first_plane * plan->out_plane + z * axes[1].out * axes[2].out,
                         plan->out_plane,
                         axes[1].out,
                         axes[2].out,
                         channels,
                         y,
                         x,
                         rows,
                         d->cols};
    plan->loops->write_box(plan, &box, b->results);
}

static void list_offsets(const depthwise *d, int64_t *offsets)
{
    const nde_window_axis *axes = d->plan->window->axes;
    for (int64_t z = 0; z < axes[0].kernel; z++)
        for (int64_t y = 0; y < axes[1].kernel; y++)
            for (int64_t x = 0; x < axes[2].kernel; x++)
                *offsets++ = (z * d->in_rows + y * axes[1].dilation) * d->in_cols + x * axes[2].dilation;
}

/* A task is a row of boxes. */
static void run_tasks(void *context, int64_t first, int64_t end)
{
    const depthwise *d = context;
    nde_conv_plan *plan = d->plan;
    const nde_window_axis *axes = plan->window->axes;
    const int64_t lanes = plan->loops->lanes, box = axes[0].kernel * d->in_rows * d->in_cols,
                  a_set = axes[0].out * d->down;
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room,
                           (box + d->rows * d->cols + 2 * plan->taps) * lanes * (int64_t)sizeof(float))) {
        plan->lacked_room = true;
        return;
    }
    buffers b = {.pixels = (float *)room.data};
    b.results = b.pixels + box * lanes;
    b.weights = b.results + d->rows * d->cols * lanes;
    b.offsets = (int64_t *)(b.weights + plan->taps * lanes);
    list_offsets(d, b.offsets);
    for (int64_t task = first; task < end; task++) {
        const int64_t set = task / a_set, within = task % a_set, channel = set % d->sets * lanes;
        const int64_t channels = nde_lesser(lanes, plan->groups - channel);
        if (task == first || within == 0) {
            plan->loops->read_box(b.weights, &(nde_box){(float *)plan->w + channel * plan->taps, plan->taps, 1,
                                                        plan->taps, channels, 0, 0, 1, plan->taps});
            nde_biases_from(b.bias, plan, channel);
        }
        for (int64_t x = 0; x < axes[2].out; x += d->cols)
            run_box(d, &b, set / d->sets * plan->groups + channel, channels, within / d->down,
                    within % d->down * d->rows, x);
    }
    nde_cpu_give_room(plan->cpu, &room);
}

bool nde_convolve_depthwise(nde_conv_plan *plan)
{
    enum { LEAST_CHANNELS = 3, LEAST_ROWS = 4 };
    const nde_window_axis *axes = plan->window->axes;
    if (plan->groups != plan->in_channels || plan->groups != plan->out_channels)
        return false;
    if (convolve_by_planes(plan))
        return true;
    if (plan->groups < LEAST_CHANNELS)
        return false;
    depthwise d = {plan, .sets = nde_pieces(plan->groups, plan->loops->lanes)};
    d.cols = nde_pieces(axes[2].out, nde_pieces(axes[2].out, axes[1].out > 1 ? WIDEST_RESULT : GOOD_BOX / 2));
    d.in_cols = span_of(&axes[2], d.cols);
    const int64_t fit = (GOOD_BOX / d.in_cols / axes[0].kernel - nde_window_span(&axes[1])) / axes[1].stride + 1;
    d.down = nde_pieces(axes[1].out, nde_larger(fit, LEAST_ROWS));
    d.rows = nde_pieces(axes[1].out, d.down);
    d.down = nde_pieces(axes[1].out, d.rows);
    d.in_rows = span_of(&axes[1], d.rows);
    if (axes[0].kernel * d.in_rows * d.in_cols > LARGEST_BOX)
        return false;
    nde_cpu_share(plan->cpu, plan->batch * d.sets * axes[0].out * d.down,
                  d.rows * axes[2].out * plan->loops->lanes * nde_pieces(plan->taps, 2), run_tasks, &d);
    return true;
}
