/* nde_astype, nde_copy and nde_to_device. */
#include "support/reference_setups.h"
#include "support/values.h"

static const struct cast_case {
    const char *name;
    nde_dtype from, to;
    number x[4], want[4];
} cast_cases[] = {
    {"integers wrap", NDE_INT32, NDE_INT8, {128, -129, 256, 300}, {-128, 127, 0, 44}},
    {"signed wraps into unsigned", NDE_INT8, NDE_UINT64, {-1, -128, 127}, {UINT64_MAX, UINT64_MAX - 127, 127}},
    {"unsigned widens without a sign", NDE_UINT32, NDE_INT64, {UINT32_MAX}, {UINT32_MAX}},
    {"floats truncate", NDE_FLOAT32, NDE_INT32, {1.9, -1.9, 0.5, -0.5}, {1, -1, 0, 0}},
    {"floats saturate in int8", NDE_FLOAT32, NDE_INT8, {128, -129, 1e30, NAN}, {127, -128, 127, 0}},
    {"floats saturate in uint8", NDE_FLOAT64, NDE_UINT8, {-1, 256, 255.9, -INFINITY}, {0, 255, 255, 0}},
    {"floats saturate in int32",
     NDE_FLOAT32,
     NDE_INT32,
     {0x1p31, -0x1p32, 0x1p31 - 128, NAN},
     {INT32_MAX, INT32_MIN, 0x1p31 - 128, 0}},
    {"floats saturate in int64",
     NDE_FLOAT64,
     NDE_INT64,
     {0x1p63, -0x1p63, -INFINITY, NAN},
     {INT64_MAX, INT64_MIN, INT64_MIN, 0}},
    {"floats saturate in uint64", NDE_FLOAT64, NDE_UINT64, {0x1p64, 0x1p63, -1, NAN}, {UINT64_MAX, 0x1p63, 0, 0}},
    {"any bit of an integer is true", NDE_INT64, NDE_BOOL, {256, 0x1p32, INT64_MIN, 0}, {1, 1, 1, 0}},
    {"fractions and NaN are true", NDE_FLOAT64, NDE_BOOL, {0.25, 1e-300, NAN, -0.0}, {1, 1, 1, 0}},
    {"float16 overflows at the halfway point",
     NDE_INT32,
     NDE_FLOAT16,
     {65519, 65520, -65520, 2049},
     {65504, INFINITY, -INFINITY, 2048}},
    /* Each of these lies just off a tie, and a first rounding to float32 or float64 would land on it. */
    {"float64 rounds once into float16",
     NDE_FLOAT64,
     NDE_FLOAT16,
     {1 + 0x1p-11 + 0x1p-40, 1 + 0x3p-11 - 0x1p-40, 0x1p-25 + 0x1p-60, 65520 - 0x1p-30},
     {1 + 0x1p-10, 1 + 0x1p-10, 0x1p-24, 65504}},
    {"float64 rounds once into bfloat16",
     NDE_FLOAT64,
     NDE_BFLOAT16,
     {1 + 0x1p-8 + 0x1p-40, 1 + 0x3p-8 - 0x1p-40, 0x1p-134 + 0x1p-170},
     {1 + 0x1p-7, 1 + 0x1p-7, 0x1p-133}},
    {"int32 rounds once into bfloat16", NDE_INT32, NDE_BFLOAT16, {0x1p30 + 0x1p22 + 1}, {0x1p30 + 0x1p23}},
    {"int64 rounds once into bfloat16", NDE_INT64, NDE_BFLOAT16, {-0x1p60L - 0x1p52L - 1}, {-0x1p60 - 0x1p53}},
    {"uint64 rounds once into bfloat16", NDE_UINT64, NDE_BFLOAT16, {0x1p63L + 0x1p55L + 1}, {0x1p63 + 0x1p56}},
    {"int64 rounds once into float32", NDE_INT64, NDE_FLOAT32, {0x1p60L + 0x1p36L + 1}, {0x1p60 + 0x1p37}},
    {"uint64 rounds once into float32", NDE_UINT64, NDE_FLOAT32, {0x1p63L + 0x1p39L + 1}, {0x1p63 + 0x1p40}},
    {"uint64 rounds once into float64", NDE_UINT64, NDE_FLOAT64, {0x1p63L + 0x1p10L + 1}, {0x1p63 + 0x1p11}},
};

START_TEST(gives_the_answer_worked_by_hand)
{
    const struct cast_case *c = &cast_cases[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *x = array_of(s, c->from, c->x, NDE_SHAPE(4));
    expect_named(s, c->name, nde_astype(s, x, c->to), c->to, c->want, NDE_SHAPE(4));
    close_scope(s);
}
END_TEST

static void expect_cast(nde_scope *s, const char *name, const values *x, nde_dtype to)
{
    values want = cast_values(x, to);
    expect_values(s, nde_astype(s, to_array(s, x), to), &want, EXACTLY, "%s, %s to %s", name, nde_dtype_name(x->dtype),
                  nde_dtype_name(to));
    free_values(&want);
}

/* The values of `from` around each end of the range of `to`. */
static values values_near_the_ends(nde_dtype from, nde_dtype to)
{
    values v = zero_values(from, NDE_SHAPE(2, 7));
    for (int i = 0; i < v.size; i++) {
        number end = i < 7 ? lowest_of(to) : highest_of(to);
        number step = is_float(from) ? fmaxl(ulp_at(from, end) / 2, 0.5) : 1;
        number x = fminl(fmaxl(end + (i % 7 - 3) * step, lowest_of(from)), highest_of(from));
        v.at[i] = cast_number(x, NDE_FLOAT64, from);
    }
    return v;
}

START_TEST(casts_to_every_dtype)
{
    nde_dtype from = _i % N_DTYPES;
    nde_scope *s = open_scope_of_kind(_i / N_DTYPES);
    values edges = edge_values(from);

    for (nde_dtype to = 0; to < N_DTYPES; to++) {
        values ends = values_near_the_ends(from, to);
        values inside = random_values((uint64_t)to, from, lowest_of(to), highest_of(to), NDE_SHAPE(301));
        expect_cast(s, "edge values", &edges, to);
        expect_cast(s, "the ends of the range", &ends, to);
        expect_cast(s, "inside the range", &inside, to);
        free_values(&ends);
        free_values(&inside);
    }
    free_values(&edges);
    close_scope(s);
}
END_TEST

static const struct half_case {
    nde_dtype half, wide;
    int kind;
} half_cases[] = {
    {NDE_FLOAT16, NDE_FLOAT32, DEFAULT_ENGINE},      {NDE_FLOAT16, NDE_FLOAT64, DEFAULT_ENGINE},
    {NDE_BFLOAT16, NDE_FLOAT32, DEFAULT_ENGINE},     {NDE_BFLOAT16, NDE_FLOAT64, DEFAULT_ENGINE},
    {NDE_FLOAT16, NDE_FLOAT32, BASELINE_ISA_ENGINE}, {NDE_BFLOAT16, NDE_FLOAT32, BASELINE_ISA_ENGINE},
};

enum { N_PATTERNS = 1 << 16 };

static const uint16_t *every_pattern(void)
{
    static uint16_t patterns[N_PATTERNS];
    for (int i = 0; i < N_PATTERNS; i++)
        patterns[i] = (uint16_t)i;
    return patterns;
}

START_TEST(every_half_pattern_widens_exactly_and_comes_back)
{
    const struct half_case *c = &half_cases[_i];
    const uint16_t *patterns = every_pattern();
    nde_scope *s = open_scope_of_kind(c->kind);
    values want = zero_values(c->wide, NDE_SHAPE(N_PATTERNS));
    for (int i = 0; i < N_PATTERNS; i++)
        want.at[i] = load_number(c->half, patterns, i);

    nde_array *wide = nde_astype(s, nde_from_host(s, patterns, N_PATTERNS, c->half, NDE_SHAPE(N_PATTERNS)), c->wide);

    expect_values(s, wide, &want, EXACTLY, "%s to %s", nde_dtype_name(c->half), nde_dtype_name(c->wide));
    expect_cast(s, "every half", &want, c->half);
    free_values(&want);
    close_scope(s);
}
END_TEST

START_TEST(every_tie_between_halves_rounds_to_even)
{
    const struct half_case *c = &half_cases[_i];
    const uint16_t *patterns = every_pattern();
    nde_scope *s = open_scope_of_kind(c->kind);

    /* Each row holds a tie and its two neighbours in the wide dtype. */
    values x = zero_values(c->wide, NDE_SHAPE(N_PATTERNS, 3));
    for (int i = 0; i < N_PATTERNS; i++) {
        number half = load_number(c->half, patterns, i);
        if (!isfinite(half))
            continue;
        number tie = half + copysignl(ulp_at(c->half, half) / 2, half), nudge = ulp_at(c->wide, tie);
        for (int side = 0; side < 3; side++)
            x.at[3 * i + side] = tie + (side - 1) * nudge;
    }

    expect_cast(s, "around every tie", &x, c->half);
    free_values(&x);
    close_scope(s);
}
END_TEST

/* Rounding such a NaN as if it were a number would give infinity, or carry into the sign. */
START_TEST(a_nan_with_any_payload_stays_nan)
{
    const struct half_case *c = &half_cases[_i];
    const uint32_t narrow[] = {0x7f800001, 0x7fffffff, 0xffffffff};
    const uint64_t wide[] = {0x7ff0000000000001, 0x7fffffffffffffff, 0xffffffffffffffff};
    nde_scope *s = open_scope_of_kind(c->kind);
    const void *patterns = c->wide == NDE_FLOAT32 ? (const void *)narrow : wide;

    expect_vector(s, nde_astype(s, nde_from_host(s, patterns, 3, c->wide, NDE_SHAPE(3)), c->half), c->half, NAN, NAN,
                  NAN);
    close_scope(s);
}
END_TEST

START_TEST(copies_are_writable_and_their_own)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *x = counting_array(s, NDE_INT32, NDE_SHAPE(6));
    nde_array *frozen = nde_as_read_only(s, x);
    nde_array *copies[] = {nde_copy(s, frozen), nde_astype(s, frozen, NDE_INT32),
                           nde_to_device(s, frozen, test_device(), 0)};

    nde_assign(s, x, nde_int(s, 9));
    for (int i = 0; i < COUNT(copies); i++) {
        nde_assign(s, nde_slice(s, copies[i], 0, 0, 1, 1), nde_int(s, -1));
        expect_vector(s, copies[i], NDE_INT32, -1, 1, 2, 3, 4, 5);
    }
    expect_vector(s, x, NDE_INT32, 9, 9, 9, 9, 9, 9);
    close_scope(s);
}
END_TEST

START_TEST(refuses_an_unknown_dtype_or_device)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = vector_of(s, NDE_INT32, 1);

    expect_refusal(s, nde_astype(s, x, UNKNOWN_DTYPE), NDE_ERROR_DTYPE, "15");
    expect_refusal(s, nde_astype(s, x, -1), NDE_ERROR_DTYPE, "-1");
    expect_refusal(s, nde_to_device(s, x, 77, 0), NDE_ERROR_DEVICE, "77");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, gives_the_answer_worked_by_hand, 0, COUNT(cast_cases));
    tcase_add_loop_test(tc, casts_to_every_dtype, 0, N_DTYPES * (test_device() == NDE_CPU ? engine_kinds() : 1));
    tcase_add_loop_test(tc, every_half_pattern_widens_exactly_and_comes_back, 0, COUNT(half_cases));
    tcase_add_loop_test(tc, every_tie_between_halves_rounds_to_even, 0, COUNT(half_cases));
    tcase_add_loop_test(tc, a_nan_with_any_payload_stays_nan, 0, COUNT(half_cases));
    tcase_add_loop_test(tc, copies_are_writable_and_their_own, 0, engine_kinds());
    tcase_add_test(tc, refuses_an_unknown_dtype_or_device);
}
