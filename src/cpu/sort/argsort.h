/* A stable order of positions in a row, from a sort of words that each hold a key above a position.
 * A key that does not fit loses its low bits, and words that then tie are sorted again. */
#ifndef NDE_CPU_SORT_ARGSORT_H
#define NDE_CPU_SORT_ARGSORT_H

#include "cpu/runtime/cpu.h"
#include "cpu/sort/loops.h"

typedef struct nde_sort_row {
    const nde_loops *loops;
    const char *x;
    nde_dtype dtype;
    int64_t count;
    int64_t flip; /* all ones for a descending order */
    int position_bits;
} nde_sort_row;

/* Words are below this. */
#define NDE_WORD_LIMIT (INT64_C(1) << 62)

nde_packing nde_choose_packing(int64_t low, int64_t high, int position_bits);

/* Finishes sorted words whose keys lost bits. No tie may cross their ends. */
void nde_break_ties(const nde_sort_row *row, int64_t *words, int64_t count);

enum { NDE_MOST_COUNTED_KEYS = 1024 };

/* All the positions in order, for keys that are less than so far above `low`. False if memory has run out. */
bool nde_count_positions(nde_cpu *cpu, const nde_sort_row *row, int64_t low, int threads, int64_t *positions);

/* The room that nde_find_first needs; 0 if `kept` is too much of the row for it to pay. */
int64_t nde_find_first_bytes(int64_t count, int64_t kept);

/* The positions of the first `kept` in the order, somewhere in `room`. NULL if the row needs sorting after all. */
const int64_t *nde_find_first(const nde_sort_row *row, int64_t kept, void *room);

#endif
