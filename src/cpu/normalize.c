/* The normalize primitive. A row's length alone decides how it is computed. */
#include "cpu/internal.h"

#include <string.h>

enum { SHORT_ROW = 24, GROUP_BYTES = 4096, COST = 4 };

typedef struct normalize_plan {
    const nde_loops *loops;
    const nde_normalizer *normalizer;
    nde_norm norm;
    char *x, *out;
    int64_t itemsize;
} normalize_plan;

static void run_long_rows(void *context, int64_t first, int64_t end)
{
    const normalize_plan *plan = context;
    const int64_t row_bytes = plan->norm.n * plan->itemsize, at_once = nde_clamp(GROUP_BYTES / row_bytes, 1, NDE_LANES);
    for (int64_t row = first; row < end; row += at_once)
        plan->normalizer->rows(&plan->norm, plan->out + row * row_bytes, plan->x + row * row_bytes,
                               nde_lesser(at_once, end - row));
}

static void run_short_rows(void *context, int64_t first, int64_t end)
{
    const normalize_plan *plan = context;
    const int64_t n = plan->norm.n, row_bytes = n * plan->itemsize;
    const nde_copy_loop copy = plan->loops->moves->copy[plan->itemsize];
    _Alignas(NDE_CACHE_LINE) char tile[SHORT_ROW * NDE_TURNED_ROWS * sizeof(double)];
    for (int64_t row = first; row < end; row += NDE_TURNED_ROWS) {
        int64_t rows = nde_lesser(NDE_TURNED_ROWS, end - row);
        if (rows < NDE_TURNED_ROWS)
            memset(tile, 0, (size_t)(row_bytes * NDE_TURNED_ROWS));
        copy(&(nde_panel){tile, NDE_TURNED_ROWS, 1}, &(nde_panel){plan->x + row * row_bytes, 1, n}, n, rows);
        plan->normalizer->turned(&plan->norm, tile);
        copy(&(nde_panel){plan->out + row * row_bytes, n, 1}, &(nde_panel){tile, 1, NDE_TURNED_ROWS}, rows, n);
    }
}

nde_status nde_cpu_normalize(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    const nde_cpu *cpu = (const nde_cpu *)backend;
    const bool is_layer = call->normalize.kind == NDE_LAYER_NORM;
    const int64_t n = call->shape[1];
    normalize_plan plan = {
        .loops = cpu->loops,
        .normalizer =
            &(is_layer ? cpu->loops->norms->layer_norm : cpu->loops->norms->softmax)[call->out.dtype == NDE_FLOAT64],
        .norm = {call->normalize.kind, n, call->normalize.epsilon, is_layer ? nde_view_data(&call->operands[1]) : NULL,
                 is_layer ? nde_view_data(&call->operands[2]) : NULL},
        .x = nde_view_data(&call->operands[0]),
        .out = nde_view_data(&call->out),
        .itemsize = nde_itemsize(call->out.dtype),
    };
    nde_cpu_share(cpu, call->shape[0], n * COST, n < SHORT_ROW ? run_short_rows : run_long_rows, &plan);
    return NDE_OK;
}
