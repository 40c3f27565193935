/* Host copies that take the dtype from the pointer's type.
 *
 * A pointer to anything else, void and plain char included, does not compile.
 * float16 and bfloat16 have no C type: name their dtype to the functions, as C++ does for std::complex.
 */
#ifndef NDENGINE_TYPED_H
#define NDENGINE_TYPED_H

#include <ndengine/array.h>

/* clang-format off */
#define NDE_HOST_TYPES(X)                                       \
    X(float, NDE_FLOAT32)                                       \
    X(double, NDE_FLOAT64)                                      \
    X(bool, NDE_BOOL)                                           \
    X(signed char, NDE_INT8)                                    \
    X(short, NDE_INT16)                                         \
    X(int, NDE_INT32)                                           \
    X(long, sizeof(long) == 8 ? NDE_INT64 : NDE_INT32)          \
    X(long long, NDE_INT64)                                     \
    X(unsigned char, NDE_UINT8)                                 \
    X(unsigned short, NDE_UINT16)                               \
    X(unsigned, NDE_UINT32)                                     \
    X(unsigned long, sizeof(long) == 8 ? NDE_UINT64 : NDE_UINT32) \
    X(unsigned long long, NDE_UINT64)

#ifdef __cplusplus
#define NDE_HOST_TYPE_CASE(type, dtype) constexpr nde_dtype nde_dtype_for(const type *) { return dtype; }
extern "C++" { NDE_HOST_TYPES(NDE_HOST_TYPE_CASE) }
#define NDE_DTYPE_OF(pointer) nde_dtype_for(pointer)
#else
#define NDE_HOST_TYPE_CASE(type, dtype) , type: (nde_dtype)(dtype)
#ifdef __STDC_NO_COMPLEX__
#define NDE_COMPLEX_HOST_TYPES(X)
#else
#define NDE_COMPLEX_HOST_TYPES(X) X(float _Complex, NDE_COMPLEX64) X(double _Complex, NDE_COMPLEX128)
#endif
#define NDE_DTYPE_OF(pointer) \
    _Generic(*(pointer) NDE_HOST_TYPES(NDE_HOST_TYPE_CASE) NDE_COMPLEX_HOST_TYPES(NDE_HOST_TYPE_CASE))
#endif
/* clang-format on */

/* The last argument is the shape: NDE_FROM_HOST(s, data, 6, NDE_SHAPE(2, 3)). */
#define NDE_FROM_HOST(s, data, count, ...) nde_from_host(s, data, count, NDE_DTYPE_OF(data), __VA_ARGS__)
#define NDE_WRITE(s, a, data, count) nde_write(s, a, data, count, NDE_DTYPE_OF(data))
#define NDE_READ(s, a, out, count) nde_read(s, a, out, count, NDE_DTYPE_OF(out))

#endif
