/* The quantize primitive. */
#include "cpu/quantized/loops.h"
#include "cpu/runtime/cpu.h"

#include <math.h>

/* Threads take whole pieces, and so whole cache lines of the result. */
enum { PIECE = 256 };

typedef struct quantizing {
    const nde_level_loops *loops;
    const float *x;
    uint8_t *out;
    int64_t count;
    _Atomic int64_t lowest[2]; /* minus the bits of the range's two magnitudes, which order as the floats do */
    float scale;
    uint8_t zero, flip;
} quantizing;

static void find_range(void *context, int64_t first, int64_t end)
{
    quantizing *q = context;
    float range[2] = {0, 0};
    q->loops->widen_range(range, q->x + first * PIECE, nde_lesser(end * PIECE, q->count) - first * PIECE);
    for (int i = 0; i < 2; i++)
        nde_lower_atomically(&q->lowest[i], -(int64_t)((nde_scalar){.float32 = fabsf(range[i])}).uint32);
}

static void quantize_pieces(void *context, int64_t first, int64_t end)
{
    const quantizing *q = context;
    q->loops->quantize(q->out + first * PIECE, q->x + first * PIECE, nde_lesser(end * PIECE, q->count) - first * PIECE,
                       q->scale, q->zero, q->flip);
}

static void choose_scale(quantizing *q)
{
    const float below = ((nde_scalar){.uint32 = (uint32_t)-q->lowest[0]}).float32,
                above = ((nde_scalar){.uint32 = (uint32_t)-q->lowest[1]}).float32;
    q->scale = below + above == 0 ? 1 : (below + above) / 255;
    const float zero = below / q->scale;
    q->zero = zero > 0 ? (uint8_t)nearbyintf(zero < 255 ? zero : 255) : 0;
}

nde_status nde_cpu_quantize(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work, (void)error;
    const nde_cpu *cpu = (nde_cpu *)backend;
    quantizing q = {NDE_LOOPS(cpu->loops, nde_level_loops), (const float *)nde_view_data(&call->operands[0]),
                    (uint8_t *)nde_view_data(&call->out), call->shape[0], .flip = nde_flip_of(call->out.dtype)};
    const int64_t pieces = nde_pieces(q.count, PIECE);
    if (call->n_operands == 1) {
        nde_cpu_share(cpu, pieces, PIECE / 2, find_range, &q);
        choose_scale(&q);
        *(float *)call->further[0]->data = q.scale;
        *(uint8_t *)call->further[1]->data = q.zero;
    } else {
        q.scale = *(const float *)nde_view_data(&call->operands[1]);
        q.zero = *(const uint8_t *)nde_view_data(&call->operands[2]) ^ q.flip;
    }
    nde_cpu_share(cpu, pieces, PIECE, quantize_pieces, &q);
    return NDE_OK;
}
