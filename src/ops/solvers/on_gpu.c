/* The tasks as formulas round cuSOLVER's routines, so that checks on the data need not wait for the GPU. A matrix that
 * is stored by columns is, as an array, its transpose. */
#include "backend/primitives/factor.h"
#include "ops/solvers/task.h"

#include <float.h>
#include <ndengine/ndengine.h>

const nde_primitive nde_factor_primitive = {.name = "factor", .cuda = nde_cuda_factor, .element_cost = 32};

typedef struct problem {
    const nde_application *call;
    nde_scope *s;
    const nde_matrix_task *task;
    nde_array *a; /* finite */
} problem;

/* With the batch's axes, and then these. */
static nde_array *for_each_matrix(const problem *p, nde_dtype dtype, const int64_t *last, int32_t count)
{
    int64_t shape[NDE_MAX_NDIM];
    const int32_t batch_ndim = p->a->ndim - 2;
    for (int32_t axis = 0; axis < batch_ndim + count; axis++)
        shape[axis] = axis < batch_ndim ? p->a->shape[axis] : last[axis - batch_ndim];
    return nde_scope_is_ok(p->s)
               ? nde_array_new(p->s, p->call->op->name, p->call->device, dtype, shape, batch_ndim + count)
               : NULL;
}

static nde_array *turned(const problem *p, nde_array *x)
{
    return nde_matrix_transpose(p->s, x);
}

static nde_array *new_matrices(const problem *p, int64_t rows, int64_t cols)
{
    return turned(p, for_each_matrix(p, p->a->dtype, NDE_SHAPE(cols, rows)));
}

/* Runs a routine on x and two more operands, which may be NULL. Its results end with NULL. Returns its `info`. */
static nde_array *factor(const problem *p, nde_factoring how, nde_array *x, nde_array *const *operands,
                         nde_array *const *results)
{
    nde_array *columns = nde_packed(p->call, turned(p, x), p->a->dtype), *info = for_each_matrix(p, NDE_INT32, NULL, 0);
    if (!x || !columns || !info)
        return NULL;
    how.count = p->task->count;
    how.m = x->shape[x->ndim - 2];
    how.n = x->shape[x->ndim - 1];
    how.k = nde_lesser(p->task->m, p->task->n);
    nde_job job;
    nde_begin_job(&job, p->call, &nde_factor_primitive, NDE_SHAPE(how.count, how.n, how.m));
    memcpy(job.call.parameters, &how, sizeof how);
    nde_job_add_packed(&job, columns);
    for (int i = 0; operands && i < 2 && operands[i]; i++)
        nde_job_add_operand(&job, operands[i]);
    nde_job_set_result(&job, info);
    memset(job.call.out.strides, 0, sizeof job.call.out.strides);
    for (; *results; results++)
        nde_job_add_result(&job, *results);
    nde_job_submit(&job);
    return info;
}

static void fail_on_info(const problem *p, nde_array *info, int outcome, nde_array **results, int32_t count)
{
    nde_fail_results_if(p->call, nde_not_equal(p->s, info, nde_int(p->s, 0)), outcome, results, count);
}

static nde_array *solve_with(const problem *p, nde_array *lu, nde_array *pivots, nde_array *b)
{
    nde_array *x = b ? new_matrices(p, p->task->n, b->shape[b->ndim - 1]) : NULL;
    factor(p, (nde_factoring){.routine = NDE_GETRS}, b,
           (nde_array *[]){nde_packed(p->call, turned(p, lu), p->a->dtype), pivots}, (nde_array *[]){x, NULL});
    return x;
}

/* Gives the determinant, its sign and its logarithm. The plain product is more exact, where it stays in range. */
static void find_determinant(const problem *p, nde_array *lu, nde_array *pivots, nde_array **found)
{
    nde_scope *s = p->s;
    const nde_dtype dtype = p->a->dtype;
    nde_array *stays = nde_equal(s, pivots, nde_arange(s, 1, p->task->n + 1, 1, NDE_INT64));
    nde_array *d = nde_in_dtype(s, nde_diagonal(s, lu, 0), nde_is_complex(dtype) ? NDE_COMPLEX128 : NDE_FLOAT64);
    d = nde_where(s, stays, d, nde_negative(s, d));
    nde_array *logs = nde_log(s, nde_abs(s, d)), *log = nde_sum(s, logs, NDE_AXES(-1), false);
    nde_array *sign = nde_prod(s, nde_sign(s, d), NDE_AXES(-1), false);
    nde_array *is_moderate = nde_less(s, nde_sum(s, nde_abs(s, logs), NDE_AXES(-1), false), nde_float(s, 700));
    nde_array *det =
        nde_where(s, is_moderate, nde_prod(s, d, NDE_AXES(-1), false), nde_multiply(s, sign, nde_exp(s, log)));
    found[0] = nde_in_dtype(s, det, dtype);
    found[1] = nde_in_dtype(s, sign, dtype);
    found[2] = nde_in_dtype(s, log, nde_part_dtype(dtype));
}

/* A pivot of 0 becomes one as small as a rounding error, which the determinant then cancels. */
static nde_array *find_cofactors(const problem *p, nde_array *lu, nde_array *pivots)
{
    nde_scope *s = p->s;
    nde_array *identity = nde_identity_like(s, p->a), *zero = nde_float(s, 0), *found[3];
    nde_array *largest = nde_max(s, nde_abs(s, p->a), NDE_AXES(-2, -1), true), *is_zero = nde_equal(s, largest, zero);
    nde_array *least = nde_multiply(s, largest, nde_float(s, p->a->dtype == NDE_FLOAT64 ? DBL_EPSILON : FLT_EPSILON));
    least = nde_where(s, is_zero, nde_float(s, 1), least);
    lu = nde_where(s, nde_equal(s, lu, zero), nde_multiply(s, identity, least), lu);
    find_determinant(p, lu, pivots, found);
    nde_array *inverse = solve_with(p, lu, pivots, identity);
    return nde_where(s, is_zero, zero,
                     nde_multiply(s, nde_expand_dims(s, found[0], NDE_AXES(-2, -1)), turned(p, inverse)));
}

static void by_lu(const problem *p, nde_array *b, nde_array **results)
{
    const int64_t n = p->task->n;
    nde_array *lu = new_matrices(p, n, n), *pivots = for_each_matrix(p, NDE_INT64, &n, 1), *found[3];
    nde_array *info = factor(p, (nde_factoring){.routine = NDE_GETRF}, p->a, NULL, (nde_array *[]){lu, pivots, NULL});
    if (p->task->kind == NDE_COFACTORS) {
        *results = find_cofactors(p, lu, pivots);
    } else if (p->task->kind == NDE_DET || p->task->kind == NDE_SLOGDET) {
        find_determinant(p, lu, pivots, found);
        results[0] = found[p->task->kind == NDE_SLOGDET];
        results[1] = found[2];
    } else {
        *results = solve_with(p, lu, pivots, b ? b : nde_identity_like(p->s, p->a));
        fail_on_info(p, info, NDE_SINGULAR, results, 1);
    }
}

static void by_cholesky(const problem *p, nde_array **results)
{
    const bool upper = p->task->upper;
    nde_array *both = new_matrices(p, p->task->n, p->task->n);
    nde_array *info =
        factor(p, (nde_factoring){.routine = NDE_POTRF, .upper = upper}, p->a, NULL, (nde_array *[]){both, NULL});
    *results = (upper ? nde_triu : nde_tril)(p->s, both, 0);
    fail_on_info(p, info, NDE_INDEFINITE, results, 1);
}

static void by_qr(const problem *p, nde_array **results)
{
    nde_scope *s = p->s;
    const int64_t m = p->task->m, n = p->task->n, k = nde_lesser(m, n), cols = p->task->full ? m : k;
    nde_array *both = new_matrices(p, m, n), *taus = for_each_matrix(p, p->a->dtype, &k, 1);
    factor(p, (nde_factoring){.routine = NDE_GEQRF}, p->a, NULL, (nde_array *[]){both, taus, NULL});
    results[p->task->kind == NDE_QR] = nde_triu(s, nde_slice(s, both, -2, 0, cols, 1), 0);
    if (p->task->kind != NDE_QR)
        return;
    nde_array *reflections = nde_slice(s, both, -1, 0, k, 1), *q = new_matrices(p, m, cols);
    if (cols > k) {
        nde_array *room = nde_zeros_like(s, new_matrices(p, m, cols - k), NDE_DEFAULT_DTYPE);
        reflections = nde_concat(s, (nde_array *[]){reflections, room}, 2, -1);
    }
    factor(p, (nde_factoring){.routine = NDE_ORGQR}, reflections, (nde_array *[]){taus, NULL},
           (nde_array *[]){q, NULL});
    results[0] = q;
}

static nde_array *by_eigh(const problem *p, nde_array **results)
{
    const nde_factoring how = {NDE_SYEVD, .upper = p->task->upper, .has_vectors = p->task->kind == NDE_EIGH};
    results[0] = for_each_matrix(p, nde_part_dtype(p->a->dtype), &p->task->n, 1);
    results[1] = new_matrices(p, p->task->n, p->task->n);
    return factor(p, how, p->a, NULL, (nde_array *[]){results[1], results[0], NULL});
}

static nde_array *by_eig(const problem *p, nde_array **results)
{
    nde_scope *s = p->s;
    const nde_factoring how = {NDE_GEEV, .has_vectors = p->task->kind == NDE_EIG};
    nde_array *values = results[0] = for_each_matrix(p, nde_complex_for(p->a->dtype), &p->task->n, 1);
    nde_array *v = results[1] = how.has_vectors ? new_matrices(p, p->task->n, p->task->n) : NULL;
    nde_array *info = factor(p, how, p->a, NULL, (nde_array *[]){values, v, NULL});
    if (!v || nde_is_complex(v->dtype))
        return info;
    nde_array *imaginary = nde_expand_dims(s, nde_imag(s, values), NDE_AXES(-2)), *zero = nde_float(s, 0);
    nde_array *is_first = nde_greater(s, imaginary, zero), *is_second = nde_less(s, imaginary, zero);
    nde_array *before = nde_roll(s, v, NDE_SHAPE(1), NDE_AXES(-1)),
              *after = nde_roll(s, v, NDE_SHAPE(-1), NDE_AXES(-1));
    results[1] = nde_make_complex(s, nde_where(s, is_second, before, v),
                                  nde_where(s, is_first, after, nde_where(s, is_second, nde_negative(s, v), zero)));
    return info;
}

/* The routine takes no wide matrix, so that is transposed, which exchanges its two sets of vectors. */
static nde_array *by_svd(const problem *p, nde_array **results)
{
    const nde_factoring how = {NDE_GESVD, .has_vectors = p->task->kind == NDE_SVD, .full = p->task->full};
    const bool is_wide = p->task->m < p->task->n;
    const int64_t m = nde_larger(p->task->m, p->task->n), n = nde_lesser(p->task->m, p->task->n);
    nde_array *values = for_each_matrix(p, nde_part_dtype(p->a->dtype), &n, 1);
    nde_array *u = how.has_vectors ? new_matrices(p, m, how.full ? m : n) : NULL,
              *vt = u ? new_matrices(p, n, n) : NULL;
    nde_array *info = factor(p, how, is_wide ? turned(p, p->a) : p->a, NULL, (nde_array *[]){values, u, vt, NULL});
    results[how.has_vectors] = values;
    if (how.has_vectors) {
        results[0] = is_wide ? turned(p, vt) : u;
        results[2] = is_wide ? turned(p, u) : vt;
    }
    return info;
}

static void solve_finite(const problem *p, nde_array *b, nde_array **results, int32_t count)
{
    const int kind = p->task->kind;
    if (kind <= NDE_SLOGDET)
        by_lu(p, b, results);
    else if (kind == NDE_CHOLESKY)
        by_cholesky(p, results);
    else if (kind <= NDE_QR_R)
        by_qr(p, results);
    else
        fail_on_info(p,
                     (kind <= NDE_EIGVALSH  ? by_eigh
                      : kind <= NDE_EIGVALS ? by_eig
                                            : by_svd)(p, results),
                     NDE_NOT_CONVERGED, results, count);
}

void nde_solve_by_cusolver(const nde_application *call, const nde_matrix_task *task, nde_array *a, nde_array *b,
                           nde_array **results)
{
    nde_scope *s = call->scope;
    nde_matrix_result described[NDE_MOST_MATRIX_RESULTS];
    nde_array *found[NDE_MOST_MATRIX_RESULTS] = {0};
    const int32_t count = nde_matrix_results(task, call->operand_dtype, described);
    a = nde_reads_a_triangle(task->kind) ? (task->upper ? nde_triu : nde_tril)(s, a, 0) : a;
    nde_array *is_finite = nde_all(s, nde_isfinite(s, a), NDE_AXES(-2, -1), true);
    const problem p = {call, s, task, nde_where(s, is_finite, a, nde_identity_like(s, a))};
    if (!p.a)
        return;
    solve_finite(&p, b, found, count);
    if (nde_iterates(task->kind))
        nde_fail_results_if(call, nde_logical_not(s, is_finite), NDE_NOT_FINITE, found, count);
    for (int32_t i = 0; i < count; i++) {
        nde_array *is_kept = described[i].ndim ? is_finite : nde_squeeze(s, is_finite, NDE_AXES(-2, -1));
        results[i] = nde_iterates(task->kind) ? found[i] : nde_where(s, is_kept, found[i], nde_float(s, NAN));
    }
}
