/* The matmul primitive: panels of the result on our own threads. */
#include "cpu/gemm/matmul.h"

#include "cpu/gemm/host_blas.h"
#include "cpu/index/loops.h"

#include <string.h>

static nde_panel turned(const nde_panel *panel)
{
    return (nde_panel){panel->data, panel->col_stride, panel->row_stride};
}

static void dot_products(const nde_matmul_plan *plan, const nde_panel *c, const nde_panel *a, const nde_panel *b,
                         int64_t m, int64_t n, int64_t k)
{
    const nde_product *p = &plan->product;
    nde_dot_loop loop = NDE_LOOPS(plan->cpu->loops, nde_dot_loops)->of[plan->call->out.dtype];
    if (p->m.extent <= p->n.extent) {
        loop(c, a, b, m, n, k);
    } else {
        const nde_panel out = turned(c), few = turned(b), many = turned(a);
        loop(&out, &few, &many, n, m, k);
    }
}

/* Without `room`, blocks are only narrower. The stack is used apart from BLAS, which needs much of it. */
__attribute__((noinline)) static void own_product(const nde_matmul_plan *plan, const nde_panel *c, const nde_panel *a,
                                                  const nde_panel *b, int64_t m, int64_t n, int64_t k, char *room)
{
    _Alignas(NDE_CACHE_LINE) char least[NDE_LEAST_PRODUCT_SPACE];
    const nde_space space = room ? (nde_space){room, plan->space_bytes} : (nde_space){least, sizeof least};
    nde_run_gemm(&(nde_gemm){plan->cpu, plan->call->out.dtype, m, n, k, *c, *a, .b = *b}, space);
}

/* out = vector @ matrix, whose columns are contiguous. Blocks keep the sums short, and the vector in cache. */
__attribute__((noinline)) static void dot_with_columns(const nde_matmul_plan *plan, char *out, const nde_panel *vector,
                                                       const nde_panel *matrix, int64_t n, int64_t k)
{
    enum { DEEPEST = 4096, WIDEST = 512 };
    const nde_loops *loops = plan->cpu->loops;
    const nde_dtype dtype = plan->call->out.dtype;
    const nde_combiner add = dtype == NDE_FLOAT32 ? NDE_COMBINER_add_float32 : NDE_COMBINER_add_float64;
    const int64_t size = nde_itemsize(dtype);
    _Alignas(NDE_CACHE_LINE) char packed[DEEPEST * sizeof(double)], sums[WIDEST * sizeof(double)];
    for (int64_t p = 0, depth; p < k; p += depth) {
        /* The last block must not be shorter than a vector. */
        depth = k - p <= DEEPEST ? k - p : k - p < 2 * DEEPEST ? DEEPEST / 2 : DEEPEST;
        nde_panel part = {vector->data + p * vector->col_stride * size, 0, vector->col_stride};
        if (part.col_stride != 1) {
            loops->moves->copy[size](&(nde_panel){packed, 0, 1}, &part, 1, depth);
            part = (nde_panel){packed, 0, 1};
        }
        for (int64_t col = 0; col < n; col += WIDEST) {
            const int64_t count = nde_lesser(WIDEST, n - col);
            const nde_panel block = {matrix->data + (p + col * matrix->col_stride) * size, 1, matrix->col_stride};
            NDE_LOOPS(loops, nde_dot_loops)
                ->of[dtype](&(nde_panel){p ? sums : out + col * size, 0, 1}, &part, &block, 1, count, depth);
            if (p)
                NDE_LOOPS(loops, nde_pick_loops)->combine_row[add](out + col * size, sums, count);
        }
    }
}

/* The result is one packed row or column, and the matrix is read once, in the order in which it lies. */
static void vector_product(const nde_matmul_plan *plan, const nde_panel *c, const nde_panel *a, const nde_panel *b,
                           int64_t m, int64_t n, int64_t k)
{
    const bool is_column = plan->product.n.extent == 1 && (m > 1 || a->col_stride == 1);
    const nde_panel vector = is_column ? turned(b) : *a, matrix = is_column ? turned(a) : *b;
    const nde_product_loops *loops = NDE_LOOPS(plan->cpu->loops, nde_product_loops);
    const bool is_wide = plan->call->out.dtype == NDE_FLOAT64;
    if (matrix.row_stride == 1 && k >= NDE_LEAST_DOT_DEPTH) {
        dot_with_columns(plan, c->data, &vector, &matrix, m * n, k);
    } else if (matrix.col_stride == 1) {
        loops->weighted_rows[is_wide](c->data, &vector, &matrix, m * n, k);
    } else if (loops->tiny[is_wide] && k <= NDE_DEEPEST_TINY) {
        const nde_panel rows = turned(&matrix), column = {vector.data, vector.col_stride, 1};
        loops->tiny[is_wide](c->data, &rows, &column, &(nde_tiny_batch){m * n, 1, k, 1, 0, 0});
    } else {
        own_product(plan, c, a, b, m, n, k, NULL);
    }
}

enum { TURNED_AT_ONCE = 64 };

static void turn_left_rows(void *context, int64_t first, int64_t end)
{
    const nde_matmul_plan *plan = context;
    const nde_product *p = &plan->product;
    const int64_t size = nde_itemsize(plan->call->out.dtype);
    const nde_panel rows = {plan->left_rows.data, p->m.strides[NDE_LEFT], 1};
    for (int64_t at = first * TURNED_AT_ONCE; at < end * TURNED_AT_ONCE; at += TURNED_AT_ONCE) {
        const nde_panel to = nde_panel_at(&rows, 0, at, size), from = nde_panel_at(&plan->left_source, 0, at, size);
        plan->cpu->loops->moves->copy[size](&to, &from, p->m.extent, nde_lesser(TURNED_AT_ONCE, p->k.extent - at));
    }
}

static void run_panels(void *context, int64_t first, int64_t end)
{
    const nde_matmul_plan *plan = context;
    const nde_product *p = &plan->product;
    const nde_call *call = plan->call;
    const int64_t itemsize = nde_itemsize(call->out.dtype);
    const int32_t ndim = p->batch.ndim;
    char *left = plan->left_rows.data ? plan->left_rows.data : nde_view_data(&call->operands[0]);
    nde_room room = {0};
    if (plan->space_bytes > NDE_LEAST_PRODUCT_SPACE)
        nde_cpu_take_room(plan->cpu, &room, plan->space_bytes);
    nde_cursor at;
    nde_cursor_seek(&at, &p->batch, first);
    for (int64_t panel = first; panel < end; panel++, nde_cursor_advance(&at, &p->batch)) {
        int64_t k = nde_lesser(plan->block_depth, p->k.extent - at.index[ndim - 3] * plan->block_depth);
        int64_t m = nde_lesser(plan->block_rows, p->m.extent - at.index[ndim - 2] * plan->block_rows);
        int64_t n = nde_lesser(plan->block_cols, p->n.extent - at.index[ndim - 1] * plan->block_cols);
        nde_panel c = {plan->out + at.offsets[NDE_OUT] * itemsize, p->n.extent, 1};
        nde_panel a = {left + at.offsets[NDE_LEFT] * itemsize, p->m.strides[NDE_LEFT], p->k.strides[NDE_LEFT]};
        nde_panel b = {nde_view_data(&call->operands[1]) + at.offsets[NDE_RIGHT] * itemsize, p->k.strides[NDE_RIGHT],
                       p->n.strides[NDE_RIGHT]};
        if (plan->method == NDE_BY_DOTS) {
            dot_products(plan, &c, &a, &b, m, n, k);
        } else if (plan->method == NDE_AS_VECTOR) {
            vector_product(plan, &c, &a, &b, m, n, k);
        } else if (plan->method == NDE_BY_KERNEL || !nde_blas_product(plan, &c, &a, &b, (int)m, (int)n, (int)k)) {
            own_product(plan, &c, &a, &b, m, n, k, room.data);
        }
    }
    nde_cpu_give_room(plan->cpu, &room);
}

static void run_tiny(void *context, int64_t first, int64_t end)
{
    const nde_matmul_plan *plan = context;
    const nde_product *p = &plan->product;
    const nde_call *call = plan->call;
    const int64_t size = nde_itemsize(call->out.dtype), none[NDE_RIGHT + 1] = {0};
    const int64_t *steps = p->batch.ndim ? p->batch.axes[0].strides : none;
    const nde_panel a = {nde_view_data(&call->operands[0]) + first * steps[NDE_LEFT] * size, p->m.strides[NDE_LEFT],
                         p->k.strides[NDE_LEFT]};
    const nde_panel b = {nde_view_data(&call->operands[1]) + first * steps[NDE_RIGHT] * size, p->k.strides[NDE_RIGHT],
                         1};
    NDE_LOOPS(plan->cpu->loops, nde_product_loops)
        ->tiny[call->out.dtype == NDE_FLOAT64](
            nde_view_data(&call->out) + first * steps[NDE_OUT] * size, &a, &b,
            &(nde_tiny_batch){p->m.extent, p->n.extent, p->k.extent, end - first, steps[NDE_LEFT], steps[NDE_RIGHT]});
}

static void add_partials(const nde_matmul_plan *plan, int64_t parts)
{
    const nde_view *out = &plan->call->out;
    const int64_t results = plan->product.m.extent * plan->product.n.extent, bytes = results * nde_itemsize(out->dtype);
    const nde_combiner add = out->dtype == NDE_FLOAT32 ? NDE_COMBINER_add_float32 : NDE_COMBINER_add_float64;
    memcpy(nde_view_data(out), plan->out, (size_t)bytes);
    for (int64_t part = 1; part < parts; part++)
        NDE_LOOPS(plan->cpu->loops, nde_pick_loops)
            ->combine_row[add](nde_view_data(out), plan->out + part * bytes, results);
}

nde_status nde_cpu_matmul(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    nde_matmul_plan plan;
    nde_plan_matmul(&plan, (nde_cpu *)backend, call);
    if (plan.left_rows.data)
        nde_cpu_share(plan.cpu, nde_pieces(plan.product.k.extent, TURNED_AT_ONCE),
                      2 * plan.product.m.extent * TURNED_AT_ONCE, turn_left_rows, &plan);
    nde_cpu_share(plan.cpu, nde_layout_size(&plan.product.batch), plan.panel_cost,
                  plan.method == NDE_AS_TINY ? run_tiny : run_panels, &plan);
    if (plan.partials.data)
        add_partials(&plan, nde_pieces(plan.product.k.extent, plan.block_depth));
    nde_cpu_give_room(plan.cpu, &plan.partials);
    nde_cpu_give_room(plan.cpu, &plan.left_rows);
    return NDE_OK;
}
