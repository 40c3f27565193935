#include "ops/sparse/segments.h"

#include "ops/core/families.h"
#include "ops/index/gather_scatter.h"
#include "ops/shape/like.h"
#include "ops/sparse/sparse.h"

#include <math.h>
#include <ndengine/ndengine.h>

static bool check_lengths(const nde_application *call, const nde_array *lengths)
{
    if (!nde_check_integers(call, lengths, "lengths"))
        return false;
    return (lengths->ndim == 1 && !nde_is_sparse(lengths)) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "the lengths have shape %s, not a dense vector's",
                      NDE_SHAPE_TEXT(lengths));
}

/* The steps' dtype and shape, with a segment for each place on the first axis. */
static bool infer_each_segment(nde_application *call)
{
    nde_infer_same(call);
    if (call->ndim == 0)
        return nde_refuse(call, NDE_ERROR_SHAPE, "the steps need an axis");
    call->shape[0] = call->inputs[1]->size;
    return check_lengths(call, call->inputs[1]);
}

/* ---- Lengths ---- */

static bool infer_lengths(nde_application *call)
{
    if (!infer_each_segment(call))
        return false;
    call->dtype = NDE_INT64;
    call->ndim = 1;
    return nde_is_sparse(call->inputs[2]) ? nde_refuse(call, NDE_ERROR_UNSUPPORTED, "the start flags are sparse")
                                          : nde_check_broadcasts(call, call->inputs[2]);
}

/* With every length within the total, no running sum can overflow before one has passed it. */
static nde_array *checked_lengths(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *lengths = nde_in_dtype(s, call->inputs[1], NDE_INT64), *total = nde_int(s, call->inputs[0]->shape[0]);
    nde_array *bounds = nde_cumulative_sum(s, lengths, 0, true);
    nde_array *is_bad =
        nde_logical_or(s, nde_less(s, lengths, nde_int(s, 0)),
                       nde_greater(s, nde_maximum(s, lengths, nde_slice(s, bounds, 0, 1, NDE_NONE, 1)), total));
    nde_array *faults[] = {is_bad, nde_not_equal(s, nde_slice(s, bounds, 0, -1, NDE_NONE, 1), total)};
    return nde_unless(call, lengths, nde_concat(s, faults, 2, 0), NDE_ERROR_SHAPE,
                      "the lengths are negative, or do not add up to the number of steps");
}

static nde_array *run_lengths(const nde_application *call)
{
    return nde_as_read_only(call->scope, checked_lengths(call));
}

static const nde_op segment_lengths_op = {
    NDE_OPERATOR("segment_lengths", 3, "steps, lengths, starts",
                 "The lengths of segments, once they are known to cover the steps."),
    .infer = infer_lengths, .run = run_lengths, .on_sparse = &nde_sparse_as_dense};

nde_array *nde_segment_lengths(nde_scope *s, nde_array *steps, nde_array *lengths, nde_array *starts)
{
    return nde_apply(s, &segment_lengths_op, (nde_array *[]){steps, lengths, starts}, NULL);
}

static bool infer_nonempty(nde_application *call)
{
    return nde_infer_same(call) && check_lengths(call, call->inputs[0]);
}

static nde_array *run_nonempty(const nde_application *call)
{
    return nde_unless(call, call->inputs[0], nde_logical_not(call->scope, call->inputs[0]), NDE_ERROR_SHAPE,
                      "there is no result for a sequence that is empty");
}

static const nde_op segment_nonempty_op = {
    NDE_OPERATOR("segment_nonempty", 1, "lengths", "The lengths of segments, once none is known to be 0."),
    .infer = infer_nonempty, .run = run_nonempty};

nde_array *nde_segment_nonempty(nde_scope *s, nde_array *lengths)
{
    return nde_apply(s, &segment_nonempty_op, &lengths, NULL);
}

static bool infer_ids(nde_application *call)
{
    if (!infer_each_segment(call))
        return false;
    call->dtype = NDE_INT64;
    nde_set_shape(call, call->inputs[0]->shape, 1);
    return true;
}

/* Lengths that fall short or overshoot give an index out of range, here or where the result is used. */
static nde_array *ids_of(const nde_application *call)
{
    nde_array *ends = nde_cumulative_sum(call->scope, call->inputs[1], 0, false);
    return nde_segment_numbers(call->scope, ends, call->inputs[0]->shape[0]);
}

static const nde_op segment_ids_op = {
    NDE_OPERATOR("segment_ids", 2, "steps, lengths", "For each step, the number of its segment."), .infer = infer_ids,
    .run = ids_of, .on_sparse = &nde_sparse_as_dense};

nde_array *nde_segment_ids(nde_scope *s, nde_array *steps, nde_array *lengths)
{
    return nde_apply(s, &segment_ids_op, (nde_array *[]){steps, lengths}, NULL);
}

/* ---- Sums and maxima ---- */

static bool infer_sum(nde_application *call)
{
    return infer_each_segment(call) && nde_take_dtype(call, nde_dtype_of_totals(call->dtype));
}

static nde_array *widened(const nde_application *call, nde_array *values)
{
    return nde_in_dtype(call->scope, values, nde_reduced_dtype(NDE_SUM, call->dtype));
}

static nde_array *run_sum(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *sums = nde_zeros(s, nde_reduced_dtype(NDE_SUM, call->dtype), call->shape, call->ndim);
    nde_scatter_add(s, sums, ids_of(call), widened(call, call->inputs[0]), 0);
    return nde_in_dtype(s, sums, call->dtype);
}

/* Each entry's position, if its step were moved to that place on the first axis. */
static nde_array *moved_positions(const nde_application *call, const nde_entries *entries, nde_array *places)
{
    nde_scope *s = call->scope;
    const nde_array *steps = entries->of;
    nde_array *sample_size = nde_int(s, nde_extent_over(steps->shape, steps->ndim, ~UINT64_C(1)));
    nde_array *first = nde_multiply(s, nde_take(s, places, nde_entry_positions(s, entries, 1), 0), sample_size);
    return nde_add(s, first, nde_entry_positions(s, entries, ~UINT64_C(1)));
}

static nde_array *sum_sparse(const nde_application *call)
{
    nde_array *steps = nde_merged_for(call, call->inputs[0], call->dtype);
    if (!steps)
        return NULL;
    nde_entries entries = nde_entries_of(call->scope, steps);
    return nde_sum_at(call, moved_positions(call, &entries, ids_of(call)), widened(call, entries.values));
}

static const nde_op segment_sum_op = {
    NDE_OPERATOR("segment_sum", 2, "steps, lengths", "The sum of the steps of each segment."),
    NDE_TAKES(nde_dtype_attributes, NDE_A_DTYPE(nde_dtype_attributes, NDE_DEFAULT_DTYPE)), .infer = infer_sum,
    .run = run_sum, .on_sparse = &(const nde_sparse_rule){.run = sum_sparse}};

nde_array *nde_segment_sum(nde_scope *s, nde_array *steps, nde_array *lengths, nde_dtype dtype)
{
    return nde_apply(s, &segment_sum_op, (nde_array *[]){steps, lengths}, &(nde_dtype_attributes){.dtype = dtype});
}

static nde_array *run_max(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *steps = nde_in_dtype(s, call->inputs[0], nde_without_halves(call->dtype));
    nde_array *lowest =
        steps ? nde_astype(s, nde_float(s, call->dtype == NDE_BOOL ? 0 : -INFINITY), steps->dtype) : NULL;
    nde_array *maxima = lowest ? nde_full(s, lowest, lowest->dtype, call->shape, call->ndim) : NULL;
    nde_picks picks;
    if (nde_pick_slices(&picks, call, maxima, ids_of(call), 0))
        nde_scatter(call, &picks, steps, NDE_KEEP_LARGER);
    return nde_in_dtype(s, maxima, call->dtype);
}

static const nde_op segment_max_op = {
    NDE_OPERATOR("segment_max", 2, "steps, lengths", "The maximum of the steps of each segment."),
    .infer = infer_each_segment, .run = run_max};

nde_array *nde_segment_max(nde_scope *s, nde_array *steps, nde_array *lengths)
{
    return nde_apply(s, &segment_max_op, (nde_array *[]){steps, lengths}, NULL);
}

/* ---- Padding ---- */

static bool infer_pad(nde_application *call)
{
    const nde_array *steps = call->inputs[0];
    if (!infer_each_segment(call) || !nde_check_rank(call, call->ndim + 1))
        return false;
    call->shape[1] = NDE_OPEN;
    for (call->ndim = 2; call->ndim <= steps->ndim; call->ndim++)
        call->shape[call->ndim] = steps->shape[call->ndim - 1];
    return true;
}

static nde_array *run_pad(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *steps = call->inputs[0], *lengths = checked_lengths(call);
    nde_application padded = *call;
    nde_array *longest =
        nde_max(s, nde_concat(s, (nde_array *[]){lengths, nde_int(s, 0)}, 2, NDE_NONE), NDE_ALL_AXES, false);
    if (NDE_READ(s, longest, &padded.shape[1], 1) != NDE_OK)
        return NULL;
    nde_array *row_starts = nde_multiply(s, nde_positions_like(s, lengths), longest);
    nde_array *shifts = nde_subtract(s, nde_add(s, row_starts, lengths), nde_cumulative_sum(s, lengths, 0, false));
    nde_array *places =
        nde_add(s, nde_take(s, shifts, ids_of(call), 0), nde_arange(s, 0, steps->shape[0], 1, NDE_INT64));
    if (nde_sparse_of(steps)) {
        nde_entries entries = nde_entries_of(s, steps);
        return nde_csr_at(&padded, padded.ndim - 1, &entries, moved_positions(call, &entries, places));
    }
    nde_array *result = nde_zeros(s, call->dtype, padded.shape, padded.ndim);
    padded.shape[1] = nde_saturating_product(padded.shape[0], padded.shape[1]);
    nde_put(s, nde_reshape(s, result, padded.shape + 1, steps->ndim), places, steps, 0);
    return result;
}

static const nde_op segment_pad_op = {
    NDE_OPERATOR("segment_pad", 2, "steps, lengths", "Each segment as a row, padded with zeros to the longest."),
    .infer = infer_pad, .run = run_pad, .on_sparse = &(const nde_sparse_rule){nde_stays_sparse, run_pad}};

nde_array *nde_segment_pad(nde_scope *s, nde_array *steps, nde_array *lengths)
{
    return nde_apply(s, &segment_pad_op, (nde_array *[]){steps, lengths}, NULL);
}

static bool infer_mask(nde_application *call)
{
    const nde_array *padded = call->inputs[0], *lengths = call->inputs[1];
    if (!check_lengths(call, lengths))
        return false;
    if (padded->ndim < 2 || !nde_extents_agree(padded->shape[0], lengths->size))
        return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s does not have a row for each of lengths %s",
                          NDE_SHAPE_TEXT(padded), NDE_SHAPE_TEXT(lengths));
    call->dtype = NDE_BOOL;
    nde_set_shape(call, padded->shape, 2);
    return true;
}

static nde_array *run_mask(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *lengths = call->inputs[1];
    nde_array *is_bad =
        nde_logical_or(s, nde_less(s, lengths, nde_int(s, 0)), nde_greater(s, lengths, nde_int(s, call->shape[1])));
    lengths = nde_unless(call, lengths, is_bad, NDE_ERROR_SHAPE, "a length is negative, or longer than the rows");
    return nde_less(s, nde_arange(s, 0, call->shape[1], 1, NDE_INT64), nde_expand_dims(s, lengths, NDE_AXES(1)));
}

static const nde_op segment_mask_op = {
    NDE_OPERATOR("segment_mask", 2, "padded, lengths", "Which places of padded segments hold steps."),
    .infer = infer_mask, .run = run_mask, .on_sparse = &nde_sparse_as_dense};

nde_array *nde_segment_mask(nde_scope *s, nde_array *padded, nde_array *lengths)
{
    return nde_apply(s, &segment_mask_op, (nde_array *[]){padded, lengths}, NULL);
}

const nde_op *const nde_segment_ops[] = {&segment_lengths_op, &segment_nonempty_op, &segment_ids_op,  &segment_sum_op,
                                         &segment_max_op,     &segment_pad_op,      &segment_mask_op, NULL};
