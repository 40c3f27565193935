/* The pool primitive. Threads share the rows of the result, or the planes if each is one window. */
#include "cpu/nn/pool.h"
#include "cpu/runtime/cpu.h"

#include <math.h>

enum { BAND_FLOATS = 2048 };

typedef struct pool_plan {
    nde_cpu *cpu;
    const nde_pooling *pooling;
    const nde_pooler *pooler;
    const float *x, *x_end;
    void *out;
    atomic_bool lacked_room;
} pool_plan;

static void run_planes(void *context, int64_t first, int64_t end)
{
    const pool_plan *plan = context;
    const int64_t size = NDE_WINDOW_PRODUCT(&plan->pooling->window, in);
    plan->pooler->planes((float *)plan->out + first, plan->x + first * size, end - first, size);
}

static void run_rows(void *context, int64_t first, int64_t end)
{
    pool_plan *plan = context;
    const nde_pooling *pooling = plan->pooling;
    const nde_window_axis *axis = &pooling->window.axes[2];
    const int64_t reach = nde_larger(axis->before + axis->in, (axis->out - 1) * axis->stride + nde_window_span(axis));
    const int64_t pitch = nde_round_up(reach + NDE_POOL_SLACK, NDE_POOL_SLACK);
    const int64_t n_lines = nde_clamp(nde_lesser(BAND_FLOATS / pitch, end - first), 1, NDE_POOL_MOST_LINES);
    const int64_t n_divisors = pooling->kind == NDE_POOL_AVERAGE ? axis->out + NDE_POOL_SLACK : 0;
    /* So that the stores after the padding are aligned. */
    const int64_t lead = nde_round_up(axis->before, NDE_POOL_SLACK) - axis->before;
    nde_room room = {0};
    if (!nde_cpu_take_room(plan->cpu, &room, (lead + n_lines * pitch + n_divisors) * (int64_t)sizeof(float))) {
        plan->lacked_room = true;
        return;
    }
    float *lines = (float *)room.data + lead, *divisors = lines + n_lines * pitch;
    const float padding = pooling->kind == NDE_POOL_MAX ? -INFINITY : 0;
    for (float *line = lines; line < divisors; line += pitch) {
        for (int64_t i = 0; i < axis->before; i++)
            line[i] = padding;
        for (int64_t i = axis->before + axis->in; i < pitch; i++)
            line[i] = padding;
    }
    for (int64_t i = 0; i < n_divisors; i++)
        divisors[i] = i < axis->out ? (float)nde_window_cover(axis, i, pooling->counts_padding).divisor : 1;
    plan->pooler->rows(&(nde_pool_band){pooling, lines, pitch, n_lines, divisors, plan->x_end}, plan->out, plan->x,
                       first, end);
    nde_cpu_give_room(plan->cpu, &room);
}

static int64_t first_maximum(const float *x, int64_t corner, const nde_window_axis *axes, const nde_cover *covers)
{
    int64_t best = corner;
    float largest = x[corner];
    for (int64_t slice = 0; slice < covers[0].count; slice++)
        for (int64_t row = 0; row < covers[1].count; row++) {
            int64_t at = corner + (slice * axes[0].dilation * axes[1].in + row * axes[1].dilation) * axes[2].in;
            for (int64_t column = 0; column < covers[2].count; column++, at += axes[2].dilation) {
                if (isnan(x[at]))
                    return at;
                best += (at - best) * (x[at] > largest); /* a branch here would be a toss-up */
                largest = x[at] > largest ? x[at] : largest;
            }
        }
    return best;
}

static void run_indices(void *context, int64_t first, int64_t end)
{
    const pool_plan *plan = context;
    const nde_window window = plan->pooling->window;
    const nde_window_axis *axes = window.axes;
    for (int64_t row = first; row < end; row++) {
        const int64_t slice = row / axes[1].out, plane = slice / axes[0].out;
        nde_cover covers[NDE_WINDOW_AXES] = {nde_window_cover(&axes[0], slice % axes[0].out, false),
                                             nde_window_cover(&axes[1], row % axes[1].out, false)};
        const int64_t start = ((plane * axes[0].in + covers[0].first) * axes[1].in + covers[1].first) * axes[2].in;
        for (int64_t i = 0; i < axes[2].out; i++) {
            covers[2] = nde_window_cover(&axes[2], i, false);
            ((int64_t *)plan->out)[row * axes[2].out + i] =
                first_maximum(plan->x, start + covers[2].first, axes, covers);
        }
    }
}

static bool is_whole_plane(const nde_pooling *pooling)
{
    for (const nde_window_axis *axis = pooling->window.axes; axis < pooling->window.axes + NDE_WINDOW_AXES; axis++) {
        const nde_cover cover = nde_window_cover(axis, 0, pooling->counts_padding);
        if (axis->out > 1 || cover.count < axis->in || cover.divisor > axis->in)
            return false;
    }
    return true;
}

nde_status nde_cpu_pool(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    const nde_pooling *pooling = NDE_PARAMETERS(call, nde_pooling);
    const nde_pool_loops *loops = NDE_LOOPS(cpu->loops, nde_pool_loops);
    pool_plan plan = {
        .cpu = cpu,
        .pooling = pooling,
        .pooler = pooling->kind == NDE_POOL_MAX ? &loops->max : &loops->average,
        .x = (const float *)nde_view_data(&call->operands[0]),
        .out = nde_view_data(&call->out),
    };
    plan.x_end = plan.x + call->shape[0] * NDE_WINDOW_PRODUCT(&pooling->window, in);
    const int64_t rows = nde_call_size(call) / pooling->window.axes[2].out, row_cost = nde_call_cost(call) / rows + 1;
    const bool is_whole = NDE_WINDOW_PRODUCT(&pooling->window, in) >= NDE_POOL_SLACK && is_whole_plane(pooling);
    nde_cpu_share(cpu, rows, row_cost,
                  pooling->kind == NDE_POOL_INDICES ? run_indices
                  : is_whole                        ? run_planes
                                                    : run_rows,
                  &plan);
    return plan.lacked_room ? nde_cpu_lacked_room(error) : NDE_OK;
}
