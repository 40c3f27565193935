/* For the files *_loops.c, which the build compiles with NDE_ISA set to each instruction set's name. */
#ifndef NDE_CPU_SIMD_ISA_H
#define NDE_CPU_SIMD_ISA_H

#include "cpu/simd/loops.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define NDE_PASTE_EXPANDED(name, isa) name##_##isa
#define NDE_PASTE(name, isa) NDE_PASTE_EXPANDED(name, isa)
#define NDE_FOR_THIS_ISA(name) NDE_PASTE(name, NDE_ISA)

#define NDE_INLINE static inline __attribute__((always_inline))
#define NDE_UNUSED __attribute__((unused))

/* One copy of a function, where gcc would make another for each constant argument. */
#ifdef __clang__
#define NDE_ONE_COPY __attribute__((noinline))
#else
#define NDE_ONE_COPY __attribute__((noinline, noclone))
#endif

/* Before a loop that is vectorised: keeps its tail a loop, where it would be written out for each element. */
#define NDE_ROLLED _Pragma("GCC unroll 1")

/* Before a loop that may run in place. */
#ifdef __clang__
#define NDE_INDEPENDENT
#else
#define NDE_INDEPENDENT _Pragma("GCC ivdep")
#endif

#ifdef __AVX2__
enum { NDE_VECTOR_BYTES = 32 };
#else
enum { NDE_VECTOR_BYTES = 16 };
#endif

/* Beside AVX2 the baseline is seldom run, and its size matters more than its speed. */
#if defined(__x86_64__) && !defined(__AVX2__)
#define NDE_IS_FALLBACK 1
#else
#define NDE_IS_FALLBACK 0
#endif

#define NDE_STEP_LOOP_HEAD(name)                                                                                       \
    static void name(void *restrict out, const void *restrict a, NDE_UNUSED const void *restrict b,                    \
                     NDE_UNUSED const void *restrict c, int64_t count)

/* A file whose loops are short enough to gain from unrolling defines this first. */
#ifndef NDE_STEP_UNROLLING
#define NDE_STEP_UNROLLING
#endif

/* The mask tells the compiler that there is no tail. */
#define NDE_STEP_LOOP(name, out_type, element_i)                                                                       \
    NDE_STEP_LOOP_HEAD(name)                                                                                           \
    {                                                                                                                  \
        const uint64_t end = (uint64_t)count & ~(uint64_t)(NDE_LANES - 1);                                             \
        NDE_STEP_UNROLLING for (uint64_t i = 0; i < end; i++)((out_type *)out)[i] = (out_type)(element_i);             \
    }

#define NDE_ITEM(type, array) ((const type *)(array))[i]

#endif
