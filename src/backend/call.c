#include "backend/call.h"

#include "base/error.h"
#include "base/integers.h"

#include <inttypes.h>
#include <string.h>

void nde_call_init(nde_call *call, nde_primitive primitive, const int64_t *shape, int32_t ndim)
{
    call->primitive = primitive;
    call->ndim = ndim;
    call->n_operands = 0;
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

static void view_flat(nde_view *view, nde_buffer *buffer, nde_dtype dtype)
{
    view->buffer = buffer;
    view->dtype = dtype;
    view->offset = 0;
    view->strides[0] = 1;
}

void nde_call_init_flat(nde_call *call, nde_buffer *to, nde_buffer *from, nde_dtype dtype, int64_t count)
{
    nde_call_init(call, NDE_MAP, &count, 1);
    view_flat(&call->out, to, dtype);
    if (from) {
        view_flat(&call->operands[call->n_operands++], from, dtype);
        call->program.result = nde_emit_load(&call->program, 0, dtype);
    } else {
        call->program.result = nde_emit_constant(&call->program, (nde_scalar){0}, dtype);
    }
}

int64_t nde_call_size(const nde_call *call)
{
    int64_t size = 1;
    for (int32_t axis = 0; axis < call->ndim; axis++)
        size = nde_saturating_product(size, call->shape[axis]);
    return size;
}

int64_t nde_call_cost(const nde_call *call)
{
    static const uint8_t each[NDE_N_PRIMITIVES] = {
        [NDE_SCATTER] = 2,   [NDE_SCAN] = 2,     [NDE_SORT] = 32, [NDE_SEARCH] = 32,
        [NDE_NORMALIZE] = 8, [NDE_VARIANCE] = 2, [NDE_JOIN] = 1};
    if (call->primitive == NDE_SPARSE_MATMUL)
        return nde_saturating_product(call->shape[0] + call->sparse.capacity, call->shape[1]);
    int64_t cost = each[call->primitive] ? each[call->primitive] : nde_program_cost(&call->program);
    return nde_saturating_product(nde_call_size(call), cost);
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

bool nde_suits_normalizing_map(const int64_t *shape, int32_t ndim, int32_t axis)
{
    enum { SHORT_LINE = 1 << 16, MANY_LINES = 128, LONGEST_LINE = 1 << 30, SIDE_BY_SIDE = 8 };
    int64_t lines = 1, together = 1;
    for (int32_t other = 0; other < ndim; other++) {
        lines *= other == axis ? 1 : shape[other];
        together = other > axis && shape[other] > 1 ? SIDE_BY_SIDE : together;
    }
    return shape[axis] <= (lines / together < MANY_LINES ? SHORT_LINE / together : LONGEST_LINE);
}

nde_dtype nde_reduced_dtype(nde_reduction kind, nde_dtype values)
{
    if (kind == NDE_MIN || kind == NDE_MAX)
        return values;
    if (nde_reduction_finds_position(kind))
        return NDE_INT64;
    return nde_is_float(values) ? NDE_FLOAT64 : nde_kind_of(values) == NDE_KIND_UNSIGNED ? NDE_UINT64 : NDE_INT64;
}

int64_t nde_matrix_leading_stride(int64_t rows, int64_t cols, int64_t row_stride, int64_t col_stride, bool *by_columns)
{
    *by_columns = false;
    if ((cols == 1 || col_stride == 1) && (rows == 1 || row_stride >= cols))
        return rows == 1 ? cols : row_stride;
    *by_columns = true;
    if ((rows == 1 || row_stride == 1) && (cols == 1 || col_stride >= rows))
        return cols == 1 ? rows : col_stride;
    return 0;
}

nde_status nde_index_error(nde_error *error, const nde_indexing *indexing, uint64_t index)
{
    if (indexing->complaint)
        return nde_error_set(error, indexing->status, "%s, at position %" PRIu64, indexing->complaint, index - 1);
    bool negative = indexing->shows_sign && (int64_t)index < 0;
    return nde_error_set(error, NDE_ERROR_INDEX, "index %s%" PRIu64 " is out of range for axis %d of extent %" PRId64,
                         negative ? "-" : "", negative ? 0 - index : index, indexing->axis, indexing->extent);
}
