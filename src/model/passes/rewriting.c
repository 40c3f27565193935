/* What rules are made of. */
#include "model/passes/passes.h"

#include <string.h>

static void apply_within(nde_pass *pass, nde_form *form, nde_rule *rule)
{
    nde_scope *s = pass->scope;
    for (nde_model_node *node = form ? form->first : NULL, *next; node && nde_scope_is_ok(s); node = next) {
        next = node->next;
        for (int32_t i = 0; i < node->n_inputs; i++) {
            node->inputs[i] = nde_current_tensor(node->inputs[i]);
            if (node->inputs[i] && node->inputs[i]->form != form)
                node->inputs[i]->is_captured = true;
        }
        for (int32_t i = 0; i < node->n_settings; i++)
            apply_within(pass, nde_inner_form(node, i), rule);
        const int64_t mark = s->n_handles;
        if (nde_scope_is_ok(s))
            rule(pass, node);
        nde_scope_keep_only(s, mark, NULL);
    }
}

void nde_apply_rule(nde_pass *pass, nde_rule *rule)
{
    apply_within(pass, pass->form, rule);
    if (nde_scope_is_ok(pass->scope))
        nde_form_count_uses(pass->form);
}

bool nde_node_is(const nde_model_node *node, const char *type_name)
{
    return node && strcmp(node->type->name, type_name) == 0;
}

nde_model_node *nde_producer(const nde_tensor *tensor, const char *type_name)
{
    return tensor && nde_node_is(tensor->producer, type_name) && tensor->producer->outputs[0] == tensor
               ? tensor->producer
               : NULL;
}

static int64_t count_uses(const nde_model_node *node)
{
    int64_t count = 0;
    for (int32_t i = 0; i < node->n_outputs; i++)
        count += node->outputs[i] ? node->outputs[i]->n_uses : 0;
    return count;
}

/* It stops at the first, since it is asked again for each reader that a node with many outputs loses. */
static bool is_used(const nde_model_node *node)
{
    for (int32_t i = 0; i < node->n_outputs; i++)
        if (node->outputs[i] && node->outputs[i]->n_uses > 0)
            return true;
    return false;
}

nde_model_node *nde_sole_producer(const nde_tensor *tensor, const char *type_name)
{
    nde_model_node *node = nde_producer(tensor, type_name);
    return node && count_uses(node) == 1 && !tensor->is_captured ? node : NULL;
}

static nde_array *dense_constant(const nde_tensor *tensor)
{
    return tensor && tensor->constant && tensor->constant->storage ? tensor->constant : NULL;
}

bool nde_constant_number(nde_pass *pass, const nde_tensor *tensor, double *number)
{
    nde_scope *s = pass->scope;
    nde_array *x = dense_constant(tensor);
    return x && x->size == 1 && nde_read(s, nde_in_dtype(s, x, NDE_FLOAT64), number, 1, NDE_FLOAT64) == NDE_OK;
}

int32_t nde_constant_integers(nde_pass *pass, const nde_tensor *tensor, int64_t *items, int32_t capacity)
{
    nde_scope *s = pass->scope;
    nde_array *x = dense_constant(tensor);
    if (!x || x->size > capacity || nde_is_float(x->dtype))
        return -1;
    return nde_read(s, nde_in_dtype(s, x, NDE_INT64), items, x->size, NDE_INT64) == NDE_OK ? (int32_t)x->size : -1;
}

void nde_replace_uses(nde_tensor *old, nde_tensor *with)
{
    with = nde_current_tensor(with);
    if (!with || with == old)
        return;
    old->replacement = with;
    with->n_uses += old->n_uses;
    old->n_uses = 0;
}

/* Removes a producer that has lost its last use, and lists it to be looked at in its turn. */
static void discard_if_unused(nde_tensor **use, void *context)
{
    nde_model_node **removed = (nde_model_node **)context, *producer = (*use)->producer;
    if ((*use)->n_uses > 0)
        return;
    nde_set_constant(*use, NULL);
    /* The nodes inside a removed one have been counted out with it. */
    if (!producer || producer->mark == INT32_MIN || is_used(producer))
        return;
    nde_form_remove_node(producer);
    producer->previous = *removed;
    *removed = producer;
}

static void mark_inner_nodes(const nde_model_node *node)
{
    for (int32_t i = 0; i < node->n_settings; i++)
        for (nde_model_node *inner = nde_inner_form(node, i) ? nde_inner_form(node, i)->first : NULL; inner;
             inner = inner->next) {
            inner->mark = INT32_MIN;
            mark_inner_nodes(inner);
        }
}

/* Through a list, since a chain of nodes may be far deeper than the stack. */
void nde_discard_node(nde_model_node *node)
{
    nde_form_remove_node(node);
    node->previous = NULL;
    for (nde_model_node *removed = node; removed;) {
        node = removed;
        removed = node->previous;
        mark_inner_nodes(node);
        nde_visit_uses(node, discard_if_unused, (void *)&removed);
    }
}

static nde_model_node *add_like(nde_pass *pass, nde_model_node *before, nde_model_node pattern, const char *type_name)
{
    pattern.name = before->name;
    pattern.opset = before->opset;
    pattern.type = nde_find_node_type(type_name, NDE_OWN_TYPE);
    if (!pattern.type)
        pattern.type = nde_find_node_type(type_name, before->opset);
    return nde_form_add_node(pass->scope, before->form, before, &pattern);
}

nde_model_node *nde_replace_node(nde_pass *pass, nde_model_node *node, const char *type_name, nde_tensor *const *inputs,
                                 int32_t n_inputs, const nde_setting *settings, int32_t n_settings)
{
    const nde_model_node pattern = {.inputs = (nde_tensor **)inputs,
                                    .n_inputs = n_inputs,
                                    .outputs = node->outputs,
                                    .n_outputs = node->n_outputs,
                                    .settings = settings,
                                    .n_settings = n_settings};
    nde_model_node *added = add_like(pass, node, pattern, type_name);
    if (added)
        nde_discard_node(node);
    return added;
}

nde_tensor *nde_insert_node(nde_pass *pass, nde_model_node *before, const char *type_name, nde_tensor *const *inputs,
                            int32_t n_inputs, const nde_setting *settings, int32_t n_settings)
{
    nde_tensor *output = nde_form_add_tensor(pass->scope, before->form, "", NULL);
    const nde_model_node pattern = {.inputs = (nde_tensor **)inputs,
                                    .n_inputs = n_inputs,
                                    .outputs = &output,
                                    .n_outputs = 1,
                                    .settings = settings,
                                    .n_settings = n_settings};
    return add_like(pass, before, pattern, type_name) ? output : NULL;
}

nde_tensor *nde_new_constant(nde_pass *pass, nde_array *value)
{
    return value ? nde_form_add_tensor(pass->scope, pass->form, "", value) : NULL;
}

static void discard_if_dead(nde_pass *pass, nde_model_node *node)
{
    (void)pass;
    if (!is_used(node))
        nde_discard_node(node);
}

void nde_remove_dead_code(nde_pass *pass)
{
    nde_apply_rule(pass, discard_if_dead);
    for (int32_t id = 0; id < nde_form_tensor_count(pass->form); id++)
        if (nde_form_tensor_at(pass->form, id)->n_uses == 0)
            nde_set_constant(nde_form_tensor_at(pass->form, id), NULL);
}
