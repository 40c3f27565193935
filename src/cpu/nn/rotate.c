/* The rotate primitive. */
#include "cpu/nn/rotate.h"
#include "backend/primitives/rotate.h"
#include "cpu/runtime/cpu.h"

enum { OPERANDS = 3 };

typedef struct rotate_plan {
    const nde_call *call;
    nde_rotate_loop loop;
} rotate_plan;

static void rotate_rows(void *context, int64_t first, int64_t end)
{
    const rotate_plan *plan = context;
    const nde_call *call = plan->call;
    const int32_t last = call->ndim - 1;
    const int64_t pairs = NDE_PARAMETERS(call, nde_rotating)->pairs, size = nde_itemsize(call->out.dtype);
    const int64_t row_bytes = call->shape[last] * size, turned_bytes = 2 * pairs * size;
    int64_t index[NDE_MAX_CALL_NDIM] = {0};
    const char *rows[OPERANDS];
    for (int i = 0; i < OPERANDS; i++)
        rows[i] = nde_view_data(&call->operands[i]);
    for (int64_t axis = last - 1, rest = first; axis >= 0 && rest > 0; rest /= call->shape[axis--]) {
        index[axis] = rest % call->shape[axis];
        for (int i = 0; i < OPERANDS; i++)
            rows[i] += index[axis] * call->operands[i].strides[axis] * size;
    }
    char *out = (char *)nde_view_data(&call->out) + first * row_bytes;
    for (int64_t row = first; row < end; row++, out += row_bytes) {
        plan->loop(out, rows[0], rows[1], rows[2], pairs);
        if (turned_bytes < row_bytes)
            memcpy(out + turned_bytes, rows[0] + turned_bytes, (size_t)(row_bytes - turned_bytes));
        for (int32_t axis = last - 1; axis >= 0; axis--) {
            const int64_t move = index[axis] + 1 < call->shape[axis] ? 1 : -index[axis];
            index[axis] += move;
            for (int i = 0; i < OPERANDS; i++)
                rows[i] += move * call->operands[i].strides[axis] * size;
            if (move == 1)
                break;
        }
    }
}

nde_status nde_cpu_rotate(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    const nde_cpu *cpu = (nde_cpu *)backend;
    const nde_rotate_loops *loops = NDE_LOOPS(cpu->loops, nde_rotate_loops);
    const bool interleaved = NDE_PARAMETERS(call, nde_rotating)->interleaved;
    rotate_plan plan = {call, (interleaved ? loops->interleaved : loops->halves)[call->out.dtype == NDE_FLOAT64]};
    const int64_t depth = call->shape[call->ndim - 1];
    nde_cpu_share(cpu, nde_call_size(call) / depth, depth * call->primitive->element_cost, rotate_rows, &plan);
    return NDE_OK;
}
