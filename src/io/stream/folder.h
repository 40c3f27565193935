/* The files that a file may name. It comes with a download, so it must not be able to pull in the user's others. */
#ifndef NDE_IO_STREAM_FOLDER_H
#define NDE_IO_STREAM_FOLDER_H

#include "io/stream/fault.h"

#include <limits.h>

/* Each folder ends in a slash. */
typedef struct nde_folder {
    const char *owner;     /* such as "index", for messages */
    char folder[PATH_MAX]; /* with links resolved */
    /* Of the file that the owner is a link to. Hugging Face's cache makes every file a link into one other folder. */
    char linked_folder[PATH_MAX];
    char given[PATH_MAX], resolved[PATH_MAX];
} nde_folder;

/* The folder that a file is in; and one by its own path. */
bool nde_find_folder_of(nde_folder *p, const char *owner, const char *path, nde_file_fault *fault);
bool nde_find_folder(nde_folder *p, const char *owner, const char *path, nde_file_fault *fault);

/* Sets p->resolved, or refuses a name that leads outside. */
bool nde_resolve_within(nde_folder *p, const char *name, nde_file_fault *fault);

#endif
