/* The nde command. A command leaves its error in the scope, and main prints it. */
#ifndef CLI_H
#define CLI_H

#include <ndengine/ndengine.h>
#include <stdio.h>

enum { EXIT_USAGE = 2 };

typedef struct invocation {
    nde_scope *scope;
    char **operands;
    int n_operands;
    bool compress, convert_dtypes, quiet;
} invocation;

/* Each returns an exit status. */
int list_arrays(const invocation *call);
int show_array(const invocation *call);
int convert_file(const invocation *call);
int show_devices(const invocation *call);

/* Writes at most `most` bytes of text from a file, escaping whatever a terminal might obey, and gives the columns used.
 * With a NULL stream it only counts. */
int print_escaped(FILE *stream, const char *text, size_t most);

/* "nde: ", the text and a newline, on stderr, with control characters escaped. Returns EXIT_FAILURE. */
int complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef struct short_text {
    char text[24 * NDE_MAX_NDIM];
} short_text;
short_text spell_shape(const int64_t *shape, int32_t ndim);
short_text spell_bytes(int64_t bytes);

/* A last column for a sparse array, and "" for a dense one. */
const char *spell_layout(nde_sparse_layout layout);

/* 0 for an array that cannot be loaded. */
int64_t stored_bytes(const nde_file *file, int64_t index);

/* Progress on stderr: one line that changes on a terminal, and elsewhere a line for each tenth. */
typedef struct meter {
    const char *verb;
    int64_t total_bytes;
    int64_t earlier_bytes; /* moved by earlier calls of the library */
    int shown_percent;
    bool is_silent;
} meter;

meter start_meter(const char *verb, int64_t total_bytes, bool quiet);
nde_status advance_meter(void *context, int64_t done_bytes, int64_t total_bytes);
void end_meter(meter *m);

#endif
