/* A new file that takes a path's place only once it is whole and on the disk. */
#ifndef NDE_IO_STREAM_REPLACEMENT_H
#define NDE_IO_STREAM_REPLACEMENT_H

#include "io/stream/fault.h"

#include <limits.h>

typedef struct nde_replacement {
    int descriptor, folder;
    char target[NAME_MAX + 1];
    char temporary[48]; /* "" while the file has no name of its own */
} nde_replacement;

/* Call nde_replacement_end afterwards, even on failure. */
bool nde_replacement_begin(nde_replacement *r, const char *path, nde_file_fault *fault);

bool nde_replacement_commit(nde_replacement *r, nde_file_fault *fault);

/* Removes the new file, unless it was committed. */
void nde_replacement_end(nde_replacement *r);

#endif
