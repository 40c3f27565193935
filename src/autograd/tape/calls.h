/* Going back through a recorded call of an operator, or one with a custom gradient. */
#ifndef NDE_AUTOGRAD_TAPE_CALLS_H
#define NDE_AUTOGRAD_TAPE_CALLS_H

#include "autograd/tape/plan.h"

enum { NDE_MOST_STAND_INS = 4 };

/* For the floats whose elements were not kept: a NaN of each dtype and device, so that a rule which reads one shows. */
typedef struct nde_stand_ins {
    nde_array *at[NDE_MOST_STAND_INS]; /* references */
    int next;
} nde_stand_ins;

void nde_stand_ins_clear(nde_stand_ins *stand_ins);

/* While the scope is recording, what they give the rules is tracked as it was at the call. */
void nde_back_through_operator(nde_plan *plan, nde_visit *visit, nde_stand_ins *stand_ins);
void nde_back_through_custom(nde_plan *plan, nde_visit *visit);

#endif
