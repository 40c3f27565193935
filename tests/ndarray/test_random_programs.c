/* Scheduling and fusion change nothing: seeded programs give the bits and statuses of synchronous mode, and can do so
 * in the memory that it needed. */
#include "support/engines.h"
#include "support/harness.h"
#include "support/random_program.h"

#include <stdlib.h>

/* Programs of one scale, and a grain that is tiny for them. */
typedef struct family {
    int64_t max_size, tiny_grain;
    int programs, steps;
} family;

static const family cpu_families[] = {
    {.max_size = 60, .tiny_grain = 1, .programs = 30, .steps = 250},
    {.max_size = 2000, .tiny_grain = 7, .programs = 10, .steps = 200},
    {.max_size = 4 * DEFAULT_GRAIN, .tiny_grain = 100, .programs = 4, .steps = 150},
    {.max_size = 40 * DEFAULT_GRAIN, .tiny_grain = 1000, .programs = 1, .steps = 100},
};

/* Each distinct chain compiles a kernel there. */
static const family gpu_family = {.max_size = 4 * DEFAULT_GRAIN, .tiny_grain = 16, .programs = 2, .steps = 60};
static const family emulated_gpu_family = {.max_size = 600, .tiny_grain = 16, .programs = 2, .steps = 100};

typedef enum { UNLIMITED, AT_THE_PEAK, ABOVE_THE_PEAK } memory_limit;

/* Memory is tight throughout at the synchronous run's peak, and some way above it, comes and goes. */
static const struct schedule {
    int32_t threads;
    bool tiny_grain;
    int64_t max_queued_tasks;
    memory_limit limit;
} schedules[] = {
    {2, true, 0, UNLIMITED},  {8, false, 0, UNLIMITED},   {3, true, 0, AT_THE_PEAK},
    {1, false, 0, UNLIMITED}, {2, false, 3, UNLIMITED},   {1, true, 3, UNLIMITED},
    {8, true, 0, UNLIMITED},  {8, false, 0, AT_THE_PEAK}, {1, true, 0, ABOVE_THE_PEAK},
};

enum { FEW_SCHEDULES = 3 };

typedef struct meter {
    int64_t held, peak;
} meter;

static void *allocate(void *context, size_t bytes, size_t alignment)
{
    meter *m = context;
    void *block = NULL;
    m->held += (int64_t)bytes;
    m->peak = m->held > m->peak ? m->held : m->peak;
    return posix_memalign(&block, alignment, bytes) == 0 ? block : NULL;
}

static void deallocate(void *context, void *block, size_t bytes)
{
    ((meter *)context)->held -= (int64_t)bytes;
    free(block);
}

typedef struct tally {
    int calls, good_calls, reads, varied_reads, failed_reads, reads_above_grain, reads_below_grain;
} tally;

static void add_to_tally(tally *t, const program_trace *trace)
{
    for (int i = 0; i < trace->count; i++) {
        const program_event *event = &trace->events[i];
        bool good = event->status == NDE_OK;
        if (!event->is_read) {
            t->calls++;
            t->good_calls += good;
            continue;
        }
        t->reads++;
        t->failed_reads += !good;
        t->varied_reads += event->varied;
        t->reads_above_grain += event->varied && event->size >= DEFAULT_GRAIN;
        t->reads_below_grain += event->varied && event->size < DEFAULT_GRAIN;
    }
}

/* Programs that only failed, or only gave zeros, would agree in every mode and prove nothing. */
static void expect_healthy(const tally *t, const family *f)
{
    ck_assert_int_ge(100 * t->good_calls, 85 * t->calls);
    ck_assert_int_ge(100 * t->varied_reads, 45 * t->reads);
    ck_assert_int_gt(t->reads_below_grain, 0);
    if (f->max_size > DEFAULT_GRAIN)
        ck_assert_int_ge(100 * t->reads_above_grain, 15 * t->reads);
    if (f->programs * f->steps >= 1000)
        ck_assert_int_gt(t->failed_reads, 0);
}

/* Gives the peak of the live bytes. */
static int64_t run(const nde_engine_config *config, const family *f, uint64_t seed, program_trace *trace)
{
    nde_scope *s = open_scope_with(config);
    run_random_program(s, seed, f->steps, f->max_size, trace);
    nde_memory_stats stats = {.size = sizeof stats};
    nde_get_memory_stats(s, &stats);
    close_scope(s);
    return stats.peak_live_bytes;
}

/* Gives a limit that the run keeps to: on the CPU, all that it asked for at once. */
static int64_t run_synchronously(const family *f, const char *isa, uint64_t seed, program_trace *trace)
{
    static meter m;
    m.peak = 0;
    const int64_t live = run(&(nde_engine_config){.size = sizeof(nde_engine_config),
                                                  .synchronous = true,
                                                  .isa = isa,
                                                  .max_cached_bytes = -1,
                                                  .allocate = allocate,
                                                  .deallocate = deallocate,
                                                  .allocator_context = &m},
                             f, seed, trace);
    return test_device() == NDE_CPU ? m.peak : m.peak + live + live / 8 + 64 * f->steps;
}

/* The first event that differs, or -1. */
static int first_difference(const program_trace *a, const program_trace *b)
{
    for (int i = 0; i < a->count; i++)
        if (i == b->count || a->events[i].status != b->events[i].status || a->events[i].digest != b->events[i].digest)
            return i;
    return -1;
}

static void compare_schedules(const family *f, const char *isa, int n_schedules)
{
    static program_trace want, got;
    tally t = {0};
    for (int program = 0; program < f->programs; program++) {
        uint64_t seed = (uint64_t)f->max_size * 1000 + (uint64_t)program;
        const int64_t peak = run_synchronously(f, isa, seed, &want);
        add_to_tally(&t, &want);

        for (int i = 0; i < n_schedules; i++) {
            nde_engine_config config = config_with_threads(schedules[i].threads);
            config.isa = isa;
            config.grain = schedules[i].tiny_grain ? f->tiny_grain : 0;
            config.max_queued_tasks = schedules[i].max_queued_tasks;
            config.max_memory_bytes = (const int64_t[]){0, peak, 2 * peak + (2 << 20)}[schedules[i].limit];
            run(&config, f, seed, &got);

            int at = first_difference(&want, &got);
            if (at >= 0)
                ck_abort_msg("seed %llu, schedule %d: event %d (%s) has status %d, not %d, and %s bits",
                             (unsigned long long)seed, i, at, want.events[at].name, got.events[at].status,
                             want.events[at].status,
                             got.events[at].digest == want.events[at].digest ? "the same" : "other");
        }
    }
    expect_healthy(&t, f);
}

START_TEST(random_programs_agree_on_each_instruction_set)
{
    family f = cpu_families[_i % COUNT(cpu_families)];
    if (SANITIZED)
        f.programs = (f.programs + 3) / 4;

    compare_schedules(&f, _i < COUNT(cpu_families) ? "baseline" : "avx2", SANITIZED ? FEW_SCHEDULES : COUNT(schedules));
}
END_TEST

START_TEST(random_programs_agree_on_the_gpu)
{
    compare_schedules(getenv("NDE_TEST_STAND_IN") ? &emulated_gpu_family : &gpu_family, NULL, FEW_SCHEDULES);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    unsetenv("NDE_ISA");
    int n_isas = processor_has_avx2() && !THREAD_SANITIZED ? 2 : 1; /* they share out work alike */
    if (test_device() == NDE_CPU)
        tcase_add_loop_test(tc, random_programs_agree_on_each_instruction_set, 0, n_isas * COUNT(cpu_families));
    else
        tcase_add_test(tc, random_programs_agree_on_the_gpu);
}
