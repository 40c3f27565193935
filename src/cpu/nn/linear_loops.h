/* The innermost loops of linear layers. */
#ifndef NDE_CPU_NN_LINEAR_LOOPS_H
#define NDE_CPU_NN_LINEAR_LOOPS_H

#include "backend/primitives/linear.h"
#include "cpu/simd/loops.h"

/* Some steps of one strip of packed weights. With blocks, they are whole ones. */
typedef struct nde_strip {
    const void *weights;
    const uint16_t *scales;
} nde_strip;

/* One row is bound by memory, and a core reads that fastest as several long streams. So it meets this many strips at
 * once, which lie far apart. */
enum { NDE_STREAMS = 4, NDE_STREAMED_COLS = NDE_STREAMS * NDE_STRIP_ROWS };

typedef enum { NDE_IN_FLOAT32, NDE_IN_FLOAT16, NDE_IN_BFLOAT16, NDE_N_ENCODINGS } nde_encoding;

typedef struct nde_linear_loops {
    struct {
        /* To float32. It serves a plain row of a 16-bit dtype too, which may be of any length. */
        void (*widen)(float *to, nde_strip from, int64_t count);
        /* One row times NDE_STREAMS strips, giving 16 sums for each. */
        void (*row_times_strips)(float *sums, const float *x, const nde_strip *strips, int64_t depth);
    } of[NDE_N_ENCODINGS];
} nde_linear_loops;

NDE_DECLARE_LOOPS(nde_linear_loops, nde_linear_loops);

#endif
