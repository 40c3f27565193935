/* The reduce and spread primitives: one launch over the values, and more over any partial results.
 * How threads share an axis sets the order of the arithmetic, so it comes from extents alone. */
#include "backend/primitives/panels.h"
#include "cuda/jit/program_source.h"
#include "cuda/runtime/launch.h"

#include <math.h>

enum { ALONG, ACROSS, PARTIALS };

/* A key's variant is the kind of reduction, or this for a spread, which is a sum. */
enum { SPREAD = NDE_N_REDUCTIONS };

static nde_reduction kind_of(const nde_key *key)
{
    return key->variant == SPREAD ? NDE_SUM : key->variant;
}

/* What it accumulates in: float32, float64, int64 or uint64. */
static nde_dtype wide_dtype(const nde_key *key)
{
    nde_dtype values = nde_key_dtype(key, key->result);
    bool extreme = kind_of(key) != NDE_SUM && kind_of(key) != NDE_PROD;
    return extreme && values == NDE_FLOAT32 ? NDE_FLOAT32 : nde_reduced_dtype(NDE_SUM, values);
}

/* The order of a float reduction follows from the width, which must not change with what has been fused into it. */
static void choose_width(nde_key *key, const nde_call *call)
{
    enum { FLOAT_WIDTH = 4 };
    const nde_reduction kind = nde_folding_of(call)->kind;
    key->variant = (uint8_t)(nde_folding_of(call)->gives_spread ? SPREAD : kind);
    key->width = nde_is_float(nde_key_dtype(key, key->result)) || nde_reduction_finds_position(kind)
                     ? FLOAT_WIDTH
                     : nde_pack_width(call, call->n_operands, 2);
}

/* For argmin and argmax, `combine` says whether its first argument is the better. */
static void write_fold(nde_text *text, const nde_key *key, const char *name)
{
    static const char *const combines[NDE_N_REDUCTIONS] = {
        [NDE_SUM] = "add",     [NDE_PROD] = "multiply",        [NDE_MIN] = "minimum",
        [NDE_MAX] = "maximum", [NDE_ARGMIN] = "beats_minimum", [NDE_ARGMAX] = "beats_maximum"};
    nde_dtype wide = wide_dtype(key);
    const char *compute = nde_spellings[wide].compute;
    bool finds_position = nde_reduction_finds_position(kind_of(key));
    nde_text_add(text, "    typedef %s wide;\n    typedef %s<%s> accumulator;\n", nde_spellings[wide].type,
                 key->variant == SPREAD ? "spread"
                 : finds_position       ? "candidate"
                                        : "total",
                 name);
    nde_text_add(text, "    static NDE_METHOD %s combine(wide a, wide b) { return nde_%s_%s(a, b); }\n",
                 finds_position ? "bool" : "wide", combines[kind_of(key)], compute);
    if (!finds_position)
        nde_text_add(text, "    static NDE_METHOD out_type finish(wide a) { return nde_%s_from_%s(settled(a)); }\n",
                     nde_spellings[key->out_dtype].name, compute);
}

NDE_EMBED(nde_text_of_reduce, "cuda/kernels/reduce.cuh");
const nde_kernel_family nde_reduce_kernels = {.text = nde_text_of_reduce,
                                              .kernels = {"reduce_along", "reduce_across", "reduce_partials"},
                                              .has_program = true,
                                              .folds_values = true,
                                              .counts_positions = true,
                                              .choose = choose_width,
                                              .write_members = write_fold};

/* What one thread folds in a block: enough to hide the merge that follows, and few enough to fill the GPU. */
enum { PACKS_A_THREAD = 16, PARTIALS_A_THREAD = 64 };

/* Threads share a result only if each gets this many loads. */
enum { LEAST_LOADS = 2, LEAST_LOADS_WHEN_BUSY = 8 };

/* From here on every multiprocessor has work. */
enum { MANY_ELEMENTS = 1 << 22 };

/* So many threads load whole sectors of memory together. */
enum { SECTOR_SHIFT = 2 };

/* The row shift for threads that lie across `results`, with their rows sharing an axis of `extent`. */
static int64_t shift_across(int64_t results, int64_t extent)
{
    int64_t sharing_shift = nde_shift_covering(extent / LEAST_LOADS, NDE_BLOCK_SHIFT);
    return nde_larger(nde_shift_covering(results, NDE_WARP_SHIFT), NDE_BLOCK_SHIFT - sharing_shift);
}

static int choose_kernel(nde_launch_numbers *numbers, nde_main_axis main, int64_t width, int64_t size)
{
    if (main.followed_by == 1) {
        /* Merging is dear, so once there are threads enough, a line gets no more than it needs. */
        const int64_t loads = size < MANY_ELEMENTS ? LEAST_LOADS : LEAST_LOADS_WHEN_BUSY;
        numbers->row_shift = nde_shift_covering(main.extent / (loads * width), NDE_BLOCK_SHIFT);
        numbers->row_shift = nde_larger(numbers->row_shift, nde_shift_covering(main.extent / width, SECTOR_SHIFT));
        const int64_t packs = nde_larger(nde_pieces(main.extent, width << numbers->row_shift), 1);
        numbers->block_rows = (NDE_BLOCK_THREADS >> numbers->row_shift) *
                              (numbers->row_shift > SECTOR_SHIFT ? 1 : nde_larger(loads / packs, 1));
        numbers->block_cols = (PACKS_A_THREAD * width) << numbers->row_shift;
        nde_share_line(numbers, width, numbers->row_shift, main.extent % width != 0 && size > main.extent);
        return ALONG;
    }
    numbers->packs_run_down = true;
    numbers->row_shift = shift_across(nde_pieces(main.followed_by, width), main.extent);
    numbers->block_rows = width << numbers->row_shift;
    numbers->block_cols = (int64_t)PACKS_A_THREAD * (NDE_BLOCK_THREADS >> numbers->row_shift);
    numbers->col_step = NDE_BLOCK_THREADS >> numbers->row_shift;
    return ACROSS;
}

static uint64_t identity_of(nde_reduction kind, nde_dtype wide)
{
    static const double identities[NDE_N_REDUCTIONS] = {
        [NDE_PROD] = 1, [NDE_MIN] = INFINITY, [NDE_MAX] = -INFINITY, [NDE_ARGMIN] = INFINITY, [NDE_ARGMAX] = -INFINITY};
    return nde_cast_scalar((nde_scalar){.float64 = identities[kind]}, NDE_FLOAT64, wide).bits;
}

/* Cuts n_partials rows of n_results into panels, of which each leaves one row. */
static void cut_partials(nde_launch_numbers *numbers, nde_reduce_panels *panels)
{
    numbers->row_shift = shift_across(panels->n_results, panels->n_partials);
    numbers->block_rows = (int64_t)1 << numbers->row_shift;
    numbers->block_cols = (int64_t)PARTIALS_A_THREAD * (NDE_BLOCK_THREADS >> numbers->row_shift);
    panels->side = (nde_axis){panels->n_results, {1, 1}};
    panels->main = (nde_axis){panels->n_partials, {0, panels->n_results}};
    panels->n_partials = nde_pieces(panels->n_partials, numbers->block_cols);
    panels->blocks.ndim = 0;
    nde_cut_reduce_panels(panels, numbers->block_rows, numbers->block_cols);
}

static bool launch_passes(nde_cuda *cuda, int stream, nde_launch *launch, int kernel, nde_reduce_panels *panels,
                          nde_error *error)
{
    const nde_key *key = &launch->key;
    const int64_t accumulator_size = (key->variant == SPREAD                       ? 4
                                      : nde_reduction_finds_position(kind_of(key)) ? 2
                                                                                   : 1) *
                                     (int64_t)sizeof(int64_t);
    const uint64_t results = launch->starts[NDE_OUT];
    nde_cu_stream handle = cuda->streams.of[stream].handle;
    for (nde_cu_pointer read = 0;; kernel = PARTIALS) {
        bool is_last = panels->n_partials == 1;
        nde_cu_pointer written = results;
        bool reserved = is_last || nde_cuda_reserve(
                                       cuda, stream,
                                       nde_saturating_product(panels->n_partials * panels->n_results, accumulator_size),
                                       &written, error);
        launch->numbers.reduce.is_last = is_last;
        launch->starts[NDE_OUT] = written;
        bool launched =
            reserved && nde_launch_kernel(launch, kernel, handle, &panels->blocks, &panels->side, &panels->main, error);
        if (read)
            nde_cuda_unreserve(cuda, stream, read);
        if (reserved && !launched && !is_last)
            nde_cuda_unreserve(cuda, stream, written);
        if (!launched || is_last)
            return launched;

        /* The other views are dropped, so that the launch names no memory that it does not use. */
        for (int view = 1; view < panels->blocks.n_views; view++)
            launch->starts[view] = 0;
        launch->starts[1] = read = written;
        cut_partials(&launch->numbers, panels);
    }
}

nde_status nde_cuda_reduce(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cuda *cuda = (nde_cuda *)backend;
    nde_launch launch;
    nde_launch_numbers *numbers = &launch.numbers;
    nde_launch_init(&launch, &nde_reduce_kernels, call);
    numbers->reduce.identity = identity_of(nde_folding_of(call)->kind, wide_dtype(&launch.key));
    numbers->reduce.divisor = nde_folding_of(call)->divisor;
    numbers->reduce.takes_root = nde_folding_of(call)->takes_root;

    nde_main_axis main = nde_choose_main_axis(call);
    int kernel = choose_kernel(numbers, main, launch.key.width, nde_call_size(call));
    nde_reduce_panels panels;
    nde_choose_reduce_panels(&panels, call, main, numbers->block_cols);
    nde_cut_reduce_panels(&panels, numbers->block_rows, numbers->block_cols);

    nde_uses uses;
    int stream = nde_launch_begin(&launch, cuda, call, &panels.blocks, &uses, error);
    if (stream < 0)
        return error->status;
    return nde_cuda_end(cuda, stream, &uses, launch_passes(cuda, stream, &launch, kernel, &panels, error), error);
}
