#include "model/form/form.h"

static nde_tensor *twin(const nde_form *copy, const nde_tensor *tensor)
{
    return tensor ? nde_form_tensor_at(copy, tensor->id) : NULL;
}

static void to_twins(nde_form *copy, nde_tensor **to, nde_tensor *const *from, int32_t count, bool defines)
{
    for (int32_t i = 0; to && i < count; i++) {
        to[i] = twin(copy, from[i]);
        if (to[i] && defines)
            to[i]->form = copy;
    }
}

static nde_tensor **twins(nde_scope *s, nde_form *copy, nde_tensor *const *tensors, int32_t count, bool defines)
{
    nde_tensor **list = (nde_tensor **)nde_form_allocate(s, copy, count, sizeof(nde_tensor *));
    to_twins(copy, list, tensors, count, defines);
    return list;
}

static void copy_form(nde_scope *s, nde_form *copy, const nde_form *form)
{
    if (!copy)
        return;
    copy->inputs = twins(s, copy, form->inputs, copy->n_inputs = form->n_inputs, true);
    copy->outputs = twins(s, copy, form->outputs, copy->n_outputs = form->n_outputs, false);
    copy->declared_outputs = form->declared_outputs;
    for (const nde_model_node *node = form->first; node && nde_scope_is_ok(s); node = node->next) {
        nde_model_node pattern = *node;
        pattern.inputs = twins(s, copy, node->inputs, node->n_inputs, false);
        pattern.outputs = twins(s, copy, node->outputs, node->n_outputs, true);
        nde_setting *settings = nde_form_allocate(s, copy, node->n_settings, sizeof *settings);
        for (int32_t i = 0; settings && i < node->n_settings; i++) {
            settings[i] = node->settings[i];
            if (nde_inner_form(node, i))
                copy_form(s, settings[i].form = nde_form_new(s, copy), nde_inner_form(node, i));
        }
        pattern.settings = settings;
        nde_form_add_node(s, copy, NULL, &pattern);
    }
}

/* Constants and variables move to the outermost form, which any other may read. */
nde_form *nde_form_clone(nde_scope *s, const nde_form *outermost)
{
    nde_form *copy = nde_form_new(s, NULL);
    for (int32_t id = 0; id < nde_form_tensor_count(outermost); id++) {
        nde_tensor *tensor = nde_form_add_tensor(s, copy, "", NULL);
        if (!tensor)
            break;
        *tensor = *nde_form_tensor_at(outermost, id);
        tensor->form = copy;
        tensor->producer = NULL;
        nde_retain(tensor->constant);
        nde_retain(tensor->variable);
    }
    if (nde_scope_is_ok(s))
        copy_form(s, copy, outermost);
    if (nde_scope_is_ok(s))
        return copy;
    nde_form_free(copy);
    return NULL;
}
