/* The reduce primitive.
 *
 * A block of the main axis (see panels.h) is folded in order, either through one lane or through NDE_LANES that
 * then merge by halves. The partial results merge by halves too. Strides only decide whether a panel is walked
 * along its rows or its columns, and both give the same bits. */
#include "cpu/reduce/reduce.h"

#include "cpu/reduce/small.h"
#include "cpu/simd/tiles.h"

#include <inttypes.h>
#include <string.h>

/* The rounding errors of a lane of float64 grow with its length. Narrower values have digits to spare. */
enum { LANED_BLOCK = 8192, LANED_BLOCK_OF_64_BITS = 2048, SERIAL_BLOCK = 256, MANY_BLOCKS = 16 };

/* A main axis followed by fewer elements than this needs lanes to fill the vectors. */
enum { NARROW = 64 };

enum { SMALL_PARTIALS = 2 << 10 };

static void choose_order(nde_reduce_plan *plan)
{
    nde_main_axis main = nde_choose_main_axis(plan->call);
    bool laned = main.followed_by == 1 ? main.extent >= NDE_LANES : main.followed_by < NARROW && main.extent >= NARROW;
    plan->lanes = laned ? NDE_LANES : 1;
    plan->block = !laned ? SERIAL_BLOCK : plan->itemsize == 8 ? LANED_BLOCK_OF_64_BITS : LANED_BLOCK;
    /* A few blocks are made equal, and even in number, for threads to share. */
    if (!laned && main.extent > SERIAL_BLOCK && main.extent < MANY_BLOCKS * SERIAL_BLOCK)
        plan->block = nde_pieces(main.extent, nde_round_up(nde_pieces(main.extent, SERIAL_BLOCK), 2));
    plan->block = nde_lesser(plan->block, main.extent);
    nde_choose_reduce_panels(&plan->panels, plan->call, main, plan->block);
}

/* The most results of one block. */
static int64_t choose_side_block(const nde_reduce_plan *plan, bool main_is_denser)
{
    const int64_t in_panel = NDE_PANEL_SPACE / plan->itemsize;
    const bool reads_long_rows = nde_folds_from_memory(plan) && !plan->by_rows;
    const int64_t space = NDE_ACCUMULATOR_SPACE / (plan->together ? NDE_MOST_WAYS : reads_long_rows ? 1 : 2);
    const int64_t most = space / nde_larger(plan->fold->accumulator_size, sizeof(nde_scalar));
    if (plan->by_rows && plan->lanes > 1)
        return plan->block < plan->panels.main.extent
                   ? 1
                   : nde_lesser(LANED_BLOCK / plan->block > 1 ? LANED_BLOCK / plan->block & -2 : 1, most);
    if (plan->by_rows)
        return nde_lesser(most, nde_round_up(LANED_BLOCK / plan->block, NDE_LANES));
    if (plan->lanes > 1)
        return most / plan->lanes;
    /* The operands are turned on the way in, so a panel should take long runs of the main axis. */
    return main_is_denser ? nde_clamp((in_panel / plan->block) & -(int64_t)NDE_LANES, NDE_LANES, most) : most;
}

static bool should_fold_together(const nde_reduce_plan *plan)
{
    /* Shorter lines spend their time on merging lanes. */
    enum { LONG_LINE = 256 };
    const int64_t width = plan->panels.side.extent;
    if (!plan->traffic.is_far || !plan->fold->together)
        return false;
    if (plan->by_rows)
        return plan->lanes > 1 && plan->block >= LONG_LINE;
    /* Wider rows are streams of their own. */
    return plan->in_place && plan->panels.main.strides[1] == width &&
           width * plan->lanes * (int64_t)sizeof(nde_scalar) <= NDE_ACCUMULATOR_SPACE / NDE_MOST_WAYS;
}

/* A sum of squares along rows leaves its last step to the fold. `shorter` is room for the call without it. */
static void fold_squares(nde_reduce_plan *plan, nde_call *shorter)
{
    const nde_program *program = &plan->call->program;
    const nde_step *last = &program->steps[program->result];
    const nde_fold *squares = &NDE_LOOPS(plan->cpu->loops, nde_fold_loops)->squares[plan->dtype == NDE_FLOAT64];
    if (nde_folding_of(plan->call)->kind != NDE_SUM || !nde_is_float(plan->dtype) || !squares->rows || !plan->by_rows ||
        plan->lanes == 1 || program->result != program->n_steps - 1 || last->kind != NDE_STEP_MULTIPLY ||
        last->in[0] != last->in[1])
        return;
    nde_call_copy(shorter, plan->call);
    shorter->program.n_steps--;
    shorter->program.result = last->in[0];
    plan->call = shorter;
    plan->fold = squares;
}

static void choose_walk(nde_reduce_plan *plan, nde_call *spare)
{
    enum { ROWS_SIDE_BY_SIDE = 16 };
    const nde_reduce_panels *panels = &plan->panels;
    const int64_t main_reach = nde_axis_reach(&panels->main, panels->position_view),
                  side_reach = nde_axis_reach(&panels->side, panels->position_view);
    const bool main_is_denser = main_reach < side_reach;
    plan->by_rows = plan->lanes > 1 ? main_reach <= side_reach || side_reach == 0
                                    : main_is_denser && plan->fold->rows_in_order && plan->block > 1;
    fold_squares(plan, spare);
    plan->in_place = nde_plain_operand(plan->call) && (plan->by_rows ? panels->main : panels->side).strides[1] == 1;
    plan->traffic = nde_traffic_of(plan->cpu, plan->call, panels->n_results * nde_itemsize(plan->call->out.dtype));
    plan->together = should_fold_together(plan);
    plan->side_block = nde_lesser(panels->side.extent, choose_side_block(plan, main_is_denser));
    plan->piece = plan->in_place ? nde_larger(2 * LANED_BLOCK, plan->side_block * plan->lanes * ROWS_SIDE_BY_SIDE)
                                 : NDE_PANEL_SPACE / plan->itemsize;
}

void nde_write_results(const nde_reduce_plan *plan, char *accumulators, int64_t offset, int64_t stride, int64_t count)
{
    enum { AT_ONCE = 512 };
    const nde_call *call = plan->call;
    const nde_loops *loops = plan->cpu->loops;
    const nde_dtype reduced = nde_reduced_dtype(nde_folding_of(call)->kind, plan->dtype);
    const int64_t itemsize = nde_itemsize(call->out.dtype), size = nde_itemsize(reduced);
    _Alignas(NDE_CACHE_LINE) char cast[AT_ONCE * sizeof(nde_scalar)];
    plan->fold->finish(accumulators, count, nde_folding_of(call)->divisor);
    if (reduced != call->out.dtype)
        memset(accumulators + count * size, 0, (size_t)((nde_whole_lanes(count) - count) * size));
    for (int64_t at = 0; at < count; at += AT_ONCE) {
        const int64_t n = nde_lesser(AT_ONCE, count - at);
        nde_panel results = {accumulators + at * size, 0, 1};
        nde_panel out = {nde_view_data(&call->out) + (offset + at * stride) * itemsize, 0, stride};
        if (reduced != call->out.dtype) {
            loops->casts->from_to[reduced][call->out.dtype](cast, results.data, NULL, NULL, nde_whole_lanes(n));
            results.data = cast;
        }
        if (plan->traffic.streams && stride == 1)
            nde_stream_bytes(loops, out.data, results.data, n * itemsize);
        else
            loops->moves->copy[itemsize](&out, &results, 1, n);
    }
}

_Static_assert(NDE_SHORTEST_LINE >= (int)NDE_LANES && NDE_LONGEST_LINE <= (int)LANED_BLOCK_OF_64_BITS,
               "one laned block");

void nde_cpu_fold_line(const nde_backend *backend, const nde_folding *folding, void *out, nde_dtype out_dtype,
                       const void *x, nde_dtype dtype, int64_t count)
{
    const nde_loops *loops = ((const nde_cpu *)backend)->loops;
    const nde_fold *fold = &NDE_LOOPS(loops, nde_fold_loops)->of[folding->kind][nde_loop_dtype(dtype)];
    const nde_dtype reduced = nde_reduced_dtype(folding->kind, dtype);
    nde_scalar total[2] = {0};
    fold->rows(total, x, 1, count, 0);
    fold->finish(total, 1, folding->divisor);
    const nde_scalar value = reduced == out_dtype ? total[0] : nde_cast_scalar(total[0], reduced, out_dtype);
    memcpy(out, &value, (size_t)nde_itemsize(out_dtype));
}

enum { MERGED_AT_ONCE = 256 };

/* Merges the partial results of some groups of outputs. */
static void merge_partials(void *context, int64_t first_group, int64_t end_group)
{
    nde_reduce_plan *plan = context;
    const int64_t size = plan->fold->accumulator_size, row_bytes = plan->panels.n_results * size;
    _Alignas(NDE_CACHE_LINE) char accumulators[MERGED_AT_ONCE * sizeof(nde_candidate)];
    for (int64_t group = first_group; group < end_group; group++) {
        int64_t first = group * MERGED_AT_ONCE, count = nde_lesser(MERGED_AT_ONCE, plan->panels.n_results - first);
        char *partials = plan->partials + first * size;
        for (int64_t rows = plan->panels.n_partials; rows > 1; rows -= rows / 2) {
            int64_t pairs = rows / 2, together = count == plan->panels.n_results ? pairs : 1;
            for (int64_t row = 0; row < pairs; row += together)
                plan->fold->merge(partials + row * row_bytes, partials + (rows - pairs + row) * row_bytes,
                                  together * count, 0);
        }
        memcpy(accumulators, partials, (size_t)(count * size));
        nde_write_results(plan, accumulators, first, 1, count);
    }
    if (plan->traffic.streams)
        plan->cpu->loops->moves->fence();
}

nde_status nde_cpu_reduce(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_reduce_plan plan;
    plan.cpu = (nde_cpu *)backend;
    plan.call = call;
    plan.dtype = nde_value_dtype(&call->program, call->program.result);
    plan.itemsize = nde_itemsize(plan.dtype);
    plan.fold = &NDE_LOOPS(plan.cpu->loops, nde_fold_loops)->of[nde_folding_of(call)->kind][nde_loop_dtype(plan.dtype)];
    plan.fold_of_lanes = &NDE_LOOPS(plan.cpu->loops, nde_fold_loops)
                              ->of[nde_folding_of(call)->kind]
                                  [nde_loop_dtype(nde_reduced_dtype(nde_folding_of(call)->kind, plan.dtype))];
    plan.finds_position = nde_reduction_finds_position(nde_folding_of(call)->kind);
    atomic_init(&plan.lacked_memory, false);
    choose_order(&plan);
    nde_call shorter;
    choose_walk(&plan, &shorter);
    nde_cut_reduce_panels(&plan.panels, plan.side_block, plan.block);

    _Alignas(NDE_CACHE_LINE) char small_partials[SMALL_PARTIALS];
    int64_t bytes = nde_saturating_product(plan.panels.n_partials * plan.panels.n_results, plan.fold->accumulator_size);
    nde_room room = {0};
    if (plan.panels.n_partials > 1 && bytes > SMALL_PARTIALS)
        nde_cpu_take_room((nde_cpu *)backend, &room, bytes);
    plan.partials = plan.panels.n_partials == 1 ? NULL : bytes <= SMALL_PARTIALS ? small_partials : room.data;
    if (plan.panels.n_partials > 1 && !plan.partials)
        return nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for %" PRId64 " bytes of partial results", bytes);

    const int64_t n_blocks = nde_layout_size(&plan.panels.blocks);
    plan.together &= n_blocks >= NDE_MOST_WAYS * plan.cpu->threads;
    const int64_t n_groups = plan.together ? 1 + (n_blocks - 1) / NDE_MOST_WAYS : n_blocks;
    nde_cpu_share(plan.cpu, n_groups, nde_pieces(nde_call_size(call), n_groups) * nde_program_cost(&call->program),
                  nde_fold_blocks, &plan);
    if (plan.partials && !plan.lacked_memory)
        nde_cpu_share(plan.cpu, nde_pieces(plan.panels.n_results, MERGED_AT_ONCE),
                      plan.panels.n_partials * MERGED_AT_ONCE, merge_partials, &plan);
    nde_cpu_give_room((nde_cpu *)backend, &room);
    if (plan.lacked_memory)
        return nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for %d bytes of working space", NDE_SCRATCH_BYTES);
    return NDE_OK;
}
