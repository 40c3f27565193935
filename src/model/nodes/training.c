/* One step of an optimiser. The inputs are the rate and the step's number, and then lists of one length: the weights,
 * their gradients, and each kind of state. The outputs are the same lists, without the gradients. */
#include "model/nodes/operands.h"

#include <math.h>

/* One weight's part of a node. */
typedef struct update {
    nde_scope *scope;
    const nde_model_node *node;
    double rate;
    int64_t step;
    nde_array *weight, *gradient, *states[2];
} update;

typedef struct optimizer {
    void (*apply)(update *);
    int32_t n_states;
} optimizer;

static nde_array *blend(nde_scope *s, double a, nde_array *x, double b, nde_array *y)
{
    return nde_add(s, nde_multiply(s, x, nde_float(s, a)), nde_multiply(s, y, nde_float(s, b)));
}

static nde_array *over_root(const update *u, nde_array *x, nde_array *squares)
{
    nde_scope *s = u->scope;
    return nde_divide(s, x, nde_add(s, nde_sqrt(s, squares), nde_float(s, nde_float_setting(u->node, "epsilon"))));
}

static void momentum(update *u)
{
    nde_scope *s = u->scope;
    const double alpha = nde_float_setting(u->node, "alpha"), beta = nde_float_setting(u->node, "beta");
    nde_array *direction = u->states[0] = blend(s, alpha, u->states[0], u->step > 0 ? beta : 1, u->gradient);
    if (nde_setting_is(u->node, "mode", "nesterov"))
        direction = blend(s, 1, u->gradient, alpha, direction);
    u->weight = blend(s, 1, u->weight, -u->rate, direction);
}

static void adagrad(update *u)
{
    nde_scope *s = u->scope;
    const double rate = u->rate / (1 + (double)u->step * nde_float_setting(u->node, "decay_factor"));
    u->states[0] = nde_add(s, u->states[0], nde_square(s, u->gradient));
    u->weight = blend(s, 1, u->weight, -rate, over_root(u, u->gradient, u->states[0]));
}

static void adam(update *u)
{
    nde_scope *s = u->scope;
    const double alpha = nde_float_setting(u->node, "alpha"), beta = nde_float_setting(u->node, "beta");
    const double kept = 1 - nde_float_setting(u->node, "norm_coefficient_post"), step = (double)u->step;
    const double rate = step > 0 ? u->rate * sqrt(1 - pow(beta, step)) / (1 - pow(alpha, step)) : u->rate;
    u->states[0] = blend(s, alpha, u->states[0], 1 - alpha, u->gradient);
    u->states[1] = blend(s, beta, u->states[1], 1 - beta, nde_square(s, u->gradient));
    u->weight = blend(s, kept, u->weight, -kept * rate, over_root(u, u->states[0], u->states[1]));
}

static nde_array *run_optimizer(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const optimizer *kind = call->node->type->detail;
    const int32_t count = call->node->n_outputs / (1 + kind->n_states);
    update u = {.scope = s, .node = call->node};
    if (!nde_read_one_real(call, 0, &u.rate) || !nde_read_one_integer(call, 1, &u.step) ||
        !nde_operands_are(call, 2, NDE_FLOAT_KINDS))
        return NULL;
    for (int32_t i = 0; i < count; i++) {
        u.weight = call->inputs[2 + i];
        u.gradient = blend(s, nde_float_setting(u.node, "norm_coefficient"), u.weight, 1, call->inputs[2 + count + i]);
        for (int32_t state = 0; state < kind->n_states; state++)
            u.states[state] = call->inputs[2 + (2 + state) * count + i];
        kind->apply(&u);
        call->outputs[i] = u.weight;
        for (int32_t state = 0; state < kind->n_states; state++)
            call->outputs[(1 + state) * count + i] = u.states[state];
    }
    return call->outputs[0];
}

static const char *check_optimizer(const nde_model_node *node)
{
    const int32_t n_states = ((const optimizer *)node->type->detail)->n_states;
    const int32_t count = (node->n_inputs - 2) / (2 + n_states);
    const bool suits = node->n_inputs == 2 + count * (2 + n_states) && node->n_outputs == count * (1 + n_states);
    return suits ? NULL : "lists of inputs and outputs that differ in length";
}

#define OPTIMIZER(name, function, n_states)                                                                            \
    NDE_ARRAY_NODE("ai.onnx.preview.training." name, 5, NDE_ANY_NUMBER, run_optimizer),                                \
        .most_outputs = NDE_ANY_NUMBER, .host_inputs = 1 | 1 << 1, .check = check_optimizer,                           \
        .detail = (&(const optimizer){function, n_states})

const nde_node_type nde_training_nodes[] = {
    {OPTIMIZER("Momentum", momentum, 1),
     NDE_SETTINGS(NDE_REQUIRED_SETTING("alpha", FLOAT), NDE_REQUIRED_SETTING("beta", FLOAT),
                  NDE_REQUIRED_SETTING("norm_coefficient", FLOAT),
                  NDE_CHOICE_SETTING("mode", "standard", "standard nesterov"))},
    {OPTIMIZER("Adagrad", adagrad, 1),
     NDE_SETTINGS(NDE_FLOAT_SETTING("decay_factor", 0), NDE_FLOAT_SETTING("epsilon", 1e-6F),
                  NDE_FLOAT_SETTING("norm_coefficient", 0))},
    {OPTIMIZER("Adam", adam, 2),
     NDE_SETTINGS(NDE_FLOAT_SETTING("alpha", 0.9F), NDE_FLOAT_SETTING("beta", 0.999F),
                  NDE_FLOAT_SETTING("epsilon", 1e-6F), NDE_FLOAT_SETTING("norm_coefficient", 0),
                  NDE_FLOAT_SETTING("norm_coefficient_post", 0))},
    {0}};
