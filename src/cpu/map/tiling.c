/* Covers a panel with sweeps of the evaluator. */
#include "cpu/map/evaluator.h"

#include "cpu/simd/tiles.h"

/* Shorter rows share a tile. So do somewhat longer ones, if that makes nothing need copying. */
enum { LONG_ROW = 64, LONG_PACKED_ROW = 256 };

/* From memory, short tiles keep loads, arithmetic and stores all in flight together. But each costs a call a step. */
static int64_t tile_length(const nde_evaluator *e)
{
    enum { SHORT_TILE_BYTES = 512, MOST_COST_A_STREAM = 3 };
    if (!e->traffic.is_far)
        return e->tile;
    int64_t widest = e->itemsize;
    for (int i = 0; i < e->call->n_operands; i++)
        widest = e->traffic.fetched >> i & 1 ? nde_larger(widest, e->loads[i].itemsize) : widest;
    const int64_t streams = __builtin_popcount(e->traffic.fetched);
    const bool waits_for_memory = streams > 0 && nde_program_cost(&e->call->program) <= MOST_COST_A_STREAM * streams;
    return nde_lesser(e->tile, (waits_for_memory ? SHORT_TILE_BYTES : 2 * SHORT_TILE_BYTES) / widest);
}

static void run_tiles(nde_evaluator *e, const nde_panel *out, nde_spot start, int64_t rows, int64_t cols,
                      int64_t n_tiles, bool goes_down)
{
    if (rows > 0 && cols > 0 && n_tiles > 0)
        nde_run_sweep(e, out, &(nde_sweep){rows, cols, n_tiles, goes_down, 1, {start}});
}

/* ---- Long rows ---- */

/* Up to this, a row from memory is one tile: cutting it at cache lines would cost more than it saves. */
enum { MID_ROW_BYTES = 2048 };

/* Runs the start of a row, if that is needed to reach a whole cache line of the output. Returns its length. */
static int64_t run_head(nde_evaluator *e, const nde_panel *out, int64_t row, int64_t cols)
{
    if (!e->traffic.streams)
        return 0;
    const uintptr_t to_boundary = (0 - (uintptr_t)nde_panel_at(out, row, 0, e->itemsize).data) % NDE_CACHE_LINE;
    const int64_t count = nde_lesser((int64_t)to_boundary / e->itemsize, nde_lesser(cols, e->tile));
    run_tiles(e, out, (nde_spot){row, 0}, 1, count, 1, false);
    return count;
}

static void finish_row(nde_evaluator *e, const nde_panel *out, nde_spot at, int64_t cols, int64_t tile)
{
    if (cols - at.col >= tile) {
        const int64_t n_tiles = (cols - at.col) / tile;
        run_tiles(e, out, at, 1, tile, n_tiles, false);
        at.col += n_tiles * tile;
    }
    const int64_t whole = (cols - at.col) & -(int64_t)NDE_LANES;
    run_tiles(e, out, at, 1, whole, 1, false);
    at.col += whole;
    /* Computing some elements again is cheaper than staging the tail, and gives the same bits. */
    if (at.col < cols && cols >= NDE_LANES && !e->traffic.streams)
        at.col = cols - NDE_LANES;
    run_tiles(e, out, at, 1, cols - at.col, 1, false);
}

static void run_row(nde_evaluator *e, const nde_panel *out, int64_t row, int64_t cols, int64_t tile)
{
    nde_spot at = {row, run_head(e, out, row, cols)};
    if (e->traffic.ways > 1) {
        nde_sweep parts = {1, tile, (cols - at.col) / (tile * e->traffic.ways), .ways = e->traffic.ways};
        for (int way = 0; way < parts.ways; way++, at.col += parts.n_tiles * tile)
            parts.starts[way] = at;
        if (parts.n_tiles)
            nde_run_sweep(e, out, &parts);
    }
    finish_row(e, out, at, cols, tile);
}

static void run_rows_together(nde_evaluator *e, const nde_panel *out, int64_t row, int64_t gap, int64_t cols,
                              int64_t tile)
{
    nde_sweep rows = {1, tile, INT64_MAX, .ways = e->traffic.ways};
    for (int way = 0; way < rows.ways; way++, row += gap) {
        rows.starts[way] = (nde_spot){row, run_head(e, out, row, cols)};
        rows.n_tiles = nde_lesser(rows.n_tiles, (cols - rows.starts[way].col) / tile);
    }
    if (rows.n_tiles)
        nde_run_sweep(e, out, &rows);
    for (int way = 0; way < rows.ways; way++)
        finish_row(e, out, (nde_spot){rows.starts[way].row, rows.starts[way].col + rows.n_tiles * tile}, cols, tile);
}

/* Rows that took turns would each spread their own value again and again. */
static bool spreads_along_rows(const nde_evaluator *e)
{
    for (const nde_tile_load *load = e->loads; load < e->loads + e->call->n_operands; load++)
        if (load->panel.col_stride == 0 && load->panel.row_stride != 0 && e->read_whole[load->value])
            return true;
    return false;
}

static void run_long_rows(nde_evaluator *e, const nde_panel *out, int64_t rows, int64_t cols, int64_t tile)
{
    const int64_t whole = cols & -(int64_t)NDE_LANES;
    if (rows > 1 && whole && whole <= (e->traffic.is_far ? nde_lesser(e->tile, MID_ROW_BYTES / e->itemsize) : tile)) {
        run_tiles(e, out, (nde_spot){0, 0}, 1, whole, rows, true);
        run_tiles(e, out, (nde_spot){0, cols - NDE_LANES}, 1, whole < cols ? NDE_LANES : 0, rows, true);
        return;
    }
    const int64_t gap = e->traffic.ways > 1 && !spreads_along_rows(e) ? rows / e->traffic.ways : 0;
    for (int64_t row = 0; row < gap; row++)
        run_rows_together(e, out, row, gap, cols, tile);
    for (int64_t row = gap * e->traffic.ways; row < rows; row++)
        run_row(e, out, row, cols, tile);
}

/* ---- Short rows ---- */

static bool rows_share_tiles(const nde_evaluator *e, const nde_panel *out, int64_t rows, int64_t cols)
{
    if (rows == 1 || cols > nde_lesser(LONG_PACKED_ROW, e->tile / 2))
        return false;
    bool copies_nothing = nde_is_packed(out, rows, cols) && cols * nde_rows_filling(NDE_LANES, cols) <= e->tile;
    bool spreads = false, strides = out->col_stride != 1;
    for (const nde_tile_load *load = e->loads; load < e->loads + e->call->n_operands; load++) {
        const nde_panel *from = &load->panel;
        copies_nothing &= nde_is_packed(from, rows, cols) || !from->row_stride || !from->col_stride;
        spreads |= from->row_stride && !from->col_stride && !e->read_whole[load->value];
        strides |= !from->data || (from->col_stride != 1 && (from->col_stride || e->read_whole[load->value]));
    }
    /* A row alone needs no copy, but a call a step. */
    const bool suits_alone = !strides && !e->traffic.streams && cols >= (cols % NDE_LANES ? 2 * LONG_ROW : LONG_ROW);
    if (suits_alone && (spreads || !copies_nothing))
        return false;
    return copies_nothing || cols <= LONG_ROW;
}

/* If they fit, as many rows as make whole lanes, so that packed operands are used where they lie. */
static void run_short_rows(nde_evaluator *e, const nde_panel *out, int64_t rows, int64_t cols, int64_t tile)
{
    const int64_t unit = e->traffic.streams ? nde_larger(NDE_LANES, NDE_CACHE_LINE / e->itemsize) : NDE_LANES;
    const int64_t multiple = nde_rows_filling(unit, cols);
    const int64_t at_once = multiple * cols > e->tile ? e->tile / cols : nde_larger(tile / cols & -multiple, multiple);
    int64_t row = 0;
    if (e->traffic.ways > 1) {
        nde_sweep parts = {at_once, cols, rows / (at_once * e->traffic.ways), true, .ways = e->traffic.ways};
        for (int way = 0; way < parts.ways; way++, row += parts.n_tiles * at_once)
            parts.starts[way] = (nde_spot){row, 0};
        if (parts.n_tiles)
            nde_run_sweep(e, out, &parts);
    }
    const int64_t n_tiles = (rows - row) / at_once;
    run_tiles(e, out, (nde_spot){row, 0}, at_once, cols, n_tiles, true);
    row += n_tiles * at_once;
    run_tiles(e, out, (nde_spot){row, 0}, rows - row, cols, 1, true);
}

void nde_evaluate(nde_evaluator *e, const nde_panel *out, int64_t rows, int64_t cols)
{
    if (nde_plain_operand(e->call) && !e->traffic.streams &&
        (rows == 1 || e->loads[0].panel.row_stride != 0 || (cols >= LONG_ROW && e->loads[0].panel.col_stride == 1))) {
        if (rows == 1 || cols >= LONG_ROW || rows * cols <= NDE_TILE_SPACE / e->itemsize) {
            e->loops->moves->copy[e->itemsize](out, &e->loads[0].panel, rows, cols);
            return;
        }
    }
    if (rows_share_tiles(e, out, rows, cols))
        run_short_rows(e, out, rows, cols, tile_length(e));
    else
        run_long_rows(e, out, rows, cols, tile_length(e));
}
