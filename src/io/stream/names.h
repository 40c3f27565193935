/* Names of arrays, and metadata: C strings, in which a file's NUL is the two bytes C0 80. */
#ifndef NDE_IO_STREAM_NAMES_H
#define NDE_IO_STREAM_NAMES_H

#include "io/stream/fault.h"

/* Both results are for nde_free, and NULL if memory has run out. */
char *nde_name_from_bytes(const char *bytes, size_t size);
char *nde_name_to_bytes(const char *name, size_t *size);

/* What an array without a name is called. */
typedef struct nde_numbered_name {
    char text[24];
} nde_numbered_name;
nde_numbered_name nde_name_by_number(int64_t number);

typedef struct nde_indexed_name {
    const char *name;
    int64_t position;
} nde_indexed_name;

/* Sorted, not hashed, so that no choice of names can make it slow. It borrows the names. */
typedef struct nde_name_index {
    nde_indexed_name *sorted;
    int64_t count;
} nde_name_index;

/* The names are pointers, `stride` bytes apart. Equal ones keep their order. The index needs freeing even on failure.
 */
bool nde_name_index_sort(nde_name_index *index, const char *const *first, size_t stride, int64_t count,
                         nde_file_fault *fault);

/* The same, but a repeated name fails with `status`, and is called a `what`. */
bool nde_name_index_build(nde_name_index *index, const char *const *first, size_t stride, int64_t count,
                          nde_status status, const char *what, nde_file_fault *fault);

/* The name's position, or -1. */
int64_t nde_name_index_find(const nde_name_index *index, const char *name);

void nde_name_index_free(nde_name_index *index);

#endif
