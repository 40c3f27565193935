#ifndef NDE_CPU_NN_QUANTIZED_H
#define NDE_CPU_NN_QUANTIZED_H

#include "cpu/runtime/cpu.h"

/* The linear primitive, for weights in 8- or 4-bit blocks. */
nde_status nde_cpu_quantized_linear(nde_cpu *cpu, const nde_call *call, nde_error *error);

#endif
