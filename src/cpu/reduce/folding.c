/* Folds the blocks of a reduction: one by one, or from memory several at a time. */
#include "cpu/reduce/reduce.h"

#include <string.h>

enum { WAYS = NDE_MOST_WAYS, LANE_BYTES = NDE_LANES * sizeof(nde_scalar), WAY_BYTES = NDE_ACCUMULATOR_SPACE / WAYS };

typedef struct workspace {
    _Alignas(NDE_CACHE_LINE) char accumulators[NDE_ACCUMULATOR_SPACE];
    _Alignas(NDE_CACHE_LINE) char panel[NDE_PANEL_SPACE];
    _Alignas(NDE_CACHE_LINE) char lanes[WAYS * LANE_BYTES];
    nde_evaluator evaluator;
} workspace;

_Static_assert(sizeof(workspace) <= NDE_SCRATCH_BYTES, "a workspace is one scratch block");

typedef struct block {
    nde_cursor cursor;
    int64_t width, length; /* along the side axis and the main one */
} block;

/* Values of a block, from a place along its side and main axes: where they lie, or computed into the workspace. */
static inline nde_panel fetch(const nde_reduce_plan *plan, workspace *w, const block *b, nde_spot from,
                              const nde_axis *down, int64_t rows, int64_t cols)
{
    const nde_axis *side = &plan->panels.side, *main = &plan->panels.main;
    int64_t offsets[NDE_MAX_VIEWS];
    int view = 1;
    do
        offsets[view] = b->cursor.offsets[view] + from.row * side->strides[view] + from.col * main->strides[view];
    while (++view < plan->panels.position_view);
    if (plan->in_place)
        return (nde_panel){nde_view_data(&plan->call->operands[0]) + offsets[1] * plan->itemsize, down->strides[1], 1};
    nde_panel panel = {w->panel, cols, 1};
    nde_evaluator_aim(&w->evaluator, offsets, down, plan->by_rows ? main : side);
    nde_evaluate(&w->evaluator, &panel, rows, cols);
    return panel;
}

static void merge_lanes(const nde_fold *fold, char *lanes, int64_t n_lanes, int64_t width)
{
    for (int64_t half = n_lanes / 2; half; half /= 2)
        fold->merge(lanes, lanes + half * width * fold->accumulator_size, half * width, half);
}

/* ---- One block ---- */

static void fold_long_line(const nde_reduce_plan *plan, workspace *w, const block *b, int64_t line)
{
    const nde_fold *fold = plan->fold;
    char *total = w->accumulators + line * fold->accumulator_size;
    fold->start(w->lanes, NDE_LANES);
    for (int64_t at = 0; at < b->length; at += plan->piece) {
        const int64_t count = nde_lesser(plan->piece, b->length - at), whole = count & -(int64_t)NDE_LANES;
        const char *x = fetch(plan, w, b, (nde_spot){line, at}, &plan->panels.side, 1, count).data;
        if (fold->extend) {
            fold->extend(w->lanes, x, whole);
            fold->columns(w->lanes, x + whole * plan->itemsize, whole < count, count - whole, 0, 0, 0, false);
        } else {
            fold->rows(total, x, 1, count, 0);
            fold->merge(w->lanes, total, 1, at);
        }
    }
    if (fold->extend)
        plan->fold_of_lanes->rows(total, w->lanes, 1, NDE_LANES, 0);
    else
        memcpy(total, w->lanes, (size_t)fold->accumulator_size);
}

static void fold_by_rows(const nde_reduce_plan *plan, workspace *w, const block *b)
{
    int64_t at_once = plan->piece / b->length;
    for (int64_t line = 0; line < b->width && !at_once; line++)
        fold_long_line(plan, w, b, line);
    at_once &= at_once > NDE_LANES ? -(int64_t)NDE_LANES : -1;
    for (int64_t line = 0; line < b->width && at_once; line += at_once) {
        const int64_t rows = nde_lesser(at_once, b->width - line);
        const nde_panel x = fetch(plan, w, b, (nde_spot){line, 0}, &plan->panels.side, rows, b->length);
        (plan->lanes > 1 ? plan->fold->rows : plan->fold->rows_in_order)(
            w->accumulators + line * plan->fold->accumulator_size, x.data, rows, b->length, x.row_stride);
    }
}

/* Row r goes to lane (first + r) % NDE_LANES. Either `first` is in lane 0, or the rows end before the last lane. */
static void fold_into_lanes(const nde_reduce_plan *plan, char *lanes, nde_panel x, int64_t first, int64_t rows,
                            int64_t cols)
{
    const nde_fold *fold = plan->fold;
    int64_t lane_bytes = cols * fold->accumulator_size, lane = first % NDE_LANES, rounds = rows / NDE_LANES;
    lanes += lane * lane_bytes;
    first -= lane;
    if (x.row_stride != cols) {
        for (int64_t row = 0; row < nde_lesser(rows, NDE_LANES); row++)
            fold->columns(lanes + row * lane_bytes, nde_panel_at(&x, row, 0, plan->itemsize).data,
                          nde_pieces(rows - row, NDE_LANES), cols, NDE_LANES * x.row_stride, first, NDE_LANES,
                          nde_folds_from_memory(plan));
        return;
    }
    /* Packed rows that fill all the lanes are one long row. */
    if (rounds)
        fold->columns(lanes, x.data, rounds, NDE_LANES * cols, NDE_LANES * cols, first, NDE_LANES,
                      nde_folds_from_memory(plan));
    if (rows % NDE_LANES)
        fold->columns(lanes, nde_panel_at(&x, rounds * NDE_LANES, 0, plan->itemsize).data, 1, rows % NDE_LANES * cols,
                      0, first + rounds * NDE_LANES, 0, false);
}

static void fold_by_columns(const nde_reduce_plan *plan, workspace *w, const block *b)
{
    const nde_fold *fold = plan->fold;
    int64_t at_once = nde_larger(plan->piece / b->width, 1);
    if (plan->lanes > 1)
        at_once = (int64_t)1 << (63 - __builtin_clzll((uint64_t)at_once));
    fold->start(w->accumulators, plan->lanes * b->width);
    for (int64_t at = 0; at < b->length; at += at_once) {
        const int64_t rows = nde_lesser(at_once, b->length - at);
        const nde_panel x = fetch(plan, w, b, (nde_spot){0, at}, &plan->panels.main, rows, b->width);
        if (plan->lanes > 1)
            fold_into_lanes(plan, w->accumulators, x, at, rows, b->width);
        else
            fold->columns(w->accumulators, x.data, rows, b->width, x.row_stride, at, 1, nde_folds_from_memory(plan));
    }
    merge_lanes(fold, w->accumulators, plan->lanes, b->width);
}

/* ---- Blocks of one shape, the first of them `b`, that lie `gaps` apart ---- */

/* Folds a run of `count` consecutive values of each block into its `cycle` accumulators, round and round. */
static void fold_runs(const nde_reduce_plan *plan, char *totals, int64_t gap_bytes, nde_panel x, int64_t count,
                      int64_t cycle)
{
    const int64_t gap = gap_bytes / plan->fold->accumulator_size, rounds = count / cycle, rest = count % cycle;
    plan->fold->together(totals, gap, x.data, x.row_stride, rounds, cycle, cycle);
    if (rest)
        plan->fold->together(totals, gap, x.data + rounds * cycle * plan->itemsize, x.row_stride, 1, rest, 0);
}

static void fold_rows_together(const nde_reduce_plan *plan, workspace *w, const block *b, const nde_axis *gaps)
{
    const int64_t size = plan->fold->accumulator_size, piece = plan->in_place ? b->length : plan->piece / WAYS;
    for (int64_t line = 0; line < b->width; line++) {
        plan->fold->start(w->lanes, WAYS * NDE_LANES);
        for (int64_t at = 0; at < b->length; at += piece) {
            const int64_t count = nde_lesser(piece, b->length - at);
            fold_runs(plan, w->lanes, NDE_LANES * size, fetch(plan, w, b, (nde_spot){line, at}, gaps, WAYS, count),
                      count, NDE_LANES);
        }
        for (int way = 0; way < WAYS; way++)
            plan->fold_of_lanes->rows(w->accumulators + way * WAY_BYTES + line * size,
                                      w->lanes + way * NDE_LANES * size, 1, NDE_LANES, 0);
    }
}

static void fold_columns_together(const nde_reduce_plan *plan, workspace *w, const block *b, const nde_axis *gaps)
{
    const int64_t count = b->length * b->width;
    for (int way = 0; way < WAYS; way++)
        plan->fold->start(w->accumulators + way * WAY_BYTES, plan->lanes * b->width);
    fold_runs(plan, w->accumulators, WAY_BYTES, fetch(plan, w, b, (nde_spot){0}, gaps, WAYS, count), count,
              plan->lanes * b->width);
    for (int way = 0; way < WAYS; way++)
        merge_lanes(plan->fold, w->accumulators + way * WAY_BYTES, plan->lanes, b->width);
}

static bool find_gaps(const nde_reduce_plan *plan, const block *blocks, nde_axis *gaps)
{
    bool are_even = true;
    for (int way = 1; way < WAYS; way++) {
        are_even &= blocks[way].width == blocks->width && blocks[way].length == blocks->length;
        for (int view = 1; view < plan->panels.position_view; view++) {
            const int64_t gap = blocks[way].cursor.offsets[view] - blocks[way - 1].cursor.offsets[view];
            are_even &= way == 1 || gap == gaps->strides[view];
            gaps->strides[view] = gap;
        }
    }
    return are_even;
}

/* ---- The walk ---- */

/* Turns positions in a block into positions among all the reduced elements. */
static void place_candidates(const nde_reduce_plan *plan, const block *b, const nde_candidate *found, nde_candidate *to,
                             int64_t stride)
{
    const int view = plan->panels.position_view;
    for (int64_t i = 0; i < b->width; i++)
        to[i * stride] = (nde_candidate){found[i].value, b->cursor.offsets[view] + i * plan->panels.side.strides[view] +
                                                             found[i].position * plan->panels.main.strides[view]};
}

static void measure(const nde_reduce_plan *plan, block *b)
{
    const int64_t *index = b->cursor.index + plan->panels.blocks.ndim - 2;
    b->width = nde_lesser(plan->side_block, plan->panels.side.extent - index[0] * plan->side_block);
    b->length = nde_lesser(plan->block, plan->panels.main.extent - index[1] * plan->block);
}

static void seek(const nde_reduce_plan *plan, block *b, int64_t position)
{
    nde_cursor_seek(&b->cursor, &plan->panels.blocks, position);
    measure(plan, b);
}

static void advance(const nde_reduce_plan *plan, block *b)
{
    nde_cursor_advance(&b->cursor, &plan->panels.blocks);
    measure(plan, b);
}

static void hand_over(const nde_reduce_plan *plan, const block *b, char *accumulators)
{
    const int64_t offset = b->cursor.offsets[NDE_OUT], stride = plan->panels.side.strides[NDE_OUT];
    const int64_t size = plan->fold->accumulator_size;
    if (!plan->partials)
        nde_write_results(plan, accumulators, offset, stride, b->width);
    else if (plan->finds_position)
        place_candidates(plan, b, (nde_candidate *)accumulators, (nde_candidate *)plan->partials + offset, stride);
    else
        plan->cpu->loops->moves->copy[size](&(nde_panel){plan->partials + offset * size, 0, stride},
                                            &(nde_panel){accumulators, 0, 1}, 1, b->width);
}

static void fold_alone(const nde_reduce_plan *plan, workspace *w, block *b)
{
    (plan->by_rows ? fold_by_rows : fold_by_columns)(plan, w, b);
    hand_over(plan, b, w->accumulators);
    advance(plan, b);
}

/* Two lines at once keep more sums under way. Returns how many blocks it folded. */
static int64_t fold_line_with_next(const nde_reduce_plan *plan, workspace *w, block *b)
{
    block first = *b;
    advance(plan, b);
    const bool is_pair = b->length == first.length;
    const nde_panel x = fetch(plan, w, &first, (nde_spot){0}, &plan->panels.side, 1, first.length);
    plan->fold->rows(w->lanes, x.data, 1 + is_pair, first.length, b->cursor.offsets[1] - first.cursor.offsets[1]);
    for (int i = 0; i <= is_pair; i++) {
        memcpy(w->accumulators, w->lanes + i * plan->fold->accumulator_size, sizeof(nde_candidate));
        hand_over(plan, i ? b : &first, w->accumulators);
    }
    if (is_pair)
        advance(plan, b);
    return 1 + is_pair;
}

/* Returns the first block that is left. */
static int64_t fold_stretches_together(const nde_reduce_plan *plan, workspace *w, int64_t first, int64_t end)
{
    const int64_t in_line = plan->panels.blocks.axes[plan->panels.blocks.ndim - 1].extent;
    int64_t stretch = (end - first) / WAYS;
    stretch -= stretch > in_line ? stretch % in_line : 0;
    block blocks[WAYS];
    for (int way = 0; way < WAYS; way++)
        seek(plan, &blocks[way], first + way * stretch);
    for (int64_t i = 0; i < stretch; i++) {
        nde_axis gaps;
        const bool are_even = find_gaps(plan, blocks, &gaps);
        if (are_even)
            (plan->by_rows ? fold_rows_together : fold_columns_together)(plan, w, blocks, &gaps);
        for (int way = 0; way < WAYS && are_even; way++) {
            hand_over(plan, &blocks[way], w->accumulators + way * WAY_BYTES);
            advance(plan, &blocks[way]);
        }
        for (int way = 0; way < WAYS && !are_even; way++)
            fold_alone(plan, w, &blocks[way]);
    }
    return first + WAYS * stretch;
}

void nde_fold_blocks(void *context, int64_t first, int64_t end)
{
    nde_reduce_plan *plan = context;
    workspace *w = nde_cpu_take_scratch(plan->cpu);
    if (!w) {
        plan->lacked_memory = true;
        return;
    }
    if (!plan->in_place) {
        nde_evaluator_init(&w->evaluator, plan->cpu->loops, plan->call, WAYS * plan->block * plan->side_block);
        w->evaluator.traffic = plan->traffic;
        w->evaluator.traffic.streams = false;
    }
    if (plan->together) {
        end = nde_lesser(WAYS * end, nde_layout_size(&plan->panels.blocks));
        first = fold_stretches_together(plan, w, WAYS * first, end);
    }
    w->evaluator.traffic.ways = 1;
    block b;
    seek(plan, &b, first);
    while (first + 1 < end && plan->by_rows && plan->in_place && plan->lanes > 1 && plan->side_block == 1)
        first += fold_line_with_next(plan, w, &b);
    for (; first < end; first++)
        fold_alone(plan, w, &b);
    if (plan->traffic.streams)
        plan->cpu->loops->moves->fence();
    nde_cpu_give_scratch(plan->cpu, w);
}
