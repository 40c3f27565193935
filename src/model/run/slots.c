/* Where a run keeps each value, and when it lets go. */
#include "model/run/run.h"

typedef struct layout {
    nde_scope *scope;
    int32_t n_slots;
    bool *is_needed_later; /* by id */

    const nde_form *form;
    int32_t *drops, n_drops;
} layout;

static void give_slots(layout *at, nde_tensor *const *tensors, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        if (tensors[i])
            tensors[i]->slot = at->n_slots++;
}

/* The nodes are walked backwards, so the first use that is seen is the last. */
static void note_use(nde_tensor **use, void *context)
{
    layout *at = context;
    const nde_tensor *tensor = *use;
    if (!tensor || tensor->form != at->form || tensor->slot < at->form->first_slot || at->is_needed_later[tensor->id])
        return;
    at->is_needed_later[tensor->id] = true;
    at->drops[at->n_drops++] = tensor->slot;
}

static void find_drops(layout *at, nde_form *form)
{
    at->form = form;
    at->drops = nde_form_allocate(at->scope, form, form->inputs_slot - form->first_slot, sizeof(int32_t));
    for (int32_t i = 0; i < form->n_outputs; i++)
        at->is_needed_later[form->outputs[i]->id] |= form->outputs[i]->form == form;
    for (nde_model_node *node = form->last; node && at->drops; node = node->previous) {
        at->n_drops = 0;
        /* Outputs first, so that a deferred result goes before the arrays that it holds. */
        for (int32_t i = 0; i < node->n_outputs; i++)
            note_use(&node->outputs[i], at);
        nde_visit_uses(node, note_use, at);
        node->drops = at->drops;
        node->n_drops = at->n_drops;
        at->drops += at->n_drops;
    }
}

static void lay_out(layout *at, nde_form *form)
{
    int32_t most_inputs = 0, most_outputs = 0;
    form->first_slot = at->n_slots;
    give_slots(at, form->inputs, form->n_inputs);
    for (nde_model_node *node = form->first; node; node = node->next) {
        give_slots(at, node->outputs, node->n_outputs);
        most_inputs = (int32_t)nde_larger(most_inputs, node->n_inputs);
        most_outputs = (int32_t)nde_larger(most_outputs, nde_output_room(node));
    }
    form->inputs_slot = at->n_slots;
    form->outputs_slot = form->inputs_slot + most_inputs;
    at->n_slots = form->outputs_slot + most_outputs;
    find_drops(at, form);
    for (nde_model_node *node = form->first; node; node = node->next)
        for (int32_t i = 0; i < node->n_settings; i++)
            if (nde_inner_form(node, i))
                lay_out(at, nde_inner_form(node, i));
}

int32_t nde_assign_slots(nde_scope *s, nde_form *outermost)
{
    const int32_t n_tensors = outermost ? nde_form_tensor_count(outermost) : 0;
    /* Slot 0 stays empty, and is that of every constant. */
    layout at = {.scope = s, .n_slots = 1, .is_needed_later = nde_form_allocate(s, outermost, n_tensors, sizeof(bool))};
    if (!outermost || !at.is_needed_later)
        return -1;
    for (int32_t id = 0; id < n_tensors; id++) {
        nde_tensor *tensor = nde_form_tensor_at(outermost, id);
        tensor->slot = tensor->variable ? at.n_slots++ : 0;
    }
    lay_out(&at, outermost);
    return at.n_slots;
}
