/* The scan primitive.
 *
 * A long line of sums is cut into blocks: an element's result is its running total in its block, added to the
 * total of the blocks before. Products and columns are taken strictly in order. */
#include "cpu/reduce/loops.h"
#include "cpu/runtime/traffic.h"

enum { BLOCK = 16384, COST = 2 };

/* What the thread of a block has told the others so far. */
typedef struct block_news {
    _Atomic int stage;
    nde_scalar total, through;
} block_news;

enum { NO_NEWS, HAS_TOTAL, HAS_THROUGH };

typedef struct scan_plan {
    nde_cpu *cpu;
    const nde_scanner *scanner;
    const char *x;
    char *out;
    int64_t itemsize, out_itemsize, length, cols, strip, n_strips;
    int64_t next_bytes; /* to what a thread will probably read next, if the work is too large for the cache */
    bool is_float;
    nde_scalar identity;
    block_news *news;
    atomic_bool lacked_memory;
} scan_plan;

static nde_scalar add(const scan_plan *plan, nde_scalar a, nde_scalar b)
{
    return plan->is_float ? (nde_scalar){.float64 = a.float64 + b.float64} : (nde_scalar){.bits = a.bits + b.bits};
}

static nde_scalar scan_from(const scan_plan *plan, int64_t at, int64_t rows, int64_t count, nde_scalar base)
{
    return plan->scanner->line(plan->out + at * plan->out_itemsize, plan->x + at * plan->itemsize, rows, count, base,
                               plan->next_bytes);
}

static void scan_in_blocks(const scan_plan *plan, int64_t line)
{
    nde_scalar base = plan->identity;
    for (int64_t at = 0; at < plan->length; at += BLOCK)
        base =
            add(plan, base, scan_from(plan, line * plan->length + at, 1, nde_lesser(BLOCK, plan->length - at), base));
}

static void scan_lines(void *context, int64_t first, int64_t end)
{
    const scan_plan *plan = context;
    if (plan->length <= BLOCK || !plan->scanner->total)
        scan_from(plan, first * plan->length, end - first, plan->length, plan->identity);
    else
        for (int64_t line = first; line < end; line++)
            scan_in_blocks(plan, line);
    if (plan->next_bytes)
        plan->cpu->loops->moves->fence();
}

static nde_scalar total_of(const scan_plan *plan, int64_t block)
{
    return plan->scanner->total(plan->x + block * BLOCK * plan->itemsize,
                                nde_lesser(BLOCK, plan->length - block * BLOCK));
}

/* Memory is read once, and no thread waits: a total that is not known yet is computed again, to the same bits. */
static void scan_block(void *context, int64_t block)
{
    const scan_plan *plan = context;
    block_news *news = plan->news;
    news[block].total = total_of(plan, block);
    atomic_store_explicit(&news[block].stage, HAS_TOTAL, memory_order_release);

    int64_t next = block;
    while (next > 0 && atomic_load(&news[next - 1].stage) != HAS_THROUGH)
        next--;
    nde_scalar base = next ? news[next - 1].through : plan->identity;
    for (; next < block; next++)
        base = add(plan, base, atomic_load(&news[next].stage) == NO_NEWS ? total_of(plan, next) : news[next].total);
    news[block].through = add(plan, base, news[block].total);
    atomic_store_explicit(&news[block].stage, HAS_THROUGH, memory_order_release);
    scan_from(plan, block * BLOCK, 1, nde_lesser(BLOCK, plan->length - block * BLOCK), base);
    if (plan->next_bytes)
        plan->cpu->loops->moves->fence();
}

static void scan_lines_together(scan_plan *plan, int64_t lines)
{
    const int64_t n_blocks = nde_pieces(plan->length, BLOCK);
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room, n_blocks * (int64_t)sizeof(block_news))) {
        plan->lacked_memory = true;
        return;
    }
    plan->news = (block_news *)room.data;
    plan->next_bytes = plan->next_bytes ? plan->cpu->threads * BLOCK * plan->itemsize : 0;
    for (int64_t line = 0; line < lines; line++) {
        for (int64_t block = 0; block < n_blocks; block++)
            atomic_init(&plan->news[block].stage, NO_NEWS);
        nde_cpu_each_in_order(plan->cpu, n_blocks, scan_block, plan);
        plan->x += plan->length * plan->itemsize;
        plan->out += plan->length * plan->out_itemsize;
    }
    nde_cpu_give_room(plan->cpu, &room);
}

static void scan_strips(void *context, int64_t first, int64_t end)
{
    scan_plan *plan = context;
    const int64_t n_strips = plan->n_strips;
    void *totals = nde_cpu_take_scratch(plan->cpu);
    if (!totals)
        plan->lacked_memory = true;
    for (int64_t i = first; i < end && totals; i++) {
        int64_t col = i % n_strips * plan->strip, at = i / n_strips * plan->length * plan->cols + col;
        plan->scanner->columns(plan->out + at * plan->out_itemsize, plan->x + at * plan->itemsize, plan->length,
                               nde_lesser(plan->strip, plan->cols - col), plan->cols, totals);
    }
    nde_cpu_give_scratch(plan->cpu, totals);
}

nde_status nde_cpu_scan(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    enum { LEAST_STRIP = 128, MOST_STRIP = 2048, LEAST_SHARED_BLOCKS = 8 };
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    const nde_dtype dtype = call->operands[0].dtype;
    const int64_t outer = call->shape[0];
    const bool sums = nde_scanning_of(call)->kind == NDE_SUM;
    scan_plan plan = {
        .cpu = cpu,
        .scanner = &NDE_LOOPS(cpu->loops, nde_scan_loops)->of[nde_scanning_of(call)->kind][dtype],
        .x = nde_view_data(&call->operands[0]),
        .out = nde_view_data(&call->out),
        .itemsize = nde_itemsize(dtype),
        .out_itemsize = nde_itemsize(call->out.dtype),
        .length = call->shape[1],
        .cols = call->shape[2],
        .is_float = nde_is_float(dtype),
        .identity = nde_is_float(dtype) ? (nde_scalar){.float64 = sums ? -0.0 : 1} : (nde_scalar){.bits = !sums},
    };
    const int64_t size = nde_call_size(call);
    if (plan.length * plan.itemsize >= NDE_LEAST_STREAMED &&
        nde_should_stream(cpu, call->out.buffer, size * plan.out_itemsize, size * plan.itemsize))
        plan.next_bytes = NDE_FETCH_AHEAD;
    if (plan.cols > 1) {
        int64_t n_strips = nde_larger(1 + (plan.cols - 1) / MOST_STRIP, outer < cpu->threads ? cpu->threads : 1);
        plan.strip = nde_larger(nde_round_up(nde_pieces(plan.cols, n_strips), NDE_LANES), LEAST_STRIP);
        plan.n_strips = nde_pieces(plan.cols, plan.strip);
        nde_cpu_share(cpu, outer * plan.n_strips, plan.length * nde_lesser(plan.strip, plan.cols) * COST, scan_strips,
                      &plan);
    } else if (sums && outer < cpu->threads && plan.length >= LEAST_SHARED_BLOCKS * BLOCK) {
        scan_lines_together(&plan, outer);
    } else {
        nde_cpu_share(cpu, outer, plan.length * COST, scan_lines, &plan);
    }
    return plan.lacked_memory ? nde_cpu_lacked_room(error) : NDE_OK;
}
