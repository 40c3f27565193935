/* nde_save and nde_save_memory: all that can be checked before a byte is written, and where the bytes go. */
#include "base/alloc.h"
#include "base/integers.h"
#include "io/npy/header.h"
#include "io/npy/write.h"
#include "io/npz/npz.h"
#include "io/params/params.h"
#include "io/safetensors/safetensors.h"
#include "io/stream/file_limits.h"
#include "io/stream/options.h"
#include "io/stream/replacement.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

static bool (*const writers[])(nde_saving *saving) = {
    [NDE_FILE_NPY] = nde_npy_write,
    [NDE_FILE_NPZ] = nde_npz_write,
    [NDE_FILE_SAFETENSORS] = nde_safetensors_write,
    [NDE_FILE_PARAMS] = nde_params_write,
};

static bool check_strings(const char *const *strings, int64_t count, const char *what, nde_file_fault *fault)
{
    for (int64_t i = 0; i < count; i++)
        if (!strings || !strings[i])
            return nde_file_fail(fault, NDE_ERROR_ARGUMENT, "%s %" PRId64 " is NULL", what, i);
    return true;
}

static bool check_names(const char *const *names, int64_t count, const char *what, nde_file_fault *fault)
{
    nde_name_index index = {0};
    bool ok = check_strings(names, count, what, fault) &&
              nde_name_index_build(&index, names, sizeof *names, count, NDE_ERROR_ARGUMENT, what, fault);
    nde_name_index_free(&index);
    return ok;
}

static bool check_options(const nde_save_options *options, nde_file_fault *fault)
{
    const char *format = nde_file_format_name(options->format);
    if (!format)
        return nde_file_fail(fault, NDE_ERROR_ARGUMENT, "the options' format is %" PRId32 ", which is no format",
                             options->format);
    if (options->compress && options->format != NDE_FILE_NPZ)
        return nde_file_fail(fault, NDE_ERROR_ARGUMENT, ".%s cannot be compressed; only .npz can", format);
    if (options->metadata_count != 0 && options->format != NDE_FILE_SAFETENSORS)
        return nde_file_fail(fault, NDE_ERROR_ARGUMENT, ".%s has no metadata; only .safetensors has", format);
    if (options->metadata_count < 0 || options->metadata_count > NDE_MAX_FILE_ARRAYS)
        return nde_file_fail(fault, NDE_ERROR_ARGUMENT, "the count of metadata keys is %" PRId64 ", not 0 to %d",
                             options->metadata_count, NDE_MAX_FILE_ARRAYS);
    return check_names(options->metadata_keys, options->metadata_count, "metadata key", fault) &&
           check_strings(options->metadata_values, options->metadata_count, "metadata value", fault);
}

static bool check_count(nde_saving *saving)
{
    if (saving->count < 0 || (saving->count > 0 && !saving->arrays))
        return nde_file_fail(&saving->fault, NDE_ERROR_ARGUMENT, "the arrays are %s, with a count of %" PRId64,
                             saving->arrays ? "given" : "NULL", saving->count);
    if (saving->options.format == NDE_FILE_NPY && saving->count != 1)
        return nde_file_fail(&saving->fault, NDE_ERROR_ARGUMENT, ".npy holds one array, not %" PRId64, saving->count);
    return nde_check_array_count((uint64_t)saving->count, NDE_ERROR_ARGUMENT, &saving->fault);
}

/* "0", "1", ..., in one block for nde_free. */
static const char **number_the_arrays(int64_t count)
{
    const char **names = (const char **)nde_malloc((size_t)count * (sizeof *names + sizeof(nde_numbered_name)));
    for (int64_t i = 0; names && i < count; i++) {
        nde_numbered_name *number = (nde_numbered_name *)(names + count) + i;
        *number = nde_name_by_number(i);
        names[i] = number->text;
    }
    return names;
}

static bool count_elements(nde_saving *saving, nde_array *a)
{
    if (nde_wait(saving->scope, a) != NDE_OK)
        return nde_file_fail_as_scope(&saving->fault, saving->scope);
    return !__builtin_add_overflow(saving->progress.total, nde_bytes_of(a), &saving->progress.total) ||
           nde_file_fail(&saving->fault, NDE_ERROR_SHAPE, "the file's size would overflow int64");
}

static bool take_apart(nde_saving *saving, int64_t index)
{
    nde_array *a = saving->arrays[index];
    if (saving->options.format != NDE_FILE_PARAMS)
        return nde_file_fail(&saving->fault, NDE_ERROR_UNSUPPORTED,
                             "it is sparse, which .%s cannot hold; only .params can",
                             nde_file_format_name(saving->options.format));
    if (nde_layout_of(a) != NDE_ROW_SPARSE && a->ndim != 2)
        return nde_file_fail(&saving->fault, NDE_ERROR_UNSUPPORTED,
                             "it is sparse with shape %s, and .params has only matrices and whole rows",
                             NDE_SHAPE_TEXT(a));
    if (!saving->parts)
        saving->parts = nde_calloc((size_t)saving->count * sizeof *saving->parts);
    if (!saving->parts)
        return nde_file_fail_memory(&saving->fault);
    const nde_sparse_parts parts = saving->parts[index] = nde_parts_in_order(saving->scope, a);
    bool ok = true;
    for (int part = 0; ok && part < nde_count_parts(parts.layout); part++)
        ok = count_elements(saving, parts.at[part]);
    return ok;
}

static bool wait_for_array(nde_saving *saving, int64_t index)
{
    nde_array *a = saving->arrays[index];
    nde_file_format format = saving->options.format;
    if (!a)
        return nde_file_fail(&saving->fault, NDE_ERROR_ARGUMENT, "it is NULL");
    if (nde_sparse_of(a))
        return take_apart(saving, index);
    if ((format == NDE_FILE_NPY || format == NDE_FILE_NPZ) && !nde_npy_type_code(nde_dtype_of(a)))
        return nde_file_fail(&saving->fault, NDE_ERROR_DTYPE,
                             ".%s has no %s; cast it to float32, or save it as .safetensors",
                             nde_file_format_name(format), nde_dtype_name(nde_dtype_of(a)));
    if (format == NDE_FILE_PARAMS && nde_is_complex(nde_dtype_of(a)))
        return nde_file_fail(&saving->fault, NDE_ERROR_DTYPE, ".params has no %s; save it as .npz",
                             nde_dtype_name(nde_dtype_of(a)));
    return count_elements(saving, a);
}

static bool prepare(nde_saving *saving)
{
    nde_file_fault *fault = &saving->fault;
    if (!check_options(&saving->options, fault) || !check_count(saving))
        return false;
    if (!saving->has_names)
        saving->names = number_the_arrays(saving->count);
    if (!saving->names)
        return nde_file_fail_memory(fault);
    if (saving->has_names && !check_names(saving->names, saving->count, "name", fault))
        return false;

    saving->progress = (nde_progress){.report = saving->options.progress, .context = saving->options.progress_context};
    for (int64_t i = 0; i < saving->count; i++)
        if (!wait_for_array(saving, i))
            return nde_file_blame(fault, saving->names[i]);
    saving->piece = nde_malloc((size_t)nde_lesser(saving->progress.total, NDE_PIECE_BYTES));
    return saving->piece || nde_file_fail_memory(fault);
}

static void clean_up(nde_saving *saving)
{
    nde_scope_keep_only(saving->scope, saving->n_callers_handles, NULL);
    if (!saving->has_names)
        nde_free((void *)saving->names);
    nde_free(saving->parts);
    nde_free(saving->piece);
    nde_free(saving->output.buffer);
}

static bool write_file(nde_saving *saving, const char *path)
{
    nde_replacement replacement;
    bool ok = nde_replacement_begin(&replacement, path, &saving->fault);
    saving->output = nde_output_to(replacement.descriptor);
    ok = ok && writers[saving->options.format](saving) && nde_output_flush(&saving->output, &saving->fault) &&
         nde_replacement_commit(&replacement, &saving->fault);
    nde_replacement_end(&replacement);
    return ok;
}

static bool choose_format(nde_saving *saving, const char *path)
{
    if (!saving->options.format)
        saving->options.format = nde_file_format_for_path(path);
    return saving->options.format || nde_file_fail(&saving->fault, NDE_ERROR_ARGUMENT,
                                                   "the extension must be .npy, .npz, .safetensors or .params");
}

static bool begin(nde_saving *saving, const nde_save_options *options)
{
    nde_scope *s = saving->scope;
    if (!nde_scope_enter(s, "save"))
        return false;
    saving->n_callers_handles = s->n_handles;
    saving->has_names = saving->names;
    return nde_copy_options(s, "save", &saving->options, sizeof *options, options);
}

nde_status nde_save(nde_scope *s, const char *path, const char *const *names, nde_array *const *arrays, int64_t count,
                    const nde_save_options *options)
{
    nde_saving saving = {.scope = s, .arrays = arrays, .names = names, .count = count};
    if (!begin(&saving, options))
        return nde_scope_status(s);
    if (!path)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "save: the path is NULL");
    else if (!choose_format(&saving, path) || !prepare(&saving) || !write_file(&saving, path))
        nde_file_report(s, "save", path, &saving.fault);
    clean_up(&saving);
    return nde_scope_status(s);
}

void *nde_save_memory(nde_scope *s, size_t *size, const char *const *names, nde_array *const *arrays, int64_t count,
                      const nde_save_options *options)
{
    if (size)
        *size = 0;
    nde_saving saving = {.scope = s, .arrays = arrays, .names = names, .count = count};
    if (!begin(&saving, options))
        return NULL;
    if (!size)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "save: the pointer for the size is NULL");
    saving.output = nde_output_to(-1);
    void *data = NULL;
    if (prepare(&saving) && writers[saving.options.format](&saving)) {
        *size = (size_t)saving.output.bytes;
        data = saving.output.buffer;
        saving.output.buffer = NULL;
    }
    clean_up(&saving);
    return data ? data : nde_file_report(s, "save", NULL, &saving.fault);
}

void nde_free_saved(void *data)
{
    nde_free(data);
}
