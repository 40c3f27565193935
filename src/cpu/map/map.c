/* The map primitive: picks two axes, cuts them into panels, and shares those among the threads. */
#include "backend/primitives/panels.h"
#include "cpu/map/evaluator.h"

/* An operand that runs down the columns is turned a block at a time, using whole cache lines on both sides. */
enum { TURNED_ROW_BYTES = 256, LEAST_TURNED_COLS = 32 };

/* A block is long enough for its parts to lie far apart: see traffic.h. */
enum { GRAINS_FROM_MEMORY = 16 };

/* With more than this, blocks can be longer and still even out the threads. */
enum { MANY_GRAINS = 64 };

typedef struct map_plan {
    nde_cpu *cpu;
    const nde_call *call;
    nde_axis rows, cols;
    int64_t block_rows, block_cols;
    uint32_t turned; /* a bit for each such operand */
    nde_traffic traffic;
    nde_layout blocks; /* the other axes, then blocks of rows, then blocks of columns */
} map_plan;

static void choose_blocks(map_plan *plan)
{
    const nde_call *call = plan->call;
    int64_t block = nde_round_up(plan->cpu->grain, NDE_CACHE_LINE), turned_bytes = 0, widest = 1;
    bool worth_turning = plan->cols.extent >= LEAST_TURNED_COLS && plan->rows.extent * plan->cols.extent >= block;
    plan->turned = 0;
    for (int i = 0; i < call->n_operands && worth_turning; i++) {
        if (call->operands[i].buffer && nde_runs_down_columns(&plan->rows, &plan->cols, i + 1)) {
            plan->turned |= 1U << i;
            turned_bytes += nde_itemsize(call->operands[i].dtype);
            widest = nde_larger(widest, nde_itemsize(call->operands[i].dtype));
        }
    }
    if (plan->turned) {
        /* Memory likes long runs. Data that is in cache already is better kept in the first level. */
        int64_t share = plan->traffic.is_far ? 1 : 2;
        plan->block_rows = nde_lesser(plan->rows.extent, TURNED_ROW_BYTES / share / widest);
        plan->block_cols =
            (NDE_SCRATCH_BYTES / (share * share) / (plan->block_rows * turned_bytes)) & -(int64_t)NDE_LANES;
        plan->traffic.fetched &= ~plan->turned;
        plan->traffic.ways = 1;
    } else {
        block *= plan->traffic.is_far                                          ? GRAINS_FROM_MEMORY
                 : plan->rows.extent * plan->cols.extent > MANY_GRAINS * block ? 2
                                                                               : 1;
        plan->block_cols = block;
        plan->block_rows = nde_larger(block / plan->cols.extent, 1);
        if (plan->block_rows > NDE_LANES)
            plan->block_rows &= -(int64_t)(plan->block_rows > NDE_CACHE_LINE ? NDE_CACHE_LINE : NDE_LANES);
    }
    plan->block_rows = nde_lesser(plan->block_rows, plan->rows.extent);
    plan->block_cols = nde_lesser(plan->block_cols, plan->cols.extent);
    nde_layout_append_blocks(&plan->blocks, &plan->rows, plan->block_rows);
    nde_layout_append_blocks(&plan->blocks, &plan->cols, plan->block_cols);
}

static void turn_operands(const map_plan *plan, nde_evaluator *e, char *space, int64_t rows, int64_t cols)
{
    for (uint32_t left = plan->turned; left; left &= left - 1) {
        nde_tile_load *load = &e->loads[__builtin_ctz(left)];
        nde_panel turned = {space, cols, 1};
        e->loops->moves->copy[load->itemsize](&turned, &load->panel, rows, cols);
        load->panel = turned;
        space += (plan->block_rows * nde_round_up(plan->block_cols, NDE_LANES)) * load->itemsize;
    }
}

static void run_blocks(void *context, int64_t first, int64_t end)
{
    const map_plan *plan = context;
    const int32_t ndim = plan->blocks.ndim;
    /* Without it, such operands are only slower. */
    char *turned_space = plan->turned ? nde_cpu_take_scratch(plan->cpu) : NULL;
    nde_evaluator e;
    nde_evaluator_init(&e, plan->cpu->loops, plan->call, plan->block_rows * plan->block_cols);
    e.traffic = plan->traffic;

    nde_cursor cursor;
    nde_cursor_seek(&cursor, &plan->blocks, first);
    for (int64_t block = first; block < end; block++, nde_cursor_advance(&cursor, &plan->blocks)) {
        int64_t rows = nde_lesser(plan->block_rows, plan->rows.extent - cursor.index[ndim - 2] * plan->block_rows);
        int64_t cols = nde_lesser(plan->block_cols, plan->cols.extent - cursor.index[ndim - 1] * plan->block_cols);
        nde_panel out = {nde_view_data(&plan->call->out) + cursor.offsets[NDE_OUT] * e.itemsize,
                         plan->rows.strides[NDE_OUT], plan->cols.strides[NDE_OUT]};
        nde_evaluator_aim(&e, cursor.offsets, &plan->rows, &plan->cols);
        if (turned_space)
            turn_operands(plan, &e, turned_space, rows, cols);
        nde_evaluate(&e, &out, rows, cols);
    }
    if (plan->traffic.streams)
        e.loops->moves->fence();
    nde_cpu_give_scratch(plan->cpu, turned_space);
}

/* A small call that is a single row needs no plan. Inlined, it would put a second evaluator on every map's stack. */
__attribute__((noinline)) static void run_single_row(const nde_cpu *cpu, const nde_call *call, const nde_axis *cols)
{
    static const nde_axis no_rows = {.extent = 1};
    nde_evaluator e;
    nde_evaluator_init(&e, cpu->loops, call, cols->extent);
    nde_evaluator_aim(&e, no_rows.strides, &no_rows, cols);
    nde_evaluate(&e, &(nde_panel){nde_view_data(&call->out), 0, cols->strides[NDE_OUT]}, 1, cols->extent);
}

nde_status nde_cpu_map(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    map_plan plan;
    plan.cpu = (nde_cpu *)backend;
    plan.call = call;
    nde_choose_map_panels(&plan.blocks, &plan.rows, &plan.cols, call);
    if (plan.rows.extent == 1 && plan.blocks.ndim == 0 &&
        !nde_cpu_is_worth_sharing(plan.cpu,
                                  nde_saturating_product(plan.cols.extent, nde_program_cost(&call->program)))) {
        run_single_row(plan.cpu, call, &plan.cols);
        return NDE_OK;
    }
    int64_t size = nde_call_size(call);
    plan.traffic = nde_traffic_of(plan.cpu, call, size * nde_itemsize(call->out.dtype));
    choose_blocks(&plan);
    int64_t n_blocks = nde_layout_size(&plan.blocks);
    nde_cpu_share(plan.cpu, n_blocks, nde_pieces(size, n_blocks) * nde_program_cost(&call->program), run_blocks, &plan);
    return NDE_OK;
}
