/* The byte counts, the buffer cache, and running out of memory. */
#include "support/reference_setups.h"
#include "support/values.h"

enum { MIB = 1 << 20 };

/* Synchronous, so that no task holds on to a buffer after its call. */
static nde_scope *open_scope_caching(int64_t max_cached_bytes)
{
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.synchronous = true;
    config.max_cached_bytes = max_cached_bytes;
    return open_scope_with(&config);
}

static nde_memory_stats stats_of(nde_scope *s)
{
    nde_memory_stats stats = {.size = sizeof stats};
    ck_assert_msg(nde_get_memory_stats(s, &stats) == NDE_OK, "%s", nde_scope_message(s));
    return stats;
}

static nde_array *allocate_bytes(nde_scope *s, int64_t count)
{
    return nde_create(s, NDE_SHAPE(count), test_device(), 0, false, NDE_UINT8);
}

START_TEST(bytes_move_from_live_to_cached_and_back)
{
    nde_scope *s = open_scope_caching(16 * MIB);
    ck_assert(stats_of(s).live_bytes == 0 && stats_of(s).peak_live_bytes == 0 && stats_of(s).cached_bytes == 0);

    nde_array *a = allocate_bytes(s, MIB);
    ck_assert(stats_of(s).live_bytes == MIB && stats_of(s).cached_bytes == 0);
    nde_drop(s, a);
    ck_assert(stats_of(s).live_bytes == 0 && stats_of(s).cached_bytes == MIB);
    allocate_bytes(s, MIB);
    ck_assert(stats_of(s).live_bytes == MIB && stats_of(s).cached_bytes == 0);
    nde_scope_reset(s);
    ck_assert(stats_of(s).live_bytes == 0 && stats_of(s).cached_bytes == MIB);
    nde_empty_cache(s);
    ck_assert(stats_of(s).live_bytes == 0 && stats_of(s).cached_bytes == 0);
    close_scope(s);
}
END_TEST

START_TEST(the_peak_stays_until_it_is_reset)
{
    nde_scope *s = open_scope_caching(0);
    allocate_bytes(s, MIB);
    nde_drop(s, allocate_bytes(s, 2 * MIB));

    ck_assert_int_eq(stats_of(s).peak_live_bytes, 3 * MIB);
    nde_reset_peak_memory(s);
    ck_assert_int_eq(stats_of(s).peak_live_bytes, MIB);
    close_scope(s);
}
END_TEST

START_TEST(views_take_nothing_but_keep_their_base)
{
    nde_scope *s = open_scope_caching(0);
    nde_array *base = allocate_bytes(s, MIB);
    nde_array *view = nde_retain(nde_broadcast_to(s, nde_slice(s, base, 0, 0, 9, 2), NDE_SHAPE(1000000, 5)));

    nde_scope_reset(s);
    ck_assert(stats_of(s).live_bytes == MIB && stats_of(s).peak_live_bytes == MIB);
    nde_release(view);
    ck_assert_int_eq(stats_of(s).live_bytes, 0);
    close_scope(s);
}
END_TEST

START_TEST(delay_alloc_takes_memory_at_the_first_use)
{
    nde_scope *s = open_scope_caching(0);
    nde_array *a = nde_create(s, NDE_SHAPE(MIB), test_device(), 0, true, NDE_UINT8);
    ck_assert_int_eq(stats_of(s).live_bytes, 0);

    nde_write(s, nde_slice(s, a, 0, 1, 2, 1), (const uint8_t[]){9}, 1, NDE_UINT8);

    expect_vector(s, nde_slice(s, a, 0, 0, 3, 1), NDE_UINT8, 0, 9, 0);
    ck_assert_int_eq(stats_of(s).live_bytes, MIB);
    close_scope(s);
}
END_TEST

START_TEST(operators_give_back_their_scratch_memory)
{
    nde_scope *s = open_scope_caching(0);
    nde_array *x = counting_array(s, NDE_FLOAT16, NDE_SHAPE(300, 300));

    nde_var(s, x, NDE_ALL_AXES, false, 0);
    nde_argmax(s, x, NDE_AXES(0), false);
    nde_matmul(s, nde_slice(s, x, 0, 0, 4, 1), x);
    nde_take(s, x, vector_of(s, NDE_INT8, 1, 2), 1);
    nde_assign(s, x, nde_matrix_transpose(s, x));
    nde_scope_reset(s);

    ck_assert_int_eq(stats_of(s).live_bytes, 0);
    close_scope(s);
}
END_TEST

static const int64_t cache_bounds[] = {-1, 1000, MIB, 5 * MIB};

START_TEST(the_cache_keeps_within_its_bound)
{
    int64_t bound = cache_bounds[_i], most_cached = 0;
    nde_scope *s = open_scope_caching(bound);

    for (int round = 0; round < 3; round++) {
        for (int64_t size = 1 + round; size < 4 * MIB; size += size / 2 + 1)
            allocate_bytes(s, size);
        nde_scope_reset(s);
        nde_memory_stats stats = stats_of(s);
        most_cached = stats.cached_bytes > most_cached ? stats.cached_bytes : most_cached;
        ck_assert_int_eq(stats.live_bytes, 0);
    }
    ck_assert_msg(bound < 0 ? most_cached == 0 : most_cached <= bound, "%d cached under a bound of %d",
                  (int)most_cached, (int)bound);
    close_scope(s);
}
END_TEST

static const int64_t reused_sizes[] = {3, 1000, 100000};

START_TEST(a_reused_buffer_reads_as_zeros)
{
    int64_t count = reused_sizes[_i];
    nde_scope *s = open_scope_caching(0);
    values want = zero_values(NDE_INT32, NDE_SHAPE(count));
    want.at[1] = 5;

    for (int delay = 0; delay < 2; delay++) {
        nde_drop(s, counting_array(s, NDE_INT32, NDE_SHAPE(count)));
        nde_array *fresh = nde_create(s, NDE_SHAPE(count), test_device(), 0, delay, NDE_INT32);
        nde_assign(s, nde_slice(s, fresh, 0, 1, 2, 1), nde_int(s, 5));
        expect_values(s, fresh, &want, EXACTLY, "%d elements, delay_alloc %d", (int)count, delay);
    }
    free_values(&want);
    close_scope(s);
}
END_TEST

START_TEST(stats_need_a_struct_with_its_size)
{
    nde_scope *s = open_scope(NULL);
    nde_memory_stats unsized = {0};

    nde_get_memory_stats(s, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "stats");
    nde_get_memory_stats(s, &unsized);
    expect_error(s, NDE_ERROR_ARGUMENT, "size");
    close_scope(s);
}
END_TEST

/* More than any address space holds, though it is a valid size. */
#define ABSURD (INT64_C(1) << 60)

/* The error may come at the call or at the wait. */
static void expect_out_of_memory(nde_scope *s, const char *name, nde_array *result)
{
    ck_assert_msg(nde_wait(s, result) == NDE_ERROR_MEMORY, "%s: status %d: %s", name, nde_scope_status(s),
                  nde_scope_message(s));
    expect_error(s, NDE_ERROR_MEMORY, "memory");
}

START_TEST(running_out_of_memory_is_an_error_that_harms_nothing)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *one = vector_of(s, NDE_UINT8, 1);
    nde_array *row = nde_broadcast_to(s, one, NDE_SHAPE(1, 1 << 30)), *column = nde_matrix_transpose(s, row);
    nde_array *delayed = nde_create(s, NDE_SHAPE(ABSURD), test_device(), 0, true, NDE_UINT8);
    ck_assert_ptr_nonnull(delayed);

    expect_out_of_memory(s, "create", allocate_bytes(s, ABSURD));
    expect_out_of_memory(s, "create at the limit of int64", allocate_bytes(s, INT64_MAX - 1));
    expect_out_of_memory(s, "ones", nde_ones(s, NDE_UINT8, NDE_SHAPE(ABSURD)));
    expect_out_of_memory(s, "add", nde_add(s, column, row));
    expect_out_of_memory(s, "sum", nde_sum(s, nde_broadcast_to(s, one, NDE_SHAPE(ABSURD / 8, 2)), NDE_AXES(1), false));
    nde_assign(s, nde_slice(s, delayed, 0, 0, 1, 1), one);
    expect_out_of_memory(s, "the first use of a delayed array", delayed);

    expect_vector(s, nde_add(s, one, one), NDE_UINT8, 2);
    ck_assert_int_lt(stats_of(s).live_bytes, MIB);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, bytes_move_from_live_to_cached_and_back);
    tcase_add_test(tc, the_peak_stays_until_it_is_reset);
    tcase_add_test(tc, views_take_nothing_but_keep_their_base);
    tcase_add_test(tc, delay_alloc_takes_memory_at_the_first_use);
    tcase_add_test(tc, operators_give_back_their_scratch_memory);
    tcase_add_loop_test(tc, the_cache_keeps_within_its_bound, 0, COUNT(cache_bounds));
    tcase_add_loop_test(tc, a_reused_buffer_reads_as_zeros, 0, COUNT(reused_sizes));
    tcase_add_test(tc, stats_need_a_struct_with_its_size);
    tcase_add_loop_test(tc, running_out_of_memory_is_an_error_that_harms_nothing, 0, engine_kinds());
}
