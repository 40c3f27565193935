/* The sparse matmul primitive. Threads divide the rows and entries together, since rows may be very uneven. */
#include "cpu/runtime/cpu.h"
#include "cpu/sparse/loops.h"

#include <string.h>

typedef struct sparse_plan {
    nde_sparse_product product;
    nde_sparse_loop multiply;
    int64_t rows;
} sparse_plan;

/* The first row that has at least `items` rows and entries before it. */
static int64_t row_after(const sparse_plan *plan, int64_t items)
{
    const int64_t *starts = plan->product.starts;
    int64_t low = 0;
    for (int64_t high = plan->rows; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (starts[middle] - starts[0] + middle < items)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void multiply_rows(void *context, int64_t first, int64_t end)
{
    const sparse_plan *plan = context;
    plan->multiply(&plan->product, row_after(plan, first), row_after(plan, end));
}

nde_status nde_cpu_sparse_matmul(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    enum { COST_OF_AN_ENTRY = 4 };
    (void)work;
    (void)error;
    const nde_cpu *cpu = (const nde_cpu *)backend;
    const int64_t rows = call->shape[0], n = call->shape[1];
    const int64_t *starts = (const int64_t *)nde_view_data(&call->operands[0]);
    if (starts[rows] == starts[0]) {
        memset(nde_view_data(&call->out), 0, (size_t)(rows * n * nde_itemsize(call->out.dtype)));
        return NDE_OK;
    }
    sparse_plan plan = {
        .product = {.starts = starts,
                    .columns = nde_view_data(&call->operands[1]),
                    .values = nde_view_data(&call->operands[2]),
                    .dense = nde_view_data(&call->operands[3]),
                    .out = nde_view_data(&call->out),
                    .n = n,
                    .last_entry = starts[rows] - 1,
                    .wide = call->operands[1].dtype == NDE_INT64},
        .multiply = NDE_LOOPS(cpu->loops, nde_sparse_loops)->of[call->out.dtype],
        .rows = rows,
    };
    nde_cpu_share(cpu, rows + starts[rows] - starts[0], COST_OF_AN_ENTRY + n / 2, multiply_rows, &plan);
    return NDE_OK;
}
