/* What a model needs and we lack, collected so that one error can list it all. */
#ifndef NDE_MODEL_FORM_REFUSALS_H
#define NDE_MODEL_FORM_REFUSALS_H

#include "model/form/form.h"

/* Start from zeros. It holds no memory of its own. */
typedef struct nde_refusals {
    int32_t n_causes;
    int64_t n_unlisted; /* refusals that found no room */
    struct nde_refusal {
        char cause[120];
        int64_t count;
    } causes[64];
} nde_refusals;

/* Such as "operator Det", or "Conv: attribute colour". Equal causes are counted, so leave the node's name out. */
void nde_add_refusal(nde_refusals *refusals, const char *format, ...) NDE_PRINTF(2, 3);

/* Refuses what the types of a form's nodes, at any depth, do not take. A node that is malformed is NDE_ERROR_FORMAT. */
void nde_check_nodes(nde_scope *s, const nde_form *form, nde_refusals *refusals);

/* If there are any, fails with NDE_ERROR_UNSUPPORTED and as many as a message holds. True if the scope has no error. */
bool nde_report_refusals(nde_scope *s, const nde_refusals *refusals);

#endif
