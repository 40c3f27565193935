/* Calls by name and the listing. test_rows.c also makes each of its calls by name. */
#include "support/notation.h"
#include "support/random_array.h"
#include "support/reference_elementwise.h"

#include <string.h>

static const struct refusal {
    const char *call;
    nde_status status;
    const char *text;
} refusals[] = {
    {"sotr(f32[1])", NDE_ERROR_NOT_FOUND, "\"sotr\""},
    {"sort(f32[1], axes=0)", NDE_ERROR_ARGUMENT, "sort: attribute \"axes\" is unknown"},
    {"add(f32[1], f32[1], axis=0)", NDE_ERROR_ARGUMENT, "add: attribute \"axis\" is unknown"},
    {"sort(f32[1], axis=0, axis=0)", NDE_ERROR_ARGUMENT, "\"axis\" is repeated"},
    {"reshape(f32[1])", NDE_ERROR_ARGUMENT, "\"shape\" is missing"},
    {"sort(f32[1], axis=0.0)", NDE_ERROR_ARGUMENT, "\"axis\" is a float, not an integer"},
    {"sort(f32[1], descending=1)", NDE_ERROR_ARGUMENT, "\"descending\" is an integer, not a bool"},
    {"sort(f32[1], axis=(0))", NDE_ERROR_ARGUMENT, "\"axis\" is a list"},
    {"add(f32[1])", NDE_ERROR_ARGUMENT, "add: 1 inputs"},
    {"negative(f32[1], f32[1])", NDE_ERROR_ARGUMENT, "negative: 2 inputs"},
    {"unique_all(f32[1])", NDE_ERROR_ARGUMENT, "room for 2 outputs"},
    {"getitem(f32[1], index=(1 0 0))", NDE_ERROR_ARGUMENT, "getitem"},
    {"getitem(f32[1], index=(9 0 0 0))", NDE_ERROR_ARGUMENT, "getitem"},
    {"getitem(f32[1], index={by})", NDE_ERROR_ARGUMENT, "getitem"},
    {"getitem(f32[1], i64[0], index={0})", NDE_ERROR_ARGUMENT, "getitem"},
};

static int32_t invoke(nde_scope *s, const char *text, nde_array **outputs, int32_t capacity)
{
    written_call c;
    nde_array *inputs[MAX_OPERANDS];
    parse_call(text, &c);
    for (int32_t i = 0; i < c.n_inputs; i++)
        inputs[i] = operand_array(s, &c.inputs[i]);
    free_operands(c.inputs, c.n_inputs);
    return nde_invoke(s, c.name, inputs, c.n_inputs, c.attributes, c.n_attributes, outputs, capacity);
}

START_TEST(refuses_a_call_that_does_not_suit_the_listing)
{
    const struct refusal *r = &refusals[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *outputs[2] = {nde_int(s, 1), nde_int(s, 1)};
    ck_assert_int_eq(invoke(s, r->call, outputs, 2), -1);
    expect_named_refusal(s, r->call, outputs[0], r->status, r->text);
    close_scope(s);
}
END_TEST

START_TEST(refuses_null_and_no_room)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32[1]"), *y;
    nde_invoke(s, NULL, &x, 1, NULL, 0, &y, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "name");
    nde_invoke_operator(s, NULL, &x, 1, NULL, 0, &y, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "operator");
    nde_invoke(s, "sort", NULL, 1, NULL, 0, &y, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "inputs");
    nde_invoke(s, "sort", &x, 1, NULL, 1, &y, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "attributes");
    nde_invoke(s, "sort", &x, 1, &(nde_attribute){.type = NDE_ATTRIBUTE_INT}, 1, &y, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "unknown");
    nde_invoke(s, "sort", &x, 1, NULL, 0, NULL, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "room");
    nde_invoke(s, "negative", &x, 1, NULL, 0, &y, 0);
    expect_error(s, NDE_ERROR_ARGUMENT, "room");
    ck_assert_int_eq(invoke(s, "assign(f32[1], 2)", NULL, 0), 0);
    close_scope(s);
}
END_TEST

START_TEST(an_integer_serves_for_a_float_and_for_a_list)
{
    nde_scope *s = open_scope(NULL);
    nde_array *y = NULL;
    invoke(s, "var(f32[[1 3 5]], axes=1, correction=1)", &y, 1);
    expect_written(s, y, "f32[4]");
    close_scope(s);
}
END_TEST

START_TEST(an_element_wise_name_finds_its_function)
{
    nde_scope *s = nde_scope_open(NULL);
    for (const elementwise_op *op = elementwise_ops; op < elementwise_ops + N_ELEMENTWISE_OPS; op++) {
        bool on_floats = elementwise_dtype(op, NDE_FLOAT32, NDE_FLOAT32) != NO_DTYPE;
        nde_array *x[] = {written(s, on_floats ? "f32[0.75 -2.5 1.5 0 inf nan]" : "i32[12 -7]"),
                          written(s, on_floats ? "f32[2 -2.5 -1 3 0 1]" : "i32[5 1]")};
        values want = read_values(s, call_elementwise(s, op, x[0], x[1]));
        /* The output takes the place of an input. */
        ck_assert_int_eq(nde_invoke_operator(s, nde_operator_find(op->name), x, op->unary ? 1 : 2, NULL, 0, x, 1), 1);
        expect_values(s, x[0], &want, EXACTLY, "%s", op->name);
        free_values(&want);
    }
    close_scope(s);
}
END_TEST

START_TEST(the_listing_describes_an_operator)
{
    const nde_operator *op = nde_operator_find("top_k"), *concat = nde_operator_find("concat");
    ck_assert_str_eq(nde_operator_input_names(op), "x");
    ck_assert(nde_operator_min_inputs(op) == 1 && nde_operator_max_inputs(op) == 1);
    ck_assert(nde_operator_output_count(op) == 2 && nde_operator_attribute_count(op) == 3);
    ck_assert_str_eq(nde_operator_attribute_at(op, 0)->name, "k");
    ck_assert(nde_operator_attribute_is_required(op, 0) == 1 && nde_operator_attribute_is_required(op, 1) == 0);
    ck_assert(nde_operator_attribute_at(op, 1)->type == NDE_ATTRIBUTE_INT);
    ck_assert_int_eq(nde_operator_attribute_at(op, 1)->integer, -1);
    ck_assert(nde_operator_min_inputs(concat) == 1 && nde_operator_max_inputs(concat) == NDE_ANY_NUMBER);
    ck_assert_int_eq(nde_operator_output_count(nde_operator_find("put")), 0);
    ck_assert_int_eq(nde_operator_output_count(nde_operator_find("unstack")), NDE_ANY_NUMBER);

    ck_assert(!nde_operator_attribute_at(op, -1) && !nde_operator_attribute_at(op, 3));
    ck_assert(!nde_operator_at(-1) && !nde_operator_at(nde_operator_count()));
    ck_assert(!nde_operator_find(NULL) && !nde_operator_find("") && !nde_operator_find("nde_add"));
    ck_assert(!nde_operator_name(NULL) && !nde_operator_summary(NULL) && !nde_operator_input_names(NULL));
    ck_assert(nde_operator_min_inputs(NULL) == -1 && nde_operator_max_inputs(NULL) == -1);
    ck_assert(nde_operator_output_count(NULL) == -1 && nde_operator_attribute_count(NULL) == -1);
    ck_assert(!nde_operator_attribute_at(NULL, 0) && nde_operator_attribute_is_required(NULL, 0) == -1);
}
END_TEST

START_TEST(every_entry_is_complete_and_has_a_name_of_its_own)
{
    for (int32_t i = 0; i < nde_operator_count(); i++) {
        const nde_operator *op = nde_operator_at(i);
        const char *name = nde_operator_name(op), *summary = nde_operator_summary(op);
        ck_assert_msg(nde_operator_find(name) == op, "%s is listed twice", name);
        ck_assert_msg(*summary && summary[strlen(summary) - 1] == '.', "%s: the summary is no sentence", name);
        ck_assert_msg(!*nde_operator_input_names(op) == !nde_operator_max_inputs(op), "%s: the inputs' names", name);
    }
}
END_TEST

static nde_array *awkward_input(nde_scope *s, dice *d)
{
    static const char *const inputs[] = {
        "f32[[1 -2 nan] [4 5 6]]",
        "f32[2 1]",
        "f16[[1] [2]]",
        "f64<>[2]",
        "f32[]",
        "f32<2 0>[]",
        "f32<0 3>[]",
        "i64[1 0]",
        "i64[[0 -1 7] [1 1 0]]",
        "i64[]",
        "i32<>[1]",
        "u8[0 1 1]",
        "u64[1 18446744073709551615]",
        "i32<2 1 2>[0 1 1 0]",
        "b[1 0]",
        "b<>[1]",
        "b[[1 0 1] [0 0 1]]",
        "1",
        "-1",
        "0.5",
        "true",
        "f32<1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 2>[1 0]",
        "b<1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1>[1]",
    };
    return written(s, inputs[roll(d, COUNT(inputs))]);
}

static int64_t awkward_integer(dice *d)
{
    static const int64_t extremes[] = {INT64_MIN, INT64_MIN + 1, INT64_MAX, INT64_C(1) << 62, 33, -33};
    return one_in(d, 6) ? extremes[roll(d, COUNT(extremes))] : roll(d, 6) - 2;
}

static nde_attribute awkward_attribute(dice *d, nde_attribute a, int64_t list[4])
{
    static const double reals[] = {0, 1, -1, 2.5, 1e300, -1e300, INFINITY, NAN};
    a.real = reals[roll(d, COUNT(reals))];
    a.integer = a.type == NDE_ATTRIBUTE_DTYPE  ? roll(d, UNKNOWN_DTYPE + 3) - 2
                : a.type == NDE_ATTRIBUTE_BOOL ? roll(d, 2)
                                               : awkward_integer(d);
    for (int i = 0; i < 4; i++)
        list[i] = awkward_integer(d);
    a.integers = one_in(d, 16) ? NULL : list;
    a.count = (int32_t)roll(d, 5) - 2 + one_in(d, 2);
    if (strcmp(a.name, "index") == 0 && !one_in(d, 8)) {
        list[0] = NDE_INDEX_INTEGER + roll(d, 5);
        a.count = 4;
    }
    return a;
}

/* A result may fail on its data, but one too large must be refused at the call. The sanitizers see the rest.
 * A new operator is covered by being listed. */
START_TEST(awkward_calls_give_a_result_or_an_error)
{
    nde_scope *s = nde_scope_open(NULL);
    for (int32_t position = 0; position < nde_operator_count(); position++) {
        const nde_operator *op = nde_operator_at(position);
        const char *name = nde_operator_name(op);
        dice d = {(uint64_t)_i * 256 + strlen(name)};
        for (int round = 0; round < 40; round++, nde_scope_reset(s)) {
            enum { MOST = 12 };
            nde_array *inputs[MOST], *outputs[MOST];
            nde_attribute attributes[MOST];
            int64_t lists[MOST][4];
            int32_t n_inputs = nde_operator_min_inputs(op), n_attributes = 0;
            while (n_inputs < nde_operator_max_inputs(op) && n_inputs < MOST && one_in(&d, 2))
                n_inputs++;
            for (int32_t i = 0; i < n_inputs; i++)
                inputs[i] = i > 0 && one_in(&d, 4) ? inputs[i - 1] : awkward_input(s, &d);
            for (int32_t i = 0; i < nde_operator_attribute_count(op); i++)
                if (strncmp(name, "to_device", strlen("to_device")) != 0 &&
                    (nde_operator_attribute_is_required(op, i) || one_in(&d, 2)))
                    attributes[n_attributes++] = awkward_attribute(&d, *nde_operator_attribute_at(op, i), lists[i]);

            int32_t count = nde_invoke_operator(s, op, inputs, n_inputs, attributes, n_attributes, outputs, MOST);

            if ((count < 0) != (nde_scope_status(s) != NDE_OK) || (count < 0 && !strstr(nde_scope_message(s), ": ")))
                ck_abort_msg("%s, round %d: %d outputs, and \"%s\"", name, round, count, nde_scope_message(s));
            for (int32_t i = 0; i < count; i++)
                if (nde_wait(s, outputs[i]) == NDE_ERROR_MEMORY)
                    ck_abort_msg("%s, round %d: output %d: %s", name, round, i, nde_scope_message(s));
            nde_scope_clear_error(s);
        }
    }
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, refuses_a_call_that_does_not_suit_the_listing, 0, COUNT(refusals));
    tcase_add_test(tc, refuses_null_and_no_room);
    tcase_add_test(tc, an_integer_serves_for_a_float_and_for_a_list);
    tcase_add_test(tc, an_element_wise_name_finds_its_function);
    tcase_add_test(tc, the_listing_describes_an_operator);
    tcase_add_test(tc, every_entry_is_complete_and_has_a_name_of_its_own);
    tcase_add_loop_test(tc, awkward_calls_give_a_result_or_an_error, 0, 8);
}
