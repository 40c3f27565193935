/* Our element-wise operators and reductions. */
#include "model/export/recorded.h"
#include "ops/core/promote.h"

#include <math.h>
#include <string.h>

static bool gives_bools(const nde_lowering *l)
{
    return result_of(l)->dtype == NDE_BOOL;
}

static nde_tensor *second_operand(nde_lowering *l)
{
    return l->node->n_inputs > 1 ? operand(l, 1) : NULL;
}

static nde_tensor *apply(nde_lowering *l, const char *type)
{
    return NODE(l, type, .inputs = (nde_tensor *[]){operand(l, 0), second_operand(l)}, .n_inputs = l->node->n_inputs);
}

static nde_tensor *direct(nde_lowering *l)
{
    return gives_bools(l) ? NULL : apply(l, l->rule->target);
}

static nde_tensor *rounding(nde_lowering *l)
{
    nde_tensor *x = operand(l, 0);
    return !nde_is_float(x->dtype) ? x : l->rule->target ? direct(l) : nde_lowered_formula(l, "trunc", x, NULL);
}

static nde_tensor *formula(nde_lowering *l)
{
    return nde_lowered_formula(l, l->rule->name, operand(l, 0), second_operand(l));
}

static nde_tensor *negative(nde_lowering *l)
{
    nde_tensor *x = operand(l, 0);
    return nde_kind_of(x->dtype) == NDE_KIND_UNSIGNED ? OP(l, "Sub", NUMBER(l, 0, x), x) : direct(l);
}

static nde_tensor *square(nde_lowering *l)
{
    nde_tensor *x = operand(l, 0);
    return OP(l, "Mul", x, x);
}

/* By 0, an integer gives 0. */
static nde_tensor *floor_divide(nde_lowering *l)
{
    nde_tensor *a = operand(l, 0), *b = operand(l, 1), *zero = NUMBER(l, 0, a), *is_zero = OP(l, "Equal", b, zero);
    nde_tensor *multiple = OP(l, "Sub", a, nde_lowered_formula(l, "remainder", a, b));
    if (nde_is_float(a->dtype))
        return OP(l, "Where", is_zero, OP(l, "Div", a, b), OP(l, "Round", OP(l, "Div", multiple, b)));
    return OP(l, "Where", is_zero, zero, OP(l, "Div", multiple, OP(l, "Where", is_zero, NUMBER(l, 1, a), b)));
}

static nde_tensor *clip(nde_lowering *l)
{
    return gives_bools(l) ? NULL : OP(l, "Min", OP(l, "Max", operand(l, 0), operand(l, 1)), operand(l, 2));
}

static nde_tensor *logical(nde_lowering *l)
{
    return apply(l, l->rule->target);
}

static nde_tensor *bitwise(nde_lowering *l)
{
    return apply(l, l->rule->target + (gives_bools(l) ? strlen("Bitwise") : 0));
}

/* A weak integer need not fit the other's dtype. */
static nde_dtype compared_dtype(const nde_lowering *l)
{
    const bool first_is_weak = is_weak_scalar(l->in[0]);
    const nde_tensor *strong = l->in[first_is_weak], *other = l->in[!first_is_weak];
    const nde_dtype dtype = is_weak_scalar(other) && nde_is_float(strong->dtype)
                                ? strong->dtype
                                : nde_promote_dtypes(strong->dtype, other->dtype);
    return dtype == NDE_BOOL ? NDE_INT32 : dtype;
}

static nde_tensor *comparison(nde_lowering *l)
{
    const nde_dtype dtype = compared_dtype(l);
    return OP(l, l->rule->target, nde_lowered_cast(l, l->in[0], dtype), nde_lowered_cast(l, l->in[1], dtype));
}

static nde_tensor *not_equal(nde_lowering *l)
{
    return OP(l, "Not", comparison(l));
}

static nde_tensor *as_float(nde_lowering *l)
{
    return nde_lowered_cast(l, l->in[0], l->in[0]->dtype == NDE_FLOAT64 ? NDE_FLOAT64 : NDE_FLOAT32);
}

static nde_tensor *property(nde_lowering *l)
{
    return OP(l, l->rule->target, as_float(l));
}

static nde_tensor *is_finite(nde_lowering *l)
{
    nde_tensor *x = as_float(l);
    return OP(l, "Less", OP(l, "Abs", x), NUMBER(l, INFINITY, x));
}

static nde_tensor *where(nde_lowering *l)
{
    const nde_dtype dtype = gives_bools(l) ? NDE_INT32 : result_of(l)->dtype;
    return OP(l, "Where", nde_lowered_cast(l, l->in[0], NDE_BOOL), nde_lowered_cast(l, l->in[1], dtype),
              nde_lowered_cast(l, l->in[2], dtype));
}

/* ---- Reductions ---- */

static nde_tensor *reduced(nde_lowering *l, const char *type, nde_tensor *x)
{
    return nde_lowered_reduce(l, type, x, nde_lowered_axes(l, x, list_attribute(l, "axes")),
                              attribute(l, "keepdims").integer);
}

/* ONNX's reductions take no narrow integers. */
static nde_tensor *widened(nde_lowering *l, nde_tensor *x)
{
    return nde_is_float(x->dtype) || nde_itemsize(x->dtype) >= 4 ? x : nde_lowered_cast(l, x, NDE_INT32);
}

static nde_tensor *reduction(nde_lowering *l)
{
    return reduced(l, l->rule->target, widened(l, operand(l, 0)));
}

static nde_tensor *position(nde_lowering *l)
{
    return reduced(l, l->rule->target, widened(l, l->in[0]));
}

static nde_tensor *count_nonzero(nde_lowering *l)
{
    return reduced(l, "ReduceSum", as_indices(l, nde_lowered_cast(l, l->in[0], NDE_BOOL)));
}

static nde_tensor *all_true(nde_lowering *l)
{
    nde_tensor *n_false = reduced(l, "ReduceSum", as_indices(l, OP(l, "Not", operand(l, 0))));
    return OP(l, "Equal", n_false, nde_lowered_integer(l, 0));
}

static nde_tensor *count_over(nde_lowering *l, nde_tensor *x)
{
    int64_t axes[NDE_MAX_NDIM];
    const int32_t count = nde_list_axes(axes, nde_lowered_axes(l, x, list_attribute(l, "axes")), x->ndim);
    return count == 0
               ? nde_lowered_integer(l, 1)
               : nde_lowered_reduce(l, "ReduceProd",
                                    OP(l, "Gather", OP(l, "Shape", x), nde_lowered_integers(l, axes, count)), 1, false);
}

static nde_tensor *size(nde_lowering *l)
{
    return count_over(l, nde_lowered_cast(l, l->in[0], l->in[0]->dtype));
}

static nde_tensor *variance(nde_lowering *l)
{
    nde_tensor *x = nde_lowered_cast(l, l->in[0], nde_without_halves(result_of(l)->dtype));
    nde_tensor *mean = nde_lowered_reduce(l, "ReduceMean", x, nde_lowered_axes(l, x, list_attribute(l, "axes")), true);
    nde_tensor *count =
        OP(l, "Sub", nde_lowered_cast(l, count_over(l, x), x->dtype), NUMBER(l, attribute(l, "correction").real, x));
    count = OP(l, "Where", OP(l, "Greater", count, NUMBER(l, 0, x)), count, NUMBER(l, NAN, x));
    nde_tensor *y = OP(l, "Div", reduced(l, "ReduceSumSquare", OP(l, "Sub", x, mean)), count);
    return l->rule->target ? OP(l, l->rule->target, y) : y;
}

static nde_tensor *cumulative_sum(nde_lowering *l)
{
    const int64_t axis = attribute(l, "axis").integer;
    return attribute(l, "include_initial").integer
               ? NULL
               : OP(l, "CumSum", widened(l, operand(l, 0)), nde_lowered_integer(l, axis == NDE_NONE ? 0 : axis));
}

const nde_lowering_rule nde_operator_arithmetic_lowerings[] = {
    {"add", direct, "Add"},
    {"subtract", direct, "Sub"},
    {"multiply", direct, "Mul"},
    {"divide", direct, "Div"},
    {"pow", direct, "Pow"},
    {"maximum", direct, "Max"},
    {"minimum", direct, "Min"},
    {"abs", direct, "Abs"},
    {"sign", direct, "Sign"},
    {"reciprocal", direct, "Reciprocal"},
    {"exp", direct, "Exp"},
    {"log", direct, "Log"},
    {"sin", direct, "Sin"},
    {"cos", direct, "Cos"},
    {"tan", direct, "Tan"},
    {"asin", direct, "Asin"},
    {"acos", direct, "Acos"},
    {"atan", direct, "Atan"},
    {"sinh", direct, "Sinh"},
    {"cosh", direct, "Cosh"},
    {"asinh", direct, "Asinh"},
    {"acosh", direct, "Acosh"},
    {"atanh", direct, "Atanh"},
    {"softsign", direct, "Softsign"},
    {"negative", negative, "Neg"},
    {"square", square, NULL},
    {"floor", rounding, "Floor"},
    {"ceil", rounding, "Ceil"},
    {"round", rounding, "Round"},
    {"trunc", rounding, NULL},
    {"expm1", formula, NULL},
    {"log1p", formula, NULL},
    {"log2", formula, NULL},
    {"log10", formula, NULL},
    {"hypot", formula, NULL},
    {"remainder", formula, NULL},
    {"floor_divide", floor_divide, NULL},
    {"clip", clip, NULL},
    {"where", where, NULL},
    {"logical_and", logical, "And"},
    {"logical_or", logical, "Or"},
    {"logical_xor", logical, "Xor"},
    {"logical_not", logical, "Not"},
    {"bitwise_and", bitwise, "BitwiseAnd"},
    {"bitwise_or", bitwise, "BitwiseOr"},
    {"bitwise_xor", bitwise, "BitwiseXor"},
    {"bitwise_invert", bitwise, "BitwiseNot"},
    {"equal", comparison, "Equal"},
    {"not_equal", not_equal, "Equal"},
    {"less", comparison, "Less"},
    {"less_equal", comparison, "LessOrEqual"},
    {"greater", comparison, "Greater"},
    {"greater_equal", comparison, "GreaterOrEqual"},
    {"isnan", property, "IsNaN"},
    {"isinf", property, "IsInf"},
    {"isfinite", is_finite, NULL},
    {"sum", reduction, "ReduceSum"},
    {"prod", reduction, "ReduceProd"},
    {"mean", reduction, "ReduceMean"},
    {"max", reduction, "ReduceMax"},
    {"min", reduction, "ReduceMin"},
    {"logsumexp", reduction, "ReduceLogSumExp"},
    {"argmax", position, "ArgMax"},
    {"argmin", position, "ArgMin"},
    {"count_nonzero", count_nonzero, NULL},
    {"any", count_nonzero, NULL},
    {"all", all_true, NULL},
    {"size", size, NULL},
    {"var", variance, NULL},
    {"std", variance, "Sqrt"},
    {"cumulative_sum", cumulative_sum, NULL},
    {0},
};
