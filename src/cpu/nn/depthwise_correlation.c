/* The weights' gradient of a convolution with a group for each channel. As in depthwise.c, a few channels are put side
 * by side, a box at a time. */
#include "cpu/nn/correlation.h"

/* In pixels. */
enum { GOOD_BOX = 512, LARGEST_BOX = 1 << 15, WIDEST_RESULT = 56 };

typedef struct depthwise {
    nde_correlation *c;
    int64_t rows, cols, sets; /* of a box of results, and sets of channels */
} depthwise;

static int64_t span_of(const nde_window_axis *axis, int64_t results)
{
    return (results - 1) * axis->stride + nde_window_span(axis);
}

static void add_box(const depthwise *d, float *sums, int64_t first_plane, int64_t channels, int64_t y, int64_t x)
{
    const nde_conv_plan *conv = &d->c->conv;
    const nde_window_axis *down = &conv->window->axes[1], *across = down + 1;
    const int64_t lanes = conv->loops->lanes, rows = nde_lesser(d->rows, down->out - y),
                  cols = nde_lesser(d->cols, across->out - x), in_cols = span_of(across, cols);
    float *results = sums + conv->taps * lanes, *pixels = results + rows * cols * lanes;
    conv->loops->read_box(results, &(nde_box){(float *)d->c->y + first_plane * conv->out_plane, conv->out_plane,
                                              down->out, across->out, channels, y, x, rows, cols});
    conv->loops->read_box(pixels, &(nde_box){(float *)conv->x + first_plane * conv->in_plane, conv->in_plane, down->in,
                                             across->in, channels, y * down->stride - down->before,
                                             x * across->stride - across->before, span_of(down, rows), in_cols});
    for (int64_t i = 0; i < down->kernel; i++)
        for (int64_t j = 0; j < across->kernel; j++, sums += lanes)
            d->c->loops->correlate_tap(sums, results,
                                       pixels + (i * down->dilation * in_cols + j * across->dilation) * lanes, rows,
                                       cols, down->stride * in_cols, across->stride);
}

/* A task is one set of channels, of one part of the images. */
static void run_tasks(void *context, int64_t first, int64_t end)
{
    const depthwise *d = context;
    nde_correlation *c = d->c;
    nde_conv_plan *conv = &c->conv;
    const nde_window_axis *axes = conv->window->axes;
    const int64_t lanes = conv->loops->lanes, box = span_of(&axes[1], d->rows) * span_of(&axes[2], d->cols);
    nde_room room;
    if (!nde_cpu_take_room(conv->cpu, &room, (conv->taps + d->rows * d->cols + box) * lanes * (int64_t)sizeof(float))) {
        conv->lacked_room = true;
        return;
    }
    float *sums = (float *)room.data;
    for (int64_t task = first; task < end; task++) {
        const int64_t part = task / d->sets, channel = task % d->sets * lanes,
                      channels = nde_lesser(lanes, conv->groups - channel);
        memset(sums, 0, (size_t)(conv->taps * lanes) * sizeof *sums);
        for (int64_t image = nde_start_of_part(c, part, conv->batch);
             image < nde_start_of_part(c, part + 1, conv->batch); image++)
            for (int64_t y = 0; y < axes[1].out; y += d->rows)
                for (int64_t x = 0; x < axes[2].out; x += d->cols)
                    add_box(d, sums, image * conv->groups + channel, channels, y, x);
        c->loops->turn(nde_sums_of_part(c, part) + channel * conv->taps, conv->taps, sums, lanes, conv->taps, channels,
                       false);
    }
    nde_cpu_give_room(conv->cpu, &room);
}

bool nde_correlate_depthwise(nde_correlation *c)
{
    enum { LEAST_CHANNELS = 2, LEAST_ROWS = 4, TASKS_A_THREAD = 4 };
    const nde_conv_plan *conv = &c->conv;
    const nde_window_axis *axes = conv->window->axes;
    if (conv->groups != conv->in_channels || conv->groups != conv->out_channels || conv->groups < LEAST_CHANNELS ||
        !nde_is_flat(conv->window))
        return false;
    depthwise d = {c, .sets = nde_pieces(conv->groups, conv->loops->lanes)};
    d.cols = nde_pieces(axes[2].out, nde_pieces(axes[2].out, axes[1].out > 1 ? WIDEST_RESULT : GOOD_BOX / 2));
    d.rows = nde_lesser(nde_larger(GOOD_BOX / span_of(&axes[2], d.cols) / axes[1].stride, LEAST_ROWS), axes[1].out);
    if (span_of(&axes[1], d.rows) * span_of(&axes[2], d.cols) > LARGEST_BOX)
        return false;
    nde_begin_parts(c, nde_lesser(TASKS_A_THREAD * conv->cpu->threads / d.sets, conv->batch));
    nde_cpu_share(conv->cpu, c->parts * d.sets,
                  nde_saturating_product(conv->batch / c->parts * conv->out_plane, conv->loops->lanes * conv->taps),
                  run_tasks, &d);
    nde_end_parts(c);
    return true;
}
