/* What an engine holds beyond the arrays that the program has: inputs of deferred results, and cached buffers. */
#include "host.h"

enum { MIB = 1 << 20, A_MIB = MIB / sizeof(int32_t) };

static nde_memory_stats stats_of(nde_scope *s)
{
    nde_memory_stats stats = {.size = sizeof stats};
    nde_get_memory_stats(s, &stats);
    return stats;
}

static nde_array *stored(nde_scope *s, int64_t count)
{
    return nde_create(s, &count, 1, test_device(), 0, false, NDE_INT32);
}

enum { MASK, USED_MASK, SLICE, N_KEPT_KINDS };

START_TEST(deferred_results_keep_only_so_much_alive)
{
    enum { N_KEPT = 40, LENGTH = 4 * A_MIB };
    nde_scope *s = open_scope_with_threads(1);
    nde_array *kept[N_KEPT];
    for (int i = 0; i < N_KEPT; i++, nde_scope_reset(s)) {
        nde_array *x = stored(s, LENGTH);
        nde_assign(s, part(s, x, 0, 1), nde_int(s, i));
        nde_wait(s, x);
        kept[i] = nde_retain(nde_equal(s, _i == SLICE ? part(s, x, 0, LARGE) : x, nde_int(s, i)));
        if (_i == USED_MASK)
            nde_wait(s, nde_any(s, kept[i], NDE_ALL_AXES, false));
    }

    ck_assert_int_le(stats_of(s).peak_live_bytes, N_KEPT * nde_size(kept[0]) + 32 * MIB + 3 * 4 * MIB);
    for (int i = 0; i < N_KEPT; i++) {
        expect_ramp(s, nde_astype(s, part(s, kept[i], 0, 2), NDE_INT32), 1, i == 0 ? 0 : -1);
        nde_release(kept[i]);
    }
    close_scope(s);
}
END_TEST

START_TEST(inputs_that_are_released_after_the_last_call_are_not_kept)
{
    enum { N_KEPT = 24, LENGTH = 4 * A_MIB };
    nde_scope *s = open_scope_with_threads(2);
    nde_array *inputs[N_KEPT];
    for (int i = 0; i < N_KEPT; i++) {
        inputs[i] = stored(s, LENGTH);
        nde_wait(s, inputs[i]);
        nde_equal(s, inputs[i], nde_int(s, i));
    }
    ck_assert_int_eq(stats_of(s).live_bytes, N_KEPT * 4 * MIB);

    for (int i = 0; i < N_KEPT; i++)
        nde_drop(s, inputs[i]);

    const int64_t most = N_KEPT * LENGTH + 32 * MIB + 3 * 4 * MIB;
    for (int naps = 0; naps < 60000 && stats_of(s).live_bytes > most; naps++)
        usleep(1000);
    ck_assert_int_le(stats_of(s).live_bytes, most);
    close_scope(s);
}
END_TEST

START_TEST(a_formula_on_large_temporaries_still_fuses)
{
    nde_scope *s = open_scope_with_threads(2);
    nde_array *a = stored(s, 40 * A_MIB), *b = stored(s, 40 * A_MIB), *sum = nde_add(s, a, b);
    nde_drop(s, a);
    nde_drop(s, b);

    expect_ramp(s, nde_max(s, sum, NDE_ALL_AXES, true), 0, 0);

    ck_assert_int_lt(stats_of(s).peak_live_bytes, 81 * MIB);
    close_scope(s);
}
END_TEST

static void use_once(nde_scope *s, int64_t count)
{
    nde_wait(s, stored(s, count));
    nde_scope_reset(s);
}

START_TEST(sizes_that_never_recur_do_not_fill_the_cache)
{
    nde_engine_config config = config_of_mode(_i ? 3 : 0);
    config.max_cached_bytes = 1024 * MIB;
    nde_scope *s = open_scope_with(&config);
    for (int64_t size = 1; size <= 24; size++) {
        use_once(s, size * A_MIB);
        ck_assert_int_le(stats_of(s).cached_bytes, (size + size / 8 + 8) * MIB);
    }
    close_scope(s);
}
END_TEST

START_TEST(sizes_that_recur_stay_until_the_engine_is_idle)
{
    nde_engine_config config = config_of_mode(_i ? 3 : 0);
    config.max_cached_bytes = 1024 * MIB;
    nde_scope *s = open_scope_with(&config);
    /* The first rounds teach it, and so do any after a pause. */
    for (int round = 0; round < 2 || stats_of(s).cached_bytes < (10 + 44) * MIB; round++) {
        ck_assert_int_lt(round, 50);
        use_once(s, 10 * A_MIB);
        use_once(s, 44 * A_MIB);
    }

    long id;
    while (stats_of(s).cached_bytes > 8 * MIB || find_threads("nde-cache", &id, 1))
        usleep(10000);
    close_scope(s);
}
END_TEST

START_TEST(sizes_that_take_turns_share_the_largest_buffer)
{
    nde_engine_config config = config_of_mode(0);
    config.max_cached_bytes = 1024 * MIB;
    nde_scope *s = open_scope_with(&config);
    for (int round = 0; round < 4; round++) {
        for (int64_t size = 16; size <= 24; size += 4)
            use_once(s, size * A_MIB);
        ck_assert_int_le(stats_of(s).cached_bytes, 24 * MIB);
    }
    /* Arrays that stay may take larger buffers only so many times. */
    for (int kept = 0; kept < 16; kept++) {
        nde_drop(s, stored(s, 24 * A_MIB));
        stored(s, 16 * A_MIB);
    }
    nde_scope_reset(s);
    ck_assert_int_le(stats_of(s).cached_bytes, (16 * 16 + 24 + 64) * MIB);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, deferred_results_keep_only_so_much_alive, 0, N_KEPT_KINDS);
    tcase_add_test(tc, inputs_that_are_released_after_the_last_call_are_not_kept);
    tcase_add_test(tc, a_formula_on_large_temporaries_still_fuses);
    tcase_add_loop_test(tc, sizes_that_never_recur_do_not_fill_the_cache, 0, 2);
    tcase_add_loop_test(tc, sizes_that_recur_stay_until_the_engine_is_idle, 0, 2);
    if (test_device() == NDE_CPU)
        tcase_add_test(tc, sizes_that_take_turns_share_the_largest_buffer);
}
