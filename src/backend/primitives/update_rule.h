/* One element of an optimiser's step. It is both C11 and NVRTC source. */
#ifndef NDE_BACKEND_PRIMITIVES_UPDATE_RULE_H
#define NDE_BACKEND_PRIMITIVES_UPDATE_RULE_H

#include "backend/casts.h"
#include "backend/scalar.h"

/* With g for gradient_scale * gradient + decay * p, and with as many moments as the state has:
 *
 *     none    p -= rate * g
 *     one     m = keep_first * m + gain_first * g;  p -= rate * (look_ahead ? g + look_ahead * m : m)
 *     two     m += gain_first * (g - m);  v = keep_second * v + gain_second * g * g;
 *             p = shrink * p - rate * m / (root_scale * sqrt(v) + epsilon)
 *
 * A moment smaller than `least` becomes 0. Where the gradient stays 0, it would otherwise decay to a subnormal number,
 * stay there, and make every step many times slower. */
#define NDE_UPDATE_FACTORS(compute, T)                                                                                 \
    typedef struct nde_update_factors_##compute {                                                                      \
        T gradient_scale, decay, shrink, rate;                                                                         \
        T keep_first, gain_first, keep_second, gain_second;                                                            \
        T look_ahead, root_scale, epsilon, least;                                                                      \
    } nde_update_factors_##compute;

#define NDE_UPDATE_RULE(compute, T)                                                                                    \
    NDE_KERNEL_FN T nde_settled_##compute(T moment, T least)                                                           \
    {                                                                                                                  \
        return nde_abs_##compute(moment) < least ? 0 : moment;                                                         \
    }                                                                                                                  \
    NDE_KERNEL_FN T nde_updated_##compute(const nde_update_factors_##compute *f, int n_moments, T p, T gradient,       \
                                          T *first, T *second)                                                         \
    {                                                                                                                  \
        const T g = f->gradient_scale * gradient + (f->decay != 0 ? f->decay * p : 0);                                 \
        if (n_moments == 0)                                                                                            \
            return p - f->rate * g;                                                                                    \
        if (n_moments == 1) {                                                                                          \
            const T m = f->keep_first * *first + f->gain_first * g;                                                    \
            *first = nde_settled_##compute(m, f->least);                                                               \
            return p - f->rate * (f->look_ahead != 0 ? g + f->look_ahead * m : m);                                     \
        }                                                                                                              \
        const T m = *first + f->gain_first * (g - *first), v = f->keep_second * *second + f->gain_second * g * g;      \
        *first = nde_settled_##compute(m, f->least);                                                                   \
        *second = nde_settled_##compute(v, f->least);                                                                  \
        return f->shrink * p - f->rate * m / (f->root_scale * nde_sqrt_##compute(v) + f->epsilon);                     \
    }

NDE_UPDATE_FACTORS(f32, float)
NDE_UPDATE_FACTORS(f64, double)
NDE_UPDATE_RULE(f32, float)
NDE_UPDATE_RULE(f64, double)

/* A 16-bit parameter's precise value: its float32 copy, unless that no longer rounds to it. */
#define NDE_PRECISE_VALUE(dtype)                                                                                       \
    NDE_KERNEL_FN float nde_precise_##dtype(uint16_t parameter, float copy)                                            \
    {                                                                                                                  \
        return nde_##dtype##_from_f32(copy) == parameter ? copy : nde_widen_##dtype(parameter);                        \
    }

NDE_PRECISE_VALUE(float16)
NDE_PRECISE_VALUE(bfloat16)

#endif
