/* The gradients of the operators that make sparse arrays, and of those on segments. */
#include "ops/sparse/sparse.h"
#include "autograd/rules/rule.h"
#include "ops/core/promote.h"
#include "ops/index/gather_scatter.h"
#include "ops/sparse/segments.h"

#include <math.h>
#include <ndengine/ndengine.h>

static nde_array *for_each_step(nde_scope *s, const nde_pullback *b, nde_array *of_segments)
{
    return nde_take(s, of_segments, nde_segment_ids(s, b->x, b->other), 0);
}

static nde_array *sum_gradient(nde_scope *s, const nde_pullback *b)
{
    return for_each_step(s, b, b->upstream);
}

static nde_array *max_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *is_largest = nde_is_extreme(s, b->x, for_each_step(s, b, b->y));
    nde_array *share =
        nde_divide(s, b->upstream, nde_segment_sum(s, is_largest, b->other, nde_without_halves(b->y->dtype)));
    return nde_where(s, is_largest, for_each_step(s, b, share), nde_int(s, 0));
}

static nde_array *pad_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_getitem(s, b->upstream, &(nde_index)NDE_BY(nde_segment_mask(s, b->upstream, b->other)), 1);
}

static nde_array *values_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *const *inputs = b->call->inputs;
    nde_array *starts = nde_in_dtype(s, inputs[0], NDE_INT64);
    nde_array *major =
        nde_searchsorted(s, nde_slice(s, starts, 0, 1, NDE_NONE, 1), nde_positions_like(s, inputs[1]), true);
    nde_index items[2];
    items[b->call->axis] = (nde_index)NDE_BY(major);
    items[1 - b->call->axis] = (nde_index)NDE_BY(inputs[1]);
    return nde_getitem(s, b->upstream, items, 2);
}

static nde_array *from_rows_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_take(s, b->upstream, b->other, 0);
}

static nde_array *rows_of_take_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 2 ? nde_take(s, b->upstream, b->call->inputs[1], 0) : NULL;
}

static nde_array *rows_of_product_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_matmul(s, b->other, b->input == 1 ? b->upstream : nde_matrix_transpose(s, b->upstream));
}

const nde_gradient_rule nde_sparse_gradients[] = {
    {"segment_sum", sum_gradient, NDE_FLOW_LINEAR},
    {"segment_max", max_gradient, NDE_FLOW_SELECTIVE},
    {"segment_pad", pad_gradient, NDE_FLOW_LINEAR},
    {"to_dense", nde_same_gradient, NDE_FLOW_UNKNOWN},
    {"to_sparse", nde_same_gradient, NDE_FLOW_UNKNOWN},
    {"sparse_reshape", nde_reshape_gradient, NDE_FLOW_UNKNOWN},
    {"from_csr", values_gradient, NDE_FLOW_UNKNOWN},
    {"from_csc", values_gradient, NDE_FLOW_UNKNOWN},
    {"from_rows", from_rows_gradient, NDE_FLOW_UNKNOWN},
    {"rows_of_take", rows_of_take_gradient, NDE_FLOW_UNKNOWN},
    {"rows_of_product", rows_of_product_gradient, NDE_FLOW_UNKNOWN},
    {"add_rows", nde_same_gradient, NDE_FLOW_UNKNOWN},
    {0},
};
