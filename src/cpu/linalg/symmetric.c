/* The eigenvalues of a large symmetric float64 matrix, by the steps of LAPACK's syevd. Only the tridiagonal problem is
 * left to LAPACK: the reflections that lead there and back are faster on our own threads and matrix product.
 *
 * The matrix is kept as its upper triangle. Each row gives way to the vector of a reflection, I - tau v v'. */
#include "cpu/linalg/product.h"
#include "cpu/linalg/symmetric_loops.h"

/* Reflections are applied to the matrix a panel at a time, and to the eigenvectors two panels at a time. */
enum { PANEL = 32, BLOCK = 2 * PANEL, MOST_SHARES = 16 };

/* The rows of NDE_THIRD. */
enum {
    OFF_DIAGONAL,
    TAUS,
    SHARES,
    CHANGES = SHARES + MOST_SHARES,
    VECTORS = CHANGES + PANEL,
    N_LINES = VECTORS + PANEL
};

typedef struct reduction {
    const nde_solver *solver;
    const nde_symmetric_loops *loops;
    int64_t n, stride;
    double *a, *lines, *diagonal;
    double
        *second;  /* the factors of a panel's update; then the tridiagonal matrix's vectors; then the blocks' factors */
    int64_t next; /* the first row that is still to be reduced */
    int64_t n_shares, chunk;
    int info;
} reduction;

static double *line(const reduction *r, int64_t number)
{
    return r->lines + number * r->stride;
}

static nde_panel panel_at(const reduction *r, double *rows, int64_t row, int64_t col)
{
    return (nde_panel){(char *)(rows + row * r->stride + col), r->stride, 1};
}

/* Brings the largest element near 1, so that no square overflows. Returns the power of two that undoes that. */
static int load(const reduction *r)
{
    double largest = 0;
    int exponent;
    nde_transpose_matrix(r->solver, (char *)r->a, r->stride, r->solver->a, r->n, r->n, r->n);
    for (int64_t i = 0; i < r->n; i++) {
        double *row = r->a + i * r->stride;
        memset(row, 0, (size_t)i * sizeof *row);
        for (int64_t j = i; j < r->n; j++)
            largest = fabs(row[j]) > largest ? fabs(row[j]) : largest;
    }
    (void)frexp(fmax(largest, 1e-300), &exponent);
    const double scale = ldexp(1, -exponent);
    for (int64_t i = 0; i < r->n; i++)
        for (int64_t j = i; j < r->n; j++)
            r->a[i * r->stride + j] *= scale;
    return exponent;
}

/* Shares have equal areas of the triangle. */
static int64_t first_row_of(const reduction *r, int64_t share)
{
    return r->n - (int64_t)((double)(r->n - r->next) * sqrt(1 - (double)share / (double)r->n_shares));
}

/* Every other product begins with the last rows, which are still in the cache. */
static void multiply_share(void *context, int64_t share)
{
    enum { BAND = 16 };
    const reduction *r = context;
    const int64_t first = first_row_of(r, share), end = first_row_of(r, share + 1),
                  n_bands = nde_pieces(end - first, BAND);
    double *y = line(r, SHARES + share);
    memset(y + r->next, 0, (size_t)(r->n - r->next) * sizeof *y);
    for (int64_t i = 0; i < n_bands; i++) {
        const int64_t row = first + (r->next % 2 ? i : n_bands - 1 - i) * BAND;
        r->loops->multiply(y, r->a, r->stride, r->a + (r->next - 1) * r->stride, row, nde_lesser(row + BAND, end),
                           r->n);
    }
}

/* Turns x into the vector that reflects it onto its first axis. Returns tau. */
static double make_reflection(const reduction *r, double *x, int64_t count, double *image)
{
    const double first = *x, tail = r->loops->dot(x + 1, x + 1, count - 1);
    const bool is_needed = tail > 1e-280;
    *image = is_needed ? -copysign(sqrt(first * first + tail), first) : first;
    const double scale = is_needed ? 1 / (first - *image) : 0;
    *x = 1;
    for (int64_t i = 1; i < count; i++)
        x[i] *= scale;
    return is_needed ? (*image - first) / *image : 0;
}

/* A reflection takes v w' + w v' from the matrix. Within a panel that is put off, and made up for where it is read. */
static void reduce_row(reduction *r, int64_t j)
{
    enum { ROWS_A_SHARE = 96 };
    const nde_symmetric_loops *loops = r->loops;
    const int64_t next = r->next = j + 1, count = r->n - next, place = j % PANEL;
    double *v = r->a + j * r->stride, *w = line(r, CHANGES + place);
    for (int64_t p = 0; p < place; p++) {
        loops->add_multiple(v + j, -line(r, VECTORS + p)[j], line(r, CHANGES + p) + j, count + 1);
        loops->add_multiple(v + j, -line(r, CHANGES + p)[j], line(r, VECTORS + p) + j, count + 1);
    }
    r->diagonal[j] = v[j];
    memset(v, 0, (size_t)next * sizeof *v);
    if (count == 0)
        return;
    const double tau = line(r, TAUS)[j] = make_reflection(r, v + next, count, &line(r, OFF_DIAGONAL)[j]);
    memcpy(line(r, VECTORS + place) + next, v + next, (size_t)count * sizeof *v);

    r->n_shares = nde_clamp(count / ROWS_A_SHARE, 1, nde_lesser(r->solver->threads, MOST_SHARES));
    nde_cpu_each(r->solver->cpu, r->n_shares, multiply_share, r);
    v += next;
    w += next;
    memset(w, 0, (size_t)count * sizeof *w);
    for (int64_t share = 0; share < r->n_shares; share++)
        loops->add_multiple(w, tau, line(r, SHARES + share) + next, count);
    for (int64_t p = 0; p < place; p++) {
        const double *earlier_v = line(r, VECTORS + p) + next, *earlier_w = line(r, CHANGES + p) + next;
        loops->add_multiple(w, -tau * loops->dot(earlier_w, v, count), earlier_v, count);
        loops->add_multiple(w, -tau * loops->dot(earlier_v, v, count), earlier_w, count);
    }
    loops->add_multiple(w, -tau / 2 * loops->dot(w, v, count), v, count);
}

/* The longest columns go first. */
static void update_columns(void *context, int64_t part)
{
    const reduction *r = context;
    const int64_t end = r->n - part * r->chunk, first = nde_larger(end - r->chunk, r->next);
    nde_add_product(r->solver, panel_at(r, r->a, r->next, first), (nde_panel){(char *)r->second, BLOCK, 1},
                    panel_at(r, r->lines, CHANGES, first), end - r->next, end - first, BLOCK);
}

static void reduce(reduction *r)
{
    for (int64_t j = 0; j < r->n; j++) {
        reduce_row(r, j);
        const int64_t rest = r->n - r->next;
        if (r->next % PANEL != 0 || rest == 0)
            continue;
        for (int64_t i = 0; i < rest; i++)
            for (int64_t p = 0; p < BLOCK; p++)
                r->second[i * BLOCK + p] = -line(r, CHANGES + (p + PANEL) % BLOCK)[r->next + i];
        r->chunk = nde_columns_a_part(r->solver, rest);
        nde_for_parts(r->solver, nde_pieces(rest, r->chunk), update_columns, r);
    }
}

static void solve_tridiagonal(void *context)
{
    reduction *r = context;
    const nde_solver *s = r->solver;
    s->lapack->stedc(s->task->kind == NDE_EIGH ? "I" : "N", &s->n, r->diagonal, line(r, OFF_DIAGONAL), r->second, &s->n,
                     s->parts[NDE_WORK], &s->lwork, (int *)s->parts[NDE_INTEGERS],
                     &(int){(int)s->lengths[NDE_INTEGERS]}, &r->info, 1);
}

/* A block's reflections multiply to I + Y' V, where V has their vectors as rows. This finds Y. */
static void join_block(void *context, int64_t block)
{
    const reduction *r = context;
    const int64_t first = block * BLOCK, count = r->n - first;
    for (int64_t j = first; j < nde_lesser(first + BLOCK, r->n - 1); j++) {
        const double *v = r->a + j * r->stride + first, tau = line(r, TAUS)[j];
        double *y = r->second + j * r->stride + first;
        for (int64_t i = 0; i < count; i++)
            y[i] = -tau * v[i];
        for (int64_t p = first; p < j; p++)
            r->loops->add_multiple(y, -tau * r->loops->dot(r->a + p * r->stride + first, v, count),
                                   r->second + p * r->stride + first, count);
    }
}

static void reflect_back(void *context, int64_t part)
{
    const reduction *r = context;
    const int64_t n = r->n, col = part * r->chunk, cols = nde_lesser(r->chunk, n - col);
    const nde_panel products = panel_at(r, r->lines, CHANGES, col);
    for (int64_t first = (n - 2) / BLOCK * BLOCK; first >= 0; first -= BLOCK) {
        const int64_t count = nde_lesser(BLOCK, n - 1 - first);
        const nde_panel x = {(char *)((double *)r->solver->results[1] + first * n + col), n, 1};
        for (int64_t i = 0; i < count; i++)
            memset(line(r, CHANGES + i) + col, 0, (size_t)cols * sizeof(double));
        nde_add_product(r->solver, products, panel_at(r, r->a, first, first), x, count, cols, n - first);
        nde_add_product(r->solver, x, (nde_panel){panel_at(r, r->second, first, first).data, 1, r->stride}, products,
                        n - first, cols, count);
    }
}

static int run(const nde_solver *s)
{
    reduction r = {.solver = s,
                   .loops = NDE_LOOPS(s->cpu->loops, nde_symmetric_loops),
                   .n = s->n,
                   .stride = s->stride,
                   .a = (double *)s->parts[NDE_MATRIX],
                   .lines = (double *)s->parts[NDE_THIRD],
                   .diagonal = (double *)s->results[0],
                   .second = (double *)s->parts[NDE_SECOND]};
    const int exponent = load(&r);
    reduce(&r);
    if (!nde_with_lapack(s->threads, solve_tridiagonal, &r, s->error))
        return NDE_STOPPED;
    for (int64_t i = 0; i < r.n; i++)
        r.diagonal[i] = ldexp(r.diagonal[i], exponent);
    if (r.info != 0 || s->task->kind != NDE_EIGH)
        return r.info == 0 ? NDE_SOLVED : NDE_NOT_CONVERGED;
    nde_store_columns(s, 1, (char *)r.second, r.n, r.n, r.n);
    nde_for_parts(s, nde_pieces(r.n - 1, BLOCK), join_block, &r);
    r.chunk = nde_columns_a_part(s, r.n);
    nde_for_parts(s, nde_pieces(r.n, r.chunk), reflect_back, &r);
    return NDE_SOLVED;
}

static void measure(nde_solver *s)
{
    const int64_t n = s->n;
    const bool has_vectors = s->task->kind == NDE_EIGH;
    s->stride = nde_stride_for(s, n);
    s->lengths[NDE_MATRIX] = n * s->stride;
    s->lengths[NDE_SECOND] = n * nde_larger(has_vectors ? s->stride : 0, BLOCK);
    s->lengths[NDE_THIRD] = N_LINES * s->stride;
    s->lengths[NDE_WORK] = has_vectors ? 1 + 4 * n + n * n : 1;
    s->lengths[NDE_INTEGERS] = 3 + 5 * n;
}

const nde_method nde_by_reflections = {measure, run, .is_our_own = true};
