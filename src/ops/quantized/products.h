/* What the matmul and the convolution of levels share. `groups` is a convolution's, or 0 for a matmul. */
#ifndef NDE_OPS_QUANTIZED_PRODUCTS_H
#define NDE_OPS_QUANTIZED_PRODUCTS_H

#include "ops/quantized/quantized.h"

enum { NDE_MOST_LEVEL_INPUTS = NDE_Q_Y_ZERO + 2 };

#define NDE_LEVEL_INPUTS "x, w, x_zero, w_zero, [x_scale, w_scale, [y_scale, y_zero]], [bias]"
#define NDE_LEVEL_LIST(member) NDE_OPTIONAL(nde_quantized_attributes, member, #member, INTS, .count = 0)
#define NDE_LEVEL_ATTRIBUTES NDE_LEVEL_LIST(packed_shape), NDE_A_FLAG(nde_quantized_attributes, relu)

static inline const nde_quantized_attributes *nde_quantized_given(const nde_application *call)
{
    return call->attributes;
}

nde_array *nde_apply_to_levels(nde_scope *s, const nde_op *op, const nde_quantized_operands *operands,
                               const nde_quantized_attributes *attributes);

/* Checks the inputs' dtypes, and any packed weights. */
bool nde_infer_level_dtype(nde_application *call, int64_t groups);

/* Of the weights, before any packing. */
nde_integers nde_shape_of_levels(const nde_application *call);

/* The shapes of zeros, scales and the bias. `batched`, if not NULL, has one that those for columns may broadcast to. */
bool nde_check_level_settings(const nde_application *call, int64_t cols, const nde_application *batched);

/* ---- By the kernel ---- */

bool nde_suits_level_kernel(const nde_application *call);

/* `operands` stand for the inputs, and are overwritten. x and the result, which has `shape`, are in effect (pixels,
 * groups, channels) for a convolution, and (groups, rows, channels) for a matmul. */
nde_array *nde_multiply_levels(const nde_application *call, nde_array **operands, const nde_level_product *product,
                               const int64_t *job_shape, const int64_t *shape, int64_t groups_of_filters);

/* ---- By formula ---- */

/* x or w, less its zero. */
nde_array *nde_centred_levels(const nde_application *call, int32_t input, int64_t groups, nde_dtype dtype);

/* The kernel's epilogue, operation for operation. The sums have `trailing` axes after their columns. */
nde_array *nde_finish_sums(const nde_application *call, nde_array *y, int32_t trailing);

/* ---- Packed weights ---- */

/* The matrices that weights of some shape are packed as. */
typedef struct nde_level_matrices {
    int64_t count, depth, cols;
    bool is_depthwise;
} nde_level_matrices;

nde_level_matrices nde_matrices_of_weights(nde_integers shape, int64_t groups);
bool nde_check_packed_levels(const nde_application *call, const nde_array *packed, nde_integers shape, int64_t groups);

#endif
