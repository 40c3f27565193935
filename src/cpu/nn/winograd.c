/* 3 x 3 convolutions by Winograd's F(4 x 4, 3 x 3), with a quarter of the multiplications. Each of the 36 points is a
 * product of tiles by input channels with input channels by output channels.
 *
 * The tiles of a few blocks are transformed first. Each task then takes one block and one strip of output channels, and
 * transforms those kernels itself, a chunk of input channels at a time: all of them at once would outgrow the cache. */
#include "cpu/nn/convolution.h"

enum { CHUNK = 64, STRIP = NDE_LANES, LONGEST_RUN = 14, MOST_TILES = 64, MOST_AT_ONCE_BYTES = 4 << 20 };

/* A cache line between the points keeps them from competing for one set of the cache. */
enum { APART = NDE_CACHE_LINE / sizeof(float), KERNEL_GAP = CHUNK * STRIP + APART };

typedef struct winograd {
    nde_conv_plan *plan;
    int64_t run, across, down, n_runs; /* a run is some tiles side by side; they cover the images */
    int64_t block_runs, chunks, strips;
    int64_t tile_gap, sum_gap; /* between points, in floats */
    int64_t first_block;
    float *tiles; /* by block, chunk, point, tile and channel */
    atomic_bool is_spoilt;
} winograd;

static nde_box box_of_run(const winograd *w, int64_t run, int64_t channel, bool of_result)
{
    const nde_conv_plan *plan = w->plan;
    const nde_window_axis *rows = &plan->window->axes[1], *cols = rows + 1;
    const int64_t image = run / w->across / w->down, top = run / w->across % w->down * NDE_TILE,
                  left = run % w->across * w->run * NDE_TILE;
    const int64_t lanes = plan->loops->lanes;
    if (of_result)
        return (nde_box){plan->out + (image * plan->out_channels + channel) * plan->out_plane,
                         plan->out_plane,
                         rows->out,
                         cols->out,
                         nde_lesser(lanes, plan->out_channels - channel),
                         top,
                         left,
                         NDE_TILE,
                         w->run * NDE_TILE};
    return (nde_box){(float *)plan->x + (image * plan->in_channels + channel) * plan->in_plane,
                     plan->in_plane,
                     rows->in,
                     cols->in,
                     nde_lesser(lanes, plan->in_channels - channel),
                     top - rows->before,
                     left - cols->before,
                     NDE_TILE_SPAN,
                     w->run * NDE_TILE + 2};
}

static float *tiles_of(const winograd *w, int64_t block, int64_t chunk)
{
    return w->tiles + ((block - w->first_block) * w->chunks + chunk) * NDE_POINTS * w->tile_gap;
}

/* An item is one chunk of one run. */
static void transform_runs(void *context, int64_t first, int64_t end)
{
    const winograd *w = context;
    const nde_conv_loops *loops = w->plan->loops;
    _Alignas(NDE_CACHE_LINE) float pixels[NDE_TILE_SPAN * (LONGEST_RUN * NDE_TILE + 2) * NDE_MOST_LANES];
    for (int64_t item = first; item < end; item++) {
        const int64_t run = w->first_block * w->block_runs + item / w->chunks, chunk = item % w->chunks;
        float *tiles = tiles_of(w, run / w->block_runs, chunk) + run % w->block_runs * w->run * CHUNK;
        for (int64_t i = 0; i < CHUNK && chunk * CHUNK + i < w->plan->in_channels; i += loops->lanes) {
            const nde_box box = box_of_run(w, run, chunk * CHUNK + i, false);
            loops->read_box(pixels, &box);
            loops->transform_tiles(tiles + i, pixels, w->run, CHUNK, w->tile_gap);
        }
    }
}

static void transform_strip(const nde_conv_plan *plan, float *kernels, int64_t channel, int64_t first, int64_t count)
{
    const nde_conv_loops *loops = plan->loops;
    _Alignas(NDE_CACHE_LINE) float taps[CHUNK * 9 * NDE_MOST_LANES];
    for (int64_t i = 0; i < STRIP && channel + i < plan->out_channels; i += loops->lanes) {
        const nde_box box = {(float *)plan->w + ((channel + i) * plan->in_channels + first) * 9,
                             plan->in_channels * 9,
                             1,
                             count * 9,
                             nde_lesser(loops->lanes, plan->out_channels - channel - i),
                             0,
                             0,
                             1,
                             count * 9};
        loops->read_box(taps, &box);
        loops->transform_kernels(kernels + i, taps, count, STRIP, KERNEL_GAP);
    }
}

static void write_results(winograd *w, const float *sums, int64_t first_run, int64_t n_runs, int64_t channel)
{
    const nde_conv_plan *plan = w->plan;
    _Alignas(NDE_CACHE_LINE) float pixels[NDE_TILE * LONGEST_RUN * NDE_TILE * NDE_MOST_LANES], bias[NDE_MOST_LANES];
    for (int64_t i = 0; i < STRIP && channel + i < plan->out_channels; i += plan->loops->lanes) {
        nde_biases_from(bias, plan, channel + i);
        for (int64_t run = 0; run < n_runs; run++) {
            if (!plan->loops->transform_back(pixels, sums + run * w->run * STRIP + i, bias, w->run, STRIP, w->sum_gap))
                w->is_spoilt = true;
            const nde_box box = box_of_run(w, first_run + run, channel + i, true);
            plan->loops->write_box(plan, &box, pixels);
        }
    }
}

static void multiply_strips(void *context, int64_t first, int64_t end)
{
    winograd *w = context;
    nde_conv_plan *plan = w->plan;
    const nde_block_loop multiply = nde_block_loop_of(plan->cpu, NDE_FLOAT32);
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room, NDE_POINTS * (KERNEL_GAP + w->sum_gap) * (int64_t)sizeof(float))) {
        plan->lacked_room = true;
        return;
    }
    float *kernels = (float *)room.data, *sums = kernels + (int64_t)NDE_POINTS * KERNEL_GAP;
    for (int64_t task = first; task < end; task++) {
        const int64_t block = w->first_block + task / w->strips, channel = task % w->strips * STRIP;
        const int64_t n_runs = nde_lesser(w->block_runs, w->n_runs - block * w->block_runs);
        for (int64_t chunk = 0; chunk < w->chunks; chunk++) {
            nde_block product = {.c_stride = NDE_STRIP_BYTES,
                                 .a_row_stride = CHUNK * sizeof(float),
                                 .a_depth_stride = sizeof(float),
                                 .b_depth_stride = NDE_STRIP_BYTES,
                                 .rows = n_runs * w->run,
                                 .depth = nde_lesser(CHUNK, plan->in_channels - chunk * CHUNK),
                                 .cols =
                                     nde_round_up(nde_lesser(STRIP, plan->out_channels - channel), plan->loops->lanes),
                                 .adds = chunk > 0,
                                 .fetches_rows = true};
            /* A chunk of a channel's kernels is as many cache lines as there are points, so each fetches one of the
             * next. */
            const int64_t next = chunk + 1 < w->chunks ? channel * plan->in_channels + (chunk + 1) * CHUNK
                                                       : (channel + STRIP) * plan->in_channels;
            transform_strip(plan, kernels, channel, chunk * CHUNK, product.depth);
            for (int64_t point = 0; point < NDE_POINTS; point++) {
                for (int64_t i = 0; i < STRIP; i++)
                    nde_fetch(plan->w,
                              (next + i * plan->in_channels) * 9 * (int64_t)sizeof(float) + point * NDE_CACHE_LINE);
                product.c = (char *)(sums + point * w->sum_gap);
                product.a = (const char *)(tiles_of(w, block, chunk) + point * w->tile_gap);
                product.b = (const char *)(kernels + point * KERNEL_GAP);
                multiply(&product);
            }
        }
        write_results(w, sums, block * w->block_runs, n_runs, channel);
    }
    nde_cpu_give_room(plan->cpu, &room);
}

bool nde_suits_winograd(const nde_conv_plan *plan)
{
    enum { LEAST_CHANNELS = 16, LEAST_RESULTS = 36, LEAST_SIDE = 3 };
    const nde_window_axis *axes = plan->window->axes;
    for (int axis = 1; axis < NDE_WINDOW_AXES; axis++)
        if (axes[axis].kernel != 3 || axes[axis].stride != 1 || axes[axis].dilation != 1 || axes[axis].out < LEAST_SIDE)
            return false;
    return nde_is_flat(plan->window) && plan->groups == 1 && plan->in_channels >= LEAST_CHANNELS &&
           plan->out_channels >= LEAST_CHANNELS && plan->batch * plan->out_plane >= LEAST_RESULTS;
}

/* The transforms spread an infinity or a NaN over a whole tile, and can overflow first, so then this gives up. */
bool nde_convolve_by_winograd(nde_conv_plan *plan)
{
    if (!nde_suits_winograd(plan))
        return false;
    const int64_t tiles_across = nde_pieces(plan->window->axes[2].out, NDE_TILE);
    winograd w = {plan, .across = nde_pieces(tiles_across, LONGEST_RUN),
                  .down = nde_pieces(plan->window->axes[1].out, NDE_TILE),
                  .chunks = nde_pieces(plan->in_channels, CHUNK), .strips = nde_pieces(plan->out_channels, STRIP)};
    w.run = nde_pieces(tiles_across, w.across);
    w.n_runs = plan->batch * w.down * w.across;
    w.block_runs = nde_pieces(w.n_runs, nde_pieces(w.n_runs, MOST_TILES / w.run));
    w.tile_gap = w.block_runs * w.run * CHUNK + APART;
    w.sum_gap = w.block_runs * w.run * STRIP + (w.block_runs * w.run % 2 ? 0 : APART);
    const int64_t n_blocks = nde_pieces(w.n_runs, w.block_runs),
                  block_bytes = w.chunks * NDE_POINTS * w.tile_gap * (int64_t)sizeof(float);
    const int64_t at_once = nde_clamp(MOST_AT_ONCE_BYTES / block_bytes, 1, n_blocks);
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room, at_once * block_bytes))
        return false;
    w.tiles = (float *)room.data;
    for (; w.first_block < n_blocks && !w.is_spoilt; w.first_block += at_once) {
        const int64_t n_runs = nde_lesser(at_once * w.block_runs, w.n_runs - w.first_block * w.block_runs);
        nde_cpu_share(plan->cpu, n_runs * w.chunks, w.run * CHUNK * NDE_POINTS * 2, transform_runs, &w);
        nde_cpu_share(plan->cpu, nde_pieces(n_runs, w.block_runs) * w.strips,
                      w.sum_gap * NDE_POINTS * plan->in_channels / NDE_PRODUCTS_AN_ELEMENT, multiply_strips, &w);
    }
    nde_cpu_give_room(plan->cpu, &room);
    return !w.is_spoilt;
}
