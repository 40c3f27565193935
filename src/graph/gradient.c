/* Reverse-mode differentiation: a walk back through a graph, recording each operator's gradient. */
#include "graph/graph.h"
#include "ops/adjoints.h"
#include "ops/elementwise_rules.h"
#include "ops/sparse.h"

#include <ndengine/ndengine.h>

typedef struct node_state {
    bool is_wanted;      /* it is a float that depends on a symbol that was asked about */
    bool is_parameter;   /* or another name for one */
    nde_array *gradient; /* so far; a reference */
} node_state;

static void find_wanted(const nde_graph *graph, node_state *states)
{
    for (int64_t i = 0; i < graph->n_nodes; i++) {
        const nde_node *node = nde_node_at(graph, i);
        const int64_t *inputs = graph->inputs + graph->nodes[i].first_input;
        states[i].is_parameter =
            node->kind == NDE_NODE_PARAMETER || (node->op == &nde_alias_op && states[inputs[0]].is_parameter);
        for (int64_t k = 0;
             node->op && node->op->gradient && nde_is_float(node->object.handle->dtype) && k < node->object.n_parts;
             k++)
            states[i].is_wanted |= inputs[k] != NDE_NOWHERE && states[inputs[k]].is_wanted;
    }
}

static nde_array *dense(nde_scope *s, nde_array *x)
{
    return nde_is_sparse(x) == 1 ? nde_to_dense(s, x) : x;
}

/* With open extents nothing else shows that an input was not broadcast. */
static bool keeps_shape(const nde_backward *b)
{
    const nde_application *call = b->call;
    for (int32_t i = 0; i < call->n_inputs; i++)
        if (i != b->input && call->inputs[i]->ndim > 0)
            return false;
    return call->op->run == nde_run_elementwise || call->op == &nde_alias_op;
}

/* In the input's own shape and dtype. NULL for zeros. */
static nde_array *gradient_of_input(nde_scope *s, nde_backward *b)
{
    /* The operators that take a sparse input need only its shape here. */
    if (nde_is_sparse(b->x))
        b->x = nde_zeros_like(s, b->x, NDE_DEFAULT_DTYPE);
    nde_array *gradient = b->x ? b->call->op->gradient(s, b) : NULL;
    if (!gradient)
        return NULL;
    if (b->wants_rows && nde_is_sparse(gradient) &&
        (nde_node_operator(gradient)->gives_rows || b->call->op == &nde_alias_op))
        return nde_in_dtype(s, gradient, b->x->dtype);
    gradient = dense(s, gradient);
    return keeps_shape(b) ? nde_in_dtype(s, gradient, b->x->dtype) : nde_sum_like(s, gradient, b->x);
}

static void add_to(nde_scope *s, node_state *state, nde_array *gradient)
{
    nde_array *so_far = state->gradient;
    if (so_far)
        gradient = nde_is_sparse(so_far) && nde_is_sparse(gradient) ? nde_add_rows(s, so_far, gradient)
                                                                    : nde_add(s, dense(s, so_far), dense(s, gradient));
    state->gradient = nde_retain(gradient);
    nde_release(so_far);
}

static void step_back(nde_scope *s, const nde_graph *graph, node_state *states, int64_t position)
{
    const nde_node *node = nde_node_at(graph, position);
    const int64_t *inputs = graph->inputs + graph->nodes[position].first_input;
    nde_array *const *symbols = node->object.parts;
    const int32_t count = (int32_t)node->object.n_parts;
    nde_application call;
    if (!nde_describe(&call, s, node->op, symbols, count, &node->attributes))
        return;
    for (int32_t i = 0; i < count; i++) {
        if (inputs[i] == NDE_NOWHERE || !states[inputs[i]].is_wanted)
            continue;
        nde_backward b = {.call = &call,
                          .input = i,
                          .x = symbols[i],
                          .other = count == 2 ? symbols[1 - i] : NULL,
                          .y = node->object.handle,
                          .upstream = states[position].gradient,
                          .wants_rows = states[inputs[i]].is_parameter && symbols[i]->ndim > 1};
        nde_array *gradient = gradient_of_input(s, &b);
        if (gradient)
            add_to(s, &states[inputs[i]], gradient);
    }
}

static void walk_back(nde_scope *s, const nde_graph *graph, node_state *states)
{
    const int64_t mark = s->n_handles, last = graph->n_nodes - 1;
    states[last].gradient = nde_retain(nde_ones_like(s, dense(s, graph->nodes[last].symbol), NDE_DEFAULT_DTYPE));
    for (int64_t i = last; i >= 0 && nde_scope_is_ok(s); i--) {
        const nde_op *op = nde_node_at(graph, i)->op;
        if (states[i].gradient && op && op->gradient)
            step_back(s, graph, states, i);
        nde_scope_keep_only(s, mark, NULL);
    }
}

static bool check_symbol(nde_scope *s, const char *role, const nde_array *symbol)
{
    if (!nde_node_of(symbol))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "grad: %s is %s", role, symbol ? "not a symbol" : "NULL");
    return nde_is_float(symbol->dtype) || nde_scope_fail(s, NDE_ERROR_DTYPE, "grad: %s, \"%.200s\", is %s, not a float",
                                                         role, nde_node_name(symbol), nde_dtype_name(symbol->dtype));
}

static bool check_call(nde_scope *s, const nde_array *loss, nde_array *const *with_respect_to, int32_t count,
                       nde_array *const *grads)
{
    if (!nde_scope_enter(s, "grad") || !check_symbol(s, "the loss", loss))
        return false;
    if (loss->size != 1)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "grad: the loss has shape %s, not one element; sum it first",
                              NDE_SHAPE_TEXT(loss));
    if (count < 0 || (count > 0 && (!with_respect_to || !grads)))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "grad: a list is NULL, or the count of %d is negative", count);
    for (int32_t i = 0; i < count; i++)
        if (!check_symbol(s, "a variable", with_respect_to[i]))
            return false;
    return true;
}

static void differentiate(nde_scope *s, nde_array *loss, nde_array *const *with_respect_to, int32_t count,
                          nde_array **grads)
{
    const int64_t mark = s->n_handles;
    const nde_graph *graph = nde_graph_create(s, &loss, 1);
    node_state *states = graph ? nde_calloc((size_t)graph->n_nodes * sizeof *states) : NULL;
    if (!states) {
        nde_scope_fail(s, NDE_ERROR_MEMORY, "grad: out of memory for the nodes");
        nde_scope_keep_only(s, mark, NULL);
        return;
    }
    for (int32_t i = 0; i < count; i++)
        if (nde_graph_position(graph, with_respect_to[i]) != NDE_NOWHERE)
            states[nde_graph_position(graph, with_respect_to[i])].is_wanted = true;
    find_wanted(graph, states);
    walk_back(s, graph, states);
    for (int32_t i = 0; i < count; i++) {
        const int64_t position = nde_graph_position(graph, with_respect_to[i]);
        nde_array *gradient = position == NDE_NOWHERE ? NULL : states[position].gradient;
        grads[i] = gradient ? nde_scope_hold(s, gradient) : nde_zeros_like(s, with_respect_to[i], NDE_DEFAULT_DTYPE);
    }
    for (int64_t i = 0; i < graph->n_nodes; i++)
        nde_release(states[i].gradient);
    nde_free(states);
    nde_scope_keep_these(s, mark, grads, count);
}

nde_status nde_grad(nde_scope *s, nde_array *loss, nde_array *const *with_respect_to, int32_t count, nde_array **grads)
{
    if (check_call(s, loss, with_respect_to, count, grads))
        differentiate(s, loss, with_respect_to, count, grads);
    for (int32_t i = 0; grads && i < count && !nde_scope_is_ok(s); i++)
        grads[i] = NULL;
    return nde_scope_status(s);
}
