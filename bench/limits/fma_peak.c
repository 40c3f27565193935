#include "fma_peak.h"
#include "../harness/support.h"
#include "../harness/timing.h"

#include <pthread.h>
#include <stdio.h>

#ifdef __x86_64__
#include <immintrin.h>
#define WITH_FMA __attribute__((target("avx2,fma")))
#define MULTIPLY_ADD _mm256_fmadd_ps
typedef __m256 lanes;
#else
#define WITH_FMA
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
typedef float lanes __attribute__((vector_size(16)));
#endif

/* Enough sums to hide the latency. */
enum { SUMS = 12, TURNS = 10000, MOST_THREADS = 1024 };

WITH_FMA static double run_sums(void *out, int64_t count)
{
    const double start = now();
    const lanes half = (lanes){0} + 0.5F;
    lanes sums[SUMS];
    _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) sums[i] = half + (float)i;
    for (int64_t turn = 0; turn < count * TURNS; turn++)
        _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) sums[i] = MULTIPLY_ADD(sums[i], half, half);
    _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) * (float *)out += sums[i][0];
    return (now() - start) / (double)count;
}

static void *measure(void *rate)
{
    float kept = 0;
    *(double *)rate = 2e-9 * TURNS * SUMS * sizeof(lanes) / sizeof(float) / time_round(run_sums, &kept);
    return NULL;
}

int fma_peak_main(int threads)
{
    static pthread_t team[MOST_THREADS];
    static double rates[MOST_THREADS];
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return puts("nan") < 0;
#endif
    double total = 0;
    for (int i = 0; i < threads; i++)
        if (i == MOST_THREADS || pthread_create(&team[i], NULL, measure, &rates[i]) != 0)
            fail("cannot start a thread to measure the peak");
    for (int i = 0; i < threads; i++) {
        pthread_join(team[i], NULL);
        total += rates[i];
    }
    return printf("%g\n", total) < 0;
}
