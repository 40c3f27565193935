/* Solves, inverses and determinants of real matrices: elimination in blocks over our own matrix product, which is
 * faster than OpenBLAS's. The right-hand sides are further columns of the matrix. Signs are kept so that products are
 * added. */
#include "cpu/gemm/gemm.h"
#include "cpu/linalg/lu_loops.h"
#include "cpu/linalg/method.h"

/* In columns: of a panel, which one thread factors while the others update the rest, and of what needs no product. */
enum { WIDEST_PANEL = 128, NARROW = 8 };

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
static void add_product(const elimination *e, span rows, span inner, span cols, nde_space space)
{
    const nde_solver *s = e->solver;
    const nde_block_loop loop = nde_block_loop_of(s->cpu, s->is_double ? NDE_FLOAT64 : NDE_FLOAT32);
    for (int64_t p = inner.first; p < inner.end && rows.first < rows.end; p += WIDEST_PANEL) {
        const int64_t depth = nde_lesser(WIDEST_PANEL, inner.end - p);
        const int64_t fit = space.bytes / (depth * NDE_STRIP_BYTES) * (NDE_STRIP_BYTES / s->size);
        for (int64_t col = cols.first; col < cols.end; col += fit) {
            const nde_block block = {.c = at(e, rows.first, col),
                                     .a = at(e, rows.first, p),
                                     .b = space.data,
                                     .c_stride = s->stride * s->size,
                                     .a_row_stride = s->stride * s->size,
                                     .a_depth_stride = s->size,
                                     .b_depth_stride = NDE_STRIP_BYTES,
                                     .b_strip_stride = depth * NDE_STRIP_BYTES,
                                     .rows = rows.end - rows.first,
                                     .depth = depth,
                                     .cols = nde_lesser(fit, cols.end - col),
                                     .adds = true,
                                     .fetches_rows = depth >= WIDEST_PANEL / 2};
            nde_pack_matrix(s->cpu, space.data, (nde_panel){at(e, p, col), s->stride, 1}, depth, block.cols, s->size);
            loop(&block);
        }
    }
}

/* Where a span is cut in two, or its end if it is narrow. In a small matrix, equal rows then cancel exactly. */
static int64_t middle_of(const elimination *e, span x)
{
    const int64_t length = x.end - x.first;
    return length <= NARROW || e->n <= (int64_t)2 * NARROW ? x.end : x.first + nde_round_up(length / 2, NARROW);
}

static void substitute(const elimination *e, span rows, span cols, bool backward, nde_space space)
{
    const int64_t middle = middle_of(e, rows);
    if (middle == rows.end) {
        (backward ? e->loops->backward : e->loops->forward)(at(e, rows.first, rows.first),
                                                            at(e, rows.first, cols.first), e->solver->stride,
                                                            rows.end - rows.first, cols.end - cols.first);
        return;
    }
    const span halves[2] = {{rows.first, middle}, {middle, rows.end}};
    substitute(e, halves[backward], cols, backward, space);
    add_product(e, halves[!backward], halves[backward], cols, space);
    substitute(e, halves[!backward], cols, backward, space);
}

static void exchange_rows(const elimination *e, int64_t row, span cols)
{
    const int64_t other = ((const int *)e->solver->parts[NDE_INTEGERS])[row] - 1;
    if (other != row)
        e->loops->swap(at(e, row, cols.first), at(e, other, cols.first), cols.end - cols.first);
}

/* Takes what is known of some columns out of others, whose rows have been exchanged. */
static void update(const elimination *e, span known, span cols, nde_space space)
{
    substitute(e, known, cols, false, space);
    add_product(e, (span){known.end, e->n}, known, cols, space);
}

static void factor(const elimination *e, span panel, span cols, nde_space space)
{
    const int64_t middle = middle_of(e, cols), stride = e->solver->stride;
    if (middle < cols.end) {
        factor(e, panel, (span){cols.first, middle}, space);
        update(e, (span){cols.first, middle}, (span){middle, cols.end}, space);
        factor(e, panel, (span){middle, cols.end}, space);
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
    _Alignas(NDE_CACHE_LINE) char one_strip[WIDEST_PANEL * NDE_STRIP_BYTES];
    nde_cpu *cpu = (nde_cpu *)e->solver->cpu;
    char *scratch = e->n > WIDEST_PANEL / 2 ? nde_cpu_take_scratch(cpu) : NULL;
    const nde_space space =
        scratch ? (nde_space){scratch, NDE_SCRATCH_BYTES} : (nde_space){one_strip, sizeof one_strip};
    const span known = {e->first, e->end}, next = next_panel(e);
    const bool is_last = e->end == e->n;
    const int64_t first = next.end + (part - !is_last) * e->chunk;
    const span cols = part == 0 && !is_last ? next : (span){first, nde_lesser(first + e->chunk, e->width)};
    for (int64_t row = known.first; row < known.end; row++)
        exchange_rows(e, row, cols);
    update(e, known, cols, space);
    if (is_last)
        substitute(e, (span){0, e->n}, cols, true, space);
    else if (part == 0)
        factor(e, next, next, space);
    nde_cpu_give_scratch(cpu, scratch);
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
    const int64_t strip = NDE_STRIP_BYTES / s->size, most = NDE_SCRATCH_BYTES / WIDEST_PANEL / s->size;
    for (bool is_last = false; !is_last; e->first = e->end, e->end = next_panel(e).end) {
        const int64_t rest = e->end == 0 ? 0 : e->width - next_panel(e).end;
        is_last = e->end == e->n;
        e->chunk = nde_clamp(nde_round_up(nde_pieces(rest, s->threads), strip), strip, most);
        const int64_t n_parts = !is_last + nde_pieces(rest, e->chunk);
        if (s->threads > 1)
            nde_cpu_each_in_order(s->cpu, n_parts, run_part, e);
        for (int64_t part = 0; s->threads <= 1 && part < n_parts; part++)
            run_part(e, part);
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
    /* An odd number of lines, so that the rows do not compete for cache sets. */
    s->stride = (nde_pieces((s->n + right_columns(s)) * s->size, NDE_CACHE_LINE) | 1) * NDE_CACHE_LINE / s->size;
    s->lengths[NDE_MATRIX] = s->n * s->stride;
    s->lengths[NDE_INTEGERS] = s->n;
}

const nde_method nde_by_elimination = {measure, run};
