/* Each element-wise operator beside a plain scalar version of it. */
#ifndef TESTS_REFERENCE_ELEMENTWISE_H
#define TESTS_REFERENCE_ELEMENTWISE_H

#include "support/values.h"

typedef enum dtype_rule {
    PROMOTED,
    BOOL_REFUSED,
    BOOL_AS_INT8, /* NumPy has no loop for bools */
    INTEGERS_AS_FLOAT64,
    NARROWEST_FLOAT,
    FLOATS_REFUSED,
    SHIFT, /* the same, with bools as int8 */
    COMPARISON,
    LOGICAL
} dtype_rule;

/* Unary operators have only the first of the library's functions, and `wrapping` ignores b for them. */
typedef struct elementwise_op {
    const char *name;
    nde_array *(*unary)(nde_scope *s, nde_array *x);
    nde_array *(*binary)(nde_scope *s, nde_array *a, nde_array *b);
    dtype_rule rule;
    number (*of_one)(number a);
    number (*of_two)(number a, number b);
    uint64_t (*wrapping)(number a, number b); /* for integers, where those would not do */
    tolerance within;
} elementwise_op;

enum { N_ELEMENTWISE_OPS = 66 };
extern const elementwise_op elementwise_ops[N_ELEMENTWISE_OPS];

const elementwise_op *elementwise_op_named(const char *name);

/* NO_DTYPE if the operator refuses these operands. */
nde_dtype elementwise_dtype(const elementwise_op *op, nde_dtype a, nde_dtype b);

/* For a unary operator, pass its operand twice. */
values reference_elementwise(const elementwise_op *op, const values *a, const values *b);
nde_array *call_elementwise(nde_scope *s, const elementwise_op *op, nde_array *a, nde_array *b);

/* Checks the operator on every pair of edge values of the two dtypes, or that it refuses them. */
void expect_edge_values_agree(nde_scope *s, const char *setup, const elementwise_op *op, nde_dtype a, nde_dtype b);

#endif
