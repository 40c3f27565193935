#ifndef NDE_CUDA_KERNELS_UPDATE_CUH
#define NDE_CUDA_KERNELS_UPDATE_CUH

#include "backend/primitives/update_rule.h"

typedef struct nde_update_numbers {
    int64_t first_block, count, size, n_moments, is_bfloat16;
    int64_t cols; /* of a row-sparse gradient, or 0 */
    uint64_t parameter, state, gradient, rows, order;
    nde_update_factors_f64 wide;
    nde_update_factors_f32 narrow;
} nde_update_numbers;

#ifdef __cplusplus

NDE_KERNEL_FN float widened(const nde_update_numbers &, float x)
{
    return x;
}

NDE_KERNEL_FN double widened(const nde_update_numbers &, double x)
{
    return x;
}

NDE_KERNEL_FN float widened(const nde_update_numbers &numbers, uint16_t x)
{
    return numbers.is_bfloat16 ? nde_widen_bfloat16(x) : nde_widen_float16(x);
}

NDE_KERNEL_FN void step_at(const nde_update_numbers &numbers, float *p, int64_t at, float g)
{
    float *first = (float *)(numbers.state + at * sizeof(float));
    p[at] = nde_updated_f32(&numbers.narrow, (int)numbers.n_moments, p[at], g, first, first + numbers.size);
}

NDE_KERNEL_FN void step_at(const nde_update_numbers &numbers, double *p, int64_t at, double g)
{
    double *first = (double *)(numbers.state + at * sizeof(double));
    p[at] = nde_updated_f64(&numbers.wide, (int)numbers.n_moments, p[at], g, first, first + numbers.size);
}

NDE_KERNEL_FN void step_at(const nde_update_numbers &numbers, uint16_t *p, int64_t at, float g)
{
    float *first = (float *)numbers.state + at, *copy = first + numbers.n_moments * numbers.size;
    float value = numbers.is_bfloat16 ? nde_precise_bfloat16(p[at], *copy) : nde_precise_float16(p[at], *copy);
    *copy = value = nde_updated_f32(&numbers.narrow, (int)numbers.n_moments, value, g, first, first + numbers.size);
    p[at] = numbers.is_bfloat16 ? nde_bfloat16_from_f32(value) : nde_float16_from_f32(value);
}

template <class P> NDE_KERNEL_FN void update(const nde_update_numbers &numbers)
{
    typedef typename P::out_type T;
    const int64_t i = (numbers.first_block + blockIdx.x) * NDE_BLOCK_THREADS + threadIdx.x;
    if (i < numbers.count)
        step_at(numbers, (T *)numbers.parameter, i, widened(numbers, ((const T *)numbers.gradient)[i]));
}

/* The threads of a row's first entry add up all of its entries. */
template <class P> NDE_KERNEL_FN void update_rows(const nde_update_numbers &numbers)
{
    typedef typename P::out_type T;
    const int64_t i = (numbers.first_block + blockIdx.x) * NDE_BLOCK_THREADS + threadIdx.x;
    if (i >= numbers.count)
        return;
    const int64_t *rows = (const int64_t *)numbers.rows, *order = (const int64_t *)numbers.order;
    const int64_t first = i / numbers.cols, col = i % numbers.cols, row = rows[order[first]];
    if (first > 0 && rows[order[first - 1]] == row)
        return;
    double sum = 0;
    for (int64_t entry = first; entry * numbers.cols < numbers.count && rows[order[entry]] == row; entry++)
        sum += widened(numbers, ((const T *)numbers.gradient)[order[entry] * numbers.cols + col]);
    step_at(numbers, (T *)numbers.parameter, row * numbers.cols + col, (decltype(widened(numbers, T())))sum);
}

#endif
#endif
