/* MXNet's element-wise operators, reductions and products. */
#include "io/mxnet/translation.h"

static nde_tensor *make_loss(nde_translation *t)
{
    static const char *const suffix = "_loss";
    t->suffixes = &suffix;
    return EMIT(t, "Identity", OF_ALL(t));
}

static nde_tensor *square(nde_translation *t)
{
    return EMIT(t, "Mul", OF(t->inputs[0], t->inputs[0]));
}

static nde_tensor *rsqrt(nde_translation *t)
{
    nde_tensor *root = EMIT(t, "Sqrt", OF_ALL(t));
    return EMIT(t, "Reciprocal", OF(root));
}

static nde_tensor *clip(nde_translation *t)
{
    nde_tensor *low = nde_mxnet_scalar(t, nde_mxnet_required_float(t, "a_min"));
    nde_tensor *high = nde_mxnet_scalar(t, nde_mxnet_required_float(t, "a_max"));
    return EMIT(t, "Clip", OF(t->inputs[0], low, high));
}

static nde_tensor *hard_sigmoid(nde_translation *t)
{
    const double alpha = nde_mxnet_float(t, "alpha", 0.2), beta = nde_mxnet_float(t, "beta", 0.5);
    return EMIT(t, "HardSigmoid", OF_ALL(t), WITH(A_FLOAT("alpha", alpha), A_FLOAT("beta", beta)));
}

static nde_tensor *cast(nde_translation *t)
{
    return nde_mxnet_cast(t, t->inputs[0], t->dtype);
}

/* The second input, or else the attribute. An `is_int` that is false would turn integers into float64. */
static nde_tensor *second_operand(nde_translation *t)
{
    if (t->n_inputs > 1)
        return t->inputs[1];
    if (!nde_mxnet_int(t, "is_int", true) && !nde_isdtype(t->dtype, NDE_FLOATS))
        nde_mxnet_refuse_value(t, "is_int");
    return nde_mxnet_scalar(t, nde_mxnet_required_float(t, "scalar"));
}

static nde_tensor *binary(nde_translation *t)
{
    nde_tensor *operand = second_operand(t);
    return EMIT(t, t->op->target, OF(t->inputs[0], operand));
}

static nde_tensor *scalar_first(nde_translation *t)
{
    nde_tensor *operand = second_operand(t);
    return EMIT(t, t->op->target, OF(operand, t->inputs[0]));
}

/* Truth is 1 or 0 in the operands' dtype. */
static nde_tensor *comparison(nde_translation *t)
{
    return nde_mxnet_in_result_dtype(t, binary(t));
}

static nde_tensor *logical_not(nde_translation *t)
{
    nde_tensor *zero = nde_mxnet_scalar(t, 0);
    return nde_mxnet_in_result_dtype(t, EMIT(t, "Equal", OF(t->inputs[0], zero)));
}

static nde_tensor *batch_dot(nde_translation *t)
{
    nde_tensor *sides[] = {t->inputs[0], t->inputs[1]};
    for (int i = 0; i < 2; i++)
        if (nde_mxnet_int(t, i == 0 ? "transpose_a" : "transpose_b", false))
            sides[i] = EMIT(t, "mxnet.SwapAxis", OF(sides[i]), WITH(AN_INT("dim1", -2), AN_INT("dim2", -1)));
    return EMIT(t, "MatMul", OF(sides[0], sides[1]));
}

enum { FLOATS = NDE_MXNET_BROADCASTS, NUMBERS = NDE_MXNET_BROADCASTS | NDE_MXNET_ANY_DTYPE };

/* clang-format off */
#define UNARY(names, type, kinds) {names, nde_mxnet_as_target, type, 1, 1, .flags = (kinds)}
#define BINARY(names, scalar_names, translate, type, kinds) \
    {names, translate, type, 2, 2, .flags = (kinds)}, {scalar_names, translate, type, 1, 1, .flags = (kinds)}
#define REDUCTION(names, type, kinds) {names, nde_mxnet_as_own, type, 1, 1, .flags = (kinds)}
/* clang-format on */

const nde_mxnet_operator nde_mxnet_arithmetic[] = {
    UNARY("_copy identity", "Identity", NUMBERS),
    UNARY("BlockGrad stop_gradient", "mxnet.BlockGrad", NUMBERS),
    UNARY("abs", "Abs", NUMBERS),
    UNARY("negative", "Neg", NUMBERS),
    UNARY("sign", "Sign", NUMBERS),
    UNARY("relu", "Relu", NUMBERS),
    UNARY("sigmoid", "Sigmoid", FLOATS),
    UNARY("softsign", "Softsign", FLOATS),
    UNARY("reciprocal", "Reciprocal", FLOATS),
    UNARY("sqrt", "Sqrt", FLOATS),
    UNARY("exp", "Exp", FLOATS),
    UNARY("expm1", "mxnet.expm1", FLOATS),
    UNARY("log", "Log", FLOATS),
    UNARY("log1p", "mxnet.log1p", FLOATS),
    UNARY("log2", "mxnet.log2", FLOATS),
    UNARY("log10", "mxnet.log10", FLOATS),
    UNARY("erf", "Erf", FLOATS),
    UNARY("sin", "Sin", FLOATS),
    UNARY("cos", "Cos", FLOATS),
    UNARY("tan", "Tan", FLOATS),
    UNARY("arcsin", "Asin", FLOATS),
    UNARY("arccos", "Acos", FLOATS),
    UNARY("arctan", "Atan", FLOATS),
    UNARY("sinh", "Sinh", FLOATS),
    UNARY("cosh", "Cosh", FLOATS),
    UNARY("tanh", "Tanh", FLOATS),
    UNARY("arcsinh", "Asinh", FLOATS),
    UNARY("arccosh", "Acosh", FLOATS),
    UNARY("arctanh", "Atanh", FLOATS),
    UNARY("floor", "Floor", FLOATS),
    UNARY("ceil", "Ceil", FLOATS),
    UNARY("trunc fix", "mxnet.trunc", FLOATS),
    UNARY("round", "mxnet.round", FLOATS),
    UNARY("zeros_like", "mxnet.zeros_like", NUMBERS),
    UNARY("ones_like", "mxnet.ones_like", NUMBERS),
    {"make_loss", make_loss, NULL, 1, 1, .flags = NUMBERS},
    {"square", square, NULL, 1, 1, .flags = NUMBERS},
    {"rsqrt", rsqrt, NULL, 1, 1, .flags = FLOATS},
    {"clip", clip, NULL, 1, 1, .flags = NUMBERS},
    {"hard_sigmoid", hard_sigmoid, NULL, 1, 1, .flags = FLOATS},
    {"logical_not", logical_not, NULL, 1, 1, .flags = NUMBERS},
    {"Cast cast", cast, NULL, 1, 1, NUMBERS | NDE_MXNET_SETS_DTYPE, .other_dtype = 1},

    BINARY("elemwise_add _Plus _plus _add broadcast_add broadcast_plus", "_plus_scalar _PlusScalar", binary, "Add",
           NUMBERS),
    BINARY("elemwise_sub _Minus _minus _sub broadcast_sub broadcast_minus", "_minus_scalar _MinusScalar", binary, "Sub",
           NUMBERS),
    BINARY("elemwise_mul _Mul _mul broadcast_mul", "_mul_scalar _MulScalar", binary, "Mul", NUMBERS),
    BINARY("elemwise_div _Div _div broadcast_div", "_div_scalar _DivScalar", binary, "Div", NUMBERS),
    BINARY("_mod broadcast_mod", "_mod_scalar", binary, "mxnet.mod", NUMBERS),
    BINARY("_power _Power broadcast_power", "_power_scalar _PowerScalar", binary, "Pow", FLOATS),
    BINARY("_maximum _Maximum broadcast_maximum", "_maximum_scalar _MaximumScalar", binary, "Max", NUMBERS),
    BINARY("_minimum _Minimum broadcast_minimum", "_minimum_scalar _MinimumScalar", binary, "Min", NUMBERS),
    BINARY("_hypot broadcast_hypot", "_hypot_scalar", binary, "mxnet.hypot", FLOATS),
    BINARY("_equal broadcast_equal", "_equal_scalar", comparison, "Equal", NUMBERS),
    BINARY("_not_equal broadcast_not_equal", "_not_equal_scalar", comparison, "mxnet.not_equal", NUMBERS),
    BINARY("_greater broadcast_greater", "_greater_scalar", comparison, "Greater", NUMBERS),
    BINARY("_greater_equal broadcast_greater_equal", "_greater_equal_scalar", comparison, "GreaterOrEqual", NUMBERS),
    BINARY("_lesser broadcast_lesser", "_lesser_scalar", comparison, "Less", NUMBERS),
    BINARY("_lesser_equal broadcast_lesser_equal", "_lesser_equal_scalar", comparison, "LessOrEqual", NUMBERS),
    BINARY("_logical_and broadcast_logical_and", "_logical_and_scalar", comparison, "mxnet.logical_and", NUMBERS),
    BINARY("_logical_or broadcast_logical_or", "_logical_or_scalar", comparison, "mxnet.logical_or", NUMBERS),
    BINARY("_logical_xor broadcast_logical_xor", "_logical_xor_scalar", comparison, "mxnet.logical_xor", NUMBERS),
    {"_rminus_scalar _RMinusScalar", scalar_first, "Sub", 1, 1, .flags = NUMBERS},
    {"_rdiv_scalar _RDivScalar", scalar_first, "Div", 1, 1, .flags = NUMBERS},
    {"_rmod_scalar", scalar_first, "mxnet.mod", 1, 1, .flags = NUMBERS},
    {"_rpower_scalar _RPowerScalar", scalar_first, "Pow", 1, 1, .flags = FLOATS},
    {"add_n ElementWiseSum", nde_mxnet_as_target, "Sum", 1, NDE_ANY_NUMBER, FLOATS, .hints = "num_args"},
    {"where", nde_mxnet_as_target, "mxnet.where", 3, 3, NDE_MXNET_ANY_DTYPE, .other_dtype = 1},

    REDUCTION("sum sum_axis", "mxnet.sum", NDE_MXNET_ANY_DTYPE),
    REDUCTION("prod", "mxnet.prod", NDE_MXNET_ANY_DTYPE),
    REDUCTION("max max_axis", "mxnet.max", NDE_MXNET_ANY_DTYPE),
    REDUCTION("min min_axis", "mxnet.min", NDE_MXNET_ANY_DTYPE),
    REDUCTION("argmax", "mxnet.argmax", NDE_MXNET_ANY_DTYPE),
    REDUCTION("argmin", "mxnet.argmin", NDE_MXNET_ANY_DTYPE),
    REDUCTION("mean", "mxnet.mean", 0),
    REDUCTION("norm", "mxnet.norm", 0),
    {"dot", nde_mxnet_as_own, "mxnet.dot", 2, 2, .flags = 0},
    {"batch_dot", batch_dot, NULL, 2, 2, .flags = 0},
    {.names = NULL},
};
