/* What the examples have in common: a command line, two scopes, and reporting errors. */
#ifndef EXAMPLES_COMMAND_H
#define EXAMPLES_COMMAND_H

#include <ndengine/ndengine.h>

/* An option if its name begins with "--", and otherwise required and known by its position. */
typedef struct argument {
    const char *name;
    const char **text; /* receives the value, or else */
    int64_t *count;    /* receives a whole number of at least 1 */
    int64_t most;      /* 0: any */
} argument;

typedef struct command {
    const char *usage, *help;
    const argument *arguments; /* ends with one that has no name */
    const void *settings;
    /* Both scopes are on the chosen device. `s` is for what lasts, and `scratch` for what is reset on the way. */
    bool (*run)(nde_scope *s, nde_scope *scratch, const void *settings);
} command;

/* Adds --help and --device. Returns the exit status: 2 for a bad command line, and 1 for any other failure. */
int run_command(const command *c, int argc, char **argv);

/* Returns false, for the caller to return. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);

/* A scope keeps its first error, so one check covers every call before it. */
bool succeeded(const nde_scope *s);

/* -1 unless `text` is all digits. Too large a number saturates. */
int64_t parse_count(const char *text);

#endif
