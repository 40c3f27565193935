/* Products with weights in blocks. x is rounded to blocks too, since integer products are two to four times as fast.
 * A row's result does not depend on the rows beside it. */
#include "cpu/nn/quantized.h"

#include "cpu/gemm/curves.h"
#include "cpu/nn/quantized_loops.h"

enum { X, WEIGHTS, SCALES };
enum { TILE = NDE_QUANTIZED_TILE_ROWS };

/* Of the rows that are rounded at once, which then pass through every strip; they should fit the second-level cache. */
enum { MOST_ROUNDED_BYTES = 192 << 10 };

typedef struct quantized_plan {
    const struct nde_quantized_width *loops;
    int64_t bits, rows, n, k, blocks, row_bytes;
    const float *x;
    nde_epilogue_data epilogue;
    float *out;
    const char *weights;
    const uint16_t *scales;
    char *rounded;
} quantized_plan;

static void round_rows(void *context, int64_t first, int64_t end)
{
    const quantized_plan *plan = context;
    for (int64_t row = first; row < end; row++)
        plan->loops->round_row(plan->rounded + row * plan->row_bytes, plan->x + row * plan->k, plan->k);
}

static nde_strip strip_at(const quantized_plan *plan, int64_t col)
{
    return (nde_strip){plan->weights + col * plan->blocks * (NDE_BLOCK_WEIGHTS / 8) * plan->bits,
                       plan->scales + col * plan->blocks};
}

static inline void store_sums(const quantized_plan *plan, const float *sums, int64_t row, int64_t col)
{
    float *out = plan->out + row * plan->n + col;
    const int64_t count = nde_lesser(NDE_STRIP_ROWS, plan->n - col);
    if (count == NDE_STRIP_ROWS)
        memcpy(out, sums, NDE_STRIP_ROWS * sizeof *out);
    else
        memcpy(out, sums, (size_t)count * sizeof *out);
}

static void times_strips(void *context, int64_t first, int64_t end)
{
    const quantized_plan *plan = context;
    const int64_t first_col = first * NDE_STREAMED_COLS, gap = (end - first) * NDE_STRIP_ROWS,
                  tiled = plan->rows / TILE * TILE;
    for (int64_t col = first_col; col < first_col + gap; col += NDE_STRIP_ROWS) {
        _Alignas(NDE_CACHE_LINE) float sums[TILE + NDE_STREAMS][NDE_STRIP_ROWS];
        nde_strip strips[NDE_STREAMS];
        for (int64_t s = 0; s < NDE_STREAMS; s++)
            strips[s] = strip_at(plan, col + s * gap < plan->n ? col + s * gap : col);
        for (int64_t s = 0, at = col; s < NDE_STREAMS && at < plan->n; s++, at += gap) {
            for (int64_t row = 0; row < tiled; row += TILE) {
                plan->loops->tile_times_strip(sums[0], plan->rounded + row * plan->row_bytes, &strips[s], plan->blocks);
                for (int64_t i = 0; i < TILE; i++)
                    store_sums(plan, sums[i], row + i, at);
            }
        }
        for (int64_t row = tiled; row < plan->rows; row++) {
            plan->loops->row_times_strips(sums[0], plan->rounded + row * plan->row_bytes, strips, plan->blocks);
            for (int64_t s = 0, at = col; s < NDE_STREAMS && at < plan->n; s++, at += gap)
                store_sums(plan, sums[s], row, at);
        }
    }
    nde_run_epilogue(&plan->epilogue, plan->out, plan->rows, plan->n, first_col,
                     nde_lesser(end * NDE_STREAMED_COLS, plan->n));
}

nde_status nde_cpu_quantized_linear(nde_cpu *cpu, const nde_call *call, nde_error *error)
{
    const nde_quantized_loops *loops = NDE_LOOPS(cpu->loops, nde_quantized_loops);
    const int64_t bits = nde_weight_format_of(call)->bits, m = call->shape[0],
                  blocks = nde_pieces(call->shape[2], NDE_BLOCK_WEIGHTS);
    quantized_plan plan = {bits == 8 ? &loops->of_8_bits : &loops->of_4_bits,
                           bits,
                           .n = call->shape[1],
                           .k = call->shape[2],
                           .blocks = blocks,
                           .row_bytes = blocks * nde_rounded_block_bytes(bits),
                           .epilogue = nde_epilogue_of(cpu, call, &nde_weight_format_of(call)->epilogue),
                           .weights = nde_view_data(&call->operands[WEIGHTS]),
                           .scales = (const uint16_t *)nde_view_data(&call->operands[SCALES])};
    const int64_t at_once = nde_round_up(nde_pieces(m, 1 + m * plan.row_bytes / MOST_ROUNDED_BYTES), TILE);
    nde_room room;
    if (!nde_cpu_take_room(cpu, &room, nde_lesser(at_once, m) * plan.row_bytes))
        return nde_cpu_lacked_room(error);
    plan.rounded = room.data;
    for (int64_t first = 0; first < m; first += at_once) {
        plan.rows = nde_lesser(at_once, m - first);
        plan.x = (const float *)nde_view_data(&call->operands[X]) + first * plan.k;
        plan.out = (float *)nde_view_data(&call->out) + first * plan.n;
        nde_cpu_share(cpu, plan.rows, 2 * plan.k, round_rows, &plan);
        nde_cpu_share(cpu, nde_pieces(plan.n, NDE_STREAMED_COLS),
                      NDE_STREAMED_COLS / 2 * plan.k * nde_pieces(plan.rows, TILE), times_strips, &plan);
        if (plan.epilogue.residual)
            plan.epilogue.residual += plan.rows * plan.n;
    }
    nde_cpu_give_room(cpu, &room);
    return NDE_OK;
}
