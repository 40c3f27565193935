/* Rotary position embedding. */
#include "ops/nn/rotary.h"
#include "backend/primitives/rotate.h"
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"

#include <ndengine/ndengine.h>

const nde_primitive nde_rotate_primitive = {.name = "rotate", .cpu = nde_cpu_rotate, .element_cost = 2};

static int64_t pairs_of(const nde_application *call)
{
    return call->inputs[1]->shape[call->inputs[1]->ndim - 1];
}

/* The steps must be equal, since one row of angles for several steps is a mistake that nothing else would show. */
static bool angles_suit(const nde_array *x, const nde_array *angles)
{
    bool suits = angles->ndim >= 2 && angles->ndim <= x->ndim;
    for (int32_t back = 2; suits && back <= angles->ndim; back++) {
        const int64_t extent = angles->shape[angles->ndim - back];
        suits = (extent == 1 && back > 2) || nde_extents_agree(extent, x->shape[x->ndim - back]);
    }
    return suits;
}

static bool infer_rotary(nde_application *call)
{
    const nde_array *x = call->inputs[0], *cosines = call->inputs[1], *sines = call->inputs[2];
    if (!nde_infer_matrices(call))
        return false;
    call->dtype = nde_float_for(x->dtype);
    call->operand_dtype = nde_without_halves(call->dtype);
    if (!nde_shapes_agree(cosines->shape, cosines->ndim, sines->shape, sines->ndim))
        return nde_refuse(call, NDE_ERROR_SHAPE, "cos has shape %s, but sin %s", NDE_SHAPE_TEXT(cosines),
                          NDE_SHAPE_TEXT(sines));
    if (!angles_suit(x, cosines))
        return nde_refuse(call, NDE_ERROR_SHAPE, "cos has shape %s, not (..., steps, pairs) for an x of %s",
                          NDE_SHAPE_TEXT(cosines), NDE_SHAPE_TEXT(x));
    const int64_t depth = x->shape[x->ndim - 1];
    return depth == NDE_OPEN || pairs_of(call) == NDE_OPEN || pairs_of(call) <= depth / 2 ||
           nde_refuse(call, NDE_ERROR_SHAPE, "cos of shape %s has more pairs than the depth of %s holds",
                      NDE_SHAPE_TEXT(cosines), NDE_SHAPE_TEXT(x));
}

nde_array *nde_side_of_pairs(const nde_application *call, nde_array *x, int64_t side)
{
    const nde_rotary_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    const int64_t pairs = pairs_of(call);
    if (pairs != NDE_OPEN) {
        const int64_t end = nde_extent_sum(pairs, pairs);
        return given->interleaved ? nde_slice(s, x, -1, side, end, 2)
                                  : nde_slice(s, x, -1, side * pairs, side ? end : pairs, 1);
    }
    nde_array *middle = nde_extent(s, call->inputs[1], -1), *end = nde_add(s, middle, middle);
    if (given->interleaved)
        return nde_dynamic_slice(s, x, -1, nde_int(s, side), end, nde_int(s, 2));
    return nde_dynamic_slice(s, x, -1, side ? middle : nde_int(s, 0), side ? end : middle, nde_int(s, 1));
}

static nde_array *rotary_formula(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *in[3], *result = nde_astype(s, call->inputs[0], call->dtype);
    for (int i = 0; i < 3; i++)
        in[i] = nde_in_dtype(s, call->inputs[i], call->operand_dtype);
    nde_array *a = nde_side_of_pairs(call, in[0], 0), *b = nde_side_of_pairs(call, in[0], 1);
    nde_assign(s, nde_side_of_pairs(call, result, 0),
               nde_subtract(s, nde_multiply(s, a, in[1]), nde_multiply(s, b, in[2])));
    nde_assign(s, nde_side_of_pairs(call, result, 1), nde_add(s, nde_multiply(s, b, in[1]), nde_multiply(s, a, in[2])));
    return result;
}

static nde_array *with_contiguous_rows(const nde_application *call, nde_array *x)
{
    const bool suits = x->dtype == call->operand_dtype && x->strides[x->ndim - 1] == 1;
    return suits ? x : nde_packed(call, x, call->operand_dtype);
}

static nde_array *rotate(const nde_application *call)
{
    const nde_rotary_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    nde_array *in[3];
    for (int i = 0; i < 3; i++)
        in[i] = with_contiguous_rows(call, call->inputs[i]);
    nde_array *result = in[0] && in[1] && in[2] ? nde_array_new(s, call->op->name, call->device, call->operand_dtype,
                                                                call->shape, call->ndim)
                                                : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_rotate_primitive, call->shape, call->ndim);
    NDE_SET_PARAMETERS(&job.call, nde_rotating, .pairs = pairs_of(call), .interleaved = given->interleaved);
    for (int i = 0; i < 3; i++)
        nde_broadcast_strides(nde_job_add_operand(&job, in[i])->strides, call->ndim, in[i]->shape, in[i]->strides,
                              in[i]->ndim);
    nde_job_set_result(&job, result);
    nde_job_submit(&job);
    return nde_in_dtype(s, result, call->dtype);
}

static nde_array *run_rotary(const nde_application *call)
{
    if (call->inputs[0]->size == 0)
        return nde_constant_result(call, 0);
    return pairs_of(call) > 0 && nde_has_kernel(call, &nde_rotate_primitive) ? rotate(call) : rotary_formula(call);
}

static const nde_op rotary_embedding_op = {
    NDE_OPERATOR("rotary_embedding", 3, "x, cos, sin", "Pairs of elements turned by an angle for each step."),
    NDE_TAKES(nde_rotary_attributes, NDE_A_FLAG(nde_rotary_attributes, interleaved)), .infer = infer_rotary,
    .run = run_rotary};

nde_array *nde_rotary_embedding(nde_scope *s, nde_array *x, nde_array *cosines, nde_array *sines, bool interleaved)
{
    return nde_apply(s, &rotary_embedding_op, (nde_array *[]){x, cosines, sines},
                     &(nde_rotary_attributes){.interleaved = interleaved});
}

const nde_op *const nde_rotary_ops[] = {&rotary_embedding_op, NULL};
