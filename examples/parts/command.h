/* What the examples have in common: a command line, two scopes, and reporting errors. */
#ifndef EXAMPLES_COMMAND_H
#define EXAMPLES_COMMAND_H

#include <ndengine/ndengine.h>

/* An option if its name begins with "--", and otherwise required and known by its position. */
typedef struct argument {
    const char *name;
    const char **text; /* receives the value, or else */
    int64_t *count;    /* receives a whole number of at least 1, or else */
    double *real;      /* receives a finite number above 0, or else */
    bool *flag;        /* is set by an option that has no value */
    int64_t most;      /* 0: any */
    bool may_be_zero;
    const char *const *choices; /* NULL for any value, or a list that ends with NULL */
} argument;

typedef struct command {
    const char *usage, *help;
    const argument *arguments; /* ends with one that has no name */
    const void *settings;
    /* Both scopes are on the chosen device. `s` is for what lasts, and `scratch` for what is reset on the way. */
    bool (*run)(nde_scope *s, nde_scope *scratch, const void *settings);
} command;

/* Adds --help, --device, and -- to end the options. Returns the exit status: 2 for a bad command line, and 1 for any
 * other failure. */
int run_command(const command *c, int argc, char **argv);

/* Returns false, for the caller to return. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);

/* A scope keeps its first error, so one check covers every call before it. */
bool succeeded(const nde_scope *s);

/* -1 unless `text` is all digits. Too large a number saturates. */
int64_t parse_count(const char *text);

#endif
