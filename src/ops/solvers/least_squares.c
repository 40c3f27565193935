/* What depends on which singular values count as 0: the rank, the pseudo-inverse and least squares. */
#include "ops/core/families.h"
#include "ops/solvers/task.h"

#include <ndengine/ndengine.h>

/* Where a singular value counts. `rtol` has the batch's axes. */
static nde_array *counted(nde_scope *s, nde_array *values, nde_array *rtol)
{
    if (rtol && rtol->ndim > 0)
        rtol = nde_expand_dims(s, rtol, NDE_AXES(-1));
    return nde_greater(s, values, nde_multiply(s, nde_slice(s, values, -1, 0, 1, 1), rtol));
}

/* v divided by the singular values that count, and with zeros for the others. */
static nde_array *scaled_columns(nde_scope *s, nde_array *vh, nde_array *values, nde_array *counts)
{
    nde_array *divisors = nde_where(s, counts, values, nde_float(s, 1));
    return nde_where(s, nde_expand_dims(s, counts, NDE_AXES(-2)),
                     nde_divide(s, nde_adjoint(s, vh), nde_expand_dims(s, divisors, NDE_AXES(-2))), nde_float(s, 0));
}

void nde_solve_by_svd(const nde_application *call, const nde_matrix_task *task, nde_array *a, nde_array *b,
                      nde_array **results)
{
    nde_scope *s = call->scope;
    nde_array *u, *vh, *values = nde_svd(s, a, false, &u, &vh);
    nde_array *counts = counted(s, values, nde_float(s, task->rcond));
    results[0] = nde_matmul(s, scaled_columns(s, vh, values, counts),
                            nde_matmul(s, nde_adjoint(s, u), nde_in_dtype(s, b, call->operand_dtype)));
    /* Like any operator's results, these fail with either input. */
    results[1] = nde_copy_after(call, nde_count_nonzero(s, counts, NDE_AXES(-1), false), b);
    results[2] = nde_copy_after(call, values, b);
}

static bool infer_rank(nde_application *call)
{
    const nde_array *x = call->inputs[0], *rtol = call->n_inputs == 2 ? call->inputs[1] : NULL;
    if (!nde_infer_matrices(call))
        return false;
    call->operand_dtype = nde_solver_dtype(x->dtype);
    call->dtype = NDE_INT64;
    call->ndim -= 2;
    if (rtol && nde_is_complex(rtol->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "rtol is %s, but must be real", nde_dtype_name(rtol->dtype));
    return !rtol ||
           (rtol->ndim <= NDE_MAX_NDIM - 2 && nde_widen_shape(call->shape, &call->ndim, rtol->shape, rtol->ndim)) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "rtol of shape %s does not broadcast with the batch of shape %s",
                      NDE_SHAPE_TEXT(rtol), NDE_SHAPE_TEXT(x));
}

static nde_array *rtol_of(const nde_application *call)
{
    const int64_t *last = call->inputs[0]->shape + call->inputs[0]->ndim - 1;
    return call->n_inputs == 2 ? call->inputs[1]
                               : nde_float(call->scope, nde_rank_tolerance(NAN, call->operand_dtype, last[-1], *last));
}

static nde_array *run_rank(const nde_application *call)
{
    nde_scope *s = call->scope;
    return nde_count_nonzero(s, counted(s, nde_svdvals(s, call->inputs[0]), rtol_of(call)), NDE_AXES(-1), false);
}

static const nde_op matrix_rank_op = {
    NDE_OPERATOR("matrix_rank", 1, "x, rtol", "The number of singular values above rtol times the largest."),
    .n_optional = 1, .takes_complex = true, .infer = infer_rank, .run = run_rank};

nde_array *nde_matrix_rank(nde_scope *s, nde_array *x, nde_array *rtol)
{
    return nde_apply_to(s, &matrix_rank_op, (nde_array *[]){x, rtol}, rtol ? 2 : 1, NULL);
}

static bool infer_pinv(nde_application *call)
{
    const nde_array *x = call->inputs[0];
    if (!infer_rank(call))
        return false;
    call->dtype = call->operand_dtype;
    call->shape[call->ndim++] = x->shape[x->ndim - 1];
    call->shape[call->ndim++] = x->shape[x->ndim - 2];
    return true;
}

static nde_array *run_pinv(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *u, *vh, *values = nde_svd(s, call->inputs[0], false, &u, &vh);
    return nde_matmul(s, scaled_columns(s, vh, values, counted(s, values, rtol_of(call))), nde_adjoint(s, u));
}

static const nde_op pinv_op = {NDE_OPERATOR("pinv", 1, "x, rtol", "The pseudo-inverse of each matrix."),
                               .n_optional = 1, .takes_complex = true, .infer = infer_pinv, .run = run_pinv};

nde_array *nde_pinv(nde_scope *s, nde_array *x, nde_array *rtol)
{
    return nde_apply_to(s, &pinv_op, (nde_array *[]){x, rtol}, rtol ? 2 : 1, NULL);
}

#define TAKES_RCOND                                                                                                    \
    NDE_TAKES(nde_matrix_attributes, NDE_OPTIONAL(nde_matrix_attributes, rcond, "rcond", FLOAT, .real = NAN))

static const nde_matrix_op least_squares_op = {
    {NDE_OPERATOR("least_squares", 2, "a, b", "lstsq without the residuals."), TAKES_RCOND, NDE_RESULTS(3)}, NDE_LSTSQ};

static void expand_lstsq(const nde_application *call, nde_array **outputs)
{
    nde_scope *s = call->scope;
    nde_array *a = call->inputs[0], *b = call->inputs[1], *found[NDE_MOST_MATRIX_RESULTS] = {0};
    if (nde_expand(s, &least_squares_op.op, call->inputs, 2, call->attributes, found, NDE_MOST_MATRIX_RESULTS) < 0)
        return;
    nde_array *x = b->ndim == 1 ? nde_expand_dims(s, found[0], NDE_AXES(-1)) : found[0];
    nde_array *misses = nde_subtract(s, nde_matmul(s, nde_in_dtype(s, a, found[0]->dtype), x),
                                     b->ndim == 1 ? nde_expand_dims(s, b, NDE_AXES(-1)) : b);
    outputs[0] = found[0];
    outputs[1] = nde_sum(s, nde_square(s, nde_abs(s, misses)), NDE_AXES(-2), false);
    outputs[2] = found[1];
    outputs[3] = found[2];
}

static const nde_op lstsq_op = {
    NDE_OPERATOR("lstsq", 2, "a, b", "The least-squares solution, its residuals, and a's rank and singular values."),
    TAKES_RCOND, .takes_complex = true, .n_outputs = 4, .expand = expand_lstsq};

nde_array *nde_lstsq(nde_scope *s, nde_array *a, nde_array *b, double rcond, nde_array **residuals, nde_array **rank,
                     nde_array **singular_values)
{
    nde_array *outputs[4], **places[] = {residuals, rank, singular_values};
    nde_expand(s, &lstsq_op, (nde_array *[]){a, b}, 2, &(nde_matrix_attributes){.rcond = rcond}, outputs, 4);
    for (int i = 0; i < 3; i++) {
        if (places[i])
            *places[i] = outputs[i + 1];
        else if (outputs[i + 1])
            nde_drop(s, outputs[i + 1]);
    }
    return outputs[0];
}

const nde_op *const nde_least_squares_ops[] = {&matrix_rank_op, &pinv_op, &least_squares_op.op, &lstsq_op, NULL};
