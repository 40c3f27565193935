/* The join primitive. Rows are put together in the cache, so that each line of the result is written once. */
#include "backend/primitives/join.h"
#include "cpu/runtime/traffic.h"
#include "cpu/simd/tiles.h"

enum { TILE_BYTES = 2 * NDE_LONGEST_JOINED_ROW, FAR_TILE_BYTES = 1024 };

typedef struct join_plan {
    const nde_loops *loops;
    const nde_call *call;
    int64_t itemsize, at_once;
    bool is_far, streams;
} join_plan;

/* Rows of one element, from a few operands, are better interleaved by whole vectors. */
static bool interleave(const join_plan *plan, char *to, int64_t row, int64_t rows)
{
    const nde_call *call = plan->call;
    const char *from[NDE_MAX_OPERANDS];
    if (call->n_operands != call->shape[1] || call->n_operands > NDE_MOST_INTERLEAVED)
        return false;
    for (int i = 0; i < call->n_operands; i++) {
        if (call->operands[i].strides[0] != 1)
            return false;
        from[i] = nde_view_data(&call->operands[i]) + row * plan->itemsize;
    }
    plan->loops->moves->interleave[plan->itemsize](to, from, call->n_operands, rows);
    return true;
}

static void assemble(const join_plan *plan, char *to, int64_t row, int64_t rows)
{
    const nde_call *call = plan->call;
    if (interleave(plan, to, row, rows))
        return;
    for (int i = 0; i < call->n_operands; to += nde_joining_of(call)->widths[i++] * plan->itemsize) {
        const nde_view *view = &call->operands[i];
        const int64_t width = nde_joining_of(call)->widths[i], step = view->strides[0] * plan->itemsize;
        const nde_panel from = {nde_view_data(view) + row * step, view->strides[0], view->strides[1]};
        for (int64_t at = 0; plan->is_far && view->strides[0] <= call->shape[1] && at < rows * step;
             at += NDE_CACHE_LINE)
            nde_fetch(from.data, NDE_FETCH_AHEAD + at);
        plan->loops->moves->copy[plan->itemsize](&(nde_panel){to, call->shape[1], 1}, &from, rows, width);
    }
}

static void run_tiles(void *context, int64_t first, int64_t end)
{
    const join_plan *plan = context;
    const int64_t row_bytes = plan->call->shape[1] * plan->itemsize;
    _Alignas(NDE_CACHE_LINE) char tile[TILE_BYTES];
    for (int64_t row = first * plan->at_once; first < end; first++, row += plan->at_once) {
        const int64_t rows = nde_lesser(plan->at_once, plan->call->shape[0] - row);
        char *out = nde_view_data(&plan->call->out) + row * row_bytes;
        assemble(plan, plan->streams ? tile : out, row, rows);
        if (plan->streams)
            nde_stream_bytes(plan->loops, out, tile, rows * row_bytes);
    }
    if (plan->streams)
        plan->loops->moves->fence();
}

nde_status nde_cpu_join(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    const nde_cpu *cpu = (const nde_cpu *)backend;
    const int64_t itemsize = nde_itemsize(call->out.dtype), row_bytes = call->shape[1] * itemsize;
    const int64_t bytes = call->shape[0] * row_bytes;
    join_plan plan = {cpu->loops,
                      call,
                      itemsize,
                      TILE_BYTES / row_bytes,
                      2 * bytes > cpu->streaming_bytes,
                      nde_should_stream(cpu, call->out.buffer, bytes, bytes)};
    /* If they fit, as many rows as end with a cache line. */
    const int64_t multiple = nde_rows_filling(NDE_CACHE_LINE, row_bytes);
    if (plan.at_once >= multiple)
        plan.at_once =
            plan.is_far ? nde_larger(FAR_TILE_BYTES / row_bytes & -multiple, multiple) : plan.at_once & -multiple;
    nde_cpu_share(cpu, nde_pieces(call->shape[0], plan.at_once), plan.at_once * call->shape[1], run_tiles, &plan);
    return NDE_OK;
}
