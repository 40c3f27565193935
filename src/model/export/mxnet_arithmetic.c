/* The nodes of model/nodes/mxnet_arithmetic.c. */
#include "model/export/lowering.h"

#include <stdio.h>

static nde_tensor *formula(nde_lowering *l)
{
    return nde_lowered_formula(l, l->rule->name, l->in[0], l->node->n_inputs > 1 ? l->in[1] : NULL);
}

static nde_tensor *same(nde_lowering *l)
{
    return l->in[0];
}

static nde_tensor *zeros_like(nde_lowering *l)
{
    return OP(l, "Expand", NUMBER(l, 0, l->in[0]), OP(l, "Shape", l->in[0]));
}

static nde_tensor *ones_like(nde_lowering *l)
{
    return OP(l, "Expand", NUMBER(l, 1, l->in[0]), OP(l, "Shape", l->in[0]));
}

static nde_tensor *round_away(nde_lowering *l)
{
    nde_tensor *x = l->in[0], *whole = nde_lowered_formula(l, "trunc", x, NULL);
    nde_tensor *goes_on = OP(l, "GreaterOrEqual", OP(l, "Abs", OP(l, "Sub", x, whole)), NUMBER(l, 0.5, x));
    return OP(l, "Where", goes_on, OP(l, "Add", whole, OP(l, "Sign", x)), whole);
}

static nde_tensor *truth_of(nde_lowering *l, nde_tensor *x)
{
    return nde_lowered_cast(l, x, NDE_BOOL);
}

static nde_tensor *modulo(nde_lowering *l)
{
    return OP(l, "Where", truth_of(l, l->in[1]), nde_lowered_formula(l, "remainder", l->in[0], l->in[1]),
              NUMBER(l, 0, l->in[0]));
}

static nde_tensor *not_equal(nde_lowering *l)
{
    return OP(l, "Not", OP(l, "Equal", l->in[0], l->in[1]));
}

static nde_tensor *logical(nde_lowering *l)
{
    return OP(l, l->rule->target, truth_of(l, l->in[0]), truth_of(l, l->in[1]));
}

static nde_tensor *where(nde_lowering *l)
{
    nde_tensor *condition = truth_of(l, l->in[0]);
    condition = nde_lowered_unsqueeze(l, condition, 0, condition->ndim == 1 ? l->in[1]->ndim - 1 : 0);
    return OP(l, "Where", condition, l->in[1], l->in[2]);
}

static nde_tensor *with_an_axis(nde_lowering *l, nde_tensor *x)
{
    return nde_lowered_unsqueeze(l, x, x->ndim == 0, 0);
}

static nde_tensor *reduce(nde_lowering *l)
{
    nde_tensor *x = l->in[0];
    const nde_integers given = nde_ints_setting(l->node, "axis");
    const uint64_t named = nde_lowered_axes(l, x, given);
    const bool excludes = given.count == 0 || nde_int_setting(l->node, "exclude");
    const char *type = l->rule->target                        ? l->rule->target
                       : nde_int_setting(l->node, "ord") == 1 ? "ReduceL1"
                                                              : "ReduceL2";
    nde_tensor *y = nde_lowered_reduce(l, type, x, excludes ? ~named : named, nde_int_setting(l->node, "keepdims"));
    return with_an_axis(l, nde_lowered_cast(l, y, x->dtype));
}

static nde_tensor *l2_normalization(nde_lowering *l)
{
    nde_tensor *x = l->in[0];
    const int32_t first = nde_lowered_axis(l, x, nde_setting_is(l->node, "mode", "spatial") ? 2 : 1);
    const uint64_t axes = nde_setting_is(l->node, "mode", "channel") ? 2 : UINT64_MAX << first;
    nde_tensor *sum = nde_lowered_reduce(l, "ReduceSumSquare", x, axes, true);
    return OP(l, "Div", x, OP(l, "Sqrt", OP(l, "Add", sum, NUMBER(l, nde_float_setting(l->node, "eps"), x))));
}

static nde_tensor *dot(nde_lowering *l)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxy";
    nde_tensor *a = l->in[0], *b = l->in[1];
    const bool turns[] = {nde_int_setting(l->node, "transpose_a"), nde_int_setting(l->node, "transpose_b")};
    if (a->ndim == 2 && b->ndim == 2)
        return OP(l, "MatMul", turns[0] ? nde_lowered_swap(l, a, 0, 1) : a,
                  turns[1] ? nde_lowered_swap(l, b, 0, 1) : b);
    const int n_a = a->ndim - 1, n_b = b->ndim - 1;
    if (n_a < 0 || n_b < 0 || n_a + n_b >= (int)sizeof letters)
        return NULL;
    char equation[2 * sizeof letters + sizeof "zz,zz->"];
    (void)snprintf(equation, sizeof equation, "%s%.*s%s,%s%.*s%s->%.*s", turns[0] ? "z" : "", n_a, letters,
                   turns[0] ? "" : "z", turns[1] ? "" : "z", n_b, letters + n_a, turns[1] ? "z" : "", n_a + n_b,
                   letters);
    nde_tensor *y = NODE(l, "Einsum", OF(a, b), WITH(A_STRING("equation", equation)));
    y->ndim = n_a + n_b;
    return with_an_axis(l, y);
}

const nde_lowering_rule nde_mxnet_arithmetic_lowerings[] = {
    {"BlockGrad", same, NULL},
    {"expm1", formula, NULL},
    {"log1p", formula, NULL},
    {"log2", formula, NULL},
    {"log10", formula, NULL},
    {"trunc", formula, NULL},
    {"hypot", formula, NULL},
    {"prelu", formula, NULL},
    {"round", round_away, NULL},
    {"zeros_like", zeros_like, NULL},
    {"ones_like", ones_like, NULL},
    {"mod", modulo, NULL},
    {"not_equal", not_equal, NULL},
    {"logical_and", logical, "And"},
    {"logical_or", logical, "Or"},
    {"logical_xor", logical, "Xor"},
    {"where", where, NULL},
    {"sum", reduce, "ReduceSum"},
    {"prod", reduce, "ReduceProd"},
    {"mean", reduce, "ReduceMean"},
    {"max", reduce, "ReduceMax"},
    {"min", reduce, "ReduceMin"},
    {"argmax", reduce, "ArgMax"},
    {"argmin", reduce, "ArgMin"},
    {"norm", reduce, NULL},
    {"L2Normalization", l2_normalization, NULL},
    {"dot", dot, NULL},
    {0},
};
