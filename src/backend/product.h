/* A matmul call, as a batch of matrix products. */
#ifndef NDE_BACKEND_PRODUCT_H
#define NDE_BACKEND_PRODUCT_H

#include "backend/layout.h"

enum { NDE_LEFT = 1, NDE_RIGHT = 2 };

typedef struct nde_product {
    nde_axis m, n, k;
    nde_layout batch;
} nde_product;

/* A batch that shares its right matrix becomes more rows, where the left's strides allow. */
void nde_product_of_call(nde_product *product, const nde_call *call);

/* nde_matrix_leading_stride, for NDE_LEFT or NDE_RIGHT. */
int64_t nde_product_leading_stride(const nde_product *product, int view, bool *by_columns);

#endif
