/* A line is the picks that can meet. Where they are single elements and many, they go to a float64 copy of the
 * target's line, a block at a time if that is long. Otherwise they are grouped by index, and each group is added up. */
#include "cpu/index/scatter_sums.h"

#include "backend/layout.h"

#include <string.h>

enum { VALUES = 1, INDICES = 2 };

enum { NARROWEST_SLICE = 4 };

typedef struct sums_plan {
    nde_cpu *cpu;
    const nde_call *call;
    nde_layout lines;
    nde_axis along;
    int64_t width;    /* of the packed slice that one index serves */
    int64_t n_slots;  /* of the table that groups the picks; 0 if they go to a copy */
    int64_t n_blocks; /* 0 if one copy holds the line */
    int64_t room_bytes, n_parts;
    nde_room room;
} sums_plan;

typedef struct line {
    const sums_plan *plan;
    float *out;
    const float *values;
    const int64_t *indices;
    void *room;
    int64_t n_parts;
    atomic_bool has_fault;
} line;

static inline int64_t wrapped(int64_t index, int64_t extent)
{
    return index + (index < 0 ? extent : 0);
}

static inline int64_t index_at(const line *l, int64_t pick)
{
    return wrapped(l->indices[pick * l->plan->along.strides[INDICES]], nde_indexing_of(l->plan->call)->extent);
}

static int64_t edge(int64_t extent, int64_t part, int64_t n_parts)
{
    return extent / n_parts * part + nde_lesser(part, extent % n_parts);
}

/* The loops of casts take whole groups of NDE_LANES. */
static void widen(const line *l, double *sums, const float *from, int64_t count)
{
    const int64_t stride = nde_indexing_of(l->plan->call)->stride, whole = stride == 1 ? count & -NDE_LANES : 0;
    if (whole)
        l->plan->cpu->loops->casts->from_to[NDE_FLOAT32][NDE_FLOAT64](sums, from, NULL, NULL, whole);
    for (int64_t i = whole; i < count; i++)
        sums[i] = from[i * stride];
}

static void narrow(const line *l, float *to, const double *sums, int64_t count)
{
    const int64_t stride = nde_indexing_of(l->plan->call)->stride, whole = stride == 1 ? count & -NDE_LANES : 0;
    if (whole)
        l->plan->cpu->loops->casts->from_to[NDE_FLOAT64][NDE_FLOAT32](to, sums, NULL, NULL, whole);
    for (int64_t i = whole; i < count; i++)
        to[i * stride] = (float)sums[i];
}

/* ---- Through a copy of the line, which the room holds ---- */

/* Returns how many it added, which stops short of any index that needs a second look. */
static int64_t sum_packed(double *sums, const line *l, int64_t count, int64_t extent)
{
    enum { AT_ONCE = NDE_CACHE_LINE / sizeof(int64_t) };
    const int64_t *indices = l->indices;
    const float *values = l->values;
    int64_t i = 0;
    while (i + AT_ONCE <= count) {
        nde_fetch(indices + i, 2 * NDE_FETCH_AHEAD);
        nde_fetch(values + i, NDE_FETCH_AHEAD);
#pragma GCC unroll 8
        for (int k = 0; k < AT_ONCE; k++, i++) {
            if ((uint64_t)indices[i] >= (uint64_t)extent)
                return i;
            sums[indices[i]] += values[i];
        }
    }
    return i;
}

static bool sum_in_copy(const line *l)
{
    const int64_t count = l->plan->along.extent, step = l->plan->along.strides[VALUES];
    const int64_t extent = nde_indexing_of(l->plan->call)->extent;
    double *sums = l->room;
    widen(l, sums, l->out, extent);
    int64_t i = step == 1 && l->plan->along.strides[INDICES] == 1 ? sum_packed(sums, l, count, extent) : 0;
    for (; i < count; i++) {
        int64_t index = l->indices[i * l->plan->along.strides[INDICES]];
        if (__builtin_expect((uint64_t)index >= (uint64_t)extent, 0) &&
            (uint64_t)(index = index_at(l, i)) >= (uint64_t)extent)
            return false;
        sums[index] += l->values[i * step];
    }
    narrow(l, l->out, sums, extent);
    return true;
}

/* ---- By blocks that stay in cache. The room has the picks in order of their blocks, then each part's place in each
 * block's list, then a block of sums for each part. ---- */

enum { BLOCK_BITS = 15, BLOCK = 1 << BLOCK_BITS, PICKS_A_FETCH = 4, PICKS_AHEAD_BYTES = 1024 };

typedef struct listed_pick {
    uint32_t within_block;
    float value;
} listed_pick;

static int64_t *places_of(const line *l, int64_t part)
{
    return (int64_t *)l->room + l->plan->along.extent + part * l->plan->n_blocks;
}

static void count_in_blocks(void *context, int64_t part)
{
    line *l = context;
    const int64_t count = l->plan->along.extent, end = edge(count, part + 1, l->n_parts);
    const int64_t extent = nde_indexing_of(l->plan->call)->extent, step = l->plan->along.strides[INDICES];
    int64_t *counts = memset(places_of(l, part), 0, (size_t)l->plan->n_blocks * sizeof *counts);
    for (int64_t i = edge(count, part, l->n_parts); i < end; i++) {
        const int64_t index = wrapped(l->indices[i * step], extent);
        if ((uint64_t)index >= (uint64_t)extent) {
            l->has_fault = true;
            return;
        }
        counts[index >> BLOCK_BITS]++;
    }
}

static void list_in_blocks(void *context, int64_t part)
{
    const line *l = context;
    const nde_axis along = l->plan->along;
    const int64_t end = edge(along.extent, part + 1, l->n_parts), extent = nde_indexing_of(l->plan->call)->extent;
    listed_pick *list = l->room;
    int64_t *places = places_of(l, part);
    for (int64_t i = edge(along.extent, part, l->n_parts); i < end; i++) {
        const int64_t index = wrapped(l->indices[i * along.strides[INDICES]], extent);
        listed_pick *to = &list[places[index >> BLOCK_BITS]++];
        nde_fetch(to, NDE_CACHE_LINE);
        *to = (listed_pick){(uint32_t)index & (BLOCK - 1), l->values[i * along.strides[VALUES]]};
    }
}

static void sum_blocks(void *context, int64_t part)
{
    const line *l = context;
    const int64_t n_blocks = l->plan->n_blocks, stride = nde_indexing_of(l->plan->call)->stride;
    const int64_t *ends = places_of(l, l->n_parts - 1);
    const listed_pick *list = l->room;
    double *sums = (double *)places_of(l, l->n_parts) + part * BLOCK;
    for (int64_t block = edge(n_blocks, part, l->n_parts); block < edge(n_blocks, part + 1, l->n_parts); block++) {
        const int64_t size = nde_lesser(BLOCK, nde_indexing_of(l->plan->call)->extent - block * BLOCK);
        float *out = l->out + block * BLOCK * stride;
        widen(l, sums, out, size);
        int64_t i = block ? ends[block - 1] : 0;
        /* Meanwhile the next block of the target comes into the cache. */
        for (int64_t at = 0; at < BLOCK && i + PICKS_A_FETCH <= ends[block]; at += NDE_CACHE_LINE / sizeof(float)) {
            nde_fetch(out, (BLOCK + at) * stride * (int64_t)sizeof(float));
            nde_fetch(list + i, PICKS_AHEAD_BYTES);
            _Pragma("GCC unroll 4") for (int k = 0; k < PICKS_A_FETCH; k++, i++) sums[list[i].within_block] +=
                list[i].value;
        }
        for (; i < ends[block]; i++)
            sums[list[i].within_block] += list[i].value;
        narrow(l, out, sums, size);
    }
}

static void for_each_part(line *l, void (*body)(void *, int64_t))
{
    if (l->n_parts > 1)
        nde_cpu_each(l->plan->cpu, l->n_parts, body, l);
    else
        body(l, 0);
}

static bool sum_by_blocks(line *l)
{
    for_each_part(l, count_in_blocks);
    if (l->has_fault)
        return false;
    for (int64_t block = 0, total = 0; block < l->plan->n_blocks; block++) {
        for (int64_t part = 0; part < l->n_parts; part++) {
            const int64_t count = places_of(l, part)[block];
            places_of(l, part)[block] = total;
            total += count;
        }
    }
    for_each_part(l, list_in_blocks);
    for_each_part(l, sum_blocks);
    return true;
}

/* ---- By groups. The room has the picks in their new order, then a count and an index plus 1 for each slot. ---- */

/* Where there is a slot for each index, the groups are in the target's order. */
static int64_t slot_of(int64_t index, int64_t *keys, int64_t n_slots)
{
    if (!keys)
        return index;
    int64_t slot = (int64_t)((uint64_t)index * UINT64_C(0x9e3779b97f4a7c15) >> 24) & (n_slots - 1);
    while (keys[slot] && keys[slot] != index + 1)
        slot = (slot + 1) & (n_slots - 1);
    keys[slot] = index + 1;
    return slot;
}

static void group_picks(const line *l)
{
    const int64_t count = l->plan->along.extent, n_slots = l->plan->n_slots;
    nde_slice_pick *picks = l->room;
    const bool is_hashed = n_slots != nde_indexing_of(l->plan->call)->extent;
    int64_t *ends = memset(picks + count, 0, (is_hashed ? 2 : 1) * (size_t)n_slots * sizeof *ends);
    int64_t *keys = is_hashed ? ends + n_slots : NULL;
    for (int64_t i = 0; i < count; i++)
        ends[slot_of(index_at(l, i), keys, n_slots)]++;
    for (int64_t slot = 1; slot < n_slots; slot++)
        ends[slot] += ends[slot - 1];
    for (int64_t i = count - 1; i >= 0; i--) {
        const int64_t index = index_at(l, i);
        picks[--ends[slot_of(index, keys, n_slots)]] = (nde_slice_pick){index, i * l->plan->along.strides[VALUES]};
    }
}

/* A group belongs to the part in which it begins. */
static int64_t start_of_part(const line *l, int64_t part)
{
    const nde_slice_pick *picks = l->room;
    int64_t at = edge(l->plan->along.extent, part, l->n_parts);
    while (at > 0 && at < l->plan->along.extent && picks[at].index == picks[at - 1].index)
        at++;
    return at;
}

static void sum_groups(void *context, int64_t part)
{
    enum { PICKS_AHEAD = 16, FETCHED = 64, IN_A_LINE = NDE_CACHE_LINE / sizeof(float) };
    const line *l = context;
    const nde_pick_loops *loops = NDE_LOOPS(l->plan->cpu->loops, nde_pick_loops);
    const nde_slice_pick *picks = l->room;
    const int64_t end = start_of_part(l, part + 1), stride = nde_indexing_of(l->plan->call)->stride;
    const int64_t width = l->plan->width, fetched = nde_lesser(width, FETCHED);
    for (int64_t i = start_of_part(l, part), first = i; i < end; i++) {
        const nde_slice_pick *later = &picks[nde_lesser(i + PICKS_AHEAD, end - 1)];
        for (int64_t at = 0; at < fetched; at += IN_A_LINE) {
            nde_fetch(l->values + later->value_offset + at, 0);
            nde_fetch(l->out + later->index * stride + at, 0);
        }
        if (i + 1 < end && picks[i + 1].index == picks[i].index)
            continue;
        float *out = l->out + picks[i].index * stride;
        /* One addition is rounded once anyway. */
        if (i == first)
            loops->combine_row[NDE_COMBINER_add_float32](out, l->values + picks[i].value_offset, width);
        else
            loops->sum_group(out, l->values, picks + first, i + 1 - first, width);
        first = i + 1;
    }
}

/* ---- The call ---- */

static bool sum_lines(const sums_plan *plan, int64_t first, int64_t end, void *room, int64_t n_parts)
{
    const nde_call *call = plan->call;
    line l = {plan, .room = room, .n_parts = n_parts};
    nde_cursor at;
    nde_cursor_seek(&at, &plan->lines, first);
    for (int64_t i = first; i < end; i++, nde_cursor_advance(&at, &plan->lines)) {
        l.out = (float *)nde_view_data(&call->out) + at.offsets[NDE_OUT];
        l.values = (const float *)nde_view_data(&call->operands[0]) + at.offsets[VALUES];
        l.indices = (const int64_t *)nde_view_data(&call->operands[1]) + at.offsets[INDICES];
        if (plan->n_slots) {
            group_picks(&l);
            for_each_part(&l, sum_groups);
        } else if (!(plan->n_blocks ? sum_by_blocks(&l) : sum_in_copy(&l))) {
            return false;
        }
    }
    return true;
}

static void sum_own_lines(void *context, int64_t part)
{
    const sums_plan *plan = context;
    const int64_t count = nde_layout_size(&plan->lines);
    sum_lines(plan, edge(count, part, plan->n_parts), edge(count, part + 1, plan->n_parts),
              plan->room.data + part * plan->room_bytes, 1);
}

static void make_plan(sums_plan *plan, nde_cpu *cpu, const nde_call *call)
{
    /* Elements of the target for each pick, up to which a pass over all of them is the cheaper way. */
    enum { SPARSEST = 8, CACHED_SUMS = 1 << 18 };
    plan->cpu = cpu;
    plan->call = call;
    nde_axis_of_call(&plan->along, call, nde_indexing_of(call)->along);
    nde_layout_of_call(&plan->lines, call, ~(UINT64_C(1) << nde_indexing_of(call)->along));
    nde_layout_merge(&plan->lines);
    const int32_t last = plan->lines.ndim - 1;
    const nde_axis *inner = &plan->lines.axes[nde_larger(last, 0)];
    nde_axis slice;
    const bool has_slice = last >= 0 && inner->extent >= NARROWEST_SLICE && inner->strides[INDICES] == 0 &&
                           inner->strides[NDE_OUT] == 1 && inner->strides[VALUES] == 1;
    nde_layout_remove(&plan->lines, has_slice ? last : -1, &slice);
    plan->width = slice.extent;

    const int64_t count = plan->along.extent, extent = nde_indexing_of(call)->extent;
    const bool is_dense = extent / SPARSEST <= count;
    plan->n_slots = !is_dense ? INT64_C(4) << (63 - __builtin_clzll((uint64_t)count)) : has_slice ? extent : 0;
    plan->n_parts = nde_clamp(nde_call_size(call) / nde_cpu_chunk_cost(cpu), 1, cpu->threads);
    plan->n_blocks = !plan->n_slots && extent > CACHED_SUMS ? nde_pieces(extent, BLOCK) : 0;
    if (!plan->n_slots && !plan->n_blocks)
        plan->n_parts = nde_lesser(plan->n_parts, nde_layout_size(&plan->lines));
    const int64_t words = plan->n_slots    ? 2 * (count + plan->n_slots)
                          : plan->n_blocks ? count + plan->n_parts * (plan->n_blocks + BLOCK)
                                           : extent;
    plan->room_bytes = nde_saturating_product(nde_pieces(words, NDE_CACHE_LINE / sizeof(double)), NDE_CACHE_LINE);
}

static bool run_plan(sums_plan *plan)
{
    const int64_t n_lines = nde_layout_size(&plan->lines);
    const bool divides_lines = plan->n_parts > 1 && n_lines >= plan->n_parts;
    if (!nde_cpu_take_room(plan->cpu, &plan->room,
                           nde_saturating_product(plan->room_bytes, divides_lines ? plan->n_parts : 1)))
        return false;
    if (divides_lines)
        nde_cpu_each(plan->cpu, plan->n_parts, sum_own_lines, plan);
    const bool is_done = divides_lines || sum_lines(plan, 0, n_lines, plan->room.data, plan->n_parts);
    nde_cpu_give_room(plan->cpu, &plan->room);
    return is_done;
}

bool nde_cpu_try_scatter_sums(nde_cpu *cpu, const nde_call *call)
{
    sums_plan plan;
    make_plan(&plan, cpu, call);
    return plan.lines.ndim == 0 && !plan.n_slots && call->operands[1].dtype == NDE_INT64 && run_plan(&plan);
}

bool nde_cpu_scatter_sums(nde_cpu *cpu, const nde_call *call)
{
    sums_plan plan;
    make_plan(&plan, cpu, call);
    return run_plan(&plan);
}
