/* The sort primitive. Elements become keys, in the output itself where they fit, and are sorted there.
 * A thread takes a batch of rows at a time; a few long rows are each shared by all the threads. */
#include "cpu/sort/argsort.h"
#include "cpu/sort/keys.h"
#include "cpu/sort/quicksort.h"

#include <string.h>

enum { BATCH = 2048, COST = 16, MOST_PIECES = 32 };

typedef struct sort_plan {
    nde_cpu *cpu;
    const nde_call *call;
    nde_sort_row first_row;
    int64_t kept, itemsize, out_itemsize;
    bool gives_positions, wide;
    bool together;
    atomic_bool lacked_memory;
} sort_plan;

/* Several rows in one piece, or one row in several. */
typedef struct batch {
    const sort_plan *plan;
    nde_sort_row row; /* the first */
    char *keys, *out;
    int64_t rows, n_pieces;
    nde_packing packing;
    int64_t edges[MOST_PIECES + 1];
    nde_key_range ranges[MOST_PIECES];
} batch;

static nde_sort_row row_after(const sort_plan *plan, const nde_sort_row *row, int64_t rows)
{
    nde_sort_row later = *row;
    later.x += rows * row->count * plan->itemsize;
    return later;
}

static void cut_pieces(batch *b, int64_t count)
{
    b->n_pieces = b->plan->together ? nde_clamp(count / nde_cpu_chunk_cost(b->plan->cpu), 1, MOST_PIECES) : 1;
    b->edges[0] = 0;
    for (int64_t i = 1; i < b->n_pieces; i++)
        b->edges[i] = count / b->n_pieces * i;
    b->edges[b->n_pieces] = count;
}

static void encode_piece(void *context, int64_t piece)
{
    batch *b = context;
    const int64_t first = b->edges[piece];
    b->ranges[piece] =
        NDE_LOOPS(b->row.loops, nde_key_loops)
            ->of[b->row.dtype]
            .encode[b->plan->wide](b->keys + first * nde_key_size(b->plan->wide), b->row.x + first * b->plan->itemsize,
                                   b->edges[piece + 1] - first, b->row.flip);
}

static void pack_piece(void *context, int64_t piece)
{
    const batch *b = context;
    const int64_t first = b->edges[piece];
    NDE_LOOPS(b->row.loops, nde_key_loops)
        ->pack((int64_t *)b->keys + first, b->rows, (b->edges[piece + 1] - first) / b->rows, first, &b->packing);
}

static void break_ties_of_piece(void *context, int64_t piece)
{
    const batch *b = context;
    const int64_t first = b->edges[piece], count = (b->edges[piece + 1] - first) / b->rows;
    for (int64_t i = 0; i < b->rows; i++) {
        nde_sort_row row = row_after(b->plan, &b->row, i);
        nde_break_ties(&row, (int64_t *)b->keys + first + i * count, count);
    }
}

static void decode_piece(void *context, int64_t piece)
{
    const batch *b = context;
    const int64_t first = b->edges[piece], count = b->edges[piece + 1] - first;
    char *out = b->out + first * b->plan->out_itemsize, *keys = b->keys + first * nde_key_size(b->plan->wide);
    if (b->plan->gives_positions)
        NDE_LOOPS(b->row.loops, nde_key_loops)
            ->unpack((int64_t *)out, (const int64_t *)keys, count, b->row.position_bits);
    else
        NDE_LOOPS(b->row.loops, nde_key_loops)->of[b->row.dtype].decode(out, keys, count, b->row.flip);
}

static void break_ties(batch *b)
{
    const int64_t *words = (const int64_t *)b->keys;
    for (int64_t i = 1; i < b->n_pieces; i++) {
        int64_t edge = nde_larger(b->edges[i], b->edges[i - 1]);
        while (edge < b->row.count && (words[edge] ^ words[edge - 1]) >> b->row.position_bits == 0)
            edge++;
        b->edges[i] = edge;
    }
    nde_cpu_each(b->plan->cpu, b->n_pieces, break_ties_of_piece, b);
}

/* Puts back the floats that share this key, in the order that they came in. */
static void restore(const nde_sort_row *row, char *out, int64_t kept, int64_t key, bool wide)
{
    int64_t at = 0;
    for (int64_t end = kept; at < end;) {
        int64_t middle = at + (end - at) / 2;
        if ((nde_key_of_element(out, middle, row->dtype) ^ row->flip) < (key ^ row->flip))
            at = middle + 1;
        else
            end = middle;
    }
    for (int64_t i = 0; at < kept && i < row->count && nde_key_of_element(out, at, row->dtype) == key; at++, i++) {
        while (i < row->count && (wide ? nde_key_of_float64(nde_load_key(row->x, i, true))
                                       : nde_key_of_float32((int32_t)nde_load_key(row->x, i, false))) != key)
            i++;
        if (i < row->count)
            nde_store_key(out, at, wide, nde_load_key(row->x, i, wide));
    }
}

static void sort_batch(batch *b)
{
    const sort_plan *plan = b->plan;
    const int64_t count = b->row.count, kept = plan->kept, key_size = nde_key_size(plan->wide);
    cut_pieces(b, b->rows * count);
    nde_cpu_each(plan->cpu, b->n_pieces, encode_piece, b);
    nde_keys keys = {b->keys, count, kept, INT64_MAX, INT64_MIN, plan->wide};
    bool loses_bits = false;
    for (const nde_key_range *range = b->ranges; range < b->ranges + b->n_pieces; range++) {
        keys.low = nde_lesser(keys.low, range->low);
        keys.high = nde_larger(keys.high, range->high);
        loses_bits |= range->loses_bits;
    }
    if (plan->gives_positions) {
        if (kept == count && count >= BATCH && (uint64_t)keys.high - (uint64_t)keys.low < NDE_MOST_COUNTED_KEYS &&
            nde_count_positions(plan->cpu, &b->row, keys.low, plan->together ? plan->cpu->threads : 1,
                                (int64_t *)b->out))
            return;
        b->packing = nde_choose_packing(keys.low, keys.high, b->row.position_bits);
        nde_cpu_each(plan->cpu, b->n_pieces, pack_piece, b);
        keys = (nde_keys){b->keys, count, b->packing.lost_bits ? count : kept, 0, NDE_WORD_LIMIT, true};
    }

    if (plan->together)
        nde_sort_keys_together(plan->cpu, &keys);
    else
        for (int64_t i = 0; i < b->rows; i++, keys.data += count * key_size)
            nde_sort_keys(b->row.loops, &keys);
    if (plan->gives_positions && b->packing.lost_bits)
        break_ties(b);

    for (int64_t i = 1; i < b->rows && kept < count; i++)
        memmove(b->keys + i * kept * key_size, b->keys + i * count * key_size, (size_t)(kept * key_size));
    cut_pieces(b, b->rows * kept);
    nde_cpu_each(plan->cpu, b->n_pieces, decode_piece, b);
    for (int64_t i = 0; i < b->rows && loses_bits && !plan->gives_positions; i++) {
        nde_sort_row row = row_after(plan, &b->row, i);
        char *out = b->out + i * kept * key_size;
        restore(&row, out, kept, 0, plan->wide);
        restore(&row, out, kept, plan->wide ? NDE_NAN_KEY_64 : NDE_NAN_KEY_32, plan->wide);
    }
}

static char *output_row(const sort_plan *plan, int64_t row)
{
    return nde_view_data(&plan->call->out) + row * plan->kept * plan->out_itemsize;
}

static void sort_rows(void *context, int64_t first, int64_t end)
{
    sort_plan *plan = context;
    const int64_t count = plan->first_row.count, at_once = plan->together ? 1 : nde_larger(BATCH / count, 1);
    nde_room room = {0};
    if ((plan->kept < count || plan->out_itemsize != nde_key_size(plan->wide)) &&
        !nde_cpu_take_room(plan->cpu, &room, at_once * count * nde_key_size(plan->wide))) {
        plan->lacked_memory = true;
        return;
    }
    batch b;
    b.plan = plan;
    for (int64_t row = first; row < end; row += at_once) {
        b.row = row_after(plan, &plan->first_row, row);
        b.rows = nde_lesser(at_once, end - row);
        b.out = output_row(plan, row);
        b.keys = room.data ? room.data : b.out;
        sort_batch(&b);
    }
    nde_cpu_give_room(plan->cpu, &room);
}

static void pick_from_rows(void *context, int64_t first, int64_t end)
{
    sort_plan *plan = context;
    const int64_t kept = plan->kept, size = plan->itemsize;
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room, nde_find_first_bytes(plan->first_row.count, kept))) {
        plan->lacked_memory = true;
        return;
    }
    for (int64_t i = first; i < end; i++) {
        const nde_sort_row row = row_after(plan, &plan->first_row, i);
        const int64_t *positions = nde_find_first(&row, kept, room.data);
        char *out = output_row(plan, i);
        if (!positions)
            sort_rows(plan, i, i + 1);
        else if (plan->gives_positions)
            memcpy(out, positions, (size_t)kept * sizeof *positions);
        else
            for (int64_t at = 0; at < kept; at++)
                memcpy(out + at * size, row.x + positions[at] * size, (size_t)size);
    }
    nde_cpu_give_room(plan->cpu, &room);
}

static void fetch_elements(void *context, int64_t first, int64_t end)
{
    const sort_plan *plan = context;
    const int64_t *positions = (const int64_t *)output_row(plan, 0), size = plan->itemsize;
    char *elements = plan->call->further[0]->data;
    for (int64_t i = first; i < end;) {
        const int64_t row = i / plan->kept, row_end = nde_lesser((row + 1) * plan->kept, end);
        const char *x = row_after(plan, &plan->first_row, row).x;
        for (; i < row_end; i++)
            memcpy(elements + i * size, x + positions[i] * size, (size_t)size);
    }
}

nde_status nde_cpu_sort(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    enum { ROWS_A_THREAD = 4 };
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    const nde_view *x = &call->operands[0];
    const int64_t rows = call->shape[0], count = call->shape[1];
    if (nde_sorting_of(call)->kept == 0)
        return NDE_OK;
    sort_plan plan = {
        .cpu = cpu,
        .call = call,
        .first_row = {cpu->loops, nde_view_data(x), nde_loop_dtype(x->dtype), count,
                      -(int64_t)nde_sorting_of(call)->descending, 64 - __builtin_clzll((uint64_t)(count - 1) | 1)},
        .kept = nde_sorting_of(call)->kept,
        .itemsize = nde_itemsize(x->dtype),
        .out_itemsize = nde_itemsize(call->out.dtype),
        .gives_positions = nde_sorting_of(call)->gives_positions,
        .wide = nde_itemsize(call->out.dtype) == 8,
    };
    const bool picks = nde_find_first_bytes(count, plan.kept) > 0;
    plan.together = !picks && cpu->threads > 1 && count >= nde_cpu_chunk_cost(cpu) &&
                    rows < (int64_t)ROWS_A_THREAD * cpu->threads && rows % cpu->threads;
    if (plan.together)
        sort_rows(&plan, 0, rows);
    else
        nde_cpu_share(cpu, rows, count * (picks ? 4 : COST), picks ? pick_from_rows : sort_rows, &plan);
    if (plan.lacked_memory)
        return nde_cpu_lacked_room(error);
    if (call->n_further)
        nde_cpu_share(cpu, rows * plan.kept, 4, fetch_elements, &plan);
    return NDE_OK;
}
