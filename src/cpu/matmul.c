/* The matmul primitive: panels of the result on our own threads, by our kernels or by single-threaded OpenBLAS. */
#include "cpu/matmul.h"

#include "cpu/blas_guard.h"

#include <cblas.h>
#include <string.h>

/* y = matrix @ x, where `matrix` is rows x cols. */
static void blas_vector_product(nde_dtype dtype, bool by_columns, int rows, int cols, const void *matrix, int leading,
                                const void *x, int x_stride, void *y, int y_stride)
{
    enum CBLAS_ORDER order = by_columns ? CblasColMajor : CblasRowMajor;
    if (dtype == NDE_FLOAT32)
        cblas_sgemv(order, CblasNoTrans, rows, cols, 1, matrix, leading, x, x_stride, 1, y, y_stride);
    else
        cblas_dgemv(order, CblasNoTrans, rows, cols, 1, matrix, leading, x, x_stride, 1, y, y_stride);
}

static void blas_product(const nde_matmul_plan *plan, const nde_panel *c, const nde_panel *a, const nde_panel *b, int m,
                         int n, int k)
{
    nde_dtype dtype = plan->call->out.dtype;
    int lda = plan->leading[NDE_LEFT], ldb = plan->leading[NDE_RIGHT], ldc = plan->leading[NDE_OUT];
    bool turn_a = plan->by_columns[NDE_LEFT], turn_b = plan->by_columns[NDE_RIGHT];
    if (m == 1 || n == 1) {
        /* Given a beta of 0, some versions of gemv multiply by it, which keeps an old NaN. */
        nde_scalar zero = {0};
        plan->cpu->loops->moves->copy[nde_itemsize(dtype)](c, &(nde_panel){(char *)&zero, 0, 0}, m, n);
    }
    enum CBLAS_TRANSPOSE op_a = turn_a ? CblasTrans : CblasNoTrans, op_b = turn_b ? CblasTrans : CblasNoTrans;

    if (n == 1)
        blas_vector_product(dtype, turn_a, m, k, a->data, lda, b->data, turn_b ? 1 : ldb, c->data, ldc);
    else if (m == 1)
        blas_vector_product(dtype, !turn_b, n, k, b->data, ldb, a->data, turn_a ? lda : 1, c->data, 1);
    else if (dtype == NDE_FLOAT32)
        cblas_sgemm(CblasRowMajor, op_a, op_b, m, n, k, 1, (float *)a->data, lda, (float *)b->data, ldb, 0,
                    (float *)c->data, ldc);
    else
        cblas_dgemm(CblasRowMajor, op_a, op_b, m, n, k, 1, (double *)a->data, lda, (double *)b->data, ldb, 0,
                    (double *)c->data, ldc);
}

static nde_panel turned(const nde_panel *panel)
{
    return (nde_panel){panel->data, panel->col_stride, panel->row_stride};
}

static void dot_products(const nde_matmul_plan *plan, const nde_panel *c, const nde_panel *a, const nde_panel *b,
                         int64_t m, int64_t n, int64_t k)
{
    const nde_product *p = &plan->product;
    nde_product_loop loop = plan->cpu->loops->dots->of[plan->call->out.dtype];
    if (p->m.extent <= p->n.extent) {
        loop(c, a, b, m, n, k, (nde_space){0});
    } else {
        const nde_panel out = turned(c), few = turned(b), many = turned(a);
        loop(&out, &few, &many, n, m, k, (nde_space){0});
    }
}

/* Without `room`, blocks are only narrower. The stack is used apart from BLAS, which needs much of it. */
__attribute__((noinline)) static void own_product(const nde_matmul_plan *plan, const nde_panel *c, const nde_panel *a,
                                                  const nde_panel *b, int64_t m, int64_t n, int64_t k, char *room)
{
    _Alignas(NDE_CACHE_LINE) char least[NDE_LEAST_PRODUCT_SPACE];
    const nde_space space = room ? (nde_space){room, plan->space_bytes} : (nde_space){least, sizeof least};
    plan->cpu->loops->products->of[plan->call->out.dtype](c, a, b, m, n, k, space);
}

static void run_panels(void *context, int64_t first, int64_t end)
{
    const nde_matmul_plan *plan = context;
    const nde_product *p = &plan->product;
    const nde_call *call = plan->call;
    const int64_t itemsize = nde_itemsize(call->out.dtype);
    const int32_t ndim = p->batch.ndim;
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
        nde_panel a = {nde_view_data(&call->operands[0]) + at.offsets[NDE_LEFT] * itemsize, p->m.strides[NDE_LEFT],
                       p->k.strides[NDE_LEFT]};
        nde_panel b = {nde_view_data(&call->operands[1]) + at.offsets[NDE_RIGHT] * itemsize, p->k.strides[NDE_RIGHT],
                       p->n.strides[NDE_RIGHT]};
        if (plan->method == NDE_BY_DOTS) {
            dot_products(plan, &c, &a, &b, m, n, k);
        } else if (plan->method == NDE_BY_BLAS && nde_blas_enter()) {
            blas_product(plan, &c, &a, &b, (int)m, (int)n, (int)k);
            nde_blas_leave();
        } else {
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
    plan->cpu->loops->products->tiny[call->out.dtype == NDE_FLOAT64](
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
        plan->cpu->loops->picks->combine_row[add](nde_view_data(out), plan->out + part * bytes, results);
}

nde_status nde_cpu_matmul(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    nde_matmul_plan plan;
    nde_plan_matmul(&plan, (nde_cpu *)backend, call);
    nde_cpu_share(plan.cpu, nde_layout_size(&plan.product.batch), plan.panel_cost,
                  plan.method == NDE_AS_TINY ? run_tiny : run_panels, &plan);
    if (plan.partials.data)
        add_partials(&plan, nde_pieces(plan.product.k.extent, plan.block_depth));
    nde_cpu_give_room(plan.cpu, &plan.partials);
    return NDE_OK;
}
