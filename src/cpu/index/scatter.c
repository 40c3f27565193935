/* The scatter primitive.
 *
 * Threads never meet at an element, and each keeps the indices' order. They divide an axis other than the one that
 * is scattered along, or else the target: each then reads all the indices, and takes those in its own range. */
#include "backend/layout.h"
#include "backend/scalar.h"
#include "cpu/index/scatter_sums.h"
#include "cpu/runtime/cpu.h"

#include <string.h>

enum { VALUES = 1, INDICES = 2 };

/* A run of single elements. Its steps are in bytes, but for the indices'. */
typedef struct run {
    char *out;
    const char *values;
    const int64_t *indices;
    int64_t out_step, value_step, index_step, count, stride, extent;
} run;

static inline int64_t wrapped(int64_t index, int64_t extent)
{
    return index + (index < 0 ? extent : 0);
}

/* Stops at a bad index, and says so. */
#define COMBINE_RUN(name, T, combine)                                                                                  \
    static bool name(const run *elements)                                                                              \
    {                                                                                                                  \
        const run r = *elements;                                                                                       \
        int64_t i = 0;                                                                                                 \
        if (r.out_step == 0 && r.index_step == 1 && r.stride == sizeof(T)) {                                           \
            const int64_t fetching = r.extent * r.stride > NDE_NEAR_BYTES ? r.count - NDE_ELEMENTS_AHEAD : 0;          \
            _Pragma("GCC unroll 2") for (; i < r.count; i++)                                                           \
            {                                                                                                          \
                const int64_t index = r.indices[i];                                                                    \
                if (__builtin_expect((uint64_t)index >= (uint64_t)r.extent, 0))                                        \
                    break;                                                                                             \
                T *to = (T *)r.out + index;                                                                            \
                if (i < fetching)                                                                                      \
                    nde_fetch(r.out, (int64_t)((uint64_t)r.indices[i + NDE_ELEMENTS_AHEAD] * sizeof(T)));              \
                *to = (T)combine(*to, *(const T *)(r.values + i * r.value_step));                                      \
            }                                                                                                          \
        }                                                                                                              \
        for (; i < r.count; i++) {                                                                                     \
            int64_t index = wrapped(r.indices[i * r.index_step], r.extent);                                            \
            if ((uint64_t)index >= (uint64_t)r.extent)                                                                 \
                return false;                                                                                          \
            T *to = (T *)(r.out + i * r.out_step + index * r.stride);                                                  \
            *to = (T)combine(*to, *(const T *)(r.values + i * r.value_step));                                          \
        }                                                                                                              \
        return true;                                                                                                   \
    }
#define ENTRY(name, T, combine) name,

NDE_FOR_COMBINATIONS(COMBINE_RUN)
static bool (*const combine_run[])(const run *) = {NDE_FOR_COMBINATIONS(ENTRY)};

static nde_combiner combiner_for(nde_combination combination, nde_dtype dtype)
{
    const int size = __builtin_ctzll((uint64_t)nde_itemsize(dtype)), is_double = dtype == NDE_FLOAT64;
    if (combination == NDE_REPLACE)
        return NDE_COMBINER_replace_8 + size;
    if (combination == NDE_ADD_TO)
        return nde_is_float(dtype) ? NDE_COMBINER_add_float32 + is_double : NDE_COMBINER_add_8 + size;
    if (nde_is_float(dtype))
        return NDE_COMBINER_larger_float32 + is_double;
    return (nde_kind_of(dtype) == NDE_KIND_SIGNED ? NDE_COMBINER_larger_int8 : NDE_COMBINER_larger_uint8) + size;
}

typedef struct scatter_plan {
    nde_cpu *cpu;
    const nde_call *call;
    const int64_t *indices;
    int64_t itemsize;
    nde_combiner combiner;
    nde_layout outer;
    nde_axis picks;  /* the innermost axis but for the slice */
    nde_axis slice;  /* the innermost axis, if one index serves all of it and it is packed */
    int32_t divided; /* the axis that threads divide; outer.ndim is `picks` */
    int64_t n_parts;
    _Atomic int64_t first_fault;
} scatter_plan;

/* ---- The check ---- */

enum { CHECKED_AT_ONCE = 4096 };

static void check_blocks(void *context, int64_t first, int64_t end)
{
    scatter_plan *plan = context;
    const int64_t high = nde_indexing_of(plan->call)->extent - 1, step = plan->picks.strides[INDICES];
    const int64_t low = plan->call->operands[1].dtype == NDE_INT64 ? -nde_indexing_of(plan->call)->extent : 0;
    int64_t fault = INT64_MAX;
    nde_cursor at;
    nde_cursor_seek(&at, &plan->outer, first);
    for (int64_t block = first; block < end; block++, nde_cursor_advance(&at, &plan->outer)) {
        int64_t count =
            nde_lesser(CHECKED_AT_ONCE, plan->picks.extent - at.index[plan->outer.ndim - 1] * CHECKED_AT_ONCE);
        if (NDE_LOOPS(plan->cpu->loops, nde_pick_loops)
                ->are_within(plan->indices + at.offsets[INDICES], count, step, low, high))
            continue;
        for (int64_t i = 0, offset = at.offsets[INDICES]; i < count; i++, offset += step)
            if (plan->indices[offset] < low || plan->indices[offset] > high)
                fault = nde_lesser(fault, offset);
    }
    nde_lower_atomically(&plan->first_fault, fault);
}

static void check_indices(scatter_plan *plan)
{
    uint64_t varying = 0;
    for (int32_t axis = 0; axis < NDE_MAX_CALL_NDIM && axis < plan->call->ndim; axis++)
        varying |= (uint64_t)(plan->call->operands[1].strides[axis] != 0) << axis;
    nde_layout_of_call(&plan->outer, plan->call, varying);
    for (int32_t axis = 0; axis < plan->outer.ndim; axis++)
        plan->outer.axes[axis].strides[NDE_OUT] = plan->outer.axes[axis].strides[VALUES] = 0;
    nde_layout_sort_by_operands(&plan->outer);
    nde_layout_merge(&plan->outer);
    nde_layout_remove(&plan->outer, plan->outer.ndim - 1, &plan->picks);
    nde_layout_append_blocks(&plan->outer, &plan->picks, CHECKED_AT_ONCE);
    nde_cpu_share(plan->cpu, nde_layout_size(&plan->outer), nde_lesser(plan->picks.extent, CHECKED_AT_ONCE),
                  check_blocks, plan);
}

/* ---- The writing ---- */

enum { TILE = 256 };

/* Into a target that stays in cache, an element is written as fast as its index is passed over. */
enum { CACHED_BYTES = 8 << 20 };

/* Lists the picks of a tile whose indices are from `low` to below `high`, and those indices. */
static int64_t list_own(const run *r, int64_t first, int64_t low, int64_t high, int64_t *picks, int64_t *indices)
{
    const int64_t end = nde_lesser(first + TILE, r->count), step = r->index_step, extent = r->extent;
    const int64_t *all = r->indices;
    int64_t count = 0;
    for (int64_t i = first; i < end; i++) {
        int64_t index = wrapped(all[i * step], extent);
        picks[count] = i;
        indices[count] = index;
        count += (uint64_t)(index - low) < (uint64_t)(high - low);
    }
    return count;
}

static void scatter_slices(const scatter_plan *plan, const run *r, int64_t low, int64_t high)
{
    enum { SLICES_AHEAD = 6, FETCHED_BYTES = 4 * NDE_CACHE_LINE };
    const int64_t width = plan->slice.extent, fetched = nde_lesser(width * plan->itemsize, FETCHED_BYTES);
    int64_t picks[TILE], indices[TILE];
    for (int64_t first = 0; first < r->count; first += TILE) {
        int64_t count = list_own(r, first, low, high, picks, indices);
        for (int64_t i = 0; i < count; i++) {
            int64_t later = nde_lesser(i + SLICES_AHEAD, count - 1);
            for (int64_t line = 0; line < fetched; line += NDE_CACHE_LINE) {
                nde_fetch(r->out, picks[later] * r->out_step + indices[later] * r->stride + line);
                nde_fetch(r->values, picks[later] * r->value_step + line);
            }
            NDE_LOOPS(plan->cpu->loops, nde_pick_loops)
                ->combine_row[plan->combiner](r->out + picks[i] * r->out_step + indices[i] * r->stride,
                                              r->values + picks[i] * r->value_step, width);
        }
    }
}

static inline void pack_values(char *packed, const run *r, const int64_t *picks, const int64_t *indices, int64_t count,
                               size_t size)
{
    for (int64_t i = 0; i < count; i++) {
        nde_fetch(r->out, indices[i] * r->stride);
        memcpy(packed + (size_t)i * size, r->values + picks[i] * r->value_step, size);
    }
}

/* For a run whose elements can meet. */
static void scatter_own_elements(const scatter_plan *plan, const run *r, int64_t low, int64_t high)
{
    int64_t picks[TILE], indices[TILE];
    nde_scalar values[TILE];
    run own = {r->out, (char *)values, indices, 0, plan->itemsize, 1, 0, r->stride, r->extent};
    for (int64_t first = 0; first < r->count; first += TILE) {
        own.count = list_own(r, first, low, high, picks, indices);
        if (plan->itemsize == 4)
            pack_values((char *)values, r, picks, indices, own.count, 4);
        else if (plan->itemsize == 8)
            pack_values((char *)values, r, picks, indices, own.count, 8);
        else
            pack_values((char *)values, r, picks, indices, own.count, (size_t)plan->itemsize);
        combine_run[plan->combiner](&own);
    }
}

/* `outer` and `n_picks` are this thread's part, which begins `skipped` along the divided axis. */
static void scatter_part(const scatter_plan *plan, const nde_layout *outer, int64_t n_picks, const int64_t *skipped,
                         int64_t low, int64_t high)
{
    const nde_call *call = plan->call;
    const int64_t size = plan->itemsize, *steps = plan->picks.strides, n_runs = nde_layout_size(outer);
    char *out = nde_view_data(&call->out) + skipped[NDE_OUT] * size;
    const char *values = nde_view_data(&call->operands[0]) + skipped[VALUES] * size;
    run r = {.out_step = steps[NDE_OUT] * size,
             .value_step = steps[VALUES] * size,
             .index_step = steps[INDICES],
             .count = n_picks,
             .stride = nde_indexing_of(call)->stride * size,
             .extent = nde_indexing_of(call)->extent};
    nde_cursor at;
    nde_cursor_seek(&at, outer, 0);
    for (int64_t i = 0; i < n_runs; i++, nde_cursor_advance(&at, outer)) {
        r.out = out + at.offsets[NDE_OUT] * size;
        r.values = values + at.offsets[VALUES] * size;
        r.indices = plan->indices + skipped[INDICES] + at.offsets[INDICES];
        if (plan->slice.extent > 1)
            scatter_slices(plan, &r, low, high);
        else if (high - low < r.extent)
            scatter_own_elements(plan, &r, low, high);
        else
            combine_run[plan->combiner](&r);
    }
}

static int64_t edge(int64_t extent, int64_t part, int64_t n_parts)
{
    return extent / n_parts * part + nde_lesser(part, extent % n_parts);
}

static void scatter_target_part(void *context, int64_t part)
{
    const scatter_plan *plan = context;
    const int64_t extent = nde_indexing_of(plan->call)->extent, none[INDICES + 1] = {0};
    scatter_part(plan, &plan->outer, plan->picks.extent, none, edge(extent, part, plan->n_parts),
                 edge(extent, part + 1, plan->n_parts));
}

static void scatter_axis_part(void *context, int64_t part)
{
    const scatter_plan *plan = context;
    nde_layout outer = plan->outer;
    nde_axis picks = plan->picks, *divided = plan->divided < outer.ndim ? &outer.axes[plan->divided] : &picks;
    const int64_t first = edge(divided->extent, part, plan->n_parts), *steps = divided->strides;
    const int64_t skipped[] = {first * steps[NDE_OUT], first * steps[VALUES], first * steps[INDICES]};
    divided->extent = edge(divided->extent, part + 1, plan->n_parts) - first;
    scatter_part(plan, &outer, picks.extent, skipped, 0, nde_indexing_of(plan->call)->extent);
}

static void choose_axes(scatter_plan *plan)
{
    enum { SHORT_RUN = 4 };
    nde_layout *outer = &plan->outer;
    nde_layout_of_call(outer, plan->call, UINT64_MAX);
    nde_layout_merge(outer);
    const int32_t last = outer->ndim - 1;
    const int64_t *steps = outer->axes[nde_larger(last, 0)].strides;
    bool has_slice = last >= 0 && steps[INDICES] == 0 && steps[NDE_OUT] == 1 && steps[VALUES] == 1;
    nde_layout_remove(outer, has_slice ? last : -1, &plan->slice);
    int32_t inner = outer->ndim - 1;
    if (inner > 0 && outer->axes[inner].extent < SHORT_RUN)
        inner = nde_layout_longest(outer);
    nde_layout_remove(outer, inner, &plan->picks);
}

/* The most parts that the best axis can be divided into. */
static int64_t choose_divided_axis(scatter_plan *plan)
{
    enum { LEAST_RUN = 64 };
    int64_t most = 1;
    for (int32_t axis = 0; axis <= plan->outer.ndim && most < plan->cpu->threads; axis++) {
        const nde_axis *a = axis < plan->outer.ndim ? &plan->outer.axes[axis] : &plan->picks;
        /* Parts should not share cache lines. */
        int64_t parts = nde_lesser(a->extent, a->extent * nde_magnitude(a->strides[NDE_OUT]) / LEAST_RUN);
        if (parts > most) {
            most = parts;
            plan->divided = axis;
        }
    }
    return most;
}

/* Many indices into a small vector are read only once: they go to a copy, which is kept if all were good. */
static bool scatter_through_copy(scatter_plan *plan)
{
    const nde_call *call = plan->call;
    const int64_t size = plan->itemsize, extent = nde_indexing_of(call)->extent, *steps = plan->picks.strides;
    nde_room copy;
    if (plan->outer.ndim || plan->slice.extent > 1 || steps[NDE_OUT] || nde_indexing_of(call)->stride != 1 ||
        call->operands[1].dtype != NDE_INT64 || extent > plan->picks.extent || extent * size > CACHED_BYTES ||
        plan->picks.extent < CHECKED_AT_ONCE || !nde_cpu_take_room(plan->cpu, &copy, extent * size))
        return false;
    memcpy(copy.data, nde_view_data(&call->out), (size_t)(extent * size));
    bool all_good =
        combine_run[plan->combiner](&(run){copy.data, nde_view_data(&call->operands[0]), plan->indices, 0,
                                           steps[VALUES] * size, steps[INDICES], plan->picks.extent, size, extent});
    if (all_good)
        memcpy(nde_view_data(&call->out), copy.data, (size_t)(extent * size));
    nde_cpu_give_room(plan->cpu, &copy);
    return all_good;
}

nde_status nde_cpu_scatter(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    scatter_plan plan;
    plan.cpu = (nde_cpu *)backend;
    plan.call = call;
    plan.indices = (const int64_t *)nde_view_data(&call->operands[1]);
    plan.itemsize = nde_itemsize(call->out.dtype);
    plan.combiner = combiner_for(nde_indexing_of(call)->combination, call->out.dtype);
    choose_axes(&plan);
    /* An element that gets one value is rounded once anyway. */
    const bool widens = plan.combiner == NDE_COMBINER_add_float32 && call->shape[nde_indexing_of(call)->along] > 1;
    if (widens ? nde_cpu_try_scatter_sums(plan.cpu, call) : scatter_through_copy(&plan))
        return NDE_OK;

    atomic_init(&plan.first_fault, INT64_MAX);
    check_indices(&plan);
    if (plan.first_fault != INT64_MAX)
        return nde_index_error(error, nde_indexing_of(call), (uint64_t)plan.indices[plan.first_fault]);
    if (widens)
        return nde_cpu_scatter_sums(plan.cpu, call) ? NDE_OK : nde_cpu_lacked_room(error);

    choose_axes(&plan);
    const int64_t worthwhile = nde_clamp(nde_call_size(call) / nde_cpu_chunk_cost(plan.cpu), 1, plan.cpu->threads);
    plan.n_parts = nde_lesser(choose_divided_axis(&plan), worthwhile);
    if (plan.n_parts > 1) {
        nde_cpu_each(plan.cpu, plan.n_parts, scatter_axis_part, &plan);
        return NDE_OK;
    }
    if (plan.slice.extent > 1 ||
        (plan.picks.strides[NDE_OUT] == 0 && nde_indexing_of(call)->extent > CACHED_BYTES / plan.itemsize))
        plan.n_parts = nde_lesser(worthwhile, nde_indexing_of(call)->extent);
    nde_cpu_each(plan.cpu, plan.n_parts, scatter_target_part, &plan);
    return NDE_OK;
}
