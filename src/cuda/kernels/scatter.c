/* The scatter primitive. One launch checks the indices, and the later ones write nothing if it found a bad one.
 * Where order matters, each line of indices is sorted, so that those that meet are neighbours. */
#include "cuda/jit/program_source.h"
#include "cuda/kernels/sort.h"
#include "cuda/runtime/indices.h"

enum { CHECK, ELEMENTS, LONG_RUNS };

/* Where the order cannot matter and the GPU has an instruction for it, a scatter need not sort. */
static bool scatters_in_any_order(const nde_key *key)
{
    return key->variant != NDE_REPLACE &&
           (key->out_dtype == NDE_BOOL || (nde_is_integer(key->out_dtype) && nde_itemsize(key->out_dtype) >= 4));
}

static void write_combination(nde_text *text, const nde_key *key, const char *name)
{
    (void)name;
    const char *compute = nde_spellings[key->out_dtype].compute;
    nde_text_add(text, "    enum { REPLACES = %d, ADDS = %d, IN_ANY_ORDER = %d };\n", key->variant == NDE_REPLACE,
                 key->variant == NDE_ADD_TO, scatters_in_any_order(key));
    nde_text_add(
        text, "    static NDE_METHOD out_type combine(out_type a, out_type b) { return (out_type)nde_%s_%s(a, b); }\n",
        key->variant == NDE_ADD_TO ? "add" : "maximum", compute);
}

/* Moving an element needs only its size, and so does adding integers. */
static void choose_dtype(nde_key *key, const nde_call *call)
{
    key->variant = (uint8_t)nde_indexing_of(call)->combination;
    if (key->variant == NDE_KEEP_LARGER || (key->variant == NDE_ADD_TO && nde_is_float(call->out.dtype)))
        key->out_dtype = (uint8_t)call->out.dtype;
}

NDE_EMBED(nde_text_of_scatter, "cuda/kernels/scatter.cuh");
const nde_kernel_family nde_scatter_kernels = {.text = nde_text_of_scatter,
                                               .kernels = {"scatter_check", "scatter_elements", "scatter_long_runs"},
                                               .counts_positions = true,
                                               .choose = choose_dtype,
                                               .write_members = write_combination};

/* The axis on which elements can meet, the innermost of the others, and the rest. */
typedef struct lines {
    nde_axis along, inner;
    nde_layout others;
} lines;

static void take_inner_axis(lines *l)
{
    nde_layout_sort_by_output(&l->others);
    nde_layout_merge(&l->others);
    const int32_t last = l->others.ndim - 1;
    const bool small = last >= 0 && nde_saturating_product(l->others.axes[last].extent, l->along.extent) < 128;
    nde_layout_remove(&l->others, small ? nde_layout_longest(&l->others) : last, &l->inner);
}

/* `checked` has each line of indices once, and its output is a row-major copy of them. With `sorts`, `written` takes
 * its indices from such a copy, and leaves moving along its values to the kernel. Returns how many lines there are. */
static int64_t find_lines(lines *checked, lines *written, const nde_call *call, bool sorts)
{
    nde_axis_of_call(&written->along, call, nde_indexing_of(call)->along);
    written->along.strides[NDE_PLACES] = 1;
    nde_layout_of_call(&written->others, call, ~(UINT64_C(1) << nde_indexing_of(call)->along));
    nde_layout_sort_by_output(&written->others);
    checked->others.ndim = 0;
    checked->others.n_views = written->others.n_views = NDE_PLACES + 1;

    const int64_t length = written->along.extent;
    int64_t count = 1;
    checked->along = (nde_axis){length, {[NDE_OUT] = 1, [NDE_TARGETS] = written->along.strides[NDE_TARGETS]}};
    for (int32_t i = written->others.ndim - 1; i >= 0; i--) {
        nde_axis *axis = &written->others.axes[i];
        axis->strides[NDE_PLACES] = 0;
        if (axis->strides[NDE_TARGETS] == 0)
            continue;
        checked->others.axes[checked->others.ndim++] =
            (nde_axis){axis->extent, {[NDE_OUT] = count * length, [NDE_TARGETS] = axis->strides[NDE_TARGETS]}};
        if (sorts)
            axis->strides[NDE_TARGETS] = count * length;
        count *= axis->extent;
    }
    if (sorts) {
        written->along.strides[NDE_TARGETS] = 1;
        written->along.strides[NDE_SCATTERED] = 0;
    }
    take_inner_axis(checked);
    take_inner_axis(written);
    return count;
}

static void launch_panels(nde_passes *passes, nde_launch *launch, int kernel, const lines *l, const nde_axis *rows,
                          const nde_axis *cols)
{
    nde_layout blocks = l->others;
    nde_layout_append_blocks(&blocks, rows, launch->numbers.block_rows);
    nde_layout_append_blocks(&blocks, cols, launch->numbers.block_cols);
    passes->ok = passes->ok && nde_launch_kernel(launch, kernel, passes->handle, &blocks, rows, cols, passes->error);
}

/* A thread for each element. Neighbours lie on the axis that has the shorter step through memory. */
static void launch_elements(nde_passes *passes, nde_launch *launch, int kernel, const lines *l, int64_t step_along,
                            int64_t step_across)
{
    const bool across = l->inner.extent > 1 && nde_magnitude(step_across) <= nde_magnitude(step_along);
    const nde_axis *rows = across ? &l->along : &l->inner, *cols = across ? &l->inner : &l->along;
    launch->numbers.row_shift = nde_shift_covering(cols->extent, NDE_BLOCK_SHIFT);
    launch->numbers.block_rows = NDE_BLOCK_THREADS >> launch->numbers.row_shift;
    launch->numbers.block_cols = (int64_t)1 << launch->numbers.row_shift;
    launch_panels(passes, launch, kernel, l, rows, cols);
}

static void sort_targets(nde_passes *passes, nde_launch *launch, const nde_module *sorter, nde_cu_pointer targets,
                         int64_t n_lines)
{
    const int64_t length = launch->numbers.gather.length;
    launch->starts[NDE_TARGETS] = nde_passes_reserve(passes, n_lines * length, sizeof(int64_t));
    launch->numbers.gather.order = nde_passes_reserve(passes, n_lines * length, sizeof(int64_t));
    nde_sort_rows(passes, sorter,
                  (nde_sort_numbers){.rows = n_lines,
                                     .length = length,
                                     .kept = length,
                                     .ordering = nde_ordering_of(NDE_UINT64, false),
                                     .elements = targets,
                                     .values = launch->starts[NDE_TARGETS],
                                     .positions = launch->numbers.gather.order});
}

static nde_status queue(nde_cuda *cuda, const nde_call *call, nde_staging *flag, nde_error *error)
{
    nde_launch launch;
    nde_launch_init(&launch, &nde_scatter_kernels, call);
    const bool sorts = !scatters_in_any_order(&launch.key);
    lines checked, written;
    const int64_t n_lines = find_lines(&checked, &written, call, sorts), length = written.along.extent;
    const int32_t ndim = (int32_t)nde_larger(checked.others.ndim, written.others.ndim) + 2;

    const nde_module *sorter =
        sorts ? nde_sort_module(cuda, nde_indexing_of(call)->extent <= UINT32_MAX, length, error) : NULL;
    nde_passes passes;
    if ((sorts && !sorter) || !nde_launch_find_module(&launch, cuda, ndim, error) ||
        !nde_passes_begin(&passes, cuda, call, error))
        return error->status;
    nde_indices_begin(&passes, call, &launch.numbers, flag);
    launch.numbers.gather.length = length;
    launch.numbers.gather.value_stride = call->operands[0].strides[nde_indexing_of(call)->along];

    const nde_cu_pointer targets = sorts ? nde_passes_reserve(&passes, n_lines * length, sizeof(int64_t)) : 0;
    launch.starts[NDE_OUT] = targets;
    launch_elements(&passes, &launch, CHECK, &checked, checked.along.strides[NDE_TARGETS],
                    checked.inner.strides[NDE_TARGETS]);
    if (sorts)
        sort_targets(&passes, &launch, sorter, targets, n_lines);

    launch.starts[NDE_OUT] = nde_view_address(&call->out);
    launch_elements(&passes, &launch, ELEMENTS, &written, nde_indexing_of(call)->stride,
                    written.inner.strides[NDE_OUT]);
    if (sorts && nde_indexing_of(call)->combination != NDE_REPLACE && length > NDE_LONG_RUN) {
        launch.numbers.block_rows = NDE_LONG_RUN;
        launch.numbers.block_cols = 1;
        launch_panels(&passes, &launch, LONG_RUNS, &written, &written.along, &written.inner);
    }
    return nde_indices_end(&passes, flag);
}

nde_status nde_cuda_scatter(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    return nde_indices_run((nde_cuda *)backend, queue, call, error);
}
