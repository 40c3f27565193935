/* Runs the k-means example as a user would. */
#include "running.h"
#include "support/temp_file.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "examples/data/digits.npy"

static outcome run_kmeans(const char *const arguments[MAX_ARGUMENTS])
{
    return run_example("kmeans", arguments, "");
}

static outcome run_on_table(const char *shape, const double *values, int count, const char *k)
{
    char header[100];
    snprintf(header, sizeof header, "{'descr': '<f8', 'fortran_order': False, 'shape': %s, }", shape);
    temp_file file = temp_npy_file(1, header, values, (size_t)count * sizeof *values);
    outcome result = run_kmeans((const char *[MAX_ARGUMENTS]){file.path, k});
    remove_temp_file(&file);
    return result;
}

/* The last line, if status is 0; else part of the error. */
static void expect_outcome(const outcome *result, int status, const char *text)
{
    if (status == 0) {
        expect_success(result);
        const char *last_line = strstr(result->output, "\ninertia ");
        ck_assert_ptr_nonnull(last_line);
        ck_assert_str_eq(last_line + 1, text);
    } else {
        expect_failure(result, status, text);
        ck_assert_ptr_null(strstr(result->output, "inertia"));
    }
}

START_TEST(digits_match_scikit_learn)
{
    outcome result = run_kmeans((const char *[MAX_ARGUMENTS]){DIGITS, "10"});
    expect_outcome(&result, 0, "inertia 1167859.4\n");
    ck_assert_ptr_nonnull(strstr(result.output, "\nround   1: "));
    ck_assert_ptr_nonnull(strstr(result.output, "\nconverged in round 13;"));
}
END_TEST

static const struct table_case {
    const char *shape;
    double values[8];
    const char *k;
    int status;
    const char *text;
} table_cases[] = {
    {"(4, 2)", {0, 0, 0, 2, 10, 10, 12, 10}, "2", 0, "inertia 4\n"},
    {"(3, 1)", {1, 2, 6}, "1", 0, "inertia 14\n"},
    {"(3, 1)", {1, 2, 6}, "3", 0, "inertia 0\n"},
    {"(3, 1)", {1e-9, 2e-9, 6e-9}, "1", 0, "inertia 1.4e-17\n"},
    {"(3, 1)", {1e9 + 1, 1e9 + 2, 1e9 + 6}, "1", 0, "inertia 14\n"},
    /* An outlier must not cost the other rows their digits. */
    {"(5, 1)", {1e30, 1, 11, 2, 12}, "3", 0, "inertia 1\n"},
    /* The second cluster is empty in round 1, and wins the first two rows only by keeping its centre. */
    {"(3, 1)", {5, 5, 8}, "2", 0, "inertia 0\n"},
    {"(3, 0)", {0}, "2", 0, "inertia 0\n"},
    {"(3, 1)", {1, 2, 6}, "4", 1, "K must be from 1 to the number of rows, 3"},
    {"(0, 2)", {0}, "1", 1, "no rows"},
    {"()", {1}, "1", 1, "must be 2-D, not 0-D"},
    {"(3,)", {1, 2, 6}, "1", 1, "must be 2-D, not 1-D"},
    {"(2, 2, 2)", {0}, "1", 1, "must be 2-D, not 3-D"},
    {"(3, 1)", {1, 2, NAN}, "1", 1, "NaN or infinite"},
    {"(3, 1)", {1, -INFINITY, 6}, "1", 1, "NaN or infinite"},
    {"(2, 1)", {1e200, -1e200}, "1", 1, "too large"},
    {"(3, 3)", {0}, "1", 1, "too short"},
};

START_TEST(small_table)
{
    const struct table_case *c = &table_cases[_i];
    outcome result = run_on_table(c->shape, c->values, COUNT(c->values), c->k);
    expect_outcome(&result, c->status, c->text);
}
END_TEST

static const struct argument_case {
    const char *arguments[MAX_ARGUMENTS];
    int status;
    const char *text;
} argument_cases[] = {
    {{"--device", "cpu", DIGITS, "1"}, 0, "inertia 2159057.3\n"},
    {{DIGITS, "--device", "cpu", "1"}, 0, "inertia 2159057.3\n"},
    {{DIGITS, "1", "--device", "cpu"}, 0, "inertia 2159057.3\n"},
    {{NULL}, 2, "usage: kmeans FILE.npy K"},
    {{DIGITS}, 2, "K is missing"},
    {{DIGITS, "2", "3"}, 2, "unexpected argument '3'"},
    {{DIGITS, "0"}, 2, "at least 1, not '0'"},
    {{DIGITS, "-1"}, 2, "at least 1, not '-1'"},
    {{DIGITS, "2.5"}, 2, "whole number"},
    {{DIGITS, ""}, 2, "whole number"},
    {{DIGITS, "99999999999999999999"}, 1, "number of rows, 1797"},
    {{DIGITS, "2", "--fast"}, 2, "unknown option '--fast'"},
    {{DIGITS, "2", "--device"}, 2, "--device needs a value"},
    {{DIGITS, "2", "--device", "tpu"}, 2, "cpu, cuda or cuda:N, not 'tpu'"},
    {{DIGITS, "2", "--device", "cuda:"}, 2, "not 'cuda:'"},
    {{DIGITS, "2", "--device", "cuda:4294967296"}, 2, "not 'cuda:4294967296'"},
    {{DIGITS, "2", "--device", "cuda:999"}, 1, "device"},
    {{"missing.npy", "2"}, 1, "missing.npy: cannot open it"},
};

START_TEST(command_line)
{
    const struct argument_case *c = &argument_cases[_i];
    outcome result = run_kmeans(c->arguments);
    expect_outcome(&result, c->status, c->text);
}
END_TEST

START_TEST(help)
{
    outcome result = run_kmeans((const char *[MAX_ARGUMENTS]){DIGITS, "--help"});
    expect_success(&result);
    ck_assert_ptr_eq(strstr(result.output, "usage: kmeans"), result.output);
}
END_TEST

static double peak_mebibytes(const outcome *result)
{
    static const char label[] = "arrays took at most ";
    const char *found = strstr(result->output, label);
    ck_assert_ptr_nonnull(found);
    return strtod(found + strlen(label), NULL);
}

/* On a ramp, the centres start at one end and creep along it for far more than 300 rounds. */
START_TEST(stops_after_300_rounds_with_flat_memory)
{
    double ramp[2000], repeating[2000];
    for (int i = 0; i < COUNT(ramp); i++) {
        ramp[i] = i;
        repeating[i] = i % 30;
    }
    outcome one_round = run_on_table("(2000, 1)", repeating, COUNT(repeating), "30");
    outcome all_rounds = run_on_table("(2000, 1)", ramp, COUNT(ramp), "30");

    expect_outcome(&one_round, 0, "inertia 0\n");
    expect_outcome(&all_rounds, 0, "inertia 1538535.5\n");
    ck_assert_ptr_nonnull(strstr(all_rounds.output, "\nstopped unconverged in round 300;"));
    ck_assert_double_lt(peak_mebibytes(&all_rounds), 3 * peak_mebibytes(&one_round));
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, digits_match_scikit_learn);
    tcase_add_loop_test(tc, small_table, 0, COUNT(table_cases));
    tcase_add_loop_test(tc, command_line, 0, COUNT(argument_cases));
    tcase_add_test(tc, help);
    tcase_add_test(tc, stops_after_300_rounds_with_flat_memory);
}
