/* What a file holds, as its headers say. Each format's reader fills one in. */
#ifndef NDE_IO_ARRAYS_CATALOG_H
#define NDE_IO_ARRAYS_CATALOG_H

#include "io/arrays/sparse_parts.h"
#include "io/arrays/stored_array.h"
#include "io/stream/names.h"

typedef struct nde_stored_sparse {
    nde_sparse_layout layout;
    nde_stored_array parts[NDE_MOST_PARTS];
    int64_t extents[]; /* of the parts */
} nde_stored_sparse;

typedef struct nde_entry {
    char *name;
    int64_t position; /* among an archive's members or a file's records, some of which hold no array */
    int64_t shard;    /* which file has it, if an index names several */
    nde_stored_array stored;
    nde_stored_sparse *sparse; /* or NULL. `stored` then has the dtype, the shape and the bytes of all the parts. */
    char *refusal;             /* why it cannot be loaded, or NULL */
    nde_status refusal_status;
} nde_entry;

typedef struct nde_metadata_pair {
    char *key, *value;
} nde_metadata_pair;

/* Starts as zeros, and owns all its strings and shapes. */
typedef struct nde_catalog {
    nde_entry *entries;
    int64_t count, capacity;
    bool has_names;
    nde_metadata_pair *metadata;
    int64_t n_metadata, metadata_capacity;
    nde_name_index by_name, by_key;
} nde_catalog;

bool nde_check_array_count(uint64_t count, nde_status status, nde_file_fault *fault);

/* A blank entry, valid until the next is added; NULL with a fault. */
nde_entry *nde_catalog_add(nde_catalog *catalog, int64_t position, nde_file_fault *fault);

bool nde_entry_set_name(nde_entry *entry, const char *bytes, size_t size, nde_file_fault *fault);
bool nde_entry_set_stored(nde_entry *entry, const nde_stored_array *stored, nde_file_fault *fault);

/* After nde_entry_set_stored. */
bool nde_entry_set_sparse(nde_entry *entry, nde_sparse_layout layout, const nde_stored_array *parts,
                          nde_file_fault *fault);

/* Keeps the fault for whoever loads this entry, so that the file's other arrays stay within reach. The entry loses its
 * dtype and shape. */
bool nde_entry_defer_fault(nde_entry *entry, nde_file_fault *fault);

/* Frees what it owns, and leaves zeros. */
void nde_entry_clear(nde_entry *entry);

bool nde_catalog_add_metadata(nde_catalog *catalog, const char *key, size_t key_size, const char *value,
                              size_t value_size, nde_file_fault *fault);

/* Numbers the entries that have no name, and refuses a repeated name or key. */
bool nde_catalog_finish(nde_catalog *catalog, nde_file_fault *fault);

void nde_catalog_free(nde_catalog *catalog);

#endif
