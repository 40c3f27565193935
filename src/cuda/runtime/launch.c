#include "cuda/runtime/launch.h"

#include "backend/primitives/panels.h"

#include <string.h>

enum {
    NUMBER_WORDS = sizeof(nde_launch_numbers) / sizeof(uint64_t),
    MOST_WORDS = NUMBER_WORDS + (NDE_DEEP_RANK + 5) * (NDE_MAX_VIEWS + 3) + NDE_MAX_CONSTANTS + 1,
};

void nde_launch_init(nde_launch *launch, const nde_kernel_family *family, const nde_call *call)
{
    nde_key_of_call(&launch->key, launch->constants, family, call);
    memset(&launch->numbers, 0, sizeof launch->numbers);
    launch->starts[NDE_OUT] = nde_view_address(&call->out);
    launch->item_sizes[NDE_OUT] = (uint8_t)nde_itemsize(call->out.dtype);
    for (int32_t i = 0; i < call->n_operands; i++) {
        const nde_view *view = &call->operands[i];
        launch->starts[i + 1] = view->buffer ? nde_view_address(view) : (uint64_t)view->offset;
        launch->item_sizes[i + 1] = view->buffer ? (uint8_t)nde_itemsize(view->dtype) : 0;
    }
    launch->starts[call->n_operands + 1] = launch->item_sizes[call->n_operands + 1] = 0;
}

bool nde_launch_find_module(nde_launch *launch, nde_cuda *cuda, int32_t ndim, nde_error *error)
{
    launch->key.is_deep = ndim > NDE_SHALLOW_RANK;
    launch->module = nde_gpu_module(cuda->gpu, &launch->key, error);
    return launch->module;
}

int nde_launch_begin(nde_launch *launch, nde_cuda *cuda, const nde_call *call, const nde_layout *blocks, nde_uses *uses,
                     nde_error *error)
{
    return nde_launch_find_module(launch, cuda, blocks->ndim, error) ? nde_cuda_begin(cuda, call, uses, error) : -1;
}

static uint64_t *put_words(uint64_t *at, const void *words, int64_t count)
{
    memcpy(at, words, (size_t)count * sizeof *at);
    return at + count;
}

static uint64_t *put_line(uint64_t *at, const nde_axis *axis, int n_views)
{
    *at = (uint64_t)axis->extent;
    return put_words(at + 1, axis->strides, n_views);
}

/* Exact for every dividend below 2^63. */
static uint64_t *put_reciprocal(uint64_t *at, int64_t divisor)
{
    __extension__ typedef unsigned __int128 uint128;
    int64_t shift = nde_shift_covering(divisor, 63);
    uint64_t excess = (UINT64_C(1) << shift) - (uint64_t)divisor;
    at[0] = excess ? (uint64_t)(((uint128)excess << 64) / (uint64_t)divisor) + 1 : 1;
    at[1] = (uint64_t)shift;
    return at + 2;
}

bool nde_launch_is_aligned(const nde_launch *launch, int view, const nde_layout *others, const nde_axis *across)
{
    const uint64_t size = launch->item_sizes[view];
    uint64_t strides = across->extent > 1 ? (uint64_t)across->strides[view] : 0;
    for (int32_t axis = 0; axis < others->ndim; axis++)
        strides |= others->axes[axis].extent > 1 ? (uint64_t)others->axes[axis].strides[view] : 0;
    return size && ((launch->starts[view] | strides * size) & (launch->key.width * size - 1)) == 0;
}

/* Also finds the views that move vectors. A stride that wraps leads past the edge, and is never followed. */
static uint64_t *put_pack_strides(uint64_t *at, nde_launch *launch, const nde_layout *blocks, const nde_axis *rows,
                                  const nde_axis *cols)
{
    nde_launch_numbers *numbers = &launch->numbers;
    const int n_views = nde_key_views(&launch->key);
    const nde_axis *along = numbers->packs_run_down ? rows : cols, *across = numbers->packs_run_down ? cols : rows;
    numbers->vector_views = 0;
    for (int view = 0; view < n_views; view++) {
        at[view] = (uint64_t)along->strides[view] << numbers->pack_shift;
        at[n_views + view] = (uint64_t)rows->strides[view] * (uint64_t)numbers->row_step +
                             (uint64_t)cols->strides[view] * (uint64_t)numbers->col_step;
        if (at[view] == 1 && nde_launch_is_aligned(launch, view, blocks, across))
            numbers->vector_views |= (int64_t)1 << view;
    }
    return at + n_views + n_views;
}

/* The words are those of `arguments` in kernels/grid.cuh. */
bool nde_launch_kernel(nde_launch *launch, int kernel, nde_cu_stream stream, const nde_layout *blocks,
                       const nde_axis *rows, const nde_axis *cols, nde_error *error)
{
    const int n_views = nde_key_views(&launch->key);
    uint64_t words[MOST_WORDS];
    uint64_t *at = put_words(words + NUMBER_WORDS, launch->starts, n_views);
    at = put_line(put_line(at, rows, n_views), cols, n_views);
    at = put_pack_strides(at, launch, blocks, rows, cols);
    for (int32_t axis = blocks->ndim - 1; axis >= 0; axis--)
        at = put_reciprocal(put_line(at, &blocks->axes[axis], n_views), blocks->axes[axis].extent);
    size_t unused_words = (size_t)(nde_key_rank(&launch->key) - blocks->ndim) * (size_t)(n_views + 3);
    memset(at, 0, unused_words * sizeof *at);
    *put_words(at + unused_words, launch->constants, launch->key.n_constants) = 0;

    launch->numbers.ndim = blocks->ndim;
    for (int64_t first = 0, count = nde_layout_size(blocks); first < count; first += INT32_MAX) {
        launch->numbers.first_block = first;
        put_words(words, &launch->numbers, NUMBER_WORDS);
        if (!NDE_CU(error, cuLaunchKernel, launch->module->kernels[kernel],
                    (unsigned)nde_lesser(count - first, INT32_MAX), 1, 1, NDE_BLOCK_THREADS, 1, 1, 0, stream,
                    (void *[]){words}, NULL))
            return false;
    }
    return true;
}

nde_status nde_launch_call(nde_launch *launch, nde_cuda *cuda, const nde_call *call, const nde_layout *blocks,
                           const nde_axis *rows, const nde_axis *cols, nde_error *error)
{
    nde_uses uses;
    int stream = nde_launch_begin(launch, cuda, call, blocks, &uses, error);
    if (stream < 0)
        return error->status;
    bool launched =
        nde_launch_kernel(launch, NDE_ONLY_KERNEL, cuda->streams.of[stream].handle, blocks, rows, cols, error);
    return nde_cuda_end(cuda, stream, &uses, launched, error);
}

int64_t nde_choose_row_shift(int64_t packs, int64_t rows)
{
    enum { TOLERATED_WASTE = 8 };
    int64_t shift = nde_shift_covering(packs, NDE_BLOCK_SHIFT);
    int64_t least = nde_larger(NDE_BLOCK_SHIFT - nde_shift_covering(rows, NDE_BLOCK_SHIFT), NDE_WARP_SHIFT);
    while (shift > least && nde_round_up(packs, (int64_t)1 << shift) - packs > packs / TOLERATED_WASTE)
        shift--;
    return shift;
}
