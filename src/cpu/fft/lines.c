/* Transforms of one line at a time. The threads take a line each, or share every line if there are few. */
#include "cpu/fft/fourier.h"

typedef struct line_work {
    nde_fourier_work *work;
    nde_splitting split;
    char *staging; /* a contiguous copy of the line, where memory has none */
} line_work;

typedef struct mirror_work {
    const nde_fourier_work *work;
    char *to;
    const char *from;
} mirror_work;

static void mirror_groups(void *context, int64_t first, int64_t end)
{
    const mirror_work *m = context;
    m->work->loops->mirror_line(m->to, m->from, &m->work->mirroring, first, end);
}

static void mirror(const line_work *line, mirror_work m)
{
    enum { GROUP_COST = 16 };
    const int64_t n_groups = 1 + m.work->mirroring.points / 2 / m.work->loops->lanes;
    if (line->split.is_shared)
        nde_cpu_share(m.work->cpu, n_groups, GROUP_COST, mirror_groups, &m);
    else
        mirror_groups(&m, 0, n_groups);
}

/* In a contiguous line, paired reals are complex numbers. */
static nde_lines line_at(char *data, nde_point_format format, int64_t points)
{
    const bool is_real = format == NDE_POINTS_REAL;
    return (nde_lines){.data = data, .format = is_real ? format : NDE_POINTS_COMPLEX, .limit = points * (2 - is_real)};
}

static bool transform_contiguous(const line_work *line, char *result, char *operand)
{
    const nde_fourier_work *work = line->work;
    if (work->to_format == NDE_POINTS_PAIRED) {
        mirror(line, (mirror_work){work, result, operand});
        operand = result;
    }
    nde_lines from = line_at(operand, work->from_format, work->plan->key.points_in);
    nde_lines to = line_at(result, work->to_format, work->plan->key.points_out);
    from.scale[1] = work->sign_in;
    memcpy(to.scale, work->scale, sizeof to.scale);
    if (!nde_transform_split(&line->split, to, from))
        return false;
    if (work->from_format == NDE_POINTS_PAIRED)
        mirror(line, (mirror_work){work, result, result});
    return true;
}

static bool stages_operand(const nde_fourier_work *work)
{
    return work->inner > 1 || work->from.used < nde_points_read(work->kind, work->length) ||
           nde_halves_first_point(work);
}

static char *start_of(const nde_fourier_work *work, const nde_fourier_side *side, int64_t line)
{
    const int64_t element = line / work->inner * side->extent * work->inner + line % work->inner;
    return side->data + element * side->parts * work->loops->real_bytes;
}

/* With strides in elements. A constant size makes each copy a move. */
static void copy_elements(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                          int64_t size)
{
    if (to_stride == 1 && from_stride == 1) {
        memcpy(to, from, (size_t)(count * size));
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        char *place = to + i * to_stride * size;
        const char *element = from + i * from_stride * size;
        if (size == 4)
            memcpy(place, element, 4);
        else if (size == 8)
            memcpy(place, element, 8);
        else
            memcpy(place, element, 16);
    }
}

static bool transform_line(const line_work *line, int64_t index)
{
    const nde_fourier_work *work = line->work;
    char *operand = start_of(work, &work->from, index), *result = start_of(work, &work->to, index);
    if (stages_operand(work)) {
        const int64_t size = work->from.parts * work->loops->real_bytes, used = work->from.used;
        copy_elements(line->staging, 1, operand, work->inner, used, size);
        memset(line->staging + used * size, 0, (size_t)((nde_points_read(work->kind, work->length) - used) * size));
        operand = line->staging;
    }
    if (nde_halves_first_point(work))
        nde_halve_real_parts(work->loops, operand, 1);
    if (!transform_contiguous(line, work->inner > 1 ? line->staging : result, operand))
        return false;
    if (work->inner > 1)
        copy_elements(result, work->inner, line->staging, 1, work->to.used, work->to.parts * work->loops->real_bytes);
    return true;
}

static void transform_lines(nde_fourier_work *work, int64_t first, int64_t end, bool is_shared)
{
    const nde_fft_plan *plan = work->plan;
    const int64_t size = 2 * work->loops->real_bytes, split_bytes = nde_split_space(plan, is_shared);
    const int64_t staging_bytes = stages_operand(work) ? (plan->key.points + 1) * size : 0;
    nde_room room;
    bool ok = nde_cpu_take_room(work->cpu, &room, split_bytes + staging_bytes);
    if (ok) {
        const line_work line = {work, {work->cpu, plan, room.data, is_shared}, room.data + split_bytes};
        for (int64_t i = first; ok && i < end; i++)
            ok = transform_line(&line, i);
    }
    if (!ok)
        work->lacks_memory = true;
    nde_cpu_give_room(work->cpu, &room);
}

static void transform_share(void *context, int64_t first, int64_t end)
{
    transform_lines(context, first, end, false);
}

void nde_transform_each_line(nde_fourier_work *work)
{
    /* A shared line passes from core to core, so it must be long. A very long one is shared to save memory. */
    enum { LEAST_GRAINS = 12, MOST_GRAINS = 1024, AMPLE_LINES = 4 };
    const nde_cpu *cpu = work->cpu;
    const int64_t n_lines = work->outer * work->inner, cost = work->is_alone ? 0 : work->plan->design.cost;
    const int64_t grains = cost / cpu->grain;
    const bool divide_well = n_lines % cpu->threads == 0 || n_lines >= (int64_t)AMPLE_LINES * cpu->threads;
    if (cpu->threads > 1 && grains >= (divide_well ? MOST_GRAINS : LEAST_GRAINS))
        transform_lines(work, 0, n_lines, true);
    else
        nde_cpu_share(cpu, n_lines, cost, transform_share, work);
}
