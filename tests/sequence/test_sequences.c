/* Operators on batches of sequences. */
#include "support/differences.h"
#include "support/reference_setups.h"

#define STEPS "f32[[1 -2] [5 0] [3 -4] [0 7] [9 8] [0 6]]"

static nde_sequences *batch_of(nde_scope *s, const char *steps, bool sparse, const char *lengths, const char *starts)
{
    nde_array *x = written(s, steps);
    return nde_sequences_from_arrays(s, sparse ? nde_to_sparse(s, x) : x, written(s, lengths), written(s, starts));
}

static void expect_marked(nde_scope *s, nde_array *a, const char *text)
{
    ck_assert_msg(a, "%s", nde_scope_message(s));
    nde_wait(s, a);
    expect_error(s, NDE_ERROR_SHAPE, text);
}

START_TEST(a_batch_shares_its_steps_and_keeps_its_lengths)
{
    nde_scope *s = open_scope(NULL);
    nde_array *steps = written(s, "f32[1 2 3]"), *lengths = written(s, "i64[1 2]");
    nde_sequences *batch = nde_sequences_retain(nde_sequences_from_arrays(s, steps, lengths, nde_bool(s, false)));
    nde_assign(s, steps, written(s, "f32[4 5 6]"));
    nde_assign(s, lengths, nde_int(s, 99));
    nde_scope_reset(s);

    ck_assert(nde_sequences_count(batch) == 2 && nde_sequences_count(NULL) == -1);
    expect_written(s, nde_sequences_sum(s, batch), "f32[4 11]");
    expect_written(s, nde_sequences_lengths(s, batch), "i64[1 2]");
    expect_written(s, nde_sequences_starts(s, batch), "b[0 0]");
    ck_assert(nde_is_read_only(nde_sequences_lengths(s, batch)) && nde_is_read_only(nde_sequences_starts(s, batch)));
    expect_written(s, nde_sequences_last(s, nde_sequences_with_steps(s, batch, written(s, "f32[[7] [8] [9]]"))),
                   "f32[[7] [9]]");
    expect_refusal(s, (void *)nde_sequences_with_steps(s, batch, written(s, "f32[7 8]")), NDE_ERROR_SHAPE, "");
    nde_sequences_release(batch);
    nde_sequences_release(nde_sequences_retain(NULL));
    close_scope(s);
}
END_TEST

START_TEST(lengths_must_add_up)
{
    static const int64_t bad[][3] = {{1, 1, 0}, {2, 2, 0}, {4, -1, 0}, {INT64_MAX, INT64_MAX, 5}};
    nde_scope *s = open_scope(NULL);
    nde_array *steps = written(s, "f32[1 2 3]");
    for (int i = 0; i < COUNT(bad); i++) {
        expect_refusal(s, (void *)nde_sequences_create(s, steps, bad[i], NULL, 3), NDE_ERROR_SHAPE, "");
        nde_array *lengths = nde_from_host(s, bad[i], 3, NDE_INT64, NDE_SHAPE(3));
        nde_sequences *batch = nde_sequences_from_arrays(s, steps, lengths, nde_bool(s, true));
        expect_marked(s, nde_sequences_sum(s, batch), "");
        expect_marked(s, nde_sequences_last(s, batch), "");
        expect_marked(s, nde_sequences_steps(s, nde_sequences_shift_back(s, batch, nde_int(s, 0))), "");
        nde_wait(s, nde_sequences_pad(s, batch, NULL));
        expect_error(s, NDE_ERROR_SHAPE, "");
    }
    expect_refusal(s, (void *)nde_sequences_create(s, written(s, "f32<>[1]"), bad[0], NULL, 1), NDE_ERROR_SHAPE, "");
    expect_refusal(s, (void *)nde_sequences_create(s, steps, NULL, NULL, 1), NDE_ERROR_ARGUMENT, "NULL");
    expect_refusal(s, (void *)nde_sequences_from_arrays(s, steps, steps, nde_bool(s, true)), NDE_ERROR_DTYPE, "");
    expect_refusal(s, (void *)batch_of(s, "f32[1 2]", false, "i64[1 1]", "b[1 1 1]"), NDE_ERROR_SHAPE, "");
    expect_refusal(s, nde_sequences_sum(s, NULL), NDE_ERROR_ARGUMENT, "NULL");
    close_scope(s);
}
END_TEST

START_TEST(padding_has_a_mask_and_can_be_undone)
{
    nde_scope *s = open_scope(NULL);
    nde_sequences *batch = batch_of(s, STEPS, _i, "i64[0 3 0 1 2 0]", "b[1 1 0 0 1 1]");
    nde_array *mask, *padded = nde_sequences_pad(s, batch, &mask);

    ck_assert_int_eq(nde_is_sparse(padded), _i);
    padded = nde_to_dense(s, padded);
    expect_written(s, padded,
                   "f32<6 3 2>[0 0 0 0 0 0  1 -2 5 0 3 -4  0 0 0 0 0 0  0 7 0 0 0 0  9 8 0 6 0 0  0 0 0 0 0 0]");
    expect_written(s, mask, "u8[[0 0 0] [2 1 1] [0 0 0] [1 0 0] [2 1 0] [0 0 0]]");
    nde_sequences *back =
        nde_sequences_unpad(s, padded, nde_sequences_lengths(s, batch), nde_sequences_starts(s, batch));
    expect_written(s, nde_sequences_steps(s, back), STEPS);
    expect_written(s, nde_sequences_starts(s, back), "b[1 1 0 0 1 1]");

    expect_written(s, nde_to_dense(s, nde_sequences_pad(s, batch_of(s, "f32<0 2>[]", _i, "i64[0 0]", "b[1]"), &mask)),
                   "f32<2 0 2>[]");
    expect_written(s, mask, "u8<2 0>[]");
    expect_written(s, nde_to_dense(s, nde_sequences_pad(s, batch_of(s, "f32<0 2>[]", _i, "i64[]", "b[1]"), NULL)),
                   "f32<0 0 2>[]");
    expect_written(s, nde_to_dense(s, nde_sequences_pad(s, batch_of(s, "f32[nan 1 2]", _i, "i64[1 2]", "b[1]"), NULL)),
                   "f32[[nan 0] [1 2]]");
    close_scope(s);
}
END_TEST

START_TEST(unpad_refuses_lengths_that_do_not_fit)
{
    static const char *const bad[] = {"i64[3 0]", "i64[-1 2]", "i64[1 1 1]"};
    nde_scope *s = open_scope(NULL);
    for (int i = 0; i < COUNT(bad); i++) {
        nde_sequences *batch =
            nde_sequences_unpad(s, written(s, "f32[[1 2] [3 4]]"), written(s, bad[i]), nde_bool(s, true));
        nde_wait(s, nde_sequences_steps(s, batch));
        expect_error(s, NDE_ERROR_SHAPE, "");
    }
    close_scope(s);
}
END_TEST

START_TEST(sparse_rows_are_batched_as_sequences)
{
    nde_scope *s = open_scope(NULL);
    nde_array *rows =
        nde_from_csr(s, written(s, "i32[0 2 3 4]"), written(s, "i32[0 2 1 2]"), written(s, "f32[2 5 7 1]"), 3, 3);
    nde_sequences *batch = nde_sequences_create(s, rows, (int64_t[]){2, 1}, NULL, 2);
    expect_written(s, nde_to_dense(s, nde_sequences_pad(s, batch, NULL)), "f32[[[2 0 5] [0 7 0]] [[0 0 1] [0 0 0]]]");
    close_scope(s);
}
END_TEST

START_TEST(each_sequence_reduces_to_one_sample)
{
    nde_scope *s = open_scope(NULL);
    nde_sequences *batch = batch_of(s, STEPS, _i, "i64[3 1 2]", "b[1]");
    expect_written(s, nde_sequences_sum(s, batch), "f32[[9 -6] [0 7] [9 14]]");
    expect_written(s, nde_sequences_mean(s, batch), "f32[[3 -2] [0 7] [4.5 7]]");
    expect_written(s, nde_to_dense(s, nde_sequences_first(s, batch)), "f32[[1 -2] [0 7] [9 8]]");
    expect_written(s, nde_to_dense(s, nde_sequences_last(s, batch)), "f32[[3 -4] [0 7] [0 6]]");
    ck_assert_int_eq(nde_is_sparse(nde_sequences_last(s, batch)), _i);
    if (_i)
        expect_refusal(s, nde_sequences_max(s, batch), NDE_ERROR_UNSUPPORTED, "sparse");
    else
        expect_written(s, nde_sequences_max(s, batch), "f32[[5 0] [0 7] [9 8]]");
    expect_written(s, nde_sequences_sum(s, batch_of(s, "f32[[16777216] [1] [1]]", _i, "i64[3]", "b[1]")),
                   "f32[[16777218]]");
    close_scope(s);
}
END_TEST

START_TEST(reductions_have_the_dtypes_and_nans_of_the_dense_ones)
{
    nde_scope *s = open_scope(NULL);
    nde_sequences *bytes = batch_of(s, "i8[127 126 -128]", false, "u8[2 1]", "b[1]");
    expect_written(s, nde_sequences_sum(s, bytes), "i64[253 -128]");
    expect_written(s, nde_sequences_mean(s, bytes), "f64[126.5 -128]");
    expect_written(s, nde_sequences_max(s, bytes), "i8[127 -128]");
    expect_written(s, nde_sequences_max(s, batch_of(s, "f32[1 nan 2 -inf]", false, "i64[3 1]", "b[1]")),
                   "f32[nan -inf]");
    expect_written(s, nde_sequences_mean(s, batch_of(s, "f16[60000 60000]", false, "i64[2]", "b[1]")), "f16[60000]");
    expect_written(s, nde_sequences_sum(s, batch_of(s, "f32[inf 1 2]", false, "i64[1 2]", "b[1]")), "f32[inf 3]");
    close_scope(s);
}
END_TEST

START_TEST(an_empty_sequence_has_a_sum_and_nothing_else)
{
    static const char *const cases[][3] = {{"f32[[1] [2]]", "i64[0 1 1]", "f32[[0] [1] [2]]"},
                                           {"f32[[1] [2]]", "i64[1 0 1]", "f32[[1] [0] [2]]"},
                                           {"f32[[1] [2]]", "i64[2 0]", "f32[[3] [0]]"},
                                           {"f32<0 1>[]", "i64[0]", "f32[[0]]"}};
    nde_scope *s = open_scope(NULL);
    for (int i = 0; i < COUNT(cases); i++) {
        nde_sequences *batch = batch_of(s, cases[i][0], _i, cases[i][1], "b[1]");
        expect_marked(s, nde_sequences_mean(s, batch), "sequences_mean: there is no result");
        if (!_i)
            expect_marked(s, nde_sequences_max(s, batch), "sequences_max: there is no result");
        nde_wait(s, nde_sequences_first(s, batch));
        expect_error(s, NDE_ERROR_SHAPE, "sequences_first: there is no result for a sequence that is empty");
        nde_wait(s, nde_sequences_last(s, batch));
        expect_error(s, NDE_ERROR_SHAPE, "sequences_last: there is no result for a sequence that is empty");
        expect_written(s, nde_sequences_sum(s, batch), cases[i][2]);
    }
    nde_sequences *none = batch_of(s, "f32<0 2>[]", _i, "i64[]", "b[]");
    expect_written(s, nde_sequences_mean(s, none), "f32<0 2>[]");
    expect_written(s, nde_to_dense(s, nde_sequences_last(s, none)), "f32<0 2>[]");
    close_scope(s);
}
END_TEST

START_TEST(the_start_flags_decide_whether_state_carries_over)
{
    nde_scope *s = open_scope(NULL);
    nde_sequences *batch = batch_of(s, "f32[1 2 3 4 5]", false, "i64[0 2 0 3 0]", "b[0 1 1 0 0]");
    nde_array *state, *initial = nde_int(s, -1);

    nde_sequences *shifted = nde_sequences_shift(s, batch, initial, written(s, "f32[10 20 30 40 50]"), &state);
    expect_written(s, nde_sequences_steps(s, shifted), "f32[-1 1 40 3 4]");
    expect_written(s, nde_sequences_lengths(s, shifted), "i64[0 2 0 3 0]");
    expect_written(s, state, "f32[10 2 -1 5 50]");

    nde_sequences *next = batch_of(s, "f32[6 7 8 9]", false, "i64[1 1 1 1 0]", "b[0 0 0 1 0]");
    expect_written(s, nde_sequences_steps(s, nde_sequences_shift(s, next, initial, state, NULL)), "f32[10 2 -1 -1]");
    nde_sequences_shift(s, batch_of(s, "f32[]", false, "i64[0 0]", "b[1 0]"), initial, nde_int(s, 7), &state);
    expect_written(s, state, "f32[-1 7]");

    expect_written(s, nde_sequences_steps(s, nde_sequences_shift_back(s, batch, written(s, "f32[10 20 30 40 50]"))),
                   "f32[2 20 4 5 40]");
    nde_sequences *wide = batch_of(s, STEPS, false, "i64[4 2]", "b[1 0]");
    expect_written(s,
                   nde_sequences_steps(
                       s, nde_sequences_shift(s, wide, written(s, "f64[10 20]"), written(s, "f32[[30] [40]]"), NULL)),
                   "f32[[10 20] [1 -2] [5 0] [3 -4] [40 40] [9 8]]");
    expect_refusal(s, (void *)nde_sequences_shift(s, wide, written(s, "f32[1 2 3]"), initial, &state), NDE_ERROR_SHAPE,
                   "");
    ck_assert_ptr_null(state);
    expect_refusal(s, (void *)nde_sequences_shift_back(s, batch_of(s, STEPS, true, "i64[6]", "b[1]"), initial),
                   NDE_ERROR_UNSUPPORTED, "sparse");
    close_scope(s);
}
END_TEST

START_TEST(many_sequences_agree_with_plain_loops)
{
    enum { SEQUENCES = 300, WIDTH = 7 };
    nde_scope *s = open_scope_of_kind(_i);
    values lengths = random_whole_values(1, NDE_INT64, 1, 20, NDE_SHAPE(SEQUENCES));
    int64_t total = 0;
    for (int i = 0; i < SEQUENCES; i++)
        total += (int64_t)lengths.at[i];
    values steps = random_whole_values(2, NDE_FLOAT32, -99, 99, NDE_SHAPE(total, WIDTH));
    values sums = zero_values(NDE_FLOAT32, NDE_SHAPE(SEQUENCES, WIDTH)), largest = cast_values(&sums, NDE_FLOAT32);
    for (int64_t i = 0, at = 0; i < SEQUENCES; i++)
        for (int64_t j = 0; j < lengths.at[i] * WIDTH; j++, at++) {
            int64_t place = i * WIDTH + j % WIDTH;
            sums.at[place] += steps.at[at];
            largest.at[place] = j < WIDTH ? steps.at[at] : fmaxl(largest.at[place], steps.at[at]);
        }
    nde_array *strided = with_layout(s, to_array(s, &steps), COLUMN_MAJOR), *all = nde_bool(s, true);
    nde_sequences *batch = nde_sequences_from_arrays(s, strided, to_array(s, &lengths), all);

    expect_values(s, nde_sequences_sum(s, batch), &sums, (tolerance){0, true}, "sum");
    expect_values(s, nde_sequences_max(s, batch), &largest, (tolerance){0, true}, "max");
    nde_sequences *back = nde_sequences_unpad(s, nde_sequences_pad(s, batch, NULL), to_array(s, &lengths), all);
    expect_values(s, nde_sequences_steps(s, back), &steps, EXACTLY, "pad and unpad");
    free_values(&lengths);
    free_values(&steps);
    free_values(&sums);
    free_values(&largest);
    close_scope(s);
}
END_TEST

START_TEST(one_graph_serves_any_lengths)
{
    static const char *const names[] = {"x", "x.lengths", "x.starts"};
    static const char *const runs[][7] = {
        {"f32[[1] [2] [3]]", "i64[2 1]", "b[1 0]", "f32[[3] [3]]", "f32[[[1] [2]] [[3] [0]]]", "u8[[2 1] [1 0]]",
         "f32[[0] [1] [9]]"},
        {"f32[[4]]", "i64[0 1 0]", "b[1 1 1]", "f32[[0] [4] [0]]", "f32<3 1 1>[0 4 0]", "u8[[0] [2] [0]]", "f32[[0]]"},
    };
    nde_scope *s = open_scope(NULL);
    nde_sequences *x = nde_sequences_input(s, "x", NDE_FLOAT32, NDE_SHAPE(1), false);
    nde_array *outputs[4] = {nde_sequences_sum(s, x)}, *got[4];
    outputs[1] = nde_sequences_pad(s, x, &outputs[2]);
    outputs[3] = nde_sequences_steps(s, nde_sequences_shift(s, x, nde_int(s, 0), nde_int(s, 9), NULL));
    nde_graph *graph = nde_graph_create(s, outputs, 4);
    ck_assert_int_eq(nde_sequences_count(x), NDE_OPEN);

    for (int i = 0; i < COUNT(runs); i++) {
        nde_array *given[] = {written(s, runs[i][0]), written(s, runs[i][1]), written(s, runs[i][2])};
        nde_graph_run_named(s, graph, names, given, 3, got, 4);
        for (int j = 0; j < 4; j++)
            expect_written(s, got[j], runs[i][3 + j]);
    }
    close_scope(s);
}
END_TEST

/* The inputs are steps, lengths, flags, and what a shift brings in. */
static int32_t sequence_formula(nde_scope *s, nde_array *const *x, const void *context, nde_array **out)
{
    static nde_array *(*const reductions[])(nde_scope *, nde_sequences *) = {
        nde_sequences_sum, nde_sequences_mean, nde_sequences_max, nde_sequences_first, nde_sequences_last};
    int which = *(const int *)context;
    nde_sequences *batch = nde_sequences_from_arrays(s, x[0], x[1], x[2]);
    if (which < COUNT(reductions)) {
        out[0] = reductions[which](s, batch);
        return 1;
    }
    out[0] = nde_sequences_pad(s, batch, NULL);
    out[1] = nde_sequences_steps(s, nde_sequences_unpad(s, nde_square(s, out[0]), x[1], x[2]));
    out[2] = nde_sequences_steps(s, nde_sequences_shift(s, batch, x[3], x[4], &out[3]));
    out[4] = nde_sequences_steps(s, nde_sequences_shift_back(s, batch, x[4]));
    return 5;
}

START_TEST(gradients_agree_with_finite_differences)
{
    int which = _i;
    operand inputs[MAX_OPERANDS];
    int32_t count = parse_operands(
        which > 0 && which < 5
            ? "f64[[1 -2] [5 0.5] [3 -4] [0 7] [9 8]], i64[3 2], b[1]"
            : "f64[[1 -2] [5 0.5] [3 -4] [0 7]], i64[0 3 0 1], b[1 0 0 1], f64[2 3], f64[[1] [2] [3] [4]]",
        inputs);
    formula f = {"sequences", sequence_formula, &which, inputs, count, false};
    ck_assert(expect_gradients(&f) > 0.1);
    free_operands(inputs, count);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, a_batch_shares_its_steps_and_keeps_its_lengths);
    tcase_add_test(tc, lengths_must_add_up);
    tcase_add_loop_test(tc, padding_has_a_mask_and_can_be_undone, 0, 2);
    tcase_add_test(tc, unpad_refuses_lengths_that_do_not_fit);
    tcase_add_test(tc, sparse_rows_are_batched_as_sequences);
    tcase_add_loop_test(tc, each_sequence_reduces_to_one_sample, 0, 2);
    tcase_add_test(tc, reductions_have_the_dtypes_and_nans_of_the_dense_ones);
    tcase_add_loop_test(tc, an_empty_sequence_has_a_sum_and_nothing_else, 0, 2);
    tcase_add_test(tc, the_start_flags_decide_whether_state_carries_over);
    tcase_add_loop_test(tc, many_sequences_agree_with_plain_loops, 0, test_device() == NDE_CPU ? engine_kinds() : 1);
    tcase_add_test(tc, one_graph_serves_any_lengths);
    tcase_add_loop_test(tc, gradients_agree_with_finite_differences, 0, test_device() == NDE_CPU ? 6 : 1);
}
