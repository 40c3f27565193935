#include "autograd/tape/calls.h"

#include "autograd/tape/edges.h"
#include "autograd/tape/placement.h"
#include "autograd/tape/values.h"

#include <math.h>
#include <ndengine/ndengine.h>

enum { FEW_ARRAYS = 12 };

void nde_stand_ins_clear(nde_stand_ins *stand_ins)
{
    for (int i = 0; i < NDE_MOST_STAND_INS; i++)
        nde_release(stand_ins->at[i]);
}

static nde_array *stand_in_for(nde_scope *s, nde_stand_ins *stand_ins, const nde_tape_value *value)
{
    static const int64_t no_strides[NDE_MAX_NDIM];
    nde_array *nan = NULL;
    for (int i = 0; !nan && i < NDE_MOST_STAND_INS && stand_ins->at[i]; i++)
        if (stand_ins->at[i]->dtype == value->dtype && stand_ins->at[i]->storage->device == value->device)
            nan = stand_ins->at[i];
    if (!nan && (nan = nde_filled(s, NAN, value->device, value->dtype, NULL, 0))) {
        nde_release(stand_ins->at[stand_ins->next]);
        stand_ins->at[stand_ins->next] = nde_retain(nan);
        stand_ins->next = (stand_ins->next + 1) % NDE_MOST_STAND_INS;
    }
    return nde_placed_in(s, nan, 0, (nde_placement){value->shape, no_strides, 0, value->ndim});
}

/* Of an input or a result; none for -1. */
static nde_edge edge_at(nde_tape_node *node, int32_t position)
{
    if (position >= node->n_inputs)
        return (nde_edge){node, position - node->n_inputs};
    return position < 0 ? (nde_edge){0} : (nde_edge){node->values[position].from, node->values[position].from_result};
}

static nde_array *as_at_call(nde_scope *s, nde_array *kept, nde_edge edge)
{
    const nde_recorder *recorder = s->recorder;
    if (!recorder || !kept || nde_is_weak(kept) || !nde_is_float(kept->dtype))
        return kept;
    s->recorder = NULL;
    kept = nde_tracked_as(s, kept, edge);
    s->recorder = recorder;
    return kept;
}

static nde_array **room_for(nde_scope *s, int64_t count, nde_array **few)
{
    nde_array **room = count <= FEW_ARRAYS ? few : (nde_array **)nde_malloc((size_t)count * sizeof(nde_array *));
    return room ? room : (nde_array **)nde_tape_out_of_memory(s);
}

typedef struct call_visit {
    const nde_plan *plan;
    const nde_visit *visit;
    nde_array **kept; /* for each of the node's values, or NULL */
} call_visit;

static nde_adjoint *adjoint_of(void *context, int32_t input)
{
    const call_visit *at = context;
    return nde_adjoint_of_input(at->plan, at->visit, input);
}

static bool is_stale(void *context)
{
    const call_visit *at = context;
    const nde_tape_node *node = at->visit->node;
    for (int32_t i = 0; i < node->n_values; i++)
        if (nde_has_moved(&node->values[i], at->kept[i]))
            return true;
    return false;
}

static bool has_saved(const nde_tape_node *node)
{
    for (int32_t i = 0; i < node->n_values; i++)
        if (node->values[i].saved)
            return true;
    return false;
}

void nde_back_through_operator(nde_plan *plan, nde_visit *visit, nde_stand_ins *stand_ins)
{
    nde_scope *s = plan->scope;
    nde_tape_node *node = visit->node;
    nde_adjoint *own = &plan->adjoints[visit->first_result];
    nde_array *few[FEW_ARRAYS], **kept = room_for(s, 2 * (int64_t)node->n_values, few);
    if (!kept)
        return;
    nde_array **arrays = kept + node->n_values;
    nde_past_call past = {.op = node->op,
                          .attributes = node->details,
                          .rule = node->rule,
                          .inputs = arrays,
                          .n_inputs = node->n_inputs,
                          .adjoint_of = adjoint_of,
                          .is_stale = has_saved(node) ? is_stale : NULL,
                          .context = &(call_visit){plan, visit, kept}};
    bool has_later = false;
    for (int32_t i = 0; i < node->n_results; i++) {
        past.upstreams[i] = nde_terms_total(s, &own[i].gradient, NULL);
        has_later |= i > 0 && past.upstreams[i];
    }
    if (!has_later)
        past.reach = nde_reach_of(s, own, NULL);
    for (int32_t next = 0; next < node->n_inputs && nde_scope_is_ok(s);) {
        for (int32_t i = 0; i < node->n_values; i++) {
            kept[i] = nde_kept_array(s, &node->values[i]);
            arrays[i] =
                kept[i] ? as_at_call(s, kept[i], edge_at(node, i)) : stand_in_for(s, stand_ins, &node->values[i]);
        }
        for (int32_t i = 0; i < node->n_results; i++)
            past.results[i] = arrays[node->n_inputs + i];
        next = nde_pull_back(s, &past, next);
    }
    if (kept != few)
        nde_free((void *)kept);
}

/* ---- Custom gradients ---- */

static void add_custom_term(nde_scope *s, nde_adjoint *adjoint, const nde_tape_value *input, int32_t position,
                            nde_array *gradient)
{
    if (!adjoint || !gradient)
        return;
    gradient = nde_is_sparse(gradient) ? nde_to_dense(s, gradient) : gradient;
    if (!nde_scope_is_ok(s) || !nde_check_array(s, "backward", gradient))
        return;
    if (!nde_shapes_agree(gradient->shape, gradient->ndim, input->shape, input->ndim))
        nde_scope_fail(s, NDE_ERROR_SHAPE, "backward: a custom gradient has shape %s, but its input %d has %s",
                       NDE_SHAPE_TEXT(gradient), position, NDE_LIST_TEXT(input->shape, input->ndim));
    else if (gradient->storage && gradient->storage->device != input->device)
        nde_scope_fail(s, NDE_ERROR_DEVICE, "backward: a custom gradient is not on the device of its input %d",
                       position);
    /* A copy, since the caller may have kept the array and write to it again. */
    nde_terms_add(s, &adjoint->gradient, nde_astype(s, gradient, input->dtype), NDE_TERM_DENSE);
    adjoint->is_all_reached = true;
}

/* The caller's function may keep these, or write to what they came from, so each is a copy. */
static nde_array *saved_for_custom(nde_scope *s, nde_tape_node *node, const nde_tape_value *value)
{
    nde_array *kept = NULL, *copy = NULL;
    while (nde_scope_is_ok(s) && (!kept || nde_has_moved(value, kept))) {
        kept = nde_kept_array(s, value);
        copy = kept && nde_is_weak(kept) ? kept : nde_copy(s, as_at_call(s, kept, edge_at(node, value->same_as)));
    }
    return copy;
}

void nde_back_through_custom(nde_plan *plan, nde_visit *visit)
{
    nde_scope *s = plan->scope;
    nde_tape_node *node = visit->node;
    const nde_custom_call *custom = node->details;
    nde_array *few[FEW_ARRAYS], **grads = room_for(s, node->n_values, few);
    if (!grads)
        return;
    nde_array **upstreams = grads + node->n_inputs, **saved = upstreams + node->n_results;
    for (int32_t i = 0; i < node->n_inputs; i++)
        grads[i] = NULL;
    for (int32_t i = 0; i < node->n_results; i++) {
        const nde_tape_value *result = &node->values[node->n_inputs + i];
        nde_array *total = nde_terms_total(s, &plan->adjoints[visit->first_result + i].gradient, NULL);
        upstreams[i] =
            total ? nde_copy(s, total) : nde_filled(s, 0, result->device, result->dtype, result->shape, result->ndim);
    }
    for (int32_t i = 0; i < custom->n_saved; i++)
        saved[i] = saved_for_custom(s, node, &node->values[node->n_inputs + node->n_results + i]);
    const nde_status status =
        nde_scope_is_ok(s) ? custom->backward(s, upstreams, saved, grads, custom->context) : NDE_OK;
    if (status != NDE_OK)
        nde_scope_fail(s, status, "backward: a custom gradient failed with status %d", status);
    for (int32_t i = 0; i < node->n_inputs && nde_scope_is_ok(s); i++)
        add_custom_term(s, nde_adjoint_of_input(plan, visit, i), &node->values[i], i, grads[i]);
    if (grads != few)
        nde_free((void *)grads);
}
