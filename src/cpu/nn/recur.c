/* The recur primitive. Each thread keeps to its own hidden units, and so to its own part of the weights, at every step.
 * It walks them back and forth, so that a step starts on what the last one left in the cache. */
#include "cpu/nn/recur.h"
#include "cpu/gemm/gemm.h"

/* The units of one strip of weights. */
enum { GROUP = NDE_STRIP_BYTES / sizeof(float) };

typedef struct recur_plan {
    const nde_cpu *cpu;
    const nde_call *call;
    const nde_recurring *layer;
    int64_t batch, size, n_groups, n_parts;
    const float *weights;
    const int64_t *lengths;
    float *strips; /* (groups, gates, hidden, GROUP), or NULL to use the weights where they lie */
    float *sums;   /* (parts, batch, gates, GROUP) */
    float *cell;

    int64_t step;
    const float *last; /* the hidden state before this step */
    float *next;
} recur_plan;

static const float *operand(const recur_plan *plan, int position)
{
    return (const float *)nde_view_data(&plan->call->operands[position]);
}

static int64_t units_of(const recur_plan *plan, int64_t group)
{
    return nde_lesser(GROUP, plan->size - group * GROUP);
}

/* A gate's weights for a group, as the right side of a product. */
static nde_panel weights_of(const recur_plan *plan, int64_t group, int gate)
{
    const float *first = plan->weights + (plan->layer->places[gate] * plan->size + group * GROUP) * plan->size;
    return (nde_panel){(char *)first, 1, plan->size};
}

static float *strip_of(const recur_plan *plan, int64_t group, int gate)
{
    return plan->strips + (group * plan->layer->n_gates + gate) * plan->size * GROUP;
}

static int64_t first_group(const recur_plan *plan, int64_t part)
{
    return part * plan->n_groups / plan->n_parts;
}

static void pack_part(void *context, int64_t part)
{
    const recur_plan *plan = context;
    for (int64_t group = first_group(plan, part); group < first_group(plan, part + 1); group++)
        for (int gate = 0; gate < plan->layer->n_gates; gate++)
            nde_pack_matrix(plan->cpu, (char *)strip_of(plan, group, gate), weights_of(plan, group, gate), plan->size,
                            units_of(plan, group), sizeof(float));
}

static void multiply(const recur_plan *plan, int64_t group, float *sums)
{
    const int64_t width = (int64_t)plan->layer->n_gates * GROUP, item = sizeof(float);
    if (plan->strips) {
        nde_block_loop_of(plan->cpu, NDE_FLOAT32)(&(nde_block){.c = (char *)sums,
                                                               .a = (const char *)plan->last,
                                                               .b = (const char *)strip_of(plan, group, 0),
                                                               .c_stride = width * item,
                                                               .a_row_stride = plan->size * item,
                                                               .a_depth_stride = item,
                                                               .b_depth_stride = NDE_STRIP_BYTES,
                                                               .b_strip_stride = plan->size * NDE_STRIP_BYTES,
                                                               .rows = plan->batch,
                                                               .depth = plan->size,
                                                               .cols = width});
        return;
    }
    for (int gate = 0; gate < plan->layer->n_gates; gate++) {
        const nde_panel weights = weights_of(plan, group, gate);
        NDE_LOOPS(plan->cpu->loops, nde_dot_loops)
            ->of[NDE_FLOAT32](&(nde_panel){(char *)(sums + (int64_t)gate * GROUP), width, 1},
                              &(nde_panel){(char *)plan->last, plan->size, 1}, &weights, plan->batch,
                              units_of(plan, group), plan->size);
    }
}

static void apply_gates(const recur_plan *plan, int64_t group, const float *sums)
{
    const nde_recur_loops *loops = NDE_LOOPS(plan->cpu->loops, nde_recur_loops);
    const int64_t n_gates = plan->layer->n_gates, size = plan->size, unit = group * GROUP;
    const float *projected = operand(plan, NDE_RECUR_PROJECTED) + plan->step * plan->batch * n_gates * size;
    float *out = (float *)nde_view_data(&plan->call->out) + plan->step * plan->batch * size;
    nde_cells cells = {.count = units_of(plan, group)};
    const size_t bytes = (size_t)cells.count * sizeof(float);
    for (int64_t row = 0, at = unit; row < plan->batch; row++, at += size) {
        if (plan->lengths && plan->step >= plan->lengths[row]) {
            memcpy(plan->next + at, plan->last + at, bytes);
            memset(out + at, 0, bytes);
            continue;
        }
        for (int gate = 0; gate < n_gates; gate++) {
            const int64_t place = plan->layer->places[gate] * size + unit;
            cells.from_input[gate] = projected + row * n_gates * size + place;
            cells.from_hidden[gate] = sums + (row * n_gates + gate) * GROUP;
            if (n_gates == NDE_GRU_GATES)
                cells.bias[gate] = operand(plan, NDE_RECUR_CELL) + place;
        }
        cells.last_hidden = plan->last + at;
        cells.cell = plan->cell ? plan->cell + at : NULL;
        cells.hidden = plan->next + at;
        (plan->cell ? loops->lstm : loops->gru)(&cells);
        if (plan->lengths)
            memcpy(out + at, cells.hidden, bytes);
    }
}

static void step_part(void *context, int64_t part)
{
    const recur_plan *plan = context;
    const int64_t first = first_group(plan, part), end = first_group(plan, part + 1);
    float *sums = plan->sums + part * plan->batch * plan->layer->n_gates * GROUP;
    for (int64_t i = first; i < end; i++) {
        const int64_t group = plan->step % 2 ? first + end - 1 - i : i;
        multiply(plan, group, sums);
        apply_gates(plan, group, sums);
    }
}

/* Without lengths, a step's output is its state. With them, the states take turns in `spare`. */
static void take_steps(recur_plan *plan, float *spare)
{
    const int64_t steps = plan->call->shape[0], state = plan->batch * plan->size;
    float *out = (float *)nde_view_data(&plan->call->out);
    plan->last = operand(plan, NDE_RECUR_HIDDEN);
    if (plan->cell)
        memcpy(plan->cell, operand(plan, NDE_RECUR_CELL), (size_t)state * sizeof(float));
    if (plan->strips)
        nde_cpu_each(plan->cpu, plan->n_parts, pack_part, plan);
    for (int64_t i = 0; i < steps; i++) {
        plan->step = plan->layer->reverse ? steps - 1 - i : i;
        plan->next = plan->lengths ? spare + i % 2 * state : out + plan->step * state;
        nde_cpu_each(plan->cpu, plan->n_parts, step_part, plan);
        plan->last = plan->next;
    }
    memcpy(plan->call->further[0]->data, plan->last, (size_t)state * sizeof(float));
}

nde_status nde_cpu_recur(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    /* Dot products read the weights once for so many rows. Packing pays only over several steps. */
    enum { MOST_FOR_DOTS = 3, FEW_STEPS = 4, FEW_ROWS = 32 };
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    const nde_recurring *layer = NDE_PARAMETERS(call, nde_recurring);
    const int64_t batch = call->shape[1], size = call->shape[2], n_groups = nde_pieces(size, GROUP);
    const int64_t step_cost = nde_call_cost(call) / call->shape[0];
    recur_plan plan = {
        cpu,
        call,
        layer,
        batch,
        size,
        n_groups,
        nde_clamp(step_cost / nde_cpu_chunk_cost(cpu), 1, nde_lesser(cpu->threads, n_groups)),
        .weights = (const float *)nde_view_data(&call->operands[NDE_RECUR_WEIGHTS]),
        .lengths = layer->has_lengths ? (const int64_t *)nde_view_data(&call->operands[NDE_RECUR_LENGTHS]) : NULL,
        .cell = layer->n_gates == NDE_LSTM_GATES ? (float *)call->further[1]->data : NULL};
    const bool packs = size < NDE_LEAST_DOT_DEPTH || batch > (call->shape[0] < FEW_STEPS ? FEW_ROWS : MOST_FOR_DOTS);
    const int64_t width = (int64_t)layer->n_gates * GROUP, n_strips = packs ? n_groups * size * width : 0,
                  n_sums = plan.n_parts * batch * width, n_spare = layer->has_lengths ? 2 * batch * size : 0;
    nde_room room;
    if (!nde_cpu_take_room(cpu, &room, (n_strips + n_sums + n_spare) * (int64_t)sizeof(float)))
        return nde_cpu_lacked_room(error);
    plan.strips = packs ? (float *)room.data : NULL;
    plan.sums = (float *)room.data + n_strips;
    take_steps(&plan, plan.sums + n_sums);
    nde_cpu_give_room(cpu, &room);
    return NDE_OK;
}
