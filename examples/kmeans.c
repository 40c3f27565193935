/* k-means on the rows of a table. The array operators are in parts/lloyd.c. */
#include "parts/command.h"
#include "parts/lloyd.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { MAX_ROUNDS = 300 };

static const char usage[] = "kmeans FILE.npy K";
static const char help[] = "Groups the rows of a 2-D table into K clusters, starting from its first K rows,\n"
                           "until no row changes cluster (300 rounds at most). The last line is the inertia:\n"
                           "the sum of the squared distances from each row to its centre.\n";

typedef struct options {
    const char *path;
    int64_t k;
} options;

static double peak_mebibytes(nde_scope *s)
{
    nde_memory_stats stats = {.size = sizeof stats};
    nde_get_memory_stats(s, &stats);
    return (double)stats.peak_live_bytes / (1 << 20);
}

/* `scratch` is reset every round, which keeps memory flat. */
static bool run_rounds(nde_scope *scratch, const clustering *c)
{
    int64_t n_changes = assign_points(scratch, c);
    int round = 0;
    while (n_changes > 0 && round < MAX_ROUNDS) {
        nde_scope_reset(scratch);
        move_centres(scratch, c);
        n_changes = assign_points(scratch, c);
        if (!succeeded(scratch))
            return false;
        printf("round %3d: %7" PRId64 " changed cluster\n", ++round, n_changes);
    }
    double inertia = measure_inertia(scratch, c);
    if (!succeeded(scratch))
        return false;
    printf("%s in round %d; arrays took at most %.2f MiB\n", n_changes == 0 ? "converged" : "stopped unconverged",
           round, peak_mebibytes(scratch));
    printf("inertia %.8g\n", inertia);
    return true;
}

static bool check_table(nde_scope *s, nde_array *table, const options *o)
{
    if (nde_ndim(table) != 2)
        return complain("%s: the table must be 2-D, not %d-D", o->path, (int)nde_ndim(table));
    int64_t rows = nde_shape(table)[0];
    if (rows == 0)
        return complain("%s: the table has no rows", o->path);
    if (o->k > rows)
        return complain("%s: K must be from 1 to the number of rows, %" PRId64, o->path, rows);

    bool finite = false;
    NDE_READ(s, nde_all(s, nde_isfinite(s, table), NDE_ALL_AXES, false), &finite, 1);
    return succeeded(s) && (finite || complain("%s: the table holds NaN or infinite values", o->path));
}

/* No product or squared distance is more than four times the sum of all the squares. */
static bool check_magnitude(nde_scope *s, nde_array *points)
{
    double squares = 0;
    NDE_READ(s, nde_sum(s, nde_square(s, points), NDE_ALL_AXES, false), &squares, 1);
    return succeeded(s) &&
           (isfinite(4 * squares) || complain("the values are too large: their squared distances overflow float64"));
}

static bool cluster_file(nde_scope *s, nde_scope *scratch, const void *settings)
{
    const options *o = settings;
    nde_array *table = nde_load_npy(scratch, o->path);
    if (!succeeded(scratch) || !check_table(scratch, table, o))
        return false;
    clustering c = start_clustering(s, table, o->k);
    if (!check_magnitude(s, c.points))
        return false;

    printf("%s: %" PRId64 " x %" PRId64 " %s, K = %" PRId64 "\n", o->path, nde_shape(table)[0], nde_shape(table)[1],
           nde_dtype_name(nde_dtype_of(table)), o->k);
    nde_scope_reset(scratch);
    return run_rounds(scratch, &c);
}

int main(int argc, char **argv)
{
    options o = {0};
    const argument arguments[] = {{"FILE.npy", .text = &o.path}, {"K", .count = &o.k}, {0}};
    return run_command(&(command){usage, help, arguments, &o, cluster_file}, argc, argv);
}
