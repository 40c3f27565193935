/* The sort primitive. */
#include "cuda/kernels/sort.h"

#include <math.h>

enum { TILES, MERGE };

NDE_EMBED(nde_text_of_sort, "cuda/kernels/sort.cuh");
const nde_kernel_family nde_sort_kernels = {
    .text = nde_text_of_sort, .kernels = {"sort_tiles", "sort_merge"}, .numbers = "nde_sort_numbers"};

nde_ordering nde_ordering_of(nde_dtype dtype, bool descending)
{
    nde_ordering ordering = {.size = nde_itemsize(dtype), .flipped = descending ? UINT64_MAX : 0};
    if (nde_kind_of(dtype) >= NDE_KIND_SIGNED)
        ordering.sign = UINT64_C(1) << (8 * ordering.size - 1);
    if (nde_is_float(dtype))
        ordering.infinity = nde_cast_scalar((nde_scalar){.float64 = INFINITY}, NDE_FLOAT64, dtype).bits;
    return ordering;
}

const nde_module *nde_sort_module(nde_cuda *cuda, bool has_narrow_keys, int64_t length, nde_error *error)
{
    const nde_key key =
        nde_flat_key(&nde_sort_kernels, has_narrow_keys && length < UINT32_MAX ? NDE_UINT32 : NDE_UINT64);
    return nde_gpu_module(cuda->gpu, &key, error);
}

void nde_sort_rows(nde_passes *passes, const nde_module *module, nde_sort_numbers numbers)
{
    const int64_t count = numbers.rows * numbers.length, item_size = 2 * nde_itemsize(module->key.out_dtype);
    numbers.shift = nde_shift_covering(nde_pieces(numbers.length, NDE_SORT_ITEMS), NDE_BLOCK_SHIFT);
    numbers.tiles = nde_pieces(numbers.length, NDE_SORT_TILE);
    numbers.to = numbers.tiles > 1 ? nde_passes_reserve(passes, count, item_size) : 0;
    numbers.from = numbers.tiles > 2 ? nde_passes_reserve(passes, count, item_size) : 0;

    const int64_t n_blocks = nde_pieces(numbers.rows * numbers.tiles, NDE_BLOCK_THREADS >> numbers.shift);
    nde_passes_launch(passes, module->kernels[TILES], n_blocks, &numbers.first_block);
    for (numbers.run = NDE_SORT_TILE; numbers.run < numbers.length; numbers.run *= 2) {
        const uint64_t spare = numbers.from;
        numbers.from = numbers.to;
        numbers.to = 2 * numbers.run < numbers.length ? spare : 0;
        nde_passes_launch(passes, module->kernels[MERGE], n_blocks, &numbers.first_block);
    }
}

nde_status nde_cuda_sort(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cuda *cuda = (nde_cuda *)backend;
    nde_sort_numbers numbers = {.rows = call->shape[0],
                                .length = call->shape[1],
                                .kept = nde_sorting_of(call)->kept,
                                .ordering = nde_ordering_of(call->operands[0].dtype, nde_sorting_of(call)->descending),
                                .elements = nde_view_address(&call->operands[0])};
    *(nde_sorting_of(call)->gives_positions ? &numbers.positions : &numbers.values) = nde_view_address(&call->out);
    if (call->n_further)
        numbers.values = (uintptr_t)call->further[0]->data;

    const nde_module *module = nde_sort_module(cuda, numbers.ordering.size <= 4, numbers.length, error);
    nde_passes passes;
    if (!module || !nde_passes_begin(&passes, cuda, call, error))
        return error->status;
    nde_sort_rows(&passes, module, numbers);
    return nde_passes_end(&passes);
}
