/* Element-wise math functions, each within 4 ULP.
 *
 * The rules of elementwise.h hold. An integer gives the narrowest float that holds it,
 * as in NumPy: float16 for bool and 8 bits, float32 for 16, else float64.
 */
#ifndef NDENGINE_MATH_H
#define NDENGINE_MATH_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

nde_array *nde_sqrt(nde_scope *s, nde_array *x);
nde_array *nde_exp(nde_scope *s, nde_array *x);
nde_array *nde_expm1(nde_scope *s, nde_array *x);
nde_array *nde_log(nde_scope *s, nde_array *x);
nde_array *nde_log1p(nde_scope *s, nde_array *x);
nde_array *nde_log2(nde_scope *s, nde_array *x);
nde_array *nde_log10(nde_scope *s, nde_array *x);

nde_array *nde_sin(nde_scope *s, nde_array *x);
nde_array *nde_cos(nde_scope *s, nde_array *x);
nde_array *nde_tan(nde_scope *s, nde_array *x);
nde_array *nde_asin(nde_scope *s, nde_array *x);
nde_array *nde_acos(nde_scope *s, nde_array *x);
nde_array *nde_atan(nde_scope *s, nde_array *x);

nde_array *nde_sinh(nde_scope *s, nde_array *x);
nde_array *nde_cosh(nde_scope *s, nde_array *x);
nde_array *nde_tanh(nde_scope *s, nde_array *x);
nde_array *nde_asinh(nde_scope *s, nde_array *x);
nde_array *nde_acosh(nde_scope *s, nde_array *x);
nde_array *nde_atanh(nde_scope *s, nde_array *x);

nde_array *nde_erf(nde_scope *s, nde_array *x);

/* The angle of the point (x, y). */
nde_array *nde_atan2(nde_scope *s, nde_array *y, nde_array *x);
nde_array *nde_hypot(nde_scope *s, nde_array *a, nde_array *b);

/* log(exp(a) + exp(b)), without overflow. Where that is near 0, the 4 ULP are those of 1. */
nde_array *nde_logaddexp(nde_scope *s, nde_array *a, nde_array *b);

/* The size of a with the sign of b. */
nde_array *nde_copysign(nde_scope *s, nde_array *a, nde_array *b);

/* The next float after a in the direction of b. */
nde_array *nde_nextafter(nde_scope *s, nde_array *a, nde_array *b);

#ifdef __cplusplus
}
#endif

#endif
