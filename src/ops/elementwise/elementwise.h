/* What all element-wise operators share. */
#ifndef NDE_OPS_ELEMENTWISE_ELEMENTWISE_H
#define NDE_OPS_ELEMENTWISE_ELEMENTWISE_H

#include "ops/core/families.h"
#include "ops/core/shapes.h"

bool nde_infer_elementwise(nde_application *call);
nde_array *nde_run_elementwise(const nde_application *call);

/* A constant of that dtype, cast as by nde_astype. */
nde_value_id nde_emit_number(nde_program *program, double value, nde_dtype dtype);

/* A binary step, on x and such a constant in x's dtype. */
nde_value_id nde_emit_with_number(nde_program *program, nde_step_kind kind, nde_value_id x, double value);

/* The start of a descriptor. */
#define NDE_ELEMENTWISE(op_name, count, names, dtype_rule, text)                                                       \
    NDE_OPERATOR(op_name, count, names, text), .takes_weak = true, .infer = nde_infer_elementwise,                     \
                                               .run = nde_run_elementwise, .rule = (dtype_rule)
#define NDE_UNARY_OP(op_name, dtype_rule, text) NDE_ELEMENTWISE(op_name, 1, "x", dtype_rule, text)
#define NDE_BINARY_OP(op_name, dtype_rule, text) NDE_ELEMENTWISE(op_name, 2, "a, b", dtype_rule, text)

#endif
