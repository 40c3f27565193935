/* Nothing is fused, so an element's bits are the same in a vector and in a tail. */
#include "cpu/optim/loops.h"
#include "cpu/simd/isa.h"

#define UPDATE(compute, T, factors, n_moments)                                                                         \
    static void update_##compute##_##n_moments(const nde_updating *updating, void *restrict parameter, void *state,    \
                                               const void *restrict gradient, int64_t count)                           \
    {                                                                                                                  \
        const nde_update_factors_##compute f = updating->factors;                                                      \
        const int64_t size = updating->size;                                                                           \
        T *p = parameter, *first = state;                                                                              \
        NDE_INDEPENDENT for (int64_t i = 0; i < count; i++)                                                            \
        {                                                                                                              \
            p[i] = nde_updated_##compute(&f, n_moments, p[i], NDE_ITEM(T, gradient), n_moments > 0 ? &first[i] : NULL, \
                                         n_moments > 1 ? &first[size + i] : NULL);                                     \
        }                                                                                                              \
    }

UPDATE(f32, float, narrow, 0)
UPDATE(f32, float, narrow, 1)
UPDATE(f32, float, narrow, 2)
UPDATE(f64, double, wide, 0)
UPDATE(f64, double, wide, 1)
UPDATE(f64, double, wide, 2)

#define ADD(dtype, T)                                                                                                  \
    static void add_##dtype(double *restrict sums, const void *restrict values, int64_t count)                         \
    {                                                                                                                  \
        for (int64_t i = 0; i < count; i++)                                                                            \
            sums[i] += nde_widen_##dtype(NDE_ITEM(T, values));                                                         \
    }

ADD(float32, float)
ADD(float64, double)
ADD(float16, uint16_t)
ADD(bfloat16, uint16_t)

const nde_update_loops NDE_FOR_THIS_ISA(nde_update_loops) = {
    {{update_f32_0, update_f32_1, update_f32_2}, {update_f64_0, update_f64_1, update_f64_2}},
    {[NDE_FLOAT32] = add_float32,
     [NDE_FLOAT64] = add_float64,
     [NDE_FLOAT16] = add_float16,
     [NDE_BFLOAT16] = add_bfloat16}};
