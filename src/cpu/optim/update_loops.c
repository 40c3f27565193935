/* Nothing is fused, so an element's bits are the same in a vector and in a tail. */
#include "cpu/optim/loops.h"
#include "cpu/simd/isa.h"

#define FULL_UPDATE(dtype, T, compute, factors)                                                                        \
    NDE_INLINE void update_##dtype(const nde_updating *updating, int n_moments, T *restrict p, T *state,               \
                                   const T *restrict g, int64_t count)                                                 \
    {                                                                                                                  \
        const nde_update_factors_##compute f = updating->factors;                                                      \
        const int64_t size = updating->size;                                                                           \
        NDE_INDEPENDENT for (int64_t i = 0; i < count; i++) p[i] = nde_updated_##compute(                              \
            &f, n_moments, p[i], g[i], n_moments > 0 ? &state[i] : NULL, n_moments > 1 ? &state[size + i] : NULL);     \
    }

#define HALF_UPDATE(dtype)                                                                                             \
    NDE_INLINE void update_##dtype(const nde_updating *updating, int n_moments, uint16_t *restrict p, float *state,    \
                                   const float *restrict g, int64_t count)                                             \
    {                                                                                                                  \
        const nde_update_factors_f32 f = updating->narrow;                                                             \
        const int64_t size = updating->size;                                                                           \
        float *copy = state + n_moments * size;                                                                        \
        NDE_INDEPENDENT for (int64_t i = 0; i < count; i++)                                                            \
        {                                                                                                              \
            copy[i] = nde_updated_f32(&f, n_moments, nde_precise_##dtype(p[i], copy[i]), g[i], &state[i],              \
                                      n_moments > 1 ? &state[size + i] : NULL);                                        \
            p[i] = nde_##dtype##_from_f32(copy[i]);                                                                    \
        }                                                                                                              \
    }

#define WITH_MOMENTS(dtype, n)                                                                                         \
    static void update_##dtype##_##n(const nde_updating *updating, void *p, void *state, const void *g, int64_t count) \
    {                                                                                                                  \
        update_##dtype(updating, n, p, state, g, count);                                                               \
    }

#define FAMILY(dtype, T, Wide)                                                                                         \
    WITH_MOMENTS(dtype, 0)                                                                                             \
    WITH_MOMENTS(dtype, 1)                                                                                             \
    WITH_MOMENTS(dtype, 2)                                                                                             \
    static void add_##dtype(double *restrict sums, const void *restrict values, int64_t count)                         \
    {                                                                                                                  \
        for (int64_t i = 0; i < count; i++)                                                                            \
            sums[i] += nde_widen_##dtype(NDE_ITEM(T, values));                                                         \
    }                                                                                                                  \
    static void widen_##dtype(void *restrict out, const void *restrict values, int64_t count)                          \
    {                                                                                                                  \
        for (int64_t i = 0; i < count; i++)                                                                            \
            ((Wide *)out)[i] = nde_widen_##dtype(NDE_ITEM(T, values));                                                 \
    }                                                                                                                  \
    static const nde_update_family for_##dtype = {                                                                     \
        {update_##dtype##_0, update_##dtype##_1, update_##dtype##_2}, add_##dtype, widen_##dtype};

FULL_UPDATE(float32, float, f32, narrow)
FULL_UPDATE(float64, double, f64, wide)
HALF_UPDATE(float16)
HALF_UPDATE(bfloat16)

FAMILY(float32, float, float)
FAMILY(float64, double, double)
FAMILY(float16, uint16_t, float)
FAMILY(bfloat16, uint16_t, float)

const nde_update_loops NDE_FOR_THIS_ISA(nde_update_loops) = {{[NDE_FLOAT32] = &for_float32,
                                                              [NDE_FLOAT64] = &for_float64,
                                                              [NDE_FLOAT16] = &for_float16,
                                                              [NDE_BFLOAT16] = &for_bfloat16}};
