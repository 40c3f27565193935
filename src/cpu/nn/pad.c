/* The pad primitive. A row of the result runs along the last padded axis, and is written once. */
#include "backend/primitives/pad.h"
#include "cpu/runtime/cpu.h"

typedef struct pad_plan {
    const int64_t *shape;
    const char *x;
    char *out;
    nde_padding padding;
    int64_t itemsize;
    uint64_t constant; /* as many copies as fit */
} pad_plan;

static void fill(char *to, int64_t bytes, uint64_t constant)
{
    int64_t at = 0;
    if (constant == 0 && bytes > 16) {
        memset(to, 0, (size_t)bytes);
        return;
    }
    for (; at + 8 <= bytes; at += 8)
        memcpy(to + at, &constant, 8);
    if (bytes - at == 4)
        memcpy(to + at, &constant, 4);
    else if (bytes > at)
        memcpy(to + at, &constant, (size_t)(bytes - at));
}

/* Positions `first` to `end` of a row, counted from the input's start. Each has `width` bytes. */
static inline void pad_border(const pad_plan *plan, char *middle, const char *row, int64_t width, int64_t first,
                              int64_t end)
{
    if (plan->padding.mode == NDE_PAD_CONSTANT) {
        fill(middle + first * width, (end - first) * width, plan->constant);
        return;
    }
    for (int64_t i = first; i < end; i++) {
        const char *from = row + nde_padding_source(plan->padding.mode, plan->padding.in[2], i) * width;
        if (width == 4)
            memcpy(middle + i * 4, from, 4);
        else
            memcpy(middle + i * width, from, (size_t)width);
    }
}

static void pad_rows(void *context, int64_t first, int64_t end)
{
    const pad_plan plan = *(const pad_plan *)context;
    const nde_padding *p = &plan.padding;
    const int64_t *shape = plan.shape, width = shape[4] * plan.itemsize, row_bytes = shape[3] * width;
    char *out = plan.out + first * row_bytes;
    for (int64_t row = first; row < end;) {
        const int64_t slice = row / shape[2], start = slice * shape[2];
        const int64_t own_slice = nde_padding_source(p->mode, p->in[0], slice % shape[1] - p->before[0]);
        const int64_t rows_before = (slice / shape[1] * p->in[0] + own_slice) * p->in[1];
        for (const int64_t stop = nde_lesser(end, start + shape[2]); row < stop; row++, out += row_bytes) {
            const int64_t own_row = nde_padding_source(p->mode, p->in[1], row - start - p->before[1]);
            if (own_slice < 0 || own_row < 0) {
                fill(out, row_bytes, plan.constant);
                continue;
            }
            const char *from = plan.x + (rows_before + own_row) * p->in[2] * width;
            char *middle = out + p->before[2] * width;
            pad_border(&plan, middle, from, width, -p->before[2], 0);
            memcpy(middle, from, (size_t)(p->in[2] * width));
            pad_border(&plan, middle, from, width, p->in[2], shape[3] - p->before[2]);
        }
    }
}

nde_status nde_cpu_pad(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work, (void)error;
    pad_plan plan = {call->shape,
                     nde_view_data(&call->operands[0]),
                     nde_view_data(&call->out),
                     *NDE_PARAMETERS(call, nde_padding),
                     nde_itemsize(call->out.dtype),
                     0};
    for (int64_t at = 0; plan.padding.mode == NDE_PAD_CONSTANT && at < 8; at += plan.itemsize)
        memcpy((char *)&plan.constant + at, nde_view_data(&call->operands[1]), (size_t)plan.itemsize);
    const int64_t row = call->shape[3] * call->shape[4];
    nde_cpu_share((nde_cpu *)backend, nde_call_size(call) / row, row, pad_rows, &plan);
    return NDE_OK;
}
