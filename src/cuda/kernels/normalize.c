/* The normalizing map: one launch, in which a block takes whole lines. How threads share a line sets the order of the
 * arithmetic, so it comes from extents alone. */
#include "backend/primitives/normalize.h"
#include "cuda/runtime/launch.h"

static void choose_width(nde_key *key, const nde_call *call)
{
    key->variant = (uint8_t)nde_normalizing_of(call)->kind;
    key->width = nde_pack_width(call, 0, nde_itemsize(call->out.dtype));
}

static void write_kind(nde_text *text, const nde_key *key, const char *name)
{
    (void)name;
    nde_text_add(text, "    enum { STANDARDIZES = %d, SCALES = %d, GIVES_LOGARITHM = %d };\n",
                 key->variant == NDE_LAYER_NORM, key->variant == NDE_RMS_NORM, key->variant == NDE_LOG_SOFTMAX);
}

/* Its blocks load, merge and store by turns, so a multiprocessor needs several to keep memory busy. */
NDE_EMBED(nde_text_of_normalize, "cuda/kernels/normalize.cuh");
const nde_kernel_family nde_normalize_kernels = {.text = nde_text_of_normalize,
                                                 .kernels = {"normalize"},
                                                 .has_program = true,
                                                 .least_blocks = 3,
                                                 .choose = choose_width,
                                                 .write_members = write_kind};

/* So many neighbouring lines fill a sector of memory. */
enum { SIDE_BY_SIDE_SHIFT = 3 };

/* With fewer elements, more threads to a line finish it sooner. */
enum { MANY_ELEMENTS = 1 << 20, FEW_PACKS = 2 };

static void share_lines(nde_launch_numbers *numbers, const nde_call *call, int64_t width)
{
    const int64_t length = call->shape[nde_normalizing_of(call)->axis];
    int64_t inner = 1;
    for (int32_t axis = nde_normalizing_of(call)->axis + 1; axis < call->ndim; axis++)
        inner *= call->shape[axis];
    const int64_t held = nde_call_size(call) < MANY_ELEMENTS
                             ? FEW_PACKS * width
                             : NDE_HELD_BYTES / nde_larger(nde_itemsize(call->out.dtype), 4);
    int64_t shift =
        nde_shift_covering(nde_pieces(length, held), NDE_BLOCK_SHIFT - nde_shift_covering(inner, SIDE_BY_SIDE_SHIFT));
    if (inner == 1)
        shift = nde_larger(shift, nde_shift_covering(nde_pieces(length, width), 2));
    numbers->normalize.is_across = inner > 1;
    numbers->row_shift = inner > 1 ? NDE_BLOCK_SHIFT - shift : shift;
    numbers->block_rows = NDE_BLOCK_THREADS >> shift;
    numbers->block_cols = length;
    nde_share_line(numbers, width, shift, inner == 1 && length % width != 0);
}

nde_status nde_cuda_normalizing_map(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_launch launch;
    nde_layout blocks;
    nde_axis rows, cols;
    nde_launch_init(&launch, &nde_normalize_kernels, call);
    share_lines(&launch.numbers, call, launch.key.width);
    nde_axis_of_call(&cols, call, nde_normalizing_of(call)->axis);
    launch.numbers.normalize.epsilon = nde_normalizing_of(call)->epsilon;
    launch.numbers.normalize.share = 1 / (double)cols.extent;

    nde_layout_of_call(&blocks, call, ~(UINT64_C(1) << nde_normalizing_of(call)->axis));
    nde_layout_merge(&blocks);
    const int32_t last = blocks.ndim - 1;
    const bool fills_block = last >= 0 && blocks.axes[last].extent >= launch.numbers.block_rows;
    nde_layout_remove(&blocks, fills_block ? last : nde_layout_longest(&blocks), &rows);
    nde_layout_append_blocks(&blocks, &rows, launch.numbers.block_rows);
    nde_layout_append_blocks(&blocks, &cols, cols.extent);
    return nde_launch_call(&launch, (nde_cuda *)backend, call, &blocks, &rows, &cols, error);
}
