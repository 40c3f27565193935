/* Results that share memory or must not, writes that overlap their sources, and failures at sizes that are split. */
#include "support/engines.h"
#include "support/notation.h"
#include "support/ramp.h"

static void expect_view(nde_scope *s, nde_array *base, nde_array *view, const char *want)
{
    nde_assign(s, base, written(s, "i32[[1 2 3]]"));
    nde_assign(s, nde_getitem(s, view, (nde_index[]){NDE_AT(0), NDE_ELLIPSIS}, 2), nde_int(s, 0));
    expect_written(s, base, want);
}

START_TEST(views_write_through_to_their_base)
{
    nde_scope *s = open_scope_in_mode(_i);
    nde_array *x = written(s, "i32[[1 2 3]]"), *columns[3], *wide[2];
    ck_assert_int_eq(nde_unstack(s, x, 1, columns, 3), 3);

    expect_view(s, x, nde_squeeze(s, x, NDE_ALL_AXES), "i32[[0 2 3]]");
    expect_view(s, x, nde_moveaxis(s, nde_flip(s, x, NDE_AXES(1)), NDE_AXES(0), NDE_AXES(1)), "i32[[1 2 0]]");
    expect_view(s, x, columns[1], "i32[[1 0 3]]");

    nde_broadcast_arrays(s, (nde_array *[]){x, written(s, "i32[[0] [0]]")}, 2, wide);
    nde_assign(s, x, nde_int(s, 7));
    expect_written(s, wide[0], "i32[[7 7 7] [7 7 7]]");
    ck_assert(nde_is_read_only(wide[0]) == 1 && nde_is_read_only(wide[1]) == 1);
    ck_assert_int_eq(nde_is_read_only(nde_flip(s, wide[0], NDE_ALL_AXES)), 1);
    ck_assert_int_eq(nde_is_read_only(nde_getitem(s, wide[0], (nde_index[]){NDE_AT(0)}, 1)), 1);
    close_scope(s);
}
END_TEST

/* Each of these has nothing to do, and might be tempted to return a view. */
START_TEST(copies_are_writable_and_miss_later_writes)
{
    nde_scope *s = open_scope_in_mode(_i);
    nde_array *x = ramp(s, 0, 1, engine_modes[_i].count), *grid = NULL;
    nde_meshgrid(s, &x, 1, true, &grid);
    nde_array *copies[] = {
        grid,
        nde_positive(s, x),
        nde_real(s, x),
        nde_conj(s, x),
        nde_clip(s, x, nde_float(s, -INFINITY), nde_float(s, INFINITY)),
        nde_concat(s, &x, 1, 0),
        nde_squeeze(s, nde_stack(s, &x, 1, 0), NDE_ALL_AXES),
        nde_tile(s, x, NDE_SHAPE(1)),
        nde_repeat(s, x, nde_int(s, 1), 0),
        nde_roll(s, x, NDE_SHAPE(0), NDE_AXES(0)),
        nde_roll(s, x, NDE_SHAPE(1), NDE_SCALAR),
        nde_diff(s, x, 0, 0),
        nde_sort(s, x, 0, false),
        nde_unique_values(s, x),
        nde_take_along_axis(s, x, x, 0),
        nde_getitem(s, x, (nde_index[]){NDE_BY(x)}, 1),
    };

    nde_assign(s, x, nde_int(s, -1));

    for (int i = 0; i < COUNT(copies); i++)
        ck_assert_msg(is_ramp(s, copies[i], 0, 1) && !nde_is_read_only(copies[i]), "%d: %s", i, nde_scope_message(s));
    close_scope(s);
}
END_TEST

static nde_status put(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *updates)
{
    return nde_put(s, dst, indices, updates, 0);
}

static nde_status put_along_axis(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *updates)
{
    return nde_put_along_axis(s, dst, indices, updates, 0);
}

static nde_status scatter_add(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *updates)
{
    return nde_scatter_add(s, dst, indices, updates, 0);
}

static nde_status setitem(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *updates)
{
    return nde_setitem(s, dst, (nde_index[]){NDE_BY(indices)}, 1, updates);
}

static nde_status add_at(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *updates)
{
    return nde_add_at(s, dst, (nde_index[]){NDE_BY(indices)}, 1, updates);
}

static const struct writer {
    nde_status (*write)(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *updates);
    int32_t keeps; /* 1 if it adds to what is there */
} writers[] = {{put, 0}, {put_along_axis, 0}, {scatter_add, 1}, {setitem, 0}, {add_at, 1}};

START_TEST(a_write_reads_its_values_and_indices_first)
{
    nde_scope *s = open_scope_in_mode(_i);
    int32_t n = (int32_t)engine_modes[_i].count;
    for (const struct writer *w = writers; w < writers + COUNT(writers); w++) {
        nde_array *x = ramp(s, 0, 1, n), *before = plus(s, x, 0);
        w->write(s, x, ramp(s, n - 1, -1, n), x);
        expect_ramp(s, x, n - 1, w->keeps - 1);
        expect_ramp(s, before, 0, 1);

        x = ramp(s, n - 1, -1, n);
        w->write(s, x, x, ramp(s, 0, 3, n));
        expect_ramp(s, x, (3 + w->keeps) * (n - 1), -3 - w->keeps);

        /* The values are a fusion, and the target is a view. */
        x = ramp(s, 0, 1, n);
        w->write(s, reversed(s, x), ramp(s, 0, 1, n), scaled(s, x, 2));
        expect_ramp(s, x, 2 * (n - 1), w->keeps - 2);
    }
    close_scope(s);
}
END_TEST

START_TEST(a_mask_may_overlap_its_target)
{
    nde_scope *s = open_scope_in_mode(_i);
    nde_array *x = written(s, "b[1 1 0 1]");
    nde_setitem(s, x, (nde_index[]){NDE_BY(reversed(s, x))}, 1, nde_bool(s, false));
    expect_written(s, x, "b[0 1 0 0]");
    close_scope(s);
}
END_TEST

/* The indices go round 0, 1, 2. */
START_TEST(repeated_indices_apply_in_order)
{
    nde_scope *s = open_scope_in_mode(_i);
    int32_t third = (int32_t)engine_modes[_i].count / 3, n = 3 * third;
    for (const struct writer *w = writers; w < writers + COUNT(writers); w++) {
        nde_array *x = ramp(s, 0, 0, 3), *counting = ramp(s, 0, 1, n);
        w->write(s, x, nde_remainder(s, counting, nde_int(s, 3)), counting);
        expect_ramp(s, x, w->keeps ? (n - 3) * third / 2 : n - 3, w->keeps ? third : 1);
    }
    close_scope(s);
}
END_TEST

START_TEST(a_bad_last_index_leaves_the_whole_target_as_it_was)
{
    nde_scope *s = open_scope_in_mode(_i);
    int64_t n = engine_modes[_i].count;
    for (const struct writer *w = writers; w < writers + COUNT(writers); w++) {
        nde_array *x = ramp(s, 5, 2, n);
        ck_assert_int_eq(w->write(s, x, ramp(s, 1, 1, n), nde_int(s, -1)), NDE_OK);
        nde_wait(s, x);
        expect_error(s, NDE_ERROR_INDEX, "out of");

        /* A good write leaves the mark. */
        w->write(s, x, ramp(s, 0, 0, 1), nde_int(s, w->keeps ? 0 : 5));
        nde_wait(s, x);
        expect_error(s, NDE_ERROR_INDEX, "out of");
        nde_clear_failure(s, x);
        expect_ramp(s, x, 5, 2);
    }
    close_scope(s);
}
END_TEST

/* Leaves freed buffers of about the results' sizes, full of ones. */
static void soil_the_cache(nde_scope *s, int64_t n)
{
    for (int i = 0; i < 24; i++)
        ramp(s, -1, 0, n << i % 3);
    nde_wait_all(s);
    nde_scope_reset(s);
}

START_TEST(what_a_failure_left_unwritten_reads_as_zero)
{
    nde_scope *s = open_scope_in_mode(_i);
    int64_t n = engine_modes[_i].count;
    soil_the_cache(s, n);
    nde_array *bad = failed_take(s, n, -999999), *zeros = ramp(s, 0, 0, n), *positions = NULL;
    nde_array *top = nde_top_k(s, bad, n - 1, 0, true, &positions);
    nde_array *results[] = {
        top,
        positions,
        nde_concat(s, (nde_array *[]){zeros, bad}, 2, 0),
        nde_concat(s, (nde_array *[]){bad, zeros}, 2, 0),
        nde_stack(s, (nde_array *[]){zeros, bad}, 2, 1),
        nde_roll(s, bad, NDE_SHAPE(2), NDE_AXES(0)),
        nde_sort(s, bad, 0, false),
        nde_argsort(s, bad, 0, false),
        nde_cumulative_sum(s, bad, 0, true),
        nde_searchsorted(s, bad, zeros, true),
        nde_softmax(s, bad, 0),
    };
    for (int i = 0; i < COUNT(results); i++) {
        nde_wait(s, results[i]);
        expect_error(s, NDE_ERROR_INDEX, "-999999");
        nde_clear_failure(s, results[i]);
        values want = zero_values(nde_dtype_of(results[i]), nde_shape(results[i]), nde_ndim(results[i]));
        expect_values(s, results[i], &want, EXACTLY, "result %d", i);
        free_values(&want);
    }
    close_scope(s);
}
END_TEST

/* Nothing waits for the result itself, so synchronous mode must not have left any of the work in a queue. */
START_TEST(a_failed_concat_is_reported_by_waiting_for_all)
{
    nde_scope *s = open_scope_in_mode(_i);
    nde_concat(s, (nde_array *[]){ramp(s, 0, 1, 3), failed_take(s, engine_modes[_i].count, -999999)}, 2, 0);
    nde_wait_all(s);
    expect_error(s, NDE_ERROR_INDEX, "-999999");
    close_scope(s);
}
END_TEST

/* x is n - 1, ... 1, 0 halved, so each value comes twice. */
START_TEST(sets_and_masks_hold_at_every_size)
{
    nde_scope *s = open_scope_in_mode(_i);
    int32_t n = (int32_t)engine_modes[_i].count;
    nde_array *x = nde_floor_divide(s, ramp(s, n - 1, -1, n), nde_int(s, 2)), *first, *inverse, *counts;
    nde_array *distinct = nde_unique_all(s, x, &first, &inverse, &counts);
    nde_array *odd = nde_isin(s, ramp(s, 0, 1, n), ramp(s, n - 1, -2, n), false);

    ck_assert_int_eq(nde_size(distinct), n / 2);
    expect_ramp(s, distinct, 0, 1);
    expect_ramp(s, nde_astype(s, first, NDE_INT32), n - 2, -2);
    expect_ramp(s, nde_astype(s, counts, NDE_INT32), 2, 0);
    expect_ramp(s, nde_subtract(s, nde_astype(s, inverse, NDE_INT32), x), 0, 0);
    expect_ramp(s, nde_subtract(s, nde_repeat(s, distinct, counts, 0), reversed(s, x)), 0, 0);
    expect_ramp(s, nde_astype(s, nde_searchsorted(s, reversed(s, x), distinct, true), NDE_INT32), 2, 2);
    nde_array *chosen = nde_getitem(s, x, (nde_index[]){NDE_BY(odd)}, 1);
    ck_assert_int_eq(nde_size(chosen), n / 2);
    expect_ramp(s, chosen, n / 2 - 1, -1);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, views_write_through_to_their_base, 0, N_MODES);
    tcase_add_loop_test(tc, copies_are_writable_and_miss_later_writes, 0, N_MODES);
    tcase_add_loop_test(tc, a_write_reads_its_values_and_indices_first, 0, N_MODES);
    tcase_add_loop_test(tc, a_mask_may_overlap_its_target, 0, N_MODES);
    tcase_add_loop_test(tc, repeated_indices_apply_in_order, 0, N_MODES);
    tcase_add_loop_test(tc, a_bad_last_index_leaves_the_whole_target_as_it_was, 0, N_MODES);
    tcase_add_loop_test(tc, what_a_failure_left_unwritten_reads_as_zero, 0, N_MODES);
    tcase_add_loop_test(tc, a_failed_concat_is_reported_by_waiting_for_all, 0, N_MODES);
    tcase_add_loop_test(tc, sets_and_masks_hold_at_every_size, 0, N_MODES);
}
