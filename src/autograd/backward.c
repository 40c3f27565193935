/* nde_grad: a walk back through a graph, recording each operator's gradient. */
#include "autograd/pullback.h"
#include "autograd/twins.h"
#include "graph/graph.h"

#include <ndengine/ndengine.h>

typedef struct node_state {
    const nde_gradient_rule *rule;
    bool is_wanted;         /* it is a float that depends on a symbol that was asked about */
    bool passes_on;         /* an input of its own is wanted */
    bool is_behind_complex; /* it depends on one that is wanted, by way of complex numbers */
    nde_adjoint adjoint;
    nde_terms of_later[NDE_MAX_RESULTS - 1]; /* the gradients of a call's later results */
    bool has_later;
} node_state;

static bool is_behind_complex(const nde_node *node, const int64_t *inputs, const node_state *states)
{
    const nde_dtype dtype = node->object.handle->dtype;
    bool is = false;
    for (int64_t k = 0; node->op && nde_kind_of(dtype) >= NDE_KIND_FLOAT && k < node->object.n_parts; k++)
        if (inputs[k] != NDE_NOWHERE)
            is |= states[inputs[k]].is_behind_complex || (nde_is_complex(dtype) && states[inputs[k]].is_wanted);
    return is && strcmp(node->op->name, "stop_gradient") != 0;
}

static void find_wanted(const nde_graph *graph, node_state *states)
{
    for (int64_t i = 0; i < graph->n_nodes; i++) {
        const nde_node *node = nde_node_at(graph, i);
        const int64_t *inputs = graph->inputs + graph->nodes[i].first_input;
        states[i].adjoint.is_parameter =
            node->kind == NDE_NODE_PARAMETER || (node->op == &nde_alias_op && states[inputs[0]].adjoint.is_parameter);
        const bool is_float = nde_is_float(node->object.handle->dtype);
        states[i].rule = node->op && (is_float || node->op->run_several) ? nde_gradient_rule_of(node->op) : NULL;
        for (int64_t k = 0; states[i].rule && k < node->object.n_parts; k++)
            states[i].passes_on |= inputs[k] != NDE_NOWHERE && states[inputs[k]].is_wanted;
        if (node->op == &nde_result_op)
            states[i].passes_on = is_float && states[inputs[0]].passes_on;
        states[i].is_wanted |= is_float && states[i].passes_on;
        states[i].is_behind_complex = is_behind_complex(node, inputs, states);
        if (states[i].passes_on && !states[i].adjoint.is_parameter)
            states[i].adjoint.uses_reach = NDE_USES_ANY_REACH;
    }
}

/* The call is asked once for each input, when the gradients of all its results are known. */
static void hand_to_call(nde_scope *s, const nde_node *result, node_state *state, node_state *call)
{
    nde_terms_add(s, &call->of_later[nde_result_index(result) - 1],
                  nde_terms_total(s, &state->adjoint.gradient, result->object.handle), NDE_TERM_DENSE);
    call->has_later = true;
}

typedef struct node_inputs {
    node_state *states;
    const int64_t *positions, *twins;
} node_inputs;

static nde_adjoint *adjoint_of(void *context, int32_t input)
{
    const node_inputs *inputs = context;
    const int64_t position = inputs->positions[input];
    const bool is_wanted = position != NDE_NOWHERE && inputs->states[position].is_wanted;
    return is_wanted ? &inputs->states[inputs->twins[position]].adjoint : NULL;
}

static void step_back(nde_scope *s, const nde_graph *graph, node_state *states, const int64_t *twins, int64_t position)
{
    const nde_node *node = nde_node_at(graph, position);
    node_state *state = &states[position];
    nde_array *y = node->object.handle;
    nde_past_call past = {.op = node->op,
                          .attributes = node->attributes,
                          .rule = state->rule,
                          .inputs = node->object.parts,
                          .n_inputs = (int32_t)node->object.n_parts,
                          .results = {y},
                          .upstreams = {nde_terms_total(s, &state->adjoint.gradient, y)},
                          .adjoint_of = adjoint_of,
                          .context = &(node_inputs){states, graph->inputs + graph->nodes[position].first_input, twins}};
    if (!state->has_later)
        past.reach = nde_reach_of(s, &state->adjoint, y);
    if (node->op->run_several) {
        nde_record_results(s, y, past.results);
        for (int32_t i = 1; i < node->op->n_outputs; i++)
            past.upstreams[i] = nde_terms_total(s, &state->of_later[i - 1], past.results[i]);
    }
    nde_pull_back(s, &past, 0);
}

static void walk_back(nde_scope *s, const nde_graph *graph, node_state *states, const int64_t *twins)
{
    const int64_t mark = s->n_handles, last = graph->n_nodes - 1;
    nde_array *loss = graph->nodes[last].symbol;
    if (states[last].is_behind_complex)
        nde_scope_fail(s, NDE_ERROR_DTYPE, "grad: no gradient passes through complex numbers; use stop_gradient");
    loss = nde_is_sparse(loss) ? nde_to_dense(s, loss) : loss;
    nde_terms_add(s, &states[last].adjoint.gradient, nde_ones_like(s, loss, NDE_DEFAULT_DTYPE), NDE_TERM_DENSE);
    for (int64_t i = last; i >= 0 && nde_scope_is_ok(s); i--) {
        const bool has_work = (states[i].adjoint.gradient.count > 0 || states[i].has_later) && states[i].passes_on;
        if (has_work && nde_node_at(graph, i)->op == &nde_result_op)
            hand_to_call(s, nde_node_at(graph, i), &states[i],
                         &states[twins[graph->inputs[graph->nodes[i].first_input]]]);
        else if (has_work)
            step_back(s, graph, states, twins, i);
        nde_terms_clear(&states[i].adjoint.reached);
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
    node_state *states = graph ? nde_calloc((size_t)graph->n_nodes * (sizeof *states + sizeof(int64_t))) : NULL;
    if (!states) {
        nde_scope_fail(s, NDE_ERROR_MEMORY, "grad: out of memory for the nodes");
        nde_scope_keep_only(s, mark, NULL);
        return;
    }
    int64_t *twins = (int64_t *)(states + graph->n_nodes);
    for (int32_t i = 0; i < count; i++) {
        const int64_t position = nde_graph_position(graph, with_respect_to[i]);
        if (position != NDE_NOWHERE)
            twins[position] = states[position].is_wanted = true;
    }
    find_wanted(graph, states);
    if (nde_find_twins(graph, twins))
        walk_back(s, graph, states, twins);
    else
        nde_scope_fail(s, NDE_ERROR_MEMORY, "grad: out of memory for the nodes");
    for (int32_t i = 0; i < count; i++) {
        const int64_t position = nde_graph_position(graph, with_respect_to[i]);
        nde_array *total =
            position == NDE_NOWHERE ? NULL : nde_terms_total(s, &states[position].adjoint.gradient, with_respect_to[i]);
        grads[i] = nde_retain(total ? total : nde_zeros_like(s, with_respect_to[i], NDE_DEFAULT_DTYPE));
    }
    for (int64_t i = 0; i < graph->n_nodes; i++) {
        nde_adjoint_clear(&states[i].adjoint);
        for (int k = 0; k < NDE_MAX_RESULTS - 1; k++)
            nde_terms_clear(&states[i].of_later[k]);
    }
    nde_free(states);
    nde_scope_keep_only(s, mark, NULL);
    for (int32_t i = 0; i < count; i++) {
        nde_scope_hold(s, grads[i]);
        nde_release(grads[i]);
    }
    if (!nde_scope_is_ok(s))
        nde_scope_keep_only(s, mark, NULL);
}

nde_status nde_grad(nde_scope *s, nde_array *loss, nde_array *const *with_respect_to, int32_t count, nde_array **grads)
{
    if (check_call(s, loss, with_respect_to, count, grads))
        differentiate(s, loss, with_respect_to, count, grads);
    for (int32_t i = 0; grads && i < count && !nde_scope_is_ok(s); i++)
        grads[i] = NULL;
    return nde_scope_status(s);
}
