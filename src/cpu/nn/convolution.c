/* The convolution primitive. In general it is the weights, where they lie, times packed patches of the image. */
#include "cpu/nn/convolution.h"

typedef struct by_gemm {
    nde_conv_plan *plan;
    int64_t rows, depth; /* of a group's weights */
    int64_t task_rows, task_cols, down, across;
    bool is_pointwise;
} by_gemm;

typedef struct patches {
    const nde_conv_plan *plan;
    const float *x;
} patches;

static void pack_patches(const nde_gemm *gemm, nde_block *block, char *to, int64_t first, int64_t col)
{
    const patches *from = gemm->source;
    const nde_conv_plan *plan = from->plan;
    plan->loops->pack_patches((float *)to, plan, from->x + first / plan->taps * plan->in_plane,
                              block->depth / plan->taps, col, block->cols);
}

static void run_gemms(void *context, int64_t first, int64_t end)
{
    const by_gemm *g = context;
    nde_conv_plan *plan = g->plan;
    const nde_epilogue_data *e = &plan->epilogue;
    const int64_t bytes = nde_gemm_space(NDE_FLOAT32, g->depth, g->task_cols, plan->taps);
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room, bytes)) {
        plan->lacked_room = true;
        return;
    }
    for (int64_t task = first; task < end; task++) {
        const int64_t row = task % g->down * g->task_rows, col = task / g->down % g->across * g->task_cols;
        const int64_t part = task / g->down / g->across, channel = part % plan->groups * g->rows + row;
        const int64_t at = (part * g->rows + row) * plan->out_plane + col;
        const patches source = {plan, plan->x + part * (plan->in_channels / plan->groups) * plan->in_plane};
        const nde_gemm gemm = {plan->cpu,
                               NDE_FLOAT32,
                               nde_lesser(g->task_rows, g->rows - row),
                               nde_lesser(g->task_cols, plan->out_plane - col),
                               g->depth,
                               .c = {(char *)(plan->out + at), plan->out_plane, 1},
                               .a = {(char *)(plan->w + channel * g->depth), g->depth, 1},
                               .row_bias = e->bias ? e->bias + channel : NULL,
                               .residual = e->residual ? e->residual + at : NULL,
                               .bounds = e->bounds,
                               .b = {(char *)(source.x + (g->is_pointwise ? col : 0)), plan->in_plane, 1},
                               .pack = g->is_pointwise ? NULL : pack_patches,
                               .source = &source,
                               .first_col = col,
                               .depth_unit = plan->taps};
        nde_run_gemm(&gemm, (nde_space){room.data, bytes});
    }
    nde_cpu_give_room(plan->cpu, &room);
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
}

/* Tasks that divide the positions each read all the weights, and those that divide the weights each pack the patches.
 */
static void convolve_by_gemm(nde_conv_plan *plan)
{
    enum { WIDEST = 256, LEAST_ROWS = 24 };
    const int64_t parts = plan->batch * plan->groups, threads = plan->cpu->threads;
    by_gemm g = {plan, plan->out_channels / plan->groups, plan->in_channels / plan->groups * plan->taps, .down = 1,
                 .is_pointwise = plan->taps == 1};
    for (const nde_window_axis *axis = plan->window->axes; axis < plan->window->axes + NDE_WINDOW_AXES; axis++)
        g.is_pointwise &= axis->stride == 1 && axis->before == 0 && axis->in == axis->out;
    if (g.is_pointwise && plan->out_plane == 1 && plan->groups == 1 && g.depth >= NDE_LEAST_DOT_DEPTH) {
        nde_cpu_share(plan->cpu, g.rows, nde_pieces(plan->batch, NDE_PRODUCTS_AN_ELEMENT) * g.depth, dot_with_weights,
                      plan);
        return;
    }
    g.across = nde_pieces(plan->out_plane, WIDEST);
    if (parts * g.across < 4 * threads && parts * g.across % threads) {
        if (g.rows >= plan->out_plane)
            g.down = nde_clamp(g.rows / LEAST_ROWS, 1, threads);
        else
            g.across = nde_round_up(g.across, threads);
    }
    g.task_rows = nde_round_up(nde_pieces(g.rows, g.down), 6);
    g.task_cols = nde_round_up(nde_pieces(plan->out_plane, g.across), NDE_LANES);
    g.down = nde_pieces(g.rows, g.task_rows);
    g.across = nde_pieces(plan->out_plane, g.task_cols);
    nde_cpu_share(plan->cpu, parts * g.down * g.across,
                  nde_saturating_product(g.task_rows * g.task_cols, g.depth) / NDE_PRODUCTS_AN_ELEMENT, run_gemms, &g);
}

nde_status nde_cpu_convolution(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    const nde_convolving *given = nde_convolving_of(call);
    nde_conv_plan plan = {.cpu = cpu,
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
                          .w = (const float *)nde_view_data(&call->operands[1]),
                          .epilogue = nde_epilogue_of(call, &given->epilogue),
                          .out = (float *)nde_view_data(&call->out)};
    if (!nde_convolve_depthwise(&plan) && !nde_convolve_by_winograd(&plan))
        convolve_by_gemm(&plan);
    return plan.lacked_room ? nde_cpu_lacked_room(error) : NDE_OK;
}
