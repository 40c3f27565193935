/* The resample primitive. A row of the input is resampled along its length, and kept while rows of the result use it.
 */
#include "cpu/nn/resample.h"
#include "backend/primitives/resample.h"
#include "cpu/runtime/cpu.h"

enum { ROWS, COLUMNS };
enum { MOST_KEPT = 16 };

typedef struct resample_plan {
    nde_cpu *cpu;
    const nde_resample_loops *loops;
    nde_resampling sizes;
    int64_t height, width;
    const float *x;
    float *out;
    const int64_t *indices[2];
    const float *weights[2];
    nde_tap_block *blocks;
    atomic_bool lacked_room;
} resample_plan;

static nde_tap_block block_of(const resample_plan *plan, int64_t tap, int64_t start)
{
    const int64_t in = plan->sizes.in[COLUMNS];
    int64_t at[NDE_TAP_LANES], low = in - NDE_TAP_LANES, high = 0;
    nde_tap_block block = {0};
    for (int lane = 0; lane < NDE_TAP_LANES; lane++) {
        const int64_t entry = tap * plan->width + nde_lesser(start + lane, plan->width - 1);
        at[lane] = plan->indices[COLUMNS][entry];
        block.weights[lane] = plan->weights[COLUMNS] ? plan->weights[COLUMNS][entry] : 1;
        low = nde_lesser(low, at[lane]);
        high = nde_larger(high, at[lane]);
    }
    block.is_near = low >= 0 && high - low < NDE_TAP_LANES;
    block.base = (int32_t)nde_larger(low, 0);
    for (int lane = 0; lane < NDE_TAP_LANES; lane++)
        block.offsets[lane] = (int32_t)(at[lane] - block.base);
    return block;
}

static void pick_rows(void *context, int64_t first, int64_t end)
{
    const resample_plan *plan = context;
    const int64_t width = plan->width;
    int64_t plane = first / plan->height, row = first % plan->height, last = -1;
    for (float *out = plan->out + first * width; first < end; first++, out += width) {
        const int64_t source = plane * plan->sizes.in[ROWS] + plan->indices[ROWS][row];
        float spare[NDE_TAP_LANES];
        const bool is_short = width < NDE_TAP_LANES;
        if (source != last)
            plan->loops->pick(is_short ? spare : out, plan->x + source * plan->sizes.in[COLUMNS], plan->blocks, width);
        if (source == last || is_short)
            memcpy(out, source == last ? out - width : spare, (size_t)width * sizeof(float));
        last = source;
        if (++row == plan->height) {
            row = 0;
            plane++;
        }
    }
}

/* Row r of the input lies at r & mask, if anywhere. One more row holds zeros. */
typedef struct kept_rows {
    float *data;
    int64_t pitch, mask, sources[MOST_KEPT];
} kept_rows;

static const float *kept_row(const resample_plan *plan, kept_rows *kept, int64_t source)
{
    const int64_t slot = source & kept->mask;
    float *row = kept->data + slot * kept->pitch;
    if (kept->sources[slot] != source)
        plan->loops->weigh(row, plan->x + source * plan->sizes.in[COLUMNS], plan->blocks, plan->width,
                           plan->sizes.n_taps[COLUMNS]);
    kept->sources[slot] = source;
    return row;
}

/* The first two terms share a pass, unless they would share a place. */
static void weigh_row(const resample_plan *plan, kept_rows *kept, float *out, int64_t rows_before, int64_t row)
{
    const float *zeros = kept->data + (kept->mask + 1) * kept->pitch, *sum = zeros;
    float factor = 1;
    int64_t held = -1;
    for (int64_t tap = 0; tap < plan->sizes.n_taps[ROWS]; tap++) {
        const int64_t entry = tap * plan->height + row, source = rows_before + plan->indices[ROWS][entry];
        const float weight = plan->weights[ROWS][entry];
        if (weight == 0)
            continue;
        if (sum == zeros) {
            sum = kept_row(plan, kept, held = source);
            factor = weight;
            continue;
        }
        if (sum != out && source != held && ((source ^ held) & kept->mask) == 0)
            sum = memcpy(out, sum, (size_t)plan->width * sizeof(float));
        plan->loops->mix(out, sum, factor, kept_row(plan, kept, source), weight, plan->width);
        sum = out;
        factor = 1;
    }
    if (sum != out)
        plan->loops->mix(out, sum, factor, zeros, -0.0F, plan->width);
}

static void weigh_rows(void *context, int64_t first, int64_t end)
{
    resample_plan *plan = context;
    kept_rows kept = {.pitch = nde_round_up(plan->width, NDE_TAP_LANES)};
    while (kept.mask + 1 < nde_lesser(plan->sizes.n_taps[ROWS], MOST_KEPT))
        kept.mask = 2 * kept.mask + 1;
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room, (kept.mask + 2) * kept.pitch * (int64_t)sizeof(float))) {
        plan->lacked_room = true;
        return;
    }
    kept.data = (float *)room.data;
    memset(kept.sources, -1, sizeof kept.sources);
    memset(kept.data + (kept.mask + 1) * kept.pitch, 0, (size_t)kept.pitch * sizeof(float));
    for (int64_t plane = first / plan->height, row = first % plan->height; first < end; plane++, row = 0)
        for (; row < plan->height && first < end; row++, first++)
            weigh_row(plan, &kept, plan->out + first * plan->width, plane * plan->sizes.in[ROWS], row);
    nde_cpu_give_room(plan->cpu, &room);
}

nde_status nde_cpu_resample(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    const bool weighs = call->n_operands > 3;
    resample_plan plan = {cpu,
                          NDE_LOOPS(cpu->loops, nde_resample_loops),
                          *NDE_PARAMETERS(call, nde_resampling),
                          call->shape[1],
                          call->shape[2],
                          .x = (const float *)nde_view_data(&call->operands[0]),
                          .out = (float *)nde_view_data(&call->out)};
    for (int axis = ROWS; axis <= COLUMNS; axis++) {
        plan.indices[axis] = (const int64_t *)nde_view_data(&call->operands[1 + axis]);
        plan.weights[axis] = weighs ? (const float *)nde_view_data(&call->operands[3 + axis]) : NULL;
    }
    const int64_t n_taps = plan.sizes.n_taps[COLUMNS], n_blocks = nde_pieces(plan.width, NDE_TAP_LANES);
    nde_room room;
    if (!nde_cpu_take_room(cpu, &room, n_blocks * n_taps * (int64_t)sizeof(nde_tap_block)))
        return nde_cpu_lacked_room(error);
    plan.blocks = (nde_tap_block *)room.data;
    for (int64_t i = 0; i < n_blocks; i++)
        for (int64_t tap = 0; tap < n_taps; tap++)
            plan.blocks[i * n_taps + tap] =
                block_of(&plan, tap, nde_larger(nde_lesser(i * NDE_TAP_LANES, plan.width - NDE_TAP_LANES), 0));
    const int64_t rows = call->shape[0] * plan.height;
    nde_cpu_share(cpu, rows, nde_call_cost(call) / rows, weighs ? weigh_rows : pick_rows, &plan);
    nde_cpu_give_room(cpu, &room);
    return plan.lacked_room ? nde_cpu_lacked_room(error) : NDE_OK;
}
