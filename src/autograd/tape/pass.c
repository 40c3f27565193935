/* A backward pass over a tape, from its heads to its leaves. */
#include "autograd/tape/attach.h"
#include "autograd/tape/calls.h"
#include "autograd/tape/edges.h"
#include "autograd/tape/parts.h"
#include "autograd/tape/recorder.h"
#include "autograd/tape/values.h"

#include <ndengine/ndengine.h>

typedef struct pass {
    nde_plan plan;
    nde_array *const *heads, *const *head_grads, *const *variables;
    int32_t n_heads, n_variables;
    uint32_t flags;
    bool fills_attached; /* or else it is for the variables */
    nde_edge *edges;     /* of the heads and then the variables; references */
    nde_stand_ins stand_ins;
} pass;

static bool check_list(const pass *p, const char *role, nde_array *const *arrays, int32_t count)
{
    nde_scope *s = p->plan.scope;
    const char *call = p->plan.call;
    if (count < 0 || (count > 0 && !arrays))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: a list is NULL, or the count of %d is negative", call, count);
    for (int32_t i = 0; i < count; i++) {
        if (!nde_check_array(s, call, arrays[i]))
            return false;
        if (!nde_is_float(arrays[i]->dtype))
            return nde_scope_fail(s, NDE_ERROR_DTYPE, "%s: %s is %s, and only floats have gradients", call, role,
                                  nde_dtype_name(arrays[i]->dtype));
        if (!nde_has_tape(arrays[i]))
            return nde_scope_fail(s, NDE_ERROR_ARGUMENT,
                                  "%s: nothing was recorded for %s; compute it while recording, from an array with a "
                                  "gradient attached",
                                  call, role);
    }
    return true;
}

static bool check_head_grad(const pass *p, const nde_array *head, const nde_array *gradient)
{
    nde_scope *s = p->plan.scope;
    const char *call = p->plan.call;
    if (!gradient)
        return head->size == 1 ||
               nde_scope_fail(s, NDE_ERROR_SHAPE,
                              "%s: the loss has shape %s, not one element; sum it first, or give its gradient", call,
                              NDE_SHAPE_TEXT(head));
    if (!nde_check_array(s, call, gradient))
        return false;
    if (gradient->storage && gradient->storage->device != head->storage->device)
        return nde_scope_fail(s, NDE_ERROR_DEVICE, "%s: a head and its gradient are on different devices", call);
    return gradient->ndim == 0 || nde_shapes_agree(head->shape, head->ndim, gradient->shape, gradient->ndim) ||
           nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: a head has shape %s, but its gradient %s", call,
                          NDE_SHAPE_TEXT(head), NDE_SHAPE_TEXT(gradient));
}

static bool check_call(const pass *p)
{
    nde_scope *s = p->plan.scope;
    if (!nde_scope_enter(s, p->plan.call) || !check_list(p, "the loss", p->heads, p->n_heads) ||
        !check_list(p, "a variable", p->variables, p->n_variables))
        return false;
    if (p->flags & ~(uint32_t)(NDE_RETAIN_GRAPH | NDE_CREATE_GRAPH))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the flags are %u", p->plan.call, p->flags);
    for (int32_t i = 0; i < p->n_heads; i++)
        if (!check_head_grad(p, p->heads[i], p->head_grads ? p->head_grads[i] : NULL))
            return false;
    return true;
}

static nde_adjoint *adjoint_at(const pass *p, nde_edge edge)
{
    const nde_visit *visit = nde_plan_find(&p->plan, edge.node);
    return visit ? &p->plan.adjoints[visit->first_result + edge.result] : NULL;
}

static bool mark_variables(pass *p)
{
    nde_scope *s = p->plan.scope;
    for (int32_t i = 0; i < p->n_variables && nde_scope_is_ok(s); i++) {
        const nde_edge edge = p->edges[p->n_heads + i] = nde_edge_of(s, p->variables[i]);
        nde_visit *visit = nde_plan_find(&p->plan, edge.node);
        if (visit)
            visit->is_variable = true;
        else if (edge.node && edge.node->kind == NDE_TAPE_VIEW)
            nde_scope_fail(s, NDE_ERROR_ARGUMENT,
                           "gradients: a variable is a view; ask for its base, or record a copy");
    }
    for (nde_visit *visit = p->plan.visits; p->fills_attached && visit < p->plan.visits + p->plan.n_visits; visit++)
        visit->is_variable = visit->node->kind == NDE_TAPE_LEAF && nde_leaf_flags(visit->node) != NDE_GRAD_NULL;
    return nde_scope_is_ok(s);
}

static bool make_plan(pass *p)
{
    nde_plan *plan = &p->plan;
    p->edges = nde_calloc(((size_t)p->n_heads + (size_t)p->n_variables) * sizeof(nde_edge));
    if (!p->edges)
        return nde_tape_out_of_memory(plan->scope);
    for (int32_t i = 0; i < p->n_heads; i++) {
        p->edges[i] = nde_edge_of(plan->scope, p->heads[i]);
        if (!p->edges[i].node)
            return nde_scope_fail(plan->scope, NDE_ERROR_ARGUMENT, "%s: the loss is no longer tracked", plan->call);
        if (!nde_plan_add(plan, p->edges[i].node))
            return false;
    }
    if (!mark_variables(p) || !nde_plan_finish(plan))
        return false;
    for (const nde_visit *visit = plan->visits; visit < plan->visits + plan->n_visits; visit++)
        if (p->fills_attached && visit->is_variable && !(p->flags & NDE_CREATE_GRAPH))
            plan->adjoints[visit->first_result].is_parameter = !(nde_leaf_flags(visit->node) & NDE_GRAD_DENSE);
    return true;
}

static bool has_succeeded(const nde_storage *storage)
{
    nde_scheduler_lock_briefly(storage->engine->scheduler);
    const bool is_done = !storage->fusion && !storage->speculation && nde_variable_is_free(&storage->var, NDE_READS) &&
                         !storage->var.failure;
    nde_scheduler_unlock_briefly(storage->engine->scheduler);
    return is_done;
}

/* It fails if the head does, so that no gradient of a failed loss looks sound. */
static nde_array *seed_for(nde_scope *s, nde_array *head, nde_array *given)
{
    nde_array *seed = given ? nde_broadcast_to(s, nde_astype(s, given, head->dtype), head->shape, head->ndim)
                            : nde_filled(s, 1, s->device, head->dtype, head->shape, head->ndim);
    if (!seed || has_succeeded(head->storage))
        return seed;
    const nde_application call = {.scope = s, .op = &nde_alias_op, .device = s->device};
    if (!s->recorder || !nde_has_tape(seed))
        return nde_copy_after(&call, seed, head);
    return nde_multiply(s, seed, nde_copy_after(&call, nde_filled(s, 1, s->device, head->dtype, NULL, 0), head));
}

static void deliver(nde_scope *s, nde_tape_node *leaf, nde_terms *terms)
{
    const int64_t mark = s->n_handles;
    nde_array *total = nde_terms_total(s, terms, NULL);
    nde_scope_keep_only(s, mark, NULL);
    if (!total || total->storage)
        total = nde_private_total(s, terms, &leaf->values[0], leaf->values[0].dtype);
    nde_deliver_gradient(s, leaf, total);
}

static bool has_gradient(const nde_plan *plan, const nde_visit *visit)
{
    for (int32_t i = 0; i < visit->node->n_results; i++)
        if (plan->adjoints[visit->first_result + i].gradient.count > 0)
            return true;
    return false;
}

static void step_back(pass *p, nde_visit *visit)
{
    nde_plan *plan = &p->plan;
    nde_scope *s = plan->scope;
    nde_tape_node *node = visit->node;
    nde_adjoint *own = &plan->adjoints[visit->first_result];
    s->device = node->values[node->n_inputs].device;
    if (node->kind == NDE_TAPE_LEAF && visit->is_variable && p->fills_attached)
        deliver(s, node, &own->gradient);
    if (!visit->passes_on || !has_gradient(plan, visit))
        return;
    if (node->kind == NDE_TAPE_OPERATOR)
        nde_back_through_operator(plan, visit, &p->stand_ins);
    else if (node->kind == NDE_TAPE_VIEW)
        nde_back_through_view(s, node, own, nde_adjoint_of_input(plan, visit, 0));
    else if (node->kind == NDE_TAPE_WRITE)
        nde_back_through_write(s, node, own, nde_adjoint_of_input(plan, visit, NDE_BASE_BEFORE),
                               nde_adjoint_of_input(plan, visit, NDE_WRITTEN));
    else if (node->kind == NDE_TAPE_CUSTOM)
        nde_back_through_custom(plan, visit);
}

/* Copies, since the pass goes on with what it has gathered. */
static void take_for_variables(const pass *p, const nde_visit *visit, nde_array **grads)
{
    nde_scope *s = p->plan.scope;
    for (int32_t i = 0; i < p->n_variables; i++) {
        const nde_edge edge = p->edges[p->n_heads + i];
        nde_terms *terms =
            edge.node == visit->node ? &p->plan.adjoints[visit->first_result + edge.result].gradient : NULL;
        if (terms && terms->count > 0)
            grads[i] = nde_retain(nde_copy(s, nde_terms_total(s, terms, NULL)));
    }
}

/* A leaf's visit lasts to the end, in case the pass fails. */
static void walk_back(pass *p, nde_array **grads)
{
    nde_plan *plan = &p->plan;
    nde_scope *s = plan->scope;
    const int64_t mark = s->n_handles;
    for (int32_t i = 0; i < p->n_heads; i++) {
        nde_adjoint *head = adjoint_at(p, p->edges[i]);
        s->device = p->heads[i]->storage->device;
        nde_terms_add(s, &head->gradient, seed_for(s, p->heads[i], p->head_grads ? p->head_grads[i] : NULL),
                      NDE_TERM_DENSE);
        head->is_all_reached = true;
    }
    for (int64_t i = 0; i < plan->n_visits && nde_scope_is_ok(s); i++) {
        nde_visit *visit = &plan->visits[plan->order[i]];
        nde_scope_keep_only(s, mark, NULL);
        if (visit->is_variable)
            take_for_variables(p, visit, grads);
        step_back(p, visit);
        nde_scope_keep_only(s, mark, NULL);
        if (visit->node->kind == NDE_TAPE_LEAF)
            nde_adjoint_clear(&plan->adjoints[visit->first_result]);
        else
            nde_plan_end_visit(plan, visit, !(p->flags & NDE_RETAIN_GRAPH) && (visit->passes_on || p->fills_attached));
    }
    for (int64_t i = 0; p->fills_attached && !nde_scope_is_ok(s) && i < plan->n_visits; i++)
        if (plan->visits[i].is_variable)
            nde_fail_leaf(plan->visits[i].node, s->error.status);
}

/* Stores a reference to each variable's gradient, or leaves NULL. */
static void run(pass *p, nde_array **grads)
{
    nde_scope *s = p->plan.scope;
    const int64_t mark = s->n_handles;
    const nde_recorder *recorder = s->recorder;
    const bool is_paused = s->is_paused;
    nde_device *device = s->device;
    s->recorder = p->flags & NDE_CREATE_GRAPH ? &nde_tape_recorder : NULL;
    s->is_paused = false;
    if (make_plan(p))
        walk_back(p, grads);
    nde_scope_keep_only(s, mark, NULL);
    nde_plan_free(&p->plan);
    nde_stand_ins_clear(&p->stand_ins);
    for (int64_t i = 0; p->edges && i < (int64_t)p->n_heads + p->n_variables; i++)
        nde_tape_release(p->edges[i].node);
    nde_free(p->edges);
    s->recorder = recorder;
    s->is_paused = is_paused;
    s->device = device;
    nde_free_orphans();
}

nde_status nde_backward_from(nde_scope *s, nde_array *const *heads, nde_array *const *head_grads, int32_t n_heads,
                             uint32_t flags)
{
    pass p = {.plan = {.scope = s, .call = "backward"},
              .heads = heads,
              .head_grads = head_grads,
              .n_heads = n_heads,
              .flags = flags,
              .fills_attached = true};
    if (check_call(&p))
        run(&p, NULL);
    return nde_scope_status(s);
}

nde_status nde_backward(nde_scope *s, nde_array *loss)
{
    return nde_backward_from(s, &loss, NULL, 1, 0);
}

static void hand_over(nde_scope *s, nde_array *const *variables, nde_array **found, int32_t count, nde_array **grads)
{
    const int64_t mark = s->n_handles;
    for (int32_t i = 0; i < count; i++) {
        const nde_array *x = variables[i];
        grads[i] =
            found[i] ? nde_scope_hold(s, found[i]) : nde_filled(s, 0, x->storage->device, x->dtype, x->shape, x->ndim);
        nde_release(found[i]);
    }
    if (!nde_scope_is_ok(s))
        nde_scope_keep_only(s, mark, NULL);
}

nde_status nde_gradients(nde_scope *s, nde_array *const *heads, nde_array *const *head_grads, int32_t n_heads,
                         nde_array *const *variables, int32_t n_variables, uint32_t flags, nde_array **grads)
{
    pass p = {.plan = {.scope = s, .call = "gradients"},
              .heads = heads,
              .head_grads = head_grads,
              .n_heads = n_heads,
              .variables = variables,
              .n_variables = n_variables,
              .flags = flags};
    if (n_variables > 0 && !grads)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "gradients: the list for the gradients is NULL");
    if (grads && check_call(&p)) {
        nde_array **found = (nde_array **)nde_calloc((size_t)n_variables * sizeof(nde_array *));
        if (found) {
            run(&p, found);
            hand_over(s, variables, found, n_variables, grads);
        } else {
            nde_tape_out_of_memory(s);
        }
        nde_free((void *)found);
    }
    for (int32_t i = 0; grads && i < n_variables && !nde_scope_is_ok(s); i++)
        grads[i] = NULL;
    return nde_scope_status(s);
}
