/* From a strip's sums of plain products to its results. With zeros a and b, and n terms,
 *
 *     sum((x - a) * (w - b)) = sum(x * w) - b * sum(x) - a * (sum(w) - n * b)
 *
 * so the zeros cost one number for each column and, unless b is 0, one product for each result. */
#ifndef NDE_CPU_QUANTIZED_EPILOGUE_H
#define NDE_CPU_QUANTIZED_EPILOGUE_H

#include "base/integers.h"
#include "cpu/quantized/levels.h"

#define FLOATS_OF(sums) __builtin_convertvector((vector_i32)(sums), vector_f32)

typedef struct epilogue {
    vector_u32 starts[ACROSS], w_zeros[ACROSS];
    vector_f32 scales[ACROSS], biases[ACROSS];
    rounding rounding;
    char *out;
    int64_t row_bytes, cols;
    const uint32_t *row_sums; /* or NULL */
    nde_dtype dtype;
} epilogue;

NDE_INLINE const char *element_at(const nde_view *view, int64_t group, int64_t col)
{
    return view->buffer->data +
           (view->offset + group * view->strides[0] + col * view->strides[2]) * nde_itemsize(view->dtype);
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
    e->cols = cols;
    e->out = (char *)element_at(&call->out, group, col) + patches->first * e->row_bytes;
    e->row_sums = plan->needs_row_sums ? patches->sums : NULL;

    uint8_t zeros[NDE_LEVEL_COLS];
    uint32_t wide_zeros[NDE_LEVEL_COLS];
    const uint8_t flip = nde_flip_of(operands[NDE_Q_W_ZERO].dtype);
    read_columns(zeros, &operands[NDE_Q_W_ZERO], group, col, cols, 1);
    for (int i = 0; i < NDE_LEVEL_COLS; i++)
        wide_zeros[i] = (uint32_t)(zeros[i] ^ flip) - 128;
    EACH(v, ACROSS) e->starts[v] = (vector_u32){0}, e->scales[v] = e->biases[v] = (vector_f32){0};
    e->rounding = rounding_to(0, 0, false);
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
    const uint8_t y_flip = nde_flip_of(e->dtype);
    e->rounding =
        rounding_to(*(const uint8_t *)nde_view_data(&operands[NDE_Q_Y_ZERO]) ^ y_flip, y_flip, plan->given->rectifies);
}

/* The sums began at `starts`. A strip that lacks some columns is finished in place, and then copied. */
NDE_ONE_COPY static void finish_rows(const epilogue *e, vector_u32 sums[][ACROSS], int64_t first, int64_t count)
{
    for (int64_t row = 0; e->row_sums && row < count; row++)
        EACH(v, ACROSS) sums[row][v] -= e->w_zeros[v] * e->row_sums[first + row];
    const bool is_direct = e->dtype != NDE_INT32 && e->cols == NDE_LEVEL_COLS;
    char *out = e->out + first * e->row_bytes, *to = is_direct ? out : (char *)sums;
    const int64_t step = is_direct ? e->row_bytes : (int64_t)sizeof *sums;
    const rounding to_levels = e->rounding;
    vector_f32 scales[ACROSS], biases[ACROSS], values[ACROSS];
    EACH(v, ACROSS) scales[v] = e->scales[v], biases[v] = e->biases[v];
    for (int64_t row = 0, end = e->dtype == NDE_FLOAT32 ? count : 0; row < end; row++, to += step)
        EACH(v, ACROSS)((vector_f32 *)to)[v] = FLOATS_OF(sums[row][v]) * scales[v] + biases[v];
    for (int64_t row = 0, end = nde_itemsize(e->dtype) == 1 ? count : 0; row < end; row++, to += step) {
        EACH(v, ACROSS) values[v] = FLOATS_OF(sums[row][v]) * scales[v] + biases[v];
        store_levels((uint8_t *)to, values, &to_levels);
    }
    for (int64_t row = 0; !is_direct && row < count; row++)
        memcpy(out + row * e->row_bytes, sums[row], (size_t)(e->cols * nde_itemsize(e->dtype)));
}

#endif
