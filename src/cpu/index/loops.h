/* The innermost loops of gathers, scatters and selection. */
#ifndef NDE_CPU_INDEX_LOOPS_H
#define NDE_CPU_INDEX_LOOPS_H

#include "backend/primitives/index.h"
#include "cpu/index/combinations.h"
#include "cpu/simd/loops.h"

/* A slice of the values, and the one of the target that it is added to. */
typedef struct nde_slice_pick {
    int64_t index, value_offset;
} nde_slice_pick;

typedef struct nde_pick_loops {
    int64_t (*count_true)(const uint8_t *mask, int64_t count);
    void (*select_true)(int64_t *out, int64_t wanted, const uint8_t *mask, int64_t first, int64_t end);
    bool (*are_within)(const int64_t *indices, int64_t count, int64_t step, int64_t low, int64_t high);
    void (*combine_row[NDE_N_COMBINERS])(void *out, const void *values, int64_t count);
    /* Adds the picks' slices to one of the target, in float64, and rounds once. */
    void (*sum_group)(float *out, const float *values, const nde_slice_pick *picks, int64_t count, int64_t width);
} nde_pick_loops;

NDE_DECLARE_LOOPS(nde_pick_loops, nde_pick_loops);

#endif
