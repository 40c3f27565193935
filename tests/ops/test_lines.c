/* Operators that work on each line along an axis, at sizes that are split and fused, against plain loops. */
#include "support/engines.h"
#include "support/reference_setups.h"
#include "support/values.h"

#include <stdlib.h>

static const struct shape_case {
    const char *name;
    int_list shape;
    int32_t axis;
} shape_cases[] = {
    {"a middle axis", LIST(3, 37, 5), 1}, {"a long vector", LIST(70001), 0},   {"short rows", LIST(3001, 3), 1},
    {"long rows", LIST(3, 4099), 1},      {"short columns", LIST(5, 2003), 0}, {"long columns", LIST(4099, 3), 0},
    {"rows of 130", LIST(67, 130), 1},
};

/* One line of an input or of its expected result. */
typedef struct line {
    number *at;
    int64_t stride, length;
    nde_dtype dtype;
} line;

#define AT(l, i) (l).at[(i) * (l).stride]

static line line_of(const values *v, int32_t axis, int64_t which)
{
    int64_t stride = 1, length = v->shape[axis];
    for (int32_t later = axis + 1; later < v->ndim; later++)
        stride *= v->shape[later];
    return (line){v->at + which / stride * length * stride + which % stride, stride, length, v->dtype};
}

/* What one operator should give. `length` is the result's on the axis. */
typedef struct expectation {
    void (*fill)(line in, line out, bool option);
    bool option;
    nde_dtype dtype;
    int64_t length;
    double ulps;
} expectation;

typedef struct subject {
    const struct shape_case *c;
    nde_scope *s;
    values x;
    nde_array *array;
} subject;

/* The engines and layouts take turns. Takes over x. */
static subject open_subject(const struct shape_case *c, values x, int turn)
{
    nde_scope *s = open_scope_of_kind((turn + TINY_GRAIN_ENGINE) % engine_kinds());
    return (subject){c, s, x, with_layout(s, to_array(s, &x), turn % N_LAYOUTS)};
}

static void close_subject(subject *t)
{
    free_values(&t->x);
    close_scope(t->s);
}

static void expect_lines(const subject *t, const char *name, nde_array *got, expectation e)
{
    int_list shape = t->c->shape;
    int32_t axis = t->c->axis;
    shape.at[axis] = e.length;
    values want = zero_values(e.dtype, ITEMS(shape));
    for (int64_t i = 0; i < want.size / e.length; i++)
        e.fill(line_of(&t->x, axis, i), line_of(&want, axis, i), e.option);
    expect_values(t->s, got, &want, (tolerance){e.ulps, false}, "%s (%d) of %s, %s", name, e.option, t->c->name,
                  nde_dtype_name(t->x.dtype));
    free_values(&want);
}

/* ---- Sorting ---- */

static int compare_numbers(number a, number b)
{
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

typedef struct ranked {
    number value;
    int32_t position, direction;
} ranked;

static int compare_ranked(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    int order = compare_numbers(a->value, b->value) * a->direction;
    return order ? order : a->position - b->position;
}

static void fill_order(line in, line out, bool descending)
{
    ranked *items = calloc((size_t)in.length, sizeof *items);
    for (int32_t i = 0; i < in.length; i++)
        items[i] = (ranked){AT(in, i), i, descending ? -1 : 1};
    qsort(items, (size_t)in.length, sizeof *items, compare_ranked);
    for (int64_t i = 0; i < out.length; i++)
        AT(out, i) = items[i].position;
    free(items);
}

static void fill_sorted(line in, line out, bool descending)
{
    fill_order(in, out, descending);
    for (int64_t i = 0; i < out.length; i++)
        AT(out, i) = AT(in, (int64_t)AT(out, i));
}

/* Every third is an edge value, which makes ties. */
static void expect_sorting(const struct shape_case *c, nde_dtype dtype, int turn)
{
    number limit = is_float(dtype) ? 1000 : INFINITY;
    values x = random_values(1, dtype, -limit, limit, ITEMS(c->shape)), edges = edge_values(dtype);
    for (int64_t i = 0; i < x.size; i += 3)
        x.at[i] = edges.at[i * i / 7 % edges.size];
    free_values(&edges);
    subject t = open_subject(c, x, turn);
    int64_t length = c->shape.at[c->axis], k = length < 9 ? 2 : 9;
    bool down = turn % 2;
    nde_array *positions = NULL, *top = nde_top_k(t.s, t.array, k, c->axis, !down, &positions);

    expect_lines(&t, "sort", nde_sort(t.s, t.array, c->axis, down), (expectation){fill_sorted, down, dtype, length, 0});
    expect_lines(&t, "argsort", nde_argsort(t.s, t.array, c->axis, !down),
                 (expectation){fill_order, !down, NDE_INT64, length, 0});
    expect_lines(&t, "top_k", top, (expectation){fill_sorted, !down, dtype, k, 0});
    expect_lines(&t, "top_k's indices", positions, (expectation){fill_order, !down, NDE_INT64, k, 0});
    expect_lines(&t, "top_k alone", nde_top_k(t.s, t.array, 1, c->axis, down, NULL),
                 (expectation){fill_sorted, down, dtype, 1, 0});
    close_subject(&t);
}

/* ---- Running totals ---- */

static void fill_totals(line in, line out, bool multiply)
{
    int64_t lead = out.length - in.length;
    number real = multiply;
    uint64_t wrapping = multiply;
    AT(out, 0) = multiply;
    for (int64_t i = 0; i < in.length; i++) {
        if (is_float(in.dtype))
            real = multiply ? real * AT(in, i) : real + AT(in, i);
        else
            wrapping = multiply ? wrapping * integer_bits(AT(in, i)) : wrapping + integer_bits(AT(in, i));
        AT(out, i + lead) = is_float(in.dtype) ? real : wrapped_to(out.dtype, wrapping);
    }
}

/* Whole numbers add up exactly in any order, and products of odd integers never come to 0. */
static void expect_totals(const struct shape_case *c, nde_dtype dtype, int turn)
{
    nde_dtype result = is_float(dtype) ? dtype : is_unsigned(dtype) ? NDE_UINT64 : NDE_INT64;
    for (int multiply = 0; multiply < 2; multiply++) {
        values x = random_whole_values(2, dtype, -100, 100, ITEMS(c->shape));
        for (int64_t i = 0; multiply && i < x.size && dtype != NDE_BOOL; i++)
            x.at[i] = is_float(dtype) ? (x.at[i] < 0 ? -1 : 1) : (int)x.at[i] | 1;
        subject t = open_subject(c, x, turn + multiply);
        bool initial = (turn + multiply) % 2;
        nde_array *got = (multiply ? nde_cumulative_prod : nde_cumulative_sum)(t.s, t.array, c->axis, initial);
        expect_lines(&t, "totals", got,
                     (expectation){fill_totals, multiply, result, c->shape.at[c->axis] + initial, 0});
        close_subject(&t);
    }
}

/* ---- Normalising ---- */

static number log_sum_exp(line in)
{
    number total = 0;
    for (int64_t i = 0; i < in.length; i++)
        total += expl(AT(in, i));
    return logl(total);
}

static void fill_softmax(line in, line out, bool logarithm)
{
    number shift = log_sum_exp(in);
    for (int64_t i = 0; i < in.length; i++)
        AT(out, i) = logarithm ? AT(in, i) - shift : expl(AT(in, i) - shift);
}

static void fill_log_sum_exp(line in, line out, bool unused)
{
    (void)unused;
    AT(out, 0) = log_sum_exp(in);
}

/* With an epsilon of 0.25, a weight of 2 and a bias of 16, which keeps results away from 0. */
static void fill_layer_norm(line in, line out, bool unused)
{
    (void)unused;
    number mean = 0, variance = 0;
    for (int64_t i = 0; i < in.length; i++)
        mean += AT(in, i);
    mean /= in.length;
    for (int64_t i = 0; i < in.length; i++)
        variance += (AT(in, i) - mean) * (AT(in, i) - mean) / in.length;
    for (int64_t i = 0; i < in.length; i++)
        AT(out, i) = (AT(in, i) - mean) / sqrtl(variance + 0.25L) * 2 + 16;
}

/* The exponential of these would overflow a float32. The rounding errors of a few repeated values do not cancel. */
static values large_values(const struct shape_case *c, nde_dtype dtype, bool repeats)
{
    values v = random_values(3, dtype, 99, 101, ITEMS(c->shape));
    for (int64_t i = 0; repeats && i < v.size; i++)
        v.at[i] = rounded_to(dtype, 0.7L * floorl(v.at[i] / 0.7L));
    return v;
}

/* A float64 sum has nothing wider to add up in. */
static void expect_normalising(const struct shape_case *c, nde_dtype dtype, int turn, bool repeats)
{
    subject t = open_subject(c, large_values(c, dtype, repeats), turn);
    nde_scope *s = t.s;
    int64_t length = c->shape.at[c->axis];
    double ulps = dtype == NDE_FLOAT64 ? 32 : dtype == NDE_FLOAT32 ? 8 : 1;

    expect_lines(&t, "softmax", nde_softmax(s, t.array, c->axis), (expectation){fill_softmax, 0, dtype, length, ulps});
    expect_lines(&t, "log_softmax", nde_log_softmax(s, t.array, c->axis),
                 (expectation){fill_softmax, 1, dtype, length, ulps});
    expect_lines(&t, "logsumexp", nde_logsumexp(s, t.array, NDE_AXES(c->axis), true),
                 (expectation){fill_log_sum_exp, 0, dtype, 1, 2});
    nde_array *rows = nde_moveaxis(s, t.array, NDE_AXES(c->axis), NDE_AXES(-1));
    nde_array *normal = nde_layer_norm(s, rows, nde_int(s, 2), nde_int(s, 16), 0.25);
    expect_lines(&t, "layer_norm", nde_moveaxis(s, normal, NDE_AXES(-1), NDE_AXES(c->axis)),
                 (expectation){fill_layer_norm, 0, dtype, length, ulps});
    close_subject(&t);
}

static void expect_all(const struct shape_case *c, nde_dtype dtype, int turn)
{
    expect_sorting(c, dtype, turn);
    expect_totals(c, dtype, turn);
    if (is_float(dtype))
        expect_normalising(c, dtype, turn, false);
}

START_TEST(works_on_every_shape)
{
    expect_all(&shape_cases[_i], NDE_FLOAT32, _i);
}
END_TEST

START_TEST(float64_does_not_drift_along_a_line)
{
    expect_normalising(&shape_cases[_i], NDE_FLOAT64, 0, true);
}
END_TEST

START_TEST(works_on_every_dtype)
{
    if (!skips_dtype(_i, 0))
        expect_all(&shape_cases[0], _i, _i);
    if (test_device() == NDE_CPU && !skips_turn(_i))
        expect_all(&shape_cases[3], _i, _i + 1);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, works_on_every_shape, 0, COUNT(shape_cases));
    tcase_add_loop_test(tc, float64_does_not_drift_along_a_line, 0, COUNT(shape_cases));
    tcase_add_loop_test(tc, works_on_every_dtype, 0, N_DTYPES);
}
