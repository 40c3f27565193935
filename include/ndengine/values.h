/* Batches and sequences to and from the caller's memory: dense, one-hot or sparse.
 *
 *     float first[] = {1, 2, 3, 4}, second[] = {5, 6};
 *     nde_host_data data[] = {{first, 4, NDE_FLOAT32}, {second, 2, NDE_FLOAT32}};
 *     nde_value_spec spec = NDE_VALUE_SPEC(NDE_FLOAT32, NDE_SHAPE(2));
 *     nde_sequences *batch = nde_sequences_from_dense(s, &spec, data, NULL, 2);   (lengths 2 and 1)
 *
 * Buffers are row-major, are checked in full at the call, and are free again on return. Elements have the value's
 * dtype, and indices are int32 or int64; anything else is NDE_ERROR_DTYPE. A count that is not a whole number of
 * samples is NDE_ERROR_SHAPE, and an index out of range NDE_ERROR_INDEX.
 */
#ifndef NDENGINE_VALUES_H
#define NDENGINE_VALUES_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What to make. Start from NDE_VALUE_SPEC. */
typedef struct nde_value_spec {
    size_t size;
    nde_dtype dtype;
    const int64_t *shape; /* of one sample */
    int32_t ndim;
    nde_device_type device; /* 0: the scope's device */
    int32_t device_id;
    bool read_only;
} nde_value_spec;

/* Takes a dtype and a shape. In C++, where NDE_SHAPE ends with its statement, give it an array and a count. */
/* clang-format off */
#define NDE_VALUE_SPEC(dtype, ...) {sizeof(nde_value_spec), dtype, __VA_ARGS__, 0, 0, false}
/* clang-format on */

typedef struct nde_host_data {
    const void *data;
    int64_t count; /* of elements */
    nde_dtype dtype;
} nde_host_data;

/* CSR or CSC. `starts` climbs from 0 to the number of values (else NDE_ERROR_ARGUMENT), and has one item more than
 * there are rows (CSR) or columns (CSC). Indices need be neither ordered nor distinct. */
typedef struct nde_host_sparse {
    nde_host_data starts, indices, values;
} nde_host_sparse;

/* ---- Batches of samples: arrays of shape [samples, ...] ---- */

/* From the `count` elements that begin at element `start`. */
nde_array *nde_batch_from_dense(nde_scope *s, const nde_value_spec *spec, const nde_host_data *data, int64_t start,
                                int64_t count);

/* Sparse. Each index, or NDE_SKIP, is a position on the sample's last axis: a sample of shape (2, 3, 5) takes six. */
nde_array *nde_batch_from_one_hot(nde_scope *s, const nde_value_spec *spec, const nde_host_data *indices);

/* ---- Sparse matrices. The spec's shape is the whole matrix's. ---- */

nde_array *nde_csr_from_host(nde_scope *s, const nde_value_spec *spec, const nde_host_sparse *matrix);
nde_array *nde_csc_from_host(nde_scope *s, const nde_value_spec *spec, const nde_host_sparse *matrix);

/* ---- Batches of `count` sequences, of which any may be empty. One sequence is a batch of one. ----
 *
 * `starts` has each one's start flag, or is NULL: all true. */

nde_sequences *nde_sequences_from_dense(nde_scope *s, const nde_value_spec *spec, const nde_host_data *sequences,
                                        const bool *starts, int64_t count);
nde_sequences *nde_sequences_from_one_hot(nde_scope *s, const nde_value_spec *spec, const nde_host_data *sequences,
                                          const bool *starts, int64_t count);

/* One column is one step, and a row index is a row-major position in the sample. */
nde_sequences *nde_sequences_from_csc(nde_scope *s, const nde_value_spec *spec, const nde_host_sparse *sequences,
                                      const bool *starts, int64_t count);

/* ---- For a graph ---- */

/* From elements for a dense input, or one-hot indices for a sparse one. The input gives the dtype and, after its
 * first axis, the sample's shape. So only the device and the read-only flag of `spec` count, and it may be NULL. */
nde_sequences *nde_sequences_for_input(nde_scope *s, nde_graph *graph, const char *name, const nde_value_spec *spec,
                                       const nde_host_data *sequences, const bool *starts, int64_t count);

/* Arguments for nde_graph_run: pairs the parts of `batch` with those inputs of nde_sequences_input(name) that the
 * graph uses. Returns how many pairs it stored, at most NDE_SEQUENCE_INPUTS; none is NDE_ERROR_NOT_FOUND. */
enum { NDE_SEQUENCE_INPUTS = 3 };
int32_t nde_sequences_bind(nde_scope *s, nde_graph *graph, const char *name, nde_sequences *batch, nde_array **inputs,
                           nde_array **values);

/* ---- Copying out. These take dense and sparse values alike, and wait for them. ----
 *
 * A buffer with no data and no capacity is only measured: it gets its `count` and a `dtype` that will serve. So call
 * once with zeroed buffers, allocate, and call again. Too small a capacity is NDE_ERROR_SHAPE, and another dtype, or
 * int32 for an index that needs more, NDE_ERROR_DTYPE. After those, no buffer has changed. */

typedef struct nde_host_buffer {
    void *data;
    int64_t capacity; /* in elements */
    nde_dtype dtype;
    int64_t count; /* set by the call */
} nde_host_buffer;

/* values.count is the number of entries, and starts.count - 1 that of rows, columns or steps. */
typedef struct nde_sparse_buffers {
    nde_host_buffer starts, indices, values;
} nde_sparse_buffers;

/* An index for each line along the last axis, or NDE_SKIP for a line of zeros. A line that holds anything but a
 * single 1 is NDE_ERROR_ARGUMENT. */
nde_status nde_read_one_hot(nde_scope *s, nde_array *x, nde_host_buffer *indices);

nde_status nde_read_csr(nde_scope *s, nde_array *matrix, nde_sparse_buffers *out);
nde_status nde_read_csc(nde_scope *s, nde_array *matrix, nde_sparse_buffers *out);

/* One item of `out` a sequence, in the forms above. `count` must be the batch's. */
nde_status nde_sequences_read_dense(nde_scope *s, nde_sequences *batch, nde_host_buffer *out, int64_t count);
nde_status nde_sequences_read_one_hot(nde_scope *s, nde_sequences *batch, nde_host_buffer *out, int64_t count);
nde_status nde_sequences_read_csc(nde_scope *s, nde_sequences *batch, nde_sparse_buffers *out, int64_t count);

#ifdef __cplusplus
}
#endif

#endif
