/* From source to loaded code. None of this needs the lock. */
#ifndef STANDIN_TOOLCHAIN_H
#define STANDIN_TOOLCHAIN_H

#include "driver.h"

#include <stdio.h>

typedef struct {
    char *name, *text;
} source_file;

typedef struct {
    char *bytes; /* followed by a zero; the receiver frees them */
    size_t size;
} buffer;

extern const char prelude[];

/* entry_points.c */

/* Writes the source from the line at `start` on, as g++ should see it, and then a STANDIN_ENTRY for each kernel. */
void write_translation_unit(FILE *out, const source_file *source, size_t start);

/* toolchain.c */

typedef struct {
    const source_file *files; /* the source, then its headers */
    int file_count;
    const char *const *macro_options;
    int macro_option_count;
} compilation;

/* The result has no bytes if compiling failed. */
buffer compile_shared_object(const compilation *c, buffer *log);
/* A handle for dlsym. */
void *load_shared_object(const void *bytes, size_t size);

/* modules.c */

uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t size);

/* What passes for a CUBIN, or for PTX. */
buffer make_image(buffer shared_object, int architecture, bool is_ptx, const char *source);

#endif
