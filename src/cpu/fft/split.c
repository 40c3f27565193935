/* One line as a matrix: transforms down its columns, a twiddle for each point, and transforms along its rows. Read down
 * the columns, that is the result. Between the two steps the rows lie in blocks.
 *
 * A convolution is that twice, with a filter between. The first's rows are the second's columns, so each block goes
 * through both while it is in the cache. */
#include "cpu/fft/plan.h"

/* A line above this is beyond the second-level cache, with its copy and its result. */
enum { FAR_BYTES = 128 << 10 };

/* A split, and where its rows are. */
typedef struct matrix {
    const nde_split_plan *plan;
    nde_blocks rows;
    bool is_in_order; /* that their transform needs. Far away, scattered stores would cost more than a copy */
} matrix;

typedef struct step {
    const nde_splitting *how;
    const nde_fft_loops *loops;
    void (*run)(const struct step *step, int64_t first, int64_t count, char *space);
    matrix read, written;
    nde_lines line;

    int64_t n_lines, lines_together;
    atomic_bool lacks_memory;
} step;

int64_t nde_bytes_of_rows(const nde_fft_loops *loops, const nde_split_plan *plan)
{
    return nde_pieces(plan->down.points, loops->lanes) * plan->along.points * loops->point_bytes;
}

static bool is_far(const nde_fft_plan *plan)
{
    return nde_bytes_of_rows(plan->key.loops, &plan->split) > FAR_BYTES;
}

static int64_t blocks_together(const nde_fft_plan *plan, const nde_block_plan *block)
{
    return nde_blocks_together(plan->key.loops, block->points, is_far(plan));
}

static int64_t bytes_of_step(const nde_fft_plan *plan, const nde_block_plan *block)
{
    return (block->spare + (blocks_together(plan, block) + 1) * block->points) * plan->key.loops->point_bytes;
}

static int64_t bytes_of_thread(const nde_fft_plan *plan)
{
    return nde_larger(bytes_of_step(plan, &plan->split.down), bytes_of_step(plan, &plan->split.along));
}

int64_t nde_split_space(const nde_fft_plan *plan, bool is_shared)
{
    const nde_fft_loops *loops = plan->key.loops;
    return (is_shared ? 0 : bytes_of_thread(plan)) + nde_bytes_of_rows(loops, &plan->split) +
           nde_bytes_of_rows(loops, &plan->back);
}

/* Some columns of the step's line, taken as a matrix. */
static nde_lines columns_of(const step *s, int64_t rows, int64_t first, int64_t count)
{
    nde_lines line = s->line;
    const int64_t parts = line.format == NDE_POINTS_COMPLEX ? 2 : 1, size = s->loops->real_bytes;
    line.limit -= first * parts;
    if (line.limit > 0) {
        line.data += first * parts * size;
        line.factors = line.factors ? line.factors + 2 * first * size : NULL;
    }
    line.count = count;
    line.points = rows;
    line.stride = s->n_lines * parts;
    line.is_far = is_far(s->how->plan);
    return line;
}

static nde_blocks blocks_in(const step *s, const nde_block_plan *plan, char *space, int64_t first)
{
    return (nde_blocks){space + (plan->spare + first * plan->points) * s->loops->point_bytes, plan->points};
}

static void finish_columns(const step *s, int64_t first, int64_t count, char *space)
{
    const nde_split_plan *plan = s->written.plan;
    const nde_blocks blocks = blocks_in(s, &plan->down, space, 0);
    nde_transform_blocks(s->loops, &plan->down, blocks, nde_pieces(count, s->loops->lanes), space);
    s->loops->turn(s->written.rows, blocks,
                   &(nde_turning){plan->down.points, first, count, plan->lane_twiddles, plan->block_twiddles,
                                  s->written.is_in_order ? plan->along.order : NULL, is_far(s->how->plan)});
}

/* Returns the transformed blocks, which are `copies` unless they could be done in place. */
static nde_blocks transform_rows(const step *s, int64_t first, int64_t count, nde_blocks copies, char *space)
{
    const nde_block_plan *along = &s->read.plan->along;
    const int64_t n_blocks = nde_pieces(count, s->loops->lanes), bytes = along->points * s->loops->point_bytes;
    const nde_blocks rows = {s->read.rows.data + first / s->loops->lanes * bytes, along->points};
    if (s->read.is_in_order) {
        nde_transform_blocks(s->loops, along, rows, n_blocks, space);
        return rows;
    }
    for (int64_t i = 0; i < n_blocks; i++) {
        s->loops->place(copies.data + i * bytes, along->order, rows.data + i * bytes, NULL, along->points);
        nde_transform_blocks(s->loops, along, (nde_blocks){copies.data + i * bytes, along->points}, 1, space);
    }
    return copies;
}

static void go_down(const step *s, int64_t first, int64_t count, char *space)
{
    const nde_block_plan *down = &s->written.plan->down;
    const nde_lines columns = columns_of(s, down->points, first, count);
    s->loops->load_columns(blocks_in(s, down, space, 0), down->order, &columns);
    finish_columns(s, first, count, space);
}

static void go_through_filter(const step *s, int64_t first, int64_t count, char *space)
{
    const nde_block_plan *along = &s->read.plan->along;
    const int64_t lanes = s->loops->lanes, bytes = along->points * s->loops->point_bytes;
    for (int64_t i = 0; i * lanes < count; i++) {
        const nde_blocks spectrum = transform_rows(s, first + i * lanes, 1, blocks_in(s, along, space, i + 1), space);
        s->loops->filter(blocks_in(s, along, space, i).data, along->order, spectrum.data,
                         s->how->plan->filter + (first / lanes + i) * bytes, along->points);
    }
    finish_columns(s, first, count, space);
}

static void go_along(const step *s, int64_t first, int64_t count, char *space)
{
    const nde_block_plan *along = &s->read.plan->along;
    const nde_blocks blocks = transform_rows(s, first, count, blocks_in(s, along, space, 0), space);
    const nde_lines columns = columns_of(s, along->points, first, count);
    if (columns.data)
        s->loops->store_columns(&columns, blocks);
}

static void run_groups(const step *s, int64_t first, int64_t end, char *space)
{
    for (int64_t line = first * s->lines_together; first < end; first++, line += s->lines_together)
        s->run(s, line, nde_lesser(s->lines_together, s->n_lines - line), space);
}

static void run_share(void *context, int64_t first, int64_t end)
{
    step *s = context;
    nde_room room;
    if (nde_cpu_take_room(s->how->cpu, &room, bytes_of_thread(s->how->plan)))
        run_groups(s, first, end, room.data);
    else
        s->lacks_memory = true;
    nde_cpu_give_room(s->how->cpu, &room);
}

static bool run_step(const nde_splitting *how, step *s)
{
    const nde_split_plan *read = s->read.plan, *written = s->written.plan;
    s->how = how;
    s->loops = how->plan->key.loops;
    s->n_lines = read ? read->down.points : written->along.points;
    s->lines_together = blocks_together(how->plan, read ? &read->along : &written->down) * s->loops->lanes;
    const int64_t n_groups = nde_pieces(s->n_lines, s->lines_together);
    if (how->is_shared)
        nde_cpu_share(how->cpu, n_groups, how->plan->design.cost / n_groups, run_share, s);
    else
        run_groups(s, 0, n_groups, how->space + nde_split_space(how->plan, true));
    return !s->lacks_memory;
}

bool nde_transform_split(const nde_splitting *how, nde_lines to, nde_lines from)
{
    const nde_fft_plan *plan = how->plan;
    const matrix first = {&plan->split, {how->space, plan->design.columns}, !is_far(plan)};
    const matrix second = {
        &plan->back, {how->space + nde_bytes_of_rows(plan->key.loops, &plan->split), plan->design.rows}, !is_far(plan)};
    from.factors = to.factors = plan->chirp;
    return run_step(how, &(step){.run = go_down, .line = from, .written = first}) &&
           (!plan->chirp || run_step(how, &(step){.run = go_through_filter, .read = first, .written = second})) &&
           run_step(how, &(step){.run = go_along, .read = plan->chirp ? second : first, .line = to});
}

bool nde_transform_filter(nde_cpu *cpu, const nde_fft_plan *plan, nde_lines from)
{
    const nde_splitting how = {cpu, plan, NULL, true};
    const matrix filter = {&plan->split, {plan->filter, plan->design.columns}, true};
    return run_step(&how, &(step){.run = go_down, .line = from, .written = filter}) &&
           run_step(&how, &(step){.run = go_along, .read = filter});
}
