/* From a strip's sums of plain products to its results. With zeros a and b, and n terms,
 *
 *     sum((x - a) * (w - b)) = sum(x * w) - b * sum(x) - a * (sum(w) - n * b)
 *
 * so the zeros cost one number for each column and, unless b is 0, one product for each result. */
#ifndef NDE_CPU_QUANTIZED_EPILOGUE_H
#define NDE_CPU_QUANTIZED_EPILOGUE_H

#include "base/integers.h"
#include "cpu/quantized/levels.h"

typedef struct epilogue {
    vector_u32 starts[ACROSS], w_zeros[ACROSS];
    vector_f32 scales[ACROSS], biases[ACROSS];
    char *out;
    int64_t row_bytes, bytes; /* from one row to the next, and of this strip in each */
    const uint32_t *row_sums; /* or NULL */
    nde_dtype dtype;
    float low;
    uint8_t zero;
} epilogue;

NDE_INLINE const char *element_at(const nde_view *view, int64_t group, int64_t col)
{
    return nde_view_data(view) + (group * view->strides[0] + col * view->strides[2]) * nde_itemsize(view->dtype);
}

/* A value for each column of the strip. */
NDE_INLINE void read_columns(void *to, const nde_view *view, int64_t group, int64_t col, int64_t cols, size_t size)
{
    const char *from = element_at(view, group, col);
    if (view->strides[2] == 0)
        for (size_t i = 0; i < NDE_LEVEL_COLS; i++)
            memcpy((char *)to + i * size, from, size);
    else if (cols == NDE_LEVEL_COLS)
        memcpy(to, from, NDE_LEVEL_COLS * size);
    else
        memcpy(memset(to, 0, NDE_LEVEL_COLS * size), from, (size_t)cols * size);
}

NDE_INLINE float scale_at(const nde_call *call, int operand)
{
    return *(const float *)nde_view_data(&call->operands[operand]);
}

static void begin_epilogue(epilogue *e, const nde_level_plan *plan, const nde_patches *patches, int64_t col,
                           const nde_strip_header *header)
{
    const nde_call *call = plan->call;
    const nde_view *operands = call->operands;
    const int64_t cols = nde_lesser(NDE_LEVEL_COLS, call->shape[2] - col), group = patches->group;
    e->dtype = call->out.dtype;
    e->row_bytes = call->out.strides[1] * nde_itemsize(e->dtype);
    e->bytes = cols * nde_itemsize(e->dtype);
    e->out = (char *)element_at(&call->out, group, col) + patches->first * e->row_bytes;
    e->row_sums = plan->needs_row_sums ? patches->sums : NULL;

    uint8_t zeros[NDE_LEVEL_COLS];
    uint32_t wide_zeros[NDE_LEVEL_COLS];
    const uint8_t flip = nde_flip_of(operands[NDE_Q_W_ZERO].dtype);
    read_columns(zeros, &operands[NDE_Q_W_ZERO], group, col, cols, 1);
    for (int i = 0; i < NDE_LEVEL_COLS; i++)
        wide_zeros[i] = (uint32_t)(zeros[i] ^ flip) - 128;
    EACH(v, ACROSS) e->starts[v] = (vector_u32){0}, e->biases[v] = (vector_f32){0};
    if (plan->bias)
        read_columns(plan->bias->dtype == NDE_INT32 ? (void *)e->starts : (void *)e->biases, plan->bias, group, col,
                     cols, 4);
    EACH(v, ACROSS)
    {
        e->w_zeros[v] = ((const vector_u32 *)wide_zeros)[v];
        e->starts[v] -= (((const vector_u32 *)header->sums)[v] - e->w_zeros[v] * (uint32_t)plan->depth) * plan->x_zero;
    }
    if (e->dtype == NDE_INT32)
        return;
    read_columns(e->scales, &operands[NDE_Q_W_SCALE], group, col, cols, 4);
    EACH(v, ACROSS) e->scales[v] *= scale_at(call, NDE_Q_X_SCALE);
    if (e->dtype == NDE_FLOAT32)
        return;
    const float y_scale = scale_at(call, NDE_Q_Y_SCALE);
    EACH(v, ACROSS) e->scales[v] /= y_scale;
    if (plan->bias && plan->bias->dtype == NDE_FLOAT32)
        EACH(v, ACROSS) e->biases[v] /= y_scale;
    e->zero = *(const uint8_t *)nde_view_data(&operands[NDE_Q_Y_ZERO]) ^ nde_flip_of(e->dtype);
    e->low = plan->given->rectifies ? 0 : (float)-e->zero;
}

/* The sums began at `starts`. They are overwritten. */
NDE_ONE_COPY static void finish_rows(const epilogue *restrict e, vector_u32 sums[restrict][ACROSS], int64_t first,
                                     int64_t count)
{
    for (int64_t row = 0; e->row_sums && row < count; row++)
        EACH(v, ACROSS) sums[row][v] -= e->w_zeros[v] * e->row_sums[first + row];
    const nde_dtype dtype = e->dtype;
    const bool is_whole = e->bytes == NDE_LEVEL_COLS * nde_itemsize(dtype);
    char *out = e->out + first * e->row_bytes;
    for (int64_t row = 0; row < count; row++, out += e->row_bytes) {
        char *to = is_whole ? out : (char *)sums[row];
        vector_f32 values[ACROSS];
        if (dtype == NDE_INT32) {
            EACH(v, ACROSS)((vector_u32 *)to)[v] = sums[row][v];
        } else {
            EACH(v, ACROSS)
            values[v] = __builtin_convertvector((vector_i32)sums[row][v], vector_f32) * e->scales[v] + e->biases[v];
            if (dtype == NDE_FLOAT32)
                EACH(v, ACROSS)((vector_f32 *)to)[v] = values[v];
            else
                store_levels((uint8_t *)to, values, e->low, e->zero, nde_flip_of(dtype));
        }
    }
    for (int64_t row = 0; !is_whole && row < count; row++)
        memcpy(e->out + (first + row) * e->row_bytes, sums[row], (size_t)e->bytes);
}

#endif
