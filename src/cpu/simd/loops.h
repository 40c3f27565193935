/* The innermost loops. Each file *_loops.c is compiled once for each instruction set, and defines a table of them.
 * These are the ones that every family needs, and each has its own loops.h. */
#ifndef NDE_CPU_SIMD_LOOPS_H
#define NDE_CPU_SIMD_LOOPS_H

#include "backend/call.h"

/* Step loops have no tails: they take whole groups of this many elements. So every element goes through
 * the same instructions, and its bits cannot depend on where it lies. A fold has this many lanes. */
enum { NDE_LANES = 16 };

/* `out` overlaps no input. */
typedef void (*nde_step_loop)(void *out, const void *a, const void *b, const void *c, int64_t count);

typedef struct nde_cast_loops {
    nde_step_loop from_to[NDE_N_REAL_DTYPES][NDE_N_REAL_DTYPES];
} nde_cast_loops;

/* Elements in rows and columns, with strides in elements. */
typedef struct nde_panel {
    char *data;
    int64_t row_stride, col_stride;
} nde_panel;

typedef void (*nde_copy_loop)(const nde_panel *to, const nde_panel *from, int64_t rows, int64_t cols);

typedef void (*nde_pack_loop)(void *to, const void *from, int64_t stride, int64_t count);

enum { NDE_CACHE_LINE = 64, NDE_MOST_INTERLEAVED = 4 };

typedef struct nde_move_loops {
    nde_copy_loop copy[NDE_WIDEST_ITEM + 1]; /* by element size */
    nde_pack_loop pack[NDE_WIDEST_ITEM + 1];
    /* Takes an element from each of 2 to NDE_MOST_INTERLEAVED packed lines in turn. */
    void (*interleave[9])(void *to, const char *const *from, int n_lines, int64_t count);
    /* Packs the offsets of a panel's elements, counting from `first`. */
    void (*count)(int64_t *to, int64_t first, const nde_panel *from, int64_t rows, int64_t cols);
    /* Writes whole, aligned cache lines without reading them first. Needs `fence` before others may look. */
    void (*stream)(void *to, const void *from, int64_t bytes);
    void (*fence)(void);
} nde_move_loops;

/* How many parts of an operand are read side by side from memory: see traffic.h. */
enum { NDE_MOST_WAYS = 4 };

/* An instruction set. */
typedef struct nde_loops {
    const char *isa;
    bool is_avx2;
    const nde_cast_loops *casts;
    const nde_move_loops *moves;
} nde_loops;

#define NDE_DECLARE_LOOPS(type, table) extern const type table##_baseline, table##_avx2

/* A family's table for that set. Only the family names it, so that a program links no loops that it cannot reach. */
#ifdef __x86_64__
#define NDE_LOOPS(loops, table) ((loops)->is_avx2 ? &table##_avx2 : &table##_baseline)
#else
#define NDE_LOOPS(loops, table) ((void)(loops), &table##_baseline)
#endif

NDE_DECLARE_LOOPS(nde_cast_loops, nde_cast_loops);
NDE_DECLARE_LOOPS(nde_move_loops, nde_move_loops);

/* In bytes. The processor's own prefetcher runs too little ahead, above all of a single stream. */
enum { NDE_FETCH_AHEAD = 1536, NDE_FETCH_AHEAD_TOGETHER = 384 };

/* Starts loading a cache line, which need not exist. */
static inline void nde_fetch(const void *base, int64_t bytes_on)
{
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)bytes_on)); /* NOLINT(performance-no-int-to-ptr) */
}

/* The same, and takes it from any other core that has it. Processors without the instruction pass over it. */
static inline void nde_fetch_to_write(const void *base, int64_t bytes_on)
{
#ifdef __x86_64__
    __asm__("prefetchw (%0, %1)" : : "r"(base), "r"(bytes_on));
#else
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)bytes_on),
                       1); /* NOLINT(performance-no-int-to-ptr) */
#endif
}

/* Bools are 0 or 1, and so can use the loops of uint8. */
static inline nde_dtype nde_loop_dtype(nde_dtype dtype)
{
    return dtype == NDE_BOOL ? NDE_UINT8 : dtype;
}

#endif
