/* The scan and select primitives. Lines longer than a chunk take the chunks' totals, scan those in the same way, and
 * start each chunk from the total before it. */
#include "cuda/kernels/scan.cuh"

#include "backend/primitives/scan.h"
#include "backend/primitives/select.h"
#include "cuda/runtime/passes.h"

enum { TOTALS, CHUNKS };

NDE_EMBED(nde_text_of_scan, "cuda/kernels/scan.cuh");
const nde_kernel_family nde_scan_kernels = {
    .text = nde_text_of_scan, .kernels = {"scan_totals", "scan_chunks"}, .numbers = "nde_scan_numbers"};

enum { TOTAL_SIZE = 8 };

/* A warp lies across neighbouring lines where there are any, so that it reads neighbouring elements. */
static void cut_chunks(nde_scan_numbers *numbers)
{
    numbers->shift = nde_shift_covering(nde_pieces(numbers->length, NDE_SCAN_ITEMS),
                                        NDE_BLOCK_SHIFT - nde_shift_covering(numbers->inner, NDE_WARP_SHIFT));
    numbers->chunks = nde_pieces(numbers->length, (int64_t)NDE_SCAN_ITEMS << numbers->shift);
}

static void launch(nde_passes *passes, nde_cu_function kernel, nde_scan_numbers *numbers)
{
    nde_passes_launch(passes, kernel, nde_pieces(numbers->lines, NDE_BLOCK_THREADS >> numbers->shift) * numbers->chunks,
                      &numbers->first_block);
}

static nde_status scan(nde_cuda *cuda, const nde_call *call, nde_scan_numbers whole, nde_error *error)
{
    const nde_key key = nde_flat_key(&nde_scan_kernels, nde_is_float(call->out.dtype) ? NDE_FLOAT64 : NDE_UINT64);
    const nde_module *module = nde_gpu_module(cuda->gpu, &key, error);
    nde_passes passes;
    if (!module || !nde_passes_begin(&passes, cuda, call, error))
        return error->status;
    whole.in = nde_view_address(&call->operands[0]);
    whole.in_size = nde_itemsize(call->operands[0].dtype);
    whole.out = nde_view_address(&call->out);
    whole.out_size = nde_itemsize(call->out.dtype);

    nde_scan_numbers levels[NDE_MOST_TEMPORARIES + 1];
    int depth = 0;
    levels[0] = whole;
    for (cut_chunks(&levels[0]); levels[depth].chunks > 1; cut_chunks(&levels[++depth])) {
        nde_scan_numbers *level = &levels[depth];
        level->totals = nde_passes_reserve(&passes, level->lines * level->chunks, TOTAL_SIZE);
        launch(&passes, module->kernels[TOTALS], level);
        levels[depth + 1] = (nde_scan_numbers){.lines = level->lines,
                                               .length = level->chunks,
                                               .inner = level->inner,
                                               .in_size = TOTAL_SIZE,
                                               .out_size = TOTAL_SIZE,
                                               .multiplies = level->multiplies,
                                               .in = level->totals,
                                               .out = level->totals};
    }
    for (; depth >= 0; depth--)
        launch(&passes, module->kernels[CHUNKS], &levels[depth]);
    return nde_passes_end(&passes);
}

nde_status nde_cuda_scan(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    const nde_scan_numbers whole = {.lines = call->shape[0] * call->shape[2],
                                    .length = call->shape[1],
                                    .inner = call->shape[2],
                                    .multiplies = nde_scanning_of(call)->kind == NDE_PROD};
    return scan((nde_cuda *)backend, call, whole, error);
}

nde_status nde_cuda_select(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    const nde_scan_numbers whole = {
        .lines = 1, .length = nde_call_size(call), .inner = 1, .selected = nde_selecting_of(call)->count};
    return whole.selected ? scan((nde_cuda *)backend, call, whole, error) : NDE_OK;
}
