/* The four operations on vectors of floats. Of two NaNs the processor keeps its first operand's, and a compiler
 * would swap those at will. These keep the order, so that every loop gives the same bits. */
#ifndef NDE_CPU_MAP_ARITHMETIC_H
#define NDE_CPU_MAP_ARITHMETIC_H

#include "cpu/simd/vectors.h"

#ifdef __AVX2__
#define IN_ORDER(name, compute, instruction)                                                                           \
    NDE_INLINE vector_##compute name##_##compute(vector_##compute a, vector_##compute b)                               \
    {                                                                                                                  \
        vector_##compute result;                                                                                       \
        __asm__(instruction " %2, %1, %0" : "=x"(result) : "x"(a), "x"(b));                                            \
        return result;                                                                                                 \
    }
#define ALL_IN_ORDER(compute, suffix)                                                                                  \
    IN_ORDER(add, compute, "vadd" suffix)                                                                              \
    IN_ORDER(subtract, compute, "vsub" suffix)                                                                         \
    IN_ORDER(multiply, compute, "vmul" suffix)                                                                         \
    IN_ORDER(divide, compute, "vdiv" suffix)

ALL_IN_ORDER(f32, "ps")
ALL_IN_ORDER(f64, "pd")
#endif

#endif
