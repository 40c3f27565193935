/* Which kernel a matmul suits, and how it is cut into panels. */
#include "cpu/gemm/matmul.h"

#include "cpu/gemm/host_blas.h"

#include <limits.h>

/* Panels start on multiples of this, which suits the widths of the kernels. */
enum { PANEL_MULTIPLE = 16 };

/* Dot products beat the GEMM while one side has few vectors, which fit the second-level cache, and are long enough to
 * pay for adding up their lanes. */
enum { MOST_FEW = 128, MOST_FEW_BYTES = 512 << 10, DEPTH_FOR_EACH_FEW = 4, LEAST_DEPTH = 32 };

static bool is_tiny(const nde_matmul_plan *plan)
{
    enum { ROWS_FOR_ONE_THREAD = 16384 };
    const nde_product *p = &plan->product;
    const nde_dtype dtype = plan->call->out.dtype;
    return nde_is_float(dtype) && NDE_LOOPS(plan->cpu->loops, nde_product_loops)->tiny[dtype == NDE_FLOAT64] &&
           p->batch.ndim <= 1 && p->k.extent <= NDE_DEEPEST_TINY &&
           p->n.extent * nde_itemsize(dtype) <= NDE_WIDEST_TINY_BYTES &&
           (p->n.extent == 1 || p->n.strides[NDE_RIGHT] == 1) && (p->batch.ndim || p->m.extent <= ROWS_FOR_ONE_THREAD);
}

static bool suits_dots(const nde_product *p, nde_dtype dtype)
{
    int64_t few = nde_lesser(p->m.extent, p->n.extent), k = p->k.extent;
    return nde_is_float(dtype) && p->k.strides[NDE_LEFT] == 1 && p->k.strides[NDE_RIGHT] == 1 && few > 1 &&
           few <= MOST_FEW && k >= nde_larger(LEAST_DEPTH, few * DEPTH_FOR_EACH_FEW) &&
           k <= MOST_FEW_BYTES / (few * nde_itemsize(dtype));
}

static bool suits_host_blas(const nde_matmul_plan *plan)
{
    enum { LEAST_MULTIPLY_ADDS = 64 * 64 * 64 };
    const nde_product *p = &plan->product;
    return plan->cpu->keep_blas_threads && nde_blas_has_threads() &&
           nde_saturating_product(p->m.extent * p->n.extent, p->k.extent) >= LEAST_MULTIPLY_ADDS &&
           nde_larger(p->m.extent, nde_larger(p->n.extent, p->k.extent)) <= INT_MAX;
}

/* The GEMM pads its rows, which does not suit any but the shortest vectors. */
static void choose_method(nde_matmul_plan *plan)
{
    enum { LEAST_AS_VECTOR = 256 };
    const nde_product *p = &plan->product;
    const nde_dtype dtype = plan->call->out.dtype;
    plan->method = suits_dots(p, dtype) ? NDE_BY_DOTS : NDE_BY_KERNEL;
    if (plan->method == NDE_BY_DOTS || !nde_is_float(dtype))
        return;
    if ((p->m.extent == 1 || p->n.extent == 1) &&
        nde_saturating_product(p->m.extent * p->n.extent, p->k.extent) >= LEAST_AS_VECTOR)
        plan->method = NDE_AS_VECTOR;
    if (!suits_host_blas(plan))
        return;
    const int64_t left = nde_product_leading_stride(p, NDE_LEFT, &plan->by_columns[NDE_LEFT]);
    const int64_t right = nde_product_leading_stride(p, NDE_RIGHT, &plan->by_columns[NDE_RIGHT]);
    if (nde_larger(left, right) > INT_MAX)
        return;
    plan->method = NDE_BY_THREADED_BLAS;
    plan->leading[NDE_OUT] = (int)p->n.extent;
    plan->leading[NDE_LEFT] = (int)left;
    plan->leading[NDE_RIGHT] = (int)right;
}

/* The arithmetic, and reading the operands once. */
static int64_t cost_of_product(int64_t m, int64_t n, int64_t k)
{
    return nde_saturating_product(m * n, k) / NDE_PRODUCTS_AN_ELEMENT + (m + n) * k;
}

/* Of the ways to make `panels`, the number of them down the result that leaves the least to pack. */
static int64_t squarest_cut(int64_t m, int64_t n, int64_t panels)
{
    int64_t down = panels;
    for (int64_t tried = 1; tried < panels; tried++)
        if (panels % tried == 0 && m / tried + n / (panels / tried) < m / down + n / (panels / down))
            down = tried;
    return down;
}

/* A panel packs its own copy of the operands, so there are only enough to occupy the threads. But our kernel packs
 * just the right side and dot products nothing, and where more panels cost little, they even out the threads. */
static void choose_panels(nde_matmul_plan *plan)
{
    enum { WIDE = 128, TALL = 256, MOST_A_THREAD = 16, KERNEL_ROWS = 6 };
    const nde_product *p = &plan->product;
    const int64_t m = p->m.extent, n = p->n.extent, batch = nde_layout_size(&p->batch);
    const int64_t threads = plan->method == NDE_BY_THREADED_BLAS ? 1 : plan->cpu->threads;
    const int64_t worthwhile = nde_larger(cost_of_product(m, n, p->k.extent) / (2 * nde_cpu_chunk_cost(plan->cpu)), 1);
    const int64_t least = nde_lesser(batch >= 4 * threads || batch % threads == 0 ? 1 : threads, worthwhile);
    const int64_t most = threads > 1 ? nde_lesser(MOST_A_THREAD * least, worthwhile) : 1;

    int64_t down = plan->method == NDE_BY_KERNEL && n >= least * WIDE / 2 ? 1 : squarest_cut(m, n, least);
    int64_t across = least / down;
    if (plan->method == NDE_BY_DOTS) {
        down = m <= n ? 1 : most;
        across = most / down;
    }
    while (plan->method == NDE_BY_KERNEL && 2 * down * across <= most &&
           n >= 2 * across * WIDE * (p->m.strides[NDE_LEFT] == 1 ? 2 : 1))
        across *= 2;
    while (plan->method == NDE_BY_KERNEL && 2 * down * across <= most && m >= 2 * down * TALL)
        down *= 2;
    plan->block_rows =
        nde_lesser(m, nde_round_up(nde_pieces(m, down), plan->method == NDE_BY_KERNEL ? KERNEL_ROWS : PANEL_MULTIPLE));
    plan->block_cols = nde_lesser(n, nde_round_up(nde_pieces(n, across), PANEL_MULTIPLE));
}

/* A small result gives the threads nothing to divide but its inner axis. Says whether they do. */
static bool divide_depth(nde_matmul_plan *plan)
{
    enum { MOST_RESULTS = 1024, LEAST_BLOCK = 2048 };
    const nde_product *p = &plan->product;
    const int64_t results = p->m.extent * p->n.extent, k = p->k.extent;
    const int64_t worthwhile = cost_of_product(p->m.extent, p->n.extent, k) / (3 * nde_cpu_chunk_cost(plan->cpu));
    const int64_t parts = nde_lesser(nde_lesser(worthwhile, k / LEAST_BLOCK), plan->cpu->threads);
    plan->block_depth = k;
    plan->out = nde_view_data(&plan->call->out);
    if (parts < 2 || results > MOST_RESULTS || p->batch.ndim > 0 || !nde_is_float(plan->call->out.dtype) ||
        plan->method == NDE_BY_THREADED_BLAS ||
        !nde_cpu_take_room(plan->cpu, &plan->partials, parts * results * nde_itemsize(plan->call->out.dtype)))
        return false;
    plan->block_depth = nde_round_up(nde_pieces(k, parts), PANEL_MULTIPLE);
    plan->out = plan->partials.data;
    return true;
}

/* The kernel packs a left side that lies by columns anew for each block of the right. With many of those, it is
 * cheaper to turn it once. */
static void turn_left_side(nde_matmul_plan *plan)
{
    enum { LEAST_COLS_BYTES = 3 << 10, LEAST_SIDE = 128, MOST_BYTES = 64 << 20 };
    nde_product *p = &plan->product;
    const int64_t size = nde_itemsize(plan->call->out.dtype), m = p->m.extent, k = p->k.extent;
    /* An odd number of lines, so that the rows do not compete for cache sets. */
    const int64_t row_bytes = (nde_pieces(k * size, NDE_CACHE_LINE) | 1) * NDE_CACHE_LINE;
    if (plan->method != NDE_BY_KERNEL || p->batch.ndim > 0 || p->m.strides[NDE_LEFT] != 1 ||
        p->n.extent * size < LEAST_COLS_BYTES || nde_lesser(m, k) < LEAST_SIDE || m > MOST_BYTES / row_bytes ||
        !nde_cpu_take_room(plan->cpu, &plan->left_rows, m * row_bytes))
        return;
    plan->left_source = (nde_panel){nde_view_data(&plan->call->operands[0]), 1, p->k.strides[NDE_LEFT]};
    p->m.strides[NDE_LEFT] = row_bytes / size;
    p->k.strides[NDE_LEFT] = 1;
}

void nde_plan_matmul(nde_matmul_plan *plan, nde_cpu *cpu, const nde_call *call)
{
    nde_product *p = &plan->product;
    plan->cpu = cpu;
    plan->call = call;
    plan->partials = plan->left_rows = (nde_room){0};
    nde_product_of_call(p, call);
    if (is_tiny(plan)) {
        plan->method = NDE_AS_TINY;
        plan->panel_cost = NDE_PRODUCTS_AN_ELEMENT * (p->m.extent + 1) * p->k.extent;
        return;
    }
    choose_method(plan);
    turn_left_side(plan);
    plan->block_rows = p->m.extent;
    plan->block_cols = p->n.extent;
    if (!divide_depth(plan))
        choose_panels(plan);
    plan->space_bytes =
        plan->method == NDE_BY_KERNEL ? nde_gemm_space(call->out.dtype, plan->block_depth, plan->block_cols, 0) : 0;
    plan->panel_cost = cost_of_product(plan->block_rows, plan->block_cols, plan->block_depth);
    nde_layout_append_blocks(&p->batch, &p->k, plan->block_depth);
    p->batch.axes[p->batch.ndim - 1].strides[NDE_OUT] = p->m.extent * p->n.extent;
    nde_layout_append_blocks(&p->batch, &p->m, plan->block_rows);
    nde_layout_append_blocks(&p->batch, &p->n, plan->block_cols);
}
