/* Fusions: the memory that they save, and the results that they must not change. */
#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/ramp.h"

/* The peak since `baseline`, to the nearest number of int32 arrays of `count` elements. */
static int64_t arrays_above(nde_scope *s, int64_t baseline, int64_t count)
{
    int64_t bytes = count * (int64_t)sizeof(int32_t);
    return (peak_bytes_above(s, baseline) + bytes / 2) / bytes;
}

/* 5 * x + 3, in six steps. */
static nde_array *six_steps(nde_scope *s, nde_array *x)
{
    nde_array *t = plus(s, scaled(s, x, 3), 2);
    return nde_subtract(s, nde_add(s, nde_abs(s, t), t), plus(s, x, 1));
}

static const struct chain_case {
    bool synchronous;
    int64_t grain, count, arrays;
} chain_cases[] = {
    {.count = LARGE, .arrays = 1},
    {.count = 8192, .arrays = 1},
    {.count = 8191, .arrays = 6},
    {.grain = 1024, .count = 1024, .arrays = 1},
    {.grain = 1024, .count = 1023, .arrays = 6},
    {.grain = 1 << 16, .count = 1 << 15, .arrays = 6},
    {.synchronous = true, .count = 1 << 15, .arrays = 6},
};

START_TEST(a_chain_from_the_grain_up_allocates_only_its_result)
{
    const struct chain_case *c = &chain_cases[_i];
    nde_engine_config config = {.size = sizeof config, .synchronous = c->synchronous, .grain = c->grain};
    nde_scope *s = open_scope_with(&config);
    nde_array *x = ramp(s, 0, 1, c->count);
    int64_t baseline = start_measuring_memory(s);

    nde_array *y = six_steps(s, x);
    nde_wait(s, y);

    ck_assert_int_eq(arrays_above(s, baseline, c->count), c->arrays);
    expect_ramp(s, y, 3, 5);
    close_scope(s);
}
END_TEST

START_TEST(a_reduction_absorbs_its_chain)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 0, 1, LARGE);
    int64_t baseline = start_measuring_memory(s), total = 0;

    NDE_READ(s, nde_sum(s, six_steps(s, x), NDE_ALL_AXES, false), &total, 1);
    expect_ramp(s, nde_max(s, six_steps(s, nde_reshape(s, x, NDE_SHAPE(2, -1))), NDE_AXES(1), false),
                5 * (LARGE / 2 - 1) + 3, 5 * (LARGE / 2));
    nde_wait_all(s);

    ck_assert_int_eq(total, 5 * (int64_t)LARGE * (LARGE - 1) / 2 + 3 * (int64_t)LARGE);
    ck_assert_int_eq(arrays_above(s, baseline, LARGE), 0);
    close_scope(s);
}
END_TEST

START_TEST(a_chain_is_absorbed_through_joined_axes_if_its_operands_allow)
{
    enum { COUNT_OF_CUBE = 12 * 12 * 12 * 12 };
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = nde_reshape(s, ramp(s, 0, 1, COUNT_OF_CUBE), NDE_SHAPE(12, 12, 12, 12));
    nde_array *row = ramp(s, 0, 1, 12);
    int64_t baseline = start_measuring_memory(s), total = 0;

    NDE_READ(s, nde_sum(s, six_steps(s, x), NDE_ALL_AXES, false), &total, 1);
    ck_assert_int_eq(total, 5 * (int64_t)COUNT_OF_CUBE * (COUNT_OF_CUBE - 1) / 2 + 3 * (int64_t)COUNT_OF_CUBE);
    ck_assert_int_lt(peak_bytes_above(s, baseline), COUNT_OF_CUBE);

    /* A broadcast row does not step through the joined axes as one. */
    NDE_READ(s, nde_sum(s, nde_subtract(s, x, row), NDE_ALL_AXES, false), &total, 1);
    ck_assert_int_eq(total, (int64_t)COUNT_OF_CUBE * (COUNT_OF_CUBE - 1) / 2 - (int64_t)COUNT_OF_CUBE / 12 * 66);
    close_scope(s);
}
END_TEST

START_TEST(an_assignment_absorbs_its_chain)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 0, 1, LARGE), *target = ramp(s, -2, 0, LARGE + 1);
    int64_t baseline = start_measuring_memory(s);

    nde_assign(s, part(s, target, 1, LARGE + 1), six_steps(s, x));
    nde_wait_all(s);

    ck_assert_int_eq(arrays_above(s, baseline, LARGE), 0);
    expect_ramp(s, target, -2, 5);
    close_scope(s);
}
END_TEST

START_TEST(wait_all_launches_only_what_nothing_has_consumed)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 0, 1, LARGE);
    int64_t baseline = start_measuring_memory(s);
    nde_array *consumed = plus(s, x, 1), *left = scaled(s, consumed, 2), *right = scaled(s, consumed, 3);
    nde_drop(s, plus(s, x, 9));
    ck_assert_int_eq(arrays_above(s, baseline, LARGE), 0);

    nde_wait_all(s);

    ck_assert_int_eq(arrays_above(s, baseline, LARGE), 2);
    expect_ramp(s, left, 2, 2);
    expect_ramp(s, right, 3, 3);
    expect_ramp(s, consumed, 1, 1);
    close_scope(s);
}
END_TEST

static void assign_whole(nde_scope *s, nde_array *x)
{
    nde_assign(s, x, nde_int(s, -1));
}

static void assign_part(nde_scope *s, nde_array *x)
{
    nde_assign(s, nde_slice(s, x, 0, 1, NDE_NONE, 2), nde_int(s, -1));
}

static void assign_from_itself(nde_scope *s, nde_array *x)
{
    nde_assign(s, x, plus(s, x, 7));
}

static void assign_from_its_reverse(nde_scope *s, nde_array *x)
{
    nde_assign(s, x, plus(s, reversed(s, x), 7));
}

static void write_whole(nde_scope *s, nde_array *x)
{
    write_ramp(s, x, -1, 0);
}

static void write_part(nde_scope *s, nde_array *x)
{
    write_ramp(s, part(s, x, 1, 3), -1, 0);
}

static void write_in_task(nde_scope *s, nde_array *x)
{
    push_increment(s, x);
}

/* What each leaves in x[1] and x[4], of 0, 1, ... LARGE - 1. The task is last, since it needs the CPU. */
static const struct write_case {
    void (*write)(nde_scope *, nde_array *);
    int32_t second, fifth;
} write_cases[] = {
    {assign_whole, -1, -1},      {assign_part, -1, 4},
    {assign_from_itself, 8, 11}, {assign_from_its_reverse, LARGE + 5, LARGE + 2},
    {write_whole, -1, -1},       {write_part, -1, 4},
    {write_in_task, 2, 5},
};

static int n_write_cases(void)
{
    return COUNT(write_cases) - (test_device() != NDE_CPU);
}

static void expect_written(nde_scope *s, nde_array *x, const struct write_case *c)
{
    expect_ramp(s, nde_slice(s, x, 0, 1, 5, 3), c->second, c->fifth - c->second);
}

START_TEST(a_fusion_sees_its_operands_as_of_its_call)
{
    /* With one fusion it is cheapest to launch, and with many to keep a copy. */
    enum { MANY = 5 };
    const struct write_case *c = &write_cases[_i / 4];
    int n_fusions = _i & 1 ? MANY : 1;
    nde_scope *s = open_scope_with_threads(2);
    gate g = {0};
    nde_array *x = _i & 2 ? gated_ramp(s, &g, LARGE) : ramp(s, 0, 1, LARGE), *fusions[MANY];
    for (int i = 0; i < n_fusions; i++)
        fusions[i] = plus(s, i % 2 ? reversed(s, x) : x, i);

    c->write(s, x);
    nde_array *old_and_new = nde_subtract(s, nde_add(s, fusions[0], x), x), *only_new = plus(s, x, 0);
    assign_whole(s, x);
    gate_open(&g);

    expect_ramp(s, old_and_new, 0, 1);
    expect_written(s, only_new, c);
    for (int i = 0; i < n_fusions; i++)
        expect_ramp(s, fusions[i], i % 2 ? LARGE - 1 + i : i, i % 2 ? -1 : 1);
    close_scope(s);
}
END_TEST

START_TEST(a_fusion_can_be_written_to)
{
    const struct write_case *c = &write_cases[_i];
    nde_scope *s = open_scope_with(NULL);
    nde_array *operand = ramp(s, -1, 1, LARGE), *fusion = plus(s, operand, 1), *extended = scaled(s, fusion, 2);

    c->write(s, fusion);

    expect_written(s, plus(s, fusion, 0), c);
    expect_ramp(s, extended, 0, 2);
    expect_ramp(s, operand, -1, 1);
    close_scope(s);
}
END_TEST

START_TEST(many_fusions_share_one_copy_of_a_written_operand)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 0, 1, LARGE);
    int64_t baseline = start_measuring_memory(s);
    for (int i = 0; i < 8; i++)
        plus(s, x, i);

    assign_part(s, x);
    nde_wait(s, x);

    ck_assert_int_eq(arrays_above(s, baseline, LARGE), 1);
    close_scope(s);
}
END_TEST

START_TEST(a_fusion_over_a_corner_is_launched_rather_than_the_whole_copied)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 0, 1, 16 * LARGE);
    int64_t baseline = start_measuring_memory(s);
    nde_array *corner = plus(s, part(s, x, 0, LARGE), 1);

    assign_part(s, x);
    nde_wait(s, x);

    ck_assert_int_eq(arrays_above(s, baseline, LARGE), 1);
    expect_ramp(s, corner, 1, 1);
    close_scope(s);
}
END_TEST

START_TEST(an_assignment_reads_a_shifted_operand_before_it_writes)
{
    nde_scope *s = open_scope_in_mode(_i);
    int64_t n = engine_modes[_i].count;
    nde_array *x = ramp(s, 0, 1, n + 2), *y = ramp(s, 5, 1, n);

    nde_assign(s, part(s, x, 1, n + 1), nde_add(s, part(s, x, 0, n), part(s, x, 2, n + 2)));
    nde_assign(s, y, nde_subtract(s, y, part(s, y, 0, 1)));

    expect_ramp(s, part(s, x, 0, n + 1), 0, 2);
    expect_ramp(s, y, 0, 1);
    close_scope(s);
}
END_TEST

START_TEST(an_array_never_written_can_be_assigned_from_its_other_half)
{
    nde_scope *s = open_scope_in_mode(_i / 2);
    int64_t n = engine_modes[_i / 2].count;
    nde_array *x =
        _i % 2 ? nde_zeros(s, NDE_INT32, NDE_SHAPE(n)) : nde_create(s, NDE_SHAPE(n), test_device(), 0, true, NDE_INT32);

    nde_assign(s, part(s, x, 0, n / 2), part(s, x, n / 2, n));

    expect_ramp(s, x, 0, 0);
    close_scope(s);
}
END_TEST

START_TEST(views_of_a_fusion_share_its_storage)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *fusion = plus(s, ramp(s, 0, 1, LARGE), 1), *view = reversed(s, fusion);
    nde_array *both = nde_add(s, fusion, view);

    write_ramp(s, view, 0, 1);

    expect_ramp(s, both, LARGE + 1, 0);
    expect_ramp(s, fusion, LARGE - 1, -1);
    close_scope(s);
}
END_TEST

START_TEST(a_fusion_broadcasts_into_a_larger_one)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *row = plus(s, ramp(s, 0, 1, LARGE), 1);
    nde_array *starts = nde_reshape(s, ramp(s, 0, LARGE, 3), NDE_SHAPE(3, 1));

    expect_ramp(s, nde_add(s, row, starts), 1, 1);

    close_scope(s);
}
END_TEST

START_TEST(each_step_rounds_to_its_own_dtype)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *one = ramp(s, 1, 0, LARGE);
    nde_array *byte = nde_astype(s, one, NDE_UINT8), *half = nde_astype(s, one, NDE_FLOAT16);
    nde_array *single = nde_astype(s, one, NDE_FLOAT32);

    nde_array *wrapped = nde_floor_divide(s, plus(s, byte, 255), nde_int(s, 2));
    nde_array *lost_in_half = plus(s, plus(s, half, 2048), -2048);
    nde_array *lost_in_single = plus(s, plus(s, single, 1 << 24), -(1 << 24));

    expect_ramp(s, nde_astype(s, wrapped, NDE_INT32), 0, 0);
    expect_ramp(s, nde_astype(s, lost_in_half, NDE_INT32), 0, 0);
    expect_ramp(s, nde_astype(s, lost_in_single, NDE_INT32), 0, 0);
    close_scope(s);
}
END_TEST

START_TEST(steps_that_only_look_equal_are_not_merged)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 1, 1, LARGE + 1), *head = part(s, x, 0, LARGE), *tail = part(s, x, 1, LARGE + 1);
    nde_array *real = nde_astype(s, head, NDE_FLOAT32);
    nde_array *up = nde_divide(s, real, nde_float(s, 0.0)), *down = nde_divide(s, real, nde_float(s, -0.0));

    expect_ramp(s, nde_subtract(s, plus(s, head, 5), plus(s, head, 2)), 3, 0);
    expect_ramp(s, nde_subtract(s, scaled(s, tail, 2), scaled(s, head, 2)), 2, 0);
    expect_ramp(s, nde_subtract(s, nde_subtract(s, tail, head), nde_subtract(s, head, tail)), 2, 0);
    expect_ramp(s, nde_astype(s, nde_greater(s, up, down), NDE_INT32), 1, 0);
    close_scope(s);
}
END_TEST

static int chain_length(void)
{
    return test_device() == NDE_CPU ? 3000 : 150;
}

START_TEST(a_very_long_chain_is_right_at_every_link)
{
    enum { SAMPLES = 5 };
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 0, 1, LARGE), *links[SAMPLES];
    int spacing = chain_length() / SAMPLES;

    for (int i = 0; i < chain_length(); i++) {
        if (i % spacing == 0)
            links[i / spacing] = x;
        x = plus(s, x, 1);
    }

    expect_ramp(s, x, chain_length(), 1);
    for (int i = 0; i < SAMPLES; i++)
        expect_ramp(s, links[i], i * spacing, 1);
    close_scope(s);
}
END_TEST

START_TEST(a_chain_that_uses_each_link_twice_does_not_double)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 0, 1, LARGE);
    int64_t baseline = start_measuring_memory(s);

    for (int i = 0; i < 10; i++)
        x = nde_add(s, x, x);
    nde_wait(s, x);

    ck_assert_int_eq(arrays_above(s, baseline, LARGE), 1);
    expect_ramp(s, x, 0, 1024);
    close_scope(s);
}
END_TEST

START_TEST(a_tree_of_many_operands_is_right)
{
    enum { LEAVES = 128 };
    nde_scope *s = open_scope_with(NULL);
    nde_array *nodes[LEAVES];
    for (int i = 0; i < LEAVES; i++)
        nodes[i] = scaled(s, ramp(s, i, 1, LARGE), 2);

    for (int width = LEAVES / 2; width > 0; width /= 2)
        for (int i = 0; i < width; i++)
            nodes[i] = nde_add(s, nodes[i], nodes[i + width]);

    expect_ramp(s, nodes[0], LEAVES * (LEAVES - 1), 2 * LEAVES);
    close_scope(s);
}
END_TEST

START_TEST(a_running_total_does_not_pin_all_that_it_has_added)
{
    enum { TERMS = 200 };
    nde_engine_config config = {.size = sizeof config, .max_queued_tasks = 2};
    nde_scope *s = open_scope_with(&config);
    int64_t baseline = start_measuring_memory(s);
    nde_array *total = ramp(s, 0, 0, LARGE);

    for (int i = 0; i < TERMS; i++) {
        nde_array *term = ramp(s, 1, 2, LARGE), *next = nde_add(s, total, term);
        nde_drop(s, term);
        nde_drop(s, total);
        total = next;
    }

    expect_ramp(s, total, TERMS, 2 * TERMS);
    ck_assert_int_lt(arrays_above(s, baseline, LARGE), TERMS / 4);
    close_scope(s);
}
END_TEST

START_TEST(what_was_absorbed_and_is_used_again_gets_stored)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 0, 1, LARGE);
    int64_t baseline = start_measuring_memory(s);

    /* Too few steps to reach any cap, so only reuse can cause a store. */
    for (int round = 1; round <= 10; round++) {
        x = plus(s, x, 1);
        expect_ramp(s, nde_min(s, x, NDE_ALL_AXES, false), round, 0);
    }

    ck_assert_int_ge(arrays_above(s, baseline, LARGE), 1);
    close_scope(s);
}
END_TEST

/* A chain of any length ends in an operator of many steps. */
START_TEST(the_longest_programs_are_right)
{
    enum { ROWS = 17, COLS = 512 };
    nde_scope *s = open_scope(NULL);
    nde_array *column = nde_reshape(s, nde_arange(s, 0, ROWS, 1, NDE_FLOAT32), NDE_SHAPE(ROWS, 1));
    for (int length = 1; length <= (test_device() == NDE_CPU ? 60 : 1); length++) {
        nde_array *x = nde_add(s, nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(COLS)), column);
        for (int i = 0; i < length; i++)
            x = nde_add(s, x, column);
        nde_array *y = nde_logaddexp(s, nde_astype(s, x, NDE_FLOAT16), nde_float(s, -1000));
        nde_array *want = nde_multiply(s, column, nde_int(s, length + 1));
        bool same = false;
        ck_assert_int_eq(NDE_READ(s, nde_all(s, nde_equal(s, y, want), NDE_ALL_AXES, false), &same, 1), NDE_OK);
        ck_assert_msg(same, "after %d steps", length);
    }
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_test(tc, the_longest_programs_are_right);
    tcase_add_loop_test(tc, a_chain_from_the_grain_up_allocates_only_its_result, 0, COUNT(chain_cases));
    tcase_add_test(tc, a_reduction_absorbs_its_chain);
    tcase_add_test(tc, a_chain_is_absorbed_through_joined_axes_if_its_operands_allow);
    tcase_add_test(tc, an_assignment_absorbs_its_chain);
    tcase_add_test(tc, wait_all_launches_only_what_nothing_has_consumed);
    tcase_add_loop_test(tc, a_fusion_sees_its_operands_as_of_its_call, 0, 4 * n_write_cases());
    tcase_add_loop_test(tc, a_fusion_can_be_written_to, 0, n_write_cases());
    tcase_add_test(tc, many_fusions_share_one_copy_of_a_written_operand);
    tcase_add_test(tc, a_fusion_over_a_corner_is_launched_rather_than_the_whole_copied);
    tcase_add_loop_test(tc, an_assignment_reads_a_shifted_operand_before_it_writes, 0, N_MODES);
    tcase_add_loop_test(tc, an_array_never_written_can_be_assigned_from_its_other_half, 0, 2 * N_MODES);
    tcase_add_test(tc, views_of_a_fusion_share_its_storage);
    tcase_add_test(tc, a_fusion_broadcasts_into_a_larger_one);
    tcase_add_test(tc, each_step_rounds_to_its_own_dtype);
    tcase_add_test(tc, steps_that_only_look_equal_are_not_merged);
    tcase_add_test(tc, a_very_long_chain_is_right_at_every_link);
    tcase_add_test(tc, a_chain_that_uses_each_link_twice_does_not_double);
    tcase_add_test(tc, a_tree_of_many_operands_is_right);
    tcase_add_test(tc, a_running_total_does_not_pin_all_that_it_has_added);
    tcase_add_test(tc, what_was_absorbed_and_is_used_again_gets_stored);
}
