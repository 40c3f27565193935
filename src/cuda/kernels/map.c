#include "backend/primitives/panels.h"
#include "cuda/runtime/launch.h"

NDE_EMBED(nde_text_of_map, "cuda/kernels/map.cuh");
const nde_kernel_family nde_map_kernels = {.text = nde_text_of_map, .kernels = {"map"}, .has_program = true};

/* The driver does this for any dtype, with no kernel to compile. */
static nde_status clear_run(nde_cuda *cuda, const nde_call *call, int64_t count, nde_error *error)
{
    nde_uses uses;
    int stream = nde_cuda_begin(cuda, call, &uses, error);
    if (stream < 0)
        return error->status;
    bool queued = NDE_CU(error, cuMemsetD8Async, nde_view_address(&call->out), 0,
                         (size_t)(count * nde_itemsize(call->out.dtype)), cuda->streams.of[stream].handle);
    return nde_cuda_end(cuda, stream, &uses, queued, error);
}

/* A pack is consecutive elements if every view can move those as a vector. Otherwise it is neighbouring threads that
 * take consecutive elements, so that a warp still uses whole sectors of memory. */
static bool moves_vectors(const nde_launch *launch, const nde_layout *others, const nde_axis *rows,
                          const nde_axis *cols)
{
    for (int view = 0; view < others->n_views; view++)
        if (launch->item_sizes[view] && cols->strides[view] != 0 &&
            (cols->strides[view] != 1 || !nde_launch_is_aligned(launch, view, others, rows)))
            return false;
    return true;
}

static void shape_block(nde_launch_numbers *numbers, int64_t width, const nde_axis *rows, const nde_axis *cols,
                        bool as_vectors, bool is_transposed)
{
    /* A warp then uses whole sectors in both directions. */
    enum { TRANSPOSED_SHIFT = 3 };
    numbers->packs_run_down = !as_vectors && cols->extent < width << NDE_WARP_SHIFT && rows->extent > 1;
    const int64_t threads = numbers->packs_run_down ? cols->extent : nde_pieces(cols->extent, width);
    numbers->row_shift = nde_choose_row_shift(threads, rows->extent);
    if (is_transposed)
        numbers->row_shift = nde_lesser(
            numbers->row_shift,
            nde_larger(TRANSPOSED_SHIFT, NDE_BLOCK_SHIFT - nde_shift_covering(rows->extent, NDE_BLOCK_SHIFT)));
    numbers->pack_shift = as_vectors                ? 0
                          : numbers->packs_run_down ? NDE_BLOCK_SHIFT - numbers->row_shift
                                                    : numbers->row_shift;
    numbers->thread_step = as_vectors ? width : 1;
    numbers->block_rows = (NDE_BLOCK_THREADS >> numbers->row_shift) * (numbers->packs_run_down ? width : 1);
    numbers->block_cols = (numbers->packs_run_down ? 1 : width) << numbers->row_shift;
    if (rows->extent > numbers->block_rows && !(is_transposed && cols->extent > numbers->block_cols)) {
        numbers->row_step = numbers->block_rows;
        numbers->block_rows *= NDE_PACKS_IN_FLIGHT;
    } else {
        numbers->col_step = numbers->block_cols;
        numbers->block_cols *= NDE_PACKS_IN_FLIGHT;
    }
}

nde_status nde_cuda_map(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_launch launch;
    nde_layout blocks;
    nde_axis rows, cols;
    nde_launch_init(&launch, &nde_map_kernels, call);
    nde_choose_map_panels(&blocks, &rows, &cols, call);
    if (nde_call_writes_zeros(call) && cols.strides[NDE_OUT] == 1 && cols.extent == nde_call_size(call))
        return clear_run((nde_cuda *)backend, call, cols.extent, error);

    bool is_transposed = false;
    for (int view = 1; view < blocks.n_views; view++)
        is_transposed |= nde_runs_down_columns(&rows, &cols, view);
    shape_block(&launch.numbers, launch.key.width, &rows, &cols, moves_vectors(&launch, &blocks, &rows, &cols),
                is_transposed);
    nde_layout_append_blocks(&blocks, &rows, launch.numbers.block_rows);
    nde_layout_append_blocks(&blocks, &cols, launch.numbers.block_cols);
    return nde_launch_call(&launch, (nde_cuda *)backend, call, &blocks, &rows, &cols, error);
}
