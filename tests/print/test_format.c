#include "support/harness.h"

#include <math.h>
#include <string.h>

static void expect_text(nde_scope *s, nde_array *a, const char *name, const char *want)
{
    char got[1024] = "";
    int64_t length = nde_format(s, a, got, sizeof got);
    ck_assert_msg(strcmp(got, want) == 0, "%s: got\n%s\nnot\n%s\n%s", name, got, want, nde_scope_message(s));
    ck_assert_int_eq(length, (int64_t)strlen(want));
}

/* The values repeat to fill the shape; with none, it holds 0, 1, 2 and so on.
 * The texts are NumPy 2.4's, except for bfloat16, which it lacks. */
static const struct format_case {
    const char *name;
    nde_dtype dtype;
    int32_t ndim;
    int64_t shape[4];
    int n_values;
    double values[6];
    const char *want;
} cases[] = {
    /* clang-format off */
    {"integers align", NDE_INT32, 2, {2, 3}, 6, {1, -20, 3, 400, 5, 6},
     "[[  1 -20   3]\n"
     " [400   5   6]]"},
    {"int8 is a number", NDE_INT8, 1, {2}, 2, {-128, 127}, "[-128  127]"},
    {"uint32", NDE_UINT32, 1, {2}, 2, {0, 4294967295}, "[         0 4294967295]"},
    {"bools", NDE_BOOL, 1, {3}, 3, {1, 0, 1}, "[ True False  True]"},
    {"all true", NDE_BOOL, 1, {2}, 1, {1}, "[ True  True]"},
    {"bool alone", NDE_BOOL, 0, {0}, 1, {1}, "True"},
    {"integer alone", NDE_INT16, 0, {0}, 1, {-7}, "-7"},
    {"empty", NDE_FLOAT32, 3, {3, 0, 2}, 0, {0}, "[]"},
    {"blank lines part blocks", NDE_UINT8, 4, {2, 2, 1, 2}, 0, {0},
     "[[[[0 1]]\n"
     "\n"
     "  [[2 3]]]\n"
     "\n"
     "\n"
     " [[[4 5]]\n"
     "\n"
     "  [[6 7]]]]"},
    {"a full line", NDE_INT64, 1, {37}, 1, {7},
     "[7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7]"},
    {"one past a full line", NDE_INT64, 1, {38}, 1, {7},
     "[7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7\n"
     " 7]"},
    {"deeper rows wrap sooner", NDE_INT64, 3, {1, 2, 36}, 1, {7},
     "[[[7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7\n"
     "   7]\n"
     "  [7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7 7\n"
     "   7]]]"},
    {"wrapping drops trailing blanks", NDE_FLOAT64, 1, {9}, 2, {0.3333333333333333, 0.5},
     "[0.33333333 0.5        0.33333333 0.5        0.33333333 0.5\n"
     " 0.33333333 0.5        0.33333333]"},
    {"summarised row", NDE_INT64, 1, {1001}, 0, {0}, "[   0    1    2 ...  998  999 1000]"},
    {"summarised table", NDE_INT32, 2, {40, 30}, 0, {0},
     "[[   0    1    2 ...   27   28   29]\n"
     " [  30   31   32 ...   57   58   59]\n"
     " [  60   61   62 ...   87   88   89]\n"
     " ...\n"
     " [1110 1111 1112 ... 1137 1138 1139]\n"
     " [1140 1141 1142 ... 1167 1168 1169]\n"
     " [1170 1171 1172 ... 1197 1198 1199]]"},
    {"six items are not summarised", NDE_INT32, 2, {200, 6}, 0, {0},
     "[[   0    1    2    3    4    5]\n"
     " [   6    7    8    9   10   11]\n"
     " [  12   13   14   15   16   17]\n"
     " ...\n"
     " [1182 1183 1184 1185 1186 1187]\n"
     " [1188 1189 1190 1191 1192 1193]\n"
     " [1194 1195 1196 1197 1198 1199]]"},
    {"summarised blocks", NDE_INT32, 3, {7, 1, 150}, 0, {0},
     "[[[   0    1    2 ...  147  148  149]]\n"
     "\n"
     " [[ 150  151  152 ...  297  298  299]]\n"
     "\n"
     " [[ 300  301  302 ...  447  448  449]]\n"
     "\n"
     " ...\n"
     "\n"
     " [[ 600  601  602 ...  747  748  749]]\n"
     "\n"
     " [[ 750  751  752 ...  897  898  899]]\n"
     "\n"
     " [[ 900  901  902 ... 1047 1048 1049]]]"},
    {"summary wraps", NDE_FLOAT64, 1, {1001}, 1, {-3.333333333333333e+99},
     "[-3.33333333e+99 -3.33333333e+99 -3.33333333e+99 ... -3.33333333e+99\n"
     " -3.33333333e+99 -3.33333333e+99]"},
    {"whole floats", NDE_FLOAT64, 1, {3}, 3, {1, -20, 0}, "[  1. -20.   0.]"},
    {"points line up", NDE_FLOAT64, 2, {2, 2}, 4, {1.5, -22.25, 100, 0.125},
     "[[  1.5   -22.25 ]\n"
     " [100.      0.125]]"},
    {"eight places at most", NDE_FLOAT64, 1, {3}, 3, {0.30000000000000004, 0.6666666666666666, 0.999999999},
     "[0.3        0.66666667 1.        ]"},
    {"ties go to even", NDE_FLOAT64, 1, {2}, 2, {0.001953125, 0.005859375}, "[0.00195312 0.00585938]"},
    {"float32 is shortest in float32", NDE_FLOAT32, 1, {3}, 3, {0.1, 0.3333333333333333, 16.7},
     "[ 0.1         0.33333334 16.7       ]"},
    {"float16 is shortest in float16", NDE_FLOAT16, 1, {3}, 3, {0.1, 0.3333333333333333, 99.9},
     "[ 0.1     0.3333 99.9   ]"},
    {"signed zero", NDE_FLOAT64, 1, {2}, 2, {-0.0, 0}, "[-0.  0.]"},
    {"ratio of 1000", NDE_FLOAT64, 1, {2}, 2, {1, 1000}, "[   1. 1000.]"},
    {"ratio past 1000", NDE_FLOAT64, 1, {2}, 2, {1, 1001}, "[1.000e+00 1.001e+03]"},
    {"ratio rounds in float16", NDE_FLOAT16, 1, {2}, 2, {0.3, 300}, "[  0.3 300. ]"},
    {"1e-4 in float32", NDE_FLOAT32, 1, {1}, 1, {0.0001}, "[0.0001]"},
    {"below 1e-4", NDE_FLOAT64, 1, {2}, 2, {9.9e-05, 0}, "[9.9e-05 0.0e+00]"},
    {"below 1e8", NDE_FLOAT64, 1, {1}, 1, {99999999}, "[99999999.]"},
    {"from 1e8", NDE_FLOAT64, 1, {1}, 1, {100000000.0}, "[1.e+08]"},
    {"float32 from 1e6", NDE_FLOAT32, 1, {1}, 1, {1000000.0}, "[1.e+06]"},
    {"float16 from 1e3", NDE_FLOAT16, 1, {2}, 2, {1000, 65504}, "[1.00e+03 6.55e+04]"},
    {"scientific fills with true digits", NDE_FLOAT32, 1, {2}, 2, {1e-05, 1.2345678},
     "[9.9999997e-06 1.2345678e+00]"},
    {"exponents line up", NDE_FLOAT64, 1, {3}, 3, {5e-324, -1.5, 1.7976931348623157e+308},
     "[ 4.94065646e-324 -1.50000000e+000  1.79769313e+308]"},
    {"rounding carries into the exponent", NDE_FLOAT64, 1, {1}, 1, {9.9999999999e+99}, "[1.e+100]"},
    {"nan and inf", NDE_FLOAT64, 1, {3}, 3, {NAN, 1, -INFINITY}, "[ nan   1. -inf]"},
    {"only nan and inf", NDE_FLOAT32, 1, {2}, 2, {NAN, INFINITY}, "[nan inf]"},
    {"nan among scientific", NDE_FLOAT64, 1, {2}, 2, {NAN, 1e-10}, "[   nan 1.e-10]"},
    {"whole float alone", NDE_FLOAT64, 0, {0}, 1, {3}, "3.0"},
    {"all digits alone", NDE_FLOAT64, 0, {0}, 1, {0.30000000000000004}, "0.30000000000000004"},
    {"negative zero alone", NDE_FLOAT64, 0, {0}, 1, {-0.0}, "-0.0"},
    {"below 1e16 alone", NDE_FLOAT64, 0, {0}, 1, {9999999999999998.0}, "9999999999999998.0"},
    {"from 1e16 alone", NDE_FLOAT64, 0, {0}, 1, {1e+16}, "1e+16"},
    {"a tie reads back as even", NDE_FLOAT64, 0, {0}, 1, {1e+23}, "1e+23"},
    {"narrow gap below a power of two", NDE_FLOAT64, 0, {0}, 1, {5.684341886080802e-14}, "5.684341886080802e-14"},
    {"smallest normal alone", NDE_FLOAT64, 0, {0}, 1, {-2.2250738585072014e-308}, "-2.2250738585072014e-308"},
    {"smallest subnormal alone", NDE_FLOAT64, 0, {0}, 1, {5e-324}, "5e-324"},
    {"float32 alone", NDE_FLOAT32, 0, {0}, 1, {16777216}, "1.6777216e+07"},
    {"float16 subnormal alone", NDE_FLOAT16, 0, {0}, 1, {6e-08}, "6e-08"},
    {"-inf alone", NDE_FLOAT16, 0, {0}, 1, {-INFINITY}, "-inf"},
    {"bfloat16", NDE_BFLOAT16, 1, {3}, 3, {0.1, 3.140625, -12.5}, "[  0.1    3.14 -12.5 ]"},
    {"bfloat16 has the range of float32", NDE_BFLOAT16, 0, {0}, 1, {1e30}, "1e+30"},
    /* clang-format on */
};

START_TEST(matches_numpy)
{
    const struct format_case *c = &cases[_i];
    double values[1200];
    int64_t size = 1;
    for (int32_t axis = 0; axis < c->ndim; axis++)
        size *= c->shape[axis];
    ck_assert_int_le(size, COUNT(values));
    for (int64_t i = 0; i < size; i++)
        values[i] = c->n_values ? c->values[i % c->n_values] : (double)i;

    nde_scope *s = open_scope(NULL);
    expect_text(s, nde_astype(s, NDE_FROM_HOST(s, values, size, c->shape, c->ndim), c->dtype), c->name, c->want);
    close_scope(s);
}
END_TEST

START_TEST(wide_integers_are_exact)
{
    const int64_t extremes[] = {INT64_MIN, INT64_MAX};
    nde_scope *s = open_scope(NULL);
    expect_text(s, NDE_FROM_HOST(s, extremes, 2, NDE_SHAPE(2)), "int64", "[-9223372036854775808  9223372036854775807]");
    expect_text(s, nde_uint(s, UINT64_MAX), "weak uint64", "18446744073709551615");
    close_scope(s);
}
END_TEST

START_TEST(views_print_in_their_own_order)
{
    nde_scope *s = open_scope(NULL);
    nde_array *row = nde_arange(s, 0, 2000, 1, NDE_INT16);
    nde_array *table = nde_reshape(s, nde_slice(s, row, 0, 0, 4, 1), NDE_SHAPE(2, 2));
    expect_text(s, nde_matrix_transpose(s, table), "transposed", "[[0 2]\n [1 3]]");
    expect_text(s, nde_slice(s, row, 0, NDE_NONE, NDE_NONE, -1), "reversed", "[1999 1998 1997 ...    2    1    0]");
    close_scope(s);
}
END_TEST

START_TEST(a_thousand_elements_are_all_shown)
{
    nde_scope *s = open_scope(NULL);
    /* 27 lines of 37 digits, and one more. */
    ck_assert_int_eq(nde_format(s, nde_zeros(s, NDE_INT8, NDE_SHAPE(1000)), NULL, 0), 27 * 75 + 3);
    close_scope(s);
}
END_TEST

START_TEST(hidden_elements_do_not_affect_the_style)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(2000));
    nde_assign(s, nde_slice(s, a, 0, 3, -3, 1), nde_float(s, -1e30));
    expect_text(s, a, "hidden", "[1. 1. 1. ... 1. 1. 1.]");
    close_scope(s);
}
END_TEST

START_TEST(hidden_elements_are_not_read)
{
    nde_scope *s = open_scope(NULL);
    nde_array *vast = nde_broadcast_to(s, nde_ones(s, NDE_INT8, NDE_SCALAR), NDE_SHAPE(INT32_MAX, INT32_MAX));
    expect_text(s, vast, "vast",
                "[[1 1 1 ... 1 1 1]\n"
                " [1 1 1 ... 1 1 1]\n"
                " [1 1 1 ... 1 1 1]\n"
                " ...\n"
                " [1 1 1 ... 1 1 1]\n"
                " [1 1 1 ... 1 1 1]\n"
                " [1 1 1 ... 1 1 1]]");
    close_scope(s);
}
END_TEST

START_TEST(truncates_like_snprintf)
{
    static const char whole[] = "[ 8  9 10]";
    nde_scope *s = open_scope(NULL);
    nde_array *a = nde_arange(s, 8, 11, 1, NDE_INT32);
    for (int capacity = 0; capacity <= COUNT(whole); capacity++) {
        char got[16], want[16];
        memset(got, '#', sizeof got);
        memset(want, '#', sizeof want);
        if (capacity > 0) {
            memcpy(want, whole, (size_t)capacity);
            want[capacity - 1] = '\0';
        }
        ck_assert_int_eq(nde_format(s, a, got, capacity), COUNT(whole) - 1);
        ck_assert_mem_eq(got, want, sizeof got);
    }
    close_scope(s);
}
END_TEST

START_TEST(leaves_nothing_in_the_scope)
{
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.synchronous = true;
    nde_scope *s = open_scope_with(&config);
    nde_array *a = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(_i ? 100 : 2, 100));
    ck_assert_int_gt(nde_format(s, a, NULL, 0), 0);
    nde_drop(s, a);
    nde_memory_stats stats = {.size = sizeof stats};
    nde_get_memory_stats(s, &stats);
    ck_assert_int_eq(stats.live_bytes, 0);
    close_scope(s);
}
END_TEST

START_TEST(reports_a_failed_array)
{
    char text[] = "untouched";
    nde_scope *s = open_scope(NULL);
    nde_array *indices = nde_arange(s, 0, _i ? 2000 : 4, 1, NDE_INT64);
    nde_array *failed = nde_take(s, nde_ones(s, NDE_INT32, NDE_SHAPE(3)), indices, 0);
    ck_assert_int_eq(nde_format(s, failed, text, sizeof text), -1);
    expect_error(s, NDE_ERROR_INDEX, "take");
    ck_assert_str_eq(text, "untouched");
    close_scope(s);
}
END_TEST

START_TEST(bad_arguments)
{
    char text[8];
    nde_scope *s = open_scope(NULL);
    nde_array *a = nde_int(s, 1);
    ck_assert_int_eq(nde_format(NULL, a, text, sizeof text), -1);
    ck_assert_int_eq(nde_format(s, NULL, text, sizeof text), -1);
    ck_assert_int_eq(nde_format(s, a, text, sizeof text), -1);
    expect_error(s, NDE_ERROR_ARGUMENT, "format: the array is NULL");
    ck_assert_int_eq(nde_format(s, a, NULL, 1), -1);
    expect_error(s, NDE_ERROR_ARGUMENT, "format: the buffer is NULL");
    ck_assert_int_eq(nde_format(s, a, text, -1), -1);
    expect_error(s, NDE_ERROR_ARGUMENT, "negative");
    ck_assert_int_eq(nde_format(s, nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN)), text, sizeof text), -1);
    expect_error(s, NDE_ERROR_ARGUMENT, "format: a symbol has no elements");
    ck_assert_int_eq(nde_format(s, nde_one_hot(s, a, 2000, NDE_FLOAT32), text, sizeof text), -1);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "format: not supported for a sparse array");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, matches_numpy, 0, COUNT(cases));
    tcase_add_test(tc, wide_integers_are_exact);
    tcase_add_test(tc, views_print_in_their_own_order);
    tcase_add_test(tc, a_thousand_elements_are_all_shown);
    tcase_add_test(tc, hidden_elements_do_not_affect_the_style);
    tcase_add_test(tc, hidden_elements_are_not_read);
    tcase_add_test(tc, truncates_like_snprintf);
    tcase_add_loop_test(tc, leaves_nothing_in_the_scope, 0, 2);
    tcase_add_loop_test(tc, reports_a_failed_array, 0, 2);
    tcase_add_test(tc, bad_arguments);
}
