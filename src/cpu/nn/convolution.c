/* The convolution primitive. In general it is the weights, where they lie, times packed patches of the image. */
#include "cpu/nn/convolution.h"
#include "cpu/gemm/curves.h"

/* A part is one group of one image. */
typedef struct by_gemm {
    nde_conv_plan *plan;
    int64_t rows, depth; /* of a group's weights */
    bool is_pointwise;
    int64_t task_rows, down, across; /* for tasks that pack for themselves */

    /* Otherwise the current part, and all its patches, in slabs of so many channels. */
    int64_t part, slab_channels;
    float *strips;
} by_gemm;

typedef struct patches {
    const by_gemm *g;
    int64_t part;
} patches;

static void pack_patches(const by_gemm *g, float *to, int64_t part, int64_t channel, int64_t channels, int64_t col,
                         int64_t cols)
{
    const nde_conv_plan *plan = g->plan;
    const float *x = plan->x + (part * (plan->in_channels / plan->groups) + channel) * plan->in_plane;
    if (g->is_pointwise)
        nde_pack_matrix(plan->cpu, (char *)to, (nde_panel){(char *)(x + col), plan->in_plane, 1}, channels, cols,
                        sizeof(float));
    else
        plan->loops->pack_patches(to, plan, x, channels, col, cols);
}

static void pack_block(const nde_gemm *gemm, nde_block *block, char *to, int64_t first, int64_t col)
{
    const patches *from = gemm->source;
    const int64_t taps = from->g->plan->taps;
    pack_patches(from->g, (float *)to, from->part, first / taps, block->depth / taps, col, block->cols);
}

static void multiply(const by_gemm *g, int64_t part, int64_t row, int64_t rows, int64_t col, int64_t cols,
                     nde_packer pack, nde_space space)
{
    const nde_conv_plan *plan = g->plan;
    const nde_epilogue_data *e = &plan->epilogue;
    const int64_t channel = part % plan->groups * g->rows + row, at = (part * g->rows + row) * plan->out_plane + col;
    const nde_gemm gemm = {plan->cpu,
                           NDE_FLOAT32,
                           rows,
                           cols,
                           g->depth,
                           .c = {(char *)(plan->out + at), plan->out_plane, 1},
                           .a = {(char *)(plan->w + channel * g->depth), g->depth, 1},
                           .row_bias = e->bias ? e->bias + channel : NULL,
                           .residual = e->residual ? e->residual + at : NULL,
                           .bounds = e->bounds,
                           .curve = e->curve,
                           .pack = pack,
                           .source = &(patches){g, part},
                           .first_col = col,
                           .depth_unit = plan->taps};
    nde_run_gemm(&gemm, space);
}

/* ---- Each task packs its own positions ---- */

enum { TASK_COLS = 32, TASK_ROWS = 24 };

/* Tasks are narrow, so that the threads end together, and neighbours run as one. The last of a row takes what is left.
 */
static void run_positions(void *context, int64_t first, int64_t end)
{
    const by_gemm *g = context;
    nde_conv_plan *plan = g->plan;
    const int64_t bytes = nde_gemm_space(NDE_FLOAT32, g->depth, nde_lesser(plan->out_plane, 8 * TASK_COLS), plan->taps);
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room, bytes)) {
        plan->lacked_room = true;
        return;
    }
    for (int64_t count; first < end; first += count) {
        const int64_t task = first % g->across, col = task * TASK_COLS,
                      row = first / g->across % g->down * g->task_rows;
        count = nde_lesser(end - first, g->across - task);
        multiply(g, first / g->across / g->down, row, nde_lesser(g->task_rows, g->rows - row), col,
                 task + count == g->across ? plan->out_plane - col : count * TASK_COLS, pack_block,
                 (nde_space){room.data, bytes});
    }
    nde_cpu_give_room(plan->cpu, &room);
}

/* A small image with many channels is cheaper to pack on each thread than the weights are to read on each. */
static void divide_positions(by_gemm *g)
{
    const nde_conv_plan *plan = g->plan;
    const int64_t parts = plan->batch * plan->groups, threads = plan->cpu->threads;
    const bool is_small = g->rows >= plan->out_plane && plan->out_plane <= threads * 4 * TASK_COLS;
    g->task_rows = nde_round_up(
        nde_pieces(g->rows, is_small && parts % threads ? nde_clamp(g->rows / TASK_ROWS, 1, threads) : 1), 6);
    g->down = nde_pieces(g->rows, g->task_rows);
    g->across = is_small ? 1 : nde_larger(plan->out_plane / TASK_COLS, 1);
    nde_cpu_share(plan->cpu, parts * g->down * g->across,
                  nde_saturating_product(g->task_rows * (plan->out_plane / g->across), g->depth) /
                      NDE_PRODUCTS_AN_ELEMENT,
                  run_positions, g);
}

/* ---- A few patches are packed once, and the tasks divide the weights ---- */

static float *slab_at(const by_gemm *g, int64_t first)
{
    return g->strips + first * nde_round_up(g->plan->out_plane, NDE_LANES);
}

/* An item is one strip of one slab. */
static void pack_slabs(void *context, int64_t first, int64_t end)
{
    const by_gemm *g = context;
    const nde_conv_plan *plan = g->plan;
    const int64_t strips = nde_pieces(plan->out_plane, NDE_LANES);
    for (int64_t count; first < end; first += count) {
        const int64_t channel = first / strips * g->slab_channels, col = first % strips * NDE_LANES;
        const int64_t channels = nde_lesser(g->slab_channels, g->depth / plan->taps - channel);
        count = nde_lesser(end - first, strips - first % strips);
        pack_patches(g, slab_at(g, channel * plan->taps) + col * channels * plan->taps, g->part, channel, channels, col,
                     nde_lesser(count * NDE_LANES, plan->out_plane - col));
    }
}

static void find_slab(const nde_gemm *gemm, nde_block *block, char *to, int64_t first, int64_t col)
{
    (void)to;
    const by_gemm *g = ((const patches *)gemm->source)->g;
    const int64_t next = first + block->depth;
    block->b = (const char *)(slab_at(g, first) + col * block->depth);
    block->next_b = next < g->depth ? (const char *)(slab_at(g, next) + col * block->depth) : NULL;
}

static void run_weights(void *context, int64_t first, int64_t end)
{
    const by_gemm *g = context;
    const int64_t row = first * TASK_ROWS, cols = g->plan->out_plane;
    multiply(g, g->part, row, nde_lesser(end * TASK_ROWS, g->rows) - row, 0, cols, find_slab,
             (nde_space){NULL, nde_gemm_space(NDE_FLOAT32, g->depth, cols, g->plan->taps)});
}

static bool divide_weights(by_gemm *g)
{
    enum { MOST_BYTES = 4 << 20, FEW_POSITIONS = 256 };
    const nde_conv_plan *plan = g->plan;
    const int64_t parts = plan->batch * plan->groups, strips = nde_pieces(plan->out_plane, NDE_LANES),
                  threads = plan->cpu->threads;
    const int64_t bytes = nde_saturating_product(strips * NDE_STRIP_BYTES, g->depth);
    nde_room room;
    if (threads == 1 || parts * plan->out_plane > threads * FEW_POSITIONS || g->rows < threads * TASK_ROWS ||
        g->is_pointwise || bytes > MOST_BYTES || !nde_cpu_take_room(plan->cpu, &room, bytes))
        return false;
    const int64_t slab_depth = nde_block_depth(g->depth, plan->taps);
    g->strips = (float *)room.data;
    g->slab_channels = slab_depth / plan->taps;
    for (; g->part < parts; g->part++) {
        nde_cpu_share(plan->cpu, nde_pieces(g->depth, slab_depth) * strips, 2 * slab_depth * NDE_LANES, pack_slabs, g);
        nde_cpu_share(plan->cpu, nde_pieces(g->rows, TASK_ROWS),
                      TASK_ROWS * plan->out_plane * g->depth / NDE_PRODUCTS_AN_ELEMENT, run_weights, g);
    }
    nde_cpu_give_room(plan->cpu, &room);
    return true;
}

/* With one position, as after global pooling, the GEMM's vectors would be all but empty. */
static void dot_with_weights(void *context, int64_t first, int64_t end)
{
    const nde_conv_plan *plan = context;
    const nde_epilogue_data *e = &plan->epilogue;
    const int64_t depth = plan->in_channels, width = plan->out_channels;
    NDE_LOOPS(plan->cpu->loops, nde_dot_loops)
        ->of[NDE_FLOAT32](&(nde_panel){(char *)(plan->out + first), width, 1}, &(nde_panel){(char *)plan->x, depth, 1},
                          &(nde_panel){(char *)(plan->w + first * depth), 1, depth}, plan->batch, end - first, depth);
    for (int64_t row = 0; row < plan->batch * width; row += width)
        for (int64_t i = first; i < end; i++)
            plan->out[row + i] = nde_within(
                plan->out[row + i] + (e->bias ? e->bias[i] : 0) + (e->residual ? e->residual[row + i] : 0), e->bounds);
    if (e->curve)
        e->curve(plan->out + first, plan->batch, end - first, width);
}

bool nde_is_pointwise(const nde_window *window)
{
    for (const nde_window_axis *axis = window->axes; axis < window->axes + NDE_WINDOW_AXES; axis++)
        if (axis->kernel != 1 || axis->stride != 1 || axis->before != 0 || axis->in != axis->out)
            return false;
    return true;
}

static void convolve_by_gemm(nde_conv_plan *plan)
{
    by_gemm g = {plan, plan->out_channels / plan->groups, plan->in_channels / plan->groups * plan->taps,
                 .is_pointwise = nde_is_pointwise(plan->window)};
    if (g.is_pointwise && plan->out_plane == 1 && plan->groups == 1 && g.depth >= NDE_LEAST_DOT_DEPTH)
        nde_cpu_share(plan->cpu, g.rows, nde_pieces(plan->batch, NDE_PRODUCTS_AN_ELEMENT) * g.depth, dot_with_weights,
                      plan);
    else if (!divide_weights(&g))
        divide_positions(&g);
}

void nde_plan_convolution(nde_conv_plan *plan, nde_cpu *cpu, const nde_call *call)
{
    const nde_convolving *given = nde_convolving_of(call);
    *plan = (nde_conv_plan){.cpu = cpu,
                            .loops = NDE_LOOPS(cpu->loops, nde_conv_loops),
                            .window = &given->window,
                            .batch = call->shape[0],
                            .in_channels = given->in_channels,
                            .out_channels = call->shape[1],
                            .groups = given->groups,
                            .in_plane = NDE_WINDOW_PRODUCT(&given->window, in),
                            .out_plane = call->shape[2],
                            .taps = NDE_WINDOW_PRODUCT(&given->window, kernel),
                            .x = (const float *)nde_view_data(&call->operands[0]),
                            .out = (float *)nde_view_data(&call->out)};
}

nde_status nde_cpu_convolution(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_conv_plan plan;
    nde_plan_convolution(&plan, (nde_cpu *)backend, call);
    plan.w = (const float *)nde_view_data(&call->operands[1]);
    plan.epilogue = nde_epilogue_of(plan.cpu, call, &nde_convolving_of(call)->epilogue);
    if (!nde_convolve_depthwise(&plan) && !nde_convolve_by_winograd(&plan) && !nde_convolve_line_by_winograd(&plan))
        convolve_by_gemm(&plan);
    return plan.lacked_room ? nde_cpu_lacked_room(error) : NDE_OK;
}
