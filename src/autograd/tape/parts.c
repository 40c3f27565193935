/* The same functions move gradients, and as bools the masks of reach.h. */
#include "autograd/tape/parts.h"

#include "autograd/tape/placement.h"
#include "autograd/tape/values.h"

#include <ndengine/ndengine.h>

nde_array *nde_private_total(nde_scope *s, nde_terms *terms, const nde_tape_value *value, nde_dtype dtype)
{
    const int64_t mark = s->n_handles;
    nde_array *total = nde_terms_total(s, terms, NULL);
    nde_scope_keep_only(s, mark, NULL);
    if (total && (s->recorder || !nde_has_tape(total)) && nde_is_private(total, 1))
        return total;
    total = !total           ? nde_filled(s, 0, value->device, dtype, value->shape, value->ndim)
            : total->storage ? nde_copy(s, total)
                             : nde_to_dense(s, total);
    nde_terms_clear(terms);
    nde_terms_add(s, terms, total, NDE_TERM_DENSE);
    nde_scope_keep_only(s, mark, NULL);
    return terms->count > 0 ? total : NULL;
}

/* Zeros for all the memory that a base spans, for one that is not row-major. */
static nde_array *zeros_around(nde_scope *s, const nde_tape_value *base, nde_dtype dtype, int64_t *lowest)
{
    return nde_filled(s, 0, base->device, dtype, NDE_SHAPE(nde_span_of(nde_placement_of_value(base), lowest)));
}

/* Adds up what was broadcast, and gives the shape that is left. */
static nde_array *without_repeats(nde_scope *s, nde_array *x, nde_placement view, int64_t *shape)
{
    int64_t axes[NDE_MAX_NDIM];
    int32_t count = 0;
    for (int32_t axis = 0; axis < view.ndim; axis++) {
        shape[axis] = view.strides[axis] == 0 ? 1 : view.shape[axis];
        if (shape[axis] != view.shape[axis])
            axes[count++] = axis;
    }
    return count == 0 ? x : (x->dtype == NDE_BOOL ? nde_any : nde_sum)(s, x, axes, count, true);
}

/* For a view of every element of a row-major base. */
static nde_array *in_order_of_base(nde_scope *s, nde_array *x, nde_placement view, nde_placement base)
{
    if (!nde_is_row_major(view)) {
        int64_t axes[NDE_MAX_NDIM];
        int32_t count = 0;
        for (int32_t axis = 0; axis < view.ndim; axis++)
            if (view.strides[axis] < 0)
                axes[count++] = axis;
        x = count > 0 ? nde_flip(s, x, axes, count) : x;
        nde_axes_by_stride(view, axes);
        x = nde_permute_dims(s, x, axes, view.ndim);
    }
    return nde_reshape(s, x, base.shape, base.ndim);
}

static void add_through_view(nde_scope *s, const nde_tape_node *node, nde_terms *terms, nde_array *x)
{
    const nde_placement base = nde_placement_of_value(&node->values[0]);
    nde_placement view = nde_placement_of_value(&node->values[1]);
    int64_t shape[NDE_MAX_NDIM], lowest = base.offset;
    x = x ? without_repeats(s, x, view, shape) : NULL;
    view.shape = shape;
    if (!x)
        return;
    if (!nde_is_row_major(base)) {
        nde_array *memory = zeros_around(s, &node->values[0], x->dtype, &lowest);
        nde_assign(s, nde_placed_in(s, memory, lowest, view), x);
        nde_terms_add(s, terms, nde_placed_in(s, memory, lowest, base), NDE_TERM_DENSE);
    } else if (x->size == nde_placed_size(base)) {
        nde_terms_add(s, terms, in_order_of_base(s, x, view, base), NDE_TERM_DENSE);
    } else {
        const bool is_first = terms->count == 0;
        nde_array *part = nde_placed_in(s, nde_private_total(s, terms, &node->values[0], x->dtype), lowest, view);
        nde_assign(s, part, is_first ? x : nde_add(s, part, x));
    }
}

/* Whether a mask goes on to the input, which otherwise is all reached. `selects` is for a step that leaves some out. */
static bool passes_mask(nde_adjoint *input, nde_reach reach, bool selects)
{
    const bool is_by_condition = reach.mask && reach.is_by_condition;
    input->is_all_reached |= input->uses_reach == NDE_USES_NO_REACH || (!reach.mask && !selects) ||
                             (input->uses_reach == NDE_USES_CONDITIONS && !is_by_condition);
    input->is_by_condition |= is_by_condition;
    return !input->is_all_reached;
}

/* Whether some of the base is left out. */
static bool selects(const nde_tape_node *node)
{
    const nde_placement view = nde_placement_of_value(&node->values[1]);
    int64_t size = 1;
    for (int32_t axis = 0; axis < view.ndim; axis++)
        size *= view.strides[axis] == 0 ? 1 : view.shape[axis];
    return size < nde_placed_size(nde_placement_of_value(&node->values[0]));
}

void nde_back_through_view(nde_scope *s, const nde_tape_node *view, nde_adjoint *own, nde_adjoint *base)
{
    const nde_tape_value *result = &view->values[1];
    nde_array *upstream = nde_terms_total(s, &own->gradient, NULL);
    if (!upstream || upstream->size == 0)
        return;
    add_through_view(s, view, &base->gradient, upstream);
    const nde_reach reach = nde_reach_of(s, own, NULL);
    if (passes_mask(base, reach, selects(view)))
        add_through_view(s, view, &base->reached,
                         reach.mask ? reach.mask
                                    : nde_filled(s, 1, result->device, NDE_BOOL, result->shape, result->ndim));
}

/* x, summed over the axes that the value was broadcast along. */
static nde_array *summed_to(nde_scope *s, nde_array *x, const nde_tape_value *value, nde_dtype dtype)
{
    if (!x)
        return NULL;
    if (x->size == nde_placed_size(nde_placement_of_value(value)))
        return nde_in_dtype(s, x->ndim == value->ndim ? x : nde_reshape(s, x, value->shape, value->ndim), dtype);
    return nde_sum_like(
        s, x, nde_broadcast_to(s, nde_filled(s, 0, value->device, dtype, NULL, 0), value->shape, value->ndim));
}

/* Gives the part that was written to one list of terms, and the rest to the other. Either may be NULL. */
static void divide(nde_scope *s, const nde_tape_node *write, nde_terms *own, nde_terms *before, nde_terms *written)
{
    const nde_tape_value *value = &write->values[NDE_BASE_AFTER];
    const nde_placement base = nde_placement_of_value(value),
                        target = nde_placement_of_value(&write->values[NDE_TARGET]);
    const nde_dtype dtype = own->dtype, written_dtype = dtype == NDE_BOOL ? dtype : write->values[NDE_WRITTEN].dtype;
    if (!before && !written)
        return;
    nde_array *all = NULL, *part = NULL;
    if (!before && nde_same_placement(base, target)) {
        part = nde_terms_total(s, own, NULL);
    } else if (nde_is_row_major(base)) {
        all = nde_private_total(s, own, value, dtype);
        part = nde_placed_in(s, all, base.offset, target);
    } else {
        int64_t lowest;
        nde_array *memory = zeros_around(s, value, dtype, &lowest);
        all = nde_placed_in(s, memory, lowest, base);
        nde_assign(s, all, nde_terms_total(s, own, NULL));
        part = nde_placed_in(s, memory, lowest, target);
    }
    if (written)
        nde_terms_add(s, written,
                      summed_to(s, before ? nde_copy(s, part) : part, &write->values[NDE_WRITTEN], written_dtype),
                      NDE_TERM_DENSE);
    if (before && nde_assign(s, part, nde_bool(s, false)) == NDE_OK)
        nde_terms_add(s, before, all, NDE_TERM_DENSE);
}

void nde_back_through_write(nde_scope *s, const nde_tape_node *write, nde_adjoint *own, nde_adjoint *before,
                            nde_adjoint *written)
{
    if (own->gradient.count == 0)
        return;
    divide(s, write, &own->gradient, before ? &before->gradient : NULL, written ? &written->gradient : NULL);
    const nde_reach reach = nde_reach_of(s, own, NULL);
    before = before && passes_mask(before, reach, true) ? before : NULL;
    written = written && passes_mask(written, reach, false) ? written : NULL;
    if (before && !reach.mask) {
        const nde_tape_value *base = &write->values[NDE_BASE_AFTER];
        nde_terms_clear(&own->reached);
        nde_terms_add(s, &own->reached, nde_filled(s, 1, base->device, NDE_BOOL, base->shape, base->ndim),
                      NDE_TERM_DENSE);
    }
    if (nde_scope_is_ok(s))
        divide(s, write, &own->reached, before ? &before->reached : NULL, written ? &written->reached : NULL);
}
