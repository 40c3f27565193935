/* MXNet's dense, recurrent and normalising layers, its activations, and the outputs of its Module API. */
#include "io/mxnet/translation.h"

static nde_tensor *fully_connected(nde_translation *t)
{
    const int64_t units = nde_mxnet_int(t, "num_hidden", NDE_MXNET_REQUIRED);
    if (!nde_mxnet_check_weight(t, 1, NDE_SHAPE(units, NDE_OPEN)) || !nde_mxnet_check_bias(t, false, units))
        return NULL;
    if (nde_mxnet_int(t, "flatten", true)) {
        t->inputs[0] = EMIT(t, "Flatten", OF(t->inputs[0]), WITH(AN_INT("axis", 1)));
        return EMIT(t, "Gemm", OF_ALL(t), WITH(AN_INT("transB", 1)));
    }
    nde_tensor *columns = EMIT(t, "Transpose", OF(t->inputs[1]));
    nde_tensor *product = EMIT(t, "MatMul", OF(t->inputs[0], columns));
    return t->n_inputs == 2 ? product : EMIT(t, "Add", OF(product, t->inputs[2]));
}

/* An index out of range takes the nearest row. */
static nde_tensor *embedding(nde_translation *t)
{
    const int64_t rows = nde_mxnet_int(t, "input_dim", NDE_MXNET_REQUIRED);
    const int64_t columns = nde_mxnet_int(t, "output_dim", NDE_MXNET_REQUIRED);
    nde_mxnet_check_weight(t, 1, NDE_SHAPE(rows, columns));
    return EMIT(t, "mxnet.take", OF(t->inputs[1], t->inputs[0]));
}

static nde_tensor *recurrent(nde_translation *t)
{
    static const char *const suffixes[] = {"_output", "_state_output", "_statecell_output"};
    const int32_t n_states = nde_mxnet_choice(t, "mode", "lstm gru rnn_tanh rnn_relu") == 0 ? 2 : 1;
    if (nde_mxnet_int(t, "use_sequence_length", false))
        nde_mxnet_refuse_value(t, "use_sequence_length");
    else if (t->n_inputs != 2 + n_states)
        return nde_mxnet_fail(t, "its %d inputs do not suit its mode", t->n_inputs);
    t->suffixes = suffixes;
    return nde_mxnet_make_outputs(t, nde_mxnet_int(t, "state_outputs", false) ? 1 + n_states : 1) ? nde_mxnet_as_own(t)
                                                                                                  : NULL;
}

/* ---- Norms ---- */

static nde_tensor *swapped(nde_translation *t, nde_tensor *x, int64_t axis, int64_t other)
{
    return axis == other ? x : EMIT(t, "mxnet.SwapAxis", OF(x), WITH(AN_INT("dim1", axis), AN_INT("dim2", other)));
}

/* The inputs after the first are vectors of one length. The last, which is never left out, gives it. */
static bool check_channel_vectors(nde_translation *t)
{
    const nde_array *last = t->inputs[t->n_inputs - 1]->constant;
    const int64_t channels = last && last->ndim == 1 ? last->shape[0] : NDE_OPEN;
    for (int32_t i = 1; i < t->n_inputs; i++)
        nde_mxnet_check_weight(t, i, &channels, 1);
    if (nde_mxnet_int(t, "output_mean_var", false))
        nde_mxnet_refuse_value(t, "output_mean_var");
    return nde_scope_is_ok(t->scope);
}

static nde_tensor *batch_norm(nde_translation *t)
{
    if (!check_channel_vectors(t))
        return NULL;
    const int64_t axis = nde_mxnet_int(t, "axis", 1);
    const double epsilon = nde_mxnet_float(t, "eps", 1e-3);
    if (nde_mxnet_int(t, "fix_gamma", true))
        t->inputs[1] = EMIT(t, "mxnet.ones_like", OF(t->inputs[1]));
    t->inputs[0] = swapped(t, t->inputs[0], axis, 1);
    return swapped(t, EMIT(t, "BatchNormalization", OF_ALL(t), WITH(A_FLOAT("epsilon", epsilon))), axis, 1);
}

static nde_tensor *layer_norm(nde_translation *t)
{
    if (!check_channel_vectors(t))
        return NULL;
    const int64_t axis = nde_mxnet_int(t, "axis", -1);
    const double epsilon = nde_mxnet_float(t, "eps", 1e-5);
    t->inputs[0] = swapped(t, t->inputs[0], axis, -1);
    return swapped(t, EMIT(t, "LayerNormalization", OF_ALL(t), WITH(A_FLOAT("epsilon", epsilon))), axis, -1);
}

static nde_tensor *instance_norm(nde_translation *t)
{
    const double epsilon = nde_mxnet_float(t, "eps", 1e-3);
    return check_channel_vectors(t) ? EMIT(t, "InstanceNormalization", OF_ALL(t), WITH(A_FLOAT("epsilon", epsilon)))
                                    : NULL;
}

static nde_tensor *local_response_norm(nde_translation *t)
{
    const int64_t size = nde_mxnet_int(t, "nsize", NDE_MXNET_REQUIRED);
    const double alpha = nde_mxnet_float(t, "alpha", 1e-4), beta = nde_mxnet_float(t, "beta", 0.75);
    const double bias = nde_mxnet_float(t, "knorm", 2);
    if (size < 1 || size % 2 == 0)
        return nde_mxnet_fail(t, "its nsize is not odd and positive");
    return EMIT(t, "LRN", OF_ALL(t),
                WITH(AN_INT("size", size), A_FLOAT("alpha", alpha), A_FLOAT("beta", beta), A_FLOAT("bias", bias)));
}

/* ---- Activations ---- */

static nde_tensor *activation(nde_translation *t)
{
    static const char *const types[] = {"Relu", "Sigmoid", "Tanh", "Softplus", "Softsign"};
    if (!nde_mxnet_string(t, "act_type", NULL))
        return nde_mxnet_fail(t, "it lacks the attribute act_type");
    return EMIT(t, types[nde_mxnet_choice(t, "act_type", "relu sigmoid tanh softrelu softsign")], OF_ALL(t));
}

static nde_tensor *leaky_relu(nde_translation *t)
{
    enum { LEAKY, ELU, SELU, GELU, PRELU };
    const int32_t kind = nde_mxnet_choice(t, "act_type", "leaky elu selu gelu prelu");
    const double slope = nde_mxnet_float(t, "slope", 0.25);
    if (t->n_inputs != 1 + (kind == PRELU))
        return nde_mxnet_fail(t, "its %d inputs do not suit its act_type", t->n_inputs);
    if (kind == LEAKY || kind == ELU)
        return EMIT(t, kind == ELU ? "Elu" : "LeakyRelu", OF_ALL(t), WITH(A_FLOAT("alpha", slope)));
    return EMIT(t, kind == SELU ? "Selu" : kind == GELU ? "Gelu" : "mxnet.prelu", OF_ALL(t), .opset = 20);
}

static nde_tensor *softmax(nde_translation *t)
{
    const int64_t axis = nde_mxnet_int(t, "axis", -1);
    const double temperature = nde_mxnet_float(t, "temperature", 1);
    if (nde_mxnet_int(t, "use_length", false) || t->n_inputs > 1)
        nde_mxnet_refuse_value(t, "use_length");
    nde_tensor *x = t->inputs[0], *divisor = temperature == 1 ? NULL : nde_mxnet_scalar(t, temperature);
    if (divisor)
        x = EMIT(t, "Div", OF(x, divisor));
    return EMIT(t, t->op->target, OF(x), WITH(AN_INT("axis", axis)));
}

static nde_tensor *softmax_activation(nde_translation *t)
{
    const int64_t axis = nde_mxnet_choice(t, "mode", "instance channel") ? 1 : -1;
    return EMIT(t, "Softmax", OF_ALL(t), WITH(AN_INT("axis", axis)));
}

/* By default it is over all of a sample's elements, as that of operator set 11 is. */
static nde_tensor *softmax_output(nde_translation *t)
{
    const bool by_channel = nde_mxnet_int(t, "multi_output", false), by_row = nde_mxnet_int(t, "preserve_shape", false);
    return EMIT(t, "Softmax", OF(t->inputs[0]), WITH(AN_INT("axis", by_row && !by_channel ? -1 : 1)),
                .opset = by_channel || by_row ? 13 : 11);
}

static nde_tensor *of_first_input(nde_translation *t)
{
    return EMIT(t, t->op->target, OF(t->inputs[0]));
}

static nde_tensor *dropout(nde_translation *t)
{
    nde_mxnet_choice(t, "mode", "training");
    return of_first_input(t);
}

enum { BROADCASTS = NDE_MXNET_BROADCASTS, ANY = NDE_MXNET_ANY_DTYPE, LABELLED = NDE_MXNET_HAS_LABEL };

const nde_mxnet_operator nde_mxnet_layers[] = {
    {"FullyConnected", fully_connected, NULL, 2, 3, BROADCASTS, .weights = 6},
    {"Embedding _contrib_SparseEmbedding", embedding, NULL, 2, 2, ANY, .other_dtype = 1, .weights = 2,
     .hints = "dtype sparse_grad deterministic"},
    {"RNN", recurrent, "mxnet.RNN", 3, 5, BROADCASTS, .other_dtype = 16, .weights = 2,
     .hints = "p pkeep_ lstm_q_ lstm_state_clip_nan"},
    {"BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm", batch_norm, NULL, 5, 5, .other_dtype = 30,
     .weights = 30, .hints = "momentum use_global_stats ndev key"},
    {"LayerNorm", layer_norm, NULL, 3, 3, .weights = 6},
    {"InstanceNorm", instance_norm, NULL, 3, 3, .weights = 6},
    {"LRN", local_response_norm, NULL, 1, 1, .flags = 0},
    {"L2Normalization", nde_mxnet_as_own, "mxnet.L2Normalization", 1, 1, .flags = 0},
    {"Activation", activation, NULL, 1, 1, .flags = BROADCASTS},
    {"LeakyReLU", leaky_relu, NULL, 1, 2, BROADCASTS, .weights = 2, .hints = "lower_bound upper_bound"},
    {"softmax", softmax, "Softmax", 1, 2, .other_dtype = 2},
    {"log_softmax", softmax, "LogSoftmax", 1, 1, .flags = 0},
    {"SoftmaxActivation", softmax_activation, NULL, 1, 1, .flags = 0},
    {"Dropout", dropout, "Identity", 1, 1, ANY | BROADCASTS, .hints = "p axes"},
    {"SoftmaxOutput Softmax", softmax_output, NULL, 1, 2, LABELLED,
     .hints = "grad_scale ignore_label use_ignore normalization out_grad smooth_alpha"},
    {"LinearRegressionOutput MAERegressionOutput", of_first_input, "Identity", 1, 2, LABELLED, .hints = "grad_scale"},
    {"LogisticRegressionOutput", of_first_input, "Sigmoid", 1, 2, LABELLED, .hints = "grad_scale"},
    {"SVMOutput", of_first_input, "Identity", 1, 2, LABELLED, .hints = "margin regularization_coefficient use_linear"},
    {"MakeLoss", of_first_input, "Identity", 1, 1, ANY, .hints = "grad_scale valid_thresh normalization"},
    {.names = NULL},
};
