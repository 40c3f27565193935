/* Complex numbers. An element of NDE_COMPLEX64 is two floats, the real part first, as in C's `float _Complex` and C++'s
 * std::complex<float>. One of NDE_COMPLEX128 is two doubles.
 *
 * They work in the ordinary operators, and promote as in NumPy 2. An operator that has no meaning for them, or that
 * would drop an imaginary part unasked, gives NDE_ERROR_DTYPE.
 */
#ifndef NDENGINE_COMPLEX_H
#define NDENGINE_COMPLEX_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A weak scalar, like nde_float's. It is complex64 beside that or a float of up to 32 bits, and otherwise complex128.
 */
nde_array *nde_complex(nde_scope *s, double real, double imaginary);

/* Joins two real arrays, which broadcast. Unlike real + imaginary * i, it keeps infinities and the signs of zeros. */
nde_array *nde_make_complex(nde_scope *s, nde_array *real, nde_array *imaginary);

/* A view of a complex array as floats, with one more axis of extent 2: the real part and the imaginary. */
nde_array *nde_view_as_real(nde_scope *s, nde_array *x);

/* The reverse, of float32 or float64. Like nde_reshape, it copies only if it must: unless the last stride is 1, and the
 * others and x's place in its storage are even. */
nde_array *nde_view_as_complex(nde_scope *s, nde_array *x);

#ifdef __cplusplus
}
#endif

#endif
