/* The attention primitive, in tiles, so that the scores are never stored. Everything is transposed: the keys and the
 * values are the GEMM's left side, which it reads where it lies, and a vector's lanes are queries. A few queries would
 * leave those empty, and take dot products instead. */
#include "backend/primitives/attention.h"

#include "cpu/gemm/gemm.h"
#include "cpu/nn/attention_loops.h"

#include <math.h>

enum { Q, K, V, MASK };
enum { STEP_AXIS = 2, MOST_QUERIES = 48, TILE_KEYS = 96, ROW_KEYS = 256, FEW_QUERIES = 3 };

typedef struct attention_plan {
    nde_cpu *cpu;
    const nde_call *call;
    const nde_attention_loops *loops;
    nde_attending given;
    int64_t heads, queries, value_depth, at_once, n_blocks;
    atomic_bool lacked_room;
} attention_plan;

/* Some queries of one head. */
typedef struct task {
    const attention_plan *plan;
    const char *views[MASK + 1];
    float *out;
    int64_t first, count;
    int64_t first_sees; /* so many keys; each later query one more */
    int64_t n_keys;     /* that any sees */
} task;

static const int64_t *strides_of(const task *t, int view)
{
    return t->plan->call->operands[view].strides;
}

static const float *row_of(const task *t, int view, int64_t step)
{
    return (const float *)t->views[view] + step * strides_of(t, view)[STEP_AXIS];
}

static void apply_mask(const task *t, float *scores, int64_t first_key, int64_t keys, int64_t stride)
{
    const int64_t down = strides_of(t, MASK)[STEP_AXIS], along = strides_of(t, MASK)[STEP_AXIS + 1];
    const bool is_bool = t->plan->call->operands[MASK].dtype == NDE_BOOL;
    for (int64_t key = 0; key < keys; key++, scores += stride) {
        const int64_t at = t->first * down + (first_key + key) * along;
        const float *added = is_bool ? NULL : (const float *)t->views[MASK] + at;
        if (down == 0 && is_bool)
            t->plan->loops->hide(scores, t->views[MASK][at] ? 0 : t->count);
        else if (is_bool)
            for (int64_t i = 0; i < t->count; i++)
                scores[i] = t->views[MASK][at + i * down] ? scores[i] : -INFINITY;
        else if (down != 0)
            for (int64_t i = 0; i < t->count; i++)
                scores[i] += added[i * down];
        else if (*added != 0)
            t->plan->loops->add_to_each(scores, *added, t->count);
    }
}

/* A float mask that differs from query to query is turned first, so that it adds as vectors. */
static void mask_tile(const task *t, float *scores, int64_t first_key, int64_t keys, int64_t width)
{
    const int64_t down = strides_of(t, MASK)[STEP_AXIS], along = strides_of(t, MASK)[STEP_AXIS + 1];
    if (down == 0 || t->plan->call->operands[MASK].dtype == NDE_BOOL) {
        apply_mask(t, scores, first_key, keys, width);
        return;
    }
    float *turned = scores + keys * width;
    if (t->count < width)
        memset(turned, 0, (size_t)(keys * width) * sizeof *turned);
    t->plan->cpu->loops->moves->copy[sizeof(float)](
        &(nde_panel){(char *)turned, width, 1},
        &(nde_panel){(char *)(row_of(t, MASK, t->first) + first_key * along), along, down}, keys, t->count);
    t->plan->loops->add(scores, turned, keys * width);
}

/* Zeros, but for the columns in which a value is not finite. */
static void weigh_by_zeros(const task *t, float *out)
{
    const int64_t depth = t->plan->value_depth;
    memset(out, 0, (size_t)depth * sizeof *out);
    for (int64_t key = 0; key < t->n_keys; key++) {
        const float *values = row_of(t, V, key);
        for (int64_t i = 0; i < depth; i++)
            out[i] += 0 * values[i];
    }
}

static void finish_row(const task *t, float *out, float total)
{
    const attention_plan *plan = t->plan;
    const nde_blindness blindness = plan->given.blindness;
    if (blindness == NDE_ZEROS_FOR_BOTH && isnan(total))
        weigh_by_zeros(t, out);
    else if (blindness == NDE_ZEROS_FOR_BOTH && total == 0)
        return; /* its weights were zeros already */
    else if (blindness == NDE_ZEROS_IF_BLIND && total == 0)
        memset(out, 0, (size_t)plan->value_depth * sizeof *out);
    else
        plan->loops->scale(out, plan->value_depth, 1 / total);
}

static void attend_in_tiles(const task *t, float *room)
{
    const attention_plan *plan = t->plan;
    const nde_block_loop multiply = nde_block_loop_of(plan->cpu, NDE_FLOAT32);
    const int64_t depth = plan->given.depth, width = nde_round_up(t->count, NDE_LANES), size = sizeof(float),
                  line = width * size;
    float *queries = room, *sums = queries + depth * width, *scores = sums + plan->value_depth * width;
    _Alignas(NDE_CACHE_LINE) float largest[MOST_QUERIES], total[MOST_QUERIES] = {0};
    plan->loops->hide(largest, width);
    memset(room, 0, (size_t)((depth + plan->value_depth) * line));
    plan->cpu->loops->moves->copy[size](&(nde_panel){(char *)queries, width, 1},
                                        &(nde_panel){(char *)row_of(t, Q, t->first), 1, strides_of(t, Q)[STEP_AXIS]},
                                        depth, t->count);
    plan->loops->scale(queries, depth * width, (float)plan->given.scale);
    const int64_t at_once = t->n_keys ? nde_round_up(nde_pieces(t->n_keys, nde_pieces(t->n_keys, TILE_KEYS)), 6) : 1;
    for (int64_t key = 0; key < t->n_keys; key += at_once) {
        const int64_t keys = nde_lesser(at_once, t->n_keys - key);
        multiply(&(nde_block){(char *)scores, (const char *)row_of(t, K, key), (const char *)queries, line,
                              strides_of(t, K)[STEP_AXIS] * size, size, line, NDE_STRIP_BYTES, .rows = keys,
                              .depth = depth, .cols = width});
        if (t->views[MASK])
            mask_tile(t, scores, key, keys, width);
        for (int64_t i = nde_larger(t->first_sees - key, 0); i < keys; i++)
            plan->loops->hide(scores + i * width, key + i - t->first_sees + 1);
        plan->loops->weigh_columns(scores, keys, width, (nde_running_softmax){largest, total}, sums,
                                   key ? plan->value_depth : 0);
        multiply(&(nde_block){(char *)sums, (const char *)row_of(t, V, key), (const char *)scores, line, size,
                              strides_of(t, V)[STEP_AXIS] * size, line, NDE_STRIP_BYTES, .rows = plan->value_depth,
                              .depth = keys, .cols = width, .adds = true});
    }
    const int64_t out_stride = plan->call->out.strides[STEP_AXIS];
    plan->cpu->loops->moves->copy[size](&(nde_panel){(char *)t->out, out_stride, 1},
                                        &(nde_panel){(char *)sums, 1, width}, t->count, plan->value_depth);
    for (int64_t i = 0; i < t->count; i++)
        finish_row(t, t->out + i * out_stride, total[i]);
}

static void attend_alone(const task *t, float *room)
{
    const attention_plan *plan = t->plan;
    const int64_t depth = plan->given.depth;
    float *scores = room, *query = scores + ROW_KEYS + NDE_LANES, *part = query + depth, largest = -INFINITY, total = 0;
    for (int64_t i = 0; i < depth; i++)
        query[i] = row_of(t, Q, t->first)[i] * (float)plan->given.scale;
    memset(t->out, 0, (size_t)plan->value_depth * sizeof(float));
    for (int64_t key = 0; key < t->n_keys; key += ROW_KEYS) {
        const int64_t keys = nde_lesser(ROW_KEYS, t->n_keys - key);
        const nde_panel weights = {(char *)scores, 0, 1};
        NDE_LOOPS(plan->cpu->loops, nde_dot_loops)
            ->of[NDE_FLOAT32](&weights, &(nde_panel){(char *)query, 0, 1},
                              &(nde_panel){(char *)row_of(t, K, key), 1, strides_of(t, K)[STEP_AXIS]}, 1, keys, depth);
        if (t->views[MASK])
            apply_mask(t, scores, key, keys, 1);
        plan->loops->hide(scores + keys, NDE_LANES);
        const float factor =
            plan->loops->weigh_row(scores, nde_round_up(keys, NDE_LANES), (nde_running_softmax){&largest, &total});
        NDE_LOOPS(plan->cpu->loops, nde_product_loops)
            ->weighted_rows[0](part, &weights, &(nde_panel){(char *)row_of(t, V, key), strides_of(t, V)[STEP_AXIS], 1},
                               plan->value_depth, keys);
        for (int64_t i = 0; i < plan->value_depth; i++)
            t->out[i] = t->out[i] * factor + part[i];
    }
    finish_row(t, t->out, total);
}

static task task_at(const attention_plan *plan, int64_t number)
{
    const nde_call *call = plan->call;
    const int64_t matrix = number / plan->n_blocks, batch = matrix / plan->heads, head = matrix % plan->heads,
                  keys = plan->given.keys;
    task t = {plan, .first = number % plan->n_blocks * plan->at_once};
    t.count = nde_lesser(plan->at_once, plan->queries - t.first);
    t.first_sees = plan->given.causal ? keys - plan->queries + t.first + 1 : keys;
    t.n_keys = nde_clamp(t.first_sees + t.count - 1, 0, keys);
    t.out = (float *)call->out.buffer->data + batch * call->out.strides[0] + head * call->out.strides[1] +
            t.first * call->out.strides[STEP_AXIS];
    for (int view = 0; view < call->n_operands; view++) {
        const nde_view *v = &call->operands[view];
        t.views[view] =
            nde_view_data(v) +
            (batch * v->strides[0] + (view == K || view == V ? head / plan->given.group : head) * v->strides[1]) *
                nde_itemsize(v->dtype);
    }
    return t;
}

static void run_tasks(void *context, int64_t first, int64_t end)
{
    attention_plan *plan = context;
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room,
                           (plan->given.depth + plan->value_depth + (int64_t)2 * TILE_KEYS) * MOST_QUERIES *
                               (int64_t)sizeof(float))) {
        plan->lacked_room = true;
        return;
    }
    for (int64_t number = first; number < end; number++) {
        const task t = task_at(plan, number);
        if (t.count == 1 && plan->given.depth >= NDE_LEAST_DOT_DEPTH)
            attend_alone(&t, (float *)room.data);
        else
            attend_in_tiles(&t, (float *)room.data);
    }
    nde_cpu_give_room(plan->cpu, &room);
}

nde_status nde_cpu_attention(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    attention_plan plan = {cpu,
                           call,
                           NDE_LOOPS(cpu->loops, nde_attention_loops),
                           *NDE_PARAMETERS(call, nde_attending),
                           .heads = call->shape[1],
                           .queries = call->shape[2],
                           .value_depth = call->shape[3]};
    plan.at_once = plan.queries <= FEW_QUERIES
                       ? 1
                       : nde_round_up(nde_pieces(plan.queries, nde_pieces(plan.queries, MOST_QUERIES)), NDE_LANES);
    plan.n_blocks = nde_pieces(plan.queries, plan.at_once);
    const int64_t cost =
        nde_pieces(plan.at_once, NDE_PRODUCTS_AN_ELEMENT) * plan.given.keys * (plan.given.depth + plan.value_depth);
    nde_cpu_share(cpu, call->shape[0] * plan.heads * plan.n_blocks, cost, run_tasks, &plan);
    return plan.lacked_room ? nde_cpu_lacked_room(error) : NDE_OK;
}
