/* The pack primitive. */
#include "backend/casts.h"
#include "backend/primitives/linear.h"
#include "cpu/runtime/cpu.h"

#include <math.h>

typedef struct pack_plan {
    const nde_cpu *cpu;
    const nde_call *call;
} pack_plan;

static void turn_strips(void *context, int64_t first, int64_t end)
{
    const pack_plan *plan = context;
    const nde_call *call = plan->call;
    const nde_view *w = &call->operands[0];
    const int64_t size = nde_itemsize(w->dtype), depth = call->shape[1], bytes = depth * NDE_STRIP_ROWS * size;
    for (int64_t strip = first; strip < end; strip++) {
        const int64_t rows = nde_lesser(NDE_STRIP_ROWS, call->shape[0] - strip * NDE_STRIP_ROWS);
        const nde_panel to = {call->out.buffer->data + strip * bytes, NDE_STRIP_ROWS, 1};
        const nde_panel from = {nde_view_data(w) + strip * NDE_STRIP_ROWS * w->strides[0] * size, w->strides[1],
                                w->strides[0]};
        if (rows < NDE_STRIP_ROWS)
            memset(to.data, 0, (size_t)bytes);
        plan->cpu->loops->moves->copy[size](&to, &from, depth, rows);
    }
}

static void read_block(float *block, const nde_view *w, int64_t at, int64_t count)
{
    const char *data = nde_view_data(w);
    for (int64_t i = 0; i < count; i++)
        block[i] = w->dtype == NDE_FLOAT32   ? ((const float *)data)[at + i]
                   : w->dtype == NDE_FLOAT16 ? nde_widen_float16(((const uint16_t *)data)[at + i])
                                             : nde_f32_of_bits((uint32_t)((const uint16_t *)data)[at + i] << 16);
}

/* Returns the scale. The words lie a strip's width apart. */
static uint16_t quantize(uint32_t *words, const float *block, int bits)
{
    const float middle = (float)(1 << (bits - 1)), rounder = 0x1.8p23F;
    float low = 0, high = 0, spoilt = 0;
    for (int i = 0; i < NDE_BLOCK_WEIGHTS; i++) {
        low = block[i] < low ? block[i] : low;
        high = block[i] > high ? block[i] : high;
        spoilt += block[i] * 0;
    }
    const uint16_t scale = nde_bfloat16_from_f32((-low >= high ? low : high) / -middle + spoilt);
    const float step = nde_f32_of_bits((uint32_t)scale << 16);
    for (int w = 0, i = 0; w < bits; w++, words += NDE_STRIP_ROWS) {
        *words = 0;
        for (int shift = 0; shift < 32; shift += bits, i++) {
            const float level = fabsf(step) > 0 ? block[i] / step + rounder - rounder + middle : middle;
            *words |= (uint32_t)(level < 0 ? 0 : level < 2 * middle ? level : 2 * middle - 1) << shift;
        }
    }
    return scale;
}

static void quantize_strips(void *context, int64_t first, int64_t end)
{
    const nde_call *call = ((const pack_plan *)context)->call;
    const nde_view *w = &call->operands[0];
    const int bits = nde_weight_format_of(call)->bits;
    const int64_t depth = call->shape[1], blocks = nde_pieces(depth, NDE_BLOCK_WEIGHTS);
    for (int64_t row = first * NDE_STRIP_ROWS; row < end * NDE_STRIP_ROWS; row++) {
        for (int64_t p = 0; p < depth; p += NDE_BLOCK_WEIGHTS) {
            float block[NDE_BLOCK_WEIGHTS] = {0};
            if (row < call->shape[0])
                read_block(block, w, row * w->strides[0] + p, nde_lesser(NDE_BLOCK_WEIGHTS, depth - p));
            const int64_t at = (row / NDE_STRIP_ROWS * blocks + p / NDE_BLOCK_WEIGHTS) * NDE_STRIP_ROWS,
                          lane = row % NDE_STRIP_ROWS;
            ((uint16_t *)call->further[0]->data)[at + lane] =
                quantize((uint32_t *)nde_view_data(&call->out) + at * bits + lane, block, bits);
        }
    }
}

nde_status nde_cpu_pack(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work, (void)error;
    pack_plan plan = {(const nde_cpu *)backend, call};
    nde_cpu_share(plan.cpu, nde_pieces(call->shape[0], NDE_STRIP_ROWS), NDE_STRIP_ROWS * call->shape[1],
                  nde_weight_format_of(call)->bits ? quantize_strips : turn_strips, &plan);
    return NDE_OK;
}
