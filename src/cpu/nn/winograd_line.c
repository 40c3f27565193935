/* Convolutions along one axis by Winograd's F(4, 5), with about half the multiplications. Each of the 8 points is a
 * product of tiles by input channels with input channels by output channels.
 *
 * A longer kernel is cut into pieces of four taps. Each piece sees the next tile, so the product only gets deeper. The
 * points 0 and infinity see only a piece's first and fifth tap, and are left out where those are missing. A dilation
 * makes as many lines, which lie between each other.
 *
 * A task transforms one block of the signal, and then the kernels of a few channels at a time, which stay in cache. */
#include "cpu/nn/convolution.h"

enum { STRIP = NDE_LANES, BAND = 6, CHUNK = 64, MOST_DILATION = 16, MOST_TAPS = 32, LAST_POINT = NDE_LINE_POINTS - 1 };

/* A cache line between the points keeps them from competing for one set of the cache. */
enum { APART = NDE_CACHE_LINE / sizeof(float) };

typedef struct line_plan {
    nde_conv_plan *plan;
    int64_t lead, pieces;                  /* the first is 1 if a tap of zero comes before the kernel's */
    nde_line_tiles shape;                  /* its dilation and points */
    int64_t chunk, width;                  /* input and output channels at a time */
    int64_t run, across;                   /* the tiles of a block in each line, and the blocks of a signal */
    int64_t shares;                        /* tasks that divide a block's output channels */
    int64_t tile_gap, kernel_gap, sum_gap; /* between points, in floats */
    atomic_bool is_spoilt;
} line_plan;

/* Some results of one signal, and working space. */
typedef struct line_block {
    int64_t signal, left, run;
    float *tiles;   /* by chunk, point, line, tile and channel */
    float *kernels; /* by point, strip, piece and input channel */
    float *sums, *pixels;
} line_block;

static nde_line_tiles tiles_of(const line_plan *l, int64_t count, int64_t step, int64_t gap)
{
    return (nde_line_tiles){count, step, gap, l->shape.dilation, l->shape.has_zero, l->shape.has_infinity};
}

/* The channels of the chunk that begins at one, in whole vectors. */
static int64_t pitch_at(const line_plan *l, int64_t in)
{
    return nde_lesser(l->chunk, nde_round_up(l->plan->in_channels - in, l->plan->loops->lanes));
}

static float *chunk_at(const line_plan *l, const line_block *b, int64_t in)
{
    return b->tiles + in / l->chunk * NDE_LINE_POINTS * l->tile_gap;
}

/* The runs of a block are too short and too many for the processor to foresee. */
static void fetch_rows(const float *first, int64_t start, int64_t plane, int64_t rows, int64_t count, bool to_write)
{
    for (int64_t at = start; at < start + count; at += APART)
        for (int64_t row = 0; row < rows; row++)
            if (to_write)
                nde_fetch_to_write(first, (row * plane + at) * (int64_t)sizeof(float));
            else
                nde_fetch(first, (row * plane + at) * (int64_t)sizeof(float));
}

static void transform_block(const line_plan *l, const line_block *b)
{
    const nde_conv_plan *plan = l->plan;
    const int64_t lanes = plan->loops->lanes, dilation = l->shape.dilation, count = b->run + l->pieces - 1;
    for (int64_t in = 0; in < plan->in_channels; in += lanes) {
        const nde_box box = {(float *)plan->x + (b->signal * plan->in_channels + in) * plan->in_plane,
                             plan->in_plane,
                             1,
                             plan->in_plane,
                             nde_lesser(lanes, plan->in_channels - in),
                             0,
                             b->left - plan->window->axes[2].before - l->lead * dilation,
                             1,
                             (count + 1) * NDE_TILE * dilation};
        plan->loops->read_box(b->pixels, &box);
        if (in + lanes < plan->in_channels)
            fetch_rows(box.image, lanes * plan->in_plane + box.left, plan->in_plane, lanes, box.cols, false);
        const nde_line_tiles tiles = tiles_of(l, count, pitch_at(l, in - in % l->chunk), l->tile_gap);
        for (int64_t line = 0; line < dilation; line++)
            plan->loops->transform_line_tiles(chunk_at(l, b, in) + line * count * tiles.step + in % l->chunk,
                                              b->pixels + line * lanes, &tiles);
    }
}

static void transform_kernels(const line_plan *l, const line_block *b, int64_t in, int64_t out, int64_t cols)
{
    const nde_conv_plan *plan = l->plan;
    const int64_t lanes = plan->loops->lanes, size = plan->in_channels * plan->taps;
    const nde_line_tiles kernels = tiles_of(l, pitch_at(l, in), STRIP, l->kernel_gap);
    for (int64_t i = 0; i < cols; i += lanes) {
        plan->loops->read_box(b->pixels, &(nde_box){(float *)plan->w + (out + i) * size, size, 1, size,
                                                    nde_lesser(lanes, cols - i), 0, in * plan->taps, 1,
                                                    kernels.count * plan->taps});
        for (int64_t piece = 0, tap = -l->lead; piece < l->pieces; piece++, tap += NDE_TILE)
            plan->loops->transform_line_kernels(
                b->kernels + (i / STRIP * l->pieces + piece) * kernels.count * STRIP + i % STRIP, b->pixels, plan->taps,
                tap, piece + 1 < l->pieces ? tap + NDE_TILE : plan->taps, &kernels);
    }
}

static void multiply_chunk(const line_plan *l, const line_block *b, int64_t in, int64_t cols)
{
    const nde_conv_plan *plan = l->plan;
    const nde_block_loop multiply = nde_block_loop_of(plan->cpu, NDE_FLOAT32);
    const int64_t pitch = pitch_at(l, in), depth = l->pieces * pitch, size = sizeof(float);
    for (int64_t point = !l->shape.has_zero; point < LAST_POINT + l->shape.has_infinity; point++) {
        const int64_t start = point == 0 ? l->lead * pitch : point == LAST_POINT ? depth - pitch : 0;
        for (int64_t line = 0; line < l->shape.dilation; line++)
            multiply(&(nde_block){.c = (char *)(b->sums + point * l->sum_gap + line * b->run * l->width),
                                  .a = (const char *)(chunk_at(l, b, in) + point * l->tile_gap +
                                                      line * (b->run + l->pieces - 1) * pitch + start),
                                  .b = (const char *)(b->kernels + point * l->kernel_gap + start * STRIP),
                                  .c_stride = l->width * size,
                                  .a_row_stride = pitch * size,
                                  .a_depth_stride = size,
                                  .b_depth_stride = NDE_STRIP_BYTES,
                                  .b_strip_stride = depth * NDE_STRIP_BYTES,
                                  .rows = b->run,
                                  .depth = depth - start,
                                  .cols = nde_round_up(cols, plan->loops->lanes),
                                  .adds = in > 0,
                                  .fetches_rows = plan->in_channels > 2 * CHUNK});
    }
}

static void write_results(line_plan *l, const line_block *b, int64_t first, int64_t end)
{
    const nde_conv_plan *plan = l->plan;
    const int64_t lanes = plan->loops->lanes, dilation = l->shape.dilation;
    const nde_line_tiles tiles = tiles_of(l, b->run, l->width, l->sum_gap);
    _Alignas(NDE_CACHE_LINE) float bias[NDE_MOST_LANES];
    for (int64_t out = first; out < end; out += lanes) {
        const int64_t at = (b->signal * plan->out_channels + out) * plan->out_plane;
        const nde_box box = {plan->out + at,
                             plan->out_plane,
                             1,
                             plan->out_plane,
                             nde_lesser(lanes, end - out),
                             0,
                             b->left,
                             1,
                             b->run * NDE_TILE * dilation};
        fetch_rows(box.image, box.left, plan->out_plane, lanes, box.cols, true);
        if (plan->epilogue.residual)
            fetch_rows(plan->epilogue.residual + at, box.left, plan->out_plane, lanes, box.cols, false);
        nde_biases_from(bias, plan, out);
        for (int64_t line = 0; line < dilation; line++)
            if (!plan->loops->transform_line_back(b->pixels + line * lanes,
                                                  b->sums + line * b->run * l->width + out - first, bias, &tiles))
                l->is_spoilt = true;
        plan->loops->write_box(plan, &box, b->pixels);
    }
}

static bool take_space(const line_plan *l, line_block *b, nde_room *room)
{
    const int64_t n_tiles = nde_pieces(l->plan->in_channels, l->chunk) * NDE_LINE_POINTS * l->tile_gap;
    const int64_t n_pixels =
        nde_larger((l->run + l->pieces) * NDE_TILE * l->shape.dilation, l->chunk * l->plan->taps) * NDE_MOST_LANES;
    if (!nde_cpu_take_room(l->plan->cpu, room,
                           (n_tiles + NDE_LINE_POINTS * (l->kernel_gap + l->sum_gap) + n_pixels) *
                               (int64_t)sizeof(float)))
        return false;
    b->tiles = (float *)room->data;
    b->kernels = b->tiles + n_tiles;
    b->sums = b->kernels + NDE_LINE_POINTS * l->kernel_gap;
    b->pixels = b->sums + NDE_LINE_POINTS * l->sum_gap;
    return true;
}

/* An item is one share of one block. */
static void run_blocks(void *context, int64_t first, int64_t end)
{
    line_plan *l = context;
    nde_conv_plan *plan = l->plan;
    const int64_t span = NDE_TILE * l->shape.dilation, groups = nde_pieces(plan->out_channels, l->width);
    const bool has_one_set = groups == 1 && plan->in_channels <= l->chunk;
    line_block b;
    nde_room room;
    if (!take_space(l, &b, &room)) {
        plan->lacked_room = true;
        return;
    }
    for (int64_t item = first; item < end && !l->is_spoilt; item++) {
        const int64_t block = item / l->shares, share = item % l->shares;
        b.signal = block / l->across;
        b.left = block % l->across * l->run * span;
        b.run = nde_lesser(l->run, nde_pieces(plan->out_plane - b.left, span));
        if (item == first || share == 0)
            transform_block(l, &b);
        for (int64_t group = share * groups / l->shares; group < (share + 1) * groups / l->shares; group++) {
            const int64_t out = group * l->width, cols = nde_lesser(l->width, plan->out_channels - out);
            for (int64_t in = 0; in < plan->in_channels; in += l->chunk) {
                if (item == first || !has_one_set)
                    transform_kernels(l, &b, in, out, cols);
                multiply_chunk(l, &b, in, cols);
            }
            write_results(l, &b, out, out + cols);
        }
    }
    nde_cpu_give_room(plan->cpu, &room);
}

static bool suits(const nde_conv_plan *plan)
{
    enum { LEAST_CHANNELS = 16, LEAST_TAPS = 3, LEAST_DEPTH = 96, LEAST_RESULTS = 64, MOST_CHANNELS = 4096 };
    const nde_window_axis *axis = &plan->window->axes[2];
    return plan->taps == axis->kernel && plan->in_plane == axis->in && plan->out_plane == axis->out &&
           axis[-1].before == 0 && axis[-2].before == 0 && axis->stride == 1 && axis->dilation <= MOST_DILATION &&
           plan->taps >= LEAST_TAPS && plan->taps <= MOST_TAPS && plan->groups == 1 &&
           nde_lesser(plan->in_channels, plan->out_channels) >= LEAST_CHANNELS &&
           plan->in_channels * plan->taps >= LEAST_DEPTH && plan->in_channels <= MOST_CHANNELS &&
           axis->out >= NDE_TILE * BAND * axis->dilation && axis->out >= LEAST_RESULTS;
}

/* Each share transforms the block again, which takes as long as about seven output channels. */
static int64_t count_shares(const line_plan *l)
{
    enum { TASKS_A_THREAD = 4, AMPLE_CHANNELS = 128 };
    const int64_t blocks = l->plan->batch * l->across, threads = l->plan->cpu->threads,
                  channels = l->plan->out_channels;
    const int64_t each = nde_clamp(channels / AMPLE_CHANNELS / threads, 1, nde_pieces(TASKS_A_THREAD, blocks));
    return blocks >= TASKS_A_THREAD * threads ? 1 : nde_lesser(each * threads, nde_pieces(channels, l->width));
}

/* The transforms spread an infinity or a NaN over a whole tile, and can overflow first, so then this gives up. */
bool nde_convolve_line_by_winograd(nde_conv_plan *plan)
{
    enum { FEW_TILES = 72, MOST_TILES = 96 };
    if (!suits(plan))
        return false;
    const int64_t dilation = plan->window->axes[2].dilation, tiles = nde_pieces(plan->out_plane, NDE_TILE * dilation);
    line_plan l = {plan, .lead = plan->taps % NDE_TILE >= 2};
    l.pieces = nde_pieces(l.lead + plan->taps - 1, NDE_TILE);
    l.shape = (nde_line_tiles){
        .dilation = dilation, .has_zero = l.pieces > l.lead, .has_infinity = l.lead + plan->taps > l.pieces * NDE_TILE};
    l.chunk = nde_lesser(nde_round_up(plan->in_channels, STRIP),
                         nde_round_up(nde_lesser(CHUNK, 2 * CHUNK / l.pieces), STRIP));
    /* Kernels that are one set are transformed once, so small blocks cost nothing. */
    const bool is_small = plan->in_channels <= l.chunk && plan->out_channels <= CHUNK;
    l.width = is_small ? nde_round_up(plan->out_channels, STRIP) : CHUNK / 2;
    l.run = nde_round_up(nde_pieces(tiles, nde_pieces(tiles, (is_small ? FEW_TILES : MOST_TILES) / dilation)), BAND);
    l.across = nde_pieces(tiles, l.run);
    l.shares = count_shares(&l);
    l.tile_gap = dilation * (l.run + l.pieces - 1) * l.chunk + APART;
    l.kernel_gap = l.pieces * l.chunk * l.width + APART;
    l.sum_gap = dilation * l.run * l.width + APART;
    nde_cpu_share(plan->cpu, plan->batch * l.across * l.shares,
                  dilation * l.run * NDE_LINE_POINTS * l.pieces * plan->in_channels / NDE_PRODUCTS_AN_ELEMENT *
                      plan->out_channels / l.shares,
                  run_blocks, &l);
    return !l.is_spoilt;
}
