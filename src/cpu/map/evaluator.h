/* Runs a map program over a panel, in tiles that stay in the first-level cache: one prebuilt loop a step. */
#ifndef NDE_CPU_MAP_EVALUATOR_H
#define NDE_CPU_MAP_EVALUATOR_H

#include "backend/layout.h"
#include "cpu/map/loops.h"
#include "cpu/runtime/traffic.h"

enum { NDE_TILE_SPACE = 16 << 10 };

typedef struct nde_tile_load {
    nde_panel panel;    /* the caller points it at each panel's first element; no data for a counter */
    int64_t count_from; /* and a counter at its first value */
    int64_t itemsize;
    nde_value_id value;
    /* What its tile holds, so that a broadcast is spread only once. */
    const char *held;
    int64_t held_rows, held_cols;
} nde_tile_load;

typedef struct nde_tile_step {
    nde_step_loop loop;     /* for the current sweep */
    nde_step_loop forms[4]; /* 1 is added if the second input is a single element, and 2 if the third is */
    uint8_t value, n_inputs, in[3];
} nde_tile_step;

typedef struct nde_evaluator {
    const nde_loops *loops;
    const nde_call *call;
    int64_t tile; /* the most elements that fit */
    int64_t itemsize;
    nde_traffic traffic; /* the caller may set it */
    int n_steps;
    bool read_whole[NDE_MAX_STEPS]; /* it must be spread, even if it is the same along a row */
    bool is_single[NDE_MAX_STEPS];  /* in the current sweep, only its first element is there */
    nde_tile_load loads[NDE_MAX_OPERANDS];
    nde_tile_step steps[NDE_MAX_STEPS];
    char *values[NDE_MAX_STEPS]; /* where each value of the current tile is */
    char *tiles[NDE_MAX_STEPS];
    _Alignas(NDE_CACHE_LINE) char space[NDE_TILE_SPACE];
} nde_evaluator;

/* No panel may have more than `most` elements. */
void nde_evaluator_init(nde_evaluator *e, const nde_loops *loops, const nde_call *call, int64_t most);

/* Points the loads at the panel that starts at a cursor's offsets. */
void nde_evaluator_aim(nde_evaluator *e, const int64_t *offsets, const nde_axis *rows, const nde_axis *cols);

typedef struct nde_spot {
    int64_t row, col;
} nde_spot;

/* Equal tiles, each next to the one before. From several starts, the lines of tiles take turns. */
typedef struct nde_sweep {
    int64_t rows, cols, n_tiles;
    bool goes_down;
    int ways;
    nde_spot starts[NDE_MOST_WAYS];
} nde_sweep;

void nde_run_sweep(nde_evaluator *e, const nde_panel *out, const nde_sweep *sweep);

/* Covers a panel with sweeps. */
void nde_evaluate(nde_evaluator *e, const nde_panel *out, int64_t rows, int64_t cols);

static inline bool nde_is_packed(const nde_panel *panel, int64_t rows, int64_t cols)
{
    return panel->col_stride == 1 && (rows == 1 || panel->row_stride == cols);
}

/* The operand that the program merely loads; NULL if it does anything else. */
static inline const nde_view *nde_plain_operand(const nde_call *call)
{
    bool plain = call->program.n_steps == 1 && call->n_operands == 1 && call->operands[0].buffer;
    return plain ? &call->operands[0] : NULL;
}

#endif
