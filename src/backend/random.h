/* The steps behind random numbers, as C11 and NVRTC source. They use nothing but correctly rounded arithmetic,
 * so that every device gets the same bits. */
#ifndef NDE_BACKEND_RANDOM_H
#define NDE_BACKEND_RANDOM_H

#include "backend/portable.h"

/* One of the 64-bit halves of Philox4x32-10's blocks (Salmon and others, 2011), for the counters 0, 1, ... in turn. */
NDE_KERNEL_FN uint64_t nde_philox_u64(uint64_t position, uint64_t key)
{
    uint32_t x0 = (uint32_t)(position >> 1), x1 = (uint32_t)(position >> 33), x2 = 0, x3 = 0;
    uint32_t k0 = (uint32_t)key, k1 = (uint32_t)(key >> 32);
    for (int round = 0; round < 10; round++, k0 += 0x9e3779b9U, k1 += 0xbb67ae85U) {
        uint64_t first = (uint64_t)x0 * 0xd2511f53U, second = (uint64_t)x2 * 0xcd9e8d57U;
        x0 = (uint32_t)(second >> 32) ^ x1 ^ k0;
        x1 = (uint32_t)second;
        x2 = (uint32_t)(first >> 32) ^ x3 ^ k1;
        x3 = (uint32_t)first;
    }
    return position & 1 ? (uint64_t)x3 << 32 | x2 : (uint64_t)x1 << 32 | x0;
}

/* The upper half of the 128-bit product. */
NDE_KERNEL_FN uint64_t nde_multiply_high_u64(uint64_t a, uint64_t b)
{
    uint64_t a_low = (uint32_t)a, a_high = a >> 32, b_low = (uint32_t)b, b_high = b >> 32;
    uint64_t first = a_high * b_low + (a_low * b_low >> 32), second = a_low * b_high + (uint32_t)first;
    return a_high * b_high + (first >> 32) + (second >> 32);
}

/* sqrt(-2 log u) sin(pi t), which is normal for u uniform in (0, 1] and t in [-1/2, 1/2].
 * u is split into a power of two and a factor near 1, and both functions are then plain series. */
#define NDE_BOX_MULLER(compute, type, word, digits, terms, root)                                                       \
    NDE_KERNEL_FN type nde_box_muller_##compute(type u, type t)                                                        \
    {                                                                                                                  \
        word halvings = (nde_bits_of_##compute((type)1.4142135623730951) - nde_bits_of_##compute(u)) >> (digits);      \
        type factor = nde_##compute##_of_bits(nde_bits_of_##compute(u) + (halvings << (digits)));                      \
        type z = (1 - factor) / (1 + factor), angle = t * (type)3.141592653589793, logarithm = 0, sine = 1;            \
        for (int k = (terms); k > 0; k--) {                                                                            \
            logarithm = logarithm * (z * z) + (type)4 / (type)(2 * k - 1);                                             \
            sine = 1 - sine * (angle * angle) * ((type)1 / (type)(2 * k * (2 * k + 1)));                               \
        }                                                                                                              \
        return root((type)(int32_t)halvings * (type)1.3862943611198906 + z * logarithm) * (sine * angle);              \
    }

NDE_BOX_MULLER(f32, float, uint32_t, 23, 6, sqrtf)
NDE_BOX_MULLER(f64, double, uint64_t, 52, 11, sqrt)

#endif
