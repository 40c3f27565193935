/* The correlation primitive. In general it is the patches of x times the transpose of y, summed over all positions of
 * all images. That gives the weights' transpose, so only y, which is smaller than the patches, has to be turned. */
#include "cpu/nn/correlation.h"

#include "backend/primitives/correlation.h"
#include "cpu/index/loops.h"

void nde_begin_parts(nde_correlation *c, int64_t wanted)
{
    enum { MOST_SPARE_WEIGHTS = 1 << 20 };
    const int64_t threads = c->conv.cpu->threads;
    c->parts = threads == 1 ? 1 : nde_clamp(wanted, 1, 1 + MOST_SPARE_WEIGHTS / c->n_weights);
    c->parts -= c->parts > threads ? c->parts % threads : 0;
    c->others = (nde_room){0};
    if (c->parts > 1 &&
        !nde_cpu_take_room(c->conv.cpu, &c->others, (c->parts - 1) * c->n_weights * (int64_t)sizeof(float)))
        c->parts = 1;
}

static void add_parts(void *context, int64_t first, int64_t end)
{
    const nde_correlation *c = context;
    for (int64_t part = 1; part < c->parts; part++)
        NDE_LOOPS(c->conv.cpu->loops, nde_pick_loops)
            ->combine_row[NDE_COMBINER_add_float32]((char *)(c->conv.out + first),
                                                    (const char *)(nde_sums_of_part(c, part) + first), end - first);
}

void nde_end_parts(nde_correlation *c)
{
    if (c->parts > 1 && !c->conv.lacked_room)
        nde_cpu_share(c->conv.cpu, c->n_weights, c->parts, add_parts, c);
    nde_cpu_give_room(c->conv.cpu, &c->others);
}

/* A task's sums, patches and strips together fit the second-level cache. */
enum { MOST_ROWS = 192, MOST_COLS = 128, DEPTH = 192, PITCH = DEPTH + NDE_LANES };

/* A task is some input channels by some output channels, of one group and one part. */
typedef struct by_gemm {
    nde_correlation *c;
    int64_t in, out;           /* channels of a group */
    int64_t task_in, task_out; /* of a task */
    int64_t down, across;      /* tasks */
    bool is_pointwise;
} by_gemm;

typedef struct task {
    int64_t group, first_in, n_in, first_out, n_out;
    float *sums, *patches, *strips;
} task;

/* Positions are counted through all the images. */
static void pack_block(const by_gemm *g, const task *t, int64_t first, int64_t depth)
{
    const nde_conv_plan *conv = &g->c->conv;
    if (t->n_out % NDE_LANES)
        memset(t->strips + t->n_out / NDE_LANES * NDE_LANES * depth, 0, (size_t)depth * NDE_STRIP_BYTES);
    for (int64_t done = 0, count; done < depth; done += count) {
        const int64_t col = (first + done) % conv->out_plane,
                      matrix = (first + done) / conv->out_plane * conv->groups + t->group;
        const float *x = conv->x + (matrix * g->in + t->first_in) * conv->in_plane;
        const float *y = g->c->y + (matrix * g->out + t->first_out) * conv->out_plane + col;
        count = nde_lesser(depth - done, conv->out_plane - col);
        for (int64_t i = 0; g->is_pointwise && i < t->n_in; i++)
            memcpy(t->patches + i * PITCH + done, x + i * conv->in_plane + col, (size_t)count * sizeof *x);
        if (!g->is_pointwise)
            g->c->loops->unfold(t->patches + done, PITCH, conv, x, t->n_in, col, count);
        for (int64_t i = 0; i < t->n_out; i += NDE_LANES)
            g->c->loops->turn(t->strips + i * depth + done * NDE_LANES, NDE_LANES, y + i * conv->out_plane,
                              conv->out_plane, nde_lesser(NDE_LANES, t->n_out - i), count, false);
    }
}

static void run_task(const by_gemm *g, const task *t, int64_t part)
{
    const nde_correlation *c = g->c;
    const nde_conv_plan *conv = &c->conv;
    const int64_t positions = conv->batch * conv->out_plane, start = nde_start_of_part(c, part, positions),
                  end = nde_start_of_part(c, part + 1, positions), size = sizeof(float);
    const int64_t at_once = nde_round_up(nde_pieces(end - start, nde_pieces(end - start, DEPTH)), NDE_LANES);
    const int64_t rows = t->n_in * conv->taps, row_length = g->in * conv->taps;
    for (int64_t first = start; first < end; first += at_once) {
        const int64_t depth = nde_lesser(at_once, end - first);
        pack_block(g, t, first, depth);
        nde_block_loop_of(conv->cpu, NDE_FLOAT32)(
            &(nde_block){(char *)t->sums, (const char *)t->patches, (const char *)t->strips, g->task_out * size,
                         PITCH * size, size, NDE_STRIP_BYTES, depth * NDE_STRIP_BYTES, rows, depth,
                         nde_round_up(t->n_out, conv->loops->lanes), .adds = first > start});
    }
    c->loops->turn(nde_sums_of_part(c, part) + (t->group * g->out + t->first_out) * row_length +
                       t->first_in * conv->taps,
                   row_length, t->sums, g->task_out, rows, t->n_out, false);
}

static void run_tasks(void *context, int64_t first, int64_t end)
{
    const by_gemm *g = context;
    nde_conv_plan *conv = &g->c->conv;
    const int64_t rows = g->task_in * conv->taps;
    nde_room room;
    if (!nde_cpu_take_room(conv->cpu, &room,
                           (rows * (g->task_out + PITCH) + DEPTH * g->task_out) * (int64_t)sizeof(float))) {
        conv->lacked_room = true;
        return;
    }
    task t = {.sums = (float *)room.data};
    t.patches = t.sums + rows * g->task_out;
    t.strips = t.patches + rows * PITCH;
    for (int64_t number = first; number < end; number++) {
        const int64_t matrix = number / g->across / g->down;
        t.group = matrix % conv->groups;
        t.first_in = number / g->across % g->down * g->task_in;
        t.n_in = nde_lesser(g->task_in, g->in - t.first_in);
        t.first_out = number % g->across * g->task_out;
        t.n_out = nde_lesser(g->task_out, g->out - t.first_out);
        run_task(g, &t, matrix / conv->groups);
    }
    nde_cpu_give_room(conv->cpu, &room);
}

static void correlate_by_gemm(nde_correlation *c)
{
    enum { TASKS_A_THREAD = 8 };
    const nde_conv_plan *conv = &c->conv;
    by_gemm g = {c, conv->in_channels / conv->groups, conv->out_channels / conv->groups,
                 .is_pointwise = nde_is_pointwise(conv->window)};
    g.task_in = nde_pieces(g.in, nde_pieces(g.in, nde_larger(MOST_ROWS / conv->taps, 1)));
    g.task_out = nde_round_up(nde_pieces(g.out, nde_pieces(g.out, MOST_COLS)), NDE_LANES);
    g.down = nde_pieces(g.in, g.task_in);
    g.across = nde_pieces(g.out, g.task_out);
    const int64_t tasks = conv->groups * g.down * g.across, positions = conv->batch * conv->out_plane;
    nde_begin_parts(c, nde_lesser(TASKS_A_THREAD * conv->cpu->threads / tasks, positions / DEPTH));
    nde_cpu_share(conv->cpu, c->parts * tasks,
                  nde_saturating_product(positions / c->parts, g.task_in * conv->taps * g.task_out) /
                      NDE_PRODUCTS_AN_ELEMENT,
                  run_tasks, &g);
    nde_end_parts(c);
}

nde_status nde_cpu_correlation(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    nde_correlation c = {.loops = NDE_LOOPS(cpu->loops, nde_gradient_loops),
                         .y = (const float *)nde_view_data(&call->operands[1])};
    nde_plan_convolution(&c.conv, cpu, call);
    c.n_weights = c.conv.in_channels / c.conv.groups * c.conv.out_channels * c.conv.taps;
    if (!nde_correlate_depthwise(&c) && !nde_correlate_by_winograd(&c))
        correlate_by_gemm(&c);
    return c.conv.lacked_room ? nde_cpu_lacked_room(error) : NDE_OK;
}
