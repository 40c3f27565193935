/* Sparse arrays: handles like any other, which store only some of their elements.
 *
 * Beside the calls here, they take:
 *
 *     nde_matrix_transpose, nde_permute_dims    of a matrix; a view
 *     nde_slice, nde_take, nde_getitem          of rows, on the first axis alone; these wait for the structure
 *     nde_sum                                   over any axes; the result is dense
 *     nde_multiply                              by a sparse array of that shape, or a dense one or scalar that
 *                                               broadcasts to it; absent elements stay 0, even beside NaN
 *     nde_matmul                                on either side of a dense array; the one on the right has at most two
 *                                               axes, and the result is dense
 *     nde_copy, nde_astype, nde_to_device, nde_alias, nde_as_read_only, nde_zeros_like, nde_start, nde_wait
 *
 * Anything else is NDE_ERROR_UNSUPPORTED, never a silent dense copy. Entries at one position add up in the
 * array's own dtype, so integers wrap and bools give their `or`, as in the dense form.
 */
#ifndef NDENGINE_SPARSE_H
#define NDENGINE_SPARSE_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* 1 or 0, also for a symbol; -1 for NULL. */
int32_t nde_is_sparse(const nde_array *a);

typedef int32_t nde_sparse_layout;
enum {
    NDE_DENSE = 0,
    NDE_CSR = 1,       /* entries row by row */
    NDE_CSC = 2,       /* entries column by column */
    NDE_ROW_SPARSE = 3 /* whole slices along the first axis, as in an embedding's gradient */
};

/* -1 for NULL and for a symbol. */
nde_sparse_layout nde_layout_of(const nde_array *a);

/* ---- Making them. The arguments are copied. ----
 *
 * Indices have any integer dtype, and need be neither ordered nor distinct. Counts that do not match are
 * NDE_ERROR_SHAPE at the call. The rest of the structure is data: an index out of range (NDE_ERROR_INDEX), or starts
 * that do not climb from 0 to the number of values (NDE_ERROR_ARGUMENT), mark the result. nde_wait asks at once. */

nde_array *nde_from_csr(nde_scope *s, nde_array *row_starts, nde_array *col_indices, nde_array *values, int64_t rows,
                        int64_t cols);
nde_array *nde_from_csc(nde_scope *s, nde_array *col_starts, nde_array *row_indices, nde_array *values, int64_t rows,
                        int64_t cols);

/* Of shape (rows, ...), from k row numbers and values of shape (k, ...). */
nde_array *nde_from_rows(nde_scope *s, nde_array *row_indices, nde_array *values, int64_t rows);

/* indices[...] -> sparse [..., depth]. An index of NDE_SKIP gives a row of zeros, and any other outside
 * 0 to depth - 1 marks the result with NDE_ERROR_INDEX. */
#define NDE_SKIP (-1)
nde_array *nde_one_hot(nde_scope *s, nde_array *indices, int64_t depth, nde_dtype dtype);

/* The elements that are not zero, of an array with at least one axis. Waits for x.
 * Accepts a sparse array too. Here and below, a zero that one stores stays an entry. */
nde_array *nde_to_sparse(nde_scope *s, nde_array *x);

/* The same elements in another shape without -1, still sparse. */
nde_array *nde_sparse_reshape(nde_scope *s, nde_array *x, const int64_t *shape, int32_t ndim);

/* ---- Taking them apart ---- */

/* Always a new array. Accepts a dense array too. */
nde_array *nde_to_dense(nde_scope *s, nde_array *x);

/* New arrays for a sparse or dense matrix, which is waited for. Both index arrays are int64, and the indices of
 * each row or column ascend without repeating. */
nde_status nde_to_csr(nde_scope *s, nde_array *x, nde_array **row_starts, nde_array **col_indices, nde_array **values);
nde_status nde_to_csc(nde_scope *s, nde_array *x, nde_array **col_starts, nde_array **row_indices, nde_array **values);

/* The same for the slices along the first axis that have any entry. */
nde_status nde_to_rows(nde_scope *s, nde_array *x, nde_array **row_indices, nde_array **values);

/* A view of the stored values, in the order that they were given. Writing to it changes x, and is the only way to.
 * It is read-only if x is. */
nde_array *nde_sparse_values(nde_scope *s, nde_array *x);

/* dst += x, for a dense dst and an x of its shape. A sparse x costs time for its entries alone, so this is how
 * an embedding's gradient is applied. */
nde_status nde_accumulate(nde_scope *s, nde_array *dst, nde_array *x);

#ifdef __cplusplus
}
#endif

#endif
