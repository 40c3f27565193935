/* Two arithmetic steps in one loop, which spares storing the first one's result. Each step still rounds. */
#include "cpu/map/arithmetic.h"
#include "cpu/map/loops.h"

#ifdef __AVX2__
#define READ_VECTOR NDE_VECTOR
#define READ_SINGLE(compute, T, array) spread_##compute(*(const T *)(array))
#define ON_LEFT(step, first, other) step(first, other)
#define ON_RIGHT(step, first, other) step(other, first)

#define LOOP(compute, T, first, second, side, b_is, c_is)                                                              \
    NDE_VECTOR_LOOP(first##_##second##_##side##_##b_is##_##c_is##_##compute, compute, T,                               \
                    ON_##side(second##_##compute,                                                                      \
                              first##_##compute(READ_VECTOR(compute, T, a), READ_##b_is(compute, T, b)),               \
                              READ_##c_is(compute, T, c)))
#define ENTRY(compute, T, first, second, side, b_is, c_is) first##_##second##_##side##_##b_is##_##c_is##_##compute,

/* In the order of the table's indices. */
#define FOR_SINGLES(X, ...)                                                                                            \
    X(__VA_ARGS__, VECTOR, VECTOR)                                                                                     \
    X(__VA_ARGS__, SINGLE, VECTOR) X(__VA_ARGS__, VECTOR, SINGLE) X(__VA_ARGS__, SINGLE, SINGLE)
#define FOR_SIDES(X, ...) FOR_SINGLES(X, __VA_ARGS__, LEFT) FOR_SINGLES(X, __VA_ARGS__, RIGHT)
#define FOR_SECONDS(X, ...)                                                                                            \
    FOR_SIDES(X, __VA_ARGS__, add)                                                                                     \
    FOR_SIDES(X, __VA_ARGS__, subtract) FOR_SIDES(X, __VA_ARGS__, multiply) FOR_SIDES(X, __VA_ARGS__, divide)
#define FOR_FIRSTS(X, ...)                                                                                             \
    FOR_SECONDS(X, __VA_ARGS__, add) FOR_SECONDS(X, __VA_ARGS__, subtract) FOR_SECONDS(X, __VA_ARGS__, multiply)
#define FOR_PAIRS(X) FOR_FIRSTS(X, f32, float) FOR_FIRSTS(X, f64, double)

FOR_PAIRS(LOOP)
#define FROM_SINGLE(compute, T, step, b_is)                                                                            \
    NDE_VECTOR_LOOP(step##_from_single_##b_is##_##compute, compute, T,                                                 \
                    step##_##compute(READ_SINGLE(compute, T, a), READ_##b_is(compute, T, b)))
#define FROM_SINGLE_ENTRY(compute, T, step, b_is) step##_from_single_##b_is##_##compute,
#define FOR_FORMS(X, ...) X(__VA_ARGS__, VECTOR) X(__VA_ARGS__, SINGLE)
#define FOR_STEPS(X, ...)                                                                                              \
    FOR_FORMS(X, __VA_ARGS__, add)                                                                                     \
    FOR_FORMS(X, __VA_ARGS__, subtract) FOR_FORMS(X, __VA_ARGS__, multiply) FOR_FORMS(X, __VA_ARGS__, divide)
#define FOR_LONE_STEPS(X) FOR_STEPS(X, f32, float) FOR_STEPS(X, f64, double)

FOR_LONE_STEPS(FROM_SINGLE)

const nde_pair_loops NDE_FOR_THIS_ISA(nde_pair_loops) = {(const nde_step_loop[]){FOR_PAIRS(ENTRY)},
                                                         (const nde_step_loop[]){FOR_LONE_STEPS(FROM_SINGLE_ENTRY)}};
#else
const nde_pair_loops NDE_FOR_THIS_ISA(nde_pair_loops) = {NULL, NULL};
#endif
