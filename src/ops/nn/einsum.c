/* Einstein summation: the operands are multiplied two at a time, by matmul wherever something is summed. */
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/nn/equation.h"
#include "ops/reduce/reduce.h"

#include <inttypes.h>
#include <math.h>
#include <ndengine/ndengine.h>

/* An operand or a product of some. It has no repeated label, and no axis of extent 1, so nothing broadcasts. */
typedef struct term {
    nde_array *array;
    nde_subscripts axes;
} term;

typedef struct contraction {
    const nde_application *call;
    nde_equation equation;
    int64_t extents[NDE_N_LABELS];
    term *terms;
    int32_t n_terms;
    uint64_t in_two, in_three; /* the labels that at least so many have, of the terms and the output */
} contraction;

static bool take_extents(contraction *c, const nde_array *x, const nde_subscripts *axes)
{
    for (int32_t axis = 0; axis < x->ndim; axis++) {
        const int label = axes->labels[axis];
        const int64_t extent = x->shape[axis];
        int64_t *known = &c->extents[label];
        bool agrees = extent == 1 || *known == 1 || nde_extents_agree(extent, *known);
        for (int32_t before = 0; before < axis; before++)
            agrees &= axes->labels[before] != label || nde_extents_agree(extent, x->shape[before]);
        if (!agrees && (c->equation.ellipsis.mask >> label & 1))
            return nde_refuse(c->call, NDE_ERROR_SHAPE, "the ellipsis does not broadcast in shape %s",
                              NDE_SHAPE_TEXT(x));
        if (!agrees)
            return nde_refuse(c->call, NDE_ERROR_SHAPE,
                              "subscript %c has extent %" PRId64 " in shape %s, and another before",
                              nde_letter_of(label), extent, NDE_SHAPE_TEXT(x));
        if (*known == 1 || (*known == NDE_OPEN && extent != 1))
            *known = extent;
    }
    return true;
}

static bool begin_contraction(contraction *c, const nde_application *call)
{
    *c = (contraction){.call = call};
    if (!nde_parse_equation(&c->equation, call))
        return false;
    for (int label = 0; label < NDE_N_LABELS; label++)
        c->extents[label] = 1;
    nde_equation reader = c->equation;
    for (int32_t i = 0; i < call->n_inputs; i++) {
        const nde_subscripts axes = nde_next_subscripts(&reader, call->inputs[i]);
        if (!take_extents(c, call->inputs[i], &axes))
            return false;
    }
    return true;
}

static bool infer_einsum(nde_application *call)
{
    contraction c;
    if (!begin_contraction(&c, call) || !nde_check_rank(call, c.equation.output.count))
        return false;
    call->dtype = nde_promote_all(call->inputs, call->n_inputs, NULL, 0);
    call->operand_dtype = nde_without_halves(call->dtype);
    call->ndim = c.equation.output.count;
    for (int32_t axis = 0; axis < call->ndim; axis++)
        call->shape[axis] = c.extents[c.equation.output.labels[axis]];
    return true;
}

/* A diagonal's stride is the sum of those of its axes. */
static term term_of(const nde_application *call, const nde_array *x, const nde_subscripts *axes)
{
    int64_t by_label[NDE_N_LABELS] = {0}, extents[NDE_N_LABELS] = {0}, shape[NDE_MAX_NDIM], strides[NDE_MAX_NDIM];
    uint64_t long_axes = 0;
    for (int32_t axis = 0; axis < x->ndim; axis++) {
        if (x->shape[axis] == 1)
            continue;
        long_axes |= UINT64_C(1) << axes->labels[axis];
        by_label[axes->labels[axis]] += x->strides[axis];
        extents[axes->labels[axis]] = x->shape[axis];
    }
    term t = {0};
    nde_append_labels(&t.axes, axes, long_axes);
    for (int32_t axis = 0; axis < t.axes.count; axis++) {
        shape[axis] = extents[t.axes.labels[axis]];
        strides[axis] = by_label[t.axes.labels[axis]];
    }
    t.array = nde_strided(call, x, shape, strides, t.axes.count);
    return t;
}

static void count_labels(contraction *c)
{
    uint64_t in_one = c->equation.output.mask;
    c->in_two = c->in_three = 0;
    for (int32_t i = 0; i < c->n_terms; i++) {
        c->in_three |= c->in_two & c->terms[i].axes.mask;
        c->in_two |= in_one & c->terms[i].axes.mask;
        in_one |= c->terms[i].axes.mask;
    }
}

/* Over the labels that nothing else has. */
static void sum_alone(const contraction *c, term *t)
{
    nde_scope *s = c->call->scope;
    const nde_dtype dtype = c->call->operand_dtype;
    int64_t axes[NDE_MAX_NDIM];
    int32_t n_axes = 0;
    for (int32_t axis = 0; axis < t->axes.count; axis++)
        if (!(c->in_two >> t->axes.labels[axis] & 1))
            axes[n_axes++] = axis;
    /* A single product of 16-bit floats adds up in float32 as it is. */
    t->array = nde_in_dtype(s, t->array, c->n_terms <= 2 && n_axes == 0 ? c->call->dtype : dtype);
    if (n_axes == 0)
        return;
    t->array = dtype == NDE_BOOL ? nde_any(s, t->array, axes, n_axes, false)
                                 : nde_sum_as(s, t->array, axes, n_axes, false, dtype);
    const nde_subscripts all = t->axes;
    t->axes = (nde_subscripts){0};
    nde_append_labels(&t->axes, &all, c->in_two);
}

/* The term with its axes in the order of those of `order` that it has. */
static nde_array *in_order(nde_scope *s, const term *t, const nde_subscripts *order)
{
    int64_t axis_of[NDE_N_LABELS] = {0}, axes[NDE_N_LABELS];
    for (int32_t axis = 0; axis < t->axes.count; axis++)
        axis_of[t->axes.labels[axis]] = axis;
    int32_t count = 0;
    for (int32_t i = 0; i < order->count; i++)
        if (t->axes.mask >> order->labels[i] & 1)
            axes[count++] = axis_of[order->labels[i]];
    return nde_permute_dims(s, t->array, axes, count);
}

static int64_t size_of(const contraction *c, uint64_t labels)
{
    return nde_extent_over(c->extents, NDE_N_LABELS, labels);
}

static uint64_t summed_by(const contraction *c, const term *a, const term *b)
{
    return a->axes.mask & b->axes.mask & ~c->in_three;
}

/* One matrix product for each position on the axes that both have and that stay. */
static term product_of(const contraction *c, const term *a, const term *b)
{
    nde_scope *s = c->call->scope;
    const uint64_t summed = summed_by(c, a, b), rows = a->axes.mask & ~b->axes.mask,
                   cols = b->axes.mask & ~a->axes.mask;
    nde_subscripts order = {0};
    nde_append_labels(&order, &a->axes, b->axes.mask & ~summed);
    const int32_t n_batch = order.count;
    nde_append_labels(&order, &a->axes, rows);
    nde_append_labels(&order, &a->axes, summed);
    nde_append_labels(&order, &b->axes, cols);

    term product = {0};
    nde_append_labels(&product.axes, &order, ~summed);
    int64_t shape[NDE_N_LABELS], matrices[NDE_N_LABELS + 2];
    for (int32_t axis = 0; axis < product.axes.count; axis++)
        shape[axis] = matrices[axis] = c->extents[product.axes.labels[axis]];
    matrices[n_batch] = size_of(c, rows);
    matrices[n_batch + 1] = size_of(c, summed);
    nde_array *left = nde_reshape(s, in_order(s, a, &order), matrices, n_batch + 2);
    matrices[n_batch] = size_of(c, summed);
    matrices[n_batch + 1] = size_of(c, cols);
    nde_array *right = nde_reshape(s, in_order(s, b, &order), matrices, n_batch + 2);
    product.array = nde_reshape(s, (summed ? nde_matmul : nde_multiply)(s, left, right), shape, product.axes.count);
    return product;
}

/* Greedy: the pair whose product is smallest beside its factors. An outer product comes last, as it sums nothing. */
static void multiply_best_pair(contraction *c)
{
    enum { MOST_COMPARED = 32 };
    const int32_t count = (int32_t)nde_lesser(c->n_terms, MOST_COMPARED);
    term *first = &c->terms[0], *second = &c->terms[1];
    double least = INFINITY;
    for (term *a = c->terms; a < c->terms + count; a++) {
        for (term *b = a + 1; b < c->terms + count; b++) {
            const uint64_t kept = (a->axes.mask | b->axes.mask) & ~summed_by(c, a, b);
            const double growth =
                (double)size_of(c, kept) - (double)size_of(c, a->axes.mask) - (double)size_of(c, b->axes.mask);
            if ((a->axes.mask & b->axes.mask) && growth < least) {
                least = growth;
                first = a;
                second = b;
            }
        }
    }
    *first = product_of(c, first, second);
    *second = c->terms[--c->n_terms];
    count_labels(c);
}

static nde_array *contract(contraction *c)
{
    const nde_application *call = c->call;
    nde_scope *s = call->scope;
    for (c->n_terms = 0; c->n_terms < call->n_inputs; c->n_terms++) {
        const nde_array *x = call->inputs[c->n_terms];
        const nde_subscripts axes = nde_next_subscripts(&c->equation, x);
        c->terms[c->n_terms] = term_of(call, x, &axes);
    }
    count_labels(c);
    for (int32_t i = 0; i < c->n_terms; i++)
        sum_alone(c, &c->terms[i]);
    while (c->n_terms > 1 && nde_scope_is_ok(s))
        multiply_best_pair(c);
    nde_array *result = nde_reshape(s, in_order(s, &c->terms[0], &c->equation.output), call->shape, call->ndim);
    const bool is_view = result && result->storage == call->inputs[0]->storage;
    return is_view ? nde_copy(s, result) : nde_packed(call, result, call->dtype);
}

/* Failed operands fail it. They may be more than one job can wait for. */
static nde_array *sum_of_nothing(const nde_application *call)
{
    nde_array *result = nde_zeros(call->scope, call->dtype, call->shape, call->ndim);
    for (int32_t i = 0; i < call->n_inputs; i++)
        result = nde_copy_after(call, result, call->inputs[i]);
    return result;
}

static nde_array *run_einsum(const nde_application *call)
{
    for (int32_t i = 0; i < call->n_inputs; i++)
        if (call->inputs[i]->size == 0)
            return sum_of_nothing(call);
    contraction c;
    if (!begin_contraction(&c, call))
        return NULL;
    c.terms = nde_calloc((size_t)call->n_inputs * sizeof *c.terms);
    if (!c.terms) {
        nde_refuse(call, NDE_ERROR_MEMORY, "out of memory for the operands");
        return NULL;
    }
    nde_array *result = contract(&c);
    nde_free(c.terms);
    return result;
}

static const nde_op einsum_op = {
    NDE_OPERATOR("einsum", 1, "operands...", "Sums of products, written in Einstein's notation."),
    NDE_TAKES(nde_einsum_attributes, NDE_REQUIRED(nde_einsum_attributes, equation, "equation", STRING)),
    .n_optional = NDE_ANY_NUMBER,
    .infer = infer_einsum,
    .run = run_einsum,
    .takes_complex = true};

nde_array *nde_einsum(nde_scope *s, const char *equation, nde_array *const *operands, int32_t count)
{
    return nde_apply_to(s, &einsum_op, operands, count, &(nde_einsum_attributes){equation});
}

const nde_op *const nde_einsum_ops[] = {&einsum_op, NULL};
