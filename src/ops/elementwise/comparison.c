/* Comparisons, logic and choices. */
#include "ops/elementwise/complex.h"
#include "ops/elementwise/elementwise.h"

#include <math.h>
#include <ndengine/ndengine.h>

static const nde_op equal_op = {NDE_BINARY_OP("equal", NDE_RULE_COMPARISON, "a == b."), .step = NDE_STEP_EQUAL,
                                NDE_ON_COMPLEX(nde_emit_on_parts)};

nde_array *nde_equal(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &equal_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op not_equal_op = {NDE_BINARY_OP("not_equal", NDE_RULE_COMPARISON, "a != b."),
                                    .step = NDE_STEP_NOT_EQUAL, NDE_ON_COMPLEX(nde_emit_on_parts)};

nde_array *nde_not_equal(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &not_equal_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op less_op = {NDE_BINARY_OP("less", NDE_RULE_COMPARISON, "a < b."), .step = NDE_STEP_LESS};

nde_array *nde_less(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &less_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op less_equal_op = {NDE_BINARY_OP("less_equal", NDE_RULE_COMPARISON, "a <= b."),
                                     .step = NDE_STEP_LESS_EQUAL};

nde_array *nde_less_equal(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &less_equal_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op greater_op = {NDE_BINARY_OP("greater", NDE_RULE_COMPARISON, "a > b."), .step = NDE_STEP_LESS,
                                  .swaps_inputs = true};

nde_array *nde_greater(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &greater_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op greater_equal_op = {NDE_BINARY_OP("greater_equal", NDE_RULE_COMPARISON, "a >= b."),
                                        .step = NDE_STEP_LESS_EQUAL, .swaps_inputs = true};

nde_array *nde_greater_equal(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &greater_equal_op, (nde_array *[]){a, b}, NULL);
}

static nde_value_id emit_for_parts(const nde_application *call, nde_program *program, nde_value_id x,
                                   nde_step_kind join)
{
    const nde_parts z = nde_emit_parts(program, x);
    const nde_value_id of_real = call->op->emit(call, program, &z.re);
    return nde_emit_binary(program, join, of_real, call->op->emit(call, program, &z.im));
}

static nde_value_id emit_for_either_part(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    return emit_for_parts(call, program, in[0], NDE_STEP_MAXIMUM);
}

static nde_value_id emit_for_both_parts(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    return emit_for_parts(call, program, in[0], NDE_STEP_MINIMUM);
}

static nde_value_id emit_isnan(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    return nde_emit_binary(program, NDE_STEP_NOT_EQUAL, in[0], in[0]);
}

static const nde_op isnan_op = {NDE_UNARY_OP("isnan", NDE_RULE_PROPERTY, "Whether x is NaN."), .emit = emit_isnan,
                                NDE_ON_COMPLEX(emit_for_either_part)};

nde_array *nde_isnan(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &isnan_op, &x, NULL);
}

static nde_value_id emit_isinf(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    if (!nde_is_float(nde_value_dtype(program, in[0])))
        return emit_isnan(call, program, in);
    return nde_emit_with_number(program, NDE_STEP_EQUAL, nde_emit_unary(program, NDE_STEP_ABS, in[0]), INFINITY);
}

static const nde_op isinf_op = {NDE_UNARY_OP("isinf", NDE_RULE_PROPERTY, "Whether x is an infinity."),
                                .emit = emit_isinf, NDE_ON_COMPLEX(emit_for_either_part)};

nde_array *nde_isinf(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &isinf_op, &x, NULL);
}

static nde_value_id emit_isfinite(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    if (!nde_is_float(nde_value_dtype(program, in[0])))
        return nde_emit_binary(program, NDE_STEP_EQUAL, in[0], in[0]);
    return nde_emit_with_number(program, NDE_STEP_LESS, nde_emit_unary(program, NDE_STEP_ABS, in[0]), INFINITY);
}

static const nde_op isfinite_op = {
    NDE_UNARY_OP("isfinite", NDE_RULE_PROPERTY, "Whether x is neither NaN nor an infinity."), .emit = emit_isfinite,
    NDE_ON_COMPLEX(emit_for_both_parts)};

nde_array *nde_isfinite(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &isfinite_op, &x, NULL);
}

static const nde_op minimum_op = {NDE_BINARY_OP("minimum", NDE_RULE_SAME, "The lesser of a and b; NaN if either is."),
                                  .step = NDE_STEP_MINIMUM};

nde_array *nde_minimum(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &minimum_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op maximum_op = {NDE_BINARY_OP("maximum", NDE_RULE_SAME, "The greater of a and b; NaN if either is."),
                                  .step = NDE_STEP_MAXIMUM};

nde_array *nde_maximum(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &maximum_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op logical_and_op = {NDE_BINARY_OP("logical_and", NDE_RULE_LOGICAL, "Whether both are true."),
                                      .step = NDE_STEP_MINIMUM, .takes_complex = true};

nde_array *nde_logical_and(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &logical_and_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op logical_or_op = {NDE_BINARY_OP("logical_or", NDE_RULE_LOGICAL, "Whether either is true."),
                                     .step = NDE_STEP_MAXIMUM, .takes_complex = true};

nde_array *nde_logical_or(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &logical_or_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op logical_xor_op = {NDE_BINARY_OP("logical_xor", NDE_RULE_LOGICAL, "Whether exactly one is true."),
                                      .step = NDE_STEP_NOT_EQUAL, .takes_complex = true};

nde_array *nde_logical_xor(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &logical_xor_op, (nde_array *[]){a, b}, NULL);
}

static nde_value_id emit_logical_not(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    return nde_emit_binary(program, NDE_STEP_EQUAL, in[0], nde_emit_number(program, 0, call->operand_dtype));
}

static const nde_op logical_not_op = {NDE_UNARY_OP("logical_not", NDE_RULE_LOGICAL, "Whether x is false."),
                                      .emit = emit_logical_not, .takes_complex = true};

nde_array *nde_logical_not(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &logical_not_op, &x, NULL);
}

static nde_value_id emit_where(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    return nde_emit_where(program, in[0], in[1], in[2]);
}

static const nde_op where_op = {NDE_ELEMENTWISE("where", 3, "condition, if_true, if_false", NDE_RULE_CHOICE,
                                                "Chooses between two arrays, element by element."),
                                .emit = emit_where, .takes_complex = true};

nde_array *nde_where(nde_scope *s, nde_array *condition, nde_array *if_true, nde_array *if_false)
{
    return nde_apply(s, &where_op, (nde_array *[]){condition, if_true, if_false}, NULL);
}

const nde_op *const nde_comparison_ops[] = {
    &equal_op,      &not_equal_op,   &less_op,        &less_equal_op, &greater_op, &greater_equal_op,
    &isnan_op,      &isinf_op,       &isfinite_op,    &minimum_op,    &maximum_op, &logical_and_op,
    &logical_or_op, &logical_xor_op, &logical_not_op, &where_op,      NULL};
