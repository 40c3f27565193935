/* The select primitive: pieces of the mask are counted, and then each writes its own part of the output. */
#include "backend/primitives/select.h"
#include "cpu/index/loops.h"
#include "cpu/runtime/cpu.h"

enum { MOST_PIECES = 64 };

typedef struct select_plan {
    const nde_pick_loops *loops;
    const uint8_t *mask;
    int64_t *out;
    int64_t count, piece;
    int64_t starts[MOST_PIECES + 1];
} select_plan;

static void count_piece(void *context, int64_t i)
{
    select_plan *plan = context;
    plan->starts[i + 1] = plan->loops->count_true(plan->mask + i * plan->piece, plan->piece);
}

static void write_piece(void *context, int64_t i)
{
    const select_plan *plan = context;
    plan->loops->select_true(plan->out + plan->starts[i], plan->starts[i + 1] - plan->starts[i], plan->mask,
                             i * plan->piece, nde_lesser((i + 1) * plan->piece, plan->count));
}

nde_status nde_cpu_select(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    const nde_cpu *cpu = (const nde_cpu *)backend;
    const int64_t count = call->shape[0], wanted = nde_selecting_of(call)->count;
    select_plan plan = {.loops = NDE_LOOPS(cpu->loops, nde_pick_loops),
                        .mask = (const uint8_t *)nde_view_data(&call->operands[0]),
                        .out = (int64_t *)nde_view_data(&call->out),
                        .count = count};
    if (wanted == 0)
        return NDE_OK;
    plan.piece = cpu->threads == 1 ? count : nde_larger(nde_pieces(count, MOST_PIECES), 4 * nde_cpu_chunk_cost(cpu));
    const int64_t n_pieces = nde_pieces(count, plan.piece);
    nde_cpu_each(cpu, n_pieces - 1, count_piece, &plan);
    for (int64_t i = 1; i < n_pieces; i++)
        plan.starts[i] = nde_lesser(plan.starts[i - 1] + plan.starts[i], wanted);
    plan.starts[n_pieces] = wanted;
    nde_cpu_each(cpu, n_pieces, write_piece, &plan);
    return NDE_OK;
}
