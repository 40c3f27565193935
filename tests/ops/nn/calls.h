/* The gradients of a call by name, written in the notation of support/notation.h. */
#ifndef TESTS_OPS_NN_CALLS_H
#define TESTS_OPS_NN_CALLS_H

#include "support/differences.h"

static inline int32_t invoke_written(nde_scope *s, nde_array *const *inputs, const void *context, nde_array **outputs)
{
    const written_call *c = context;
    return nde_invoke(s, c->name, inputs, c->n_inputs, c->attributes, c->n_attributes, outputs, MAX_OPERANDS);
}

static inline void expect_call_gradients(const char *text)
{
    written_call c;
    parse_call(text, &c);
    const formula f = {text, invoke_written, &c, c.inputs, c.n_inputs, false};
    ck_assert_msg(expect_gradients(&f) > 0.01, "%s is too flat to show anything", text);
    free_operands(c.inputs, c.n_inputs);
}

/* Each new kernel costs a GPU a compile, so it checks only a table's first row. */
#define GRADIENT_ROWS(rows) (test_device() == NDE_CPU ? COUNT(rows) : 1)

/* Within 4 ULP of a float32 array. */
static inline void expect_about(nde_scope *s, nde_array *got, const char *text)
{
    operand want;
    parse_operands(text, &want);
    expect_values(s, got, &want.values, (tolerance){4, true}, "%s", text);
    free_operands(&want, 1);
}

#endif
