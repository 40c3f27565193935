/* One line as a matrix: transforms down its columns, a twiddle for each point, and transforms along its rows. Read down
 * the columns, that is the result. Between the two steps the rows lie in blocks. */
#include "cpu/fft/plan.h"

/* A line above this is beyond the second-level cache, with its copy and its result. */
enum { FAR_BYTES = 128 << 10 };

typedef struct split_work {
    const nde_splitting *how;
    const nde_fft_loops *loops;
    const nde_split_plan *plan;
    nde_lines to, from;
    nde_blocks rows;
    bool is_far;
    void (*step)(const struct split_work *work, int64_t first, int64_t count, char *space);
    int64_t n_lines, lines_together;
    atomic_bool lacks_memory;
} split_work;

static int64_t bytes_of_rows(const nde_fft_plan *plan)
{
    const nde_fft_loops *loops = plan->key.loops;
    return nde_pieces(plan->design.rows, loops->lanes) * plan->design.columns * loops->point_bytes;
}

static int64_t blocks_together(const nde_fft_plan *plan, const nde_block_plan *block)
{
    return nde_blocks_together(plan->key.loops, block->points, bytes_of_rows(plan) > FAR_BYTES);
}

static int64_t bytes_of_step(const nde_fft_plan *plan, const nde_block_plan *block)
{
    return (block->spare + blocks_together(plan, block) * block->points) * plan->key.loops->point_bytes;
}

static int64_t bytes_of_thread(const nde_fft_plan *plan)
{
    return nde_larger(bytes_of_step(plan, &plan->split.down), bytes_of_step(plan, &plan->split.along));
}

int64_t nde_split_space(const nde_fft_plan *plan, bool is_shared)
{
    return bytes_of_rows(plan) + (is_shared ? 0 : bytes_of_thread(plan));
}

/* Some columns of a line that is taken as a matrix. */
static nde_lines columns_of(const split_work *work, nde_lines line, int64_t rows, int64_t columns, int64_t first,
                            int64_t count)
{
    const int64_t parts = line.format == NDE_POINTS_COMPLEX ? 2 : 1, size = work->loops->real_bytes;
    line.limit -= first * parts;
    if (line.limit > 0) {
        line.data += first * parts * size;
        line.factors = line.factors ? line.factors + 2 * first * size : NULL;
    }
    line.count = count;
    line.points = rows;
    line.stride = columns * parts;
    line.is_far = work->is_far;
    return line;
}

/* Near at hand, the rows are stored in the order that their transform needs. Far away, scattered stores cost more than
 * a copy. */
static void go_down(const split_work *work, int64_t first, int64_t count, char *space)
{
    const nde_fft_loops *loops = work->loops;
    const nde_block_plan *down = &work->plan->down, *along = &work->plan->along;
    const nde_blocks blocks = {space + down->spare * loops->point_bytes, down->points};
    const nde_lines columns = columns_of(work, work->from, down->points, along->points, first, count);
    loops->load_columns(blocks, down->order, &columns);
    nde_transform_blocks(loops, down, blocks, nde_pieces(count, loops->lanes), space);
    loops->turn(work->rows, blocks,
                &(nde_turning){down->points, first, count, work->plan->lane_twiddles, work->plan->block_twiddles,
                               work->is_far ? NULL : along->order});
}

static void go_along(const split_work *work, int64_t first, int64_t count, char *space)
{
    const nde_fft_loops *loops = work->loops;
    const nde_block_plan *along = &work->plan->along;
    const int64_t n_blocks = nde_pieces(count, loops->lanes), bytes = along->points * loops->point_bytes;
    char *rows = work->rows.data + first / loops->lanes * bytes;
    const nde_blocks blocks = {work->is_far ? space + along->spare * loops->point_bytes : rows, along->points};
    if (!work->is_far)
        nde_transform_blocks(loops, along, blocks, n_blocks, space);
    for (int64_t i = 0; work->is_far && i < n_blocks; i++) {
        loops->place(blocks.data + i * bytes, along->order, rows + i * bytes, NULL, along->points);
        nde_transform_blocks(loops, along, (nde_blocks){blocks.data + i * bytes, along->points}, 1, space);
    }
    const nde_lines columns = columns_of(work, work->to, along->points, work->plan->down.points, first, count);
    loops->store_columns(&columns, blocks);
}

static void run_groups(const split_work *work, int64_t first, int64_t end, char *space)
{
    for (int64_t line = first * work->lines_together; first < end; first++, line += work->lines_together)
        work->step(work, line, nde_lesser(work->lines_together, work->n_lines - line), space);
}

static void run_share(void *context, int64_t first, int64_t end)
{
    split_work *work = context;
    nde_room room;
    if (nde_cpu_take_room(work->how->cpu, &room, bytes_of_thread(work->how->plan)))
        run_groups(work, first, end, room.data);
    else
        work->lacks_memory = true;
    nde_cpu_give_room(work->how->cpu, &room);
}

static bool run_step(split_work *work, bool goes_down)
{
    const nde_splitting *how = work->how;
    const nde_block_plan *down = &work->plan->down, *along = &work->plan->along;
    work->step = goes_down ? go_down : go_along;
    work->n_lines = goes_down ? along->points : down->points;
    work->lines_together = blocks_together(how->plan, goes_down ? down : along) * work->loops->lanes;
    const int64_t n_groups = nde_pieces(work->n_lines, work->lines_together);
    if (how->is_shared)
        nde_cpu_share(how->cpu, n_groups, how->plan->design.cost / n_groups, run_share, work);
    else
        run_groups(work, 0, n_groups, how->space + bytes_of_rows(how->plan));
    return !work->lacks_memory;
}

bool nde_transform_split(const nde_splitting *how, nde_lines to, nde_lines from)
{
    const nde_fft_plan *plan = how->plan;
    split_work work = {.how = how,
                       .loops = plan->key.loops,
                       .plan = &plan->split,
                       .to = to,
                       .from = from,
                       .rows = {how->space, plan->design.columns},
                       .is_far = bytes_of_rows(plan) > FAR_BYTES};
    return run_step(&work, true) && run_step(&work, false);
}
