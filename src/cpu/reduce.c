/* The reduce primitive.
 *
 * A block of the main axis (see panels.h) is folded in order, either through one lane or through NDE_LANES that
 * then merge by halves. The partial results merge by halves too. Strides only decide whether a panel is walked
 * along its rows or its columns, and both give the same bits. */
#include "cpu/evaluator.h"
#include "kernel/panels.h"

#include <inttypes.h>
#include <string.h>

enum { LANED_BLOCK = 2048, SERIAL_BLOCK = 256 };

/* A main axis followed by fewer elements than this needs lanes to fill the vectors. */
enum { NARROW = 64 };

enum { PANEL_SPACE = LANED_BLOCK * 8, ACCUMULATOR_SPACE = 16 << 10, SMALL_PARTIALS = 2 << 10 };

/* Rows that are read side by side where they lie, for each lane. */
enum { STREAMS = 16 };

typedef struct reduce_plan {
    nde_cpu *cpu;
    const nde_call *call;
    const nde_fold *fold;
    nde_dtype dtype;
    int64_t itemsize;
    bool finds_position;

    int64_t lanes, block, side_block;
    bool by_rows;   /* a panel's rows run along the main axis */
    bool in_place;  /* panels are folded where they lie */
    char *partials; /* NULL if there is one row of them, which goes straight to the output */
    nde_reduce_panels panels;
    atomic_bool lacked_memory;
} reduce_plan;

typedef struct workspace {
    _Alignas(NDE_CACHE_LINE) char accumulators[ACCUMULATOR_SPACE];
    _Alignas(NDE_CACHE_LINE) char panel[PANEL_SPACE];
    nde_evaluator evaluator;
} workspace;

_Static_assert(sizeof(workspace) <= NDE_SCRATCH_BYTES, "a workspace is one scratch block");

static workspace *take_workspace(reduce_plan *plan)
{
    workspace *w = nde_cpu_take_scratch(plan->cpu);
    if (!w)
        plan->lacked_memory = true;
    return w;
}

static void choose_order(reduce_plan *plan)
{
    nde_main_axis main = nde_choose_main_axis(plan->call);
    bool laned = main.followed_by == 1 ? main.extent >= NDE_LANES : main.followed_by < NARROW && main.extent >= NARROW;
    plan->lanes = laned ? NDE_LANES : 1;
    plan->block = nde_lesser(main.extent, laned ? LANED_BLOCK : SERIAL_BLOCK);
    nde_choose_reduce_panels(&plan->panels, plan->call, main, plan->block);
}

static void choose_walk(reduce_plan *plan)
{
    int32_t n_views = plan->panels.position_view;
    int64_t main_reach = nde_axis_reach(&plan->panels.main, n_views),
            side_reach = nde_axis_reach(&plan->panels.side, n_views);
    plan->by_rows = plan->lanes > 1 && (main_reach <= side_reach || side_reach == 0);
    plan->in_place =
        nde_plain_operand(plan->call) && (plan->by_rows ? plan->panels.main : plan->panels.side).strides[1] == 1;

    int64_t most = ACCUMULATOR_SPACE / plan->fold->accumulator_size, in_panel = PANEL_SPACE / plan->itemsize;
    most = nde_lesser(most, PANEL_SPACE / (int64_t)sizeof(nde_scalar));
    if (plan->by_rows)
        most = plan->block < plan->panels.main.extent ? 1 : nde_lesser(most, in_panel / plan->block);
    else if (plan->lanes > 1)
        most = most / plan->lanes;
    else if (main_reach < side_reach)
        /* The operands are turned on the way in, so a panel should take long runs of the main axis. */
        most = nde_lesser(most, nde_larger((in_panel / plan->block) & -(int64_t)NDE_LANES, NDE_LANES));
    plan->side_block = nde_lesser(plan->panels.side.extent, most);
}

/* The values of a panel: where they lie, or computed into the workspace. */
static nde_panel fetch(const reduce_plan *plan, workspace *w, const int64_t *offsets, int64_t rows, int64_t cols)
{
    const nde_axis *row_axis = plan->by_rows ? &plan->panels.side : &plan->panels.main;
    if (plan->in_place)
        return (nde_panel){nde_view_data(&plan->call->operands[0]) + offsets[1] * plan->itemsize, row_axis->strides[1],
                           1};
    nde_panel panel = {w->panel, cols, 1};
    nde_evaluator_aim(&w->evaluator, offsets, row_axis, plan->by_rows ? &plan->panels.main : &plan->panels.side);
    nde_evaluate(&w->evaluator, &panel, rows, cols);
    return panel;
}

/* Row r goes to lane (first + r) % NDE_LANES. Either `first` is in lane 0, or the rows end before the last lane. */
static void fold_into_lanes(const reduce_plan *plan, char *lanes, nde_panel x, int64_t first, int64_t rows,
                            int64_t cols)
{
    const nde_fold *fold = plan->fold;
    int64_t lane_bytes = cols * fold->accumulator_size, lane = first % NDE_LANES, rounds = rows / NDE_LANES;
    lanes += lane * lane_bytes;
    first -= lane;
    if (x.row_stride != cols) {
        for (int64_t row = 0; row < nde_lesser(rows, NDE_LANES); row++)
            fold->columns(lanes + row * lane_bytes, nde_panel_at(&x, row, 0, plan->itemsize).data,
                          nde_pieces(rows - row, NDE_LANES), cols, NDE_LANES * x.row_stride, first, NDE_LANES);
        return;
    }
    /* Packed rows that fill all the lanes are one long row. */
    if (rounds)
        fold->columns(lanes, x.data, rounds, NDE_LANES * cols, NDE_LANES * cols, first, NDE_LANES);
    if (rows % NDE_LANES)
        fold->columns(lanes, nde_panel_at(&x, rounds * NDE_LANES, 0, plan->itemsize).data, 1, rows % NDE_LANES * cols,
                      0, first + rounds * NDE_LANES, 0);
}

static void fold_by_columns(const reduce_plan *plan, workspace *w, const nde_cursor *cursor, int64_t length,
                            int64_t width)
{
    const nde_fold *fold = plan->fold;
    int64_t at_once = PANEL_SPACE / plan->itemsize / width;
    if (plan->in_place)
        at_once = nde_larger(at_once, STREAMS * plan->lanes);
    if (plan->lanes > 1)
        at_once = (int64_t)1 << (63 - __builtin_clzll((uint64_t)at_once));

    fold->start(w->accumulators, plan->lanes * width);
    for (int64_t first = 0; first < length; first += at_once) {
        int64_t offsets[NDE_MAX_VIEWS] = {0}, rows = nde_lesser(at_once, length - first);
        for (int view = 1; view < plan->panels.position_view; view++)
            offsets[view] = cursor->offsets[view] + first * plan->panels.main.strides[view];
        nde_panel x = fetch(plan, w, offsets, rows, width);
        if (plan->lanes > 1)
            fold_into_lanes(plan, w->accumulators, x, first, rows, width);
        else
            fold->columns(w->accumulators, x.data, rows, width, x.row_stride, first, 1);
    }
    for (int64_t half = plan->lanes / 2; half; half /= 2)
        fold->merge(w->accumulators, w->accumulators + half * width * fold->accumulator_size, half * width, half);
}

/* Finishes the workspace's accumulators into the output. */
static void write_results(const reduce_plan *plan, workspace *w, int64_t offset, int64_t stride, int64_t count)
{
    const nde_call *call = plan->call;
    nde_dtype reduced = nde_reduced_dtype(call->reduce.kind, plan->dtype);
    int64_t itemsize = nde_itemsize(call->out.dtype), lanes = nde_round_up(count, NDE_LANES);
    nde_panel results = {w->accumulators, 0, 1};
    plan->fold->finish(w->accumulators, count, call->reduce.divisor);
    if (reduced != call->out.dtype) {
        memset(w->accumulators + count * nde_itemsize(reduced), 0, (size_t)((lanes - count) * nde_itemsize(reduced)));
        plan->cpu->loops->casts->from_to[reduced][call->out.dtype](w->panel, w->accumulators, NULL, NULL, lanes);
        results.data = w->panel;
    }
    nde_panel out = {nde_view_data(&call->out) + offset * itemsize, 0, stride};
    plan->cpu->loops->moves->copy[itemsize](&out, &results, 1, count);
}

static void write_partials(const reduce_plan *plan, workspace *w, int64_t offset, int64_t stride, int64_t count)
{
    int64_t size = plan->fold->accumulator_size;
    char *to = plan->partials + offset * size;
    if (!plan->finds_position) {
        plan->cpu->loops->moves->copy[size](&(nde_panel){to, 0, stride}, &(nde_panel){w->accumulators, 0, 1}, 1, count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        ((nde_candidate *)to)[i * stride] = ((const nde_candidate *)w->accumulators)[i];
}

/* Turns positions in a block into positions among all the reduced elements. */
static void place_candidates(const reduce_plan *plan, nde_candidate *candidates, int64_t first, int64_t count)
{
    int64_t main_stride = plan->panels.main.strides[plan->panels.position_view],
            side_stride = plan->panels.side.strides[plan->panels.position_view];
    for (int64_t i = 0; i < count; i++)
        candidates[i].position = first + i * side_stride + candidates[i].position * main_stride;
}

static void run_blocks(void *context, int64_t first, int64_t end)
{
    reduce_plan *plan = context;
    const int32_t ndim = plan->panels.blocks.ndim;
    workspace *w = take_workspace(plan);
    if (!w)
        return;
    if (!plan->in_place) {
        nde_evaluator_init(&w->evaluator, plan->cpu->loops, plan->call, plan->block * plan->side_block);
        w->evaluator.fetches = nde_call_bytes_read(plan->call) > plan->cpu->streaming_bytes / 2;
    }

    nde_cursor cursor;
    nde_cursor_seek(&cursor, &plan->panels.blocks, first);
    for (int64_t block = first; block < end; block++, nde_cursor_advance(&cursor, &plan->panels.blocks)) {
        int64_t width =
            nde_lesser(plan->side_block, plan->panels.side.extent - cursor.index[ndim - 2] * plan->side_block);
        int64_t length = nde_lesser(plan->block, plan->panels.main.extent - cursor.index[ndim - 1] * plan->block);
        if (plan->by_rows) {
            nde_panel x = fetch(plan, w, cursor.offsets, width, length);
            plan->fold->rows(w->accumulators, x.data, width, length, x.row_stride);
        } else {
            fold_by_columns(plan, w, &cursor, length, width);
        }
        if (plan->finds_position && plan->partials)
            place_candidates(plan, (nde_candidate *)w->accumulators, cursor.offsets[plan->panels.position_view], width);
        (plan->partials ? write_partials : write_results)(plan, w, cursor.offsets[NDE_OUT],
                                                          plan->panels.side.strides[NDE_OUT], width);
    }
    nde_cpu_give_scratch(plan->cpu, w);
}

enum { MERGED_AT_ONCE = 512 };

/* Merges the partial results of some groups of outputs. */
static void merge_partials(void *context, int64_t first_group, int64_t end_group)
{
    reduce_plan *plan = context;
    const int64_t size = plan->fold->accumulator_size, row_bytes = plan->panels.n_results * size;
    workspace *w = take_workspace(plan);
    if (!w)
        return;
    for (int64_t group = first_group; group < end_group; group++) {
        int64_t first = group * MERGED_AT_ONCE, count = nde_lesser(MERGED_AT_ONCE, plan->panels.n_results - first);
        char *partials = plan->partials + first * size;
        for (int64_t rows = plan->panels.n_partials; rows > 1; rows -= rows / 2) {
            int64_t pairs = rows / 2, together = count == plan->panels.n_results ? pairs : 1;
            for (int64_t row = 0; row < pairs; row += together)
                plan->fold->merge(partials + row * row_bytes, partials + (rows - pairs + row) * row_bytes,
                                  together * count, 0);
        }
        memcpy(w->accumulators, partials, (size_t)(count * size));
        write_results(plan, w, first, 1, count);
    }
    nde_cpu_give_scratch(plan->cpu, w);
}

nde_status nde_cpu_reduce(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    reduce_plan plan;
    plan.cpu = (nde_cpu *)backend;
    plan.call = call;
    plan.dtype = nde_value_dtype(&call->program, call->program.result);
    plan.itemsize = nde_itemsize(plan.dtype);
    plan.fold = &plan.cpu->loops->folds->of[call->reduce.kind][nde_loop_dtype(plan.dtype)];
    plan.finds_position = nde_reduction_finds_position(call->reduce.kind);
    atomic_init(&plan.lacked_memory, false);
    choose_order(&plan);
    choose_walk(&plan);
    nde_cut_reduce_panels(&plan.panels, plan.side_block, plan.block);

    _Alignas(NDE_CACHE_LINE) char small_partials[SMALL_PARTIALS];
    int64_t bytes = nde_saturating_product(plan.panels.n_partials * plan.panels.n_results, plan.fold->accumulator_size);
    nde_room room = {0};
    if (plan.panels.n_partials > 1 && bytes > SMALL_PARTIALS)
        nde_cpu_take_room((nde_cpu *)backend, &room, bytes);
    plan.partials = plan.panels.n_partials == 1 ? NULL : bytes <= SMALL_PARTIALS ? small_partials : room.data;
    if (plan.panels.n_partials > 1 && !plan.partials)
        return nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for %" PRId64 " bytes of partial results", bytes);

    int64_t n_blocks = nde_layout_size(&plan.panels.blocks);
    nde_cpu_share(plan.cpu, n_blocks, nde_pieces(nde_call_size(call), n_blocks) * nde_program_cost(&call->program),
                  run_blocks, &plan);
    if (plan.partials && !plan.lacked_memory)
        nde_cpu_share(plan.cpu, nde_pieces(plan.panels.n_results, MERGED_AT_ONCE),
                      plan.panels.n_partials * MERGED_AT_ONCE, merge_partials, &plan);
    nde_cpu_give_room((nde_cpu *)backend, &room);
    if (plan.lacked_memory)
        return nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for %d bytes of working space", NDE_SCRATCH_BYTES);
    return NDE_OK;
}
