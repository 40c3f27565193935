/* The lists of operators, one for each file that defines some. Each ends with NULL. */
#ifndef NDE_OPS_CORE_FAMILIES_H
#define NDE_OPS_CORE_FAMILIES_H

#include "ops/core/op.h"

/* clang-format off */
#define NDE_FOR_FAMILIES(X) \
    X(nde_arithmetic_ops) \
    X(nde_power_ops) \
    X(nde_rounding_ops) \
    X(nde_clip_ops) \
    X(nde_exponential_ops) \
    X(nde_special_ops) \
    X(nde_trigonometric_ops) \
    X(nde_comparison_ops) \
    X(nde_bit_ops) \
    X(nde_activation_ops) \
    X(nde_creation_ops) \
    X(nde_range_ops) \
    X(nde_triangle_ops) \
    X(nde_random_ops) \
    X(nde_categorical_ops) \
    X(nde_seed_ops) \
    X(nde_dropout_ops) \
    X(nde_copy_ops) \
    X(nde_part_ops) \
    X(nde_reshaping_ops) \
    X(nde_view_ops) \
    X(nde_axis_ops) \
    X(nde_slice_ops) \
    X(nde_repetition_ops) \
    X(nde_statistic_ops) \
    X(nde_joining_ops) \
    X(nde_reduction_ops) \
    X(nde_cumulative_ops) \
    X(nde_product_ops) \
    X(nde_normalization_ops) \
    X(nde_norm_ops) \
    X(nde_standardize_ops) \
    X(nde_running_statistic_ops) \
    X(nde_loss_ops) \
    X(nde_recurrent_ops) \
    X(nde_rotary_ops) \
    X(nde_einsum_ops) \
    X(nde_pooling_ops) \
    X(nde_padding_ops) \
    X(nde_resizing_ops) \
    X(nde_linear_ops) \
    X(nde_pack_ops) \
    X(nde_convolution_ops) \
    X(nde_attention_ops) \
    X(nde_quantize_ops) \
    X(nde_pack_quantized_ops) \
    X(nde_quantized_matmul_ops) \
    X(nde_quantized_conv_ops) \
    X(nde_fft_ops) \
    X(nde_dft_ops) \
    X(nde_frequency_ops) \
    X(nde_take_ops) \
    X(nde_along_axis_ops) \
    X(nde_getitem_ops) \
    X(nde_sorting_ops) \
    X(nde_searching_ops) \
    X(nde_set_ops) \
    X(nde_matmul_ops) \
    X(nde_contraction_ops) \
    X(nde_diagonal_ops) \
    X(nde_vector_product_ops) \
    X(nde_direct_solver_ops) \
    X(nde_iterative_solver_ops) \
    X(nde_least_squares_ops) \
    X(nde_linalg_norm_ops) \
    X(nde_dynamic_shape_ops) \
    X(nde_dynamic_range_ops) \
    X(nde_like_ops) \
    X(nde_sum_like_ops) \
    X(nde_slope_ops) \
    X(nde_sparse_creation_ops) \
    X(nde_sparse_conversion_ops) \
    X(nde_sparse_row_ops) \
    X(nde_segment_ops)
/* clang-format on */

#define NDE_DECLARE_FAMILY(name) extern const nde_op *const name[];
NDE_FOR_FAMILIES(NDE_DECLARE_FAMILY)

#endif
