/* The part of a random program that is another owner of its memory. */
#ifndef TESTS_RANDOM_SHARING_H
#define TESTS_RANDOM_SHARING_H

#include "support/random_array.h"

enum { N_LOANS = 3 };

/* Start it from {0}. */
typedef struct other_owner {
    struct loan {
        struct DLManagedTensorVersioned *tensor;
        nde_array *array; /* retained */
    } loans[N_LOANS];
    uint64_t seen; /* a digest of what it has found in the memory */
} other_owner;

/* One random thing that it does, with x or with what it has been lent. Gives an array for the program, or NULL. */
nde_array *share_at_random(other_owner *owner, nde_scope *s, dice *d, nde_array *x);

void end_loans(other_owner *owner);

#endif
