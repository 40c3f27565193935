#include "model/nodes/gates.h"

#include <ndengine/ndengine.h>
#include <strings.h>

enum {
    SIGMOID,
    TANH,
    RELU,
    AFFINE,
    LEAKY_RELU,
    THRESHOLDED_RELU,
    SCALED_TANH,
    HARD_SIGMOID,
    ELU,
    SOFTSIGN,
    SOFTPLUS,
    N_KINDS
};

static const struct {
    const char *name;
    int32_t n_settings;
    double alpha, beta;
} kinds[N_KINDS] = {
    [SIGMOID] = {.name = "Sigmoid"},
    [TANH] = {.name = "Tanh"},
    [RELU] = {.name = "Relu"},
    [AFFINE] = {"Affine", 2, 1, 0},
    [LEAKY_RELU] = {"LeakyRelu", 1, 0.01, 0},
    [THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 1, 0},
    [SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [HARD_SIGMOID] = {"HardSigmoid", 2, 0.2, 0.5},
    [ELU] = {"Elu", 1, 1, 0},
    [SOFTSIGN] = {.name = "Softsign"},
    [SOFTPLUS] = {.name = "Softplus"},
};

static int32_t usual_kind(int32_t position, int32_t each)
{
    return each > 1 && position % each == 0 ? SIGMOID : TANH;
}

static int32_t kind_named(const char *name)
{
    int32_t kind = 0;
    while (kind < N_KINDS && strcasecmp(kinds[kind].name, name) != 0)
        kind++;
    return kind;
}

bool nde_read_gate_functions(const nde_model_node *node, int32_t each, int32_t directions, nde_gate_function *functions)
{
    const nde_setting *names = nde_setting_of(node, "activations"), *alphas = nde_setting_of(node, "activation_alpha"),
                      *betas = nde_setting_of(node, "activation_beta");
    if (names->count > 0 && (names->count < each * directions || names->count > 2 * each))
        return false;
    /* Only a function that has a setting uses one up. */
    for (int32_t i = 0, next_alpha = 0, next_beta = 0; i < each * directions; i++) {
        const int32_t kind = names->count ? kind_named(names->strings[i]) : usual_kind(i, each);
        if (kind == N_KINDS)
            return false;
        functions[i] = (nde_gate_function){kind, kinds[kind].alpha, kinds[kind].beta};
        if (kinds[kind].n_settings > 0 && next_alpha < alphas->count)
            functions[i].alpha = alphas->reals[next_alpha++];
        if (kinds[kind].n_settings > 1 && next_beta < betas->count)
            functions[i].beta = betas->reals[next_beta++];
    }
    return true;
}

bool nde_are_usual_gates(const nde_gate_function *functions, int32_t each, int32_t directions)
{
    for (int32_t i = 0; i < each * directions; i++)
        if (functions[i].kind != usual_kind(i, each))
            return false;
    return true;
}

nde_array *nde_apply_gate(nde_scope *s, const nde_gate_function *function, nde_array *x)
{
    const double alpha = function->alpha, beta = function->beta;
    switch (function->kind) {
    case SIGMOID:
        return nde_sigmoid(s, x);
    case TANH:
        return nde_tanh(s, x);
    case RELU:
        return nde_relu(s, x);
    case AFFINE:
        return nde_add(s, nde_multiply(s, x, nde_float(s, alpha)), nde_float(s, beta));
    case LEAKY_RELU:
        return nde_leaky_relu(s, x, alpha);
    case THRESHOLDED_RELU:
        return nde_where(s, nde_greater_equal(s, x, nde_float(s, alpha)), x, nde_int(s, 0));
    case SCALED_TANH:
        return nde_multiply(s, nde_tanh(s, nde_multiply(s, x, nde_float(s, beta))), nde_float(s, alpha));
    case HARD_SIGMOID:
        return nde_hard_sigmoid(s, x, alpha, beta);
    case ELU:
        return nde_elu(s, x, alpha);
    case SOFTSIGN:
        return nde_softsign(s, x);
    default:
        return nde_softplus(s, x, 1);
    }
}
