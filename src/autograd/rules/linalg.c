/* The gradients of matrix products. */
#include "autograd/rules/rule.h"
#include "ops/core/promote.h"
#include "ops/core/symbol.h"
#include "ops/linalg/contraction.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

/* Summing over the other input's free axes leaves this one's, and then the other's summed axes in their own order. */
static nde_array *tensordot_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_side own = nde_side_of(b->call, b->input), other = nde_side_of(b->call, 1 - b->input);
    int64_t in_upstream[NDE_MAX_NDIM], order[NDE_MAX_NDIM];
    for (int32_t i = 0; i < other.n_free; i++)
        in_upstream[i] = (b->input == 0 ? own.n_free : 0) + i;
    for (int32_t i = 0; i < own.n_free; i++)
        order[own.free[i]] = i;
    for (int32_t i = 0; i < own.n_summed; i++)
        order[own.summed[i]] =
            own.n_free + __builtin_popcountll(other.summed_mask & ((UINT64_C(1) << other.summed[i]) - 1));
    return nde_permute_dims(
        s, nde_tensordot(s, b->upstream, b->other, in_upstream, other.n_free, other.free, other.n_free), order,
        b->x->ndim);
}

static nde_array *vecdot_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_axis_attributes *given = b->call->attributes;
    nde_array *lines =
        nde_multiply(s, nde_expand_dims(s, b->upstream, NDE_AXES(-1)), nde_vecdot_lines(b->call, b->other));
    return nde_moveaxis(s, nde_sum_like(s, lines, nde_vecdot_lines(b->call, b->x)), NDE_AXES(-1), &given->axis, 1);
}

static nde_array *cross_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_axis_attributes *given = b->call->attributes;
    nde_array *upstream = nde_vecdot_lines(b->call, b->upstream), *other = nde_vecdot_lines(b->call, b->other);
    nde_array *lines = b->input == 0 ? nde_cross(s, other, upstream, -1) : nde_cross(s, upstream, other, -1);
    return nde_moveaxis(s, nde_sum_like(s, lines, nde_vecdot_lines(b->call, b->x)), NDE_AXES(-1), &given->axis, 1);
}

static bool is_transposed_matrix(const nde_array *x)
{
    const nde_node *node = nde_node_of(x);
    if (x->ndim == 2 && x->storage)
        return x->strides[0] == 1 && x->strides[1] > 1;
    return x->ndim == 2 && node && node->op && strcmp(node->op->name, "matrix_transpose") == 0;
}

static nde_array *matmul_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *left = b->call->inputs[0], *right = b->call->inputs[1], *upstream = b->upstream;
    const bool left_is_vector = left->ndim == 1, right_is_vector = right->ndim == 1;
    if (b->input == 1 && nde_is_sparse(left)) {
        nde_array *rows =
            nde_rows_of_product(s, left, right_is_vector ? nde_expand_dims(s, upstream, NDE_AXES(-1)) : upstream);
        return right_is_vector ? nde_squeeze(s, nde_to_dense(s, rows), NDE_AXES(-1)) : rows;
    }
    if (b->input == 0 && right_is_vector && nde_is_sparse(right))
        return nde_multiply(s, nde_expand_dims(s, upstream, NDE_AXES(-1)), nde_to_dense(s, right));
    /* Only the other input's elements matter. */
    if (b->input == 0)
        left = b->x;
    else
        right = b->x;
    /* One product over the whole batch, rather than one for each matrix and then a sum. */
    if (b->input == 1 && !left_is_vector && (is_transposed_matrix(right) || (left->ndim > 2 && right->ndim <= 2))) {
        int64_t batch[NDE_MAX_NDIM];
        int32_t count = nde_list_axes(batch, UINT64_MAX, left->ndim - 1);
        /* In x @ w.T, this lays the gradient of w out like w, which makes it cheaper to apply. */
        if (is_transposed_matrix(right))
            return nde_matrix_transpose(s, nde_tensordot(s, upstream, left, batch, count, batch, count));
        return nde_tensordot(s, left, upstream, batch, count, batch, count);
    }
    if (right_is_vector) {
        right = nde_expand_dims(s, right, NDE_AXES(-1));
        upstream = nde_expand_dims(s, upstream, NDE_AXES(-1));
    }
    if (left_is_vector) {
        left = nde_expand_dims(s, left, NDE_AXES(0));
        upstream = nde_expand_dims(s, upstream, NDE_AXES(-2));
    }
    if (b->input == 0)
        return nde_matmul(s, upstream, nde_matrix_transpose(s, right));
    nde_array *gradient = nde_matmul(s, nde_matrix_transpose(s, left), upstream);
    return right_is_vector ? nde_squeeze(s, gradient, NDE_AXES(-1)) : gradient;
}

const nde_gradient_rule nde_linalg_gradients[] = {
    {"tensordot", tensordot_gradient, NDE_FLOW_TENSORDOT},
    {"vecdot", vecdot_gradient, NDE_FLOW_VECDOT},
    {"matmul", matmul_gradient, NDE_FLOW_MATMUL},
    {"cross", cross_gradient, NDE_FLOW_UNKNOWN},
    {"diagonal", nde_movement_gradient, NDE_FLOW_SELECTIVE},
    {0},
};
