/* The gradient of einsum is another: of the other operands and the result's gradient, onto the operand's axes. */
#include "autograd/rules/rule.h"
#include "ops/nn/equation.h"

#include <ndengine/ndengine.h>
#include <string.h>

/* One operand's letters, with a separator and a terminator. */
enum { MOST_LETTERS = NDE_MAX_NDIM + 3 };

/* Returns the new end of the text. */
static char *write_letters(char *text, const nde_subscripts *axes, const char *after)
{
    for (int32_t i = 0; i < axes->count; i++)
        *text++ = nde_letter_of(axes->labels[i]);
    return stpcpy(text, after);
}

/* The gradient of x's diagonal, on the `distinct` labels. It has extent 1 on those that nothing else has. */
static nde_array *product_of_others(nde_scope *s, const nde_pullback *b, nde_equation equation,
                                    const nde_subscripts *distinct)
{
    const int32_t count = b->call->n_inputs;
    nde_array **operands =
        (nde_array **)nde_malloc((size_t)count * sizeof(nde_array *) + ((size_t)count + 1) * MOST_LETTERS);
    if (!operands)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "grad: out of memory for the operands of einsum");
    char *text = (char *)(operands + count), *end = text;
    uint64_t present = 0;
    for (int32_t i = 0; i < count; i++) {
        const nde_subscripts own = nde_next_subscripts(&equation, b->call->inputs[i]);
        const nde_subscripts *axes = i == b->input ? &equation.output : &own;
        operands[i] = i == b->input ? b->upstream : b->call->inputs[i];
        end = write_letters(end, axes, i + 1 < count ? "," : "->");
        present |= axes->mask;
    }
    nde_subscripts kept = {0};
    nde_append_labels(&kept, distinct, present);
    write_letters(end, &kept, "");
    nde_array *product = nde_einsum(s, text, operands, count);
    nde_free((void *)operands);

    int64_t absent[NDE_MAX_NDIM];
    int32_t n_absent = 0;
    for (int32_t axis = 0; axis < distinct->count; axis++)
        if (!(present >> distinct->labels[axis] & 1))
            absent[n_absent++] = axis;
    return nde_expand_dims(s, product, absent, n_absent);
}

static nde_array *einsum_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_equation equation;
    if (!nde_parse_equation(&equation, b->call))
        return NULL;
    nde_equation reader = equation;
    nde_subscripts own = {0}, distinct = {0};
    for (int32_t i = 0; i <= b->input; i++)
        own = nde_next_subscripts(&reader, b->call->inputs[i]);
    nde_append_labels(&distinct, &own, UINT64_MAX);
    nde_array *gradient = product_of_others(s, b, equation, &distinct);
    if (distinct.count == own.count)
        return nde_broadcast_like(s, gradient, &b->x, 1);

    /* The diagonal of the positions shows where each element came from. */
    char text[2 * MOST_LETTERS];
    write_letters(write_letters(text, &own, "->"), &distinct, "");
    nde_array *positions = nde_positions_like(s, b->x), *sources = nde_einsum(s, text, &positions, 1);
    gradient = nde_broadcast_like(s, gradient, &sources, 1);
    sources = nde_broadcast_like(s, sources, &gradient, 1);
    return nde_reshape_like(s, nde_take_adjoint(s, nde_reshape(s, b->x, NDE_SHAPE(-1)), sources, gradient, 0), b->x);
}

const nde_gradient_rule nde_einsum_gradients[] = {{"einsum", einsum_gradient, NDE_FLOW_UNKNOWN}, {0}};
