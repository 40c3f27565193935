/* A plan is how transforms of one length are done, and their tables. It is one buffer, and never changes.
 *
 * Lines that are many, or short, go across the lanes. Any other line is split: as a matrix, its columns go across the
 * lanes, and then its rows. One that no split suits is a convolution, of a length that splits well (Bluestein). */
#ifndef NDE_CPU_FFT_PLAN_H
#define NDE_CPU_FFT_PLAN_H

#include "cpu/fft/loops.h"
#include "cpu/runtime/cpu.h"

enum { NDE_MOST_PASSES = 20 };

/* The transform of a block, in place, from the points in `order`. */
typedef struct nde_block_plan {
    int64_t points;
    int64_t spare; /* points of working space */
    int64_t cost;
    int32_t *order;
    struct nde_prime_plan *primes; /* comes before the passes, or NULL */
    int32_t n_passes;
    nde_fft_pass passes[NDE_MOST_PASSES];
} nde_block_plan;

/* The factors above NDE_LARGEST_RADIX, as one cyclic convolution: Rader's of all points but the first, or else
 * Bluestein's, between two products with a chirp. */
typedef struct nde_prime_plan {
    int64_t points;
    bool is_rader;
    nde_block_plan cycle;
    int32_t *order_in, *order_out;
    void *chirp_in, *filter, *chirp_out;
} nde_prime_plan;

typedef struct nde_split_plan {
    nde_block_plan down, along; /* a column, and a row */
    void *lane_twiddles, *block_twiddles;
} nde_split_plan;

typedef struct nde_fft_key {
    const nde_fft_loops *loops;
    int64_t points;
    int64_t points_in, points_out; /* that may not be 0, and that are wanted */
    int32_t lanes_filled;          /* on average, if the lines went across the lanes */
    bool is_paired;                /* each point is two reals */
    bool is_strided;
} nde_fft_key;

typedef enum { NDE_FFT_ACROSS, NDE_FFT_SPLIT, NDE_FFT_CHIRP } nde_fft_method;

typedef struct nde_fft_design {
    nde_fft_method method;
    int64_t rows, columns; /* of a split */
    int64_t cost;          /* of a line */
} nde_fft_design;

typedef struct nde_fft_plan {
    nde_fft_key key;
    nde_fft_design design;
    nde_block_plan across;
    nde_split_plan split;
    nde_split_plan back; /* of a convolution: the same with rows for columns */
    char *chirp;
    char *filter; /* in blocks */
    void *mirror_twiddles;

    nde_buffer *buffer;
    /* Under the back end's latch. */
    struct nde_fft_plan *next;
    int64_t n_holders;
} nde_fft_plan;

/* ---- design.c: choices, by estimates in cycles ---- */

/* Sets all but the tables and `primes`. Returns the product of the factors that no pass takes. */
int64_t nde_design_block(nde_block_plan *plan, int64_t points);

/* The length of the convolution for such a product. It is points - 1 for Rader's. */
int64_t nde_design_cycle(int64_t points);

nde_fft_design nde_design_fft(const nde_fft_key *key);

/* ---- tables.c ---- */

/* NULL if memory has run out. */
nde_fft_plan *nde_make_fft_plan(nde_cpu *cpu, const nde_fft_key *key);

/* ---- cache.c ---- */

nde_fft_plan *nde_take_fft_plan(nde_cpu *cpu, const nde_fft_key *key);
void nde_give_fft_plan(nde_cpu *cpu, nde_fft_plan *plan);

/* ---- blocks.c ---- */

void nde_transform_blocks(const nde_fft_loops *loops, const nde_block_plan *plan, nde_blocks x, int64_t count,
                          char *spare);

/* How many blocks of so many points to take at a time, from rows or from columns. */
int64_t nde_blocks_together(const nde_fft_loops *loops, int64_t points, bool from_columns);

/* ---- split.c ---- */

typedef struct nde_splitting {
    nde_cpu *cpu;
    const nde_fft_plan *plan;
    char *space;    /* of nde_split_space bytes */
    bool is_shared; /* among the threads */
} nde_splitting;

int64_t nde_bytes_of_rows(const nde_fft_loops *loops, const nde_split_plan *plan);
int64_t nde_split_space(const nde_fft_plan *plan, bool is_shared);

/* One line, of which only the data, format, limit and scale are read. It may be transformed in place. False if memory
 * has run out. */
bool nde_transform_split(const nde_splitting *how, nde_lines to, nde_lines from);

/* Fills in the plan's filter, from a line of the split's length. */
bool nde_transform_filter(nde_cpu *cpu, const nde_fft_plan *plan, nde_lines from);

#endif
