#include "backend/primitives/matmul.h"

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

int64_t nde_matrix_leading_stride(int64_t rows, int64_t cols, int64_t row_stride, int64_t col_stride, bool *by_columns)
{
    *by_columns = false;
    if ((cols == 1 || col_stride == 1) && (rows == 1 || row_stride >= cols))
        return rows == 1 ? cols : row_stride;
    *by_columns = true;
    if ((rows == 1 || row_stride == 1) && (cols == 1 || col_stride >= rows))
        return cols == 1 ? rows : col_stride;
    return 0;
}
