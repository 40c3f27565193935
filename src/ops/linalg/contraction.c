/* The relatives of the matrix product. */
#include "ops/linalg/contraction.h"
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/reduce/reduce.h"

#include <ndengine/ndengine.h>

nde_side nde_side_of(const nde_application *call, int32_t input)
{
    const nde_tensordot_attributes *given = call->attributes;
    const int32_t ndim = call->inputs[input]->ndim;
    nde_side own = {.n_summed = given->n_a_axes};
    for (int32_t i = 0; i < given->n_a_axes; i++) {
        own.summed[i] = ((input ? given->b_axes : given->a_axes)[i] + ndim) % ndim;
        own.summed_mask |= UINT64_C(1) << own.summed[i];
    }
    own.n_free = nde_list_axes(own.free, ~own.summed_mask, ndim);
    return own;
}

static bool infer_tensordot(nde_application *call)
{
    const nde_tensordot_attributes *given = call->attributes;
    const nde_array *a = call->inputs[0], *b = call->inputs[1];
    if (!nde_resolve_axes(call, given->a_axes, given->n_a_axes, a->ndim) ||
        !nde_resolve_axes(call, given->b_axes, given->n_b_axes, b->ndim))
        return false;
    if (given->n_a_axes != given->n_b_axes)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "axes %s and %s differ in number",
                          NDE_LIST_TEXT(given->a_axes, given->n_a_axes), NDE_LIST_TEXT(given->b_axes, given->n_b_axes));
    const nde_side sides[] = {nde_side_of(call, 0), nde_side_of(call, 1)};
    for (int32_t i = 0; i < given->n_a_axes; i++)
        if (!nde_extents_agree(a->shape[sides[0].summed[i]], b->shape[sides[1].summed[i]]))
            return nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s and %s differ on axes %d and %d", NDE_SHAPE_TEXT(a),
                              NDE_SHAPE_TEXT(b), (int)sides[0].summed[i], (int)sides[1].summed[i]);
    if (!nde_check_rank(call, sides[0].n_free + sides[1].n_free))
        return false;
    call->dtype = nde_promote_dtypes(a->dtype, b->dtype);
    call->ndim = 0;
    for (int input = 0; input < 2; input++)
        for (int32_t i = 0; i < sides[input].n_free; i++)
            call->shape[call->ndim++] = call->inputs[input]->shape[sides[input].free[i]];
    return true;
}

/* The free axes as rows, and the summed ones as columns. */
static nde_array *as_matrix(const nde_application *call, int32_t input)
{
    nde_array *x = call->inputs[input];
    nde_side own = nde_side_of(call, input);
    for (int32_t i = 0; i < own.n_summed; i++)
        own.free[own.n_free + i] = own.summed[i];
    int64_t shape[] = {nde_extent_over(x->shape, x->ndim, ~own.summed_mask),
                       nde_extent_over(x->shape, x->ndim, own.summed_mask)};
    return nde_reshape(call->scope, nde_permute_dims(call->scope, x, own.free, x->ndim), shape, 2);
}

static nde_array *run_tensordot(const nde_application *call)
{
    nde_scope *s = call->scope;
    return nde_reshape(s, nde_matmul(s, as_matrix(call, 0), nde_matrix_transpose(s, as_matrix(call, 1))), call->shape,
                       call->ndim);
}

static const nde_op tensordot_op = {NDE_OPERATOR("tensordot", 2, "a, b", "Sums of products over pairs of axes."),
                                    NDE_TAKES(nde_tensordot_attributes,
                                              NDE_REQUIRED(nde_tensordot_attributes, a_axes, "a_axes", INTS),
                                              NDE_REQUIRED(nde_tensordot_attributes, b_axes, "b_axes", INTS)),
                                    .infer = infer_tensordot, .run = run_tensordot, .takes_complex = true};

nde_array *nde_tensordot(nde_scope *s, nde_array *a, nde_array *b, const int64_t *a_axes, int32_t n_a_axes,
                         const int64_t *b_axes, int32_t n_b_axes)
{
    return nde_apply(
        s, &tensordot_op, (nde_array *[]){a, b},
        &(nde_tensordot_attributes){.a_axes = a_axes, .n_a_axes = n_a_axes, .b_axes = b_axes, .n_b_axes = n_b_axes});
}

bool nde_infer_line_pairs(nde_application *call)
{
    const nde_axis_attributes *given = call->attributes;
    const nde_array *a = call->inputs[0], *b = call->inputs[1];
    int64_t lengths[2], others[NDE_MAX_NDIM];
    bool broadcasts = true;
    call->dtype = nde_promote(a, b);
    call->ndim = 0;
    for (int input = 0; input < 2; input++) {
        const nde_array *x = call->inputs[input];
        if (!nde_resolve_axis(call, given->axis, x->ndim, &call->axis))
            return false;
        lengths[input] = x->shape[call->axis];
        for (int32_t axis = 0; axis < x->ndim - 1; axis++)
            others[axis] = x->shape[axis + (axis >= call->axis)];
        broadcasts &= nde_widen_shape(call->shape, &call->ndim, others, x->ndim - 1);
    }
    return (broadcasts && nde_extents_agree(lengths[0], lengths[1])) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s and %s %s", NDE_SHAPE_TEXT(a), NDE_SHAPE_TEXT(b),
                      broadcasts ? "differ on that axis" : "do not broadcast");
}

nde_array *nde_vecdot_lines(const nde_application *call, nde_array *x)
{
    const nde_axis_attributes *given = call->attributes;
    return nde_moveaxis(call->scope, x, &given->axis, 1, NDE_AXES(-1));
}

static nde_array *run_vecdot(const nde_application *call)
{
    nde_scope *s = call->scope;
    const nde_dtype wide = nde_without_halves(call->dtype);
    nde_array *lines[2];
    for (int i = 0; i < 2; i++)
        lines[i] = nde_vecdot_lines(call, nde_in_dtype(s, call->inputs[i], wide));
    if (nde_is_complex(call->inputs[0]->dtype))
        lines[0] = nde_conj(s, lines[0]);
    return nde_in_dtype(s, nde_sum_as(s, nde_multiply(s, lines[0], lines[1]), NDE_AXES(-1), false, wide), call->dtype);
}

/* A node of its own, so that a run compares extents that were open: the product alone would broadcast them. */
static const nde_op vecdot_op = {NDE_OPERATOR("vecdot", 2, "a, b", "Dot products along an axis, with a conjugated."),
                                 NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, -1)),
                                 .infer = nde_infer_line_pairs, .run = run_vecdot, .takes_complex = true};

nde_array *nde_vecdot(nde_scope *s, nde_array *a, nde_array *b, int64_t axis)
{
    return nde_apply(s, &vecdot_op, (nde_array *[]){a, b}, &(nde_axis_attributes){.axis = axis});
}

const nde_op *const nde_contraction_ops[] = {&tensordot_op, &vecdot_op, NULL};
