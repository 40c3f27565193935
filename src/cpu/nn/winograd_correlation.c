/* The weights' gradient of a 3 x 3 convolution, by the transpose of winograd.c's method. Tiles of x and of y each
 * become 36 points. Each point is a product of input channels by tiles with tiles by output channels, and those 36
 * sums give the 9 taps.
 *
 * With few channels, each part of the tiles goes to one thread. With many, the threads share each block of tiles. */
#include "cpu/nn/correlation.h"

/* A chunk of input channels is whole vectors and whole bands of the micro-kernel. */
enum { CHUNK = 24, STRIP = NDE_LANES, TASK_OUT = 4 * STRIP, LONGEST_RUN = 14, LEAST_TILES = 48 };

/* A cache line between the points keeps them from competing for one set of the cache. */
enum { APART = NDE_CACHE_LINE / sizeof(float), SUM_GAP = CHUNK * TASK_OUT + APART };

typedef struct winograd {
    nde_correlation *c;
    int64_t run, across, down, n_runs; /* a run is some tiles side by side; they cover the images */
    int64_t block_runs, chunks, strips;
    int64_t x_gap, y_gap; /* between points, in floats */
    atomic_bool is_spoilt;
} winograd;

typedef struct block {
    winograd *w;
    int64_t first_run, n_runs;
    float *x, *y; /* by chunk or strip, point, tile and channel */
    float *weights;
    bool adds;
} block;

/* An item is one chunk or strip of one run. */
static void transform_runs(void *context, int64_t first, int64_t end)
{
    const block *b = context;
    const winograd *w = b->w;
    const nde_conv_plan *conv = &w->c->conv;
    const nde_window_axis *rows = &conv->window->axes[1], *cols = rows + 1;
    const int64_t lanes = conv->loops->lanes, width = w->run * NDE_TILE;
    _Alignas(NDE_CACHE_LINE) float pixels[NDE_TILE_SPAN * (LONGEST_RUN * NDE_TILE + 2) * NDE_MOST_LANES];
    for (int64_t item = first; item < end; item++) {
        const int64_t set = item / b->n_runs, tile = item % b->n_runs * w->run, run = b->first_run + item % b->n_runs;
        const int64_t image = run / w->across / w->down, top = run / w->across % w->down * NDE_TILE,
                      left = run % w->across * width, strip = set - w->chunks;
        for (int64_t i = 0, at = set * CHUNK; strip < 0 && i < CHUNK && at < conv->in_channels;
             i += lanes, at += lanes) {
            conv->loops->read_box(
                pixels, &(nde_box){(float *)conv->x + (image * conv->in_channels + at) * conv->in_plane, conv->in_plane,
                                   rows->in, cols->in, nde_lesser(lanes, conv->in_channels - at), top - rows->before,
                                   left - cols->before, NDE_TILE_SPAN, width + 2});
            conv->loops->transform_tiles(b->x + set * NDE_POINTS * w->x_gap + tile * CHUNK + i, pixels, w->run, CHUNK,
                                         w->x_gap);
        }
        for (int64_t i = 0, at = strip * STRIP; strip >= 0 && i < STRIP; i += lanes, at += lanes) {
            const int64_t channels = nde_clamp(conv->out_channels - at, 0, lanes);
            conv->loops->read_box(
                pixels,
                &(nde_box){(float *)w->c->y + (image * conv->out_channels + (channels ? at : 0)) * conv->out_plane,
                           conv->out_plane, rows->out, cols->out, channels, top, left, NDE_TILE, width});
            w->c->loops->spread_results(b->y + strip * NDE_POINTS * w->y_gap + tile * STRIP + i, pixels, w->run, STRIP,
                                        w->y_gap);
        }
    }
}

static void multiply(const block *b, float *sums, int64_t chunk, int64_t first_out)
{
    winograd *w = b->w;
    const nde_conv_plan *conv = &w->c->conv;
    const int64_t size = sizeof(float), n_in = nde_lesser(CHUNK, conv->in_channels - chunk * CHUNK),
                  n_out = nde_lesser(TASK_OUT, conv->out_channels - first_out);
    const float *x = b->x + chunk * NDE_POINTS * w->x_gap, *y = b->y + first_out / STRIP * NDE_POINTS * w->y_gap;
    for (int64_t point = 0; point < NDE_POINTS; point++, x += w->x_gap, y += w->y_gap)
        nde_block_loop_of(conv->cpu, NDE_FLOAT32)(&(nde_block){
            (char *)(sums + point * SUM_GAP), (const char *)x, (const char *)y, TASK_OUT * size, size, CHUNK * size,
            NDE_STRIP_BYTES, NDE_POINTS * w->y_gap * size, n_in, b->n_runs * w->run, nde_round_up(n_out, STRIP),
            .next_b = point + 1 < NDE_POINTS ? (const char *)(y + w->y_gap) : NULL});
    float *taps = sums + (int64_t)NDE_POINTS * SUM_GAP;
    for (int64_t i = 0; i < n_out; i += conv->loops->lanes)
        if (!w->c->loops->gather_kernels(taps + i, sums + i, n_in, TASK_OUT, SUM_GAP))
            w->is_spoilt = true;
    w->c->loops->turn(b->weights + (first_out * conv->in_channels + chunk * CHUNK) * 9, conv->in_channels * 9, taps,
                      TASK_OUT, n_in * 9, n_out, b->adds);
}

static void multiply_chunks(void *context, int64_t first, int64_t end)
{
    const block *b = context;
    nde_conv_plan *conv = &b->w->c->conv;
    nde_room room;
    if (!nde_cpu_take_room(conv->cpu, &room, (int64_t)(NDE_POINTS + 9) * SUM_GAP * (int64_t)sizeof(float))) {
        conv->lacked_room = true;
        return;
    }
    for (int64_t task = first; task < end; task++)
        multiply(b, (float *)room.data, task % b->w->chunks, task / b->w->chunks * TASK_OUT);
    nde_cpu_give_room(conv->cpu, &room);
}

static void run_part(void *context, int64_t part)
{
    winograd *w = context;
    nde_correlation *c = w->c;
    nde_cpu *cpu = c->conv.cpu;
    const int64_t x_floats = w->chunks * NDE_POINTS * w->x_gap, y_floats = w->strips * NDE_POINTS * w->y_gap;
    const int64_t end = nde_start_of_part(c, part + 1, w->n_runs), is_shared = c->parts == 1;
    nde_room room;
    if (!nde_cpu_take_room(cpu, &room, (x_floats + y_floats) * (int64_t)sizeof(float))) {
        c->conv.lacked_room = true;
        return;
    }
    block b = {w, nde_start_of_part(c, part, w->n_runs), .x = (float *)room.data, .y = (float *)room.data + x_floats,
               .weights = nde_sums_of_part(c, part)};
    for (; b.first_run < end && !w->is_spoilt && !c->conv.lacked_room; b.first_run += b.n_runs, b.adds = true) {
        b.n_runs = nde_lesser(w->block_runs, end - b.first_run);
        nde_cpu_share(cpu, b.n_runs * (w->chunks + w->strips), is_shared * w->run * CHUNK * NDE_POINTS * 2,
                      transform_runs, &b);
        nde_cpu_share(cpu, w->chunks * nde_pieces(c->conv.out_channels, TASK_OUT),
                      is_shared * b.n_runs * w->run * NDE_POINTS * SUM_GAP / NDE_PRODUCTS_AN_ELEMENT, multiply_chunks,
                      &b);
    }
    nde_cpu_give_room(cpu, &room);
}

/* The transforms spread an infinity or a NaN over a whole kernel, and can overflow first, so then this gives up. */
bool nde_correlate_by_winograd(nde_correlation *c)
{
    enum { FEWEST_TILES = 8, OWN_TILES = 64, SHARED_TILES = 112, FEW_WEIGHTS = 128 * 128 * 9, PARTS_A_THREAD = 4 };
    const nde_conv_plan *conv = &c->conv;
    if (!nde_suits_winograd(conv))
        return false;
    const int64_t tiles_across = nde_pieces(conv->window->axes[2].out, NDE_TILE), threads = conv->cpu->threads;
    winograd w = {c, .across = nde_pieces(tiles_across, LONGEST_RUN),
                  .down = nde_pieces(conv->window->axes[1].out, NDE_TILE),
                  .chunks = nde_pieces(conv->in_channels, CHUNK), .strips = nde_pieces(conv->out_channels, STRIP)};
    w.run = nde_pieces(tiles_across, w.across);
    w.n_runs = conv->batch * w.down * w.across;
    if (w.n_runs * w.run < FEWEST_TILES)
        return false;
    const int64_t parts = nde_lesser(w.n_runs * w.run / LEAST_TILES, PARTS_A_THREAD * threads);
    nde_begin_parts(c, parts >= threads && c->n_weights <= FEW_WEIGHTS ? parts : 1);
    const int64_t part_runs = nde_pieces(w.n_runs, c->parts);
    w.block_runs =
        nde_pieces(part_runs, nde_pieces(part_runs, (c->n_weights <= FEW_WEIGHTS ? OWN_TILES : SHARED_TILES) / w.run));
    w.x_gap = nde_round_up(w.block_runs * w.run * CHUNK, (int64_t)2 * APART) + APART;
    w.y_gap = nde_round_up(w.block_runs * w.run * STRIP, (int64_t)2 * APART) + APART;
    nde_cpu_each(conv->cpu, c->parts, run_part, &w);
    c->parts = w.is_spoilt ? 1 : c->parts;
    nde_end_parts(c);
    return !w.is_spoilt;
}
