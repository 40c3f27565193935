/* The smooth activations of an epilogue. They take too many registers for a layer's own loop, so they follow it on
 * results that are still in the cache. */
#ifndef NDE_CPU_GEMM_CURVES_H
#define NDE_CPU_GEMM_CURVES_H

#include "backend/primitives/epilogue.h"
#include "cpu/runtime/cpu.h"

typedef struct nde_curve_loops {
    nde_curve_loop of[NDE_N_CURVES]; /* NULL for none */
} nde_curve_loops;

NDE_DECLARE_LOOPS(nde_curve_loops, nde_curve_loops);

static inline nde_curve_loop nde_curve_loop_of(const nde_cpu *cpu, nde_curve curve)
{
    return NDE_LOOPS(cpu->loops, nde_curve_loops)->of[curve];
}

static inline nde_epilogue_data nde_epilogue_of(const nde_cpu *cpu, const nde_call *call, const nde_epilogue *e)
{
    const nde_view *last = &call->operands[call->n_operands - 1];
    return (nde_epilogue_data){e->has_bias ? (const float *)nde_view_data(last - e->has_residual) : NULL,
                               e->has_residual ? (const float *)nde_view_data(last) : NULL,
                               e->clips ? &e->bounds : NULL, nde_curve_loop_of(cpu, (nde_curve)e->curve)};
}

#endif
