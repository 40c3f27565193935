#include "cpu/map/evaluator.h"

#include "cpu/simd/tiles.h"

#include <string.h>

void nde_evaluator_aim(nde_evaluator *e, const int64_t *offsets, const nde_axis *rows, const nde_axis *cols)
{
    for (int i = 0; i < e->call->n_operands; i++) {
        const nde_view *view = &e->call->operands[i];
        nde_tile_load *load = &e->loads[i];
        load->count_from = view->offset + offsets[i + 1];
        load->panel = (nde_panel){view->buffer ? view->buffer->data + load->count_from * load->itemsize : NULL,
                                  rows->strides[i + 1], cols->strides[i + 1]};
    }
}

/* Packs an operand's part of the panel into its tile. */
static void stage(const nde_evaluator *e, nde_tile_load *load, int64_t row, int64_t col, int64_t rows, int64_t cols)
{
    char *tile = e->tiles[load->value];
    int64_t count = rows * cols, itemsize = load->itemsize;
    nde_panel from = load->panel;
    if (from.data) {
        from = nde_panel_at(&from, row, col, itemsize);
        if (from.data == load->held && rows <= load->held_rows &&
            (rows == 1 ? cols <= load->held_cols : cols == load->held_cols))
            return;
        load->held = from.row_stride == 0 || from.col_stride == 0 ? from.data : NULL;
        load->held_rows = rows;
        load->held_cols = cols;
    }
    if (count % NDE_LANES)
        nde_pad_lanes(tile + (count & -(int64_t)NDE_LANES) * itemsize, itemsize);
    if (!from.data)
        e->loops->moves->count((int64_t *)tile, load->count_from + row * from.row_stride + col * from.col_stride, &from,
                               rows, cols);
    else if (nde_is_packed(&from, rows, cols))
        memcpy(tile, from.data, (size_t)(count * itemsize));
    else if (rows == 1)
        e->loops->moves->pack[itemsize](tile, from.data, from.col_stride, cols);
    else
        e->loops->moves->copy[itemsize](&(nde_panel){tile, cols, 1}, &from, rows, cols);
}

/* Where each way finds the elements of an operand, or puts its results. */
typedef struct track {
    char *next[NDE_MOST_WAYS];
    int64_t advance, fetched_bytes, ahead;
    char **value;
} track;

static inline void lay_track(track *t, const nde_panel *panel, int64_t itemsize, const nde_sweep *sweep)
{
    int way = 0;
    do
        t->next[way] = nde_panel_at(panel, sweep->starts[way].row, sweep->starts[way].col, itemsize).data;
    while (++way < sweep->ways);
    t->advance = (sweep->goes_down ? sweep->rows * panel->row_stride : sweep->cols * panel->col_stride) * itemsize;
}

/* All that a sweep's tiles have in common is decided once, since a tile may be only a few vectors long. */
typedef struct sweep_plan {
    int n_tracks, n_staged;
    track tracks[NDE_MAX_OPERANDS + 1]; /* the output's comes after the others */
    char *unread;
    nde_tile_load *staged[NDE_MAX_OPERANDS];
    enum { COMPUTED_THERE, STREAMED, STREAMED_BUT_EDGES, COPIED } store;
} sweep_plan;

static bool is_same_in_every_tile(const track *t, int ways)
{
    for (int way = 1; way < ways; way++)
        if (t->next[way] != t->next[0])
            return false;
    return t->advance == 0;
}

static inline void plan_load(sweep_plan *plan, nde_evaluator *e, int operand, const nde_sweep *sweep)
{
    nde_tile_load *load = &e->loads[operand];
    const nde_panel *from = &load->panel;
    const int64_t rows = sweep->rows, cols = sweep->cols;
    const bool is_single = from->data && rows == 1 && from->col_stride == 0 && !e->read_whole[load->value];
    const bool in_place = is_single || (from->data && rows * cols % NDE_LANES == 0 && nde_is_packed(from, rows, cols));
    e->is_single[load->value] = is_single;
    e->values[load->value] = e->tiles[load->value];

    track *t = &plan->tracks[plan->n_tracks];
    if (from->data) {
        lay_track(t, from, load->itemsize, sweep);
        const bool is_dense = t->advance > 0 && t->advance <= 4 * rows * cols * load->itemsize;
        const bool is_piece = sweep->goes_down && rows == 1 && from->col_stride == 1 && !is_dense && t->advance;
        t->fetched_bytes = !(e->traffic.fetched >> operand & 1) ? 0
                           : is_dense                           ? t->advance
                           : is_piece                           ? cols * load->itemsize
                                                                : 0;
        t->ahead = is_piece ? t->advance : sweep->ways > 1 ? NDE_FETCH_AHEAD_TOGETHER : NDE_FETCH_AHEAD;
        t->value = in_place ? &e->values[load->value] : &plan->unread;
        plan->n_tracks += in_place || t->fetched_bytes;
    }
    if (in_place)
        return;
    if (from->data && is_same_in_every_tile(t, sweep->ways))
        stage(e, load, sweep->starts[0].row, sweep->starts[0].col, rows, cols);
    else
        plan->staged[plan->n_staged++] = load;
}

static inline void plan_store(sweep_plan *plan, const nde_evaluator *e, const nde_panel *out, const nde_sweep *sweep)
{
    const nde_program *program = &e->call->program;
    const int64_t count = sweep->rows * sweep->cols;
    track *t = &plan->tracks[plan->n_tracks];
    lay_track(t, out, e->itemsize, sweep);
    t->fetched_bytes = 0;
    uintptr_t edges = (uintptr_t)(t->advance | count * e->itemsize);
    for (int way = 0; way < sweep->ways; way++)
        edges |= (uintptr_t)t->next[way];
    plan->store = !nde_is_packed(out, sweep->rows, sweep->cols)                        ? COPIED
                  : e->traffic.streams && edges % NDE_CACHE_LINE == 0                  ? STREAMED
                  : e->traffic.streams && count * e->itemsize >= NDE_LEAST_STREAMED    ? STREAMED_BUT_EDGES
                  : count % NDE_LANES == 0 && program->steps[program->result].n_inputs ? COMPUTED_THERE
                                                                                       : COPIED;
}

static inline void fetch_lines(const char *from, int64_t ahead, int64_t bytes)
{
    for (const int64_t end = ahead + bytes; ahead < end; ahead += 4 * NDE_CACHE_LINE)
#pragma GCC unroll 4
        for (int line = 0; line < 4; line++)
            nde_fetch(from, ahead + line * NDE_CACHE_LINE);
}

static void stage_operands(const nde_evaluator *e, const sweep_plan *plan, const nde_sweep *sweep, int64_t tile,
                           nde_spot at)
{
    at.row += sweep->goes_down ? tile * sweep->rows : 0;
    at.col += sweep->goes_down ? 0 : tile * sweep->cols;
    for (int i = 0; i < plan->n_staged; i++)
        stage(e, plan->staged[i], at.row, at.col, sweep->rows, sweep->cols);
}

void nde_run_sweep(nde_evaluator *e, const nde_panel *out, const nde_sweep *sweep)
{
    sweep_plan plan;
    plan.n_tracks = plan.n_staged = 0;
    for (int i = 0; i < e->call->n_operands; i++)
        plan_load(&plan, e, i, sweep);
    plan_store(&plan, e, out, sweep);
    nde_tile_step *const end_of_steps = e->steps + e->n_steps;
    for (nde_tile_step *step = e->steps; step < end_of_steps; step++) {
        step->loop = step->forms[e->is_single[step->in[1]] + 2 * e->is_single[step->in[2]]];
        e->values[step->value] = e->tiles[step->value];
    }

    char **const values = e->values, **const result = &values[e->call->program.result], *to = NULL;
    track *const end_of_tracks = plan.tracks + plan.n_tracks + 1;
    plan.tracks[plan.n_tracks].value = plan.store == COMPUTED_THERE ? result : &to;
    const int64_t rows = sweep->rows, cols = sweep->cols, lanes = nde_whole_lanes(rows * cols);
    const int64_t ways = sweep->ways;
    for (int64_t tile = 0, way = 0; tile < sweep->n_tiles; tile += way == 0) {
        track *t = plan.tracks;
        do {
            char *at = *t->value = t->next[way];
            t->next[way] = at + t->advance;
            if (t->fetched_bytes)
                fetch_lines(at, t->ahead, t->fetched_bytes);
        } while (++t < end_of_tracks);
        if (__builtin_expect(plan.n_staged, 0))
            stage_operands(e, &plan, sweep, tile, sweep->starts[way]);
        for (const nde_tile_step *step = e->steps; step < end_of_steps; step++)
            step->loop(values[step->value], values[step->in[0]], values[step->in[1]], values[step->in[2]], lanes);
        if (plan.store == STREAMED)
            e->loops->moves->stream(to, *result, rows * cols * e->itemsize);
        else if (plan.store == STREAMED_BUT_EDGES)
            nde_stream_bytes(e->loops, to, *result, rows * cols * e->itemsize);
        else if (plan.store == COPIED)
            e->loops->moves->copy[e->itemsize](&(nde_panel){to, out->row_stride, out->col_stride},
                                               &(nde_panel){*result, cols, 1}, rows, cols);
        way = way + 1 < ways ? way + 1 : 0;
    }
}
