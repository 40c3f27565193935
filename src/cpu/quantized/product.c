/* The 8-bit product. A thread gathers a block of rows, which makes them unsigned and pads them, and passes the strips
 * of weights over it. Beside the arithmetic that copy costs little, and it makes a convolution the same as a matmul. */
#include "cpu/gemm/curves.h"
#include "cpu/quantized/loops.h"
#include "cpu/runtime/cpu.h"

enum { MOST_SHARES = 32 };

/* An item is a block of rows and a few strips. Each thread has a run of items, so that it gathers few blocks and reads
 * the weights in order. When that is done it helps with the others'. */
typedef struct shared_product {
    nde_cpu *cpu;
    nde_level_plan plan;
    int64_t block_rows, item_cols, down, across, n_items, n_shares;
    atomic_bool lacked_room;
    struct {
        _Alignas(NDE_CACHE_LINE) _Atomic int64_t taken;
    } shares[MOST_SHARES];
} shared_product;

static void run_item(const shared_product *p, nde_patches *patches, int64_t item)
{
    const int64_t *shape = p->plan.call->shape, block = item / p->across;
    const int64_t group = block / p->down, first = block % p->down * p->block_rows;
    if (group != patches->group || first != patches->first) {
        patches->group = group;
        patches->first = first;
        patches->count = nde_lesser(p->block_rows, shape[1] - first);
        NDE_LOOPS(p->cpu->loops, nde_level_loops)->gather(&p->plan, patches);
    }
    const int64_t first_col = item % p->across * p->item_cols, end_col = nde_lesser(first_col + p->item_cols, shape[2]);
    for (int64_t col = first_col; col < end_col; col += NDE_LEVEL_COLS)
        NDE_LOOPS(p->cpu->loops, nde_level_product_loops)->multiply(&p->plan, patches, col);
    const nde_view *out = &p->plan.call->out;
    if (p->plan.given->curve)
        nde_curve_loop_of(p->cpu, p->plan.given->curve)((float *)nde_view_data(out) + group * out->strides[0] +
                                                            first * out->strides[1] + first_col,
                                                        patches->count, end_col - first_col, out->strides[1]);
}

static void run_shares(void *context, int64_t own)
{
    shared_product *p = context;
    const int64_t row_bytes = p->block_rows * p->plan.patch_bytes,
                  widened = p->plan.given->is_depthwise ? p->plan.depth * NDE_LEVEL_COLS : 0;
    nde_room room;
    if (!nde_cpu_take_room(p->cpu, &room, row_bytes + (widened + p->block_rows) * (int64_t)sizeof(int32_t))) {
        p->lacked_room = true;
        return;
    }
    nde_patches patches = {.group = -1, .rows = (uint8_t *)room.data, .widened = (int32_t *)(room.data + row_bytes)};
    patches.sums = (uint32_t *)patches.widened + widened;
    const int64_t each = nde_pieces(p->n_items, p->n_shares);
    for (int64_t i = 0; i < p->n_shares; i++) {
        const int64_t share = (own + i) % p->n_shares, count = nde_lesser(each, p->n_items - share * each);
        for (int64_t next;
             (next = atomic_fetch_add_explicit(&p->shares[share].taken, 1, memory_order_relaxed)) < count;)
            run_item(p, &patches, share * each + next);
    }
    nde_cpu_give_room(p->cpu, &room);
}

static bool has_weight_zeros(const nde_call *call)
{
    const nde_view *view = &call->operands[NDE_Q_W_ZERO];
    const uint8_t *zeros = (const uint8_t *)nde_view_data(view);
    const int64_t count = (call->shape[0] - 1) * view->strides[0] + (call->shape[2] - 1) * view->strides[2] + 1;
    return zeros[0] != nde_weight_flip_of(view->dtype) || memcmp(zeros, zeros + 1, (size_t)count - 1) != 0;
}

static nde_level_plan plan_of(const nde_call *call)
{
    const nde_level_product *given = NDE_PARAMETERS(call, nde_level_product);
    const nde_view *x = &call->operands[NDE_Q_X];
    const int64_t taps = NDE_WINDOW_PRODUCT(&given->window, kernel), channels = call->shape[3];
    const int64_t pixels =
        call->shape[1] / NDE_WINDOW_PRODUCT(&given->window, out) * NDE_WINDOW_PRODUCT(&given->window, in);
    nde_level_plan plan = {call,
                           given,
                           .bias = call->n_operands % 2 ? &call->operands[call->n_operands - 1] : NULL,
                           .x = (const uint8_t *)nde_view_data(x),
                           .x_flip = nde_flip_of(x->dtype),
                           .needs_row_sums = !given->is_depthwise && has_weight_zeros(call),
                           .depth = given->is_depthwise ? taps : taps * channels,
                           .patch_bytes = nde_round_up(taps * channels + NDE_PATCH_SLACK, NDE_PATCH_SLACK)};
    plan.x_end = plan.x + (call->shape[0] - 1) * x->strides[0] + (pixels - 1) * x->strides[1] + channels;
    plan.x_zero = *(const uint8_t *)nde_view_data(&call->operands[NDE_Q_X_ZERO]) ^ plan.x_flip;
    return plan;
}

nde_status nde_cpu_level_product(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    /* A block stays in the second-level cache. A depthwise one is read once, so it is smaller. */
    enum { DEPTHWISE_BYTES = 64 << 10, BLOCK_BYTES = 240 << 10, MOST_ROWS = 96, ITEM_PRODUCTS = 1 << 17 };
    (void)work;
    shared_product p = {(nde_cpu *)backend, plan_of(call), .n_shares = 1};
    p.plan.wide_band = p.cpu->has_byte_dots ? nde_wide_level_band : NULL;
    const int64_t rows = call->shape[1], cols = call->shape[2];
    const int64_t fit = (p.plan.given->is_depthwise ? DEPTHWISE_BYTES : BLOCK_BYTES) / p.plan.patch_bytes;
    p.down = 1 + (rows - 1) / nde_clamp(fit, NDE_LEVEL_TILE_ROWS, MOST_ROWS);
    p.block_rows = nde_round_up(nde_pieces(rows, p.down), NDE_LEVEL_TILE_ROWS);
    p.down = nde_pieces(rows, p.block_rows);
    /* Whole cache lines of the result, so that threads share none. */
    p.item_cols = nde_round_up(nde_pieces(ITEM_PRODUCTS, p.block_rows * p.plan.depth),
                               NDE_CACHE_LINE / nde_itemsize(call->out.dtype));
    p.across = nde_pieces(cols, p.item_cols);
    p.n_items = call->shape[0] * p.down * p.across;
    if (nde_cpu_is_worth_sharing(p.cpu, nde_saturating_product(nde_call_cost(call), 4)))
        p.n_shares = nde_lesser(nde_lesser(p.cpu->threads, MOST_SHARES), p.n_items);
    nde_cpu_each(p.cpu, p.n_shares > 1 ? nde_lesser(p.cpu->threads, p.n_items) : 1, run_shares, &p);
    return p.lacked_room ? nde_cpu_lacked_room(error) : NDE_OK;
}

/* ---- Packing ---- */

typedef struct packing {
    const nde_level_product_loops *loops;
    const nde_call *call;
} packing;

static void pack_strips(void *context, int64_t first, int64_t end)
{
    const packing *p = context;
    const nde_view *w = &p->call->operands[0];
    const int64_t depth = p->call->shape[1], cols = p->call->shape[2], across = 1 + (cols - 1) / NDE_LEVEL_COLS;
    for (int64_t strip = first; strip < end; strip++) {
        const int64_t col = strip % across * NDE_LEVEL_COLS;
        const nde_panel from = {nde_view_data(w) + strip / across * w->strides[0] + col * w->strides[2], w->strides[1],
                                w->strides[2]};
        p->loops->pack(nde_view_data(&p->call->out) + strip * nde_level_strip_bytes(depth), &from, depth,
                       nde_lesser(NDE_LEVEL_COLS, cols - col), nde_weight_flip_of(w->dtype));
    }
}

nde_status nde_cpu_pack_levels(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work, (void)error;
    const nde_cpu *cpu = (nde_cpu *)backend;
    nde_cpu_share(cpu, call->shape[0] * nde_pieces(call->shape[2], NDE_LEVEL_COLS), call->shape[1] * NDE_LEVEL_COLS,
                  pack_strips, &(packing){NDE_LOOPS(cpu->loops, nde_level_product_loops), call});
    return NDE_OK;
}
