/* The public nde_file: opening one, asking about it, and loading from it. */
#include "io/file.h"

#include "base/alloc.h"
#include "base/integers.h"
#include "io/detect/format.h"
#include "io/npy/header.h"
#include "io/npz/npz.h"
#include "io/npz/scipy.h"
#include "io/params/params.h"
#include "io/safetensors/safetensors.h"
#include "io/safetensors/shards.h"
#include "io/stream/file_limits.h"
#include "io/stream/options.h"

#include <inttypes.h>

struct nde_file {
    char *path; /* NULL for memory */
    nde_load_options options;
    nde_shard own;
    nde_shards shards; /* for an index, whose own file has no elements */
    nde_file_format format;
    nde_catalog catalog;
    nde_archive *archive;        /* for .npz */
    const nde_scipy_form *scipy; /* for an .npz that is one sparse array */
};

static bool list_npy(nde_file *file, nde_file_fault *fault)
{
    nde_source source = nde_source_of_file(&file->own.input);
    nde_stored_array stored = {.shape = (int64_t[NDE_MAX_NDIM]){0}};
    nde_entry *entry = nde_npy_read_header(&source, &stored, fault) ? nde_catalog_add(&file->catalog, 0, fault) : NULL;
    return entry && nde_entry_set_stored(entry, &stored, fault) && nde_catalog_finish(&file->catalog, fault);
}

static bool list_npz(nde_file *file, nde_file_fault *fault)
{
    const int64_t limit = file->options.max_decompressed_bytes;
    file->archive = nde_archive_open(&file->own.input, fault);
    return file->archive &&
           nde_npz_list(file->archive, limit ? limit : NDE_DEFAULT_MAX_DECOMPRESSED_BYTES, &file->catalog, fault) &&
           nde_scipy_recognise(file->archive, &file->catalog, &file->scipy, fault);
}

static bool list_by_format(nde_file *file, nde_file_fault *fault)
{
    file->format = nde_recognise(&file->own.input, fault);
    switch (file->format) {
    case NDE_FILE_NPY:
        return list_npy(file, fault);
    case NDE_FILE_NPZ:
        return list_npz(file, fault);
    case NDE_FILE_SAFETENSORS:
        return nde_safetensors_list(&file->own.input, &file->catalog, fault);
    case NDE_FILE_PARAMS:
        return nde_params_list(&file->own.input, &file->catalog, fault);
    case NDE_FILE_JSON:
        file->format = NDE_FILE_SAFETENSORS;
        return nde_shards_open(&file->shards, &file->own.input, file->path, &file->catalog, fault);
    default:
        return false;
    }
}

static bool list(nde_file *file, nde_file_fault *fault)
{
    if (!list_by_format(file, fault))
        return false;
    for (int64_t i = 0; i < file->catalog.count && !file->options.convert_dtypes; i++) {
        nde_entry *entry = &file->catalog.entries[i];
        if (!entry->stored.foreign)
            continue;
        nde_file_fail_foreign(fault, &entry->stored);
        /* A .npy file has no other array to reach. */
        if (file->format == NDE_FILE_NPY || !nde_entry_defer_fault(entry, fault))
            return false;
    }
    return true;
}

static nde_shard *shard_at(nde_file *file, int64_t index)
{
    return file->shards.count > 0 ? &file->shards.at[index] : &file->own;
}

static bool open_path(nde_file *file, const char *path, nde_file_fault *fault)
{
    file->path = nde_name_from_bytes(path, strlen(path));
    if (!file->path)
        return nde_file_fail_memory(fault);
    if (!nde_input_file_open(&file->own.input, path, fault) || !list(file, fault))
        return false;
    if (!file->options.map || file->archive)
        return true;
    for (int64_t i = 0; i < nde_larger(file->shards.count, 1); i++) {
        nde_shard *shard = shard_at(file, i);
        shard->mapping = nde_mapping_create(&shard->input, fault);
        if (!shard->mapping)
            return false;
    }
    return true;
}

/* From `path`, or else from `data`. */
static nde_file *open_file(nde_scope *s, const char *path, const void *data, size_t size,
                           const nde_load_options *options)
{
    nde_load_options own;
    if (!nde_copy_options(s, "file_open", &own, sizeof own, options))
        return NULL;
    if (own.max_decompressed_bytes < 0)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "file_open: max_decompressed_bytes is %" PRId64,
                              own.max_decompressed_bytes);
    nde_file_fault fault;
    nde_file *file = nde_malloc(sizeof *file);
    if (file) {
        *file = (nde_file){.options = own, .own.input = {.descriptor = -1, .memory = data, .bytes = (int64_t)size}};
        if (path ? open_path(file, path, &fault) : list(file, &fault))
            return file;
    } else {
        nde_file_fail_memory(&fault);
    }
    nde_file_close(file);
    return nde_file_report(s, "file_open", path, &fault);
}

nde_file *nde_file_open(nde_scope *s, const char *path, const nde_load_options *options)
{
    if (!nde_scope_is_ok(s))
        return NULL;
    if (!path)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "file_open: the path is NULL");
    return open_file(s, path, NULL, 0, options);
}

nde_file *nde_file_open_memory(nde_scope *s, const void *data, size_t size, const nde_load_options *options)
{
    if (!nde_scope_is_ok(s))
        return NULL;
    if ((!data && size > 0) || size > INT64_MAX)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "file_open: the buffer is %s, with a size of %zu",
                              data ? "given" : "NULL", size);
    return open_file(s, NULL, data, size, options);
}

void nde_file_close(nde_file *file)
{
    if (!file)
        return;
    nde_archive_close(file->archive);
    nde_catalog_free(&file->catalog);
    nde_shards_close(&file->shards);
    nde_shard_close(&file->own);
    nde_free(file->path);
    nde_free(file);
}

/* For an index out of range, one that has nothing. */
static const nde_entry *entry_at(const nde_file *file, int64_t index)
{
    static const nde_entry none = {.stored = {.dtype = -1, .ndim = -1}};
    return index >= 0 && index < nde_file_count(file) ? &file->catalog.entries[index] : &none;
}

const char *nde_file_path(const nde_file *file)
{
    return file->path;
}

nde_file_format nde_file_format_of(const nde_file *file)
{
    return file ? file->format : -1;
}

int64_t nde_file_count(const nde_file *file)
{
    return file ? file->catalog.count : -1;
}

int32_t nde_file_has_names(const nde_file *file)
{
    return file ? file->catalog.has_names : -1;
}

int64_t nde_file_find(const nde_file *file, const char *name)
{
    return file && name ? nde_name_index_find(&file->catalog.by_name, name) : -1;
}

const char *nde_file_name(const nde_file *file, int64_t index)
{
    return entry_at(file, index)->name;
}

nde_dtype nde_file_dtype(const nde_file *file, int64_t index)
{
    return entry_at(file, index)->stored.dtype;
}

int32_t nde_file_ndim(const nde_file *file, int64_t index)
{
    return entry_at(file, index)->stored.ndim;
}

const int64_t *nde_file_shape(const nde_file *file, int64_t index)
{
    return entry_at(file, index)->stored.shape;
}

nde_sparse_layout nde_file_layout(const nde_file *file, int64_t index)
{
    const nde_entry *entry = entry_at(file, index);
    return entry->sparse ? entry->sparse->layout : entry->stored.dtype < 0 ? -1 : NDE_DENSE;
}

int64_t nde_file_bytes(const nde_file *file, int64_t index)
{
    const nde_stored_array *stored = &entry_at(file, index)->stored;
    return stored->dtype < 0 ? -1 : stored->bytes;
}

const char *nde_file_refusal(const nde_file *file, int64_t index)
{
    return entry_at(file, index)->refusal;
}

int32_t nde_file_is_scipy(const nde_file *file)
{
    return file ? file->scipy != NULL : -1;
}

int64_t nde_file_metadata_count(const nde_file *file)
{
    return file ? file->catalog.n_metadata : -1;
}

const char *nde_file_metadata_key(const nde_file *file, int64_t index)
{
    return index >= 0 && index < nde_file_metadata_count(file) ? file->catalog.metadata[index].key : NULL;
}

const char *nde_file_metadata(const nde_file *file, const char *key)
{
    int64_t index = file && key ? nde_name_index_find(&file->catalog.by_key, key) : -1;
    return index >= 0 ? file->catalog.metadata[index].value : NULL;
}

static nde_array *load_entry(nde_scope *s, nde_file *file, const nde_entry *entry, nde_file_fault *fault)
{
    if (entry->refusal) {
        nde_file_fail(fault, entry->refusal_status, "%s", entry->refusal);
        return NULL;
    }
    const nde_stored_array *stored = &entry->stored;
    nde_shard *shard = shard_at(file, entry->shard);
    if (shard->mapping && !entry->sparse && nde_can_map(s, stored))
        return nde_input_file_check_size(&shard->input, fault) ? nde_map_elements(s, shard->mapping, stored, fault)
                                                               : NULL;
    nde_progress progress = {file->options.progress, file->options.progress_context, .total = stored->bytes};
    if (file->archive)
        return nde_npz_load(s, file->archive, entry, &progress, fault);
    nde_source source = nde_source_of_file(&shard->input);
    if (entry->sparse)
        return nde_params_load_sparse(s, &source, entry, &progress, fault);
    return nde_read_elements(s, &source, stored, &progress, fault);
}

nde_array *nde_file_try_load(nde_scope *s, nde_file *file, int64_t index, nde_file_fault *fault)
{
    const nde_entry *entry = entry_at(file, index);
    int64_t mark = s->n_handles;
    nde_array *a = nde_scope_keep_only(s, mark, load_entry(s, file, entry, fault));
    if (!a)
        nde_file_blame(fault, entry->name);
    return a;
}

static bool enter_load(nde_scope *s, const nde_file *file)
{
    if (nde_scope_enter(s, "file_load") && !file)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "file_load: the file is NULL");
    return file && nde_scope_is_ok(s);
}

nde_array *nde_file_load_at(nde_scope *s, nde_file *file, int64_t index)
{
    if (!enter_load(s, file))
        return NULL;
    nde_file_fault fault;
    if (!entry_at(file, index)->name) {
        nde_file_fail(&fault, NDE_ERROR_INDEX, "index %" PRId64 " is out of range for its %" PRId64 " arrays", index,
                      file->catalog.count);
        return nde_file_report(s, "file_load", file->path, &fault);
    }
    nde_array *a = nde_file_try_load(s, file, index, &fault);
    return a ? a : nde_file_report(s, "file_load", file->path, &fault);
}

nde_array *nde_file_load_scipy(nde_scope *s, nde_file *file)
{
    if (!enter_load(s, file))
        return NULL;
    nde_file_fault fault;
    if (!file->scipy) {
        nde_file_fail(&fault, NDE_ERROR_FORMAT, "it is not a sparse array that scipy.sparse.save_npz wrote");
        return nde_file_report(s, "file_load", file->path, &fault);
    }
    nde_progress progress = {.report = file->options.progress, .context = file->options.progress_context};
    int64_t mark = s->n_handles;
    nde_array *x =
        nde_scope_keep_only(s, mark, nde_scipy_load(s, file->archive, &file->catalog, file->scipy, &progress, &fault));
    return x ? x : nde_file_report(s, "file_load", file->path, &fault);
}

nde_array *nde_file_load(nde_scope *s, nde_file *file, const char *name)
{
    if (!enter_load(s, file))
        return NULL;
    if (!name)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "file_load: the name is NULL");
    int64_t index = nde_file_find(file, name);
    if (index >= 0)
        return nde_file_load_at(s, file, index);
    nde_file_fault fault;
    nde_file_fail(&fault, NDE_ERROR_NOT_FOUND, "none of its %" PRId64 " arrays is named '%s'", file->catalog.count,
                  nde_excerpt_of_name(name).text);
    return nde_file_report(s, "file_load", file->path, &fault);
}
