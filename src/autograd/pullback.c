#include "autograd/pullback.h"

#include "ops/elementwise/elementwise.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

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

static bool are_rows(const nde_array *sparse)
{
    return nde_node_of(sparse) ? nde_node_operator(sparse)->gives_rows : nde_layout_of(sparse) == NDE_ROW_SPARSE;
}

/* Adds what an operator gave for an input, as a term in that input's shape and in `dtype`. */
static void add_term(nde_scope *s, nde_terms *terms, const nde_pullback *b, nde_array *term, nde_dtype dtype)
{
    if (!term)
        return;
    if (b->rule->flow == NDE_FLOW_SELECTIVE && nde_is_piece(terms, term) && term->dtype == dtype) {
        nde_terms_add(s, terms, term, NDE_TERM_PIECE);
    } else if (b->wants_rows && nde_is_sparse(term) && (are_rows(term) || b->call->op == &nde_alias_op)) {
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
    nde_array *const *results, *const *upstreams;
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

static void pass_reach(nde_scope *s, nde_pullback *b, const nde_reach *reach, nde_adjoint *input)
{
    b->wants_rows = false;
    const nde_reach reached = nde_reach_of_input(s, b, reach, input->uses_reach);
    add_term(s, &input->reached, b, reached.mask, NDE_BOOL);
    input->is_all_reached = !reached.mask;
    input->is_by_condition |= reached.is_by_condition;
}

int32_t nde_pull_back(nde_scope *s, const nde_past_call *past, int32_t first)
{
    step own;
    own.rule = past->rule;
    own.results = past->results;
    own.upstreams = past->upstreams;
    own.y = past->results[0];
    own.upstream = past->upstreams[0];
    if (!nde_describe(&own.call, s, past->op, past->inputs, past->n_inputs, past->attributes))
        return past->n_inputs;
    widen(s, &own);
    nde_join_progress progress = {0};
    for (int32_t i = first; i < past->n_inputs && nde_scope_is_ok(s); i++) {
        nde_adjoint *input = past->adjoint_of(past->context, i);
        if (!input)
            continue;
        nde_pullback b = backward_of(s, &own, i, &progress);
        if (!b.x)
            break;
        b.wants_rows = input->is_parameter && b.x->ndim > 1;
        nde_array *gradient = nde_gradient_within(s, &b, &past->reach);
        if (past->is_stale && past->is_stale(past->context))
            return i;
        add_term(s, &input->gradient, &b, gradient, past->inputs[i]->dtype);
        if (gradient && !input->is_all_reached)
            pass_reach(s, &b, &past->reach, input);
    }
    return past->n_inputs;
}

nde_reach nde_reach_of(nde_scope *s, nde_adjoint *adjoint, nde_array *like)
{
    return (nde_reach){adjoint->is_all_reached ? NULL : nde_terms_total(s, &adjoint->reached, like),
                       adjoint->is_by_condition};
}

void nde_adjoint_clear(nde_adjoint *adjoint)
{
    nde_terms_clear(&adjoint->gradient);
    nde_terms_clear(&adjoint->reached);
}
