/* The scatter that adds to float32. Each element's sum is taken in float64, in the indices' order, and rounded once. */
#ifndef NDE_CPU_INDEX_SCATTER_SUMS_H
#define NDE_CPU_INDEX_SCATTER_SUMS_H

#include "cpu/index/loops.h"
#include "cpu/runtime/cpu.h"

/* Checks the indices as it goes. Returns false, with nothing written, if one is bad or the call is of another form. */
bool nde_cpu_try_scatter_sums(nde_cpu *cpu, const nde_call *call);

/* For indices that have been checked. Returns false, with nothing written, if there is no room. */
bool nde_cpu_scatter_sums(nde_cpu *cpu, const nde_call *call);

#endif
