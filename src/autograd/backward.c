/* Reverse-mode differentiation: a walk back through a graph, recording each operator's gradient. */
#include "autograd/reach.h"
#include "autograd/terms.h"
#include "autograd/twins.h"
#include "graph/graph.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

typedef struct node_state {
    const nde_gradient_rule *rule;
    bool is_wanted;    /* it is a float that depends on a symbol that was asked about */
    bool passes_on;    /* an input of its own is wanted */
    bool is_parameter; /* or another name for one */
    nde_terms gradient;
    nde_terms of_later[NDE_MAX_RESULTS - 1]; /* the gradients of a call's later results */
    bool has_later;

    /* The masks of the elements that its uses reach, unless one reaches all. */
    nde_terms reached;
    bool is_all_reached, is_by_condition;
} node_state;

static void find_wanted(const nde_graph *graph, node_state *states)
{
    for (int64_t i = 0; i < graph->n_nodes; i++) {
        const nde_node *node = nde_node_at(graph, i);
        const int64_t *inputs = graph->inputs + graph->nodes[i].first_input;
        states[i].is_parameter =
            node->kind == NDE_NODE_PARAMETER || (node->op == &nde_alias_op && states[inputs[0]].is_parameter);
        const bool is_float = nde_is_float(node->object.handle->dtype);
        states[i].rule = node->op && (is_float || node->op->run_several) ? nde_gradient_rule_of(node->op) : NULL;
        for (int64_t k = 0; states[i].rule && k < node->object.n_parts; k++)
            states[i].passes_on |= inputs[k] != NDE_NOWHERE && states[inputs[k]].is_wanted;
        if (node->op == &nde_result_op)
            states[i].passes_on = is_float && states[inputs[0]].passes_on;
        states[i].is_wanted |= is_float && states[i].passes_on;
    }
}

static nde_array *dense(nde_scope *s, nde_array *x)
{
    return nde_is_sparse(x) == 1 ? nde_to_dense(s, x) : x;
}

/* With open extents nothing else shows that an input was not broadcast. */
static bool keeps_shape(const nde_pullback *b)
{
    const nde_application *call = b->call;
    if (call->op->run != nde_run_elementwise && call->op != &nde_alias_op)
        return false;
    for (int32_t i = 0; i < call->n_inputs; i++)
        if (i != b->input && call->inputs[i]->ndim > 0)
            return false;
    return true;
}

/* Adds what an operator gave for an input, as a term in that input's shape and in `dtype`. */
static void add_term(nde_scope *s, nde_terms *terms, const nde_pullback *b, nde_array *term, nde_dtype dtype)
{
    if (!term)
        return;
    if (b->rule->flow == NDE_FLOW_SELECTIVE && nde_is_piece(terms, term) && term->dtype == dtype) {
        nde_terms_add(s, terms, term, NDE_TERM_PIECE);
    } else if (b->wants_rows && nde_is_sparse(term) &&
               (nde_node_operator(term)->gives_rows || b->call->op == &nde_alias_op)) {
        nde_terms_add(s, terms, nde_in_dtype(s, term, dtype), NDE_TERM_ROWS);
    } else if (keeps_shape(b)) {
        nde_terms_add(s, terms, nde_in_dtype(s, dense(s, term), dtype), NDE_TERM_DENSE);
    } else {
        nde_array *like = b->x->dtype == dtype ? b->x : nde_zeros_like(s, b->x, dtype);
        nde_terms_add(s, terms, nde_sum_like(s, dense(s, term), like), NDE_TERM_DENSE);
    }
}

enum { MOST_WIDENED_INPUTS = 3 };

/* A call as its gradient rule sees it. */
typedef struct step {
    nde_application call;
    const nde_gradient_rule *rule;
    nde_array *y, *upstream;
    nde_array *results[NDE_MAX_RESULTS], *upstreams[NDE_MAX_RESULTS];
    nde_array *widened[MOST_WIDENED_INPUTS];
} step;

/* A formula rounds at each operator, which the 16-bit floats cannot afford, and must not mix dtypes. */
static void widen(nde_scope *s, step *own)
{
    nde_application *call = &own->call;
    const nde_flow flow = own->rule->flow;
    const nde_dtype dtype = nde_without_halves(call->dtype);
    const bool is_formula = flow == NDE_FLOW_REDUCED || flow == NDE_FLOW_LINES || flow == NDE_FLOW_RUNNING;
    if (call->has_sparse || call->op->run_several || call->n_inputs > MOST_WIDENED_INPUTS ||
        !(flow == NDE_FLOW_POINTWISE || (is_formula && dtype != call->dtype)))
        return;
    for (int32_t i = 0; i < call->n_inputs; i++)
        own->widened[i] = nde_is_weak(call->inputs[i]) ? call->inputs[i] : nde_in_dtype(s, call->inputs[i], dtype);
    call->inputs = own->widened;
    if (dtype == call->dtype)
        return;
    own->y = nde_apply_to(s, call->op, call->inputs, call->n_inputs, call->attributes);
    own->upstream = nde_in_dtype(s, own->upstream, dtype);
}

/* The operators that take a sparse input need only its shape here. */
static nde_pullback backward_of(nde_scope *s, const step *own, int32_t input, nde_join_progress *progress)
{
    nde_array *const *inputs = own->call.inputs;
    return (nde_pullback){.call = &own->call,
                          .rule = own->rule,
                          .input = input,
                          .x = nde_is_sparse(inputs[input]) ? nde_zeros_like(s, inputs[input], NDE_DEFAULT_DTYPE)
                                                            : inputs[input],
                          .other = own->call.n_inputs == 2 ? inputs[1 - input] : NULL,
                          .y = own->y,
                          .upstream = own->upstream,
                          .results = own->results,
                          .upstreams = own->upstreams,
                          .progress = progress};
}

static void pass_to_input(nde_scope *s, nde_pullback *b, const nde_reach *reach, node_state *input, nde_dtype dtype)
{
    b->wants_rows = input->is_parameter && b->x->ndim > 1;
    nde_array *gradient = nde_gradient_within(s, b, reach);
    add_term(s, &input->gradient, b, gradient, dtype);
    if (!gradient || !input->passes_on || input->is_all_reached)
        return;
    b->wants_rows = false;
    const nde_reach reached = input->is_parameter ? (nde_reach){0} : nde_reach_of_input(s, b, reach);
    add_term(s, &input->reached, b, reached.mask, NDE_BOOL);
    input->is_all_reached = !reached.mask;
    input->is_by_condition |= reached.is_by_condition;
}

static void gather_results(nde_scope *s, step *own, node_state *state)
{
    nde_record_results(s, own->y, own->results);
    own->upstreams[0] = own->upstream;
    for (int32_t i = 1; i < own->call.n_outputs; i++)
        own->upstreams[i] = nde_terms_total(s, &state->of_later[i - 1], own->results[i]);
}

/* The call is asked once for each input, when the gradients of all its results are known. */
static void hand_to_call(nde_scope *s, const nde_node *result, node_state *state, node_state *call)
{
    nde_terms_add(s, &call->of_later[nde_result_index(result) - 1],
                  nde_terms_total(s, &state->gradient, result->object.handle), NDE_TERM_DENSE);
    call->has_later = true;
}

static void step_back(nde_scope *s, const nde_graph *graph, node_state *states, const int64_t *twins, int64_t position)
{
    const nde_node *node = nde_node_at(graph, position);
    const int64_t *inputs = graph->inputs + graph->nodes[position].first_input;
    const int32_t count = (int32_t)node->object.n_parts;
    node_state *state = &states[position];
    step own = {.rule = state->rule, .y = node->object.handle};
    own.upstream = nde_terms_total(s, &state->gradient, own.y);
    const nde_reach reach = {state->is_all_reached || state->has_later ? NULL
                                                                       : nde_terms_total(s, &state->reached, own.y),
                             state->is_by_condition};
    if (!nde_describe(&own.call, s, node->op, node->object.parts, count, node->attributes))
        return;
    if (node->op->run_several)
        gather_results(s, &own, state);
    widen(s, &own);
    nde_join_progress progress = {0};
    for (int32_t i = 0; i < count && nde_scope_is_ok(s); i++) {
        if (inputs[i] == NDE_NOWHERE || !states[inputs[i]].is_wanted)
            continue;
        nde_pullback b = backward_of(s, &own, i, &progress);
        if (b.x)
            pass_to_input(s, &b, &reach, &states[twins[inputs[i]]], node->object.parts[i]->dtype);
    }
}

static void walk_back(nde_scope *s, const nde_graph *graph, node_state *states, const int64_t *twins)
{
    const int64_t mark = s->n_handles, last = graph->n_nodes - 1;
    nde_terms_add(s, &states[last].gradient, nde_ones_like(s, dense(s, graph->nodes[last].symbol), NDE_DEFAULT_DTYPE),
                  NDE_TERM_DENSE);
    for (int64_t i = last; i >= 0 && nde_scope_is_ok(s); i--) {
        const bool has_work = (states[i].gradient.count > 0 || states[i].has_later) && states[i].passes_on;
        if (has_work && nde_node_at(graph, i)->op == &nde_result_op)
            hand_to_call(s, nde_node_at(graph, i), &states[i],
                         &states[twins[graph->inputs[graph->nodes[i].first_input]]]);
        else if (has_work)
            step_back(s, graph, states, twins, i);
        nde_terms_clear(&states[i].reached);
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
            position == NDE_NOWHERE ? NULL : nde_terms_total(s, &states[position].gradient, with_respect_to[i]);
        grads[i] = nde_retain(total ? total : nde_zeros_like(s, with_respect_to[i], NDE_DEFAULT_DTYPE));
    }
    for (int64_t i = 0; i < graph->n_nodes; i++) {
        nde_terms_clear(&states[i].gradient);
        for (int k = 0; k < NDE_MAX_RESULTS - 1; k++)
            nde_terms_clear(&states[i].of_later[k]);
        nde_terms_clear(&states[i].reached);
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
