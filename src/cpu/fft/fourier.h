/* One call of the fourier primitive, and the two ways through it. */
#ifndef NDE_CPU_FFT_FOURIER_H
#define NDE_CPU_FFT_FOURIER_H

#include "backend/primitives/fourier.h"
#include "cpu/fft/plan.h"

/* The lines of the operand or of the result. */
typedef struct nde_fourier_side {
    char *data;
    int64_t parts;  /* reals in an element */
    int64_t extent; /* in memory */
    int64_t used;   /* of those */
} nde_fourier_side;

typedef struct nde_fourier_work {
    nde_cpu *cpu;
    const nde_fft_loops *loops;
    const nde_fft_plan *plan;
    nde_fourier_kind kind;
    int64_t outer, length, inner;
    nde_fourier_side from, to;

    /* For the complex transform in the middle: how it sees the lines, and the scales of its loads and stores. */
    nde_point_format from_format, to_format;
    double sign_in, scale[2];
    nde_mirroring mirroring; /* if the plan is paired */

    bool is_alone; /* on one thread */
    atomic_bool lacks_memory;
} nde_fourier_work;

/* An odd number of reals is the real part of the transform of half their spectrum, doubled but for its first point. */
static inline bool nde_halves_first_point(const nde_fourier_work *work)
{
    return work->kind == NDE_HALF_TO_REAL && !work->plan->key.is_paired;
}

/* `reals` has the real parts and then the imaginary parts of `count` numbers. */
void nde_halve_real_parts(const nde_fft_loops *loops, char *reals, int64_t count);

void nde_transform_across(nde_fourier_work *work);
void nde_transform_each_line(nde_fourier_work *work);

#endif
