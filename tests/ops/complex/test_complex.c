/* Complex arrays in C, with answers worked out by hand, and a sweep of every operator. */
#include "ops/complex/literals.h"
#include "support/engines.h"
#include "support/values.h"

#include <math.h>
#include <string.h>

typedef double complex number128;
#define LISTED(...) (const number128[]){__VA_ARGS__}, COUNT(((const number128[]){__VA_ARGS__}))

static nde_array *vector(nde_scope *s, nde_dtype dtype, const number128 *items, int count)
{
    return nde_astype(s, NDE_FROM_HOST(s, items, count, NDE_SHAPE(count)), dtype);
}

#define expect_numbers(s, got, dtype, ...) expect_named_numbers(s, #got, got, dtype, LISTED(__VA_ARGS__))
static void expect_named_numbers(nde_scope *s, const char *name, nde_array *got, nde_dtype dtype, const number128 *want,
                                 int count)
{
    number128 items[16];
    NDE_READ(s, nde_astype(s, got, NDE_COMPLEX128), items, count);
    ck_assert_msg(nde_scope_status(s) == NDE_OK, "%s: %s", name, nde_scope_message(s));
    ck_assert_msg(nde_dtype_of(got) == dtype, "%s is %s", name, nde_dtype_name(nde_dtype_of(got)));
    for (int i = 0; i < count; i++)
        ck_assert_msg(items[i] == want[i], "%s: [%d] is (%g, %g)", name, i, creal(items[i]), cimag(items[i]));
}

static const nde_dtype dtypes[] = {NDE_COMPLEX64, NDE_COMPLEX128}, part_dtypes[] = {NDE_FLOAT32, NDE_FLOAT64};

START_TEST(views_share_the_parts)
{
    const nde_dtype dtype = dtypes[_i], part = part_dtypes[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *z = vector(s, dtype, LISTED(1 + 2 * I, 3 + 4 * I, 5 + 6 * I));
    nde_array *parts = nde_view_as_real(s, nde_flip(s, z, NDE_ALL_AXES));
    expect_array(s, parts, part, NUMBERS(5, 6, 3, 4, 1, 2), NDE_SHAPE(3, 2));

    nde_assign(s, nde_slice(s, parts, 1, 1, 2, 1), nde_int(s, -1));
    nde_assign(s, nde_view_as_complex(s, nde_slice(s, parts, 0, 0, 1, 1)), nde_complex(s, 7, 8));

    expect_numbers(s, z, dtype, 1 - I, 3 - I, 7 + 8 * I);
    /* These pairs straddle two elements, or are reversed, and so are copied. */
    nde_array *shifted = nde_slice(s, nde_reshape(s, nde_view_as_real(s, z), NDE_SHAPE(6)), 0, 1, 5, 1);
    expect_numbers(s, nde_view_as_complex(s, nde_reshape(s, shifted, NDE_SHAPE(2, 2))), dtype, -1 + 3 * I, -1 + 7 * I);
    expect_numbers(s, nde_view_as_complex(s, nde_flip(s, parts, NDE_AXES(1))), dtype, 8 + 7 * I, -1 + 3 * I, -1 + I);
    expect_refusal(s, nde_view_as_real(s, parts), NDE_ERROR_DTYPE, "is not complex");
    expect_refusal(s, nde_view_as_complex(s, shifted), NDE_ERROR_SHAPE, "does not end in 2");
    expect_refusal(s, nde_view_as_complex(s, nde_zeros(s, NDE_INT32, NDE_SHAPE(2))), NDE_ERROR_DTYPE, "int32");
    close_scope(s);
}
END_TEST

/* The deferred result has another dtype than its view, with which it must not be fused. */
START_TEST(views_see_deferred_results)
{
    nde_scope *s = open_scope(NULL);
    nde_array *twos = nde_view_as_complex(s, nde_full(s, nde_int(s, 2), NDE_FLOAT32, NDE_SHAPE(LARGE, 2)));
    nde_array *product = nde_multiply(s, twos, nde_complex(s, 1, 2));

    expect_vector(s, nde_mean(s, nde_view_as_real(s, product), NDE_AXES(0), false), NDE_FLOAT32, -2, 6);
    close_scope(s);
}
END_TEST

START_TEST(does_arithmetic)
{
    const nde_dtype dtype = dtypes[_i], part = part_dtypes[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *z = vector(s, dtype, LISTED(3 + 4 * I, -2 * I)), *x = vector_of(s, part, 2, INFINITY);

    expect_numbers(s, nde_multiply(s, z, nde_conj(s, z)), dtype, 25, 4);
    expect_numbers(s, nde_subtract(s, nde_int(s, 1), z), dtype, -2 - 4 * I, 1 + 2 * I);
    expect_numbers(s, nde_subtract(s, nde_add(s, z, z), nde_conj(s, z)), dtype, 3 + 12 * I, -6 * I);
    expect_numbers(s, nde_pow(s, z, nde_int(s, 3)), dtype, -117 + 44 * I, 8 * I);
    expect_numbers(s, nde_make_complex(s, nde_int(s, 1), x), dtype, 1 + 2 * I, CMPLX(1, INFINITY));
    expect_numbers(s, nde_multiply(s, x, nde_complex(s, 1, -1)), dtype, 2 - 2 * I, CMPLX(INFINITY, -INFINITY));
    expect_vector(s, nde_abs(s, z), part, 5, 2);
    expect_vector(s, nde_equal(s, z, nde_complex(s, 0, -2)), NDE_BOOL, 0, 1);
    expect_vector(s, nde_astype(s, z, NDE_BOOL), NDE_BOOL, 1, 1);
    expect_refusal(s, nde_astype(s, z, part), NDE_ERROR_DTYPE, "would drop the imaginary part");
    expect_refusal(s, nde_less(s, z, z), NDE_ERROR_DTYPE, "less: not defined for complex");
    nde_assign(s, x, z);
    expect_error(s, NDE_ERROR_DTYPE, "same_kind");
    close_scope(s);
}
END_TEST

START_TEST(reduces_indexes_and_multiplies)
{
    const nde_dtype dtype = dtypes[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *z = vector(s, dtype, LISTED(1 + I, 2, 3 * I, 1 - I)), *m = nde_reshape(s, z, NDE_SHAPE(2, 2));
    nde_array *picks = vector_of(s, NDE_INT64, 3, 0, -1);

    expect_numbers(s, nde_sum(s, m, NDE_AXES(0), false), dtype, 1 + 4 * I, 3 - I);
    expect_numbers(s, nde_prod(s, m, NDE_ALL_AXES, false), dtype, 12 * I);
    expect_numbers(s, nde_cumulative_sum(s, z, 0, true), dtype, 0, 1 + I, 3 + I, 3 + 4 * I, 4 + 3 * I);
    expect_numbers(s, nde_cumulative_prod(s, z, 0, false), dtype, 1 + I, 2 + 2 * I, -6 + 6 * I, 12 * I);
    expect_numbers(s, nde_matmul(s, m, m), dtype, 8 * I, 4, 6 * I, 4 * I);
    expect_numbers(s, nde_vecdot(s, z, z, 0), dtype, 17);
    expect_numbers(s, nde_unique_values(s, z), dtype, 3 * I, 1 - I, 1 + I, 2);
    expect_numbers(s, nde_take(s, z, picks, 0), dtype, 1 - I, 1 + I, 1 - I);
    nde_scatter_add(s, z, picks, nde_complex(s, 1, 2), 0);
    expect_numbers(s, z, dtype, 2 + 3 * I, 2, 3 * I, 3 + 3 * I);
    nde_wait(s, nde_take(s, z, vector_of(s, NDE_INT64, 1, 4), 0));
    expect_error(s, NDE_ERROR_INDEX, "index 4");
    close_scope(s);
}
END_TEST

START_TEST(prints_as_numpy_does)
{
    nde_scope *s = open_scope(NULL);
    char text[64];

    nde_format(s, vector(s, NDE_COMPLEX64, LISTED(1.5 - 10 * I, 0.25 * I)), text, sizeof text);
    ck_assert_str_eq(text, "[1.5-10.j   0.  +0.25j]");
    nde_format(s, nde_complex(s, -2.2250738585072014e-308, -2.2250738585072014e-308), text, sizeof text);
    ck_assert_str_eq(text, "(-2.2250738585072014e-308-2.2250738585072014e-308j)");
    close_scope(s);
}
END_TEST

/* ---- Every operator ---- */

enum { MOST_INPUTS = 16, MOST_OUTPUTS = 8, MOST_ATTRIBUTES = 24 };

static bool takes_dtype(const nde_operator *op)
{
    for (int32_t i = 0; i < nde_operator_attribute_count(op); i++)
        if (nde_operator_attribute_at(op, i)->type == NDE_ATTRIBUTE_DTYPE)
            return true;
    return false;
}

/* Those that are required, and any dtype. */
static int32_t choose_attributes(const nde_operator *op, nde_dtype dtype, nde_attribute *chosen)
{
    static const int64_t list[] = {1, 0, 0, 0};
    int32_t count = 0;
    for (int32_t i = 0; i < nde_operator_attribute_count(op); i++) {
        nde_attribute a = *nde_operator_attribute_at(op, i);
        if (a.type == NDE_ATTRIBUTE_DTYPE)
            chosen[count++] = (nde_attribute){a.name, a.type, .integer = dtype};
        else if (a.type == NDE_ATTRIBUTE_STRING && nde_operator_attribute_is_required(op, i))
            chosen[count++] = (nde_attribute){a.name, a.type, .string = "ij"};
        else if (nde_operator_attribute_is_required(op, i))
            chosen[count++] = (nde_attribute){a.name, a.type, a.type == NDE_ATTRIBUTE_INTS, 1, 1, .integers = list};
    }
    return count;
}

/* The inputs in `complex_inputs`, and any dtype, are `dtype`. The others are `otherwise`. A write gives its target. */
static int32_t call_on_matrices(nde_scope *s, const nde_operator *op, int32_t n_inputs, uint32_t complex_inputs,
                                nde_dtype dtype, nde_dtype otherwise, nde_array **outputs)
{
    nde_array *inputs[MOST_INPUTS];
    nde_attribute attributes[MOST_ATTRIBUTES];
    for (int32_t i = 0; i < n_inputs; i++) {
        const bool is_chosen = complex_inputs >> i & 1;
        inputs[i] = nde_astype(
            s,
            array_of(s, NDE_FLOAT64, is_chosen ? NUMBERS(0.75, 0.25, 0.25, 0.5) : NUMBERS(1, 0, 0, 1), NDE_SHAPE(2, 2)),
            is_chosen ? dtype : otherwise);
    }
    const int32_t n_attributes = choose_attributes(op, dtype, attributes);
    const int32_t count = nde_invoke_operator(s, op, inputs, n_inputs, attributes, n_attributes, outputs, MOST_OUTPUTS);
    if (count == 0 && n_inputs > 0)
        outputs[0] = inputs[0];
    return count == 0 && n_inputs > 0 ? 1 : count;
}

static void expect_same_numbers(nde_scope *s, const char *name, nde_array *got, nde_array *want)
{
    bool agree = false;
    nde_array *is_close =
        nde_less(s, nde_abs(s, nde_subtract(s, nde_astype(s, got, NDE_COMPLEX128), want)), nde_float(s, 1e-12));
    NDE_READ(s, nde_all(s, nde_logical_or(s, is_close, nde_logical_not(s, nde_isfinite(s, want))), NDE_ALL_AXES, false),
             &agree, 1);
    ck_assert_msg(agree && nde_size(got) == nde_size(want), "%s differs from its real self. %s", name,
                  nde_scope_message(s));
}

/* With imaginary parts of zero, an operator gives what it does for reals, or it refuses by name. */
static void expect_right_or_refused(nde_scope *s, const nde_operator *op, int32_t n_inputs, uint32_t complex_inputs,
                                    nde_dtype otherwise)
{
    const char *name = nde_operator_name(op);
    nde_array *want[MOST_OUTPUTS], *got[MOST_OUTPUTS];
    if ((n_inputs == 0 || complex_inputs == 0) && !takes_dtype(op))
        return;
    const int32_t n_wanted = call_on_matrices(s, op, n_inputs, complex_inputs, NDE_FLOAT64, otherwise, want);
    nde_scope_clear_error(s);

    const int32_t count = call_on_matrices(s, op, n_inputs, complex_inputs, NDE_COMPLEX128, otherwise, got);

    const char *message = nde_scope_message(s);
    if (count < 0 && n_wanted >= 0)
        ck_assert_msg(nde_scope_status(s) == NDE_ERROR_DTYPE && strstr(message, name) && strstr(message, "complex"),
                      "%s: %s", name, message);
    nde_scope_clear_error(s);
    for (int32_t i = 0; i < count && i < n_wanted; i++)
        if (nde_wait(s, want[i]) == NDE_OK && !nde_is_sparse(want[i]))
            expect_same_numbers(s, name, got[i], want[i]);
    nde_wait_all(s);
    nde_scope_clear_error(s);
    nde_scope_reset(s);
}

START_TEST(every_operator_is_right_or_refuses)
{
    nde_scope *s = open_scope(NULL);
    for (int32_t i = 0; i < nde_operator_count(); i++) {
        const nde_operator *op = nde_operator_at(i);
        const int32_t n_inputs =
            nde_operator_min_inputs(op) + (nde_operator_min_inputs(op) == 0 && nde_operator_max_inputs(op) > 0);
        expect_right_or_refused(s, op, n_inputs, UINT32_MAX, NDE_FLOAT64);
        if (test_device() != NDE_CPU)
            continue;
        expect_right_or_refused(s, op, n_inputs, 0, NDE_FLOAT64);
        for (int32_t input = 0; n_inputs > 1 && input < n_inputs; input++) {
            expect_right_or_refused(s, op, n_inputs, 1U << input, NDE_FLOAT64);
            expect_right_or_refused(s, op, n_inputs, ~(1U << input), NDE_INT64);
        }
    }
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, views_share_the_parts, 0, COUNT(dtypes));
    tcase_add_test(tc, views_see_deferred_results);
    tcase_add_loop_test(tc, does_arithmetic, 0, COUNT(dtypes));
    tcase_add_loop_test(tc, reduces_indexes_and_multiplies, 0, COUNT(dtypes));
    tcase_add_test(tc, prints_as_numpy_does);
    tcase_add_test(tc, every_operator_is_right_or_refuses);
}
