#include "lloyd.h"

enum { SAMPLED_ROWS = 64, BLOCK_ELEMENTS = 1 << 18 };

/* A value from the middle of each column. Unlike a mean, no outlier moves it, and whole numbers stay whole. */
static nde_array *typical_row(nde_scope *s, nde_array *table)
{
    nde_array *sample = nde_slice(s, table, 0, 0, NDE_NONE, nde_shape(table)[0] / SAMPLED_ROWS + 1);
    nde_array *sorted = nde_sort(s, nde_astype(s, sample, NDE_FLOAT64), 0, false);
    return sorted ? nde_getitem(s, sorted, (nde_index[]){NDE_AT(nde_shape(sorted)[0] / 2)}, 1) : NULL;
}

clustering start_clustering(nde_scope *s, nde_array *table, int64_t k)
{
    /* Far from the origin, the products in assign_points would round the distances away. */
    clustering c = {.points = nde_subtract(s, table, typical_row(s, table))};
    c.centres = nde_copy(s, nde_slice(s, c.points, 0, 0, k, 1));
    c.labels = nde_full(s, nde_int(s, -1), NDE_INT64, NDE_SHAPE(nde_shape(table)[0]));
    return c;
}

int64_t assign_points(nde_scope *s, const clustering *c)
{
    /* |x - c|^2 / 2 = |x|^2 / 2 - x.c + |c|^2 / 2, whose first term is the same for every centre. */
    nde_array *products = nde_matmul(s, c->points, nde_matrix_transpose(s, c->centres));
    nde_array *halves = nde_multiply(s, nde_vecdot(s, c->centres, c->centres, 1), nde_float(s, 0.5));
    nde_array *nearest = nde_argmin(s, nde_subtract(s, halves, products), NDE_AXES(1), false);
    nde_array *changes = nde_count_nonzero(s, nde_not_equal(s, nearest, c->labels), NDE_ALL_AXES, false);
    nde_assign(s, c->labels, nearest);

    int64_t n_changes = 0;
    NDE_READ(s, changes, &n_changes, 1);
    return n_changes;
}

void move_centres(nde_scope *s, const clustering *c)
{
    nde_array *sums = nde_zeros_like(s, c->centres, NDE_FLOAT64);
    nde_array *sizes = nde_zeros(s, NDE_FLOAT64, NDE_SHAPE(nde_shape(c->centres)[0], 1));
    nde_scatter_add(s, sums, c->labels, c->points, 0);
    nde_scatter_add(s, sizes, c->labels, nde_int(s, 1), 0);
    nde_array *means = nde_divide(s, sums, sizes);
    nde_assign(s, c->centres, nde_where(s, nde_greater(s, sizes, nde_int(s, 0)), means, c->centres));
}

/* A block at a time, since each point's centre would otherwise take as much memory as the points. */
double measure_inertia(nde_scope *scratch, const clustering *c)
{
    const int64_t rows = nde_shape(c->points)[0], block = BLOCK_ELEMENTS / (nde_shape(c->points)[1] + 1) + 1;
    double inertia = 0;
    for (int64_t first = 0; first < rows; first += block) {
        nde_array *points = nde_slice(scratch, c->points, 0, first, first + block, 1);
        nde_array *labels = nde_slice(scratch, c->labels, 0, first, first + block, 1);
        nde_array *differences = nde_subtract(scratch, points, nde_take(scratch, c->centres, labels, 0));
        double part = 0;
        NDE_READ(scratch, nde_sum(scratch, nde_square(scratch, differences), NDE_ALL_AXES, false), &part, 1);
        inertia += part;
        nde_scope_reset(scratch);
    }
    return inertia;
}
