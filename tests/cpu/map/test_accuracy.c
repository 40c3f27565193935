/* The math functions stay within 4 ULP of long double libm, on every instruction set and device. */
#include "support/reference_elementwise.h"
#include "support/reference_setups.h"

enum { SAMPLES = 20011 };

typedef enum spacing {
    EVEN,
    POWERS_OF_2, /* the bounds are exponents */
    NEGATIVE_POWERS_OF_2,
    WHOLE
} spacing;

typedef struct interval {
    spacing spacing;
    double low, high;
} interval;

static const struct accuracy_case {
    const char *op, *name;
    nde_dtype dtype;
    interval x, y;
} accuracy_cases[] = {
    {"sqrt", "everywhere", NDE_FLOAT32, {POWERS_OF_2, -149, 128}, {0}},
    {"sqrt", "everywhere", NDE_FLOAT64, {POWERS_OF_2, -1074, 1024}, {0}},
    {"exp", "from underflow to overflow", NDE_FLOAT32, {EVEN, -105, 90}, {0}},
    {"exp", "from underflow to overflow", NDE_FLOAT64, {EVEN, -750, 712}, {0}},
    {"exp", "near overflow", NDE_FLOAT32, {EVEN, 87, 89}, {0}},
    {"exp", "near overflow", NDE_FLOAT64, {EVEN, 708, 710}, {0}},
    {"exp", "near 0", NDE_FLOAT32, {NEGATIVE_POWERS_OF_2, -30, 2}, {0}},
    {"exp", "near 0", NDE_FLOAT64, {NEGATIVE_POWERS_OF_2, -60, 2}, {0}},
    {"log", "everywhere", NDE_FLOAT32, {POWERS_OF_2, -149, 128}, {0}},
    {"log", "everywhere", NDE_FLOAT64, {POWERS_OF_2, -1074, 1024}, {0}},
    {"log", "around 1", NDE_FLOAT32, {EVEN, 0.5, 2}, {0}},
    {"log", "around 1", NDE_FLOAT64, {EVEN, 0.5, 2}, {0}},
    {"log", "close to 1", NDE_FLOAT32, {EVEN, 0.9999, 1.0001}, {0}},
    {"log", "close to 1", NDE_FLOAT64, {EVEN, 1 - 1e-9, 1 + 1e-9}, {0}},
    {"tanh", "until it is flat", NDE_FLOAT32, {EVEN, -10, 10}, {0}},
    {"tanh", "until it is flat", NDE_FLOAT64, {EVEN, -20, 20}, {0}},
    {"tanh", "where it is steep", NDE_FLOAT32, {EVEN, -1, 1}, {0}},
    {"tanh", "where it is steep", NDE_FLOAT64, {EVEN, -1, 1}, {0}},
    {"tanh", "everywhere", NDE_FLOAT32, {NEGATIVE_POWERS_OF_2, -149, 128}, {0}},
    {"tanh", "everywhere", NDE_FLOAT64, {POWERS_OF_2, -1074, 1024}, {0}},
    {"pow", "from underflow to overflow", NDE_FLOAT32, {POWERS_OF_2, -20, 20}, {EVEN, -9, 9}},
    {"pow", "from underflow to overflow", NDE_FLOAT64, {POWERS_OF_2, -100, 100}, {EVEN, -12, 12}},
    {"pow", "huge powers near 1", NDE_FLOAT32, {EVEN, 0.999, 1.001}, {EVEN, -8e4, 8e4}},
    {"pow", "huge powers near 1", NDE_FLOAT64, {EVEN, 0.999, 1.001}, {EVEN, -7e5, 7e5}},
    {"pow", "negative bases", NDE_FLOAT32, {EVEN, -9, 0}, {WHOLE, -30, 30}},
    {"pow", "negative bases", NDE_FLOAT64, {EVEN, -9, 0}, {WHOLE, -200, 200}},
};

static values sample(uint64_t seed, nde_dtype dtype, interval over)
{
    if (over.spacing == EVEN)
        return random_values(seed, dtype, over.low, over.high, NDE_SHAPE(SAMPLES));

    values v = random_whole_values(seed, dtype, over.low, over.high - (over.spacing != WHOLE), NDE_SHAPE(SAMPLES));
    if (over.spacing == WHOLE)
        return v;
    values significands = random_values(~seed, dtype, 1, 2, NDE_SHAPE(SAMPLES));
    for (int i = 0; i < SAMPLES; i++)
        v.at[i] = rounded_to(dtype, ldexpl(significands.at[i], (int)v.at[i])) * (over.spacing == POWERS_OF_2 ? 1 : -1);
    free_values(&significands);
    return v;
}

START_TEST(is_within_4_ulp)
{
    const struct accuracy_case *c = &accuracy_cases[_i];
    const elementwise_op *op = elementwise_op_named(c->op);
    values x = sample(1, c->dtype, c->x), y = sample(2, c->dtype, c->y);
    values want = reference_elementwise(op, &x, &y);

    bool on_cpu = test_device() == NDE_CPU;
    for (int isa = 0; isa < (on_cpu ? N_ISAS : 1); isa++) {
        nde_scope *s = on_cpu ? open_scope_on_isa(isa_names[isa]) : open_scope(NULL);
        if (!s)
            continue;
        expect_values(s, call_elementwise(s, op, to_array(s, &x), to_array(s, &y)), &want, (tolerance){4, false},
                      "%s of %s, %s, %s", c->op, nde_dtype_name(c->dtype), c->name, on_cpu ? isa_names[isa] : "GPU");
        close_scope(s);
    }
    free_values(&x);
    free_values(&y);
    free_values(&want);
}
END_TEST

static const interval gaussian_intervals[] = {
    {EVEN, -16, 16}, {EVEN, -4.5, 4.5}, {EVEN, -0.3, 0.3}, {POWERS_OF_2, -149, 128}, {NEGATIVE_POWERS_OF_2, -149, 128},
};

START_TEST(float32_erf_and_gelu_are_within_4_ulp)
{
    values x = sample(3, NDE_FLOAT32, gaussian_intervals[_i]);
    values erfs = sample(3, NDE_FLOAT32, gaussian_intervals[_i]),
           gelus = sample(3, NDE_FLOAT32, gaussian_intervals[_i]);
    for (int i = 0; i < SAMPLES; i++) {
        erfs.at[i] = erf((double)x.at[i]);
        gelus.at[i] = x.at[i] * erfc((double)x.at[i] / -sqrt(2)) / 2;
    }

    bool on_cpu = test_device() == NDE_CPU;
    for (int isa = 0; isa < (on_cpu ? N_ISAS : 1); isa++) {
        nde_scope *s = on_cpu ? open_scope_on_isa(isa_names[isa]) : open_scope(NULL);
        if (!s)
            continue;
        const char *name = on_cpu ? isa_names[isa] : "GPU";
        expect_values(s, nde_erf(s, to_array(s, &x)), &erfs, (tolerance){4, false}, "erf, %s", name);
        expect_values(s, nde_gelu(s, to_array(s, &x)), &gelus, (tolerance){4, false}, "gelu, %s", name);
        close_scope(s);
    }
    free_values(&x);
    free_values(&erfs);
    free_values(&gelus);
}
END_TEST

static const interval wide_gelu_intervals[] = {
    {EVEN, -39, 9},
    {EVEN, -4.5, 4.5},
    {EVEN, -0.3, 0.3},
    {POWERS_OF_2, -1074, 1024},
    {NEGATIVE_POWERS_OF_2, -1074, 1024},
};

/* Far to the left erfc magnifies the rounding of its argument even in long double, so that is taken back out. */
static long double exact_gelu(long double x)
{
    const long double root_high = 0x1.6a09e667f3bcc908p-1L, root_low = 0x1.65f626cdd52afa7cp-66L;
    const long double t = -x * root_high, error = fmal(-x, root_high, -t) - x * root_low;
    return x * (erfcl(t) - error * M_2_SQRTPIl * expl(-t * t)) / 2;
}

START_TEST(float64_gelu_is_within_4_ulp)
{
    values x = sample(4, NDE_FLOAT64, wide_gelu_intervals[_i]), want = sample(4, NDE_FLOAT64, wide_gelu_intervals[_i]);
    for (int i = 0; i < SAMPLES; i++)
        want.at[i] = exact_gelu(x.at[i]);
    nde_scope *s = open_scope(NULL);
    expect_values(s, nde_gelu(s, to_array(s, &x)), &want, (tolerance){4, false}, "gelu");
    close_scope(s);
    free_values(&x);
    free_values(&want);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, is_within_4_ulp, 0, COUNT(accuracy_cases));
    tcase_add_loop_test(tc, float32_erf_and_gelu_are_within_4_ulp, 0, COUNT(gaussian_intervals));
    tcase_add_loop_test(tc, float64_gelu_is_within_4_ulp, 0, COUNT(wide_gelu_intervals));
}
