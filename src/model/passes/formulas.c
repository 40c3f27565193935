/* GELU, SiLU, hard swish, the norms and log softmax, where an exporter spelled them out. */
#include "model/passes/patterns.h"

/* ---- GELU: x * 0.5 * (1 + gate(x)), in any order ---- */

static bool is_exact_gate(nde_pass *pass, const nde_tensor *gate, const nde_tensor *x)
{
    const nde_tensor *scaled = nde_argument_of(gate, "Erf");
    return nde_beside_scalar(pass, scaled, "Div", M_SQRT2) == x ||
           nde_beside_scalar(pass, scaled, "Mul", M_SQRT1_2) == x;
}

static bool is_tanh_gate(nde_pass *pass, const nde_tensor *gate, const nde_tensor *x)
{
    static const double cubic_factor = 0.044715;
    const nde_model_node *sum =
        nde_producer(nde_beside_scalar(pass, nde_argument_of(gate, "Tanh"), "Mul", sqrt(M_2_PI)), "Add");
    for (int side = 0; sum && side < 2; side++)
        if (sum->inputs[side] == x &&
            nde_beside_scalar(pass, nde_beside_scalar(pass, sum->inputs[!side], "Mul", cubic_factor), "Pow", 3) == x)
            return true;
    return false;
}

static bool try_factors(nde_pass *pass, nde_model_node *node, nde_tensor *const *factors)
{
    for (int order = 0; order < 6; order++) {
        const int half = order / 2, first = (half + 1 + order % 2) % 3;
        nde_tensor *x = factors[first], *gate = nde_beside_scalar(pass, factors[3 - half - first], "Add", 1);
        const bool is_exact = is_exact_gate(pass, gate, x);
        if (nde_is_scalar(pass, factors[half], 0.5) && (is_exact || is_tanh_gate(pass, gate, x))) {
            nde_replace_node(pass, node, "Gelu", &x, 1,
                             &(nde_setting){"approximate", NDE_SETTING_STRING, .string = is_exact ? "none" : "tanh"},
                             1);
            return true;
        }
    }
    return false;
}

/* Operator sets before 14 have no hard swish. */
static bool is_hard_gate(const nde_tensor *gate, const nde_tensor *x)
{
    const nde_model_node *node = nde_producer(gate, "HardSigmoid");
    return node && node->inputs[0] == x && (float)nde_float_setting(node, "alpha") == 1.0F / 6 &&
           nde_float_setting(node, "beta") == 0.5;
}

void nde_fuse_activation(nde_pass *pass, nde_model_node *node)
{
    for (int side = 0; side < 2 && nde_node_is(node, "Mul"); side++) {
        if (is_hard_gate(node->inputs[side], node->inputs[!side])) {
            nde_replace_node(pass, node, "HardSwish", &node->inputs[!side], 1, NULL, 0);
            return;
        }
        if (nde_argument_of(node->inputs[side], "Sigmoid") == node->inputs[!side]) {
            nde_replace_node(pass, node, "Swish", &node->inputs[!side], 1, NULL, 0);
            return;
        }
        const nde_model_node *inner = nde_producer(node->inputs[side], "Mul");
        if (inner && try_factors(pass, node, (nde_tensor *[]){inner->inputs[0], inner->inputs[1], node->inputs[!side]}))
            return;
    }
}

/* ---- Norms: x / sqrt(mean(x * x) + epsilon), where x may have had its mean taken off ---- */

/* x, if the tensor is that reduction of it along one axis, which is kept. */
static nde_tensor *reduced(nde_pass *pass, const nde_tensor *tensor, const char *type_name, int64_t *axis)
{
    const nde_model_node *node = nde_producer(tensor, type_name);
    if (!node || !nde_int_setting(node, "keepdims"))
        return NULL;
    const nde_integers axes = nde_ints_setting(node, "axes");
    if (axes.count == 1)
        *axis = axes.items[0];
    return axes.count == 1 || nde_constant_integers(pass, nde_operand_of(node, 1), axis, 1) == 1 ? node->inputs[0]
                                                                                                 : NULL;
}

static nde_tensor *averaged(nde_pass *pass, const nde_tensor *tensor, int64_t *axis)
{
    return reduced(pass, tensor, "ReduceMean", axis);
}

static bool is_square_of(nde_pass *pass, const nde_tensor *tensor, const nde_tensor *x)
{
    const nde_model_node *product = nde_producer(tensor, "Mul"), *power = nde_producer(tensor, "Pow");
    double exponent;
    return product ? product->inputs[0] == x && product->inputs[1] == x
                   : power && power->inputs[0] == x && nde_constant_number(pass, power->inputs[1], &exponent) &&
                         exponent == 2 && power->inputs[1]->constant->ndim <= 1;
}

static bool try_norm(nde_pass *pass, nde_model_node *node, nde_tensor *x, const nde_tensor *divisor)
{
    const nde_model_node *sum = nde_producer(nde_argument_of(divisor, "Sqrt"), "Add");
    const double epsilon = nde_scalar_of(pass, nde_operand_of(sum, 1));
    int64_t axis = 0, centred_axis = 0;
    if (!isfinite(epsilon) || epsilon < 0 || !is_square_of(pass, averaged(pass, nde_operand_of(sum, 0), &axis), x))
        return false;
    const nde_model_node *difference = nde_producer(x, "Sub");
    const bool centres = difference && averaged(pass, difference->inputs[1], &centred_axis) == difference->inputs[0] &&
                         centred_axis == axis;
    const nde_setting settings[] = {{"axis", NDE_SETTING_INT, .integer = axis},
                                    {"epsilon", NDE_SETTING_FLOAT, .real = epsilon},
                                    {"centres", NDE_SETTING_INT, .integer = centres}};
    nde_replace_node(pass, node, "Normalize", centres ? difference->inputs : &x, 1, settings, 3);
    return true;
}

static nde_tensor *inverted(nde_pass *pass, const nde_tensor *tensor)
{
    const nde_model_node *quotient = nde_producer(tensor, "Div");
    return nde_is_scalar(pass, nde_operand_of(quotient, 0), 1) ? quotient->inputs[1]
                                                               : nde_argument_of(tensor, "Reciprocal");
}

/* A constant that multiplies a bare norm, or is added to a scaled one. */
static bool try_weights(nde_pass *pass, nde_model_node *node, const nde_tensor *normed, nde_tensor *weights)
{
    const nde_model_node *norm = nde_sole_producer(normed, "Normalize");
    const int32_t position = nde_node_is(node, "Mul") ? 1 : 2;
    if (!norm || norm->n_inputs != position || !nde_float_constant(weights))
        return false;
    nde_tensor *inputs[] = {norm->inputs[0], nde_operand_of(norm, 1), NULL};
    inputs[position] = weights;
    nde_replace_node(pass, node, "Normalize", inputs, position + 1, norm->settings, norm->n_settings);
    return true;
}

void nde_fuse_norm(nde_pass *pass, nde_model_node *node)
{
    if (nde_node_is(node, "Div") && try_norm(pass, node, node->inputs[0], node->inputs[1]))
        return;
    for (int side = 0; side < 2 && nde_commutes(node); side++) {
        nde_tensor *x = node->inputs[side], *other = node->inputs[!side];
        if (try_weights(pass, node, x, other) ||
            (nde_node_is(node, "Mul") && try_norm(pass, node, x, inverted(pass, other))))
            return;
    }
}

/* ---- Log softmax: y - log(sum(exp(y))), where y is x - max(x). Spelled out, it rounds results near 0 to 0. ---- */

void nde_fuse_log_softmax(nde_pass *pass, nde_model_node *node)
{
    const nde_model_node *shift = nde_node_is(node, "Sub") ? nde_producer(node->inputs[0], "Sub") : NULL;
    int64_t axis = 0, summed_axis = 0;
    if (!shift || reduced(pass, shift->inputs[1], "ReduceMax", &axis) != shift->inputs[0])
        return;
    const nde_tensor *terms = reduced(pass, nde_argument_of(node->inputs[1], "Log"), "ReduceSum", &summed_axis);
    /* Before operator set 13, LogSoftmax takes in the later axes too. */
    if (nde_argument_of(terms, "Exp") == node->inputs[0] && summed_axis == axis && (node->opset >= 13 || axis == -1))
        nde_replace_node(pass, node, "LogSoftmax", shift->inputs, 1,
                         &(nde_setting){"axis", NDE_SETTING_INT, .integer = axis}, 1);
}
