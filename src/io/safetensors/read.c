#include "io/safetensors/safetensors.h"

#include "base/alloc.h"
#include "io/stream/file_limits.h"
#include "io/stream/json_members.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The format itself has no C128. */
const char *const nde_safetensors_dtypes[NDE_N_DTYPES] = {
    [NDE_BOOL] = "BOOL",   [NDE_INT8] = "I8",       [NDE_INT16] = "I16",       [NDE_INT32] = "I32",
    [NDE_INT64] = "I64",   [NDE_UINT8] = "U8",      [NDE_UINT16] = "U16",      [NDE_UINT32] = "U32",
    [NDE_UINT64] = "U64",  [NDE_FLOAT16] = "F16",   [NDE_BFLOAT16] = "BF16",   [NDE_FLOAT32] = "F32",
    [NDE_FLOAT64] = "F64", [NDE_COMPLEX64] = "C64", [NDE_COMPLEX128] = "C128",
};

typedef struct listing {
    nde_catalog *catalog;
    int64_t data_offset, data_bytes;
    bool has_metadata;
    nde_file_fault *fault;
} listing;

static bool string_is(const json_t *string, const char *word)
{
    return json_string_length(string) == strlen(word) && strcmp(json_string_value(string), word) == 0;
}

static bool list_metadata_pair(nde_json_text *text, const json_t *key, void *context)
{
    listing *l = context;
    json_t *value = nde_json_take_value(text);
    if (!value)
        return false;
    bool ok = json_is_string(value)
                  ? nde_catalog_add_metadata(l->catalog, json_string_value(key), json_string_length(key),
                                             json_string_value(value), json_string_length(value), l->fault)
                  : nde_file_fail(l->fault, NDE_ERROR_FORMAT, "bad header: the metadata under '%s' is not a string",
                                  nde_excerpt_of_name(json_string_value(key)).text);
    json_decref(value);
    return ok;
}

/* Copies a list of up to `capacity` integers that are not negative, and gives their number; -1 for anything else. */
static int32_t copy_counts(const json_t *list, int64_t *out, size_t capacity)
{
    if (!json_is_array(list) || json_array_size(list) > capacity)
        return -1;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        out[i] = json_is_integer(item) ? json_integer_value(item) : -1;
        if (out[i] < 0)
            return -1;
    }
    return (int32_t)json_array_size(list);
}

static bool read_offsets(listing *l, nde_entry *entry, const json_t *fields)
{
    int64_t offsets[2] = {0};
    if (copy_counts(json_object_get(fields, "data_offsets"), offsets, 2) != 2)
        return nde_file_fail(l->fault, NDE_ERROR_FORMAT, "its data_offsets must be two integers of 0 or more");
    if (offsets[0] > offsets[1])
        return nde_file_fail(l->fault, NDE_ERROR_FORMAT, "its offsets %s run backwards", NDE_LIST_TEXT(offsets, 2));
    if (offsets[1] > l->data_bytes)
        return nde_file_fail(l->fault, NDE_ERROR_FORMAT,
                             "the file is too short: the offsets %s are out of range of its %" PRId64 " bytes of data",
                             NDE_LIST_TEXT(offsets, 2), l->data_bytes);
    entry->stored.offset = l->data_offset + offsets[0];
    entry->stored.bytes = offsets[1] - offsets[0];
    return true;
}

static bool read_fields(listing *l, nde_entry *entry, const json_t *fields)
{
    const json_t *dtype = json_object_get(fields, "dtype"), *shape = json_object_get(fields, "shape");
    if (!json_is_string(dtype))
        return nde_file_fail(l->fault, NDE_ERROR_FORMAT, "it must be an object, with a string as its dtype");
    if (!read_offsets(l, entry, fields))
        return false;
    if (json_array_size(shape) > NDE_MAX_NDIM)
        return nde_file_fail_rank(l->fault) || nde_entry_defer_fault(entry, l->fault);
    nde_stored_array stored = {.shape = (int64_t[NDE_MAX_NDIM]){0}, .offset = entry->stored.offset};
    stored.ndim = copy_counts(shape, stored.shape, NDE_MAX_NDIM);
    if (stored.ndim < 0)
        return nde_file_fail(l->fault, NDE_ERROR_FORMAT, "its shape must be a list of integers of 0 or more");

    while (nde_is_dtype(stored.dtype) && !string_is(dtype, nde_safetensors_dtypes[stored.dtype]))
        stored.dtype++;
    if (!nde_is_dtype(stored.dtype) &&
        !nde_stored_array_set_foreign(&stored, NDE_FILE_SAFETENSORS, json_string_value(dtype),
                                      json_string_length(dtype))) {
        nde_file_fail(l->fault, NDE_ERROR_DTYPE, "unsupported dtype '%s'",
                      nde_excerpt_of(json_string_value(dtype), json_string_length(dtype)).text);
        return nde_entry_defer_fault(entry, l->fault);
    }
    if (!nde_stored_array_measure(&stored, l->fault))
        return false;
    if (stored.bytes != entry->stored.bytes)
        return nde_file_fail(l->fault, NDE_ERROR_FORMAT,
                             "its offsets span %" PRId64 " bytes, but shape %s of %s needs %" PRId64,
                             entry->stored.bytes, NDE_LIST_TEXT(stored.shape, stored.ndim),
                             stored.foreign ? stored.foreign->code : nde_dtype_name(stored.dtype), stored.bytes);
    return nde_entry_set_stored(entry, &stored, l->fault);
}

static bool list_member(nde_json_text *text, const json_t *key, void *context)
{
    listing *l = context;
    if (string_is(key, NDE_SAFETENSORS_METADATA)) {
        if (l->has_metadata)
            return nde_file_fail(l->fault, NDE_ERROR_FORMAT, "the name '" NDE_SAFETENSORS_METADATA "' is repeated");
        l->has_metadata = true;
        return nde_json_accept(text, "null") || nde_json_walk_object(text, list_metadata_pair, l);
    }
    nde_entry *entry = nde_catalog_add(l->catalog, l->catalog->count, l->fault);
    if (!entry || !nde_entry_set_name(entry, json_string_value(key), json_string_length(key), l->fault))
        return false;
    json_t *fields = nde_json_take_value(text);
    bool ok = fields && read_fields(l, entry, fields);
    json_decref(fields);
    return ok || nde_file_blame(l->fault, entry->name);
}

typedef struct stretch {
    int64_t start, end;
    const char *name;
} stretch;

static int compare_starts(const void *a, const void *b)
{
    int64_t first = ((const stretch *)a)->start, second = ((const stretch *)b)->start;
    return (first > second) - (first < second);
}

/* The format leaves no byte unclaimed, so that a file cannot be something else as well. */
static bool check_sorted_stretches(const listing *l, const stretch *stretches, int64_t count)
{
    for (int64_t i = 1; i < count; i++)
        if (stretches[i].start < stretches[i - 1].end)
            return nde_file_fail(l->fault, NDE_ERROR_FORMAT, "the offsets of '%s' and '%s' overlap",
                                 nde_excerpt_of_name(stretches[i - 1].name).text,
                                 nde_excerpt_of_name(stretches[i].name).text);
    for (int64_t i = 0; i <= count; i++) {
        int64_t gap_start = i > 0 ? stretches[i - 1].end : 0, gap_end = i < count ? stretches[i].start : l->data_bytes;
        if (gap_start < gap_end)
            return nde_file_fail(l->fault, NDE_ERROR_FORMAT,
                                 "no array's offsets cover bytes %" PRId64 " to %" PRId64 " of its data", gap_start,
                                 gap_end);
    }
    return true;
}

static bool check_coverage(const listing *l)
{
    stretch *stretches = nde_malloc((size_t)l->catalog->count * sizeof *stretches);
    if (!stretches)
        return nde_file_fail_memory(l->fault);
    int64_t count = 0;
    for (int64_t i = 0; i < l->catalog->count; i++) {
        const nde_entry *entry = &l->catalog->entries[i];
        int64_t start = entry->stored.offset - l->data_offset;
        if (entry->stored.bytes > 0)
            stretches[count++] = (stretch){start, start + entry->stored.bytes, entry->name};
    }
    qsort(stretches, (size_t)count, sizeof *stretches, compare_starts);
    bool ok = check_sorted_stretches(l, stretches, count);
    nde_free(stretches);
    return ok;
}

bool nde_safetensors_list(const nde_input_file *file, nde_catalog *catalog, nde_file_fault *fault)
{
    uint64_t size = 0;
    if (!nde_input_file_read(file, 0, &size, sizeof size, fault))
        return false;
    if (size > NDE_MAX_HEADER_BYTES)
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "bad header: %" PRIu64 " bytes, over the limit of %d", size,
                             NDE_MAX_HEADER_BYTES);
    int64_t data_offset = (int64_t)(sizeof size + size);
    if (data_offset > file->bytes)
        return nde_file_fail_cut(fault, file->bytes, "its header");
    char *header = nde_malloc(size);
    if (!header)
        return nde_file_fail_memory(fault);

    catalog->has_names = true;
    listing l = {catalog, data_offset, file->bytes - data_offset, false, fault};
    nde_json_text text = {header, header, header + size, fault};
    bool ok = nde_input_file_read(file, sizeof size, header, (int64_t)size, fault) &&
              nde_json_walk_object(&text, list_member, &l) && nde_json_expect_end(&text);
    nde_free(header);
    /* A repeated name would also show as an overlap, which says less. */
    return ok && nde_catalog_finish(catalog, fault) && check_coverage(&l);
}
