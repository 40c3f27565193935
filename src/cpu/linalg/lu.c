/* Solves, inverses and determinants of real matrices: elimination in blocks over our own matrix product, which is
 * faster than OpenBLAS's. The right-hand sides are further columns of the matrix. Signs are kept so that products are
 * added. */
#include "cpu/linalg/lu_loops.h"
#include "cpu/linalg/product.h"

/* In columns: of a panel, which one thread factors while the others update the rest, and of what needs no product. */
enum { WIDEST_PANEL = NDE_BLOCK_DEPTH, NARROW = 8 };

typedef struct elimination {
    const nde_solver *solver;
    const struct nde_typed_lu_loops *loops;
    int64_t n, width; /* with the right-hand sides */
    int64_t panel, chunk;
    int64_t first, end; /* the columns of the panel that was factored last */
} elimination;

static char *at(const elimination *e, int64_t row, int64_t col)
{
    return e->solver->parts[NDE_MATRIX] + (row * e->solver->stride + col) * e->solver->size;
}

typedef struct span {
    int64_t first, end;
} span;

/* m[rows, cols] += m[rows, inner] @ m[inner, cols] */
static void add_product(const elimination *e, span rows, span inner, span cols)
{
    const int64_t stride = e->solver->stride;
    nde_add_product(e->solver, (nde_panel){at(e, rows.first, cols.first), stride, 1},
                    (nde_panel){at(e, rows.first, inner.first), stride, 1},
                    (nde_panel){at(e, inner.first, cols.first), stride, 1}, rows.end - rows.first,
                    cols.end - cols.first, inner.end - inner.first);
}

/* Where a span is cut in two, or its end if it is narrow. In a small matrix, equal rows then cancel exactly. */
static int64_t middle_of(const elimination *e, span x)
{
    const int64_t length = x.end - x.first;
    return length <= NARROW || e->n <= (int64_t)2 * NARROW ? x.end : x.first + nde_round_up(length / 2, NARROW);
}

static void substitute(const elimination *e, span rows, span cols, bool backward)
{
    const int64_t middle = middle_of(e, rows);
    if (middle == rows.end) {
        (backward ? e->loops->backward : e->loops->forward)(at(e, rows.first, rows.first),
                                                            at(e, rows.first, cols.first), e->solver->stride,
                                                            rows.end - rows.first, cols.end - cols.first);
        return;
    }
    const span halves[2] = {{rows.first, middle}, {middle, rows.end}};
    substitute(e, halves[backward], cols, backward);
    add_product(e, halves[!backward], halves[backward], cols);
    substitute(e, halves[!backward], cols, backward);
}

static void exchange_rows(const elimination *e, int64_t row, span cols)
{
    const int64_t other = ((const int *)e->solver->parts[NDE_INTEGERS])[row] - 1;
    if (other != row)
        e->loops->swap(at(e, row, cols.first), at(e, other, cols.first), cols.end - cols.first);
}

/* Takes what is known of some columns out of others, whose rows have been exchanged. */
static void update(const elimination *e, span known, span cols)
{
    substitute(e, known, cols, false);
    add_product(e, (span){known.end, e->n}, known, cols);
}

static void factor(const elimination *e, span panel, span cols)
{
    const int64_t middle = middle_of(e, cols), stride = e->solver->stride;
    if (middle < cols.end) {
        factor(e, panel, (span){cols.first, middle});
        update(e, (span){cols.first, middle}, (span){middle, cols.end});
        factor(e, panel, (span){middle, cols.end});
        return;
    }
    int64_t pivot = e->loops->find_pivot(at(e, cols.first, cols.first), stride, e->n - cols.first);
    for (int64_t c = cols.first; c < cols.end; c++) {
        ((int *)e->solver->parts[NDE_INTEGERS])[c] = (int)(c + pivot + 1);
        exchange_rows(e, c, panel);
        pivot = e->loops->eliminate(at(e, c, c), stride, e->n - c, cols.end - c);
    }
}

static span next_panel(const elimination *e)
{
    return (span){e->end, nde_lesser(e->end + e->panel, e->n)};
}

/* Before the last panel, the first part is the next panel. After it, the parts are finished as solutions. */
static void run_part(void *context, int64_t part)
{
    const elimination *e = context;
    const span known = {e->first, e->end}, next = next_panel(e);
    const bool is_last = e->end == e->n;
    const int64_t first = next.end + (part - !is_last) * e->chunk;
    const span cols = part == 0 && !is_last ? next : (span){first, nde_lesser(first + e->chunk, e->width)};
    for (int64_t row = known.first; row < known.end; row++)
        exchange_rows(e, row, cols);
    update(e, known, cols);
    if (is_last)
        substitute(e, (span){0, e->n}, cols, true);
    else if (part == 0)
        factor(e, next, next);
}

static int64_t right_columns(const nde_solver *s)
{
    return s->task->kind == NDE_INVERSE ? s->n : s->cols;
}

static void load_rows(void *context, int64_t first, int64_t end)
{
    const elimination *e = context;
    const nde_solver *s = e->solver;
    const size_t bytes = (size_t)(e->n * s->size), right_bytes = (size_t)(right_columns(s) * s->size);
    for (int64_t row = first; row < end; row++) {
        memcpy(at(e, row, 0), s->a + (size_t)row * bytes, bytes);
        if (s->b) {
            memcpy(at(e, row, e->n), s->b + (size_t)row * right_bytes, right_bytes);
        } else if (right_bytes) {
            memset(at(e, row, e->n), 0, right_bytes);
            nde_set_real(s, at(e, row, e->n), row, 1);
        }
    }
}

static void store_rows(void *context, int64_t first, int64_t end)
{
    const elimination *e = context;
    const int64_t cols = e->width - e->n;
    for (int64_t row = first; row < end; row++)
        e->loops->negate(e->solver->results[0] + row * cols * e->solver->size, at(e, row, e->n), cols);
}

static void for_all_rows(elimination *e, void (*body)(void *context, int64_t first, int64_t end))
{
    if (e->solver->threads > 1)
        nde_cpu_share(e->solver->cpu, e->n, e->width, body, e);
    else
        body(e, 0, e->n);
}

static void eliminate(elimination *e)
{
    const nde_solver *s = e->solver;
    for (bool is_last = false; !is_last; e->first = e->end, e->end = next_panel(e).end) {
        const int64_t rest = e->end == 0 ? 0 : e->width - next_panel(e).end;
        is_last = e->end == e->n;
        e->chunk = nde_columns_a_part(s, rest);
        nde_for_parts(s, !is_last + nde_pieces(rest, e->chunk), run_part, e);
    }
}

static int run(const nde_solver *s)
{
    enum { FEWEST_PANELS = 8, LEAST_PANEL = 32 };
    elimination e = {s, &NDE_LOOPS(s->cpu->loops, nde_lu_loops)->of[s->is_double], s->n, s->n + right_columns(s),
                     .panel = nde_clamp(nde_round_up(s->n / FEWEST_PANELS, LEAST_PANEL), LEAST_PANEL, WIDEST_PANEL)};
    for_all_rows(&e, load_rows);
    eliminate(&e);
    if (e.width == e.n) {
        nde_store_determinant(s);
        return NDE_SOLVED;
    }
    for_all_rows(&e, store_rows);
    for (int64_t i = 0; i < e.n; i++)
        if (nde_real_at(s, at(&e, i, i), 0) == 0)
            return NDE_SINGULAR;
    return NDE_SOLVED;
}

static void measure(nde_solver *s)
{
    s->stride = nde_stride_for(s, s->n + right_columns(s));
    s->lengths[NDE_MATRIX] = s->n * s->stride;
    s->lengths[NDE_INTEGERS] = s->n;
}

const nde_method nde_by_elimination = {measure, run, .is_our_own = true};
