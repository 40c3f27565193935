/* The gradient of pooling. A few planes are put side by side, so that any window fills the vectors. */
#include "cpu/nn/gradient_loops.h"

typedef struct pool_plan {
    nde_cpu *cpu;
    const nde_call *call;
    int64_t lanes;
    atomic_bool lacked_room;
} pool_plan;

static void run_sets(void *context, int64_t first, int64_t end)
{
    pool_plan *plan = context;
    const nde_call *call = plan->call;
    const nde_pooling *pooling = NDE_PARAMETERS(call, nde_pooling);
    const nde_gradient_loops *loops = NDE_LOOPS(plan->cpu->loops, nde_gradient_loops);
    const int64_t lanes = plan->lanes, in = NDE_WINDOW_PRODUCT(&pooling->window, in), out = call->shape[1];
    const int64_t bytes = (2 * in + out) * lanes * (int64_t)sizeof(float);
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room, bytes)) {
        plan->lacked_room = true;
        return;
    }
    float *sums = (float *)room.data, *results = sums + in * lanes;
    float *x = pooling->kind == NDE_POOL_MAX ? results + out * lanes : NULL;
    for (int64_t plane = first * lanes; plane < end * lanes; plane += lanes) {
        const int64_t count = nde_lesser(lanes, call->shape[0] - plane);
        memset(sums, 0, count < lanes ? (size_t)bytes : (size_t)(in * lanes) * sizeof *sums);
        loops->turn(results, lanes, (const float *)nde_view_data(&call->operands[0]) + plane * out, out, count, out,
                    false);
        if (x)
            loops->turn(x, lanes, (const float *)nde_view_data(&call->operands[1]) + plane * in, in, count, in, false);
        loops->pool_back(sums, x, results, pooling);
        loops->turn((float *)nde_view_data(&call->out) + plane * in, in, sums, lanes, in, count, false);
    }
    nde_cpu_give_room(plan->cpu, &room);
}

nde_status nde_cpu_pool_back(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    pool_plan plan = {cpu, call, .lanes = NDE_LOOPS(cpu->loops, nde_conv_loops)->lanes};
    const int64_t sets = nde_pieces(call->shape[0], plan.lanes);
    nde_cpu_share(cpu, sets, nde_call_cost(call) / sets, run_sets, &plan);
    return plan.lacked_room ? nde_cpu_lacked_room(error) : NDE_OK;
}
