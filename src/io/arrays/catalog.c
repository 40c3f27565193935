#include "io/arrays/catalog.h"

#include "base/alloc.h"
#include "io/stream/file_limits.h"

#include <inttypes.h>
#include <string.h>

bool nde_check_array_count(uint64_t count, nde_status status, nde_file_fault *fault)
{
    return count <= NDE_MAX_FILE_ARRAYS ||
           nde_file_fail(fault, status, "%" PRIu64 " arrays are over the limit of %d", count, NDE_MAX_FILE_ARRAYS);
}

/* The list with room for one more item, or NULL. */
static void *grown(void *items, int64_t count, int64_t *capacity, size_t item_bytes, nde_file_fault *fault)
{
    if (count < *capacity)
        return items;
    int64_t larger = 2 * count + 8;
    items = nde_realloc(items, (size_t)larger * item_bytes);
    if (items)
        *capacity = larger;
    else
        nde_file_fail_memory(fault);
    return items;
}

nde_entry *nde_catalog_add(nde_catalog *catalog, int64_t position, nde_file_fault *fault)
{
    if (!nde_check_array_count((uint64_t)catalog->count + 1, NDE_ERROR_FORMAT, fault))
        return NULL;
    nde_entry *entries = grown(catalog->entries, catalog->count, &catalog->capacity, sizeof *entries, fault);
    if (!entries)
        return NULL;
    catalog->entries = entries;
    entries[catalog->count] = (nde_entry){.position = position, .stored = {.dtype = -1, .ndim = -1}};
    return &entries[catalog->count++];
}

bool nde_entry_set_name(nde_entry *entry, const char *bytes, size_t size, nde_file_fault *fault)
{
    entry->name = nde_name_from_bytes(bytes, size);
    return entry->name || nde_file_fail_memory(fault);
}

bool nde_entry_set_stored(nde_entry *entry, const nde_stored_array *stored, nde_file_fault *fault)
{
    size_t size = (size_t)stored->ndim * sizeof(int64_t);
    int64_t *shape = nde_malloc(size);
    if (!shape)
        return nde_file_fail_memory(fault);
    entry->stored = *stored;
    entry->stored.shape = memcpy(shape, stored->shape, size);
    return true;
}

bool nde_entry_set_sparse(nde_entry *entry, nde_sparse_layout layout, const nde_stored_array *parts,
                          nde_file_fault *fault)
{
    size_t n_extents = 0;
    for (int part = 0; part < nde_count_parts(layout); part++)
        n_extents += (size_t)parts[part].ndim;
    nde_stored_sparse *sparse = entry->sparse = nde_calloc(sizeof *sparse + n_extents * sizeof(int64_t));
    if (!sparse)
        return nde_file_fail_memory(fault);
    sparse->layout = layout;
    entry->stored.bytes = 0;
    int64_t *next = sparse->extents;
    for (int part = 0; part < nde_count_parts(layout); next += parts[part++].ndim) {
        sparse->parts[part] = parts[part];
        sparse->parts[part].shape = memcpy(next, parts[part].shape, (size_t)parts[part].ndim * sizeof *next);
        entry->stored.bytes += parts[part].bytes;
    }
    return true;
}

bool nde_entry_defer_fault(nde_entry *entry, nde_file_fault *fault)
{
    nde_free(entry->stored.shape);
    entry->stored =
        (nde_stored_array){.dtype = -1, .ndim = -1, .offset = entry->stored.offset, .bytes = entry->stored.bytes};
    entry->refusal_status = fault->status;
    entry->refusal = nde_name_from_bytes(fault->cause, strlen(fault->cause));
    return entry->refusal || nde_file_fail_memory(fault);
}

bool nde_catalog_add_metadata(nde_catalog *catalog, const char *key, size_t key_size, const char *value,
                              size_t value_size, nde_file_fault *fault)
{
    if (catalog->n_metadata == NDE_MAX_FILE_ARRAYS)
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "the metadata keys are over the limit of %d",
                             NDE_MAX_FILE_ARRAYS);
    nde_metadata_pair *pairs =
        grown(catalog->metadata, catalog->n_metadata, &catalog->metadata_capacity, sizeof *pairs, fault);
    if (!pairs)
        return false;
    catalog->metadata = pairs;
    nde_metadata_pair *pair = &pairs[catalog->n_metadata++];
    *pair = (nde_metadata_pair){nde_name_from_bytes(key, key_size), nde_name_from_bytes(value, value_size)};
    return (pair->key && pair->value) || nde_file_fail_memory(fault);
}

_Static_assert(offsetof(nde_entry, name) == 0 && offsetof(nde_metadata_pair, key) == 0, "the indexes start there");

bool nde_catalog_finish(nde_catalog *catalog, nde_file_fault *fault)
{
    for (int64_t i = 0; !catalog->has_names && i < catalog->count; i++) {
        nde_numbered_name number = nde_name_by_number(catalog->entries[i].position);
        if (!nde_entry_set_name(&catalog->entries[i], number.text, strlen(number.text), fault))
            return false;
    }
    return nde_name_index_build(&catalog->by_name, (const char *const *)catalog->entries, sizeof(nde_entry),
                                catalog->count, NDE_ERROR_FORMAT, "name", fault) &&
           nde_name_index_build(&catalog->by_key, (const char *const *)catalog->metadata, sizeof(nde_metadata_pair),
                                catalog->n_metadata, NDE_ERROR_FORMAT, "metadata key", fault);
}

void nde_entry_clear(nde_entry *entry)
{
    nde_free(entry->name);
    nde_free(entry->stored.shape);
    nde_free(entry->sparse);
    nde_free(entry->refusal);
    *entry = (nde_entry){0};
}

void nde_catalog_free(nde_catalog *catalog)
{
    for (int64_t i = 0; i < catalog->count; i++)
        nde_entry_clear(&catalog->entries[i]);
    for (int64_t i = 0; i < catalog->n_metadata; i++) {
        nde_free(catalog->metadata[i].key);
        nde_free(catalog->metadata[i].value);
    }
    nde_free(catalog->entries);
    nde_free(catalog->metadata);
    nde_name_index_free(&catalog->by_name);
    nde_name_index_free(&catalog->by_key);
}
