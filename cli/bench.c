/* nde bench: the latency here, and the tables in profile.c. */
#include "cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

enum { FEWEST_RUNS = 3, MOST_RUNS = 100000, MOST_PROFILES = 10 };
static const double timed_seconds = 1;

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

/* Until every output is ready. */
static double time_run(nde_scope *s, nde_model *model, const feed *f, nde_array **outputs)
{
    int32_t count = nde_model_output_count(model);
    double start = now();
    nde_model_run(s, model, f->names, f->values, f->count, outputs, count);
    for (int32_t i = 0; i < count; i++)
        nde_start(s, outputs[i]);
    for (int32_t i = 0; i < count; i++)
        nde_wait(s, outputs[i]);
    double seconds = now() - start;
    for (int32_t i = 0; i < count; i++)
        nde_drop(s, outputs[i]);
    return seconds;
}

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Returns how many runs it made. */
static int64_t time_warm_runs(const invocation *call, nde_model *model, const feed *f, nde_array **outputs,
                              double *times)
{
    int64_t count = 0;
    double end = now() + timed_seconds;
    while (nde_scope_status(call->scope) == NDE_OK &&
           (call->n_runs ? count < call->n_runs : count < FEWEST_RUNS || (count < MOST_RUNS && now() < end)))
        times[count++] = time_run(call->scope, model, f, outputs);
    qsort(times, (size_t)count, sizeof *times, ascending);
    return count;
}

static bool measure(const invocation *call, nde_model *model, const feed *f, nde_array **outputs, double *times)
{
    nde_scope *s = call->scope;
    for (int32_t i = 0; i < f->count; i++) {
        nde_wait(s, f->values[i]);
        printf("%-11s", "input");
        print_heading(f->names[i], f->values[i]);
    }
    fflush(stdout); /* if the model refuses them, they are seen above its error */
    double first = time_run(s, model, f, outputs);
    int64_t count = time_warm_runs(call, model, f, outputs, times);
    if (nde_scope_status(s) != NDE_OK)
        return false;
    printf("first run  %s\n", spell_seconds(first).text);
    printf("latency    %s, the median of %" PRId64 " run%s from %s to %s\n",
           spell_seconds((times[(count - 1) / 2] + times[count / 2]) / 2).text, count, count == 1 ? "" : "s",
           spell_seconds(times[0]).text, spell_seconds(times[count - 1]).text);
    return print_profile(call, model, f, count < MOST_PROFILES ? (int)count : MOST_PROFILES);
}

int bench_model(const invocation *call)
{
    double start = now();
    nde_model *model = load_model(call);
    if (!model)
        return EXIT_FAILURE;
    double loading = now() - start;

    feed f;
    bool ok = read_feed(call, model, true, &f);
    nde_array **outputs = (nde_array **)calloc((size_t)nde_model_output_count(model) + 1, sizeof(nde_array *));
    double *times = calloc(call->n_runs ? (size_t)call->n_runs : MOST_RUNS, sizeof *times);
    if (!outputs || !times)
        complain("out of memory");
    ok = ok && outputs && times;
    if (ok)
        printf("loading    %s\n", spell_seconds(loading).text);
    ok = ok && measure(call, model, &f, outputs, times);
    free(times);
    free((void *)outputs);
    free_feed(&f);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
