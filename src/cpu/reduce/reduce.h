/* The plan of a reduction, shared by the files that make it and follow it. */
#ifndef NDE_CPU_REDUCE_REDUCE_H
#define NDE_CPU_REDUCE_REDUCE_H

#include "backend/primitives/panels.h"
#include "cpu/map/evaluator.h"
#include "cpu/reduce/loops.h"

enum { NDE_PANEL_SPACE = 16 << 10, NDE_ACCUMULATOR_SPACE = 32 << 10 };

typedef struct nde_reduce_plan {
    nde_cpu *cpu;
    const nde_call *call;
    const nde_fold *fold, *fold_of_lanes;
    nde_dtype dtype;
    int64_t itemsize;
    bool finds_position;

    int64_t lanes, block, side_block;
    bool by_rows;  /* a panel's rows run along the main axis */
    bool in_place; /* panels are folded where they lie */
    int64_t piece; /* about how many elements are fetched at once */
    bool together; /* blocks are read side by side: see traffic.h */
    nde_traffic traffic;
    char *partials; /* NULL if there is one row of them, which goes straight to the output */
    nde_reduce_panels panels;
    atomic_bool lacked_memory;
} nde_reduce_plan;

static inline bool nde_folds_from_memory(const nde_reduce_plan *plan)
{
    return plan->in_place && plan->traffic.is_far;
}

/* Folds some blocks, or with `together` some groups of them, into the partial results or the output. */
void nde_fold_blocks(void *context, int64_t first, int64_t end);

/* Finishes accumulators into the output. They have room for whole lanes of any dtype. */
void nde_write_results(const nde_reduce_plan *plan, char *accumulators, int64_t offset, int64_t stride, int64_t count);

#endif
