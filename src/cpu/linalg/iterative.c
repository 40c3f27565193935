/* The iterative methods: eigenvalues, singular values and least squares. Each has one function that calls its routine,
 * both to ask for the working space and to run. */
#include "cpu/linalg/method.h"

/* A copy of the solver with which a routine only answers. */
typedef struct question {
    nde_solver solver;
    double answers[NDE_N_PARTS + 1][2];
} question;

static void ask(nde_solver *s, int (*call)(const nde_solver *s), bool answers_for_all)
{
    question q = {*s, {{0}}};
    q.solver.lwork = nde_query;
    for (int part = 0; part < NDE_N_PARTS; part++)
        q.solver.parts[part] = (char *)q.answers[part];
    for (int i = 0; i < NDE_MOST_MATRIX_RESULTS; i++)
        q.solver.results[i] = (char *)q.answers[NDE_N_PARTS];
    call(&q.solver);
    s->lengths[NDE_WORK] = nde_queried_length(s, q.answers[NDE_WORK]);
    if (!answers_for_all)
        return;
    int integers;
    memcpy(&integers, q.answers[NDE_INTEGERS], sizeof integers);
    s->lengths[NDE_REALS] = nde_queried_length(s, q.answers[NDE_REALS]);
    s->lengths[NDE_INTEGERS] = integers;
}

static int outcome_of(int info)
{
    return info == 0 ? NDE_SOLVED : NDE_NOT_CONVERGED;
}

static int call_eigh(const nde_solver *s)
{
    const char *job = s->task->kind == NDE_EIGH ? "V" : "N", *triangle = s->task->upper ? "U" : "L";
    const int n_reals = (int)s->lengths[NDE_REALS], n_integers = (int)s->lengths[NDE_INTEGERS];
    char *const *parts = s->parts;
    int info;
    if (s->is_complex)
        s->lapack->heevd(job, triangle, &s->n, parts[NDE_MATRIX], &s->n, s->results[0], parts[NDE_WORK], &s->lwork,
                         parts[NDE_REALS], &n_reals, (int *)parts[NDE_INTEGERS], &n_integers, &info, 1, 1);
    else
        s->lapack->syevd(job, triangle, &s->n, parts[NDE_MATRIX], &s->n, s->results[0], parts[NDE_WORK], &s->lwork,
                         (int *)parts[NDE_INTEGERS], &n_integers, &info, 1, 1);
    return info;
}

static void measure_eigh(nde_solver *s)
{
    enum { BLOCK = 64 };
    ask(s, call_eigh, true);
    /* It asks for too little to transform the vectors back in blocks. */
    s->lengths[NDE_WORK] += (int64_t)(s->n + BLOCK + 1) * BLOCK * (s->n > BLOCK);
}

static int run_eigh(const nde_solver *s)
{
    const int info = call_eigh(s);
    if (s->task->kind == NDE_EIGH)
        nde_store_columns(s, 1, s->parts[NDE_MATRIX], s->n, s->n, s->n);
    return outcome_of(info);
}

const nde_method nde_by_eigh = {.measure = measure_eigh, .run = run_eigh};

static int call_eig(const nde_solver *s)
{
    const char *job = s->task->kind == NDE_EIG ? "V" : "N";
    char *const *parts = s->parts;
    const int one = 1;
    int info;
    if (s->is_complex)
        s->lapack->complex_geev("N", job, &s->n, parts[NDE_MATRIX], &s->n, s->results[0], parts[NDE_THIRD], &one,
                                parts[NDE_SECOND], &s->n, parts[NDE_WORK], &s->lwork, parts[NDE_REALS], &info, 1, 1);
    else
        s->lapack->geev("N", job, &s->n, parts[NDE_MATRIX], &s->n, parts[NDE_REALS], parts[NDE_THIRD], parts[NDE_THIRD],
                        &one, parts[NDE_SECOND], &s->n, parts[NDE_WORK], &s->lwork, &info, 1, 1);
    return info;
}

static void measure_eig(nde_solver *s)
{
    ask(s, call_eig, false);
    s->lengths[NDE_SECOND] = s->task->kind == NDE_EIG ? (int64_t)s->n * s->n : 1;
    s->lengths[NDE_THIRD] = s->n;
    s->lengths[NDE_REALS] = (int64_t)2 * s->n;
}

/* For a real matrix, the vector of a conjugate pair has its two parts in the pair's two columns. */
static void store_paired_vectors(const nde_solver *s)
{
    const int64_t n = s->n;
    char *rows = s->parts[NDE_MATRIX];
    nde_transpose_matrix(s, rows, n, s->parts[NDE_SECOND], n, n, n);
    for (int64_t i = 0, at = 0; i < n; i++) {
        for (int64_t j = 0; j < n; j++, at++) {
            const bool is_pair = j + 1 < n && nde_real_at(s, s->parts[NDE_THIRD], j) != 0;
            const double real = nde_real_at(s, rows, at), imaginary = is_pair ? nde_real_at(s, rows, at + 1) : 0;
            nde_set_real(s, s->results[1], 2 * at, real);
            nde_set_real(s, s->results[1], 2 * at + 1, imaginary);
            if (!is_pair)
                continue;
            j++;
            at++;
            nde_set_real(s, s->results[1], 2 * at, real);
            nde_set_real(s, s->results[1], 2 * at + 1, -imaginary);
        }
    }
}

static int run_eig(const nde_solver *s)
{
    if (call_eig(s) != 0)
        return NDE_NOT_CONVERGED;
    for (int64_t i = 0; !s->is_complex && i < s->n; i++) {
        nde_set_real(s, s->results[0], 2 * i, nde_real_at(s, s->parts[NDE_REALS], i));
        nde_set_real(s, s->results[0], 2 * i + 1, nde_real_at(s, s->parts[NDE_THIRD], i));
    }
    if (s->task->kind == NDE_EIG && s->is_complex)
        nde_store_columns(s, 1, s->parts[NDE_SECOND], s->n, s->n, s->n);
    else if (s->task->kind == NDE_EIG)
        store_paired_vectors(s);
    return NDE_SOLVED;
}

const nde_method nde_by_eig = {.measure = measure_eig, .run = run_eig};

static int call_svd(const nde_solver *s)
{
    const bool has_vectors = s->task->kind == NDE_SVD;
    const char *job = !has_vectors ? "N" : s->task->full ? "A" : "S";
    const int rows = s->task->full ? s->n : s->k;
    char *const *parts = s->parts;
    int info;
    if (s->is_complex)
        s->lapack->complex_gesdd(job, &s->m, &s->n, parts[NDE_MATRIX], &s->m, s->results[has_vectors],
                                 parts[NDE_SECOND], &s->m, parts[NDE_THIRD], &rows, parts[NDE_WORK], &s->lwork,
                                 parts[NDE_REALS], (int *)parts[NDE_INTEGERS], &info, 1);
    else
        s->lapack->gesdd(job, &s->m, &s->n, parts[NDE_MATRIX], &s->m, s->results[has_vectors], parts[NDE_SECOND], &s->m,
                         parts[NDE_THIRD], &rows, parts[NDE_WORK], &s->lwork, (int *)parts[NDE_INTEGERS], &info, 1);
    return info;
}

static void measure_svd(nde_solver *s)
{
    const int64_t m = s->m, n = s->n, k = s->k;
    const bool has_vectors = s->task->kind == NDE_SVD;
    ask(s, call_svd, false);
    s->lengths[NDE_SECOND] = has_vectors ? m * (s->task->full ? m : k) : 1;
    s->lengths[NDE_THIRD] = has_vectors ? n * (s->task->full ? n : k) : 1;
    s->lengths[NDE_INTEGERS] = 8 * k;
    if (s->is_complex)
        s->lengths[NDE_REALS] = k * (has_vectors ? nde_larger(5 * k + 7, 2 * (m + n) + 1) : 7);
}

static int run_svd(const nde_solver *s)
{
    const int info = call_svd(s), rows = s->task->full ? s->n : s->k;
    if (s->task->kind == NDE_SVD) {
        nde_store_columns(s, 0, s->parts[NDE_SECOND], s->m, s->m, s->task->full ? s->m : s->k);
        nde_store_columns(s, 2, s->parts[NDE_THIRD], rows, rows, s->n);
    }
    return outcome_of(info);
}

const nde_method nde_by_svd = {.measure = measure_svd, .run = run_svd};

static int call_lstsq(const nde_solver *s)
{
    const int longer = (int)nde_larger(s->m, s->n);
    char *const *parts = s->parts;
    union {
        float narrow;
        double wide;
    } rcond;
    int rank = 0, info;
    nde_set_real(s, &rcond, 0, s->task->rcond);
    if (s->is_complex)
        s->lapack->complex_gelsd(&s->m, &s->n, &s->cols, parts[NDE_MATRIX], &s->m, parts[NDE_SECOND], &longer,
                                 s->results[2], &rcond, &rank, parts[NDE_WORK], &s->lwork, parts[NDE_REALS],
                                 (int *)parts[NDE_INTEGERS], &info);
    else
        s->lapack->gelsd(&s->m, &s->n, &s->cols, parts[NDE_MATRIX], &s->m, parts[NDE_SECOND], &longer, s->results[2],
                         &rcond, &rank, parts[NDE_WORK], &s->lwork, (int *)parts[NDE_INTEGERS], &info);
    memcpy(s->results[1], &(int64_t){rank}, sizeof(int64_t));
    return info;
}

static void measure_lstsq(nde_solver *s)
{
    ask(s, call_lstsq, true);
    s->lengths[NDE_SECOND] = nde_larger(s->m, s->n) * s->cols;
    s->lengths[NDE_THIRD] = s->cols;
}

/* The routine scales all the right-hand sides by their largest element. So one that is not finite is left out, and
 * gives NaN. */
static int run_lstsq(const nde_solver *s)
{
    const int64_t longer = nde_larger(s->m, s->n), size = s->size;
    char *x = s->parts[NDE_SECOND];
    memset(x, 0, (size_t)(longer * s->cols * size));
    nde_transpose_matrix(s, x, longer, s->b, s->cols, s->m, s->cols);
    memset(s->parts[NDE_THIRD], 0, (size_t)s->cols);
    for (int64_t j = 0; j < s->cols; j++) {
        if (nde_are_finite(s, x + j * longer * size, s->m))
            continue;
        memset(x + j * longer * size, 0, (size_t)(s->m * size));
        s->parts[NDE_THIRD][j] = 1;
    }
    const int info = call_lstsq(s);
    for (int64_t j = 0; j < s->cols; j++)
        for (int64_t i = 0; s->parts[NDE_THIRD][j] && i < s->n; i++)
            nde_set_element(s, x, j * longer + i, __builtin_complex((double)NAN, (double)NAN));
    nde_store_columns(s, 0, x, longer, s->n, s->cols);
    return outcome_of(info);
}

const nde_method nde_by_lstsq = {.measure = measure_lstsq, .run = run_lstsq};
