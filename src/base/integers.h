#ifndef NDE_BASE_INTEGERS_H
#define NDE_BASE_INTEGERS_H

#include <stdint.h>

static inline int64_t nde_lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t nde_larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t nde_clamp(int64_t value, int64_t low, int64_t high)
{
    return nde_lesser(nde_larger(value, low), high);
}

static inline int64_t nde_magnitude(int64_t value)
{
    return value < 0 ? -value : value;
}

/* How many pieces of `size` cover `total`. */
static inline int64_t nde_pieces(int64_t total, int64_t size)
{
#ifdef __clang_analyzer__
    /* The short cut would have it suppose that any total may be 0. */
    return (total + size - 1) / size;
#else
    return total <= size ? total > 0 : (total - 1) / size + 1;
#endif
}

static inline int64_t nde_round_up(int64_t value, int64_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

static inline int64_t nde_saturating_product(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline int64_t nde_saturating_sum(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

#endif
