#include "autograd/tape/plan.h"

#include "base/integers.h"
#include "graph/graph.h"

#include <math.h>
#include <ndengine/ndengine.h>

enum { FIRST_CAPACITY = 32 };

/* The table has two slots for each visit that there is room for. */
static int64_t *slot_for(const nde_plan *plan, const nde_tape_node *node)
{
    const uint64_t mask = 2 * (uint64_t)plan->visits_capacity - 1;
    uint64_t at = nde_hash_of_address(node) & mask;
    while (plan->table[at] && plan->visits[plan->table[at] - 1].node != node)
        at = (at + 1) & mask;
    return &plan->table[at];
}

nde_visit *nde_plan_find(const nde_plan *plan, const nde_tape_node *node)
{
    const int64_t found = plan->table ? *slot_for(plan, node) : 0;
    return found ? &plan->visits[found - 1] : NULL;
}

static bool grow_visits(nde_plan *plan)
{
    const int64_t capacity = nde_larger(FIRST_CAPACITY, 2 * plan->visits_capacity);
    nde_visit *visits = nde_realloc(plan->visits, (size_t)capacity * sizeof *visits);
    plan->visits = visits ? visits : plan->visits;
    int64_t *table = visits ? nde_calloc(2 * (size_t)capacity * sizeof *table) : NULL;
    if (!table)
        return nde_tape_out_of_memory(plan->scope);
    nde_free(plan->table);
    plan->table = table;
    plan->visits_capacity = capacity;
    for (int64_t i = 0; i < plan->n_visits; i++)
        *slot_for(plan, visits[i].node) = i + 1;
    return true;
}

static bool make_room_for_inputs(nde_plan *plan, int32_t count)
{
    if (plan->n_inputs + count <= plan->inputs_capacity)
        return true;
    const int64_t capacity = 2 * (plan->n_inputs + count + FIRST_CAPACITY);
    int64_t *inputs = nde_realloc(plan->inputs, (size_t)capacity * sizeof *inputs);
    if (!inputs)
        return nde_tape_out_of_memory(plan->scope);
    plan->inputs = inputs;
    plan->inputs_capacity = capacity;
    return true;
}

/* -1 on an error. */
static int64_t position_of(nde_plan *plan, nde_tape_node *node)
{
    if (plan->n_visits == plan->visits_capacity && !grow_visits(plan))
        return -1;
    int64_t *slot = slot_for(plan, node);
    if (!*slot) {
        plan->visits[plan->n_visits] = (nde_visit){.node = nde_tape_retain(node),
                                                   .first_result = plan->n_adjoints,
                                                   .has_entered = node->kind != NDE_TAPE_LEAF && nde_tape_enter(node)};
        plan->n_adjoints += node->n_results;
        *slot = ++plan->n_visits;
    }
    return *slot - 1;
}

static int32_t count_inputs(const nde_visit *visit)
{
    return visit->has_entered ? visit->node->n_inputs : 0;
}

bool nde_plan_add(nde_plan *plan, nde_tape_node *head)
{
    int64_t next = plan->n_visits;
    for (position_of(plan, head); next < plan->n_visits && nde_scope_is_ok(plan->scope); next++) {
        const nde_tape_node *node = plan->visits[next].node;
        const int32_t count = count_inputs(&plan->visits[next]);
        plan->visits[next].first_input = plan->n_inputs;
        if (!make_room_for_inputs(plan, count))
            break;
        for (int32_t i = 0; i < count; i++) {
            const int64_t from = node->values[i].from ? position_of(plan, node->values[i].from) : -1;
            plan->inputs[plan->n_inputs++] = from;
            if (from >= 0)
                plan->visits[from].n_uses++;
        }
    }
    return nde_scope_is_ok(plan->scope);
}

static void put_in_order(nde_plan *plan)
{
    int64_t n_ready = 0;
    for (int64_t i = 0; i < plan->n_visits; i++)
        if (plan->visits[i].n_uses == 0)
            plan->order[n_ready++] = i;
    for (int64_t next = 0; next < n_ready; next++) {
        const nde_visit *visit = &plan->visits[plan->order[next]];
        for (int32_t i = 0; i < count_inputs(visit); i++) {
            const int64_t from = plan->inputs[visit->first_input + i];
            if (from >= 0 && --plan->visits[from].n_uses == 0)
                plan->order[n_ready++] = from;
        }
    }
}

/* A product with a finite number cannot turn a gradient of 0 into anything else. */
static bool only_scales(const nde_tape_node *node)
{
    if (node->op->emit || node->op->step != NDE_STEP_MULTIPLY || node->n_inputs != 2)
        return false;
    const nde_array *factor = node->values[0].held ? node->values[0].held : node->values[1].held;
    return factor && isfinite(nde_weak_value(factor));
}

static nde_flow flow_of(const nde_tape_node *node)
{
    if (node->kind == NDE_TAPE_VIEW || node->kind == NDE_TAPE_WRITE)
        return NDE_FLOW_SELECTIVE;
    if (node->kind != NDE_TAPE_OPERATOR || !node->rule)
        return NDE_FLOW_UNKNOWN;
    return node->rule->flow == NDE_FLOW_POINTWISE && only_scales(node) ? NDE_FLOW_LINEAR : node->rule->flow;
}

static bool find_wanted(const nde_plan *plan, nde_visit *visit, nde_adjoint *own)
{
    const nde_tape_node *node = visit->node;
    if (node->kind != NDE_TAPE_LEAF && !visit->has_entered && !visit->is_variable)
        return nde_scope_fail(plan->scope, NDE_ERROR_ARGUMENT,
                              "%s: an earlier pass has freed this tape; retain it there to go back twice, or detach "
                              "what is carried over from an earlier step",
                              plan->call);
    nde_reach_use of_inputs = NDE_USES_NO_REACH;
    for (int32_t i = 0; i < count_inputs(visit); i++) {
        const int64_t from = plan->inputs[visit->first_input + i];
        if (from < 0 || !nde_is_wanted(&plan->visits[from]))
            continue;
        const nde_reach_use use =
            plan->adjoints[plan->visits[from].first_result + node->values[i].from_result].uses_reach;
        of_inputs = use > of_inputs ? use : of_inputs;
        visit->passes_on = true;
    }
    if (!visit->passes_on)
        return true;
    own->uses_reach = nde_reach_used_by(flow_of(node), of_inputs);
    return node->kind != NDE_TAPE_OPERATOR || node->rule ||
           nde_scope_fail(plan->scope, NDE_ERROR_UNSUPPORTED,
                          "%s: %s has no gradient; detach its inputs, or give it a custom one", plan->call,
                          node->op->name);
}

bool nde_plan_finish(nde_plan *plan)
{
    plan->order = nde_calloc((size_t)plan->n_visits * sizeof(int64_t) + (size_t)plan->n_adjoints * sizeof(nde_adjoint));
    if (!plan->order)
        return nde_tape_out_of_memory(plan->scope);
    plan->adjoints = (nde_adjoint *)(plan->order + plan->n_visits);
    put_in_order(plan);
    for (int64_t i = plan->n_visits - 1; i >= 0; i--) {
        nde_visit *visit = &plan->visits[plan->order[i]];
        if (!find_wanted(plan, visit, &plan->adjoints[visit->first_result]))
            return false;
    }
    return true;
}

void nde_plan_end_visit(nde_plan *plan, nde_visit *visit, bool spends)
{
    for (int32_t i = 0; plan->adjoints && i < visit->node->n_results; i++)
        nde_adjoint_clear(&plan->adjoints[visit->first_result + i]);
    if (visit->has_entered)
        nde_tape_leave(visit->node, spends);
    nde_tape_release(visit->node);
    visit->node = NULL;
}

void nde_plan_free(nde_plan *plan)
{
    for (int64_t i = 0; i < plan->n_visits; i++)
        if (plan->visits[i].node)
            nde_plan_end_visit(plan, &plan->visits[i], false);
    nde_free(plan->visits);
    nde_free(plan->inputs);
    nde_free(plan->order);
    nde_free(plan->table);
}
