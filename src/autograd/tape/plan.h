/* The nodes that a backward pass will visit, and in which order. It is the pass's own, so passes may share nodes. */
#ifndef NDE_AUTOGRAD_TAPE_PLAN_H
#define NDE_AUTOGRAD_TAPE_PLAN_H

#include "autograd/pullback.h"
#include "autograd/tape/node.h"

typedef struct nde_visit {
    nde_tape_node *node;  /* a reference, until the visit has ended */
    int64_t first_input;  /* among the plan's inputs */
    int64_t first_result; /* among its adjoints */
    int64_t n_uses;
    bool has_entered;
    bool is_variable; /* a gradient of its own is wanted */
    bool passes_on;   /* that of an input is */
} nde_visit;

typedef struct nde_plan {
    nde_scope *scope;
    const char *call;
    nde_visit *visits;
    int64_t n_visits, n_inputs, n_adjoints;
    int64_t *inputs;       /* for each input of each node its visit, or -1 */
    int64_t *order;        /* of the visits: each after all its uses, and as soon after as can be */
    nde_adjoint *adjoints; /* for each result of each node */
    int64_t *table;        /* visits plus 1, by node, with open addressing */
    int64_t visits_capacity, inputs_capacity;
} nde_plan;

/* Adds a head, with all that it depends on. */
bool nde_plan_add(nde_plan *plan, nde_tape_node *head);

/* NULL if the node is not in the plan. */
nde_visit *nde_plan_find(const nde_plan *plan, const nde_tape_node *node);

/* After the heads, and once the variables are marked. Refuses a pass that could not give them all their gradients. */
bool nde_plan_finish(nde_plan *plan);

static inline bool nde_is_wanted(const nde_visit *visit)
{
    return visit->is_variable || visit->passes_on;
}

/* NULL if that gradient is not wanted. */
static inline nde_adjoint *nde_adjoint_of_input(const nde_plan *plan, const nde_visit *visit, int32_t input)
{
    const int64_t position = plan->inputs[visit->first_input + input];
    const nde_visit *from = position < 0 ? NULL : &plan->visits[position];
    return from && nde_is_wanted(from) ? &plan->adjoints[from->first_result + visit->node->values[input].from_result]
                                       : NULL;
}

/* Lets go of the node, and of what has been gathered for it. */
void nde_plan_end_visit(nde_plan *plan, nde_visit *visit, bool spends);

void nde_plan_free(nde_plan *plan);

#endif
