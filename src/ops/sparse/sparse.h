/* Sparse arrays, and what the dense operators do with them. */
#ifndef NDE_OPS_SPARSE_SPARSE_H
#define NDE_OPS_SPARSE_SPARSE_H

#include "ops/core/shapes.h"

#include <ndengine/sparse.h>

/* The parts are contiguous. No caller can write to the last two, which are valid unless they have failed.
 * A row-sparse array has no starts, an index for each row that it stores, and values of shape (k, ...). */
enum { NDE_VALUES, NDE_INDICES, NDE_STARTS, NDE_MOST_PARTS };

static inline int nde_count_parts(nde_sparse_layout layout)
{
    return layout == NDE_ROW_SPARSE ? NDE_STARTS : NDE_MOST_PARTS;
}

typedef struct nde_sparse {
    nde_object object;
    nde_sparse_layout layout;
    int32_t split; /* the axes before this one count the rows, and the others the columns */
    /* The starts may end before the entries do, so that their number need not be waited for. */
    bool has_spares;
} nde_sparse;

/* NULL for anything but a sparse array. */
static inline const nde_sparse *nde_sparse_of(const nde_array *a)
{
    return nde_is_object(a, NDE_SPARSE_ARRAY) ? (const nde_sparse *)a->object : NULL;
}

static inline nde_array *nde_part(const nde_array *sparse, int part)
{
    return sparse->object->parts[part];
}

/* With the layout, split and spares of `form`. The call gives the shape, and the values the dtype. Passes NULL on. */
nde_array *nde_sparse_new(const nde_application *call, const nde_sparse *form, nde_array *const *parts);

/* x's structure with other values. */
nde_array *nde_sparse_with_values(const nde_application *call, const nde_array *x, nde_array *values);

/* The narrowest that the back ends take for so many columns. */
static inline nde_dtype nde_index_dtype(int64_t cols)
{
    return cols <= INT32_MAX ? NDE_INT32 : NDE_INT64;
}

/* For each of `total` items, how many of the ascending `ends` are at or before it. */
nde_array *nde_segment_numbers(nde_scope *s, nde_array *ends, int64_t total);

/* ---- Any layout as a list of entries, in vectors of one length ---- */

typedef struct nde_entries {
    const nde_array *of;
    nde_array *rows, *cols; /* int64, on either side of the split */
    nde_array *values;
    nde_array *is_live; /* NULL if all are; a spare entry has a valid position, and the value 0 */
} nde_entries;

nde_entries nde_entries_of(nde_scope *s, nde_array *x);

/* Each entry's row-major position among the axes in the mask. */
nde_array *nde_entry_positions(nde_scope *s, const nde_entries *entries, uint64_t axes);

/* Entries at one position add up in x's own dtype, where they may wrap. This is x itself if casting them to `dtype`
 * first gives the same. Otherwise it has each position's sum in its first entry, and zeros in the others. It does not
 * wait, and passes on NULL and dense arrays. */
nde_array *nde_merged_for(const nde_application *call, nde_array *x, nde_dtype dtype);

/* The element of a dense array, which broadcasts to the sparse one, at each entry. */
nde_array *nde_sample_at(nde_scope *s, const nde_entries *entries, nde_array *dense);

/* A dense array of the call's shape and dtype, with the sums of the values at row-major positions. */
nde_array *nde_sum_at(const nde_application *call, nde_array *positions, nde_array *values);

/* CSR in the call's shape, of values at row-major positions whose rows ascend; within a row they need not.
 * Spares have the shape's size as theirs. */
nde_array *nde_csr_of_ascending(const nde_application *call, int32_t split, bool has_spares, nde_array *positions,
                                nde_array *values);

/* CSR in the call's shape, of the entries moved to those row-major positions. The move may leave gaps between slices
 * of the first axis, but keeps the elements in their order. */
nde_array *nde_csr_at(const nde_application *call, int32_t split, const nde_entries *entries, nde_array *positions);

/* x itself if it is CSR with that split. */
nde_array *nde_as_csr(const nde_application *call, nde_array *x, int32_t split);

/* The distinct row-major positions of x's entries, ascending, and the sum at each. Waits. */
nde_array *nde_distinct_entries(nde_scope *s, nde_array *x, nde_array **sums);

/* ---- Gradients of a parameter, and their sum ---- */

nde_array *nde_rows_of_take(nde_scope *s, nde_array *like, nde_array *indices, nde_array *upstream);
nde_array *nde_rows_of_product(nde_scope *s, nde_array *left, nde_array *upstream);
nde_array *nde_add_rows(nde_scope *s, nde_array *const *terms, int32_t count);

/* ---- Rules for the dense operators ---- */

nde_sparse_rules nde_sparse_rule_of;

bool nde_stays_sparse(nde_application *call);

extern const nde_sparse_rule nde_sparse_copy, nde_sparse_cast, nde_sparse_view, nde_sparse_as_dense,
    nde_sparse_transpose, nde_sparse_slice, nde_sparse_take, nde_sparse_getitem, nde_sparse_sum, nde_sparse_multiply,
    nde_sparse_matmul;

#endif
