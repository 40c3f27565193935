/* The linear primitive. A few rows are bound by memory, and read the weights once, where they lie. More go through the
 * GEMM, whose packer widens them a block at a time. */
#include "cpu/gemm/curves.h"
#include "cpu/gemm/gemm.h"
#include "cpu/nn/linear_loops.h"
#include "cpu/nn/quantized.h"

enum { PAIR = 2 * NDE_STRIP_ROWS };

typedef struct linear_plan {
    nde_cpu *cpu;
    const nde_linear_loops *loops;
    int64_t m, n, k;
    const float *x;
    nde_epilogue_data epilogue;
    float *out;
    const char *weights;
    nde_weight_format format;
    nde_encoding encoding;
    int64_t itemsize, row_stride;
    int64_t task_cols, task_rows, down, across;
    bool by_rows; /* neighbouring tasks share their rows, and not their columns */
    atomic_bool lacked_room;
} linear_plan;

/* From step `first` of the strip that holds a column. */
static nde_strip strip_at(const linear_plan *plan, int64_t col, int64_t first)
{
    return (nde_strip){plan->weights + (col * plan->k + first * NDE_STRIP_ROWS) * plan->itemsize, NULL};
}

/* For the paths without the GEMM. */
static void run_epilogue(const linear_plan *plan, int64_t first_col, int64_t end_col)
{
    nde_run_epilogue(&plan->epilogue, plan->out, plan->m, plan->n, first_col, end_col);
}

static void times_strips(void *context, int64_t first, int64_t end)
{
    const linear_plan *plan = context;
    const int64_t first_col = first * NDE_STREAMED_COLS, gap = (end - first) * NDE_STRIP_ROWS;
    for (int64_t col = first_col; col < first_col + gap; col += NDE_STRIP_ROWS) {
        nde_strip strips[NDE_STREAMS];
        for (int64_t s = 0; s < NDE_STREAMS; s++)
            strips[s] = strip_at(plan, col + s * gap < plan->n ? col + s * gap : col, 0);
        for (int64_t row = 0; row < plan->m; row++) {
            float sums[NDE_STREAMS][NDE_STRIP_ROWS];
            plan->loops->of[plan->encoding].row_times_strips(sums[0], plan->x + row * plan->k, strips, plan->k);
            for (int64_t s = 0, at = col; s < NDE_STREAMS && at < plan->n; s++, at += gap)
                memcpy(plan->out + row * plan->n + at, sums[s],
                       (size_t)nde_lesser(NDE_STRIP_ROWS, plan->n - at) * sizeof(float));
        }
    }
    run_epilogue(plan, first_col, nde_lesser(end * NDE_STREAMED_COLS, plan->n));
}

/* Some rows of unpacked weights as float32: themselves, or a copy at `spare`. */
static nde_panel wide_rows(const linear_plan *plan, float *spare, int64_t col, int64_t cols, int64_t first,
                           int64_t depth)
{
    const char *rows = plan->weights + (col * plan->row_stride + first) * plan->itemsize;
    if (plan->encoding == NDE_IN_FLOAT32)
        return (nde_panel){(char *)rows, 1, plan->row_stride};
    for (int64_t i = 0; i < cols; i++)
        plan->loops->of[plan->encoding].widen(spare + i * depth,
                                              (nde_strip){rows + i * plan->row_stride * plan->itemsize, NULL}, depth);
    return (nde_panel){(char *)spare, 1, depth};
}

static void dot_with_rows(void *context, int64_t first, int64_t end)
{
    enum { WIDENED = 4 };
    linear_plan *plan = context;
    const int64_t end_col = nde_lesser(end * PAIR, plan->n),
                  at_once = plan->encoding == NDE_IN_FLOAT32 ? plan->n : WIDENED;
    nde_room room = {0};
    if (plan->encoding != NDE_IN_FLOAT32 &&
        !nde_cpu_take_room(plan->cpu, &room, WIDENED * plan->k * (int64_t)sizeof(float))) {
        plan->lacked_room = true;
        return;
    }
    for (int64_t col = first * PAIR; col < end_col; col += at_once) {
        const int64_t cols = nde_lesser(at_once, end_col - col);
        const nde_panel rows = wide_rows(plan, (float *)room.data, col, cols, 0, plan->k);
        NDE_LOOPS(plan->cpu->loops, nde_dot_loops)
            ->of[NDE_FLOAT32](&(nde_panel){(char *)(plan->out + col), plan->n, 1},
                              &(nde_panel){(char *)plan->x, plan->k, 1}, &rows, plan->m, cols, plan->k);
    }
    run_epilogue(plan, first * PAIR, end_col);
    nde_cpu_give_room(plan->cpu, &room);
}

static void pack_rows(const nde_gemm *gemm, nde_block *block, char *to, int64_t first, int64_t col)
{
    const linear_plan *plan = gemm->source;
    _Alignas(NDE_CACHE_LINE) float spare[NDE_STRIP_ROWS * NDE_PRODUCT_DEPTH];
    for (int64_t i = 0; i < block->cols; i += NDE_STRIP_ROWS, to += block->b_strip_stride) {
        const int64_t cols = nde_lesser(NDE_STRIP_ROWS, block->cols - i);
        nde_pack_matrix(plan->cpu, to, wide_rows(plan, spare, col + i, cols, first, block->depth), block->depth, cols,
                        sizeof(float));
    }
}

static void widen_strips(const nde_gemm *gemm, nde_block *block, char *to, int64_t first, int64_t col)
{
    enum { ONE_BAND = 6 };
    const linear_plan *plan = gemm->source;
    if (plan->encoding == NDE_IN_FLOAT32) {
        block->b = strip_at(plan, col, first).weights;
        block->b_strip_stride = plan->k * NDE_STRIP_BYTES;
        const bool is_last = first + block->depth == plan->k;
        if (block->rows > ONE_BAND && (!is_last || col + block->cols < plan->n))
            block->next_b =
                strip_at(plan, is_last ? col + block->cols : col, is_last ? 0 : first + block->depth).weights;
        return;
    }
    const int64_t depth = block->depth;
    block->b_strip_stride = depth * NDE_STRIP_BYTES;
    for (int64_t i = 0; i < block->cols; i += NDE_STRIP_ROWS, to += block->b_strip_stride)
        plan->loops->of[plan->encoding].widen((float *)to, strip_at(plan, col + i, first), depth * NDE_STRIP_ROWS);
}

static void multiply(const linear_plan *plan, int64_t row, int64_t rows, int64_t col, int64_t cols, nde_space space)
{
    const nde_epilogue_data *e = &plan->epilogue;
    const nde_gemm gemm = {plan->cpu,
                           NDE_FLOAT32,
                           nde_lesser(rows, plan->m - row),
                           nde_lesser(cols, plan->n - col),
                           plan->k,
                           .c = {(char *)(plan->out + row * plan->n + col), plan->n, 1},
                           .a = {(char *)(plan->x + row * plan->k), plan->k, 1},
                           .col_bias = e->bias ? e->bias + col : NULL,
                           .residual = e->residual ? e->residual + row * plan->n + col : NULL,
                           .bounds = e->bounds,
                           .curve = e->curve,
                           .pack = plan->format.is_packed ? widen_strips : pack_rows,
                           .source = plan,
                           .first_col = col};
    nde_run_gemm(&gemm, space);
}

/* While x fits the second-level cache, narrow blocks stay in the first. */
static int64_t block_cols(const linear_plan *plan)
{
    enum { CACHED_ELEMENTS = 48 << 10 };
    return plan->m * plan->k <= CACHED_ELEMENTS ? NDE_STRIP_ROWS * (plan->cpu->has_wide_tiles ? 4 : 1) : plan->n;
}

/* Tasks are small, so that the threads end together. Those that make a rectangle run as one. */
static void run_gemms(void *context, int64_t first, int64_t end)
{
    linear_plan *plan = context;
    const int64_t bytes = nde_gemm_space(NDE_FLOAT32, plan->k, block_cols(plan), 0);
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room, bytes)) {
        plan->lacked_room = true;
        return;
    }
    const int64_t line = plan->by_rows ? plan->across : plan->down;
    for (int64_t outer, inner; first < end; first += outer * inner) {
        inner = nde_lesser(line - first % line, end - first);
        outer = inner == line ? (end - first) / line : 1;
        multiply(plan, (plan->by_rows ? first / line : first % line) * plan->task_rows,
                 (plan->by_rows ? outer : inner) * plan->task_rows,
                 (plan->by_rows ? first % line : first / line) * plan->task_cols,
                 (plan->by_rows ? inner : outer) * plan->task_cols, (nde_space){room.data, bytes});
    }
    nde_cpu_give_room(plan->cpu, &room);
}

/* Dividing the rows costs packing the weights again, unless they are used as they lie. */
static void share_gemms(linear_plan *plan)
{
    enum { TASK_COLS = 64, BAND = 6, FEW_ROWS = 48, MANY_ROWS = 192, TASKS_A_THREAD = 4 };
    const bool is_in_place = plan->format.is_packed && plan->encoding == NDE_IN_FLOAT32;
    plan->task_cols = nde_lesser(block_cols(plan), TASK_COLS);
    plan->across = nde_pieces(plan->n, plan->task_cols);
    const int64_t most = nde_larger(plan->m / (is_in_place ? FEW_ROWS : MANY_ROWS), 1);
    const int64_t down =
        is_in_place ? most : nde_lesser(most, nde_pieces(TASKS_A_THREAD * plan->cpu->threads, plan->across));
    plan->task_rows = nde_round_up(nde_pieces(plan->m, down), BAND);
    plan->down = nde_pieces(plan->m, plan->task_rows);
    plan->by_rows = is_in_place && plan->m > plan->n;
    nde_cpu_share(plan->cpu, plan->down * plan->across,
                  plan->task_rows * plan->task_cols * plan->k / NDE_PRODUCTS_AN_ELEMENT, run_gemms, plan);
}

nde_status nde_cpu_linear(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    enum { MOST_FOR_STRIPS = 3, MOST_FOR_DOTS = 32, DEPTH_FOR_EACH_ROW = 8 };
    (void)work;
    const nde_weight_format format = *nde_weight_format_of(call);
    const nde_view *w = &call->operands[1];
    nde_cpu *cpu = (nde_cpu *)backend;
    if (format.bits)
        return nde_cpu_quantized_linear(cpu, call, error);
    linear_plan plan = {cpu,
                        NDE_LOOPS(cpu->loops, nde_linear_loops),
                        call->shape[0],
                        call->shape[1],
                        call->shape[2],
                        .x = (const float *)nde_view_data(&call->operands[0]),
                        .epilogue = nde_epilogue_of(cpu, call, &nde_weight_format_of(call)->epilogue),
                        .out = (float *)nde_view_data(&call->out),
                        .weights = nde_view_data(w),
                        .format = format,
                        .encoding = w->dtype == NDE_FLOAT32   ? NDE_IN_FLOAT32
                                    : w->dtype == NDE_FLOAT16 ? NDE_IN_FLOAT16
                                                              : NDE_IN_BFLOAT16,
                        .itemsize = nde_itemsize(w->dtype),
                        .row_stride = w->strides[1]};
    const int64_t pairs = nde_pieces(plan.n, PAIR),
                  cost = PAIR * plan.k * nde_pieces(plan.m, NDE_PRODUCTS_AN_ELEMENT) / 2;
    if (format.is_packed && plan.m <= MOST_FOR_STRIPS)
        nde_cpu_share(cpu, nde_pieces(plan.n, NDE_STREAMED_COLS), cost * NDE_STREAMED_COLS / PAIR, times_strips, &plan);
    else if (!format.is_packed && plan.m <= MOST_FOR_DOTS && plan.k >= plan.m * DEPTH_FOR_EACH_ROW)
        nde_cpu_share(cpu, pairs, cost, dot_with_rows, &plan);
    else
        share_gemms(&plan);
    return plan.lacked_room ? nde_cpu_lacked_room(error) : NDE_OK;
}
