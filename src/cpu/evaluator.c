#include "cpu/evaluator.h"

#include "cpu/tiles.h"

#include <string.h>

/* From memory, shorter tiles keep loads, arithmetic and stores all in flight together. */
enum { LONGEST_TILE = 4096, FETCHING_TILE = 256, FETCH_AHEAD = 1536 };

/* Shorter rows share a tile. So do somewhat longer ones, if that makes nothing need copying. */
enum { LONG_ROW = 64, LONG_PACKED_ROW = 256 };

static nde_step_loop loop_of(const nde_loops *loops, const nde_program *program, const nde_step *step)
{
    nde_dtype input = nde_value_dtype(program, step->in[0]);
    if (step->kind == NDE_STEP_CAST)
        return loops->casts->from_to[input][step->dtype];
    if (step->kind == NDE_STEP_WHERE)
        return loops->steps->where[nde_itemsize(step->dtype)];
    return loops->steps->arithmetic[step->kind][nde_loop_dtype(input)];
}

static void add_step(nde_evaluator *e, const nde_program *program, int value)
{
    const nde_step *step = &program->steps[value];
    nde_step_loop loop = loop_of(e->loops, program, step);
    nde_step_loop by_constant = e->loops->by_constant->arithmetic[step->kind][nde_value_dtype(program, step->in[0])];
    if (by_constant && program->steps[step->in[1]].kind == NDE_STEP_CONSTANT)
        loop = by_constant;
    e->steps[e->n_steps++] =
        (nde_tile_step){loop, by_constant, (uint8_t)value, {step->in[0], step->in[1], step->in[2]}};
    for (int i = 0; i < step->n_inputs; i++)
        e->read_whole[step->in[i]] |= i != 1 || !by_constant;
}

void nde_evaluator_init(nde_evaluator *e, const nde_loops *loops, const nde_call *call, int64_t most)
{
    const nde_program *program = &call->program;
    int64_t bytes_an_element = 0;
    for (int i = 0; i < program->n_steps; i++)
        bytes_an_element += nde_itemsize(program->steps[i].dtype);

    e->loops = loops;
    e->call = call;
    e->itemsize = nde_itemsize(nde_value_dtype(program, program->result));
    e->streams = e->fetches = false;
    e->n_steps = 0;
    e->tile = LONGEST_TILE;
    while (e->tile * bytes_an_element > NDE_TILE_SPACE)
        e->tile /= 2;
    e->tile = nde_lesser(e->tile, nde_whole_lanes(most));

    char *space = e->space;
    for (int i = 0; i < program->n_steps; i++) {
        const nde_step *step = &program->steps[i];
        int64_t itemsize = nde_itemsize(step->dtype);
        e->values[i] = e->tiles[i] = space;
        space += e->tile * itemsize;
        e->read_whole[i] = i == program->result;
        e->is_single[i] = false;
        if (step->kind == NDE_STEP_LOAD) {
            nde_tile_load *load = &e->loads[step->in[0]];
            load->itemsize = itemsize;
            load->value = i;
            load->held = NULL;
        } else if (step->kind != NDE_STEP_CONSTANT) {
            add_step(e, program, i);
        }
    }
    for (int i = 0; i < program->n_steps; i++) {
        const nde_step *step = &program->steps[i];
        if (step->kind == NDE_STEP_CONSTANT)
            nde_spread_constant(e->tiles[i], step->constant, nde_itemsize(step->dtype),
                                e->read_whole[i] ? e->tile : NDE_LANES);
    }
}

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

static bool is_packed(const nde_panel *panel, int64_t rows, int64_t cols)
{
    return panel->col_stride == 1 && (rows == 1 || panel->row_stride == cols);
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
    else if (is_packed(&from, rows, cols))
        memcpy(tile, from.data, (size_t)(count * itemsize));
    else
        e->loops->moves->copy[itemsize](&(nde_panel){tile, cols, 1}, &from, rows, cols);
}

static void run_tile(nde_evaluator *e, const nde_panel *out, int64_t row, int64_t col, int64_t rows, int64_t cols)
{
    const int64_t count = rows * cols, lanes = nde_whole_lanes(count), bytes = count * e->itemsize;
    const nde_value_id result = e->call->program.result;

    for (int i = 0; i < e->call->n_operands; i++) {
        nde_tile_load *load = &e->loads[i];
        e->is_single[load->value] = false;
        if (count == lanes && load->panel.data && is_packed(&load->panel, rows, cols)) {
            e->values[load->value] = nde_panel_at(&load->panel, row, col, load->itemsize).data;
            for (int64_t at = 0; e->fetches && at < count * load->itemsize; at += NDE_CACHE_LINE)
                nde_fetch(e->values[load->value], FETCH_AHEAD + at);
        } else if (rows == 1 && load->panel.data && !load->panel.col_stride && !e->read_whole[load->value]) {
            e->values[load->value] = nde_panel_at(&load->panel, row, 0, load->itemsize).data;
            e->is_single[load->value] = true;
        } else {
            stage(e, load, row, col, rows, cols);
            e->values[load->value] = e->tiles[load->value];
        }
    }

    nde_panel to = nde_panel_at(out, row, col, e->itemsize);
    bool packed = is_packed(&to, rows, cols);
    bool streams = e->streams && packed && ((uintptr_t)to.data | (uintptr_t)bytes) % NDE_CACHE_LINE == 0;
    bool direct = packed && !streams && count == lanes;
    for (int i = 0; i < e->n_steps; i++) {
        const nde_tile_step *step = &e->steps[i];
        char *value = direct && step->value == result ? to.data : e->tiles[step->value];
        nde_step_loop loop = e->is_single[step->in[1]] && step->by_constant ? step->by_constant : step->loop;
        loop(value, e->values[step->in[0]], e->values[step->in[1]], e->values[step->in[2]], lanes);
        e->values[step->value] = value;
    }

    const char *value = e->values[result];
    if (value == to.data)
        return;
    if (streams)
        e->loops->moves->stream(to.data, value, bytes);
    else if (packed)
        memcpy(to.data, value, (size_t)bytes);
    else
        e->loops->moves->copy[e->itemsize](&to, &(nde_panel){(char *)value, cols, 1}, rows, cols);
}

static void run_row(nde_evaluator *e, const nde_panel *out, int64_t row, int64_t cols)
{
    int64_t col = 0, tile = e->fetches ? nde_lesser(e->tile, FETCHING_TILE) : e->tile;
    if (e->streams) {
        uintptr_t to_boundary = (0 - (uintptr_t)nde_panel_at(out, row, 0, e->itemsize).data) % NDE_CACHE_LINE;
        col = nde_lesser((int64_t)to_boundary / e->itemsize, nde_lesser(cols, tile));
        if (col)
            run_tile(e, out, row, 0, 1, col);
    }
    while (cols - col >= NDE_LANES) {
        int64_t count = nde_lesser(tile, (cols - col) & -(int64_t)NDE_LANES);
        run_tile(e, out, row, col, 1, count);
        col += count;
    }
    /* Computing some elements again is cheaper than staging the tail, and gives the same bits. */
    if (col < cols) {
        col = e->streams || cols < NDE_LANES ? col : cols - NDE_LANES;
        run_tile(e, out, row, col, 1, cols - col);
    }
}

static int64_t rows_of_whole_lanes(int64_t cols)
{
    return NDE_LANES >> __builtin_ctzll((uint64_t)cols | NDE_LANES);
}

static bool rows_share_tiles(const nde_evaluator *e, const nde_panel *out, int64_t rows, int64_t cols)
{
    if (rows == 1 || cols > nde_lesser(LONG_PACKED_ROW, e->tile / 2))
        return false;
    bool copies_nothing = is_packed(out, rows, cols) && cols * rows_of_whole_lanes(cols) <= e->tile;
    for (const nde_tile_load *load = e->loads; load < e->loads + e->call->n_operands; load++)
        copies_nothing &= is_packed(&load->panel, rows, cols) || !load->panel.row_stride || !load->panel.col_stride;
    return copies_nothing || cols <= LONG_ROW;
}

void nde_evaluate(nde_evaluator *e, const nde_panel *out, int64_t rows, int64_t cols)
{
    if (nde_plain_operand(e->call) && !e->streams && (rows == 1 || e->loads[0].panel.row_stride != 0)) {
        if (rows == 1 || cols >= LONG_ROW || rows * cols <= NDE_TILE_SPACE / e->itemsize) {
            e->loops->moves->copy[e->itemsize](out, &e->loads[0].panel, rows, cols);
            return;
        }
    }
    if (!rows_share_tiles(e, out, rows, cols)) {
        for (int64_t row = 0; row < rows; row++)
            run_row(e, out, row, cols);
        return;
    }
    /* If they fit, as many rows as make whole lanes, so that packed operands are used where they lie. */
    int64_t at_once = e->tile / cols, multiple = rows_of_whole_lanes(cols);
    if (at_once >= multiple)
        at_once &= -multiple;
    for (int64_t row = 0; row < rows; row += at_once)
        run_tile(e, out, row, 0, nde_lesser(at_once, rows - row), cols);
}
