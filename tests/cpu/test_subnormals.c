/* Games, audio programs and whatever links with -ffast-math flush subnormals to zero. Kernels must not follow them. */
#include "support/harness.h"

#include <float.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

static void flush_to_zero(bool on)
{
    enum { RESULTS_AND_INPUTS = 0x8040 };
    _mm_setcsr((_mm_getcsr() & ~(unsigned)RESULTS_AND_INPUTS) | (on ? RESULTS_AND_INPUTS : 0));
}
#elif defined(__aarch64__)
static void flush_to_zero(bool on)
{
    unsigned long mode = on ? 1UL << 24 : 0;
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
#error "say how this processor flushes subnormals to zero"
#endif

/* On the caller without a job, on the caller as a job, and on the workers. */
static const int64_t sizes[] = {4, 5000, 300000};

START_TEST(the_callers_flush_to_zero_changes_nothing_and_is_kept)
{
    flush_to_zero(true);
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    nde_scope *s = open_scope_with(&config);
    nde_array *least_normal = nde_full(s, nde_float(s, FLT_MIN), NDE_FLOAT32, NDE_SHAPE(sizes[_i]));
    nde_array *subnormal = nde_multiply(s, least_normal, nde_float(s, 0.25));
    float least = 0;
    NDE_READ(s, nde_min(s, nde_multiply(s, subnormal, nde_float(s, 4)), NDE_ALL_AXES, false), &least, 1);
    volatile float callers = FLT_MIN;
    callers = callers * 0.25F;
    flush_to_zero(false);

    close_scope(s);
    ck_assert(least == FLT_MIN);
    ck_assert(callers == 0);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, the_callers_flush_to_zero_changes_nothing_and_is_kept, 0, COUNT(sizes));
}
