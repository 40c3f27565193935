/* The gradients of attention. A task has one head of k and v, and takes a few queries at a time, whose weights it finds
 * again. As in attention.c, a vector's lanes are queries. */
#include "backend/primitives/attention.h"

#include "cpu/nn/attention_loops.h"
#include "cpu/nn/gradient_loops.h"

#include <math.h>

enum { Q, K, V, UPSTREAM, MASK };
enum { STEP_AXIS = 2, MOST_QUERIES = 48, SIZE = sizeof(float) };

typedef struct attention_plan {
    nde_cpu *cpu;
    const nde_call *call;
    const nde_gradient_loops *loops;
    nde_attending given;
    int64_t queries, value_depth, at_once;
    atomic_bool lacked_room;
} attention_plan;

/* Some queries of one head. */
typedef struct block {
    const attention_plan *plan;
    int64_t batch, head, first, count, width;
    int64_t n_keys;                /* that any sees */
    float *weights, *slopes, *few; /* two of (keys, width), and one for the queries or their upstream */
} block;

static int64_t step_of(const block *b, int view)
{
    return b->plan->call->operands[view].strides[STEP_AXIS];
}

/* The first key, or the block's first query. */
static const char *start_of(const block *b, int view)
{
    const nde_view *v = &b->plan->call->operands[view];
    const int64_t within = view == K || view == V ? b->head / b->plan->given.group * v->strides[1]
                                                  : b->head * v->strides[1] + b->first * v->strides[STEP_AXIS];
    return nde_view_data(v) + (b->batch * v->strides[0] + within) * nde_itemsize(v->dtype);
}

static int64_t depth_of(const block *b, int view)
{
    return view == Q ? b->plan->given.depth : b->plan->value_depth;
}

static void multiply(const block *b, nde_block product)
{
    product.b_strip_stride = NDE_STRIP_BYTES;
    nde_block_loop_of(b->plan->cpu, NDE_FLOAT32)(&product);
}

/* to = keys @ queries.T * factor, of k and q or of v and the upstream. */
static void pair_with_keys(const block *b, float *to, int of_keys, int of_queries, float factor)
{
    const int64_t depth = depth_of(b, of_queries), line = b->width * SIZE;
    if (b->count < b->width)
        memset(b->few, 0, (size_t)(depth * line));
    b->plan->loops->turn(b->few, b->width, (const float *)start_of(b, of_queries), step_of(b, of_queries), b->count,
                         depth, false);
    if (factor != 1)
        NDE_LOOPS(b->plan->cpu->loops, nde_attention_loops)->scale(b->few, depth * b->width, factor);
    multiply(b, (nde_block){(char *)to, start_of(b, of_keys), (const char *)b->few, line, step_of(b, of_keys) * SIZE,
                            SIZE, line, .rows = b->n_keys, .depth = depth, .cols = b->width});
}

/* sums += factors @ queries * factor. */
static void add_to_keys(const block *b, float *sums, const float *factors, int of_queries, float factor)
{
    const int64_t depth = depth_of(b, of_queries), pitch = nde_round_up(depth, NDE_LANES);
    for (int64_t i = 0; i < b->count; i++) {
        memcpy(b->few + i * pitch, start_of(b, of_queries) + i * step_of(b, of_queries) * SIZE, (size_t)depth * SIZE);
        memset(b->few + i * pitch + depth, 0, (size_t)(pitch - depth) * SIZE);
    }
    if (factor != 1)
        NDE_LOOPS(b->plan->cpu->loops, nde_attention_loops)->scale(b->few, b->count * pitch, factor);
    multiply(b, (nde_block){(char *)sums, (const char *)factors, (const char *)b->few, depth * SIZE, b->width * SIZE,
                            SIZE, pitch * SIZE, .rows = b->n_keys, .depth = b->count, .cols = depth, .adds = true});
}

static void apply_mask(const block *b)
{
    const nde_view *view = &b->plan->call->operands[MASK];
    const int64_t down = view->strides[STEP_AXIS], along = view->strides[STEP_AXIS + 1];
    const char *mask = start_of(b, MASK);
    for (int64_t key = 0; key < b->n_keys; key++) {
        float *scores = b->weights + key * b->width;
        if (view->dtype != NDE_BOOL)
            for (int64_t i = 0; i < b->count; i++)
                scores[i] += ((const float *)mask)[key * along + i * down];
        else if (down != 0 || !mask[key * along])
            for (int64_t i = 0; i < b->count; i++)
                scores[i] = mask[key * along + i * down] ? scores[i] : -INFINITY;
    }
}

static void run_block(block *b, float *of_k, float *of_v)
{
    const attention_plan *plan = b->plan;
    const nde_attention_loops *forward = NDE_LOOPS(plan->cpu->loops, nde_attention_loops);
    const int64_t keys = plan->given.keys, depth = plan->given.depth, line = b->width * SIZE;
    const int64_t first_sees = plan->given.causal ? keys - plan->queries + b->first + 1 : keys;
    const float scale = (float)plan->given.scale;
    float *of_q = (float *)nde_view_data(&plan->call->out) +
                  ((b->batch * plan->call->shape[1] + b->head) * plan->queries + b->first) * depth;
    b->n_keys = nde_clamp(first_sees + b->count - 1, 0, keys);
    if (b->n_keys == 0) {
        memset(of_q, 0, (size_t)(b->count * depth) * SIZE);
        return;
    }
    _Alignas(NDE_CACHE_LINE) float largest[MOST_QUERIES], total[MOST_QUERIES] = {0};
    forward->hide(largest, b->width);
    pair_with_keys(b, b->weights, K, Q, scale);
    if (plan->call->n_operands > MASK)
        apply_mask(b);
    for (int64_t key = nde_larger(first_sees, 0); key < b->n_keys; key++)
        forward->hide(b->weights + key * b->width, key - first_sees + 1);
    forward->weigh_columns(b->weights, b->n_keys, b->width, (nde_running_softmax){largest, total}, b->few, 0);

    pair_with_keys(b, b->slopes, V, UPSTREAM, 1);
    plan->loops->softmax_back(b->weights, b->slopes, b->n_keys, b->width);
    add_to_keys(b, of_v, b->weights, UPSTREAM, 1);
    add_to_keys(b, of_k, b->slopes, Q, scale);
    multiply(b, (nde_block){(char *)b->few, start_of(b, K), (const char *)b->slopes, line, SIZE, step_of(b, K) * SIZE,
                            line, .rows = depth, .depth = b->n_keys, .cols = b->width});
    forward->scale(b->few, depth * b->width, scale);
    plan->loops->turn(of_q, depth, b->few, b->width, depth, b->count, false);
}

static void run_heads(void *context, int64_t first, int64_t end)
{
    attention_plan *plan = context;
    const nde_attending *given = &plan->given;
    const int64_t scores = given->keys * plan->at_once, heads = plan->call->shape[1];
    const int64_t deepest = nde_round_up(nde_larger(given->depth, plan->value_depth), NDE_LANES);
    nde_room room;
    if (!nde_cpu_take_room(plan->cpu, &room, (2 * scores + deepest * plan->at_once) * SIZE)) {
        plan->lacked_room = true;
        return;
    }
    float *space = (float *)room.data;
    block b = {plan, .weights = space, .slopes = space + scores, .few = space + 2 * scores};
    for (int64_t task = first; task < end; task++) {
        float *of_k = (float *)plan->call->further[0]->data + task * given->keys * given->depth;
        float *of_v = (float *)plan->call->further[1]->data + task * given->keys * plan->value_depth;
        memset(of_k, 0, (size_t)(given->keys * given->depth) * SIZE);
        memset(of_v, 0, (size_t)(given->keys * plan->value_depth) * SIZE);
        for (int64_t matrix = task * given->group; matrix < (task + 1) * given->group; matrix++) {
            b.batch = matrix / heads;
            b.head = matrix % heads;
            for (b.first = 0; b.first < plan->queries; b.first += plan->at_once) {
                b.count = nde_lesser(plan->at_once, plan->queries - b.first);
                b.width = nde_round_up(b.count, NDE_LANES);
                run_block(&b, of_k, of_v);
            }
        }
    }
    nde_cpu_give_room(plan->cpu, &room);
}

nde_status nde_cpu_attention_back(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    attention_plan plan = {cpu,
                           call,
                           NDE_LOOPS(cpu->loops, nde_gradient_loops),
                           *NDE_PARAMETERS(call, nde_attending),
                           .queries = call->shape[2],
                           .value_depth = call->shape[3]};
    plan.at_once = nde_round_up(nde_pieces(plan.queries, nde_pieces(plan.queries, MOST_QUERIES)), NDE_LANES);
    const int64_t tasks = call->shape[0] * call->shape[1] / plan.given.group;
    nde_cpu_share(cpu, tasks, nde_call_cost(call) / tasks, run_heads, &plan);
    return plan.lacked_room ? nde_cpu_lacked_room(error) : NDE_OK;
}
