#include "sequence/host_rows.h"

#include "base/integers.h"

#include <inttypes.h>
#include <ndengine/sparse.h>

static void *fetch(const nde_host_call *call, nde_array *vector)
{
    void *copy = vector ? nde_host_allocate(call, vector->size, (size_t)nde_dtype_size(vector->dtype)) : NULL;
    if (copy)
        nde_read(call->scope, vector, copy, vector->size, vector->dtype);
    return copy;
}

bool nde_fetch_rows(const nde_host_call *call, nde_array *matrix, bool by_columns, nde_host_rows *rows)
{
    *rows = (nde_host_rows){0};
    nde_array *starts, *indices, *values;
    if ((by_columns ? nde_to_csc : nde_to_csr)(call->scope, matrix, &starts, &indices, &values) != NDE_OK)
        return false;
    rows->rows = matrix->shape[by_columns];
    rows->cols = matrix->shape[!by_columns];
    rows->dtype = matrix->dtype;
    rows->starts = fetch(call, starts);
    rows->indices = fetch(call, indices);
    rows->values = fetch(call, values);
    return nde_scope_is_ok(call->scope);
}

void nde_free_rows(nde_host_rows *rows)
{
    nde_free(rows->starts);
    nde_free(rows->indices);
    nde_free(rows->values);
}

/* ---- The caller's buffers ---- */

static bool check_room(const nde_host_call *call, const char *what, const nde_host_buffer *buffer, int64_t count)
{
    if (!buffer->data)
        return nde_host_refuse(call, NDE_ERROR_ARGUMENT, "NULL for the %s, with a capacity of %" PRId64, what,
                               buffer->capacity);
    return buffer->capacity >= count ||
           nde_host_refuse(call, NDE_ERROR_SHAPE, "there are %" PRId64 " %s, but room for %" PRId64, count, what,
                           buffer->capacity);
}

static bool check_elements(const nde_host_call *call, const char *what, const nde_host_buffer *buffer, int64_t count,
                           nde_dtype dtype)
{
    if (nde_is_only_measured(buffer))
        return true;
    if (!nde_check_dtype(call->scope, call->name, buffer->dtype))
        return false;
    if (buffer->dtype != dtype)
        return nde_host_refuse(call, NDE_ERROR_DTYPE, "the buffer is %s but the %s are %s",
                               nde_dtype_name(buffer->dtype), what, nde_dtype_name(dtype));
    return check_room(call, what, buffer, count);
}

static bool check_indices(const nde_host_call *call, const char *what, const nde_host_buffer *buffer, int64_t count,
                          int64_t largest)
{
    if (buffer->data && buffer->dtype == NDE_INT32 && largest > INT32_MAX)
        return nde_host_refuse(call, NDE_ERROR_DTYPE, "the %s reach %" PRId64 ", which int32 cannot hold", what,
                               largest);
    return check_elements(call, what, buffer, count, buffer->dtype == NDE_INT32 ? NDE_INT32 : NDE_INT64);
}

/* Sets the count, and says whether there is anything to fill. */
static bool measure(nde_host_buffer *buffer, int64_t count, nde_dtype dtype)
{
    buffer->count = count;
    if (nde_is_only_measured(buffer))
        buffer->dtype = dtype;
    return buffer->data && count > 0;
}

static void store_index(const nde_host_buffer *buffer, int64_t position, int64_t index)
{
    int32_t narrow = (int32_t)index;
    if (buffer->dtype == NDE_INT32)
        memcpy((char *)buffer->data + position * (int64_t)sizeof narrow, &narrow, sizeof narrow);
    else
        memcpy((char *)buffer->data + position * (int64_t)sizeof index, &index, sizeof index);
}

static int64_t largest_index(const nde_host_rows *rows, int64_t first, int64_t count)
{
    int64_t largest = 0;
    for (int64_t entry = rows->starts[first]; entry < rows->starts[first + count]; entry++)
        largest = nde_larger(largest, rows->indices[entry]);
    return largest;
}

/* ---- Dense. Rows without starts are only measured here. ---- */

static bool check_dense(const nde_host_call *call, const nde_host_rows *rows, int64_t first, int64_t count,
                        const void *item)
{
    (void)first;
    return check_elements(call, "elements", item, count * rows->cols, rows->dtype);
}

static void write_dense(const nde_host_rows *rows, int64_t first, int64_t count, void *item)
{
    nde_host_buffer *out = item;
    if (!measure(out, count * rows->cols, rows->dtype) || !rows->starts)
        return;
    int64_t size = nde_dtype_size(rows->dtype);
    memset(out->data, 0, (size_t)(out->count * size));
    for (int64_t row = 0; row < count; row++)
        for (int64_t entry = rows->starts[first + row]; entry < rows->starts[first + row + 1]; entry++)
            memcpy((char *)out->data + (row * rows->cols + rows->indices[entry]) * size, rows->values + entry * size,
                   (size_t)size);
}

const nde_read_form nde_dense_form = {sizeof(nde_host_buffer), check_dense, write_dense};

/* ---- One-hot ---- */

enum { NOT_ONE_HOT = -2 };

static int64_t hot_index(const nde_host_rows *rows, int64_t row)
{
    int64_t size = nde_dtype_size(rows->dtype), index = NDE_SKIP;
    for (int64_t entry = rows->starts[row]; entry < rows->starts[row + 1]; entry++) {
        nde_scalar element = {0};
        memcpy(&element, rows->values + entry * size, (size_t)size);
        double value = nde_cast_scalar(element, rows->dtype, NDE_FLOAT64).float64;
        if (value == 0)
            continue;
        if (value != 1 || index != NDE_SKIP)
            return NOT_ONE_HOT;
        index = rows->indices[entry];
    }
    return index;
}

static bool check_one_hot(const nde_host_call *call, const nde_host_rows *rows, int64_t first, int64_t count,
                          const void *item)
{
    int64_t largest = 0;
    for (int64_t row = 0; row < count; row++) {
        int64_t index = hot_index(rows, first + row);
        if (index == NOT_ONE_HOT)
            return nde_host_refuse(call, NDE_ERROR_ARGUMENT, "line %" PRId64 " is not one-hot", row);
        largest = nde_larger(largest, index);
    }
    return check_indices(call, "indices", item, count, largest);
}

static void write_one_hot(const nde_host_rows *rows, int64_t first, int64_t count, void *item)
{
    if (measure(item, count, NDE_INT64))
        for (int64_t row = 0; row < count; row++)
            store_index(item, row, hot_index(rows, first + row));
}

const nde_read_form nde_one_hot_form = {sizeof(nde_host_buffer), check_one_hot, write_one_hot};

/* ---- CSR and CSC ---- */

static bool check_compressed(const nde_host_call *call, const nde_host_rows *rows, int64_t first, int64_t count,
                             const void *item)
{
    const nde_sparse_buffers *out = item;
    int64_t entries = rows->starts[first + count] - rows->starts[first];
    return check_indices(call, "starts", &out->starts, count + 1, entries) &&
           check_indices(call, "indices", &out->indices, entries, largest_index(rows, first, count)) &&
           check_elements(call, "values", &out->values, entries, rows->dtype);
}

static void write_compressed(const nde_host_rows *rows, int64_t first, int64_t count, void *item)
{
    nde_sparse_buffers *out = item;
    int64_t base = rows->starts[first], entries = rows->starts[first + count] - base;
    int64_t size = nde_dtype_size(rows->dtype);
    if (measure(&out->starts, count + 1, NDE_INT64))
        for (int64_t row = 0; row <= count; row++)
            store_index(&out->starts, row, rows->starts[first + row] - base);
    if (measure(&out->indices, entries, NDE_INT64))
        for (int64_t entry = 0; entry < entries; entry++)
            store_index(&out->indices, entry, rows->indices[base + entry]);
    if (measure(&out->values, entries, rows->dtype))
        memcpy(out->values.data, rows->values + base * size, (size_t)(entries * size));
}

const nde_read_form nde_compressed_form = {sizeof(nde_sparse_buffers), check_compressed, write_compressed};
