/* Functions that ONNX lacks, and that both MXNet and our own operators have. */
#include "model/export/lowering.h"

#include <math.h>
#include <string.h>

/* With the divisor's sign. ONNX's for floats has the dividend's. */
static nde_tensor *remainder_of(nde_lowering *l, nde_tensor *x, nde_tensor *y)
{
    nde_tensor *zero = NUMBER(l, 0, x);
    if (!nde_is_float(x->dtype))
        return OP(l, "Mod", x, OP(l, "Where", OP(l, "Equal", y, zero), NUMBER(l, 1, x), y));
    nde_tensor *rest = NODE(l, "Mod", OF(x, y), WITH(AN_INT("fmod", 1)));
    nde_tensor *differs = OP(l, "Less", OP(l, "Mul", rest, OP(l, "Sign", y)), zero);
    return OP(l, "Where", differs, OP(l, "Add", rest, y), rest);
}

/* In float64, where the plain formulas keep a narrower dtype's digits. */
static nde_tensor *widely(nde_lowering *l, const char *name, nde_tensor *x, nde_tensor *y)
{
    if (strcmp(name, "hypot") == 0)
        return OP(l, "Sqrt", OP(l, "Add", OP(l, "Mul", x, x), OP(l, "Mul", y, y)));
    if (strcmp(name, "log2") == 0 || strcmp(name, "log10") == 0)
        return OP(l, "Div", OP(l, "Log", x), NUMBER(l, strcmp(name, "log2") == 0 ? M_LN2 : M_LN10, x));
    static const double least_for_formula = 1e-8;
    const bool is_log = strcmp(name, "log1p") == 0;
    nde_tensor *one = NUMBER(l, 1, x), *is_tiny = OP(l, "Less", OP(l, "Abs", x), NUMBER(l, least_for_formula, x));
    return OP(l, "Where", is_tiny, x, is_log ? OP(l, "Log", OP(l, "Add", x, one)) : OP(l, "Sub", OP(l, "Exp", x), one));
}

nde_tensor *nde_lowered_formula(nde_lowering *l, const char *name, nde_tensor *x, nde_tensor *y)
{
    if (strcmp(name, "remainder") == 0)
        return remainder_of(l, x, y);
    if (strcmp(name, "prelu") == 0)
        return OP(l, "PRelu", x, y->ndim == 1 ? nde_lowered_unsqueeze(l, y, 0, x->ndim - 2) : y);
    if (strcmp(name, "trunc") == 0)
        return OP(l, "Where", OP(l, "Less", x, NUMBER(l, 0, x)), OP(l, "Ceil", x), OP(l, "Floor", x));
    nde_tensor *wide =
        widely(l, name, nde_lowered_cast(l, x, NDE_FLOAT64), y ? nde_lowered_cast(l, y, NDE_FLOAT64) : NULL);
    return nde_lowered_cast(l, wide, x->dtype);
}

/* A product with a matrix whose column i has equal shares from floor(i * in / out) up to ceil((i + 1) * in / out). */
static nde_tensor *average_along(nde_lowering *l, nde_tensor *x, int32_t axis, int64_t size)
{
    nde_tensor *in = nde_lowered_extent(l, x, axis), *out = nde_lowered_integer(l, size);
    nde_tensor *windows = OP(l, "Range", nde_lowered_integer(l, 0), out, nde_lowered_integer(l, 1));
    nde_tensor *starts = OP(l, "Mul", windows, in);
    nde_tensor *ends = OP(l, "Div", OP(l, "Add", OP(l, "Add", starts, in), nde_lowered_integer(l, size - 1)), out);
    starts = OP(l, "Div", starts, out);
    nde_tensor *rows = nde_lowered_unsqueeze(l, nde_lowered_positions(l, x, axis), 0, 1);
    nde_tensor *is_inside = OP(l, "And", OP(l, "GreaterOrEqual", rows, starts), OP(l, "Less", rows, ends));
    nde_tensor *sums = OP(l, "MatMul", nde_lowered_swap(l, x, axis, -1), nde_lowered_cast(l, is_inside, x->dtype));
    return nde_lowered_swap(l, OP(l, "Div", sums, nde_lowered_cast(l, OP(l, "Sub", ends, starts), x->dtype)), axis, -1);
}

nde_tensor *nde_lowered_adaptive_average(nde_lowering *l, nde_tensor *x, nde_integers sizes)
{
    if (sizes.count != 1 && sizes.count != x->ndim - 2)
        return NULL;
    bool is_global = true;
    for (int32_t i = 0; i < sizes.count; i++)
        is_global &= sizes.items[i] == 1;
    if (is_global)
        return OP(l, "GlobalAveragePool", x);
    for (int32_t axis = 2; axis < x->ndim; axis++) {
        const int64_t size = sizes.items[sizes.count == 1 ? 0 : axis - 2];
        x = size < 0 ? x : average_along(l, x, axis, size);
    }
    return x;
}
