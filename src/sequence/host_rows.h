/* A matrix as compressed rows in host memory, from which the caller's buffers are filled. */
#ifndef NDE_SEQUENCE_HOST_ROWS_H
#define NDE_SEQUENCE_HOST_ROWS_H

#include "sequence/host_values.h"

typedef struct nde_host_rows {
    int64_t rows, cols;
    int64_t *starts, *indices;
    char *values;
    nde_dtype dtype;
} nde_host_rows;

/* `matrix` is dense or sparse. With `by_columns`, the rows are those of its transpose. Free them even on failure. */
bool nde_fetch_rows(const nde_host_call *call, nde_array *matrix, bool by_columns, nde_host_rows *rows);
void nde_free_rows(nde_host_rows *rows);

/* One form in which `count` rows from `first` are copied out to an item of the caller's. */
typedef struct nde_read_form {
    size_t item_size;
    bool (*check)(const nde_host_call *call, const nde_host_rows *rows, int64_t first, int64_t count, const void *item);
    void (*write)(const nde_host_rows *rows, int64_t first, int64_t count, void *item);
} nde_read_form;

/* The first two take an nde_host_buffer, and the last nde_sparse_buffers. */
extern const nde_read_form nde_dense_form, nde_one_hot_form, nde_compressed_form;

static inline bool nde_is_only_measured(const nde_host_buffer *buffer)
{
    return !buffer->data && buffer->capacity == 0;
}

#endif
