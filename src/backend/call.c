#include "backend/call.h"

#include "base/integers.h"

void nde_call_init(nde_call *call, const nde_primitive *primitive, const int64_t *shape, int32_t ndim)
{
    call->primitive = primitive;
    call->ndim = ndim;
    call->n_operands = call->n_further = 0;
    call->program.n_steps = 0;
    call->program.result = 0;
    for (int32_t axis = 0; axis < ndim; axis++)
        call->shape[axis] = shape[axis];
}

void nde_call_copy(nde_call *to, const nde_call *from)
{
    size_t axes_size = (size_t)from->ndim * sizeof(int64_t), view_size = offsetof(nde_view, strides) + axes_size;
    memcpy(to, from, offsetof(nde_call, shape) + axes_size);
    memcpy(&to->out, &from->out, view_size);
    memcpy(&to->program, &from->program,
           offsetof(nde_program, steps) + (size_t)from->program.n_steps * sizeof(nde_step));
    for (int32_t i = 0; i < from->n_operands; i++)
        memcpy(&to->operands[i], &from->operands[i], view_size);
}

int64_t nde_call_size(const nde_call *call)
{
    int64_t size = 1;
    for (int32_t axis = 0; axis < call->ndim; axis++)
        size = nde_saturating_product(size, call->shape[axis]);
    return size;
}

int64_t nde_view_bytes(const nde_call *call, const nde_view *view)
{
    int64_t bytes = view->buffer ? nde_itemsize(view->dtype) : 0;
    for (int32_t axis = 0; axis < call->ndim; axis++)
        bytes *= view->strides[axis] ? call->shape[axis] : 1;
    return bytes;
}

int64_t nde_call_bytes_read(const nde_call *call)
{
    int64_t total = 0;
    for (const nde_view *view = call->operands; view < call->operands + call->n_operands; view++)
        total += nde_view_bytes(call, view);
    return total;
}
