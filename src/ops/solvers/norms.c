/* The norms of vectors and matrices. */
#include "ops/core/families.h"
#include "ops/reduce/reduce.h"
#include "ops/solvers/task.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

typedef struct norm_attributes {
    const int64_t *axes;
    int32_t n_axes;
    bool keepdims;
    double ord;
} norm_attributes;

typedef struct matrix_norm_attributes {
    bool keepdims;
    int64_t ord;
} matrix_norm_attributes;

static nde_dtype norm_dtype(const nde_array *x)
{
    return nde_is_half(x->dtype) ? x->dtype : nde_part_dtype(nde_solver_dtype(x->dtype));
}

static nde_array *widened(nde_scope *s, nde_array *x)
{
    return nde_in_dtype(s, x, nde_is_complex(x->dtype) ? NDE_COMPLEX128 : NDE_FLOAT64);
}

static nde_array *squared_sizes(nde_scope *s, nde_array *x)
{
    return x && nde_is_complex(x->dtype) ? nde_add(s, nde_square(s, nde_real(s, x)), nde_square(s, nde_imag(s, x)))
                                         : nde_square(s, x);
}

/* Of sizes, so 0 where there are none: an axis that may be empty gets one more element. */
static nde_array *greatest(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    for (int32_t i = 0; x && i < (n_axes < 0 ? x->ndim : n_axes); i++) {
        const int64_t axis = n_axes < 0 ? i : axes[i] < 0 ? axes[i] + x->ndim : axes[i];
        if (x->shape[axis] == 0 || x->shape[axis] == NDE_OPEN)
            x = nde_concat(s, (nde_array *[]){x, nde_sum(s, nde_slice(s, x, axis, 0, 0, 1), &axis, 1, true)}, 2, axis);
    }
    return nde_max(s, x, axes, n_axes, keepdims);
}

static nde_array *norm_of_vectors(nde_scope *s, nde_array *x, const norm_attributes *given)
{
    const double ord = given->ord;
    if (ord == 0)
        return nde_count_nonzero(s, x, given->axes, given->n_axes, given->keepdims);
    x = widened(s, x);
    if (isinf(ord))
        return (ord > 0 ? greatest : nde_min)(s, nde_abs(s, x), given->axes, given->n_axes, given->keepdims);
    nde_array *powers = ord == 2   ? squared_sizes(s, x)
                        : ord == 1 ? nde_abs(s, x)
                                   : nde_pow(s, nde_abs(s, x), nde_float(s, ord));
    nde_array *sum = nde_sum(s, powers, given->axes, given->n_axes, given->keepdims);
    if (ord == 1)
        return sum;
    nde_array *root = ord == 2 ? nde_sqrt(s, sum) : nde_pow(s, sum, nde_float(s, 1 / ord));
    /* The root has no gradient at 0, and the norm's is taken to be 0 there. */
    return ord < 0 ? root : nde_where(s, nde_equal(s, sum, nde_float(s, 0)), nde_float(s, 0), root);
}

static bool infer_vector_norm(nde_application *call)
{
    return nde_infer_reduced_shape(call) && (!isnan(((const norm_attributes *)call->attributes)->ord) ||
                                             nde_refuse(call, NDE_ERROR_ARGUMENT, "the order is NaN"));
}

static void expand_vector_norm(const nde_application *call, nde_array **outputs)
{
    nde_array *x = call->inputs[0];
    *outputs = nde_in_dtype(call->scope, norm_of_vectors(call->scope, x, call->attributes), norm_dtype(x));
}

static const nde_op vector_norm_op = {
    NDE_OPERATOR("vector_norm", 1, "x", "The norm of the vectors that lie along some axes."),
    NDE_TAKES(norm_attributes, NDE_REDUCED_AXES(norm_attributes),
              NDE_OPTIONAL(norm_attributes, ord, "ord", FLOAT, .real = 2)),
    .takes_complex = true,
    .n_outputs = 1,
    .infer = infer_vector_norm,
    .expand = expand_vector_norm};

nde_array *nde_vector_norm(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims, double ord)
{
    return nde_apply(s, &vector_norm_op, &x, &(norm_attributes){axes, n_axes, keepdims, ord});
}

static bool infer_matrix_norm(nde_application *call)
{
    const int64_t ord = ((const matrix_norm_attributes *)call->attributes)->ord;
    return nde_infer_matrices(call) && ((ord >= -NDE_NORM_INF && ord <= NDE_NORM_NUCLEAR) ||
                                        nde_refuse(call, NDE_ERROR_ARGUMENT, "there is no order %" PRId64, ord));
}

static nde_array *norm_of_matrices(nde_scope *s, nde_array *x, int64_t ord)
{
    if (ord == NDE_NORM_FROBENIUS)
        return nde_vector_norm(s, x, NDE_AXES(-2, -1), false, 2);
    if (ord == NDE_NORM_NUCLEAR)
        return nde_sum(s, nde_svdvals(s, x), NDE_AXES(-1), false);
    nde_array *sizes = nde_magnitude(ord) == NDE_NORM_2
                           ? nde_svdvals(s, x)
                           : nde_vector_norm(s, x, NDE_AXES(nde_magnitude(ord) == NDE_NORM_1 ? -2 : -1), false, 1);
    return (ord > 0 ? greatest : nde_min)(s, sizes, NDE_AXES(-1), false);
}

static void expand_matrix_norm(const nde_application *call, nde_array **outputs)
{
    nde_scope *s = call->scope;
    const matrix_norm_attributes *given = call->attributes;
    nde_array *norm = nde_in_dtype(s, norm_of_matrices(s, call->inputs[0], given->ord), norm_dtype(call->inputs[0]));
    *outputs = given->keepdims ? nde_expand_dims(s, norm, NDE_AXES(-2, -1)) : norm;
}

static const nde_op matrix_norm_op = {
    NDE_OPERATOR("matrix_norm", 1, "x", "The norm of each matrix, with an order as linalg.h numbers them."),
    NDE_TAKES(matrix_norm_attributes, NDE_A_FLAG(matrix_norm_attributes, keepdims),
              NDE_OPTIONAL(matrix_norm_attributes, ord, "ord", INT, .integer = NDE_NORM_FROBENIUS)),
    .takes_complex = true,
    .n_outputs = 1,
    .infer = infer_matrix_norm,
    .expand = expand_matrix_norm};

nde_array *nde_matrix_norm(nde_scope *s, nde_array *x, bool keepdims, int64_t ord)
{
    return nde_apply(s, &matrix_norm_op, &x, &(matrix_norm_attributes){keepdims, ord});
}

static bool infer_norm(nde_application *call)
{
    const norm_attributes *given = call->attributes;
    if (!nde_infer_reduced_shape(call))
        return false;
    const int count = __builtin_popcountll(call->axes);
    const double size = fabs(given->ord);
    if (count != 1 && count != 2 && !(isnan(size) && given->n_axes < 0))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "a norm is over one axis or two, not %d", count);
    return count != 2 || isnan(size) || size == 1 || size == 2 || isinf(size) ||
           nde_refuse(call, NDE_ERROR_ARGUMENT, "matrices have no norm of order %g", given->ord);
}

static void expand_norm(const nde_application *call, nde_array **outputs)
{
    nde_scope *s = call->scope;
    const norm_attributes *given = call->attributes;
    const double ord = given->ord;
    if (isnan(ord) || __builtin_popcountll(call->axes) == 1) {
        *outputs =
            nde_vector_norm(s, call->inputs[0], given->axes, given->n_axes, given->keepdims, isnan(ord) ? 2 : ord);
        return;
    }
    const int64_t *axes = given->n_axes == 2 ? given->axes : (const int64_t[]){0, 1};
    nde_array *norm = nde_matrix_norm(s, nde_moveaxis(s, call->inputs[0], axes, 2, NDE_AXES(-2, -1)), false,
                                      (int64_t)(isinf(ord) ? copysign(NDE_NORM_INF, ord) : ord));
    *outputs = given->keepdims ? nde_expand_dims(s, norm, axes, 2) : norm;
}

static const nde_op norm_op = {NDE_OPERATOR("norm", 1, "x", "A vector norm over one axis, or a matrix norm over two."),
                               NDE_TAKES(norm_attributes, NDE_REDUCED_AXES(norm_attributes),
                                         NDE_OPTIONAL(norm_attributes, ord, "ord", FLOAT, .real = NAN)),
                               .takes_complex = true,
                               .n_outputs = 1,
                               .infer = infer_norm,
                               .expand = expand_norm};

nde_array *nde_norm(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims, double ord)
{
    return nde_apply(s, &norm_op, &x, &(norm_attributes){axes, n_axes, keepdims, ord});
}

const nde_op *const nde_linalg_norm_ops[] = {&vector_norm_op, &matrix_norm_op, &norm_op, NULL};
