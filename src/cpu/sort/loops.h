/* The innermost loops of sorting. */
#ifndef NDE_CPU_SORT_LOOPS_H
#define NDE_CPU_SORT_LOOPS_H

#include "backend/primitives/sort.h"
#include "cpu/simd/loops.h"

/* Of some sort keys (keys.h). */
typedef struct nde_key_range {
    int64_t low, high;
    bool loses_bits;
} nde_key_range;

/* How a key and a position share a word. */
typedef struct nde_packing {
    int64_t low;
    int lost_bits, position_bits;
} nde_packing;

static inline int64_t nde_pack_key(const nde_packing *p, int64_t key, int64_t position)
{
    return (int64_t)(((uint64_t)key - (uint64_t)p->low) >> p->lost_bits << p->position_bits) | position;
}

/* Pairs are for keys of 32 and 64 bits. Keys are XORed with `flip`. A search that finds nothing gives its count. */
typedef struct nde_key_loops {
    struct {
        /* To keys of the dtype's own width, or widened. */
        nde_key_range (*encode[2])(void *keys, const void *x, int64_t count, int64_t flip);
        void (*decode)(void *out, const void *keys, int64_t count, int64_t flip); /* perhaps in place */
    } of[NDE_N_DTYPES];
    /* Each row's positions count from `first`. */
    void (*pack)(int64_t *keys, int64_t rows, int64_t cols, int64_t first, const nde_packing *packing);
    void (*unpack)(int64_t *positions, const int64_t *words, int64_t count, int position_bits);
    int64_t (*find_tie)(const int64_t *words, int64_t pairs, int position_bits);
    int64_t (*find_descent[2])(const void *keys, int64_t pairs);
    int64_t (*find_at_most[2])(const void *keys, int64_t count, int64_t limit);
    void (*lower[2])(void *least, const void *keys, int64_t count);
} nde_key_loops;

enum { NDE_LARGEST_LEAF = 256 };

typedef struct nde_sorter {
    /* Sorts a few keys within those bounds. False if they are too many, as more than NDE_LARGEST_LEAF always are. */
    bool (*leaf)(void *keys, int64_t count, int64_t low, int64_t high);
    /* For more than a leaf: moves the keys below the pivot to the front, and counts them. */
    int64_t (*partition)(void *keys, int64_t count, int64_t pivot);
} nde_sorter;

typedef struct nde_sort_loops {
    nde_sorter of[2];
} nde_sort_loops;

NDE_DECLARE_LOOPS(nde_key_loops, nde_key_loops);
NDE_DECLARE_LOOPS(nde_sort_loops, nde_sort_loops);

#endif
