/* Checks nde_grad and nde_backward against central finite differences of the imperative calls. */
#ifndef TESTS_DIFFERENCES_H
#define TESTS_DIFFERENCES_H

#include "support/notation.h"

/* Given arrays or symbols. Returns the number of outputs, at most MAX_OPERANDS. */
typedef int32_t (*formula_fn)(nde_scope *s, nde_array *const *inputs, const void *context, nde_array **outputs);

typedef struct formula {
    const char *name;
    formula_fn call;
    const void *context;
    operand *inputs; /* the gradient of each float64 array among them is checked */
    int32_t n_inputs;
    bool needs_fixed_extents;
} formula;

/* An input named "x<position>" for x, or x itself if it is weak. */
nde_array *symbol_for(nde_scope *s, const operand *x, int32_t position, bool open);

/* On the CPU: with fixed extents, with each input's open in turn, with all open, of parameters, and in float32.
 * Elsewhere: all open. Then on a tape, and on the CPU for each input alone too.
 * Returns the largest magnitude in any gradient. */
double expect_gradients(const formula *f);

#endif
