/* What recording does with each operator. */
#ifndef NDE_AUTOGRAD_TAPE_TREATMENT_H
#define NDE_AUTOGRAD_TAPE_TREATMENT_H

#include "autograd/rules/rule.h"

/* Which floats a gradient rule reads the elements of. The tape keeps only the shapes of the others. */
enum {
    NDE_READS_FIRST = 1,
    NDE_READS_SECOND = 2,
    NDE_READS_INPUTS = 4, /* all of them */
    NDE_READS_OTHERS = 8, /* all but the one whose gradient it gives */
    NDE_READS_RESULTS = 16,
    NDE_READS_ALL = NDE_READS_INPUTS | NDE_READS_RESULTS
};

typedef enum {
    NDE_BY_RULE,    /* if there is none, a gradient that reaches it is an error */
    NDE_FLAT,       /* its slope is 0 */
    NDE_UNRELATED,  /* its result is not tracked */
    NDE_ASSIGNS,    /* it copies its second input into its first */
    NDE_VIEWS_FIRST /* without index arrays, it assigns to a view; with them it has a rule */
} nde_treatment_kind;

typedef struct nde_treatment {
    const nde_gradient_rule *rule;
    nde_treatment_kind kind;
    unsigned reads;
} nde_treatment;

nde_treatment nde_treatment_of(const nde_op *op);

#endif
