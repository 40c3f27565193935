#include "ops/index/adjoints.h"
#include "ops/nn/attention.h"
#include "ops/shape/like.h"

#include <math.h>
#include <ndengine/ndengine.h>

enum { HEADS = -3, STEPS = -2, DEPTH = -1, QUERIES_AT_ONCE = 256 };

static int64_t extent_of(const nde_array *x, int32_t from_end)
{
    return x->shape[x->ndim + from_end];
}

static nde_array *size_of(nde_scope *s, nde_array *x, int64_t axis)
{
    return nde_open_size(s, x, &axis, 1, NDE_INT64);
}

/* An extent that is known needs no wait. */
static nde_array *count_up(nde_scope *s, nde_array *x, int32_t axis)
{
    return x && !x->object ? nde_arange(s, 0, extent_of(x, axis), 1, NDE_INT64)
                           : nde_dynamic_arange(s, nde_int(s, 0), size_of(s, x, axis), nde_int(s, 1), NDE_INT64);
}

double nde_scale_for(double scale, int64_t depth)
{
    return isnan(scale) ? 1 / sqrt((double)nde_larger(depth, 1)) : scale;
}

nde_array *nde_for_each_head(nde_scope *s, const nde_attention_parts *parts, nde_array *x)
{
    return nde_in_dtype(s, parts->heads ? nde_take(s, x, parts->heads, HEADS) : x,
                        parts->q ? parts->q->dtype : NDE_FLOAT32);
}

nde_array *nde_for_shared_heads(nde_scope *s, const nde_attention_parts *parts, nde_array *like, nde_array *gradient)
{
    return parts->heads ? nde_take_adjoint(s, like, parts->heads, gradient, HEADS) : gradient;
}

nde_attention_parts nde_attention_parts_of(const nde_application *call, nde_array *mask)
{
    nde_scope *s = call->scope;
    const nde_attention_attributes *given = call->attributes;
    const nde_dtype wide = nde_without_halves(call->dtype);
    nde_array *q = call->inputs[NDE_Q], *k = call->inputs[NDE_K];
    nde_attention_parts parts = {nde_in_dtype(s, q, wide), .mask = mask, .causal = given->causal};
    if (extent_of(q, HEADS) != extent_of(k, HEADS) || extent_of(q, HEADS) == NDE_OPEN)
        parts.heads = nde_floor_divide(s, nde_multiply(s, count_up(s, q, HEADS), nde_extent(s, k, HEADS)),
                                       nde_extent(s, q, HEADS));
    parts.k = nde_for_each_head(s, &parts, k);
    parts.v = nde_for_each_head(s, &parts, call->inputs[NDE_V]);
    parts.scale =
        isnan(given->scale) && extent_of(q, DEPTH) == NDE_OPEN
            ? nde_reciprocal(s, nde_sqrt(s, nde_maximum(s, nde_astype(s, size_of(s, q, DEPTH), wide), nde_int(s, 1))))
            : nde_float(s, nde_scale_for(given->scale, extent_of(q, DEPTH)));
    return parts;
}

nde_array *nde_times_turned(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_matmul(s, a, nde_matrix_transpose(s, b));
}

nde_array *nde_turned_times(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_matmul(s, nde_matrix_transpose(s, a), b);
}

nde_array *nde_attention_weights(nde_scope *s, const nde_attention_parts *p)
{
    nde_array *hidden = nde_float(s, -INFINITY), *zero = nde_int(s, 0);
    nde_array *scores = nde_times_turned(s, nde_multiply(s, p->q, p->scale), p->k);
    if (p->mask && scores)
        scores = p->mask->dtype == NDE_BOOL ? nde_where(s, p->mask, scores, hidden)
                                            : nde_add(s, scores, nde_in_dtype(s, p->mask, scores->dtype));
    if (p->causal) {
        nde_array *last_seen = nde_subtract(s, nde_add(s, count_up(s, p->q, STEPS), nde_extent(s, p->k, STEPS)),
                                            nde_extent(s, p->q, STEPS));
        scores = nde_where(s, nde_less_equal(s, count_up(s, p->k, STEPS), nde_expand_dims(s, last_seen, NDE_AXES(-1))),
                           scores, hidden);
    }
    nde_array *sees = nde_any(s, nde_not_equal(s, scores, hidden), NDE_AXES(-1), true);
    return nde_where(s, sees, nde_softmax(s, nde_where(s, sees, scores, zero), -1), zero);
}

nde_array *nde_centred(nde_scope *s, nde_array *weights, nde_array *x)
{
    return nde_subtract(s, x, nde_sum(s, nde_multiply(s, weights, x), NDE_AXES(-1), true));
}

/* ---- In blocks ---- */

static nde_array *steps_of(nde_scope *s, nde_array *x, int64_t first, int64_t count)
{
    return nde_slice(s, x, STEPS, first, first + count, 1);
}

/* The queries from `first`, with the keys that they may see. It waits for the results so far, or all blocks could start
 * at once.
 */
static nde_attention_parts block_of(const nde_application *call, const nde_attention_parts *all, int64_t first,
                                    nde_array *const *results)
{
    nde_scope *s = call->scope;
    const int64_t later = nde_larger(extent_of(all->q, STEPS) - first - QUERIES_AT_ONCE, 0);
    const int64_t seen = nde_larger(extent_of(all->k, STEPS) - (all->causal ? later : 0), 0);
    nde_attention_parts block = *all;
    block.q = steps_of(s, all->q, first, QUERIES_AT_ONCE);
    for (int32_t i = 0; first > 0 && i < nde_larger(call->op->n_outputs, 1); i++)
        block.q = nde_copy_after(call, block.q, results[i]);
    block.k = steps_of(s, all->k, 0, seen);
    block.v = steps_of(s, all->v, 0, seen);
    block.mask = all->mask ? nde_slice(s, steps_of(s, all->mask, first, QUERIES_AT_ONCE), -1, 0, seen, 1) : NULL;
    return block;
}

nde_array *nde_attend_in_blocks(const nde_application *call, nde_array *mask)
{
    nde_scope *s = call->scope;
    const nde_attention_parts all = nde_attention_parts_of(call, mask);
    const int64_t queries = extent_of(call->inputs[NDE_Q], STEPS);
    if (queries <= QUERIES_AT_ONCE)
        return nde_in_dtype(s, nde_matmul(s, nde_attention_weights(s, &all), all.v), call->dtype);
    nde_array *result = nde_constant_result(call, 0);
    for (int64_t first = 0, mark = s->n_handles; first < queries && nde_scope_is_ok(s); first += QUERIES_AT_ONCE) {
        const nde_attention_parts block = block_of(call, &all, first, &result);
        nde_assign(s, steps_of(s, result, first, QUERIES_AT_ONCE),
                   nde_in_dtype(s, nde_matmul(s, nde_attention_weights(s, &block), block.v), call->dtype));
        nde_scope_keep_only(s, mark, NULL);
    }
    return result;
}

static void add_to_steps(nde_scope *s, nde_array *total, int64_t first, nde_array *part)
{
    nde_array *steps = part ? steps_of(s, total, first, extent_of(part, STEPS)) : NULL;
    nde_assign(s, steps, nde_add(s, steps, part));
}

void nde_attend_back_in_blocks(const nde_application *call, nde_array *mask, nde_array **gradients)
{
    nde_scope *s = call->scope;
    const nde_attention_parts all = nde_attention_parts_of(call, mask);
    nde_array *totals[] = {all.q, all.k, all.v};
    for (int i = NDE_Q; i <= NDE_V; i++)
        totals[i] = nde_zeros_like(s, totals[i], NDE_DEFAULT_DTYPE);
    nde_array *upstreams = nde_in_dtype(s, call->inputs[NDE_V + 1], nde_without_halves(call->dtype));
    const int64_t queries = extent_of(call->inputs[NDE_Q], STEPS);
    for (int64_t first = 0, mark = s->n_handles; first < queries && nde_scope_is_ok(s); first += QUERIES_AT_ONCE) {
        const nde_attention_parts block = block_of(call, &all, first, totals);
        nde_array *weights = nde_attention_weights(s, &block);
        nde_array *upstream = nde_copy_after(call, steps_of(s, upstreams, first, QUERIES_AT_ONCE), block.q);
        nde_array *slopes = nde_multiply(
            s, nde_multiply(s, weights, nde_centred(s, weights, nde_times_turned(s, upstream, block.v))), all.scale);
        add_to_steps(s, totals[NDE_V], 0, nde_turned_times(s, weights, upstream));
        add_to_steps(s, totals[NDE_Q], first, nde_matmul(s, slopes, block.k));
        add_to_steps(s, totals[NDE_K], 0, nde_turned_times(s, slopes, block.q));
        nde_scope_keep_only(s, mark, NULL);
    }
    for (int i = NDE_Q; i <= NDE_V; i++)
        gradients[i] = nde_in_dtype(
            s, i == NDE_Q ? totals[i] : nde_for_shared_heads(s, &all, call->inputs[i], totals[i]), call->dtype);
}
