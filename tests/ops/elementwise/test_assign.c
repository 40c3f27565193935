#include "support/reference_setups.h"
#include "support/values.h"

/* NumPy's same_kind lets a value move up this order, and to any width. */
static int kind_rank(nde_dtype dtype)
{
    return is_float(dtype) ? 3 : is_signed(dtype) ? 2 : is_unsigned(dtype) ? 1 : 0;
}

START_TEST(casts_by_the_same_kind_rule)
{
    nde_scope *s = open_scope(NULL);
    values x = edge_values(_i);
    nde_array *source = to_array(s, &x);

    for (nde_dtype to = 0; to < N_DTYPES; to++) {
        bool allowed = kind_rank(_i) <= kind_rank(to);
        values want = allowed ? cast_values(&x, to) : zero_values(to, x.shape, x.ndim);
        nde_array *target = nde_zeros(s, to, x.shape, x.ndim);

        nde_status status = nde_assign(s, target, source);

        ck_assert_msg(status == (allowed ? NDE_OK : NDE_ERROR_DTYPE), "%s into %s: status %d", nde_dtype_name(_i),
                      nde_dtype_name(to), status);
        if (!allowed)
            expect_error(s, NDE_ERROR_DTYPE, nde_dtype_name(to));
        expect_values(s, target, &want, EXACTLY, "%s into %s", nde_dtype_name(_i), nde_dtype_name(to));
        free_values(&want);
    }
    free_values(&x);
    close_scope(s);
}
END_TEST

START_TEST(a_weak_scalar_must_suit_the_target)
{
    nde_scope *s = open_scope(NULL);
    nde_array *bytes = vector_of(s, NDE_UINT8, 1, 2);

    nde_assign(s, bytes, nde_int(s, 255));
    expect_vector(s, bytes, NDE_UINT8, 255, 255);
    nde_assign(s, bytes, nde_int(s, 256));
    expect_error(s, NDE_ERROR_DTYPE, "256");
    nde_assign(s, bytes, nde_int(s, -1));
    expect_error(s, NDE_ERROR_DTYPE, "-1");
    nde_assign(s, bytes, nde_float(s, 1.5));
    expect_error(s, NDE_ERROR_DTYPE, "uint8");
    expect_vector(s, bytes, NDE_UINT8, 255, 255);
    close_scope(s);
}
END_TEST

START_TEST(only_the_source_broadcasts)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *matrix = nde_zeros(s, NDE_INT32, NDE_SHAPE(2, 3));
    nde_array *row = vector_of(s, NDE_INT32, 1, 2, 3);

    nde_assign(s, matrix, row);
    expect_array(s, matrix, NDE_INT32, NUMBERS(1, 2, 3, 1, 2, 3), NDE_SHAPE(2, 3));
    nde_assign(s, matrix, array_of(s, NDE_INT32, NUMBERS(7, 8), NDE_SHAPE(2, 1)));
    expect_array(s, matrix, NDE_INT32, NUMBERS(7, 7, 7, 8, 8, 8), NDE_SHAPE(2, 3));

    nde_assign(s, row, matrix);
    expect_error(s, NDE_ERROR_SHAPE, "(2, 3)");
    nde_assign(s, nde_slice(s, matrix, 1, 0, 1, 1), row);
    expect_error(s, NDE_ERROR_SHAPE, "(2, 1)");
    expect_vector(s, row, NDE_INT32, 1, 2, 3);
    expect_array(s, matrix, NDE_INT32, NUMBERS(7, 7, 7, 8, 8, 8), NDE_SHAPE(2, 3));
    close_scope(s);
}
END_TEST

START_TEST(shifts_columns_over_themselves)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *a = array_of(s, NDE_INT32, NUMBERS(1, 2, 3, 4, 5, 6, 7, 8), NDE_SHAPE(2, 4));
    nde_assign(s, nde_slice(s, a, 1, 1, NDE_NONE, 1), nde_slice(s, a, 1, NDE_NONE, -1, 1));
    expect_array(s, a, NDE_INT32, NUMBERS(1, 1, 2, 3, 5, 5, 6, 7), NDE_SHAPE(2, 4));
    close_scope(s);
}
END_TEST

/* Python's x[start : start + count * step : step]. */
typedef struct span {
    int64_t start, count, step;
} span;

static nde_array *span_of(nde_scope *s, nde_array *x, span part)
{
    return nde_slice(s, nde_slice(s, x, 0, part.start, NDE_NONE, part.step), 0, 0, part.count, 1);
}

enum { LENGTH = 30001, HALF = LENGTH / 2 };

static const struct overlap_case {
    const char *name;
    span target, source;
} overlap_cases[] = {
    {"onto itself", {0, LENGTH, 1}, {0, LENGTH, 1}},
    {"one to the right", {1, LENGTH - 1, 1}, {0, LENGTH - 1, 1}},
    {"one to the left", {0, LENGTH - 1, 1}, {1, LENGTH - 1, 1}},
    {"sharing one element", {HALF, HALF + 1, 1}, {0, HALF + 1, 1}},
    {"apart", {HALF, HALF, 1}, {0, HALF, 1}},
    {"from its reverse", {0, LENGTH, 1}, {LENGTH - 1, LENGTH, -1}},
    {"into its reverse", {LENGTH - 1, LENGTH, -1}, {0, LENGTH, 1}},
    {"both reversed, shifted", {LENGTH - 2, LENGTH - 1, -1}, {LENGTH - 1, LENGTH - 1, -1}},
    {"spread from the same start", {0, HALF, 2}, {0, HALF, 1}},
    {"packed to the same start", {0, HALF, 1}, {0, HALF, 2}},
    {"odd from even", {1, HALF, 2}, {0, HALF, 2}},
    {"broadcast from inside", {0, LENGTH, 1}, {5, 1, 1}},
    {"nothing", {7, 0, 1}, {3, 0, 1}},
};

/* With `negated`, the source is an expression that fusion could evaluate straight into the target. */
static void expect_overlap_is_harmless(const struct overlap_case *c, int kind, bool negated)
{
    nde_scope *s = open_scope_of_kind(kind);
    values want = counting_values(NDE_INT32, NDE_SHAPE(LENGTH));
    nde_array *x = to_array(s, &want);
    for (int64_t i = 0; i < c->target.count; i++)
        want.at[c->target.start + i * c->target.step] =
            (negated ? -1 : 1) * (c->source.start + i % c->source.count * c->source.step);

    nde_array *source = span_of(s, x, c->source);
    nde_assign(s, span_of(s, x, c->target), negated ? nde_negative(s, source) : source);

    expect_values(s, x, &want, EXACTLY, "%s%s, %s", c->name, negated ? ", negated" : "", engine_kind_name(kind));
    free_values(&want);
    close_scope(s);
}

START_TEST(reads_an_overlapping_source_first)
{
    for (int kind = 0; kind < engine_kinds(); kind++) {
        expect_overlap_is_harmless(&overlap_cases[_i], kind, false);
        expect_overlap_is_harmless(&overlap_cases[_i], kind, true);
    }
}
END_TEST

/* A loop that covers its tail by computing some elements twice would update those twice. */
START_TEST(updates_each_element_in_place_once)
{
    const int_list shapes[] = {LIST(7), LIST(21), LIST(531), LIST(20011), LIST(3001, 3), LIST(211, 45)};
    nde_scope *s = open_scope_of_kind(_i);
    for (int i = 0; i < COUNT(shapes); i++) {
        values want = counting_values(NDE_INT32, ITEMS(shapes[i]));
        nde_array *before = to_array(s, &want);
        for (int64_t element = 0; element < want.size; element++)
            want.at[element] += 1;

        for (int layout = 0; layout < N_LAYOUTS; layout++) {
            nde_array *x = with_layout(s, before, layout);
            nde_assign(s, x, nde_add(s, x, nde_int(s, 1)));
            expect_values(s, x, &want, EXACTLY, "%d elements, %s, %s", (int)want.size, layout_names[layout],
                          engine_kind_name(_i));
        }
        free_values(&want);
    }
    close_scope(s);
}
END_TEST

START_TEST(transposes_in_place)
{
    enum { SIDE = 131 };
    nde_scope *s = open_scope_of_kind(_i);
    values before = counting_values(NDE_FLOAT32, NDE_SHAPE(SIDE, SIDE));
    values want = strided_values(&before, 0, (const int64_t[]){1, SIDE}, NDE_SHAPE(SIDE, SIDE));
    nde_array *x = to_array(s, &before);

    nde_assign(s, x, nde_matrix_transpose(s, x));

    expect_values(s, x, &want, EXACTLY, "%s", engine_kind_name(_i));
    free_values(&before);
    free_values(&want);
    close_scope(s);
}
END_TEST

START_TEST(leaves_the_rest_of_the_base_alone)
{
    enum { ROWS = 4001, COLUMNS = 5 };
    nde_scope *s = open_scope(NULL);
    values want = random_values(1, _i, 0, 100, NDE_SHAPE(ROWS, COLUMNS));
    values inner = random_values(2, _i, 0, 100, NDE_SHAPE(ROWS - 2, COLUMNS - 2));
    nde_array *base = to_array(s, &want);
    for (int64_t i = 0; i < inner.size; i++)
        want.at[(1 + i / (COLUMNS - 2)) * COLUMNS + 1 + i % (COLUMNS - 2)] = inner.at[i];

    nde_assign(s, nde_slice(s, nde_slice(s, base, 0, 1, -1, 1), 1, 1, -1, 1), to_array(s, &inner));

    expect_values(s, base, &want, EXACTLY, "%s", nde_dtype_name(_i));
    free_values(&want);
    free_values(&inner);
    close_scope(s);
}
END_TEST

START_TEST(an_earlier_result_keeps_the_old_values)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *x = counting_array(s, NDE_INT32, NDE_SHAPE(6));
    nde_array *negated = nde_negative(s, x);

    nde_assign(s, x, nde_add(s, x, x));

    expect_vector(s, negated, NDE_INT32, 0, -1, -2, -3, -4, -5);
    expect_vector(s, x, NDE_INT32, 0, 2, 4, 6, 8, 10);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, casts_by_the_same_kind_rule, 0, N_DTYPES);
    tcase_add_test(tc, a_weak_scalar_must_suit_the_target);
    tcase_add_loop_test(tc, only_the_source_broadcasts, 0, engine_kinds());
    tcase_add_loop_test(tc, shifts_columns_over_themselves, 0, engine_kinds());
    tcase_add_loop_test(tc, reads_an_overlapping_source_first, 0, COUNT(overlap_cases));
    tcase_add_loop_test(tc, updates_each_element_in_place_once, 0, engine_kinds());
    tcase_add_loop_test(tc, transposes_in_place, 0, engine_kinds());
    tcase_add_loop_test(tc, leaves_the_rest_of_the_base_alone, 0, N_DTYPES);
    tcase_add_loop_test(tc, an_earlier_result_keeps_the_old_values, 0, engine_kinds());
}
