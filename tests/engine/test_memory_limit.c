/* Allocator hooks and the limit on memory. */
#include "host.h"

enum { MIB = 1 << 20, A_MIB = MIB / sizeof(int32_t) };

typedef struct arena {
    int64_t most; /* 0 for no bound of its own */
    _Atomic int64_t held, peak, held_at_release;
    atomic_int n_releases, n_wrong_sizes;
} arena;

/* The size goes before the block. The contents are never zeros. */
static void *take(void *context, size_t bytes, size_t alignment)
{
    arena *a = context;
    int64_t held = atomic_fetch_add(&a->held, (int64_t)bytes) + (int64_t)bytes;
    char *start = NULL;
    if ((a->most && held > a->most) || alignment != 64 || posix_memalign((void **)&start, 64, 64 + bytes) != 0) {
        a->held -= (int64_t)bytes;
        return NULL;
    }
    for (int64_t peak = a->peak; held > peak && !atomic_compare_exchange_weak(&a->peak, &peak, held);)
        continue;
    memcpy(start, &bytes, sizeof bytes);
    return memset(start + 64, 0x5a, bytes);
}

static void give(void *context, void *block, size_t bytes)
{
    arena *a = context;
    a->n_wrong_sizes += memcmp((char *)block - 64, &bytes, sizeof bytes) != 0;
    a->held -= (int64_t)bytes;
    free((char *)block - 64);
}

static void release(void *context)
{
    arena *a = context;
    a->held_at_release = a->held;
    a->n_releases++;
}

static nde_engine_config config_on(arena *a, int mode)
{
    nde_engine_config config = config_of_mode(mode);
    config.allocate = take;
    config.deallocate = give;
    config.release_allocator = release;
    config.allocator_context = a;
    return config;
}

static void expect_all_returned(const arena *a)
{
    while (a->n_releases == 0)
        usleep(100);
    ck_assert(a->n_releases == 1 && a->held_at_release == 0 && a->n_wrong_sizes == 0);
}

/* The bound is either the engine's limit or the allocator's own. */
static nde_scope *open_bounded(arena *a, int64_t bytes, int kind)
{
    nde_engine_config config = config_on(a, kind % 2 ? 3 : 0);
    *(kind / 2 ? &a->most : &config.max_memory_bytes) = bytes;
    return open_cpu_scope(&config);
}

enum { N_KINDS = 4 };

START_TEST(elements_and_working_space_come_from_the_hooks)
{
    arena a = {0}, others = {0};
    nde_engine_config config = config_on(&a, _i ? 3 : 0), other_config = config_on(&others, 3);
    nde_scope *s = open_cpu_scope(&config), *other = open_cpu_scope(&other_config);
    nde_array *zeros = nde_create(s, NDE_SHAPE(A_MIB), NDE_CPU, 0, false, NDE_INT32);
    expect_ramp(s, zeros, 0, 0);
    nde_empty_cache(s);
    ck_assert(a.held >= MIB && a.held < MIB + 1024);

    /* The chain's values live only in working space. */
    int64_t before = a.held;
    a.peak = before;
    nde_array *most = nde_max(s, plus(s, scaled(s, plus(s, zeros, 1), 2), 3), NDE_ALL_AXES, true);
    expect_ramp(s, most, 5, 0);
    ck_assert(_i == 0 || (a.peak - before > 4096 && a.peak - before < MIB));

    nde_scope_reset(s);
    nde_wait_all(s);
    nde_empty_cache(s);
    ck_assert_int_eq(a.held, 0);
    ck_assert_int_eq(others.peak, 0);
    close_scope(s);
    close_scope(other);
    expect_all_returned(&a);
    expect_all_returned(&others);
}
END_TEST

START_TEST(the_cache_makes_way_and_what_cannot_fit_is_an_error)
{
    arena a = {0};
    nde_scope *s = open_bounded(&a, 4 * MIB, _i);
    for (int64_t eighths = 16; eighths <= 24; eighths += 4) {
        expect_ramp(s, cpu_ramp(s, 0, 1, eighths * A_MIB / 8), 0, 1);
        nde_scope_reset(s);
    }
    nde_array *x = cpu_ramp(s, 0, 1, 2 * A_MIB);

    cpu_ramp(s, 0, 1, 2 * A_MIB);
    expect_error(s, NDE_ERROR_MEMORY, _i / 2 ? "out of memory" : "max_memory_bytes is 4194304");
    nde_wait(s, plus(s, x, 1));
    expect_error(s, NDE_ERROR_MEMORY, "add: out of memory");

    expect_ramp(s, plus(s, part(s, x, 0, A_MIB), 1), 1, 1);
    ck_assert_int_le(a.peak, 4 * MIB);
    close_scope(s);
    expect_all_returned(&a);
}
END_TEST

typedef struct hungry_call {
    nde_scope *s;
    nde_array *seed, *result;
    int kind;
} hungry_call;

static void ask_for_memory(void *argument)
{
    hungry_call *call = argument;
    nde_scope *s = call->s;
    if (call->kind == 0) {
        call->result = nde_create(s, NDE_SHAPE(2 * A_MIB), NDE_CPU, 0, false, NDE_INT32);
    } else if (call->kind == 1) {
        call->result = nde_subtract(s, nde_broadcast_to(s, call->seed, NDE_SHAPE(2 * A_MIB)), call->seed);
    } else {
        call->result = nde_create(s, NDE_SHAPE(2 * A_MIB), NDE_CPU, 0, true, NDE_INT32);
        if (call->kind == 2)
            push_increment(s, part(s, call->result, 0, 0));
        else
            nde_dlpack_delete(nde_to_dlpack(s, call->result, -1, 0));
    }
    nde_wait(s, call->result);
}

START_TEST(a_call_waits_for_queued_work_to_free_memory)
{
    arena a = {0};
    nde_engine_config config = config_on(&a, 3);
    config.max_memory_bytes = 3 * MIB;
    config.max_queued_bytes = 100 * MIB;
    nde_scope *s = open_cpu_scope(&config);
    gate g = {0};
    nde_array *pinned = cpu_ramp(s, 0, 1, 2 * A_MIB);
    hold_as_reader(s, &g, pinned);
    nde_drop(s, pinned);
    hungry_call call = {s, cpu_ramp(s, 7, 1, 1), NULL, _i};
    side_thread thread;

    side_thread_start(&thread, ask_for_memory, &call);
    ck_assert_msg(side_thread_blocks(&thread), "it did not wait: %s", nde_scope_message(s));
    gate_open(&g);
    side_thread_join(&thread);

    expect_ramp(s, call.result, 0, 0);
    ck_assert_int_le(a.peak, 3 * MIB);
    close_scope(s);
    expect_all_returned(&a);
}
END_TEST

/* All the large results become ready at once, ahead of the sums that would free them. */
START_TEST(work_that_fits_one_by_one_never_fails_for_running_ahead)
{
    enum { N_RESULTS = 24, COLUMNS = 1 << 16 };
    arena a = {0};
    nde_engine_config config = config_on(&a, 3);
    config.threads = _i ? 3 : 1;
    config.max_memory_bytes = MIB;
    config.max_queued_bytes = 100 * MIB;
    nde_scope *s = open_cpu_scope(&config);
    gate g = {0};
    nde_array *seed = cpu_ramp(s, 1, 0, 1), *sums[N_RESULTS];
    hold_as_writer(s, &g, seed);
    for (int i = 0; i < N_RESULTS; i++) {
        nde_array *large = scaled(s, nde_broadcast_to(s, seed, NDE_SHAPE(COLUMNS)), i);
        nde_start(s, large);
        sums[i] = nde_sum(s, large, NDE_ALL_AXES, false);
        nde_drop(s, large);
    }
    gate_open(&g);

    for (int i = N_RESULTS - 1; i >= 0; i--) {
        int64_t sum = -1;
        ck_assert_msg(nde_read(s, sums[i], &sum, 1, NDE_INT64) == NDE_OK, "%s", nde_scope_message(s));
        ck_assert_int_eq(sum, (int64_t)i * COLUMNS);
    }
    ck_assert_int_le(a.peak, MIB);
    close_scope(s);
    expect_all_returned(&a);
}
END_TEST

/* The second result is ready to run long before the first, and stays. */
START_TEST(later_work_does_not_take_the_room_of_earlier)
{
    nde_engine_config config = config_of_mode(3);
    config.max_memory_bytes = 3 * MIB;
    config.max_queued_bytes = 100 * MIB;
    nde_scope *s = open_scope_with(&config);
    gate g = {0};
    nde_array *ready = ramp(s, 7, 0, 1), *gated = gated_ramp(s, &g, 1);
    nde_array *first = plus(s, nde_broadcast_to(s, gated, NDE_SHAPE(2 * A_MIB)), 3);
    nde_start(s, first);
    nde_array *most = nde_max(s, first, NDE_ALL_AXES, true);
    nde_drop(s, first);
    nde_array *second = plus(s, nde_broadcast_to(s, ready, NDE_SHAPE(2 * A_MIB)), 1);

    ck_assert_int_eq(nde_wait_for(s, second, 0.05), 0);
    gate_open(&g);

    expect_ramp(s, most, 3, 0);
    expect_ramp(s, second, 8, 0);
    close_scope(s);
}
END_TEST

START_TEST(a_deferred_result_does_not_keep_the_room_of_its_input)
{
    nde_engine_config config = config_of_mode(3);
    config.max_memory_bytes = 3 * MIB;
    nde_scope *s = open_scope_with(&config);
    nde_array *x = ramp(s, 0, 1, 2 * A_MIB), *mask = nde_less(s, x, nde_int(s, 5));
    nde_drop(s, x);

    expect_ramp(s, ramp(s, 0, 1, 2 * A_MIB), 0, 1);

    expect_ramp(s, nde_astype(s, nde_sum(s, mask, NDE_ALL_AXES, true), NDE_INT32), 5, 0);
    close_scope(s);
}
END_TEST

START_TEST(what_fits_only_when_fused_still_fits)
{
    nde_engine_config config = config_of_mode(3);
    config.max_memory_bytes = 3 * MIB;
    nde_scope *s = open_scope_with(&config);
    nde_array *x = ramp(s, 0, -1, 2 * A_MIB), *y = plus(s, x, 1);
    nde_drop(s, x);

    expect_ramp(s, nde_max(s, plus(s, y, 2), NDE_ALL_AXES, true), 3, 0);
    close_scope(s);
}
END_TEST

START_TEST(the_limit_holds_on_the_device_under_test_and_for_its_own_engine_only)
{
    nde_engine_config config = config_of_mode(3);
    config.max_memory_bytes = 3 * MIB;
    nde_scope *s = open_scope_with(&config), *other = open_scope_with(&config);
    nde_array *x = ramp(s, 0, 1, 2 * A_MIB);

    ramp(s, 0, 1, 2 * A_MIB);

    expect_error(s, NDE_ERROR_MEMORY, "max_memory_bytes");
    expect_ramp(other, ramp(other, 0, 1, 2 * A_MIB), 0, 1);
    nde_drop(s, x);
    expect_ramp(s, ramp(s, 0, 1, 5 * A_MIB / 2), 0, 1);
    close_scope(s);
    close_scope(other);
}
END_TEST

START_TEST(a_failed_creation_releases_the_allocator)
{
    arena a = {0};
    nde_engine *engine;
    nde_engine_config config = config_on(&a, 0);
    char message[128];
    if (_i == 0)
        config.deallocate = NULL;
    if (_i == 1)
        config.max_memory_bytes = -1;

    ck_assert_int_eq(nde_engine_create(&config, _i == 2 ? NULL : &engine, message, sizeof message), NDE_ERROR_ARGUMENT);

    ck_assert_ptr_nonnull(strstr(message, (const char *[]){"together", "max_memory_bytes is -1", "NULL"}[_i]));
    ck_assert_int_eq(a.n_releases, 1);
}
END_TEST

static const struct {
    const char *text;
    int64_t bytes; /* 0 for an error */
} sizes[] = {
    {"70000", 70000}, {"3K", 3072}, {"512M", 536870912}, {"4G", 4294967296},         {"0", 0}, {"-1", 0}, {"M", 0},
    {"1MB", 0},       {"1.5G", 0},  {"9000000000G", 0},  {"99999999999999999999", 0}};

START_TEST(the_variable_takes_a_size)
{
    for (int i = 0; i < COUNT(sizes); i++) {
        nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
        setenv("NDE_MAX_MEMORY", sizes[i].text, 1);
        nde_scope *s = open_cpu_scope(NULL);
        unsetenv("NDE_MAX_MEMORY");
        nde_get_engine_config(s, &config);
        ck_assert_msg(!s == !sizes[i].bytes && config.max_memory_bytes == sizes[i].bytes, "%s", sizes[i].text);
        nde_scope_close(s);
    }
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_test(tc, the_limit_holds_on_the_device_under_test_and_for_its_own_engine_only);
    tcase_add_test(tc, later_work_does_not_take_the_room_of_earlier);
    tcase_add_test(tc, a_deferred_result_does_not_keep_the_room_of_its_input);
    tcase_add_test(tc, what_fits_only_when_fused_still_fits);
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, elements_and_working_space_come_from_the_hooks, 0, 2);
    tcase_add_loop_test(tc, the_cache_makes_way_and_what_cannot_fit_is_an_error, 0, N_KINDS);
    tcase_add_loop_test(tc, a_call_waits_for_queued_work_to_free_memory, 0, 4);
    tcase_add_loop_test(tc, work_that_fits_one_by_one_never_fails_for_running_ahead, 0, 2);
    tcase_add_loop_test(tc, a_failed_creation_releases_the_allocator, 0, 3);
    tcase_add_test(tc, the_variable_takes_a_size);
}
