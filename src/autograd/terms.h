/* The sum of what each use of a node adds to its gradient. Symbols are added up once all are known,
 * and arrays a few at a time. */
#ifndef NDE_AUTOGRAD_TERMS_H
#define NDE_AUTOGRAD_TERMS_H

#include "ops/core/symbol.h"

typedef enum {
    NDE_TERM_DENSE,
    NDE_TERM_ROWS,  /* row-sparse */
    NDE_TERM_PIECE, /* zeros, but for the elements that an index picks */
} nde_term_kind;

typedef struct nde_term {
    nde_array *symbol; /* or an array; a reference */
    nde_term_kind kind;
} nde_term;

/* All have one shape and dtype. Bools add up by `or`. The struct must not move while it has any. */
typedef struct nde_terms {
    nde_term *at;
    int32_t count, capacity, n_dense;
    nde_dtype dtype;
    nde_term only; /* the room for the first */
} nde_terms;

/* Whether the gradient of an operator that picks elements is best added to these as a piece. */
bool nde_is_piece(const nde_terms *terms, const nde_array *symbol);

/* Passes over NULL. */
void nde_terms_add(nde_scope *s, nde_terms *terms, nde_array *symbol, nde_term_kind kind);

/* Replaces the terms with their sum, in like's shape, and lends that. NULL if there are none.
 * A piece costs time for its own elements alone. The sum is row-sparse if all the terms are. */
nde_array *nde_terms_total(nde_scope *s, nde_terms *terms, nde_array *like);

void nde_terms_clear(nde_terms *terms);

#endif
