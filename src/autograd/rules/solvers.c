/* The gradients of solves, determinants and decompositions of real matrices. As in PyTorch, that of a matrix
 * which is taken to be symmetric is symmetric. */
#include "autograd/rules/rule.h"
#include "ops/solvers/task.h"

#include <ndengine/ndengine.h>

static nde_array *turned(nde_scope *s, nde_array *x)
{
    return nde_matrix_transpose(s, x);
}

static nde_array *product_of_three(nde_scope *s, nde_array *a, nde_array *b, nde_array *c)
{
    return nde_matmul(s, nde_matmul(s, a, b), c);
}

static nde_array *as_row(nde_scope *s, nde_array *x)
{
    return nde_expand_dims(s, x, NDE_AXES(-2));
}

static nde_array *as_column(nde_scope *s, nde_array *x)
{
    return nde_expand_dims(s, x, NDE_AXES(-1));
}

static nde_array *for_each_matrix(nde_scope *s, nde_array *x)
{
    return nde_expand_dims(s, x, NDE_AXES(-2, -1));
}

/* Either may be NULL, for zeros. */
static nde_array *plus(nde_scope *s, nde_array *a, nde_array *b)
{
    return a && b ? nde_add(s, a, b) : a ? a : b;
}

static nde_array *antisymmetric(nde_scope *s, nde_array *x)
{
    return nde_subtract(s, x, turned(s, x));
}

/* x less its part in the span of the orthonormal columns of q. */
static nde_array *outside(nde_scope *s, nde_array *q, nde_array *x)
{
    return nde_subtract(s, x, nde_matmul(s, q, nde_matmul(s, turned(s, q), x)));
}

static int64_t extent(const nde_array *x, int32_t from_end)
{
    return x ? x->shape[x->ndim + from_end] : 0;
}

/* False too if that is not known yet. */
static bool is_at_most(int64_t a, int64_t b)
{
    return a != NDE_OPEN && b != NDE_OPEN && a <= b;
}

static bool has_vector(const nde_pullback *b)
{
    return b->call->inputs[1]->ndim == 1;
}

/* A right-hand side, a solution or the gradient of one. */
static nde_array *as_matrix(nde_scope *s, const nde_pullback *b, nde_array *x)
{
    return has_vector(b) ? as_column(s, x) : x;
}

static nde_array *like_right_side(nde_scope *s, const nde_pullback *b, nde_array *x)
{
    return has_vector(b) ? nde_squeeze(s, x, NDE_AXES(-1)) : x;
}

static nde_array *solve_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array **of_right = &b->progress->shared[0];
    if (!*of_right)
        *of_right = nde_solve(s, turned(s, b->call->inputs[0]), as_matrix(s, b, b->upstream));
    if (b->input == 1)
        return like_right_side(s, b, *of_right);
    return nde_matmul(s, nde_negative(s, *of_right), turned(s, as_matrix(s, b, b->y)));
}

static nde_array *inv_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_negative(s, product_of_three(s, turned(s, b->y), b->upstream, turned(s, b->y)));
}

/* A matrix, and how it changes. */
typedef struct moving {
    nde_array *value, *change;
} moving;

static moving moving_product(nde_scope *s, moving a, moving b)
{
    return (moving){nde_matmul(s, a.value, b.value),
                    nde_add(s, nde_matmul(s, a.change, b.value), nde_matmul(s, a.value, b.change))};
}

/* It is how that power of the transpose changes, in the direction of the upstream gradient. */
static nde_array *power_gradient(nde_scope *s, const nde_pullback *b)
{
    const int64_t n = ((const nde_power_attributes *)b->call->attributes)->n;
    moving square = {turned(s, b->x), b->upstream}, product = {0};
    if (n < 0) {
        square.value = turned(s, nde_inv(s, b->x));
        square.change = nde_negative(s, product_of_three(s, square.value, b->upstream, square.value));
    }
    for (uint64_t bits = n < 0 ? -(uint64_t)n : (uint64_t)n; bits; bits >>= 1) {
        if (bits & 1)
            product = product.value ? moving_product(s, product, square) : square;
        if (bits > 1)
            square = moving_product(s, square, square);
    }
    return product.change;
}

static nde_array *det_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, for_each_matrix(s, b->upstream), nde_cofactors(s, b->x));
}

static nde_array *cofactors_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *along = nde_sum(s, nde_multiply(s, b->upstream, b->y), NDE_AXES(-2, -1), true);
    nde_array *across = product_of_three(s, b->y, turned(s, b->upstream), b->y);
    return nde_divide(s, nde_subtract(s, nde_multiply(s, along, b->y), across), for_each_matrix(s, nde_det(s, b->x)));
}

/* NaN for a singular matrix, which must not fail the rest of its batch. */
static nde_array *slogdet_gradient(nde_scope *s, const nde_pullback *b)
{
    if (!b->upstreams[1])
        return NULL;
    nde_array *is_singular = for_each_matrix(s, nde_equal(s, b->results[0], nde_float(s, 0)));
    nde_array *inverse = nde_inv(s, nde_where(s, is_singular, nde_identity_like(s, b->x), b->x));
    return nde_multiply(s, for_each_matrix(s, b->upstreams[1]),
                        nde_where(s, is_singular, nde_float(s, NAN), turned(s, inverse)));
}

/* An upper triangle needs no row exchanges, so nde_solve just substitutes. */
static nde_array *cholesky_gradient(nde_scope *s, const nde_pullback *b)
{
    const bool is_upper = ((const nde_matrix_attributes *)b->call->attributes)->upper;
    nde_array *upper = is_upper ? b->y : turned(s, b->y);
    nde_array *inner = nde_matmul(s, upper, is_upper ? turned(s, b->upstream) : b->upstream);
    inner = nde_add(s, nde_tril(s, inner, 0), turned(s, nde_tril(s, inner, -1)));
    return nde_multiply(s, nde_solve(s, upper, turned(s, nde_solve(s, upper, inner))), nde_float(s, 0.5));
}

/* NaN for a singular triangle, which must not fail the rest of its batch. */
static nde_array *substitute(nde_scope *s, nde_array *upper, nde_array *right)
{
    nde_array *has_zero = nde_any(s, nde_equal(s, nde_diagonal(s, upper, 0), nde_float(s, 0)), NDE_AXES(-1), false);
    has_zero = for_each_matrix(s, has_zero);
    nde_array *x = nde_solve(s, nde_where(s, has_zero, nde_identity_like(s, upper), upper), right);
    return nde_where(s, has_zero, nde_float(s, NAN), x);
}

/* Either gradient may be NULL. For a wide matrix, Q depends on the leading square alone. */
static nde_array *through_qr(nde_scope *s, const nde_array *x, nde_array *q, nde_array *r, nde_array *of_q,
                             nde_array *of_r)
{
    nde_array *inner = plus(s, of_q ? nde_matmul(s, turned(s, q), of_q) : NULL,
                            of_r ? nde_negative(s, nde_matmul(s, of_r, turned(s, r))) : NULL);
    nde_array *turn = nde_matmul(s, q, nde_tril(s, antisymmetric(s, inner), -1));
    if (of_q && !is_at_most(extent(x, -2), extent(x, -1)))
        turn = nde_add(s, turn, outside(s, q, of_q));
    nde_array *leading = is_at_most(extent(x, -1), extent(x, -2)) ? NULL : nde_identity_like(s, r);
    turn = turned(s, substitute(s, leading ? nde_matmul(s, r, turned(s, leading)) : r, turned(s, turn)));
    return plus(s, leading ? nde_matmul(s, turn, leading) : turn, of_r ? nde_matmul(s, q, of_r) : NULL);
}

/* As many columns of x as `line` has elements. */
static nde_array *leading_columns(nde_scope *s, nde_array *x, nde_array *line)
{
    if (extent(line, -1) != NDE_OPEN)
        return nde_slice(s, x, -1, 0, extent(line, -1), 1);
    nde_array *frame = nde_add(s, as_column(s, nde_sum(s, x, NDE_AXES(-2), false)), as_row(s, line));
    return nde_matmul(s, x, nde_identity_like(s, frame));
}

/* Whether the basis for that axis of the matrices may have more vectors than the decomposition needs. */
static bool may_complete(const nde_pullback *b, int32_t axis)
{
    return ((const nde_matrix_attributes *)b->call->attributes)->full &&
           !is_at_most(extent(b->x, axis), extent(b->x, axis == -1 ? -2 : -1));
}

/* Drops those. Only their span is determined, so they are taken to turn no more than they must to stay orthogonal to
 * the others, who get their gradient. That may be NULL. */
static void reduce_basis(nde_scope *s, nde_array *line, nde_array **basis, nde_array **gradient)
{
    nde_array *whole = *basis, *kept = *basis = leading_columns(s, whole, line);
    if (*gradient)
        *gradient = nde_subtract(s, leading_columns(s, *gradient, line),
                                 outside(s, kept, nde_matmul(s, whole, nde_matmul(s, turned(s, *gradient), kept))));
}

static nde_array *qr_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *q = b->results[0], *r = b->results[1], *of_q = b->upstreams[0], *of_r = b->upstreams[1];
    if (may_complete(b, -2)) {
        nde_array *line = nde_diagonal(s, r, 0);
        reduce_basis(s, line, &q, &of_q);
        r = turned(s, leading_columns(s, turned(s, r), line));
        of_r = of_r ? turned(s, leading_columns(s, turned(s, of_r), line)) : NULL;
    }
    return through_qr(s, b->x, q, r, of_q, of_r);
}

static nde_array *qr_r_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *r, *q = nde_qr(s, b->x, false, &r);
    return through_qr(s, b->x, q, r, NULL, b->upstream);
}

/* Each element of an antisymmetric x over the difference of its column's and row's values. A pair of equal values is
 * harmless if the loss does not turn their vectors into each other, so there 0 / 0 is 0. */
static nde_array *over_gaps(nde_scope *s, nde_array *x, nde_array *values)
{
    nde_array *gaps = nde_subtract(s, as_row(s, values), as_column(s, values)), *zero = nde_float(s, 0);
    nde_array *is_moot = nde_logical_and(s, nde_equal(s, gaps, zero), nde_equal(s, x, zero));
    return nde_divide(s, x, nde_where(s, is_moot, nde_float(s, 1), gaps));
}

static nde_array *eigh_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *v = b->results[1], *of_values = b->upstreams[0], *of_v = b->upstreams[1];
    nde_array *left = of_values ? nde_multiply(s, v, as_row(s, of_values)) : NULL;
    if (of_v) {
        nde_array *turn = nde_multiply(s, antisymmetric(s, nde_matmul(s, turned(s, v), of_v)), nde_float(s, 0.5));
        left = plus(s, left, nde_matmul(s, v, over_gaps(s, turn, b->results[0])));
    }
    return nde_matmul(s, left, turned(s, v));
}

static nde_array *eigvalsh_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *v;
    nde_eigh(s, b->x, ((const nde_matrix_attributes *)b->call->attributes)->upper, &v);
    return nde_matmul(s, nde_multiply(s, v, as_row(s, b->upstream)), turned(s, v));
}

static nde_array *through_values(nde_scope *s, nde_array *x, nde_array *of_values)
{
    nde_array *u, *vh;
    nde_svd(s, x, false, &u, &vh);
    return nde_matmul(s, nde_multiply(s, u, as_row(s, of_values)), vh);
}

static nde_array *svdvals_gradient(nde_scope *s, const nde_pullback *b)
{
    return through_values(s, b->x, b->upstream);
}

static nde_array *svd_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *u = b->results[0], *v = turned(s, b->results[2]), *of_u = b->upstreams[0];
    nde_array *of_v = b->upstreams[2] ? turned(s, b->upstreams[2]) : NULL;
    if (may_complete(b, -2))
        reduce_basis(s, b->results[1], &u, &of_u);
    if (may_complete(b, -1))
        reduce_basis(s, b->results[1], &v, &of_v);
    nde_array *values = b->results[1], *row = as_row(s, values), *column = as_column(s, values);
    nde_array *left = b->upstreams[1] ? nde_multiply(s, u, as_row(s, b->upstreams[1])) : NULL, *turn = NULL;
    if (of_u)
        turn = nde_multiply(s, antisymmetric(s, nde_matmul(s, turned(s, u), of_u)), row);
    if (of_v)
        turn = plus(s, turn, nde_multiply(s, column, antisymmetric(s, nde_matmul(s, turned(s, v), of_v))));
    if (turn) {
        /* The difference of the squares is divided by in two steps, since they could overflow. */
        nde_array *sums = nde_add(s, row, column);
        sums = nde_where(s, nde_equal(s, sums, nde_float(s, 0)), nde_float(s, 1), sums);
        left = plus(s, left, nde_matmul(s, u, over_gaps(s, nde_divide(s, turn, sums), values)));
    }
    const int64_t m = extent(b->x, -2), n = extent(b->x, -1);
    if (of_u && !is_at_most(m, n))
        left = nde_add(s, left, nde_divide(s, outside(s, u, of_u), row));
    nde_array *gradient = nde_matmul(s, left, turned(s, v));
    if (of_v && !is_at_most(n, m))
        gradient = nde_add(s, gradient, nde_matmul(s, u, turned(s, nde_divide(s, outside(s, v, of_v), row))));
    return gradient;
}

/* Golub and Pereyra's, which holds while the rank stays the same. No product is larger than the matrix. */
static nde_array *pinv_gradient(nde_scope *s, const nde_pullback *b)
{
    if (b->input == 1)
        return NULL;
    const bool is_wide = is_at_most(extent(b->x, -2), extent(b->x, -1));
    nde_array *x = nde_in_dtype(s, b->x, b->y->dtype), *a = is_wide ? turned(s, x) : x;
    nde_array *p = is_wide ? b->y : turned(s, b->y), *g = is_wide ? b->upstream : turned(s, b->upstream);
    nde_array *onto = nde_matmul(s, turned(s, p), a), *pg = nde_matmul(s, turned(s, p), g);
    nde_array *off_range = nde_matmul(s, nde_subtract(s, g, nde_matmul(s, a, pg)), nde_matmul(s, turned(s, p), p));
    nde_array *pp_g = nde_matmul(s, p, pg);
    nde_array *off_rows = nde_subtract(s, pp_g, nde_matmul(s, pp_g, onto));
    nde_array *gradient =
        nde_subtract(s, nde_add(s, off_range, off_rows), nde_matmul(s, p, nde_matmul(s, turned(s, g), p)));
    return is_wide ? turned(s, gradient) : gradient;
}

/* The y that a least-squares problem of that matrix and right-hand side has, with the call's tolerance. */
static nde_array *least(nde_scope *s, const nde_pullback *b, nde_array *a, nde_array *right)
{
    nde_array *results[NDE_MOST_MATRIX_RESULTS];
    nde_expand(s, b->call->op, (nde_array *[]){a, right}, 2, b->call->attributes, results, NDE_MOST_MATRIX_RESULTS);
    return results[0];
}

static nde_array *least_squares_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *a = nde_in_dtype(s, b->call->inputs[0], b->results[0]->dtype), **of_right = &b->progress->shared[0];
    nde_array *by_values = b->input == 0 && b->upstreams[2] ? through_values(s, a, b->upstreams[2]) : NULL;
    if (!b->upstreams[0])
        return by_values;
    nde_array *g = as_matrix(s, b, b->upstreams[0]), *x = as_matrix(s, b, b->results[0]);
    if (!*of_right)
        *of_right = least(s, b, turned(s, a), g);
    if (b->input == 1)
        return like_right_side(s, b, *of_right);
    nde_array *misses = nde_subtract(s, as_matrix(s, b, b->call->inputs[1]), nde_matmul(s, a, x));
    nde_array *off_range = nde_matmul(s, misses, turned(s, least(s, b, a, *of_right)));
    nde_array *unseen = nde_subtract(s, g, nde_matmul(s, turned(s, a), *of_right));
    nde_array *off_rows = nde_matmul(s, least(s, b, turned(s, a), x), turned(s, unseen));
    return plus(s, nde_subtract(s, nde_add(s, off_range, off_rows), nde_matmul(s, *of_right, turned(s, x))), by_values);
}

const nde_gradient_rule nde_solver_gradients[] = {
    {"solve", solve_gradient, NDE_FLOW_UNKNOWN},
    {"inv", inv_gradient, NDE_FLOW_UNKNOWN},
    {"det", det_gradient, NDE_FLOW_UNKNOWN},
    {"cofactors", cofactors_gradient, NDE_FLOW_UNKNOWN},
    {"slogdet", slogdet_gradient, NDE_FLOW_UNKNOWN},
    {"cholesky", cholesky_gradient, NDE_FLOW_UNKNOWN},
    {"qr", qr_gradient, NDE_FLOW_UNKNOWN},
    {"qr_r", qr_r_gradient, NDE_FLOW_UNKNOWN},
    {"eigh", eigh_gradient, NDE_FLOW_UNKNOWN},
    {"eigvalsh", eigvalsh_gradient, NDE_FLOW_UNKNOWN},
    {"svd", svd_gradient, NDE_FLOW_UNKNOWN},
    {"svdvals", svdvals_gradient, NDE_FLOW_UNKNOWN},
    {"pinv", pinv_gradient, NDE_FLOW_UNKNOWN},
    {"least_squares", least_squares_gradient, NDE_FLOW_UNKNOWN},
    {"matrix_power", power_gradient, NDE_FLOW_UNKNOWN},
    {0},
};
