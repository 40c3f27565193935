/* Which tensors a node uses, and so which nodes it must follow. */
#include "model/form/node_type.h"

#include <stdio.h>

nde_tensor *nde_current_tensor(nde_tensor *tensor)
{
    while (tensor && tensor->replacement)
        tensor = tensor->replacement;
    return tensor;
}

void nde_visit_uses(nde_model_node *node, void (*visit)(nde_tensor **use, void *context), void *context)
{
    for (int32_t i = 0; i < node->n_inputs; i++)
        if (node->inputs[i])
            visit(&node->inputs[i], context);
    for (int32_t i = 0; i < node->n_settings; i++) {
        const nde_form *inner = nde_inner_form(node, i);
        if (!inner)
            continue;
        for (nde_model_node *inside = inner->first; inside; inside = inside->next)
            nde_visit_uses(inside, visit, context);
        for (int32_t j = 0; j < inner->n_outputs; j++)
            visit(&inner->outputs[j], context);
    }
}

void nde_blame_node(nde_scope *s, const nde_model_node *node)
{
    char name[200];
    const bool by_output = !*node->name && node->n_outputs > 0 && node->outputs[0];
    snprintf(name, sizeof name, "%s node %s\"%.120s\"", node->type->name, by_output ? "of " : "",
             by_output ? node->outputs[0]->name : node->name);
    nde_scope_blame(s, name);
}

enum { UNSEEN, WAITING, PLACED };

/* A depth-first search with its own stack, since a chain of nodes may be far deeper than the thread's. */
typedef struct search {
    nde_scope *scope;
    nde_form *form;
    nde_model_node **stack;
    int64_t depth;
} search;

static void count_use(nde_tensor **use, void *count)
{
    (void)use;
    ++*(int64_t *)count;
}

static void push_producer(nde_tensor **use, void *context)
{
    search *at = context;
    nde_model_node *producer = (*use)->producer;
    if (!producer || producer->form != at->form)
        return;
    if (producer->mark == WAITING)
        nde_scope_fail(at->scope, NDE_ERROR_FORMAT, "the nodes form a cycle, through \"%.120s\"", (*use)->name);
    else if (producer->mark == UNSEEN)
        at->stack[at->depth++] = producer;
}

static void place_last(nde_form *form, nde_model_node *node)
{
    node->mark = PLACED;
    node->previous = form->last;
    node->next = NULL;
    *(form->last ? &form->last->next : &form->first) = node;
    form->last = node;
}

void nde_form_sort(nde_scope *s, nde_form *form)
{
    int64_t most = 1;
    for (nde_model_node *node = form && nde_scope_is_ok(s) ? form->first : NULL; node; node = node->next) {
        for (int32_t i = 0; i < node->n_settings; i++)
            nde_form_sort(s, nde_inner_form(node, i));
        node->mark = UNSEEN;
        most++;
        nde_visit_uses(node, count_use, &most);
    }
    if (!form || !nde_scope_is_ok(s))
        return;
    search at = {s, form, (nde_model_node **)nde_malloc((size_t)most * sizeof(nde_model_node *)), 0};
    if (!at.stack) {
        nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory for a model's nodes");
        return;
    }
    for (nde_model_node *node = form->last; node; node = node->previous)
        at.stack[at.depth++] = node;
    form->first = form->last = NULL;
    while (at.depth > 0 && nde_scope_is_ok(s)) {
        nde_model_node *node = at.stack[at.depth - 1];
        if (node->mark == UNSEEN) {
            node->mark = WAITING;
            nde_visit_uses(node, push_producer, &at);
            continue;
        }
        at.depth--;
        if (node->mark == WAITING)
            place_last(form, node);
    }
    nde_free((void *)at.stack);
}
