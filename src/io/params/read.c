#include "io/params/params.h"

#include "backend/dtype.h"
#include "base/alloc.h"
#include "base/integers.h"
#include "io/stream/file_limits.h"

#include <inttypes.h>
#include <string.h>

enum { WINDOW_BYTES = 4096, LEAST_RECORD_BYTES = 4, MOST_INDEX_ARRAYS = 2 };

/* Reads the small fields through a window, and steps over the elements. */
typedef struct cursor {
    const nde_input_file *file;
    int64_t position, window_start, window_end;
    const char *part; /* for the message, should the file end here */
    nde_file_fault *fault;
    char window[WINDOW_BYTES];
} cursor;

static bool has_room(cursor *c, uint64_t count, int64_t item_bytes)
{
    return count <= (uint64_t)((c->file->bytes - c->position) / item_bytes) ||
           nde_file_fail_cut(c->fault, c->file->bytes, c->part);
}

static bool take(cursor *c, void *out, int64_t size)
{
    if (!has_room(c, (uint64_t)size, 1))
        return false;
    int64_t start = c->position;
    c->position += size;
    if (size > WINDOW_BYTES)
        return nde_input_file_read(c->file, start, out, size, c->fault);
    if (c->position > c->window_end) {
        c->window_start = start;
        c->window_end = nde_lesser(start + WINDOW_BYTES, c->file->bytes);
        if (!nde_input_file_read(c->file, start, c->window, c->window_end - start, c->fault))
            return false;
    }
    memcpy(out, c->window + (start - c->window_start), (size_t)size);
    return true;
}

#define TAKE(c, field) take(c, &(field), sizeof(field))

static bool take_v0_shape(cursor *c, uint32_t rank, nde_stored_array *array)
{
    if (rank > NDE_MAX_NDIM)
        return nde_file_fail(c->fault, NDE_ERROR_FORMAT, "wrong magic 0x%08" PRIx32 ", or a rank over %d", rank,
                             NDE_MAX_NDIM);
    array->ndim = (int32_t)rank;
    for (int32_t axis = 0; axis < array->ndim; axis++) {
        uint32_t extent = 0;
        if (!TAKE(c, extent))
            return false;
        array->shape[axis] = extent;
    }
    return true;
}

/* The rank is -1 if MXNet did not know it. */
static bool take_shape(cursor *c, nde_stored_array *array)
{
    if (!TAKE(c, array->ndim))
        return false;
    if (array->ndim < -1)
        return nde_file_fail(c->fault, NDE_ERROR_FORMAT, "the rank is %" PRId32, array->ndim);
    if (array->ndim > NDE_MAX_NDIM)
        return nde_file_fail_rank(c->fault);
    return take(c, array->shape, nde_larger(array->ndim, 0) * (int64_t)sizeof(int64_t));
}

static bool take_dtype(cursor *c, nde_stored_array *array)
{
    return TAKE(c, array->dtype) &&
           ((nde_is_dtype(array->dtype) && !nde_is_complex(array->dtype)) ||
            nde_file_fail(c->fault, NDE_ERROR_DTYPE, "unsupported dtype %" PRId32, array->dtype));
}

/* Notes where the elements lie, and steps over them. */
static bool pass_elements(cursor *c, nde_stored_array *array)
{
    array->offset = c->position;
    if (array->ndim < 0)
        return nde_file_fail(c->fault, NDE_ERROR_FORMAT, "a part of a sparse array has no shape");
    if (!nde_stored_array_measure(array, c->fault) || !nde_stored_array_check_room(array, c->file->bytes, c->fault))
        return false;
    c->position += array->bytes;
    return true;
}

typedef struct record {
    uint32_t version;
    int32_t storage;
    nde_stored_array array; /* for a sparse one, only the dtype and the shape */
    nde_stored_array values, indices[MOST_INDEX_ARRAYS];
} record;

static bool take_up_to_shape(cursor *c, record *r)
{
    if (!TAKE(c, r->version))
        return false;
    if (r->version == NDE_PARAMS_V1)
        return take_shape(c, &r->array);
    if (r->version != NDE_PARAMS_V2 && r->version != NDE_PARAMS_V3)
        return take_v0_shape(c, r->version, &r->array);
    if (!TAKE(c, r->storage))
        return false;
    if (r->storage < NDE_PARAMS_DENSE || r->storage > NDE_PARAMS_CSR)
        return nde_file_fail(c->fault, NDE_ERROR_FORMAT, "unknown kind of storage %" PRId32, r->storage);
    return (r->storage == NDE_PARAMS_DENSE || take_shape(c, &r->values)) && take_shape(c, &r->array);
}

/* An array that MXNet had not yet given a shape. Its record ends there. */
static bool is_placeholder(const record *r)
{
    if (r->version != NDE_PARAMS_V3)
        return r->array.ndim <= 0;
    for (int32_t axis = 0; axis < r->array.ndim; axis++)
        if (r->array.shape[axis] == -1)
            return true;
    return r->array.ndim == -1;
}

/* row_sparse has row numbers; csr has row starts, and then columns. */
static bool take_sparse_parts(cursor *c, record *r)
{
    int n_indices = r->storage == NDE_PARAMS_CSR ? 2 : 1;
    for (int i = 0; i < n_indices; i++)
        if (!take_dtype(c, &r->indices[i]) || !take_shape(c, &r->indices[i]))
            return false;
    r->values.dtype = r->array.dtype;
    bool ok = pass_elements(c, &r->values);
    for (int i = 0; ok && i < n_indices; i++)
        ok = pass_elements(c, &r->indices[i]);
    return ok;
}

/* The rest of the structure is checked when the record is loaded. */
static bool list_sparse(nde_entry *entry, record *r, nde_file_fault *fault)
{
    const bool is_csr = r->storage == NDE_PARAMS_CSR;
    if (is_csr && r->array.ndim != 2)
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "a csr array has rank %" PRId32 ", not 2", r->array.ndim);
    const nde_stored_array parts[] = {
        [NDE_VALUES] = r->values, [NDE_INDICES] = r->indices[is_csr], [NDE_STARTS] = r->indices[0]};
    return nde_stored_array_measure(&r->array, fault) && nde_entry_set_stored(entry, &r->array, fault) &&
           nde_entry_set_sparse(entry, is_csr ? NDE_CSR : NDE_ROW_SPARSE, parts, fault);
}

static bool list_record(cursor *c, nde_catalog *catalog, int64_t position)
{
    int64_t shapes[2 + MOST_INDEX_ARRAYS][NDE_MAX_NDIM];
    record r = {
        .array.shape = shapes[0], .values.shape = shapes[1], .indices = {{.shape = shapes[2]}, {.shape = shapes[3]}}};
    if (!take_up_to_shape(c, &r))
        return false;
    if (is_placeholder(&r))
        return true;
    int32_t device[2];
    nde_entry *entry = TAKE(c, device) && take_dtype(c, &r.array) ? nde_catalog_add(catalog, position, c->fault) : NULL;
    if (!entry)
        return false;
    if (r.storage != NDE_PARAMS_DENSE)
        return take_sparse_parts(c, &r) && list_sparse(entry, &r, c->fault);
    return pass_elements(c, &r.array) && nde_entry_set_stored(entry, &r.array, c->fault);
}

static bool take_name(cursor *c, nde_entry *entry, int64_t size)
{
    char *bytes = nde_malloc((size_t)size);
    if (!bytes)
        return nde_file_fail_memory(c->fault);
    bool ok = take(c, bytes, size) && nde_entry_set_name(entry, bytes, (size_t)size, c->fault);
    nde_free(bytes);
    return ok;
}

static bool list_names(cursor *c, nde_catalog *catalog, uint64_t n_records)
{
    uint64_t n_names = 0, all_bytes = 0;
    c->part = "its names";
    if (!TAKE(c, n_names))
        return false;
    if (n_names != 0 && n_names != n_records)
        return nde_file_fail(c->fault, NDE_ERROR_FORMAT, "it has %" PRIu64 " names for %" PRIu64 " arrays", n_names,
                             n_records);
    catalog->has_names = n_names == n_records;
    for (int64_t position = 0, next = 0; position < (int64_t)n_names; position++) {
        uint64_t size = 0;
        if (!TAKE(c, size) || !has_room(c, size, 1))
            return false;
        all_bytes += size;
        if (all_bytes > NDE_MAX_HEADER_BYTES)
            return nde_file_fail(c->fault, NDE_ERROR_FORMAT, "its names are over the limit of %d bytes",
                                 NDE_MAX_HEADER_BYTES);
        if (next == catalog->count || catalog->entries[next].position != position)
            c->position += (int64_t)size;
        else if (!take_name(c, &catalog->entries[next++], (int64_t)size))
            return false;
    }
    return true;
}

bool nde_params_list(const nde_input_file *file, nde_catalog *catalog, nde_file_fault *fault)
{
    cursor c = {.file = file, .part = "its header", .fault = fault};
    struct {
        uint64_t magic, reserved, n_records;
    } header = {0};
    if (!TAKE(&c, header))
        return false;
    c.part = "its records";
    if (!nde_check_array_count(header.n_records, NDE_ERROR_FORMAT, fault) ||
        !has_room(&c, header.n_records, LEAST_RECORD_BYTES))
        return false;
    for (int64_t position = 0; position < (int64_t)header.n_records; position++)
        if (!list_record(&c, catalog, position))
            return nde_file_blame_part(fault, "record %" PRId64, position);
    return list_names(&c, catalog, header.n_records) && nde_catalog_finish(catalog, fault);
}
