/* Transforms with a line in each lane. A thread takes a group of blocks at a time. */
#include "cpu/fft/fourier.h"

/* Rows are fetched ahead if they are many and short. */
enum { FAR_BYTES = 2 << 20, SHORT_BYTES = 4 << 10 };

typedef struct grouping {
    nde_fourier_work *work;
    int64_t n_blocks, n_lines; /* of a group */
    int64_t side_by_side;      /* the lines that groups are cut from */
    int64_t n_groups;          /* of those */
    int64_t pitch;
} grouping;

void nde_halve_real_parts(const nde_fft_loops *loops, char *reals, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        if (loops->real_bytes == sizeof(float))
            ((float *)reals)[i] /= 2;
        else
            ((double *)reals)[i] /= 2;
    }
    memset(reals + count * loops->real_bytes, 0, (size_t)(count * loops->real_bytes));
}

static bool mirrors_first(const nde_fourier_work *work)
{
    return work->plan->key.is_paired && work->kind == NDE_HALF_TO_REAL;
}

static nde_lines lines_of(const grouping *g, const nde_fourier_side *side, int64_t group)
{
    const nde_fourier_work *work = g->work;
    const int64_t matrix = group / g->n_groups, first = group % g->n_groups * g->n_lines;
    const int64_t line_reals = side->extent * side->parts, stride = work->inner * side->parts;
    nde_lines lines = {.count = nde_lesser(g->n_lines, g->side_by_side - first), .points = work->plan->key.points};
    if (work->plan->key.is_paired && side->parts == 2)
        lines.points++;
    if (work->inner == 1) {
        lines.data = side->data + first * line_reals * work->loops->real_bytes;
        lines.stride = line_reals;
        lines.limit = side->used * side->parts;
        const int64_t bytes = line_reals * work->loops->real_bytes;
        lines.is_far = bytes <= SHORT_BYTES && work->outer * bytes > FAR_BYTES;
    } else {
        lines.data = side->data + (matrix * line_reals * work->inner + first * side->parts) * work->loops->real_bytes;
        lines.stride = stride;
        lines.limit = side->used * stride;
        lines.is_far = lines.count < work->inner;
    }
    return lines;
}

static void transform_group(const grouping *g, int64_t group, char *spare)
{
    const nde_fourier_work *work = g->work;
    const nde_fft_loops *loops = work->loops;
    const nde_block_plan *plan = &work->plan->across;
    const int64_t bytes = g->pitch * loops->point_bytes;
    const nde_blocks blocks = {spare + plan->spare * loops->point_bytes, g->pitch};
    const nde_blocks loaded = {blocks.data + (mirrors_first(work) ? bytes : 0), g->pitch};
    nde_lines from = lines_of(g, &work->from, group), to = lines_of(g, &work->to, group);
    from.format = work->from_format;
    from.scale[1] = work->sign_in;
    to.format = work->to_format;
    memcpy(to.scale, work->scale, sizeof to.scale);

    const int64_t n_blocks = nde_pieces(from.count, loops->lanes);
    (work->inner == 1 ? loops->load_rows : loops->load_columns)(loaded, mirrors_first(work) ? NULL : plan->order,
                                                                &from);
    for (int64_t i = 0; mirrors_first(work) && i < n_blocks; i++)
        loops->mirror_block(blocks.data + i * bytes, plan->order, loaded.data + i * bytes, &work->mirroring);
    for (int64_t i = 0; nde_halves_first_point(work) && i < n_blocks; i++)
        nde_halve_real_parts(loops, blocks.data + i * bytes, loops->lanes);
    nde_transform_blocks(loops, plan, blocks, n_blocks, spare);
    for (int64_t i = 0; work->from_format == NDE_POINTS_PAIRED && i < n_blocks; i++)
        loops->mirror_block(blocks.data + i * bytes, NULL, blocks.data + i * bytes, &work->mirroring);
    (work->inner == 1 ? loops->store_rows : loops->store_columns)(&to, blocks);
}

static void transform_groups(void *context, int64_t first, int64_t end)
{
    const grouping *g = context;
    nde_fourier_work *work = g->work;
    const int64_t points = work->plan->across.spare + (g->n_blocks + mirrors_first(work)) * g->pitch;
    nde_room room;
    if (!nde_cpu_take_room(work->cpu, &room, points * work->loops->point_bytes)) {
        work->lacks_memory = true;
        return;
    }
    for (int64_t group = first; group < end; group++)
        transform_group(g, group, room.data);
    nde_cpu_give_room(work->cpu, &room);
}

void nde_transform_across(nde_fourier_work *work)
{
    const nde_fft_plan *plan = work->plan;
    const bool has_columns = work->inner > 1;
    grouping g = {.work = work,
                  .side_by_side = has_columns ? work->inner : work->outer,
                  .pitch = plan->key.points + plan->key.is_paired};
    g.n_blocks = nde_lesser(nde_blocks_together(work->loops, plan->key.points, has_columns),
                            nde_pieces(g.side_by_side, work->loops->lanes));
    g.n_lines = g.n_blocks * work->loops->lanes;
    g.n_groups = nde_pieces(g.side_by_side, g.n_lines);
    nde_cpu_share(work->cpu, g.n_groups * (has_columns ? work->outer : 1),
                  work->is_alone ? 0 : plan->design.cost * nde_lesser(g.n_lines, g.side_by_side), transform_groups, &g);
}
