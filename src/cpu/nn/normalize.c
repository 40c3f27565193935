/* The normalize primitive. A row's length alone decides how it is computed.
 *
 * Where the result of NDE_LOG_SOFTMAX is one column, broadcast along the rows, it gets what each would have taken off:
 * its logsumexp. */
#include "cpu/nn/loops.h"
#include "cpu/runtime/cpu.h"

#include <math.h>
#include <string.h>

enum { SHORT_ROW = 24, GROUP_BYTES = 4096, COST = 4 };

typedef struct normalize_plan {
    nde_cpu *cpu;
    const nde_normalizer *normalizer;
    nde_norm norm;
    char *x, *out;
    int64_t itemsize;
    atomic_bool lacked_room;
} normalize_plan;

static double item_at(const char *items, int64_t i, int64_t itemsize)
{
    return itemsize == 4 ? ((const float *)items)[i] : ((const double *)items)[i];
}

/* A NaN among them comes from a row whose largest element is infinite or NaN, and that element is the result. */
static void store_shifts(const normalize_plan *plan, const char *shifts, int64_t first, int64_t rows)
{
    const int64_t n = plan->norm.n, size = plan->itemsize;
    memcpy(plan->out + first * size, shifts, (size_t)(rows * size));
    for (int64_t row = first; row < first + rows; row++) {
        if (!isnan(item_at(shifts, row - first, size)))
            continue;
        int64_t at = row * n;
        for (int64_t i = at; i < (row + 1) * n && !isnan(item_at(plan->x, at, size)); i++)
            at = item_at(plan->x, i, size) <= item_at(plan->x, at, size) ? at : i;
        memcpy(plan->out + row * size, plan->x + at * size, (size_t)size);
    }
}

static void run_long_rows(void *context, int64_t first, int64_t end)
{
    normalize_plan *plan = context;
    const int64_t row_bytes = plan->norm.n * plan->itemsize, at_once = nde_clamp(GROUP_BYTES / row_bytes, 1, NDE_LANES);
    nde_room room = {0};
    if (plan->norm.gives_shift && !nde_cpu_take_room(plan->cpu, &room, at_once * row_bytes)) {
        plan->lacked_room = true;
        return;
    }
    for (int64_t row = first; row < end; row += at_once) {
        const int64_t rows = nde_lesser(at_once, end - row);
        plan->normalizer->rows(&plan->norm, room.data ? room.data : plan->out + row * row_bytes,
                               plan->x + row * row_bytes, rows);
        if (room.data)
            store_shifts(plan, room.data, row, rows);
    }
    nde_cpu_give_room(plan->cpu, &room);
}

static void run_short_rows(void *context, int64_t first, int64_t end)
{
    const normalize_plan *plan = context;
    const int64_t n = plan->norm.n, row_bytes = n * plan->itemsize;
    const nde_copy_loop copy = plan->cpu->loops->moves->copy[plan->itemsize];
    _Alignas(NDE_CACHE_LINE) char tile[SHORT_ROW * NDE_TURNED_ROWS * sizeof(double)];
    for (int64_t row = first; row < end; row += NDE_TURNED_ROWS) {
        int64_t rows = nde_lesser(NDE_TURNED_ROWS, end - row);
        if (rows < NDE_TURNED_ROWS)
            memset(tile, 0, (size_t)(row_bytes * NDE_TURNED_ROWS));
        copy(&(nde_panel){tile, NDE_TURNED_ROWS, 1}, &(nde_panel){plan->x + row * row_bytes, 1, n}, n, rows);
        plan->normalizer->turned(&plan->norm, tile);
        if (plan->norm.gives_shift)
            store_shifts(plan, tile, row, rows);
        else
            copy(&(nde_panel){plan->out + row * row_bytes, n, 1}, &(nde_panel){tile, 1, NDE_TURNED_ROWS}, rows, n);
    }
}

nde_status nde_cpu_normalize(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    const nde_normalization kind = nde_normalizing_of(call)->kind;
    const nde_norm_loops *loops = NDE_LOOPS(cpu->loops, nde_norm_loops);
    const nde_normalizer *of_kind = kind == NDE_LAYER_NORM ? loops->layer_norm
                                    : kind == NDE_RMS_NORM ? loops->rms_norm
                                                           : loops->softmax;
    const int64_t n = call->shape[1];
    normalize_plan plan = {
        .cpu = cpu,
        .normalizer = &of_kind[call->out.dtype == NDE_FLOAT64],
        .norm = {kind, n, nde_normalizing_of(call)->epsilon,
                 call->n_operands > 1 ? nde_view_data(&call->operands[1]) : NULL,
                 call->n_operands > 2 ? nde_view_data(&call->operands[2]) : NULL, n > 1 && call->out.strides[1] == 0},
        .x = nde_view_data(&call->operands[0]),
        .out = nde_view_data(&call->out),
        .itemsize = nde_itemsize(call->out.dtype),
    };
    nde_cpu_share(cpu, call->shape[0], n * COST, n < SHORT_ROW ? run_short_rows : run_long_rows, &plan);
    return plan.lacked_room ? nde_cpu_lacked_room(error) : NDE_OK;
}
