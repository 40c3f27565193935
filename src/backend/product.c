#include "backend/product.h"

int64_t nde_product_leading_stride(const nde_product *product, int view, bool *by_columns)
{
    const nde_axis *rows = view == NDE_LEFT ? &product->m : &product->k;
    const nde_axis *cols = view == NDE_LEFT ? &product->k : &product->n;
    return nde_matrix_leading_stride(rows->extent, cols->extent, rows->strides[view], cols->strides[view], by_columns);
}

void nde_product_of_call(nde_product *product, const nde_call *call)
{
    int32_t n_batch = call->ndim - 3;
    nde_axis_of_call(&product->m, call, n_batch);
    nde_axis_of_call(&product->n, call, n_batch + 1);
    nde_axis_of_call(&product->k, call, n_batch + 2);
    nde_layout_of_call(&product->batch, call, (UINT64_C(1) << n_batch) - 1);
    nde_layout_merge(&product->batch);
    if (product->batch.ndim == 0)
        return;

    nde_axis rows = product->m, inner = product->batch.axes[product->batch.ndim - 1];
    if (inner.strides[NDE_RIGHT] != 0)
        return;
    if (rows.extent == 1)
        product->m = inner;
    else if (inner.strides[NDE_LEFT] == rows.strides[NDE_LEFT] * rows.extent)
        product->m.extent *= inner.extent;
    else
        return;
    bool by_columns;
    if (nde_product_leading_stride(product, NDE_LEFT, &by_columns))
        product->batch.ndim--;
    else
        product->m = rows;
}
