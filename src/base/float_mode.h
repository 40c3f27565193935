/* Kernels run with round-to-nearest, subnormals and no traps, whatever the calling thread has chosen:
 * else a result would depend on which thread computed it. */
#ifndef NDE_BASE_FLOAT_MODE_H
#define NDE_BASE_FLOAT_MODE_H

#ifdef __x86_64__
#include <xmmintrin.h>

typedef unsigned nde_float_mode;
enum { NDE_MXCSR_DEFAULT = 0x1f80, NDE_MXCSR_FLAGS = 0x3f };

static inline nde_float_mode nde_float_mode_enter(void)
{
    unsigned mode = _mm_getcsr();
    if ((mode & ~(unsigned)NDE_MXCSR_FLAGS) != NDE_MXCSR_DEFAULT)
        _mm_setcsr(NDE_MXCSR_DEFAULT);
    return mode;
}

static inline void nde_float_mode_leave(nde_float_mode mode)
{
    if ((mode & ~(unsigned)NDE_MXCSR_FLAGS) != NDE_MXCSR_DEFAULT)
        _mm_setcsr(mode);
}
#elif defined(__aarch64__)
/* FPCR holds no flags, and 0 is its default. */
typedef unsigned long nde_float_mode;

static inline nde_float_mode nde_float_mode_enter(void)
{
    nde_float_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    if (mode != 0)
        __asm__ volatile("msr fpcr, xzr" ::: "memory");
    return mode;
}

static inline void nde_float_mode_leave(nde_float_mode mode)
{
    if (mode != 0)
        __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
#include <fenv.h>

typedef fenv_t nde_float_mode;

static inline nde_float_mode nde_float_mode_enter(void)
{
    fenv_t mode;
    fegetenv(&mode);
    fesetenv(FE_DFL_ENV);
    return mode;
}

static inline void nde_float_mode_leave(nde_float_mode mode)
{
    fesetenv(&mode);
}
#endif

#endif
