/* The update primitive. */
#include "cpu/optim/loops.h"
#include "cpu/runtime/cpu.h"

/* Of a gradient that has to be widened or added up. */
enum { PIECE = 256 };

typedef struct update_plan {
    const nde_call *call;
    const nde_updating *updating;
    const nde_update_loops *loops;
    const nde_cast_loops *casts;
    char *parameter, *state;
    const char *gradient;
    const int64_t *rows, *order;
    int64_t itemsize, state_itemsize;
} update_plan;

/* Between float32 and 16 bits. The loops take only whole groups. */
static void convert(const update_plan *plan, nde_dtype to, void *out, nde_dtype from, const void *in, int64_t count)
{
    const nde_step_loop loop = plan->casts->from_to[from][to];
    const int64_t rest = count % NDE_LANES, whole = count - rest;
    loop(out, in, NULL, NULL, whole);
    if (rest == 0)
        return;
    float last_in[NDE_LANES] = {0}, last_out[NDE_LANES];
    memcpy(last_in, (const char *)in + whole * nde_itemsize(from), (size_t)(rest * nde_itemsize(from)));
    loop(last_out, last_in, NULL, NULL, NDE_LANES);
    memcpy((char *)out + whole * nde_itemsize(to), last_out, (size_t)(rest * nde_itemsize(to)));
}

/* At most a piece. The float32 copy is updated, once it has taken in any other writes to the parameter. */
static void update_halves(const update_plan *plan, int64_t at, const void *gradient, int64_t count)
{
    const nde_dtype dtype = plan->call->out.dtype;
    const int32_t n_moments = plan->updating->n_moments;
    uint16_t *parameter = (uint16_t *)plan->parameter + at, rounded[PIECE];
    float *state = (float *)plan->state + at, *copy = state + n_moments * plan->updating->size;
    convert(plan, dtype, rounded, NDE_FLOAT32, copy, count);
    if (memcmp(rounded, parameter, (size_t)count * sizeof *rounded) != 0)
        for (int64_t i = 0; i < count; i++)
            copy[i] = dtype == NDE_FLOAT16 ? nde_precise_float16(parameter[i], copy[i])
                                           : nde_precise_bfloat16(parameter[i], copy[i]);
    plan->loops->update[0][n_moments](plan->updating, copy, state, gradient, count);
    convert(plan, dtype, parameter, NDE_FLOAT32, copy, count);
}

/* The gradient has the state's dtype. */
static void update_run(const update_plan *plan, int64_t at, const void *gradient, int64_t count)
{
    if (plan->itemsize != plan->state_itemsize)
        update_halves(plan, at, gradient, count);
    else
        plan->loops->update[plan->itemsize == sizeof(double)][plan->updating->n_moments](
            plan->updating, plan->parameter + at * plan->itemsize,
            plan->state ? plan->state + at * plan->itemsize : NULL, gradient, count);
}

static void update_from(const update_plan *plan, int64_t at, int64_t from, int64_t count)
{
    const char *gradient = plan->gradient + from * plan->itemsize;
    if (plan->itemsize == plan->state_itemsize) {
        update_run(plan, at, gradient, count);
        return;
    }
    float wide[PIECE];
    for (int64_t done = 0; done < count; done += PIECE) {
        convert(plan, NDE_FLOAT32, wide, plan->call->out.dtype, gradient + done * plan->itemsize,
                nde_lesser(PIECE, count - done));
        update_run(plan, at + done, wide, nde_lesser(PIECE, count - done));
    }
}

static void update_groups(void *context, int64_t first, int64_t end)
{
    const update_plan *plan = context;
    const int64_t at = first * NDE_LANES;
    update_from(plan, at, at, nde_lesser(end * NDE_LANES, plan->updating->size) - at);
}

static void update_from_sum(const update_plan *plan, int64_t at, const int64_t *entries, int64_t n_entries)
{
    const int64_t cols = plan->call->shape[1];
    double sums[PIECE];
    float narrow[PIECE];
    for (int64_t col = 0; col < cols; col += PIECE) {
        const int64_t count = nde_lesser(PIECE, cols - col);
        memset(sums, 0, (size_t)count * sizeof *sums);
        for (int64_t i = 0; i < n_entries; i++)
            plan->loops->add[plan->call->out.dtype](sums, plan->gradient + (entries[i] * cols + col) * plan->itemsize,
                                                    count);
        for (int64_t i = 0; i < count; i++)
            narrow[i] = (float)sums[i];
        update_run(plan, at + col, plan->state_itemsize == sizeof(double) ? (void *)sums : narrow, count);
    }
}

/* The rows lie anywhere, so the processor cannot see them coming. */
static void fetch_row(const update_plan *plan, int64_t entry)
{
    enum { MOST_BYTES = 512 };
    const int64_t cols = plan->call->shape[1], at = plan->rows[entry] * cols;
    for (int64_t byte = 0; byte < nde_lesser(cols * plan->state_itemsize, MOST_BYTES); byte += NDE_CACHE_LINE) {
        nde_fetch(plan->gradient, entry * cols * plan->itemsize + byte);
        nde_fetch(plan->parameter, at * plan->itemsize + byte);
        for (int32_t i = 0; i < plan->updating->n_moments; i++)
            nde_fetch(plan->state, (i * plan->updating->size + at) * plan->state_itemsize + byte);
    }
}

/* A row belongs to the range that has its first entry. */
static void update_rows(void *context, int64_t first, int64_t end)
{
    enum { AHEAD = 4 };
    const update_plan *plan = context;
    const int64_t *rows = plan->rows, *order = plan->order, count = plan->call->shape[0], cols = plan->call->shape[1];
    while (first > 0 && first < end && rows[order[first]] == rows[order[first - 1]])
        first++;
    for (int64_t i = first, next; i < end; i = next) {
        const int64_t row = rows[order[i]];
        for (next = i + 1; next < count && rows[order[next]] == row;)
            next++;
        if (i + AHEAD < end)
            fetch_row(plan, order[i + AHEAD]);
        if (next == i + 1)
            update_from(plan, row * cols, order[i] * cols, cols);
        else
            update_from_sum(plan, row * cols, order + i, next - i);
    }
}

nde_status nde_cpu_update(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    const nde_cpu *cpu = (nde_cpu *)backend;
    const int64_t cost = nde_call_cost(call) / nde_call_size(call);
    update_plan plan = {.call = call,
                        .updating = NDE_PARAMETERS(call, nde_updating),
                        .loops = NDE_LOOPS(cpu->loops, nde_update_loops),
                        .casts = cpu->loops->casts,
                        .parameter = nde_view_data(&call->out),
                        .state = call->n_further ? call->further[0]->data : NULL,
                        .gradient = nde_view_data(&call->operands[0]),
                        .itemsize = nde_itemsize(call->out.dtype),
                        .state_itemsize = nde_larger(nde_itemsize(call->out.dtype), sizeof(float))};
    if (nde_updates_rows(call)) {
        plan.rows = (const int64_t *)nde_view_data(&call->operands[1]);
        plan.order = (const int64_t *)nde_view_data(&call->operands[2]);
        nde_cpu_share(cpu, call->shape[0], call->shape[1] * cost, update_rows, &plan);
    } else {
        nde_cpu_share(cpu, nde_pieces(call->shape[0], NDE_LANES), NDE_LANES * cost, update_groups, &plan);
    }
    return NDE_OK;
}
