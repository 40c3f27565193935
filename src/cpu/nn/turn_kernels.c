#include "backend/primitives/correlation.h"
#include "cpu/nn/gradient_loops.h"

/* So many input channels are written side by side, each in order, from whole cache lines. */
enum { AT_ONCE = 16 };

typedef struct turning {
    const nde_gradient_loops *loops;
    const nde_call *call;
} turning;

static void turn_bands(void *context, int64_t first, int64_t end)
{
    const turning *t = context;
    const int64_t out = t->call->shape[1], in = t->call->shape[2], taps = t->call->shape[3];
    const int64_t bands = nde_pieces(in, AT_ONCE);
    for (int64_t band = first; band < end; band++) {
        const int64_t start = band / bands * out * in * taps, channel = band % bands * AT_ONCE,
                      count = nde_lesser(AT_ONCE, in - channel);
        const float *from = (const float *)nde_view_data(&t->call->operands[0]) + start + channel * taps;
        float *to = (float *)nde_view_data(&t->call->out) + start + channel * out * taps;
        if (taps == 1)
            t->loops->turn(to, out, from, in, out, count, false);
        else
            t->loops->reverse_kernels(to, from, out, in, count, taps);
    }
}

nde_status nde_cpu_turn_kernels(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    const nde_cpu *cpu = (nde_cpu *)backend;
    const int64_t bands = call->shape[0] * nde_pieces(call->shape[2], AT_ONCE);
    nde_cpu_share(cpu, bands, nde_call_cost(call) / bands, turn_bands,
                  &(turning){NDE_LOOPS(cpu->loops, nde_gradient_loops), call});
    return NDE_OK;
}
