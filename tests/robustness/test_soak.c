/* Eight threads share an engine, arrays and a graph, while tasks, indices and allocations fail.
 * NDE_TEST_SECONDS says for how long; without it each thread does a few rounds. */
#include "robustness/faults.h"
#include "robustness/workload.h"
#include "support/engines.h"
#include "support/gate.h"
#include "support/ramp.h"
#include "support/random_array.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { N_THREADS = 8, N_COUNTERS = 2, N_PHASES = 10, BRIEF_ROUNDS = 25, FAILURE_PERIOD = 1009, LENGTH = 3000 };

typedef struct common {
    nde_engine *engine;
    nde_array *weights;              /* 0, 1, 2, ... */
    nde_array *counters[N_COUNTERS]; /* all of a counter's elements are equal, at any time */
    nde_array *uniform;              /* so are these, unless it has failed */
    nde_graph *graph;                /* x + 2 weights */
    nde_array *mailbox;              /* a ramp from 5 that is passed between threads, and may be unfinished */
    pthread_mutex_t mailbox_lock;
    atomic_long increments[N_COUNTERS];
    double deadline;
    bool memory_fails;
} common;

typedef struct caller {
    side_thread thread;
    common *common;
    dice dice;
    trial trial;
    char folder[PATH_BYTES], complaint[400];
    long rounds, refusals;
} caller;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* is_ramp would allocate. */
static bool climbs(nde_scope *s, nde_array *x, int32_t first, int32_t step)
{
    int32_t got[LENGTH];
    bool same = NDE_READ(s, x, got, LENGTH) == NDE_OK;
    for (int32_t i = 0; same && i < LENGTH; i++)
        same = got[i] == first + i * step;
    return same;
}

static bool is_uniform(nde_scope *s, nde_array *shared)
{
    nde_array *x = nde_copy(s, shared);
    return climbs(s, nde_subtract(s, x, part(s, x, 0, 1)), 0, 0);
}

/* Clears an error that was meant. */
static bool forgive(nde_scope *s, nde_status status)
{
    const bool is_meant = nde_scope_status(s) == status;
    if (is_meant)
        nde_scope_clear_error(s);
    return is_meant;
}

/* ---- Rounds ---- */

static void read_weights(caller *c)
{
    nde_scope *s = c->trial.s;
    const int32_t term = (int32_t)roll(&c->dice, 100);
    nde_array *descending = reversed(s, plus(s, scaled(s, c->common->weights, 3), term));
    CLAIM(&c->trial, climbs(s, nde_sort(s, descending, 0, false), term, 3));
}

/* A write that ran out of memory would leave the count in doubt. */
static void count(caller *c)
{
    const int64_t which = roll(&c->dice, N_COUNTERS);
    nde_array *shared = c->common->counters[which];
    if (!c->common->memory_fails && push_increment(c->trial.s, shared) == NDE_OK)
        c->common->increments[which]++;
    CLAIM(&c->trial, is_uniform(c->trial.s, shared));
}

static nde_status give_up(nde_task *task, void *payload)
{
    (void)payload;
    return nde_task_fail(task, NDE_ERROR_TASK, "gave up");
}

static void overwrite_or_spoil(caller *c)
{
    nde_scope *s = c->trial.s;
    nde_array *shared = c->common->uniform;
    if (one_in(&c->dice, 4))
        nde_push(s, give_up, NULL, NULL, NULL, 0, &shared, 1);
    else
        nde_assign(s, shared, one_in(&c->dice, 2) ? plus(s, shared, 1) : nde_int(s, roll(&c->dice, 100)));
    CLAIM(&c->trial, is_uniform(s, shared));
    if (forgive(s, NDE_ERROR_TASK) || forgive(s, NDE_ERROR_MEMORY))
        nde_clear_failure(s, shared);
}

static void make_mistakes(caller *c)
{
    nde_scope *s = c->trial.s;
    nde_array *weights = c->common->weights;
    nde_add(s, weights, part(s, weights, 0, 2));
    CLAIM(&c->trial, nde_scope_status(s) != NDE_OK);
    forgive(s, NDE_ERROR_SHAPE);
    nde_array *beyond = nde_take(s, weights, plus(s, weights, 1), 0);
    nde_start(s, plus(s, beyond, 1)); /* a failure that no one asks about */
    CLAIM(&c->trial, nde_wait(s, beyond) != NDE_OK);
    forgive(s, NDE_ERROR_INDEX);
}

static void run_graph(caller *c)
{
    nde_scope *s = c->trial.s;
    nde_array *x = plus(s, c->common->weights, 4), *y;
    nde_graph_run_named(s, c->common->graph, (const char *[]){"x"}, &x, 1, &y, 1);
    CLAIM(&c->trial, climbs(s, y, 4, 3));
}

static void swap_mail(caller *c)
{
    nde_scope *s = c->trial.s;
    nde_array *mine = nde_retain(plus(s, c->common->weights, 5));
    pthread_mutex_lock(&c->common->mailbox_lock);
    nde_array *theirs = c->common->mailbox;
    c->common->mailbox = mine;
    pthread_mutex_unlock(&c->common->mailbox_lock);
    CLAIM(&c->trial, !theirs || climbs(s, theirs, 5, 1));
    nde_release(theirs);
}

/* libzip leaks when some of its own allocations fail. */
static void run_chapter(caller *c)
{
    const chapter *any = &chapters[roll(&c->dice, n_chapters)];
    if (!any->uses_files || !c->common->memory_fails)
        any->run(&c->trial);
}

static void work(void *argument)
{
    static void (*const rounds[])(caller *) = {read_weights, count,     overwrite_or_spoil, make_mistakes,
                                               run_graph,    swap_mail, run_chapter,        run_chapter};
    caller *c = argument;
    for (int i = 0; !c->complaint[0] && (i < BRIEF_ROUNDS || now() < c->common->deadline); i++, c->rounds++) {
        nde_scope *s = c->trial.s = nde_scope_open(c->common->engine);
        rounds[roll(&c->dice, COUNT(rounds))](c);
        const nde_status status = nde_scope_status(s);
        c->refusals += status == NDE_ERROR_MEMORY;
        if (c->trial.wrong || (status != NDE_OK && status != NDE_ERROR_MEMORY))
            snprintf(c->complaint, sizeof c->complaint, "%s", c->trial.wrong ? c->trial.wrong : nde_scope_message(s));
        nde_scope_close(s);
    }
}

/* ---- Phases, between which everything is at rest ---- */

static long resident_kib(void)
{
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    ck_assert(file && fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

static void run_phase(nde_scope *s, common *shared, caller *callers, double seconds)
{
    shared->deadline = now() + seconds;
    for (int i = 0; i < N_THREADS; i++)
        side_thread_start(&callers[i].thread, work, &callers[i]);
    if (shared->memory_fails)
        fail_periodically(FAULT_ALLOCATION, FAILURE_PERIOD);
    for (int i = 0; i < N_THREADS; i++)
        pthread_join(callers[i].thread.handle, NULL);
    stop_failing();
    for (int i = 0; i < N_THREADS; i++)
        ck_assert_msg(!callers[i].complaint[0], "thread %d: %s", i, callers[i].complaint);
    nde_release(shared->mailbox);
    shared->mailbox = NULL;
    nde_clear_failure(s, shared->uniform);
    nde_wait_all(s);
    for (int i = 0; i < N_COUNTERS; i++)
        expect_ramp(s, shared->counters[i], (int32_t)shared->increments[i], 0);
}

static long total_refusals(const caller *callers)
{
    long total = 0;
    for (int i = 0; i < N_THREADS; i++)
        total += callers[i].refusals;
    return total;
}

START_TEST(threads_get_right_answers_in_flat_memory)
{
    enum { SETTLED_PHASE = 3, MOST_GROWTH_KIB = 4096 };
    const char *setting = getenv("NDE_TEST_SECONDS");
    const double seconds = setting ? strtod(setting, NULL) : 0;
    const nde_engine_config config = {sizeof config, .threads = 4, .grain = 256, .max_queued_tasks = 16,
                                      .max_cached_bytes = 1 << 20};
    static common shared = {.mailbox_lock = PTHREAD_MUTEX_INITIALIZER};
    static caller callers[N_THREADS];
    nde_scope *s = nde_scope_open(shared.engine = create_engine(&config));
    shared.weights = nde_as_read_only(s, ramp(s, 0, 1, LENGTH));
    shared.uniform = ramp(s, 0, 0, LENGTH);
    for (int i = 0; i < N_COUNTERS; i++)
        shared.counters[i] = ramp(s, 0, 0, LENGTH);
    nde_array *y = nde_add(s, nde_input(s, "x", NDE_INT32, NDE_SHAPE(NDE_OPEN)),
                           scaled(s, nde_parameter(s, "w", shared.weights), 2));
    shared.graph = nde_graph_create(s, &y, 1);
    for (int i = 0; i < N_THREADS; i++) {
        callers[i] = (caller){.common = &shared, .dice = {(uint64_t)i}, .trial.folder = callers[i].folder};
        make_folder(callers[i].folder);
    }

    long settled_kib = 0, rounds = 0;
    for (int phase = 0; phase < N_PHASES; phase++) {
        const long refusals = total_refusals(callers);
        shared.memory_fails = phase % 2;
        run_phase(s, &shared, callers, seconds / N_PHASES);
        ck_assert(shared.memory_fails || total_refusals(callers) == refusals);
        settled_kib = phase == SETTLED_PHASE ? resident_kib() : settled_kib;
        if (setting)
            fprintf(stderr, "phase %d: %ld KiB resident\n", phase, resident_kib());
    }
    /* A sanitizer holds freed memory back, and a short run has not settled. */
    if (setting && !SANITIZED)
        ck_assert_int_le(resident_kib(), settled_kib + MOST_GROWTH_KIB);

    for (int i = 0; i < N_THREADS; i++) {
        rounds += callers[i].rounds;
        ck_assert(remove_folder(callers[i].folder));
        while (callers[i].trial.callbacks > 0)
            usleep(100);
    }
    nde_scope_reset(s);
    for (nde_memory_stats stats = {sizeof stats, .live_bytes = 1}; stats.live_bytes != 0; usleep(100))
        ck_assert_int_eq(nde_get_memory_stats(s, &stats), NDE_OK); /* A leak shows as running out of time. */
    printf("%ld rounds, of which %ld ran out of memory\n", rounds, total_refusals(callers));
    ck_assert_int_gt(total_refusals(callers), 0);
    close_scope(s);
    nde_engine_release(shared.engine);
}
END_TEST

void add_tests(TCase *tc)
{
    enum { SPARE_SECONDS = 120 };
    const char *setting = getenv("NDE_TEST_SECONDS");
    ignore_scheduling_variables();
    tcase_set_timeout(tc, SPARE_SECONDS + (setting ? strtod(setting, NULL) : 0));
    if (test_device() == NDE_CPU)
        tcase_add_test(tc, threads_get_right_answers_in_flat_memory);
}
