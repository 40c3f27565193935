/* The equations of einsum. A label is a letter's number, A to Z and then a to z. The axes of the ellipsis get letters
 * that the equation does not use, so nothing else needs to know of it. */
#ifndef NDE_OPS_NN_EQUATION_H
#define NDE_OPS_NN_EQUATION_H

#include "ops/core/op.h"

typedef struct nde_einsum_attributes {
    const char *equation;
} nde_einsum_attributes;

enum { NDE_N_LABELS = 52 };

/* The label of each axis of an array. */
typedef struct nde_subscripts {
    int32_t count;
    uint8_t labels[NDE_N_LABELS];
    uint64_t mask;
} nde_subscripts;

typedef struct nde_equation {
    nde_subscripts ellipsis, output;
    const char *next; /* the text of the operand that nde_next_subscripts reads */
} nde_equation;

/* Checks the call's equation against the ranks of its inputs. */
bool nde_parse_equation(nde_equation *equation, const nde_application *call);

/* Those of each input in turn. */
nde_subscripts nde_next_subscripts(nde_equation *equation, const nde_array *input);

/* Appends those of `from` that are in the mask, unless `to` has them. */
void nde_append_labels(nde_subscripts *to, const nde_subscripts *from, uint64_t mask);

static inline char nde_letter_of(int label)
{
    return (char)(label < NDE_N_LABELS / 2 ? 'A' + label : 'a' + label - NDE_N_LABELS / 2);
}

#endif
