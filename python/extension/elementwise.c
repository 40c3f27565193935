/* The functions that take nothing but operands, and so need no Python around them. */
#include "binding.h"

#define UNARY(X)                                                                                                       \
    X(abs, "The absolute value.")                                                                                      \
    X(acos, "The inverse cosine.")                                                                                     \
    X(acosh, "The inverse hyperbolic cosine.")                                                                         \
    X(asin, "The inverse sine.")                                                                                       \
    X(asinh, "The inverse hyperbolic sine.")                                                                           \
    X(atan, "The inverse tangent.")                                                                                    \
    X(atanh, "The inverse hyperbolic tangent.")                                                                        \
    X(bitwise_invert, "Each bit flipped.")                                                                             \
    X(ceil, "Rounded up; integers are unchanged.")                                                                     \
    X(conj, "The complex conjugate.")                                                                                  \
    X(cos, "The cosine.")                                                                                              \
    X(cosh, "The hyperbolic cosine.")                                                                                  \
    X(erf, "The error function.")                                                                                      \
    X(exp, "e to the power of x.")                                                                                     \
    X(expm1, "exp(x) - 1, accurate near 0.")                                                                           \
    X(floor, "Rounded down; integers are unchanged.")                                                                  \
    X(gelu, "x times the normal distribution function of x: the exact form.")                                          \
    X(imag, "A copy of the imaginary part; zeros for real numbers.")                                                   \
    X(isfinite, "Whether x is neither infinite nor NaN.")                                                              \
    X(isinf, "Whether x is infinite.")                                                                                 \
    X(isnan, "Whether x is NaN.")                                                                                      \
    X(log, "The natural logarithm.")                                                                                   \
    X(log10, "The logarithm to base 10.")                                                                              \
    X(log1p, "log(1 + x), accurate near 0.")                                                                           \
    X(log2, "The logarithm to base 2.")                                                                                \
    X(logical_not, "Whether x is zero.")                                                                               \
    X(negative, "-x.")                                                                                                 \
    X(positive, "A copy of x.")                                                                                        \
    X(real, "A copy of the real part.")                                                                                \
    X(reciprocal, "1 / x.")                                                                                            \
    X(relu, "maximum(x, 0).")                                                                                          \
    X(sigmoid, "1 / (1 + exp(-x)).")                                                                                   \
    X(sign, "-1, 0 or 1, and NaN for NaN; x / abs(x) for a complex number.")                                           \
    X(signbit, "Whether the sign bit is set, as it is in -0.0.")                                                       \
    X(sin, "The sine.")                                                                                                \
    X(sinh, "The hyperbolic sine.")                                                                                    \
    X(sqrt, "The square root.")                                                                                        \
    X(square, "x * x.")                                                                                                \
    X(tan, "The tangent.")                                                                                             \
    X(tanh, "The hyperbolic tangent.")                                                                                 \
    X(trunc, "Rounded toward zero; integers are unchanged.")

#define BINARY(X)                                                                                                      \
    X(add, "x1 + x2.")                                                                                                 \
    X(atan2, "The angle of the point (x2, x1).")                                                                       \
    X(bitwise_and, "x1 & x2.")                                                                                         \
    X(bitwise_left_shift, "x1 << x2.")                                                                                 \
    X(bitwise_or, "x1 | x2.")                                                                                          \
    X(bitwise_right_shift, "x1 >> x2.")                                                                                \
    X(bitwise_xor, "x1 ^ x2.")                                                                                         \
    X(copysign, "The size of x1 with the sign of x2.")                                                                 \
    X(divide, "x1 / x2; integers give float64.")                                                                       \
    X(floor_divide, "x1 // x2; an integer divided by 0 gives 0.")                                                      \
    X(hypot, "sqrt(x1**2 + x2**2), without overflow.")                                                                 \
    X(logaddexp, "log(exp(x1) + exp(x2)), without overflow.")                                                          \
    X(logical_and, "Whether neither is zero.")                                                                         \
    X(logical_or, "Whether either is not zero.")                                                                       \
    X(logical_xor, "Whether exactly one is not zero.")                                                                 \
    X(maximum, "The larger; NaN if either is.")                                                                        \
    X(minimum, "The smaller; NaN if either is.")                                                                       \
    X(multiply, "x1 * x2.")                                                                                            \
    X(nextafter, "The next float after x1 in the direction of x2.")                                                    \
    X(pow, "x1 ** x2.")                                                                                                \
    X(remainder, "x1 % x2, which has the sign of x2.")                                                                 \
    X(subtract, "x1 - x2.")

#define COMPARISONS(X)                                                                                                 \
    X(equal, "x1 == x2.")                                                                                              \
    X(greater, "x1 > x2.")                                                                                             \
    X(greater_equal, "x1 >= x2.")                                                                                      \
    X(less, "x1 < x2.")                                                                                                \
    X(less_equal, "x1 <= x2.")                                                                                         \
    X(not_equal, "x1 != x2.")

PyObject *ndpy_unary(ndpy_unary_function *function, PyObject *x)
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    nde_array *input, *result = NULL;
    if (ndpy_operands(call, &x, 1, &input))
        NDPY_RUN(ndpy_works_briefly(&input, 1), result = function(call->scope, input));
    return ndpy_finish(call, result);
}

PyObject *ndpy_binary(ndpy_binary_function *function, PyObject *a, PyObject *b, int flags)
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    nde_array *inputs[2], *result;
    flags |= function == nde_divide ? NDPY_AS_FLOATS : 0;
    if (!ndpy_operands_with(call, (PyObject *[]){a, b}, 2, inputs, flags))
        return ndpy_end(call) ? Py_NewRef(Py_NotImplemented) : NULL;
    NDPY_RUN(ndpy_works_briefly(inputs, 2), result = function(call->scope, inputs[0], inputs[1]));
    return ndpy_finish(call, result);
}

#define DEFINE_UNARY(name, summary)                                                                                    \
    static PyObject *call_##name(PyObject *Py_UNUSED(module), PyObject *x)                                             \
    {                                                                                                                  \
        return ndpy_unary(nde_##name, x);                                                                              \
    }
#define DEFINE_WITH_TWO(name, flags)                                                                                   \
    static PyObject *call_##name(PyObject *Py_UNUSED(module), PyObject *const *x, Py_ssize_t count)                    \
    {                                                                                                                  \
        return ndpy_check_count(#name, count, 2) ? ndpy_binary(nde_##name, x[0], x[1], flags) : NULL;                  \
    }
#define DEFINE_BINARY(name, summary) DEFINE_WITH_TWO(name, 0)
#define DEFINE_COMPARISON(name, summary) DEFINE_WITH_TWO(name, NDPY_COMPARED)

UNARY(DEFINE_UNARY)
BINARY(DEFINE_BINARY)
COMPARISONS(DEFINE_COMPARISON)
DEFINE_WITH_TWO(matmul, 0)

static PyObject *call_round(PyObject *Py_UNUSED(module), PyObject *const *x, Py_ssize_t count, PyObject *keywords)
{
    static const ndpy_parameters parameters = {{"x", "decimals"}, .n_unnamed = 1, .n_positional = 2};
    PyObject *given[] = {NULL, Py_None};
    if (!ndpy_match_arguments("round", &parameters, x, count, keywords, given))
        return NULL;
    if (given[1] == Py_None)
        return ndpy_unary(nde_round, given[0]);
    return ndpy_call_python("ndengine._numpy.arithmetic", "round_to", "(OO)", given[0], given[1]);
}

static PyObject *call_where(PyObject *Py_UNUSED(module), PyObject *const *x, Py_ssize_t count)
{
    if (count == 1)
        return ndpy_call_python("ndengine._sorting", "nonzero", "(O)", x[0]);
    ndpy_call *call = ndpy_check_count("where", count, 3) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_array *inputs[3], *result = NULL;
    if (ndpy_operands(call, x, 3, inputs))
        NDPY_RUN(ndpy_works_briefly(inputs, 3), result = nde_where(call->scope, inputs[0], inputs[1], inputs[2]));
    return ndpy_finish(call, result);
}

#define LIST_UNARY(name, summary)                                                                                      \
    {#name, call_##name, METH_O, #name "($module, x, /)\n--\n\n" summary "\n\nWorks on each element of x."},
#define LIST_BINARY(name, summary)                                                                                     \
    {#name, NDPY_METHOD(call_##name), METH_FASTCALL,                                                                   \
     #name "($module, x1, x2, /)\n--\n\n" summary "\n\nWorks on each pair of elements, after broadcasting."},

static PyMethodDef functions[] = {
    {"matmul", NDPY_METHOD(call_matmul), METH_FASTCALL,
     "matmul($module, x1, x2, /)\n--\n\nx1 @ x2: the product over the last two axes, while the others broadcast."},
    {"round", NDPY_METHOD(call_round), METH_FASTCALL | METH_KEYWORDS,
     "round($module, x, /, decimals=0)\n--\n\nEach element rounded to that many decimals, and halves to the even "
     "digit."},
    {"where", NDPY_METHOD(call_where), METH_FASTCALL,
     "where($module, condition, x1=None, x2=None, /)\n--\n\n"
     "x1 where the condition holds and x2 elsewhere, after broadcasting. With the condition alone, it is nonzero."},
    UNARY(LIST_UNARY) BINARY(LIST_BINARY) COMPARISONS(LIST_BINARY){0}};

bool ndpy_add_elementwise(PyObject *module)
{
    return ndpy_publish(module, functions);
}
