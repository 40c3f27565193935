/* Every reduction over every subset of the axes, against a plain loop. */
#include "support/engines.h"
#include "support/reference_reductions.h"
#include "support/reference_setups.h"

static const struct shape_case {
    const char *name;
    int_list shape;
} shape_cases[] = {
    {"rank 0", EMPTY_LIST},
    {"one element", LIST(1)},
    {"a short vector", LIST(7)},
    {"a long vector", LIST(100003)},
    {"no rows", LIST(0, 4)},
    {"an empty middle", LIST(3, 0, 2)},
    {"unit axes", LIST(1, 5, 1, 7)},
    {"a column", LIST(1009, 1)},
    {"rows of 3", LIST(12007, 3)},
    {"rows of 17", LIST(1009, 17)},
    {"3 long rows", LIST(3, 12007)},
    {"a matrix", LIST(131, 263)},
    {"whole tiles", LIST(64, 256)},
    {"a cube", LIST(19, 37, 23)},
    {"a long middle", LIST(2, 3001, 3)},
    {"a short middle", LIST(67, 2, 131)},
    {"rank 4", LIST(5, 11, 9, 19)},
    {"rank 6", LIST(2, 3, 2, 2, 3, 2)},
};

/* The axes whose bits are set, and how many elements go into each result. */
typedef struct subset {
    unsigned bits;
    int_list axes;
    int64_t count;
} subset;

static subset subset_of(const int_list *shape, unsigned bits)
{
    subset chosen = {bits, EMPTY_LIST, 1};
    for (int32_t axis = 0; axis < shape->count; axis++) {
        if (bits >> axis & 1) {
            chosen.axes.at[chosen.axes.count++] = axis;
            chosen.count *= shape->at[axis];
        }
    }
    return chosen;
}

static nde_scope *scopes[BASELINE_ISA_ENGINE + 1];

static void open_scopes(void)
{
    for (int kind = 0; kind < engine_kinds(); kind++)
        scopes[kind] = open_scope_of_kind(kind);
}

static void close_scopes(void)
{
    for (int kind = 0; kind < engine_kinds(); kind++)
        close_scope(scopes[kind]);
}

/* Under a sanitizer, each case tries a different third of the layouts. */
enum { LAYOUT_STEP = SANITIZED ? 3 : 1 };

static int first_layout(reduction op, const subset *over)
{
    return (int)((over->bits + op) % LAYOUT_STEP);
}

/* The engines take turns at the layouts, from a start that moves with the case. */
static void expect_reduction(const char *name, reduction op, const values *x, const subset *over)
{
    bool keepdims = (over->bits + op) % 2;
    bool refused = needs_an_element(op) && over->count == 0;
    values want = refused ? (values){0} : reference_reduction(op, x, &over->axes, keepdims);

    for (int layout = first_layout(op, over); layout < N_LAYOUTS; layout += LAYOUT_STEP) {
        int kind = (int)((layout + over->bits + op) % engine_kinds());
        nde_scope *s = scopes[kind];
        nde_array *got = call_reduction(s, op, with_layout(s, to_array(s, x), layout), ITEMS(over->axes), keepdims);
        if (refused)
            expect_named_refusal(s, name, got, NDE_ERROR_SHAPE, reduction_name(op));
        else
            expect_values(s, got, &want, reduction_tolerance(op, want.dtype), "%s of %s, %s, axis bits %#x, %s, %s",
                          reduction_name(op), name, nde_dtype_name(x->dtype), over->bits, layout_names[layout],
                          engine_kind_name(kind));
        nde_scope_reset(s);
    }
    free_values(&want);
}

static void expect_all_reductions(const struct shape_case *c, nde_dtype dtype)
{
    for (unsigned bits = 0; bits < 1u << c->shape.count; bits++) {
        subset over = subset_of(&c->shape, bits);
        for (reduction op = 0; op < N_REDUCTIONS; op++) {
            if (skips_turn(bits + op + dtype))
                continue;
            values x = reduction_input(op, dtype, over.count, ITEMS(c->shape));
            expect_reduction(c->name, op, &x, &over);
            free_values(&x);
        }
    }
}

START_TEST(reduces_every_shape)
{
    expect_all_reductions(&shape_cases[_i], NDE_FLOAT32);
}
END_TEST

START_TEST(reduces_every_dtype)
{
    expect_all_reductions(&(struct shape_case){"a small cube", LIST(3, 5, 67)}, _i);
}
END_TEST

/* Long enough for blocks whose partial results are combined. */
START_TEST(reduces_every_dtype_along_a_long_axis)
{
    const int_list shape = LIST(9001, 2);
    for (reduction op = 0; op < N_REDUCTIONS; op++) {
        if (skips_turn(op + _i))
            continue;
        subset over = subset_of(&shape, (op + _i) % 2 ? 0x1 : 0x3);
        values x = reduction_input(op, _i, over.count, ITEMS(shape));
        expect_reduction("long columns", op, &x, &over);
        free_values(&x);
    }
}
END_TEST

START_TEST(the_first_nan_wins_wherever_it_is)
{
    const struct shape_case *c = &shape_cases[_i];
    for (unsigned bits = 1; bits < 1u << c->shape.count; bits++) {
        subset over = subset_of(&c->shape, bits);
        /* About two NaNs fall to each result, and to some results none. */
        values x = random_whole_values(bits, NDE_FLOAT32, 0, 0.5L * over.count + 1, ITEMS(c->shape));
        for (int64_t i = 0; i < x.size; i++)
            x.at[i] = x.at[i] == 1 ? NAN : x.at[i];
        for (reduction op = MIN_OF; op <= ARGMAX; op++)
            if (!skips_turn(bits + op + _i))
                expect_reduction(c->name, op, &x, &over);
        free_values(&x);
    }
}
END_TEST

/* In float64, and with fractions, nearly any change of order changes a last bit. */
static void expect_same_bits(const char *name, reduction op, const values *x, const subset *over)
{
    nde_scope *s = scopes[SYNCHRONOUS_ENGINE];
    values want = read_values(s, call_reduction(s, op, to_array(s, x), ITEMS(over->axes), false));

    /* Bits may differ between instruction sets. */
    for (int kind = 0; kind < BASELINE_ISA_ENGINE; kind++) {
        s = scopes[kind];
        nde_array *stored = to_array(s, x);
        for (int layout = first_layout(op, over); layout < N_LAYOUTS; layout += LAYOUT_STEP) {
            nde_array *input = with_layout(s, stored, layout);
            bool fused = (layout + kind) % 2;
            if (fused)
                input = nde_multiply(s, input, nde_int(s, 1));
            expect_values(s, call_reduction(s, op, input, ITEMS(over->axes), false), &want, EXACTLY,
                          "%s of %s%s, axis bits %#x, %s, %s", reduction_name(op), name, fused ? " times 1" : "",
                          over->bits, layout_names[layout], engine_kind_name(kind));
        }
        nde_scope_reset(s);
    }
    free_values(&want);
}

START_TEST(bits_do_not_depend_on_strides_engine_or_fusion)
{
    const struct shape_case *c = &shape_cases[_i];
    values x = random_values(1, NDE_FLOAT64, 0.9, 1.1, ITEMS(c->shape));
    for (unsigned bits = 1; bits < 1u << c->shape.count; bits++) {
        subset over = subset_of(&c->shape, bits);
        for (reduction op = SUM; op <= VAR; op++)
            if (!skips_turn(bits + op + _i))
                expect_same_bits(c->name, op, &x, &over);
    }
    free_values(&x);
}
END_TEST

START_TEST(a_broadcast_view_sums_to_the_bits_of_its_copy)
{
    const int_list *shape = &shape_cases[_i].shape;
    nde_scope *s = scopes[DEFAULT_ENGINE];
    for (int32_t stretched = 0; stretched < shape->count; stretched++) {
        int_list thin = *shape;
        thin.at[stretched] = 1;
        values x = random_values(1, NDE_FLOAT64, -1, 1, ITEMS(thin));
        nde_array *view = nde_broadcast_to(s, to_array(s, &x), ITEMS(*shape)), *copy = nde_copy(s, view);
        nde_wait(s, copy);

        for (unsigned bits = 1; bits < 1u << shape->count; bits++) {
            subset over = subset_of(shape, bits);
            values want = read_values(s, nde_sum(s, copy, ITEMS(over.axes), false));
            expect_values(s, nde_sum(s, view, ITEMS(over.axes), false), &want, EXACTLY,
                          "%s, stretched on axis %d, axis bits %#x", shape_cases[_i].name, stretched, bits);
            free_values(&want);
        }
        free_values(&x);
    }
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, open_scopes, close_scopes);
    tcase_add_loop_test(tc, reduces_every_shape, 0, COUNT(shape_cases));
    tcase_add_loop_test(tc, reduces_every_dtype, 0, N_DTYPES);
    tcase_add_loop_test(tc, reduces_every_dtype_along_a_long_axis, 0, N_DTYPES);
    /* The first case has no axis to reduce. */
    tcase_add_loop_test(tc, the_first_nan_wins_wherever_it_is, 1, COUNT(shape_cases));
    tcase_add_loop_test(tc, bits_do_not_depend_on_strides_engine_or_fusion, 1, COUNT(shape_cases));
    tcase_add_loop_test(tc, a_broadcast_view_sums_to_the_bits_of_its_copy, 1, COUNT(shape_cases));
}
