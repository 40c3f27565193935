/* Sorts keys in place. Equal keys cannot be told apart, so the result never depends on the way there. */
#ifndef NDE_CPU_SORT_QUICKSORT_H
#define NDE_CPU_SORT_QUICKSORT_H

#include "cpu/runtime/cpu.h"
#include "cpu/sort/loops.h"

typedef struct nde_keys {
    char *data;
    int64_t count;
    int64_t wanted;    /* only so many need reach their places at the front */
    int64_t low, high; /* no key is outside these */
    bool wide;
} nde_keys;

void nde_sort_keys(const nde_loops *loops, const nde_keys *keys);
void nde_sort_keys_together(const nde_cpu *cpu, const nde_keys *keys);

/* What is left when the pivots have been bad too often. */
void nde_heapsort_keys(const nde_keys *keys);

#endif
