/* Arrays in .npy, .npz, .safetensors and MXNet .params files.
 *
 *     nde_file *file = nde_file_open(s, "model.params", NULL);
 *     nde_array *weight = nde_file_load(s, file, "arg:fc1_weight");
 *     nde_file_close(file);
 *     nde_save(s, "weight.safetensors", (const char *[]){"weight"}, &weight, 1, NULL);
 *
 * A program that uses this header links with -lzip -ljansson too.
 *
 * A bad file is NDE_ERROR_FORMAT, a dtype that has no match NDE_ERROR_DTYPE, and a
 * failure of the system NDE_ERROR_IO. The message names the file and the cause.
 *
 * Names and metadata are UTF-8, with U+0000 spelled "\xc0\x80" so that they are
 * C strings. A name in a .params file may be any bytes.
 */
#ifndef NDENGINE_FILES_H
#define NDENGINE_FILES_H

#include <ndengine/sparse.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nde_file nde_file;

typedef int32_t nde_file_format;
enum { NDE_FILE_NPY = 1, NDE_FILE_NPZ = 2, NDE_FILE_SAFETENSORS = 3, NDE_FILE_PARAMS = 4 };

/* "npy", "npz", "safetensors" or "params"; NULL for any other number. */
const char *nde_file_format_name(nde_file_format format);

/* The format that a path's extension names, in any letter case; 0 for none. */
nde_file_format nde_file_format_for_path(const char *path);

/* Told how many bytes of elements one load or save has moved, now and then and after the last.
 * It runs on the calling thread, outside every lock, and must not use the call's scope.
 * Any status but NDE_OK stops the call, which then fails with that status. */
typedef nde_status (*nde_progress_fn)(void *context, int64_t done_bytes, int64_t total_bytes);

/* ---- Loading ---- */

/* Start from NDE_LOAD_OPTIONS_INIT. */
typedef struct nde_load_options {
    size_t size;

    /* Loads give read-only arrays over the file's own pages, and read nothing. What cannot be
     * used as it lies is read as usual: .npz members, big-endian or converted elements, sparse
     * arrays, a memory buffer, and loads onto a GPU.
     *
     * Deleting the file or calling nde_save over it is safe. If another program rewrites it in
     * place, the arrays change, and touching a part that was cut off raises SIGBUS. */
    bool map;

    /* The most that an archive's compressed members may expand to, together. 0 means 64 GiB. */
    int64_t max_decompressed_bytes;

    nde_progress_fn progress; /* for each load; may be NULL */
    void *progress_context;

    /* Lists and loads, instead of refusing, arrays of these dtypes that the library lacks. Others stay as they are.
     *
     *     .safetensors F8_E4M3, F8_E5M2 and their FNUZ forms; .npy f1    float16, exactly
     *     .safetensors F8_E8M0                                           float32, exactly
     *     .npy V2, which is how NumPy saves bfloat16                     bfloat16, bit for bit
     *     .npy f16, this machine's long double                           float64, rounded */
    bool convert_dtypes;
} nde_load_options;

/* clang-format off */
#define NDE_LOAD_OPTIONS_INIT {sizeof(nde_load_options), false, 0, NULL, NULL, false}
/* clang-format on */

/* Recognises a file by its content and checks its headers, but reads no elements. `options` may be NULL.
 *
 * The path of a model.safetensors.index.json opens the shards that it names, as one .safetensors file with the metadata
 * of the first. A shard outside the index's folder is NDE_ERROR_FORMAT.
 *
 * The result does not belong to the scope: close it with nde_file_close. Until then,
 * any threads may use it at once, with scopes of any engine. */
nde_file *nde_file_open(nde_scope *s, const char *path, const nde_load_options *options);

/* The same for a file's bytes, which must stay as they are until it is closed. */
nde_file *nde_file_open_memory(nde_scope *s, const void *data, size_t size, const nde_load_options *options);

/* Accepts NULL. Arrays that were loaded stay valid, mapped ones too. */
void nde_file_close(nde_file *file);

/* Arrays count from 0 in the order that the file lists them. For a NULL file or an index out of
 * range, these give -1 or NULL. Pointers are valid until the file is closed. */
nde_file_format nde_file_format_of(const nde_file *file);
int64_t nde_file_count(const nde_file *file);
int32_t nde_file_has_names(const nde_file *file); /* 1, or 0 if its arrays are only called "0", "1", ... */
int64_t nde_file_find(const nde_file *file, const char *name);
const char *nde_file_name(const nde_file *file, int64_t index);
nde_dtype nde_file_dtype(const nde_file *file, int64_t index);
int32_t nde_file_ndim(const nde_file *file, int64_t index);
const int64_t *nde_file_shape(const nde_file *file, int64_t index);
nde_sparse_layout nde_file_layout(const nde_file *file, int64_t index); /* only .params lists sparse arrays */
int64_t nde_file_bytes(const nde_file *file, int64_t index);            /* in the file, with a sparse one's indices */

/* Why one array of a sound file cannot be loaded, such as "unsupported dtype '<U3'"; NULL if it
 * can. Such an array has a name, but no dtype or shape. */
const char *nde_file_refusal(const nde_file *file, int64_t index);

/* Only .safetensors has metadata: strings under string keys. */
int64_t nde_file_metadata_count(const nde_file *file);
const char *nde_file_metadata_key(const nde_file *file, int64_t index);
const char *nde_file_metadata(const nde_file *file, const char *key); /* NULL if there is no such key */

/* Loads one array onto the scope's device, whatever device the file records, with its listed dtype.
 * An array in Fortran order keeps that layout: it has the right values, but is not contiguous.
 *
 * An unknown name is NDE_ERROR_NOT_FOUND, and an index out of range NDE_ERROR_INDEX. */
nde_array *nde_file_load(nde_scope *s, nde_file *file, const char *name);
nde_array *nde_file_load_at(nde_scope *s, nde_file *file, int64_t index);

/* 1 for an .npz that scipy.sparse.save_npz wrote, 0 for any other file, and -1 for NULL. Its members are listed as any
 * archive's are. */
int32_t nde_file_is_scipy(const nde_file *file);

/* The sparse array that those members make up: CSC for SciPy's csc, and CSR for csr, coo, bsr and dia. Any other file,
 * or a bad structure, is NDE_ERROR_FORMAT. */
nde_array *nde_file_load_scipy(nde_scope *s, nde_file *file);

/* ---- Saving ---- */

/* Start from NDE_SAVE_OPTIONS_INIT. What a format cannot hold is an error, and is never left out. */
typedef struct nde_save_options {
    size_t size;
    nde_file_format format; /* 0: by the path's extension */
    bool compress;          /* .npz only: deflates the members */

    /* .safetensors only. */
    const char *const *metadata_keys;
    const char *const *metadata_values;
    int64_t metadata_count;

    nde_progress_fn progress; /* may be NULL */
    void *progress_context;
} nde_save_options;

/* clang-format off */
#define NDE_SAVE_OPTIONS_INIT {sizeof(nde_save_options), 0, false, NULL, NULL, 0, NULL, NULL}
/* clang-format on */

/* Waits for the arrays, which may be on any devices, and writes them in order. `options` may be NULL.
 *
 * `names` must differ. With NULL, a .params file has none, and the other formats get "0", "1", ...
 * A .npy file takes exactly one array, and has no place for its name. Neither it nor .npz has bfloat16.
 * Only .params takes sparse arrays: row-sparse ones, and matrices, which it has as CSR. Anything else that is
 * sparse is NDE_ERROR_UNSUPPORTED.
 *
 * The file is written beside its target, synced, and then renamed. So a failure, or the end of the
 * process, leaves an old file whole. The old file's permissions carry over, and a symbolic link is followed. */
nde_status nde_save(nde_scope *s, const char *path, const char *const *names, nde_array *const *arrays, int64_t count,
                    const nde_save_options *options);

/* The same into a new buffer, in options->format. Sets *size, and the caller frees the result with nde_free_saved. */
void *nde_save_memory(nde_scope *s, size_t *size, const char *const *names, nde_array *const *arrays, int64_t count,
                      const nde_save_options *options);

/* Accepts NULL. */
void nde_free_saved(void *data);

#ifdef __cplusplus
}
#endif

#endif
