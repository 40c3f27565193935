/* Matrix products. */
#ifndef NDENGINE_MATMUL_H
#define NDENGINE_MATMUL_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The product over the last two axes; the others broadcast. A vector acts as a row
 * on the left or a column on the right, and that axis is dropped from the result.
 *
 * Transposed and sliced matrices are used in place if either axis has stride 1.
 * Integers are exact and wrap; float16 and bfloat16 accumulate in float32. The last
 * bits of a float result may depend on the thread count.
 */
nde_array *nde_matmul(nde_scope *s, nde_array *a, nde_array *b);

/* Sums the products over pairs of axes, which must have equal extents. a's other axes come first, then b's. */
nde_array *nde_tensordot(nde_scope *s, nde_array *a, nde_array *b, const int64_t *a_axes, int32_t n_a_axes,
                         const int64_t *b_axes, int32_t n_b_axes);

/* Dot products along an axis, counted in each input on its own; the other axes broadcast. Floats add up in float64. */
nde_array *nde_vecdot(nde_scope *s, nde_array *a, nde_array *b, int64_t axis);

/* Sums of products in Einstein's notation, as in "bij,bjk->bik". The result is a new array of the promoted dtype.
 *
 * Each letter names an axis, and "..." an operand's other axes; there may be 52 in all. Those that the output lacks
 * are summed, and a letter that one operand repeats takes its diagonal. Between operands an extent of 1 broadcasts.
 * Without "->" the output is the ellipsis and then the letters that occur once, A to Z before a to z.
 *
 * Operands are multiplied two at a time by nde_matmul, first the two whose product is smallest beside them. */
nde_array *nde_einsum(nde_scope *s, const char *equation, nde_array *const *operands, int32_t count);

#ifdef __cplusplus
}
#endif

#endif
