/* The recur primitive. Threads share a large batch by its sequences, and never meet.
 *
 * A small batch is shared by its hidden units. A step can take a few microseconds, which is too short for the
 * scheduler, so the threads stay for all steps and claim each part of each, their own first. They wait only for a part
 * that another has begun, and any one of them could do everything. */
#include "cpu/nn/recur.h"
#include "base/machine.h"
#include "cpu/gemm/gemm.h"

#include <sched.h>

/* In units: a strip of weights, and the strips of one product. */
enum { STRIP = NDE_STRIP_BYTES / sizeof(float), BLOCK = 4 * STRIP };
enum { MOST_PARTS = 64, MANY_ROWS = 8 };

typedef struct counter {
    _Alignas(NDE_CACHE_LINE) _Atomic int64_t value;
} counter;

typedef struct recur_plan {
    counter finished;            /* parts, over all steps */
    counter claimed[MOST_PARTS]; /* steps */
    const nde_cpu *cpu;
    const nde_recurring *layer;
    int64_t steps, batch, size, n_parts;
    int64_t pitch; /* the size in whole strips */
    const float *projected, *weights, *first_hidden, *bias;
    const int64_t *lengths;
    float *out, *cell;
    float *strips; /* (gates, strips, hidden, STRIP), or NULL to use the weights where they lie */
    float *sums;   /* for the batch's gates, at that pitch */
    float *spare;  /* two states */
} recur_plan;

/* Some units of some sequences. Their sums lie together, as (rows, gates, pitch). */
typedef struct share {
    int64_t first_row, rows, first, end, pitch;
    float *sums;
} share;

/* Some units of one gate. */
typedef struct block {
    int64_t gate, first, count;
} block;

static share share_of_units(const recur_plan *plan, int64_t part)
{
    const int64_t strips = plan->pitch / STRIP, first = part * strips / plan->n_parts * STRIP,
                  end = (part + 1) * strips / plan->n_parts * STRIP;
    return (share){0,           plan->batch,
                   first,       nde_lesser(end, plan->size),
                   end - first, plan->sums + plan->batch * plan->layer->n_gates * first};
}

static share share_of_rows(const recur_plan *plan, int64_t part)
{
    const int64_t first = part * plan->batch / plan->n_parts, end = (part + 1) * plan->batch / plan->n_parts;
    return (share){first,      end - first, 0,
                   plan->size, plan->pitch, plan->sums + first * plan->layer->n_gates * plan->pitch};
}

static int64_t step_after(const recur_plan *plan, int64_t taken)
{
    return plan->layer->reverse ? plan->steps - 1 - taken : taken;
}

/* Without lengths, a step's output is its state. */
static float *state_from(const recur_plan *plan, int64_t taken)
{
    const int64_t size = plan->batch * plan->size;
    return plan->lengths ? plan->spare + taken % 2 * size : plan->out + step_after(plan, taken) * size;
}

static char *strips_of(const recur_plan *plan, block b)
{
    return (char *)(plan->strips + (b.gate * plan->pitch + b.first) * plan->size);
}

static nde_panel weights_of(const recur_plan *plan, block b)
{
    return (nde_panel){(char *)(plan->weights + (b.gate * plan->size + b.first) * plan->size), 1, plan->size};
}

static void pack_strips(void *context, int64_t first, int64_t end)
{
    const recur_plan *plan = context;
    for (int64_t at = first * STRIP; at < end * STRIP; at += STRIP) {
        const block b = {at / plan->pitch, at % plan->pitch, nde_lesser(STRIP, plan->size - at % plan->pitch)};
        nde_pack_matrix(plan->cpu, strips_of(plan, b), weights_of(plan, b), plan->size, b.count, sizeof(float));
    }
}

static void multiply(const recur_plan *plan, const share *own, const float *last, block b, const char *next_strips)
{
    const int64_t width = plan->layer->n_gates * own->pitch, size = plan->size, item = sizeof(float);
    const nde_panel weights = weights_of(plan, b);
    const float *hidden = last + own->first_row * size;
    char *sums = (char *)(own->sums + b.gate * own->pitch + b.first - own->first);
    if (plan->batch == 1 && size % NDE_WHOLE_ROW == 0) {
        NDE_LOOPS(plan->cpu->loops, nde_recur_loops)
            ->times_rows((float *)sums, hidden, (const float *)weights.data, b.count, size);
        return;
    }
    if (!plan->strips) {
        NDE_LOOPS(plan->cpu->loops, nde_dot_loops)
            ->of[NDE_FLOAT32](&(nde_panel){sums, width, 1}, &(nde_panel){(char *)hidden, size, 1}, &weights, own->rows,
                              b.count, size);
        return;
    }
    nde_block_loop_of(plan->cpu, NDE_FLOAT32)(&(nde_block){.c = sums,
                                                           .a = (const char *)hidden,
                                                           .b = strips_of(plan, b),
                                                           .next_b = next_strips,
                                                           .c_stride = width * item,
                                                           .a_row_stride = size * item,
                                                           .a_depth_stride = item,
                                                           .b_depth_stride = NDE_STRIP_BYTES,
                                                           .b_strip_stride = size * NDE_STRIP_BYTES,
                                                           .rows = own->rows,
                                                           .depth = size,
                                                           .cols = nde_round_up(b.count, STRIP)});
}

static void apply_gates(const recur_plan *plan, const share *own, const float *last, int64_t taken)
{
    const nde_recur_loops *loops = NDE_LOOPS(plan->cpu->loops, nde_recur_loops);
    const int64_t n_gates = plan->layer->n_gates, size = plan->size, step = step_after(plan, taken);
    float *out = plan->out + step * plan->batch * size, *next = state_from(plan, taken);
    const int64_t first = own->first, end_row = own->first_row + own->rows;
    nde_cells cells = {.count = own->end - first};
    const size_t bytes = (size_t)cells.count * sizeof(float);
    for (int64_t row = own->first_row, at = row * size + first; row < end_row; row++, at += size) {
        if (plan->lengths && step >= plan->lengths[row]) {
            memcpy(next + at, last + at, bytes);
            memset(out + at, 0, bytes);
            continue;
        }
        for (int gate = 0; gate < n_gates; gate++) {
            const int64_t place = plan->layer->places[gate];
            cells.from_input[gate] = plan->projected + ((step * plan->batch + row) * n_gates + place) * size + first;
            cells.from_hidden[gate] = own->sums + ((row - own->first_row) * n_gates + place) * own->pitch;
            cells.bias[gate] = plan->bias ? plan->bias + place * size + first : NULL;
        }
        cells.last_hidden = last + at;
        cells.cell = plan->cell ? plan->cell + at : NULL;
        cells.hidden = next + at;
        (plan->cell ? loops->lstm : loops->gru)(&cells);
        if (plan->lengths)
            memcpy(out + at, cells.hidden, bytes);
    }
}

static block block_at(int64_t position, int64_t first, int64_t end)
{
    const int64_t across = nde_pieces(end - first, BLOCK), start = first + position % across * BLOCK;
    return (block){position / across, start, nde_lesser(BLOCK, end - start)};
}

/* The weights are walked back and forth, so that a step starts on what the last one left in the cache. */
static void take_step(const recur_plan *plan, const share *own, int64_t taken)
{
    const int64_t first = own->first, end = own->end;
    const int64_t count = plan->layer->n_gates * nde_pieces(end - first, BLOCK), move = taken % 2 ? -1 : 1;
    /* With fewer rows there is no arithmetic to hide the fetches behind. */
    const bool fetches = plan->strips && own->rows >= MANY_ROWS;
    const float *last = taken > 0 ? state_from(plan, taken - 1) : plan->first_hidden;
    for (int64_t left = count, at = move > 0 ? 0 : count - 1; left > 0; left--, at += move) {
        const char *next = fetches && left > 1 ? strips_of(plan, block_at(at + move, first, end)) : NULL;
        multiply(plan, own, last, block_at(at, first, end), next);
    }
    apply_gates(plan, own, last, taken);
}

static void run_rows(void *context, int64_t part)
{
    const recur_plan *plan = context;
    const share own = share_of_rows(plan, part);
    for (int64_t taken = 0; taken < plan->steps; taken++)
        take_step(plan, &own, taken);
}

static void run_units(void *context, int64_t own)
{
    enum { PAUSES_BEFORE_YIELDING = 4096 };
    recur_plan *plan = context;
    for (int64_t taken; (taken = plan->finished.value / plan->n_parts) < plan->steps;) {
        for (int64_t i = 0; i < plan->n_parts; i++) {
            int64_t expected = taken;
            const int64_t part = (own + i) % plan->n_parts;
            _Atomic int64_t *claimed = &plan->claimed[part].value;
            if (*claimed == taken && atomic_compare_exchange_strong(claimed, &expected, taken + 1)) {
                const share units = share_of_units(plan, part);
                take_step(plan, &units, taken);
                plan->finished.value++;
            }
        }
        for (int64_t pauses = 0; plan->finished.value < (taken + 1) * plan->n_parts; pauses++) {
            if (pauses < PAUSES_BEFORE_YIELDING)
                nde_spin_pause();
            else
                sched_yield();
        }
    }
}

static const float *floats_of(const nde_call *call, int operand)
{
    return (const float *)nde_view_data(&call->operands[operand]);
}

nde_status nde_cpu_recur(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    /* Dot products read the weights once for so many rows. Packing pays only over several steps. */
    enum { MOST_FOR_DOTS = 3, FEW_STEPS = 4, FEW_ROWS = 32 };
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    const nde_recurring *layer = NDE_PARAMETERS(call, nde_recurring);
    const int64_t steps = call->shape[0], batch = call->shape[1], size = call->shape[2];
    const int64_t pitch = nde_round_up(size, STRIP), cost = nde_call_cost(call);
    const int64_t most_parts = nde_cpu_is_worth_sharing(cpu, cost) ? nde_lesser(cpu->threads, MOST_PARTS) : 1;
    const bool is_lstm = layer->n_gates == NDE_LSTM_GATES, shares_rows = batch >= most_parts * MANY_ROWS;
    recur_plan plan = {
        .cpu = cpu,
        .layer = layer,
        .steps = steps,
        .batch = batch,
        .size = size,
        .n_parts =
            shares_rows ? most_parts : nde_clamp(cost / steps / cpu->grain, 1, nde_lesser(most_parts, pitch / STRIP)),
        .pitch = pitch,
        .projected = floats_of(call, NDE_RECUR_PROJECTED),
        .weights = floats_of(call, NDE_RECUR_WEIGHTS),
        .first_hidden = floats_of(call, NDE_RECUR_HIDDEN),
        .bias = is_lstm ? NULL : floats_of(call, NDE_RECUR_CELL),
        .lengths = layer->has_lengths ? (const int64_t *)nde_view_data(&call->operands[NDE_RECUR_LENGTHS]) : NULL,
        .out = (float *)nde_view_data(&call->out),
        .cell = is_lstm ? (float *)call->further[1]->data : NULL};
    const bool packs = size < NDE_LEAST_DOT_DEPTH || batch > (steps < FEW_STEPS ? FEW_ROWS : MOST_FOR_DOTS);
    const int64_t width = layer->n_gates * pitch, n_packed = packs ? size * width : 0, state = batch * size;
    nde_room room;
    if (!nde_cpu_take_room(cpu, &room, (n_packed + batch * width + 2 * state) * (int64_t)sizeof(float)))
        return nde_cpu_lacked_room(error);
    plan.strips = packs ? (float *)room.data : NULL;
    plan.sums = (float *)room.data + n_packed;
    plan.spare = plan.sums + batch * width;
    if (plan.cell)
        memcpy(plan.cell, floats_of(call, NDE_RECUR_CELL), (size_t)state * sizeof(float));
    if (packs)
        nde_cpu_share(cpu, width / STRIP, STRIP * size, pack_strips, &plan);
    nde_cpu_each(cpu, plan.n_parts, shares_rows ? run_rows : run_units, &plan);
    memcpy(call->further[0]->data, state_from(&plan, steps - 1), (size_t)state * sizeof(float));
    nde_cpu_give_room(cpu, &room);
    return NDE_OK;
}
