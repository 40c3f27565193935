#include "cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_SHOWN_VALUE = 200 };

int64_t stored_bytes(const nde_file *file, int64_t index)
{
    int64_t bytes = nde_file_bytes(file, index);
    return bytes > 0 ? bytes : 0;
}

static int widest_name(const nde_file *file)
{
    int widest = 0;
    for (int64_t i = 0; i < nde_file_count(file); i++)
        widest = widen_column(widest, nde_file_name(file, i));
    return widest;
}

static void print_row(const nde_file *file, int64_t index, int name_width)
{
    print_column(nde_file_name(file, index), name_width);
    if (nde_file_refusal(file, index))
        printf("cannot be loaded: %s\n", nde_file_refusal(file, index));
    else
        printf("%-8s  %s%s\n", nde_dtype_name(nde_file_dtype(file, index)),
               spell_shape(nde_file_shape(file, index), nde_file_ndim(file, index)).text,
               spell_layout(nde_file_layout(file, index)));
}

static void print_metadata(const nde_file *file)
{
    for (int64_t i = 0; i < nde_file_metadata_count(file); i++) {
        const char *key = nde_file_metadata_key(file, i), *value = nde_file_metadata(file, key);
        fputs("metadata ", stdout);
        print_escaped(stdout, key, SIZE_MAX);
        fputs(": ", stdout);
        print_escaped(stdout, value, LONGEST_SHOWN_VALUE);
        if (strlen(value) > LONGEST_SHOWN_VALUE)
            printf("... (%s)", spell_bytes((int64_t)strlen(value)).text);
        putchar('\n');
    }
}

static void list_arrays(const nde_file *file)
{
    int name_width = widest_name(file);
    int64_t count = nde_file_count(file), bytes = 0;
    for (int64_t i = 0; i < count; i++) {
        print_row(file, i, name_width);
        bytes += stored_bytes(file, i);
    }
    print_metadata(file);
    if (nde_file_is_scipy(file))
        puts("These are the parts of a SciPy sparse array, which show and convert take whole unless one is named.");
    printf("%s: %" PRId64 " array%s, %s\n", nde_file_format_name(nde_file_format_of(file)), count,
           count == 1 ? "" : "s", spell_bytes(bytes).text);
}

static bool ends_with(const char *text, const char *ending)
{
    return strlen(text) >= strlen(ending) && strcasecmp(text + strlen(text) - strlen(ending), ending) == 0;
}

/* The scope says why the file holds no arrays. If it is no model either, its name decides which errors are shown. */
static int list_as_model(const invocation *call)
{
    nde_scope *s = call->scope;
    const char *path = call->operands[0];
    if (nde_file_format_for_path(path) || ends_with(path, ".index.json"))
        return EXIT_FAILURE;
    char as_arrays[2048];
    snprintf(as_arrays, sizeof as_arrays, "%s", nde_scope_message(s));
    nde_scope_clear_error(s);
    nde_model *model = load_model(call);
    if (model)
        return list_model(call, model);
    if (nde_scope_status(s) != NDE_ERROR_FORMAT || ends_with(path, ".onnx") || ends_with(path, ".json"))
        return EXIT_FAILURE;
    return complain("%s", as_arrays);
}

int list_file(const invocation *call)
{
    nde_load_options options = {sizeof options, .convert_dtypes = call->convert_dtypes};
    nde_file *file = nde_file_open(call->scope, call->operands[0], &options);
    if (!file)
        return nde_scope_status(call->scope) == NDE_ERROR_FORMAT ? list_as_model(call) : EXIT_FAILURE;
    int status = EXIT_SUCCESS;
    if (call->params || call->lists_nodes)
        status = complain("%s holds arrays, and --params and --nodes are for a model", call->operands[0]);
    else
        list_arrays(file);
    nde_file_close(file);
    return status;
}
