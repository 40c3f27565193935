#include "cli.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct conversion {
    const invocation *call;
    nde_file *file;
    bool is_scipy; /* the members make one sparse array, and none was named */
    meter meter;
    int64_t count, n_metadata;
    const char **names, **keys, **values;
    nde_array **arrays;
} conversion;

/* The arrays that were named, or else all. */
static bool choose(conversion *c)
{
    int n_named = c->call->n_operands - 2;
    c->count = n_named ? n_named : nde_file_count(c->file);
    c->is_scipy = !n_named && nde_file_is_scipy(c->file);
    c->n_metadata = nde_file_metadata_count(c->file);
    c->arrays = (nde_array **)calloc((size_t)c->count + 1, sizeof(nde_array *));
    c->names = (const char **)calloc((size_t)(c->count + 2 * c->n_metadata) + 1, sizeof *c->names);
    if (!c->arrays || !c->names)
        return false;
    c->keys = c->names + c->count;
    c->values = c->keys + c->n_metadata;
    for (int64_t i = 0; i < c->count; i++)
        c->names[i] = n_named ? c->call->operands[2 + i] : nde_file_name(c->file, i);
    for (int64_t i = 0; i < c->n_metadata; i++) {
        c->keys[i] = nde_file_metadata_key(c->file, i);
        c->values[i] = nde_file_metadata(c->file, c->keys[i]);
    }
    return true;
}

static void load(conversion *c)
{
    int64_t total_bytes = 0;
    for (int64_t i = 0; i < c->count; i++)
        total_bytes += stored_bytes(c->file, nde_file_find(c->file, c->names[i]));
    c->meter = start_meter("reading", total_bytes, c->call->quiet);
    if (c->is_scipy) {
        c->arrays[0] = nde_file_load_scipy(c->call->scope, c->file);
        c->count = 1;
    }
    for (int64_t i = 0; !c->is_scipy && i < c->count; i++) {
        c->arrays[i] = nde_file_load(c->call->scope, c->file, c->names[i]);
        c->meter.earlier_bytes += stored_bytes(c->file, nde_file_find(c->file, c->names[i]));
    }
    end_meter(&c->meter);
}

static void save(conversion *c, const char *path)
{
    bool keeps_metadata = nde_file_format_for_path(path) == NDE_FILE_SAFETENSORS;
    nde_save_options options = {
        .size = sizeof options,
        .compress = c->call->compress,
        .metadata_keys = c->keys,
        .metadata_values = c->values,
        .metadata_count = keeps_metadata ? c->n_metadata : 0,
        .progress = advance_meter,
        .progress_context = &c->meter,
    };
    /* MXNet reads a file without names as a list. */
    bool has_names = (nde_file_has_names(c->file) && !c->is_scipy) || c->call->n_operands > 2;
    c->meter = start_meter("writing", c->meter.total_bytes, c->call->quiet);
    nde_status status = nde_save(c->call->scope, path, has_names ? c->names : NULL, c->arrays, c->count, &options);
    end_meter(&c->meter);
    if (status == NDE_OK && c->n_metadata > 0 && !keeps_metadata)
        complain("note: %s lacks the metadata, which only .safetensors can hold", path);
}

static int convert(conversion *c, const char *source, const char *target)
{
    if (!choose(c))
        return complain("out of memory");
    if (nde_file_format_for_path(target) == NDE_FILE_NPY && c->count != 1 && !c->is_scipy)
        return complain("%s can hold one array, not %" PRId64 ": name one of %s after it", target, c->count, source);
    load(c);
    save(c, target);
    return EXIT_SUCCESS;
}

int convert_file(const invocation *call)
{
    const char *source = call->operands[0], *target = call->operands[1];
    if (!nde_file_format_for_path(target))
        return complain("%s: the extension must be .npy, .npz, .safetensors or .params", target);

    /* Mapped, so that a file may be larger than memory. */
    conversion c = {.call = call};
    nde_load_options options = {sizeof options, .map = true, .convert_dtypes = call->convert_dtypes,
                                .progress = advance_meter, .progress_context = &c.meter};
    c.file = nde_file_open(call->scope, source, &options);
    int status = c.file ? convert(&c, source, target) : EXIT_FAILURE;
    free((void *)c.arrays);
    free((void *)c.names);
    nde_file_close(c.file);
    return status;
}
