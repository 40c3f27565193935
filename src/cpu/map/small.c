/* One step, straight through its loop. */
#include "cpu/map/small.h"
#include "cpu/map/loops.h"
#include "cpu/runtime/cpu.h"
#include "cpu/simd/tiles.h"

enum { CONSTANT_TILE = 128 };

/* Fewer elements than the loop has lanes. */
static void run_short(nde_step_loop loop, const nde_single_step *step, const char *constants, int64_t size)
{
    _Alignas(NDE_CACHE_LINE) char padded[2][NDE_LANES * sizeof(nde_scalar)], out[NDE_LANES * sizeof(nde_scalar)];
    const char *in[2] = {constants, constants};
    for (int32_t i = 0; i < step->n_inputs; i++) {
        if (step->inputs[i]) {
            nde_pad_lanes(padded[i], size);
            in[i] = memcpy(padded[i], step->inputs[i], (size_t)(step->count * size));
        }
    }
    loop(out, in[0], in[1], NULL, NDE_LANES);
    memcpy(step->out, out, (size_t)(step->count * nde_itemsize(step->out_dtype)));
}

void nde_cpu_run_step(const nde_backend *backend, const nde_single_step *step)
{
    const nde_step_loop loop =
        NDE_LOOPS(((const nde_cpu *)backend)->loops, nde_step_loops)->arithmetic[step->kind][step->dtype];
    const int64_t size = nde_itemsize(step->dtype), out_size = nde_itemsize(step->out_dtype), count = step->count;
    const char *a = step->inputs[0], *b = step->inputs[step->n_inputs - 1];
    _Alignas(NDE_CACHE_LINE) char constants[CONSTANT_TILE * sizeof(nde_scalar)];
    int64_t tile = count;
    if (!a || !b) {
        tile = nde_lesser(CONSTANT_TILE, nde_whole_lanes(count));
        nde_spread_constant(constants, step->constant, size, tile);
    }
    if (count < NDE_LANES) {
        run_short(loop, step, constants, size);
        return;
    }
    /* The last lanes move back to overlap those before. */
    for (int64_t next = 0, lanes; next < count; next += lanes) {
        int64_t at = nde_lesser(next, count - NDE_LANES);
        lanes = nde_lesser(tile, (count - at) & -(int64_t)NDE_LANES);
        loop(step->out + at * out_size, a ? a + at * size : constants, b ? b + at * size : constants, NULL, lanes);
    }
}
