/* Each decomposition gives its matrix back, in each dtype and by each path. The references are products. */
#include "support/engines.h"
#include "support/reference_setups.h"
#include "support/values.h"

#include <math.h>
#include <stdlib.h>

/* One goes to LAPACK or cuSOLVER, and many tiny real ones to our own kernels. */
static const struct trial {
    int64_t count, m, n;
    nde_dtype dtype;
} trials[] = {
    {1, 3, 3, NDE_FLOAT64},   {40, 3, 3, NDE_FLOAT64},    {20, 2, 2, NDE_FLOAT32},  {20, 8, 5, NDE_FLOAT64},
    {20, 1, 4, NDE_FLOAT64},  {3, 11, 9, NDE_FLOAT32},    {1, 40, 70, NDE_FLOAT64}, {24, 12, 12, NDE_FLOAT64},
    {2, 4, 6, NDE_COMPLEX64}, {2, 13, 9, NDE_COMPLEX128}, {1, 2, 131, NDE_FLOAT64},
};

static nde_array *random_matrices(nde_scope *s, const struct trial *t, uint64_t seed, int64_t m, int64_t n)
{
    nde_array *x = nde_random_normal(s, seed, 0, 1, NDE_FLOAT64, NDE_SHAPE(t->count, m, n));
    if (t->dtype == NDE_COMPLEX64 || t->dtype == NDE_COMPLEX128)
        x = nde_make_complex(s, x, nde_random_normal(s, seed + 100, 0, 1, NDE_FLOAT64, NDE_SHAPE(t->count, m, n)));
    return nde_astype(s, x, t->dtype);
}

static nde_array *adjoint(nde_scope *s, nde_array *x)
{
    return nde_conj(s, nde_matrix_transpose(s, x));
}

static nde_array *times_columns(nde_scope *s, nde_array *x, nde_array *factors)
{
    return nde_multiply(s, x, nde_expand_dims(s, factors, NDE_AXES(-2)));
}

static double largest(nde_scope *s, nde_array *x)
{
    double value = NAN;
    NDE_READ(s, nde_max(s, nde_astype(s, nde_abs(s, x), NDE_FLOAT64), NDE_ALL_AXES, false), &value, 1);
    ck_assert_msg(nde_scope_status(s) == NDE_OK, "%s", nde_scope_message(s));
    return value;
}

#define expect_near(got, want) expect_named_near(s, t, #got, got, want)
static void expect_named_near(nde_scope *s, const struct trial *t, const char *name, nde_array *got, nde_array *want)
{
    const double error = largest(s, nde_subtract(s, got, want)) / largest(s, want);
    ck_assert_msg(error < (t->dtype == NDE_FLOAT32 || t->dtype == NDE_COMPLEX64 ? 2e-4 : 1e-12), "%s is off by %g",
                  name, error);
}

static void expect_orthonormal(nde_scope *s, const struct trial *t, nde_array *q, int64_t cols)
{
    expect_near(nde_matmul(s, adjoint(s, q), q), nde_eye(s, cols, cols, 0, NDE_FLOAT64));
}

static void expect_ascending(nde_scope *s, nde_array *x)
{
    ck_assert_double_eq(largest(s, nde_subtract(s, x, nde_sort(s, x, -1, false))), 0);
}

START_TEST(solves_and_determinants)
{
    const struct trial *t = &trials[_i];
    nde_scope *s = open_scope(NULL);
    /* Far from singular, and in need of row exchanges. */
    nde_array *identity = nde_eye(s, t->n, t->n, 0, t->dtype), *log_abs;
    nde_array *a = nde_add(s, random_matrices(s, t, 1, t->n, t->n),
                           nde_multiply(s, nde_flip(s, identity, NDE_AXES(0)), nde_float(s, 5 * sqrt((double)t->n))));
    nde_array *b = random_matrices(s, t, 2, t->n, 2), *first = nde_slice(s, a, 0, 0, 1, 1);
    expect_near(nde_matmul(s, a, nde_solve(s, a, b)), b);
    expect_near(nde_matmul(s, first, nde_solve(s, first, b)), b);
    expect_near(nde_matmul(s, a, nde_inv(s, a)), identity);

    nde_array *det = nde_det(s, a), *sign = nde_slogdet(s, a, &log_abs);
    expect_near(nde_prod(s, nde_eigvals(s, a), NDE_AXES(-1), false), det);
    expect_near(nde_multiply(s, sign, nde_exp(s, log_abs)), det);

    nde_array *definite = nde_matmul(s, a, adjoint(s, a));
    nde_array *lower = nde_cholesky(s, nde_tril(s, definite, 0), false);
    expect_near(nde_matmul(s, nde_tril(s, lower, 0), adjoint(s, lower)), definite);
    expect_near(nde_cholesky(s, nde_triu(s, definite, 0), true), adjoint(s, lower));
    close_scope(s);
}
END_TEST

/* Several panels, whose updates the threads share, with edges that are not whole strips. */
START_TEST(larger_solves)
{
    const struct trial *t = &(struct trial){1, 0, _i % 2 ? 301 : 131, _i % 2 ? NDE_FLOAT64 : NDE_FLOAT32};
    nde_scope *s = open_scope_of_kind(_i / 2);
    nde_array *identity = nde_eye(s, t->n, t->n, 0, t->dtype), *log_abs;
    nde_array *a = nde_add(s, random_matrices(s, t, 9, t->n, t->n),
                           nde_multiply(s, nde_roll(s, identity, NDE_SHAPE(77), NDE_AXES(0)), nde_float(s, 30)));
    nde_array *b = random_matrices(s, t, 10, t->n, 3);
    expect_near(nde_matmul(s, a, nde_solve(s, a, b)), b);
    expect_near(nde_matmul(s, a, nde_inv(s, a)), identity);
    nde_slogdet(s, a, &log_abs);
    expect_near(log_abs, nde_trace(s, nde_log(s, nde_abs(s, nde_qr_r(s, a))), 0, NDE_DEFAULT_DTYPE));
    close_scope(s);
}
END_TEST

START_TEST(qr_and_svd)
{
    const struct trial *t = &trials[_i / 2];
    const bool full = _i % 2;
    const int64_t k = t->m < t->n ? t->m : t->n;
    nde_scope *s = open_scope(NULL);
    nde_array *a = random_matrices(s, t, 3, t->m, t->n), *r, *u, *vh;
    nde_array *q = nde_qr(s, a, full, &r);
    expect_orthonormal(s, t, q, full ? t->m : k);
    expect_near(nde_matmul(s, q, nde_triu(s, r, 0)), a);
    ck_assert_double_eq(largest(s, nde_tril(s, r, -1)), 0);
    expect_near(nde_qr_r(s, a), nde_slice(s, r, -2, 0, k, 1));

    nde_array *sizes = nde_svd(s, a, full, &u, &vh);
    expect_orthonormal(s, t, u, full ? t->m : k);
    expect_orthonormal(s, t, adjoint(s, vh), full ? t->n : k);
    expect_near(nde_matmul(s, times_columns(s, nde_slice(s, u, -1, 0, k, 1), sizes), nde_slice(s, vh, -2, 0, k, 1)), a);
    expect_ascending(s, nde_negative(s, sizes));
    expect_near(nde_svdvals(s, a), nde_abs(s, sizes));
    close_scope(s);
}
END_TEST

START_TEST(eigenvalues)
{
    const struct trial *t = &trials[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *a = random_matrices(s, t, 4, t->n, t->n), *hermitian = nde_add(s, a, adjoint(s, a)), *v;
    for (int upper = 0; upper < 2; upper++) {
        nde_array *half = (upper ? nde_triu : nde_tril)(s, hermitian, 0), *w = nde_eigh(s, half, upper, &v);
        expect_orthonormal(s, t, v, t->n);
        expect_near(times_columns(s, v, w), nde_matmul(s, hermitian, v));
        expect_ascending(s, w);
        expect_near(nde_eigvalsh(s, half, upper), w);
    }
    nde_array *w = nde_eig(s, a, &v);
    expect_near(times_columns(s, v, w), nde_matmul(s, a, v));
    expect_near(nde_vector_norm(s, v, NDE_AXES(-2), false, 2), nde_float(s, 1));
    expect_near(nde_sum(s, w, NDE_AXES(-1), false), nde_trace(s, a, 0, NDE_DEFAULT_DTYPE));
    close_scope(s);
}
END_TEST

/* The matrices have rank 1. */
START_TEST(least_squares)
{
    const struct trial *t = &trials[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *a = nde_matmul(s, random_matrices(s, t, 5, t->m, 1), random_matrices(s, t, 6, 1, t->n));
    nde_array *b = random_matrices(s, t, 7, t->m, 2), *rank, *sizes;
    nde_array *squares = nde_square(s, nde_matrix_norm(s, a, true, NDE_NORM_FROBENIUS));
    nde_array *inverse = nde_divide(s, adjoint(s, a), squares);
    expect_near(nde_pinv(s, a, nde_float(s, 1e-4)), inverse);
    expect_near(nde_lstsq(s, a, b, 1e-4, NULL, &rank, &sizes), nde_matmul(s, inverse, b));
    expect_near(sizes, nde_svdvals(s, a));
    expect_near(rank, nde_int(s, 1));
    expect_near(nde_matrix_rank(s, a, nde_float(s, 1e-4)), nde_int(s, 1));
    close_scope(s);
}
END_TEST

static void spoil_last(nde_scope *s, nde_array *batch, double value)
{
    nde_assign(s, nde_slice(s, nde_slice(s, batch, 0, -1, NDE_NONE, 1), -1, 0, 1, 1), nde_float(s, value));
}

#define expect_failure(result, text)                                                                                   \
    do {                                                                                                               \
        nde_array *made = (result);                                                                                    \
        ck_assert_msg(made, "%s: %s", #result, nde_scope_message(s));                                                  \
        nde_wait(s, made);                                                                                             \
        expect_error(s, NDE_ERROR_LINALG, text);                                                                       \
    } while (0)

START_TEST(bad_data_fail_later_and_never_hang)
{
    const struct trial *t = &trials[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *a = nde_add(s, random_matrices(s, t, 8, t->n, t->n), nde_eye(s, t->n, t->n, 0, t->dtype)), *second;
    spoil_last(s, a, 0);
    expect_failure(nde_inv(s, a), "singular");
    expect_failure(nde_add(s, nde_solve(s, a, a), a), "singular");
    expect_failure(nde_cholesky(s, a, false), "positive definite");
    ck_assert_double_eq(largest(s, nde_slice(s, nde_det(s, a), 0, -1, NDE_NONE, 1)), 0);

    spoil_last(s, a, _i % 2 ? NAN : INFINITY);
    expect_failure((nde_svd(s, a, true, NULL, &second), second), "NaN or an infinity");
    expect_failure(nde_eigh(s, a, false, NULL), "NaN or an infinity");
    expect_failure(nde_eig(s, a, NULL), "NaN or an infinity");
    expect_failure(nde_lstsq(s, a, a, NAN, NULL, NULL, NULL), "NaN or an infinity");
    nde_array *const direct[] = {nde_inv(s, a), nde_det(s, a), nde_qr(s, a, false, NULL)};
    for (int i = 0; i < COUNT(direct); i++)
        expect_near(nde_multiply(s, nde_mean(s, nde_isnan(s, direct[i]), NDE_ALL_AXES, false), nde_int(s, t->count)),
                    nde_int(s, 1));
    close_scope(s);
}
END_TEST

START_TEST(a_matrix_past_the_limit_is_refused_at_once)
{
    nde_scope *s = open_scope(NULL);
    nde_array *one = nde_ones(s, NDE_FLOAT32, NDE_SCALAR);
    expect_refusal(s, nde_det(s, nde_broadcast_to(s, one, NDE_SHAPE(46341, 46341))), NDE_ERROR_UNSUPPORTED,
                   "too large");
    expect_refusal(s, nde_svd(s, nde_broadcast_to(s, one, NDE_SHAPE(50000, 2)), true, NULL, NULL),
                   NDE_ERROR_UNSUPPORTED, "too large");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    /* It cannot see how OpenBLAS's threads take turns. */
    if (THREAD_SANITIZED)
        setenv("OPENBLAS_NUM_THREADS", "1", 1);
    tcase_add_loop_test(tc, solves_and_determinants, 0, COUNT(trials));
    tcase_add_loop_test(tc, larger_solves, 0, test_device() == NDE_CPU ? 2 * engine_kinds() : 0);
    tcase_add_loop_test(tc, qr_and_svd, 0, 2 * COUNT(trials));
    tcase_add_loop_test(tc, eigenvalues, 0, COUNT(trials));
    tcase_add_loop_test(tc, least_squares, 0, COUNT(trials));
    tcase_add_loop_test(tc, bad_data_fail_later_and_never_hang, 0, COUNT(trials));
    tcase_add_test(tc, a_matrix_past_the_limit_is_refused_at_once);
}
