/* The gather primitive. */
#include "backend/layout.h"
#include "backend/primitives/index.h"
#include "cpu/runtime/traffic.h"

#include <string.h>

enum { SOURCE = 1, INDICES = 2 };

/* How many slices ahead the source is fetched: its addresses are too irregular for the processor to guess. */
enum { LOOK_AHEAD = 16, FETCHED_BYTES = 4 * NDE_CACHE_LINE };

#define NO_FAULT INT64_MAX

typedef struct gather_plan {
    const nde_cpu *cpu;
    const nde_call *call;
    nde_axis slice; /* the innermost axis, if one index serves all of it */
    nde_axis picks; /* the innermost axis but for that one */
    bool is_vector, streams;
    int64_t block;
    nde_layout blocks;
    _Atomic int64_t first_fault; /* the offset of the earliest bad index, so that timing cannot change the message */
} gather_plan;

/* Out of range, it is at least the extent. */
static inline uint64_t wrapped(int64_t index, uint64_t wrap)
{
    return (uint64_t)index + (index < 0 ? wrap : 0);
}

/* Copies `count` slices of `bytes` contiguous bytes, or strided ones if that is 0. Returns how many it did. */
static inline __attribute__((always_inline)) int64_t copy_slices(const gather_plan *plan, const nde_cursor *at,
                                                                 int64_t count, int64_t bytes)
{
    const nde_call *call = plan->call;
    const int64_t itemsize = nde_itemsize(call->out.dtype), index_step = plan->picks.strides[INDICES];
    const int64_t out_step = plan->picks.strides[NDE_OUT] * itemsize, stride = nde_indexing_of(call)->stride * itemsize;
    const int64_t source_step = plan->picks.strides[SOURCE] * itemsize;
    const uint64_t extent = (uint64_t)nde_indexing_of(call)->extent,
                   wrap = call->operands[1].dtype == NDE_INT64 ? extent : 0;
    const int64_t *indices = (const int64_t *)nde_view_data(&call->operands[1]) + at->offsets[INDICES];
    char *source = nde_view_data(&call->operands[0]) + at->offsets[SOURCE] * itemsize;
    char *out = nde_view_data(&call->out) + at->offsets[NDE_OUT] * itemsize;

    for (int64_t i = 0; i < count; i++, out += out_step, source += source_step) {
        uint64_t index = wrapped(indices[i * index_step], wrap);
        if (index >= extent)
            return i;
        if (bytes > (int64_t)sizeof(nde_scalar) && i + LOOK_AHEAD < count) {
            uint64_t later = wrapped(indices[(i + LOOK_AHEAD) * index_step], wrap);
            for (int64_t line = 0; later < extent && line < nde_lesser(bytes, FETCHED_BYTES); line += NDE_CACHE_LINE)
                nde_fetch(source, (int64_t)later * stride + line);
        }
        char *slice = source + (int64_t)index * stride;
        if (bytes > (int64_t)sizeof(nde_scalar) && plan->streams)
            nde_stream_bytes(plan->cpu->loops, out, slice, bytes);
        else if (bytes)
            memcpy(out, slice, (size_t)bytes);
        else
            plan->cpu->loops->moves->copy[itemsize](
                &(nde_panel){out, 0, 1}, &(nde_panel){slice, 0, plan->slice.strides[SOURCE]}, 1, plan->slice.extent);
    }
    return count;
}

/* The same for packed indices into one packed vector. */
static inline __attribute__((always_inline)) int64_t copy_elements(const gather_plan *plan, const nde_cursor *at,
                                                                   int64_t count, int64_t size)
{
    const nde_call *call = plan->call;
    if (!plan->is_vector)
        return copy_slices(plan, at, count, size);
    const uint64_t extent = (uint64_t)nde_indexing_of(call)->extent,
                   wrap = call->operands[1].dtype == NDE_INT64 ? extent : 0;
    const int64_t *indices = (const int64_t *)nde_view_data(&call->operands[1]) + at->offsets[INDICES];
    const char *source = nde_view_data(&call->operands[0]) + at->offsets[SOURCE] * size;
    char *out = nde_view_data(&call->out) + at->offsets[NDE_OUT] * size;
    const int64_t fetching = nde_indexing_of(call)->extent * size > NDE_NEAR_BYTES ? count - NDE_ELEMENTS_AHEAD : 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        uint64_t index = (uint64_t)indices[i];
        if (__builtin_expect(index >= extent, 0) && (index = wrapped(indices[i], wrap)) >= extent)
            return i;
        if (i < fetching)
            nde_fetch(source, (int64_t)((uint64_t)indices[i + NDE_ELEMENTS_AHEAD] * (uint64_t)size));
        memcpy(out + i * size, source + (int64_t)index * size, (size_t)size);
    }
    return count;
}

static int64_t copy_block(const gather_plan *plan, const nde_cursor *at, int64_t count)
{
    bool contiguous = plan->slice.extent == 1 || plan->slice.strides[SOURCE] == 1;
    int64_t bytes = contiguous ? plan->slice.extent * nde_itemsize(plan->call->out.dtype) : 0;
    switch (bytes) {
    case 1:
        return copy_elements(plan, at, count, 1);
    case 2:
        return copy_elements(plan, at, count, 2);
    case 4:
        return copy_elements(plan, at, count, 4);
    case 8:
        return copy_elements(plan, at, count, 8);
    default:
        return copy_slices(plan, at, count, bytes);
    }
}

static void run_blocks(void *context, int64_t first, int64_t end)
{
    gather_plan *plan = context;
    nde_cursor cursor;
    nde_cursor_seek(&cursor, &plan->blocks, first);
    for (int64_t block = first; block < end; block++, nde_cursor_advance(&cursor, &plan->blocks)) {
        int64_t count = nde_lesser(plan->block, plan->picks.extent - cursor.index[plan->blocks.ndim - 1] * plan->block);
        int64_t done = copy_block(plan, &cursor, count);
        if (done < count)
            nde_lower_atomically(&plan->first_fault, cursor.offsets[INDICES] + done * plan->picks.strides[INDICES]);
    }
    if (plan->streams)
        plan->cpu->loops->moves->fence();
}

nde_status nde_cpu_gather(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    enum { COST_OF_A_PICK = 8 };
    (void)work;
    gather_plan plan;
    nde_layout *layout = &plan.blocks;
    plan.cpu = (const nde_cpu *)backend;
    plan.call = call;
    atomic_init(&plan.first_fault, NO_FAULT);

    nde_layout_of_call(layout, call, UINT64_MAX);
    nde_layout_merge(layout);
    int32_t axis = layout->ndim - 1;
    nde_layout_remove(layout, axis >= 0 && layout->axes[axis].strides[INDICES] == 0 ? axis : -1, &plan.slice);
    nde_layout_remove(layout, layout->ndim - 1, &plan.picks);
    const int64_t *steps = plan.picks.strides;
    plan.is_vector = plan.slice.extent == 1 && nde_indexing_of(call)->stride == 1 && steps[NDE_OUT] == 1 &&
                     steps[SOURCE] == 0 && steps[INDICES] == 1;
    const int64_t itemsize = nde_itemsize(call->out.dtype), bytes = nde_call_size(call) * itemsize;
    plan.streams =
        nde_should_stream(plan.cpu, call->out.buffer, bytes, bytes) &&
        (plan.slice.extent * itemsize % NDE_CACHE_LINE == 0 || plan.slice.extent * itemsize >= NDE_LEAST_STREAMED);
    int64_t cost = plan.slice.extent + COST_OF_A_PICK;
    plan.block = nde_clamp(nde_cpu_chunk_cost(plan.cpu) / cost, 1, plan.picks.extent);
    nde_layout_append_blocks(layout, &plan.picks, plan.block);
    nde_cpu_share(plan.cpu, nde_layout_size(layout), plan.block * cost, run_blocks, &plan);

    if (plan.first_fault == NO_FAULT)
        return NDE_OK;
    uint64_t index = ((const uint64_t *)nde_view_data(&call->operands[1]))[plan.first_fault];
    return nde_index_error(error, nde_indexing_of(call), index);
}
