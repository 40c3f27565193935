/* Why a file was refused. Parsers fill this in; whoever knows the file's name reports it. */
#ifndef NDE_IO_STREAM_FAULT_H
#define NDE_IO_STREAM_FAULT_H

#include "base/error.h"

typedef struct nde_file_fault {
    nde_status status;
    int32_t system_error;
    char cause[480];
} nde_file_fault;

/* A piece of a file that is safe to print. */
typedef struct nde_excerpt {
    char text[160];
} nde_excerpt;

/* All of these return false, for the parser to return. */
bool nde_file_fail(nde_file_fault *fault, nde_status status, const char *format, ...) NDE_PRINTF(3, 4);
bool nde_file_fail_irregular(nde_file_fault *fault, bool is_directory); /* else a pipe or a device */
bool nde_file_fail_memory(nde_file_fault *fault);
bool nde_file_fail_system(nde_file_fault *fault, const char *action); /* "cannot <action>: <errno's text>" */
bool nde_file_fail_as_scope(nde_file_fault *fault, nde_scope *s);     /* takes the error out of the scope */
bool nde_file_blame(nde_file_fault *fault, const char *name);         /* puts the array's name before the cause */

/* Puts some other part of the file before the cause. */
bool nde_file_blame_part(nde_file_fault *fault, const char *format, ...) NDE_PRINTF(2, 3);

/* As nde_file_fail_as_scope, for a call whose arguments came from the file: what it refused is NDE_ERROR_FORMAT. */
bool nde_file_fail_as_content(nde_file_fault *fault, nde_scope *s);

/* Gives the scope the fault. `path` is NULL for a memory buffer. Returns NULL. */
void *nde_file_report(nde_scope *s, const char *call, const char *path, const nde_file_fault *fault);

/* The first of `bytes`, with all but printable UTF-8 as \xNN, and "..." if some were left out. */
nde_excerpt nde_excerpt_of(const char *bytes, size_t size);

/* The same, but long enough for the names that models have. */
nde_excerpt nde_excerpt_of_name(const char *name);

#endif
