#include "cross_check.h"
#include "support.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool same_dtype_and_shape(const nde_array *a, const nde_array *b)
{
    if (nde_dtype_of(a) != nde_dtype_of(b) || nde_ndim(a) != nde_ndim(b))
        return false;
    for (int32_t axis = 0; axis < nde_ndim(a); axis++)
        if (nde_shape(a)[axis] != nde_shape(b)[axis])
            return false;
    return true;
}

/* The cast happens on the CPU, and the rows' integers are far below 2^53. */
static double *read_as_doubles(const bench_trial *trial)
{
    nde_scope *s = trial->scope;
    int64_t size = nde_size(trial->result);
    double *values = allocate((size_t)size * sizeof *values);
    NDE_READ(s, nde_astype(s, nde_to_device(s, trial->result, NDE_CPU, 0), NDE_FLOAT64), values, size);
    nde_scope_reset(s);
    require_ok(s, trial->row.name);
    return values;
}

static bool values_agree(const bench_row *row, const double *actual, const double *expected, int64_t size)
{
    double squares = 0;
    for (int64_t i = 0; i < size; i++)
        squares += expected[i] * expected[i];
    double typical = sqrt(squares / (double)size);
    for (int64_t i = 0; i < size; i++) {
        if (!(fabs(actual[i] - expected[i]) <= row->tolerance * (fabs(expected[i]) + typical))) {
            fprintf(stderr, "bench: %s: element %" PRId64 " is %.17g, not %.17g\n", row->name, i, actual[i],
                    expected[i]);
            return false;
        }
    }
    return true;
}

static bool results_agree(const bench_trial *trial, const bench_trial *reference)
{
    if (!same_dtype_and_shape(trial->result, reference->result)) {
        fprintf(stderr, "bench: %s: the result's dtype or shape differs from the reference's\n", trial->row.name);
        return false;
    }
    double *actual = read_as_doubles(trial), *expected = read_as_doubles(reference);
    bool agree = values_agree(&trial->row, actual, expected, nde_size(trial->result));
    free(actual);
    free(expected);
    return agree;
}

bool cross_check(const bench_trial *trial)
{
    nde_engine *engine = NULL;
    if (trial->device == NDE_CPU) {
        nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
        config.synchronous = true;
        char message[256];
        if (nde_engine_create(&config, &engine, message, sizeof message) != NDE_OK)
            fail("%s", message);
    }
    bench_trial reference = trial_open(&trial->row, engine, NDE_CPU);
    bool agree = results_agree(trial, &reference);
    trial_close(&reference);
    nde_engine_release(engine);
    return agree;
}
