/* Files that are often found where an array file was expected. */
#ifndef NDE_IO_STREAM_DETECT_LOOKALIKE_H
#define NDE_IO_STREAM_DETECT_LOOKALIKE_H

#include <stdbool.h>
#include <stddef.h>

/* Enough of a file's start to tell. */
enum { NDE_LOOKALIKE_BYTES = 256 };

/* A phrase such as "a zip archive" for a file that begins with `start`, or NULL if it is none of them. */
const char *nde_describe_lookalike(const char *start, size_t size);

/* How many bytes are UTF-8's byte order mark and blanks. */
size_t nde_skip_to_text(const char *start, size_t size);

/* Not strncasecmp, which follows the locale. */
bool nde_begins_with_any_case(const char *bytes, size_t size, const char *lower_case);

#endif
