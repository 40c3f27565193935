#include "cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_COLUMN = 72, LONGEST_SHOWN_VALUE = 200 };

int64_t stored_bytes(const nde_file *file, int64_t index)
{
    int64_t bytes = nde_file_bytes(file, index);
    return bytes > 0 ? bytes : 0;
}

static int widest_name(const nde_file *file)
{
    int widest = 0;
    for (int64_t i = 0; i < nde_file_count(file); i++) {
        int width = print_escaped(NULL, nde_file_name(file, i), SIZE_MAX);
        widest = width > widest && width <= WIDEST_COLUMN ? width : widest;
    }
    return widest;
}

static void print_row(const nde_file *file, int64_t index, int name_width)
{
    int width = print_escaped(stdout, nde_file_name(file, index), SIZE_MAX);
    printf("%*s  ", width < name_width ? name_width - width : 0, "");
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

int list_arrays(const invocation *call)
{
    nde_load_options options = {sizeof options, .convert_dtypes = call->convert_dtypes};
    nde_file *file = nde_file_open(call->scope, call->operands[0], &options);
    if (!file)
        return EXIT_FAILURE;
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
    nde_file_close(file);
    return EXIT_SUCCESS;
}
