/* The distinct ways in which a scatter combines what is held with a new value. */
#ifndef NDE_CPU_INDEX_COMBINATIONS_H
#define NDE_CPU_INDEX_COMBINATIONS_H

#define NDE_LATER(held, value) (value)

/* X(name, type, function in scalar.h). Each kind is in the order of size. */
#define NDE_FOR_COMBINATIONS(X)                                                                                        \
    X(replace_8, uint8_t, NDE_LATER)                                                                                   \
    X(replace_16, uint16_t, NDE_LATER)                                                                                 \
    X(replace_32, uint32_t, NDE_LATER)                                                                                 \
    X(replace_64, uint64_t, NDE_LATER)                                                                                 \
    X(add_8, uint8_t, nde_add_u64)                                                                                     \
    X(add_16, uint16_t, nde_add_u64)                                                                                   \
    X(add_32, uint32_t, nde_add_u64)                                                                                   \
    X(add_64, uint64_t, nde_add_u64)                                                                                   \
    X(add_float32, float, nde_add_f32)                                                                                 \
    X(add_float64, double, nde_add_f64)                                                                                \
    X(larger_uint8, uint8_t, nde_maximum_u64)                                                                          \
    X(larger_uint16, uint16_t, nde_maximum_u64)                                                                        \
    X(larger_uint32, uint32_t, nde_maximum_u64)                                                                        \
    X(larger_uint64, uint64_t, nde_maximum_u64)                                                                        \
    X(larger_int8, int8_t, nde_maximum_i64)                                                                            \
    X(larger_int16, int16_t, nde_maximum_i64)                                                                          \
    X(larger_int32, int32_t, nde_maximum_i64)                                                                          \
    X(larger_int64, int64_t, nde_maximum_i64)                                                                          \
    X(larger_float32, float, nde_maximum_f32)                                                                          \
    X(larger_float64, double, nde_maximum_f64)

#define NDE_COMBINER_OF(name, T, combine) NDE_COMBINER_##name,
typedef enum { NDE_FOR_COMBINATIONS(NDE_COMBINER_OF) NDE_N_COMBINERS } nde_combiner;

#endif
