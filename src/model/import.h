/* What an importer is given, and how it ends.
 *
 *     nde_refusals refusals = {0};
 *     nde_form *form = nde_form_new(s, NULL);
 *     ... add tensors and nodes, each after its inputs; nde_add_refusal whatever has no translation ...
 *     return nde_model_from_form(s, form, &refusals, options);
 */
#ifndef NDE_MODEL_IMPORT_H
#define NDE_MODEL_IMPORT_H

#include "model/form/refusals.h"

#include <ndengine/model.h>

/* Fills *options from a caller's, which may be NULL, or of another version's size. */
bool nde_take_model_options(nde_scope *s, const nde_model_options *given, nde_model_options *options);

/* Checks each node against its type, reports the refusals if there are any, and otherwise optimises. It takes the form,
 * even after an error. `refusals` may be NULL.
 *
 * The form has its inputs and outputs, in lists from nde_form_allocate. A tensor that is neither an input nor a node's
 * output has a `constant` or a `variable`, unless something was refused. Constants are best made on the CPU: those that
 * belong on the scope's device are moved. Nothing else may write to a constant's elements. */
nde_model *nde_model_from_form(nde_scope *s, nde_form *form, nde_refusals *refusals, const nde_model_options *options);

#endif
