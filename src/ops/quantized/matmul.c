/* The matrix product of 8-bit levels. */
#include "ops/core/families.h"
#include "ops/nn/epilogue.h"
#include "ops/quantized/products.h"

#include <ndengine/ndengine.h>

static bool infer_matmul(nde_application *call)
{
    if (!nde_infer_level_dtype(call, 0))
        return false;
    const nde_array *x = call->inputs[NDE_Q_X];
    const nde_integers w = nde_shape_of_levels(call);
    bool suits = w.count >= 2 && x->ndim >= (w.count > 2 ? 2 : 1) &&
                 nde_extents_agree(x->shape[x->ndim - 1], w.items[w.count - 2]);
    nde_set_shape(call, x->shape, x->ndim);
    if (suits && w.count > 2) {
        call->ndim -= 2;
        suits = nde_widen_shape(call->shape, &call->ndim, w.items, w.count - 2);
        call->shape[call->ndim] = x->shape[x->ndim - 2];
        call->ndim += 2;
    }
    if (!suits)
        return nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s and %s cannot be multiplied", NDE_SHAPE_TEXT(x),
                          NDE_LIST_TEXT(w.items, w.count));
    call->shape[call->ndim - 1] = w.items[w.count - 1];
    if (w.count == 2)
        return nde_check_level_settings(call, w.items[1], NULL);
    nde_application columns = *call;
    columns.shape[call->ndim - 2] = 1;
    return nde_check_level_settings(call, w.items[w.count - 1], &columns);
}

/* x broadcast to the call's batch, and to those two extents. */
static nde_array *over_batch(const nde_application *call, nde_array *x, int64_t rows, int64_t cols)
{
    int64_t shape[NDE_MAX_NDIM];
    memcpy(shape, call->shape, (size_t)call->ndim * sizeof *shape);
    shape[call->ndim - 2] = rows;
    shape[call->ndim - 1] = cols;
    return nde_broadcast_to(call->scope, x, shape, call->ndim);
}

static nde_array *run_matmul(const nde_application *call)
{
    nde_scope *s = call->scope;
    const nde_level_matrices m = nde_matrices_of_weights(nde_shape_of_levels(call), 0);
    const bool is_batched = nde_shape_of_levels(call).count > 2;
    const int64_t groups = is_batched ? nde_extent_over(call->shape, call->ndim - 2, UINT64_MAX) : 1;
    if (!nde_suits_level_kernel(call) || (groups != m.count && nde_quantized_given(call)->n_packed_shape)) {
        nde_array *sums = nde_matmul(s, nde_centred_levels(call, NDE_Q_X, 0, NDE_INT32),
                                     nde_centred_levels(call, NDE_Q_W, 0, NDE_INT32));
        return nde_run_sequel(s, nde_reshape(s, nde_finish_sums(call, sums, 0), call->shape, call->ndim),
                              &(nde_sequel){.curve = nde_quantized_given(call)->curve});
    }
    const int64_t rows = is_batched ? call->shape[call->ndim - 2] : call->inputs[NDE_Q_X]->size / m.depth;
    nde_array *operands[NDE_MOST_LEVEL_INPUTS];
    for (int32_t i = 0; i < call->n_inputs; i++) {
        nde_array *x = operands[i] = call->inputs[i];
        if (i == NDE_Q_W && groups != m.count)
            operands[i] = over_batch(call, x, m.depth, m.cols);
        else if (is_batched && i == NDE_Q_X)
            operands[i] = over_batch(call, x, rows, m.depth);
        else if (is_batched && i != NDE_Q_W && x->size > 1)
            operands[i] = over_batch(call, x, 1, m.cols);
    }
    const nde_window_axis unit = {1, 1, 1, 1, 1, 0, 0};
    return nde_multiply_levels(call, operands, &(nde_level_product){.window = {{unit, unit, unit}}},
                               (const int64_t[]){groups, rows, m.cols, m.depth}, call->shape, 0);
}

static const nde_op matmul_op = {NDE_OPERATOR("quantized_matmul", 4, NDE_LEVEL_INPUTS,
                                              "An exact product of 8-bit levels, as int32, float32 or levels."),
                                 NDE_TAKES(nde_quantized_attributes, NDE_LEVEL_ATTRIBUTES), .n_optional = 5,
                                 .infer = infer_matmul, .run = run_matmul};

nde_array *nde_quantized_matmul(nde_scope *s, const nde_quantized_operands *operands,
                                const nde_quantized_attributes *attributes)
{
    return nde_apply_to_levels(s, &matmul_op, operands, attributes);
}

const nde_op *const nde_quantized_matmul_ops[] = {&matmul_op, NULL};
