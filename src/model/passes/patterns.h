/* Matching arithmetic with numbers in it. Each accepts NULL. */
#ifndef NDE_MODEL_PASSES_PATTERNS_H
#define NDE_MODEL_PASSES_PATTERNS_H

#include "model/passes/passes.h"

#include <math.h>

static inline nde_tensor *nde_operand_of(const nde_model_node *node, int32_t position)
{
    return node && position < node->n_inputs ? node->inputs[position] : NULL;
}

/* A dense float constant, or NULL. */
static inline nde_array *nde_float_constant(const nde_tensor *tensor)
{
    nde_array *x = tensor ? tensor->constant : NULL;
    return x && x->storage && nde_is_float(x->dtype) ? x : NULL;
}

/* NaN unless it is a float constant of rank 0, which cannot change another's shape. */
static inline double nde_scalar_of(nde_pass *pass, const nde_tensor *tensor)
{
    double value;
    return nde_float_constant(tensor) && tensor->constant->ndim == 0 && nde_constant_number(pass, tensor, &value)
               ? value
               : NAN;
}

/* As nearly as its dtype, or float32, can hold that. */
static inline bool nde_is_scalar(nde_pass *pass, const nde_tensor *tensor, double value)
{
    const double error = fabs(nde_scalar_of(pass, tensor) / value - 1);
    return error < 1 && error < (nde_is_half(tensor->constant->dtype) ? 0x1p-8 : 0x1p-21);
}

static inline bool nde_commutes(const nde_model_node *node)
{
    return nde_node_is(node, "Add") || nde_node_is(node, "Mul");
}

/* x, if the tensor is `x OPERATOR value`. */
static inline nde_tensor *nde_beside_scalar(nde_pass *pass, const nde_tensor *tensor, const char *type_name,
                                            double value)
{
    const nde_model_node *node = nde_producer(tensor, type_name);
    if (nde_is_scalar(pass, nde_operand_of(node, 1), value))
        return node->inputs[0];
    return nde_commutes(node) && nde_is_scalar(pass, node->inputs[0], value) ? node->inputs[1] : NULL;
}

/* x, if the tensor is `OPERATOR(x)`. */
static inline nde_tensor *nde_argument_of(const nde_tensor *tensor, const char *type_name)
{
    return nde_operand_of(nde_producer(tensor, type_name), 0);
}

#endif
