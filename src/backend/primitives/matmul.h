/* A matmul call, as a batch of matrix products. */
#ifndef NDE_BACKEND_PRIMITIVES_MATMUL_H
#define NDE_BACKEND_PRIMITIVES_MATMUL_H

#include "backend/layout.h"
#include "backend/primitive.h"

enum { NDE_LEFT = 1, NDE_RIGHT = 2 };

typedef struct nde_product {
    nde_axis m, n, k;
    nde_layout batch;
} nde_product;

/* A batch that shares its right matrix becomes more rows, where the left's strides allow. */
void nde_product_of_call(nde_product *product, const nde_call *call);

/* nde_matrix_leading_stride, for NDE_LEFT or NDE_RIGHT. */
int64_t nde_product_leading_stride(const nde_product *product, int view, bool *by_columns);

/* The last three axes are m, n and k. All have one dtype: a float, or an integer of at least 32 bits.
 * A float matrix passes nde_matrix_leading_stride. `out` is row-major. */
extern const nde_primitive nde_matmul_primitive;
nde_kernel nde_cpu_matmul, nde_cuda_matmul;

/* How BLAS can take a matrix: its leading stride, and whether it is stored by columns. 0 if it cannot. */
int64_t nde_matrix_leading_stride(int64_t rows, int64_t cols, int64_t row_stride, int64_t col_stride, bool *by_columns);

#endif
