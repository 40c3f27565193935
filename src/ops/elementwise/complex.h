/* Complex functions, as real steps of a map program. Their special cases are those of the array API standard, which
 * are C's. Nothing overflows or underflows on the way to a result that does not, but for a product's four terms. */
#ifndef NDE_OPS_ELEMENTWISE_COMPLEX_H
#define NDE_OPS_ELEMENTWISE_COMPLEX_H

#include "ops/core/op.h"

typedef nde_value_id nde_emitter(const nde_application *call, nde_program *program, const nde_value_id *inputs);

/* The operator's own step, on each part. */
nde_emitter nde_emit_on_parts;

nde_emitter nde_emit_complex_multiply, nde_emit_complex_divide, nde_emit_complex_reciprocal, nde_emit_complex_abs,
    nde_emit_complex_sign, nde_emit_complex_sqrt, nde_emit_complex_real, nde_emit_complex_imag, nde_emit_complex_conj;

nde_emitter nde_emit_complex_exp, nde_emit_complex_expm1, nde_emit_complex_log, nde_emit_complex_log1p,
    nde_emit_complex_log2, nde_emit_complex_log10;

nde_emitter nde_emit_complex_sin, nde_emit_complex_cos, nde_emit_complex_tan, nde_emit_complex_sinh,
    nde_emit_complex_cosh, nde_emit_complex_tanh, nde_emit_complex_asin, nde_emit_complex_acos, nde_emit_complex_atan,
    nde_emit_complex_asinh, nde_emit_complex_acosh, nde_emit_complex_atanh;

/* For a descriptor. */
#define NDE_ON_COMPLEX(emitter) .takes_complex = true, .emit_complex = (emitter)

#endif
