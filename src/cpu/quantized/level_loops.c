/* Quantising floats, and gathering the patches of an image of levels. */
#include "base/integers.h"
#include "cpu/quantized/levels.h"

#include <math.h>

static void widen_range(float *range, const float *x, int64_t count)
{
    enum { WAYS = 4, GROUP = WAYS * LANES_f32 };
    vector_f32 low[WAYS], high[WAYS];
    vector_i32 unordered = {0};
    float tail[GROUP];
    EACH(v, WAYS) low[v] = spread_f32(range[0]), high[v] = spread_f32(range[1]);
    for (; count > 0; count -= GROUP, x += GROUP) {
        for (int64_t i = 0; count < GROUP && i < GROUP; i++) {
            NDE_STAY_SCALAR();
            tail[i] = x[i < count ? i : 0];
        }
        nde_fetch(x, NDE_FETCH_AHEAD);
        nde_fetch(x, NDE_FETCH_AHEAD + NDE_CACHE_LINE);
        EACH(v, WAYS)
        {
            const vector_f32 some = load_f32((count < GROUP ? tail : x) + v * LANES_f32);
            low[v] = lesser_of(some, low[v]);
            high[v] = greater_of(some, high[v]);
            unordered |= some != some; /* NOLINT(misc-redundant-expression) */
        }
        if (count <= GROUP)
            break;
    }
    EACH(v, WAYS) low[0] = lesser_of(low[v], low[0]), high[0] = greater_of(high[v], high[0]);
    NDE_ROLLED for (int i = 0; i < LANES_f32; i++)
    {
        range[0] = unordered[i] ? NAN : low[0][i] < range[0] ? low[0][i] : range[0];
        range[1] = unordered[i] ? NAN : high[0][i] > range[1] ? high[0][i] : range[1];
    }
}

NDE_INLINE void quantize_group(uint8_t *out, const float *x, float scale, const rounding *r)
{
    vector_f32 values[ACROSS];
    EACH(v, ACROSS) values[v] = load_f32(x + v * LANES_f32) / scale;
    store_levels(out, values, r);
}

static void quantize(uint8_t *out, const float *x, int64_t count, float scale, uint8_t zero, uint8_t flip)
{
    const rounding r = rounding_to(zero, flip, false);
    for (; count >= NDE_LEVEL_COLS; count -= NDE_LEVEL_COLS, x += NDE_LEVEL_COLS, out += NDE_LEVEL_COLS) {
        nde_fetch(x, NDE_FETCH_AHEAD);
        quantize_group(out, x, scale, &r);
    }
    float tail[NDE_LEVEL_COLS] = {0};
    uint8_t levels[NDE_LEVEL_COLS];
    memcpy(tail, x, (size_t)count * sizeof *x);
    quantize_group(levels, tail, scale, &r);
    memcpy(out, levels, (size_t)count);
}

/* ---- Patches. They are written in order and in whole vectors, each over the excess of the one before. ---- */

NDE_INLINE uint8_t *put_levels(uint8_t *to, const uint8_t *from, int64_t count, const uint8_t *end, uint8_t flip)
{
    if (end - from >= count + NDE_VECTOR_BYTES)
        NDE_ROLLED for (int64_t i = 0; i < count; i += NDE_VECTOR_BYTES) * (vector_u8 *)(to + i) =
            *(const vector_u8 *)(from + i) ^ flip;
    else
        for (int64_t i = 0; i < count; i++) {
            NDE_STAY_SCALAR();
            to[i] = from[i] ^ flip;
        }
    return to + count;
}

NDE_INLINE uint8_t *put_padding(uint8_t *to, int64_t count, uint8_t zero)
{
    NDE_ROLLED for (int64_t i = 0; i < count; i += NDE_VECTOR_BYTES) * (vector_u8 *)(to + i) = (vector_u8){0} + zero;
    return to + count;
}

NDE_INLINE bool is_inside(int64_t position, const nde_window_axis *axis)
{
    return (uint64_t)position < (uint64_t)axis->in;
}

/* `at` is the position in the result. */
NDE_INLINE void gather_patch(uint8_t *restrict to, const nde_level_plan *restrict plan, const uint8_t *image,
                             const nde_window_axis *restrict axes, const int64_t *at)
{
    const int64_t channels = plan->call->shape[3], pixel = plan->call->operands[NDE_Q_X].strides[1];
    const int64_t front = at[0] * axes[0].stride - axes[0].before, top = at[1] * axes[1].stride - axes[1].before,
                  left = at[2] * axes[2].stride - axes[2].before, width = axes[2].kernel;
    const bool is_one_run = axes[2].dilation == 1 && pixel == channels && left >= 0 && left + width <= axes[2].in;
    const uint8_t *end = plan->x_end, flip = plan->x_flip, zero = plan->x_zero;
    for (int64_t i = axes[0].kernel, z = front; i > 0; i--, z += axes[0].dilation)
        for (int64_t j = axes[1].kernel, y = top; j > 0; j--, y += axes[1].dilation) {
            if (!is_inside(z, &axes[0]) || !is_inside(y, &axes[1])) {
                to = put_padding(to, width * channels, zero);
                continue;
            }
            const uint8_t *line = image + (z * axes[1].in + y) * axes[2].in * pixel;
            if (is_one_run)
                to = put_levels(to, line + left * pixel, width * channels, end, flip);
            else
                for (int64_t k = width, x = left; k > 0; k--, x += axes[2].dilation)
                    to = is_inside(x, &axes[2]) ? put_levels(to, line + x * pixel, channels, end, flip)
                                                : put_padding(to, channels, zero);
        }
}

static uint32_t sum_of_levels(const uint8_t *levels, int64_t count)
{
    vector_u32 sums = {0};
    uint32_t sum = 0;
    for (; count >= NDE_VECTOR_BYTES; count -= NDE_VECTOR_BYTES, levels += NDE_VECTOR_BYTES) {
        const vector_u16 words = *(const vector_u16 *)levels;
        const vector_u32 pairs = (vector_u32)((words & 0xff) + (words >> 8));
        sums += (pairs & 0xffff) + (pairs >> 16);
    }
    for (int64_t i = 0; i < count; i++) {
        NDE_STAY_SCALAR();
        sum += levels[i];
    }
    for (int i = 0; i < LANES_f32; i++)
        sum += sums[i];
    return sum;
}

static void gather_windows(const nde_level_plan *plan, const nde_patches *patches)
{
    const nde_window window = plan->given->window;
    const int64_t *strides = plan->call->operands[NDE_Q_X].strides;
    const int64_t image_bytes = NDE_WINDOW_PRODUCT(&window, in) * strides[1];
    int64_t at[NDE_WINDOW_AXES], image = patches->first;
    for (int i = NDE_WINDOW_AXES - 1; i >= 0; image /= window.axes[i--].out)
        at[i] = image % window.axes[i].out;
    for (int64_t row = 0; row < patches->count; row++) {
        gather_patch(patches->rows + row * plan->patch_bytes, plan,
                     plan->x + patches->group * strides[0] + image * image_bytes, window.axes, at);
        int axis = NDE_WINDOW_AXES - 1;
        for (; axis >= 0 && ++at[axis] == window.axes[axis].out; axis--)
            at[axis] = 0;
        image += axis < 0;
    }
}

static void gather_pixels(const nde_level_plan *plan, const nde_patches *patches)
{
    const int64_t *strides = plan->call->operands[NDE_Q_X].strides;
    const int64_t pixel = strides[1], channels = plan->call->shape[3], step = plan->patch_bytes;
    const uint8_t *from = plan->x + patches->group * strides[0] + patches->first * pixel, *end = plan->x_end;
    uint8_t *to = patches->rows, flip = plan->x_flip;
    for (int64_t row = 0, count = patches->count; row < count; row++)
        put_levels(to + row * step, from + row * pixel, channels, end, flip);
}

static void gather(const nde_level_plan *plan, const nde_patches *patches)
{
    bool is_pointwise = true;
    for (const nde_window_axis *axis = plan->given->window.axes; axis < plan->given->window.axes + NDE_WINDOW_AXES;
         axis++)
        is_pointwise &= axis->kernel == 1 && axis->stride == 1 && axis->in == axis->out;
    (is_pointwise ? gather_pixels : gather_windows)(plan, patches);
    for (int64_t row = 0; plan->needs_row_sums && row < patches->count; row++)
        patches->sums[row] = sum_of_levels(patches->rows + row * plan->patch_bytes, plan->depth);
}

const nde_level_loops NDE_FOR_THIS_ISA(nde_level_loops) = {gather, widen_range, quantize};
