/* The variance primitive. */
#include "cpu/reduce/loops.h"
#include "cpu/runtime/cpu.h"

#include <math.h>

enum { COST = 2 };

typedef struct variance_plan {
    const nde_call *call;
    nde_variance_loop loop;
} variance_plan;

static void run_rows(void *context, int64_t first, int64_t end)
{
    const variance_plan *plan = context;
    const nde_view *x = &plan->call->operands[0];
    const int64_t n = plan->call->shape[1], gap = nde_pieces(end - first, NDE_MOST_WAYS);
    double *out = (double *)nde_view_data(&plan->call->out), squares[NDE_MOST_WAYS];
    for (int64_t row = first; row < first + gap; row++) {
        const void *rows[NDE_MOST_WAYS];
        for (int way = 0; way < NDE_MOST_WAYS; way++)
            rows[way] = nde_view_data(x) + nde_lesser(row + way * gap, end - 1) * n * nde_itemsize(x->dtype);
        plan->loop(squares, rows, n);
        for (int way = 0; way < NDE_MOST_WAYS && row + way * gap < end; way++)
            out[row + way * gap] = isnan(squares[way]) ? NAN : squares[way] / nde_folding_of(plan->call)->divisor;
    }
}

static void run_groups(void *context, int64_t first, int64_t end)
{
    const variance_plan *plan = context;
    run_rows(context, first * NDE_MOST_WAYS, nde_lesser(end * NDE_MOST_WAYS, plan->call->shape[0]));
}

nde_status nde_cpu_variance(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    const nde_cpu *cpu = (const nde_cpu *)backend;
    variance_plan plan = {call, NDE_LOOPS(cpu->loops, nde_variance_loops)->of[call->operands[0].dtype == NDE_FLOAT64]};
    nde_cpu_share(cpu, nde_pieces(call->shape[0], NDE_MOST_WAYS), NDE_MOST_WAYS * call->shape[1] * COST, run_groups,
                  &plan);
    return NDE_OK;
}
