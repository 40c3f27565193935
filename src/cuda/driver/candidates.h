/* The places where people have CUDA's libraries. */
#ifndef NDE_CUDA_DRIVER_CANDIDATES_H
#define NDE_CUDA_DRIVER_CANDIDATES_H

#include "base/text.h"

#include <sys/types.h>

enum { NDE_MOST_CANDIDATES = 32 };

typedef struct nde_candidate {
    const char *origin; /* for a person */
    size_t path_at;
    dev_t device;
    ino_t inode;
} nde_candidate;

/* Files for dlopen, the most preferred first. One may be a bare name, which the loader may not know. */
typedef struct nde_candidates {
    int count;
    bool is_named; /* by the variable, which leaves no other */
    nde_candidate items[NDE_MOST_CANDIDATES];
    nde_text paths; /* for nde_free */
} nde_candidates;

/* Looks for STEM.so.N, with N from `newest` down to `oldest`. False if memory has run out. */
bool nde_find_candidates(nde_candidates *found, const char *variable, const char *stem, int newest, int oldest,
                         nde_error *error);

static inline const char *nde_candidate_path(const nde_candidates *found, int i)
{
    return found->paths.data + found->items[i].path_at;
}

#endif
