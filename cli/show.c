#include "cli.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

bool print_array(nde_scope *s, const char *label, nde_array *a)
{
    int64_t length = nde_format(s, a, NULL, 0);
    char *text = length >= 0 ? malloc((size_t)length + 1) : NULL;
    bool ok = text && nde_format(s, a, text, length + 1) >= 0;
    if (ok)
        printf("%s%s\n", label, text);
    else if (length >= 0 && !text)
        complain("out of memory");
    free(text);
    return ok;
}

static bool print_moments(nde_scope *s, nde_array *a)
{
    /* In float64, or a half's variance could overflow. Each cast fuses with its reduction. */
    double mean = 0, variance = 0;
    nde_read(s, nde_mean(s, nde_astype(s, a, NDE_FLOAT64), NDE_ALL_AXES, false), &mean, 1, NDE_FLOAT64);
    nde_read(s, nde_var(s, nde_astype(s, a, NDE_FLOAT64), NDE_ALL_AXES, false, 0), &variance, 1, NDE_FLOAT64);
    if (nde_scope_status(s) == NDE_OK) /* fabs keeps a NaN from printing as "-nan" */
        printf("mean  %.8g\nstd   %.8g\n", isnan(mean) ? fabs(mean) : mean, fabs(sqrt(variance)));
    return nde_scope_status(s) == NDE_OK;
}

static bool print_nan_count(nde_scope *s, nde_array *a)
{
    int64_t count = 0;
    nde_read(s, nde_sum(s, nde_not_equal(s, a, a), NDE_ALL_AXES, false), &count, 1, NDE_INT64);
    if (count > 0)
        printf("NaNs  %" PRId64 "\n", count);
    return nde_scope_status(s) == NDE_OK;
}

/* Whether listing a start for each row is in proportion to the entries. */
static bool has_few_rows(nde_scope *s, nde_array *a)
{
    enum { ROWS_THAT_COST_LITTLE = 1 << 20 };
    return nde_ndim(a) == 2 && nde_shape(a)[0] - ROWS_THAT_COST_LITTLE <= nde_size(nde_sparse_values(s, a));
}

/* Returns the stored values, or NULL. */
static nde_array *print_structure(nde_scope *s, nde_array *a)
{
    nde_array *starts, *indices, *values;
    bool ok;
    if (nde_layout_of(a) == NDE_ROW_SPARSE) {
        nde_to_rows(s, a, &indices, &values);
        ok = print_array(s, "rows:\n", indices);
    } else if (has_few_rows(s, a)) {
        nde_to_csr(s, a, &starts, &indices, &values);
        ok = print_array(s, "row starts:\n", starts) && print_array(s, "columns:\n", indices);
    } else {
        nde_to_csr(s, nde_sparse_reshape(s, a, NDE_SHAPE(1, nde_size(a))), &starts, &indices, &values);
        ok = print_array(s, "row-major positions:\n", indices);
    }
    return ok && puts("stored values:") >= 0 ? values : NULL;
}

void print_heading(const char *name, const nde_array *a)
{
    print_escaped(stdout, name, SIZE_MAX);
    printf("  %s  %s%s\n", nde_dtype_name(nde_dtype_of(a)), spell_shape(nde_shape(a), nde_ndim(a)).text,
           spell_layout(nde_layout_of(a)));
}

static bool describe(nde_scope *s, const char *name, nde_array *a)
{
    print_heading(name, a);
    a = nde_is_sparse(a) ? print_structure(s, a) : a;
    if (!a || !print_array(s, "", a))
        return false;
    printf("count %" PRId64 "\n", nde_size(a));
    return nde_size(a) == 0 || (print_array(s, "min   ", nde_min(s, a, NDE_ALL_AXES, false)) &&
                                print_array(s, "max   ", nde_max(s, a, NDE_ALL_AXES, false)) && print_moments(s, a) &&
                                print_nan_count(s, a));
}

int show_array(const invocation *call)
{
    nde_scope *s = call->scope;
    meter reading;
    nde_load_options options = {sizeof options, .map = true, .convert_dtypes = call->convert_dtypes,
                                .progress = advance_meter, .progress_context = &reading};
    nde_file *file = nde_file_open(s, call->operands[0], &options);
    if (!file)
        return EXIT_FAILURE;
    const bool is_scipy = call->n_operands == 1 && nde_file_is_scipy(file);
    bool ok = call->n_operands == 2 || nde_file_count(file) == 1 || is_scipy;
    if (ok) {
        const char *name = call->n_operands == 2 ? call->operands[1] : is_scipy ? "0" : nde_file_name(file, 0);
        int64_t bytes = is_scipy ? 0 : stored_bytes(file, nde_file_find(file, name));
        for (int64_t i = 0; is_scipy && i < nde_file_count(file); i++)
            bytes += stored_bytes(file, i);
        reading = start_meter("reading", bytes, call->quiet);
        nde_array *a = is_scipy ? nde_file_load_scipy(s, file) : nde_file_load(s, file, name);
        end_meter(&reading);
        ok = a && describe(s, name, a);
    } else {
        complain("%s has %" PRId64 " arrays: name one (nde list shows them)", call->operands[0], nde_file_count(file));
    }
    nde_file_close(file);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
