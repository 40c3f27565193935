/* Work that is launched before a bad index is heard of ends as if it had been skipped. The devices are held meanwhile,
 * so that it always is. */
#include "cuda/support/hooks.h"
#include "support/engines.h"
#include "support/ramp.h"
#include "support/values.h"

#define BAD "index 9 is out of range"

static nde_scope *open_held_scope(void)
{
    nde_scope *s = open_scope_with(NULL);
    HOOK(hold)(true);
    return s;
}

static void expect_failed_and_then(nde_scope *s, nde_array *a, const char *text, int32_t first, int32_t step)
{
    HOOK(hold)(false);
    nde_wait(s, a);
    expect_error(s, NDE_ERROR_INDEX, text);
    nde_clear_failure(s, a);
    expect_ramp(s, a, first, step);
}

static void close_with_nothing_unreported(nde_scope *s)
{
    nde_wait_all(s);
    close_scope(s);
}

static nde_array *good_take(nde_scope *s, int64_t count)
{
    return nde_take(s, ramp(s, 5, 1, count), ramp(s, 0, 1, count), 0);
}

static int64_t count_of(int turn)
{
    return turn ? LARGE : SMALL;
}

START_TEST(a_new_array_fails_and_has_no_contents)
{
    nde_scope *s = open_held_scope();
    nde_array *good = good_take(s, count_of(_i)), *bad = failed_take(s, count_of(_i), 9);
    nde_array *both = nde_add(s, good, bad), *sorted = nde_sort(s, both, 0, false), *beside = plus(s, good, 1);
    nde_array *joined = nde_concat(s, (nde_array *[]){bad, good}, 2, 0);
    nde_array *failed[] = {sorted, joined, both, bad};
    for (int i = 0; i < COUNT(failed); i++)
        expect_failed_and_then(s, failed[i], BAD, 0, 0);
    expect_ramp(s, beside, 6, 1);
    close_with_nothing_unreported(s);
}
END_TEST

START_TEST(a_target_keeps_its_contents)
{
    nde_scope *s = open_held_scope();
    nde_array *plain = ramp(s, 7, 1, count_of(_i)), *gathered = good_take(s, count_of(_i));
    nde_array *bad = failed_take(s, count_of(_i), 9);
    nde_assign(s, plain, plus(s, bad, 1));
    nde_assign(s, gathered, nde_add(s, gathered, bad));
    expect_failed_and_then(s, plain, BAD, 7, 1);
    expect_failed_and_then(s, gathered, BAD, 5, 1);
    close_with_nothing_unreported(s);
}
END_TEST

START_TEST(a_later_write_lands_and_an_earlier_reader_still_fails)
{
    nde_scope *s = open_held_scope();
    nde_array *bad = failed_take(s, count_of(_i), 9), *reader = plus(s, bad, 1);
    nde_assign(s, bad, plus(s, bad, 2));
    nde_assign(s, bad, ramp(s, 3, 1, count_of(_i)));
    nde_array *partly = failed_take(s, 2, 9);
    nde_assign(s, part(s, partly, 1, 2), nde_int(s, 4));
    expect_failed_and_then(s, reader, BAD, 0, 0);
    expect_failed_and_then(s, partly, BAD, 0, 4);
    expect_ramp(s, bad, 3, 1);
    close_with_nothing_unreported(s);
}
END_TEST

START_TEST(indices_made_from_a_failure_are_not_blamed)
{
    nde_scope *s = open_held_scope();
    nde_array *far = plus(s, failed_take(s, SMALL, 9), 1000), *target = ramp(s, 1, 1, SMALL);
    nde_array *again = nde_take(s, target, far, 0);
    nde_put(s, target, far, target, 0);
    expect_failed_and_then(s, again, BAD, 0, 0);
    expect_failed_and_then(s, target, BAD, 1, 1);
    close_with_nothing_unreported(s);
}
END_TEST

START_TEST(the_bad_index_is_named_though_it_has_been_overwritten)
{
    nde_scope *s = open_held_scope();
    nde_array *indices = vector_of(s, NDE_INT64, 0, -0x7edcba9876543210, 77), *x = ramp(s, 1, 1, 3);
    nde_array *taken = nde_take(s, x, indices, 0);
    nde_assign(s, indices, nde_int(s, 1));
    expect_failed_and_then(s, taken, "index -9141386507638288912 is", 0, 0);
    expect_ramp(s, nde_take(s, x, indices, 0), 2, 0);
    close_with_nothing_unreported(s);
}
END_TEST

START_TEST(each_scope_hears_of_a_failure_that_nothing_reads)
{
    nde_engine *engine = create_engine(NULL);
    nde_scope *scopes[] = {open_scope(engine), open_scope(engine)};
    nde_engine_release(engine);
    HOOK(hold)(true);
    plus(scopes[1], failed_take(scopes[0], SMALL, 9), 1);
    HOOK(hold)(false);
    for (int i = 0; i < COUNT(scopes); i++) {
        nde_wait_all(scopes[i]);
        expect_error(scopes[i], NDE_ERROR_INDEX, BAD);
        close_with_nothing_unreported(scopes[i]);
    }
}
END_TEST

START_TEST(nothing_unfounded_leaves_the_gpu)
{
    nde_scope *s = open_held_scope();
    nde_array *bad = plus(s, failed_take(s, SMALL, 9), 1), *other = plus(s, bad, 1);
    nde_array *moved = nde_to_device(s, bad, _i ? NDE_CUDA : NDE_CPU, _i);
    expect_failed_and_then(s, moved, BAD, 0, 0);
    ck_assert_ptr_null(nde_to_dlpack(s, other, 1, 0));
    expect_error(s, NDE_ERROR_INDEX, BAD);
    close_with_nothing_unreported(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    give_each_test_a_process();
    tcase_add_loop_test(tc, a_new_array_fails_and_has_no_contents, 0, 2);
    tcase_add_loop_test(tc, a_target_keeps_its_contents, 0, 2);
    tcase_add_loop_test(tc, a_later_write_lands_and_an_earlier_reader_still_fails, 0, 2);
    tcase_add_test(tc, indices_made_from_a_failure_are_not_blamed);
    tcase_add_test(tc, the_bad_index_is_named_though_it_has_been_overwritten);
    tcase_add_test(tc, each_scope_hears_of_a_failure_that_nothing_reads);
    tcase_add_loop_test(tc, nothing_unfounded_leaves_the_gpu, 0, 2);
}
