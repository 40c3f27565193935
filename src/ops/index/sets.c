/* Distinct elements and membership, by way of sorting. */
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/index/adjoints.h"
#include "ops/index/searching.h"
#include "ops/shape/like.h"

#include <ndengine/ndengine.h>

typedef struct isin_attributes {
    bool invert;
} isin_attributes;

static bool infer_isin(nde_application *call)
{
    nde_infer_same(call);
    call->dtype = NDE_BOOL;
    return true;
}

static nde_array *run_isin(const nde_application *call)
{
    const isin_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *nearest = call->inputs[1];
    if (nearest->size == 0)
        return nde_constant_result(call, given->invert);
    if (!nde_is_weak(nearest)) {
        nde_array *sorted = nde_sort(s, nde_reshape(s, nearest, NDE_SHAPE(-1)), 0, false);
        nde_array *places = nde_searchsorted(s, sorted, x, false);
        nearest = nde_take(s, sorted, nde_minimum(s, places, nde_int(s, nearest->size - 1)), 0);
    }
    return (given->invert ? nde_not_equal : nde_equal)(s, x, nearest);
}

/* The places of a number's parts among those of the set make one integer, which stands for it. */
static nde_array *run_complex_isin(const nde_application *call)
{
    const isin_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    if (call->inputs[1]->size == 0 || nde_is_weak(call->inputs[1]))
        return run_isin(call);
    const nde_dtype dtype = nde_promote(call->inputs[0], call->inputs[1]);
    nde_array *x = nde_in_dtype(s, call->inputs[0], dtype);
    nde_array *set = nde_reshape(s, nde_in_dtype(s, call->inputs[1], dtype), NDE_SHAPE(-1));
    nde_array *key = nde_int(s, 0), *keys = key, *has_parts = nde_bool(s, true),
              *base = nde_int(s, call->inputs[1]->size + 1);
    for (int part = 0; part < 2; part++) {
        nde_array *own = (part ? nde_imag : nde_real)(s, x), *theirs = (part ? nde_imag : nde_real)(s, set);
        nde_array *sorted = nde_sort(s, theirs, 0, false);
        has_parts = nde_logical_and(s, has_parts, nde_isin(s, own, sorted, false));
        key = nde_add(s, nde_multiply(s, key, base), nde_searchsorted(s, sorted, own, false));
        keys = nde_add(s, nde_multiply(s, keys, base), nde_searchsorted(s, sorted, theirs, false));
    }
    nde_array *found = nde_logical_and(s, has_parts, nde_isin(s, key, keys, false));
    return given->invert ? nde_logical_not(s, found) : found;
}

static const nde_op isin_op = {NDE_OPERATOR("isin", 2, "x, set", "Whether each element of x is among those of a set."),
                               NDE_TAKES(isin_attributes, NDE_A_FLAG(isin_attributes, invert)),
                               .takes_weak = true,
                               .infer = infer_isin,
                               .run = run_isin,
                               .takes_complex = true,
                               .run_complex = run_complex_isin};

nde_array *nde_isin(nde_scope *s, nde_array *x, nde_array *set, bool invert)
{
    return nde_apply(s, &isin_op, (nde_array *[]){x, set}, &(isin_attributes){.invert = invert});
}

/* The runs of equal elements in the sorted input. */
typedef struct runs {
    nde_array *order; /* may be NULL unless asked for */
    nde_array *begins_run, *starts, *values;
} runs;

/* By the real parts, and among equal ones by the imaginary. */
static nde_array *complex_order(nde_scope *s, nde_array *z)
{
    nde_array *by_imaginary = nde_argsort(s, nde_imag(s, z), 0, false);
    return nde_take(s, by_imaginary, nde_argsort(s, nde_take(s, nde_real(s, z), by_imaginary, 0), 0, false), 0);
}

static runs find_runs(const nde_application *call, bool needs_order)
{
    nde_scope *s = call->scope;
    nde_array *flat = nde_reshape(s, call->inputs[0], NDE_SHAPE(-1));
    runs r = {.order = call->has_complex ? complex_order(s, flat)
                       : needs_order     ? nde_argsort(s, flat, 0, false)
                                         : NULL};
    nde_array *sorted = r.order ? nde_take(s, flat, r.order, 0) : nde_sort(s, flat, 0, false);
    nde_array *first = nde_ones_like(s, nde_slice(s, sorted, 0, 0, 1, 1), NDE_BOOL);
    nde_array *differs = nde_not_equal(s, nde_slice(s, sorted, 0, 1, NDE_NONE, 1), nde_slice(s, sorted, 0, 0, -1, 1));
    r.begins_run = nde_concat(s, (nde_array *[]){first, differs}, 2, 0);
    r.starts = nde_reshape(s, nde_argwhere(s, r.begins_run), NDE_SHAPE(-1));
    r.values = nde_take(s, sorted, r.starts, 0);
    return r;
}

static nde_array *counts_of(nde_scope *s, const runs *r)
{
    nde_array *end = nde_size_over(s, r->begins_run, UINT64_MAX, NDE_INT64);
    return nde_diff(s, nde_concat(s, (nde_array *[]){r->starts, end}, 2, NDE_NONE), 0, 1);
}

static nde_array *inverse_of(nde_scope *s, const runs *r, nde_array *x)
{
    nde_array *numbers = nde_subtract(s, nde_cumulative_sum(s, r->begins_run, 0, false), nde_int(s, 1));
    return nde_reshape_like(s, nde_take_adjoint(s, r->order, r->order, numbers, 0), x);
}

static void expand_unique_values(const nde_application *call, nde_array **outputs)
{
    outputs[0] = find_runs(call, false).values;
}

static const nde_op unique_values_op = {
    NDE_OPERATOR("unique_values", 1, "x", "The distinct elements, in ascending order."), .n_outputs = 1,
    .expand = expand_unique_values, .takes_complex = true};

nde_array *nde_unique_values(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &unique_values_op, &x, NULL);
}

static void expand_unique_counts(const nde_application *call, nde_array **outputs)
{
    runs r = find_runs(call, false);
    outputs[0] = r.values;
    outputs[1] = counts_of(call->scope, &r);
}

static const nde_op unique_counts_op = {
    NDE_OPERATOR("unique_counts", 1, "x", "The distinct elements, and how often each occurs."), .n_outputs = 2,
    .expand = expand_unique_counts, .takes_complex = true};

nde_array *nde_unique_counts(nde_scope *s, nde_array *x, nde_array **counts)
{
    return nde_expand_into(s, &unique_counts_op, x, NULL, (nde_array * *[]){counts});
}

static void expand_unique_inverse(const nde_application *call, nde_array **outputs)
{
    runs r = find_runs(call, true);
    outputs[0] = r.values;
    outputs[1] = inverse_of(call->scope, &r, call->inputs[0]);
}

static const nde_op unique_inverse_op = {
    NDE_OPERATOR("unique_inverse", 1, "x", "The distinct elements, and each element's position among them."),
    .n_outputs = 2, .expand = expand_unique_inverse, .takes_complex = true};

nde_array *nde_unique_inverse(nde_scope *s, nde_array *x, nde_array **inverse)
{
    return nde_expand_into(s, &unique_inverse_op, x, NULL, (nde_array * *[]){inverse});
}

static void expand_unique_all(const nde_application *call, nde_array **outputs)
{
    runs r = find_runs(call, true);
    outputs[0] = r.values;
    outputs[1] = nde_take(call->scope, r.order, r.starts, 0);
    outputs[2] = inverse_of(call->scope, &r, call->inputs[0]);
    outputs[3] = counts_of(call->scope, &r);
}

static const nde_op unique_all_op = {
    NDE_OPERATOR("unique_all", 1, "x", "The distinct elements, their first positions, the inverse and the counts."),
    .n_outputs = 4, .expand = expand_unique_all, .takes_complex = true};

nde_array *nde_unique_all(nde_scope *s, nde_array *x, nde_array **indices, nde_array **inverse, nde_array **counts)
{
    return nde_expand_into(s, &unique_all_op, x, NULL, (nde_array * *[]){indices, inverse, counts});
}

const nde_op *const nde_set_ops[] = {&isin_op,           &unique_values_op, &unique_counts_op,
                                     &unique_inverse_op, &unique_all_op,    NULL};
