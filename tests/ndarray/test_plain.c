/* Small copies skip the queue, but only where nobody could tell. */
#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/ramp.h"
#include "support/values.h"

/* Each makes `target` hold 50, 50, ... */
static void by_write(nde_scope *s, nde_array *target)
{
    write_ramp(s, target, 50, 0);
}

static void by_scalar(nde_scope *s, nde_array *target)
{
    nde_assign(s, target, nde_int(s, 50));
}

static void by_array(nde_scope *s, nde_array *target)
{
    nde_assign(s, target, cpu_ramp(s, 50, 0, nde_size(target)));
}

static void (*const writers[])(nde_scope *, nde_array *) = {by_write, by_scalar, by_array};

static nde_scope *open_cpu_scope(void)
{
    nde_scope *s = open_scope_with_threads(2);
    nde_scope_set_device(s, NDE_CPU, 0);
    return s;
}

START_TEST(a_write_leaves_a_fusion_its_operand)
{
    nde_scope *s = open_cpu_scope();
    nde_array *x = ramp(s, 0, 1, LARGE), *pending = plus(s, x, 1);
    writers[_i](s, part(s, x, 3, 8));
    writers[_i](s, part(s, x, 8, 10));
    expect_ramp(s, pending, 1, 1);
    expect_vector(s, part(s, x, 2, 11), NDE_INT32, 2, 50, 50, 50, 50, 50, 50, 50, 10);
    close_scope(s);
}
END_TEST

START_TEST(copies_and_writes_keep_their_places_in_the_queue)
{
    nde_scope *s = open_cpu_scope();
    gate g = {0};
    nde_array *x = ramp(s, 0, 1, SMALL), *assigned = ramp(s, 9, 0, SMALL);
    hold_as_reader(s, &g, x);
    push_increment(s, x);
    nde_array *copied = nde_copy(s, x);
    nde_assign(s, assigned, x);
    writers[_i](s, x);
    gate_open(&g);
    expect_ramp(s, x, 50, 0);
    expect_ramp(s, copied, 1, 1);
    expect_ramp(s, assigned, 1, 1);
    close_scope(s);
}
END_TEST

START_TEST(only_a_whole_write_clears_a_mark)
{
    nde_scope *s = open_cpu_scope();
    nde_array *x = ramp(s, 0, 1, SMALL);
    nde_assign(s, x, failed_take(s, SMALL, 77));
    writers[_i](s, part(s, x, 0, 2));
    ck_assert(!is_ramp(s, part(s, x, 0, 2), 50, 0));
    expect_error(s, NDE_ERROR_INDEX, "index 77");
    nde_wait(s, nde_copy(s, x));
    expect_error(s, NDE_ERROR_INDEX, "index 77");
    writers[_i](s, x);
    expect_ramp(s, x, 50, 0);
    close_scope(s);
}
END_TEST

START_TEST(bools_become_0_or_1)
{
    nde_scope *s = open_cpu_scope();
    uint8_t loose[] = {0, 2, 255};
    nde_array *wrapped = nde_wrap(s, loose, 3, NDE_BOOL, NDE_SHAPE(3), 0, NULL, NULL);
    nde_array *written = nde_zeros(s, NDE_BOOL, NDE_SHAPE(3));
    nde_write(s, written, loose, 3, NDE_BOOL);
    nde_array *arrays[] = {wrapped, written, nde_copy(s, wrapped), nde_from_host(s, loose, 3, NDE_BOOL, NDE_SHAPE(3))};
    for (int i = 0; i < COUNT(arrays); i++) {
        uint8_t got[3] = {0};
        nde_read(s, arrays[i], got, 3, NDE_BOOL);
        ck_assert_mem_eq(got, "\0\1\1", 3);
    }
    close_scope(s);
}
END_TEST

START_TEST(the_short_cuts_decline_what_they_cannot_do)
{
    nde_scope *s = open_cpu_scope();
    const int32_t numbers[] = {1, 2, 3, 4, 5, 6};
    nde_array *x = nde_from_host(s, numbers, 6, NDE_INT32, NDE_SHAPE(3, 2)), *weak = nde_int(s, 1);
    int32_t got = 0;
    ck_assert(nde_try_read_element(x, (int64_t[]){-1, 0}, 2, &got) && got == 5);
    ck_assert(!nde_try_read_element(x, (int64_t[]){3, 0}, 2, &got) && !nde_try_read_element(x, NULL, 2, &got));
    ck_assert(!nde_try_read_element(x, (int64_t[]){0}, 1, &got) && !nde_try_read_element(weak, NULL, 0, &got));
    ck_assert(!nde_try_view(x, &(nde_index)NDE_AT(3)) && !nde_try_view(x, &(nde_index)NDE_RANGE(0, 3, 2)));
    ck_assert(!nde_try_view(NULL, NULL) && !nde_exclusive_data(NULL) && !nde_exclusive_data(weak));

    nde_array *row = nde_try_view(x, &(nde_index)NDE_AT(-2));
    ck_assert(nde_try_read_element(row, (int64_t[]){1}, 1, &got) && got == 4);
    ck_assert(!nde_exclusive_data(x) && !nde_exclusive_data(row));
    nde_release(row);
    ck_assert_mem_eq(nde_exclusive_data(x), numbers, sizeof numbers);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, a_write_leaves_a_fusion_its_operand, 0, COUNT(writers));
    tcase_add_loop_test(tc, copies_and_writes_keep_their_places_in_the_queue, 0, COUNT(writers));
    tcase_add_loop_test(tc, only_a_whole_write_clears_a_mark, 0, COUNT(writers));
    tcase_add_test(tc, bools_become_0_or_1);
    tcase_add_test(tc, the_short_cuts_decline_what_they_cannot_do);
}
