/* Element-wise operators, copies and assignment.
 *
 * Operands broadcast and are promoted as in NumPy 2. bfloat16 promotes like
 * float16, and the two together give float32. Results are new row-major arrays,
 * which later writes to the operands do not change. Integers wrap on overflow.
 */
#ifndef NDENGINE_ELEMENTWISE_H
#define NDENGINE_ELEMENTWISE_H

#include <ndengine/math.h>

#ifdef __cplusplus
extern "C" {
#endif

/* On bools, add is "or" and multiply is "and"; subtract and negative are NDE_ERROR_DTYPE. */
nde_array *nde_add(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_subtract(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_multiply(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_negative(nde_scope *s, nde_array *x);
nde_array *nde_abs(nde_scope *s, nde_array *x);
nde_array *nde_square(nde_scope *s, nde_array *x);

/* -1, 0 or 1, and NaN for NaN. For a complex number, x / abs(x), or 0. */
nde_array *nde_sign(nde_scope *s, nde_array *x);

/* All are copies. The imaginary part of a real array is zeros. */
nde_array *nde_positive(nde_scope *s, nde_array *x);
nde_array *nde_real(nde_scope *s, nde_array *x);
nde_array *nde_conj(nde_scope *s, nde_array *x);
nde_array *nde_imag(nde_scope *s, nde_array *x);

/* Integers give float64. */
nde_array *nde_divide(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_reciprocal(nde_scope *s, nde_array *x);

/* Python's // and %: the remainder has the sign of b. An integer divided by 0 gives 0 in both.
 * With an infinity, // is the plain quotient, as the array API asks: -1 // inf is -0. */
nde_array *nde_floor_divide(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_remainder(nde_scope *s, nde_array *a, nde_array *b);

/* Exact for integers. For those, a negative weak exponent is NDE_ERROR_ARGUMENT,
 * and a negative element of an array gives the power truncated toward zero. */
nde_array *nde_pow(nde_scope *s, nde_array *a, nde_array *b);

/* Integers and bools come back unchanged. nde_round sends halves to the even neighbour. */
nde_array *nde_floor(nde_scope *s, nde_array *x);
nde_array *nde_ceil(nde_scope *s, nde_array *x);
nde_array *nde_trunc(nde_scope *s, nde_array *x);
nde_array *nde_round(nde_scope *s, nde_array *x);

/* NaN if either is NaN. */
nde_array *nde_minimum(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_maximum(nde_scope *s, nde_array *a, nde_array *b);

/* x held between the bounds, in its own dtype; NaN if any of the three is. Where min > max, max wins.
 * A weak infinity is no bound. Any other float bound on integers promotes them. */
nde_array *nde_clip(nde_scope *s, nde_array *x, nde_array *min, nde_array *max);

/* The result is bool. Any two integers compare exactly: int64 with uint64, and a
 * weak integer outside the other's range. */
nde_array *nde_equal(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_not_equal(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_less(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_less_equal(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_greater(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_greater_equal(nde_scope *s, nde_array *a, nde_array *b);

/* Operands and conditions may have any dtype: what is not zero is true. */
nde_array *nde_logical_and(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_logical_or(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_logical_xor(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_logical_not(nde_scope *s, nde_array *x);
nde_array *nde_where(nde_scope *s, nde_array *condition, nde_array *if_true, nde_array *if_false);

/* Of any dtype; the result is bool. */
nde_array *nde_isfinite(nde_scope *s, nde_array *x);
nde_array *nde_isinf(nde_scope *s, nde_array *x);
nde_array *nde_isnan(nde_scope *s, nde_array *x);
nde_array *nde_signbit(nde_scope *s, nde_array *x);

/* Of integers and bools; floats are NDE_ERROR_DTYPE. */
nde_array *nde_bitwise_and(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_bitwise_or(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_bitwise_xor(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_bitwise_invert(nde_scope *s, nde_array *x);

/* A shift by a negative count, or by the width or more, leaves 0; a negative number shifted right leaves -1. */
nde_array *nde_bitwise_left_shift(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_bitwise_right_shift(nde_scope *s, nde_array *a, nde_array *b);

/* All three always copy, and give a writable array.
 *
 * Integers wrap into a narrower integer. A float truncates and saturates into an
 * integer, and NaN gives 0. Anything rounds into a float once, to nearest even.
 * A complex number casts only to a complex dtype or to bool.
 */
nde_array *nde_copy(nde_scope *s, nde_array *x);
nde_array *nde_astype(nde_scope *s, nde_array *x, nde_dtype dtype);
nde_array *nde_to_device(nde_scope *s, nde_array *x, nde_device_type device, int32_t device_id);

/* dst[...] = src, as if src were read in full first, so the two may overlap.
 *
 * src broadcasts, and is cast by NumPy's same_kind rule (else NDE_ERROR_DTYPE).
 * If src has failed, dst is marked and keeps its contents. Otherwise, writing all
 * of dst's storage clears its mark.
 */
nde_status nde_assign(nde_scope *s, nde_array *dst, nde_array *src);

/* dst[...] = function(s, dst, x), with no other thread's write to dst in between: nde_update(s, dst, nde_add, x) is
 * dst += x. The result must have dst's shape, and is written as by nde_assign.
 *
 * `function` may be your own. It runs on this thread, and must write to no array that another thread can. The handles
 * that it makes are dropped on return.
 */
nde_status nde_update(nde_scope *s, nde_array *dst, nde_array *(*function)(nde_scope *, nde_array *, nde_array *),
                      nde_array *x);

#ifdef __cplusplus
}
#endif

#endif
