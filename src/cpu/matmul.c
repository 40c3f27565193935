/* The matmul primitive: panels of the result on our own threads, most by single-threaded calls of OpenBLAS. */
#include "cpu/blas_guard.h"
#include "cpu/internal.h"
#include "kernel/product.h"

#include <cblas.h>
#include <limits.h>

/* In multiply-adds. Below this, OpenBLAS spends longer on locking and packing than on arithmetic.
 * But our own kernel pads its rows, which does not suit a vector, or a small result with a deep inner axis. */
enum { LEAST_FOR_BLAS = 48 * 48 * 48, LEAST_FOR_THIN_BLAS = 256, DEEP = 128 };

/* About this many multiply-adds take as long as one element of a plain add. */
enum { PRODUCTS_AN_ELEMENT = 4 };

/* Panels start on multiples of this, which suits the widths of the kernels. */
enum { PANEL_MULTIPLE = 16 };

/* Dot products beat BLAS while one side has few vectors, which fit the second-level cache, and are long enough to
 * pay for adding up their lanes. They pack nothing, so more panels cost nothing and even out the threads. */
enum { MOST_FEW = 128, MOST_FEW_BYTES = 512 << 10, DEPTH_FOR_EACH_FEW = 4, LEAST_DEPTH = 32, DOT_PANELS_A_THREAD = 4 };

typedef struct matmul_plan {
    const nde_cpu *cpu;
    const nde_call *call;
    nde_product product;
    int64_t block_rows, block_cols;
    int leading[3]; /* by view; all 0 if BLAS is not used */
    bool by_columns[3];
    bool by_dots;
} matmul_plan;

static bool suits_dots(const nde_product *p, nde_dtype dtype)
{
    int64_t few = nde_lesser(p->m.extent, p->n.extent), k = p->k.extent;
    return nde_is_float(dtype) && p->k.strides[NDE_LEFT] == 1 && p->k.strides[NDE_RIGHT] == 1 && few > 1 &&
           few <= MOST_FEW && k >= nde_larger(LEAST_DEPTH, few * DEPTH_FOR_EACH_FEW) &&
           k <= MOST_FEW_BYTES / (few * nde_itemsize(dtype));
}

/* BLAS packs all of a tall left side, which costs more than multiplying it by a few columns. Our kernel reads it where
 * it lies. */
static bool is_tall_and_narrow(const nde_product *p, nde_dtype dtype)
{
    enum { TALL = 64, NARROW_BYTES = 64 };
    return p->m.extent >= TALL && p->n.extent > 1 && p->n.extent <= NARROW_BYTES / nde_itemsize(dtype) &&
           p->k.strides[NDE_LEFT] == 1;
}

static void choose_blas(matmul_plan *plan)
{
    const nde_product *p = &plan->product;
    int64_t left = nde_product_leading_stride(p, NDE_LEFT, &plan->by_columns[NDE_LEFT]);
    int64_t right = nde_product_leading_stride(p, NDE_RIGHT, &plan->by_columns[NDE_RIGHT]);
    int64_t largest =
        nde_larger(nde_larger(left, right), nde_larger(p->m.extent, nde_larger(p->n.extent, p->k.extent)));
    int64_t products = nde_saturating_product(p->m.extent * p->n.extent, p->k.extent);
    bool is_thin = p->n.extent == 1 || p->m.extent == 1 || p->k.extent > DEEP;
    int64_t least = is_thin ? LEAST_FOR_THIN_BLAS : LEAST_FOR_BLAS;
    bool usable = !plan->by_dots && !is_tall_and_narrow(p, plan->call->out.dtype) &&
                  nde_is_float(plan->call->out.dtype) && largest <= INT_MAX && products >= least;
    plan->leading[NDE_OUT] = usable ? (int)p->n.extent : 0;
    plan->leading[NDE_LEFT] = usable ? (int)left : 0;
    plan->leading[NDE_RIGHT] = usable ? (int)right : 0;
    if (usable && !plan->cpu->keep_blas_threads && openblas_get_num_threads() != 1)
        openblas_set_num_threads(1);
}

/* The arithmetic, and reading the operands once. */
static int64_t cost_of_product(int64_t m, int64_t n, int64_t k)
{
    return nde_saturating_product(m * n, k) / PRODUCTS_AN_ELEMENT + (m + n) * k;
}

/* Each panel packs its own copy of the operands, so there are as few as will occupy the threads. */
static void choose_panels(matmul_plan *plan)
{
    const nde_product *p = &plan->product;
    int64_t m = p->m.extent, n = p->n.extent, batch = nde_layout_size(&p->batch);
    int64_t cost = cost_of_product(m, n, p->k.extent);
    int64_t threads = plan->leading[NDE_OUT] && plan->cpu->keep_blas_threads ? 1 : plan->cpu->threads;
    int64_t panels = batch >= 4 * threads || batch % threads == 0 ? 1 : threads;
    if (plan->by_dots && threads > 1)
        panels *= DOT_PANELS_A_THREAD;
    panels = nde_clamp(cost / (2 * nde_cpu_chunk_cost(plan->cpu)), 1, panels);

    int64_t down = plan->by_dots && m <= n ? 1 : panels;
    for (int64_t tried = 1; tried < panels && !plan->by_dots; tried++)
        if (panels % tried == 0 && m / tried + n / (panels / tried) < m / down + n / (panels / down))
            down = tried;
    plan->block_rows = nde_lesser(m, nde_round_up(nde_pieces(m, down), PANEL_MULTIPLE));
    plan->block_cols = nde_lesser(n, nde_round_up(nde_pieces(n, panels / down), PANEL_MULTIPLE));
}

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

static void blas_product(const matmul_plan *plan, const nde_panel *c, const nde_panel *a, const nde_panel *b, int m,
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

static void dot_products(const matmul_plan *plan, const nde_panel *c, const nde_panel *a, const nde_panel *b, int64_t m,
                         int64_t n)
{
    const nde_product *p = &plan->product;
    nde_product_loop loop = plan->cpu->loops->dots->of[plan->call->out.dtype];
    if (p->m.extent <= p->n.extent) {
        loop(c, a, b, m, n, p->k.extent);
    } else {
        const nde_panel out = turned(c), few = turned(b), many = turned(a);
        loop(&out, &few, &many, n, m, p->k.extent);
    }
}

static void run_panels(void *context, int64_t first, int64_t end)
{
    const matmul_plan *plan = context;
    const nde_product *p = &plan->product;
    const nde_call *call = plan->call;
    const int64_t itemsize = nde_itemsize(call->out.dtype);
    const int32_t ndim = p->batch.ndim;
    nde_cursor at;
    nde_cursor_seek(&at, &p->batch, first);
    for (int64_t panel = first; panel < end; panel++, nde_cursor_advance(&at, &p->batch)) {
        int64_t m = nde_lesser(plan->block_rows, p->m.extent - at.index[ndim - 2] * plan->block_rows);
        int64_t n = nde_lesser(plan->block_cols, p->n.extent - at.index[ndim - 1] * plan->block_cols);
        nde_panel c = {nde_view_data(&call->out) + at.offsets[NDE_OUT] * itemsize, p->n.extent, 1};
        nde_panel a = {nde_view_data(&call->operands[0]) + at.offsets[NDE_LEFT] * itemsize, p->m.strides[NDE_LEFT],
                       p->k.strides[NDE_LEFT]};
        nde_panel b = {nde_view_data(&call->operands[1]) + at.offsets[NDE_RIGHT] * itemsize, p->k.strides[NDE_RIGHT],
                       p->n.strides[NDE_RIGHT]};
        if (plan->by_dots) {
            dot_products(plan, &c, &a, &b, m, n);
        } else if (plan->leading[NDE_OUT] && nde_blas_enter()) {
            blas_product(plan, &c, &a, &b, (int)m, (int)n, (int)p->k.extent);
            nde_blas_leave();
        } else {
            plan->cpu->loops->products->of[call->out.dtype](&c, &a, &b, m, n, p->k.extent);
        }
    }
}

nde_status nde_cpu_matmul(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    matmul_plan plan;
    nde_product *p = &plan.product;
    plan.cpu = (const nde_cpu *)backend;
    plan.call = call;
    nde_product_of_call(p, call);
    plan.by_dots = suits_dots(p, call->out.dtype);
    choose_blas(&plan);
    choose_panels(&plan);
    nde_layout_append_blocks(&p->batch, &p->m, plan.block_rows);
    nde_layout_append_blocks(&p->batch, &p->n, plan.block_cols);

    int64_t cost = cost_of_product(plan.block_rows, plan.block_cols, p->k.extent);
    nde_cpu_share(plan.cpu, nde_layout_size(&p->batch), cost, run_panels, &plan);
    return NDE_OK;
}
