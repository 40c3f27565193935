/* What a header needs in order to be both C11 and NVRTC source, which has no system headers. */
#ifndef NDE_BACKEND_PORTABLE_H
#define NDE_BACKEND_PORTABLE_H

#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;
#define NDE_KERNEL_FN static __device__ __forceinline__
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#define NDE_KERNEL_FN static inline __attribute__((always_inline, unused))
#endif

NDE_KERNEL_FN uint32_t nde_bits_of_f32(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

NDE_KERNEL_FN float nde_f32_of_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

NDE_KERNEL_FN uint64_t nde_bits_of_f64(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

NDE_KERNEL_FN double nde_f64_of_bits(uint64_t bits)
{
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

#endif
